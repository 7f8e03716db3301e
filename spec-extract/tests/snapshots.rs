//! Extracts each architecture from its manual and compares the result with `snapshots/`.
//!
//! Review changes with `cargo insta review`, or accept them all with `INSTA_UPDATE=always`.

use std::path::Path;

use waveproof_semantics::Arch;
use waveproof_spec_extract::tables;

fn check(arch: Arch, file: &str) {
    let Some(data) = std::env::var_os("WAVEPROOF_DATA") else {
        return eprintln!("skipped: WAVEPROOF_DATA is not set");
    };
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let bytes = std::fs::read(root.join(data).join("manuals").join(file)).expect("the manual");
    let manual = waveproof_spec_extract::read(&bytes).unwrap_or_else(|error| panic!("{file}: {error}"));
    let isa = tables::build(&manual).unwrap_or_else(|error| panic!("{file}: {error}"));
    assert_eq!(isa.arch(), arch);
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(root.join("snapshots").join(arch.name()));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| {
        for (name, text) in tables::render(&isa) {
            insta::assert_snapshot!(name.trim_end_matches(".snap"), text);
        }
    });
}

#[test]
fn rdna3() {
    check(Arch::Rdna3, "rdna3.pdf");
}

#[test]
fn rdna3_5() {
    check(Arch::Rdna35, "rdna3.5.pdf");
}

#[test]
fn rdna4() {
    check(Arch::Rdna4, "rdna4.md");
}

#[test]
fn cdna3() {
    check(Arch::Cdna3, "cdna3.md");
}

#[test]
fn cdna4() {
    check(Arch::Cdna4, "cdna4.md");
}
