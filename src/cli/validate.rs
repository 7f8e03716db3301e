//! `waveproof validate`: does compiled code do what its IR says?

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use waveproof::review::Answer;
use waveproof::validate::Request;
use waveproof::{Arch, Outcome, WaveSize};

use super::proving::{self, ProverArgs};
use super::streams::{FILES, print, print_either, progress};
use super::terms::TermsArgs;

const ASSUME: &str = "A condition that holds in every lane on entry. For one function: '@name: %n < 32'";

#[derive(clap::Args)]
#[command(mut_arg("assume", |arg| arg.help(ASSUME)))]
// The IR says what is live, and the library explains that to anyone who tries these.
#[command(mut_arg("live_out", |arg| arg.hide(true)), mut_arg("active_lanes", |arg| arg.hide(true)))]
pub(super) struct Args {
    /// LLVM IR as text, or - for standard input.
    ir: PathBuf,
    /// What it was compiled to: assembly, a listing, a code object or a bundle.
    code: Option<PathBuf>,
    /// Compile the IR with this command, such as 'llc -mcpu=gfx1100 -O0'. No shell sees it. Beside compiled code, it
    /// only says which options that had.
    #[arg(long, value_name = "CMD")]
    llc: Option<String>,
    /// Give up on one run of llc after this long.
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = proving::seconds)]
    llc_timeout: Duration,
    /// rdna3, rdna3.5, rdna4, cdna3, cdna4, or an LLVM name such as gfx1100. LLVM's own files usually name it.
    #[arg(long, value_name = "A")]
    arch: Option<Arch>,
    /// Lanes in a wave [default: what the code shows].
    #[arg(long, value_name = "32|64")]
    wave: Option<WaveSize>,
    /// Validate only this function.
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    /// Functions that may be wrong, one a line as `name: reason`. They are shown, but do not change the exit code.
    #[arg(long, value_name = "FILE")]
    known: Option<PathBuf>,
    /// Print a summary for a review comment.
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// How many functions to decide at once [default: one for each core].
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    terms: TermsArgs,
    #[command(flatten)]
    prover: ProverArgs,
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let request = Request {
        arch: args.arch,
        wave: args.wave,
        terms: args.terms.into(),
        llc: args.llc,
        llc_timeout: args.llc_timeout,
        functions: args.function,
        known: args.known,
        jobs: args.jobs,
        prover: args.prover.settings(),
    };
    let answer = request.check(&FILES, &args.ir, args.code.as_deref(), &progress())?;
    match &answer {
        Answer::Functions(review) if args.markdown => print(review.markdown())?,
        _ => print_either(json, || answer.json(), &answer)?,
    }
    Ok(answer.outcome())
}
