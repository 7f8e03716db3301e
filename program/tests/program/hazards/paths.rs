//! Waits for memory, along branches, loops and calls.

use waveproof_program::hazards::{Assume, Checker, Rigour, Unchecked};
use waveproof_semantics::Arch::{self, Cdna3, Rdna3, Rdna4};

use super::{check, findings, found, functions, with};

const LOAD: &str = "global_load_b32 v1, v0, s[0:1]";
const OTHER: &str = "global_load_b32 v2, v0, s[0:1]";
const USE: &str = "v_mov_b32 v9, v1";

#[test]
fn the_path_with_the_fewest_later_loads_decides() {
    let code = format!("{LOAD} | s_cbranch_scc0 a | {OTHER} | a: s_waitcnt vmcnt(1) | {USE}");
    check(Rdna3, &code, "use-before-wait: s_waitcnt vmcnt(0)");
    let path = &findings(Rdna3, &code, Assume::default())[0].path;
    assert_eq!(Vec::from_iter(path.iter().map(|it| it.start().index..=it.end().index)), [0..=1, 3..=4]);
    check(Rdna3, &format!("{LOAD} | {OTHER} | s_cbranch_scc0 a | s_nop 0 | a: s_waitcnt vmcnt(1) | {USE}"), "");
}

#[test]
fn a_load_at_the_end_of_a_loop_reaches_its_start() {
    check(Rdna3, &format!("a: {USE} | {LOAD} | {OTHER} | s_cbranch_scc0 a"), "use-before-wait: s_waitcnt vmcnt(1)");
}

#[test]
fn an_overwrite_needs_a_wait_unless_it_comes_in_order() {
    check(Rdna3, &format!("{LOAD} | v_mov_b32 v1, 0"), "overwrite-before-wait: s_waitcnt vmcnt(0)");
    check(Rdna3, &format!("{LOAD} | {LOAD}"), "");
    check(Rdna4, &format!("{LOAD} | {LOAD}"), "overwrite-before-wait: s_wait_loadcnt 0x0");
    check(Rdna3, &format!("{LOAD} | ds_load_b32 v1, v0"), "overwrite-before-wait: s_waitcnt vmcnt(0)");
    check(Rdna3, "exp mrt0 v1, off, off, off | s_mov_b32 exec_lo, 0", "source-before-wait: s_waitcnt expcnt(0)");
}

#[test]
fn a_flat_load_counts_twice_and_a_half_load_only_for_its_half() {
    let both = "use-before-wait: s_wait_loadcnt 0x0, use-before-wait: s_wait_dscnt 0x0";
    check(Rdna4, &format!("flat_load_b32 v1, v[2:3] | {USE}"), both);
    let early = "flat_load_dword v1, v[2:3] | ds_read_b32 v4, v0 | s_waitcnt vmcnt(0) lgkmcnt(1) | v_mov_b32 v9, v1";
    check(Cdna3, early, "use-before-wait: s_waitcnt lgkmcnt(0)");
    check(Rdna4, "ds_load_u16_d16_hi v1, v0 | v_mov_b16 v2.l, v1.l", "");
    check(Rdna4, "ds_load_u16_d16_hi v1, v0 | v_mov_b16 v2.l, v1.h", "use-before-wait: s_wait_dscnt 0x0");
}

#[test]
fn a_return_goes_back_to_its_own_call() {
    let call = "s_call_b64 s[4:5], sub";
    let tail = "s_endpgm | sub: s_setpc_b64 s[4:5]";
    check(Rdna3, &format!("{LOAD} | {call} | {USE} | {tail}"), "use-before-wait: s_waitcnt vmcnt(0)");
    check(Rdna3, &format!("{call} | {USE} | {LOAD} | {call} | {tail}"), "");
    let loads = format!("{call} | {USE} | s_endpgm | sub: {LOAD} | s_setpc_b64 s[4:5]");
    check(Rdna3, &loads, "use-before-wait: s_waitcnt vmcnt(0)");
}

#[test]
fn a_function_keeps_llvms_calling_convention() {
    let function = |body: &str| format!(".type f,@function | f: {body} | s_setpc_b64 s[30:31]");
    check(Rdna3, &function(&format!("s_waitcnt 0 | {LOAD} | s_waitcnt vmcnt(0)")), "");
    check(Rdna3, &function(&format!("s_waitcnt 0 | {LOAD}")), "return-before-wait: s_waitcnt vmcnt(0)");
    check(
        Rdna3,
        &function(&format!("s_waitcnt expcnt(0) lgkmcnt(0) | {USE}")),
        "entry-before-wait: s_waitcnt vmcnt(0)",
    );
    check(Rdna3, &format!("{LOAD} | s_swappc_b64 s[30:31], s[4:5] | {USE}"), "");
}

#[test]
fn a_snippet_may_end_before_its_load_unless_the_check_is_cautious() {
    check(Rdna3, LOAD, "");
    assert_eq!(found(Rdna3, LOAD, with(Rigour::Cautious)), "exit-before-wait: s_waitcnt vmcnt(0)");
}

#[test]
fn what_cannot_be_followed_is_said() {
    let unchecked =
        |lines: &str| Checker::new(Arch::Rdna3.into(), &functions(Rdna3, lines), Assume::default()).check().unchecked;
    assert!(matches!(unchecked("s_nop 0 | .long 0xffffffff | s_endpgm")[..], [Unchecked::Data(_)]));
    assert_eq!(unchecked("s_endpgm | .long 0xffffffff"), []);
}
