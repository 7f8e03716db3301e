//! Results rule by rule, and their totals.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Entry, Status};
use waveproof_prover::{Advice, Rung, Verdict};

const STATUSES: [(Status, &str, &str); 5] = [
    (Status::Proved, "proved", "proved"),
    (Status::Permitted, "permitted", "permitted"),
    (Status::FailedAsExpected, "expected_failures", "refuted as expected"),
    (Status::Failed, "failed", "failed"),
    (Status::Unknown, "unknown", "unknown"),
];

/// The results of a batch, for showing.
#[derive(Clone, Copy, Debug)]
pub struct Summary<'a> {
    /// The results.
    pub entries: &'a [Entry<'a>],
    /// How many rules there were, with those that have no result here.
    pub rules: usize,
}

fn worst(entries: &[Entry<'_>]) -> Status {
    entries.iter().map(Entry::status).max().unwrap_or(Status::Unknown)
}

fn words(status: Status) -> &'static str {
    STATUSES.iter().find(|(other, ..)| *other == status).map_or("", |(.., words)| words)
}

/// A line for each verdict that one variant has, with the targets where it has that.
fn by_target(variant: &[Entry<'_>]) -> String {
    let mut groups = BTreeMap::<&str, Vec<String>>::new();
    variant
        .iter()
        .for_each(|entry| groups.entry(entry.report.verdict.name()).or_default().push(entry.target.to_string()));
    let line = |(verdict, targets): (&str, Vec<String>)| match targets.len() == variant.len() {
        true => format!("    {verdict} on all {} targets\n", targets.len()),
        false => format!("    {verdict} on {}\n", targets.join(", ")),
    };
    groups.into_iter().map(line).collect()
}

/// A line for each assumption that is suggested for a variant, with its targets unless it is for all.
fn suggestions(variant: &[Entry<'_>]) -> String {
    let mut groups = BTreeMap::<Option<&str>, Vec<String>>::new();
    for entry in variant {
        let is_refuted = matches!(entry.report.verdict, Verdict::Refuted(_));
        if let Some(suggestion) = entry.suggestion.as_ref().filter(|it| is_refuted || it.assumption.is_some()) {
            groups.entry(suggestion.assumption.as_deref()).or_default().push(entry.target.to_string());
        }
    }
    let line = |(assumption, targets): (&Option<&str>, &Vec<String>)| {
        let on = if groups.len() == 1 { String::new() } else { format!(" on {}", targets.join(", ")) };
        match assumption {
            Some(assumption) => format!("    proved{on} with: assume {assumption}\n"),
            None => format!("    no assumption was found that makes it hold{on}\n"),
        }
    };
    groups.iter().map(line).collect()
}

/// The conditions that every one of a rule's results can do without.
fn unneeded<'e>(entries: &'e [Entry<'_>]) -> impl Iterator<Item = &'e String> {
    let of = |entry: &'e Entry<'_>| entry.suggestion.iter().flat_map(|suggestion| &suggestion.unneeded);
    of(&entries[0]).filter(move |&condition| entries.iter().all(|entry| of(entry).any(|other| other == condition)))
}

impl<'a> Summary<'a> {
    fn by_rule(&self) -> impl Iterator<Item = &'a [Entry<'a>]> + use<'a> {
        self.entries.chunk_by(|a, b| std::ptr::eq(a.rule, b.rule))
    }

    /// The worst status of any result.
    pub fn status(&self) -> Option<Status> {
        self.entries.iter().map(Entry::status).max()
    }

    fn median(&self) -> Duration {
        let mut times: Vec<Duration> = self.entries.iter().map(|entry| entry.report.time).collect();
        times.sort();
        times.get(times.len() / 2).copied().unwrap_or_default()
    }

    fn rungs(&self) -> BTreeMap<Rung, usize> {
        let mut counts = BTreeMap::new();
        self.entries
            .iter()
            .filter_map(|entry| entry.report.rung)
            .for_each(|rung| *counts.entry(rung).or_default() += 1);
        counts
    }

    /// A line for each rule, and the particulars of those that failed. With `verbose`, the particulars of all.
    pub fn text(&self, verbose: bool) -> String {
        let mut text = String::new();
        for entries in self.by_rule() {
            let (rule, status) = (entries[0].rule, worst(entries));
            let count = entries.iter().filter(|entry| entry.status() == status).count();
            let _ = writeln!(text, "{}: {} ({count} of {} instances)", rule.name, words(status), entries.len());
            let proved = entries.iter().filter(|entry| entry.status() <= Status::Permitted && !verbose);
            let provisos: BTreeSet<&str> = proved.flat_map(|entry| &entry.provisos).map(String::as_str).collect();
            if !provisos.is_empty() {
                let _ = writeln!(text, "  provided that {}", Vec::from_iter(provisos).join("; "));
            }
            unneeded(entries).for_each(|condition| _ = writeln!(text, "  the proof does not need `{condition}`"));
            for variant in entries
                .chunk_by(|a, b| a.variant == b.variant)
                .filter(|variant| verbose || worst(variant) >= Status::Unknown)
            {
                let first = variant.iter().find(|entry| entry.status() == worst(variant)).unwrap_or(&variant[0]);
                let surprise = if rule.expects_refutation && first.status() == Status::Failed {
                    "expected to be refuted, but "
                } else {
                    ""
                };
                let _ = writeln!(
                    text,
                    "  {}:{}: {}: {surprise}{}",
                    rule.file,
                    rule.line,
                    first.title(),
                    first.report.headline(Advice::Directives)
                );
                first.report.details().lines().for_each(|line| _ = writeln!(text, "  {line}"));
                if variant.len() > 1 {
                    text += &by_target(variant);
                }
                text += &suggestions(variant);
            }
        }
        text
    }

    /// The command's JSON. What was refuted as expected, or only permitted, is kept out of `results`.
    pub fn json(&self) -> Value {
        let result = |entry: &Entry<'_>| {
            let (rule, target) = (entry.rule, entry.target);
            let mut result = json!({"rule": rule.name, "variant": entry.variant, "arch": target.arch().name(), "wave": target.wave().lanes()});
            if let Some(keys) = result.as_object_mut() {
                keys.extend(entry.report.json(Advice::Directives));
                let more = [
                    ("expected", json!(if rule.expects_refutation { "refuted" } else { "proved" })),
                    ("file", json!(rule.file)),
                    ("line", json!(rule.line)),
                    ("tags", json!(rule.tags)),
                    ("provisos", json!(entry.provisos)),
                    ("cached", json!(entry.cached)),
                ];
                keys.extend(more.map(|(key, value)| (key.to_owned(), value)));
                keys.extend(entry.suggestion.as_ref().map(|suggestion| match entry.report.verdict {
                    Verdict::Refuted(_) | Verdict::Unknown(_) => {
                        ("suggestion".to_owned(), json!(suggestion.assumption))
                    }
                    _ => ("unneeded".to_owned(), json!(suggestion.unneeded)),
                }));
            }
            result
        };
        let list = |keep: fn(Status) -> bool| {
            self.entries.iter().filter(|entry| keep(entry.status())).map(result).collect::<Value>()
        };
        let totals = |total: usize, count: &dyn Fn(Status) -> usize| {
            [("total", total)]
                .into_iter()
                .chain(STATUSES.map(|(status, key, _)| (key, count(status))))
                .collect::<Value>()
        };
        json!({
            "results": list(|status| !matches!(status, Status::Permitted | Status::FailedAsExpected)),
            "permitted": list(|status| status == Status::Permitted),
            "expected_failures": list(|status| status == Status::FailedAsExpected),
            "summary": {
                "rules": totals(self.rules, &|status| self.by_rule().filter(|entries| worst(entries) == status).count()),
                "instances": totals(self.entries.len(), &|status| self.entries.iter().filter(|entry| entry.status() == status).count()),
                "rungs": self.rungs(),
                "cached": self.entries.iter().filter(|entry| entry.cached).count(),
                "median_seconds": self.median().as_secs_f64(),
            },
        })
    }
}

impl fmt::Display for Summary<'_> {
    /// The totals, each with its denominator.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |count: &dyn Fn(Status) -> usize| {
            STATUSES.map(|(status, _, words)| format!("{} {words}", count(status))).join(", ")
        };
        let absent = self.rules - self.by_rule().count();
        let absent =
            if absent == 0 { String::new() } else { format!(", {absent} not on these targets or in this shard") };
        writeln!(
            f,
            "of {} rules: {}{absent}",
            self.rules,
            line(&|status| self.by_rule().filter(|entries| worst(entries) == status).count())
        )?;
        writeln!(
            f,
            "of {} instances: {}",
            self.entries.len(),
            line(&|status| self.entries.iter().filter(|entry| entry.status() == status).count())
        )?;
        let rungs: Vec<String> = self.rungs().into_iter().map(|(rung, count)| format!("{rung} {count}")).collect();
        let cached = self.entries.iter().filter(|entry| entry.cached).count();
        writeln!(
            f,
            "decided by: {}; {cached} from the cache; median {:.1} ms",
            rungs.join(", "),
            self.median().as_secs_f64() * 1e3
        )
    }
}
