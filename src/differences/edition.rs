//! What is compared: an architecture's built-in snapshots, or those in a folder.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use waveproof_semantics::Library;
use waveproof_semantics::isa::{Isa, text};

use crate::Arch;
use crate::files::Files;

pub(super) struct Edition {
    pub(super) label: String,
    pub(super) isa: Isa,
    pub(super) library: Library,
}

type Texts = Vec<(String, String)>;

fn read_folder(files: &Files, folder: &Path) -> Result<Texts> {
    let entries = std::fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "snap"));
    paths.sort();
    ensure!(!paths.is_empty(), "{} has no .snap file", folder.display());
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    paths.iter().map(|path| Ok((name(path), files.read_text(path)?))).collect()
}

fn built_in(folder: &str) -> Texts {
    waveproof_snapshots::folder(folder).iter().map(|&(name, text)| (name.into(), text.into())).collect()
}

fn parse(label: String, arch: Arch, tables: &Texts, library: &Texts) -> Result<Edition> {
    let isa = text::parse(arch, tables.iter().map(|(name, text)| (name.as_str(), text.as_str())));
    let library = Library::parse(library.iter().map(|(_, text)| text.as_str()));
    Ok(Edition { isa: isa.context(label.clone())?, library: library.context(label.clone())?, label })
}

/// An architecture's name, a folder that `extract --out` wrote, or one architecture's folder in that.
fn open(files: &Files, given: &str) -> Result<Vec<Edition>> {
    let path = Path::new(given);
    match given.parse::<Arch>() {
        Ok(arch) => {
            return Ok(vec![parse(arch.to_string(), arch, &built_in(arch.name()), &built_in(Library::FOLDER))?]);
        }
        Err(error) if !path.is_dir() => bail!("`{given}` is no folder, and {error}"),
        Err(_) => {}
    }
    let mut found: Vec<_> = Arch::ALL.iter().map(|&arch| (arch, path.join(arch.name()))).collect();
    found.retain(|(_, folder)| folder.is_dir());
    let whole = path.canonicalize()?;
    let own = Arch::ALL.iter().find(|arch| found.is_empty() && whole.ends_with(arch.name()));
    found.extend(own.map(|&arch| (arch, path.to_owned())));
    ensure!(!found.is_empty(), "{given} has no folder that is named after an architecture");
    let edition = |(arch, folder): (Arch, std::path::PathBuf)| {
        let library = folder.join("..").join(Library::FOLDER);
        // A copy of one architecture's folder calls the built-in helpers.
        let library = if library.is_dir() { read_folder(files, &library)? } else { built_in(Library::FOLDER) };
        parse(folder.display().to_string(), arch, &read_folder(files, &folder)?, &library)
    };
    found.into_iter().map(edition).collect()
}

/// One of each, or else those of the same architecture.
pub(super) fn pairs(files: &Files, a: &str, b: &str) -> Result<Vec<(Edition, Edition)>> {
    let (old, mut new) = (open(files, a)?, open(files, b)?);
    let any = old.len() == 1 && new.len() == 1;
    let mut partner = |old: &Edition| new.extract_if(.., |new| any || new.isa.arch() == old.isa.arch()).next();
    let pairs: Vec<_> = old.into_iter().filter_map(|old| partner(&old).map(|new| (old, new))).collect();
    ensure!(!pairs.is_empty(), "{a} and {b} have no architecture in common");
    Ok(pairs)
}
