//! Text as people really have it gives the same result as clean text.

use std::path::Path;

use waveproof::Arch;
use waveproof::assembly::assemble;
use waveproof::proofs::{Equivalence, Verdict};

use crate::{code_object, run};

/// The same text after each editor, shell or web page.
fn forms(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |order: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(order).collect();
    vec![
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("CR", text.replace('\n', "\r").into()),
        ("a byte-order mark", format!("\u{feff}{text}").into()),
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        ("no-break spaces", text.replace("  ", "\u{a0} ").replace(", ", ",\u{a0}").into()),
        ("no final newline", text.trim_end().into()),
    ]
}

/// Runs a command on the file `données`, which holds the text in each form and then each of the others.
#[track_caller]
fn all_give(folder: &Path, arguments: &str, (text, others): (&str, &[String]), wanted: &str) {
    let others = others.iter().map(|other| (other.as_str(), other.clone().into_bytes()));
    for (form, bytes) in forms(text).into_iter().chain(others) {
        std::fs::write(folder.join("données"), bytes).unwrap();
        let (code, output, errors) = run(folder, arguments, "");
        assert!(code == 0 && output.contains(wanted), "with {form}: {output}{errors}");
    }
}

#[test]
fn assembly() {
    let text = "again:\n  v_mov_b32 v1, v2\n  s_branch again\n";
    let others = [text.replace(' ', "\t"), text.to_uppercase(), text.replace('\n', " ; été, 速い\n")];
    all_give(
        tempfile::tempdir().unwrap().path(),
        "asm données --arch rdna3 --hex",
        (text, &others),
        "0203027e\nfeffa0bf\n",
    );
}

#[test]
fn rules() {
    let text = "rule double for rdna3 {\n  each N in 1..2\n  nan any\n  assume v2.u32 == $N && is_pow2(C)\n  \
        v_mul_lo_u32 %d, v2, C\n=>\n  v_lshlrev_b32 %d, ctz(C), v2\n}\n";
    let others = [text.replace(' ', "\t"), text.to_uppercase(), text.replace('\n', " // été, 速い\n")];
    all_give(
        tempfile::tempdir().unwrap().path(),
        "prove données --wave 32 --no-cache --json",
        (text, &others),
        r#""verdict": "proved""#,
    );
}

#[test]
fn launch_files() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.o"), code_object(0)).unwrap();
    std::fs::write(folder.path().join("résultat.bin"), 7u32.to_le_bytes()).unwrap();
    let text = "{\n  \"mcpu\": \"gfx1100\", \"comment\": \"été\",\n  \"grid\": [1], \"workgroup\": [1],\n  \
        \"args\": [{\"kind\": \"buffer\", \"type\": \"u32\", \"expected\": \"résultat.bin\"}]\n}\n";
    let others = [text.replace(' ', "\t"), text.to_uppercase().replace("RÉSULTAT.BIN", "résultat.bin")];
    all_give(folder.path(), "run k.o --launch données", (text, &others), "all 1 elements are as expected");
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn manuals() {
    let path = needs::data("manuals/cdna3.md");
    let text = std::fs::read_to_string(path).unwrap();
    let others = [text.replace("\n    ", "\n\t")];
    all_give(
        tempfile::tempdir().unwrap().path(),
        "extract données --check",
        (&text, &others),
        "the same as the built-in",
    );
}

#[test]
fn the_library_takes_the_same_text_and_points_into_it() {
    assert_eq!(assemble(Arch::Rdna3, "\u{feff}v_mov_b32\u{a0}v1,\u{a0}v2\r"), Ok(vec![0x02, 0x03, 0x02, 0x7e]));
    let text = "\u{feff}s_nop 0\r\n\u{a0}v_frob v0";
    let error = assemble(Arch::Rdna3, text).unwrap_err();
    assert_eq!((error.line, error.column, &text[error.span]), (2, 2, "v_frob"));
    let terms = Equivalence::new(Arch::Rdna3).live_out("s0,\u{a0}s2").assume("s2\u{a0}== 1");
    let report = terms.check("\u{feff}s_mov_b32\u{a0}s0, s2\r\n", "s_mov_b32 s0, 1").unwrap();
    assert!(matches!(report.verdict, Verdict::Proved(_)), "{report}");
}
