//! `waveproof discover`: the rewrites that some code has missed, as a rule file.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use waveproof::discovery::Discovery;
use waveproof::files::is_stdin;
use waveproof::proofs::{RuleSet, Shard, default_cache};
use waveproof::{Arch, Mode, Outcome, WaveSize};

use super::proving::{self, ProverArgs};
use super::streams::{FILES, print_either, progress};
use super::{options, terms};

#[derive(clap::Args)]
#[command(mut_arg("timeout", |arg| arg.default_value("3").help("The time for one proof, and again for making its rule general")))]
#[command(mut_arg("emit_smt", |arg| arg.hide(true)))]
pub(super) struct Args {
    /// Assembly, listings, code objects, bundles, folders of those, or - for standard input.
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The architecture or chip, for code that names none.
    #[arg(long, value_name = "A")]
    arch: Option<Arch>,
    /// Lanes in a wave [default: what the code shows, or else the usual size].
    #[arg(long, value_name = "32|64")]
    wave: Option<WaveSize>,
    /// Float settings that a rule may need, such as `default`. Without any, a rule holds in every mode.
    #[arg(long, value_name = "M")]
    mode: Vec<Mode>,
    /// When two NaNs are equal [default: exact].
    #[arg(long, value_enum)]
    nan: Option<terms::Nan>,
    /// A rule may take the two zeros as equal.
    #[arg(long)]
    nsz: bool,
    /// The registers that matter where the code ends [default: the results that it does not use itself].
    #[arg(long, value_name = "REGS", value_delimiter = ',')]
    live_out: Vec<String>,
    /// A rule file, or a folder of them, whose rules are not to be found again.
    #[arg(long, value_name = "PATH")]
    rules: Vec<PathBuf>,
    /// End the search after this long. The most frequent code is looked at first.
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = proving::seconds)]
    deadline: Duration,
    /// How many threads [default: one for each core].
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Look only at the i-th of n parts of the code.
    #[arg(long, value_name = "i/n")]
    shard: Option<Shard>,
    /// Where searches and proofs are kept [default: $WAVEPROOF_CACHE, or waveproof in the user's cache folder].
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Neither read nor write the cache.
    #[arg(long, conflicts_with = "cache")]
    no_cache: bool,
    #[command(flatten)]
    prover: ProverArgs,
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let prover = args.prover.settings();
    if args.paths.iter().chain(&args.rules).filter(|path| is_stdin(path)).count() > 1 {
        bail!("only one file can come from standard input");
    } else if prover.emit_smt.is_some() {
        bail!("--emit-smt is for `prove`; give that the rules that `discover` prints");
    }
    let discovery = Discovery {
        arch: args.arch,
        wave: args.wave,
        mode: options::mode(Mode::default(), &args.mode),
        any_nan: args.nan == Some(terms::Nan::Any),
        any_zero: args.nsz,
        live_out: args.live_out,
        known: RuleSet::read_additional(&FILES, &args.rules)?,
        budget: args.deadline,
        jobs: args.jobs,
        shard: args.shard,
        cache: args.cache.or_else(default_cache).filter(|_| !args.no_cache),
        prover,
    };
    let found = discovery.run(&FILES, &args.paths, &progress())?;
    print_either(json, || &found, &found)?;
    if !json {
        eprint!("{}", found.summary());
    }
    Ok(Outcome::Success)
}
