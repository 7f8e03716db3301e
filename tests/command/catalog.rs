//! `show`, `coverage`, `diff` and `extract` as scripts use them.

use std::path::Path;

use serde_json::Value;

fn waveproof(args: &[&str]) -> (i32, String) {
    let output = crate::waveproof(Path::new("."), args).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn diff(a: &str, b: &str, name: &str) -> (i32, Value) {
    let (code, text) = waveproof(&["diff", a, b, name, "--json", "--timeout", "60"]);
    (code, serde_json::from_str::<Value>(&text).expect(&text)["comparisons"][0].take())
}

#[test]
fn show_gives_the_encoding_and_the_meaning() {
    let (code, text) = waveproof(&["show", "V_ADD_F32", "--arch", "GFX1100"]);
    assert!(code == 0 && text.contains("vop2 opcode 3") && text.contains("fadd"), "{text}");
    let (code, text) = waveproof(&["show", "v_add_f32", "--arch", "gfx803"]);
    assert!(code == 2 && text.contains("gfx803"), "{text}");
}

#[test]
fn coverage_accounts_for_every_opcode() {
    let document: Value = serde_json::from_str(&waveproof(&["coverage", "--json"]).1).unwrap();
    assert_eq!(document.as_object().unwrap().len(), 12);
    for counts in document.as_object().unwrap().values() {
        let count = |key: &str| counts[key].as_u64().unwrap();
        assert_eq!(count("defined") + count("out_of_scope"), count("opcodes"));
        let backed = counts["by_evidence"].as_object().unwrap().values().map(|count| count.as_u64().unwrap());
        assert_eq!(backed.sum::<u64>(), count("defined"));
    }
}

#[test]
fn show_says_what_stands_behind_an_instruction() {
    for (name, arch, evidence) in [
        ("v_div_scale_f32", "rdna3", "a recording on a GPU"),
        ("v_div_scale_f32", "cdna4", "a second source"),
        ("s_quadmask_b64", "rdna3.5", "the manual alone"),
    ] {
        let (_, text) = waveproof(&["show", name, "--arch", arch]);
        assert!(text.contains(&format!("  evidence     {evidence}\n")), "{text}");
    }
}

#[test]
fn diff_tells_a_new_meaning_from_a_new_name() {
    let (code, minimum) = diff("rdna3", "rdna4", "v_min_f32");
    assert_eq!((code, &minimum["changed"][0]["new_name"]), (1, &"v_min_num_f32".into()));
    assert!(minimum["changed"][0]["counterexample"]["inputs"].to_string().contains("NaN"), "{minimum}");
    let (_, sum) = diff("rdna3", "rdna4", "s_add_u32");
    assert_eq!(sum["renamed"][0]["new_name"], "s_add_co_u32");
    assert_eq!([&sum["changed"], &sum["unknown"]], [&Value::Array(Vec::new()); 2]);
}

#[test]
fn diff_finds_an_edit_in_a_snapshot_folder() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("rdna3")).unwrap();
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("snapshots/rdna3").read_dir().unwrap().map(Result::unwrap) {
        let text = std::fs::read_to_string(entry.path()).unwrap().replace(" = xor ", " = or ");
        std::fs::write(folder.path().join("rdna3").join(entry.file_name()), text).unwrap();
    }
    let folder = folder.path().to_str().unwrap();
    assert_eq!(diff("rdna3", folder, "v_and_b32").0, 0);
    assert_eq!(diff("rdna3", folder, "v_xor_b32").1["changed"][0]["counterexample"]["place"], "v0");
}

#[test]
fn diff_follows_an_edit_through_calls_and_passes_over_the_rest() {
    let (code, text) = waveproof(&["diff", "rdna3", "snapshots/rdna3"]);
    assert_eq!((code, text.as_str()), (0, "rdna3 -> snapshots/rdna3: no difference\n"));

    let folder = tempfile::tempdir().unwrap();
    for part in ["rdna3", "library"] {
        std::fs::create_dir(folder.path().join(part)).unwrap();
        for entry in Path::new("snapshots").join(part).read_dir().unwrap().map(Result::unwrap) {
            let text = std::fs::read_to_string(entry.path()).unwrap();
            let text = text.replace("fn @to_u32 %0:b64 -> b32\n", "fn @to_u32 %0:b64 -> b32\n  return 0:b32\n");
            let text = if entry.file_name() == "vop2.snap" { text.replace("add %0, %1", "add %1, %0") } else { text };
            std::fs::write(folder.path().join(part).join(entry.file_name()), text).unwrap();
        }
    }
    // Only `clamp` reaches that helper, through the function that saturates.
    let (code, found) = diff("rdna3", folder.path().to_str().unwrap(), "v_add_nc_u32");
    let changed = found["changed"][0]["instruction"].as_str();
    assert!(code == 1 && changed.is_some_and(|instruction| instruction.ends_with(" clamp")), "{found:#}");
    // The short encoding has no `clamp`, and its sum has only been turned round.
    assert_eq!(found["restated"][0]["from"], "vop2 37");
}

#[test]
fn extract_refuses_what_is_no_manual() {
    let (code, text) = waveproof(&["extract", concat!(env!("CARGO_MANIFEST_DIR"), "/LICENSE-MIT"), "--check"]);
    assert!(code == 2 && text.contains("LICENSE-MIT") && text.contains("not one of AMD"), "{text}");
}

/// The manuals disagree on it, so neither answer may be proved.
#[test]
fn scc_after_a_tied_maximum_is_in_doubt() {
    let folder = tempfile::tempdir().unwrap();
    let [before, after] = ["before.s", "after.s"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    std::fs::write(&before, "s_max_u32 s0, s1, s2").unwrap();
    std::fs::write(&after, "s_cmp_gt_u32 s1, s2\ns_cselect_b32 s0, s1, s2").unwrap();
    assert_eq!(waveproof(&["equiv", &before, &after, "--arch", "rdna3"]).0, 3);
    assert_eq!(waveproof(&["equiv", &before, &after, "--arch", "rdna3", "--live-out", "s0"]).0, 0);
}
