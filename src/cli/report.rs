//! `waveproof report`: a reference for reviewing semantics, as one HTML file.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use waveproof::Outcome;
use waveproof::proofs::RuleSet;
use waveproof::report::Contents;

use super::prove::RuleArgs;
use super::streams::{FILES, print_either, progress};

#[derive(clap::Args)]
#[command(mut_arg("arch", |arg| arg.help("Only these architectures [default: all]")))]
#[command(mut_arg("only", |arg| arg.help("Only instructions and rules whose name contains this text, and rules with this tag")))]
pub(super) struct Args {
    /// Write index.html in this folder.
    #[arg(long, short, value_name = "DIR")]
    out: PathBuf,
    /// Prove no rules.
    #[arg(long, conflicts_with = "paths")]
    no_rules: bool,
    /// Compare no architectures.
    #[arg(long, conflicts_with = "diff")]
    no_diffs: bool,
    /// Compare these architectures or snapshot folders [default: each generation with the one before it].
    #[arg(long, num_args = 2, value_names = ["A", "B"])]
    diff: Vec<String>,
    /// The time that the prover has for each instruction that is compared.
    #[arg(long, value_name = "SECONDS", default_value_t = 2)]
    diff_timeout: u32,
    #[command(flatten)]
    rules: RuleArgs,
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let contents = Contents {
        rules: if args.no_rules { RuleSet::default() } else { args.rules.rules()? },
        needs_rules: !args.rules.paths.is_empty(),
        proving: args.rules.proving(None),
        only: args.rules.only,
        comparisons: (args.no_diffs || !args.diff.is_empty()).then(|| args.diff.as_chunks().0.to_vec()),
        comparison_timeout: Duration::from_secs(args.diff_timeout.into()),
    };
    let written = contents.write(&FILES, &args.out, &progress())?;
    print_either(json, || written.json(), &written)?;
    Ok(written.outcome())
}
