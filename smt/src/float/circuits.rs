//! Arithmetic on the magnitudes of finite floats, as bit-vector circuits.

use waveproof_semantics::ir::{FloatFormat, Op};

use crate::term::Term;

/// Wide enough for any exponent on the way to a result, with its sign.
pub(super) const EXPONENT_WIDTH: u32 = 15;

/// The widths of a float's fields. Tests also use formats that are small enough to prove things about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Format {
    pub(crate) exponent: u32,
    pub(crate) fraction: u32,
    /// Whether a result stays denormal if it is below the normal range when rounded to the full precision.
    pub(crate) flushing: bool,
}

impl From<FloatFormat> for Format {
    fn from(format: FloatFormat) -> Self {
        Format { exponent: format.exponent_bits(), fraction: format.fraction_bits(), flushing: false }
    }
}

/// How to round a magnitude: to nearest, away from zero, or with neither, toward it.
#[derive(Clone, Copy)]
pub(crate) struct Direction<'t> {
    pub(crate) nearest: Term<'t>,
    pub(crate) away: Term<'t>,
}

impl<'t> Direction<'t> {
    pub(crate) fn new(rounding: Term<'t>, negative: Term<'t>) -> Self {
        Direction { nearest: rounding.is(0), away: negative.select(rounding.is(2), rounding.is(1)) }
    }
}

/// A magnitude. The exponent is the biased one that it would have if the significand's top bit were set.
#[derive(Clone, Copy)]
pub(super) struct Unpacked<'t> {
    pub(super) exponent: Term<'t>,
    pub(super) significand: Term<'t>,
}

impl<'t> Unpacked<'t> {
    fn normalised(self) -> Self {
        let (significand, count) = self.significand.normalised();
        Unpacked { exponent: self.exponent - count.zext(EXPONENT_WIDTH), significand }
    }

    fn select(condition: Term<'t>, a: Self, b: Self) -> Self {
        let exponent = condition.select(a.exponent, b.exponent);
        Unpacked { exponent, significand: condition.select(a.significand, b.significand) }
    }

    /// Adds or subtracts a magnitude that is not larger. The three extra bits make any later rounding right.
    fn plus(self, small: Self, subtract: Term<'t>) -> Self {
        let [a, b] = [self, small].map(|x| x.significand.padded(3));
        let width = a.width() + 1;
        let (a, b) = (a.zext(width), shift_sticky(b, self.exponent - small.exponent).zext(width));
        let flip = subtract.sext(width);
        Unpacked { exponent: self.exponent + 1, significand: a + (b ^ flip) + subtract.zext(width) }
    }
}

/// Shifts right, and sets the lowest bit if a one was lost.
fn shift_sticky<'t>(mut bits: Term<'t>, count: Term<'t>) -> Term<'t> {
    let width = bits.width();
    let stages = (width - 1).ilog2() + 1;
    let vanished = bits.any().zext(width);
    for (stage, step) in (0..stages).map(|stage| (stage, 1 << stage)) {
        let shifted = bits.top(width - step).zext(width) | bits.slice(0, step).any().zext(width);
        bits = count.bit(stage).select(shifted, bits);
    }
    count.top(count.width() - stages).any().select(vanished, bits)
}

impl Format {
    pub(crate) fn bias(self) -> u128 {
        (1 << (self.exponent - 1)) - 1
    }

    pub(crate) fn infinity(self) -> u128 {
        ((1 << self.exponent) - 1) << self.fraction
    }

    pub(crate) fn one(self) -> u128 {
        self.bias() << self.fraction
    }

    pub(super) fn field(self, magnitude: Term<'_>) -> Term<'_> {
        magnitude.top(self.exponent).zext(EXPONENT_WIDTH)
    }

    pub(super) fn unpack(self, magnitude: Term<'_>) -> Unpacked<'_> {
        let (field, normal) = (self.field(magnitude), magnitude.top(self.exponent).any());
        let significand = normal.above(magnitude.slice(0, self.fraction));
        Unpacked { exponent: normal.select(field, field.like(1)), significand }
    }

    /// The result is at most infinity.
    pub(super) fn round<'t>(self, value: Unpacked<'t>, direction: Direction<'t>) -> Term<'t> {
        let kept = self.fraction + 2;
        let Unpacked { exponent, significand } = value.normalised();
        let wide = significand.padded((kept + 1).saturating_sub(significand.width()));
        let narrow = wide.top(kept).above(wide.slice(0, wide.width() - kept).any());
        let tiny = exponent.less(exponent.like(1));
        let bits = tiny.select(shift_sticky(narrow, exponent.like(1) - exponent), narrow);
        let field = tiny.select(exponent.like(0), exponent).zext(self.exponent);
        let rounds_up = |bits: Term<'t>| {
            let (odd, guard, sticky) = (bits.bit(2), bits.bit(1), bits.bit(0));
            direction.nearest.select(guard & (sticky | odd), direction.away & (guard | sticky))
        };
        let (mut up, packed) = (rounds_up(bits), field.above(bits.slice(2, self.fraction)));
        if self.flushing {
            let carries = narrow.top(self.fraction + 1).is(u128::MAX) & rounds_up(narrow);
            up = up & (carries | !packed.is((1 << self.fraction) - 1));
        }
        let rounded = packed + up.zext(packed.width());
        let largest = packed.like(self.infinity() - 1);
        let overflowed = (direction.nearest | direction.away).select(largest + 1, largest);
        let in_range = exponent.less(exponent.like(self.infinity() >> self.fraction));
        value.significand.is(0).select(packed.like(0), in_range.select(rounded, overflowed))
    }

    pub(super) fn scale<'t>(self, x: Term<'t>, by: Term<'t>, direction: Direction<'t>) -> Term<'t> {
        let value = self.unpack(x);
        by.is(0).select(x, self.round(Unpacked { exponent: value.exponent + by, ..value }, direction))
    }

    pub(super) fn add<'t>(self, x: Term<'t>, y: Term<'t>, subtract: Term<'t>, direction: Direction<'t>) -> Term<'t> {
        let swap = x.below(y);
        let (large, small) = (self.unpack(swap.select(y, x)), self.unpack(swap.select(x, y)));
        self.round(large.plus(small, subtract), direction)
    }

    fn product<'t>(self, x: Term<'t>, y: Term<'t>) -> Unpacked<'t> {
        let (x, y, width) = (self.unpack(x), self.unpack(y), 2 * self.fraction + 2);
        let significand = x.significand.zext(width) * y.significand.zext(width);
        Unpacked { exponent: x.exponent + y.exponent - (self.bias() - 1), significand }
    }

    pub(super) fn multiply<'t>(self, x: Term<'t>, y: Term<'t>, direction: Direction<'t>) -> Term<'t> {
        self.round(self.product(x, y), direction)
    }

    /// `x * y` plus or minus `z`, for `x` and `y` other than 0. Above the magnitude is its sign, and above that
    /// whether the terms cancelled exactly.
    pub(super) fn fused<'t>(self, [x, y, z]: [Term<'t>; 3], subtract: Term<'t>, rounding: Term<'t>) -> Term<'t> {
        let (product, addend) = (self.product(x, y).normalised(), self.unpack(z).normalised());
        let addend = Unpacked { significand: addend.significand.padded(self.fraction + 1), ..addend };
        let same = product.exponent.equals(addend.exponent);
        let swap = z.any()
            & same.select(product.significand.below(addend.significand), product.exponent.less(addend.exponent));
        let sum = Unpacked::select(swap, addend, product).plus(Unpacked::select(swap, product, addend), subtract);
        let negative = swap & subtract;
        sum.significand.is(0).above(negative).above(self.round(sum, Direction::new(rounding, negative)))
    }

    pub(super) fn divide<'t>(self, x: Term<'t>, y: Term<'t>, direction: Direction<'t>) -> Term<'t> {
        let (x, y, width) = (self.unpack(x).normalised(), self.unpack(y).normalised(), self.fraction + 2);
        let (mut rest, divisor) = (x.significand.zext(width), y.significand.zext(width));
        let mut quotient: Option<Term<'t>> = None;
        for _ in 0..self.fraction + 3 {
            let fits = !rest.below(divisor);
            rest = fits.select(rest - divisor, rest).slice(0, width - 1).padded(1);
            quotient = Some(quotient.map_or(fits, |high| high.above(fits)));
        }
        let significand = quotient.map_or(rest.any(), |quotient| quotient.above(rest.any()));
        self.round(Unpacked { exponent: x.exponent - y.exponent + self.bias(), significand }, direction)
    }

    pub(super) fn square_root<'t>(self, x: Term<'t>, direction: Direction<'t>) -> Term<'t> {
        let (x, digits) = (self.unpack(x).normalised(), self.fraction + 2);
        let power = x.exponent - self.bias();
        let radicand = power.bit(0).select(x.significand.padded(1), x.significand.zext(digits)).padded(digits);
        let width = digits + 3;
        let (mut rest, mut root) = (radicand.terms.int(width, 0), radicand.terms.int(width, 0));
        for digit in (0..digits).rev() {
            rest = rest.slice(0, width - 2).above(radicand.slice(2 * digit, 2));
            let trial = root.slice(0, width - 2).padded(2) | 1;
            let fits = !rest.below(trial);
            rest = fits.select(rest - trial, rest);
            root = root.slice(0, width - 1).above(fits);
        }
        let exponent = power.binary(Op::AShr, power.like(1)) + self.bias();
        self.round(Unpacked { exponent, significand: root.zext(digits).above(rest.any()) }, direction)
    }

    /// Also leaves an infinity as it is.
    pub(super) fn integral<'t>(self, x: Term<'t>, direction: Direction<'t>) -> Term<'t> {
        let (field, whole) = (self.field(x), self.bias() + u128::from(self.fraction));
        let unit = x.like(1) << (field.like(whole) - field).zext(x.width());
        let (rest, half) = (x & (unit - 1), unit >> 1);
        let nearer_above = half.below(rest) | rest.equals(half) & (x & unit).any();
        let up = direction.nearest.select(nearer_above, direction.away & rest.any());
        let rounded = (x ^ rest) + up.select(unit, unit.like(0));
        let over_half = x.like(self.one() - (1 << self.fraction)).below(x);
        let small = direction.nearest.select(over_half, direction.away & x.any()).select(x.like(self.one()), x.like(0));
        field.under(self.bias()).select(small, field.under(whole).select(rounded, x))
    }

    /// The integer part in `width` bits, and whether it is below `2^limit`.
    pub(super) fn truncate(self, x: Term<'_>, width: u32, limit: u32) -> (Term<'_>, Term<'_>) {
        let (field, wide) = (self.field(x), width.max(self.fraction + 1).max(8));
        let aligned = self.unpack(x).significand.padded(wide - self.fraction - 1);
        let shifted = aligned >> (field.like(self.bias() + u128::from(wide) - 1) - field).zext(wide);
        let fits = field.under(self.bias() + u128::from(limit)) & x.under(self.infinity());
        (field.under(self.bias()).select(shifted.like(0), shifted).zext(width), fits)
    }
}
