//! Looks for an input that meets the assumptions and on which the sides differ.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::time::Instant;

use waveproof_concrete_exec::fast::Function;
use waveproof_semantics::Gap;
use waveproof_semantics::ir::{Graph, Op, Reg, Value, mask};
use waveproof_smt::{Collisions, Model};

use super::evaluate::Values;
use super::{Generator, Plan, Random, Sample};
use crate::goal::Goal;

/// How many choices of the unspecified values a difference must survive.
const OPEN_TRIALS: u64 = 12;
/// How many inputs a round of testing tries, however large the goal.
const LEAST_TRIALS: usize = 6;
/// How many values on the fast executor count as one of work. Primitives without a vector loop keep this low.
const FAST_SHARE: usize = 4;

/// An input, and the first output and lane that differ on it.
#[derive(Clone, Debug)]
pub(crate) struct Difference {
    pub(crate) sample: Sample,
    pub(crate) output: usize,
    pub(crate) lane: u32,
}

pub(crate) struct Search<'a> {
    pub(super) goal: &'a Goal,
    pub(crate) plan: Plan,
    assumed: Plan,
    generator: Generator,
    /// The outputs on the fast executor, unless they depend on memory.
    compiled: OnceCell<Option<Function>>,
    trials: usize,
    /// The work that went into meeting the assumptions, since it was last counted.
    mending: usize,
    /// An input that meets the assumptions.
    pub(crate) admissible: Option<Sample>,
    /// Whether the sides were seen to differ for some choices of what the manuals leave open.
    pub(crate) differs_when_open: bool,
    /// The doubts and forbidden forms behind those choices.
    pub(crate) gaps: BTreeSet<Gap>,
}

impl<'a> Search<'a> {
    pub(crate) fn new(goal: &'a Goal) -> Self {
        let plan = Plan::new(&goal.graph, goal.roots().into_iter().chain(goal.assumptions.iter().copied()));
        let (assumed, generator) =
            (Plan::new(&goal.graph, goal.assumptions.iter().copied()), Generator::new(&goal.graph, &plan, 1));
        Search {
            goal,
            plan,
            assumed,
            generator,
            compiled: OnceCell::new(),
            trials: 0,
            mending: 0,
            admissible: None,
            differs_when_open: false,
            gaps: BTreeSet::new(),
        }
    }

    fn graph(&self) -> &'a Graph {
        &self.goal.graph
    }

    fn lanes(&self) -> std::ops::Range<u32> {
        0..self.graph().wave().lanes()
    }

    fn holds(&self, values: &Values, lane: u32) -> bool {
        self.goal.assumptions.iter().all(|&assumption| values.get(assumption, lane) == 1)
    }

    pub(crate) fn admits(&self, sample: &Sample) -> bool {
        let values = self.assumed.evaluate(self.graph(), sample);
        self.lanes().all(|lane| self.holds(&values, lane))
    }

    /// Gives the lanes that break an assumption the constrained values of lanes that do not.
    fn mend(&mut self, sample: &mut Sample) -> bool {
        let values = self.assumed.evaluate(self.graph(), sample);
        self.mending += 2 * values.work() + 300 + 8 * self.lanes().len() * self.assumed.leaves.len();
        let (good, bad): (Vec<u32>, Vec<u32>) = self.lanes().partition(|&lane| self.holds(&values, lane));
        if good.is_empty() || bad.is_empty() {
            return bad.is_empty();
        }
        for (&to, &from) in bad.iter().zip(good.iter().cycle()) {
            for leaf in &self.assumed.leaves {
                if let Some(values) = sample.leaves.get_mut(leaf).filter(|values| values.len() > 1) {
                    values[to as usize] = values[from as usize];
                }
            }
        }
        self.admits(sample)
    }

    /// The next input that meets the assumptions. If chance does not give one, it stays close to the last that did.
    pub(crate) fn next(&mut self) -> Option<Sample> {
        self.trials += 1;
        let mut sample = self.generator.sample(self.graph(), &self.plan.leaves, self.trials - 1);
        for attempt in 0..12 {
            if self.goal.assumptions.is_empty() || self.mend(&mut sample) {
                self.admissible = Some(sample.clone());
                return Some(sample);
            }
            let fresh = self.generator.sample(self.graph(), &self.assumed.leaves, self.trials + attempt);
            for (leaf, values) in fresh.leaves {
                let keep = attempt == 10 || attempt >= 4 && self.generator.random.u8(..4) != 0;
                let old = self.admissible.as_ref().filter(|_| keep).and_then(|old| old.leaves.get(&leaf));
                sample.leaves.insert(leaf, old.cloned().unwrap_or(values));
            }
        }
        None
    }

    /// Tries inputs until so many values have been computed, and a few in any case if there is time.
    pub(crate) fn run(&mut self, work: usize, deadline: Instant) -> Option<Difference> {
        let (mut spent, first) = (0, self.trials);
        while spent < work || self.trials < first + LEAST_TRIALS && Instant::now() < deadline {
            let sample = self.next();
            spent += 1 + std::mem::take(&mut self.mending);
            let Some(sample) = sample else { continue };
            spent += 300 + 4 * sample.leaves.values().map(Vec::len).sum::<usize>();
            if self.plainly_agrees(&sample) {
                spent += self.plan.order.len() * self.lanes().len() / FAST_SHARE;
                continue;
            }
            let values = self.plan.evaluate(self.graph(), &sample);
            spent += values.work();
            // Where races are ruled out, one of the racing lanes alone is an input that counts.
            let differs =
                |&lane: &u32| (0..self.goal.outputs.len()).any(|output| self.differing(&values, output, lane) != 0);
            let is_excluded = self.goal.collisions == Collisions::Absent && values.has_race();
            let found = match self.lanes().find(differs) {
                Some(lane) if is_excluded => self.try_sample(self.with_exec(&sample, 1 << lane)),
                _ => self.judge(sample, &values),
            };
            if found.is_some() {
                return found;
            }
        }
        None
    }

    /// Whether the fast executor can run this input, and finds the sides equal.
    fn plainly_agrees(&mut self, sample: &Sample) -> bool {
        let (goal, mut lanes) = (self.goal, self.lanes());
        self.compiled.get_or_init(|| Function::new(&goal.graph, &goal.roots()));
        let Some(Some(function)) = self.compiled.get_mut().filter(|_| sample.result_seed == 0) else { return false };
        for &leaf in &self.plan.leaves {
            let values = sample.leaves.get(&leaf).map_or(&[0][..], Vec::as_slice);
            function.set(leaf, |lane| values[lane as usize % values.len()]);
        }
        function.run();
        lanes.all(|lane| {
            let get = |value| function.get(value, lane);
            goal.outputs.iter().all(|output| get(output.enable) == 0 || get(output.bits[0]) == get(output.bits[1]))
        })
    }

    /// The difference that an input shows, if it is admissible and shows one.
    pub(crate) fn try_sample(&mut self, sample: Sample) -> Option<Difference> {
        let values = self.plan.evaluate(self.graph(), &sample);
        self.judge(sample, &values)
    }

    fn differing(&self, values: &Values, output: usize, lane: u32) -> u128 {
        let output = &self.goal.outputs[output];
        (values.get(output.bits[0], lane) ^ values.get(output.bits[1], lane)) * values.get(output.enable, lane)
    }

    pub(super) fn judge(&mut self, mut sample: Sample, values: &Values) -> Option<Difference> {
        let places = (0..self.goal.outputs.len()).flat_map(|output| self.lanes().map(move |lane| (output, lane)));
        let mut differences = places.filter(|&(output, lane)| self.differing(values, output, lane) != 0).peekable();
        differences.peek()?;
        if !self.lanes().all(|lane| self.holds(values, lane))
            || self.goal.collisions == Collisions::Absent && values.has_race()
        {
            return None;
        }
        let open: Vec<Value> = self
            .plan
            .leaves
            .iter()
            .copied()
            .filter(|&leaf| matches!(self.graph().node(leaf).op, Op::Unspecified { .. }))
            .collect();
        sample.leaves.retain(|leaf, _| !open.contains(leaf));
        let others: Vec<Values> = (0..if open.is_empty() { 0 } else { OPEN_TRIALS })
            .map(|trial| {
                let (mut other, mut random) = (sample.clone(), Random::with_seed(trial));
                let bits = |random: &mut Random| [0, u128::MAX, random.u128(..)][trial.min(2) as usize];
                other
                    .leaves
                    .extend(open.iter().map(|&leaf| (leaf, vec![bits(&mut random) & mask(self.graph().width(leaf))])));
                self.plan.evaluate(self.graph(), &other)
            })
            .collect();
        // A difference counts if some bit differs and is fixed on each side, or if the choices are only between
        // readings of the manuals and every reading differs.
        let only_choices = open.len() <= 2 && open.iter().all(|&leaf| self.graph().width(leaf) == 1);
        let survives = |&(output, lane): &(usize, u32)| {
            let first = self.goal.outputs[output].bits[0];
            let steady = |other: &Values| {
                self.differing(other, output, lane) & !(other.get(first, lane) ^ values.get(first, lane))
            };
            others.iter().fold(u128::MAX, |bits, other| bits & steady(other)) != 0
                || only_choices && others.iter().all(|other| self.differing(other, output, lane) != 0)
        };
        let Some((output, lane)) = differences.find(survives) else {
            self.blame(&sample, values, &open);
            self.differs_when_open = true;
            return None;
        };
        // From here on, the input is explicit.
        (sample.bytes, sample.results) = (values.read.clone(), values.results.clone());
        (sample.memory_seed, sample.result_seed) = (0, 0);
        Some(Difference { sample, output, lane })
    }

    /// Notes the gaps that decide whether the sides differ on an input: those for which other choices alone change
    /// that. If it takes several at once, all are noted. `values` has the choices with which the sides differ.
    fn blame(&mut self, sample: &Sample, values: &Values, open: &[Value]) {
        let graph = self.graph();
        let all: BTreeSet<Gap> = open.iter().filter_map(|&leaf| graph.gap(leaf)).collect();
        if !self.gaps.is_empty() {
            return;
        }
        let differences = |values: &Values| -> Vec<u128> {
            let places = (0..self.goal.outputs.len()).flat_map(|output| self.lanes().map(move |lane| (output, lane)));
            places.map(|(output, lane)| self.differing(values, output, lane)).collect()
        };
        let with = |gap: Gap, bits: u128| {
            let mut other = sample.clone();
            for &leaf in open {
                let lanes = if graph.node(leaf).per_lane { self.lanes() } else { 0..1 };
                let chosen = graph.gap(leaf) == Some(gap);
                let choice = |lane| if chosen { bits & mask(graph.width(leaf)) } else { values.get(leaf, lane) };
                other.leaves.insert(leaf, lanes.map(choice).collect());
            }
            differences(&self.plan.evaluate(graph, &other))
        };
        let seen = differences(values);
        let decides = |&gap: &Gap| [0, u128::MAX].into_iter().any(|bits| with(gap, bits) != seen);
        let deciding: BTreeSet<Gap> = all.iter().copied().filter(decides).collect();
        self.gaps = if deciding.is_empty() { all } else { deciding };
    }

    /// Inputs that a model suggests: itself, and itself with only the lane in question active.
    pub(crate) fn samples_of(&self, model: &Model) -> [Sample; 2] {
        let mut sample = self.admissible.clone().unwrap_or_default();
        for leaf in model.leaves().filter(|leaf| self.plan.leaves.contains(leaf)) {
            let lanes = if self.graph().node(leaf).per_lane { self.lanes() } else { 0..1 };
            sample.leaves.insert(leaf, lanes.map(|lane| model.value(leaf, lane)).collect());
        }
        (sample.memory_seed, sample.result_seed) = (0, 0);
        sample.bytes = model.bytes().map(|(space, lane, address, byte)| ((space, lane, address), byte)).collect();
        let calls = model.approximations().iter();
        sample.results = calls
            .map(|call| {
                ((call.function, call.format, call.args.iter().map(|&arg| arg as u64).collect()), call.result as u64)
            })
            .collect();
        let alone = self.with_exec(&sample, 1 << model.lane());
        [sample, alone]
    }

    pub(crate) fn with_exec(&self, sample: &Sample, exec: u64) -> Sample {
        let mut sample = sample.clone();
        for &leaf in &self.plan.leaves {
            match self.graph().node(leaf).op {
                Op::Input(Reg::EXEC_LO) => sample.leaves.insert(leaf, vec![u128::from(exec) & mask(32)]),
                Op::Input(Reg::EXEC_HI) => sample.leaves.insert(leaf, vec![u128::from(exec) >> 32]),
                _ => None,
            };
        }
        sample
    }
}
