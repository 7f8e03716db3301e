//! How far a launch is, for another thread or for whoever waits at the terminal.

use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// A launch that is shorter says nothing.
const SILENCE: Duration = Duration::from_secs(3);
/// The time between two lines: on a terminal, where each replaces the last, and in a log.
const TERMINAL_PAUSE: Duration = Duration::from_millis(200);
const LOG_PAUSE: Duration = Duration::from_secs(30);

/// Lets another thread watch and stop a launch.
#[derive(Debug, Default)]
pub struct Progress {
    pub(super) done: AtomicU64,
    pub(super) total: AtomicU64,
    pub(super) instructions: AtomicU64,
    cancelled: AtomicBool,
}

impl Progress {
    /// How many workgroups have ended, and how many there are.
    pub fn workgroups(&self) -> (u64, u64) {
        (self.done.load(Ordering::Relaxed), self.total.load(Ordering::Relaxed))
    }

    /// About how many instructions have run, summed over all waves.
    pub fn instructions(&self) -> u64 {
        self.instructions.load(Ordering::Relaxed)
    }

    /// Makes the launch end soon, with [`LaunchError::Cancelled`](super::LaunchError::Cancelled).
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }
}

/// Tells standard error about a launch that takes long. Nothing can be done if that is closed.
pub(super) struct Ticker<'a> {
    kernel: &'a str,
    /// What the user would set to limit the launch.
    setting: &'static str,
    started: Instant,
    /// When the next line is due, counted from the start.
    due: Mutex<Duration>,
}

impl<'a> Ticker<'a> {
    pub(super) fn new(kernel: &'a str, setting: &'static str) -> Self {
        Ticker { kernel, setting, started: Instant::now(), due: Mutex::new(SILENCE) }
    }

    pub(super) fn tick(&self, progress: &Progress) {
        let (elapsed, mut due) = (self.started.elapsed(), self.due.lock().unwrap_or_else(PoisonError::into_inner));
        if elapsed < *due {
            return;
        }
        let (mut out, (done, total)) = (std::io::stderr().lock(), progress.workgroups());
        if *due == SILENCE {
            _ = writeln!(out, "waveproof: `{}` is still running; {} would set a limit", self.kernel, self.setting);
        }
        let (seconds, millions) = (elapsed.as_secs(), progress.instructions() / 1_000_000);
        let line = format!("{seconds} s: {done} of {total} workgroups, {millions} million instructions");
        let is_terminal = out.is_terminal();
        _ = if is_terminal { write!(out, "\r{line}") } else { writeln!(out, "waveproof: {line}") };
        *due = elapsed + if is_terminal { TERMINAL_PAUSE } else { LOG_PAUSE };
    }
}

impl Drop for Ticker<'_> {
    fn drop(&mut self) {
        if self.due.get_mut().is_ok_and(|due| *due != SILENCE) && std::io::stderr().is_terminal() {
            _ = write!(std::io::stderr(), "\r\x1b[K");
        }
    }
}
