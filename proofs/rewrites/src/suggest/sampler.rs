//! Examples of where an instance of a rule holds and where it fails, found by running it.

use std::collections::BTreeSet;
use std::time::Instant;

use fastrand::Rng;
use rustc_hash::FxHashMap;
use waveproof_prover::{Counterexample, Generator, Side, Trial};
use waveproof_semantics::ir::{Op, Reg, Value, mask};
use waveproof_semantics::{Mode, Target};

use crate::cases::lanes_of;
use crate::infer::{Examples, Point, Role, Variable, numbers, reading};
use crate::rules::Instance;

/// How many choices of the constants are tried on the fast executor, and without it.
const GROUPS: [usize; 2] = [5000, 900];
/// How many examples of each kind one choice gives at most, and how often the same choice is made.
const PER_GROUP: usize = 8;
const MAX_REPEATS: usize = 6;
/// With fewer positives than this, they are so rare that inputs are inherited too.
const SCARCE: usize = 100;
/// Constants up to this count bits or bytes. Rules are often meant for those alone, few as they are.
const SMALL: u64 = 64;

/// A part of a variable: its leaf if the sides depend on it, its width, and its name in a counterexample.
type Piece = (Option<Value>, u32, String);

pub(super) struct Sampler {
    pub(super) variables: Vec<Variable>,
    pub(super) numbers: Vec<u64>,
    pieces: Vec<Vec<Piece>>,
    target: Target,
    trial: Trial,
    generator: Generator,
    random: Rng,
    /// Whether each lane of a run is an example of its own. Otherwise all lanes get the same inputs.
    has_lanes: bool,
    /// Whether inactive lanes agree whatever the inputs, so that they are no evidence.
    heeds_exec: bool,
}

/// The registers that a side reads before it writes them.
fn read_first(instance: &Instance) -> BTreeSet<Reg> {
    let (target, mut read) = (instance.comparison.target, BTreeSet::new());
    for side in [&instance.before, &instance.after] {
        let mut written = BTreeSet::new();
        for statement in side.statements() {
            let effects = waveproof_snapshots::semantics(target.arch()).effects(&statement.instruction, target.wave());
            read.extend(effects.reads().flat_map(|run| run.iter()).filter(|reg| !written.contains(reg)));
            written.extend(effects.writes().flat_map(|run| run.iter()));
        }
    }
    read
}

/// Everything that the sides depend on, the constants first.
fn variables(instance: &Instance, trial: &Trial) -> Vec<(Variable, Vec<Piece>)> {
    let (comparison, graph, plan) = (&instance.comparison, trial.graph(), trial.plan());
    let (arch, read, mut all) = (comparison.target.arch(), read_first(instance), Vec::new());
    let mut add = |name: &str, role, pieces: Vec<Piece>| {
        let Some(leaf) = pieces.iter().find_map(|piece| piece.0) else { return };
        let nodes = if pieces[0].0.is_some() { &plan.order[..] } else { &[] };
        all.push((Variable::new(name, role, pieces.iter().map(|piece| piece.1).sum(), graph, leaf, nodes), pieces));
    };
    for (name, value) in &comparison.variables {
        add(
            name,
            Role::Constant,
            vec![(plan.leaves.contains(value).then_some(*value), graph.width(*value), name.clone())],
        );
    }
    let name_of = |reg: Reg| comparison.register_names.get(&reg).cloned().unwrap_or_else(|| reg.name(arch));
    let leaf_of = |reg: Reg| plan.leaves.iter().copied().find(|&leaf| graph.node(leaf).op == Op::Input(reg));
    let named =
        instance.placeholders.iter().filter(|(_, run)| run.len() <= 2).map(|(name, run)| (name.clone(), run.clone()));
    let masks = ["exec", "vcc"].map(|name| (name.to_owned(), Reg::named(name, comparison.target).unwrap_or_default()));
    let others = plan.leaves.iter().filter_map(|&leaf| match graph.node(leaf).op {
        Op::Input(reg) => Some((name_of(reg), vec![reg])),
        _ => None,
    });
    let mut taken = BTreeSet::new();
    for (name, run) in named.chain(masks).chain(others).filter(|(_, run)| run.iter().all(|&reg| taken.insert(reg))) {
        let role = match run[0] {
            Reg::EXEC_LO => Role::Exec,
            Reg::Mode => Role::Mode,
            _ if run.iter().any(|reg| read.contains(reg)) && !name.contains('[') => Role::Input,
            _ => Role::Hidden,
        };
        add(&name, role, run.into_iter().map(|reg| (leaf_of(reg), reg.ty().width(), name_of(reg))).collect());
    }
    // MODE has four fields of two bits, and then flags.
    let free = Mode::float_bits(arch) & !comparison.mode.named_bits();
    let fields = (0..8).step_by(2).map(|low| (low, 2)).chain((4..32).map(|bit| (bit, 1)));
    for (mode, _) in all.iter_mut().filter(|(variable, _)| variable.role == Role::Mode) {
        mode.parts = fields.clone().filter(|&(low, count)| u128::from(!free) >> low & mask(count) == 0).collect();
    }
    all
}

impl Sampler {
    /// `Err` says why the sides cannot be run.
    pub(super) fn new(instance: &Instance, deadline: Instant) -> Result<Sampler, String> {
        let (target, semantics) =
            (instance.comparison.target, waveproof_snapshots::semantics(instance.comparison.target.arch()));
        let sides = [&Side::new(semantics, &instance.before), &Side::new(semantics, &instance.after)];
        let trial = Trial::new(&instance.comparison, sides, deadline)?;
        let (graph, plan) = (trial.graph(), trial.plan());
        let (variables, pieces) = variables(instance, &trial).into_iter().unzip();
        let nodes = || plan.order.iter().map(|&value| graph.node(value));
        // A mask that differs does not say which lane is to blame.
        let makes_mask = nodes().flat_map(|node| node.args()).any(|&arg| graph.node(arg).op == Op::Ballot);
        let has_vectors = plan.leaves.iter().any(|&leaf| graph.node(leaf).per_lane);
        Ok(Sampler {
            variables,
            numbers: numbers(graph, &plan.order),
            pieces,
            target,
            generator: Generator::new(graph, plan, 1),
            random: Rng::with_seed(1),
            has_lanes: has_vectors && (!makes_mask || nodes().any(|node| node.op == Op::Shuffle)),
            heeds_exec: nodes().any(|node| node.per_lane),
            trial,
        })
    }

    /// The point of a counterexample.
    pub(super) fn point(&self, example: &Counterexample) -> Point {
        let value = |(variable, pieces): (&Variable, &Vec<Piece>)| match variable.role {
            Role::Exec => reading(example, "exec"),
            Role::Mode => example.mode.parse::<Mode>().unwrap_or_default().register(self.target.arch()).into(),
            _ => {
                pieces.iter().rev().fold(0, |high: u64, piece| high.unbounded_shl(piece.1) | reading(example, &piece.2))
            }
        };
        self.variables.iter().zip(&self.pieces).map(value).collect()
    }

    /// A value for a variable that is near the one that it has at a point, or near another variable's.
    fn changed(&mut self, point: &Point, index: usize) -> u64 {
        let (old, width, random) = (point[index], self.variables[index].width, &mut self.random);
        let bits = match random.u8(..10) {
            0 => old.wrapping_add(1),
            1 => old.wrapping_sub(1),
            2 => old << random.u32(1..4),
            3 => old >> random.u32(1..4),
            4 => old ^ 1 << random.u32(..width),
            5 => (old << 1 | 1) ^ random.u64(..2) << 1,
            6 => random.u64(..34),
            _ => self.generator.value(width, &Vec::from_iter(point.iter().map(|&bits| bits.into()))) as u64,
        };
        bits & mask(width) as u64
    }

    /// Runs once, with the `given` values and random ones for the rest. It gives each lane's point and whether it holds.
    fn run(&mut self, given: &[Option<u64>], round: usize) -> Vec<(Point, bool)> {
        let (graph, leaves) = (self.trial.graph(), &self.trial.plan().leaves);
        let mut sample = self.generator.sample(graph, leaves, round + 2);
        for &leaf in leaves {
            if matches!(graph.node(leaf).op, Op::Unspecified { .. }) {
                sample.set(leaf, vec![self.random.u128(..) & mask(graph.width(leaf))]);
            } else if !self.has_lanes {
                sample.set(leaf, vec![sample.get(leaf, 0)]);
            }
        }
        for (pieces, mut bits) in self.pieces.iter().zip(given).filter_map(|(pieces, bits)| Some((pieces, (*bits)?))) {
            for &(leaf, width, _) in pieces {
                leaf.into_iter().for_each(|leaf| sample.set(leaf, vec![u128::from(bits) & mask(width)]));
                bits = bits.unbounded_shr(width);
            }
        }
        let tried = self.trial.run(&sample);
        let value = |pieces: &Vec<Piece>, lane: usize| {
            let bits = |piece: &Piece| piece.0.map_or(0, |leaf| sample.get(leaf, lane as u32) as u64);
            pieces.iter().rev().fold(0, |high: u64, piece| high.unbounded_shl(piece.1) | bits(piece))
        };
        let exec = self.variables.iter().position(|variable| variable.role == Role::Exec).filter(|_| self.heeds_exec);
        let active = exec.map_or(u64::MAX, |exec| value(&self.pieces[exec], 0));
        let mut lanes = tried.admitted & (active | tried.differing);
        if !self.has_lanes {
            lanes &= if lanes & tried.differing == 0 { u64::MAX } else { tried.differing };
            lanes &= lanes.wrapping_neg();
        }
        let example =
            |lane| (self.pieces.iter().map(|pieces| value(pieces, lane)).collect(), tried.differing >> lane & 1 == 0);
        lanes_of(lanes).map(example).collect()
    }

    /// The constants of a point, and with `inherits` about half of its other values, after one or two have changed.
    fn near(&mut self, point: &Point, inherits: bool) -> Vec<Option<u64>> {
        let mut given = Vec::from_iter(point.iter().copied().map(Some));
        let is_kept = |it: &Variable, random: &mut Rng| it.role == Role::Constant || inherits && random.u8(..4) > 0;
        self.variables
            .iter()
            .zip(&mut given)
            .for_each(|(it, bits)| *bits = bits.filter(|_| is_kept(it, &mut self.random)));
        let kept = Vec::from_iter((0..given.len()).filter(|&index| given[index].is_some()));
        for _ in 0..self.random.u8(1..=2) {
            if let Some(&index) = self.random.choice(&kept) {
                given[index] = Some(self.changed(point, index));
            }
        }
        given
    }

    /// Examples in which a choice of the constants weighs little unless it holds for most inputs, and in which the
    /// choices of small constants weigh as much as the others.
    pub(super) fn examples(&mut self, deadline: Instant) -> Examples {
        let (mut negative, mut repeats) = (Vec::new(), FxHashMap::<Vec<Option<u64>>, usize>::default());
        let (mut positive, mut accidents) = ([Vec::new(), Vec::new()], Vec::new());
        let groups = GROUPS[usize::from(!self.trial.is_fast())];
        for round in (0..groups).take_while(|_| Instant::now() < deadline) {
            let is_scarce = positive[0].len() + positive[1].len() < SCARCE;
            let parents = [&positive[self.random.usize(..2)], &accidents][usize::from(is_scarce && self.random.bool())];
            // Half of the later choices are near one that holds, which is where the borders are.
            let given = match self.random.choice(parents).filter(|_| round > groups / 4 && round % 4 > 1) {
                Some(parent) => self.near(parent, is_scarce),
                None => self.fresh(round % 4 == 0),
            };
            let count = repeats.entry(given.clone()).and_modify(|count| *count += 1).or_insert(1);
            if *count > MAX_REPEATS && round % 4 > 0 && given.iter().any(Option::is_some) {
                continue;
            }
            let runs = if self.has_lanes { 1 } else { PER_GROUP };
            let mut group = Vec::from_iter((0..runs).flat_map(|_| self.run(&given, round)));
            self.random.shuffle(&mut group);
            let share = group.iter().filter(|(_, holds)| *holds).count() as f64 / group.len() as f64;
            let is_small = given.iter().flatten().all(|&bits| bits <= SMALL);
            for (point, _) in group.iter().take(PER_GROUP).filter(|(_, holds)| *holds) {
                let list =
                    if self.random.f64() < share { &mut positive[usize::from(is_small)] } else { &mut accidents };
                list.push(point.clone());
            }
            negative.extend(group.into_iter().filter(|(_, holds)| !holds).take(PER_GROUP).map(|(point, _)| point));
        }
        let [mut large, small] = positive;
        self.random.shuffle(&mut large);
        large.truncate(if small.len() < SCARCE { usize::MAX } else { small.len() });
        let mut positive = [large, small].concat();
        positive.extend(accidents.into_iter().take(if positive.len() < SCARCE { usize::MAX } else { 0 }));
        Examples { positive, negative }
    }

    /// Random constants: all small, and then the smallest most often, or else of any size.
    fn fresh(&mut self, is_small: bool) -> Vec<Option<u64>> {
        let (mut chosen, limit) = (Vec::new(), [4, 8, 16, 33, 33, 65][self.random.usize(..6)]);
        let value = |variable: &Variable| {
            (variable.role == Role::Constant).then(|| {
                let bits = match self.random.u8(..5) {
                    _ if is_small => self.random.u128(..limit),
                    0 => self.random.u128(..33),
                    _ => self.generator.value(variable.width, &chosen),
                };
                chosen.push(bits & mask(variable.width));
                (bits & mask(variable.width)) as u64
            })
        };
        self.variables.iter().map(value).collect()
    }

    /// A counterexample's point, and then others like it.
    pub(super) fn negatives(&mut self, example: &Counterexample) -> Vec<Point> {
        let mut all = vec![self.point(example)];
        for round in 0..GROUPS[usize::from(!self.trial.is_fast())] / 16 {
            let parent = all[self.random.usize(..all.len())].clone();
            let given = self.near(&parent, true);
            all.extend(self.run(&given, round).into_iter().find(|(_, holds)| !holds).map(|(point, _)| point));
        }
        all
    }
}
