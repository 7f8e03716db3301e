//! A step of a product in many lanes at once, for the emulator.
//!
//! In a matrix product each factor meets many others. So [`Dot::in_tiles`] takes the factors apart once, beforehand.

use super::{Adder, Aligned, Dot, Factor, NO_TERM, Shape, Term, signed, unrolled};
use crate::ir::FloatFormat;

/// A dword in each of 16 lanes.
#[doc(hidden)]
pub type Row = [u32; 16];

/// A step in 16 lanes that all have the same `a`.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    /// Where each dword of `a` is, counted in dwords through all the rows.
    pub a: [u16; 4],
    /// The row that has each dword of `b`.
    pub b: [u16; 4],
    /// The row of sums that has the addend, and gets the result.
    pub sum: u16,
}

/// The [`Term`]s of one element of a row.
#[doc(hidden)]
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Decoded {
    signs: [i32; 16],
    sizes: [i32; 16],
    exponents: [i32; 16],
}

/// Evaluates an expression that is compiled for each shape's own constants. Those for bytes leave the formats open.
macro_rules! with_shape {
    ($dot:expr, $shape:ident => $work:expr) => {
        with_shape!($dot, $shape => $work;
            OnesComplement F16 2 F32, OnesComplement Bf16 2 F32, OnesComplement F16 2 F16, OnesComplement Bf16 2 Bf16,
            Grouped F16 2 F32, Grouped Bf16 2 F32, Grouped F16 2 F16, Grouped Bf16 2 Bf16,
            Grouped F16 4 F32, Grouped Bf16 4 F32, Grouped F16 4 F16, Grouped Bf16 4 Bf16,
            Wide F16 4 F32, Wide Bf16 4 F32, Wide F16 8 F32, Wide Bf16 8 F32, Wide Xf32 4 F32;
            Grouped 4, Grouped 8, Wide 16
        )
    };
    ($dot:expr, $shape:ident => $work:expr;
     $($adder:ident $factor:ident $count:literal $result:ident),*; $($for_bytes:ident $bytes:literal),*) => {
        match ($dot.adder, $dot.factors[0], $dot.count, $dot.result) {
            $((Adder::$adder, Factor::$factor, $count, FloatFormat::$result) => {
                let (adder, result) = (Adder::$adder, FloatFormat::$result);
                let dot = Dot { adder, factors: [Factor::$factor; 2], count: $count, result, unconfirmed: None };
                let $shape = dot.shape();
                $work
            })*
            $((Adder::$for_bytes, _, $bytes, _) => {
                let dot = Dot { adder: Adder::$for_bytes, count: $bytes, result: FloatFormat::F32, ..$dot };
                let $shape = Shape { width: 8, ..dot.shape() };
                $work
            })*
            _ => unreachable!("the graph holds only steps that exist"),
        }
    };
}

impl Dot {
    /// The result in many lanes, from the dwords of `a` and `b`, the addend, and whether an f16 result saturates.
    #[doc(hidden)]
    #[inline(always)]
    pub fn in_lanes<const L: usize>(self, planes: &[&[u32; L]; 10], results: &mut [u32; L]) {
        let any_special = with_shape!(self, shape => shape.in_lanes(planes, results));
        if any_special {
            self.mend(planes, results);
        }
    }

    #[cold]
    #[inline(never)]
    fn mend<const L: usize>(self, planes: &[&[u32; L]; 10], results: &mut [u32; L]) {
        let shape = self.shape();
        for (lane, result) in results.iter_mut().enumerate() {
            let sources = [0, 4].map(|first| [0, 1, 2, 3].map(|dword| planes[first + dword][lane]));
            *result = shape.not_finite(&sources, planes[8][lane]).unwrap_or(*result);
        }
    }

    /// Runs the tiles in order, on rows of `a` and of `b`. `room` is only worked in.
    #[doc(hidden)]
    #[inline(always)]
    pub fn in_tiles(
        self,
        tiles: &[Tile],
        sources: [&[Row]; 2],
        sums: &mut [Row],
        saturate: u32,
        room: &mut [Vec<Decoded>; 2],
    ) {
        let (shape, [of_a, of_b]) = (self.shape(), room);
        let has_special = shape.decode(0, sources[0], of_a) | shape.decode(1, sources[1], of_b);
        with_shape!(self, shape => for tile in tiles {
            let sum = &mut sums[usize::from(tile.sum)];
            let addends = *sum;
            if shape.in_tile(tile, [of_a, of_b], sum, saturate) | has_special {
                self.mend_tile(tile, sources, addends, sum);
            }
        })
    }

    #[cold]
    #[inline(never)]
    fn mend_tile(self, tile: &Tile, [a, b]: [&[Row]; 2], addends: Row, results: &mut Row) {
        let [a0, a1, a2, a3] = &tile.a.map(|place| [a.as_flattened()[usize::from(place)]; 16]);
        let [b0, b1, b2, b3] = tile.b.map(|row| &b[usize::from(row)]);
        self.mend(&[a0, a1, a2, a3, b0, b1, b2, b3, &addends, &[0; 16]], results);
    }
}

impl Shape {
    /// Two loops, since the second works on binary64 and so on half as many lanes at a time. Tells whether `align` has
    /// found a term that may not be finite. A call that is not inlined would hide the shape's constants from the compiler.
    #[inline(always)]
    fn align_and_round<const L: usize>(
        self,
        align: impl Fn(usize) -> (Aligned, bool),
        saturate: &[u32; L],
        results: &mut [u32; L],
    ) -> bool {
        let ([mut sum, mut top, mut addend, mut addend_top], mut any_special) = ([[0; L]; 4], 0u32);
        for lane in 0..L {
            let (aligned, special) = align(lane);
            Aligned { sum: sum[lane], top: top[lane], addend: addend[lane], addend_top: addend_top[lane] } = aligned;
            any_special |= u32::from(special);
        }
        for lane in 0..L {
            let aligned =
                Aligned { sum: sum[lane], top: top[lane], addend: addend[lane], addend_top: addend_top[lane] };
            results[lane] = self.round(aligned, saturate[lane]);
        }
        any_special != 0
    }

    /// Tells whether some lane may have a term that is not finite.
    #[inline(always)]
    fn in_lanes<const L: usize>(self, planes: &[&[u32; L]; 10], results: &mut [u32; L]) -> bool {
        let [a0, a1, a2, a3, b0, b1, b2, b3, c, saturate] = *planes;
        self.align_and_round(
            #[inline(always)]
            |lane| {
                let sources = [[a0[lane], a1[lane], a2[lane], a3[lane]], [b0[lane], b1[lane], b2[lane], b3[lane]]];
                self.align(&sources, c[lane])
            },
            saturate,
            results,
        )
    }

    /// Takes apart each element of each row, and tells whether any is a NaN or infinite. The sizes of `a` are shifted
    /// as a product needs, and a size has its sign already if the adder cuts signed terms.
    #[inline(always)]
    fn decode(self, source: usize, rows: &[Row], decoded: &mut Vec<Decoded>) -> bool {
        let (layout, each, mut ranks) = (self.factors[source], (32 / self.width) as usize, [0; 16]);
        let shift = if source == 0 { 24 - self.factors[0].fraction_bits - self.factors[1].fraction_bits } else { 0 };
        let applied = -i32::from(self.adder == Adder::Grouped);
        decoded.resize(decoded.len().max(rows.len() * each), Decoded::default());
        for (row, elements) in rows.iter().zip(decoded.chunks_exact_mut(each)) {
            for (index, terms) in (0..each as u32).zip(elements) {
                let row = *row;
                for lane in 0..16 {
                    let code = self.field(row[lane], index);
                    let Term { sign, size, exponent } = layout.term(code);
                    ranks[lane] = layout.rank(code).max(ranks[lane]);
                    (terms.signs[lane], terms.sizes[lane]) = (sign, signed(size << shift, sign & applied));
                    terms.exponents[lane] = if size == 0 { 2 * NO_TERM } else { exponent };
                }
            }
        }
        ranks.iter().any(|&rank| rank >= layout.limit)
    }

    /// Tells whether some lane may have a term that is not finite, apart from the factors.
    #[inline(always)]
    fn in_tile(self, tile: &Tile, [of_a, of_b]: [&[Decoded]; 2], sums: &mut Row, saturate: u32) -> bool {
        let (each, mut xs, mut ys) = (32 / self.width as usize, [Term::default(); 16], [&of_b[0]; 16]);
        unrolled(
            self.count,
            #[inline(always)]
            |index| {
                let (index, dword) = (index as usize, index as usize / each % 4);
                let (row, lane) = (usize::from(tile.a[dword]) / 16, usize::from(tile.a[dword]) % 16);
                let x = &of_a[row * each + index % each];
                xs[index] = Term { sign: x.signs[lane], size: x.sizes[lane], exponent: x.exponents[lane] };
                ys[index] = &of_b[usize::from(tile.b[dword]) * each + index % each];
            },
        );
        let addends = *sums;
        self.align_and_round(
            #[inline(always)]
            |lane| {
                self.align_products(
                    #[inline(always)]
                    |index| {
                        let (x, y) = (xs[index as usize], ys[index as usize]);
                        Term {
                            sign: if self.adder == Adder::Grouped { 0 } else { x.sign ^ y.signs[lane] },
                            size: x.size.wrapping_mul(y.sizes[lane]),
                            exponent: x.exponent + y.exponents[lane],
                        }
                    },
                    addends[lane],
                )
            },
            &[saturate; 16],
            sums,
        )
    }
}
