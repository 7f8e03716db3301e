//! Rewrites a goal, in time that grows with its size and without a solver, so that what two compilations of one source
//! do alike becomes the same nodes.
//!
//! | Module | Removes the difference between |
//! |---|---|
//! | `logic`, `masks` | ways to compute EXEC, and a branch over code and running it with no lane |
//! | `context` | what registers hold in lanes that nobody looks at |
//! | `sums` | ways to add up an integer or an address |
//! | `forward` | a value and its copy on the stack, and scalar and vector loads |
//! | `nans` | orders of float operands |

mod context;
mod diagrams;
mod forms;
mod forward;
mod logic;
mod masks;
mod nans;
mod sums;
#[cfg(test)]
mod tests;

use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use rustc_hash::FxBuildHasher;
use waveproof_semantics::ir::{Graph, Op, Reg, Value, mask};

use self::logic::Logic;
use self::masks::Masks;
use super::signatures::Signatures;
use crate::goal::{Goal, sliced_selections};
use crate::outputs::{Output, Place};

/// How often contexts and forms take turns. Each may give the other more to do.
const ROUNDS: usize = 3;
/// The most stores that are looked at for each load on a path, and how deep their conditions are followed.
const MAX_PATH_STORES: usize = 200;
const PATH_DEPTH: u32 = 6;
const GUESSING_TIME: Duration = Duration::from_millis(500);

/// What is known of one graph's conditions and masks.
#[derive(Default)]
struct Simplifier {
    logic: Logic,
    masks: Masks,
}

/// Leaves a goal that holds only if the given one does.
pub(crate) fn simplify(goal: &mut Goal, deadline: Instant) {
    let mut simplifier = Simplifier { logic: Logic::until(deadline), ..Simplifier::default() };
    simplifier.put_in_form(goal);
    for round in 0..ROUNDS {
        let before = goal.roots();
        simplifier.narrow(goal);
        if goal.outputs.is_empty() || Instant::now() > deadline {
            return;
        } else if round == 1 {
            simplifier.without_payloads(goal);
        }
        simplifier.put_in_context(goal);
        simplifier.put_in_form(goal);
        if round > 0 && goal.roots() == before {
            return;
        }
    }
}

/// A guess at where accesses go, given each one's address and enable. Those that are enabled alike and lie at constant
/// distances get the same first number, and second numbers at those distances.
pub(crate) fn likely_places(goal: &Goal, accesses: &[(Value, Value)]) -> Vec<(u64, u64)> {
    let logic = Logic::until(Instant::now() + GUESSING_TIME);
    let (mut g, mut simplifier) = (goal.graph.clone(), Simplifier { logic, ..Simplifier::default() });
    let (mut roots, always) = (Vec::from_iter(accesses.iter().flat_map(|it| [it.0, it.1])), g.truth(true));
    roots = simplifier.usual_forms(&mut g, &roots, goal.collisions);
    for _ in 0..2 {
        let needed = Vec::from_iter(roots.chunks(2).flat_map(|access| [(access[0], access[1]), (access[1], always)]));
        roots = simplifier.in_context(&mut g, &needed);
        roots = simplifier.usual_forms(&mut g, &roots, goal.collisions);
    }
    let mut signatures = Signatures::new(goal);
    let place = |access: &[Value]| {
        let (enable, all) = (signatures.hash(&g, access[1]), mask(g.width(access[0])));
        let addresses = signatures.of(&g, access[0]);
        let moves = Vec::from_iter(addresses.iter().map(|address| address.wrapping_sub(addresses[0]) & all));
        (FxBuildHasher.hash_one((enable, moves)), addresses[0] as u64)
    };
    roots.chunks(2).map(place).collect()
}

/// A memory that is the same as the given one if a condition holds. Stores of other paths are left out, and those of
/// this path no longer depend on it.
pub(crate) fn memory_on_path(g: &mut Graph, memory: Value, path: Value) -> Value {
    let (mut oldest, mut stores) = (memory, Vec::new());
    while matches!(g.node(oldest).op, Op::Store(_)) {
        stores.push(*g.node(oldest));
        oldest = g.node(oldest).args()[0];
    }
    if stores.len() > MAX_PATH_STORES || g.as_const(path).is_some() {
        return memory;
    }
    let mut logic = Logic::default();
    let context = logic.of(g, path);
    stores.iter().rfold(oldest, |before, store| {
        let enable = logic.given(g, context, store.args()[2], PATH_DEPTH);
        g.add_node(store.op, store.ty, &[before, store.args()[1], enable, store.args()[3]])
    })
}

impl Simplifier {
    fn put_in_form(&mut self, goal: &mut Goal) {
        let roots = [goal.assumptions.clone(), goal.roots()].concat();
        let roots = self.usual_forms(&mut goal.graph, &roots, goal.collisions);
        goal.set_assumptions_and_roots(&roots);
    }

    fn put_in_context(&mut self, goal: &mut Goal) {
        let always = goal.graph.truth(true);
        let outputs =
            goal.outputs.iter().flat_map(|it| [(it.bits[0], it.enable), (it.bits[1], it.enable), (it.enable, always)]);
        let roots = Vec::from_iter(goal.assumptions.iter().map(|&assumption| (assumption, always)).chain(outputs));
        let roots = self.in_context(&mut goal.graph, &roots);
        goal.set_assumptions_and_roots(&roots);
    }

    /// Confines each output to the lanes and the bits in which its sides are not the same node.
    fn narrow(&mut self, goal: &mut Goal) {
        let g = &mut goal.graph;
        for output in &mut goal.outputs {
            self.compare_by_lane(g, output);
            while let Some((condition, bits)) = differing_part(g, output.bits) {
                (output.bits, output.enable) = (bits, g.and(output.enable, condition));
            }
            output.enable = self.logic.condition(g, output.enable);
        }
        goal.outputs.retain(|output| output.bits[0] != output.bits[1] && g.as_const(output.enable) != Some(0));
    }

    /// Masks are equal if each lane's bits are.
    fn compare_by_lane(&mut self, g: &mut Graph, output: &mut Output) {
        let half = match output.place {
            _ if g.width(output.bits[0]) == g.wave().lanes() => None,
            Place::Register([Reg::Sgpr(code), _]) if g.width(output.bits[0]) == 32 => Some(code % 2),
            _ => return,
        };
        let is_uniform = output.bits.iter().chain([&output.enable]).all(|&value| !g.node(value).per_lane);
        if is_uniform && output.bits.iter().any(|&bits| self.masks.is_mask(g, bits)) {
            output.bits = output.bits.map(|bits| self.masks.bit(g, &mut self.logic, bits, half));
            if let Some(half) = half {
                let me = g.lane_id();
                let own_half = g.bit(me, 5);
                let is_there = g.with(Op::Eq, own_half, half.into());
                output.enable = g.and(output.enable, is_there);
            }
        }
    }
}

/// Parts of two values, and a condition, such that the values differ only if the parts do and the condition holds.
fn differing_part(g: &mut Graph, values @ [a, b]: [Value; 2]) -> Option<(Value, [Value; 2])> {
    let (x, y) = (*g.node(a), *g.node(b));
    if a == b {
        return None;
    } else if let (Op::Concat, Op::Concat, &[p, q], &[r, s]) = (x.op, y.op, x.args(), y.args()) {
        return (p == r || q == s).then(|| (g.truth(true), if p == r { [q, s] } else { [p, r] }));
    }
    let (condition, [p, q], [r, s]) = sliced_selections(g, values)?;
    (p == r || q == s).then(|| if q == s { (condition, [p, r]) } else { (g.not(condition), [q, s]) })
}
