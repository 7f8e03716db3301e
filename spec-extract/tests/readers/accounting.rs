//! Compares the manuals with an independent extraction and with each other. Every difference has a kind or a name.

use std::collections::{BTreeMap, BTreeSet};

use waveproof_semantics::Arch;
use waveproof_spec_extract::manual::{BlockOrigin, Entry, Manual, NotesOrigin};

use crate::data::{Data, bare, data, key};
use crate::texts;

/// The entry's bare pseudocode, or that of the sibling that it refers to.
fn resolved(data: &Data, entry: &Entry) -> String {
    let BlockOrigin::Sibling { arch, format, name } = &entry.block_origin else {
        return bare(&entry.pseudocode_text());
    };
    let sibling = data.source_of(*arch).entry(format, name).unwrap();
    assert!(!sibling.pseudocode.is_empty(), "{name} refers to an entry of {arch} without a block");
    bare(&sibling.pseudocode_text())
}

/// The entries whose pseudocode differs from the cross-check, by kind.
fn differences(data: &Data, manual: &Manual, checked_arch: Arch) -> BTreeMap<&'static str, Vec<String>> {
    let checked = data.cross_check(checked_arch);
    let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for entry in &manual.instructions {
        let ours = resolved(data, entry);
        let theirs = checked.get(&key(&entry.format, &entry.name)).map(|row| bare(&row.pseudocode));
        let in_vop1 = checked.get(&key("VOP1", &entry.name)).map(|row| bare(&row.pseudocode));
        let is_listing =
            |theirs: &str| entry.listings.iter().any(|lines| bare(&texts(lines).join("\n")).starts_with(theirs));
        let kind = match theirs.as_deref() {
            None => "not in the cross-check",
            Some(theirs) if theirs == ours => continue,
            Some("") if in_vop1.as_ref() == Some(&ours) => "the cross-check has it under VOP1 only",
            Some("") => "the cross-check has no block",
            Some(_) if entry.block_origin == BlockOrigin::Lost => "lost",
            Some(theirs) if ours.starts_with(theirs) => "the cross-check stops early",
            Some(theirs) if theirs.starts_with("D=A(") => "the cross-check took the matrix formula",
            Some(theirs) if is_listing(theirs) => "the cross-check took a sample",
            Some(_) => "other",
        };
        kinds.entry(kind).or_default().push(entry.name.clone());
    }
    kinds
}

/// Each kind with its names, or with its count if there are many.
fn summary(kinds: &BTreeMap<&str, Vec<String>>) -> Vec<String> {
    let list = |names: &[String]| if names.len() > 5 { names.len().to_string() } else { names.join(" ") };
    kinds.iter().map(|(kind, names)| format!("{kind}: {}", list(names))).collect()
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn rdna35_differs_from_the_cross_check_only_where_that_is_wrong() {
    let data = data();
    for manual in [&data.rdna35, &data.rdna35_markdown] {
        let expected = [
            // The cross-check ran on into the list of fields that opens the next section.
            "other: LDS_DIRECT_LOAD",
            "the cross-check stops early: DS_SWIZZLE_B32",
            "the cross-check took a sample: S_SLEEP S_DELAY_ALU S_CODE_END",
            "the cross-check took the matrix formula: 6",
        ];
        assert_eq!(summary(&differences(data, manual, Arch::Rdna35)), expected);
    }
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn rdna4_differs_from_the_cross_check_in_known_ways() {
    let data = data();
    let expected = [
        "lost: 6",
        "the cross-check stops early: DS_SWIZZLE_B32",
        "the cross-check took a sample: S_SLEEP S_DELAY_ALU S_CODE_END",
        "the cross-check took the matrix formula: 22",
    ];
    assert_eq!(summary(&differences(data, &data.rdna4, Arch::Rdna4)), expected);
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn both_cdna_manuals_differ_from_the_cdna4_cross_check_in_known_ways() {
    let data = data();
    let expected = [
        "lost: BUFFER_STORE_SHORT BUFFER_STORE_FORMAT_D16_HI_X",
        // The cross-check took a table of values, which the conversion made prose.
        "other: DS_SWIZZLE_B32",
        "the cross-check has it under VOP1 only: 82",
        "the cross-check stops early: S_WAITCNT",
        "the cross-check took a sample: S_SLEEP",
        "the cross-check took the matrix formula: 66",
    ];
    assert_eq!(summary(&differences(data, &data.cdna4, Arch::Cdna4)), expected);
    // CDNA4 dropped the global wave sync.
    let expected = [
        "lost: BUFFER_STORE_SHORT BUFFER_STORE_FORMAT_D16_HI_X",
        "not in the cross-check: DS_GWS_INIT DS_GWS_SEMA_BR DS_GWS_BARRIER",
        "the cross-check has it under VOP1 only: 78",
        "the cross-check has no block: DS_GWS_SEMA_V DS_GWS_SEMA_P",
        "the cross-check stops early: S_WAITCNT",
        "the cross-check took a sample: S_SLEEP DS_SWIZZLE_B32",
        "the cross-check took the matrix formula: 44",
    ];
    assert_eq!(summary(&differences(data, &data.cdna3, Arch::Cdna4)), expected);
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn blocks_that_the_cross_check_lacks_agree_with_a_pdf() {
    let data = data();
    let swizzle = |manual: &Manual| resolved(data, manual.entry("DS", "DS_SWIZZLE_B32").unwrap());
    for manual in data.all() {
        assert_eq!(swizzle(manual), swizzle(&data.rdna35), "{}", manual.arch);
    }
    // The matrix products differ only in the one line that names the types and sizes.
    let frame = |entry: &Entry| {
        let lines = texts(&entry.pseudocode).into_iter().map(bare);
        lines.map(|line| if line.contains('"') { String::new() } else { line }).collect::<Vec<_>>()
    };
    let expected = frame(data.rdna35.entry("VOP3P", "V_WMMA_F32_16X16X16_F16").unwrap());
    let products: Vec<_> = data.rdna4.instructions.iter().filter(|entry| entry.name.contains("WMMA")).collect();
    assert_eq!(products.len(), 22);
    for entry in products {
        assert_eq!(frame(entry), expected, "{}", entry.name);
    }
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn cdna3_has_the_pseudocode_of_cdna4() {
    let data = data();
    let mut dropped = Vec::new();
    for old in &data.cdna3.instructions {
        match data.cdna4.entry(&old.format, &old.name) {
            Some(new) => assert_eq!(resolved(data, old), resolved(data, new), "{}", old.name),
            None => dropped.push(&old.name),
        }
    }
    assert_eq!(dropped.len(), 8);
    assert!(dropped.iter().all(|name| name.starts_with("DS_GWS_") || name.ends_with("_XF32")), "{dropped:?}");
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn numbers_agree_with_the_cross_check() {
    let data = data();
    for manual in [&data.rdna35, &data.rdna4, &data.cdna4] {
        let checked = data.cross_check(manual.arch);
        for entry in &manual.instructions {
            // The CDNA manuals number the VOP3 forms of VOP1 from 384, and AMD's own XML from 320.
            let misnumbered =
                manual.arch.is_cdna() && entry.format == "VOP3" && manual.entry("VOP1", &entry.name).is_some();
            let expected = checked[&key(&entry.format, &entry.name)].opcode + if misnumbered { 64 } else { 0 };
            assert_eq!(entry.opcode, expected, "{} {}", manual.arch, entry.name);
        }
    }
}

/// The cross-check takes its opcodes from AMD's XML, which has some that the manuals leave out. It takes pseudocode
/// from the PDFs, so an opcode that has some there and no entry here is one that a reader missed.
#[needs::env(WAVEPROOF_DATA)]
#[test]
fn the_cross_check_has_no_pseudocode_for_opcodes_without_an_entry() {
    let data = data();
    for (manual, left_out) in [(&data.rdna35, 35), (&data.rdna4, 10), (&data.cdna4, 19)] {
        let entries: BTreeSet<_> = manual.instructions.iter().map(|entry| key(&entry.format, &entry.name)).collect();
        let mut checked = data.cross_check(manual.arch);
        checked.retain(|key, _| !entries.contains(key));
        assert_eq!(checked.len(), left_out, "{}", manual.arch);
        for (key, row) in checked {
            // The XML has some under two formats.
            let name = key.split(' ').next_back().unwrap();
            let elsewhere = manual.instructions.iter().any(|entry| entry.name == name);
            assert!(row.pseudocode.is_empty() || elsewhere, "{} {key}", manual.arch);
        }
    }
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn the_two_forms_of_rdna35_agree_but_for_some_notes() {
    let data = data();
    let (pdf, markdown) = (&data.rdna35, &data.rdna35_markdown);
    assert_eq!(pdf.opcodes, markdown.opcodes);
    assert_eq!(pdf.operand_codes, markdown.operand_codes);
    let layout = |manual: &Manual| {
        let fields = manual.formats.iter().flat_map(|table| table.fields.iter().map(move |field| (table, field)));
        fields
            .map(|(table, field)| (table.name.clone(), table.encoding, field.name.clone(), field.bits.clone()))
            .collect::<Vec<_>>()
    };
    assert_eq!(layout(pdf), layout(markdown));

    let words = |lines: &[_]| {
        let lines = texts(lines).into_iter().filter(|line| !line.is_empty());
        lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect::<Vec<_>>()
    };
    let letters = |notes: &[String]| notes.concat().replace(|c: char| !c.is_alphanumeric(), "");
    let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (pdf, markdown) in pdf.instructions.iter().zip(&markdown.instructions) {
        let heading = |entry: &Entry| (entry.format.clone(), entry.section.clone(), entry.name.clone(), entry.opcode);
        assert_eq!(heading(pdf), heading(markdown));
        assert_eq!(words(&pdf.examples), words(&markdown.examples), "{}", pdf.name);
        if !matches!(markdown.block_origin, BlockOrigin::Sibling { .. }) {
            assert_eq!(words(&pdf.pseudocode), words(&markdown.pseudocode), "{}", pdf.name);
        }
        let kind = match (letters(&pdf.notes), letters(&markdown.notes)) {
            (whole, kept) if whole == kept => continue,
            _ if markdown.notes_origin == NotesOrigin::Lost => "lost, and marked",
            (whole, _) if whole.is_empty() => "description taken for notes",
            (whole, kept) if kept.len() < whole.len() => "lost in whole or in part, without a trace",
            _ => "other",
        };
        kinds.entry(kind).or_default().push(pdf.name.as_str());
    }
    let kinds: Vec<_> = kinds.iter().map(|(kind, names)| format!("{kind}: {}", names.join(" "))).collect();
    let expected = [
        "description taken for notes: DS_ADD_GS_REG_RTN DS_SUB_GS_REG_RTN",
        "lost in whole or in part, without a trace: S_QUADMASK_B32 S_LOAD_B128 S_LOAD_B512 V_FMA_F64 V_PERM_B32 \
         V_MAXMIN_F32 V_MUL_F64 V_INTERP_P10_F16_F32 V_INTERP_P2_RTZ_F16_F32 DS_BPERMUTE_B32 GLOBAL_ATOMIC_MAX_F32",
        "lost, and marked: V_ADD_F16 V_ADD_F16 V_FMA_F16 BUFFER_ATOMIC_MIN_F32 FLAT_ATOMIC_MIN_F32",
    ];
    assert_eq!(kinds, expected);
}
