//! What the command says about itself: its version, and completions for a shell.

use std::sync::LazyLock;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;
use waveproof::Arch;

use super::{Cli, Outcome, files};

/// The version, with all else that a verdict depends on.
pub(super) fn long_version() -> &'static str {
    static TEXT: LazyLock<String> = LazyLock::new(|| {
        let manual = |&arch: &Arch| format!("\n{:<9}AMD's manual of {}", arch.name(), arch.row().edition);
        let manuals: String = Arch::ALL.iter().map(manual).collect();
        let (version, z3) = (env!("CARGO_PKG_VERSION"), waveproof_smt::z3_version());
        format!("{version}{manuals}\nbifrost  Mesa's ISA.xml of March 2024\nsolver   Z3 {z3}")
    });
    &TEXT
}

pub(super) fn completions(shell: Shell, json: bool) -> Result<Outcome> {
    // The generator panics if it cannot write, so it is not given standard output.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "waveproof", &mut script);
    if json {
        files::print_json(&json!({"shell": shell.to_string(), "script": String::from_utf8(script)?}))?;
    } else {
        files::print(script)?;
    }
    Ok(Outcome::Success)
}
