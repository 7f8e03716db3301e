//! Proves the rules in a text, or in files and folders.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::ensure;
use serde_json::Value;
use waveproof_prover::{Error as ProofError, Prover, Report};
use waveproof_rewrites::batch::{Batch, Cache, Entry, Shard, Status, Summary, junit, junit_unfinished};
use waveproof_rewrites::rules;
use waveproof_rewrites::suggest::Suggestion;
use waveproof_semantics::text::plain;

use super::{ProverSettings, RuleSet};
use crate::files::{Files, Output, has_extension};
use crate::{Arch, Error, OnProgress, Outcome, Target, WaveSize};

/// The file that holds this code, if that is not the running program but a library that it has loaded.
#[doc(hidden)]
pub static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// The answer for one variant of a rule on one target.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RuleReport {
    /// The rule's name.
    pub rule: String,
    /// The values of its families, such as `OP=and`; empty if it has none.
    pub variant: String,
    /// The target.
    pub target: Target,
    /// Whether the rule says `expect refuted`.
    pub expects_refutation: bool,
    /// The answer.
    pub report: Report,
    /// What can be said of its assumptions, if [`Proving::suggest`] asked for that.
    pub suggestion: Option<Suggestion>,
}

impl RuleReport {
    fn new(Entry { rule, variant, target, report, suggestion, .. }: Entry<'_>) -> RuleReport {
        let (rule, expects_refutation) = (rule.name.clone(), rule.expects_refutation);
        RuleReport { rule, variant, target, expects_refutation, report, suggestion }
    }
}

/// Proves the rules in a text, in the language of `docs/rules.md`, on those of the targets where they apply.
/// `timeout` is for each variant on each target. The list is never empty, so a claim about all of it means something.
pub fn prove_rules(
    text: &str,
    targets: impl IntoIterator<Item = Target>,
    timeout: Duration,
) -> Result<Vec<RuleReport>, ProofError> {
    let (rules, mut batch) = (rules::parse("rules", &plain(text))?, Batch::new(Prover::default()));
    (batch.targets, batch.prover.timeout) = (targets.into_iter().collect(), timeout);
    let entries = batch.run(&rules, &|_, _| {})?;
    if entries.is_empty() {
        return Err(ProofError::NothingApplies);
    }
    Ok(entries.into_iter().map(RuleReport::new).collect())
}

/// Where and how to prove a [`RuleSet`], as `waveproof prove` does.
///
/// ```
/// use waveproof::proofs::{Proving, RuleSet};
/// use waveproof::{Outcome, files::Files};
///
/// let mut rules = RuleSet::library()?;
/// rules.retain(&["lshl_add".into()]);
/// let results = Proving::default().run(&Files::new(), &rules, &|_, _, _| {})?;
/// assert_eq!(results.outcome(), Outcome::Success, "{results}");
/// # Ok::<(), waveproof::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Proving {
    /// Only on these architectures, if there are any.
    pub archs: Vec<Arch>,
    /// Only in this wave size.
    pub wave: Option<WaveSize>,
    /// Only this part of the work.
    pub shard: Option<Shard>,
    /// How many instances to prove at once, if not one for each core.
    pub jobs: Option<NonZeroUsize>,
    /// When to end the whole run. Whatever is left is unknown.
    pub deadline: Option<Instant>,
    /// A folder where verdicts are kept between runs, such as [`default_cache`].
    pub cache: Option<PathBuf>,
    /// The solver and its limits.
    pub prover: ProverSettings,
    /// Whether to look for an assumption that mends a refuted rule, and for those that a proved one does not need.
    pub suggest: bool,
}

/// The command's cache: `$WAVEPROOF_CACHE`, or `waveproof` in the user's cache folder.
pub fn default_cache() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let usual =
        || Some(variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")))?.join("waveproof"));
    variable("WAVEPROOF_CACHE").or_else(usual)
}

/// The program's own bytes hold the semantics and the prover, so they tell one build's verdicts from another's.
pub(crate) fn open_cache(folder: &Path) -> Option<Cache> {
    let running = || std::fs::read("/proc/self/exe").or_else(|_| std::fs::read(std::env::current_exe()?));
    Some(Cache::new(folder, &PROGRAM.get().map_or_else(running, std::fs::read).ok()?))
}

impl Proving {
    /// Proves each variant of each rule on each target where it applies. It is an error if none applies in any shard.
    pub fn run<'a>(
        &self,
        files: &Files,
        rules: &'a RuleSet,
        progress: OnProgress<'_>,
    ) -> Result<RuleResults<'a>, Error> {
        let results = self.run_any(files, rules, progress)?;
        match results.entries.is_empty() && self.shard.is_none() {
            true => Err(Error::new(ProofError::NothingApplies)),
            false => Ok(results),
        }
    }

    /// Without a shard, there may be no result.
    pub(crate) fn run_any<'a>(
        &self,
        files: &Files,
        RuleSet { rules, .. }: &'a RuleSet,
        progress: OnProgress<'_>,
    ) -> anyhow::Result<RuleResults<'a>> {
        let mut batch = Batch::new(self.prover.prover(files)?);
        batch.targets.retain(|target| {
            (self.archs.is_empty() || self.archs.contains(&target.arch()))
                && self.wave.is_none_or(|wave| wave == target.wave())
        });
        if let (Some(&arch), true) = (self.archs.first(), batch.targets.is_empty()) {
            Target::with_wave(arch, self.wave)?;
        }
        (batch.jobs, batch.shard) = (self.jobs.unwrap_or(batch.jobs), self.shard);
        batch.cache = self.cache.as_deref().and_then(open_cache);
        batch.prover.deadline = self.deadline;
        let mut entries = batch.run(rules, &|done, total| progress(done, total, "variants"))?;
        if self.suggest {
            batch.suggest(&mut entries, &|done, total| progress(done, total, "suggestions"))?;
        }
        ensure!(!entries.is_empty() || self.shard.is_none() || batch.applies(rules)?, ProofError::NothingApplies);
        let titled = (1..).zip(&entries).map(|(number, entry)| (format!("{number}-{}", entry.title()), &entry.report));
        self.prover.emit(files, titled)?;
        Ok(RuleResults { entries, rules: rules.len() })
    }
}

/// The verdicts on a [`RuleSet`]. It prints as the totals.
#[derive(Clone, Debug, Default)]
pub struct RuleResults<'a> {
    pub(crate) entries: Vec<Entry<'a>>,
    rules: usize,
}

impl RuleResults<'_> {
    fn summary(&self) -> Summary<'_> {
        Summary { entries: &self.entries, rules: self.rules }
    }

    /// Each verdict.
    pub fn reports(&self) -> Vec<RuleReport> {
        self.entries.iter().cloned().map(RuleReport::new).collect()
    }

    /// A success if each rule is proved, permitted, or refuted as it expects.
    pub fn outcome(&self) -> Outcome {
        let worst = self.summary().status();
        Outcome::of(worst == Some(Status::Failed), worst > Some(Status::FailedAsExpected))
    }

    /// A line for each rule, and the particulars of those that failed. With `verbose`, the particulars of all.
    pub fn text(&self, verbose: bool) -> String {
        self.summary().text(verbose)
    }

    /// The command's JSON.
    pub fn json(&self) -> Value {
        self.summary().json()
    }

    /// JUnit XML, in which an unknown is an error.
    pub fn junit(&self) -> String {
        junit(&self.entries)
    }
}

impl fmt::Display for RuleResults<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.summary().fmt(f)
    }
}

/// Claims a file for [`RuleResults::junit`]. From here on an earlier one says that the run did not finish, so that a
/// failure of any kind leaves no earlier pass.
pub fn claim_junit(files: &Files, path: &Path) -> Result<Output, Error> {
    // After `--junit`, a pattern such as `*.rules` makes the first rule file the output.
    if has_extension(path, &["rules"]) {
        return Err(Error::new(format!("--junit takes the file to write, and {} is named like rules", path.display())));
    }
    let output = files.claim(path)?.replacing_only("<testsuite", "a JUnit file")?;
    if output.exists() {
        output.write(junit_unfinished().as_bytes())?;
    }
    Ok(output)
}
