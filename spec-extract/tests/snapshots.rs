//! Lowers our own files, and extracts each architecture from its manual, and compares the results with `snapshots/`.
//!
//! Review changes with `cargo insta review`, or accept them all with `INSTA_UPDATE=always`.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use waveproof_semantics::isa::Isa;
use waveproof_semantics::{Arch, Library};
use waveproof_spec_extract::meanings::{Sources, unsorted_notes};
use waveproof_spec_extract::{Manual, extract, read, tables};

static SOURCES: LazyLock<Sources> = LazyLock::new(|| Sources::builtin().unwrap_or_else(|error| panic!("{error}")));

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn manual(file: &str) -> Manual {
    read(&needs::bytes(&format!("manuals/{file}"))).unwrap_or_else(|error| panic!("{file}: {error}"))
}

fn extracted(manual: &Manual) -> Isa {
    extract(manual, &SOURCES).unwrap_or_else(|error| panic!("{}:\n{error}", manual.arch))
}

fn compare(folder: &str, files: Vec<(String, String)>) {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(root().join("snapshots").join(folder));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| {
        files.into_iter().for_each(|(name, text)| insta::assert_snapshot!(name.trim_end_matches(".snap"), text))
    });
}

fn check(arch: Arch, file: &str) {
    let manual = manual(file);
    assert_eq!((manual.arch, &*manual.edition), (arch, arch.row().edition));
    compare(arch.name(), tables::render(&extracted(&manual)));
}

#[test]
fn library() {
    compare(Library::FOLDER, SOURCES.render_library().unwrap_or_else(|error| panic!("{error}")));
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn rdna3() {
    check(Arch::Rdna3, "rdna3.pdf");
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn rdna3_5() {
    check(Arch::Rdna35, "rdna3.5.pdf");
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn rdna4() {
    check(Arch::Rdna4, "rdna4.md");
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn cdna3() {
    check(Arch::Cdna3, "cdna3.md");
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn cdna4() {
    check(Arch::Cdna4, "cdna4.md");
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn cdna5() {
    check(Arch::Cdna5, "cdna5.md");
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn those_with_untyped_pseudocode() {
    check(Arch::Gcn5, "vega.md");
    check(Arch::Gfx906, "vega7.md");
    check(Arch::Cdna1, "cdna1.md");
    check(Arch::Cdna2, "cdna2.md");
    check(Arch::Rdna1, "rdna1.md");
    check(Arch::Rdna2, "rdna2.md");
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn bifrost() {
    let bytes = needs::bytes("bifrost/ISA.xml");
    let description = waveproof_bifrost::xml::read(&bytes).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!((description.table.entries().len(), description.skipped), (362, Vec::new()));
    compare("bifrost", waveproof_bifrost::text::render(&description.table));
    assert!(&description.table == waveproof_bifrost::table(), "the snapshots lose something");
}

const MANUALS: [&str; 13] = [
    "rdna3.pdf",
    "rdna3.5.pdf",
    "rdna3.5.md",
    "rdna4.md",
    "cdna3.md",
    "cdna4.md",
    "cdna5.md",
    "vega.md",
    "vega7.md",
    "cdna1.md",
    "cdna2.md",
    "rdna1.md",
    "rdna2.md",
];

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn every_rule_and_pin_is_used_and_every_note_is_sorted() {
    let manuals = MANUALS.map(manual);
    let isas: Vec<Isa> = manuals.iter().map(extracted).collect();
    assert_eq!(SOURCES.unused(&manuals.iter().zip(&isas).collect::<Vec<_>>()), [""; 0]);
    assert_eq!(manuals.iter().flat_map(|manual| unsorted_notes(&SOURCES, manual)).collect::<Vec<_>>(), [""; 0]);
    // The two forms of one manual give the same meanings, but for saying which blocks were restored.
    for ((_, from_pdf), (_, from_markdown)) in isas[1].opcodes().zip(isas[2].opcodes()) {
        assert_eq!(from_pdf.body, from_markdown.body.replace("origin restored", "origin manual"), "{}", from_pdf.name);
    }
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn a_new_edition_of_a_replaced_block_fails_loudly() {
    let mut manual = manual("rdna4.md");
    for entry in manual.instructions.iter_mut().filter(|entry| entry.format == "VOP1") {
        match entry.name.as_str() {
            "V_RNDNE_F32" => entry.pseudocode[0].text.insert_str(0, "edited = 1; "),
            "V_NOT_B32" => entry.pseudocode[0].text = "D0.u32 = ~undefined".into(),
            _ => {}
        }
    }
    let error = extract(&manual, &SOURCES).unwrap_err().to_string();
    let [stale, wrong] = error.lines().collect::<Vec<_>>()[..] else { panic!("{error}") };
    assert!(stale.starts_with("floats.wp:") && stale.contains("the block of v_rndne_f32 (vop1) at line"), "{stale}");
    assert!(
        wrong.starts_with("line ") && wrong.ends_with("line 1 of its pseudocode: `undefined` is not defined"),
        "{wrong}"
    );
}

/// Our files with one text replaced.
fn edited(old: &str, new: &str) -> Sources {
    let files = Sources::builtin_files().into_iter().map(|(name, text)| (name, text.replace(old, new)));
    Sources::parse(files.collect()).unwrap_or_else(|error| panic!("{error}"))
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn an_erratum_that_matches_nothing_is_an_error() {
    let manual = manual("rdna4.md");
    let error = extract(&manual, &edited("for \"s_getpc_b64\"", "for \"s_getpc_b65\"")).unwrap_err().to_string();
    assert!(error.starts_with("control.wp:") && error.ends_with("this erratum matches nothing in rdna4"), "{error}");
}

#[test]
fn editing_a_helper_changes_a_line_of_one_snapshot() {
    let lines = |sources: &Sources| -> Vec<String> {
        sources.render_library().unwrap().iter().flat_map(|(_, text)| text.lines().map(str::to_owned)).collect()
    };
    let (before, after) = (lines(&SOURCES), lines(&edited("* 65535.0", "* 65536.0")));
    let changed: Vec<(&String, &String)> = before.iter().zip(&after).filter(|(old, new)| old != new).collect();
    assert_eq!(format!("{changed:?}"), r#"[("  %2:f64 = fmul %1, 65535.0:f64", "  %2:f64 = fmul %1, 65536.0:f64")]"#);
}

#[test]
fn the_list_of_errata_is_current() {
    let (path, page) = (root().join("docs/errata.md"), SOURCES.errata_page().unwrap_or_else(|error| panic!("{error}")));
    if std::env::var_os("INSTA_UPDATE").is_some_and(|mode| mode == "always") {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "docs/errata.md is stale; run this with INSTA_UPDATE=always"
    );
}
