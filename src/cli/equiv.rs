//! `waveproof equiv`: are two sequences equal?

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::json;
use waveproof_proofs::{Advice, Comparison, Program, Side};
use waveproof_semantics::Mode;

use super::options::TargetArgs;
use super::proving::{self, ProverArgs};
use super::{Outcome, files};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Nan {
    /// NaNs must have the same bits.
    Exact,
    /// Any NaN equals any other, where both sides compute a float.
    Any,
}

#[derive(clap::Args)]
pub(super) struct Args {
    /// The original assembly, or - for standard input.
    before: PathBuf,
    /// What replaces it.
    after: PathBuf,
    #[command(flatten)]
    target: TargetArgs,
    /// Float settings, such as `default` or `denorm32=flush,ieee=0`. The proof covers every value of the others.
    #[arg(long, value_name = "M")]
    mode: Vec<Mode>,
    /// The registers that matter afterwards, such as v1,s[2:3],scc,v0.l,v4[7:0] [default: all].
    #[arg(long, value_name = "REGS", value_delimiter = ',')]
    live_out: Vec<String>,
    /// A condition that holds in every lane on entry, such as 'v1.u32 < 32'.
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    assume: Vec<String>,
    /// When two NaNs are equal.
    #[arg(long, value_enum, default_value = "exact")]
    nan: Nan,
    /// The two zeros are equal, where both sides compute a float.
    #[arg(long)]
    nsz: bool,
    /// Compare VGPRs only in the lanes that are active at the end.
    #[arg(long)]
    active_lanes: bool,
    /// Assume that no lane touches memory that another lane writes.
    #[arg(long)]
    no_races: bool,
    #[command(flatten)]
    prover: ProverArgs,
}

impl Args {
    fn comparison(&self) -> Result<Comparison> {
        let mode = self.mode.iter().fold(Mode::default(), |mode, &later| mode.overridden_by(later));
        let mut comparison = Comparison::new(self.target.target()?, mode);
        let equality = &mut comparison.equality;
        (equality.any_nan, equality.any_zero) = (self.nan == Nan::Any, self.nsz);
        (equality.active_lanes, equality.no_races) = (self.active_lanes, self.no_races);
        self.live_out.iter().try_for_each(|register| comparison.live_out(register))?;
        self.assume.iter().try_for_each(|condition| comparison.assume(condition))?;
        Ok(comparison)
    }
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    if args.before == Path::new("-") && args.after == Path::new("-") {
        bail!("only one side can come from standard input");
    }
    let (comparison, prover) = (args.comparison()?, args.prover.prover()?);
    let target = comparison.target;
    let read = |path: &Path| -> Result<Program> {
        Ok(Program::parse(target, &files::label(Some(path)), &files::read_text(Some(path))?)?)
    };
    let (before, after, semantics) =
        (read(&args.before)?, read(&args.after)?, waveproof_snapshots::semantics(target.arch()));
    let report = prover.compare(&comparison, &Side::new(semantics, &before), &Side::new(semantics, &after))?;
    args.prover.emit("equiv", &report)?;
    if json {
        let name = format!("{} => {}", files::label(Some(&args.before)), files::label(Some(&args.after)));
        let mut result = json!({"rule": name, "arch": target.arch().name(), "wave": target.wave().lanes()});
        result.as_object_mut().into_iter().for_each(|keys| keys.extend(report.json(Advice::Flags)));
        proving::print(format!("{:#}\n", json!({"results": [result]})))?;
    } else {
        proving::print(format!("{}\n{}", report.headline(Advice::Flags), report.details()))?;
    }
    Ok(proving::outcome(&report.verdict))
}
