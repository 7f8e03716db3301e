//! Binary32 and binary16 arithmetic that rounds to nearest, as the host's own with the IR's special cases.

use waveproof_semantics::ir::{FloatFormat, Op};

use super::frame::{Frame, all, zip};
use super::host::Host;
use super::program::{F32, Operation};
use super::rounding::{to_odd_single, two_sum};

impl<H: Host<W>, const W: usize, const N: usize> Frame<H, W, N> {
    /// The host's choice of NaN is not the IR's, so those are put right afterwards. `K` arguments are floats.
    #[inline(always)]
    pub(super) fn float<const K: usize>(self, op: &Operation, f: impl Fn(f32, f32, f32) -> f32) {
        self.mended(op, f, f32::is_nan, |lane| self.nan(op, K, lane));
    }

    /// The host rounds up to the least normal value in a few cases in which a flushing `primitive` does not.
    #[inline(always)]
    pub(super) fn flushing<const K: usize>(self, op: &Operation, primitive: Op, f: impl Fn(f32, f32, f32) -> f32) {
        let in_software = |lane: usize| {
            let args = (0..K).map(|arg| self.lane(op, arg, lane).into()).chain([4]).collect::<Vec<u128>>();
            primitive.evaluate(F32, F32, &args) as u32
        };
        self.mended(op, f, |x| x.is_nan() | (x.abs() == f32::MIN_POSITIVE), in_software);
    }

    /// Computes on the host, and lets `mend` redo each lane whose result is suspect.
    #[inline(always)]
    fn mended(
        self,
        op: &Operation,
        f: impl Fn(f32, f32, f32) -> f32,
        suspect: impl Fn(f32) -> bool,
        mend: impl Fn(usize) -> u32,
    ) {
        let (mut results, mut suspects) = ([[0; W]; N], [0; W]);
        for (chunk, result) in results.iter_mut().enumerate() {
            let args = [self.arg(op, 0, chunk), self.arg(op, 1, chunk), self.arg(op, 2, chunk)];
            *result = zip(args, |a, b, c| f(real(a), real(b), real(c)).to_bits());
            suspects = zip([suspects, *result, suspects], |seen, bits, _| seen | all(suspect(real(bits))));
        }
        if H::nonzero(suspects) == 0 { self.set(op, &results) } else { self.mend(op, results, &suspect, &mend) }
    }

    #[cold]
    #[inline(never)]
    fn mend(
        self,
        op: &Operation,
        mut results: [[u32; W]; N],
        suspect: &dyn Fn(f32) -> bool,
        mend: &dyn Fn(usize) -> u32,
    ) {
        let lanes = results.as_flattened_mut()[..if op.per_lane { W * N } else { 1 }].iter_mut().enumerate();
        lanes.filter(|(_, bits)| suspect(real(**bits))).for_each(|(lane, bits)| *bits = mend(lane));
        if op.per_lane { self.set(op, &results) } else { self.spread(op, results[0][0]) }
    }

    /// The IR's choice of NaN for a lane. Three floats are those of a fused multiply-add, whose product comes first.
    fn nan(self, op: &Operation, floats: usize, lane: usize) -> u32 {
        let arg = |arg: usize| real(self.lane(op, arg, lane));
        let product = (floats == 3).then(|| arg(0) * arg(1)).filter(|product| product.is_nan());
        let first = (0..floats - usize::from(product.is_some())).map(arg).find(|arg| arg.is_nan());
        first.map_or(FloatFormat::F32.default_nan() as u32, |nan| nan.to_bits() | FloatFormat::F32.quiet_bit() as u32)
    }
}

#[inline(always)]
pub(super) fn real(bits: u32) -> f32 {
    f32::from_bits(bits)
}

/// The same as `as`, which the compiler does not vectorise.
#[inline(always)]
pub(super) fn to_signed(x: f32) -> u32 {
    let fits = x.abs() < 2_147_483_648.0;
    // SAFETY: the value is a number within the type's range.
    let whole: i32 = unsafe { (if fits { x } else { 0.0 }).to_int_unchecked() };
    whole as u32 | all(!fits & !x.is_nan()) & (0x7fff_ffff + (x.to_bits() >> 31))
}

#[inline(always)]
pub(super) fn to_unsigned(x: f32) -> u32 {
    let (is_large, is_beyond) = (x >= 2_147_483_648.0, x >= 4_294_967_296.0);
    let low = to_signed(if is_large { x - 2_147_483_648.0 } else { x });
    (low | u32::from(is_large) << 31 | all(is_beyond)) & all(x > 0.0)
}

/// Multiplying by 2^112 moves the exponent, and makes denormals normal.
#[inline(always)]
pub(super) fn from_half(half: u32) -> u32 {
    let magnitude = (half & 0x7fff) << 13;
    let special = magnitude | 0x7f80_0000 | all(magnitude > 0x0f80_0000) & 0x0040_0000;
    let finite = (real(magnitude) * real(0x7780_0000)).to_bits();
    (half & 0x8000) << 16 | if magnitude >= 0x0f80_0000 { special } else { finite }
}

/// Adding a half rounds a denormal result at the right place; a normal one is rounded on its bits.
#[inline(always)]
pub(super) fn to_half(bits: u32) -> u32 {
    let magnitude = bits & 0x7fff_ffff;
    let denormal = (real(magnitude) + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let normal = (magnitude.wrapping_sub(0x3800_0000 - 0xfff - (magnitude >> 13 & 1)) >> 13).min(0x7c00);
    let finite = if magnitude < 0x3880_0000 { denormal } else { normal };
    bits >> 16 & 0x8000 | if magnitude > 0x7f80_0000 { 0x7e00 | magnitude >> 13 & 0x3ff } else { finite }
}

/// With eleven digits, the values from here up to the least normal f16 would round to less than it.
#[inline(always)]
pub(super) fn to_half_flushing(bits: u32) -> u32 {
    to_half(bits) - u32::from((0x387f_e000..0x387f_f000).contains(&(bits & 0x7fff_ffff)))
}

/// The product is exact in binary64, and Knuth's two-sum recovers what rounding the sum has lost.
#[inline(always)]
pub(super) fn fma_to_odd(x: f32, y: f32, z: f32) -> f32 {
    let (wide, lost) = two_sum(f64::from(x) * f64::from(y), z.into());
    let near = wide as f32;
    let outward = ((wide - f64::from(near)) + lost) * 1f64.copysign(wide);
    real(near.to_bits().wrapping_sub((outward < 0.0).into()) | u32::from(outward.abs() > 0.0))
}

/// On values from f16, the sum in binary64 is exact wherever that matters to the final rounding.
#[inline(always)]
pub(super) fn fma_of_halves(x: f32, y: f32, z: f32) -> f32 {
    to_odd_single(f64::from(x) * f64::from(y) + f64::from(z))
}

#[inline(always)]
pub(super) fn scale(x: f32, exponent: f32) -> f32 {
    let power = f64::from_bits((((exponent.to_bits() as i32).clamp(-400, 400) + 1023) as u64) << 52);
    (f64::from(x) * power) as f32
}
