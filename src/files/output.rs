//! Files that a job writes. Each is claimed before the work, and replaced only once all of them are ready.

use std::fs::{File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{SigSet, SigmaskHow};
use tempfile::{NamedTempFile, TempPath};

use super::Files;
use super::ledger::Identity;
use crate::Error;

/// The most links in a row, as on Linux.
const MAX_LINKS: usize = 40;
/// How much of a file tells what wrote it.
const HEAD_BYTES: u64 = 1024;

#[derive(Debug)]
enum Kind {
    New,
    Replaces(Metadata),
    /// A device or a pipe.
    Stream,
    /// The file that standard output already goes to.
    Stdout,
}

/// A file that may be written.
#[derive(Debug)]
pub struct Output {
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

impl Files {
    /// Refuses a file that cannot be written, or that the job reads. From now on it refuses to read it too.
    pub fn claim(&self, name: &Path) -> Result<Output, Error> {
        let claim = || {
            let kind = match name.metadata() {
                Ok(old) if old.is_dir() => bail!("it is a folder"),
                Ok(old) if !old.is_file() => Kind::Stream,
                Ok(old) => {
                    self.ledger.writes(&old)?;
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
        Ok(claim().with_context(|| format!("cannot write {}", name.display()))?)
    }

    /// Claims files in one folder, which is made if need be. No two of them may be the same file.
    pub fn claim_in(&self, folder: &Path, names: impl IntoIterator<Item = String>) -> Result<Vec<Output>, Error> {
        std::fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
        let outputs = names.into_iter().map(|name| self.claim(&folder.join(name))).collect::<Result<Vec<_>, _>>()?;
        let mut seen = std::collections::HashMap::new();
        for output in &outputs {
            let key = match &output.kind {
                Kind::Replaces(old) => (Identity::of(old), None),
                Kind::New => {
                    (Identity::of(&folder_of(&output.path).metadata().map_err(Error::new)?), output.path.file_name())
                }
                _ => continue,
            };
            if let Some(other) = seen.insert(key, &output.name) {
                return Err(Error::new(format!("{} and {} are the same file", other.display(), output.name.display())));
            }
        }
        Ok(outputs)
    }
}

impl Output {
    /// Refuses to replace a file that is not empty and whose beginning lacks a mark, since something else wrote it.
    #[cfg_attr(not(feature = "prover"), expect(dead_code))]
    pub(crate) fn replacing_only(self, mark: &str, what: &str) -> Result<Output> {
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
    pub(crate) fn exists(&self) -> bool {
        matches!(self.kind, Kind::Replaces(_))
    }

    /// Writes the whole file, or leaves the earlier one as it was.
    pub fn write(&self, contents: &[u8]) -> Result<(), Error> {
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
pub fn write_together(files: &[(&Output, &[u8])]) -> Result<(), Error> {
    let failed = |output: &Output| format!("cannot write {}", output.name.display());
    let (regular, streams): (Vec<_>, Vec<_>) =
        files.iter().copied().partition(|(output, _)| matches!(output.kind, Kind::New | Kind::Replaces(_)));
    for (output, contents) in streams {
        match output.kind {
            Kind::Stdout => {
                io::stdout().write_all(contents).and_then(|()| io::stdout().flush()).with_context(|| failed(output))?
            }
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
    let earlier = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK).map_err(Error::new)?;
    let result = replace();
    earlier.thread_set_mask().map_err(Error::new)?;
    Ok(result?)
}
