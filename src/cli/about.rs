//! What the command says about itself: its version, and completions for a shell.

use std::sync::LazyLock;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;
use waveproof::Outcome;

use super::Cli;
use super::streams::{print, print_json};

/// The version, with all else that a verdict depends on.
pub(super) fn long_version() -> &'static str {
    static TEXT: LazyLock<String> = LazyLock::new(waveproof::report::versions);
    &TEXT
}

pub(super) fn completions(shell: Shell, json: bool) -> Result<Outcome> {
    // The generator panics if it cannot write, so it is not given standard output.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "waveproof", &mut script);
    if json {
        print_json(&json!({"shell": shell.to_string(), "script": String::from_utf8(script)?}))?;
    } else {
        print(script)?;
    }
    Ok(Outcome::Success)
}
