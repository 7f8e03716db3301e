//! The command as a whole, and the HTML report.

mod browser;
mod manners;
mod report;

use std::path::Path;
use std::process::{Command, Output};

fn waveproof(folder: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_waveproof"));
    command.current_dir(folder).env("WAVEPROOF_CACHE", folder.join("cache")).args(args);
    command
}

/// Standard output, once the exit code has been checked.
#[track_caller]
fn ends_with(code: i32, command: &mut Command) -> String {
    let output: Output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(code), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}
