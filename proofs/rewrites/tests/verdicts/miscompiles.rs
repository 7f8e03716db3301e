//! Real bugs of LLVM and Mesa, and their fixes.

use serde_json::Value;
use waveproof_prover::{Comparison, Program, Side, Verdict};
use waveproof_semantics::{Arch, Target};

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item.as_str().unwrap()).collect()
}

fn verdict(row: &Value, after: &str) -> Verdict {
    let arch: Arch = row["arch"].as_str().unwrap().parse().unwrap();
    let target = Target::new(arch, row["wave"].to_string().parse().unwrap()).unwrap();
    let mut comparison = Comparison::new(target, row["mode"].as_str().unwrap().parse().unwrap());
    comparison.equality.any_nan = row["nan"] == "any";
    strings(&row["assume"]).into_iter().for_each(|text| comparison.assume(text).unwrap());
    strings(&row["live_out"]).into_iter().for_each(|text| comparison.live_out(text).unwrap());
    let [before, after] =
        ["before", after].map(|key| Program::parse(target, key, &strings(&row[key]).join("\n")).unwrap());
    let (semantics, mut prover) = (waveproof_snapshots::semantics(arch), crate::prover());
    prover.explain = false;
    prover.compare(&comparison, &Side::new(semantics, &before), &Side::new(semantics, &after)).unwrap().verdict
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn every_miscompile_is_refuted_and_every_fix_proved() {
    crate::needs_current_z3();
    let text = std::fs::read_to_string(needs::data("rewrites/miscompiles.jsonl")).unwrap();
    assert!(text.lines().count() >= 23);
    for row in text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let Verdict::Refuted(refutation) = verdict(&row, "wrong") else { panic!("{} is not refuted", row["id"]) };
        let example = &refutation.counterexample;
        assert!(
            strings(&row["live_out"]).contains(&example.place.as_str()) && example.before.value != example.after.value
        );
        assert_eq!((example.before_trace.len(), example.reproduce.len()), (strings(&row["before"]).len(), 2));
        if !row["fixed"].is_null() {
            let known = include_str!("../../../../docs/disagreements.md");
            let listed = known.lines().find(|line| line.starts_with(&format!("| `{}`", row["id"].as_str().unwrap())));
            match (verdict(&row, "fixed"), listed) {
                (Verdict::Proved(_), None) => {}
                // The list names the doubt, as the verdict does.
                (Verdict::Unknown(why), Some(line))
                    if why.split('`').nth(1).is_some_and(|doubt| line.contains(doubt)) => {}
                (other, _) => panic!("the fix of {} is {other:?}", row["id"]),
            }
        }
    }
}
