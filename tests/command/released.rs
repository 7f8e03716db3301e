//! What users stored with a release must open, whole, in every later one.
//!
//! `tests/released/` has each format as it was released. Add to it, and change nothing in it.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use waveproof::{Arch, Target};
use waveproof_rewrites::rules::{self, Applied};
use waveproof_semantics::isa::text;
use waveproof_semantics::{Library, Semantics};

use crate::{code_object, ends_with, run};

const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released");

/// The rule library and the snapshots of the release that brought version 1 of their formats.
fn version_1() -> TempDir {
    let folder = TempDir::new().unwrap();
    ends_with(0, Command::new("tar").arg("-xzf").arg(format!("{RELEASED}/version-1.tar.gz")).current_dir(&folder));
    folder
}

/// The name and the text of each file with an extension.
fn texts(folder: &Path, extension: &str) -> Vec<(String, String)> {
    let names = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let read = |name: String| (name.clone(), std::fs::read_to_string(folder.join(name)).unwrap());
    names.filter(|name| name.ends_with(extension)).map(read).collect()
}

#[test]
fn every_rule_still_applies_somewhere() {
    let files = texts(&version_1().path().join("proofs/rules"), ".rules");
    let all = Vec::from_iter(files.iter().flat_map(|(name, text)| rules::parse(name, text).unwrap()));
    assert_eq!(all.len(), files.iter().flat_map(|(_, text)| text.lines()).filter(|it| it.starts_with("rule ")).count());
    assert!(all.len() > 300);
    for rule in all {
        for variant in rule.variants().iter().filter(|variant| !variant.is_optional()) {
            let applies = |target| matches!(rule.instantiate(variant, target).unwrap(), Applied::Instance(_));
            assert!(Target::all().any(applies), "{} [{}]", rule.name, variant.label);
        }
    }
}

#[test]
fn every_snapshot_still_has_its_meanings() {
    let folder = version_1();
    let snapshots = |name: &str| texts(&folder.path().join("snapshots").join(name), ".snap");
    let library = Library::parse(snapshots(Library::FOLDER).iter().map(|(_, text)| text.as_str())).unwrap();
    for name in ["rdna3", "rdna3.5", "rdna4", "cdna3", "cdna4"] {
        let (arch, files) = (name.parse::<Arch>().unwrap(), snapshots(name));
        let isa = text::parse(arch, files.iter().map(|(name, text)| (name.as_str(), text.as_str()))).unwrap();
        let semantics = Semantics::new(&isa, &library);
        assert!(isa.opcodes().len() > 1000);
        isa.opcodes().for_each(|(id, opcode)| assert!(semantics.meaning(id).is_ok(), "{name}: {}", opcode.name));
    }
    // Version 1 tells CDNA3's 8-bit floats from CDNA4's by the number of the architecture.
    let diff = |sides: &str| run(folder.path(), &format!("diff {sides} v_cvt_pk_f32_fp8 --timeout 300"), "");
    let (code, output, _) = diff("snapshots/cdna3 snapshots/cdna4");
    assert!(code == 1 && output.contains("Meanings changed"), "{output}");
    let (_, output, _) = diff("snapshots/cdna3 cdna3");
    assert!(output.contains(" -> cdna3") && !output.contains("Meanings"), "{output}");
}

#[test]
fn a_launch_file_with_every_key_still_runs() {
    let folder = TempDir::new().unwrap();
    std::fs::copy(format!("{RELEASED}/launch-1.json"), folder.path().join("launch.json")).unwrap();
    let b = waveproof::builder::rdna3::Builder::new();
    b.s_endpgm();
    let takes_anything = b.finish().unwrap().elf(&waveproof::builder::amd::Kernel::new("store"));
    for (name, bytes) in [("k.o", takes_anything), ("one.o", code_object(0)), ("x.bin", vec![0; 8])] {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let (code, output, errors) = run(folder.path(), "run k.o --launch launch.json", "");
    assert_eq!((code, errors.as_str()), (0, ""), "{output}");
    assert!(output.contains("2 workgroups") && output.contains("arg0: all 2 elements are as expected"), "{output}");
    let (_, _, errors) = run(folder.path(), "run one.o --launch launch.json", "");
    assert!(errors.contains("takes 1 arguments, and 5 were given"), "{errors}");
}
