//! Where the IR leaves room. Each case differs just inside or just outside what LLVM's language reference allows.

use crate::{check, check_with};

fn returning(result: &str, parameters: &str, body: &str) -> String {
    format!("define {result} @f({parameters}) {{\n{}\nret {result} %r\n}}", body.replace('|', "\n"))
}

/// Asserts that the IR leaves the result open on one input, given as `v0` and `v1`, and fixes it on another.
#[track_caller]
fn assert_open(ir: &str, open: [u32; 2], fixed: [u32; 2]) {
    for ([a, b], expected) in [(open, "proved"), (fixed, "refuted")] {
        let there = format!("v_cmp_eq_u32 vcc_lo, {a:#x}, v0 | v_cmp_eq_u32 s0, {b:#x}, v1 | s_and_b32 s0, s0, vcc_lo");
        check(ir, "v_mov_b32 v0, 0", &format!("{there} | v_cndmask_b32 v0, 0, 1, s0"), expected);
    }
}

fn integers(body: &str) -> String {
    returning("i32", "i32 %a, i32 %b", body)
}

#[test]
fn integer_poison_has_exact_bounds() {
    const LEAST: u32 = 1 << 31;
    let cases = [
        ("%r = shl i32 %a, %b", [1, 32], [1, 31]),
        ("%r = udiv i32 %a, %b", [1, 0], [LEAST, !0]),
        ("%r = srem i32 %a, %b", [LEAST, !0], [LEAST + 1, !0]),
        ("%r = add nuw i32 %a, %b", [!0, 1], [LEAST - 1, 1]),
        ("%r = add nsw i32 %a, %b", [LEAST - 1, 1], [!0, 1]),
        ("%r = sub nuw i32 %a, %b", [3, 4], [4, 4]),
        ("%r = sub nsw i32 %a, %b", [0, LEAST], [!0, LEAST]),
        ("%r = mul nsw i32 %a, %b", [1 << 16, 1 << 15], [0xffff_0000, 1 << 15]),
        ("%r = mul nuw i32 %a, %b", [1 << 16, 1 << 16], [1 << 16, 0xffff]),
        ("%r = shl nsw i32 %a, %b", [1, 31], [!0, 31]),
        ("%r = shl nuw i32 %a, %b", [2, 31], [1, 31]),
        ("%r = ashr exact i32 %a, %b", [6, 2], [6, 1]),
        ("%r = sdiv exact i32 %a, %b", [7, !1], [6, !1]),
        ("%r = or disjoint i32 %a, %b", [3, 6], [3, 4]),
        ("%r = call i32 @llvm.cttz.i32(i32 %a, i1 true)", [0, 0], [1, 0]),
        ("%r = call i32 @llvm.abs.i32(i32 %a, i1 true)", [LEAST, 0], [!0, 0]),
        ("%t = trunc nuw i32 %a to i8 | %r = zext nneg i8 %t to i32", [128, 0], [127, 0]),
        ("%c = icmp samesign ult i32 %a, %b | %r = zext i1 %c to i32", [!0, 0], [!0, !1]),
        ("%c = icmp ult i32 %a, 9 | call void @llvm.assume(i1 %c) | %r = add i32 %a, 0", [9, 0], [8, 0]),
        ("%r = extractelement <3 x i32> <i32 1, i32 poison, i32 3>, i32 %a", [1, 0], [2, 0]),
        // Poison that is not chosen does no harm.
        ("%s = shl i32 1, %b | %c = icmp eq i32 %a, 0 | %r = select i1 %c, i32 7, i32 %s", [1, 40], [0, 40]),
        (
            "switch i32 %a, label %no [ i32 4, label %yes ] | yes: | %q = udiv i32 1, %b | br label %no | no: | %r = phi i32 [ %q, %yes ], [ 0, %0 ]",
            [4, 0],
            [5, 0],
        ),
    ];
    cases.into_iter().for_each(|(body, open, fixed)| assert_open(&integers(body), open, fixed));
    assert_open(&returning("i32", "i32 range(i32 -2, 5) %a, i32 %b", "%r = add i32 %a, %b"), [5, 0], [!1, 0]);
}

#[test]
fn float_poison_has_exact_bounds() {
    let (bits, nan, infinity) = (f32::to_bits, 0x7fc0_0000, 0x7f80_0000);
    let cases = [
        ("i32", "%r = fptoui float %a to i32", [bits(-1.0), 0], [bits(-0.999), 0]),
        ("i32", "%r = fptoui float %a to i32", [bits(4294967296.0), 0], [bits(4294967296.0) - 1, 0]),
        ("i32", "%r = fptosi float %a to i32", [bits(-2147483648.0) + 1, 0], [bits(-2147483648.0), 0]),
        ("i8", "%r = fptosi float %a to i8", [bits(-129.0), 0], [bits(-128.99), 0]),
        ("i8", "%r = fptosi float %a to i8", [nan, 0], [bits(127.99), 0]),
        ("float", "%r = fadd nnan float %a, %b", [infinity, infinity | 1 << 31], [infinity, infinity]),
        ("float", "%r = fmul ninf float %a, %b", [bits(f32::MAX), bits(2.0)], [bits(f32::MAX), bits(1.0)]),
        ("i1", "%r = fcmp nnan olt float %a, %b", [0, nan], [0, infinity]),
    ];
    for (result, body, open, fixed) in cases {
        assert_open(&returning(result, "float %a, float %b", body), open, fixed);
    }
    assert_open(&returning("float", "float nofpclass(nan nzero) %a", "%r = fneg float %a"), [1 << 31, 0], [0, 0]);
}

#[test]
fn poison_in_one_element_leaves_the_other_to_be_compared() {
    let ir = returning(
        "<2 x i16>",
        "<2 x i16> %a",
        "%r = shufflevector <2 x i16> %a, <2 x i16> undef, <2 x i32> <i32 1, i32 2>",
    );
    check(&ir, "v_lshrrev_b32 v0, 16, v0", "v_ashrrev_i32 v0, 16, v0", "proved");
    check(&ir, "v_lshrrev_b32 v0, 16, v0", "v_lshrrev_b32 v0, 17, v0", "refuted");
}

#[test]
fn nsz_frees_the_sign_of_a_zero() {
    let ir =
        |flag| returning("float", "float %a, float %b", &format!("%d = fsub {flag} float %a, %b | %r = fneg float %d"));
    let (exact, folded) = ("v_sub_f32 v0, v0, v1 | v_xor_b32 v0, 0x80000000, v0", "v_sub_f32 v0, v1, v0");
    check(&ir("nsz"), exact, folded, "proved");
    check(&ir(""), exact, folded, "refuted");
}

#[test]
fn a_store_of_poison_may_write_anything_there() {
    let ir = |rest| {
        format!(
            "define void @f(ptr addrspace(1) %p, i32 %a) {{\n %r = shl i32 1, %a\n store i32 %r, ptr addrspace(1) %p\n{rest}\n ret void\n}}"
        )
    };
    let (plain, wide) = (
        "v_lshlrev_b32 v2, v2, 1 | global_store_b32 v[0:1], v2, off",
        "v_lshlrev_b64 v[2:3], v2, 1 | global_store_b32 v[0:1], v2, off",
    );
    check(&ir(""), plain, wide, "proved");
    check(&ir(""), plain, &format!("{wide} offset:4"), "refuted");
    let overwritten = ir("store i32 7, ptr addrspace(1) %p");
    let seven = "v_mov_b32 v3, 7 | global_store_b32 v[0:1], v3, off";
    let only_in_range =
        "v_cmp_gt_u32 vcc_lo, 32, v2 | v_cndmask_b32 v3, 0, 7, vcc_lo | global_store_b32 v[0:1], v3, off";
    check(&overwritten, seven, only_in_range, "unknown: poison or `undef` in memory");
}

#[test]
fn what_is_not_modelled_is_named_and_not_called_a_miscompile() {
    let floats = |body| returning("float", "float %a, float %b, float %c", body);
    let (fused, split) = ("v_fma_f32 v0, v0, v1, v2", "v_mul_f32 v0, v0, v1 | v_add_f32 v0, v0, v2");
    let either = floats("%r = call float @llvm.fmuladd.f32(float %a, float %b, float %c)");
    check(&either, fused, split, "unknown: whether a multiply and an add are fused");
    check(&either, fused, "v_fma_f32 v0, v0, v2, v1", "refuted");
    check(&floats("%r = call float @llvm.fma.f32(float %a, float %b, float %c)"), fused, split, "refuted");
    check(
        &floats("%r = call float @llvm.sin.f32(float %a)"),
        "v_sin_f32 v0, v0",
        "v_mov_b32 v0, 0",
        "unknown: `llvm.sin`",
    );
    check(
        &floats("%r = fdiv arcp float %a, 3.0"),
        "v_mul_f32 v0, 0x3eaaaaab, v0",
        "v_mul_f32 v0, 0x3eaaaaaa, v0",
        "unknown: `arcp`",
    );
    let indexed = integers("%v = insertelement <2 x i32> zeroinitializer, i32 %a, i32 %b | %r = add i32 %a, 0");
    let beyond = "v_cmp_gt_u32 vcc_lo, 2, v1 | v_cndmask_b32 v0, 0, v0, vcc_lo";
    check(&indexed, "s_nop 0", beyond, "unknown: an index outside its vector");
    let frozen = integers("%s = shl i32 %a, %b | %r = freeze i32 %s");
    check(&frozen, "v_lshlrev_b32 v0, v1, v0", "v_lshlrev_b64 v[0:1], v1, v[0:1]", "unknown: `freeze`");
}

#[test]
fn nothing_is_proved_for_want_of_a_defined_input() {
    check(&integers("%r = add i32 %a, poison"), "v_mov_b32 v0, 1", "v_mov_b32 v0, 2", "unknown: always poison");
    check(&integers("%r = udiv i32 %a, 0"), "v_mov_b32 v0, 1", "v_mov_b32 v0, 2", "unknown: undefined on every input");
    // After a trap, `unreachable` is not reached.
    let trap = integers(
        "%c = icmp eq i32 %a, 0 | br i1 %c, label %stop, label %go | stop: | call void @llvm.trap() | unreachable | go: | %r = add i32 %a, 0",
    );
    check_with(&trap, ["s_nop 0", "v_max_u32 v0, 1, v0"], "", "unknown: `llvm.trap`");
}

#[test]
fn a_function_knows_where_its_workgroups_id_is() {
    let ir = returning("i32", "", "%id = call i32 @llvm.amdgcn.workgroup.id.y() | %r = shl nuw i32 %id, 24");
    check(&ir, "v_mov_b32 v0, 0", "v_lshrrev_b32 v0, 8, s13", "proved");
    check(&ir, "v_mov_b32 v0, 0", "v_lshrrev_b32 v0, 8, s12", "refuted");
}

#[test]
fn the_size_of_the_workgroup_bounds_a_work_items_id() {
    let ir = returning("i32", "", "%r = call i32 @llvm.amdgcn.workitem.id.x()");
    let bounded = ir.replace("@f()", r#"@f() "amdgpu-flat-work-group-size"="1,256""#);
    check(&bounded, "v_and_b32 v0, 0x3ff, v31", "v_and_b32 v0, 0xff, v31", "proved");
    check(&bounded, "v_and_b32 v0, 0x3ff, v31", "v_and_b32 v0, 0x7f, v31", "refuted");
    check(&ir, "v_and_b32 v0, 0x3ff, v31", "v_and_b32 v0, 0xff, v31", "refuted");
}

#[test]
fn type_tags_cast_no_doubt_on_a_load_and_a_store_of_one_address() {
    let ir = "define void @f(ptr addrspace(1) %p) {\n %a = load i32, ptr addrspace(1) %p, !tbaa !0
        %r = add i32 %a, 1\n store i32 %r, ptr addrspace(1) %p, !tbaa !0\n ret void\n}";
    let add =
        |n| format!("global_load_b32 v2, v[0:1], off | v_add_nc_u32 v2, {n}, v2 | global_store_b32 v[0:1], v2, off");
    check(ir, &add(1), &add(2), "refuted");
}

#[test]
fn a_stored_nan_equals_any_other_however_it_is_made() {
    let ir = |rest| {
        format!(
            "define void @f(ptr addrspace(1) %p, float %a) {{\n %r = fsub float -0.0, %a\n store float %r, ptr addrspace(1) %p\n{rest}\n ret void\n}}"
        )
    };
    let stored = |code: &str| format!("{code} | global_store_b32 v[0:1], v2, off");
    let (flipped, subtracted) = (stored("v_xor_b32 v2, 0x80000000, v2"), stored("v_sub_f32 v2, 0x80000000, v2"));
    check(&ir(""), &flipped, &subtracted, "proved");
    // A NaN may not become a number.
    check(
        &ir(""),
        &flipped,
        &stored("v_cmp_o_f32 vcc_lo, v2, v2 | v_cndmask_b32 v2, 0, -v2, vcc_lo"),
        "unknown: the payload of a NaN",
    );
    check(&ir("store float %a, ptr addrspace(1) %p"), &flipped, &subtracted, "unknown: the payload of a NaN");
}

#[test]
fn a_bit_field_outside_its_register_is_in_doubt() {
    let ir = integers("%r = call i32 @llvm.amdgcn.ubfe.i32(i32 %a, i32 %b, i32 4)");
    check(&ir, "v_bfe_u32 v0, v0, v1, 4", "v_min_u32 v1, 31, v1 | v_bfe_u32 v0, v0, v1, 4", "unknown: a field outside");
    check(&ir, "v_bfe_u32 v0, v0, v1, 4", "v_bfe_i32 v0, v0, v1, 4", "refuted");
}

#[test]
fn a_nan_is_free_only_where_arithmetic_made_it() {
    let floats = |body| returning("float", "float %a, float %b", body);
    let (flipped, multiplied) = ("v_xor_b32 v0, 0x80000000, v0", "v_mul_f32 v0, -1.0, v0");
    check(&floats("%r = fneg float %a"), flipped, multiplied, "refuted");
    check_with(&floats("%r = fneg float %a"), [flipped, multiplied], "--nan any", "proved");
    check(&floats("%r = fsub float -0.0, %a"), flipped, multiplied, "proved");
    let canonical = floats("%r = call float @llvm.canonicalize.f32(float %a)");
    check(&canonical, "v_max_f32 v0, v0, v0", "s_nop 0", "refuted");
    check(&canonical, "v_max_f32 v0, v0, v0", "v_mul_f32 v0, 1.0, v0", "proved");
    // `fabs` clears the sign of any NaN, and a `select` passes an argument on as it is.
    let magnitude = floats("%s = fmul float %a, %a | %r = call float @llvm.fabs.f32(float %s)");
    check(&magnitude, "v_mul_f32 v0, v0, v0 | v_and_b32 v0, 0x7fffffff, v0", "v_mul_f32 v0, v0, v0", "refuted");
    let chosen =
        floats("%s = fmul float %b, 1.0 | %c = fcmp olt float %b, 0.0 | %r = select i1 %c, float %s, float %a");
    let choice = "v_cmp_gt_f32 vcc_lo, 0, v1 | v_cndmask_b32 v0, v0, v1, vcc_lo";
    check(&chosen, choice, &format!("{choice} | v_mul_f32 v0, 1.0, v0"), "refuted");
    let stored = "define void @f(ptr addrspace(1) %p, float %a) {\n %r = call float @llvm.canonicalize.f32(float %a)
        store float %r, ptr addrspace(1) %p\n ret void\n}";
    let store = "global_store_b32 v[0:1], v2, off";
    check(stored, &format!("v_max_f32 v2, v2, v2 | {store}"), store, "unknown: the payload of a NaN");
}

#[test]
fn only_nsz_lets_zeros_be_confused() {
    let least = |flags| {
        returning("float", "float %a", &format!("%r = call nnan {flags} float @llvm.minnum.f32(float %a, float 0.0)"))
    };
    let selected = "v_cmp_gt_f32 vcc_lo, 0, v0 | v_cndmask_b32 v0, 0, v0, vcc_lo";
    check(&least(""), "v_min_f32 v0, 0, v0", selected, "refuted");
    check(&least("nsz"), "v_min_f32 v0, 0, v0", selected, "proved");
    let sum =
        returning("float", "float %a", "%r = fadd float %a, 0.0").replace(") {", r#") "unsafe-fp-math"="true" {"#);
    check(&sum, "v_add_f32 v0, 0, v0", "s_nop 0", "unknown: `reassoc`");
}

#[test]
fn a_word_without_a_known_meaning_is_named() {
    let plain = integers("%r = add i32 %a, %b");
    for (old, new, verdict) in [
        ("add i32", "add nsuw i32", "unknown: `nsuw` in the IR"),
        ("i32 %a,", "i32 swiftself %a,", "unknown: the attribute `swiftself`"),
        (") {", r#") "amdgpu-novel"="1" {"#, "unknown: the attribute `amdgpu-novel`"),
        ("%a, %b", "%a, %b, !novel !0", "unknown: the metadata `!novel`"),
        (") {", ") nounwind memory(argmem: read) {", "proved"),
        ("%r =", "/* %q = udiv i32 1, 0 */ %r =", "proved"),
    ] {
        check(&plain.replacen(old, new, 1), "v_add_nc_u32 v0, v0, v1", "v_add_nc_u32 v0, v1, v0", verdict);
    }
}

#[test]
fn a_volatile_access_may_not_be_dropped() {
    let ir = |word| {
        format!("define void @f(ptr addrspace(1) %p) {{\n %a = load {word} i32, ptr addrspace(1) %p\n ret void\n}}")
    };
    check(&ir("volatile"), "global_load_b32 v2, v[0:1], off", "s_nop 0", "unknown: `volatile`");
    check(&ir("volatile"), "global_load_b32 v2, v[0:1], off", "global_load_b32 v3, v[0:1], off", "proved");
    check(&ir(""), "global_load_b32 v2, v[0:1], off", "s_nop 0", "proved");
}
