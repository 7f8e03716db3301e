//! Learns a short and weak condition under which a rewrite holds, from examples and from the prover's counterexamples.
//!
//! ```text
//!  variables ── atoms ──► conjunction: the most positives, no negative ──► prover ─┬─► proved: keep it, and add another
//!                              ▲                                                   │
//!                              └────────────────── refuted: more negatives ◄───────┘
//! ```
//!
//! This follows Alive-Infer (Menendez and Nagarakatte, PLDI 2017). Only what the prover accepts is ever returned.

mod atoms;
mod conjunction;
mod variable;

use std::collections::BTreeSet;
use std::time::Instant;

use waveproof_prover::Counterexample;
use waveproof_semantics::WaveSize;
use waveproof_semantics::ir::{Graph, Type};

use self::atoms::Atoms;
use self::conjunction::{Prices, Table, count};
pub(crate) use self::variable::{Role, Variable, numbers, parse};

/// A value for each variable.
pub(crate) type Point = Vec<u64>;

/// How many examples of each kind the search for a conjunction starts with.
const TRAINING: usize = 2048;
/// How often one conjunction is learnt again, and how often that is because the prover could not decide it.
const MAX_ROUNDS: usize = 24;
const MAX_UNDECIDED: usize = 2;
/// What is looked for first, if there may be alternatives: the plain case, and at best one about constants alone.
const PLAIN: [Prices; 2] =
    [Prices { size: 0.08, worth: [0.02, f64::INFINITY] }, Prices { size: 0.05, worth: [0.0; 2] }];
/// The corners that are added to it. Nearly any rewrite holds for a few odd inputs, so those must gain more.
const FURTHER: Prices = Prices { size: 0.01, worth: [0.005, 0.012] };
/// A conjunction that has no alternative.
const ONLY: Prices = Prices { size: 0.02, worth: [0.0; 2] };
/// The size of a condition that takes no further alternative.
const MAX_SIZE: u32 = 26;

/// Where a rewrite was seen to hold, and to fail.
#[derive(Default)]
pub(crate) struct Examples {
    pub(crate) positive: Vec<Point>,
    pub(crate) negative: Vec<Point>,
}

/// What the prover says of a condition.
pub(crate) enum Answer {
    Proved,
    /// The counterexample, and other negatives near it.
    Refuted(Vec<Point>),
    Unknown,
}

pub(crate) struct Learner<'a> {
    pub(crate) variables: &'a [Variable],
    /// Numbers that the rewrite has in it, which may be bounds.
    pub(crate) numbers: &'a [u64],
    /// How many conjunctions `||` may join.
    pub(crate) alternatives: usize,
    /// A point for which the condition must hold.
    pub(crate) seed: Option<&'a Point>,
    pub(crate) deadline: Instant,
}

/// The value that a counterexample has for a register or a constant. What it does not list is 0.
pub(crate) fn reading(example: &Counterexample, name: &str) -> u64 {
    let found = example.inputs.iter().find(|input| input.name == name);
    found.and_then(|input| u64::from_str_radix(input.value.trim_start_matches("0x"), 16).ok()).unwrap_or(0)
}

impl Learner<'_> {
    /// The points at which a condition that [`Learner::weakest`] gave holds.
    pub(crate) fn satisfying(&self, condition: &str, points: &[Point]) -> Option<Vec<Point>> {
        let mut graph = Graph::new(WaveSize::W64);
        let leaves = Vec::from_iter(self.variables.iter().map(|it| graph.var(Type::bits(it.width), true)));
        let names = Vec::from_iter(self.variables.iter().map(|it| it.name.as_str()).zip(leaves.iter().copied()));
        let value = if condition.is_empty() { graph.truth(true) } else { parse(&mut graph, &names, condition)? };
        Some(atoms::satisfying(&graph, &leaves, value, points, usize::MAX))
    }

    /// The weakest condition that was found and that `prove` accepts. It is empty if none is needed.
    pub(crate) fn weakest(&self, mut examples: Examples, prove: &mut dyn FnMut(&str) -> Answer) -> Option<String> {
        let mut random = fastrand::Rng::with_seed(1);
        random.shuffle(&mut examples.positive);
        random.shuffle(&mut examples.negative);
        examples.positive.truncate(TRAINING);
        let mut atoms = Atoms::new(self.variables, self.numbers)?;
        let mut table = Table::new(&mut atoms, &examples.positive, self.seed);
        table.add_negatives(&mut atoms, &examples.negative[..examples.negative.len().min(TRAINING)]);
        let (mut chosen, mut uncovered) = (Vec::<Vec<usize>>::new(), table.positives());
        while chosen.len() < self.alternatives && atoms.size(&chosen.concat()) < MAX_SIZE && count(&uncovered) > 0 {
            // That a rewrite also holds where an input is 0 is no news.
            let pins = (0..atoms.all.len()).filter(|&atom| atoms.all[atom].is_pin && !chosen.is_empty());
            let (mut banned, mut undecided, mut found) = (BTreeSet::from_iter(pins), 0, None);
            for _ in (0..MAX_ROUNDS).take_while(|_| Instant::now() < self.deadline) {
                let prices = match chosen.is_empty() {
                    true if self.alternatives > 1 => &PLAIN[..],
                    true => &[ONLY],
                    false => &[FURTHER],
                };
                let Some(next) = prices.iter().find_map(|&it| table.best(&atoms, &uncovered, &banned, it)) else {
                    break;
                };
                let missed = atoms.satisfying(&next, &examples.negative, 64);
                if !missed.is_empty() {
                    table.add_negatives(&mut atoms, &missed);
                    continue;
                }
                let all = table.without_redundant([&chosen[..], std::slice::from_ref(&next)].concat());
                match prove(&atoms.text(&all)) {
                    Answer::Proved => found = Some(all),
                    // If the condition does not even hold there, the cause is nothing that the variables show.
                    Answer::Refuted(points) if !atoms.satisfying(&next, &points, 1).is_empty() => {
                        table.add_negatives(&mut atoms, &points[..points.len().min(256)]);
                        examples.negative.extend(points);
                        continue;
                    }
                    _ if chosen.is_empty() && undecided < MAX_UNDECIDED && !next.is_empty() => {
                        banned.extend(next.iter().copied().max_by_key(|&atom| atoms.size(&[atom])));
                        undecided += 1;
                        continue;
                    }
                    _ => {}
                }
                break;
            }
            let Some(all) = found else { break };
            (uncovered, chosen) = (table.uncovered(&all), all);
        }
        (!chosen.is_empty()).then(|| atoms.text(&chosen))
    }
}
