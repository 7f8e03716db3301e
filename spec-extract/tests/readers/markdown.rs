//! The Markdown reader on a made-up manual, whole and damaged in the ways that conversions are.

use waveproof_semantics::Arch;
use waveproof_spec_extract::manual::{BitRange, BlockOrigin, Entry, HeadingOrigin, NotesOrigin, Position, SourceKind};
use waveproof_spec_extract::{Manual, ReadError, read};

use crate::texts;

const MANUAL: &str = include_str!("fixtures/made-up.md");

fn whole() -> Manual {
    read(MANUAL.as_bytes()).unwrap()
}

/// Reads the manual with the first `old` replaced.
fn edited(old: &str, new: &str) -> Result<Manual, ReadError> {
    assert!(MANUAL.contains(old), "the fixture has no `{old}`");
    read(MANUAL.replacen(old, new, 1).as_bytes())
}

fn edited_entry(old: &str, new: &str, format: &str, name: &str) -> Entry {
    edited(old, new).unwrap().entry(format, name).unwrap().clone()
}

fn line_of(text: &str) -> Position {
    Position::Line(1 + u32::try_from(MANUAL.lines().position(|line| line.contains(text)).unwrap()).unwrap())
}

#[test]
fn tables_are_read_with_or_without_captions() {
    let manual = whole();
    assert_eq!((manual.arch, &*manual.edition, manual.source), (Arch::Rdna4, "1-May-2031", SourceKind::Markdown));
    let formats: Vec<_> =
        manual.formats.iter().map(|table| (&*table.name, table.encoding, table.fields.len())).collect();
    assert_eq!(formats, [("SOP2", Some(2), 3), ("VOP1", Some(1), 3)]);
    assert_eq!(manual.formats[0].field("OP").unwrap().bits, [BitRange { high: 29, low: 23 }]);
    let split = [BitRange { high: 14, low: 14 }, BitRange { high: 10, low: 9 }];
    assert_eq!(manual.formats[1].field("TWIST").unwrap().bits, split);

    let rows: Vec<_> = manual.opcodes.iter().map(|row| format!("{} {} {}", row.format, row.opcode, row.name)).collect();
    assert_eq!(
        rows,
        ["SOP2 0 S_WEAVE_B32", "SOP2 1 S_KNIT_B32", "SOP2 3 S_REST", "VOP1 7 V_SPIN_F32", "VOP3 7 V_SPIN_F32"]
    );
    let codes: Vec<_> = manual.operand_codes.iter().map(|code| (code.codes.clone(), &*code.name)).collect();
    assert_eq!(
        codes,
        [(0..=9, "SGPR0 - SGPR9"), (10..=10, "WARP"), (11..=12, "Whole numbers -1 to -2"), (13..=13, "0.25")]
    );
}

#[test]
fn one_table_with_several_encodings_is_several_formats() {
    let manual = edited("'b1_0", "Sop2='b10, Op3='b11").unwrap();
    let formats: Vec<_> = manual.formats.iter().map(|table| (&*table.name, table.encoding)).collect();
    assert_eq!(formats, [("SOP2", Some(2)), ("VOP3", Some(3)), ("VOP1", Some(1))]);
}

#[test]
fn an_entry_is_sorted_into_its_parts() {
    let manual = whole();
    let weave = manual.entry("SOP2", "S_WEAVE_B32").unwrap();
    assert_eq!((&*weave.section, weave.opcode, weave.position), ("2.1", 0, line_of(r"S\_WEAVE")));
    assert_eq!(weave.description, ["Weaves two strands into one."]);
    let wrapped =
        "D0.u32 = cloth + S1.u32 + 1000000001U + 1000000002U + 1000000003U + 1000000004U + 1000000005U + 1000000006U";
    let loop_start = ["cloth = 0U;", "for row in 0 : 3 do", "    // Over, then under.", "    cloth += S0.u32[row]"];
    assert_eq!(texts(&weave.pseudocode), [&loop_start[..], &["endfor;", wrapped]].concat());
    assert_eq!(weave.pseudocode[4].position, line_of("endfor"));
    assert_eq!(weave.notes, ["Frays at the edges."]);
    assert_eq!(texts(&weave.examples), ["S_WEAVE_B32(0x1, 0x2) => 0x3 // plain"]);
    assert_eq!(texts(&weave.listings.concat()), ["s_weave_b32 s0, s1, s2"]);

    let knit = manual.entry("SOP2", "S_KNIT_B32").unwrap();
    assert_eq!(
        (texts(&knit.pseudocode), knit.pseudocode[0].position),
        (vec!["D0.u32 = knit(S0.u32, S1.u32)"], line_of("knit("))
    );
    assert!(manual.entry("SOP2", "S_REST").unwrap().pseudocode.is_empty());
    assert!(manual.instructions.iter().all(|entry| entry.block_origin == BlockOrigin::Printed));
}

#[test]
fn the_way_the_file_was_saved_does_not_matter() {
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let marked = format!("\u{feff}{MANUAL}");
    for bytes in [
        MANUAL.replace('\n', "\r\n").into_bytes(),
        MANUAL.replace(' ', "\u{a0}").into_bytes(),
        marked.clone().into_bytes(),
        utf16(&marked.replace('\n', "\r\n"), u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
    ] {
        assert_eq!(read(&bytes), Ok(whole()));
    }
    // Without its mark, UTF-16 is not guessed at.
    assert_eq!(format!("{:?}", read(&utf16(MANUAL, u16::to_le_bytes))), "Err(NotText)");
}

#[test]
fn a_lost_block_and_lost_notes_come_from_the_twin() {
    let old = "```\nD0.f32 = spin(S0.f32)\n```\n\n#### **Notes**\n";
    let spin = edited_entry(old, "", "VOP1", "V_SPIN_F32");
    assert_eq!(texts(&spin.pseudocode), ["D0.f32 = spin(S0.f32)"]);
    assert_eq!(spin.block_origin, BlockOrigin::Twin { format: "VOP3".into(), name: "V_SPIN_F32".into() });
    assert_eq!((spin.notes, spin.notes_origin), (vec!["Wobbles a little.".into()], NotesOrigin::Twin));
    assert_eq!(spin.description, ["Spins once."]);
}

#[test]
fn notes_are_found_without_their_heading_and_missed_with_it() {
    let knit = edited_entry("S1.u32)`\n", "S1.u32)`\n\nDrops stitches.\n", "SOP2", "S_KNIT_B32");
    assert_eq!((knit.description, knit.notes), (vec!["Knits a row.".into()], vec!["Drops stitches.".into()]));
    let knit = edited_entry("S1.u32)`\n", "S1.u32)`\n\n# Notes\n", "SOP2", "S_KNIT_B32");
    assert_eq!(knit.notes_origin, NotesOrigin::Lost);
}

#[test]
fn examples_that_ran_into_one_paragraph_are_parted() {
    let new = "S1.u32)`\n\nS\\_KNIT\\_B32(1, 2) ⇒ 3 S\\_KNIT\\_B32(4, 5) ⇒ 0x9\n";
    let knit = edited_entry("S1.u32)`\n", new, "SOP2", "S_KNIT_B32");
    assert_eq!(texts(&knit.examples), ["S_KNIT_B32(1, 2) => 3", "S_KNIT_B32(4, 5) => 0x9"]);
}

#[test]
fn a_heading_that_became_code_is_restored_or_dropped_as_a_repeat() {
    let heading = r"#### **S\_KNIT\_B32 1**";
    let knit = edited_entry(heading, "```\nS_KNIT_B32   1\n```", "SOP2", "S_KNIT_B32");
    assert_eq!((knit.heading_origin, knit.pseudocode.len()), (HeadingOrigin::Restored, 1));

    let manual = edited(heading, &format!("```\nS_KNIT_B32 1\n```\n\n`D0.u32 = 1U`\n\n{heading}")).unwrap();
    assert_eq!(manual.instructions.len(), 5);
    assert_eq!(manual.instructions[0].listings.len(), 1);
    assert_eq!(manual.instructions[1].pseudocode_text(), "D0.u32 = knit(S0.u32, S1.u32)");

    // The same name and number in another section is no repeat.
    let spin = edited_entry(r"#### **V\_SPIN\_F32 7**", r"V\_SPIN\_F32 7", "VOP1", "V_SPIN_F32");
    assert_eq!(spin.heading_origin, HeadingOrigin::Restored);
}

#[test]
fn prose_in_a_fence_is_no_pseudocode() {
    let rest = edited_entry("Puts the needles down.", "```\nRest until N <= 3.\n```", "SOP2", "S_REST");
    assert_eq!((rest.description, rest.pseudocode), (vec!["Rest until N <= 3.".into()], vec![]));
}

#[test]
fn a_block_that_partly_became_prose_does_not_pass_as_whole() {
    let knit = edited_entry("Knits a row.", "if SCC then D0.u32 = 0U else", "SOP2", "S_KNIT_B32");
    assert_eq!((knit.block_origin, knit.pseudocode), (BlockOrigin::Lost, vec![]));
    let knit = edited_entry("Knits a row.", ";", "SOP2", "S_KNIT_B32");
    assert_eq!(
        (knit.pseudocode_text(), knit.block_origin),
        (";\nD0.u32 = knit(S0.u32, S1.u32)".into(), BlockOrigin::Mended)
    );
}

#[test]
fn a_lost_heading_is_an_error() {
    let missing = |what: &str| Err(ReadError::Missing(what.into()));
    assert_eq!(edited(r"#### **S\_KNIT\_B32 1**", ""), missing("an entry of S_KNIT_B32 with opcode 1"));
    assert_eq!(edited(r"#### **V\_SPIN\_F32 7**", ""), missing("an entry of V_SPIN_F32 with opcode 7"));
}

#[test]
fn a_mangled_table_is_an_error_at_its_line() {
    for (old, new, problem) in [
        ("| 3 | S_REST |", "| 3 S_REST | |", "`3 S_REST` in the SOP2 opcode table is no number and name"),
        ("| OP | 29:23 |", "| OP 29:23 | |", "the row `OP 29:23` of the SOP2 field table has no name, bits and text"),
        ("11-12 13", "11-12", "SRC0 lists 3 operand codes and 4 meanings"),
    ] {
        assert_eq!(edited(old, new), Err(ReadError::Malformed { position: line_of(old), problem: problem.into() }));
    }
}

#[test]
fn foreign_files_are_refused() {
    assert_eq!(read(b""), Err(ReadError::NotAManual));
    assert_eq!(read(b"# Shopping\n\n- yarn\n"), Err(ReadError::NotAManual));
    assert_eq!(read(b"\x7fELF\x02\x01\x01\0\0\xff"), Err(ReadError::NotText));
    assert_eq!(edited("RDNA4", "RDNA 9"), Err(ReadError::UnsupportedArch("RDNA 9".into())));
}

#[test]
fn a_file_cut_before_its_last_entry_is_refused() {
    let last_heading = MANUAL.rfind("7**").unwrap();
    for end in 0..last_heading {
        let error = read(&MANUAL.as_bytes()[..end]).unwrap_err();
        let expected = matches!(
            error,
            ReadError::NotAManual | ReadError::Missing(_) | ReadError::CutShort(_) | ReadError::Malformed { .. }
        );
        assert!(expected, "cut at {end}: {error}");
    }
    let in_a_block = &MANUAL.as_bytes()[..MANUAL.find("endfor").unwrap()];
    assert_eq!(read(in_a_block), Err(ReadError::CutShort("a code block is not closed".into())));
}
