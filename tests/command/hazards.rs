//! `waveproof hazards`, and what `equiv` makes of waits and coherence.

use serde_json::{Value, json};

use crate::{code_object, run, run_for_bytes};

const EARLY: &str = "ds_load_b32 v1, v0\nv_mov_b32 v2, v1 ; early\n";

#[test]
fn a_finding_has_both_instructions_the_rule_and_the_fix() {
    let folder = tempfile::tempdir().unwrap();
    let (code, output, _) = run(folder.path(), "hazards --arch gfx1100 --json", EARLY);
    let found = &serde_json::from_str::<Value>(&output).unwrap()["findings"][0];
    assert_eq!((code, &found["kind"], &found["registers"]), (1, &json!("wait"), &json!("v1")));
    assert_eq!((&found["first"]["line"], &found["second"]["text"]), (&json!(1), &json!("v_mov_b32 v2, v1")));
    assert_eq!((&found["fix"], found["path"].as_array().unwrap().len()), (&json!(["s_waitcnt lgkmcnt(0)"]), 1));
    let (code, mended, _) = run(folder.path(), "hazards --arch gfx1100 --fix", EARLY);
    assert_eq!((code, &mended), (0, &EARLY.replace("v_mov", "s_waitcnt lgkmcnt(0)\nv_mov")));
    assert_eq!(run(folder.path(), "hazards --arch gfx1100", &mended).0, 0);
}

#[test]
fn a_code_object_is_mended_as_assembly() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(run_for_bytes(folder.path(), "hazards", code_object(0)).0, 1);
    let (code, mended, errors) = run_for_bytes(folder.path(), "hazards --fix", code_object(0));
    assert_eq!(code, 0, "{errors}");
    assert!(String::from_utf8_lossy(&mended).contains("s_waitcnt lgkmcnt(0)"));
    assert_eq!(run_for_bytes(folder.path(), "hazards --arch rdna3", mended).0, 0);
}

#[test]
fn bad_input_is_named() {
    let (folder, object) = (tempfile::tempdir().unwrap(), code_object(0));
    for (arguments, input, cause) in [
        ("hazards", EARLY.as_bytes(), "--arch is needed"),
        ("hazards --arch gfx942 --wave 32", b"s_nop 0", "cdna3 has no wave32"),
        ("hazards --arch gfx942", b"s_nop 0\nv_frob v0", "<stdin>:2:1: "),
        ("hazards --arch gfx942", b"; nothing", "it has no code"),
        ("hazards --arch gfx942", &object, "it is for rdna3, not cdna3"),
    ] {
        let (code, _, errors) = run_for_bytes(folder.path(), arguments, input);
        assert!(code == 2 && errors.contains(cause), "{arguments}: {code}, {errors}");
    }
    let (code, output, _) = run(folder.path(), "hazards --arch gfx1100", "s_nop 0\n.long 0xffffffff\ns_endpgm");
    assert!(code == 3 && output.contains("not checked: line 1"), "{output}");
}

/// The exit code and the output of `equiv` on RDNA3, for sides with `|` between their lines.
fn equiv(flags: &str, first: &str, second: &str) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, lines) in [("a.s", first), ("b.s", second)] {
        std::fs::write(folder.path().join(name), lines.replace('|', "\n")).unwrap();
    }
    let (code, output, errors) = run(folder.path(), &format!("equiv a.s b.s --arch gfx1100 --wave 32{flags}"), "");
    (code, output + &errors)
}

/// Checks that the second side is refused for a cause, and that the flag lets it through.
#[track_caller]
fn is_refused(expected: i32, cause: &str, first: &str, second: &str) {
    let (code, output) = equiv("", first, second);
    assert!(code == expected && output.contains(cause) && output.contains("--ignore-hazards"), "{code}: {output}");
    let (code, output) = equiv(" --ignore-hazards", first, second);
    assert!(code == 0 && output.contains("hazards and coherence do not matter"), "{code}: {output}");
}

#[test]
fn a_side_that_has_lost_a_wait_is_not_proved() {
    let waits = "ds_load_b32 v1, v0 | s_waitcnt lgkmcnt(0) | v_add_nc_u32 v2, v1, v1";
    is_refused(1, "lacks `s_waitcnt lgkmcnt(0)` before", waits, "ds_load_b32 v1, v0 | v_add_nc_u32 v2, v1, v1");
    let fence = "ds_store_b32 v0, v1 | s_waitcnt lgkmcnt(0) | s_barrier";
    is_refused(3, "as a fence would", fence, "ds_store_b32 v0, v1 | s_barrier");
    let early = ["v_add_nc_u32 v2, v1, v1", "v_lshlrev_b32 v2, 1, v1"].map(|it| format!("ds_load_b32 v1, v0 | {it}"));
    assert_eq!(equiv("", &early[0], &early[1]).0, 0);
}

#[test]
fn a_side_that_has_lost_coherence_is_not_proved() {
    let (flag, data, wait) = ("global_load_b32 v1, v0, s[0:1] glc", "global_load_b32 v2, v0, s[2:3]", "s_waitcnt 0");
    let [plain, coherent] = [flag.replace(" glc", ""), flag.into()].map(|load| format!("{load} | {wait}"));
    is_refused(3, "drops, weakens, merges or moves", &coherent, &plain);
    assert_eq!(equiv("", &plain, &coherent).0, 0);
    let twice = format!("{coherent} | {}", coherent.replace("v1", "v2"));
    is_refused(3, "drops, weakens, merges or moves", &twice, &format!("{coherent} | v_mov_b32 v2, v1"));
    let acquire = format!("{coherent} | buffer_gl0_inv | {data} | {wait}");
    is_refused(3, "`buffer_gl0_inv`", &acquire, &acquire.replace("buffer_gl0_inv", ""));
    is_refused(3, "moved past", &acquire, &format!("{data} | {coherent} | buffer_gl0_inv | {wait}"));
    let other = "global_load_b32 v2, v0, s[0:1] offset:4 glc | s_waitcnt 0";
    is_refused(3, "another address", &format!("{coherent} | {other}"), &format!("{other} | {coherent}"));
}

#[test]
fn mir_is_not_held_to_wait_states() {
    let folder = tempfile::tempdir().unwrap();
    let (reciprocal, copy) = ("$vgpr1 = V_RCP_F32_e32 $vgpr0, implicit $mode", "$vgpr2 = V_MOV_B32_e32 $vgpr1");
    let other = "$vgpr3 = V_MOV_B32_e32 $vgpr0";
    for (name, lines) in [("a.mir", [reciprocal, other, copy]), ("b.mir", [other, reciprocal, copy])] {
        let body = lines.map(|line| format!("    {line}, implicit $exec\n")).concat();
        let text =
            format!("---\nname: f\nbody: |\n  bb.0:\n{body}    S_ENDPGM 0, implicit $vgpr2, implicit $vgpr3\n...\n");
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let (code, output, errors) = run(folder.path(), "equiv a.mir b.mir --arch gfx942", "");
    assert_eq!(code, 0, "{output}{errors}");
}

#[test]
fn caches_and_critical_sections_keep_their_bounds() {
    is_refused(
        3,
        "another address, condition or effect",
        "s_barrier | buffer_gl0_inv | s_endpgm",
        "buffer_gl0_inv | s_barrier | s_endpgm",
    );
    let (acquire, store) =
        ("global_load_b32 v2, v0, s[0:1] glc | s_waitcnt 0 | buffer_gl1_inv", "ds_store_b32 v0, v3 | s_waitcnt 0");
    is_refused(3, "a plain access may have moved", &format!("{acquire} | {store}"), &format!("{store} | {acquire}"));
    let (release, load) =
        ("global_atomic_add_u32 v0, v2, s[0:1] | s_waitcnt_vscnt null, 0", "ds_load_b32 v1, v0 | s_waitcnt 0");
    is_refused(3, "a plain access may have moved", &format!("{load} | {release}"), &format!("{release} | {load}"));
    let (invalidate, scalar) = ("s_dcache_inv | s_waitcnt 0", "s_load_b32 s4, s[0:1], 0 | s_waitcnt 0");
    is_refused(
        3,
        "a plain access may have moved",
        &format!("{invalidate} | {scalar}"),
        &format!("{scalar} | {invalidate}"),
    );
}
