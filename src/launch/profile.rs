//! A launch's profile as `run --stats` prints it.

use serde_json::{Map, Value, json};

use super::findings::source_json;
use crate::emulator::{AccessProfile, Profile};

/// How many mnemonics and how many accesses of each space the text lists. The JSON has all.
const MOST_LISTED: usize = 8;

/// A profile as `run --stats --json` prints it.
pub fn profile_json(profile: &Profile) -> Value {
    let access = |it: &AccessProfile| {
        json!({
            "address": it.address, "instruction": it.disassembly, "source": source_json(&it.source),
            "space": it.space, "runs": it.runs, "cost": it.cost, "least_cost": it.least_cost,
        })
    };
    json!({
        "classes": Map::from_iter(profile.classes.iter().map(|(name, count)| (name.to_string(), json!(count)))),
        "mnemonics": Map::from_iter(profile.mnemonics.iter().map(|(name, count)| (name.clone(), json!(count)))),
        "active_lanes": profile.active_lanes,
        "lanes": profile.lanes,
        "accesses": Value::from_iter(profile.accesses.iter().map(access)),
    })
}

/// The accesses to one space, those that waste the most first. `unit` is what their cost counts.
fn accesses(profile: &Profile, space: &str, heading: impl Fn(u64, u64) -> String, unit: &str) -> String {
    let mut all: Vec<_> = profile.accesses.iter().filter(|access| access.space == space).collect();
    all.sort_by_key(|access| std::cmp::Reverse(access.cost - access.least_cost));
    let (cost, least) = all.iter().fold((0, 0), |(cost, least), it| (cost + it.cost, least + it.least_cost));
    let mut text = if all.is_empty() { String::new() } else { heading(cost, least) + "\n" };
    for access in all.iter().take(MOST_LISTED) {
        let [cost, least] = [access.cost, access.least_cost].map(|sum| sum as f64 / access.runs as f64);
        text += &format!("  {:#x}: {}\n", access.address, access.disassembly);
        text.extend(access.source.last().map(|line| format!("    from {line}\n")));
        text += &format!("    {} times, with {cost:.1} {unit} each; {least:.1} would do\n", access.runs);
    }
    text.extend((all.len() > MOST_LISTED).then(|| format!("  and {} more\n", all.len() - MOST_LISTED)));
    text
}

/// A profile as `run --stats` prints it.
pub fn profile_text(profile: &Profile) -> String {
    let percent = |part: u64, whole: u64| 100.0 * part as f64 / whole.max(1) as f64;
    let total = profile.classes.iter().map(|(_, count)| count).sum();
    let row = |name: &str, count: u64| format!("  {name:<28}{count:>12}{:>7.1}%\n", percent(count, total));
    let mut text = String::from("instructions by class:\n");
    text.extend(profile.classes.iter().map(|(name, count)| row(name, *count)));
    text += "the most frequent:\n";
    text.extend(profile.mnemonics.iter().take(MOST_LISTED).map(|(name, count)| row(name, *count)));
    text += &format!("active lanes: {:.1}%\n", percent(profile.active_lanes, profile.lanes));
    let conflicts = |cost, least| format!("LDS: {} of {cost} passes are for bank conflicts", cost - least);
    let lines = |cost, least| format!("global memory: {cost} cache lines, where {least} would do");
    text + &accesses(profile, "lds", conflicts, "passes") + &accesses(profile, "global", lines, "lines")
}
