//! Finds the steps of matrix products among a block's operations, and gathers them into batches of [`Tiles`].
//!
//! Nothing here knows an instruction. In the IR of a matrix product, each lane fetches its factors from other lanes.
//! A step is gathered if every 16 lanes fetch the same `a`, and its shuffles are then no longer needed.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Op, Tile};

use super::emit::{Emitter, Pending, Plane};
use super::program::{Kind, Pattern, Slot, Step, Wide, WideKind};
use super::tiles::{Product, Tiles};

/// A batch has about so many rows of sums, and of factors that are taken apart, so that it stays in the host's cache.
const MAX_SUMS: usize = 128;
const MAX_ROWS: usize = 64;

/// A plane, and for each 16 lanes the first lane of it that they read.
type Fetch = (Plane, Vec<usize>);

/// One step in every lane.
struct Candidate {
    product: Product,
    /// For each dword of `a` and of `b`.
    factors: [Vec<Fetch>; 2],
    addend: Plane,
    result: Plane,
}

/// Steps that each add to the result of the one before.
struct Chain {
    addend: Plane,
    result: Plane,
    length: usize,
}

#[derive(Default)]
struct Batch {
    product: Option<Product>,
    rows: [Vec<(Plane, usize)>; 2],
    chains: Vec<Chain>,
    /// Each with its place in its chain.
    tiles: Vec<(usize, Tile)>,
}

impl Batch {
    fn chain_that_gives(&self, plane: Plane) -> Option<usize> {
        self.chains.iter().rposition(|chain| chain.result == plane)
    }

    /// `is_sole_user` says that nothing else needs the step's addend.
    fn can_take(&self, step: &Candidate, is_sole_user: bool, each: usize) -> bool {
        let most_rows = if step.product == Product::Fused { 4 * MAX_ROWS } else { MAX_ROWS };
        let has_room = match self.chain_that_gives(step.addend) {
            Some(chain) => is_sole_user && (chain + 1 == self.chains.len() || self.row_count() < most_rows),
            None => self.chains.len() * each < MAX_SUMS && self.row_count() <= most_rows,
        };
        let is_ready = step.factors.iter().flatten().all(|&(plane, _)| self.chain_that_gives(plane).is_none());
        self.product == Some(step.product) && has_room && is_ready && self.row_count() < 2 * most_rows
    }

    fn row_count(&self) -> usize {
        self.rows[0].len() + self.rows[1].len()
    }

    fn row(&mut self, source: usize, row: (Plane, usize)) -> usize {
        let rows = &mut self.rows[source];
        rows.iter().rposition(|&known| known == row).unwrap_or_else(|| {
            rows.push(row);
            rows.len() - 1
        })
    }

    fn take(&mut self, Candidate { product, factors: [a, b], addend, result }: Candidate, each: usize) {
        let number = self.chain_that_gives(addend).unwrap_or_else(|| {
            self.chains.push(Chain { addend, result, length: 0 });
            self.chains.len() - 1
        });
        for group in 0..each {
            let mut tile = Tile { a: [0; 4], b: [0; 4], sum: (number * each + group) as u16 };
            for (dword, ((x, x_lanes), (y, y_lanes))) in a.iter().zip(&b).enumerate() {
                tile.a[dword] = (self.row(0, (*x, x_lanes[group] / 16)) * 16 + x_lanes[group] % 16) as u16;
                tile.b[dword] = self.row(1, (*y, y_lanes[group] / 16)) as u16;
            }
            self.tiles.push((self.chains[number].length, tile));
        }
        let chain = &mut self.chains[number];
        (self.product, chain.result, chain.length) = (Some(product), result, chain.length + 1);
    }

    /// Emits its operation, if it has any steps, and starts afresh.
    fn flush(&mut self, e: &mut Emitter) {
        let Batch { product: Some(product), rows, chains, mut tiles } = std::mem::take(self) else { return };
        // Steps that do not wait for each other come together, for the host to overlap them.
        tiles.sort_by_key(|&(place, _)| place);
        let [(a, a_rows), (b, b_rows)] = rows.map(|rows| rows.into_iter().unzip());
        let (addends, results) = chains.iter().map(|chain| (chain.addend, chain.result)).unzip();
        let tiles = Tiles { product, rows: [a_rows, b_rows], tiles: tiles.into_iter().map(|(_, tile)| tile).collect() };
        e.wides.push(Wide { kind: WideKind::Tiles(Arc::new(tiles)), args: vec![a, b, addends], results });
        e.repeat(Pending { kind: Kind::Wide, args: [None; 4], extra: e.wides.len() as u32 - 1, per_lane: true }, None);
    }
}

/// The planes that are another one's lanes in a known order.
struct Shuffles {
    known: FxHashMap<Plane, (Plane, Pattern)>,
    lanes: usize,
}

impl Shuffles {
    /// Where a plane comes from, if each 16 lanes read lanes that are `step` apart, from one row.
    fn fetch(&self, plane: Plane, step: usize) -> Option<Fetch> {
        let (source, pattern) = self.known.get(&plane)?;
        let first = |group: &[u32]| {
            let first = group[0] as usize % self.lanes;
            let is_even = group.iter().enumerate().all(|(lane, &it)| it as usize % self.lanes == first + lane * step);
            (is_even && first % 16 + 15 * step < 16).then_some(first)
        };
        Some((*source, pattern.chunks(16).map(first).collect::<Option<_>>()?))
    }

    fn candidate(&self, e: &Emitter, (pending, result): (Pending, Option<Plane>)) -> Option<Candidate> {
        let (product, a, b, addend, result) = match (pending.kind, &pending.args) {
            (Kind::Fma, [a, b, addend, _]) => (Product::Fused, a.as_slice(), b.as_slice(), (*addend)?, result?),
            (Kind::Wide, _) => {
                let Wide { kind, args, results } = &e.wides[pending.extra as usize];
                let &WideKind::Primitive(Step { op: Op::Dot(dot), .. }) = kind else { return None };
                (Product::Dot(dot, e.as_constant(args[3][0])?), &args[0][..], &args[1][..], args[2][0], results[0])
            }
            _ => return None,
        };
        let a = a.iter().map(|&plane| self.fetch(plane, 0)).collect::<Option<_>>()?;
        let own = |plane| (plane, (0..self.lanes).step_by(16).collect());
        let b = b.iter().map(|&plane| self.fetch(plane, 1).unwrap_or_else(|| own(plane))).collect();
        Some(Candidate { product, factors: [a, b], addend, result })
    }
}

impl Emitter {
    /// `results` has the planes that are needed when the block ends.
    pub(super) fn gather_products(&mut self, lanes: u32, results: &[(Plane, Slot)]) {
        let shuffle = |&(pending, result): &(Pending, Option<Plane>)| match pending {
            Pending { kind: Kind::Shuffle, args: [source, lanes, ..], .. } => {
                Some((result?, (source?, self.as_pattern(lanes?)?.clone())))
            }
            _ => None,
        };
        let shuffles = Shuffles { known: self.operations.iter().filter_map(shuffle).collect(), lanes: lanes as usize };
        if shuffles.known.is_empty() {
            return;
        }
        let (mut uses, mut batch, each) = (vec![0u32; self.planes.len()], Batch::default(), lanes as usize / 16);
        let inputs = self.operations.iter().flat_map(|(pending, _)| self.inputs(pending));
        inputs.chain(results.iter().map(|&(plane, _)| plane)).for_each(|plane| uses[plane.0 as usize] += 1);
        for (pending, result) in self.start_again() {
            if let Some(step) = shuffles.candidate(self, (pending, result)) {
                if !batch.can_take(&step, uses[step.addend.0 as usize] == 1, each) {
                    batch.flush(self);
                }
                batch.take(step, each);
            } else {
                if self.inputs(&pending).any(|plane| batch.chain_that_gives(plane).is_some()) {
                    batch.flush(self);
                }
                self.repeat(pending, result);
            }
        }
        batch.flush(self);
    }
}
