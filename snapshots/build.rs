//! Lists the snapshot files, so that the crate embeds exactly what is in the folder.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn sorted(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    println!("cargo::rerun-if-changed={}", root.display());
    let mut code = String::from("&[\n");
    for folder in sorted(&root)?.iter().filter(|path| path.is_dir()) {
        writeln!(code, "({:?}, &[", folder.file_name().unwrap_or_default())?;
        for file in sorted(folder)?.iter().filter(|path| path.extension().is_some_and(|extension| extension == "snap"))
        {
            writeln!(code, "({:?}, include_str!({file:?})),", file.file_name().unwrap_or_default())?;
        }
        code += "]),\n";
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("files.rs"), code + "]")?)
}
