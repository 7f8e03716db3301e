//! Putting waits in, and taking them out.

use waveproof_encoding::codec;
use waveproof_program::hazards::{Assume, MendError, mend_text, retime, rework};
use waveproof_semantics::Arch::{self, Cdna3, Rdna3, Rdna4};

use super::{functions, text};

#[track_caller]
fn mends(arch: Arch, before: &str, after: &str) {
    assert_eq!(mend_text(arch.into(), &text(before), Assume::default()), Ok(text(after)));
}

fn reworked(arch: Arch, lines: &str) -> String {
    let slots = rework(arch.into(), &functions(arch, lines)[0], Assume::default(), |_| true).unwrap();
    Vec::from_iter(slots.iter().map(|slot| slot.placed.printed(codec(arch)))).join(" | ")
}

#[test]
fn comments_labels_and_layout_stay() {
    let before =
        "; top\n    ds_load_b32 v1,v0   // a\n\nnext:  v_mov_b32 v2,v1 ; b\n    ds_load_b32 v1,v0\n    v_nop\n";
    let after = before.replace("next:  ", "next:  s_waitcnt lgkmcnt(0)\n\t");
    assert_eq!(mend_text(Rdna3.into(), before, Assume::default()), Ok(after));
}

#[test]
fn one_wait_serves_several_findings_and_an_old_one_is_made_stronger() {
    let loads = "ds_read_b32 v1, v0 | ds_read_b32 v2, v0";
    let uses = "v_mov_b32 v3, v2 | v_mov_b32 v4, v1";
    mends(Cdna3, &format!("{loads} | {uses}"), &format!("{loads} | s_waitcnt lgkmcnt(0) | {uses}"));
    let [weak, strong] =
        ["vmcnt(3)", "vmcnt(3) lgkmcnt(0)"].map(|it| format!("{loads} | s_waitcnt {it} ; why | {uses}"));
    mends(Cdna3, &weak, &strong);
}

#[test]
fn a_new_wait_is_one_of_the_wait_states() {
    let [start, end] = ["ds_read_b32 v2, v0 | v_readfirstlane_b32 s0, v0", "global_load_dword v1, v2, s[0:1]"];
    mends(Cdna3, &format!("{start} | {end}"), &format!("{start} | s_waitcnt lgkmcnt(0) | s_nop 3 | {end}"));
}

#[test]
fn distances_addends_and_clauses_stay_right() {
    let (load, user) = ("ds_load_b32 v1, v0", "v_mov_b32 v2, v1");
    let [before, after] = [("3", ""), ("4", "s_waitcnt lgkmcnt(0) |")]
        .map(|(distance, wait)| format!("s_cbranch_scc0 {distance} | {load} | {wait} {user} | s_endpgm"));
    mends(Rdna3, &before, &after);
    let address = |wait: &str, low: u8, high: u8| {
        let sums = format!("s_add_co_u32 s0, s0, f@rel32@lo+{low} | s_add_co_ci_u32 s1, s1, f@rel32@hi+{high}");
        format!("v_mov_b32 v0, s0 | s_getpc_b64 s[0:1] | {wait} {sums}")
    };
    mends(Rdna4, &address("", 4, 12), &address("s_wait_alu depctr_sa_sdst(0) |", 8, 16));
    let loads = "global_load_b32 v1, v0, s[0:1] | global_load_b32 v2, v0, s[0:1]";
    let last = "global_load_b32 v3, v1, s[0:1]";
    let after = format!("s_clause 0x1 | {loads} | s_waitcnt vmcnt(1) | {last}");
    mends(Rdna3, &format!("s_clause 2 | {loads} | {last}"), &after);
}

#[test]
fn code_that_cannot_move_is_refused() {
    let code = text("f: ds_load_b32 v1, v0 | v_mov_b32 v2, v1 | s_getpc_b64 s[0:1] | s_load_b32 s2, s[0:1], 0");
    assert_eq!(mend_text(Rdna3.into(), &code, Assume::default()), Err(MendError::Pinned("f".into())));
    let words = text("ds_load_b32 v1, v0 | .long 0xbf800000, 0x7e040301");
    assert_eq!(mend_text(Rdna3.into(), &words, Assume::default()), Err(MendError::NotText(2)));
}

#[test]
fn waits_and_nops_are_worked_out_again() {
    let loads = "ds_read_b32 v1, v0 | ds_read_b32 v2, v0";
    let (first, second) = ("v_rcp_f32_e32 v3, v1", "v_mov_b32_e32 v4, v3 | s_endpgm");
    let after = reworked(Cdna3, &format!("{loads} | s_waitcnt 0 | s_nop 7 | {first} | {second}"));
    assert_eq!(after, format!("{loads} | s_waitcnt lgkmcnt(1) | {first} | s_nop 0 | {second}"));
    let fence = "ds_write_b32 v0, v1 | s_waitcnt lgkmcnt(0) | s_barrier";
    assert_eq!(reworked(Cdna3, fence), fence);
}

#[test]
fn changed_code_loses_only_the_nops_whose_reason_is_gone() {
    let before = text("v_rcp_f32 v0, v1 | s_nop 0 | v_mov_b32 v2, v0 | s_nop 3 | v_mov_b32 v5, 0");
    let after = text("v_mov_b32 v0, v1 | s_nop 0 | v_mov_b32 v2, v0 | s_nop 3 | v_mov_b32 v5, 0");
    assert_eq!(retime(Cdna3.into(), &before, &after), Ok(after.replace("s_nop 0\n", "")));
}
