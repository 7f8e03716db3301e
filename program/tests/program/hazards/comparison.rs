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

#[test]
fn a_fence_also_covers_the_stores_of_a_caller() {
    let unlock = "global_load_b32 v2, v[0:1], off | s_waitcnt vmcnt(0) | <s_waitcnt_vscnt null, 0> |
        global_store_b32 v[0:1], v2, off | s_endpgm";
    assert_eq!(without(Rdna3, unlock), "wait 2");
}

#[test]
fn a_flat_store_needs_the_wait_on_each_of_its_counters() {
    assert_eq!(
        without(Cdna3, "flat_store_dword v[0:1], v2 | <s_waitcnt lgkmcnt(0)> | s_barrier | s_endpgm"),
        "1 overtakes 0"
    );
    let volatile = "flat_store_dword v[0:1], v2 sc0 sc1 | <s_waitcnt vmcnt(0)> | ds_write_b32 v3, v2 | s_endpgm";
    assert_eq!(without(Cdna3, volatile), "1 overtakes 0");
}

#[test]
fn a_message_and_each_read_of_lds_may_rest_on_a_wait() {
    let message =
        "global_store_dword v0, v1, s[0:1] | <s_waitcnt vmcnt(0)> | s_sendmsg sendmsg(MSG_INTERRUPT) | s_endpgm";
    assert_eq!(without(Cdna3, message), "1 overtakes 0");
    let buffers =
        "global_load_lds_dword v0, s[0:1] | ds_read_b32 v2, v3 | <s_waitcnt vmcnt(0)> | ds_read_b32 v4, v5 | s_endpgm";
    assert_eq!(without(Cdna3, buffers), "1 overtakes 0");
}

#[test]
fn a_barrier_keeps_its_wait_however_the_code_is_arranged() {
    let (write, wait, end) = ("ds_write_b32 v0, v1", "s_waitcnt lgkmcnt(0)", "s_barrier | s_endpgm");
    let (one, other) = ("ds_read_b32 v1, v0", "ds_read_b32 v2, v3");
    let forked = |branch| format!("{write} | {branch} x | {wait} | {end} | x: | {end}");
    for (first, second, expected) in [
        (
            format!("ds_write_b64 v0, v[2:3] | {wait} | {end}"),
            format!("{write} | {write} offset:4 | s_waitcnt lgkmcnt(1) | {end}"),
            "3 overtakes 1",
        ),
        (format!("{one} | {wait} | {other} | {end}"), format!("{other} | {wait} | {one} | {end}"), "3 overtakes 2"),
        (format!("{write} | {wait} | {end}"), forked("s_cbranch_scc1"), "5 overtakes 0"),
        (forked("s_cbranch_scc0"), forked("s_cbranch_scc1"), "5 overtakes 0"),
    ] {
        assert_eq!(lost(Cdna3, &first, &second), expected, "{second}");
    }
    let skipped = format!("{write} | s_cbranch_scc0 x | <{wait}> | x: | s_cbranch_scc0 y | s_barrier | y: | s_endpgm");
    assert_eq!(without(Cdna3, &skipped), "3 overtakes 0");
}

#[test]
fn a_finding_excuses_only_one_that_is_no_worse() {
    let product = "v_mfma_f32_32x32x8_f16 v[0:15], v[16:17], v[18:19], v[0:15]";
    assert_eq!(without(Cdna3, &format!("{product} | <s_nop 7> | s_nop 1 | v_mov_b32 v20, v0")), "matrix-result");
    let loads =
        |a, b| format!("global_load_dword v{a}, v0, s[0:1] | global_load_dword v{b}, v0, s[0:1] | s_waitcnt vmcnt(1)");
    assert_eq!(lost(Cdna3, &loads(1, 2), &loads(2, 1)), "perhaps exit-before-wait");
}
