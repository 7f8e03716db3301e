//! `waveproof prove`: proves rule files.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use walkdir::WalkDir;
use waveproof::{Arch, Target, WaveSize};
use waveproof_proofs::Error;
use waveproof_proofs::batch::{Batch, Cache, Entry, Shard, Status, Summary, junit, junit_unfinished};
use waveproof_proofs::rules::{self, Line, Rule};
use waveproof_semantics::Mode;

use super::proving::{self, ProverArgs};
use super::{Outcome, files};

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
    #[arg(skip = Instant::now())]
    start: Instant,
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

pub(super) fn read_rules(path: &Path, rules: &mut Vec<Rule>) -> Result<()> {
    let mut found = Vec::new();
    read_files(path, &mut found)?;
    rules.extend(found.into_iter().flat_map(|file| file.rules));
    Ok(())
}

/// Reads one file, or the rule files in a folder and in the folders that it has or links to.
fn read_files(path: &Path, found: &mut Vec<RuleFile>) -> Result<()> {
    let read = |path: &Path| RuleFile::parse(files::label(Some(path)), files::read_text(Some(path))?);
    if !path.is_dir() {
        found.push(read(path)?);
        return Ok(());
    }
    let (mut entries, mut folders) =
        (WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter(), HashSet::new());
    // A link that leads nowhere matters if it may have led to rules.
    let may_have_rules =
        |path: &Path| path.is_dir() || path.extension().is_none() || files::has_extension(path, &["rules"]);
    while let Some(entry) = entries.next() {
        match entry {
            Ok(entry) if entry.file_type().is_dir() && !folders.insert(entry.path().canonicalize()?) => {
                entries.skip_current_dir()
            }
            Ok(entry) if !entry.file_type().is_dir() && files::has_extension(entry.path(), &["rules"]) => {
                found.push(read(entry.path())?)
            }
            Err(error) if error.loop_ancestor().is_none() && error.path().is_none_or(may_have_rules) => {
                bail!("cannot read {}: {error}", path.display())
            }
            _ => {}
        }
    }
    Ok(())
}

fn is_chosen(rule: &Rule, text: &str) -> bool {
    rule.name.contains(text) || rule.tags.iter().any(|tag| tag == text)
}

impl RuleArgs {
    pub(super) fn files(&self) -> Result<Vec<RuleFile>> {
        if self.paths.is_empty() {
            return rules::LIBRARY.iter().map(|&(name, text)| RuleFile::parse(name.into(), text.into())).collect();
        }
        let mut found = Vec::new();
        for path in &self.paths {
            let count = found.len();
            read_files(path, &mut found)?;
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

    /// The first text of `--only` that chooses none of these rules, nor anything else.
    pub(super) fn unmatched(&self, rules: &[Rule], matches_other: impl Fn(&str) -> bool) -> Option<&String> {
        self.only.iter().find(|text| !rules.iter().any(|rule| is_chosen(rule, text)) && !matches_other(text))
    }

    /// The rules that `--only` leaves, with `--mode` applied.
    pub(super) fn choose(&self, files: &[RuleFile]) -> Vec<Rule> {
        let mut rules: Vec<Rule> = files.iter().flat_map(|file| file.rules.clone()).collect();
        rules.retain(|rule| self.only.is_empty() || self.only.iter().any(|text| is_chosen(rule, text)));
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

    /// A shard may be empty, but not all of them.
    pub(super) fn prove<'a>(&self, rules: &'a [Rule], shard: Option<Shard>) -> Result<Vec<Entry<'a>>> {
        let mut batch = Batch::new(self.prover.prover()?);
        batch.targets.retain(|target| {
            (self.arch.is_empty() || self.arch.contains(&target.arch()))
                && self.wave.is_none_or(|wave| wave == target.wave())
        });
        if let (Some(&arch), Some(wave), true) = (self.arch.first(), self.wave, batch.targets.is_empty()) {
            Target::new(arch, wave)?;
        }
        (batch.jobs, batch.shard, batch.cache) = (self.jobs.unwrap_or(batch.jobs), shard, self.cache());
        batch.prover.deadline = self.deadline.map(|deadline| self.start + deadline);
        let entries = batch.run(rules, &proving::progress("variants"))?;
        ensure!(!entries.is_empty() || shard.is_none() || batch.applies(rules)?, Error::NothingApplies);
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

/// From here on the file says that the run did not finish, so that a failure of any kind leaves no earlier pass.
fn claim_junit(path: &Path) -> Result<files::Output> {
    // After `--junit`, a pattern such as `*.rules` makes the first rule file the output.
    ensure!(
        !files::has_extension(path, &["rules"]),
        "--junit takes the file to write, and {} is named like rules",
        path.display()
    );
    let output = files::Output::claim(path)?.replacing_only("<testsuite", "a JUnit file")?;
    if output.exists() {
        output.write(junit_unfinished().as_bytes())?;
    }
    Ok(output)
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let results = args.junit.as_deref().map(claim_junit).transpose()?;
    let rules = args.rules.choose(&args.rules.files()?);
    if let Some(text) = args.rules.unmatched(&rules, |_| false) {
        bail!("no rule matches --only {text}");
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
    if let Some(results) = results {
        results.write(junit(&entries).as_bytes())?;
    }
    Ok(outcome(&summary))
}
