//! What a second side has lost.

use waveproof_program::hazards::{Regression, regression};
use waveproof_semantics::Arch::{self, Cdna3, Rdna3};

use super::functions;

#[track_caller]
fn lost(arch: Arch, first: &str, second: &str) -> String {
    let [first, second] = [first, second].map(|side| functions(arch, side).remove(0));
    match regression(arch.into(), [&first, &second]) {
        None => String::new(),
        Some(Regression::Finding(finding)) => finding.rule.name.into(),
        Some(Regression::Doubt(finding)) => format!("perhaps {}", finding.rule.name),
        Some(Regression::Overtaken { earlier, later: Some(later) }) => {
            format!("{} overtakes {}", later.index, earlier.index)
        }
        Some(Regression::Overtaken { earlier, later: None }) => format!("the end overtakes {}", earlier.index),
        Some(Regression::Inherited(wait)) => format!("wait {}", wait.index),
        Some(other) => panic!("{other:?}"),
    }
}

/// What is lost if the line in brackets is taken out.
#[track_caller]
fn without(arch: Arch, lines: &str) -> String {
    let (start, (line, end)) =
        lines.split_once('<').map(|(start, rest)| (start, rest.split_once('>').unwrap())).unwrap();
    assert_eq!(lost(arch, &format!("{start}{end}"), &format!("{start}{line}{end}")), "", "more waits are no loss");
    lost(arch, &format!("{start}{line}{end}"), &format!("{start}{end}"))
}

#[test]
fn a_wait_or_a_nop_that_is_needed() {
    assert_eq!(without(Rdna3, "ds_load_b32 v1, v0 | <s_waitcnt lgkmcnt(0)> | v_mov_b32 v2, v1"), "use-before-wait");
    assert_eq!(without(Cdna3, "v_rcp_f32 v0, v1 | <s_nop 0> | v_mov_b32 v2, v0"), "trans-result");
    assert_eq!(without(Cdna3, "v_rcp_f32 v0, v1 | <s_nop 0> | v_mov_b32 v2, v1"), "");
    assert_eq!(without(Rdna3, "ds_load_b32 v1, v0 | <s_waitcnt lgkmcnt(0)>"), "perhaps exit-before-wait");
    assert_eq!(without(Rdna3, "<s_waitcnt vmcnt(0)> | v_mov_b32 v2, v1"), "perhaps entry-before-wait");
}

#[test]
fn code_from_before_the_wait_pass_loses_nothing() {
    let first = "ds_read_b32 v1, v0 | v_add_f32 v2, v1, v1 | v_mov_b32 v3, v2";
    assert_eq!(lost(Cdna3, first, "ds_read_b32 v5, v0 | v_rcp_f32 v2, v5 | v_mov_b32 v3, v2"), "");
}

#[test]
fn one_missing_wait_does_not_excuse_another() {
    let sides = |waits: [&str; 2]| {
        format!(
            "ds_load_b32 v1, v0 | {} | v_mov_b32 v3, v1 | ds_load_b32 v2, v0 | {} | v_mov_b32 v4, v2",
            waits[0], waits[1]
        )
    };
    let wait = "s_waitcnt lgkmcnt(0)";
    assert_eq!(lost(Rdna3, &sides(["", wait]), &sides([wait, ""])), "use-before-wait");
    assert_eq!(lost(Rdna3, &sides(["", wait]), &sides(["", wait]).replace("v1", "v7")), "");
}

#[test]
fn a_hazard_in_finished_code_does_not_excuse_another() {
    let first = "ds_read_b32 v1, v0 | s_waitcnt 0 | v_rcp_f32 v2, v1 | v_mov_b32 v3, v2";
    assert_eq!(lost(Cdna3, first, &format!("{first} | v_readfirstlane_b32 s0, v3")), "valu-readlane");
}

#[test]
fn a_wait_for_what_came_before_a_snippet() {
    let first = "v_mov_b32 v5, 0 | s_waitcnt vmcnt(1) | v_mov_b32 v2, v1";
    assert_eq!(lost(Rdna3, first, "v_mov_b32 v5, 0 | v_mov_b32 v2, v1"), "wait 1");
    assert_eq!(lost(Rdna3, first, "v_mov_b32 v5, 0 | s_waitcnt vmcnt(2) | v_mov_b32 v2, v1"), "wait 1");
    assert_eq!(lost(Rdna3, first, "v_mov_b32 v5, 0 | v_mov_b32 v2, v1 | s_waitcnt vmcnt(1)"), "wait 1");
    assert_eq!(lost(Rdna3, first, "s_waitcnt vmcnt(0) | v_mov_b32 v2, v1 | v_mov_b32 v5, 0"), "");
    assert_eq!(without(Cdna3, "v_mov_b32 v4, 0 | <s_waitcnt lgkmcnt(0)> | s_barrier"), "wait 1");
}

#[test]
fn a_wait_may_go_with_the_load_that_it_was_for() {
    let (store, forwarded) = ("ds_store_b32 v0, v1", "ds_store_b32 v0, v1 | v_mov_b32 v2, v1");
    assert_eq!(lost(Rdna3, &format!("{store} | ds_load_b32 v2, v0 | s_waitcnt lgkmcnt(0)"), forwarded), "");
    let fenced = format!("{store} | s_waitcnt lgkmcnt(0) | ds_load_b32 v2, v0 | s_waitcnt lgkmcnt(0)");
    assert_eq!(lost(Rdna3, &fenced, forwarded), "the end overtakes 0");
}

#[test]
fn the_wait_of_a_fence() {
    let (store, stores) = ("global_store_b32 v0, v1, s[0:1]", "<s_waitcnt_vscnt null, 0>");
    assert_eq!(without(Rdna3, "ds_store_b32 v0, v1 | <s_waitcnt lgkmcnt(0)> | s_barrier | s_endpgm"), "1 overtakes 0");
    assert_eq!(without(Rdna3, &format!("{store} | {stores} | global_atomic_add_u32 v0, v2, s[2:3]")), "1 overtakes 0");
    assert_eq!(without(Rdna3, &format!("{store} | {stores} | ds_store_b32 v0, v2 | s_endpgm")), "1 overtakes 0");
    assert_eq!(without(Rdna3, &format!("{store} | {stores} | s_endpgm")), "");
    let publish = "buffer_wbl2 sc1 | <s_waitcnt vmcnt(0)> | global_store_dword v0, v1, s[0:1] sc1 | s_endpgm";
    assert_eq!(without(Cdna3, publish), "1 overtakes 0");
    let direct = "global_load_lds_dword v0, s[0:1] | <s_waitcnt vmcnt(0)> | ds_read_b32 v1, v2 | s_endpgm";
    assert_eq!(without(Cdna3, direct), "1 overtakes 0");
}
