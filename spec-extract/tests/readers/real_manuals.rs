//! Each of AMD's manuals on its own: what is found, and that its parts agree with each other.

use std::collections::HashMap;

use waveproof_semantics::Arch;
use waveproof_spec_extract::manual::{BlockOrigin, Entry, HeadingOrigin, Manual, SourceKind};
use waveproof_spec_extract::{ReadError, read};

use crate::data::{bare, data, key};
use crate::texts;

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn every_manual_is_recognised_with_all_its_entries() {
    let data = data();
    let found = data.all().map(|manual| (manual.arch, &*manual.edition, manual.instructions.len()));
    // The counts are those of the headings that `pdftotext` and the Markdown show, plus the two that RDNA4 lost.
    let expected = [
        (Arch::Rdna3, "15-August-2023", 1464),
        (Arch::Rdna35, "23-July-2024", 1522),
        (Arch::Rdna35, "23-July-2024", 1522),
        (Arch::Rdna4, "7-April-2025", 1567),
        (Arch::Cdna3, "5-August-2025", 1480),
        (Arch::Cdna4, "5-August-2025", 1573),
    ];
    assert_eq!(found, expected);
    let restored = data.all().into_iter().flat_map(|manual| &manual.instructions);
    let restored = restored.filter(|entry| entry.heading_origin == HeadingOrigin::Restored);
    assert_eq!(restored.map(|entry| &entry.name).collect::<Vec<_>>(), ["S_WAIT_ALU", "V_CMP_LT_F64"]);
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn entries_match_the_opcode_tables() {
    let data = data();
    for manual in data.all() {
        let mut unmatched: Vec<_> = manual.instructions.iter().map(|e| (key(&e.format, &e.name), e.opcode)).collect();
        for row in &manual.opcodes {
            let wanted = (key(&row.format, &row.name), row.opcode);
            let index = unmatched.iter().position(|entry| *entry == wanted);
            unmatched.remove(index.unwrap_or_else(|| panic!("{}: {wanted:?} has no entry", manual.arch)));
        }
        let without_a_table: &[_] = match manual.arch {
            Arch::Rdna3 | Arch::Rdna35 => &[("LDSDIR LDS_PARAM_LOAD".into(), 0), ("LDSDIR LDS_DIRECT_LOAD".into(), 1)],
            _ => &[],
        };
        assert_eq!(unmatched, without_a_table, "{}", manual.arch);
    }
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn every_format_has_its_table_and_a_fixed_value() {
    let data = data();
    for manual in data.all() {
        let words: &[&str] = if manual.arch.is_cdna() { &["SDWA", "SDWAB", "DPP"] } else { &["DPP16", "DPP8"] };
        let unfixed = manual.formats.iter().filter(|table| table.encoding.is_none());
        assert_eq!(unfixed.map(|table| &table.name).collect::<Vec<_>>(), words);
        for row in &manual.opcodes {
            let table = match &*row.format {
                "VOPDX" | "VOPDY" => "VOPD",
                "GLOBAL" | "SCRATCH" => "FLAT",
                other => other,
            };
            assert!(manual.format(table).is_some(), "{} has no {table}", manual.arch);
        }
        let name = |code| &*manual.operand_codes.iter().find(|row| row.codes.contains(&code)).unwrap().name;
        assert_eq!([106, 126, 128, 242, 253].map(name), ["VCC_LO", "EXEC_LO", "0", "1.0", "SCC"]);
        assert_eq!(name(if manual.arch.is_cdna() { 124 } else { 125 }), "M0");
        assert!(manual.operand_codes.is_sorted_by(|a, b| a.codes.end() < b.codes.start()));
    }
}

/// What the Markdown reader relies on when it restores from a twin, and a check on the blocks that it did not restore.
#[needs::env(WAVEPROOF_DATA)]
#[test]
fn twins_have_the_same_pseudocode_and_in_a_pdf_the_same_notes() {
    let data = data();
    for manual in data.all() {
        let mut first_of_name: HashMap<&str, &Entry> = HashMap::new();
        for entry in &manual.instructions {
            let twin = *first_of_name.entry(&entry.name).or_insert(entry);
            let context = format!("{} {}", manual.arch, entry.name);
            assert_eq!(bare(&entry.pseudocode_text()), bare(&twin.pseudocode_text()), "{context}");
            if manual.source == SourceKind::Pdf {
                assert_eq!(entry.notes.join(" "), twin.notes.join(" "), "{context}");
                assert_eq!(texts(&entry.examples), texts(&twin.examples), "{context}");
            }
        }
        assert!(manual.instructions.len() - first_of_name.len() > 250);
    }
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn no_block_is_cut_off() {
    let data = data();
    let is_whole = |entry: &Entry| {
        let code: String = entry.pseudocode.iter().map(|line| bare(&line.text)).collect();
        let starts = |word: &str| {
            let first_words =
                entry.pseudocode.iter().filter_map(|line| line.text.trim().split([' ', '(', ')', ';', '.']).next());
            first_words.filter(|first| *first == word).count()
        };
        let pairs = [('(', ')'), ('[', ']'), ('{', '}')];
        pairs.iter().all(|&(open, close)| code.matches(open).count() == code.matches(close).count())
            && starts("if") == starts("endif")
            && starts("for") == starts("endfor")
    };
    let unbalanced = |manual: &Manual| {
        let entries = manual.instructions.iter().filter(|entry| !is_whole(entry));
        entries.map(|entry| entry.name.as_str()).collect::<Vec<_>>().join(" ")
    };
    // This one is written like C, without `endif`. It is compared between the manuals instead.
    assert_eq!(data.all().map(unbalanced), ["DS_SWIZZLE_B32"; 6]);
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn only_markdown_is_restored_and_these_blocks_are_lost() {
    let data = data();
    for manual in [&data.rdna3, &data.rdna35] {
        assert!(manual.instructions.iter().all(|entry| entry.block_origin == BlockOrigin::Printed));
    }
    let lost = |manual: &Manual| {
        let lost = manual.instructions.iter().filter(|entry| entry.block_origin == BlockOrigin::Lost);
        lost.map(|entry| entry.name.as_str()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(lost(&data.rdna35_markdown), "");
    let rdna4 = "S_ADD_NC_U64 V_MAXIMUMMINIMUM_F16 BUFFER_STORE_D16_HI_B8 FLAT_STORE_D16_HI_B8 SCRATCH_STORE_B8 \
                 GLOBAL_LOAD_D16_I8";
    assert_eq!(lost(&data.rdna4), rdna4);
    let stores = "BUFFER_STORE_SHORT BUFFER_STORE_FORMAT_D16_HI_X";
    assert_eq!(lost(&data.cdna3), format!("DS_GWS_SEMA_RELEASE_ALL DS_GWS_SEMA_BR {stores}"));
    assert_eq!(lost(&data.cdna4), stores);
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn a_real_manual_that_was_cut_short_is_refused() {
    let pdf = needs::bytes("manuals/rdna3.pdf");
    assert!(matches!(read(&pdf[..pdf.len() / 2]), Err(ReadError::DamagedPdf(_))));
    for name in ["rdna3.5", "rdna4", "cdna3", "cdna4"] {
        let text = needs::bytes(&format!("manuals/{name}.md"));
        for end in [text.len() / 2, text.len() - 200] {
            assert!(matches!(read(&text[..end]), Err(ReadError::CutShort(_))), "{name} cut at {end}");
        }
    }
}
