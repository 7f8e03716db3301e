//! Generates a method for each instruction in the snapshots, and a call of each for the tests.

#[cfg(feature = "amd")]
mod amd;
#[cfg(feature = "bifrost")]
mod bifrost;
#[cfg(feature = "amd")]
mod calls;

/// A file in `OUT_DIR`, and its text.
type File = (String, String);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build");
    let generators: &[fn() -> Vec<File>] = &[
        #[cfg(feature = "amd")]
        amd::generate,
        #[cfg(feature = "bifrost")]
        bifrost::generate,
    ];
    let folder = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
    for (name, text) in generators.iter().flat_map(|generate| generate()) {
        std::fs::write(folder.join(name), text)?;
    }
    Ok(())
}
