//! Which bits count, and what a function may take for granted. The cases follow LLVM's AMDGPUUsage.

mod against_llc;

use crate::{assert_refused, assert_verdict, check, check_with, function, review, run};

fn identity(signature: &str, ty: &str) -> String {
    format!("define {signature} {{\n  ret {ty} %a\n}}")
}

#[test]
fn only_a_results_own_bits_count_unless_it_is_extended() {
    let cleared = "v_and_b32 v0, 0xffff, v0";
    check(&identity("i16 @f(i16 %a)", "i16"), "s_nop 0", cleared, "proved");
    check(&identity("i160 @f(i160 %a)", "i160"), "s_nop 0", "v_mov_b32 v5, 0", "proved");
    check(
        &identity("<2 x i48> @f(<2 x i48> %a)", "<2 x i48>"),
        "s_nop 0",
        cleared,
        "unknown: how `<2 x i48>` is passed",
    );
    check(&identity("i17 @f(i17 %a)", "i17"), "s_nop 0", cleared, "refuted");
    check(&identity("zeroext i16 @f(i16 %a)", "i16"), "s_nop 0", cleared, "refuted");
    check(&identity("zeroext i16 @f(i16 zeroext %a)", "i16"), "s_nop 0", cleared, "proved");
    check(&identity("signext i16 @f(i16 signext %a)", "i16"), "s_nop 0", cleared, "refuted");
    check(&identity("<3 x half> @f(<3 x half> %a)", "<3 x half>"), "s_nop 0", "v_and_b32 v1, 0xffff, v1", "proved");
    check(&identity("<3 x half> @f(<3 x half> %a)", "<3 x half>"), "s_nop 0", cleared, "refuted");
    check(&identity("<2 x i8> @f(<2 x i8> %a)", "<2 x i8>"), "s_nop 0", "v_and_b32 v1, 0x7f, v1", "refuted");
    check(&identity("{ i8, i64 } @f({ i8, i64 } %a)", "{ i8, i64 }"), "s_nop 0", "v_mov_b32 v2, 0", "refuted");
    check(&identity("{ i8, i64 } @f({ i8, i64 } %a)", "{ i8, i64 }"), "s_nop 0", "v_mov_b32 v3, 0", "proved");
}

#[test]
fn a_shader_returns_integers_in_sgprs_and_floats_in_vgprs() {
    let (integer, float) =
        (identity("amdgpu_ps i32 @f(i32 inreg %a)", "i32"), identity("amdgpu_ps float @f(float %a)", "float"));
    check(&integer, "", "v_mov_b32 v0, 0", "proved");
    check(&integer, "", "s_mov_b32 s0, 0", "refuted");
    check(&float, "", "v_mov_b32 v0, 0", "refuted");
    check(&float, "", "s_mov_b32 s0, 0 | v_mov_b32 v40, 0", "proved");
}

#[test]
fn the_caller_keeps_saved_registers_inactive_lanes_and_its_own_stack() {
    let ir = identity("i32 @f(i32 %a)", "i32");
    for clobber in ["v_mov_b32 v40, 0", "s_mov_b32 s34, 0", "s_add_i32 s32, s32, 16", "v_writelane_b32 v5, s0, 3"] {
        check(&ir, "s_nop 0", clobber, "refuted");
    }
    check(&ir, "s_nop 0", "v_mov_b32 v48, 0 | s_mov_b32 s29, 0 | s_cmp_eq_u32 s0, s1", "proved");
    check(
        &ir,
        "s_nop 0",
        "scratch_store_b32 off, v40, s32 | v_mov_b32 v40, 0 | scratch_load_b32 v40, off, s32",
        "proved",
    );
    check(&ir, "s_nop 0", "scratch_store_b32 off, v40, s32 offset:-4", "refuted");
    check(&ir, "s_nop 0", "global_store_b32 v[2:3], v0, off", "refuted");
}

#[test]
fn exec_is_not_empty() {
    let ir = identity("amdgpu_ps i32 @f(i32 inreg %a)", "i32");
    check(&ir, "", "v_mov_b32 v0, s0 | v_readfirstlane_b32 s0, v0", "proved");
}

#[test]
fn nan_payloads_are_free_in_floats_alone() {
    let sum = |ty| format!("define {ty} @f({ty} %a, {ty} %b) {{\n %r = fadd {ty} %a, %b\n ret {ty} %r\n}}");
    check(&sum("float"), "v_add_f32 v0, v0, v1", "v_add_f32 v0, v1, v0", "proved");
    check_with(&sum("float"), ["v_add_f32 v0, v0, v1", "v_add_f32 v0, v1, v0"], "--nan exact", "refuted");
    check(&sum("double"), "v_add_f64 v[0:1], v[0:1], v[2:3]", "v_add_f64 v[0:1], v[2:3], v[0:1]", "proved");
    // As the high half of a double, these are two finite numbers; as floats, two NaNs.
    check(&sum("double"), "v_add_f32 v1, 0x7fc00001, 0", "v_add_f32 v1, 0x7fc00002, 0", "refuted");
    let cast = "define amdgpu_ps float @f(i32 %a) {\n %r = bitcast i32 %a to float\n ret float %r\n}";
    check(cast, "v_mov_b32 v0, -1", "v_mov_b32 v0, -2", "refuted");
}

#[test]
fn the_float_mode_comes_from_the_attributes_and_the_descriptor() {
    let ir = |attribute| format!("define i32 @f() {attribute} {{\n ret i32 0\n}}");
    let sides = ["v_mov_b32 v0, 0", "v_mul_f32_e64 v0, 1, 1.0"];
    check(&ir(r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#), sides[0], sides[1], "proved");
    check(&ir("denormal_fpenv(float: preservesign)"), sides[0], sides[1], "proved");
    check(&ir(r#""denormal-fp-math"="dynamic""#), sides[0], sides[1], "refuted");
    check(&ir(""), sides[0], sides[1], "refuted");

    let kernel =
        "define amdgpu_kernel void @f(ptr addrspace(1) %out) {\n store i32 0, ptr addrspace(1) %out\n ret void\n}";
    let compiled = |denormals: u8, code: &str| {
        let body = format!("s_load_b64 s[0:1], s[0:1], 0 | {code} | v_mov_b32 v1, 0 | global_store_b32 v1, v0, s[0:1]");
        let settings = format!(".amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_float_denorm_mode_32 {denormals}");
        format!("{}.amdhsa_kernel f\n{settings}\n.end_amdhsa_kernel\n", function(kernel, &body))
    };
    for (denormals, verdict) in [(0, "proved"), (3, "refuted")] {
        let files = [("a.s", &*compiled(3, sides[0])), ("b.s", &*compiled(denormals, sides[1])), ("f.ll", kernel)];
        assert_verdict(&review(&files, "--ir f.ll --arch gfx1100").1["results"][0], verdict);
    }
}

#[test]
fn without_a_descriptor_a_kernels_arguments_must_be_where_its_attributes_say() {
    let ir = "define amdgpu_kernel void @f(ptr addrspace(1) %out) {\n store i32 0, ptr addrspace(1) %out\n ret void\n}";
    for (base, verdict) in [("s[4:5]", "proved"), ("s[0:1]", "unknown: does not load its arguments through s4")] {
        let code = format!("s_load_b64 s[0:1], {base}, 0x24 | v_mov_b32 v0, 0 | global_store_b32 v0, v0, s[0:1]");
        check(ir, &code, &format!("s_nop 0 | {code}"), verdict);
    }
}

#[test]
fn the_arguments_of_a_call_count() {
    let ir = "define i32 @f(ptr %g, i32 %a) {\n %r = call i32 %g(i32 %a)\n ret i32 %r\n}";
    for call in ["s_swappc_b64 s[30:31], s[0:1]", "s_setpc_b64 s[0:1]"] {
        check(
            ir,
            &format!("v_mov_b32 v0, 1 | {call}"),
            &format!("v_mov_b32 v0, 2 | {call}"),
            "unknown: the sides differ",
        );
    }
}

#[test]
fn a_symbol_is_the_same_wherever_the_code_is() {
    let ir = "@g = external addrspace(1) global i32\ndefine ptr addrspace(1) @f() {\n ret ptr addrspace(1) @g\n}";
    let address = |high: u8| {
        format!(
            "s_getpc_b64 s[0:1] | s_add_u32 s0, s0, g@rel32@lo+4 | s_addc_u32 s1, s1, g@rel32@hi+{high} | v_mov_b32 v0, s0 | v_mov_b32 v1, s1"
        )
    };
    check(ir, &address(12), &format!("s_nop 0 | {}", address(12)), "proved");
    check(ir, &address(12), &address(4), "refuted");
}

#[test]
fn it_refuses_to_guess() {
    let ir = identity("i16 @f(i16 %a)", "i16");
    let (first, second) = (function(&ir, "v_not_b32 v0, v0"), function(&ir, "v_not_b16 v0.l, v0.l"));
    let files = [("a.s", &*first), ("b.s", &*second), ("f.ll", &*ir), ("other.ll", &*ir.replace("@f", "@g"))];
    assert_refused(
        &files,
        "--arch gfx1100",
        "give --ir FILE.ll for their signatures, or name the results with --live-out",
    );
    assert_refused(&files, "--ir f.ll", "--arch is needed");
    assert_refused(&files, "--arch gfx1100 --ir other.ll", "f: the IR does not define it");
    assert_refused(&files, "--arch gfx1100 --ir a.s", "a.s defines no function");
    assert_refused(&files, "--arch gfx1100 --ir f.ll --assume '@h: v0 < 3'", "neither side has a function `h`");
    assert_refused(&files, "--arch gfx1100 --ir f.ll --assume '%a < 3 && %a > 3'", "contradict");
    assert_eq!(review(&files, "--arch gfx1100 --live-out v0.l").0, 0);
    assert_eq!(review(&files, "--arch gfx1100 --live-out v0").0, 1);
    let pasted = [("a.s", "; GFX11-LABEL: f:\n; GFX11-NEXT: v_not_b32 v0, v0\n"), ("b.s", &*second), ("f.ll", &*ir)];
    assert_refused(&pasted, "--arch gfx1100 --ir f.ll", "CHECK lines are comments to an assembler");
    assert_refused(
        &[files[0], files[1], ("f.ll", "\ndefine i16 @f(i16 %a) {")],
        "--arch gfx1100 --ir f.ll",
        "f.ll:2: this `define` has no body",
    );
}

#[test]
fn users_give_assumptions_and_known_differences_by_function() {
    let ir = identity("i32 @f(i32 %a)", "i32");
    let (first, second) =
        (function(&ir, "s_nop 0"), function(&ir, "v_and_b32 v0, 0xff, v0") + ".type g,@function\ng:\ns_nop 0\n");
    let files = [
        ("a.s", &*first),
        ("b.s", &*second),
        ("f.ll", &*ir),
        ("known", "# Ours.\nf: the <caller> passes a byte\nh: gone\n"),
        ("bad", "\nf\n"),
    ];
    let (code, document) = review(&files, "--arch gfx1100 --ir f.ll --assume '@f: %a < 256'");
    assert_eq!((code, &document["skipped"][0]["rule"]), (0, &"g".into()));
    assert!(document["results"][0]["assumptions"].as_array().unwrap().contains(&"%a < 256".into()));

    let (code, document) = review(&files, "--arch gfx1100 --ir f.ll --known known");
    assert_verdict(&document["results"][0], "refuted");
    assert_eq!((code, &document["stale"][0]), (0, &"h".into()));
    assert_refused(&files, "--arch gfx1100 --ir f.ll --known bad", "bad:2: expected a function's name");

    let comment = String::from_utf8(run(&files, "--arch gfx1100 --ir f.ll --known known --markdown").stdout).unwrap();
    assert!(
        comment.starts_with("**waveproof** on rdna3 wave32: 0 equal, 1 different, 0 unknown, 1 skipped"),
        "{comment}"
    );
    assert!(comment.contains("%a = 0x") && comment.contains(r"the \<caller\> passes"), "{comment}");
}

#[test]
fn a_stack_address_has_as_many_bits_as_the_chip_gives_it() {
    let ir = "define i32 @f(ptr addrspace(5) %p) {\n %r = load i32, ptr addrspace(5) %p\n ret i32 %r\n}";
    // From the largest scratch of a wave in LLVM's GCNSubtarget.h.
    for (target, bits) in
        [("gfx942", 17), ("gfx1100 --wave 32", 18), ("gfx1100 --wave 64", 17), ("gfx1201 --wave 32", 21)]
    {
        let load = if target == "gfx942" { "scratch_load_dword v0, v0, off" } else { "scratch_load_b32 v0, v0, off" };
        for (kept, verdict) in [(bits, "proved"), (bits - 1, "refuted")] {
            let cut = function(ir, &format!("v_and_b32 v0, {}, v0 | {load}", (1 << kept) - 1));
            let files = [("a.s", &*function(ir, load)), ("b.s", &*cut), ("f.ll", ir)];
            assert_verdict(&review(&files, &format!("--ir f.ll --arch {target}")).1["results"][0], verdict);
        }
    }
}

#[test]
fn an_assumption_can_name_any_argument_and_nothing_else() {
    let ir = "define i32 @f(i32 %0, i32 %x.addr, <2 x i32> %v) {\n ret i32 %0\n}";
    let sides = ["s_nop 0", "v_and_b32 v0, 3, v0"];
    for assumption in ["%0 < 4", "%0 == %x.addr.u32 % 4", "%v[1] == %0 && %v[1] <= 3"] {
        check_with(ir, sides, &format!("--assume '{assumption}'"), "proved");
    }
    check_with(ir, sides, "--assume '%x.addr < 4'", "refuted");
    let same = function(ir, sides[0]);
    assert_refused(
        &[("a.s", &same), ("b.s", &same), ("f.ll", ir)],
        "--arch gfx1100 --ir f.ll --assume '%1 < 4'",
        "`%1` is not known",
    );
}

#[test]
fn a_kernel_may_choose_the_address_of_an_argument() {
    let ir = "define amdgpu_kernel void @f(i32 %c, i32 %x, i32 %y) {\n %t = icmp eq i32 %c, 0
        %r = select i1 %t, i32 %x, i32 %y\n store i32 %r, ptr addrspace(3) null\n ret void\n}";
    let stored = |code: &str| {
        format!("s_load_b128 s[0:3], s[4:5], 36 | {code} | v_mov_b32 v0, 0 | v_mov_b32 v1, s1 | ds_store_b32 v0, v1")
    };
    let chosen = |first: u8| {
        stored(&format!(
            "s_add_u32 s6, s4, {first} | s_addc_u32 s7, s5, 0 | s_add_u32 s8, s4, 44 | s_addc_u32 s9, s5, 0 | s_cmp_eq_u32 s0, 0
            | s_cselect_b32 s6, s6, s8 | s_cselect_b32 s7, s7, s9 | s_load_b32 s1, s[6:7], 0"
        ))
    };
    let plain = stored("s_cmp_eq_u32 s0, 0 | s_cselect_b32 s1, s1, s2");
    check(ir, &plain, &chosen(40), "proved");
    check(ir, &plain, &chosen(36), "refuted");
}

#[test]
fn a_name_stays_text_in_markdown() {
    let side = |code: &str| format!(".type \"`<i>``x`\",@function\n\"`<i>``x`\":\n{code}\ns_setpc_b64 s[30:31]\n");
    let files = [("a.s", &*side("v_mov_b32 v0, 0")), ("b.s", &*side("v_mov_b32 v0, 1"))];
    let comment = String::from_utf8(run(&files, "--arch gfx1100 --live-out v0 --markdown").stdout).unwrap();
    assert!(comment.contains(r"**\`\<i\>\`\`x\`**"), "{comment}");
}
