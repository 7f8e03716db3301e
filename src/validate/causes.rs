//! Sorts many verdicts into few likely causes. None of this bears on a verdict.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::entry::{Entry, Verdict};
use crate::proofs::{Counterexample, TraceLine};

/// How many instructions are named as the source of a wrong value.
const MOST_FEEDS: usize = 4;
/// How much of a reason is kept, in bytes.
const LONGEST_CAUSE: usize = 140;
/// Mnemonics that only carry a value to where it is seen.
const CARRIERS: [&str; 6] = ["_mov_", "_store_", "_write", "_readfirstlane", "_load_", "_accvgpr_"];

/// Reasons that differ only in what they name.
#[derive(Debug, PartialEq, Serialize)]
pub(super) struct Cause {
    pub(super) cause: String,
    pub(super) count: usize,
    /// What they name first, the most frequent first.
    pub(super) names: Vec<(String, usize)>,
}

/// Refutations that may have one cause.
#[derive(Debug, PartialEq, Serialize)]
pub(super) struct Group {
    /// What their IR has in common, if anything.
    pub(super) operation: Option<String>,
    /// How many decided functions have that, the proved ones included.
    pub(super) decided: usize,
    /// The mnemonics that feed the wrong value in at least half of them.
    pub(super) instructions: Vec<String>,
    /// Their positions in `results`.
    pub(super) results: Vec<usize>,
}

fn by_count(counts: BTreeMap<String, usize>) -> Vec<(String, usize)> {
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts
}

/// A reason without its numbers, places and names, and the first word of the first thing that it has in backticks.
fn generalised(reason: &str) -> (String, Option<&str>) {
    let pieces = Vec::from_iter(reason.split("; ").next().unwrap_or_default().split('`'));
    let plain = |word: &str| match word.trim_start_matches(['(', '\'']).trim_end_matches([',', ':', ')', '.']) {
        bare if bare.starts_with(['%', '@']) => word.replace(bare, "..."),
        bare if bare.rsplit(':').next().is_some_and(|end| end.starts_with(|c: char| c.is_ascii_digit())) => {
            word.replace(bare, "N")
        }
        _ => word.to_owned(),
    };
    let outside = pieces.iter().step_by(2).map(|piece| Vec::from_iter(piece.split(' ').map(plain)).join(" "));
    let mut cause = Vec::from_iter(outside).join("`...`");
    cause.truncate(cause.floor_char_boundary(LONGEST_CAUSE));
    (cause, pieces.get(1).and_then(|quoted| quoted.split(' ').next()))
}

/// Counts reasons by cause, the most frequent first.
pub(super) fn tally<'r>(reasons: impl Iterator<Item = &'r str>) -> Vec<Cause> {
    let mut causes = BTreeMap::<String, (usize, BTreeMap<String, usize>)>::new();
    for (cause, name) in reasons.map(generalised) {
        let (count, names) = causes.entry(cause).or_default();
        *count += 1;
        name.into_iter().for_each(|name| *names.entry(name.into()).or_default() += 1);
    }
    let all = causes.into_iter().map(|(cause, (count, names))| Cause { cause, count, names: by_count(names) });
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|cause| Reverse(cause.count));
    all
}

/// The single registers in a text, such as `v2` and `v3` for `v[2:3]`, and `vcc` for either half.
fn registers(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"[:]".contains(c));
    let singles = |word: &str| {
        let range = word.strip_suffix(']').and_then(|rest| rest.split_once('[')).and_then(|(file, range)| {
            let (first, last) = range.split_once(':')?;
            Some((file, first.parse::<u8>().ok()?..=last.parse().ok()?))
        });
        range.map_or(vec![word.to_owned()], |(file, range)| range.map(|index| format!("{file}{index}")).collect())
    };
    words.filter(|word| word.starts_with(['v', 's', 'a'])).flat_map(singles).collect()
}

/// The last few kinds of instruction that the second side's wrong value passes through, the nearest first.
pub(super) fn feeds(example: &Counterexample) -> Vec<String> {
    let written = |line: &TraceLine| Vec::from_iter(line.writes.iter().flat_map(|write| registers(&write.name)));
    let (trace, place) = (&example.after_trace, registers(&example.place));
    let is_store = |line: &TraceLine| ["_store", "_write", "_atomic"].iter().any(|it| line.instruction.contains(it));
    let last = trace.iter().rposition(|line| written(line).iter().any(|register| place.contains(register)));
    let last = last.or_else(|| trace.iter().rposition(is_store));
    let Some(last) = last.or_else(|| trace.iter().rposition(|line| !line.writes.is_empty())) else { return Vec::new() };
    let (mut wanted, mut found) = (BTreeSet::new(), Vec::<String>::new());
    for (distance, line) in trace[..=last].iter().rev().enumerate() {
        if written(line).iter().filter(|register| wanted.remove(*register)).count() == 0 && distance > 0 {
            continue;
        }
        let (mnemonic, operands) = line.instruction.split_once(' ').unwrap_or((&line.instruction, ""));
        let sources = if line.writes.is_empty() { operands } else { operands.split_once(',').unwrap_or_default().1 };
        wanted.extend(registers(sources));
        let mnemonic = mnemonic.trim_end_matches("_e32").trim_end_matches("_e64");
        if !CARRIERS.iter().any(|part| mnemonic.contains(part)) && !found.iter().any(|it| it == mnemonic) {
            found.push(mnemonic.into());
        }
    }
    found.truncate(MOST_FEEDS);
    found
}

/// Groups the refutations by the operation of the IR that is most typical of them and least of the proofs, and the rest
/// likewise. The measure is Ochiai's, as in spectrum-based fault localisation.
pub(super) fn groups(results: &[Entry]) -> Vec<Group> {
    let count = |positions: &[usize]| {
        let mut counts = BTreeMap::<&str, usize>::new();
        positions.iter().flat_map(|&at| &results[at].operations).for_each(|it| *counts.entry(it).or_default() += 1);
        counts
    };
    let with =
        |verdicts: &[Verdict]| Vec::from_iter((0..results.len()).filter(|&at| verdicts.contains(&results[at].verdict)));
    let (decided, mut left) = (count(&with(&[Verdict::Proved, Verdict::Refuted])), with(&[Verdict::Refuted]));
    let mut groups = Vec::new();
    while !left.is_empty() {
        let score = |&(operation, refuted): &(&str, usize)| refuted as f64 / (decided[operation] as f64).sqrt();
        let operation = count(&left).into_iter().max_by(|a, b| score(a).total_cmp(&score(b))).map(|(it, _)| it);
        let has = |&mut at: &mut usize| operation.is_none_or(|it| results[at].operations.iter().any(|own| own == it));
        let members = Vec::from_iter(left.extract_if(.., has));
        let mut fed = BTreeMap::new();
        members.iter().flat_map(|&at| &results[at].feeds).for_each(|it| *fed.entry(it.clone()).or_default() += 1);
        let common = by_count(fed).into_iter().filter(|&(_, count)| 2 * count >= members.len()).take(MOST_FEEDS);
        groups.push(Group {
            operation: operation.map(str::to_owned),
            decided: operation.map_or(members.len(), |it| decided[it]),
            instructions: common.map(|(mnemonic, _)| mnemonic).collect(),
            results: members,
        });
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasons_that_differ_in_names_and_numbers_are_one_cause() {
        let reasons = [
            "a.ll:7: `v_frob v0, v1` is not modelled in 3 places; try again",
            "it timed out",
            "b.ll:19: `v_frob v2, v3` is not modelled in 12 places",
        ];
        let cause = |cause: &str, count, names| Cause { cause: cause.into(), count, names };
        let first = cause("N: `...` is not modelled in N places", 2, vec![("v_frob".into(), 2)]);
        assert_eq!(tally(reasons.into_iter()), [first, cause("it timed out", 1, Vec::new())]);
    }

    #[test]
    fn refutations_are_grouped_by_what_the_proofs_lack() {
        let entry = |(verdict, operations): (Verdict, &str)| Entry {
            verdict,
            operations: operations.split_whitespace().map(str::to_owned).collect(),
            ..Entry::default()
        };
        let mut results = vec![(Verdict::Refuted, "load sdiv"), (Verdict::Refuted, "load fshl")];
        results.extend([(Verdict::Refuted, "add load sdiv"), (Verdict::Refuted, ""), (Verdict::Unknown, "sdiv")]);
        results.extend([(Verdict::Proved, "add load"); 9]);
        let groups = groups(&Vec::from_iter(results.into_iter().map(entry)));
        let found = Vec::from_iter(groups.iter().map(|it| (it.operation.as_deref(), it.decided, &it.results[..])));
        assert_eq!(found, [(Some("sdiv"), 2, &[0, 2][..]), (Some("fshl"), 1, &[1]), (None, 1, &[3])]);
    }
}
