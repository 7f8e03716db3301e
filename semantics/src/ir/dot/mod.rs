//! One step of a float dot or matrix product, as the chips add it up.
//!
//! The adders do not round after each product. They cut every term to a common grid, add integers, and round once.
//! `sum_of_products` in `spec-extract/data/semantics/products.wp` defines that, and proofs use the definition. This
//! file computes the same without branches, so that a loop over lanes is vectorised; tests hold the two together.

mod lanes;

pub use lanes::{Decoded, Row, Tile};

use super::FloatFormat;

/// How a chip lines up the terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Adder {
    /// RDNA3's: terms are cut toward zero, and subtracted as their one's complements.
    OnesComplement,
    /// RDNA4's: the products of each dword are added first, and every cut is toward minus infinity.
    Grouped,
    /// That of CDNA3's matrix unit, which keeps more bits of the products than of the addend.
    Wide,
}

/// The format of a factor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Factor {
    /// Eight bits, four of them the exponent.
    Fp8,
    /// Eight bits, five of them the exponent.
    Bf8,
    /// binary16.
    F16,
    /// The top half of a binary32.
    Bf16,
    /// A binary32 whose lowest 13 bits are ignored.
    Xf32,
}

impl Factor {
    /// The bits that one takes up.
    #[inline(always)]
    pub const fn width(self) -> u32 {
        match self {
            Factor::Fp8 | Factor::Bf8 => 8,
            Factor::F16 | Factor::Bf16 => 16,
            Factor::Xf32 => 32,
        }
    }
}

/// The shape of an [`Op::Dot`](super::Op::Dot).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Dot {
    /// Whose it is.
    pub adder: Adder,
    /// The formats of the elements of `a` and of `b`.
    pub factors: [Factor; 2],
    /// How many products there are.
    pub count: u8,
    /// The format of the addend and of the result.
    pub result: FloatFormat,
    /// If no recording confirms it, a number for the instructions that use it. A proof then knows only that it is a
    /// function, and a different one for each number.
    pub unconfirmed: Option<u32>,
}

/// The exponent of a product that is 0.
const NO_TERM: i32 = -1024;
/// What RDNA gives for a factor that is a NaN. A narrower result keeps the low bits of the payload.
const FACTOR_NAN: u32 = 0xa3d;

/// The fields of a format, and what the adder makes of them.
#[derive(Clone, Copy)]
struct Layout {
    exponent_bits: u32,
    fraction_bits: u32,
    bias: i32,
    flushes: bool,
    /// The least [rank](Layout::rank) that is no number, and whether it is infinity.
    limit: u32,
    has_infinity: bool,
    /// Whether the code of -0 is the only NaN.
    nan_is_minus_zero: bool,
}

/// `size * 2^exponent`, but for a fixed point. `sign` is 0 or -1.
#[derive(Clone, Copy, Default)]
struct Term {
    sign: i32,
    size: i32,
    exponent: i32,
}

/// The dwords of `a` and of `b`.
type Sources = [[u32; 4]; 2];

/// A [`Dot`] spelled out, so that a compiler can make code for each one.
#[derive(Clone, Copy)]
struct Shape {
    adder: Adder,
    width: u32,
    count: u32,
    factors: [Layout; 2],
    addend: Layout,
}

/// The terms on their grids: `sum` in units of `2^(top - 24)`. The wide adder has its addend apart, and the exponent
/// by which that counts.
#[derive(Clone, Copy, Default)]
struct Aligned {
    sum: i32,
    top: i32,
    addend: i32,
    addend_top: i32,
}

/// A loop of at most 16 rounds that is sure to be unrolled, which the loop over lanes around it needs.
#[inline(always)]
fn unrolled(count: u32, mut round: impl FnMut(u32)) {
    macro_rules! rounds {
        ($($n:literal)*) => { $(if $n < count { round($n) })* };
    }
    rounds!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
}

#[inline(always)]
fn signed(size: i32, sign: i32) -> i32 {
    (size ^ sign).wrapping_sub(sign)
}

/// Divides by a power of two, toward minus infinity.
#[inline(always)]
fn floored(value: i32, places: i32) -> i32 {
    value >> (places as u32).min(31)
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent.max(-1000) + 1023) as u64) << 52)
}

#[inline(always)]
fn exponent_of(value: f64) -> i32 {
    (value.to_bits() >> 52 & 0x7ff) as i32 - 1023
}

impl Layout {
    #[inline(always)]
    fn new(adder: Adder, exponent_bits: u32, fraction_bits: u32) -> Layout {
        let (is_byte, top) = (exponent_bits + fraction_bits == 7, 1 << (exponent_bits + fraction_bits));
        let flushes = adder == Adder::OnesComplement && exponent_bits == 8;
        let ieee = Layout {
            exponent_bits,
            fraction_bits,
            bias: (1 << (exponent_bits - 1)) - 1,
            flushes,
            limit: top - (1 << fraction_bits),
            has_infinity: true,
            nan_is_minus_zero: false,
        };
        match (adder, exponent_bits) {
            (Adder::Wide, _) if is_byte => {
                Layout { bias: ieee.bias + 1, limit: 0xff, has_infinity: false, nan_is_minus_zero: true, ..ieee }
            }
            (_, 4) => Layout { limit: top - 1, has_infinity: false, ..ieee },
            _ => ieee,
        }
    }

    #[inline(always)]
    fn sign_place(self) -> u32 {
        self.exponent_bits + self.fraction_bits
    }

    #[inline(always)]
    fn magnitude(self, code: u32) -> u32 {
        code & ((1 << self.sign_place()) - 1)
    }

    /// A number that is larger for NaNs and infinities than for any other code.
    #[inline(always)]
    fn rank(self, code: u32) -> u32 {
        if self.nan_is_minus_zero { code ^ 0x7f } else { self.magnitude(code) }
    }

    #[inline(always)]
    fn is_special(self, code: u32) -> bool {
        self.rank(code) >= self.limit
    }

    fn is_infinite(self, code: u32) -> bool {
        self.has_infinity && self.magnitude(code) == self.limit
    }

    #[inline(always)]
    fn term(self, code: u32) -> Term {
        let magnitude = self.magnitude(code) as i32;
        let field = (magnitude >> self.fraction_bits).max(1);
        let vanishes = self.flushes & (magnitude < 1 << self.fraction_bits);
        Term {
            sign: (code << (31 - self.sign_place())) as i32 >> 31,
            size: if vanishes { 0 } else { magnitude - ((field - 1) << self.fraction_bits) },
            exponent: field - self.bias,
        }
    }
}

impl Dot {
    /// Whether the adder has a step of this shape.
    pub fn exists(self) -> bool {
        let ([a, b], single) = (self.factors, self.result == FloatFormat::F32);
        let own = matches!((a, self.result), (Factor::F16, FloatFormat::F16) | (Factor::Bf16, FloatFormat::Bf16));
        let shaped = match (self.adder, a.width(), self.count) {
            (Adder::OnesComplement, 16, 2) | (Adder::Grouped, 16, 2 | 4) | (Adder::Grouped, 8, 4 | 8) => single || own,
            (Adder::Wide, 16, 4 | 8) | (Adder::Wide, 32, 4) | (Adder::Wide, 8, 16) => single,
            _ => false,
        };
        shaped && (a == b || [a.width(), b.width()] == [8, 8])
    }

    /// The width of `a` and of `b`.
    pub fn source_width(self) -> u32 {
        self.factors[0].width() * u32::from(self.count)
    }

    /// The result in one lane.
    pub(super) fn evaluate(self, a: u128, b: u128, c: u32, saturate: bool) -> u32 {
        let (shape, sources) = (self.shape(), [a, b].map(|source| [0, 32, 64, 96].map(|low| (source >> low) as u32)));
        let (aligned, special) = shape.align(&sources, c);
        special
            .then(|| shape.not_finite(&sources, c))
            .flatten()
            .unwrap_or_else(|| shape.round(aligned, saturate.into()))
    }

    #[inline(always)]
    fn layout(self, source: usize) -> Layout {
        match self.factors[source] {
            Factor::Fp8 => Layout::new(self.adder, 4, 3),
            Factor::Bf8 => Layout::new(self.adder, 5, 2),
            Factor::F16 => Layout::new(self.adder, 5, 10),
            Factor::Bf16 => Layout::new(self.adder, 8, 7),
            Factor::Xf32 => Layout::new(self.adder, 8, 10),
        }
    }

    #[inline(always)]
    fn shape(self) -> Shape {
        let addend = match self.result {
            FloatFormat::F16 => Layout::new(self.adder, 5, 10),
            FloatFormat::Bf16 => Layout::new(self.adder, 8, 7),
            _ => Layout::new(self.adder, 8, 23),
        };
        let (width, factors) = (self.factors[0].width(), [self.layout(0), self.layout(1)]);
        Shape { adder: self.adder, width, count: self.count.into(), factors, addend }
    }
}

impl Shape {
    #[inline(always)]
    fn is_half(self) -> bool {
        self.addend.exponent_bits == 5
    }

    /// The code of an element of a source. An XF32 loses its low bits.
    #[inline(always)]
    fn element(self, sources: &Sources, source: usize, index: u32) -> u32 {
        self.field(sources[source][(index * self.width) as usize / 32 % 4], index)
    }

    /// The same, from the dword that has it.
    #[inline(always)]
    fn field(self, dword: u32, index: u32) -> u32 {
        let kept = if self.width == 32 { 19 } else { self.width };
        dword << (32 - self.width - index * self.width % 32) >> (32 - kept)
    }

    /// A product with 24 bits after the point. It is not normalised, so it may be as large as 4, or far below 1.
    #[inline(always)]
    fn product(self, sources: &Sources, index: u32) -> Term {
        let ([of_a, of_b], a, b) = (self.factors, self.element(sources, 0, index), self.element(sources, 1, index));
        let (x, y) = (of_a.term(a), of_b.term(b));
        let size = x.size.wrapping_mul(y.size) << (24 - of_a.fraction_bits - of_b.fraction_bits);
        Term { sign: x.sign ^ y.sign, size, exponent: if size == 0 { NO_TERM } else { x.exponent + y.exponent } }
    }

    /// The sum of some products, with 24 bits after the point of their largest exponent, and that exponent.
    #[inline(always)]
    fn group(self, product: &impl Fn(u32) -> Term, [first, stride, count]: [u32; 3]) -> [i32; 2] {
        let (mut products, mut top, mut sum) = ([Term::default(); 8], NO_TERM, 0);
        unrolled(
            count,
            #[inline(always)]
            |n| {
                products[n as usize] = product(first + n * stride);
                top = top.max(products[n as usize].exponent);
            },
        );
        unrolled(
            count,
            #[inline(always)]
            |n| {
                let Term { sign, size, exponent } = products[n as usize];
                sum += match self.adder {
                    Adder::Wide => signed(floored(size, top - exponent), sign),
                    _ => floored(signed(size, sign), top - exponent),
                };
            },
        );
        [sum, top]
    }

    /// Cuts the terms to their grids, and tells whether one may be a NaN or infinite.
    #[inline(always)]
    fn align(self, sources: &Sources, c: u32) -> (Aligned, bool) {
        let ([of_a, of_b], mut ranks) = (self.factors, [0; 2]);
        unrolled(
            self.count,
            #[inline(always)]
            |index| {
                let (a, b) = (self.element(sources, 0, index), self.element(sources, 1, index));
                ranks = [ranks[0].max(of_a.rank(a)), ranks[1].max(of_b.rank(b))];
            },
        );
        let (aligned, special) = self.align_products(
            #[inline(always)]
            |index| self.product(sources, index),
            c,
        );
        (aligned, special | (ranks[0] >= of_a.limit) | (ranks[1] >= of_b.limit))
    }

    /// The same, if no factor is a NaN or infinite. A product of 0 may have any exponent up to [`NO_TERM`].
    #[inline(always)]
    fn align_products(self, product: impl Fn(u32) -> Term, c: u32) -> (Aligned, bool) {
        let (product, addend) = (&product, self.addend.term(c));
        let addend = Term { size: addend.size << (23 - self.addend.fraction_bits), ..addend };
        let aligned = match self.adder {
            Adder::OnesComplement => self.with_ones_complements(product, addend),
            Adder::Grouped => self.in_groups(product, addend),
            Adder::Wide => self.widely(product, addend),
        };
        let may_overflow = (self.adder == Adder::Wide) & (aligned.top >= 127);
        (aligned, may_overflow | self.addend.is_special(c))
    }

    #[inline(always)]
    fn with_ones_complements(self, product: &impl Fn(u32) -> Term, c: Term) -> Aligned {
        let (p, q) = (product(0), product(1));
        let own = if (c.size != 0) | self.is_half() { c.exponent - 2 } else { NO_TERM };
        let top = p.exponent.max(q.exponent).max(own);
        let cut = |x: Term| floored(x.size, top - x.exponent) ^ x.sign ^ c.sign;
        let sum = signed(floored(c.size << 3, top - own) + cut(p) + cut(q), c.sign);
        Aligned { sum: if p.size | q.size | c.size == 0 { 0 } else { sum }, top, ..Aligned::default() }
    }

    #[inline(always)]
    fn in_groups(self, product: &impl Fn(u32) -> Term, c: Term) -> Aligned {
        let each = 32 / self.width;
        let [x, x_top] = self.group(product, [0, 1, each]);
        let [y, y_top] = self.group(product, [each, 1, self.count - each]);
        let top = x_top.max(y_top).max(c.exponent - 2);
        let places = top + 2 - c.exponent;
        let vanishes = (floored(c.size << 3, places) == 0) & (top - 24 > 1 - self.addend.bias);
        let addend = if vanishes { 0 } else { floored(signed(c.size << 3, c.sign), places) };
        Aligned { sum: floored(x, top - x_top) + floored(y, top - y_top) + addend, top, ..Aligned::default() }
    }

    #[inline(always)]
    fn widely(self, product: &impl Fn(u32) -> Term, c: Term) -> Aligned {
        let groups = if self.width == 8 { 2 } else { 1 };
        let [x, x_top] = self.group(product, [0, groups, self.count / groups]);
        let [y, y_top] = self.group(product, [1, groups, self.count - self.count / groups]);
        let top = x_top.max(y_top);
        let addend_top = top.max(c.exponent);
        let places = addend_top - c.exponent;
        let addend = if (groups == 2) & (places > 25) { 0 } else { floored(signed(c.size << 1, c.sign), places) };
        Aligned { sum: floored(x, top - x_top) + floored(y, top - y_top), top, addend, addend_top }
    }

    /// Rounds to nearest. On RDNA a zero is positive, and a bf16 is the top half of a binary32.
    #[inline(always)]
    fn round(self, Aligned { sum, top, addend, addend_top }: Aligned, saturate: u32) -> u32 {
        if self.is_half() {
            // Adding a number whose last place is that of the result rounds there, and leaves the digits in its bits.
            let size = f64::from(sum).abs() * power_of_two(top - 24);
            let exponent = exponent_of(size).clamp(-14, 16);
            let digits = (size.min(65536.0) + power_of_two(exponent + 42)).to_bits() as u32;
            let code = ((((exponent + 14) as u32) << 10) + digits).min(0x7c00 - saturate);
            return if (sum < 0) & (code != 0) { code | 0x8000 } else { code };
        }
        let bits = match self.adder {
            Adder::OnesComplement => {
                let digits = (sum as f32).to_bits();
                let field = (digits >> 23 & 0xff) as i32 + top - 24;
                let magnitude = if field < 255 { digits & 0x7f_ffff | (field as u32) << 23 } else { 0x7f80_0000 };
                if (sum == 0) | (field < 1) { 0 } else { digits & 1 << 31 | magnitude }
            }
            Adder::Grouped => {
                let bits = ((f64::from(sum) * power_of_two(top - 24)) as f32).to_bits();
                if bits == 1 << 31 { 0 } else { bits }
            }
            Adder::Wide => {
                let products = (f64::from(sum) * power_of_two(8 + top - addend_top)).floor();
                let exact = (products + f64::from(addend) * 256.0) * power_of_two(addend_top - 32);
                // The leading bit alone, or the least normal binary32. Its reciprocal has the mirrored exponent.
                let lead = f64::from_bits(exact.to_bits() & 0x7ff << 52);
                let unit = if lead > power_of_two(-126) { lead } else { power_of_two(-126) } * power_of_two(-31);
                let units = (exact * f64::from_bits((0x7fe << 52) - unit.to_bits())).floor();
                ((units * unit) as f32).to_bits()
            }
        };
        bits >> (23 - self.addend.fraction_bits)
    }

    /// The result in one lane, if a term is a NaN or infinite.
    fn not_finite(self, sources: &Sources, c: u32) -> Option<u32> {
        let (addend, is_wide) = (self.addend, self.adder == Adder::Wide);
        let (mut factor_nan, mut invalid, mut infinities) = (false, false, [false; 2]);
        for index in 0..self.count {
            let factors = [0, 1].map(|source| (self.factors[source], self.element(sources, source, index)));
            let product = self.product(sources, index);
            let infinite = factors.iter().any(|&(layout, code)| layout.is_infinite(code));
            factor_nan |= factors.iter().any(|&(layout, code)| layout.is_special(code) && !layout.is_infinite(code));
            invalid |= infinite && product.size == 0;
            let overflows = is_wide && product.exponent + (product.size >> 25) >= 128;
            infinities[usize::from(product.sign != 0)] |= infinite || overflows;
        }
        invalid |= infinities == [true; 2];
        let addend_nan = addend.is_special(c) && !addend.is_infinite(c);
        infinities[usize::from(addend.term(c).sign != 0)] |= addend.is_infinite(c);
        let (sign, infinity, quiet) = (1 << addend.sign_place(), addend.limit, 1 << (addend.fraction_bits - 1));
        let plain_nan = sign | infinity | quiet;
        let marked_nan = if is_wide { plain_nan } else { plain_nan | FACTOR_NAN & (quiet - 1) };
        let invalid_nan = if self.width == 8 { marked_nan } else { plain_nan };
        Some(match infinities {
            _ if factor_nan => marked_nan,
            _ if invalid || addend_nan && is_wide => invalid_nan,
            _ if addend_nan => c & sign | addend.magnitude(c) | quiet,
            [true, true] => invalid_nan,
            [true, false] => infinity,
            [false, true] => sign | infinity,
            [false, false] => return None,
        })
    }
}
