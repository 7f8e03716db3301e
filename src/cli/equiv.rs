//! `waveproof equiv`: are two sequences, files or folders equal?

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use waveproof::proofs::{Preset, Terms};
use waveproof::review::{Answer, Request};
use waveproof::{Arch, Outcome, WaveSize};

use super::proving::ProverArgs;
use super::streams::{FILES, print, print_either, progress};
use super::terms::TermsArgs;

const ASSUME: &str =
    "A condition that holds in every lane on entry, such as 'v1.u32 < 32'. For one function: '@name: %n < 32'";

#[derive(Clone, Copy, clap::ValueEnum)]
enum PresetName {
    /// RADV's float mode, any NaN or zero, fused multiply-adds, no data races, and dead scratch.
    Vulkan,
}

#[derive(clap::Args)]
#[command(mut_arg("assume", |arg| arg.help(ASSUME)))]
pub(super) struct Args {
    /// The original: assembly, a listing, a dump of RADV's, a code object, a bundle, an LLVM test, MIR, a folder of those, or - for
    /// standard input.
    before: PathBuf,
    /// What replaces it.
    after: PathBuf,
    /// An architecture such as rdna3 or cdna2, or an LLVM name such as gfx1100. LLVM's own files usually name it.
    #[arg(long, value_name = "A")]
    arch: Option<Arch>,
    /// Lanes in a wave [default: what the code shows; if nothing does, a proof must hold for both].
    #[arg(long, value_name = "32|64")]
    wave: Option<WaveSize>,
    /// What an API lets a driver assume of a whole shader. The other flags come on top.
    #[arg(long, value_enum, conflicts_with_all = ["ir", "check_prefixes"])]
    preset: Option<PresetName>,
    #[command(flatten)]
    terms: TermsArgs,
    #[command(flatten)]
    prover: ProverArgs,
    #[command(flatten)]
    review: ReviewArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "LLVM's functions, tests and MIR")]
struct ReviewArgs {
    /// The IR that both sides were compiled from. They are then compared function by function. For two folders, a
    /// folder with a .ll file for each.
    #[arg(long, value_name = "FILE.ll", conflicts_with_all = ["live_out", "active_lanes", "check_prefixes"])]
    ir: Option<PathBuf>,
    /// Compare the CHECK blocks of the RUN lines with these prefixes, in two versions of a test. A=B takes A from the
    /// first and B from the second.
    #[arg(long, alias = "check-prefix", value_name = "P", value_delimiter = ',', conflicts_with_all = ["live_out", "active_lanes"])]
    check_prefixes: Vec<String>,
    /// Compare only this function.
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    /// Functions that may differ, one a line as `name: reason`. They are shown, but do not change the exit code.
    #[arg(long, value_name = "FILE")]
    known: Option<PathBuf>,
    /// Print a summary for a review comment.
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// How many functions to decide at once [default: one for each core].
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let ReviewArgs { ir, check_prefixes, function, known, markdown, jobs } = args.review;
    let mut terms = Terms::from(args.terms);
    terms.preset = args.preset.map(|PresetName::Vulkan| Preset::Vulkan);
    let request = Request {
        arch: args.arch,
        wave: args.wave,
        terms,
        ir,
        check_prefixes,
        functions: function,
        known,
        needs_functions: markdown,
        jobs,
        prover: args.prover.settings(),
    };
    let answer = request.compare(&FILES, [&args.before, &args.after], &progress())?;
    match &answer {
        Answer::Functions(review) if markdown => print(review.markdown())?,
        _ => print_either(json, || answer.json(), &answer)?,
    }
    Ok(answer.outcome())
}
