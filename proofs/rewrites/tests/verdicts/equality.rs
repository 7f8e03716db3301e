//! What counts as equal, and what a verdict says when the sides differ only in a corner.

use waveproof_prover::{Advice, Comparison, Error, Program, Side, Verdict};
use waveproof_semantics::{Arch, Mode};

use crate::{expect, prove, prover};

#[test]
fn the_sign_of_a_float_is_never_called_its_high_bits() {
    let report = prove("rdna3", "v_add_f32 %d, 0, %a => v_mov_b32 %d, %a").unwrap().remove(0);
    let headline = report.headline(Advice::Directives);
    assert!(headline.starts_with("refuted") && !headline.contains("high bits"), "{headline}");
}

#[test]
fn relaxed_equality_applies_only_to_floats() {
    expect("refuted", "rdna3", "nan any ; v_mov_b32 v0, -1 => v_mov_b32 v0, -2");
    expect("refuted", "rdna3", "zero any ; v_and_b32 v0, 0x80000000, v1 => v_mov_b32 v0, 0");
    // One side makes a float and the other an integer.
    expect("refuted", "rdna3", "nan any ; mode default ; v_mul_f32 v0, 1.0, v1 => v_mov_b32 v0, v1");
    // A NaN that has gone through integer arithmetic is bits again.
    expect(
        "refuted",
        "rdna3",
        "nan any ; dead v3 ; v_add_f32 v3, v1, v2 ; v_xor_b32 v0, 1, v3 => v_add_f32 v3, v2, v1 ; v_xor_b32 v0, 1, v3",
    );
    expect("proved", "rdna3", "nan any ; v_add_f64 v[0:1], v[2:3], v[4:5] => v_add_f64 v[0:1], v[4:5], v[2:3]");
    expect("proved", "rdna3", "nan any ; v_pk_mul_f16 v0, v1, v2 => v_pk_mul_f16 v0, v2, v1");
    // The other half of the register is not a float.
    expect("refuted", "rdna3", "nan any ; v_add_f16 v0.l, v1.l, v2.l => v_mov_b32 v0, -1 ; v_add_f16 v0.l, v1.l, v2.l");
}

#[test]
fn relaxed_equality_reaches_memory() {
    for (add, store) in [("f32", "b32"), ("f64", "b64")] {
        let sides = format!(
            "v_add_{add} %t, %a, %b ; global_store_{store} %p, %t, off => v_add_{add} %u, %b, %a ; global_store_{store} %p, %u, off"
        );
        expect("refuted", "rdna3", &format!("races none ; mode default ; {sides}"));
        expect("proved", "rdna3", &format!("races none ; mode default ; nan any ; {sides}"));
    }
}

#[test]
fn inactive_lanes_exec_and_mode_are_compared() {
    let whole_wave =
        "dead s0, scc ; s_or_saveexec_b32 s0, -1 ; v_mov_b32 v0, v1 ; s_mov_b32 exec_lo, s0 => v_mov_b32 v0, v1";
    expect("refuted", "rdna3", whole_wave);
    expect("proved", "rdna3", &format!("lanes active ; {whole_wave}"));
    expect("refuted: exec_lo differs", "rdna3", "s_mov_b32 exec_lo, s1 => s_nop 0");
    expect("refuted", "rdna3", "s_round_mode 1 => s_nop 0");
}

#[test]
fn one_lane_does_not_decide_what_depends_on_all() {
    // In any one lane these agree, but SCC tells whether any lane is set.
    expect(
        "refuted",
        "rdna3",
        "v_cmp_eq_u32 s0, v0, v1 ; s_and_b32 s0, s0, exec_lo => v_cmp_eq_u32 s0, v0, v1 ; s_bitcmp1_b32 s0, 0",
    );
    expect(
        "refuted",
        "cdna3",
        "v_readfirstlane_b32 s0, v0 ; v_mov_b32 v1, s0 => v_readfirstlane_b32 s0, v0 ; v_mov_b32 v1, v0",
    );
    // Only a rare value in the highest lane tells these apart.
    expect(
        "refuted",
        "cdna3",
        "dead scc ; v_cmp_eq_u32 vcc, 0x12345678, v0 => v_cmp_eq_u32 vcc, 0x12345678, v0 ; s_bitset0_b32 vcc_hi, 31",
    );
}

#[test]
fn the_first_line_names_a_corner_and_how_to_exclude_it() {
    let cases = [
        ("in NaN payloads; proved with `nan any`", "v_add_f32 v0, v1, v2 => v_add_f32 v0, v2, v1"),
        (
            "in the sign of zero; proved with `zero any`",
            "mode default ; nan any ; v_add_f32 v0, 0, v1 => v_mul_f32 v0, 1.0, v1",
        ),
        (
            "when EXEC is empty; proved with `assume exec != 0`",
            "dead v0 ; v_mov_b32 v0, s1 ; v_readfirstlane_b32 s0, v0 => s_mov_b32 s0, s1",
        ),
        ("in scc, which could be dead; proved with `dead scc`", "s_or_b32 s0, s1, 0 => s_mov_b32 s0, s1"),
        ("in the high bits of v0; proved with `live v0.l`", "v_add_nc_u16 v0.l, v1.l, v2.l => v_add_nc_u32 v0, v1, v2"),
        (
            "in other float modes; proved with `mode round32=nearest-even`",
            "nan any ; v_mul_f32 v0, v1, v2 => v_fma_f32 v0, v1, v2, neg(0)",
        ),
    ];
    for (corner, body) in cases {
        // Explaining has a time limit of its own. It may say less on a busy machine, but never something else.
        let headlines: Vec<String> = (0..5)
            .map(|_| prove("rdna3", body).unwrap()[0].headline(Advice::Directives))
            .take_while(|line| !line.ends_with(corner))
            .collect();
        assert!(headlines.len() < 5, "{body}: {headlines:?}");
    }
}

#[test]
fn what_the_manuals_leave_open_is_neither_proved_nor_refuted() {
    // Whether the hardware applies `clamp` here is disputed.
    expect(
        "unknown: whether the sides differ depends on the doubt `disputed_clamp`",
        "rdna4",
        "mode default ; v_s_rcp_f32 s0, s1 clamp => v_s_rcp_f32 s0, s1",
    );
    expect(
        "proved",
        "rdna4",
        "v_s_rcp_f32 s0, s1 clamp ; s_mov_b32 s2, 0 => v_s_rcp_f32 s0, s1 clamp ; s_movk_i32 s2, 0",
    );
    expect(
        "unknown: whether the sides differ depends on what an image instruction",
        "rdna3",
        "image_sample v[0:3], v[4:5], s[0:7], s[8:11] dmask:0xf dim:SQ_RSRC_IMG_2D => s_nop 0",
    );
}

#[test]
fn vacuous_questions_are_errors() {
    let target = Arch::Rdna3.into();
    let semantics = waveproof_snapshots::semantics(Arch::Rdna3);
    let [moves, ors] =
        ["v_mov_b32 v0, v1", "v_or_b32 v0, v1, v1"].map(|it| Program::parse(target, "side", it).unwrap());
    let ask = |live: &str, assumptions: &[&str]| {
        let mut comparison = Comparison::new(target, Mode::default());
        comparison.live_out(live)?;
        assumptions.iter().try_for_each(|text| comparison.assume(text))?;
        prover()
            .compare(&comparison, &Side::new(semantics, &moves), &Side::new(semantics, &ors))
            .map(|report| report.verdict)
    };
    assert!(matches!(ask("v0", &["v1.u32 * 3 == 1"]), Ok(Verdict::Proved(_))));
    assert!(matches!(ask("v0", &["v1.u32 < 4", "v1.u32 > 9"]), Err(Error::Contradiction(_))));
    // Any one lane could meet this, but not all of them.
    assert!(matches!(ask("v0", &["s0 == lane"]), Err(Error::Contradiction(_))));
    assert_eq!(ask("v9", &[]), Err(Error::NothingToCompare));
    assert_eq!(ask("v256", &[]), Err(Error::LiveOut("v256".into())));
    assert!(matches!(ask("v0", &["v1.u32 + 1"]), Err(Error::Expression { .. })));
    assert_eq!(Program::parse(target, "side", "; nothing\n").unwrap_err(), Error::Empty("side".into()));
}
