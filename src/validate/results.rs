//! The verdicts on a suite, as text, JSON and JUnit, and the merging of shards.

use std::fmt::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use waveproof_rewrites::batch::{Case, Ending, junit_of};

use super::causes::{Cause, groups, tally};
use super::entry::{Entries, Entry, Omission, Origin, Verdict};
use crate::files::{self, Files};
use crate::{Error, Outcome};

/// How many causes, names and members of a group the text shows. JSON has them all.
const MOST_CAUSES: usize = 20;
const MOST_NAMES: usize = 5;

/// The verdicts on a [`Suite`](super::Suite), or on one shard of it. It prints as the causes and the totals.
#[derive(Clone, Debug)]
pub struct SuiteResults {
    pub(super) entries: Entries,
    /// Entries in the file of known differences that excuse nothing.
    pub(super) stale: Vec<String>,
    /// A hash of the tests, the commands and the terms, which the shards of one run share.
    pub(super) run: String,
    /// The `i` and the `n` of `i/n`.
    pub(super) shard: [usize; 2],
}

/// What is read back from the JSON of a shard.
#[derive(Deserialize)]
struct Saved {
    results: Vec<Entry>,
    skipped: Vec<Omission>,
    stale: Vec<String>,
    run: String,
    shard: [usize; 2],
}

impl SuiteResults {
    /// Joins the shards of one run, from files with their [JSON](Self::json). It is an error if one is missing, is
    /// there twice, or is of other tests, commands or terms.
    pub fn merge(files: &Files, paths: &[PathBuf]) -> Result<SuiteResults, Error> {
        let mut parts = Vec::new();
        for path in paths {
            let (name, saved) = (files::label(path), serde_json::from_slice::<Saved>(&files.read(path)?));
            parts.push((saved.with_context(|| format!("{name} is not the JSON of a suite"))?, name));
        }
        Ok(SuiteResults::of_parts(parts)?)
    }

    fn of_parts(mut parts: Vec<(Saved, String)>) -> Result<SuiteResults> {
        parts.sort_by_key(|(part, _)| part.shard);
        let (first, first_name) = parts.first().context("there is no shard to merge")?;
        let (run, count, mut stale) = (first.run.clone(), first.shard[1], first.stale.clone());
        for (Saved { run: own, shard: [index, of], .. }, name) in &parts {
            ensure!((1..=*of).contains(index), "{name} is not the JSON of a suite");
            ensure!((own, *of) == (&run, count), "{first_name} and {name} are not shards of the same run");
        }
        for [(a, first), (b, second)] in parts.array_windows() {
            ensure!(a.shard != b.shard, "{first} and {second} are both shard {}/{count}", a.shard[0]);
        }
        let present = parts.iter().zip(1..).take_while(|((part, _), index)| part.shard[0] == *index).count();
        ensure!(present == count, "shard {}/{count} is missing", present + 1);
        let mut entries = Entries::default();
        for (Saved { results, skipped, stale: own, .. }, _) in parts {
            stale.retain(|name| own.contains(name));
            entries.append(Entries { results, skipped });
        }
        entries.results.sort_by_key(|entry| entry.origin.job);
        entries.skipped.sort_by_key(|omission| omission.origin.job);
        Ok(SuiteResults { entries, stale, run, shard: [1, 1] })
    }

    fn with(&self, verdict: Verdict) -> impl Iterator<Item = &Entry> {
        self.entries.results.iter().filter(move |entry| entry.verdict == verdict)
    }

    fn omitted(&self, paired: bool) -> impl Iterator<Item = &Omission> {
        self.entries.skipped.iter().filter(move |omission| omission.paired == paired)
    }

    /// A success if each function is compiled and proved, or is known to differ.
    pub fn outcome(&self) -> Outcome {
        let has = |verdict| self.with(verdict).any(|entry| entry.origin.known.is_none());
        let is_incomplete = self.omitted(true).any(|omission| omission.origin.known.is_none());
        Outcome::of(has(Verdict::Refuted), has(Verdict::Unknown) || is_incomplete)
    }

    fn median_seconds(&self) -> f64 {
        let mut times = Vec::from_iter(self.entries.results.iter().map(|entry| entry.seconds));
        times.sort_by(f64::total_cmp);
        times.get(times.len() / 2).copied().unwrap_or_default()
    }

    fn cached(&self) -> usize {
        self.entries.results.iter().filter(|entry| entry.cached).count()
    }

    /// The causes of the unknowns, of what was skipped, and of what was left out.
    fn causes(&self) -> [Vec<Cause>; 3] {
        let unknown = self.with(Verdict::Unknown).map(|entry| entry.summary.trim_start_matches("unknown: "));
        let omitted = |paired| tally(self.omitted(paired).map(|omission| omission.reason.as_str()));
        [tally(unknown), omitted(true), omitted(false)]
    }

    /// Each function that is not proved, with its counterexample or its reason. With `verbose`, also what is proved and
    /// what is left out.
    pub fn text(&self, verbose: bool) -> String {
        let mut text = String::new();
        for Entry { origin, verdict, summary, details, .. } in &self.entries.results {
            if verbose || *verdict != Verdict::Proved {
                let details = if verbose || *verdict == Verdict::Refuted { details.as_str() } else { "" };
                let _ = write!(text, "{}: {summary}{}\n{details}", origin.title(), origin.excuse());
            }
        }
        let shown = Vec::from_iter(self.entries.skipped.iter().filter(|omission| verbose || omission.paired));
        let is_alike = |a: &&Omission, b: &&Omission| {
            a.origin.job.is_some()
                && (a.origin.job, &a.reason, &a.origin.known) == (b.origin.job, &b.reason, &b.origin.known)
        };
        for alike in shown.chunk_by(is_alike) {
            let Omission { origin, reason, paired } = alike[0];
            let others = if alike.len() > 1 { format!(" and {} more", alike.len() - 1) } else { String::new() };
            let word = if *paired { "skipped" } else { "left out" };
            let _ = writeln!(text, "{}{others}: {word}: {reason}{}", origin.title(), origin.excuse());
        }
        // Another shard may have what an entry excuses.
        for name in self.stale.iter().filter(|_| self.shard[1] == 1) {
            let _ = writeln!(text, "{name}: listed as known to differ, but does not");
        }
        text
    }

    /// The command's JSON.
    pub fn json(&self) -> Value {
        let [unknown, skipped, left_out] = self.causes();
        json!({
            "results": self.entries.results,
            "skipped": self.entries.skipped,
            "stale": self.stale,
            "groups": groups(&self.entries.results),
            "causes": {"unknown": unknown, "skipped": skipped, "left_out": left_out},
            "summary": {
                "equal": self.with(Verdict::Proved).count(),
                "different": self.with(Verdict::Refuted).count(),
                "unknown": self.with(Verdict::Unknown).count(),
                "skipped": self.omitted(true).count(),
                "left_out": self.omitted(false).count(),
                "cached": self.cached(),
                "median_seconds": self.median_seconds(),
            },
            "run": self.run,
            "shard": self.shard,
        })
    }

    /// JUnit XML, in which an unknown is an error, and so is a function that `llc` cannot compile.
    pub fn junit(&self) -> String {
        fn case<'a>(origin: &'a Origin, ending: Ending, message: &str) -> Case<'a> {
            let ending = if origin.known.is_some() { Ending::Skipped } else { ending };
            let (name, message) = (origin.name(), format!("{message}{}", origin.excuse()));
            Case { file: &origin.file, line: None, name, time: Duration::ZERO, ending, message, details: String::new() }
        }
        let decided = self.entries.results.iter().map(|entry| {
            let case = match entry.verdict {
                Verdict::Proved => case(&entry.origin, Ending::Passed, ""),
                Verdict::Refuted => case(&entry.origin, Ending::Failed, &entry.summary),
                Verdict::Unknown => case(&entry.origin, Ending::Undecided, &entry.summary),
            };
            let time = Duration::try_from_secs_f64(entry.seconds.min(1e8)).unwrap_or_default();
            Case { time, details: entry.details.clone(), ..case }
        });
        let omitted = self.entries.skipped.iter().map(|Omission { origin, reason, paired }| {
            case(origin, if *paired { Ending::Undecided } else { Ending::Skipped }, reason)
        });
        let mut cases = Vec::from_iter(decided.chain(omitted));
        cases.sort_by_key(|case| case.file);
        junit_of(&cases)
    }
}

/// The first few of some items, and how many others there are.
fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    let others = items.len().saturating_sub(MOST_NAMES);
    let shown = Vec::from_iter(items.take(MOST_NAMES)).join(", ");
    if others == 0 { shown } else { format!("{shown} and {others} more") }
}

impl fmt::Display for SuiteResults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let results = &self.entries.results;
        for (index, group) in groups(results).iter().enumerate() {
            f.write_str(if index == 0 { "refuted, by likely cause:\n" } else { "" })?;
            write!(f, "{:7} ", group.results.len())?;
            match &group.operation {
                Some(operation) => write!(f, "of {} with `{operation}`", group.decided)?,
                None => write!(f, "with no operation")?,
            }
            if !group.instructions.is_empty() {
                write!(f, ", through {}", group.instructions.join(", "))?;
            }
            writeln!(f, ": {}", listed(group.results.iter().map(|&at| results[at].origin.rule.clone())))?;
        }
        for (title, causes) in ["unknown", "skipped", "left out"].into_iter().zip(self.causes()) {
            for (index, Cause { cause, count, names }) in causes.iter().take(MOST_CAUSES).enumerate() {
                if index == 0 {
                    writeln!(f, "{title}, by cause:")?;
                }
                let names = listed(names.iter().map(|(name, count)| format!("{name} {count}")));
                writeln!(f, "{count:7} {cause}{}", if names.is_empty() { names } else { format!(" ({names})") })?;
            }
            if let Some(rest) = causes.get(MOST_CAUSES..).filter(|rest| !rest.is_empty()) {
                let count: usize = rest.iter().map(|cause| cause.count).sum();
                writeln!(f, "{count:7} of {} other causes, which --json lists", rest.len())?;
            }
        }
        let [equal, different, unknown] =
            [Verdict::Proved, Verdict::Refuted, Verdict::Unknown].map(|verdict| self.with(verdict).count());
        let [skipped, left_out] = [true, false].map(|paired| self.omitted(paired).count());
        let (decided, cached, median) = (equal + different, self.cached(), self.median_seconds());
        writeln!(f, "{decided} of {} decided; {cached} from the cache; median {median:.3} s", results.len())?;
        writeln!(f, "{equal} equal, {different} different, {unknown} unknown, {skipped} skipped, {left_out} left out")
    }
}
