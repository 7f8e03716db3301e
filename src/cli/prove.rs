//! `waveproof prove`: proves rule files.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use waveproof::{Arch, Target, WaveSize};
use waveproof_proofs::Error;
use waveproof_proofs::batch::{Batch, Cache, Entry, Shard, Status, Summary, junit};
use waveproof_proofs::rules::{self, Line, Rule};
use waveproof_semantics::Mode;

use super::proving::{self, ProverArgs};
use super::{Outcome, files};

/// Deeper than this, a folder most likely links to itself.
const MAX_DEPTH: usize = 32;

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
}

// Which rules to prove, where and how. `report` takes these too.
#[derive(clap::Args)]
pub(super) struct RuleArgs {
    /// Rule files, folders of *.rules files, or - for standard input [default: the built-in library].
    #[arg(value_name = "PATH")]
    pub(super) paths: Vec<PathBuf>,
    /// Only on these architectures [default: all].
    #[arg(long, value_name = "A", value_delimiter = ',')]
    pub(super) arch: Vec<Arch>,
    /// Only in this wave size [default: both].
    #[arg(long, value_name = "32|64")]
    pub(super) wave: Option<WaveSize>,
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
}

/// The name and the text of a rule file, and its rules.
pub(super) struct RuleFile {
    pub(super) name: String,
    pub(super) text: String,
    rules: Vec<Rule>,
}

impl RuleFile {
    fn parse(name: String, text: String) -> Result<RuleFile> {
        Ok(RuleFile { rules: rules::parse(&name, &text)?, name, text })
    }
}

pub(super) fn read_rules(path: &Path, depth: usize, rules: &mut Vec<Rule>) -> Result<()> {
    let mut found = Vec::new();
    read_files(path, depth, &mut found)?;
    rules.extend(found.into_iter().flat_map(|file| file.rules));
    Ok(())
}

fn read_files(path: &Path, depth: usize, found: &mut Vec<RuleFile>) -> Result<()> {
    if !path.is_dir() {
        found.push(RuleFile::parse(files::label(Some(path)), files::read_text(Some(path))?)?);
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
    entries.iter().try_for_each(|entry| read_files(entry, depth + 1, found))
}

impl RuleArgs {
    pub(super) fn files(&self) -> Result<Vec<RuleFile>> {
        if self.paths.is_empty() {
            return rules::LIBRARY.iter().map(|&(name, text)| RuleFile::parse(name.into(), text.into())).collect();
        }
        let mut found = Vec::new();
        for path in &self.paths {
            let count = found.len();
            read_files(path, 0, &mut found)?;
            if found[count..].iter().all(|file| file.rules.is_empty()) {
                bail!(
                    "{} has no rule{}",
                    files::label(Some(path)),
                    if path.is_dir() { "; rule files end in .rules" } else { "" }
                );
            }
        }
        Ok(found)
    }

    /// The rules that `--only` leaves, with `--mode` applied.
    pub(super) fn choose(&self, files: &[RuleFile]) -> Vec<Rule> {
        let mut rules: Vec<Rule> = files.iter().flat_map(|file| file.rules.clone()).collect();
        rules.retain(|rule| {
            self.only.is_empty() || self.only.iter().any(|text| rule.name.contains(text) || rule.tags.contains(text))
        });
        for rule in &mut rules {
            let lines: Vec<Line> =
                self.mode.iter().map(|mode| Line { number: rule.line, text: format!("mode {mode}") }).collect();
            rule.directives.splice(0..0, lines);
        }
        rules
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

    pub(super) fn prove<'a>(&self, rules: &'a [Rule], shard: Option<Shard>) -> Result<Vec<Entry<'a>>> {
        let (start, mut batch) = (Instant::now(), Batch::new(self.prover.prover()?));
        batch.targets.retain(|target| {
            (self.arch.is_empty() || self.arch.contains(&target.arch()))
                && self.wave.is_none_or(|wave| wave == target.wave())
        });
        if let (Some(&arch), Some(wave), true) = (self.arch.first(), self.wave, batch.targets.is_empty()) {
            Target::new(arch, wave)?;
        }
        (batch.jobs, batch.shard, batch.cache) = (self.jobs.unwrap_or(batch.jobs), shard, self.cache());
        batch.prover.deadline = self.deadline.map(|deadline| start + deadline);
        let entries = batch.run(rules, &proving::progress("variants"))?;
        for (number, entry) in entries.iter().enumerate() {
            self.prover.emit(&format!("{}-{}", number + 1, entry.title()), &entry.report)?;
        }
        Ok(entries)
    }
}

pub(super) fn outcome(summary: &Summary<'_>) -> Outcome {
    match summary.status() {
        Some(Status::Failed) => Outcome::Differs,
        Some(Status::Proved | Status::Permitted | Status::FailedAsExpected) | None => Outcome::Success,
        Some(_) => Outcome::Unknown,
    }
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let rules = args.rules.choose(&args.rules.files()?);
    if rules.is_empty() {
        bail!("no rule matches --only");
    }
    let entries = args.rules.prove(&rules, args.shard)?;
    if entries.is_empty() && args.shard.is_none() {
        bail!(Error::NothingApplies);
    }
    let summary = Summary { entries: &entries, rules: rules.len() };
    files::print(if json {
        format!("{:#}\n", summary.json())
    } else {
        format!("{}\n{summary}", summary.text(args.verbose))
    })?;
    if let Some(path) = &args.junit {
        files::write_whole(path, junit(&entries).as_bytes())?;
    }
    Ok(outcome(&summary))
}
