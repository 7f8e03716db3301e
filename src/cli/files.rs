//! The one place where commands read their input and write their output.

use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};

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
    let mut bytes = Vec::new();
    match named(path) {
        Some(path) => std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)),
        None => std::io::stdin().lock().take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes),
    }
    .with_context(|| format!("cannot read {}", label(path)))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        bail!("{} is larger than the limit of 1 GiB", label(path));
    }
    Ok(bytes)
}

/// Reads a text file, or standard input for `-` or nothing.
pub(super) fn read_text(path: Option<&Path>) -> Result<String> {
    Ok(waveproof_semantics::text::decode(&read_bytes(path)?))
}

/// Writes a whole file or leaves the earlier one as it was.
pub(super) fn write_whole(path: &Path, contents: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        // A device or a pipe cannot be replaced by a rename.
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return std::fs::write(path, contents);
        }
        // A rename would replace a link, and not the file that it leads to.
        let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let create = |name: &Path| std::fs::File::create_new(name);
        let mut file = tempfile::Builder::new().make_in(folder, create)?;
        file.write_all(contents)?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Writes to standard output. If nobody reads it, the command goes on, so that its exit code still says what it found.
pub(super) fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match out.write_all(text.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        other => Ok(other?),
    }
}

/// Writes one JSON document to standard output.
pub(super) fn print_json(document: &serde_json::Value) -> Result<()> {
    print(format!("{document:#}\n"))
}

/// Writes the lines of a trace to standard error.
pub(super) fn tracer() -> impl FnMut(&str) {
    let mut out = std::io::BufWriter::new(std::io::stderr());
    // Nothing can be done about a closed standard error.
    move |line| _ = writeln!(out, "{line}")
}
