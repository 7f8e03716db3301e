//! `waveproof validate`: does compiled code do what its IR says?

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use waveproof::files::has_extension;
use waveproof::proofs::{Shard, claim_junit, default_cache};
use waveproof::review::Answer;
use waveproof::validate::{Request, Suite, SuiteResults};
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
    /// A file of LLVM IR, and perhaps what it was compiled to: assembly, a listing, a code object or a bundle. Or
    /// tests, and folders of them.
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Compile the IR with this command, such as 'llc -mcpu=gfx1100 -O0'. No shell sees it. Beside compiled code, it
    /// only says which options that had.
    #[arg(long, value_name = "CMD")]
    llc: Option<String>,
    /// Give up on one run of llc after this long.
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = proving::seconds)]
    llc_timeout: Duration,
    /// An architecture such as rdna3 or cdna2, or an LLVM name such as gfx1100. LLVM's own files usually name it.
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
    /// Write a test for each refuted function into this folder, which llc compiles and `waveproof run` runs.
    #[arg(long, value_name = "DIR")]
    save_tests: Option<PathBuf>,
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
    #[command(flatten)]
    suite: SuiteArgs,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Suites of tests")]
struct SuiteArgs {
    /// Compare what --llc makes with what this command makes, as `equiv` does.
    #[arg(long, value_name = "CMD")]
    against: Option<String>,
    /// Take options from RUN lines even though there is only one file.
    #[arg(long)]
    run_lines: bool,
    /// Compile each file once, with only the options of --llc.
    #[arg(long, conflicts_with = "run_lines")]
    no_run_lines: bool,
    /// Draw so many functions at random, each with one of its RUN lines.
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroUsize>,
    /// What the draw depends on [default: 0].
    #[arg(long, value_name = "S", requires = "sample")]
    seed: Option<u64>,
    /// Do only the i-th of n parts.
    #[arg(long, value_name = "i/n")]
    shard: Option<Shard>,
    /// The paths are the JSON of every shard of one run. Print them as one.
    #[arg(long, conflicts_with_all = ["llc", "against", "sample", "shard", "function", "known", "arch", "wave"])]
    merge: bool,
    /// Write the results as JUnit XML too.
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Where verdicts are kept [default: $WAVEPROOF_CACHE, or waveproof in the user's cache folder].
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Neither read nor write the cache.
    #[arg(long, conflicts_with = "cache")]
    no_cache: bool,
    /// Also list what is proved, and each RUN line that is left out.
    #[arg(long, short)]
    verbose: bool,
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
        save_tests: args.save_tests,
        jobs: args.jobs,
        prover: args.prover.settings(),
    };
    let (ir, code) = match &args.paths[..] {
        [ir] if !ir.is_dir() && args.suite == SuiteArgs::default() => (ir, None),
        [ir, code] if !args.suite.merge && !ir.is_dir() && !code.is_dir() && !has_extension(code, &["ll"]) => {
            let name = code.display();
            ensure!(args.suite == SuiteArgs::default(), "the flags for suites do not go with compiled code, {name}");
            (ir, Some(code.as_path()))
        }
        paths => {
            ensure!(!args.markdown, "--markdown is for one file, not for a suite");
            ensure!(request.save_tests.is_none(), "--save-tests is for one file, not for a suite");
            return run_suite(request, paths, args.suite, json);
        }
    };
    let answer = request.check(&FILES, ir, code, &progress())?;
    match &answer {
        Answer::Functions(review) if args.markdown => print(review.markdown())?,
        _ => print_either(json, || answer.json(), &answer)?,
    }
    Ok(answer.outcome())
}

fn run_suite(request: Request, paths: &[PathBuf], args: SuiteArgs, json: bool) -> Result<Outcome> {
    let junit = args.junit.as_deref().map(|path| claim_junit(&FILES, path)).transpose()?;
    let is_one_file = matches!(paths, [only] if !only.is_dir());
    let suite = Suite {
        request,
        against: args.against,
        ignore_run_lines: args.no_run_lines || is_one_file && !args.run_lines,
        sample: args.sample,
        seed: args.seed.unwrap_or_default(),
        shard: args.shard,
        cache: args.cache.or_else(default_cache).filter(|_| !args.no_cache),
    };
    let results = if args.merge { SuiteResults::merge(&FILES, paths) } else { suite.run(&FILES, paths, &progress()) }?;
    print_either(json, || results.json(), format_args!("{}{results}", results.text(args.verbose)))?;
    if let Some(junit) = junit {
        junit.write(results.junit().as_bytes())?;
    }
    Ok(results.outcome())
}
