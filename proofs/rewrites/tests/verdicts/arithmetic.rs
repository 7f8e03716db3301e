//! Multiplication, division and floats, on which a solver alone times out.

use waveproof_prover::Verdict;

use crate::{expect, needs_current_z3, prove};

/// The multiplier and shift for an unsigned division, after Granlund and Montgomery. The multiplier lacks its 33rd bit.
fn magic(divisor: u64) -> (u64, u32) {
    let shift = (divisor - 1).ilog2() + 1;
    ((((1 << shift) - u128::from(divisor)) << 32).div_euclid(divisor.into()) as u64 + 1, shift - 1)
}

fn division(divisor: u64, multiplier: u64, shift: u32) -> String {
    let sequence = "v_sub_nc_u32 %u, %a, %t ; v_lshrrev_b32 %u, 1, %u ; v_add_nc_u32 %u, %t, %u";
    format!(
        "assume %q == %a / {divisor} ; v_mov_b32 %d, %q => v_mul_hi_u32 %t, {multiplier}, %a ; {sequence} ; v_lshrrev_b32 %d, {shift}, %u"
    )
}

#[test]
fn division_by_any_constant_is_decided() {
    for divisor in [3, 7, 13, 21, 100, 1023, 86400, 1_000_000_007].into_iter() {
        let (multiplier, shift) = magic(divisor);
        expect("proved", "rdna3", &division(divisor, multiplier, shift));
        // Rounded down, the multiplier fails only on exact multiples.
        expect("refuted", "rdna3", &division(divisor, multiplier - 1, shift));
    }
}

#[test]
fn multiplies_are_decided_in_any_order_and_width() {
    needs_current_z3();
    let orders = "each X Y in %a %b, %b %a";
    for (bits, verdict) in [(8, "proved"), (24, "proved"), (25, "refuted")] {
        let small = format!("assume %a < 1 << {bits} && %b < 1 << {bits}");
        expect(verdict, "rdna3", &format!("{orders} ; {small} ; v_mul_lo_u32 %d, %a, %b => v_mul_u32_u24 %d, $X, $Y"));
    }
    let parts = |high: &str| {
        let crosses = "v_mul_lo_u32 %u, $X.lo, $Y.hi ; v_mul_lo_u32 %w, $X.hi, $Y.lo ; v_add3_u32 %d.hi, %w, %t, %u";
        format!(
            "{orders} ; vgpr64 %p ; assume %p == %a * %b ; v_lshrrev_b64 %d, 0, %p => v_mul_lo_u32 %d.lo, $X.lo, $Y.lo ; {high} %t, $Y.lo, $X.lo ; {crosses}"
        )
    };
    expect("proved", "rdna3", &parts("v_mul_hi_u32"));
    expect("refuted", "rdna3", &parts("v_mul_hi_i32"));
    expect(
        "proved",
        "rdna3",
        "v_add_nc_u32 %s, %b, %c ; v_mul_lo_u32 %d, %a, %s => v_mul_lo_u32 %t, %b, %a ; v_mul_lo_u32 %u, %a, %c ; v_add_nc_u32 %d, %t, %u",
    );
    // Comparing coefficients must not treat a square as linear: these agree at 0 and 1.
    expect(
        "refuted",
        "rdna3",
        "assume %a == 0x10000 * (%a >> 16) ; v_mul_lo_u32 %t, %a, %a ; v_mul_lo_u32 %d, %t, %b => v_mul_lo_u32 %d, %a, %b",
    );
}

#[test]
fn fused_operations_with_trivial_operands_are_decided() {
    needs_current_z3();
    let floats = "each F in f32, f64 ; mode round=nearest-even ; nan any";
    expect("proved", "rdna3", &format!("{floats} ; v_fma_$F %d, -%a, %b, neg(0) => v_mul_$F %d, -%b, %a"));
    expect("refuted", "rdna3", &format!("{floats} ; v_fma_$F %d, %a, %b, 0 => v_mul_$F %d, %a, %b"));
    expect("proved", "rdna3", &format!("{floats} ; v_fma_$F %d, -1.0, %a, %b => v_add_$F %d, %b, -%a"));
    expect(
        "refuted",
        "rdna3",
        &format!("{floats} ; v_fma_$F %d, %a, %b, %c => v_mul_$F %t, %a, %b ; v_add_$F %d, %t, %c"),
    );
    expect(
        "refuted",
        "rdna3",
        "mode default ; v_add_f32 %t, %a, %b ; v_add_f32 %d, %t, %c => v_add_f32 %u, %b, %c ; v_add_f32 %d, %a, %u",
    );
    expect(
        "permitted by reassoc",
        "rdna3",
        "mode default ; permit reassoc ; v_add_f32 %t, %a, %b ; v_add_f32 %d, %t, %c => v_add_f32 %u, %b, %c ; v_add_f32 %d, %a, %u",
    );
    expect(
        "refuted",
        "rdna3",
        "mode default ; permit contract ; v_fma_f32 %d, %a, %b, %c => v_mul_f32 %t, %a, %c ; v_add_f32 %d, %t, %b",
    );
}

#[test]
fn a_reciprocal_is_never_taken_as_correctly_rounded() {
    expect("refuted", "rdna3", "mode default ; v_rcp_f32 %d, 0x40400000 => v_mov_b32 %d, 0x3eaaaaab");
    expect("proved", "rdna3", "mode default ; v_rcp_f32 %d, 0 => v_mov_b32 %d, 0x7f800000");
    expect("proved", "rdna3", "v_rcp_f32 %d, %a => v_rcp_iflag_f32 %d, %a");
    // The emulator gives exactly 1, but the manual has no bound for a sine.
    expect(
        "unknown: the answer depends on results of approximate",
        "rdna3",
        "mode default ; v_sin_f32 %d, 0x3e800000 => v_mov_b32 %d, 1.0",
    );
}

/// These operands come out right with a correctly rounded reciprocal, wrong with the next one up.
#[test]
fn the_24_bit_division_is_refuted_with_the_reciprocal_that_breaks_it() {
    let estimate = "v_cvt_f32_u32 %x, %a ; v_cvt_f32_u32 %y, %b ; v_rcp_iflag_f32 %r, %y ; v_mul_f32 %t, %x, %r ; v_trunc_f32 %t, %t";
    let correct = "v_fma_f32 %e, -%t, %y, %x ; v_cvt_u32_f32 %t, %t ; v_cmp_ge_f32 %m, |%e|, %y ; v_add_co_ci_u32 %d, null, 0, %t, %m";
    let body =
        format!("mode default ; assume %a == 0xbf2758 && %b == 0xbf2759 ; v_mov_b32 %d, 0 => {estimate} ; {correct}");
    let Verdict::Refuted(refutation) = prove("rdna3", &body).unwrap().remove(0).verdict else { panic!("not refuted") };
    let divisor = 0xbf2759 as f32;
    let needed = format!("rcp({:#x}) = {:#x}", divisor.to_bits(), (1.0 / divisor).to_bits() + 1);
    assert!(refutation.counterexample.approximations[0].starts_with(&needed), "{refutation:?}");
}

#[test]
fn a_sum_of_products_is_known_only_where_a_recording_confirms_it() {
    needs_current_z3();
    let empty = "assume %c == 0x3f800001 ; v_dot2_f32_f16 %d, 0, 0, %c => v_mov_b32 %d, %c";
    expect("proved", "rdna3", empty);
    assert!(prove("rdna3", empty).unwrap()[0].details().contains("RDNA3's adder, as recordings on gfx1100"));
    expect("unknown: the answer depends on how a dot", "rdna3.5", empty);
    let fused = "v_fma_mix_f32 %t, %a, %b, %c op_sel_hi:[1,1,0] ; v_fma_mix_f32 %d, %a, %b, %t op_sel:[1,1,0] op_sel_hi:[1,1,0]";
    expect(
        "refuted",
        "rdna4",
        &format!("mode default ; nan any ; zero any ; {fused} => v_dot2_f32_f16 %d, %a, %b, %c"),
    );
}

#[test]
fn a_doubt_is_one_choice_and_is_named() {
    needs_current_z3();
    let (convert, other) = ("v_cvt_pk_u8_f32 %d, %a, 0, %b", "v_not_b32 %e, %a");
    expect("proved", "rdna3", &format!("{convert} ; {other} => {other} ; {convert}"));
    let truncated = format!("mode default ; {convert} => v_trunc_f32 %t, %a ; v_cvt_pk_u8_f32 %d, %t, 0, %b");
    expect("unknown: whether the sides differ depends on the doubt `byte_rounding`", "rdna3", &truncated);
    let narrowed = "mode default ; nan any ; live %d.l ; v_fma_f32 %t, %a, %b, %c ; v_cvt_f16_f32 %d.l, %t";
    let mixed = format!("{narrowed} => v_fma_mixlo_f16 %d, %a, %b, %c");
    expect("unknown: whether the sides differ depends on the doubt `mixed_rounding`", "rdna4", &mixed);
}

#[test]
fn a_forbidden_form_is_named_on_the_chips_that_forbid_it() {
    needs_current_z3();
    let exchanged = "v_mad_u64_u32 v[0:1], null, v0, v2, v[4:5] => v_mad_u64_u32 v[0:1], null, v2, v0, v[4:5]";
    expect("unknown: whether the sides differ depends on the forbidden form `mad64_overlap`", "rdna3", exchanged);
    expect("proved", "rdna3.5", exchanged);
    let shifted = "v_mad_u64_u32 v[1:2], null, v8, v9, v[0:1] => v_mad_u64_u32 v[4:5], null, v8, v9, v[0:1]";
    let copied = format!("{shifted} ; v_mov_b32 v1, v4 ; v_mov_b32 v2, v5");
    expect("proved", "rdna3", &format!("dead v2, v4, v5 ; {copied}"));
    expect("unknown: whether the sides differ depends on the forbidden", "rdna3", &format!("dead v4, v5 ; {copied}"));
}
