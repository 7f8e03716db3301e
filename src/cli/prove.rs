//! `waveproof prove`: proves rule files.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use waveproof::{Arch, Target, WaveSize};
use waveproof_proofs::batch::{Batch, Cache, Shard, Status, Summary, junit};
use waveproof_proofs::rules::{self, Line, Rule};
use waveproof_semantics::Mode;

use super::proving::{self, ProverArgs};
use super::{Outcome, files};

/// Deeper than this, a folder most likely links to itself.
const MAX_DEPTH: usize = 32;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Rule files, folders of *.rules files, or - for standard input [default: the built-in library].
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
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
    only: Vec<String>,
    /// How many instances to prove at once [default: one for each core].
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Prove only the i-th of n parts.
    #[arg(long, value_name = "i/n")]
    shard: Option<Shard>,
    /// End the whole run after this long; whatever is left is unknown.
    #[arg(long, value_name = "SECONDS", value_parser = proving::seconds)]
    deadline: Option<Duration>,
    /// Write the results as JUnit XML too.
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Where verdicts are kept [default: $WAVEPROOF_CACHE, or waveproof in the user's cache folder].
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Neither read nor write the cache.
    #[arg(long, conflicts_with = "cache")]
    no_cache: bool,
    /// Show what each proof relies on, and the counterexamples of expected failures.
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    prover: ProverArgs,
}

pub(super) fn read_rules(path: &Path, depth: usize, rules: &mut Vec<Rule>) -> Result<()> {
    if !path.is_dir() {
        rules.extend(rules::parse(&files::label(Some(path)), &files::read_text(Some(path))?)?);
        return Ok(());
    } else if depth > MAX_DEPTH {
        bail!("{} is more than {MAX_DEPTH} folders deep", path.display());
    }
    let list = || path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>();
    let mut entries = list().with_context(|| format!("cannot read {}", path.display()))?;
    entries.retain(|entry| {
        entry.is_dir() && !entry.is_symlink() || entry.extension().is_some_and(|extension| extension == "rules")
    });
    entries.sort();
    entries.iter().try_for_each(|entry| read_rules(entry, depth + 1, rules))
}

impl Args {
    fn rules(&self) -> Result<Vec<Rule>> {
        let mut rules = if self.paths.is_empty() { rules::library()? } else { Vec::new() };
        for path in &self.paths {
            let count = rules.len();
            read_rules(path, 0, &mut rules)?;
            if rules.len() == count {
                bail!(
                    "{} has no rule{}",
                    files::label(Some(path)),
                    if path.is_dir() { "; rule files end in .rules" } else { "" }
                );
            }
        }
        rules.retain(|rule| {
            self.only.is_empty() || self.only.iter().any(|text| rule.name.contains(text) || rule.tags.contains(text))
        });
        if rules.is_empty() {
            bail!("no rule matches --only");
        }
        for rule in &mut rules {
            let lines: Vec<Line> =
                self.mode.iter().map(|mode| Line { number: rule.line, text: format!("mode {mode}") }).collect();
            rule.directives.splice(0..0, lines);
        }
        Ok(rules)
    }

    /// The program's own bytes hold the semantics and the prover, so they tell one build's verdicts from another's.
    fn cache(&self) -> Option<Cache> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let usual =
            || Some(variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")))?.join("waveproof"));
        let folder =
            self.cache.clone().or_else(|| variable("WAVEPROOF_CACHE")).or_else(usual).filter(|_| !self.no_cache)?;
        let program = std::fs::read("/proc/self/exe").or_else(|_| std::fs::read(std::env::current_exe()?));
        Some(Cache::new(folder, &program.ok()?))
    }
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let start = Instant::now();
    let (rules, mut batch) = (args.rules()?, Batch::new(args.prover.prover()?));
    batch.targets.retain(|target| {
        (args.arch.is_empty() || args.arch.contains(&target.arch()))
            && args.wave.is_none_or(|wave| wave == target.wave())
    });
    if let (Some(&arch), Some(wave), true) = (args.arch.first(), args.wave, batch.targets.is_empty()) {
        Target::new(arch, wave)?;
    }
    (batch.jobs, batch.shard, batch.cache) = (args.jobs.unwrap_or(batch.jobs), args.shard, args.cache());
    batch.prover.deadline = args.deadline.map(|deadline| start + deadline);
    let entries = batch.run(&rules, &proving::progress("variants"))?;
    if entries.is_empty() && args.shard.is_none() {
        bail!("no rule applies on the chosen targets, so nothing was proved");
    }
    for (number, entry) in entries.iter().enumerate() {
        args.prover.emit(&format!("{}-{}", number + 1, entry.title()), &entry.report)?;
    }
    let summary = Summary { entries: &entries, rules: rules.len() };
    proving::print(if json {
        format!("{:#}\n", summary.json())
    } else {
        format!("{}\n{summary}", summary.text(args.verbose))
    })?;
    if let Some(path) = &args.junit {
        files::write_whole(path, junit(&entries).as_bytes())?;
    }
    Ok(match summary.status() {
        Some(Status::Failed) => Outcome::Differs,
        Some(Status::Proved | Status::Permitted | Status::FailedAsExpected) | None => Outcome::Success,
        Some(_) => Outcome::Unknown,
    })
}
