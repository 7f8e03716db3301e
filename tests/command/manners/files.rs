//! Users' files: none is lost, and one that is replaced stays what it was in every other way.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use tempfile::TempDir;

use crate::{code_object, run};

const RULE: &str = "rule swap {\ns_and_b32 %d, %a, %b\n=>\ns_and_b32 %d, %b, %a\n}\n";
/// `s_endpgm` on RDNA3, as `llvm-mc` has it.
const END: [u8; 4] = [0, 0, 0xb0, 0xbf];

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }
    folder
}

/// Each file's name and bytes.
fn contents(folder: &Path) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.filter(|it| it.file_type().is_file()).map(|it| (it.path().into(), fs::read(it.path()).unwrap())).collect()
}

#[track_caller]
fn assert_refused(folder: &TempDir, line: &str, cause: &str) {
    let before = contents(folder.path());
    let (code, output, errors) = run(folder.path(), line, "");
    assert!(code == 2 && output.is_empty() && errors.contains(cause), "{line}: {code} {output} {errors}");
    assert_eq!(contents(folder.path()), before, "{line}");
}

#[track_caller]
fn succeeds(folder: &TempDir, line: &str) -> String {
    let (code, output, errors) = run(folder.path(), line, "");
    assert_eq!(code, 0, "{line}: {output} {errors}");
    output
}

fn launching(buffer: &str) -> TempDir {
    let launch =
        format!(r#"{{"grid": [1], "workgroup": [1], "args": [{{"kind": "buffer", "type": "u32", {buffer}}}]}}"#);
    let folder = folder(&[("launch.json", &launch), ("out/arg0.bin", "1234")]);
    fs::write(folder.path().join("k.o"), code_object(0)).unwrap();
    folder
}

#[test]
fn no_output_replaces_an_input_or_a_strangers_file() {
    let files =
        [("a.s", "s_endpgm"), ("b.s", "s_nop 0"), ("a.rules", RULE), ("text", RULE), ("site/index.html", "<p>Mine")];
    let here = folder(&files);
    symlink("a.s", here.path().join("soft")).unwrap();
    fs::hard_link(here.path().join("a.s"), here.path().join("hard")).unwrap();
    for name in ["./a.s", "soft", "hard"] {
        assert_refused(&here, &format!("asm a.s --arch rdna3 -o {name}"), "also this command's input");
    }
    assert_refused(&here, "asm --arch rdna3 -o a.s b.s", "named like assembly");
    assert_refused(&here, "prove --junit a.rules text", "named like rules");
    assert_refused(&here, "prove text --junit text", "is not a JUnit file");
    assert_refused(&here, "prove text --junit nowhere/out.xml", "cannot write nowhere/out.xml");
    assert_refused(&here, "report --no-rules --no-diffs --arch rdna3 --only s_nop --out site", "is not a report");
    for key in ["input", "expected"] {
        let here = launching(&format!(r#""{key}": "out/arg0.bin""#));
        assert_refused(&here, "run k.o --launch launch.json --out out", "also this command's input");
    }
}

#[test]
fn a_replaced_file_keeps_its_mode_and_its_links() {
    let here = folder(&[("a.s", "s_endpgm"), ("private", "old"), ("first", "old")]);
    let path = |name: &str| here.path().join(name);
    fs::set_permissions(path("private"), fs::Permissions::from_mode(0o600)).unwrap();
    fs::hard_link(path("first"), path("second")).and_then(|()| symlink("missing", path("dangling"))).unwrap();
    for (name, seen) in [("private", "private"), ("first", "second"), ("dangling", "missing")] {
        succeeds(&here, &format!("asm a.s --arch rdna3 -o {name}"));
        assert_eq!(fs::read(path(seen)).unwrap(), END, "{name}");
    }
    assert_eq!(path("private").metadata().unwrap().mode() & 0o777, 0o600);
    assert!(path("dangling").is_symlink() && contents(here.path()).len() == 5);
}

#[test]
fn a_run_that_fails_leaves_no_earlier_pass() {
    let here = folder(&[("a.rules", RULE), ("bad.rules", "rule {")]);
    let errors = || {
        let text = fs::read_to_string(here.path().join("out.xml")).unwrap();
        roxmltree::Document::parse(&text).unwrap().root_element().attribute("errors").unwrap().to_owned()
    };
    succeeds(&here, "prove a.rules --arch cdna3 --junit out.xml");
    assert_eq!(errors(), "0");
    assert_eq!(run(here.path(), "prove bad.rules --junit out.xml", "").0, 2);
    assert_eq!(errors(), "1");
}

#[test]
fn buffers_are_written_all_or_not_at_all() {
    let here = launching(r#""bytes": 4"#);
    let two = r#"{"grid": [1], "workgroup": [1], "args": [{"kind": "struct", "fields": [{"kind": "buffer", "type": "u32", "bytes": 4}, {"kind": "buffer", "type": "u32", "bytes": 4}]}]}"#;
    fs::write(here.path().join("two.json"), two)
        .and_then(|()| fs::create_dir(here.path().join("out/arg0.1.bin")))
        .unwrap();
    assert_refused(&here, "run k.o --launch two.json --out out", "arg0.1.bin: it is a folder");
    succeeds(&here, "run k.o --launch launch.json --out out");
    assert_eq!(fs::read(here.path().join("out/arg0.bin")).unwrap(), 7u32.to_le_bytes());
}

#[test]
fn scripts_of_functions_with_like_names_are_all_kept() {
    let side = |code: &str| {
        ["a.b", "a_b"].map(|name| format!(".type {name},@function\n{name}:\n{code}\ns_setpc_b64 s[30:31]\n")).concat()
    };
    let here = folder(&[("a.s", &side("v_and_b32 v0, v1, v2")), ("b.s", &side("v_and_b32 v0, v2, v1"))]);
    succeeds(&here, "equiv a.s b.s --arch gfx1100 --wave 32 --live-out v0 --emit-smt smt");
    let questions =
        contents(&here.path().join("smt")).into_iter().filter(|(name, _)| name.to_string_lossy().contains("question"));
    assert_eq!(questions.count(), 2);
}

#[test]
fn an_oversized_file_is_refused_by_its_size() {
    let here = folder(&[]);
    fs::File::create(here.path().join("big.s")).unwrap().set_len(1 << 36).unwrap();
    let (code, _, errors) = run(here.path(), "asm big.s --arch rdna3 --hex", "");
    assert!(code == 2 && errors.contains("larger than the limit of 1 GiB"), "{errors}");
}

#[test]
fn no_rule_is_passed_over() {
    let narrow = RULE.replace("swap", "narrow for cdna3");
    let here = folder(&[("rules/A.RULES", RULE), ("elsewhere/b.rules", &narrow)]);
    symlink("../elsewhere", here.path().join("rules/linked"))
        .and_then(|()| symlink(".", here.path().join("rules/loop")))
        .unwrap();
    assert!(succeeds(&here, "prove rules --arch cdna3 --no-cache").contains("of 2 rules: 2 proved"));
    assert_refused(&here, "prove rules --only swap --only nope", "no rule matches --only nope");
    assert_refused(&here, "prove elsewhere --arch rdna3 --shard 1/2 --no-cache", "no rule applies");
    succeeds(&here, "prove elsewhere --arch cdna3 --shard 2/2 --no-cache");
}
