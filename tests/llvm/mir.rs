//! MIR before and after a pass.

use crate::{assert_refused, assert_verdict, llc, review};

/// A machine function `f`, from instructions with `|` between them.
pub(crate) fn mir(body: &str) -> String {
    let lines: String = body.split('|').map(|line| format!("    {}\n", line.trim())).collect();
    format!(
        "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $vgpr0, $vgpr1, $sgpr0, $sgpr1\n{lines}...\n"
    )
}

#[track_caller]
pub(crate) fn check(before: &str, after: &str, expected: &str) {
    assert_verdict(
        &review(&[("a.mir", &mir(before)), ("b.mir", &mir(after))], "--arch gfx1100").1["results"][0],
        expected,
    );
}

/// Runs a pass, checks that it made `made`, and that this is right while the same with `wrong` is not.
#[track_caller]
fn check_pass(chip: &str, pass: &str, body: &str, made: &str, wrong: &str) {
    let before = mir(body);
    let after = llc(&format!("-mtriple=amdgcn -mcpu={chip} -x mir -verify-machineinstrs -run-pass={pass}"), &before);
    assert!(after.contains(made) && !before.contains(made), "{after}");
    for (after, expected) in [(after.clone(), "proved"), (after.replace(made, wrong), "refuted")] {
        assert_verdict(&review(&[("a.mir", &before), ("b.mir", &after)], "").1["results"][0], expected);
    }
}

const INPUTS: &str = "%0:vgpr_32 = COPY $vgpr0 | %1:vgpr_32 = COPY $vgpr1";

#[needs::executable("llc-22")]
#[test]
fn folding_operands() {
    // The numbers have gaps, which `llc` closes.
    let body = format!(
        "{INPUTS} | %10:sreg_32 = S_MOV_B32 1078530011 | %11:sreg_32 = COPY $sgpr0
        | %12:sreg_64 = REG_SEQUENCE %11, %subreg.sub0, %10, %subreg.sub1 | %13:vgpr_32 = COPY %12.sub1
        | %14:vgpr_32 = nofpexcept V_SUB_F32_e64 2, %0, 1, %13, 0, 0, implicit $mode, implicit $exec"
    );
    check_pass("gfx1100", "si-fold-operands", &body, "1, 1078530011", "0, 1078530011");
    let clamp = format!(
        "{INPUTS} | %2:vgpr_32 = nofpexcept V_MUL_F32_e64 0, %0, 0, %1, 0, 0, implicit $mode, implicit $exec
        | %3:vgpr_32 = nofpexcept V_MAX_F32_e64 0, %2, 0, %2, 1, 0, implicit $mode, implicit $exec | S_ENDPGM 0, implicit %3"
    );
    check_pass("gfx942", "si-fold-operands", &clamp, "%1, 1, 0", "%1, 0, 0");
}

#[needs::executable("llc-22")]
#[test]
fn shrinking_instructions() {
    let body = "$vcc_lo = V_CMP_LT_I32_e64 $vgpr0, $sgpr0, implicit $exec
        | $vgpr2 = V_CNDMASK_B32_e64 0, $vgpr0, 0, $vgpr1, $vcc_lo, implicit $exec
        | $sgpr1 = S_AND_B32 $sgpr1, -65, implicit-def dead $scc | S_ENDPGM 0, implicit $vgpr2, implicit $sgpr1";
    check_pass("gfx1100", "si-shrink-instructions", body, "V_CMP_GT_I32_e32", "V_CMP_LT_I32_e32");
    check_pass("gfx1201", "si-shrink-instructions", body, "S_BITSET0_B32 6", "S_BITSET0_B32 7");
}

#[needs::executable("llc-22")]
#[test]
fn peepholes_for_sdwa() {
    let body = format!(
        "{INPUTS} | %2:vgpr_32 = V_ASHRREV_I32_e64 16, %0, implicit $exec | %3:vgpr_32 = V_BFE_U32_e64 %1, 8, 8, implicit $exec
        | %4:vgpr_32 = V_MUL_I32_I24_e32 %2, %3, implicit $exec | %5:vgpr_32 = V_LSHLREV_B32_e64 24, %4, implicit $exec
        | S_ENDPGM 0, implicit %5"
    );
    check_pass("gfx942", "si-peephole-sdwa", &body, "3, 0, 5, 1", "3, 0, 4, 1");
}

#[needs::executable("llc-22")]
#[test]
fn combining_dpp() {
    let body = format!(
        "{INPUTS} | %2:vgpr_32 = V_MOV_B32_e32 -1, implicit $exec
        | %3:vgpr_32 = V_MOV_B32_dpp %2, %0, 273, 15, 14, 0, implicit $exec | %4:vgpr_32 = V_MIN_U32_e32 %3, %1, implicit $exec"
    );
    check_pass("gfx1100", "gcn-dpp-combine", &body, "V_MIN_U32_dpp %1", "V_MIN_U32_dpp %0");
    check_pass("gfx942", "gcn-dpp-combine", &body, "V_MIN_U32_dpp", "V_MIN_I32_dpp");
}

#[test]
fn a_dual_issue_is_its_two_halves_and_must_be_legal() {
    let apart = "$vgpr2 = V_MOV_B32_e32 $vgpr0, implicit $exec | $vgpr3 = V_ADD_U32_e32 5, $vgpr2, implicit $exec
        | S_ENDPGM 0, implicit $vgpr2, implicit $vgpr3";
    let together = |operands: &str| {
        format!(
            "$vgpr2, $vgpr3 = V_DUAL_MOV_B32_e32_X_ADD_U32_e32_gfx11 {operands}, implicit $exec
            | S_ENDPGM 0, implicit $vgpr2, implicit $vgpr3"
        )
    };
    check(apart, &together("$vgpr0, 5, $vgpr0"), "proved");
    check(apart, &together("$vgpr0, 5, $vgpr1"), "refuted");
    check(apart, &together("$vgpr0, $vgpr4, $vgpr0"), "unknown: is no legal pair");
}

#[needs::executable("llc-22")]
#[test]
fn the_dpp_combiner_takes_1_for_the_identity_of_a_24_bit_multiply() {
    let before = include_str!("../../docs/examples/mul24.mir");
    let after = llc("-mtriple=amdgcn -mcpu=gfx1100 -x mir -run-pass=gcn-dpp-combine", before);
    let (code, document) = review(&[("a.mir", before), ("b.mir", &after)], "");
    let value = |side: &str| {
        u32::from_str_radix(&document["results"][0]["counterexample"][side]["value"].as_str().unwrap()[2..], 16)
            .unwrap()
    };
    assert_eq!((code, value("before")), (1, value("after") & 0xff_ffff));
}

#[test]
fn dead_flags_and_unread_results_decide_what_counts() {
    let sum = |flag: &str| format!("$sgpr2 = S_ADD_U32 $sgpr0, $sgpr1, implicit-def {flag} $scc");
    let signed = "$sgpr2 = S_ADD_I32 $sgpr0, $sgpr1, implicit-def $scc";
    check(&sum("dead"), signed, "proved");
    check(&sum(""), signed, "refuted");
    let not = |source| {
        format!("{INPUTS} | %2:vgpr_32 = V_NOT_B32_e32 %{source}, implicit $exec | S_NOP 0, implicit %0, implicit %1")
    };
    check(&not(0), &not(1), "refuted");
    check(&not(0).replace("%2:", "dead %2:"), &not(1), "proved");
    check("dead %0:sreg_32 = S_MOV_B32 1 | S_ENDPGM 0", "S_ENDPGM 0", "unknown: no result that both sides define");
}

#[test]
fn undefined_values_may_become_anything_but_not_the_reverse() {
    let pair = |high: &str| {
        format!(
            "%0:vgpr_32 = COPY $vgpr0 | %1:vgpr_32 = {high} | %2:vreg_64 = REG_SEQUENCE %0, %subreg.sub0, %1, %subreg.sub1 | S_ENDPGM 0, implicit %2"
        )
    };
    check(&pair("IMPLICIT_DEF"), &pair("COPY $vgpr1"), "proved");
    check(&pair("COPY $vgpr1"), &pair("IMPLICIT_DEF"), "refuted");
    check(&pair("COPY $vgpr1"), &pair("COPY undef $vgpr1"), "refuted");
    let masked = "%0:vgpr_32 = IMPLICIT_DEF | %1:vgpr_32 = V_AND_B32_e32 15, %0, implicit $exec";
    let constant = |value| format!("%1:vgpr_32 = V_MOV_B32_e32 {value}, implicit $exec");
    check(masked, &constant(15), "unknown: leaves undefined");
    check(masked, &constant(16), "refuted");
}

#[test]
fn what_cannot_be_mapped_is_unknown_by_name() {
    let same = |body: &str, expected| check(body, body, expected);
    same(
        "%0:vgpr_32 = V_SET_INACTIVE_B32 0, $vgpr0, 0, 0, undef $sgpr0, implicit $exec",
        "unknown: `V_SET_INACTIVE_B32`",
    );
    same("%0:_(s32) = G_CONSTANT i32 1", "unknown: the class `_`");
    assert_refused(
        &[("a.mir", &mir("%0:sreg_32 = 5")), ("b.mir", &mir(INPUTS))],
        "--arch gfx1100",
        "a.mir:7: expected registers",
    );
    assert_refused(&[("a.mir", &mir(INPUTS)), ("b.mir", &mir(INPUTS))], "", "--arch is needed");
}

#[test]
fn results_count_by_name_at_every_block_and_in_every_lane() {
    let returned = |[a, b]: [u8; 2], order: &str| {
        format!("$sgpr{a} = S_MOV_B32 1 | $sgpr{b} = S_MOV_B32 2 | SI_RETURN_TO_EPILOG {order}")
    };
    check(&returned([0, 1], "$sgpr0, $sgpr1"), &returned([1, 0], "$sgpr1, $sgpr0"), "refuted");
    check(&returned([0, 1], "$sgpr0, $sgpr1"), &returned([0, 1], "$sgpr1, $sgpr0"), "proved");
    check(&returned([0, 1], "$sgpr0, $sgpr1"), &returned([0, 2], "$sgpr0, $sgpr2"), "unknown: reads `$sgpr1` before");
    check(
        "$sgpr2 = S_MOV_B32 1 | SI_RETURN",
        "$sgpr2 = S_MOV_B32 1 | S_ENDPGM 0",
        "unknown: the same kind of terminator",
    );
    check(
        "$sgpr2 = S_MOV_B32 1 | SI_RETURN",
        "$sgpr2 = S_MOV_B32 1 | $sgpr34 = S_MOV_B32 1 | SI_RETURN",
        "unknown: callee-saved",
    );
    let parity = |opcode: &str, flag: &str| {
        format!(
            "$sgpr2 = {opcode} $sgpr0, $sgpr1, implicit-def dead $scc | $sgpr3 = S_AND_B32 {flag} $sgpr2, 1, implicit-def dead $scc"
        )
    };
    check(&parity("S_ADD_U32", ""), &parity("S_SUB_U32", ""), "unknown: read but not `killed`");
    check(&parity("S_ADD_U32", "killed"), &parity("S_SUB_U32", "killed"), "proved");
    let blocks = |extra: &str| format!("$sgpr2 = S_MOV_B32 1 | {extra} | bb.1: | liveins: $sgpr0 | S_ENDPGM 0");
    check(&blocks(""), &blocks("$sgpr0 = S_MOV_B32 0"), "refuted");
    check(&blocks(""), &blocks("$sgpr1 = S_MOV_B32 0"), "proved");
    for (result, name) in [("$vgpr0", "$vgpr0"), ("%0:vgpr_32", "%0")] {
        let (write, narrow) = (
            format!("{result} = V_MOV_B32_e32 1, implicit $exec"),
            "$exec_lo = S_AND_B32 $exec_lo, 1, implicit-def $scc",
        );
        let before = format!("{write} | {narrow} | S_NOP 0, implicit {name}");
        check(&before, &format!("{narrow} | {write} | S_NOP 0, implicit {name}"), "refuted");
        check(&before, &before.replace("V_MOV_B32_e32 1", "V_NOT_B32_e32 -2"), "proved");
    }
    let halves =
        |flag| format!("undef %0.sub0:sreg_64 = S_MOV_B32 1 | {flag} %0.sub1 = S_MOV_B32 2 | S_ENDPGM 0, implicit %0");
    check(&halves(""), &halves("undef"), "refuted");
}

#[test]
fn accesses_keep_their_place_among_fences_and_races_are_not_assumed_away() {
    let (load, store) = (
        "$vgpr2 = DS_READ_B32_gfx9 $vgpr0, 4, 0, implicit $exec",
        "DS_WRITE_B32_gfx9 $vgpr0, $vgpr1, 0, 0, implicit $exec",
    );
    check(&format!("ATOMIC_FENCE 4, 2 | {load}"), &format!("{load} | ATOMIC_FENCE 4, 2"), "refuted");
    check(&format!("ATOMIC_FENCE 4, 2 | {load}"), load, "unknown: lacks the `ATOMIC_FENCE`");
    check(&format!("{store} | WAVE_BARRIER | {load}"), &format!("{load} | {store} | WAVE_BARRIER"), "refuted");
    check(&format!("{store} | {load}"), &format!("{load} | {store}"), "unknown: a race between lanes");
    check(&format!("dead {load} :: (volatile load (s32), addrspace 3) | {store}"), store, "unknown: volatile");
    let watched =
        |bits| format!("$vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, {bits}, implicit $exec :: (volatile load (s32))");
    check(&watched(0), &watched(5), "proved");
    check(&watched(5), &watched(4), "unknown: other bits for the caches");
}

#[test]
fn flags_are_known_and_not_gained() {
    let sum = |flag| format!("$sgpr2 = {flag} S_ADD_I32 $sgpr0, $sgpr1, implicit-def dead $scc");
    check(&sum("nsw"), &sum(""), "proved");
    check(&sum(""), &sum("nsw"), "unknown: has gained `nsw`");
    check(&sum("nsw"), &sum("nsw").replace("$sgpr1", "$sgpr0"), "refuted");
    check(&sum("nsw"), &sum("").replace("ADD", "SUB"), "unknown: what `nsw` allows");
    check(&sum("novel"), &sum(""), "unknown: the flag `novel`");
    check(&sum(""), &sum("").replace("$sgpr0", "novel $sgpr0"), "unknown: the flag `novel`");
}

#[needs::executable("llc-22")]
#[test]
fn a_tied_input_and_an_unused_half_raise_no_false_alarm() {
    let packed = format!(
        "{INPUTS} | %2:vgpr_32 = V_MOV_B32_dpp %0, %0, 27, 15, 15, -1, implicit $exec
        | %3:vgpr_32 = V_CVT_PK_FP8_F32_e64 0, %2, 0, %0, %1, 0, implicit $mode, implicit $exec | S_ENDPGM 0, implicit %3"
    );
    check_pass("gfx1201", "gcn-dpp-combine", &packed, "%1, 0, 27", "%0, 0, 27");
    let half = |rest| format!("{INPUTS} | %2:vgpr_32 = {rest}, implicit $mode, implicit $exec");
    let before = half("V_FMAC_F16_fake16_e64 0, %0, 0, %0, 0, %1, 0, 0");
    check(&before, &half("V_FMA_F16_gfx9_fake16_e64 0, %0, 0, %0, 0, %1, 0, 0, 0"), "proved");
    check(&before, &half("V_FMA_F16_gfx9_fake16_e64 0, %0, 0, %0, 0, %0, 0, 0, 0"), "refuted");
}

#[test]
fn finished_code_keeps_its_waits() {
    let code = |wait: &str| {
        format!(
            "$vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0, implicit $exec | {wait}
            $vgpr3 = V_NOT_B32_e32 $vgpr2, implicit $exec | S_ENDPGM 0, implicit $vgpr3"
        )
    };
    let (waiting, reason) = (code("S_WAITCNT 0 |"), "unknown: waits and hazards are not checked in MIR");
    check(&code(""), &waiting, "proved");
    check(&waiting, &code("S_WAITCNT 0 | S_NOP 1 |"), "proved");
    check(&waiting, &code(""), reason);
    check(&waiting, &code("S_WAITCNT 65535 |"), reason);
    let files = [("a.mir", &*mir(&waiting)), ("b.mir", &mir(&code("")))];
    assert_verdict(&review(&files, "--arch gfx1100 --ignore-hazards").1["results"][0], "proved");
}
