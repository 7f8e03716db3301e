//! Finds the places where the sides compute the same value in different ways, and proves each on its own.
//!
//! ```text
//!  shared ─┬─ x * 3 ────────┬─ shared ...        y * 3 = (y << 1) + y is proved for every y,
//!          └─ (x << 1) + x ─┘                    and all that follows is then the same nodes
//! ```
//!
//! Signatures suggest the pairs. Each becomes a small goal of its own, in which whatever both values are computed from
//! is a free variable. So a change costs what it would without the code around it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_semantics::ir::{Graph, Op, Type, Value};
use waveproof_smt::{Answer, Arithmetic, Collisions, Encoding, Lanes, Query, Script};

use super::signatures::{Signatures, is_computed};
use super::{Climb, Ladder, Means, Outcome, climb};
use crate::Rung;
use crate::goal::{Goal, rebuild};
use crate::outputs::Output;

/// How many of the first and of the last values with the same signature are looked at, and how many are tried.
const LOOKED_AT: usize = 3;
const CANDIDATES: usize = 2;
/// How many operations of what both values are computed from a small goal has, in successive tries.
const DEPTHS: [u32; 4] = [0, 2, 6, 24];
/// The most nodes of a small goal, and of a goal that is swept.
const MAX_SMALL: usize = 200;
const MAX_NODES: usize = 200_000;
/// Long chains of products end in 0 or NaN on most inputs. So a shared one that is higher than this gets new values.
const MAX_HEIGHT: u32 = 16;
/// For how many pairs that are not equal an input is looked for.
const MAX_PARTINGS: usize = 2;
const PRICE: usize = 32;
/// How far from shared values a change is looked for.
const MAX_DISTANCE: u32 = 24;
const RUNGS: &[Rung] =
    &[Rung::Testing, Rung::Normalisation, Rung::OneLane, Rung::Abstraction, Rung::Integers, Rung::Enumeration];

/// A bit for each side.
type Sides = u8;
const BOTH: Sides = 3;

/// What is known of a node of the new goal.
#[derive(Clone, Copy)]
struct Seen {
    sides: Sides,
    /// What stands for it.
    first: Value,
    /// The most pairs that were not proved equal, along any chain of operations that leads to it.
    failures: u32,
    /// The longest chain of operations from an input of the signatures.
    height: u32,
    /// The longest chain of operations from a value that both sides have.
    distance: u32,
}

struct Sweeper<'l, 'a> {
    ladder: &'l mut Ladder<'a>,
    /// The time for one pair, and the end of the time for all.
    slice: Duration,
    until: Instant,
    signatures: Signatures,
    classes: FxHashMap<(Type, u64), Vec<Value>>,
    seen: FxHashMap<Value, Seen>,
    /// The parts of an atomic's update, which mean nothing elsewhere.
    bound: FxHashSet<Value>,
    notes: &'l mut Notes,
}

/// What is kept from one pass to the next.
#[derive(Default)]
struct Notes {
    /// Whether each small goal was proved, by its listing.
    answers: FxHashMap<String, bool>,
    /// The pairs of the last pass that were not proved equal, though all before them were.
    partings: Vec<[Value; 2]>,
    /// If only a few changes are looked for: a small goal that needs the solver costs [`PRICE`], and each node that
    /// merges without a proof earns 1.
    credit: Option<usize>,
}

impl Notes {
    fn is_worth_trying(&self, distance: u32) -> bool {
        self.credit.is_none_or(|credit| credit >= PRICE && distance <= MAX_DISTANCE)
    }
}

impl Ladder<'_> {
    /// Merges where long sides are the same code but for a few changes, and gives up soon if they are not.
    pub(super) fn sweep_changes(&mut self, slice: Duration) -> bool {
        let mut notes = Notes { credit: Some(12 * PRICE), ..Notes::default() };
        self.merge_all(slice, Instant::now() + self.left() / 3, &mut notes)
    }

    /// Whether anything was merged. It takes at most half of the time that is left.
    pub(super) fn sweep(&mut self, slice: Duration) -> Climb<bool> {
        let mut notes = Notes::default();
        let has_merged = self.merge_all(slice, Instant::now() + self.left() / 2, &mut notes);
        for pair in notes.partings.into_iter().take(if self.sides_differ() { MAX_PARTINGS } else { 0 }) {
            self.search_where_apart(pair, slice.min(self.left() / 20))?;
        }
        Ok(has_merged)
    }

    fn sides_differ(&self) -> bool {
        self.goal.outputs.iter().any(|output| output.bits[0] != output.bits[1])
    }

    /// What one pass has made shared gives the next one better signatures.
    fn merge_all(&mut self, slice: Duration, until: Instant, notes: &mut Notes) -> bool {
        let mut has_merged = false;
        while self.sides_differ() && self.sweep_once(slice, until, notes) {
            has_merged = true;
        }
        has_merged
    }

    /// Values that few inputs tell apart may be where a bug is. An input that does so is tried on the whole goal.
    fn search_where_apart(&mut self, pair: [Value; 2], time: Duration) -> Climb {
        let g = &mut self.goal.graph;
        let [a, b] = pair.map(|value| g.to_bits(value));
        let same = g.eq(a, b);
        let somewhere = [g.not(same)];
        let query = Query { graph: g, everywhere: &self.goal.assumptions, somewhere: &somewhere };
        let encoding = Encoding { lanes: Lanes::Few, arithmetic: Arithmetic::Exact, collisions: self.goal.collisions };
        let Ok(script) = Script::by(self.deadline.min(Instant::now() + time), query, encoding) else { return Ok(()) };
        let Answer::Sat(model) = self.solve(&script, "search", time) else { return Ok(()) };
        let found = self.search.samples_of(&model).into_iter().find_map(|sample| self.search.try_sample(sample));
        self.refute(Rung::Merging, found)
    }

    fn sweep_once(&mut self, slice: Duration, until: Instant, notes: &mut Notes) -> bool {
        notes.partings.clear();
        let mut sides: FxHashMap<Value, Sides> = FxHashMap::default();
        for side in 0..2 {
            let reached = self.goal.graph.reachable(self.goal.outputs.iter().map(|output| output.bits[side]));
            reached.into_iter().for_each(|value| *sides.entry(value).or_default() |= 1 << side);
        }
        if sides.len() > MAX_NODES {
            return false;
        }
        let (roots, signatures) =
            ([self.goal.assumptions.clone(), self.goal.roots()].concat(), Signatures::new(&self.goal));
        let wave = self.goal.graph.wave();
        let mut graph = std::mem::replace(&mut self.goal.graph, Graph::new(wave));
        let (classes, seen, bound) = Default::default();
        let mut sweeper = Sweeper { ladder: self, slice, until, signatures, classes, seen, bound, notes };
        let merged = rebuild(&mut graph, &roots, |g, old, args| {
            let new = if args == g.node(old).args() { old } else { g.add_node(g.node(old).op, g.ty(old), args) };
            let earned = usize::from(new != old && sweeper.seen.contains_key(&new));
            sweeper.notes.credit = sweeper.notes.credit.map(|credit| credit + earned);
            Some(sweeper.visit(g, new, sides.get(&old).copied().unwrap_or(0)))
        });
        self.goal.graph = graph;
        self.goal.set_assumptions_and_roots(&merged);
        merged != roots
    }
}

impl Sweeper<'_, '_> {
    /// What stands for a node that these sides use.
    fn visit(&mut self, g: &Graph, value: Value, sides: Sides) -> Value {
        let node = g.node(value);
        if !self.seen.contains_key(&value) {
            let most = |get: fn(&Seen) -> u32| node.args().iter().filter_map(|arg| self.seen.get(arg)).map(get).max();
            let (failures, height) = (most(|it| it.failures).unwrap_or(0), most(|it| it.height + 1).unwrap_or(0));
            let distance = most(|it| if it.sides == BOTH { 0 } else { it.distance + 1 }).unwrap_or(0);
            let mut seen = Seen { sides, first: value, failures, height, distance };
            let drains = matches!(node.op, Op::Mul | Op::FAdd | Op::FMul | Op::Fma | Op::FDiv);
            let is_bound = !matches!(node.op, Op::Atomic(_)) && node.args().iter().any(|arg| self.bound.contains(arg));
            if is_bound || matches!(node.op, Op::Bound { .. }) {
                self.bound.insert(value);
            } else if sides == BOTH && drains && height > MAX_HEIGHT {
                self.signatures.renew(g, value);
                seen.height = 0;
            } else if sides != 0
                && node.ty != Type::Memory
                && self.notes.is_worth_trying(distance)
                && Instant::now() < self.until
            {
                self.find_equal(g, value, &mut seen);
            }
            self.seen.insert(value, seen);
        }
        let first = self.seen[&value].first;
        self.seen.entry(first).and_modify(|seen| seen.sides |= sides);
        first
    }

    fn find_equal(&mut self, g: &Graph, value: Value, seen: &mut Seen) {
        // A value that no trial changes is most likely a rare condition, and would be paired with every other one.
        let trials = self.signatures.of(g, value);
        if trials.iter().all(|&bits| bits == trials[0]) {
            return;
        }
        let key = (g.ty(value), self.signatures.hash(g, value));
        let helps = |earlier: &&Value| {
            let theirs = self.seen[*earlier].sides;
            theirs != seen.sides && g.node(**earlier).per_lane <= g.node(value).per_lane
        };
        let class = || self.classes.get(&key).into_iter().flatten().filter(helps).copied();
        // Behind a real difference every pair fails, so ever fewer are tried.
        let is_due = seen.failures < 8 || seen.failures.is_power_of_two();
        let ends = BTreeSet::from_iter(class().take(LOOKED_AT).chain(class().rev().take(LOOKED_AT)));
        let sized = |earlier: Value| Some((self.small_goal(g, [earlier, value], 0)?.graph.len(), earlier));
        let nearest = BTreeSet::from_iter(ends.into_iter().filter_map(sized)).into_iter().take(CANDIDATES);
        let candidates = Vec::from_iter(nearest.map(|(_, earlier)| earlier));
        match candidates.iter().find(|&&earlier| is_due && self.are_equal(g, [earlier, value])) {
            Some(&earlier) => seen.first = earlier,
            None => {
                self.notes.partings.extend(candidates.first().filter(|_| seen.failures == 0).map(|&it| [it, value]));
                seen.failures += u32::from(!candidates.is_empty());
                self.classes.entry(key).or_default().push(value);
            }
        }
    }

    fn are_equal(&mut self, g: &Graph, pair: [Value; 2]) -> bool {
        let deadline = self.until.min(Instant::now() + self.slice);
        for depth in DEPTHS {
            let Some(goal) = self.small_goal(g, pair, depth) else { break };
            let listing = format!("{}{:?}", goal.graph.listing(goal.roots()), goal.roots());
            if Instant::now() >= deadline {
                break;
            }
            let Notes { answers, credit, .. } = &mut *self.notes;
            let prove = || {
                let (is_proved, used_solver) = self.ladder.try_small(&goal, deadline);
                *credit = credit.map(|credit| credit.saturating_sub(if used_solver { PRICE } else { 0 }));
                is_proved
            };
            if *answers.entry(listing).or_insert_with(prove) {
                return true;
            }
        }
        false
    }

    /// The goal that two values are equal. It stops so many operations below the values that both sides have.
    /// There is none if it would not be small.
    fn small_goal(&self, g: &Graph, pair: [Value; 2], depth: u32) -> Option<Goal> {
        // For each node: which of the two it is under, and how many shared nodes may follow.
        let mut pending: BTreeMap<Value, (Sides, u32)> = BTreeMap::from([(pair[0], (1, depth)), (pair[1], (2, depth))]);
        let mut nodes = Vec::new();
        while let Some((value, (under, left))) = pending.pop_last() {
            let node = g.node(value);
            let is_shared =
                under == BOTH || !pair.contains(&value) && self.seen.get(&value).is_some_and(|it| it.sides == BOTH);
            let is_followed = is_computed(node.op) && (left > 0 || !is_shared);
            (nodes.len() < MAX_SMALL).then_some(())?;
            nodes.push((value, is_followed || matches!(node.op, Op::Const(_) | Op::LaneId)));
            for &arg in node.args().iter().filter(|_| is_followed) {
                let entry = pending.entry(arg).or_default();
                *entry = (entry.0 | under, entry.1.max(left - u32::from(is_shared)));
            }
        }
        let (mut graph, mut copies) = (Graph::new(g.wave()), FxHashMap::default());
        for (value, is_followed) in nodes.into_iter().rev() {
            let node = g.node(value);
            let copy = match is_followed {
                true => graph.add_node(node.op, node.ty, &Vec::from_iter(node.args().iter().map(|arg| copies[arg]))),
                false => {
                    let bits = graph.var(Type::bits(node.ty.width()), true);
                    graph.cast(bits, node.ty)
                }
            };
            copies.insert(value, copy);
        }
        let outputs = vec![Output::claim(pair.map(|value| graph.to_bits(copies[&value])), graph.truth(true))];
        Some(Goal { graph, assumptions: Vec::new(), outputs, collisions: Collisions::AnyOrder })
    }
}

impl Ladder<'_> {
    /// Whether a small goal is proved, and whether the solver was asked.
    fn try_small(&mut self, goal: &Goal, deadline: Instant) -> (bool, bool) {
        let (outcome, record) = climb(Means { rungs: RUNGS, ..self.means }, goal, deadline);
        self.record.used_solver |= record.used_solver;
        self.record.used_identities |= record.used_identities;
        for (name, text) in record.scripts {
            self.record.scripts.push((format!("{}-merging-{name}", self.record.scripts.len() + 1), text));
        }
        (matches!(outcome, Outcome::Proved), record.used_solver)
    }
}
