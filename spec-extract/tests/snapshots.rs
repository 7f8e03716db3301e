//! Lowers our own files, and extracts each architecture from its manual, and compares the results with `snapshots/`.
//!
//! Review changes with `cargo insta review`, or accept them all with `INSTA_UPDATE=always`.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use waveproof_semantics::isa::Isa;
use waveproof_semantics::{Arch, Library};
use waveproof_spec_extract::meanings::Sources;
use waveproof_spec_extract::{Manual, extract, read, tables};

static SOURCES: LazyLock<Sources> = LazyLock::new(|| Sources::builtin().unwrap_or_else(|error| panic!("{error}")));

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn manual(file: &str) -> Option<Manual> {
    let Some(data) = std::env::var_os("WAVEPROOF_DATA") else {
        eprintln!("skipped: WAVEPROOF_DATA is not set");
        return None;
    };
    let bytes = std::fs::read(root().join(data).join("manuals").join(file)).expect("the manual");
    Some(read(&bytes).unwrap_or_else(|error| panic!("{file}: {error}")))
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
    let Some(manual) = manual(file) else { return };
    assert_eq!(manual.arch, arch);
    compare(arch.name(), tables::render(&extracted(&manual)));
}

#[test]
fn library() {
    compare(Library::FOLDER, SOURCES.render_library().unwrap_or_else(|error| panic!("{error}")));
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
