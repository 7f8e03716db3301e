//! One step of a float dot or matrix product, as the chips add it up.
//!
//! The adders do not round after each product. They cut every term to a common grid, add integers, and round once.
//! `sum_of_products` in `spec-extract/data/semantics/products.wp` defines that, and proofs use the definition. This
//! file computes the same for many lanes at a time; tests hold the two against each other.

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
const FACTOR_NAN: u64 = 0xa3d;

/// The fields of a format, and what the adder makes of them.
#[derive(Clone, Copy)]
struct Layout {
    exponent_bits: u32,
    fraction_bits: u32,
    bias: i32,
    /// The bits that a denormal keeps of its fraction.
    denormal_mask: u32,
    /// The least magnitude that is no number, and whether it is infinity.
    limit: u32,
    has_infinity: bool,
    /// A code below the limit that is a NaN, if there is one.
    odd_nan: u32,
}

/// A number in each lane: `size * 2^exponent`, but for a fixed point. `sign` is 0 or -1.
#[derive(Clone, Copy)]
struct Terms<const L: usize> {
    sign: [i32; L],
    size: [i32; L],
    exponent: [i32; L],
}

/// The dwords of `a` and of `b`.
type Sources<'a, const L: usize> = [[&'a [u32; L]; 4]; 2];

// Everything is a short loop over the lanes, which a compiler turns into vector instructions.
#[inline(always)]
fn each<T: Copy + Default, const L: usize>(value: impl Fn(usize) -> T) -> [T; L] {
    let mut values = [T::default(); L];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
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
            denormal_mask: if flushes { 0 } else { u32::MAX },
            limit: top - (1 << fraction_bits),
            has_infinity: true,
            odd_nan: u32::MAX,
        };
        match (adder, exponent_bits) {
            (Adder::Wide, _) if is_byte => Layout { bias: ieee.bias + 1, limit: top, odd_nan: top, ..ieee },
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

    #[inline(always)]
    fn is_special(self, code: u32) -> bool {
        (self.magnitude(code) >= self.limit) | (code == self.odd_nan)
    }

    fn is_infinite(self, code: u32) -> bool {
        self.has_infinity && self.magnitude(code) == self.limit
    }

    #[inline(always)]
    fn sign(self, code: u32) -> i32 {
        -((code >> self.sign_place() & 1) as i32)
    }

    #[inline(always)]
    fn exponent(self, code: u32) -> i32 {
        ((self.magnitude(code) >> self.fraction_bits) as i32).max(1) - self.bias
    }

    #[inline(always)]
    fn size(self, code: u32) -> i32 {
        let (magnitude, one) = (self.magnitude(code), 1 << self.fraction_bits);
        (if magnitude >= one { magnitude & (one - 1) | one } else { magnitude & self.denormal_mask }) as i32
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
        let [a, b] = [a, b].map(|source| [0, 32, 64, 96].map(|low| [(source >> low) as u32]));
        self.in_lanes([a.each_ref(), b.each_ref()], &[c], &[saturate.into()])[0]
    }

    /// The result in many lanes, from the dwords of `a` and `b`, the addend, and whether an f16 result saturates.
    #[doc(hidden)]
    #[inline(always)]
    pub fn in_lanes<const L: usize>(self, sources: Sources<'_, L>, c: &[u32; L], saturate: &[u32; L]) -> [u32; L] {
        let (layout, c) =
            (self.addend_layout(), each::<u32, L>(|lane| c[lane] & u32::MAX >> (32 - self.result.width())));
        let mut special: [u32; L] = each(|lane| layout.is_special(c[lane]).into());
        let addend = Terms {
            sign: each(|lane| layout.sign(c[lane])),
            size: each(|lane| layout.size(c[lane]) << (23 - layout.fraction_bits)),
            exponent: each(|lane| layout.exponent(c[lane])),
        };
        let sum = match self.adder {
            Adder::OnesComplement => self.with_ones_complements(sources, &addend, &mut special),
            Adder::Grouped => self.in_groups(sources, &addend, &mut special),
            Adder::Wide => self.widely(sources, &addend, &mut special),
        };
        let mut results = self.rounded(&sum, saturate);
        if special.iter().fold(0, |any, lane| any | lane) != 0 {
            for lane in (0..L).filter(|&lane| special[lane] != 0) {
                let dwords = sources.map(|source| source.map(|dword| [dword[lane]]));
                results[lane] =
                    self.not_finite(dwords.each_ref().map(|x| x.each_ref()), c[lane]).unwrap_or(results[lane]);
            }
        }
        results
    }

    #[inline(always)]
    fn addend_layout(self) -> Layout {
        Layout::new(self.adder, self.result.exponent_bits(), self.result.fraction_bits())
    }

    /// The layout of a source, and the code of one of its elements in each lane.
    #[inline(always)]
    fn element<const L: usize>(self, sources: Sources<'_, L>, source: usize, index: u32) -> (Layout, [u32; L]) {
        let factor = self.factors[source];
        let (exponent_bits, fraction_bits) = match factor {
            Factor::Fp8 => (4, 3),
            Factor::Bf8 => (5, 2),
            Factor::F16 => (5, 10),
            Factor::Bf16 => (8, 7),
            Factor::Xf32 => (8, 10),
        };
        let (offset, kept) = (index * factor.width(), 1 + exponent_bits + fraction_bits);
        let (dword, above) = (sources[source][offset as usize / 32 % 4], (32 - factor.width() - offset % 32) % 32);
        (Layout::new(self.adder, exponent_bits, fraction_bits), each(|lane| dword[lane] << above >> (32 - kept)))
    }

    /// A product with 24 bits after the point. It is not normalised, so it may be as large as 4, or far below 1.
    #[inline(always)]
    fn product<const L: usize>(self, sources: Sources<'_, L>, index: u32, special: &mut [u32; L]) -> Terms<L> {
        let ((x, a), (y, b)) = (self.element(sources, 0, index), self.element(sources, 1, index));
        *special = each(|lane| special[lane] | u32::from(x.is_special(a[lane]) | y.is_special(b[lane])));
        let size: [i32; L] =
            each(|lane| x.size(a[lane]).wrapping_mul(y.size(b[lane])) << (24 - x.fraction_bits - y.fraction_bits));
        Terms {
            sign: each(|lane| x.sign(a[lane]) ^ y.sign(b[lane])),
            size,
            exponent: each(|lane| if size[lane] == 0 { NO_TERM } else { x.exponent(a[lane]) + y.exponent(b[lane]) }),
        }
    }

    /// The sum of `G` products, with 24 bits after the point of their largest exponent, and that exponent.
    #[inline(always)]
    fn group<const L: usize, const G: usize>(
        self,
        sources: Sources<'_, L>,
        [first, stride]: [u32; 2],
        special: &mut [u32; L],
    ) -> [[i32; L]; 2] {
        let (mut products, mut top) = ([Terms { sign: [0; L], size: [0; L], exponent: [0; L] }; G], [NO_TERM; L]);
        for (product, n) in products.iter_mut().zip(0..) {
            *product = self.product(sources, first + n * stride, special);
            top = each(|lane| top[lane].max(product.exponent[lane]));
        }
        let mut sum = [0; L];
        for Terms { sign, size, exponent } in &products {
            let places = |lane: usize| top[lane] - exponent[lane];
            sum = match self.adder {
                Adder::Wide => each(|lane| sum[lane] + signed(floored(size[lane], places(lane)), sign[lane])),
                _ => each(|lane| sum[lane] + floored(signed(size[lane], sign[lane]), places(lane))),
            };
        }
        [sum, top]
    }

    /// Adds two results of [`Dot::group`] on the grid of the larger.
    #[inline(always)]
    fn joined<const L: usize>([x, x_top]: [[i32; L]; 2], [y, y_top]: [[i32; L]; 2]) -> [[i32; L]; 2] {
        let top: [i32; L] = each(|lane| x_top[lane].max(y_top[lane]));
        [each(|lane| floored(x[lane], top[lane] - x_top[lane]) + floored(y[lane], top[lane] - y_top[lane])), top]
    }

    #[inline(always)]
    fn with_ones_complements<const L: usize>(
        self,
        sources: Sources<'_, L>,
        c: &Terms<L>,
        special: &mut [u32; L],
    ) -> [f64; L] {
        let (p, q) = (self.product(sources, 0, special), self.product(sources, 1, special));
        let is_half = self.result == FloatFormat::F16;
        let own: [i32; L] = each(|lane| if (c.size[lane] != 0) | is_half { c.exponent[lane] - 2 } else { NO_TERM });
        let top: [i32; L] = each(|lane| p.exponent[lane].max(q.exponent[lane]).max(own[lane]));
        let sum: [i32; L] = each(|lane| {
            let cut = |x: &Terms<L>| floored(x.size[lane], top[lane] - x.exponent[lane]) ^ x.sign[lane] ^ c.sign[lane];
            let sum = floored(c.size[lane] << 3, top[lane] - own[lane]) + cut(&p) + cut(&q);
            if p.size[lane] | q.size[lane] | c.size[lane] == 0 { 0 } else { signed(sum, c.sign[lane]) }
        });
        if is_half {
            return each(|lane| f64::from(sum[lane]) * power_of_two(top[lane] - 24));
        }
        each(|lane| {
            let rounded = f64::from(sum[lane] as f32) * power_of_two(top[lane] - 24);
            if rounded.abs() < f64::from(f32::MIN_POSITIVE) { 0.0 } else { rounded }
        })
    }

    #[inline(always)]
    fn in_groups<const L: usize>(self, sources: Sources<'_, L>, c: &Terms<L>, special: &mut [u32; L]) -> [f64; L] {
        let mut groups = [[[0; L], [NO_TERM; L]]; 2];
        for (group, dword) in groups.iter_mut().zip(0..self.source_width() / 32) {
            *group = match self.factors[0].width() {
                16 => self.group::<L, 2>(sources, [2 * dword, 1], special),
                _ => self.group::<L, 4>(sources, [4 * dword, 1], special),
            };
        }
        let [[x, x_top], [y, y_top]] = &groups;
        let top: [i32; L] = each(|lane| x_top[lane].max(y_top[lane]).max(c.exponent[lane] - 2));
        let least = 1 - self.result.bias();
        let sum: [i32; L] = each(|lane| {
            let places = top[lane] + 2 - c.exponent[lane];
            let vanishes = (floored(c.size[lane] << 3, places) == 0) & (top[lane] - 24 > least);
            let products = floored(x[lane], top[lane] - x_top[lane]) + floored(y[lane], top[lane] - y_top[lane]);
            products + if vanishes { 0 } else { floored(signed(c.size[lane] << 3, c.sign[lane]), places) }
        });
        each(|lane| f64::from(sum[lane]) * power_of_two(top[lane] - 24))
    }

    #[inline(always)]
    fn widely<const L: usize>(self, sources: Sources<'_, L>, c: &Terms<L>, special: &mut [u32; L]) -> [f64; L] {
        let [sum, largest] = match self.count {
            4 => self.group::<L, 4>(sources, [0, 1], special),
            count => {
                let mut total = [[0; L], [NO_TERM; L]];
                for first in 0..u32::from(count / 8) {
                    total = Self::joined(total, self.group::<L, 8>(sources, [first, u32::from(count / 8)], special));
                }
                total
            }
        };
        *special = each(|lane| special[lane] | u32::from(largest[lane] >= 127));
        let (top, reach) =
            (each::<i32, L>(|lane| largest[lane].max(c.exponent[lane])), if self.count == 16 { 25 } else { 999 });
        let addend: [i32; L] = each(|lane| match top[lane] - c.exponent[lane] {
            places if places > reach => 0,
            places => floored(signed(c.size[lane] << 1, c.sign[lane]), places),
        });
        each(|lane| {
            let products = (f64::from(sum[lane]) * power_of_two(8 + largest[lane] - top[lane])).floor();
            let exact = (products + f64::from(addend[lane]) * 256.0) * power_of_two(top[lane] - 32);
            let last = exponent_of(exact).max(-126) - 31;
            (exact * power_of_two(-last)).floor() * power_of_two(last)
        })
    }

    /// Rounds to nearest. On RDNA a zero is positive, and a bf16 is the top half of a binary32.
    #[inline(always)]
    fn rounded<const L: usize>(self, sum: &[f64; L], saturate: &[u32; L]) -> [u32; L] {
        if self.result != FloatFormat::F16 {
            let (lost, dropped) = (if self.adder == Adder::Wide { 0 } else { 1 << 31 }, 32 - self.result.width());
            let bits: [u32; L] = each(|lane| (sum[lane] as f32).to_bits());
            return each(|lane| if bits[lane] == lost { 0 } else { bits[lane] >> dropped });
        }
        each(|lane| {
            // Adding a number whose last place is that of the result rounds there, and leaves the digits in its bits.
            let (size, exponent) = (sum[lane].abs(), exponent_of(sum[lane]).clamp(-14, 16));
            let digits = (size.min(65536.0) + power_of_two(exponent + 42)).to_bits() as u32;
            let code = ((((exponent + 14) as u32) << 10) + digits).min(0x7c00 - saturate[lane]);
            if (sum[lane] < 0.0) & (code != 0) { code | 0x8000 } else { code }
        })
    }

    /// The result in one lane, if a term is a NaN or infinite.
    #[cold]
    fn not_finite(self, sources: Sources<'_, 1>, c: u32) -> Option<u32> {
        let (format, addend, is_wide) = (self.result, self.addend_layout(), self.adder == Adder::Wide);
        let (mut factor_nan, mut invalid, mut infinities) = (false, false, [false; 2]);
        for index in 0..self.count.into() {
            let factors = [0, 1].map(|source| self.element(sources, source, index));
            let product = self.product(sources, index, &mut [0]);
            let infinite = factors.iter().any(|&(layout, [code])| layout.is_infinite(code));
            factor_nan |= factors.iter().any(|&(layout, [code])| layout.is_special(code) && !layout.is_infinite(code));
            invalid |= infinite && product.size == [0];
            let overflows = is_wide && product.exponent[0] + (product.size[0] >> 25) >= 128;
            infinities[usize::from(product.sign != [0])] |= infinite || overflows;
        }
        invalid |= infinities == [true; 2];
        let addend_nan = addend.is_special(c) && !addend.is_infinite(c);
        infinities[usize::from(addend.sign(c) != 0)] |= addend.is_infinite(c);
        let marked = format.default_nan() | if is_wide { 0 } else { FACTOR_NAN & (format.quiet_bit() - 1) };
        let invalid_nan = if self.factors[0].width() == 8 { marked } else { format.default_nan() };
        let result = match infinities {
            _ if factor_nan => marked,
            _ if invalid || addend_nan && is_wide => invalid_nan,
            _ if addend_nan => u64::from(c) | format.quiet_bit(),
            [true, true] => invalid_nan,
            [true, false] => format.infinity(),
            [false, true] => format.infinity() | format.sign_bit(),
            [false, false] => return None,
        };
        Some(result as u32)
    }
}
