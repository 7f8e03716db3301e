//! Reading inputs and writing outputs, so that nothing of the user's is lost.
//!
//! ```
//! use waveproof::files::Files;
//!
//! let (folder, files) = (tempfile::tempdir()?, Files::new());
//! let path = folder.path().join("a.s");
//! std::fs::write(&path, "s_nop 0\r\n")?;
//! assert_eq!(files.read_text(&path)?, "s_nop 0\n");
//! assert!(files.claim(&path).unwrap_err().to_string().contains("would be lost"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod ledger;
mod output;

use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Context, ensure};

use self::ledger::Ledger;
pub use self::output::{Output, write_together};
use crate::Error;

/// The most that is read from one file.
const MAX_FILE_BYTES: u64 = 1 << 30;

/// The files of one job. It refuses to write a file that it has read, and to read one that it is to write, by whatever
/// names. The path `-` stands for standard input.
#[derive(Debug, Default)]
pub struct Files {
    ledger: Ledger,
}

impl Files {
    /// A job that has touched no file.
    pub const fn new() -> Files {
        Files { ledger: Ledger::new() }
    }

    /// Reads a file of at most 1 GiB.
    pub fn read(&self, path: &Path) -> Result<Vec<u8>, Error> {
        let read = || {
            let file = match is_stdin(path) {
                true => std::io::stdin().as_fd().try_clone_to_owned()?.into(),
                false => File::open(path)?,
            };
            let (metadata, mut bytes) = (file.metadata()?, Vec::new());
            self.ledger.reads(&metadata, &label(path))?;
            // The size of a pipe shows only as it is read.
            if metadata.len() <= MAX_FILE_BYTES {
                file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
            }
            ensure!(metadata.len().max(bytes.len() as u64) <= MAX_FILE_BYTES, "it is larger than the limit of 1 GiB");
            Ok(bytes)
        };
        Ok(read().with_context(|| format!("cannot read {}", label(path)))?)
    }

    /// Reads a text, however an editor has saved it.
    pub fn read_text(&self, path: &Path) -> Result<String, Error> {
        Ok(text(&self.read(path)?))
    }
}

/// The text in some bytes, however an editor has saved it.
pub fn text(bytes: &[u8]) -> String {
    waveproof_semantics::text::decode(bytes)
}

/// Whether a path stands for standard input.
pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// What to call a file in a message.
pub fn label(path: &Path) -> String {
    if is_stdin(path) { "<stdin>".into() } else { path.display().to_string() }
}

/// Whether a name ends in one of these extensions, in either case.
pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}
