//! The float primitives that are computed in binary64, for a whole wave: f64 and bf16 arithmetic, the approximate
//! functions, and all that rounds in another direction than to nearest.
//!
//! The arguments are widened, the primitive is computed, and the result is narrowed. A lane for which that may not be
//! exact is *suspect*, and is done again in software. A NaN is always suspect, so a step gives one to ask for that.

use waveproof_semantics::ir::{Approx, FloatFormat, Op, Rounding, mask};

use super::elementary::{self, ERROR, INTEGERS};
use super::frame::Frame;
use super::host::Host;
use super::program::{F32, F64, Slot, Step, Wide};
use super::rounding::{Direction, Narrow, to_odd, to_odd_single, two_sum};
use super::singles::{from_half, real};

/// Below this, what a product of two f64 lacks may itself be too small to hold.
const TINY: f64 = f64::from_bits(120 << 52);

/// A value for each lane.
type Column<T, const W: usize, const N: usize> = [[T; W]; N];

/// Whether [`run`] has vector code for a primitive, at least when it rounds to nearest.
#[inline(always)]
pub(super) fn covers(step: &Step) -> bool {
    use Op::*;
    match step.op {
        FromSigned | FromUnsigned => step.first.width() <= 32,
        ToSigned | ToUnsigned => step.ty.width() <= 32,
        Approx(function) => step.ty != F64 || !is_series(function),
        FAdd | FMul | Fma | FDiv | FSqrt | FScale | FRound | FConvert | FEq | FLt | FLe => true,
        FmaOdd => step.ty == F32,
        _ => false,
    }
}

fn is_series(function: Approx) -> bool {
    matches!(function, Approx::Exp2 | Approx::Log2 | Approx::Sin | Approx::Cos | Approx::Tanh)
}

/// Builds a column. The expression is not in a closure, which the compiler might leave out of line.
macro_rules! column {
    ($($name:ident in $source:expr),* => $value:expr) => {{
        let mut column = [[Default::default(); W]; N];
        for (lane, result) in column.as_flattened_mut().iter_mut().enumerate() {
            $(let $name = $source.as_flattened()[lane];)*
            *result = $value;
        }
        column
    }};
}

#[inline(always)]
fn any<const W: usize, const N: usize>(truths: Column<bool, W, N>) -> bool {
    truths.as_flattened().iter().fold(false, |any, &truth| any | truth)
}

impl<H: Host<W>, const W: usize, const N: usize> Frame<H, W, N> {
    #[inline(always)]
    fn doubles(self, planes: &[Slot]) -> Column<f64, W, N> {
        let (low, high) = (self.read(planes[0]), self.read(planes[1]));
        column!(low in low, high in high => f64::from_bits(u64::from(high) << 32 | u64::from(low)))
    }

    #[inline(always)]
    fn put_doubles(self, planes: &[Slot], values: Column<f64, W, N>) {
        self.put(planes[0], &column!(x in values => x.to_bits() as u32));
        self.put(planes[1], &column!(x in values => (x.to_bits() >> 32) as u32));
    }

    /// The exact value of an argument. An integer is signed if `step` says so.
    #[inline(always)]
    fn widened(self, step: &Step, planes: &[Slot]) -> Column<f64, W, N> {
        let (bits, spare) = (self.read(planes[0]), 32u32.saturating_sub(step.first.width()));
        match step.first.float() {
            Some(FloatFormat::F64) => self.doubles(planes),
            Some(FloatFormat::F16) => column!(x in bits => real(from_half(x)).into()),
            Some(_) => column!(x in bits => real(x << spare).into()),
            None if step.op == Op::FromSigned => column!(x in bits => ((x << spare) as i32 >> spare).into()),
            None => column!(x in bits => x.into()),
        }
    }

    /// The common case: f64 sums and products that round to nearest, with no lane suspect. Tells whether it was that.
    #[inline(always)]
    pub(super) fn plain_doubles(self, wide: &Wide<Slot>, step: &Step, style: u32) -> bool {
        let ([x, y, z, ..], F64, Op::FAdd | Op::FMul | Op::Fma | Op::Approx(Approx::Mac), 0) =
            (&wide.args[..], step.ty, step.op, style)
        else {
            return false;
        };
        let (xs, ys) = (self.doubles(x), self.doubles(y));
        let results: Column<f64, W, N> = match step.op {
            Op::FAdd => column!(x in xs, y in ys => x + y),
            Op::FMul => column!(x in xs, y in ys => x * y),
            _ => {
                let zs = self.doubles(z);
                column!(x in xs, y in ys, z in zs => x.mul_add(y, z))
            }
        };
        let is_plain = !any::<W, N>(column!(x in results => x.is_nan()));
        if is_plain {
            self.put_doubles(&wide.results, results);
        }
        is_plain
    }

    /// The results of a primitive that this file [`covers`], as two planes, and a bit for each suspect lane.
    /// `style` is its last argument if that says how to round, and otherwise 0.
    #[inline(always)]
    pub(super) fn in_doubles(self, wide: &Wide<Slot>, step: &Step, style: u32) -> ([Column<u32, W, N>; 2], u64) {
        let rounding = Rounding::from_bits(style.into());
        let (values, zeros) = (self.computed(wide, step, rounding), [[0; W]; N]);
        let Some(format) = step.ty.float() else {
            let kept = mask(step.ty.width()) as u32;
            return ([column!(x in values => (x + INTEGERS).to_bits() as u32 & kept), zeros], 0);
        };
        let direction = Direction::new(rounding);
        // A result that will be flushed must not be rounded up to the least normal value as a denormal is.
        let edge = if style & 4 != 0 { 1 << format.fraction_bits() } else { u64::MAX };
        let (planes, suspects): (_, Column<u32, W, N>) = match (format, step.op) {
            (FloatFormat::F64, _) => (
                [column!(x in values => x.to_bits() as u32), column!(x in values => (x.to_bits() >> 32) as u32)],
                column!(x in values => u32::from(x.is_nan() | (x.abs().to_bits() == edge))),
            ),
            (FloatFormat::F32, Op::Approx(function)) if is_series(function) => {
                let codes: Column<u32, W, N> = column!(x in values => ((x * (1.0 - ERROR)) as f32).to_bits());
                (
                    [codes, zeros],
                    column!(x in values, code in codes => u32::from(real(code) != (x * (1.0 + ERROR)) as f32)),
                )
            }
            (_, Op::Approx(function)) if is_series(function) => {
                let codes = Self::narrowed(&values, 1.0 - ERROR, direction, format);
                let above = Self::narrowed(&values, 1.0 + ERROR, direction, format);
                ([codes, zeros], column!(x in values, a in codes, b in above => u32::from(x.is_nan()) | a ^ b))
            }
            _ => {
                let codes: Column<u32, W, N> = match (format, style % 4) {
                    (FloatFormat::F32, 0) => column!(x in values => (x as f32).to_bits()),
                    _ => Self::narrowed(&values, 1.0, direction, format),
                };
                let (size, edge) = (format.sign_bit() as u32 - 1, edge as u32);
                ([codes, zeros], column!(x in values, code in codes => u32::from(x.is_nan() | (code & size == edge))))
            }
        };
        (planes, Self::nonzero_lanes(suspects))
    }

    /// The codes of some values times a factor. The format's constants are worked out ahead of the loop.
    #[inline(always)]
    fn narrowed(
        values: &Column<f64, W, N>,
        factor: f64,
        direction: Direction,
        format: FloatFormat,
    ) -> Column<u32, W, N> {
        let narrow = Narrow::of(format);
        column!(x in values => direction.narrowed(x * factor, narrow))
    }

    /// An f64 result is final. Any other is exact, or rounded so that narrowing it is right.
    #[inline(always)]
    fn computed(self, wide: &Wide<Slot>, step: &Step, rounding: Rounding) -> Column<f64, W, N> {
        let (xs, direction) = (self.widened(step, &wide.args[0]), Direction::new(rounding));
        let (is_narrow, is_nearest) = (step.ty != F64, rounding == Rounding::NearestEven);
        macro_rules! series {
            ($function:ident) => {
                if H::FUSES {
                    column!(x in xs => elementary::$function::<true>(x))
                } else {
                    column!(x in xs => elementary::$function::<false>(x))
                }
            };
        }
        match step.op {
            Op::FConvert | Op::FromSigned | Op::FromUnsigned => xs,
            Op::ToSigned | Op::ToUnsigned => {
                let most = (mask(step.ty.width()) as u32 >> u32::from(step.op == Op::ToSigned)).into();
                let least = if step.op == Op::ToSigned { -1.0 - most } else { 0.0 };
                column!(x in xs => if x.is_nan() { 0.0 } else { x.max(least).min(most).trunc() })
            }
            Op::FRound => match rounding {
                Rounding::NearestEven => column!(x in xs => x.round_ties_even()),
                Rounding::Up => column!(x in xs => x.ceil()),
                Rounding::Down => column!(x in xs => x.floor()),
                Rounding::Zero => column!(x in xs => x.trunc()),
            },
            Op::FScale => {
                let (counts, limit) = (self.read(wide.args[1][0]), if is_narrow { 400 } else { 1022 });
                column!(x in xs, n in counts => {
                    let near = (n as i32).max(-limit).min(limit);
                    let scaled = x * f64::from_bits(((near + 1023) as u64) << 52);
                    let is_exact = (x == 0.0) | (scaled.abs() > f64::MIN_POSITIVE) & scaled.is_finite();
                    if is_narrow | (near == n as i32) & (is_nearest | is_exact) { scaled } else { f64::NAN }
                })
            }
            // No inexact quotient or root of narrow values is close enough to a narrow value to be rounded to it.
            Op::FDiv | Op::FSqrt if !is_narrow && !is_nearest => [[f64::NAN; W]; N],
            Op::FSqrt | Op::Approx(Approx::Sqrt) => column!(x in xs => x.sqrt()),
            Op::Approx(Approx::Rcp) => column!(x in xs => 1.0 / x),
            Op::Approx(Approx::Rsq) => column!(x in xs => 1.0 / x.sqrt()),
            Op::Approx(Approx::Exp2) => series!(exp2),
            Op::Approx(Approx::Log2) => series!(log2),
            Op::Approx(Approx::Sin) => series!(sin),
            Op::Approx(Approx::Cos) => series!(cos),
            Op::Approx(Approx::Tanh) => series!(tanh),
            op => {
                let ys = self.widened(step, &wide.args[1]);
                match op {
                    Op::FEq => column!(x in xs, y in ys => if x == y { 1.0 } else { 0.0 }),
                    Op::FLt => column!(x in xs, y in ys => if x < y { 1.0 } else { 0.0 }),
                    Op::FLe => column!(x in xs, y in ys => if x <= y { 1.0 } else { 0.0 }),
                    Op::FDiv => column!(x in xs, y in ys => x / y),
                    Op::FAdd if is_narrow => column!(x in xs, y in ys => to_odd(direction.sum(x, y))),
                    Op::FAdd if is_nearest => column!(x in xs, y in ys => x + y),
                    Op::FAdd => column!(x in xs, y in ys => direction.corrected(direction.sum(x, y))),
                    Op::FMul if is_narrow || is_nearest => column!(x in xs, y in ys => x * y),
                    Op::FMul => column!(x in xs, y in ys => direction.corrected((x * y, lost_in_product(x, y)))),
                    _ => {
                        let zs = self.widened(step, &wide.args[2]);
                        match (op, is_narrow, is_nearest) {
                            (Op::FmaOdd, ..) => column!(x in xs, y in ys, z in zs => {
                                to_odd_single(to_odd(direction.sum(x * y, z))).into()
                            }),
                            (_, true, _) => column!(x in xs, y in ys, z in zs => to_odd(direction.sum(x * y, z))),
                            (_, _, true) => column!(x in xs, y in ys, z in zs => x.mul_add(y, z)),
                            _ => column!(x in xs, y in ys, z in zs => directed_fma(direction, x, y, z)),
                        }
                    }
                }
            }
        }
    }
}

/// What `x * y` lacks, or a NaN if that cannot be known.
#[inline(always)]
fn lost_in_product(x: f64, y: f64) -> f64 {
    let is_known = ((x * y).abs() > TINY) | (x == 0.0) | (y == 0.0);
    if is_known { x.mul_add(y, -(x * y)) } else { f64::NAN }
}

/// What the nearest result lacks is found as by Boldo and Muller, "Exact and approximated error of the FMA".
#[inline(always)]
fn directed_fma(direction: Direction, x: f64, y: f64, z: f64) -> f64 {
    let near = direction.mirrored(direction.mirrored(x).mul_add(y, direction.mirrored(z)));
    let (small, smallest) = two_sum(z, lost_in_product(x, y));
    let (large, middle) = two_sum(x * y, small);
    direction.corrected((near, ((large - near) + middle) + smallest))
}
