//! The approximate functions in binary64, by Taylor series without branches, so that a loop over lanes is vectorised.
//!
//! The emulator's result is defined by another library's, which these are within [`ERROR`] of. So if all values that
//! close round to the same code, it is that one. A NaN means that the definition must be used.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, TAU};

/// A bound on the relative error, with a margin. Each function tells the first term that it leaves out.
pub(super) const ERROR: f64 = 1.0 / (1u64 << 38) as f64;

/// The coefficients `x^n / n!` for `n` = 1, 1 + `step` and so on. With a step of 2 their signs alternate.
const fn series<const TERMS: usize>(x: f64, step: u32) -> [f64; TERMS] {
    let (mut coefficients, mut term, mut n) = ([0.0; TERMS], 1.0, 0);
    while n <= (TERMS as u32 - 1) * step {
        term *= x / (n + 1) as f64;
        if n % step == 0 {
            coefficients[(n / step) as usize] = if step == 2 && n % 4 == 2 { -term } else { term };
        }
        n += 1;
    }
    coefficients
}

/// `FUSED` says that the host has a fused multiply-add.
#[inline(always)]
fn polynomial<const FUSED: bool, const TERMS: usize>(coefficients: [f64; TERMS], x: f64) -> f64 {
    let mut sum = coefficients[TERMS - 1];
    for index in (0..TERMS - 1).rev() {
        sum = if FUSED { sum.mul_add(x, coefficients[index]) } else { sum * x + coefficients[index] };
    }
    sum
}

/// Adding this leaves the nearest integer in the low bits.
pub(super) const INTEGERS: f64 = (3u64 << 51) as f64;

/// `2^n` and `2^(x - n) - 1`, for the integer `n` that is nearest to `x`. The next term is below 2^-40 of the second.
#[inline(always)]
fn split_power<const FUSED: bool>(x: f64) -> (f64, f64) {
    let shifted = x + INTEGERS;
    let rest = x - (shifted - INTEGERS);
    let power = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    (power, rest * polynomial::<FUSED, 10>(const { series(LN_2, 1) }, rest))
}

#[inline(always)]
pub(super) fn exp2<const FUSED: bool>(x: f64) -> f64 {
    let (power, excess) = split_power::<FUSED>(x.clamp(-200.0, 200.0));
    power * (1.0 + excess)
}

#[inline(always)]
pub(super) fn tanh<const FUSED: bool>(x: f64) -> f64 {
    let (power, excess) = split_power::<FUSED>(x.abs().clamp(0.0, 20.0) * (2.0 * LOG2_E));
    let grown = power * excess + (power - 1.0);
    (grown / (grown + 2.0)).copysign(x)
}

/// By the series of `atanh`, on a significand within a factor of √2 of 1. The next term is below 2^-44.
#[inline(always)]
pub(super) fn log2<const FUSED: bool>(x: f64) -> f64 {
    const ODD: [f64; 8] = [1.0, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0, 1.0 / 13.0, 1.0 / 15.0];
    let field = x.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let significand = f64::from_bits(x.to_bits().wrapping_sub(field.wrapping_sub(1023) << 52));
    let exponent = f64::from_bits(INTEGERS.to_bits() + field) - (INTEGERS + 1023.0);
    let ratio = (significand - 1.0) / (significand + 1.0);
    let logarithm = exponent + ratio * (2.0 * LOG2_E) * polynomial::<FUSED, 8>(ODD, ratio * ratio);
    let special = if x == 0.0 { f64::NEG_INFINITY } else { f64::NAN };
    if (x > 0.0) & x.is_finite() { logarithm } else { special }
}

/// For at most half a turn, reflected as the definition does. The next term is below 2^-44.
#[inline(always)]
fn sine_of_turns<const FUSED: bool>(turns: f64) -> f64 {
    let reflected = if turns.abs() > 0.25 { 0.5f64.copysign(turns) - turns } else { turns };
    reflected * polynomial::<FUSED, 9>(const { series(TAU, 2) }, reflected * reflected)
}

#[inline(always)]
pub(super) fn sin<const FUSED: bool>(x: f64) -> f64 {
    sine_of_turns::<FUSED>(if x == 0.0 { x } else { x - x.round_ties_even() })
}

#[inline(always)]
pub(super) fn cos<const FUSED: bool>(x: f64) -> f64 {
    sine_of_turns::<FUSED>(0.25 - (x - x.round_ties_even()).abs())
}
