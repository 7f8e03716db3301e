//! Searches for the conjunction of atoms that holds for the most positive examples and for no negative one.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::Point;
use super::atoms::Atoms;
use crate::cases::{LANES, first_lanes};

/// How many conjunctions are carried on to the next length, and the greatest length.
const BEAM: usize = 8;
const MAX_ATOMS: usize = 6;

/// What one unit of a conjunction's size is worth, as shares of the positives.
#[derive(Clone, Copy)]
pub(super) struct Prices {
    /// Of those that a conjunction holds for, when it is compared with another.
    pub(super) size: f64,
    /// Of all, for it to be taken at all: without an atom on inputs, and with one.
    pub(super) worth: [f64; 2],
}

/// A set of examples, with a bit for each.
pub(super) type Set = Vec<u64>;

pub(super) fn count(set: &[u64]) -> u32 {
    set.iter().map(|word| word.count_ones()).sum()
}

fn count_common(a: &[u64], b: &[u64]) -> u32 {
    a.iter().zip(b).filter(|(a, _)| **a != 0).map(|(a, b)| (a & b).count_ones()).sum()
}

fn intersect(a: &mut [u64], b: &[u64]) {
    a.iter_mut().zip(b).for_each(|(a, b)| *a &= b);
}

/// The positive and the negative examples for which something holds.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Cover {
    positive: Set,
    negative: Set,
}

/// Which atoms hold for which examples.
pub(super) struct Table {
    all: Cover,
    atoms: Vec<Cover>,
    /// The atoms that may be used, the simplest first.
    usable: Vec<usize>,
}

impl Table {
    /// With a seed, only the atoms that hold for it are used.
    pub(super) fn new(atoms: &mut Atoms, positives: &[Point], seed: Option<&Point>) -> Table {
        let mut usable = Vec::from_iter(0..atoms.all.len());
        if let Some(seed) = seed {
            let holds = Vec::from_iter(atoms.masks(std::slice::from_ref(seed)));
            usable.retain(|&atom| holds[atom] != 0);
        }
        usable.sort_by_key(|&atom| (atoms.all[atom].size, atoms.all[atom].is_on_inputs));
        let mut table = Table { all: Cover::default(), atoms: vec![Cover::default(); atoms.all.len()], usable };
        table.add(atoms, positives, |cover| &mut cover.positive);
        table
    }

    fn add(&mut self, atoms: &mut Atoms, points: &[Point], set: fn(&mut Cover) -> &mut Set) {
        for chunk in points.chunks(LANES) {
            set(&mut self.all).push(first_lanes(chunk.len()));
            self.atoms.iter_mut().zip(atoms.masks(chunk)).for_each(|(cover, mask)| set(cover).push(mask));
        }
    }

    pub(super) fn add_negatives(&mut self, atoms: &mut Atoms, points: &[Point]) {
        self.add(atoms, points, |cover| &mut cover.negative);
    }

    pub(super) fn positives(&self) -> Set {
        self.all.positive.clone()
    }

    fn cover(&self, among: &Set, atoms: &[usize]) -> Cover {
        let mut cover = Cover { positive: among.clone(), negative: self.all.negative.clone() };
        for &atom in atoms {
            intersect(&mut cover.positive, &self.atoms[atom].positive);
            intersect(&mut cover.negative, &self.atoms[atom].negative);
        }
        cover
    }

    /// The positives for which none of some alternatives holds.
    pub(super) fn uncovered(&self, alternatives: &[Vec<usize>]) -> Set {
        alternatives.iter().fold(self.positives(), |left, atoms| {
            left.iter().zip(self.cover(&left, atoms).positive).map(|(left, covered)| left & !covered).collect()
        })
    }

    /// Drops the earlier alternatives that the others make needless.
    pub(super) fn without_redundant(&self, mut alternatives: Vec<Vec<usize>>) -> Vec<Vec<usize>> {
        for index in (0..alternatives.len() - 1).rev() {
            let others = [&alternatives[..index], &alternatives[index + 1..]].concat();
            if self.uncovered(&others) == self.uncovered(&alternatives) {
                alternatives = others;
            }
        }
        alternatives
    }

    /// The best conjunction for the positives in `wanted`.
    pub(super) fn best(
        &self,
        atoms: &Atoms,
        wanted: &Set,
        banned: &BTreeSet<usize>,
        prices: Prices,
    ) -> Option<Vec<usize>> {
        let least = prices.worth.map(|share| share * f64::from(count(&self.all.positive)));
        let mut seen = FxHashSet::default();
        let is_useful = |&atom: &usize| {
            let cover = &self.atoms[atom];
            let least = least[usize::from(atoms.all[atom].is_on_inputs)] * f64::from(atoms.all[atom].size);
            let is_enough = f64::from(count_common(wanted, &cover.positive)) > least;
            // An atom that is just like a banned one is out too.
            is_enough && cover.negative != self.all.negative && seen.insert(cover) && !banned.contains(&atom)
        };
        let useful = self.usable.iter().copied().filter(is_useful).collect();
        let price = prices.size;
        let mut search = Search { table: self, atoms, wanted, useful, least, price, best: None };
        search.run();
        search.best.map(|(_, atoms)| atoms)
    }
}

struct Search<'a> {
    table: &'a Table,
    atoms: &'a Atoms,
    wanted: &'a Set,
    useful: Vec<usize>,
    /// The fewest positives for each unit of size.
    least: [f64; 2],
    price: f64,
    /// The best conjunction without a negative so far, with its score.
    best: Option<(f64, Vec<usize>)>,
}

/// A conjunction that still has negatives, and how many examples of each kind.
struct Partial {
    atoms: Vec<usize>,
    positive: u32,
    negative: u32,
}

impl Search<'_> {
    /// The score of a conjunction that holds for so many positives, if that is better than the best.
    fn score(&self, atoms: &[usize], positive: u32) -> Option<f64> {
        let is_on_inputs = atoms.iter().any(|&atom| self.atoms.all[atom].is_on_inputs);
        let (size, positive) = (f64::from(self.atoms.size(atoms) + u32::from(is_on_inputs)), f64::from(positive));
        let (score, least) = (positive / (1.0 + self.price * size), self.least[usize::from(is_on_inputs)] * size);
        (positive > least && self.best.as_ref().is_none_or(|best| score > best.0)).then_some(score)
    }

    /// Tries each atom after these. It keeps a result that is complete, and gives the others that could become better.
    fn extend(&mut self, start: &[usize]) -> Vec<Partial> {
        let (cover, mut longer) = (self.table.cover(self.wanted, start), Vec::new());
        let (mut atoms, negatives) = (start.to_vec(), count(&cover.negative));
        if negatives == 0 {
            if let Some(score) = self.score(start, count(&cover.positive)) {
                self.best = Some((score, atoms));
            }
            return longer;
        }
        for &atom in &self.useful {
            atoms.truncate(start.len());
            atoms.push(atom);
            let positive = count_common(&cover.positive, &self.table.atoms[atom].positive);
            let Some(score) = self.score(&atoms, positive) else { continue };
            match count_common(&cover.negative, &self.table.atoms[atom].negative) {
                0 => self.best = Some((score, atoms.clone())),
                negative if negative < negatives => longer.push(Partial { atoms: atoms.clone(), positive, negative }),
                _ => {}
            }
        }
        longer
    }

    fn run(&mut self) {
        let all = [self.wanted, &self.table.all.negative].map(|set| f64::from(count(set)));
        let purity = |[positive, negative]: [f64; 2]| (positive / (positive + negative)).ln();
        let mut beam = vec![Vec::new()];
        for _ in 0..MAX_ATOMS {
            let mut longer = Vec::from_iter(beam.iter().flat_map(|start| self.extend(start)));
            longer.retain(|partial| self.score(&partial.atoms, partial.positive).is_some());
            beam.clear();
            let mut seen = FxHashSet::default();
            // Half of the beam goes by information gain. That prefers strong atoms, so the other half is chosen as if
            // losing a positive were far worse than keeping a negative.
            for caution in [1, 12] {
                let gain = |it: &Partial| {
                    let counts = [it.positive, it.negative].map(f64::from);
                    let gain = (counts[0] / all[0]).powi(caution) * (purity(counts) - purity(all));
                    gain * (1.0 - 0.01 * f64::from(self.atoms.size(&it.atoms)))
                };
                let mut ranked = Vec::from_iter(longer.iter().map(|it| (gain(it), it)));
                ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
                let new = ranked.into_iter().filter(|(_, it)| seen.insert((it.positive, it.negative)));
                beam.extend(new.take(BEAM / 2).map(|(_, it)| it.atoms.clone()));
            }
        }
        // An early atom may be stronger than the later ones leave a need for. So each, and each two, make way for one.
        while let Some((_, atoms)) = self.best.clone() {
            for (a, b) in (0..atoms.len()).flat_map(|a| (a..atoms.len()).map(move |b| (a, b))) {
                self.extend(&Vec::from_iter((0..atoms.len()).filter(|&at| at != a && at != b).map(|at| atoms[at])));
            }
            if self.best.as_ref().is_some_and(|best| best.1 == atoms) {
                break;
            }
        }
    }
}
