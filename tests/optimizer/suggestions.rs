//! `waveproof prove --suggest`. A suggestion is held against an assumption that was written without it.

use std::time::{Duration, Instant};

use waveproof::files::Files;
use waveproof::proofs::{Proving, RuleSet};
use waveproof::{Arch, Outcome, Target, WaveSize};
use waveproof_prover::{Error, Prover, Verdict};
use waveproof_rewrites::batch::Batch;
use waveproof_rewrites::rules::{self, Applied, Rule, Variant};
use waveproof_semantics::ir::Op;

/// Long enough that a busy machine does not change a result.
const PATIENCE: Duration = Duration::from_secs(300);

fn prover(timeout: Duration) -> Prover {
    let mut prover = Prover::default();
    (prover.timeout, prover.explain) = (timeout, false);
    prover
}

fn verdict(rule: &Rule, variant: &Variant, target: Target) -> Result<Verdict, Error> {
    let Applied::Instance(instance) = rule.instantiate(variant, target)? else { panic!("{} on {target}", rule.name) };
    Ok(instance.prove(&prover(PATIENCE))?.verdict)
}

/// Takes the assumptions off a rule, and asks for one on a target. For each variant it gives the suggestion, which is
/// empty if the rule is proved without any, and whether the rule's own assumptions imply it.
fn rediscover(rule: &Rule, target: Target, timeout: Duration) -> Vec<(Option<String>, bool)> {
    let (bare, mut batch) = ([rule.assuming([])], Batch::new(prover(timeout)));
    (batch.targets, batch.jobs) = (vec![target], std::num::NonZeroUsize::MIN);
    let mut entries = batch.run(&bare, &|_, _| {}).unwrap();
    batch.suggest(&mut entries, &|_, _| {}).unwrap();
    let judge = |entry: &waveproof_rewrites::batch::Entry<'_>| {
        let variant = rule.variants().into_iter().find(|variant| variant.label == entry.variant).unwrap();
        let Some(found) = entry.suggestion.as_ref().unwrap().assumption.clone() else {
            let is_proved = matches!(entry.report.verdict, Verdict::Proved(_));
            return (is_proved.then(String::new), is_proved);
        };
        let mended = verdict(&rule.assuming([&*found]), &variant, target);
        assert!(matches!(mended, Ok(Verdict::Proved(_))), "{} with {found}: {mended:?}", rule.name);
        let opposite = format!("!({found})");
        let beyond = rule.assuming(rule.assumptions().into_iter().chain([&*opposite]));
        (Some(found), matches!(verdict(&beyond, &variant, target), Err(Error::Contradiction(_))))
    };
    entries.iter().map(judge).collect()
}

/// The first target on which a rule assumes something of a constant.
fn target_with_constants(rule: &Rule) -> Option<Target> {
    Target::all().filter(|_| !rule.expects_refutation && !rule.assumptions().is_empty()).find(|&target| {
        let Applied::Instance(instance) = rule.instantiate(&rule.variants()[0], target).unwrap() else { return false };
        let own = instance.comparison.assumptions.iter().filter(|(text, _)| !instance.provisos.contains(text));
        let graph = &instance.comparison.graph;
        graph.reachable(own.map(|it| it.1)).into_iter().any(|value| matches!(graph.node(value).op, Op::Var { .. }))
    })
}

#[test]
fn rules_of_the_library_get_their_assumptions_back() {
    let library = rules::library().unwrap();
    for (name, text) in [
        ("multiply_by_power_of_two_minus_one", Some("is_pow2(C + 1)")),
        ("clear_one_bit", None),
        ("redundant_unsigned_extract", Some("(%a >> (N & 31)) == 0")),
        ("compare_after_select", Some("C != 0")),
        ("first_lane_of_uniform", Some("exec != 0")),
        ("long_shift", None),
        ("bounded_sign_bits", None),
    ] {
        let rule = library.iter().find(|rule| rule.name == name).unwrap();
        for (found, is_weak_enough) in rediscover(rule, Arch::Rdna3.into(), PATIENCE) {
            assert!(is_weak_enough && text.is_none_or(|text| found.as_deref() == Some(text)), "{name}: {found:?}");
        }
    }
}

/// `WAVEPROOF_RULES` can list the names of the rules to take.
#[test]
#[ignore = "it takes minutes"]
fn sweep_every_assumption_of_the_library() {
    let (names, mut counts) = (std::env::var("WAVEPROOF_RULES").ok(), [0, 0, 0]);
    let is_chosen = |rule: &&Rule| names.as_ref().is_none_or(|names| names.split(',').any(|name| name == rule.name));
    for rule in rules::library().unwrap().iter().filter(is_chosen) {
        let (Some(target), start) = (target_with_constants(rule), Instant::now()) else { continue };
        let all = rediscover(rule, target, Prover::default().timeout);
        let (is_met, is_free) = (all.iter().all(|it| it.1), all.iter().all(|it| it.0.as_deref() == Some("")));
        counts = [counts[0] + 1, counts[1] + usize::from(is_met), counts[2] + usize::from(is_free)];
        let shown = all.iter().find(|it| !it.1).unwrap_or(&all[0]).0.as_deref().unwrap_or("nothing");
        println!("{is_met} {} ({} variants, {:.1?}): {shown}", rule.name, all.len(), start.elapsed());
    }
    println!("of {} rules, {} get one that is as weak, and {} of those need none", counts[0], counts[1], counts[2]);
    assert!(5 * counts[1] >= 4 * counts[0]);
}

#[test]
fn the_report_has_suggestions_and_needless_assumptions() {
    let rule = |name: &str, body: &str| format!("rule {name} {{\n{}\n}}\n", body.replace("; ", "\n"));
    let text = [
        rule("inputs", "v_and_b32 %d, 0xff, %a; =>; v_mov_b32 %d, %a"),
        rule("mode", "nan any; live %d.f32; v_mul_f32 %d, 1.0, %a; =>; v_mov_b32 %d, %a"),
        rule("hopeless", "s_mov_b32 %d, 1; =>; s_mov_b32 %d, 2"),
        rule(
            "spare",
            "assume N < 32 && %a < 256; v_and_b32 %t, 0xff, %a; v_lshlrev_b32 %d, N, %t; =>; v_lshlrev_b32 %d, N, %a",
        ),
    ];
    let (rules, mut proving) = (RuleSet::parse("test", &text.concat()).unwrap(), Proving::default());
    (proving.archs, proving.wave, proving.suggest) = (vec![Arch::Rdna3, Arch::Rdna4], Some(WaveSize::W32), true);
    let cache = tempfile::tempdir().unwrap();
    (proving.prover.timeout, proving.cache) = (PATIENCE, Some(cache.path().into()));
    let results = proving.run(&Files::new(), &rules, &|_, _, _| {}).unwrap();
    let (document, printed) = (results.json(), results.text(false));
    assert_eq!(results.outcome(), Outcome::Differs);
    for pair in document["results"].as_array().unwrap().chunks(2) {
        assert_eq!(pair[0]["suggestion"], pair[1]["suggestion"]);
    }
    let result = |rule: usize| &document["results"][2 * rule];
    assert_eq!(result(0)["suggestion"], "%a < 256");
    assert!(result(1)["suggestion"].as_str().unwrap().contains("mode[5:4] == 3"), "{printed}");
    assert_eq!((result(2).get("suggestion"), result(3).get("suggestion")), (Some(&serde_json::Value::Null), None));
    assert_eq!(result(3)["unneeded"], serde_json::json!(["N < 32"]));
    for line in
        ["    proved with: assume %a < 256\n", "    no assumption was found", "  the proof does not need `N < 32`\n"]
    {
        assert!(printed.contains(line), "{printed}");
    }
    let again = proving.run(&Files::new(), &rules, &|_, _, _| {}).unwrap().reports();
    assert!(again.iter().zip(results.reports()).all(|(new, old)| new.suggestion == old.suggestion));
}
