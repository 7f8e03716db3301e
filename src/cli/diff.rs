//! `waveproof diff`: what differs between two architectures or snapshot folders.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use waveproof::Outcome;
use waveproof::differences::{Differences, Pair};

use super::streams::{FILES, print, print_json, progress};

#[derive(clap::Args)]
pub(super) struct Args {
    /// An architecture, or a folder that `extract --out` wrote.
    a: String,
    /// Another.
    b: String,
    /// Only this instruction.
    name: Option<String>,
    /// The time that the prover has for each instruction.
    #[arg(long, value_name = "SECONDS", default_value_t = 2)]
    timeout: u32,
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let name = args.name.as_deref().map(str::to_ascii_lowercase);
    let (wanted, mut all) = (|own: &str| name.as_deref().is_none_or(|name| name == own), Vec::new());
    for pair in Pair::open(&FILES, &args.a, &args.b)? {
        let Some(found) = pair.compare(&wanted, Duration::from_secs(args.timeout.into()), &progress())? else {
            continue;
        };
        if !json {
            print(found.to_string())?;
        }
        all.push(found);
    }
    ensure!(!all.is_empty(), "neither side has an instruction `{}`", name.unwrap_or_default());
    if json {
        print_json(&json!({"comparisons": Value::from_iter(all.iter().map(Differences::json))}))?;
    }
    let has = |outcome: &Outcome| all.iter().any(|found| found.outcome() == *outcome);
    Ok([Outcome::Differs, Outcome::Unknown].into_iter().find(has).unwrap_or(Outcome::Success))
}
