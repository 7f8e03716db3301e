//! `waveproof equiv`: are two sequences equal?

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::json;
use waveproof_llvm::{Options, Review};
use waveproof_proofs::{Advice, Program, Prover, Report, Side};
use waveproof_semantics::{Arch, Target, WaveSize};

use super::proving::{self, ProverArgs};
use super::sides::{self, Hints, Input, Kind};
use super::terms::TermsArgs;
use super::{Outcome, files, options, review};

const ASSUME: &str =
    "A condition that holds in every lane on entry, such as 'v1.u32 < 32'. For one function: '@name: %n < 32'";

#[derive(clap::Args)]
#[command(mut_arg("assume", |arg| arg.help(ASSUME)))]
pub(super) struct Args {
    /// The original: assembly, a listing, a code object, a bundle, an LLVM test, MIR, a folder of those, or - for
    /// standard input.
    before: PathBuf,
    /// What replaces it.
    after: PathBuf,
    /// rdna3, rdna3.5, rdna4, cdna3, cdna4, or an LLVM name such as gfx1100. LLVM's own files usually name it.
    #[arg(long, value_name = "A")]
    arch: Option<Arch>,
    /// Lanes in a wave [default: what the code shows; if nothing does, a proof must hold for both].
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
    fn kind(&self, sides: &[Input; 2]) -> Result<Kind> {
        let has_live_outs = !self.terms.live_out.is_empty();
        sides::kind(sides, Hints { arch: self.arch, has_ir: self.review.has_ir(), has_live_outs })
    }

    /// Has a review made, and prints it.
    fn conduct(&self, json: bool, make: impl FnOnce(&Options<'_>) -> Result<Review>) -> Result<Outcome> {
        let (mut prover, progress) = (self.prover.prover()?, proving::progress("functions"));
        // The restrictions that it would suggest are the IR's to decide.
        prover.explain = !self.terms.live_out.is_empty();
        let mut options = Options::new(&prover);
        (options.arch, options.wave, options.mode, options.progress) =
            (self.arch, self.wave, self.terms.mode(), &progress);
        (options.any_nan, options.any_zero) = (self.terms.any_nan(), self.terms.nsz);
        (options.active_lanes, options.no_races) = (self.active_lanes, self.no_races);
        (options.live_out, options.assumptions) = (self.terms.live_out.clone(), self.terms.assume.clone());
        let review = self.review.conduct(options, make)?;
        review.findings.iter().try_for_each(|finding| self.prover.emit(&finding.name, &finding.report))?;
        self.review.print(&review, json)
    }

    fn snippets_on(&self, target: Target, sides: &[Input; 2], prover: &Prover) -> Result<Report> {
        let mut comparison = self.terms.comparison(target)?;
        (comparison.equality.active_lanes, comparison.equality.no_races) = (self.active_lanes, self.no_races);
        let [before, after] = sides.each_ref().map(|side| Program::parse(target, &side.name, &side.text));
        let (before, after, semantics) = (before?, after?, waveproof_snapshots::semantics(target.arch()));
        comparison.check_live_outs([&before, &after])?;
        Ok(prover.compare(&comparison, &Side::new(semantics, &before), &Side::new(semantics, &after))?)
    }

    fn snippets(&self, sides: &[Input; 2], prover: &Prover) -> Result<(Target, Report)> {
        let named = if self.arch.is_some() { self.arch } else { sides[0].arch()?.or(sides[1].arch()?) };
        let (arch, prover) = (named.context("--arch is needed, such as --arch gfx1100")?, prover.starting_now());
        let texts = sides.each_ref().map(|side| side.text.as_str());
        options::platform(arch, self.wave)?.compare(texts, |target| self.snippets_on(target, sides, &prover))
    }

    /// Adds the verdicts on the two files that have this path within the folders.
    fn review_file(&self, review: &mut Review, path: &Path, options: &Options<'_>) -> Result<()> {
        let (name, sides) =
            (path.display().to_string(), [Input::read(&self.before.join(path))?, Input::read(&self.after.join(path))?]);
        if !sides.iter().any(|side| side.is_code(self.review.has_prefixes())) {
            if !sides[0].is_same(&sides[1]) {
                review.skip(&name, "it differs, and by its name it is no code");
            }
            return Ok(());
        }
        match self.kind(&sides)? {
            Kind::Snippets if !options.only.is_empty() && !options.only.contains(&name) => {}
            Kind::Snippets => {
                let (target, report) = self.snippets(&sides, options.prover)?;
                review.add(&name, target, report);
            }
            kind => {
                let part = self.review.review(kind, &sides, Some(path), options)?;
                if part.findings.is_empty() && part.skipped.iter().all(|it| !it.is_paired) && options.only.is_empty() {
                    review.skip(&name, "nothing in it was compared");
                }
                review.absorb(&name, part);
            }
        }
        Ok(())
    }

    fn folders(&self, options: &Options<'_>) -> Result<Review> {
        let (first, second, mut review) =
            (sides::files_in(&self.before)?, sides::files_in(&self.after)?, Review::default());
        for path in first.union(&second) {
            let name = path.display().to_string();
            if !second.contains(path) {
                review.skip(&name, format!("only the first side, {}, has it", self.before.display()));
            } else if !first.contains(path) {
                review.leave_out(&name, format!("only the second side, {}, has it", self.after.display()));
            } else if let Err(error) = self.review_file(&mut review, path, options) {
                // One file that cannot be read should not hide the verdicts on a thousand others.
                review.skip(&name, format!("{error:#}"));
            }
        }
        Ok(review)
    }
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    match [&args.before, &args.after].map(|path| (path == Path::new("-"), path.is_dir())) {
        [(true, _), (true, _)] => bail!("only one side can come from standard input"),
        [(false, true), (false, true)] => return args.conduct(json, |options| args.folders(options)),
        _ => {}
    }
    let sides = [Input::read(&args.before)?, Input::read(&args.after)?];
    let kind = args.kind(&sides)?;
    args.review.check(kind, &sides)?;
    if kind != Kind::Snippets {
        return args.conduct(json, |options| args.review.review(kind, &sides, None, options));
    }
    let (target, report) = args.snippets(&sides, &args.prover.prover()?)?;
    args.prover.emit("equiv", &report)?;
    if json {
        let name = format!("{} => {}", sides[0].name, sides[1].name);
        let mut result = json!({"rule": name, "arch": target.arch().name(), "wave": target.wave().lanes()});
        result.as_object_mut().into_iter().for_each(|keys| keys.extend(report.json(Advice::Flags)));
        files::print_json(&json!({"results": [result]}))?;
    } else {
        files::print(format!("{report}\n"))?;
    }
    Ok(proving::outcome(&report.verdict))
}
