//! The one place where commands read their input and write their output.

mod ledger;
mod output;

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub(super) use self::output::{Output, claim_in, write_together};

/// The most that a command reads from one file.
const MAX_FILE_BYTES: u64 = 1 << 30;

fn named(path: Option<&Path>) -> Option<&Path> {
    path.filter(|path| *path != Path::new("-"))
}

/// What to call the file in a message.
pub(super) fn label(path: Option<&Path>) -> String {
    named(path).map_or("<stdin>".into(), |path| path.display().to_string())
}

/// Reads a file, or standard input for `-` or nothing.
pub(super) fn read_bytes(path: Option<&Path>) -> Result<Vec<u8>> {
    let read = || {
        let file = match named(path) {
            Some(path) => File::open(path)?,
            None => std::io::stdin().as_fd().try_clone_to_owned()?.into(),
        };
        let (metadata, mut bytes) = (file.metadata()?, Vec::new());
        ledger::reads(&metadata, &label(path))?;
        // The size of a pipe shows only as it is read.
        if metadata.len() <= MAX_FILE_BYTES {
            file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        }
        ensure!(metadata.len().max(bytes.len() as u64) <= MAX_FILE_BYTES, "it is larger than the limit of 1 GiB");
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read {}", label(path)))
}

/// Reads a text file, or standard input for `-` or nothing.
pub(super) fn read_text(path: Option<&Path>) -> Result<String> {
    Ok(waveproof_semantics::text::decode(&read_bytes(path)?))
}

/// Whether a name ends in one of these extensions, in either case.
pub(super) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

/// If nobody reads standard output, the command goes on, so that its exit code still says what it found.
fn print_with(write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<()> {
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        other => Ok(other?),
    }
}

/// Writes to standard output.
pub(super) fn print(text: impl AsRef<[u8]>) -> Result<()> {
    print_with(|out| out.write_all(text.as_ref()))
}

/// Writes one JSON document to standard output.
pub(super) fn print_json(document: &serde_json::Value) -> Result<()> {
    print_serialized(document)
}

/// Like [`print_json`], for a document that is made piece by piece.
pub(super) fn print_serialized(document: &impl serde::Serialize) -> Result<()> {
    print_with(|out| {
        serde_json::to_writer_pretty(&mut *out, document)?;
        writeln!(out)
    })
}

/// Writes the lines of a trace to standard error.
pub(super) fn tracer() -> impl FnMut(&str) {
    let mut out = std::io::BufWriter::new(std::io::stderr());
    // Nothing can be done about a closed standard error.
    move |line| _ = writeln!(out, "{line}")
}
