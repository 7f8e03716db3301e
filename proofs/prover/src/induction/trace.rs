//! Takes both sides round their loops on a few inputs, by feeding what one round leaves into the next.

use std::ops::Range;

use waveproof_semantics::ir::{Graph, Op, Reg, Value};

use super::Pair;
use crate::goal::Goal;
use crate::outputs::{Output, Place};
use crate::schedule::MISFIT;
use crate::witness::{Plan, Sample, Search};

const INPUTS: usize = 48;
/// A loop is followed this far, and inputs are tried until it has this many rows.
const ROUNDS: u128 = 5;
const ROWS: usize = 40;
/// How many inputs a test of relations tries.
const TESTS: usize = 24;

struct Tracer<'a> {
    g: &'a Graph,
    pairs: &'a [Pair<'a>],
    /// For each loop, what its entry and the end of its round need.
    plans: Vec<[Plan; 2]>,
    rows: Vec<(usize, Sample)>,
}

/// Why an input was not followed to the end.
enum Stop {
    Long,
    Parted,
}

/// For each loop, inputs in which its variables have what they hold in some round.
pub(super) fn rows(mut goal: Goal, pairs: &[Pair<'_>]) -> Result<Vec<Vec<Sample>>, String> {
    let roots = |pair: &Pair<'_>, stage: usize| {
        let carried = pair.cuts.iter().flat_map(|cut| &cut.carried);
        Vec::from_iter(carried.flat_map(|it| [it.values[stage], it.counts[stage]]).chain(pair.arrives(stage)))
    };
    let always = goal.graph.truth(true);
    let output = |value: Value| Output { place: Place::Exit, whole: [value; 2], bits: [value; 2], enable: always };
    goal.outputs = pairs.iter().flat_map(|pair| [0, 1].map(|stage| roots(pair, stage))).flatten().map(output).collect();
    let (g, mut search, mut random) = (&goal.graph, Search::new(&goal), fastrand::Rng::with_seed(1));
    let plans = pairs.iter().map(|pair| [0, 1].map(|stage| Plan::new(g, roots(pair, stage)))).collect();
    let (mut tracer, mut all) = (Tracer { g, pairs, plans, rows: Vec::new() }, vec![Vec::new(); pairs.len()]);
    let (mut parted, mut kept) = (0, 0);
    for trial in 0..INPUTS {
        let Some(mut sample) = search.next() else { continue };
        // Small numbers end loops, which those after them and around them need.
        let small = shrunk(g, &sample, &mut random);
        sample = if trial % 3 != 0 && search.admits(&small) { small } else { sample };
        if matches!(tracer.follow(0..pairs.len(), &mut sample), Err(Stop::Parted)) {
            parted += 1;
            tracer.rows.clear();
        }
        kept += usize::from(!tracer.rows.is_empty());
        for (number, row) in tracer.rows.drain(..) {
            let rows: &mut Vec<Sample> = &mut all[number];
            rows.extend((rows.len() < ROWS + trial).then_some(row));
        }
        if trial >= INPUTS / 3 && all.iter().all(|rows| rows.len() >= ROWS) {
            break;
        }
    }
    // The sides may rightly part on an input on which a source is undefined.
    if 4 * parted > kept { Err(format!("{MISFIT}: they go round unequally often")) } else { Ok(all) }
}

fn shrunk(g: &Graph, sample: &Sample, random: &mut fastrand::Rng) -> Sample {
    let mut small = sample.clone();
    for (&leaf, values) in &mut small.leaves {
        if !matches!(g.node(leaf).op, Op::Input(Reg::EXEC_LO | Reg::EXEC_HI | Reg::Mode | Reg::Pc))
            && random.u8(..8) != 0
        {
            let limit = 1 << g.width(leaf).min(2);
            values
                .iter_mut()
                .for_each(|bits| *bits = random.u128(..=limit) & waveproof_semantics::ir::mask(g.width(leaf)));
        }
    }
    small
}

impl Tracer<'_> {
    /// Goes through the outermost of some loops, one after the other.
    fn follow(&mut self, mut numbers: Range<usize>, sample: &mut Sample) -> Result<(), Stop> {
        while let Some(number) = numbers.next() {
            let (pair, mut stage) = (&self.pairs[number], 0);
            let inner = number + 1..number + 1 + pair.cuts[0].inner;
            for round in 0.. {
                let values = self.plans[number][stage].evaluate(self.g, sample);
                match pair.arrives(stage).map(|arrives| values.get(arrives, 0)) {
                    [0, 0] => break,
                    [1, 1] if round == ROUNDS => return Err(Stop::Long),
                    [1, 1] => {}
                    _ => return Err(Stop::Parted),
                }
                for it in pair.cuts.iter().flat_map(|cut| &cut.carried) {
                    for (leaf, value) in [(it.head, it.values[stage]), (pair.counted[&it.head], it.counts[stage])] {
                        let lanes = if self.g.node(leaf).per_lane { self.g.wave().lanes() } else { 1 };
                        sample.leaves.insert(leaf, (0..lanes).map(|lane| values.get(value, lane)).collect());
                    }
                }
                sample.leaves.insert(pair.round, vec![round]);
                self.rows.push((number, sample.clone()));
                self.follow(inner.clone(), sample)?;
                stage = 1;
            }
            numbers.start = inner.end;
        }
        Ok(())
    }
}

/// The positions of the outputs that differ on one of a few inputs.
pub(super) fn refuted(goal: &Goal) -> Vec<usize> {
    let (mut search, lanes) = (Search::new(goal), goal.graph.wave().lanes());
    for trial in 0..if goal.outputs.is_empty() { 0 } else { TESTS } {
        let Some(mut sample) = search.next() else { continue };
        sample.forgets = trial % 2 == 1;
        let values = search.plan.evaluate(&goal.graph, &sample);
        let differs = |it: &Output, lane| {
            values.get(it.enable, lane) == 1 && values.get(it.bits[0], lane) != values.get(it.bits[1], lane)
        };
        let found = Vec::from_iter(
            (0..goal.outputs.len()).filter(|&at| (0..lanes).any(|lane| differs(&goal.outputs[at], lane))),
        );
        let is_admitted = goal.assumptions.iter().all(|&it| (0..lanes).all(|lane| values.get(it, lane) == 1));
        if !found.is_empty()
            && is_admitted
            && (goal.collisions != waveproof_smt::Collisions::Absent || !values.has_race())
        {
            return found;
        }
    }
    Vec::new()
}
