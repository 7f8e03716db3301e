//! Runs a batch of steps of matrix products, each on 16 lanes that share one factor.

use waveproof_semantics::ir::{Decoded, Dot, Op, Row, Tile};

use super::arena::Arena;
use super::program::{F32, Slot, Wide};
use super::singles::real;

/// What each step of a batch computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Product {
    /// With whether the result saturates.
    Dot(Dot, u32),
    /// A fused multiply-add of binary32.
    Fused,
}

/// Its operation's arguments are the planes of `a`, those of `b`, and the addend that each result starts from.
#[derive(Debug)]
pub(super) struct Tiles {
    pub(super) product: Product,
    /// For `a` and for `b`: which 16 lanes of each of its planes are meant.
    pub(super) rows: [Vec<usize>; 2],
    pub(super) tiles: Vec<Tile>,
}

/// The rows of `a`, of `b` and of the sums, and the terms of the first two.
#[derive(Default)]
pub(super) struct Workspace {
    rows: [Vec<Row>; 3],
    decoded: [Vec<Decoded>; 2],
}

impl Tiles {
    /// Roughly how many nanoseconds it takes.
    pub(super) fn weight(&self) -> u32 {
        self.tiles.len() as u32 * if let Product::Dot(dot, _) = self.product { 4 * u32::from(dot.count) } else { 1 }
    }

    #[inline(always)]
    pub(super) fn run(&self, wide: &Wide<Slot>, arena: &mut Arena) {
        let (mut workspace, each) = (std::mem::take(&mut arena.workspace), arena.lanes as usize / 16);
        let Workspace { rows, decoded } = &mut workspace;
        for ((copies, slots), meant) in rows.iter_mut().zip(&wide.args).zip(&self.rows) {
            copies.resize(meant.len(), [0; 16]);
            for ((copy, &slot), &row) in copies.iter_mut().zip(slots).zip(meant) {
                *copy = arena.row(slot, row);
            }
        }
        let [a, b, sums] = rows;
        sums.resize(wide.results.len() * each, [0; 16]);
        for (copies, &slot) in sums.chunks_exact_mut(each).zip(&wide.args[2]) {
            for (row, copy) in copies.iter_mut().enumerate() {
                *copy = arena.row(slot, row);
            }
        }
        match self.product {
            Product::Dot(dot, saturate) => dot.in_tiles(&self.tiles, [a, b], sums, saturate, decoded),
            Product::Fused if self.fused(a.as_flattened(), b, sums) => {}
            Product::Fused => self.mend(a.as_flattened(), b, sums, &wide.args[2], arena),
        }
        for (rows, &slot) in sums.chunks_exact(each).zip(&wide.results) {
            for (to, from) in arena.dwords_mut(slot).as_chunks_mut().0.iter_mut().zip(rows) {
                *to = *from;
            }
        }
        arena.workspace = workspace;
    }

    /// Tells whether no result is a NaN.
    #[inline(always)]
    fn fused(&self, a: &[u32], b: &[Row], sums: &mut [Row]) -> bool {
        for tile in &self.tiles {
            let (x, ys) = (real(a[usize::from(tile.a[0])]), b[usize::from(tile.b[0])]);
            let sums = &mut sums[usize::from(tile.sum)];
            for lane in 0..16 {
                sums[lane] = x.mul_add(real(ys[lane]), real(sums[lane])).to_bits();
            }
        }
        !sums.as_flattened().iter().fold(false, |any, &sum| any | real(sum).is_nan())
    }

    /// The host's choice of NaN is not the IR's, so the lanes that have ended with one are done again in software.
    #[cold]
    #[inline(never)]
    fn mend(&self, a: &[u32], b: &[Row], sums: &mut [Row], addends: &[Slot], arena: &Arena) {
        let each = arena.lanes as usize / 16;
        let mut again: Vec<Row> = (0..sums.len()).map(|row| arena.row(addends[row / each], row % each)).collect();
        for tile in &self.tiles {
            let [x, y, sum] = [tile.a[0], tile.b[0], tile.sum].map(usize::from);
            for lane in (0..16).filter(|&lane| real(sums[sum][lane]).is_nan()) {
                let args = [a[x], b[y][lane], again[sum][lane], 0].map(u128::from);
                again[sum][lane] = Op::Fma.evaluate(F32, F32, &args) as u32;
            }
        }
        let lanes = sums.as_flattened_mut().iter_mut().zip(again.as_flattened());
        lanes.filter(|(sum, _)| real(**sum).is_nan()).for_each(|(sum, &again)| *sum = again);
    }
}
