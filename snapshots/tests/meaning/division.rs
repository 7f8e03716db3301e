//! The sequences that LLVM emits for a division must give the host's correctly rounded quotient.

use waveproof_semantics::Arch;

use crate::machine::{Dice, Machine};

/// `v2 = v0 / v1`, as `llc` compiles `fdiv float` with denormals kept.
const SINGLE: &str = "
    v_div_scale_f32 v2, s[0:1], v1, v1, v0
    v_rcp_f32 v3, v2
    v_fma_f32 v4, -v2, v3, 1.0
    v_fma_f32 v3, v4, v3, v3
    v_div_scale_f32 v4, vcc, v0, v1, v0
    v_mul_f32 v5, v4, v3
    v_fma_f32 v6, -v2, v5, v4
    v_fma_f32 v5, v6, v3, v5
    v_fma_f32 v2, -v2, v5, v4
    v_div_fmas_f32 v2, v2, v3, v5
    v_div_fixup_f32 v2, v2, v1, v0";

/// `v[4:5] = v[0:1] / v[2:3]`, as it compiles `fdiv double`.
const DOUBLE: &str = "
    v_div_scale_f64 v[4:5], s[0:1], v[2:3], v[2:3], v[0:1]
    v_rcp_f64 v[6:7], v[4:5]
    v_fma_f64 v[8:9], -v[4:5], v[6:7], 1.0
    v_fma_f64 v[6:7], v[6:7], v[8:9], v[6:7]
    v_fma_f64 v[8:9], -v[4:5], v[6:7], 1.0
    v_fma_f64 v[6:7], v[6:7], v[8:9], v[6:7]
    v_div_scale_f64 v[8:9], vcc, v[0:1], v[2:3], v[0:1]
    v_mul_f64 v[10:11], v[8:9], v[6:7]
    v_fma_f64 v[4:5], -v[4:5], v[10:11], v[8:9]
    v_div_fmas_f64 v[4:5], v[4:5], v[6:7], v[10:11]
    v_div_fixup_f64 v[4:5], v[4:5], v[2:3], v[0:1]";

fn in_wave(text: &str, arch: Arch) -> String {
    if arch == Arch::Cdna5 { text.replace("s[0:1]", "s0").replace("vcc", "vcc_lo") } else { text.into() }
}

/// Numerators and denominators for a wave. In half of them the quotient is near the ends of the range.
fn operands(dice: &mut Dice, exponent_bits: u32, fraction_bits: u32) -> Vec<(u64, u64)> {
    let top = (1i64 << exponent_bits) - 1;
    let pair = |_| {
        let (a, b) = (dice.float(exponent_bits, fraction_bits), dice.float(exponent_bits, fraction_bits));
        let gap = [top / 2 - 2 + dice.below(u64::from(fraction_bits) + 6) as i64, dice.below(5) as i64 - 2 - top / 2];
        let exponent = (a >> fraction_bits) as i64 % (top + 1) + gap[dice.below(2) as usize];
        let steered = b & !((top as u64) << fraction_bits) | (exponent.clamp(0, top - 1) as u64) << fraction_bits;
        (a, if dice.below(2) == 0 { b } else { steered })
    };
    (0..64).map(pair).collect()
}

#[test]
fn single_precision_rounds_correctly() {
    for (seed, &arch) in (0..).zip(Arch::ALL) {
        let (mut machine, mut dice) = (Machine::wave64(arch), Dice(seed));
        for _ in 0..600 {
            let pairs = operands(&mut dice, 8, 23);
            machine
                .by_lane(0, |lane| pairs[lane as usize].0 as u32)
                .by_lane(1, |lane| pairs[lane as usize].1 as u32)
                .run(&in_wave(SINGLE, arch));
            for (&(a, b), got) in pairs.iter().zip(machine.all(2)) {
                let expected = f32::from_bits(a as u32) / f32::from_bits(b as u32);
                let both_nan = expected.is_nan() && f32::from_bits(got).is_nan();
                assert!(
                    got == expected.to_bits() || both_nan,
                    "{arch}: {a:#x} / {b:#x} gives {got:#x}, not {:#x}",
                    expected.to_bits()
                );
            }
        }
    }
}

#[test]
fn double_precision_rounds_correctly() {
    for (seed, &arch) in (0..).zip(Arch::ALL) {
        let (mut machine, mut dice) = (Machine::wave64(arch), Dice(seed));
        for _ in 0..600 {
            let pairs = operands(&mut dice, 11, 52);
            machine
                .by_lane_64(0, |lane| pairs[lane as usize].0)
                .by_lane_64(2, |lane| pairs[lane as usize].1)
                .run(&in_wave(DOUBLE, arch));
            for (lane, &(a, b)) in (0..machine.lanes()).zip(&pairs) {
                let (got, expected) = (machine.v64(4, lane), f64::from_bits(a) / f64::from_bits(b));
                let both_nan = expected.is_nan() && f64::from_bits(got).is_nan();
                assert!(
                    got == expected.to_bits() || both_nan,
                    "{arch}: {a:#x} / {b:#x} gives {got:#x}, not {:#x}",
                    expected.to_bits()
                );
            }
        }
    }
}
