//! `waveproof equiv`: are two sequences equal?

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::json;
use waveproof_llvm::{Options, Source, has_functions};
use waveproof_proofs::{Advice, Comparison, Program, Side};
use waveproof_semantics::{Arch, Mode, WaveSize};

use super::proving::{self, ProverArgs};
use super::review::{self, Kind};
use super::{Outcome, files, options};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Nan {
    /// NaNs must have the same bits.
    Exact,
    /// Any NaN equals any other, where both sides compute a float.
    Any,
}

#[derive(clap::Args)]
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
    /// Float settings, such as `default` or `denorm32=flush,ieee=0`. The proof covers every value of the others.
    #[arg(long, value_name = "M")]
    mode: Vec<Mode>,
    /// The registers that matter afterwards, such as v1,s[2:3],scc,v0.l,v4[7:0] [default: all].
    #[arg(long, value_name = "REGS", value_delimiter = ',')]
    live_out: Vec<String>,
    /// A condition that holds in every lane on entry, such as 'v1.u32 < 32'. For one function: '@name: %n < 32'.
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    assume: Vec<String>,
    /// When two NaNs are equal [default: exact; any, with LLVM's IR or MIR].
    #[arg(long, value_enum)]
    nan: Option<Nan>,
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
    #[command(flatten)]
    review: review::Args,
}

impl Args {
    fn mode(&self) -> Mode {
        options::mode(Mode::default(), &self.mode)
    }

    fn functions(&self, kind: Kind, sides: [Source<'_>; 2], json: bool) -> Result<Outcome> {
        let (mut prover, progress) = (self.prover.prover()?, proving::progress("functions"));
        // The restrictions that it would suggest are the IR's to decide.
        prover.explain = !self.live_out.is_empty();
        let mut options = Options::new(&prover);
        (options.arch, options.wave, options.mode, options.progress) = (self.arch, self.wave, self.mode(), &progress);
        (options.any_nan, options.any_zero) = (self.nan.map(|nan| nan == Nan::Any), self.nsz);
        (options.active_lanes, options.no_races) = (self.active_lanes, self.no_races);
        (options.live_out, options.assumptions) = (self.live_out.clone(), self.assume.clone());
        let review = self.review.review(kind, sides, options)?;
        review.findings.iter().try_for_each(|finding| self.prover.emit(&finding.name, &finding.report))?;
        self.review.print(&review, json)
    }

    fn comparison(&self) -> Result<Comparison> {
        let arch = self.arch.context("--arch is needed, such as --arch gfx1100")?;
        let mut comparison = Comparison::new(options::target(arch, self.wave)?, self.mode());
        let equality = &mut comparison.equality;
        (equality.any_nan, equality.any_zero) = (self.nan == Some(Nan::Any), self.nsz);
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
    let names = [&args.before, &args.after].map(|path| files::label(Some(path)));
    let texts = [files::read_text(Some(&args.before))?, files::read_text(Some(&args.after))?];
    let sides = [0, 1].map(|side| Source { name: &names[side], text: &texts[side] });
    let kind = args.review.kind(sides)?;
    let has_snippet =
        !args.review.has_ir() && !args.live_out.is_empty() && !texts.iter().all(|text| has_functions(text));
    if kind != Kind::Snippets && !(kind == Kind::Functions && has_snippet) {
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
        files::print(format!("{:#}\n", json!({"results": [result]})))?;
    } else {
        files::print(format!("{}\n{}", report.headline(Advice::Flags), report.details()))?;
    }
    Ok(proving::outcome(&report.verdict))
}
