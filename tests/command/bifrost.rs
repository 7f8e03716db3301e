//! `extract`, `show` and `roundtrip` for Bifrost, as a script sees them.

use std::path::Path;

use serde_json::{Value, json};

const FIXTURE: &str = include_str!("../fixtures/made-up.xml");

/// The exit code, standard output and standard error.
fn run(folder: &Path, arguments: &str) -> (i32, String, String) {
    crate::run(folder, arguments, "")
}

/// The snapshots of a file without their headers and the warnings, or the error.
fn extract(xml: impl AsRef<[u8]>) -> Result<(String, String), String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("ISA.xml"), xml).unwrap();
    let (code, _, errors) = run(folder.path(), "extract ISA.xml --out out");
    assert_eq!((code == 0, code == 2), (folder.path().join("out").exists(), errors.starts_with("error")), "{errors}");
    let body = |unit| {
        let text = std::fs::read_to_string(folder.path().join(format!("out/bifrost/{unit}.snap"))).ok()?;
        Some(text.rsplit("---\n").next()?.to_owned())
    };
    body("fma").zip(body("add")).map(|(fma, add)| (fma + &add, errors.clone())).ok_or(errors)
}

#[test]
fn every_part_of_an_entry_is_extracted() {
    let expected = "\
*PICK.i32
  src at=0 allows=0xfb
  src at=3 allows=0xfb
  modifier flip0 size=1 at=6 default=none: none flip
  modifier flip1 size=1 at=7 default=none: none flip
  modifier side size=2: left right either
  swap 0 1 if side=right
    rewrite side right>left
  derived size=2 at=8
    1 if side=left | alias(side=either & flip0!=$flip1)
  encoding mask=0x7ff000 exact=0x123000
+FETCH
  attributes message=load staging=w=1
  modifier speed size=2 default=slow: slow - fast (faster)
  immediate slot size=5 at=0
  immediate hint size=16 pseudo
  encoding mask=0xfff00 exact=0x45600 if speed!=fast
    copy speed at=5
  encoding mask=0xfffe0 exact=0x45700 if speed=fast

+GATHER
  attributes pseudo=true variable_srcs=true
";
    assert_eq!(extract(FIXTURE), Ok((expected.into(), String::new())));
}

#[test]
fn a_bit_that_lists_no_values_is_a_flag() {
    let flag = r#"<mod name="loud" size="1"/><mod name="side""#;
    let (snapshots, _) = extract(FIXTURE.replace(r#"<mod name="side""#, flag)).unwrap();
    assert!(snapshots.contains("modifier loud size=1 default=none: none loud\n"), "{snapshots}");
}

#[test]
fn later_versions_and_other_ways_of_saving_give_the_same() {
    let later = FIXTURE
        .replace("name=\"*", "unit=\"fma\" name=\"")
        .replace("name=\"+F", "unit=\"add\" name=\"F")
        .replace("name=\"+G", "unit=\"NONE\" name=\"G");
    let saved = format!("\u{feff}<?xml version=\"1.0\"?>\n{}", FIXTURE.replace("<opt>", "<opt> <!-- a value -->\n"))
        .replace('\n', "\r\n");
    let utf16: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for xml in [later.as_bytes(), saved.as_bytes(), &utf16] {
        assert_eq!(extract(xml), extract(FIXTURE));
    }
    let (snapshots, warnings) =
        extract(FIXTURE.replace("<src start=\"0\"", "<note>New.</note><src colour=\"red\"")).unwrap();
    assert_eq!(snapshots, extract(FIXTURE).unwrap().0);
    assert!(
        warnings.contains("line 4: <note> in <ins> is not known") && warnings.contains("`colour` in <src>"),
        "{warnings}"
    );
}

#[test]
fn a_wrong_file_is_refused_with_its_line_and_the_cause() {
    let deep = format!("{}{}<reserved/>", "<or>".repeat(100_000), "</or>".repeat(100_000));
    for (old, new, message) in [
        ("</bifrost>", "", "the XML is cut short"),
        ("</swap>", "</swop>", "line 28: the XML is malformed"),
        ("bifrost>", "valhall>", "line 2: this is not Bifrost's ISA.xml: its root is <valhall>"),
        ("*PICK", "PICK", "line 3: PICK.i32 needs one unit"),
        ("start=\"6\"", "start=\"six\"", "line 6: `start` must be a number that fits, not `six`"),
        ("start=\"6\"", "start=\"23\"", "line 3: *PICK.i32: `flip0` at bit 23 does not fit in 23 bits"),
        ("#right", "#up", "line 3: *PICK.i32: `side` has no value `up`"),
        ("right=\"1\"", "right=\"2\"", "line 3: *PICK.i32: it swaps a source that it lacks"),
        ("0x45700", "0x45701", "line 31: +FETCH: 0x45701 under 0xfffe0 is no pattern of 20 bits"),
        ("+GATHER", "+FETCH", "line 49: +FETCH: it is defined twice"),
        ("<reserved/>", "<xor/>", "line 14: <xor> is not known in <derived>"),
        ("<reserved/>", &deep, "line 14: elements are nested more than 24 deep"),
    ] {
        let error = extract(FIXTURE.replace(old, new)).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn check_compares_with_the_built_in_table() {
    let (code, output, _) = run(Path::new("tests/fixtures"), "extract made-up.xml --check");
    assert!(code == 1 && output.contains("bifrost/fma.snap: `*PICK.i32` is new\n"), "{output}");
    assert!(output.ends_with("bifrost: 3 entries, 2 with an encoding, 365 differences\n"), "{output}");
}

#[test]
fn show_finds_each_unit_and_refuses_what_needs_semantics() {
    let here = Path::new(".");
    let document: Value = serde_json::from_str(&run(here, "show fadd.F32 --arch Bifrost --json").1).unwrap();
    let units: Value = document["instructions"].as_array().unwrap().iter().map(|entry| entry["unit"].clone()).collect();
    assert_eq!(
        (units, &document["instructions"][1]["encodings"][1]["exact"]),
        (json!(["fma", "add"]), &json!(0x75200))
    );
    assert!(run(here, "show *NOP --arch bifrost").1.contains("example 0x701963 is *NOP\n"));
    let unknown = "error: bifrost has no instruction `FMA.f64`; it has *FMA.f32, *FMA.v2f16\n";
    assert_eq!(run(here, "show FMA.f64 --arch bifrost"), (2, String::new(), unknown.into()));
    assert!(run(here, "show NOP --arch bifrost --dot").2.contains("Bifrost's table has none"));
}
