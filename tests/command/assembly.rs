//! The `asm`, `disasm` and `roundtrip` commands, as a script sees them.

use std::path::Path;

use serde_json::{Value, json};

/// The exit code, standard output and standard error.
fn run(arguments: &str, input: impl AsRef<[u8]>) -> (i32, Vec<u8>, String) {
    crate::run_for_bytes(Path::new("."), arguments, input)
}

fn text(arguments: &str, input: &str) -> (i32, String) {
    let (code, output, _) = run(arguments, input);
    (code, String::from_utf8(output).unwrap())
}

#[test]
fn text_and_hex_go_both_ways() {
    let source = "\u{feff}loop: v_mov_b32 v1, v2 ; copy\r\n\r\ns_branch loop\r\n";
    assert_eq!(text("asm --arch GFX1100 --hex", source), (0, "0203027e\nfeffa0bf\n".into()));
    let listing = "v_mov_b32_e32 v1, v2\ns_branch 65534\n";
    assert_eq!(text("disasm - --arch rdna3 --hex", "0203027e\n[0xfe,0xff,0xa0,0xbf]\n"), (0, listing.into()));
    let (_, bytes, _) = run("asm --arch rdna3", source);
    assert_eq!(run("disasm --arch rdna3", bytes), (0, listing.into(), String::new()));
}

#[test]
fn keep_going_answers_each_instruction_with_one_line() {
    let source = "s_nop 0\nv_frob v0\n// nothing\n.p2align 4\ns_branch nowhere\ns_endpgm\n";
    assert_eq!(text("asm --arch rdna3 --hex --keep-going", source), (2, "000080bf\nerror\nerror\n0000b0bf\n".into()));
    let hex = "000080bf\nffffffff\nff0080be\n000080bf000080bf\nxyz\n\n0000b0bf";
    let expected = "s_nop 0\nerror\nerror\nerror\nerror\ns_endpgm\n";
    assert_eq!(text("disasm --arch rdna3 --hex --keep-going", hex), (2, expected.into()));
}

#[test]
fn an_error_leaves_the_output_file_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "earlier").unwrap();
    let (code, _, errors) = run(&format!("asm --arch cdna3 -o {}", file.path().display()), "v_add_f32 v0, s1, s2");
    assert_eq!((code, std::fs::read_to_string(&file).unwrap()), (2, "earlier".into()));
    assert!(errors.starts_with("<stdin>:1:19: error: constant bus limit"), "{errors}");
}

#[test]
fn undecodable_bytes_are_marked_and_assemble_again() {
    let bytes = [0xff, 0xff, 0xff, 0xff, 0, 0, 0x80, 0xbf, 1];
    let (code, listing, errors) = run("disasm --arch rdna4", bytes);
    assert_eq!(code, 2);
    assert!(errors.contains("cannot decode 2 dwords, the first at 0x0"), "{errors}");
    assert_eq!(run("asm --arch rdna4", listing).1, bytes);
}

#[test]
fn disasm_needs_an_architecture_or_a_sound_elf_file() {
    assert_eq!(run("disasm", [0; 4]), (2, vec![], "error: --arch is needed unless the input is an ELF file\n".into()));
    let (code, _, errors) = run("disasm", b"\x7fELF\x02\x01");
    assert!(code == 2 && errors.contains("the code object is damaged"), "{errors}");
}

#[test]
fn json_has_instructions_and_errors() {
    let (code, output) = text("asm --arch rdna3 --json", "s_nop 0\ns_nop");
    let document: Value = serde_json::from_str(&output).unwrap();
    assert_eq!(code, 2);
    assert_eq!(document["instructions"], json!([{"line": 1, "offset": 0, "hex": "000080bf", "text": "s_nop 0"}]));
    assert_eq!(document["errors"], json!([{"line": 2, "message": "too few operands"}]));
}

#[test]
fn roundtrip_reports_each_obligation_and_the_ignored_bits() {
    let (code, output) = text("roundtrip --arch cdna3 --json", "");
    let document: Value = serde_json::from_str(&output).unwrap();
    assert_eq!(code, 0);
    let unique = json!({"property": "unique", "subject": "vop2 sdwa", "verdict": "proved", "detail": null});
    assert!(document["results"].as_array().unwrap().contains(&unique));
    assert_eq!(document["ignored_bits"]["vop2 sdwa"], json!(["54", "62"]));
}
