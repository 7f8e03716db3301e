//! Files that a command writes. Each is claimed before the work, and replaced only once all of them are ready.

use std::fs::{File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{SigSet, SigmaskHow};
use tempfile::{NamedTempFile, TempPath};

use super::ledger::{self, Identity};

/// The most links in a row, as on Linux.
const MAX_LINKS: usize = 40;
/// How much of a file tells what wrote it.
const HEAD_BYTES: u64 = 1024;

enum Kind {
    New,
    Replaces(Metadata),
    /// A device or a pipe.
    Stream,
    /// The file that standard output already goes to.
    Stdout,
}

/// A file that may be written.
pub(in crate::cli) struct Output {
    /// As the user gave it.
    name: PathBuf,
    /// Where its links lead.
    path: PathBuf,
    kind: Kind,
}

/// Where a path leads, even if nothing is there yet.
fn followed(path: &Path) -> PathBuf {
    let next = |path: &PathBuf| Some(folder_of(path).join(path.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(MAX_LINKS).last().unwrap_or_default()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

impl Output {
    /// Refuses a file that cannot be written, or that the command reads. From now on it refuses to read it too.
    pub(in crate::cli) fn claim(name: &Path) -> Result<Output> {
        let claim = || {
            let kind = match name.metadata() {
                Ok(old) if old.is_dir() => bail!("it is a folder"),
                Ok(old) if !old.is_file() => Kind::Stream,
                Ok(old) => {
                    ledger::writes(&old)?;
                    // A rename would replace a file that is write-protected.
                    File::options().write(true).open(name)?;
                    if Identity::of_stream(io::stdout()) == Some(Identity::of(&old)) {
                        Kind::Stdout
                    } else {
                        Kind::Replaces(old)
                    }
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    tempfile::tempfile_in(folder_of(&followed(name)))?;
                    Kind::New
                }
                Err(error) => bail!(error),
            };
            Ok(Output { name: name.to_owned(), path: followed(name), kind })
        };
        claim().with_context(|| format!("cannot write {}", name.display()))
    }

    /// Refuses to replace a file that is not empty and whose beginning lacks a mark, since something else wrote it.
    pub(in crate::cli) fn replacing_only(self, mark: &str, what: &str) -> Result<Output> {
        if self.exists() {
            let mut head = Vec::new();
            let read = File::open(&self.path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
            read.with_context(|| format!("cannot read {}", self.name.display()))?;
            let is_ours = head.is_empty() || String::from_utf8_lossy(&head).contains(mark);
            ensure!(is_ours, "{} is not {what}, and would be lost; remove it or write elsewhere", self.name.display());
        }
        Ok(self)
    }

    /// Whether there is a file to replace.
    pub(in crate::cli) fn exists(&self) -> bool {
        matches!(self.kind, Kind::Replaces(_))
    }

    /// Writes the whole file, or leaves the earlier one as it was.
    pub(in crate::cli) fn write(&self, contents: &[u8]) -> Result<()> {
        write_together(&[(self, contents)])
    }

    /// A finished file that a rename can put in its place. There is none if the earlier file is more than a name for
    /// its bytes: it has other names, or an owner or a folder that we cannot give a new one.
    fn stage(&self, contents: &[u8]) -> io::Result<Option<TempPath>> {
        let create = |name: &Path| File::create_new(name);
        let mut file: NamedTempFile = match tempfile::Builder::new().make_in(folder_of(&self.path), create) {
            Err(error) if self.exists() && error.kind() == io::ErrorKind::PermissionDenied => return Ok(None),
            other => other?,
        };
        let mut is_like_old = true;
        if let Kind::Replaces(old) = &self.kind {
            is_like_old = old.nlink() == 1 && fchown(&file, Some(old.uid()), Some(old.gid())).is_ok();
            file.as_file().set_permissions(old.permissions())?;
        }
        // Even if it is dropped, it has shown that the disk has room.
        file.as_file_mut().write_all(contents)?;
        Ok(is_like_old.then(|| file.into_temp_path()))
    }
}

/// Writes all of these files, or leaves all the earlier ones as they were.
pub(in crate::cli) fn write_together(files: &[(&Output, &[u8])]) -> Result<()> {
    let failed = |output: &Output| format!("cannot write {}", output.name.display());
    let (regular, streams): (Vec<_>, Vec<_>) =
        files.iter().copied().partition(|(output, _)| matches!(output.kind, Kind::New | Kind::Replaces(_)));
    for (output, contents) in streams {
        match output.kind {
            Kind::Stdout => super::print(contents)?,
            _ => std::fs::write(&output.name, contents).with_context(|| failed(output))?,
        }
    }
    let replace = || {
        let stage = |&(output, contents): &(&Output, &[u8])| output.stage(contents).with_context(|| failed(output));
        let staged = regular.iter().map(stage).collect::<Result<Vec<_>>>()?;
        regular.iter().zip(staged).try_for_each(|((output, contents), staged)| {
            let done = match staged {
                Some(staged) => staged.persist(&output.path).map_err(io::Error::from),
                None => std::fs::write(&output.path, contents),
            };
            done.with_context(|| failed(output))
        })
    };
    // A signal waits until no temporary file is left, and no set of files is half replaced.
    let earlier = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let result = replace();
    earlier.thread_set_mask()?;
    result
}

/// Claims files in one folder, which is made if need be. No two of them may be the same file.
pub(in crate::cli) fn claim_in(folder: &Path, names: impl IntoIterator<Item = String>) -> Result<Vec<Output>> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let outputs = names.into_iter().map(|name| Output::claim(&folder.join(name))).collect::<Result<Vec<_>>>()?;
    let mut seen = std::collections::HashMap::new();
    for output in &outputs {
        let key = match &output.kind {
            Kind::Replaces(old) => (Identity::of(old), None),
            Kind::New => (Identity::of(&folder_of(&output.path).metadata()?), output.path.file_name()),
            _ => continue,
        };
        if let Some(other) = seen.insert(key, &output.name) {
            bail!("{} and {} are the same file", other.display(), output.name.display());
        }
    }
    Ok(outputs)
}
