//! IEEE 754 arithmetic on bits, for every format and rounding direction, with the IR's choice of NaNs.

use std::cmp::Ordering;

use super::{Class, FloatFormat, Rounding, mask};

/// A finite value, `significand * 2^exponent`. An inexact one has its lowest bit set, far below where it is rounded.
#[derive(Clone, Copy)]
struct Exact {
    negative: bool,
    exponent: i32,
    significand: u128,
}

impl Exact {
    /// Moves the leading one to this bit, which must not be below it.
    fn with_top_bit(self, bit: u32) -> Exact {
        let shift = (self.significand.leading_zeros() + bit).saturating_sub(127).min(127);
        Exact { exponent: self.exponent - shift as i32, significand: self.significand << shift, ..self }
    }
}

/// How to round.
#[derive(Clone, Copy)]
pub(super) struct Style {
    pub(super) direction: Rounding,
    /// Whether a value stays denormal if it is below the normal range when rounded to the full precision.
    pub(super) flushing: bool,
}

impl From<Rounding> for Style {
    fn from(direction: Rounding) -> Style {
        Style { direction, flushing: false }
    }
}

pub(super) fn is(format: FloatFormat, class: Class, x: u64) -> bool {
    let magnitude = x & !format.sign_bit();
    match class {
        Class::Nan => magnitude > format.infinity(),
        Class::Signalling => magnitude > format.infinity() && x & format.quiet_bit() == 0,
        Class::Infinite => magnitude == format.infinity(),
        Class::Zero => magnitude == 0,
        Class::Denormal => magnitude != 0 && x & format.infinity() == 0,
    }
}

pub(super) fn first_nan(format: FloatFormat, args: &[u64]) -> Option<u64> {
    args.iter().find(|&&x| is(format, Class::Nan, x)).map(|x| x | format.quiet_bit())
}

fn sign(format: FloatFormat, negative: bool) -> u64 {
    if negative { format.sign_bit() } else { 0 }
}

fn unpack(format: FloatFormat, x: u64) -> Exact {
    let fraction = u128::from(x) & mask(format.fraction_bits());
    let field = ((x & format.infinity()) >> format.fraction_bits()) as i32;
    Exact {
        negative: x & format.sign_bit() != 0,
        exponent: field.max(1) - format.bias() - format.fraction_bits() as i32,
        significand: fraction | u128::from(field != 0) << format.fraction_bits(),
    }
}

/// Drops the low `shift` bits of a magnitude below 2^127, rounding.
fn shift_rounding(magnitude: u128, shift: u32, negative: bool, rm: Rounding) -> u128 {
    let shift = shift.min(128);
    let kept = magnitude.checked_shr(shift).unwrap_or(0);
    let rest = magnitude & mask(shift);
    let away = rest != 0
        && match rm {
            Rounding::NearestEven => (rest, kept & 1) > (1 << (shift - 1), 0),
            Rounding::Up => !negative,
            Rounding::Down => negative,
            Rounding::Zero => false,
        };
    kept + u128::from(away)
}

fn round(format: FloatFormat, value: Exact, style: impl Into<Style>) -> u64 {
    let Style { direction: rm, flushing } = style.into();
    let sign = sign(format, value.negative);
    if value.significand == 0 {
        return sign;
    }
    let value = value.with_top_bit(126);
    let field = (value.exponent + 126 + format.bias()).max(1);
    let last_place = field - format.bias() - format.fraction_bits() as i32;
    let significand = shift_rounding(value.significand, (last_place - value.exponent) as u32, value.negative, rm);
    // The hidden bit, and a carry out of the fraction, add to the exponent field.
    let magnitude = ((field as u128 - 1) << format.fraction_bits()) + significand;
    if flushing && magnitude == 1 << format.fraction_bits() && value.exponent + 126 + format.bias() < 1 {
        let precise = shift_rounding(value.significand, 126 - format.fraction_bits(), value.negative, rm);
        return sign | (magnitude as u64 - u64::from(precise < 2 * magnitude));
    }
    if magnitude < format.infinity().into() {
        return sign | magnitude as u64;
    }
    let to_infinity = rm == Rounding::NearestEven || rm == if value.negative { Rounding::Down } else { Rounding::Up };
    sign | (format.infinity() - u64::from(!to_infinity))
}

fn sum(format: FloatFormat, a: Exact, b: Exact, rm: Style) -> u64 {
    let cancelled = sign(format, rm.direction == Rounding::Down);
    match (a.significand, b.significand) {
        (0, 0) if a.negative != b.negative => return cancelled,
        (_, 0) => return round(format, a, rm),
        (0, _) => return round(format, b, rm),
        _ => {}
    }
    let (a, b) = (a.with_top_bit(125), b.with_top_bit(125));
    let (large, small) = if (a.exponent, a.significand) >= (b.exponent, b.significand) { (a, b) } else { (b, a) };
    let shift = ((large.exponent - small.exponent) as u32).min(127);
    let aligned = small.significand >> shift | u128::from(small.significand & mask(shift) != 0);
    let significand = if a.negative == b.negative { large.significand + aligned } else { large.significand - aligned };
    if significand == 0 { cancelled } else { round(format, Exact { significand, ..large }, rm) }
}

fn product(format: FloatFormat, x: u64, y: u64) -> Exact {
    let (x, y) = (unpack(format, x), unpack(format, y));
    let significand = x.significand * y.significand;
    Exact { negative: x.negative != y.negative, exponent: x.exponent + y.exponent, significand }
}

/// The product of two numbers of which one is infinite.
fn infinite_product(format: FloatFormat, x: u64, y: u64) -> Option<u64> {
    let either = |class| is(format, class, x) || is(format, class, y);
    let infinity = (x ^ y) & format.sign_bit() | format.infinity();
    either(Class::Infinite).then(|| if either(Class::Zero) { format.default_nan() } else { infinity })
}

pub(super) fn add(format: FloatFormat, x: u64, y: u64, rm: Rounding) -> u64 {
    first_nan(format, &[x, y]).unwrap_or_else(|| match [x, y].map(|v| is(format, Class::Infinite, v)) {
        [true, true] if x != y => format.default_nan(),
        [true, _] => x,
        [_, true] => y,
        _ => sum(format, unpack(format, x), unpack(format, y), rm.into()),
    })
}

pub(super) fn mul(format: FloatFormat, x: u64, y: u64, rm: Style) -> u64 {
    let special = first_nan(format, &[x, y]).or_else(|| infinite_product(format, x, y));
    special.unwrap_or_else(|| round(format, product(format, x, y), rm))
}

pub(super) fn fma(format: FloatFormat, x: u64, y: u64, z: u64, rm: Style) -> u64 {
    first_nan(format, &[x, y]).unwrap_or_else(|| match infinite_product(format, x, y) {
        Some(product) => add(format, product, z, rm.direction),
        None if z & format.infinity() == format.infinity() => first_nan(format, &[z]).unwrap_or(z),
        None => sum(format, product(format, x, y), unpack(format, z), rm),
    })
}

pub(super) fn fma_to_odd(format: FloatFormat, x: u64, y: u64, z: u64, rm: Rounding) -> u64 {
    let [below, above] = [Rounding::Down, Rounding::Up].map(|direction| fma(format, x, y, z, direction.into()));
    if below & 1 != 0 || above & 1 == 0 && rm == Rounding::Down { below } else { above }
}

pub(super) fn div(format: FloatFormat, x: u64, y: u64, rm: Rounding) -> u64 {
    if let Some(nan) = first_nan(format, &[x, y]) {
        return nan;
    }
    let zero = (x ^ y) & format.sign_bit();
    match [(Class::Infinite, x), (Class::Zero, y), (Class::Zero, x), (Class::Infinite, y)]
        .map(|(c, v)| is(format, c, v))
    {
        [true, _, _, true] | [_, true, true, _] => format.default_nan(),
        [true, ..] | [_, true, ..] => zero | format.infinity(),
        [_, _, true, _] | [.., true] => zero,
        _ => {
            let (x, y) = (unpack(format, x).with_top_bit(126), unpack(format, y));
            let significand = (x.significand / y.significand) | u128::from(x.significand % y.significand != 0);
            round(format, Exact { negative: zero != 0, exponent: x.exponent - y.exponent, significand }, rm)
        }
    }
}

pub(super) fn sqrt(format: FloatFormat, x: u64, rm: Rounding) -> u64 {
    if let Some(nan) = first_nan(format, &[x]) {
        return nan;
    }
    if is(format, Class::Zero, x) || x == format.infinity() {
        return x;
    }
    let x = unpack(format, x).with_top_bit(124);
    if x.negative {
        return format.default_nan();
    }
    let x = x.with_top_bit(124 + (x.exponent & 1) as u32);
    let root = x.significand.isqrt();
    let significand = root | u128::from(root * root != x.significand);
    round(format, Exact { exponent: x.exponent / 2, significand, ..x }, rm)
}

/// Applies `finite` unless `x` is a NaN or infinite.
fn map_finite(format: FloatFormat, x: u64, rm: impl Into<Style>, finite: impl FnOnce(Exact) -> Exact) -> u64 {
    let special = first_nan(format, &[x]).or(is(format, Class::Infinite, x).then_some(x));
    special.unwrap_or_else(|| round(format, finite(unpack(format, x)), rm))
}

pub(super) fn scale(format: FloatFormat, x: u64, n: i32, rm: Style) -> u64 {
    map_finite(format, x, rm, |x| Exact { exponent: x.exponent + n.clamp(-4096, 4096), ..x })
}

pub(super) fn round_to_integral(format: FloatFormat, x: u64, rm: Rounding) -> u64 {
    map_finite(format, x, rm, |x| match x.exponent {
        0.. => x,
        _ => Exact { exponent: 0, significand: shift_rounding(x.significand, -x.exponent as u32, x.negative, rm), ..x },
    })
}

pub(super) fn convert(from: FloatFormat, to: FloatFormat, x: u64, rm: impl Into<Style>) -> u64 {
    if x & from.infinity() != from.infinity() {
        return round(to, unpack(from, x), rm);
    }
    let payload = (u128::from(x) & mask(from.fraction_bits())) << to.fraction_bits() >> from.fraction_bits();
    let quiet = if is(from, Class::Nan, x) { to.quiet_bit() } else { 0 };
    sign(to, x & from.sign_bit() != 0) | to.infinity() | quiet | payload as u64
}

pub(super) fn from_integer(format: FloatFormat, value: i128, rm: Rounding) -> u64 {
    round(format, Exact { negative: value < 0, exponent: 0, significand: value.unsigned_abs() }, rm)
}

/// Truncates. Whatever is beyond 64 bits stays beyond them, for the caller to saturate.
pub(super) fn to_integer(format: FloatFormat, x: u64) -> i128 {
    if is(format, Class::Nan, x) {
        return 0;
    }
    let value = unpack(format, x);
    let magnitude = match if is(format, Class::Infinite, x) { 65 } else { value.exponent } {
        shift @ 0.. => value.significand << shift.min(65),
        shift => value.significand >> (-shift).min(127),
    };
    if value.negative { -(magnitude as i128) } else { magnitude as i128 }
}

pub(super) fn compare(format: FloatFormat, x: u64, y: u64) -> Option<Ordering> {
    let key = |v: u64| {
        let magnitude = (v & !format.sign_bit()) as i64;
        if v & format.sign_bit() == 0 { magnitude } else { -magnitude }
    };
    first_nan(format, &[x, y]).is_none().then(|| key(x).cmp(&key(y)))
}
