//! The shipped tables pass, and each fault that is planted in a snapshot gets a counterexample.

use waveproof_semantics::isa::{Field, Format, Isa, Variant, text};
use waveproof_semantics::{Arch, Semantics};
use waveproof_smt::Limits;

use super::*;

#[test]
fn every_architecture_is_proved() {
    for &arch in Arch::ALL {
        let semantics = waveproof_snapshots::semantics(arch);
        let all = prove(semantics, Limits::default());
        let twins = all.iter().filter(|obligation| obligation.property == Property::Twins).count();
        assert_eq!(all.len() - twins, 6 * semantics.isa().layouts().len());
        assert!(twins > 250, "{arch} has {twins} twins");
        let others = all.iter().filter(|obligation| obligation.verdict != Verdict::Proved);
        let others: Vec<_> = others.map(|obligation| (obligation.subject.as_str(), &obligation.verdict)).collect();
        for (subject, verdict) in others {
            let expected = match verdict {
                Verdict::ProvedExcept(_) => matches!((arch, subject), (Arch::Cdna4 | Arch::Cdna5, "vop3p plain")),
                Verdict::Exempt(why) if why.contains("`short_byte_conversion`") => arch == Arch::Cdna3,
                Verdict::Exempt(_) => {
                    subject.contains("_legacy_f32")
                        || subject.starts_with("v_interp_")
                        || subject == "v_screen_partition_4se_b32"
                }
                _ => false,
            };
            assert!(expected, "{arch} {subject}: {verdict:?}");
        }
    }
}

/// Some of RDNA3's formats, with the first `old` in one of them replaced.
fn planted(formats: &[&str], old: &str, new: &str) -> Isa {
    let wanted = |name: &&str| *name == "codes.snap" || formats.contains(&name.trim_end_matches(".snap"));
    let files = waveproof_snapshots::files(Arch::Rdna3).iter().filter(|(name, _)| wanted(name));
    let mut files: Vec<(&str, String)> = files.map(|(name, text)| (*name, text.replace('\r', ""))).collect();
    let (_, text) = files.iter_mut().find(|(_, text)| text.contains(old)).expect("a place for the fault");
    *text = text.replacen(old, new, 1);
    text::parse(Arch::Rdna3, files.iter().map(|(name, text)| (*name, text.as_str()))).unwrap()
}

fn counterexample(all: &[Obligation], property: Property, subject: &str) -> Counterexample {
    let found = all.iter().find(|obligation| obligation.property == property && obligation.subject == subject);
    match found.map(|obligation| &obligation.verdict) {
        Some(Verdict::Refuted(counterexample)) => counterexample.clone(),
        other => panic!("{subject}, {property}: {other:?}"),
    }
}

fn value(counterexample: &Counterexample, name: &str) -> u32 {
    counterexample.values.iter().find(|(other, _)| other == name).map_or(0, |(_, value)| *value as u32)
}

#[test]
fn overlapping_fields_are_caught() {
    let isa = planted(&["ds"], "data0 47:40", "data0 46:39");
    let found = counterexample(&prove_layouts(&isa, Limits::default()), Property::DecodeAfterEncode, "ds plain");
    // The concrete codec loses the same instruction.
    let mut instruction =
        isa.instruction(isa.numbered(Format::Ds, value(&found, "opcode")).unwrap(), Variant::Plain).unwrap();
    for field in [Field::Addr, Field::Data0] {
        instruction.set(field, value(&found, field.name()));
    }
    assert_ne!(isa.decode_words(&isa.encode_words(&instruction).unwrap()), Some(instruction), "{found}");
}

#[test]
fn two_formats_with_one_prefix_are_caught() {
    let isa = planted(&["sopc", "sopp"], "fixed 31:23=0x17e", "fixed 31:23=0x17f");
    let found = counterexample(&prove_layouts(&isa, Limits::default()), Property::Unique, "sopc plain");
    assert_eq!((found.failure.as_str(), value(&found, "dword0") >> 23), ("sopp plain matches too", 0x17f));
}

#[test]
fn a_field_one_bit_too_wide_is_caught() {
    let isa = planted(&["sop1"], "src0 7:0", "src0 8:0");
    let found = counterexample(&prove_layouts(&isa, Limits::default()), Property::DecodeAfterEncode, "sop1 plain");
    assert_ne!(value(&found, "src0") >> 8, value(&found, "opcode") & 1, "{found}");

    // Here the extra bit is the lowest of the format's fixed bits.
    let isa = planted(&["sop1"], "dst 22:16", "dst 23:16");
    let found = counterexample(&prove_layouts(&isa, Limits::default()), Property::DecodeAfterEncode, "sop1 plain");
    assert_eq!((found.failure.as_str(), value(&found, "dst") >> 7), ("dst changes", 0));
}

#[test]
fn a_field_past_the_end_is_caught() {
    let all = prove_layouts(&planted(&["ds"], "layout ds plain 2", "layout ds plain 1"), Limits::default());
    let found = counterexample(&all, Property::DecodeAfterEncode, "ds plain");
    assert_eq!(found.failure, "bits land past the end of the instruction");
    assert!(counterexample(&all, Property::Independent, "ds plain").failure.ends_with("changes"));
}

#[test]
fn twins_that_differ_are_caught() {
    let shipped = waveproof_snapshots::isa(Arch::Rdna3);
    let id = |name| shipped.named(name).next().unwrap();
    let mut isa = shipped.clone();
    isa.set_body(id("v_and_b32"), shipped.opcode(id("v_or_b32")).body.clone());
    let all = prove_twins(&Semantics::new(&isa, waveproof_snapshots::library()), Limits::default());
    let found = counterexample(&all, Property::Twins, "v_and_b32");
    assert!(found.failure.starts_with("v4 differs"), "{found}");
    assert_ne!(value(&found, "v8"), value(&found, "v12"), "{found}");
    assert_eq!(all.iter().filter(|obligation| obligation.verdict != Verdict::Proved).count(), 1);
}
