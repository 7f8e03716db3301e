//! Standard output and standard error, and the files of this run.

use std::io::{IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use waveproof::files::Files;

/// Everything that the command reads or writes goes through this, so that no input is overwritten.
pub(super) static FILES: Files = Files::new();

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
pub(super) fn print_json(document: &impl serde::Serialize) -> Result<()> {
    print_with(|out| {
        serde_json::to_writer_pretty(&mut *out, document)?;
        writeln!(out)
    })
}

/// Writes a result as JSON or as text.
pub(super) fn print_either<D: serde::Serialize>(
    json: bool,
    document: impl FnOnce() -> D,
    text: impl std::fmt::Display,
) -> Result<()> {
    if json { print_json(&document()) } else { print_with(|out| write!(out, "{text}")) }
}

/// Writes the lines of a trace to standard error.
pub(super) fn tracer() -> impl FnMut(&str) {
    let mut out = std::io::BufWriter::new(std::io::stderr());
    // Nothing can be done about a closed standard error.
    move |line| _ = writeln!(out, "{line}")
}

/// Tells standard error how far a long job is: in place on a terminal, and otherwise a line every ten seconds.
pub(super) fn progress() -> impl Fn(usize, usize, &str) + Sync {
    let (last, is_terminal) = (Mutex::new(Instant::now()), std::io::stderr().is_terminal());
    move |done, total, what| {
        let Ok(mut last) = last.lock() else { return };
        let due = last.elapsed() >= Duration::from_millis(if is_terminal { 100 } else { 10_000 });
        let line = match (is_terminal, done == total) {
            (true, true) => "\r\x1b[K".to_owned(),
            (true, false) if due => format!("\r{done} of {total} {what}"),
            (false, false) if due => format!("{done} of {total} {what}\n"),
            _ => return,
        };
        *last = Instant::now();
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}
