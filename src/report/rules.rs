//! The report's rules: each one's text, and its verdicts with the worst first.

use std::cmp::Reverse;

use serde_json::{Value, json};
use waveproof_prover::Advice;
use waveproof_rewrites::batch::{Entry, Status};
use waveproof_rewrites::rules::Rule;

use crate::proofs::RuleSet;

/// A rule as its author wrote it, from the comment above it to its `}`.
fn source(rule: &Rule, text: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    let is_comment = |line: &&&str| ["//", ";", "#"].iter().any(|start| line.trim_start().starts_with(start));
    let (above, own) = lines.split_at(rule.line.saturating_sub(1).min(lines.len()));
    let closes = |line: &&str| line.split(['/', ';']).next().is_some_and(|code| code.trim() == "}");
    let length = own.iter().position(closes).map_or(own.len(), |last| last + 1);
    lines[above.len() - above.iter().rev().take_while(is_comment).count()..above.len() + length].join("\n")
}

/// How a result counts, in words and as the page's class for it.
fn badge(entry: &Entry<'_>) -> [String; 2] {
    let (addition, tone) = match entry.status() {
        Status::Proved => ("", "good"),
        Status::Permitted => ("", "note"),
        Status::FailedAsExpected => (" as expected", "note"),
        Status::Failed if entry.rule.expects_refutation => (", but expected to be refuted", "bad"),
        Status::Failed => ("", "bad"),
        _ => ("", "doubt"),
    };
    [format!("{}{addition}", entry.report.verdict.name()), tone.into()]
}

/// The results, with the targets that have the same one together.
fn results(entries: &[&Entry<'_>]) -> Vec<Value> {
    let result = |entry: &Entry<'_>| {
        let (headline, details) = (entry.report.headline(Advice::Directives), entry.report.details());
        json!({"variant": entry.variant, "badge": badge(entry), "headline": headline, "details": details})
    };
    let each: Vec<_> = entries.iter().map(|entry| (result(entry), entry.target.to_string())).collect();
    let together = each.chunk_by(|a, b| a.0 == b.0).map(|same| {
        let mut result = same[0].0.clone();
        result["targets"] = same.iter().map(|(_, target)| target.as_str()).collect();
        result
    });
    together.collect()
}

pub(super) fn gather(RuleSet { rules, sources }: &RuleSet, entries: &[Entry<'_>]) -> Value {
    // The entries are in the order of the rules, and a rule that applies nowhere has none.
    let mut groups = entries.chunk_by(|a, b| std::ptr::eq(a.rule, b.rule)).peekable();
    let document = |rule: &Rule| {
        let mut own = Vec::from_iter(groups.next_if(|group| std::ptr::eq(group[0].rule, rule)).unwrap_or_default());
        own.sort_by_key(|entry| Reverse(entry.status()));
        json!({
            "name": rule.name, "file": rule.file, "line": rule.line, "tags": rule.tags,
            "source": sources.iter().find(|(name, _)| *name == rule.file).map(|(_, text)| source(rule, text)),
            "results": results(&own),
        })
    };
    rules.iter().map(document).collect()
}
