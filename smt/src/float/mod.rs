//! Float primitives on bit-vectors: NaNs, infinities, zeros and signs around a core that works on magnitudes.
//!
//! SMT-LIB's float theory has one NaN and is not used. A costly core may be replaced by an unknown function of the
//! same arguments; because signs and special cases stay exact, that still proves what commuting or negating does.

mod circuits;
#[cfg(test)]
mod tests;

use waveproof_semantics::ir::{Class, Op, Type, mask};

pub(crate) use self::circuits::{Direction, Format};
use self::circuits::{EXPONENT_WIDTH, Unpacked};
use crate::functions::{Function, Functions};
use crate::term::Term;

/// Beyond this, scaling any float overflows or vanishes.
const LARGEST_SCALE: u128 = 4096;

/// A float taken apart.
#[derive(Clone, Copy)]
pub(crate) struct Float<'t> {
    pub(crate) format: Format,
    pub(crate) bits: Term<'t>,
    pub(crate) sign: Term<'t>,
    pub(crate) magnitude: Term<'t>,
}

impl<'t> Float<'t> {
    pub(crate) fn new(format: Format, bits: Term<'t>) -> Self {
        Float { format, bits, sign: bits.top(1), magnitude: bits.slice(0, bits.width() - 1) }
    }

    pub(crate) fn nan(self) -> Term<'t> {
        self.magnitude.top(self.format.exponent).is(u128::MAX) & self.fraction().any()
    }

    pub(crate) fn infinite(self) -> Term<'t> {
        self.magnitude.is(self.format.infinity())
    }

    pub(crate) fn zero(self) -> Term<'t> {
        self.magnitude.is(0)
    }

    pub(crate) fn fraction(self) -> Term<'t> {
        self.magnitude.slice(0, self.format.fraction)
    }

    fn is(self, class: Class) -> Term<'t> {
        match class {
            Class::Nan => self.nan(),
            Class::Signalling => self.nan() & !self.fraction().top(1),
            Class::Infinite => self.infinite(),
            Class::Zero => self.zero(),
            Class::Denormal => self.magnitude.top(self.format.exponent).is(0) & self.fraction().any(),
        }
    }

    /// The result, unless this is a NaN, which then comes out quiet.
    pub(crate) fn propagate(self, result: Term<'t>) -> Term<'t> {
        self.nan().select(self.bits | 1 << (self.format.fraction - 1), result)
    }

    pub(crate) fn default_nan(self) -> Term<'t> {
        self.bits.like(!mask(self.format.fraction - 1))
    }

    pub(crate) fn infinity(self) -> Term<'t> {
        self.magnitude.like(self.format.infinity())
    }

    /// Whether it is plus or minus `2^n` and normal, and that `n`.
    fn power_of_two(self) -> (Term<'t>, Term<'t>) {
        let holds = self.fraction().is(0) & !self.zero() & !self.infinite();
        (holds, self.format.field(self.magnitude) - self.format.bias())
    }

    fn equals(self, other: Self) -> Term<'t> {
        !self.nan() & !other.nan() & (self.bits.equals(other.bits) | self.zero() & other.zero())
    }

    fn less(self, other: Self) -> Term<'t> {
        let (smaller, larger) = (self.magnitude.below(other.magnitude), other.magnitude.below(self.magnitude));
        let by_sign = self.sign.select(!other.sign | larger, !other.sign & smaller);
        !self.nan() & !other.nan() & !(self.zero() & other.zero()) & by_sign
    }
}

impl<'t> Functions<'t> {
    /// A float primitive other than an approximate function. `first` is the type of its first argument.
    pub(crate) fn float(&mut self, op: Op, result: Type, first: Type, args: &[Term<'t>]) -> Option<Term<'t>> {
        let (&rounding, rest) = args.split_last()?;
        if !op.can_underflow() || rounding.width() == 2 {
            return self.float_with(op, result, first, args, false);
        }
        // The two ways to underflow differ at one value. Everywhere else they share their circuit, or its stand-in.
        let args = [rest, &[rounding.slice(0, 2)]].concat();
        let gradual = Float::new(result.float()?.into(), self.float_with(op, result, first, &args, false)?);
        let differs = rounding.top(1) & gradual.magnitude.is(1 << gradual.format.fraction);
        Some(differs.select(self.float_with(op, result, first, &args, true)?, gradual.bits))
    }

    fn float_with(&mut self, op: Op, result: Type, first: Type, args: &[Term<'t>], flushing: bool) -> Option<Term<'t>> {
        let format = Format { flushing, ..first.float().or(result.float())?.into() };
        let (float, rounding) = (|index: usize| Float::new(format, args[index]), *args.last()?);
        if matches!(op, Op::FromSigned | Op::FromUnsigned) {
            let negative = if op == Op::FromSigned { args[0].top(1) } else { self.terms.truth(false) };
            let significand = negative.select(args[0].like(0) - args[0], args[0]);
            let exponent = self.terms.int(EXPONENT_WIDTH, format.bias() + u128::from(first.width()) - 1);
            return Some(
                negative.above(format.round(Unpacked { exponent, significand }, Direction::new(rounding, negative))),
            );
        }
        let x = float(0);
        let direction = || Direction::new(rounding, x.sign);
        Some(match op {
            Op::FNeg => (!x.sign).above(x.magnitude),
            Op::FAbs => x.magnitude.zext(first.width()),
            Op::FQuiet => x.propagate(x.bits),
            Op::FSignal => {
                let signalling = x.bits & !(1 << (format.fraction - 1));
                (args[1] & Float::new(format, signalling).nan()).select(signalling, x.bits)
            }
            Op::FFlush => {
                let flushed = args[1] & x.magnitude.top(format.exponent).is(0);
                x.bits.top(format.exponent + 1).above(flushed.select(x.fraction().like(0), x.fraction()))
            }
            Op::FIs(class) => x.is(class),
            Op::FEq => x.equals(float(1)),
            Op::FLt => x.less(float(1)),
            Op::FLe => !x.nan() & !float(1).nan() & !float(1).less(x),
            Op::FAdd => self.add(x, float(1), rounding),
            Op::FMul => self.multiply(x, float(1), rounding),
            Op::Fma => self.fused(x, float(1), float(2), rounding),
            Op::FmaOdd => {
                let [below, above] =
                    [2, 1].map(|direction| self.fused(x, float(1), float(2), rounding.like(direction)));
                (below.bit(0) | !above.bit(0) & rounding.is(2)).select(below, above)
            }
            Op::FDiv => self.divide(x, float(1), rounding),
            Op::FSqrt => self.square_root(x, rounding),
            Op::FScale => {
                let (low, high) = (args[1].like(LARGEST_SCALE.wrapping_neg()), args[1].like(LARGEST_SCALE));
                let by = args[1].less(low).select(low, high.less(args[1]).select(high, args[1])).zext(EXPONENT_WIDTH);
                x.propagate(x.infinite().select(x.bits, x.sign.above(self.scale(format, x.magnitude, by, direction()))))
            }
            Op::FRound => x.propagate(x.sign.above(format.integral(x.magnitude, direction()))),
            Op::FConvert => convert(x, Format { flushing, ..result.float()?.into() }, direction()),
            Op::ToSigned => {
                let (value, fits) = format.truncate(x.magnitude, result.width(), result.width() - 1);
                let largest = value.like(mask(result.width() - 1));
                let exact = x.sign.select(value.like(0) - value, value);
                x.nan().select(value.like(0), fits.select(exact, x.sign.select(!largest, largest)))
            }
            Op::ToUnsigned => {
                let (value, fits) = format.truncate(x.magnitude, result.width(), result.width());
                (x.nan() | x.sign).select(value.like(0), fits.select(value, value.like(u128::MAX)))
            }
            _ => return None,
        })
    }

    /// Uses an IEEE 754 identity where its condition holds: always if that is known, otherwise only if asked to.
    fn identity(
        &mut self,
        condition: Term<'t>,
        special: impl FnOnce(&mut Self) -> Term<'t>,
        general: impl FnOnce(&mut Self) -> Term<'t>,
    ) -> Term<'t> {
        match condition.constant() {
            Some(1) => {
                self.used_identities = true;
                special(self)
            }
            None if self.identities => {
                self.used_identities = true;
                condition.select(special(self), general(self))
            }
            _ => general(self),
        }
    }

    fn scale(&mut self, format: Format, x: Term<'t>, by: Term<'t>, direction: Direction<'t>) -> Term<'t> {
        // Scaling up never has to round a denormal.
        let format = Format { flushing: format.flushing && by.top(1).constant() != Some(0), ..format };
        let (function, args) = (Function::Scale(format), [x, by, direction.nearest, direction.away]);
        // The circuit is small, so only the coarsest abstraction does without it.
        if self.identities || by.constant() == Some(0) || !self.abstracts(&args) {
            return self.tie(function, &args, format.scale(x, by, direction));
        }
        let result = self.apply(function, &args, x.width());
        self.facts.push(result.under(format.infinity() + 1));
        by.is(0).select(x, result)
    }

    /// A core whose result is a magnitude.
    fn magnitude(
        &mut self,
        function: Function,
        x: Float<'t>,
        args: &[Term<'t>],
        exact: impl FnOnce() -> Term<'t>,
    ) -> Term<'t> {
        if !self.abstracts(args) {
            return self.tie(function, args, exact());
        }
        let result = self.apply(function, args, x.magnitude.width());
        self.facts.push(!x.infinity().below(result));
        result
    }

    fn add(&mut self, x: Float<'t>, y: Float<'t>, rounding: Term<'t>) -> Term<'t> {
        // A sum below the normal range is exact.
        let (format, a, b) = (Format { flushing: false, ..x.format }, x.magnitude, y.magnitude);
        let (subtract, sign) = (x.sign ^ y.sign, a.below(b).select(y.sign, x.sign));
        let direction = Direction::new(rounding, sign);
        let args = [a, b, subtract, direction.nearest, direction.away];
        let doubled = |f: &mut Self| f.scale(format, a, f.terms.int(EXPONENT_WIDTH, 1), direction);
        let sum = |f: &mut Self| f.magnitude(Function::Add(format), x, &args, || format.add(a, b, subtract, direction));
        let magnitude = x.zero().select(b, y.zero().select(a, self.identity(a.equals(b), doubled, sum)));
        let cancelled = subtract & a.equals(b);
        let finite = cancelled.select(rounding.is(2).padded(a.width()), sign.above(magnitude));
        let infinite = cancelled.select(x.default_nan(), sign.above(x.infinity()));
        x.propagate(y.propagate((x.infinite() | y.infinite()).select(infinite, finite)))
    }

    /// The magnitude of a product of finite numbers other than 0.
    fn product(&mut self, x: Float<'t>, y: Float<'t>, direction: Direction<'t>) -> Term<'t> {
        let (format, a, b) = (x.format, x.magnitude, y.magnitude);
        let ((x_scales, m), (y_scales, n)) = (x.power_of_two(), y.power_of_two());
        let args = [a, b, direction.nearest, direction.away];
        let scaled = |f: &mut Self| match (x_scales.constant(), y_scales.constant()) {
            (Some(1), _) => f.scale(format, b, m, direction),
            _ => f.scale(format, y_scales.select(a, b), y_scales.select(n, m), direction),
        };
        let general =
            |f: &mut Self| f.magnitude(Function::Multiply(format), x, &args, || format.multiply(a, b, direction));
        self.identity(x_scales | y_scales, scaled, general)
    }

    fn multiply(&mut self, x: Float<'t>, y: Float<'t>, rounding: Term<'t>) -> Term<'t> {
        let (sign, zero, infinite) = (x.sign ^ y.sign, x.zero() | y.zero(), x.infinite() | y.infinite());
        let product = self.product(x, y, Direction::new(rounding, sign));
        let magnitude = infinite.select(x.infinity(), zero.select(product.like(0), product));
        x.propagate(y.propagate((zero & infinite).select(x.default_nan(), sign.above(magnitude))))
    }

    fn fused(&mut self, x: Float<'t>, y: Float<'t>, z: Float<'t>, rounding: Term<'t>) -> Term<'t> {
        let (format, sign) = (x.format, x.sign ^ y.sign);
        let (zero, infinite, subtract) = (x.zero() | y.zero(), x.infinite() | y.infinite(), sign ^ z.sign);
        let general = |f: &mut Self| {
            // Negating everything exchanges rounding up and down, so the core sees a positive product.
            let mirrored = sign.select(rounding.bit(0).above(rounding.bit(1)), rounding);
            let args = [x.magnitude, y.magnitude, z.magnitude, subtract, mirrored];
            let width = x.magnitude.width();
            let result = if f.abstracts(&args) {
                let result = f.apply(Function::Fused(format), &args, width + 2);
                f.facts.push(!x.infinity().below(result.zext(width)));
                result
            } else {
                format.fused([args[0], args[1], args[2]], subtract, mirrored)
            };
            result.top(1).select(rounding.is(2), result.bit(width) ^ sign).above(result.zext(width))
        };
        // A product by 2^n, for n >= 0, is exact unless it overflows.
        let exact_by = |factor: Float<'t>, other: Float<'t>| {
            let (scales, n) = factor.power_of_two();
            let in_range = (format.field(other.magnitude) + n).under(format.infinity() >> format.fraction);
            scales & !n.top(1) & (n.is(0) | in_range)
        };
        let product = |f: &mut Self| sign.above(f.product(x, y, Direction::new(rounding, sign)));
        let unfused = |f: &mut Self| {
            let product = Float::new(format, product(f));
            f.add(product, z, rounding)
        };
        let finite =
            self.identity(z.zero(), product, |f| f.identity(exact_by(x, y) | exact_by(y, x), unfused, general));
        let of_zero = (z.zero() & subtract).select(rounding.is(2), z.sign).above(z.magnitude);
        let of_infinity = (z.infinite() & subtract).select(x.default_nan(), sign.above(x.infinity()));
        let result = infinite.select(of_infinity, (zero | z.infinite()).select(of_zero, finite));
        x.propagate(y.propagate((zero & infinite).select(x.default_nan(), z.propagate(result))))
    }

    pub(crate) fn divide(&mut self, x: Float<'t>, y: Float<'t>, rounding: Term<'t>) -> Term<'t> {
        let (format, sign, a, b) = (x.format, x.sign ^ y.sign, x.magnitude, y.magnitude);
        let direction = Direction::new(rounding, sign);
        let args = [a, b, direction.nearest, direction.away];
        let quotient = self.magnitude(Function::Divide(format), x, &args, || format.divide(a, b, direction));
        let (infinite, zero) = (x.infinite() | y.zero(), x.zero() | y.infinite());
        let magnitude = infinite.select(x.infinity(), zero.select(a.like(0), quotient));
        x.propagate(y.propagate((infinite & zero).select(x.default_nan(), sign.above(magnitude))))
    }

    pub(crate) fn square_root(&mut self, x: Float<'t>, rounding: Term<'t>) -> Term<'t> {
        let direction = Direction::new(rounding, self.terms.truth(false));
        let args = [x.magnitude, direction.nearest, direction.away];
        let root = self.magnitude(Function::Root(x.format), x, &args, || x.format.square_root(x.magnitude, direction));
        let positive = x.infinite().select(x.bits, root.zext(x.bits.width()));
        x.propagate(x.zero().select(x.bits, x.sign.select(x.default_nan(), positive)))
    }
}

fn convert<'t>(x: Float<'t>, to: Format, direction: Direction<'t>) -> Term<'t> {
    let value = x.format.unpack(x.magnitude);
    let finite = to.round(Unpacked { exponent: value.exponent + to.bias() - x.format.bias(), ..value }, direction);
    let payload = x.fraction().padded(to.fraction).top(to.fraction).zext(finite.width());
    let nan = payload | to.infinity() | 1 << (to.fraction - 1);
    x.sign.above(x.nan().select(nan, x.infinite().select(finite.like(to.infinity()), finite)))
}
