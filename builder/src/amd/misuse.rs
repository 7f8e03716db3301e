//! Calls that must not compile. Each has a twin that differs in one operand and does, so it fails for that reason.

macro_rules! misuse {
    ($($name:ident, $module:literal, $feature:literal, $code:literal: $wrong:literal, not $right:literal;)*) => {$(
        #[cfg(feature = $feature)]
        #[doc = concat!(
            "```compile_fail,", $code, "\nuse waveproof_builder::amd::*;\n",
            "let b = waveproof_builder::", $module, "::Builder::new();\n", $wrong, ";\n```\n",
            "```\nuse waveproof_builder::amd::*;\n",
            "let b = waveproof_builder::", $module, "::Builder::new();\n", $right, ";\nb.finish().unwrap();\n```",
        )]
        struct $name;
    )*};
}

misuse! {
    VectorSourceOfScalar, "rdna3", "rdna3", "E0277": "b.s_add_u32(s(0), v(1), 1)", not "b.s_add_u32(s(0), s(1), 1)";
    ScalarResultOfVector, "rdna3", "rdna3", "E0277": "b.v_add_f32(s(0), v(1), v(2))", not "b.v_add_f32(v(0), v(1), v(2))";
    NarrowSource, "cdna3", "cdna3", "E0277": "b.v_sqrt_f64(TEMP, v(2))", not "b.v_sqrt_f64(TEMP, vgprs::<2>(2))";
    WideResult, "rdna4", "rdna4", "E0277":
        "b.s_load_b64(sgprs::<4>(4), KERNARG, 0)", not "b.s_load_b64(sgprs::<2>(4), KERNARG, 0)";
    MaskResultAsVgpr, "rdna3", "rdna3", "E0277":
        "b.ds_store_b32(v(0), b.v_cmp_eq_u32(TEMP, 0, v(1)))", not "b.ds_store_b32(v(0), b.v_and_b32(TEMP, 0, v(1)))";
    ConstantAsResult, "rdna3", "rdna3", "E0277": "b.v_mov_b32(1, v(0))", not "b.v_mov_b32(v(1), v(0))";
    FreshAccumulator, "rdna3", "rdna3", "E0277": "b.v_fmac_f32(TEMP, v(1), v(2))", not "b.v_fmac_f32(v(0), v(1), v(2))";
    HalfOfWord, "rdna3", "rdna3", "E0277": "b.v_add_f32(v(0), v(1).h(), v(2))", not "b.v_add_f16(v(0), v(1).h(), v(2))";
    AgprOnRdna, "rdna4", "rdna4", "E0277": "b.ds_load_b32(a(0), v(1))", not "b.ds_load_b32(v(0), v(1))";
    VectorCopiedToScalar, "rdna3", "rdna3", "E0277": "b.copy(s(0), v(1))", not "b.uniform(s(0), v(1))";
    NumberAsLabel, "cdna3", "cdna3", "E0277": "b.s_branch(4)", not "let to = b.label(); b.bind(to); b.s_branch(to)";
    ModifierOnScalar, "rdna3", "rdna3", "E0599": "b.s_mov_b32(s(0), 1).mul2()", not "b.v_sqrt_f32(v(0), 1).mul2()";
    OtherGeneration, "cdna3", "cdna3", "E0599": "b.v_add_nc_u32(v(0), 1, v(1))", not "b.v_add_u32(v(0), 1, v(1))";
}
