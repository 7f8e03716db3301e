//! Turns the constants of a proved rewrite into symbols.
//!
//! The right side's constants become the formulas for which the rewrite holds on the most other constants. The learner
//! then says on which. A constant that cannot vary stays a number.

use std::collections::BTreeSet;
use std::time::Instant;

use rustc_hash::FxHashSet;
use waveproof_prover::{Generator, Plan, Verdict};
use waveproof_semantics::ir::{Type, Value};
use waveproof_semantics::isa::Instruction;
use waveproof_semantics::lift::Symbolic;

use super::Terms;
use super::formulas::{Formula, Formulas, SYMBOLS};
use super::slice::{Constant, Entry, Kind, Slice, constants};
use super::text::{Body, Expressions, Names};
use crate::cases::{Cases, LANES, Wanted};
use crate::infer::{Answer, Examples, Learner, Point, Role, Variable, numbers, reading};

/// How many choices of the constants, and how many inputs for each, formulas are ranked on and the best is judged on.
const RANKING: [usize; 2] = [8 * LANES, 12];
const JUDGING: [usize; 2] = [32 * LANES, 96];
/// The most formulas that are looked at for one constant, and the most combinations of them.
const MAX_FORMULAS: usize = 60;
const MAX_COMBINATIONS: usize = 250;
/// A constant is worth a symbol if the rewrite holds for this many values of it.
const LEAST_VALUES: usize = 3;
/// A constant up to this is likely to count bits.
const SMALL: u64 = 32;

/// A way to compute a constant of the right side, with its value for each sample. `None` keeps the number.
type Way<'a> = (Option<&'a Formula>, Vec<u64>);

pub(super) struct Generaliser<'a> {
    pub(super) slice: &'a Slice,
    pub(super) after: &'a [Instruction],
    pub(super) terms: Terms,
    pub(super) prove: &'a dyn Fn(&Body) -> Option<Verdict>,
    pub(super) deadline: Instant,
}

/// Both sides with some symbols, and with a leaf for each constant of the new instructions.
struct Trial<'a> {
    slice: &'a Slice,
    entry: Entry,
    symbols: Vec<Value>,
    plan: Plan,
    generator: Generator,
    /// It takes the leaves of the entry, the symbols, and then those constants.
    cases: Cases,
    inputs: Vec<Point>,
}

impl Generaliser<'_> {
    /// The rule with as many symbols as it was proved with, if that is any.
    pub(super) fn run(&self) -> Option<Body> {
        let mut free: Vec<u64> = Vec::new();
        for constant in constants(self.slice.target, &self.slice.code).iter().filter(|it| it.is_plain) {
            free.extend((!free.contains(&constant.bits) && free.len() < SYMBOLS.len()).then_some(constant.bits));
        }
        while !free.is_empty() && Instant::now() < self.deadline {
            match self.attempt(&free)? {
                Ok(body) => return Some(body),
                Err(symbol) => _ = free.remove(symbol),
            }
        }
        None
    }

    /// Tries symbols for these values. The inner error is the one to do without.
    fn attempt(&self, free: &Point) -> Option<Result<Body, usize>> {
        let (target, staying) = (self.slice.target, self.slice.staying().len());
        let [before, after] = [&self.slice.code[..], self.after].map(|code| constants(target, code));
        let (kept, holes): (Vec<Constant>, Vec<Constant>) =
            after.iter().filter(|it| it.is_plain).partition(|it| it.line < staying);
        let symbol = |side: usize| {
            move |it: &Constant| Some((side, *it, free.iter().position(|&bits| it.is_plain && bits == it.bits)?))
        };
        let symbolic = Vec::from_iter(before.iter().filter_map(symbol(0)).chain(kept.iter().filter_map(symbol(1))));

        let mut trial = Trial::new(self, free.len(), &symbolic, &holes)?;
        let formulas = Formulas::over(free.len());
        let values = formulas.at(free);
        let samples = trial.samples(free, formulas, &values)?;
        let ways = trial.best_ways(&samples, formulas, &values, &holes)?;
        let columns = Vec::from_iter(ways.iter().map(|way| &way.1[..]));
        let (mut examples, holding) = (Examples::default(), trial.holding(&samples, &columns, JUDGING[1]));
        for (index, sample) in samples.into_iter().enumerate() {
            let holds = holding[index / LANES] >> (index % LANES) & 1 != 0;
            (if holds { &mut examples.positive } else { &mut examples.negative }).push(sample);
        }
        let positives = examples.positive.clone();
        let narrowest = match narrowest(free, &positives)? {
            (symbol, ..LEAST_VALUES) => return Some(Err(symbol)),
            (symbol, _) => symbol,
        };

        let named = symbolic.iter().map(|&(side, it, symbol)| ((side, it.line, it.field), SYMBOLS[symbol].to_owned()));
        let computed =
            holes.iter().zip(&ways).filter_map(|(it, way)| Some(((1, it.line, it.field), way.0?.text.clone())));
        let body = Names::new(self.slice, self.after).body(self.terms, &Expressions::from_iter(named.chain(computed)));
        let (graph, nodes) = (&trial.entry.graph, &trial.plan.order);
        let variables = SYMBOLS
            .iter()
            .zip(&trial.symbols)
            .map(|(name, &leaf)| Variable::new(name, Role::Constant, 32, graph, leaf, nodes));
        let (variables, numbers) = (Vec::from_iter(variables), numbers(graph, nodes));
        let learner = Learner {
            variables: &variables,
            numbers: &numbers,
            alternatives: 1,
            seed: Some(free),
            deadline: self.deadline,
        };
        let condition =
            learner.weakest(examples, &mut |condition| match (self.prove)(&body.clone().assuming(condition)) {
                Some(Verdict::Proved(_)) => Answer::Proved,
                Some(Verdict::Refuted(it)) => {
                    Answer::Refuted(vec![variables.iter().map(|own| reading(&it.counterexample, &own.name)).collect()])
                }
                _ => Answer::Unknown,
            });
        let Some(condition) = condition else { return Some(Err(narrowest)) };
        // A symbol that the condition all but fixes is better written as its number.
        Some(match self::narrowest(free, &learner.satisfying(&condition, &positives)?)? {
            (symbol, ..LEAST_VALUES) => Err(symbol),
            _ => Ok(body.assuming(&condition)),
        })
    }
}

/// The symbol that has the fewest values at some points, with their count. A count of bits has only its small ones.
fn narrowest(free: &Point, points: &[Point]) -> Option<(usize, usize)> {
    let variety = |symbol: usize| {
        let all = points.iter().map(|point| point[symbol]);
        BTreeSet::from_iter(all.filter(|&bits| bits <= SMALL || free[symbol] > SMALL)).len()
    };
    (0..free.len()).rev().map(|symbol| (symbol, variety(symbol))).min_by_key(|it| it.1)
}

impl<'a> Trial<'a> {
    fn new(
        of: &Generaliser<'a>,
        count: usize,
        symbolic: &[(usize, Constant, usize)],
        holes: &[Constant],
    ) -> Option<Trial<'a>> {
        let mut entry = Entry::new(of.slice.target, of.terms.mode, &of.slice.inputs);
        let variables = Vec::from_iter((0..count + holes.len()).map(|_| entry.graph.var(Type::B32, false)));
        let holes = holes.iter().enumerate().map(|(index, &hole)| (1, hole, count + index));
        let all = Vec::from_iter(symbolic.iter().copied().chain(holes));
        let [before, after] = [(0, &of.slice.code[..]), (1, of.after)].map(|(side, code)| {
            let parts = all
                .iter()
                .filter(|it| it.0 == side)
                .map(|it| (it.1.line, Symbolic::Constant(it.1.field, variables[it.2])));
            entry.run(code, &Vec::from_iter(parts), &of.slice.results)
        });
        let g = &mut entry.graph;
        let is_equal = before?.into_iter().zip(after?).fold(g.truth(true), |all, (before, after)| {
            let same = g.eq(before, after);
            g.and(all, same)
        });
        let leaves = [&entry.leaves[..], &variables].concat();
        let cases = Cases::new(g, Wanted { inputs: &leaves, conditions: &[is_equal], ..Wanted::default() })?;
        let plan = Plan::new(g, [is_equal]);
        let mut generator = Generator::new(g, &plan, 1);
        let inputs = (0..JUDGING[1] + LANES).map(|index| of.slice.draw(&mut generator, index % 3 == 0)).collect();
        Some(Trial { slice: of.slice, entry, symbols: variables[..count].to_vec(), plan, generator, cases, inputs })
    }

    /// Other constants. Where one is a formula of the others, some samples keep it so, since chance rarely would.
    fn samples(&mut self, free: &Point, formulas: &Formulas, values: &[(&Formula, u64)]) -> Option<Vec<Point>> {
        let mut samples = vec![free.clone(); JUDGING[0]];
        for (index, sample) in samples.iter_mut().enumerate().skip(1) {
            let related = Vec::from_iter(sample.iter().map(|&bits| bits.into()));
            for (symbol, bits) in sample.iter_mut().enumerate() {
                let random = &mut self.generator.random;
                *bits = match random.u8(..8) {
                    _ if index % 3 == 0 && symbol != index / 3 % free.len() => *bits,
                    2.. if *bits <= SMALL && index % 5 > 0 => random.u64(..=SMALL + 1),
                    0 => (*bits as u32).rotate_left(random.u32(..32)).into(),
                    1 => 1 << random.u32(..32),
                    2 | 3 => (u32::MAX >> random.u32(..32) << random.u32(..32).saturating_sub(8)).into(),
                    _ => self.generator.value(32, &related) as u64,
                };
            }
        }
        let ties = (0..free.len()).flat_map(|symbol| {
            let others =
                values.iter().filter(move |(it, bits)| *bits == free[symbol] && !it.text.contains(SYMBOLS[symbol]));
            others.take(2).map(move |it| (symbol, it.0))
        });
        let (symbols, ties): (Vec<usize>, Vec<&Formula>) = ties.unzip();
        let columns = formulas.columns(&ties, &samples)?;
        for index in (1..samples.len()).step_by(4).filter(|_| !ties.is_empty()) {
            let tie = index / 4 % ties.len();
            samples[index][symbols[tie]] = columns[tie][index];
        }
        Some(samples)
    }

    /// The ways to compute the right side's constants that make the rewrite hold for the most samples.
    fn best_ways<'f>(
        &mut self,
        samples: &[Point],
        formulas: &Formulas,
        values: &[(&'f Formula, u64)],
        holes: &[Constant],
    ) -> Option<Vec<Way<'f>>> {
        let (some, mut all) = (&samples[..RANKING[0]], Vec::<Vec<Way<'f>>>::new());
        let each = (MAX_COMBINATIONS as f64).powf(1.0 / holes.len().max(1) as f64) as usize;
        for hole in holes {
            let fitting =
                Vec::from_iter(values.iter().filter(|it| it.1 == hole.bits).map(|it| it.0).take(MAX_FORMULAS));
            let (mut seen, columns) = (FxHashSet::default(), formulas.columns(&fitting, some)?);
            let ways =
                [(None, vec![hole.bits; some.len()])].into_iter().chain(fitting.into_iter().map(Some).zip(columns));
            all.push(ways.filter(|way| seen.insert(way.1.clone())).take(each).collect());
        }
        let combination = |mut number: usize| {
            Vec::from_iter(all.iter().map(|ways| {
                let way = &ways[number % ways.len()];
                number /= ways.len();
                way
            }))
        };
        let best = (0..all.iter().map(Vec::len).product()).rev().map(combination).max_by_key(|ways| {
            let columns = Vec::from_iter(ways.iter().map(|way| &way.1[..]));
            let count: u32 = self.holding(some, &columns, RANKING[1]).iter().map(|mask| mask.count_ones()).sum();
            count * 24u32.saturating_sub(ways.iter().filter_map(|way| way.0).map(|formula| formula.size).sum())
        })?;
        let whole = |(way, hole): (&Way<'f>, &Constant)| match way.0 {
            Some(formula) => Some((way.0, formulas.columns(&[formula], samples)?.pop()?)),
            None => Some((None, vec![hole.bits; samples.len()])),
        };
        best.into_iter().zip(holes).map(whole).collect()
    }

    /// The samples for which the sides agree on so many inputs, as masks.
    fn holding(&mut self, samples: &[Point], holes: &[&[u64]], tests: usize) -> Vec<u64> {
        let (leaves, symbols) = (self.entry.leaves.len(), self.symbols.len());
        let is_dword = |input| {
            self.slice
                .inputs
                .get(input)
                .is_some_and(|&run| matches!(self.slice.kind(run), Kind::Scalar(1) | Kind::Vector(1)))
        };
        let chunk = |(number, chunk): (usize, &[Point])| {
            (0..symbols).for_each(|symbol| self.cases.set(leaves + symbol, |lane| chunk[lane][symbol]));
            for (hole, column) in holes.iter().enumerate() {
                self.cases.set(leaves + symbols + hole, |lane| column[number * LANES + lane]);
            }
            let mut alive = u64::MAX;
            for test in 0..tests {
                for input in 0..leaves {
                    // A comparison with a constant turns at that constant.
                    match is_dword(input) && test % 4 == 3 && (test / 4 + input) % 4 < 3 {
                        true => self.cases.set(input, |lane| {
                            (chunk[lane][test / 16 % symbols] + test as u64 / 4 % 3).wrapping_sub(1)
                        }),
                        false => self.cases.set(input, |lane| self.inputs[test + lane][input]),
                    }
                }
                self.cases.run();
                alive &= self.cases.holds(0);
                if alive == 0 {
                    break;
                }
            }
            alive
        };
        samples.chunks(LANES).enumerate().map(chunk).collect()
    }
}
