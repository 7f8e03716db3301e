//! `waveproof prove`: proves rule files.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use waveproof::proofs::{Proving, RuleSet, Shard, claim_junit, default_cache};
use waveproof::{Arch, Mode, Outcome, WaveSize};

use super::options;
use super::proving::{self, ProverArgs};
use super::streams::{FILES, print_either, progress};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    rules: RuleArgs,
    /// Prove only the i-th of n parts.
    #[arg(long, value_name = "i/n")]
    shard: Option<Shard>,
    /// Write the results as JUnit XML too.
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Show what each proof relies on, and the counterexamples of expected failures.
    #[arg(long, short)]
    verbose: bool,
    /// For a refuted rule, find an assumption under which it is proved; for a proved one, those that it does not need.
    #[arg(long)]
    suggest: bool,
}

// Which rules to prove, where and how. `report` takes these too.
#[derive(clap::Args)]
pub(super) struct RuleArgs {
    /// Rule files, folders of *.rules files, or - for standard input [default: the built-in library].
    #[arg(value_name = "PATH")]
    pub(super) paths: Vec<PathBuf>,
    /// Only on these architectures [default: all].
    #[arg(long, value_name = "A", value_delimiter = ',')]
    arch: Vec<Arch>,
    /// Only in this wave size [default: both].
    #[arg(long, value_name = "32|64")]
    wave: Option<WaveSize>,
    /// Float settings for whatever a rule's own `mode` does not name.
    #[arg(long, value_name = "M")]
    mode: Vec<Mode>,
    /// Only the rules whose name contains this text, or that have it as a tag.
    #[arg(long, value_name = "TEXT")]
    pub(super) only: Vec<String>,
    /// How many instances to prove at once [default: one for each core].
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// End the whole run after this long; whatever is left is unknown.
    #[arg(long, value_name = "SECONDS", value_parser = proving::seconds)]
    deadline: Option<Duration>,
    /// Where verdicts are kept [default: $WAVEPROOF_CACHE, or waveproof in the user's cache folder].
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Neither read nor write the cache.
    #[arg(long, conflicts_with = "cache")]
    no_cache: bool,
    #[command(flatten)]
    prover: ProverArgs,
    #[arg(skip = Instant::now())]
    start: Instant,
}

impl RuleArgs {
    /// The rules that `--only` leaves, with `--mode` applied.
    pub(super) fn rules(&self) -> Result<RuleSet> {
        let mut rules = if self.paths.is_empty() { RuleSet::library() } else { RuleSet::read(&FILES, &self.paths) }?;
        rules.retain(&self.only);
        rules.default_mode(options::mode(Mode::default(), &self.mode));
        Ok(rules)
    }

    pub(super) fn proving(&self, shard: Option<Shard>) -> Proving {
        Proving {
            archs: self.arch.clone(),
            wave: self.wave,
            shard,
            jobs: self.jobs,
            deadline: self.deadline.map(|deadline| self.start + deadline),
            cache: self.cache.clone().or_else(default_cache).filter(|_| !self.no_cache),
            prover: self.prover.settings(),
            suggest: false,
        }
    }
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let junit = args.junit.as_deref().map(|path| claim_junit(&FILES, path)).transpose()?;
    let rules = args.rules.rules()?;
    if let Some(text) = args.rules.only.iter().find(|text| !rules.matches(text)) {
        bail!("no rule matches --only {text}");
    }
    let proving = Proving { suggest: args.suggest, ..args.rules.proving(args.shard) };
    let results = proving.run(&FILES, &rules, &progress())?;
    print_either(json, || results.json(), format_args!("{}\n{results}", results.text(args.verbose)))?;
    if let Some(junit) = junit {
        junit.write(results.junit().as_bytes())?;
    }
    Ok(results.outcome())
}
