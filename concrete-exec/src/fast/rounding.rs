//! Rounding in any direction and to any format, from the host's binary64 arithmetic, which only rounds to nearest.
//!
//! Nothing here branches on a value, so that a loop over lanes is vectorised.

use waveproof_semantics::ir::{FloatFormat, Rounding};

const SIGN: u64 = FloatFormat::F64.sign_bit();

/// A direction, as the masks that a lane needs.
#[derive(Clone, Copy)]
pub(super) struct Direction {
    nearest: u64,
    up: u64,
    down: u64,
}

/// A format that is narrower than binary64.
#[derive(Clone, Copy)]
pub(super) struct Narrow {
    fraction_bits: i64,
    /// The exponent field that its least normal value has in binary64.
    least: i64,
    infinity: i64,
    sign: i64,
}

impl Narrow {
    #[inline(always)]
    pub(super) fn of(format: FloatFormat) -> Narrow {
        let (fraction_bits, least) = (format.fraction_bits().into(), (1024 - format.bias()).into());
        Narrow { fraction_bits, least, infinity: format.infinity() as i64, sign: format.sign_bit() as i64 }
    }
}

/// Knuth's two-sum: the nearest sum, and exactly what it lacks.
#[inline(always)]
pub(super) fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let taken = sum - a;
    (sum, (a - (sum - taken)) + (b - taken))
}

/// Of the two neighbours of an inexact value, the one whose last bit is set. Narrowing that rounds as the exact value
/// would.
#[inline(always)]
pub(super) fn to_odd((near, lost): (f64, f64)) -> f64 {
    let outward = lost * 1f64.copysign(near);
    f64::from_bits(near.to_bits().wrapping_sub((outward < 0.0).into()) | u64::from(outward.abs() > 0.0))
}

/// Narrows to binary32 in that way.
#[inline(always)]
pub(super) fn to_odd_single(wide: f64) -> f32 {
    let near = wide as f32;
    let below = near.to_bits().wrapping_sub((f64::from(near).abs() > wide.abs()).into());
    f32::from_bits(below | u32::from(f64::from(near) != wide))
}

impl Direction {
    #[inline(always)]
    pub(super) fn new(rounding: Rounding) -> Direction {
        let is = |other| u64::from(rounding == other).wrapping_neg();
        Direction { nearest: is(Rounding::NearestEven), up: is(Rounding::Up), down: is(Rounding::Down) }
    }

    /// Whether an inexact value of this sign moves away from zero.
    #[inline(always)]
    fn away(self, x: f64) -> u64 {
        let negative = (x.to_bits() as i64 >> 63) as u64;
        self.up & !negative | self.down & negative
    }

    /// Negates a value when rounding down. Doing so to the terms and to the sum gives a sum of 0 its right sign.
    #[inline(always)]
    pub(super) fn mirrored(self, x: f64) -> f64 {
        f64::from_bits(x.to_bits() ^ self.down & SIGN)
    }

    /// `a + b`, and what it lacks.
    #[inline(always)]
    pub(super) fn sum(self, a: f64, b: f64) -> (f64, f64) {
        let (near, lost) = two_sum(self.mirrored(a), self.mirrored(b));
        (self.mirrored(near), self.mirrored(lost))
    }

    /// The nearest binary64, moved to its neighbour if the direction asks for that. Only the sign of `lost` counts.
    /// The result is a NaN if that is not finite.
    #[inline(always)]
    pub(super) fn corrected(self, (near, lost): (f64, f64)) -> f64 {
        let (outward, away) = (lost * 1f64.copysign(near), self.away(near));
        let moved = near.to_bits().wrapping_add(u64::from(outward > 0.0) & away);
        if lost.is_finite() { f64::from_bits(moved.wrapping_sub(u64::from(outward < 0.0) & !away)) } else { f64::NAN }
    }

    /// The code of a value in a narrower format. It means nothing for a NaN.
    #[inline(always)]
    pub(super) fn narrowed(self, x: f64, Narrow { fraction_bits, least, infinity, sign }: Narrow) -> u32 {
        let (field, away) = (((x.to_bits() & !SIGN) >> 52) as i64, self.away(x));
        let significand = x.to_bits() & ((1 << 52) - 1) | u64::from(field != 0) << 52;
        let dropped = (52 - fraction_bits + (least - field).max(0)).min(62);
        let below = (1u64 << dropped) - 1;
        let increment = ((below >> 1) + (significand >> dropped & 1)) & self.nearest | below & away;
        // The hidden bit, and a carry out of the fraction, add to the exponent.
        let code = ((field - least).max(0) << fraction_bits) + ((significand + increment) >> dropped) as i64;
        let most = infinity - i64::from((self.nearest | away == 0) & (field != 0x7ff));
        (x.to_bits() as i64 >> 63 & sign | code.min(most)) as u32
    }
}
