//! The PDF reader on a made-up manual whose tables, blocks and paragraphs break across pages.

use waveproof_semantics::Arch;
use waveproof_spec_extract::manual::{BitRange, Position, SourceKind};
use waveproof_spec_extract::{ReadError, read};

use crate::texts;
use crate::typesetter::{FULL, LONG, Typesetter, manual};

#[test]
fn tables_run_across_pages() {
    let manual = read(&manual().finish()).unwrap();
    assert_eq!((manual.arch, &*manual.edition, manual.source), (Arch::Cdna3, "1-May-2031", SourceKind::Pdf));
    let [table] = &manual.formats[..] else { panic!("{:?}", manual.formats) };
    assert_eq!((&*table.name, table.encoding, table.position), ("VOP1", Some(5), Position::Page(5)));
    let fields: Vec<_> = table.fields.iter().map(|field| (&*field.name, field.bits[0])).collect();
    assert_eq!(fields, [("SRC0", BitRange { high: 8, low: 0 }), ("ENCODING", BitRange { high: 31, low: 29 })]);
    let codes: Vec<_> = manual.operand_codes.iter().map(|code| (code.codes.clone(), &*code.name)).collect();
    assert_eq!(codes, [(0..=9, "SGPR0 - SGPR9"), (10..=10, "WARP")]);
    let rows: Vec<_> = manual.opcodes.iter().map(|row| (&*row.format, row.opcode, &*row.name)).collect();
    assert_eq!(rows, [("VOP1", 4, "V_WEAVE_B32"), ("VOP1", 9, "V_REST")]);
}

#[test]
fn entries_run_across_pages() {
    let manual = read(&manual().finish()).unwrap();
    let [weave, rest] = &manual.instructions[..] else { panic!("{:?}", manual.instructions) };
    assert_eq!(
        (&*weave.format, &*weave.name, weave.opcode, weave.position),
        ("VOP1", "V_WEAVE_B32", 4, Position::Page(2))
    );
    assert_eq!(weave.description, ["Weaves two hand-spun strands into one."]);
    let joined = format!("{LONG} 1000000007U;");
    let expected = [
        "for row in 0 : 3 do",
        "    // Over, then under.",
        "    skip(row)",
        "endfor;",
        "",
        &joined,
        FULL,
        "D0.u32 = cloth",
    ];
    assert_eq!(texts(&weave.pseudocode), expected);
    assert_eq!((weave.pseudocode[5].position, weave.pseudocode[6].position), (Position::Page(2), Position::Page(3)));
    assert_eq!(weave.notes, ["skip() is slow.", "Frays at the edges."]);
    assert_eq!(texts(&weave.examples), ["V_WEAVE_B32(0x1) => 0x3"]);
    assert_eq!((texts(&rest.pseudocode), texts(&rest.listings.concat())), (vec![], vec!["v_rest 3 // a while"]));
}

#[test]
fn a_foreign_pdf_is_refused() {
    assert_eq!(
        read(&Typesetter::default().page().heading("Knitting for Beginners").finish()),
        Err(ReadError::NotAManual)
    );
    assert_eq!(read(&Typesetter::default().page().finish()), Err(ReadError::NotAManual));
    let title_only =
        Typesetter::default().page().heading("CDNA4 Instruction Set Architecture").prose("1-May-2031").finish();
    assert_eq!(read(&title_only), Err(ReadError::Missing("the chapter \"Microcode Formats\"".into())));
}

#[test]
fn a_damaged_pdf_is_refused() {
    let bytes = manual().finish();
    for end in 5..bytes.len() - "%%EOF".len() {
        assert_eq!(read(&bytes[..end]), Err(ReadError::DamagedPdf("it has no end marker".into())), "cut at {end}");
    }
    assert!(matches!(read(b"%PDF-1.4\nnothing\n%%EOF\n"), Err(ReadError::DamagedPdf(_))));

    let mut without_a_page = bytes.clone();
    let page = bytes.windows(6).position(|window| window == b"/Page/").unwrap();
    without_a_page[page..page + 6].copy_from_slice(b"/Pxxx/");
    assert_eq!(read(&without_a_page), Err(ReadError::DamagedPdf("6 of its 7 pages can be read".into())));

    let mut pdf = manual();
    pdf.draw("Tf", vec!["Absent".into(), 10.into()]);
    let problem = "page 7: text is set in a font that the page does not have";
    assert_eq!(read(&pdf.finish()), Err(ReadError::DamagedPdf(problem.into())));
}

#[test]
fn a_damaged_page_is_never_read_as_a_shorter_one() {
    let bytes = manual().finish();
    let whole = read(&bytes).unwrap();
    let starts = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b">>stream\n"));
    let mut refused = 0;
    for at in starts.flat_map(|start| [start + 30, start + 90]) {
        let mut damaged = bytes.clone();
        damaged[at..at + 8].fill(0xff);
        match read(&damaged) {
            Ok(manual) => assert_eq!(manual, whole, "damage at {at}"),
            Err(ReadError::DamagedPdf(_)) => refused += 1,
            Err(other) => panic!("damage at {at}: {other}"),
        }
    }
    assert!(refused >= 7, "{refused}");
}
