//! `waveproof equiv`: are two sequences equal?

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::json;
use waveproof_llvm::{Options, Source};
use waveproof_proofs::{Advice, Comparison, Program, Side};
use waveproof_semantics::{Arch, WaveSize};

use super::proving::{self, ProverArgs};
use super::review::{self, Kind};
use super::terms::TermsArgs;
use super::{Outcome, files, options};

const ASSUME: &str =
    "A condition that holds in every lane on entry, such as 'v1.u32 < 32'. For one function: '@name: %n < 32'";

#[derive(clap::Args)]
#[command(mut_arg("assume", |arg| arg.help(ASSUME)))]
pub(super) struct Args {
    /// The original assembly, LLVM test or MIR, or - for standard input.
    before: PathBuf,
    /// What replaces it.
    after: PathBuf,
    /// rdna3, rdna3.5, rdna4, cdna3, cdna4, or an LLVM name such as gfx1100. LLVM's own files usually name it.
    #[arg(long, value_name = "A")]
    arch: Option<Arch>,
    /// Lanes in a wave [default: 32 on RDNA, 64 on CDNA].
    #[arg(long, value_name = "32|64")]
    wave: Option<WaveSize>,
    #[command(flatten)]
    terms: TermsArgs,
    /// Compare VGPRs only in the lanes that are active at the end.
    #[arg(long)]
    active_lanes: bool,
    /// Assume that no lane touches memory that another lane writes.
    #[arg(long)]
    no_races: bool,
    #[command(flatten)]
    prover: ProverArgs,
    #[command(flatten)]
    review: review::Args,
}

impl Args {
    fn functions(&self, kind: Kind, sides: [Source<'_>; 2], json: bool) -> Result<Outcome> {
        let (mut prover, progress) = (self.prover.prover()?, proving::progress("functions"));
        // The restrictions that it would suggest are the IR's to decide.
        prover.explain = !self.terms.live_out.is_empty();
        let mut options = Options::new(&prover);
        (options.arch, options.wave, options.mode, options.progress) =
            (self.arch, self.wave, self.terms.mode(), &progress);
        (options.any_nan, options.any_zero) = (self.terms.any_nan(), self.terms.nsz);
        (options.active_lanes, options.no_races) = (self.active_lanes, self.no_races);
        (options.live_out, options.assumptions) = (self.terms.live_out.clone(), self.terms.assume.clone());
        let review = self.review.review(kind, sides, options)?;
        review.findings.iter().try_for_each(|finding| self.prover.emit(&finding.name, &finding.report))?;
        self.review.print(&review, json)
    }

    fn comparison(&self) -> Result<Comparison> {
        let arch = self.arch.context("--arch is needed, such as --arch gfx1100")?;
        let mut comparison = self.terms.comparison(options::target(arch, self.wave)?)?;
        (comparison.equality.active_lanes, comparison.equality.no_races) = (self.active_lanes, self.no_races);
        Ok(comparison)
    }
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    if args.before == Path::new("-") && args.after == Path::new("-") {
        bail!("only one side can come from standard input");
    }
    let names = [&args.before, &args.after].map(|path| files::label(Some(path)));
    let texts = [files::read_text(Some(&args.before))?, files::read_text(Some(&args.after))?];
    let sides = [0, 1].map(|side| Source { name: &names[side], text: &texts[side] });
    let kind = args.review.kind(sides, !args.terms.live_out.is_empty())?;
    if kind != Kind::Snippets {
        return args.functions(kind, sides, json);
    }
    let (comparison, prover) = (args.comparison()?, args.prover.prover()?);
    let target = comparison.target;
    let [before, after] = sides.map(|side| Program::parse(target, side.name, side.text));
    let (before, after, semantics) = (before?, after?, waveproof_snapshots::semantics(target.arch()));
    let report = prover.compare(&comparison, &Side::new(semantics, &before), &Side::new(semantics, &after))?;
    args.prover.emit("equiv", &report)?;
    if json {
        let name = names.join(" => ");
        let mut result = json!({"rule": name, "arch": target.arch().name(), "wave": target.wave().lanes()});
        result.as_object_mut().into_iter().for_each(|keys| keys.extend(report.json(Advice::Flags)));
        files::print_json(&json!({"results": [result]}))?;
    } else {
        files::print(format!("{report}\n"))?;
    }
    Ok(proving::outcome(&report.verdict))
}
