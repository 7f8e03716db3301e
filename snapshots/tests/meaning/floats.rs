//! Float instructions against the host, and MODE and the modifiers against values worked out from the manuals' rules.

use rustc_apfloat::ieee::{Float8E4M3FN, Float8E5M2, Single};
use rustc_apfloat::{Float, FloatConvert};
use waveproof_semantics::Arch;

use crate::machine::{Dice, Machine, check};

const ONE: u32 = 0x3f80_0000;
const MINUS_ZERO: u32 = 0x8000_0000;
const SIGNALLING: u32 = 0x7f80_0001;

fn frexp(x: f32) -> (f32, i32) {
    let exponent = if x == 0.0 || !x.is_finite() { 0 } else { (f64::from(x).to_bits() >> 52 & 0x7ff) as i32 - 1022 };
    ((f64::from(x) * 2f64.powi(-exponent)) as f32, exponent)
}

#[test]
fn single_precision_agrees_with_the_host() {
    type Host = fn(f32, f32, f32) -> u32;
    let cases: [(&str, Host); 15] = [
        ("v_add_f32 v0, v1, v2", |a, b, _| (a + b).to_bits()),
        ("v_subrev_f32 v0, v1, v2", |a, b, _| (b - a).to_bits()),
        ("v_mul_f32 v0, -v1, |v2|", |a, b, _| (-a * b.abs()).to_bits()),
        ("v_fma_f32 v0, v1, v2, v3", |a, b, c| a.mul_add(b, c).to_bits()),
        ("v_floor_f32 v0, v1", |a, _, _| a.floor().to_bits()),
        ("v_ceil_f32 v0, v1", |a, _, _| a.ceil().to_bits()),
        ("v_trunc_f32 v0, v1", |a, _, _| a.trunc().to_bits()),
        ("v_rndne_f32 v0, v1", |a, _, _| a.round_ties_even().to_bits()),
        ("v_fract_f32 v0, v1", |a, _, _| (a - a.floor()).clamp(0.0, 1f32.next_down()).to_bits()),
        ("v_frexp_mant_f32 v0, v1", |a, _, _| frexp(a).0.to_bits()),
        ("v_frexp_exp_i32_f32 v0, v1\nv_cvt_f32_i32 v0, v0", |a, _, _| (frexp(a).1 as f32).to_bits()),
        ("v_cvt_i32_f32 v0, v1\nv_cvt_f32_i32 v0, v0", |a, _, _| (a as i32 as f32).to_bits()),
        ("v_cvt_u32_f32 v0, v1\nv_cvt_f32_u32 v0, v0", |a, _, _| (a as u32 as f32).to_bits()),
        ("v_ldexp_f32 v0, v1, -9", |a, _, _| (a / 512.0).to_bits()),
        ("v_cmp_lg_f32 vcc, v1, v2\nv_cndmask_b32 v0, 0, 1.0, vcc", |a, b, _| {
            ONE * u32::from(a.partial_cmp(&b).is_some_and(|o| o.is_ne()))
        }),
    ];
    for &arch in Arch::ALL {
        let (mut machine, mut dice) = (Machine::wave64(arch), Dice(7));
        for (text, host) in cases.iter().cycle().take(cases.len() * 20) {
            (1..4).for_each(|index| _ = machine.by_lane(index, |_| dice.float(8, 23) as u32));
            machine.run(&text.replace("vcc", if machine.lanes() == 32 { "vcc_lo" } else { "vcc" }));
            for lane in 0..machine.lanes() {
                let [got, a, b, c] = [0, 1, 2, 3].map(|index| f32::from_bits(machine.v(index, lane)));
                let expected = f32::from_bits(host(a, b, c));
                assert!(
                    got.to_bits() == expected.to_bits() || got.is_nan() && expected.is_nan(),
                    "{arch}: {text} on {a:e} {b:e} {c:e}: {got:e}"
                );
            }
        }
    }
}

#[test]
fn mode_decides_rounding_and_flushing() {
    check(
        Arch::Rdna3,
        &[
            ("round=up", "v_add_f32 v0, v1, v2", &[ONE, 1], ONE + 1),
            ("round32=zero", "v_sub_f32 v0, v1, v2", &[ONE, 1], ONE - 1),
            ("round16=up", "v_add_f32 v0, v1, v2", &[ONE, 1], ONE),
            ("round=down", "v_sub_f32 v0, v1, v1", &[ONE], MINUS_ZERO),
            ("denorm32-in=flush", "v_mul_f32 v0, 4.0, v1", &[0x0040_0000], 0),
            ("denorm32-out=flush", "v_mul_f32 v0, 4.0, v1", &[0x0040_0000], 0x0100_0000),
            ("denorm32-out=flush", "v_mul_f32 v0, -0.5, v1", &[0x0080_0000], MINUS_ZERO),
            ("denorm32-out=flush", "v_max_f32 v0, v1, v1", &[5], 5),
            ("denorm32=flush", "v_cndmask_b32 v0, -v1, v1, vcc_lo", &[5], MINUS_ZERO + 5),
            ("denorm32=flush", "v_cmp_class_f32 vcc_lo, v1, v2\nv_mov_b32 v0, vcc_lo", &[5, 1 << 7], !0),
            ("default", "v_rcp_f32 v0, v1", &[0x0040_0000], 0x7f80_0000),
            ("fp16-overflow=1", "v_add_f16 v0.h, v1.l, v1.l", &[0x7bff], 0x7bff_beef),
            ("fp16-overflow=1", "v_add_f16 v0.l, v1.l, v1.l", &[0x7c00], 0xdead_7c00),
            ("round=up", "v_cvt_pk_rtz_f16_f32 v0, v1, v2", &[ONE + 1, 0x7f00_0000], 0x7bff_3c00),
            ("default", "s_denorm_mode 12\nv_add_f32 v0, v1, v1", &[5], 0),
            (
                "default",
                "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0\ns_getreg_b32 s0, hwreg(HW_REG_MODE, 0, 10)\nv_mov_b32 v0, s0",
                &[],
                0x3c0,
            ),
        ],
    );
}

#[test]
fn output_modifiers_follow_each_generation() {
    let flushing = "ieee=0,denorm32=flush";
    check(
        Arch::Rdna3,
        &[
            ("default", "v_add_f32 v0, v1, v1 mul:2", &[ONE], 0x4000_0000),
            (flushing, "v_add_f32 v0, v1, v1 mul:4", &[ONE], 0x4100_0000),
            (flushing, "v_add_f32 v0, v1, v1 div:2", &[MINUS_ZERO], 0),
            (flushing, "v_add_f32 v0, v1, v1 clamp div:2", &[0x4000_0000], ONE),
            ("default", "v_max_f32 v0, v1, v1 clamp", &[SIGNALLING], 0),
            ("dx10-clamp=0", "v_max_f32 v0, v1, v1 clamp", &[SIGNALLING], 0x7fc0_0001),
            ("default", "v_pk_mul_f16 v0, v1, v1 neg_hi:[1,0] clamp", &[0x3800_4000], 0x0000_3c00),
        ],
    );
    check(Arch::Rdna4, &[("default", "v_add_f32 v0, v1, v1 mul:2", &[ONE], 0x4080_0000)]);
}

#[test]
fn min_and_max_order_zeros_and_treat_nans_by_generation() {
    for arch in [Arch::Rdna3, Arch::Cdna3] {
        check(
            arch,
            &[
                ("default", "v_max_f32 v0, v1, v2", &[MINUS_ZERO, 0], 0),
                ("default", "v_min_f32 v0, v1, v2", &[0, MINUS_ZERO], MINUS_ZERO),
                ("default", "v_min_f32 v0, v1, v2", &[ONE, SIGNALLING], 0x7fc0_0001),
                ("ieee=0", "v_min_f32 v0, v1, v2", &[ONE, SIGNALLING], ONE),
            ],
        );
    }
    check(
        Arch::Rdna4,
        &[
            ("default", "v_min_num_f32 v0, v1, v2", &[ONE, SIGNALLING], ONE),
            ("default", "v_minimum_f32 v0, v1, v2", &[ONE, 0x7fc0_0000], 0x7fc0_0000),
        ],
    );
}

#[test]
fn halves_constants_and_selections() {
    check(
        Arch::Rdna3,
        &[
            ("default", "v_pk_add_f16 v0, v1, 1.0", &[0x3c00_3c00], 0x3c00_4000),
            ("default", "v_pk_add_f16 v0, v1, 1.0 op_sel_hi:[1,0]", &[0x3c00_3c00], 0x4000_4000),
            ("default", "v_pk_add_u16 v0, v1, 1.0", &[0x0001_0001], 0x3f81_0001),
            (
                "default",
                "v_fma_mix_f32 v0, -|v1|, 2.0, v2 op_sel:[1,0,0] op_sel_hi:[1,0,0]",
                &[0x3c00_0000, ONE],
                0xbf80_0000,
            ),
            ("default", "v_fma_mixhi_f16 v0, v1, 2.0, 0", &[ONE], 0x4000_beef),
            ("default", "v_add_f64 v[4:5], 0x40080000, 0\nv_cvt_f32_f64 v0, v[4:5]", &[], 0x4040_0000),
            ("default", "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v0\nv_xor_b32 v0, v0, v1", &[1], 0xdead_beee),
            ("default", "v_dot2_f32_f16 v0, v1, v2, 1.0", &[0x4000_3c00, 0x4200_4400], 0x4130_0000),
        ],
    );
    check(
        Arch::Cdna3,
        &[
            ("default", "v_add_f16 v0, v1, v1", &[0x3c00], 0x4000),
            ("default", "v_fma_f16 v0, v1, v1, v1 op_sel:[1,1,1,1]", &[0x3c00_0000], 0x4000_beef),
            ("default", "v_mad_legacy_f16 v0, v1, v1, v1", &[0x3c00], 0x4000),
            (
                "default",
                "v_pk_mul_f32 v[0:1], v[2:3], v[2:3] op_sel:[0,1] neg_lo:[1,0]",
                &[0, ONE, 0x4000_0000],
                0xc000_0000,
            ),
            (
                "default",
                "v_mov_b32_sdwa v0, sext(v1) dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_1",
                &[0x8000],
                0xff80_beef,
            ),
            (
                "default",
                "v_mov_b32_sdwa v0, v1 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:WORD_1",
                &[0x0081_0000],
                0xffff_8100,
            ),
            (
                "default",
                "v_add_f16_sdwa v0, -v1, v1 dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:WORD_1 src1_sel:WORD_0",
                &[0x3c00_4000],
                0x3c00_0000,
            ),
        ],
    );
}

fn small_floats<F: Float + FloatConvert<Single>>(arch: Arch, name: &str)
where
    Single: FloatConvert<F>,
{
    let (mut machine, mut dice) = (Machine::wave64(arch), Dice(3));
    for round in 0..200 {
        machine
            .by_lane(1, |lane| (round * 64 + lane) % 256)
            .by_lane(2, |_| dice.float(5, 6) as u32 * 0x10_0000 / 8 + 0x3700_0000);
        machine.run(&format!("v_cvt_f32_{name} v3, v1\nv_cvt_pk_{name}_f32 v4, v2, -v2"));
        for lane in 0..64 {
            let widened: Single = F::from_bits(machine.v(1, lane).into()).convert(&mut false).value;
            let got = Single::from_bits(machine.v(3, lane).into());
            assert!(got.bitwise_eq(widened) || got.is_nan() && widened.is_nan(), "{name} {:#x}", machine.v(1, lane));
            let x = Single::from_bits(machine.v(2, lane).into());
            for (source, byte) in [x, -x].into_iter().zip(machine.v(4, lane).to_le_bytes()) {
                let (got, narrowed): (F, F) = (F::from_bits(byte.into()), source.convert(&mut false).value);
                assert!(
                    got.bitwise_eq(narrowed) || got.is_nan() && narrowed.is_nan(),
                    "{name} from {source}: {byte:#x}"
                );
            }
        }
    }
}

#[test]
fn eight_bit_floats_agree_with_apfloat() {
    for arch in [Arch::Rdna4, Arch::Cdna4] {
        small_floats::<Float8E4M3FN>(arch, "fp8");
        small_floats::<Float8E5M2>(arch, "bf8");
    }
}

#[test]
fn other_small_floats_have_their_published_values() {
    check(
        Arch::Cdna3,
        &[
            ("default", "v_cvt_f32_fp8_e64 v0, v1", &[0x7f], 240f32.to_bits()),
            ("default", "v_cvt_f32_bf8_e64 v0, v1", &[0xff], (-57344f32).to_bits()),
            ("default", "v_cvt_pk_fp8_f32 v0, v1, v2", &[MINUS_ZERO, 1000f32.to_bits()], 0xdead_8000),
        ],
    );
    check(
        Arch::Cdna4,
        &[
            ("default", "v_cvt_scalef32_pk_f32_fp4 v[0:1], v1, 4.0", &[0xf], (-24f32).to_bits()),
            (
                "default",
                "v_cvt_scalef32_pk_fp4_f32 v0, v1, v2, 2.0 op_sel:[0,0,1,0]",
                &[5f32.to_bits(), 99f32.to_bits()],
                0xdead_74ef,
            ),
            (
                "default",
                "v_cvt_scalef32_pk32_f32_fp6 v[8:39], v[2:7], 1.0\nv_mov_b32 v0, v13",
                &[0, 0xc000_0000, 7],
                7.5f32.to_bits(),
            ),
            (
                "default",
                "v_cvt_scalef32_pk32_f32_bf6 v[8:39], v[2:7], 1.0\nv_mov_b32 v0, v8",
                &[0, 0x1f],
                28f32.to_bits(),
            ),
            ("default", "v_cvt_sr_fp8_f32 v0, v1, v2", &[1.9f32.to_bits(), !0], 0xdead_be40),
            ("default", "v_cvt_sr_fp8_f32 v0, v1, v2", &[1.99f32.to_bits(), 0], 0xdead_be3f),
        ],
    );
}

#[test]
fn the_segments_of_two_over_pi_add_up() {
    let mut machine = Machine::new(Arch::Rdna3);
    machine.run("v_trig_preop_f64 v[0:1], 1.0, 0\nv_trig_preop_f64 v[2:3], 1.0, 1");
    let [first, second] = [0, 2].map(|index| f64::from_bits(machine.v64(index, 0)));
    assert_eq!(first + second, std::f64::consts::FRAC_2_PI);
    assert!(second > 0.0 && second < f64::EPSILON);
}
