//! `waveproof selfcheck`: do the back ends agree?

use std::num::NonZeroUsize;

use anyhow::Result;
use serde_json::json;
use waveproof::Outcome;
use waveproof::audit::{SelfCheck, selfcheck};
use waveproof::proofs::z3_version;

use super::options::TargetArgs;
use super::proving;
use super::streams::{print, progress};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// Chooses the inputs and the sample.
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Inputs for each form of an instruction; more if it can tell more float modes apart.
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    cases: u16,
    /// Check only this many primitives and this many opcodes.
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroUsize>,
    /// How many checks to run at once [default: one for each core].
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    proving::warn_about_z3();
    let target = args.target.target()?;
    let mut options = SelfCheck::new(target);
    (options.seed, options.cases) = (args.seed, args.cases.into());
    (options.sample, options.jobs) = (args.sample.map(NonZeroUsize::get), args.jobs.unwrap_or(options.jobs));
    let tally = selfcheck(&options, &progress());
    if json {
        let document =
            json!({"arch": target.arch().name(), "wave": target.wave().lanes(), "z3": z3_version(), "checked": tally});
        print(format!("{document:#}\n"))?;
    } else {
        let problems = tally
            .differences
            .iter()
            .map(|line| format!("differs: {line}\n"))
            .chain(tally.unchecked.iter().map(|line| format!("unchecked: {line}\n")));
        let counts = format!(
            "{} signatures of primitives, and {} opcodes in {} forms, on {} inputs",
            tally.primitives, tally.opcodes, tally.forms, tally.cases
        );
        let result = format!("{} differ, {} unchecked", tally.differences.len(), tally.unchecked.len());
        print(format!("{}{target}, Z3 {}: {counts}: {result}\n", problems.collect::<String>(), z3_version()))?;
    }
    Ok((&tally).into())
}
