//! MIR with branches, PHIs, spills and stack frames.

use crate::mir::{check, mir};
use crate::{assert_refused, assert_verdict, llc, review};

const INPUTS: &str = "%0:vgpr_32 = COPY $vgpr0 | %1:vgpr_32 = COPY $vgpr1
    | %2:sreg_32 = V_CMP_LT_U32_e64 %0, %1, implicit $exec";
const RETURN: &str = "$vgpr0 = COPY %9 | SI_RETURN implicit $vgpr0";

/// Like [`check`], with lines of YAML before each body.
#[track_caller]
fn check_frames(heads: [&str; 2], [before, after]: [&str; 2], expected: &str) {
    let text = |head: &str, body| mir(body).replace("body:", &format!("{head}\nbody:"));
    let files = [("a.mir", &*text(heads[0], before)), ("b.mir", &text(heads[1], after))];
    assert_verdict(&review(&files, "--arch gfx1100").1["results"][0], expected);
}

#[test]
fn each_lane_takes_its_own_way_through_if_and_else() {
    let branching = format!(
        "{INPUTS} | %3:sreg_32 = SI_IF %2, %bb.2 | S_BRANCH %bb.1
        | bb.3: | %7:vgpr_32 = V_NOT_B32_e32 %1, implicit $exec | S_BRANCH %bb.4
        | bb.1: | %4:vgpr_32 = V_NOT_B32_e32 %0, implicit $exec
        | bb.2: | %5:vgpr_32 = PHI undef %8:vgpr_32, %bb.0, %4, %bb.1 | %6:sreg_32 = SI_ELSE %3, %bb.4 | S_BRANCH %bb.3
        | bb.4: | %9:vgpr_32 = PHI %5, %bb.2, %7, %bb.3 | SI_END_CF %6 | {RETURN}"
    );
    let straight = |opcode: &str| {
        format!("{INPUTS} | %3:vgpr_32 = {opcode} %0, %1, implicit $exec | %9:vgpr_32 = V_NOT_B32_e32 %3 | {RETURN}")
    };
    let least = straight("V_MIN_U32_e32");
    check(&branching, &least, "proved");
    check(&least, &branching, "proved");
    check(&branching, &straight("V_MAX_U32_e32"), "refuted");
    for (old, new, expected) in [
        ("SI_END_CF %6", "SI_END_CF %3", "refuted"),
        ("SI_END_CF %6", "", "refuted"),
        ("%4, %bb.1", "%0, %bb.1", "refuted"),
        ("%5, %bb.2, %7, %bb.3", "%7, %bb.2, %5, %bb.3", "refuted"),
        (", %7, %bb.3", "", "unknown: lacks a value for one way"),
        ("S_BRANCH %bb.4", "S_BRANCH %bb.5", "unknown: `S_BRANCH` on line 14 has operands"),
        ("S_BRANCH %bb.4", "S_BRANCH %bb.4 | S_NOP 0, implicit %0", "unknown: follows the `S_BRANCH`"),
        ("bb.1:", "bb.3:", "unknown: a number of their own"),
        ("SI_RETURN", "SI_RETURN_TO_EPILOG", "unknown: the same kind of terminator"),
    ] {
        check(&least, &branching.replace(old, new), expected);
    }
}

#[test]
fn phis_swap_and_lanes_keep_what_they_had_on_leaving_a_loop() {
    // A lane leaves in the second round if %2 is set for it, and otherwise in the third.
    let looping = |result: &str| {
        format!(
            "{INPUTS} | %10:sreg_32 = S_MOV_B32 0
            | bb.1: | %3:vgpr_32 = PHI %0, %bb.0, %4, %bb.1 | %4:vgpr_32 = PHI %1, %bb.0, %3, %bb.1
            | %5:sreg_32 = PHI %10, %bb.0, %8, %bb.1 | %6:sreg_32 = PHI %10, %bb.0, %7, %bb.1
            | %7:sreg_32 = S_ADD_I32 %6, 1, implicit-def dead $scc | S_CMP_EQ_U32 %7, 2, implicit-def $scc
            | %11:sreg_32 = S_CSELECT_B32 %2, 0, implicit $scc | S_CMP_EQ_U32 %7, 3, implicit-def $scc
            | %12:sreg_32 = S_CSELECT_B32 -1, %11, implicit $scc | %8:sreg_32 = SI_IF_BREAK %12, %5 | SI_LOOP %8, %bb.1
            | bb.2: | SI_END_CF %8 | %9:vgpr_32 = COPY {result} | {RETURN}"
        )
    };
    let greatest = format!("{INPUTS} | %9:vgpr_32 = V_MAX_U32_e32 %0, %1, implicit $exec | {RETURN}");
    check(&looping("%3"), &greatest, "proved");
    check(&looping("%4"), &greatest, "refuted");
}

#[test]
fn a_loop_whose_count_is_an_input_is_proved_by_induction() {
    let looping = |step: &str| {
        format!(
            "%0:vgpr_32 = COPY $vgpr0 | %1:vgpr_32 = COPY $vgpr1 | %10:sreg_32 = S_MOV_B32 0
            | bb.1: | %3:vgpr_32 = PHI %0, %bb.0, %9, %bb.1
            | %5:sreg_32 = PHI %10, %bb.0, %8, %bb.1 | %6:sreg_32 = PHI %10, %bb.0, %7, %bb.1
            | %7:sreg_32 = S_ADD_I32 %6, 1, implicit-def dead $scc | %11:sreg_32 = {step}
            | %9:vgpr_32 = V_XOR_B32_e32 %11, %3, implicit $exec | %12:sreg_32 = V_CMP_EQ_U32_e64 %7, %1, implicit $exec
            | %8:sreg_32 = SI_IF_BREAK %12, %5 | SI_LOOP %8, %bb.1
            | bb.2: | SI_END_CF %8 | {RETURN}"
        )
    };
    check(&looping("S_ADD_I32 %6, 1"), &looping("COPY %7"), "proved");
    check(&looping("S_ADD_I32 %6, 1"), &looping("COPY %6"), "refuted");
}

#[test]
fn what_one_path_leaves_undefined_still_counts_on_the_other() {
    let either = |value: u8| {
        format!(
            "S_CMP_EQ_U32 $sgpr0, 0, implicit-def $scc | S_CBRANCH_SCC1 %bb.2, implicit $scc
            | bb.1: | $vgpr0 = V_MOV_B32_e32 {value}, implicit $exec | SI_RETURN_TO_EPILOG $vgpr0
            | bb.2: | $vgpr0 = IMPLICIT_DEF | SI_RETURN_TO_EPILOG $vgpr0"
        )
    };
    check(&either(1), &either(1), "proved");
    check(&either(1), &either(2), "refuted");
    check(&either(1), &either(1).replace("implicit $scc", "implicit undef $scc"), "unknown: an undefined condition");
    let cut = either(1).replace("IMPLICIT_DEF | SI_RETURN_TO_EPILOG $vgpr0", "IMPLICIT_DEF");
    check(&either(1), &cut, "unknown: ends without a terminator");
}

#[test]
fn a_volatile_load_stays_on_its_path() {
    let load = "dead $vgpr2 = DS_READ_B32_gfx9 $vgpr0, 0, 0, implicit $exec :: (volatile load (s32), addrspace 3)";
    let code = |always: &str, sometimes: &str| {
        format!("{always} | S_CBRANCH_SCC1 %bb.2, implicit $scc | bb.1: | {sometimes} | bb.2: | S_ENDPGM 0")
    };
    check(&code(load, ""), &code(load, ""), "proved");
    check(&code(load, ""), &code("", load), "refuted");
}

#[test]
fn a_spill_keeps_the_lanes_that_were_active_or_all() {
    let slots = "stack: [{ id: 0, type: spill-slot, size: 4 }, { id: 1, type: spill-slot, size: 8 }]";
    let (narrow, widen) = ("$sgpr2 = S_AND_SAVEEXEC_B32 $sgpr0, implicit-def $exec", "$exec_lo = COPY $sgpr2");
    let spilled = |kind: &str, [first, second]: [&str; 2]| {
        format!(
            "{first} | SI_SPILL_{kind}_SAVE $vgpr0, %stack.0, $sgpr32, 0 | {second} | $vgpr0 = COPY $vgpr1
            | $vgpr0 = SI_SPILL_{kind}_RESTORE %stack.0, $sgpr32, 0 | SI_RETURN_TO_EPILOG $vgpr0"
        )
    };
    let plain = spilled("V32", ["", ""]);
    for (after, expected) in [
        (plain.replace("%stack.0", "%stack.1"), "proved"),
        (plain.replace("RESTORE %stack.0", "RESTORE %stack.1"), "refuted"),
        (spilled("V32", [narrow, widen]), "refuted"),
        (spilled("WWM_V32", [narrow, widen]), "proved"),
        (plain.replace("$sgpr32, 0", "$sgpr32, 4"), "unknown: does not fit `%stack.0`"),
        (spilled("V32", ["SI_SPILL_S32_SAVE $sgpr0, %stack.0", ""]), "unknown: both SGPRs and VGPRs"),
        (spilled("V32", ["$sgpr0 = S_MOV_B32 %stack.0", ""]), "unknown: its address is taken too"),
    ] {
        check_frames([slots; 2], ["SI_RETURN_TO_EPILOG $vgpr0", &after], expected);
    }
}

#[test]
fn stack_objects_may_be_anywhere_until_they_are_laid_out() {
    let objects = |[a, b]: [&str; 2]| {
        format!("stack: [{{ id: 0, size: 4, alignment: 4 {a} }}, {{ id: 1, size: 4, alignment: 4 {b} }}]")
    };
    let code = |[first, second, read]: [&str; 3]| {
        format!(
            "SCRATCH_STORE_DWORD_SADDR $vgpr0, {first}, 0 | SCRATCH_STORE_DWORD_SADDR $vgpr1, {second}, 0
            | $vgpr0 = SCRATCH_LOAD_DWORD_SADDR {read}, 0, implicit $exec | SI_RETURN implicit $vgpr0"
        )
    };
    let (free, before) = (objects(["", ""]), code(["%stack.0, 0", "%stack.1, 0", "%stack.1, 0"]));
    let relative = code(["%stack.0, 0", "%stack.1, 0", "%stack.0, 4"]);
    let block = objects([", local-offset: 0", ", local-offset: 4"]);
    let frame = |size, offset| format!("frameInfo: {{ stackSize: {size} }}\n{}", objects(["", offset]));
    let fixed = code(["$sgpr32, 0", "$sgpr32, 4", "$sgpr32, 4"]);
    for (head, after, expected) in [
        (free.clone(), &code(["%stack.1, 0", "%stack.0, 0", "%stack.0, 0"]), "proved"),
        (free.clone(), &relative, "refuted"),
        (block, &relative, "proved"),
        (objects([", local-offset: 0", ", local-offset: 0"]), &before, "unknown: overlap"),
        (free.replace("size: 4", "size: 2"), &before, "unknown: is smaller"),
        (frame(8, ", offset: 4"), &fixed, "proved"),
        (frame(4, ", offset: 4"), &fixed, "unknown: not within the second side's stack frame"),
        (frame(8, ", offset: 4"), &fixed.replacen("$sgpr32, 0", "$sgpr32, 8", 1), "unknown: the sides differ"),
    ] {
        check_frames([&free, &head], [&before, after], expected);
    }
    let address = |id| format!("%9:vgpr_32 = COPY %stack.{id} | {RETURN}");
    check_frames([&free; 2], [&address(0), &address(1)], "refuted");
    let bad = mir("S_ENDPGM 0").replace("body:", "stack: [{ id: 0, size: -1 }]\nbody:");
    assert_refused(&[("a.mir", &bad), ("b.mir", &bad)], "--arch gfx1100", "a.mir:4: expected a number");
}

#[test]
fn a_prologue_must_save_what_the_caller_keeps() {
    let heads = ["frameInfo: { maxCallFrameSize: 4294967295 }", "frameInfo: { stackSize: 4 }"];
    let work = "$vgpr40 = V_NOT_B32_e32 $vgpr0, implicit $exec | $vgpr0 = COPY $vgpr40";
    let (save, restore) =
        ("SCRATCH_STORE_DWORD_SADDR $vgpr40, $sgpr32, 0, 0", "$vgpr40 = SCRATCH_LOAD_DWORD_SADDR $sgpr32, 0, 0");
    for (after, expected) in [
        (format!("{save} | {work} | {restore}"), "proved"),
        (format!("{save} | {work}"), "refuted"),
        (format!("{save} | {work} | {restore} | $sgpr30 = COPY $sgpr0"), "refuted"),
        (format!("{save} | {work} | {restore} | $vgpr2 = COPY $vgpr1"), "proved"),
        (format!("{save} | {work} | {restore} | $vgpr2 = WWM_COPY $vgpr1"), "refuted"),
    ] {
        let [before, after] = [work, &after].map(|body| format!("{body} | SI_RETURN implicit $vgpr0"));
        check_frames(heads, [&before, &after], expected);
    }
    let before = "SI_RETURN implicit $vgpr0";
    for (address, expected) in [("undef $sgpr30_sgpr31", "proved"), ("$sgpr0_sgpr1", "unknown: returns through")] {
        check_frames(heads, [before, &format!("S_SETPC_B64_return {address}, implicit $vgpr0")], expected);
    }
}

#[test]
fn registers_share_places_without_seeing_each_other() {
    // Both chains have more registers than a wave, and %0 and %900 must outlive them, around a branch.
    let chain = |last: usize| {
        let link =
            |n: usize| format!("%s{n}:sreg_32 = S_NOT_B32 %s{} | %v{n}:vgpr_32 = V_NOT_B32_e32 %v{} | ", n - 1, n - 1);
        format!(
            "%0:vgpr_32 = COPY $vgpr0 | %900:sreg_32 = COPY $sgpr0 | S_CBRANCH_SCC1 %bb.2, implicit $scc
            | bb.1: | %s0:sreg_32 = COPY $sgpr1 | %v0:vgpr_32 = COPY $vgpr1 | {}
            | DS_WRITE_B32_gfx9 %v{last}, %0, 0, 0, implicit $exec | $m0 = COPY %s{last}
            | bb.2: | S_ENDPGM 0, implicit %0, implicit %900, implicit $m0",
            String::from_iter((1..=last).map(link))
        )
    };
    check(&chain(0), &chain(300), "proved");
    check(&chain(0), &chain(301), "refuted");
}

#[needs::executable("llc-22")]
#[test]
fn real_passes_on_a_divergent_branch() {
    let ir = "define i32 @f(i32 %a, i32 %b, i64 %p) {
        entry: %c = icmp ult i32 %a, %b \n br i1 %c, label %then, label %end
        then: %q = add i64 %p, 5 \n %h = lshr i64 %q, 32 \n %t = trunc i64 %h to i32
            %x = call i32 @llvm.amdgcn.readfirstlane(i32 %t) \n br label %end
        end: %r = phi i32 [%b, %entry], [%x, %then] \n ret i32 %r \n}";
    for (flags, first, last) in [
        ("-mcpu=gfx1100", "finalize-isel", "finalize-isel"),
        ("-mcpu=gfx1201", "phi-node-elimination", "twoaddressinstruction"),
        ("-mcpu=gfx942", "register-coalescer", "branch-folder"),
        ("-mcpu=gfx1100 -O0", "regallocfast", "regallocfast,2"),
        ("-mcpu=gfx1100 -O0", "prologepilog", "postrapseudos"),
    ] {
        let [before, after] = [format!("before={first}"), format!("after={last}")]
            .map(|stop| llc(&format!("-mtriple=amdgcn-amd-amdhsa {flags} -stop-{stop}"), ir));
        let result = |after: &str| review(&[("a.mir", &before), ("b.mir", after)], "").1["results"][0].take();
        assert_verdict(&result(&after), "proved");
        let damaged = result(&after.replace("_LT_U32", "_LT_I32"));
        assert!(damaged["verdict"] == "refuted" || damaged["difference"].is_object(), "{first}: {damaged:#}");
    }
}
