//! `waveproof validate` on one file: what `llc` makes is proved, and damage to it is not.

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

use crate::{assert_verdict, function, llc};

const IR: &str = include_str!("validate/behaviours.ll");

fn waveproof(folder: &Path, arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_waveproof"));
    command.current_dir(folder).args(shlex::split(arguments).unwrap()).output().unwrap()
}

#[track_caller]
fn results(ir: &str, code: &str, flags: &str) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("f.ll"), ir).unwrap();
    std::fs::write(folder.path().join("f.s"), code).unwrap();
    let output = waveproof(folder.path(), &format!("validate f.ll f.s --timeout 300 --json {flags}"));
    let document: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    document["results"].as_array().unwrap().clone()
}

/// Asserts the verdict on a body for the function `f` of some IR.
#[track_caller]
fn check(ir: &str, code: &str, expected: &str) {
    let code = format!("s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0) | {code}");
    assert_verdict(&results(ir, &function(ir, &code), "--arch gfx1100 --wave 32")[0], expected);
}

/// Asserts the verdicts on a function of [`IR`] after each of some replacements in its code, or in the data after it.
#[track_caller]
fn check_damage(name: &str, cases: &[(&str, &str, &str)]) {
    let code = llc("-mcpu=gfx1100", IR);
    let (before, rest) = code.split_at(code.find(&format!("\n{name}:")).unwrap());
    for (old, new, expected) in cases {
        assert!(rest.contains(old), "`{old}` is not in {rest}");
        let damaged = before.to_owned() + &rest.replacen(old, &new.replace('|', "\n"), 1);
        assert_verdict(&results(IR, &damaged, &format!("--function {name}"))[0], expected);
    }
}

#[needs::executable("llc-22")]
#[test]
fn what_llc_makes_is_proved() {
    for flags in ["-mcpu=gfx1100", "-mcpu=gfx1201 -mattr=+wavefrontsize64"] {
        let all = results(IR, &llc(flags, IR), "");
        assert_eq!(all.len(), IR.matches("\ndefine ").count());
        all.iter().for_each(|result| assert_verdict(result, "proved"));
    }
}

#[needs::executable("llc-22")]
#[test]
fn a_bug_in_an_early_round_is_refuted_and_one_in_a_late_round_is_not_proved() {
    let late = "s_cmp_eq_u32 s1, 100000 | s_addc_u32 s1, s1, 1";
    check_damage(
        "divergent",
        &[
            ("0x4d", "0x4e", "refuted"),
            ("v_cmp_ge_u32", "v_cmp_gt_u32", "refuted"),
            ("s_or_b32 exec_lo, exec_lo, s0", "", "refuted"),
            ("s_add_i32 s1, s1, 1", late, "unknown: induction fails"),
        ],
    );
    let late = "s_cmp_eq_u32 s3, 100000 | s_cselect_b32 s6, 1, 0";
    check_damage(
        "nested",
        &[("s_mov_b32 s6, 0", "s_mov_b32 s6, s3", "refuted"), ("s_mov_b32 s6, 0", late, "unknown: induction fails")],
    );
}

#[test]
fn memory_after_a_loop_is_not_that_from_before_it() {
    let ir = "define i32 @f(ptr addrspace(3) inreg %p, i32 inreg %n) {
        entry:
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %latch ]
          %is_late = icmp eq i32 %i, 100000
          br i1 %is_late, label %write, label %latch
        write:
          store i32 7, ptr addrspace(3) %p
          br label %latch
        latch:
          %next = add i32 %i, 1
          %again = icmp ult i32 %next, %n
          br i1 %again, label %loop, label %done
        done:
          %seen = load i32, ptr addrspace(3) %p
          ret i32 %seen
        }";
    let (start, load) = ("v_mov_b32 v1, s0 | v_mov_b32 v2, 7 | s_mov_b32 s2, 0", "ds_load_b32 v0, v1");
    let rounds = ".L0: | s_cmp_lg_u32 s2, 100000 | s_cbranch_scc1 .L1 | ds_store_b32 v1, v2 | .L1:
        s_add_u32 s2, s2, 1 | s_cmp_lt_u32 s2, s1 | s_cbranch_scc1 .L0";
    check(ir, &format!("{start} | {rounds} | {load} | s_waitcnt lgkmcnt(0)"), "proved");
    check(ir, &format!("{start} | {load} | {rounds} | s_waitcnt lgkmcnt(0)"), "unknown: induction fails");
}

#[test]
fn an_endless_loop_is_not_followed_for_ever() {
    for body in ["", "%x = load volatile i32, ptr addrspace(1) %p"] {
        let ir =
            format!("define void @f(ptr addrspace(1) %p) {{\nbr label %again\nagain:\n{body}\nbr label %again\n}}");
        check(&ir, "s_nop 0", "unknown: the loops do not pair up");
    }
}

#[test]
fn a_loop_may_be_rotated_peeled_or_unrolled() {
    let ir = |start: &str| {
        format!(
            "define amdgpu_ps i32 @f(i32 inreg %x, i32 inreg %given) {{
            entry:
              %n = {start}
              br label %head
            head:
              %i = phi i32 [ 0, %entry ], [ %next, %body ]
              %sum = phi i32 [ %x, %entry ], [ %new, %body ]
              %stops = icmp eq i32 %i, %n
              br i1 %stops, label %done, label %body
            body:
              %new = mul i32 %sum, 5
              %next = add i32 %i, 1
              br label %head
            done:
              ret i32 %sum
            }}"
        )
    };
    let (round, skip) = ("s_mul_i32 s0, s0, 5 | s_sub_u32 s1, s1, 1", "s_cmp_eq_u32 s1, 0 | s_cbranch_scc1 .L1");
    let back = "s_cmp_lg_u32 s1, 0 | s_cbranch_scc1 .L0 | .L1:";
    let (any, even) = (ir("add i32 %given, 0"), ir("shl i32 %given, 1"));
    check(&any, &format!("{skip} | .L0: | {round} | {back}"), "proved");
    check(&any, &format!("{skip} | {round} | .L0: | {skip} | {round} | s_branch .L0 | .L1:"), "proved");
    check(&even, &format!("s_lshl_b32 s1, s1, 1 | .L0: | {skip} | {round} | {round} | s_branch .L0 | .L1:"), "proved");
    check(&any, &format!(".L0: | {round} | {back}"), "unknown: induction fails");
}

#[needs::executable("llc-22")]
#[test]
fn calls_and_inline_assembly_get_their_operands() {
    check_damage(
        "calls",
        &[
            ("0x4d", "0x4e", "unknown: the sides differ"),
            ("v_xor_b32_e32 v0, v0, v40", "v_xor_b32_e32 v0, v0, v1", "unknown: differ"),
            ("outside@abs32@lo", "divergent@abs32@lo", "unknown"),
        ],
    );
    check_damage(
        "assembly",
        &[("0x4d", "0x4e", "unknown: the sides differ"), ("v_not_b32", "v_mov_b32", "unknown: inline assembly")],
    );
}

#[needs::executable("llc-22")]
#[test]
fn data_and_the_stack_count() {
    check_damage(
        "looks_up",
        &[(".long\t33", ".long\t34", "unknown: byte 8 of its data"), ("v0, 3, v0", "v0, 1, v0", "unknown: differ")],
    );
    check_damage("on_stack", &[("0x4d", "0x4e", "refuted")]);
}

#[needs::executable("llc-22")]
#[test]
fn barriers_and_the_memory_model_count() {
    check_damage(
        "exchanges",
        &[
            ("v1, 33, v0", "v1, 32, v0", "refuted"),
            ("s_barrier", "", "unknown: the sides differ in barrier"),
            ("buffer_gl0_inv", "", "unknown: lacks a `buffer_gl0_inv`"),
        ],
    );
    check_damage(
        "acquires",
        &[(" glc", "", "unknown: drops, weakens"), ("buffer_gl1_inv", "", "unknown: lacks a `buffer_gl1_inv`")],
    );
}

#[test]
fn an_exchange_that_is_not_tried_again_is_no_update() {
    let ir = "define amdgpu_ps void @f(ptr addrspace(1) inreg %p, i32 %x) {
          %lane = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
          %at = getelementptr i32, ptr addrspace(1) %p, i32 %lane
          %old = atomicrmw add ptr addrspace(1) %at, i32 %x monotonic
          ret void
        }";
    let start = "v_mbcnt_lo_u32_b32 v1, -1, 0 | v_lshlrev_b32 v1, 2, v1";
    let guess = format!("{start} | global_load_b32 v3, v1, s[0:1] | s_waitcnt vmcnt(0) | s_mov_b32 s2, 0");
    let swap = "v_add_nc_u32 v2, v3, v0 | global_atomic_cmpswap_b32 v2, v1, v[2:3], s[0:1] glc | s_waitcnt vmcnt(0)";
    let retry = |renew: &str| {
        format!(
            "{guess} | .L0: | {swap} | v_cmp_eq_u32 vcc_lo, v2, v3 | {renew} | s_or_b32 s2, vcc_lo, s2
            s_and_not1_b32 exec_lo, exec_lo, s2 | s_cbranch_execnz .L0 | s_endpgm"
        )
    };
    let direct = format!("{start} | global_atomic_add_u32 v1, v0, s[0:1] | s_endpgm");
    let once = format!("{guess} | {swap} | s_endpgm");
    check(ir, &direct, "proved");
    check(ir, &retry("v_mov_b32 v3, v2"), "proved");
    check(ir, &retry("v_mov_b32 v3, 0"), "unknown: induction fails");
    check(ir, &once, "unknown");
    crate::check_with(ir, [&direct, &once], "--wave 32 --no-races", "unknown: another address, condition or effect");
}

#[needs::executable("llc-22")]
#[test]
fn a_choice_is_allowed_and_no_more() {
    let apart = "v_mul_f32 v0, v0, v1 | v_add_f32 v0, v0, v2";
    let fused = "v_fma_f32 v0, v0, v1, v2";
    check_damage("may_fuse", &[(fused, apart, "proved"), (fused, "v_fma_f32 v0, v0, v2, v1", "refuted")]);
    let strict = "define float @f(float %a, float %b, float %c) {\n%p = fmul float %a, %b\n%s = fadd float %p, %c\nret float %s\n}";
    check(strict, apart, "proved");
    check(strict, fused, "refuted");
    let shift =
        |then: &str| format!("define i32 @f(i32 %a, i32 %b) {{\n%s = shl i32 %a, %b\n%r = {then}\nret i32 %r\n}}");
    check(&shift("add i32 %s, 0"), "v_lshlrev_b32 v0, v1, v0", "proved");
    check(&shift("freeze i32 %s"), "v_lshlrev_b32 v0, v1, v0", "proved");
    check(&shift("freeze i32 %s"), "v_lshrrev_b32 v0, v1, v0", "refuted");
}

#[needs::executable("llc-22")]
#[test]
fn images_and_exports_get_their_operands() {
    check_damage(
        "samples",
        &[
            ("SQ_RSRC_IMG_2D", "SQ_RSRC_IMG_1D_ARRAY", "unknown: an image instruction"),
            ("s[8:11]", "s[4:7]", "unknown: an image instruction"),
            ("v0, v1, off, off", "v1, v0, off, off", "unknown: an image instruction"),
            ("exp mrt0", "exp mrt1", "unknown: differ"),
        ],
    );
}

#[needs::executable("llc-22")]
#[test]
fn mesa_passes_a_buffer_before_a_shaders_arguments_and_callees_have_no_registers_of_their_own() {
    let shader = "define amdgpu_ps i32 @f(i32 inreg %a, i32 inreg %b) {\n%r = sub i32 %a, %b\nret i32 %r\n}";
    let large = "define <32 x i32> @f(<24 x i32> %a) {
        %r = shufflevector <24 x i32> %a, <24 x i32> poison, <32 x i32> zeroinitializer\nret <32 x i32> %r\n}";
    for (ir, system) in [(shader, "mesa3d"), (shader, "amdpal"), (large, "")] {
        let code = llc(&format!("-mtriple=amdgcn-amd-{system} -mcpu=gfx1100"), ir);
        assert_verdict(&results(ir, &code, "")[0], "proved");
    }
}

#[needs::executable("llc-22")]
#[test]
fn the_metadata_must_describe_the_arguments() {
    let ir =
        "define amdgpu_kernel void @f(ptr addrspace(1) %p, i32 %x) {\nstore i32 %x, ptr addrspace(1) %p\nret void\n}";
    let code = llc("-mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100", ir);
    assert_verdict(&results(ir, &code, "")[0], "proved");
    let moved = code.replacen(".offset:         8", ".offset:         12", 1);
    assert_verdict(&results(ir, &moved, "")[0], "unknown: the instructions are right, but");
}

#[needs::executable("llc-22")]
#[test]
fn a_saved_test_fails_under_the_wrong_compiler_and_passes_under_the_right_one() {
    let (folder, flags) = (tempfile::tempdir().unwrap(), "llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100");
    let folder = folder.path();
    std::fs::write(folder.join("mix.ll"), include_str!("../../docs/examples/mix.ll")).unwrap();
    let output = waveproof(folder, &format!("validate mix.ll --llc '{flags} -global-isel' --save-tests saved"));
    assert!(String::from_utf8_lossy(&output.stdout).contains("saved as saved/mix.ll"), "{output:?}");
    for (selector, code) in [("-global-isel=1", 1), ("-global-isel=0", 0)] {
        let mut llc = Command::new("llc-22");
        llc.current_dir(folder).args(flags.split(' ').skip(1)).args([selector, "-filetype=obj", "saved/mix.ll"]);
        assert!(llc.status().unwrap().success());
        let output = waveproof(folder, "run saved/mix.o --launch saved/mix.json");
        assert_eq!(output.status.code(), Some(code), "{output:?}");
    }
}
