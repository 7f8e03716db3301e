//! What a proof must account for besides a function's instructions.

use std::process::Command;

use serde_json::Value;

use crate::{assert_refused, assert_verdict, check, check_with, llc, review};

const IR: &str = include_str!("ir/whole.ll");

/// The exit code and the document for llc's output against an edited copy.
fn edited(edit: impl Fn(&str) -> String) -> (i32, Value) {
    let text = llc("-mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100", IR);
    assert_ne!(edit(&text), text);
    review(&[("a.s", &text), ("b.s", &edit(&text)), ("f.ll", IR)], "--ir f.ll")
}

fn result<'a>(document: &'a Value, name: &str) -> &'a Value {
    document["results"].as_array().unwrap().iter().find(|result| result["rule"] == name).unwrap()
}

#[needs::executable("llc-22")]
#[test]
fn data_callees_and_descriptors_are_compared() {
    for (old, new, function, verdict) in [
        (".long\t7 ", ".long\t6 ", "look_up", "unknown: `other`, or something that it refers to, is not the same"),
        ("v_add_nc_u32_e32 v0, -1, v0", "v_subrev_nc_u32_e32 v0, 1, v0", "calls", "proved"),
        ("v_add_nc_u32_e32 v0, -1, v0", "v_add_nc_u32_e32 v0, -2, v0", "calls", "refuted"),
        ("up@rel32", "down@rel32", "calls", "refuted"),
        ("group_segment_fixed_size 256", "group_segment_fixed_size 4", "exchanges", "unknown: is 256 on the first"),
        (".group_segment_fixed_size: 256", ".group_segment_fixed_size: 4", "exchanges", "unknown: in the metadata"),
        ("next_free_vgpr 3\n", "next_free_vgpr 2\n", "exchanges", "unknown: names v2, and is given only 2"),
        ("denorm_mode_32 3", "denorm_mode_32 0", "halves", "refuted"),
        ("kernarg_segment_ptr 1", "kernarg_segment_ptr 0", "halves", "refuted"),
        (".p2align\t8", ".p2align\t2", "exchanges", "unknown: misaligned kernel code"),
        (".globl\tlook_up", "", "look_up", "unknown: not exported in the same way"),
        ("inst_pref_size 1", "inst_pref_size 2", "exchanges", "proved"),
    ] {
        let (code, document) = edited(|text| text.replace(old, new));
        assert_verdict(result(&document, function), verdict);
        assert_eq!(code == 0, verdict == "proved", "{new}");
    }
}

#[needs::executable("llc-22")]
#[test]
fn exported_data_and_a_missing_function_leave_a_review_unsettled() {
    let (code, document) = edited(|text| text.replace(".long\t13 ", ".long\t14 "));
    assert_eq!((code, &document["skipped"][0]["rule"]), (3, &"table".into()));
    let returns =
        |name| format!(".globl {name}\n.type {name},@function\n{name}:\nv_mov_b32 v0, 1\ns_setpc_b64 s[30:31]\n");
    let (one, both) = (returns("f"), returns("f") + &returns("g"));
    assert_eq!(review(&[("a.s", &both), ("b.s", &one)], "--arch gfx1100 --live-out v0").0, 3);
    assert_eq!(review(&[("a.s", &one), ("b.s", &both)], "--arch gfx1100 --live-out v0").0, 0);
}

#[test]
fn a_variable_that_lacks_bytes_of_its_size_is_not_the_same() {
    let code = ".globl f\n.type f,@function\nf:\ns_setpc_b64 s[30:31]\n";
    let text = |zeros| format!("{code}.type x,@object\n.bss\n.globl x\n.p2align 2\nx:\n{zeros}\n.size x, 4\n");
    for (zeros, code) in [(".zero 4", 0), (".short 0", 3), ("", 3)] {
        let files = [("a.s", &*text(".long 0")), ("b.s", &text(zeros))];
        assert_eq!(review(&files, "--arch gfx1100 --live-out v0").0, code, "{zeros}");
    }
}

#[test]
fn a_function_that_runs_into_the_next_is_not_compared_alone() {
    let text = |first: u32| {
        format!(
            ".type f,@function\n.type g,@function\nf:\nv_mov_b32 v1, {first}\ng:\nv_mov_b32 v0, v1\ns_setpc_b64 s[30:31]"
        )
    };
    let (_, document) = review(&[("a.s", &text(1)), ("b.s", &text(2))], "--arch gfx1100 --live-out v0");
    assert_verdict(result(&document, "f"), "unknown: past its end, into `g`");
}

#[test]
fn shaders_without_instructions_are_compared_one_by_one() {
    let shader = |name: &str, code: &str| format!(".type {name},@function\n{name}:\n{code}\n.size {name}, .-{name}\n");
    let text = |second: &str| [shader("f", ""), shader("g", second), shader("h", "")].concat();
    let ir = ["f", "g", "h"].map(|name| format!("define amdgpu_ps float @{name}(float %a) {{\nret float %a\n}}\n"));
    let files = [("a.s", &*text("")), ("b.s", &text("v_mov_b32 v0, 0")), ("f.ll", &ir.concat())];
    let (_, document) = review(&files, "--arch gfx1100 --ir f.ll");
    assert_eq!(["f", "g", "h"].map(|name| &result(&document, name)["verdict"]), ["proved", "refuted", "proved"]);
}

#[test]
fn code_that_a_branch_leads_to_in_another_section_is_not_passed_over() {
    let text = |first: u32| {
        format!(
            ".type f,@function\nf:\nv_mov_b32 v1, {first}\ns_branch .Lcold\n.section .text.cold\n.Lcold:\nv_mov_b32 v0, v1\ns_setpc_b64 s[30:31]"
        )
    };
    let (_, document) = review(&[("a.s", &text(1)), ("b.s", &text(2))], "--arch gfx1100 --live-out v0");
    assert_verdict(result(&document, "f"), "unknown: s_branch .Lcold");
}

#[test]
fn each_kernel_runs_in_the_wave_size_of_its_own_descriptor() {
    let kernel = |name: &str, narrow: u32, high_half: &str| {
        format!(
            ".text\n.p2align 8\n{name}:\nv_mbcnt_lo_u32_b32 v2, -1, 0\n{high_half}\nglobal_store_b32 v[0:1], v2, off\ns_endpgm
            .rodata\n.amdhsa_kernel {name}\n.amdhsa_wavefront_size32 {narrow}\n.amdhsa_next_free_vgpr 3\n.end_amdhsa_kernel\n"
        )
    };
    let file = |high_half| kernel("narrow", 1, high_half) + &kernel("wide", 0, high_half);
    let (_, document) =
        review(&[("a.s", &file("v_mbcnt_hi_u32_b32 v2, -1, v2")), ("b.s", &file(""))], "--arch gfx1100");
    assert_verdict(result(&document, "narrow"), "proved");
    assert_verdict(result(&document, "wide"), "refuted");
}

#[test]
fn inline_assembly_must_get_the_same_operands() {
    let ir = "define void @f(i32 inreg %a) {\ncall void asm \"; use $0\", \"s\"(i32 %a)\nret void\n}";
    let code = |register| format!("s_mov_b32 s8, s0|;;#ASMSTART|; use {register}|;;#ASMEND");
    check(ir, &code("s8"), &code("s8"), "proved");
    check(ir, &code("s8"), &code("s9"), "unknown: inline assembly");
    check("define void @f() {\ncall void asm \"\", \"\"()\nret void\n}", "s_nop 0", "s_nop 1", "proved");
}

#[test]
fn a_store_may_not_grow_over_another_lanes_bytes() {
    let ir = "define void @f(ptr addrspace(1) %p, i16 %x) {\nstore i16 %x, ptr addrspace(1) %p, align 4\nret void\n}";
    let narrow = "global_store_b16 v[0:1], v2, off";
    let wide = "global_load_b32 v3, v[0:1], off|v_bfi_b32 v3, 0xffff, v2, v3|global_store_b32 v[0:1], v3, off";
    check(ir, narrow, wide, "unknown: not shown to write the same bytes");
    check_with(ir, [narrow, wide], "--no-races", "proved");
    check(
        ir,
        narrow,
        "global_store_b8 v[0:1], v2, off|v_lshrrev_b32 v2, 8, v2|global_store_b8 v[0:1], v2, off offset:1",
        "proved",
    );
}

#[test]
fn a_load_may_grow_only_within_what_can_be_read() {
    let ir = |attribute, align| {
        format!(
            "define i8 @f(ptr addrspace(1) {attribute} %p) {{\n%r = load i8, ptr addrspace(1) %p, align {align}\nret i8 %r\n}}"
        )
    };
    let [narrow, wide] = ["u8", "b32"].map(|size| format!("global_load_{size} v0, v[0:1], off"));
    check(&ir("", 1), &narrow, &wide, "unknown: may touch a page");
    check(&ir("", 1), &wide, &narrow, "proved");
    check(&ir("", 4), &narrow, &wide, "proved");
    check(&ir("dereferenceable(4)", 1), &narrow, &wide, "proved");
}

/// A kernel for gfx942 that stores to its one argument, with more directives for its descriptor.
fn kernel(code: &str, directives: &str) -> String {
    let directives: String =
        directives.split_terminator('|').map(|directive| format!(".amdhsa_{directive}\n")).collect();
    format!(
        ".globl f\n.p2align 8\nf:\n{}\nglobal_store_dword v1, v0, s[2:3]\ns_endpgm\n.rodata\n.p2align 6\n.amdhsa_kernel f
        .amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_kernarg_size 16\n.amdhsa_next_free_vgpr 4\n.amdhsa_accum_offset 4
        .amdhsa_next_free_sgpr 8\n{directives}.end_amdhsa_kernel",
        code.replace('|', "\n")
    )
}

fn kernels(before: &str, after: &str, flags: &str) -> Value {
    let ir =
        "define amdgpu_kernel void @f(ptr addrspace(1) %p, i64 %x) {\nstore i32 7, ptr addrspace(1) %p\nret void\n}";
    review(&[("a.s", before), ("b.s", after), ("f.ll", ir)], &format!("--arch gfx942 {flags}")).1["results"][0].take()
}

#[test]
fn a_kernel_with_preloaded_arguments_must_be_right_from_both_of_its_starts() {
    let body = "v_mov_b32 v0, 7|v_mov_b32 v1, 0";
    let plain = kernel(&format!("s_load_dwordx2 s[2:3], s[0:1], 0|{body}"), "");
    let preloaded = |loaded: u32, first: u32| {
        let code = format!("s_load_dwordx2 s[2:3], s[0:1], {loaded}|s_branch .Lon|.p2align 8|.Lon:|{body}");
        kernel(&code, &format!("user_sgpr_kernarg_preload_length 2|user_sgpr_kernarg_preload_offset {first}"))
    };
    assert_verdict(&kernels(&plain, &preloaded(0, 0), "--ir f.ll"), "proved");
    assert_verdict(&kernels(&plain, &preloaded(8, 0), "--ir f.ll"), "refuted");
    assert_verdict(&kernels(&plain, &preloaded(0, 2), "--ir f.ll"), "refuted");
    assert_verdict(&kernels(&plain, &preloaded(0, 0), ""), "unknown: with --ir, that is modelled");
}

#[test]
fn a_kernel_needs_the_scratch_that_it_uses() {
    let start = "s_load_dwordx2 s[2:3], s[0:1], 0|v_mov_b32 v0, 7|v_mov_b32 v1, 0";
    let spills = format!("{start}|scratch_store_dword off, v0, off offset:4|scratch_load_dword v0, off, off offset:4");
    for (directives, verdict) in [
        ("private_segment_fixed_size 8|enable_private_segment 1", "proved"),
        ("private_segment_fixed_size 4|enable_private_segment 1", "unknown: more scratch than it is given"),
        ("private_segment_fixed_size 8", "unknown: more scratch than it is given"),
    ] {
        assert_verdict(&kernels(&kernel(start, ""), &kernel(&spills, directives), ""), verdict);
    }
}

#[test]
fn checks_are_found_as_filecheck_finds_them_and_a_changed_global_counts() {
    let test = "; RUN: llc -mtriple=amdgcn -mcpu=gfx1100 -denormal-fp-math-f32=preserve-sign < %s | FileCheck --check-prefixes=A,B %s
@t = addrspace(4) constant i32 1
define i32 @f() {\n; A-LABEL: f:\n; A: ; %bb.0:\n; A-NEXT: v_mov_b32 v0, 1\n; A-NEXT: s_setpc_b64 s[30:31]
%r = load i32, ptr addrspace(4) @t\nret i32 %r\n}\n; B: {{.*}}\n";
    let against =
        |old: &str, new: &str| review(&[("a.ll", test), ("b.ll", &test.replace(old, new))], "--check-prefixes A");
    let (code, document) = against("v_mov_b32 v0, 1", "v_add_nc_u32 v0, 0, 1");
    assert!(code == 0 && document["results"][0]["assumptions"].to_string().contains("denorm32=flush"), "{document:#}");
    let (_, document) = against("; A-NEXT: s_setpc", "  ;; see A-NEXT: v_mov_b32 v0, 0\n; A-NEXT: s_setpc");
    assert_verdict(&document["results"][0], "unknown: the sides differ");
    assert_eq!(against("; A-NEXT: s_setpc", "; COM: A-NEXT: v_mov_b32 v0, 0\n; A-NEXT: s_setpc").0, 0);
    assert_refused(&[("a.ll", test), ("b.ll", &test.replace("i32 1", "i32 2"))], "--check-prefixes A", "depends on @t");
    assert_refused(&[("a.ll", test), ("b.ll", test)], "--check-prefixes A,C", "and no C");
}

#[needs::executable("clang-22")]
#[test]
fn objects_bundles_and_folders_are_compared() {
    let folder = tempfile::tempdir().unwrap();
    let run = |line: &str| {
        let mut words =
            line.split(' ').map(|word| if word == "waveproof" { env!("CARGO_BIN_EXE_waveproof") } else { word });
        let output = Command::new(words.next().unwrap()).args(words).current_dir(&folder).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };
    for (side, value) in [("a", 1), ("b", 2)] {
        std::fs::create_dir(folder.path().join(side)).unwrap();
        // The sides differ on one of their two chips.
        let source = format!(
            "__attribute__((global)) void k(int *p) {{\n#ifdef __gfx942__\n*p = {value};\n#else\n*p = 0;\n#endif\n}}"
        );
        std::fs::write(folder.path().join("k.hip"), source).unwrap();
        let flags = "--offload-arch=gfx1100 --offload-arch=gfx942 --cuda-device-only -nogpulib -nogpuinc -O2";
        assert_eq!(run(&format!("clang-22 {flags} k.hip -o {side}/k.bundle")).0, 0);
        std::fs::write(
            folder.path().join(side).join("one.s"),
            format!("v_add_nc_u32 v0, {value}, v0\nv_mov_b32 v0, 0"),
        )
        .unwrap();
    }
    let (code, text) = run("waveproof equiv a/k.bundle b/k.bundle");
    assert!(code == 1 && text.contains("(gfx1100): proved") && text.contains("(gfx942): refuted"), "{text}");
    let (code, text) = run("waveproof equiv a b --arch gfx1100");
    assert!(code == 0 && text.contains("one.s: proved") && text.contains("(k.bundle, gfx1100): proved"), "{text}");
    std::fs::remove_file(folder.path().join("b/one.s")).unwrap();
    let (code, text) = run("waveproof equiv a b --arch gfx1100");
    assert!(code == 3 && text.contains("one.s: skipped: only the first side"), "{text}");
}
