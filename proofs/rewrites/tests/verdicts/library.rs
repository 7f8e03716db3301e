//! The built-in rules. `.ci/run` proves them all with `waveproof prove`.

use std::collections::BTreeSet;

use waveproof_rewrites::rules::{Applied, LIBRARY, library};
use waveproof_semantics::Target;

#[test]
fn every_file_is_embedded_and_every_variant_applies_somewhere() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/rules")).unwrap();
    let files: BTreeSet<String> = folder.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    assert_eq!(files, LIBRARY.iter().map(|(name, _)| (*name).to_owned()).collect());
    let rules = library().unwrap();
    assert_eq!(rules.iter().map(|rule| &rule.name).collect::<BTreeSet<_>>().len(), rules.len(), "a name is used twice");
    for rule in &rules {
        for variant in rule.variants().iter().filter(|variant| !variant.is_optional()) {
            let applies =
                Target::all().any(|target| matches!(rule.instantiate(variant, target).unwrap(), Applied::Instance(_)));
            assert!(applies, "{} [{}]", rule.name, variant.label);
        }
    }
    let families: BTreeSet<&String> =
        rules.iter().flat_map(|rule| &rule.tags).filter(|tag| tag.starts_with("family-")).collect();
    assert!(families.len() >= 150, "{} families", families.len());
}

#[test]
fn each_rule_that_is_expected_to_be_refuted_is_a_documented_finding() {
    let (mut findings, documented) = (library().unwrap(), include_str!("../../../../docs/findings.md"));
    findings.retain(|rule| rule.expects_refutation);
    assert!(!findings.is_empty() && findings.iter().all(|rule| documented.contains(&format!("`{}`", rule.name))));
}
