//! The shipped table passes but for three known entries, and each fault that is planted in it gets a counterexample.

use std::collections::{BTreeMap, BTreeSet};

use waveproof_bifrost::{Unit, text};

use super::*;

fn failures(table: &Table) -> Vec<(String, Property, Counterexample)> {
    let failure = |Obligation { property, subject, verdict }| match verdict {
        Verdict::Proved => None,
        Verdict::Refuted(counterexample) => Some((subject, property, counterexample)),
        other => panic!("{subject}, {property}: {other:?}"),
    };
    let all = prove_bifrost(table, Limits { time: std::time::Duration::from_secs(300), ..Limits::default() });
    assert_eq!(all.len(), 3 * table.entries().iter().filter(|entry| !entry.is_pseudo()).count());
    all.into_iter().filter_map(failure).collect()
}

#[test]
fn every_entry_is_proved_but_three_whose_large_indices_are_other_instructions() {
    let table = waveproof_bifrost::table();
    let failures = failures(table);
    let names: Vec<&str> = failures.iter().map(|(subject, ..)| subject.as_str()).collect();
    assert_eq!(names, ["+LD_VAR_FLAT_IMM", "+LD_VAR_IMM", "+LEA_TEX_IMM"]);
    assert!(failures.iter().all(|(_, property, _)| *property == Property::DecodeAfterEncode));
    // Every word of those entries, to see all that they collide with and at which indices.
    let mut collisions = BTreeMap::<_, BTreeSet<u32>>::new();
    for (entry, encoding) in table.candidates(Unit::Add).filter(|(entry, _)| names.contains(&&*entry.full_name())) {
        for word in (0..1 << Unit::Add.bits()).filter(|word| word & encoding.mask == encoding.exact) {
            let (true, fields) = entry.read(&mut Concrete, encoding, word) else { continue };
            let (other, _) = table.decode(Unit::Add, word).unwrap();
            if other.name != entry.name {
                collisions.entry((&*entry.name, &*other.name)).or_default().insert(fields.immediates[0]);
            }
        }
    }
    let expected = [
        (("LD_VAR_FLAT_IMM", "LD_VAR_FLAT"), Vec::from_iter(24..32)),
        (("LD_VAR_IMM", "LD_VAR"), Vec::from_iter(24..32)),
        (("LD_VAR_IMM", "LD_VAR_SPECIAL"), vec![20, 22, 23]),
        (("LEA_TEX_IMM", "LEA_TEX"), Vec::from_iter(24..32)),
    ];
    assert_eq!(collisions, expected.map(|(names, indices)| (names, BTreeSet::from_iter(indices))).into());
}

/// The first failure of some entries, which pass as they are, after the first `old` in them is replaced.
fn planted(names: &[&str], old: &str, new: &str) -> (Property, String) {
    let entries =
        waveproof_bifrost::table().entries().iter().filter(|entry| names.contains(&entry.full_name().as_str()));
    let sound: String = entries.map(text::render_entry).collect();
    assert!(sound.contains(old), "{sound}");
    let [before, after] = [sound.clone(), sound.replacen(old, new, 1)]
        .map(|text| failures(&text::parse([("planted", text.as_str())]).unwrap()));
    assert_eq!(before, []);
    after.into_iter().next().map(|(_, property, found)| (property, found.failure)).expect("a counterexample")
}

#[test]
fn overlapping_fields_are_caught() {
    let (property, failure) = planted(&["*FMA.f32"], "abs1 size=1 at=19", "abs1 size=1 at=18");
    assert!(property == Property::DecodeAfterEncode && failure.contains("abs1=abs neg2=neg"), "{failure}");
}

#[test]
fn two_entries_with_one_pattern_are_caught() {
    let (property, failure) = planted(&["+ICMP.s32", "+ICMP.u32"], "exact=0x7b280", "exact=0x7b200");
    assert!(property == Property::DecodeAfterEncode && failure.starts_with("`+ICMP.u32 "), "{failure}");
    assert!(failure.contains("decodes as `+ICMP.s32 "), "{failure}");
}

#[test]
fn an_alias_that_is_not_declared_is_caught() {
    let (property, failure) = planted(&["*FMA.f32"], "alias(neg0=neg & neg1=neg)", "(neg0=neg & neg1=neg)");
    assert!(property == Property::DecodeAfterEncode && failure.contains("neg0=neg neg1=neg"), "{failure}");
}

#[test]
fn an_alias_of_nothing_is_caught() {
    let (property, failure) = planted(&["+IADD.s32", "+IADD.u32"], "exact=0xbc600", "exact=0xbc200");
    assert!(property == Property::DecodeAfterEncode && failure.ends_with("which does not decode,"), "{failure}");
}

#[test]
fn a_swap_of_what_was_decoded_is_caught() {
    let (property, failure) = planted(&["+ICMP.s32"], "swap 0 1 if cmpf=lt |", "swap 0 1 if cmpf=gt | cmpf=lt |");
    assert!(property == Property::EncodeAfterDecode && failure.contains("cmpf=gt"), "{failure}");
}

#[test]
fn an_encoding_that_never_applies_is_caught() {
    let (property, failure) = planted(&["+FADD.f32"], "if round!=rto", "if round!=rto | round=rto");
    assert_eq!((property, failure.as_str()), (Property::Inhabited, "no instruction has encoding 1"));
}
