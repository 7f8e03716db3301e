//! The conditions of one lane as decision diagrams, and back.
//!
//! Divergent code computes the same condition in many ways, and jumps over what no lane needs. As a diagram, "the branch
//! was not taken, and this lane is active" is just "this lane is active".

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Graph, Op, Type, Value};

use super::diagrams::{Diagrams, Truth};

/// How deep one formula is followed. Formulas that are met in order are never deep.
const MAX_DEPTH: u32 = 100;
/// The most tests of a diagram that is written out as a formula.
const MAX_WRITTEN: usize = 48;
/// The most selections that are taken as one choice.
const MAX_SELECTIONS: usize = 8;

#[derive(Default)]
pub(super) struct Logic {
    pub(super) diagrams: Diagrams,
    truths: FxHashMap<Value, Truth>,
    formulas: FxHashMap<Truth, Value>,
}

impl Logic {
    pub(super) fn until(deadline: Instant) -> Logic {
        Logic { diagrams: Diagrams::until(deadline), ..Logic::default() }
    }

    /// A `b1` as a function of atoms.
    pub(super) fn of(&mut self, g: &mut Graph, value: Value) -> Truth {
        self.within(g, value, MAX_DEPTH)
    }

    fn within(&mut self, g: &mut Graph, value: Value, depth: u32) -> Truth {
        if let Some(&known) = self.truths.get(&value) {
            return known;
        }
        let node = *g.node(value);
        let atom = (node.args().iter().max().unwrap_or(&value).index(), value);
        let (yes, no) = (Truth::ALWAYS, Truth::NEVER);
        let mut of = |g: &mut Graph, arg| self.within(g, arg, depth - 1);
        let parts = match (node.op, node.args()) {
            (Op::Const(bit), _) => Some([if bit == 1 { yes } else { no }, yes, no]),
            _ if depth == 0 => None,
            (Op::Not, &[a]) => Some([of(g, a), no, yes]),
            (Op::And, &[a, b]) => Some([of(g, a), of(g, b), no]),
            (Op::Or, &[a, b]) => Some([of(g, a), yes, of(g, b)]),
            // A choice among conditions on data, such as the range check of a buffer, would only crowd the diagrams.
            (Op::Select, &[condition, a, b]) => {
                let parts = [of(g, condition), of(g, a), of(g, b)];
                parts.iter().any(|&part| self.is_about_lanes(g, part)).then_some(parts)
            }
            (Op::Xor, &[a, b]) => {
                let [a, b] = [of(g, a), of(g, b)];
                self.diagrams.select(b, no, yes).map(|not_b| [a, not_b, b])
            }
            // A mask is not empty if it has this lane.
            (Op::Eq, &[mask, zero]) if g.as_const(zero) == Some(0) && super::masks::is_plain_mask(g, mask) => {
                let bit = g.lane_bit(mask);
                Some([of(g, bit), no, self.diagrams.atom(atom)])
            }
            _ => None,
        };
        let truth = parts.and_then(|[condition, a, b]| self.diagrams.select(condition, a, b));
        let truth = truth.unwrap_or_else(|| self.diagrams.atom(atom));
        self.truths.insert(value, truth);
        truth
    }

    fn is_about_lanes(&self, g: &Graph, truth: Truth) -> bool {
        let is_mask = |&arg: &Value| super::masks::is_plain_mask(g, arg);
        let atoms = self.diagrams.atoms(truth).into_iter().map(|atom| g.node(atom));
        atoms.into_iter().any(|atom| matches!(atom.op, Op::LaneBit) || atom.args().iter().any(is_mask))
    }

    /// The first formula that was met for a diagram, or a new one in which older atoms guard newer ones.
    fn formula(&mut self, g: &mut Graph, truth: Truth) -> Value {
        let Some((atom, arms)) = self.diagrams.top(truth) else { return g.truth(truth == Truth::ALWAYS) };
        if let Some(&known) = self.formulas.get(&truth) {
            return known;
        }
        let [if_true, if_false] = arms.map(|arm| self.formula(g, arm));
        let formula = if arms[1] == Truth::ALWAYS {
            let not = g.not(atom);
            g.or(not, if_true)
        } else {
            g.select(atom, if_true, if_false)
        };
        self.formulas.insert(truth, formula);
        self.truths.entry(formula).or_insert(truth);
        formula
    }

    /// The same `b1` in its usual form, without atoms that make no difference. One that is uniform stays so.
    pub(super) fn condition(&mut self, g: &mut Graph, value: Value) -> Value {
        let truth = self.of(g, value);
        if !self.formulas.contains_key(&truth) && self.diagrams.top(truth).is_some() {
            let node = *g.node(value);
            let is_logic = matches!(node.op, Op::And | Op::Or | Op::Xor | Op::Select);
            let parts = node.args().iter().filter(|_| is_logic).filter_map(|arg| self.truths.get(arg));
            let named = BTreeSet::from_iter(parts.flat_map(|&part| self.diagrams.atoms(part)));
            let needed = self.diagrams.atoms(truth);
            if needed == [value] || named.iter().all(|atom| needed.contains(atom)) || needed.len() > MAX_WRITTEN {
                self.formulas.insert(truth, value);
            }
        }
        let formula = self.formula(g, truth);
        if g.node(formula).per_lane && !g.node(value).per_lane { value } else { formula }
    }

    /// A `b1` without the parts that a context decides.
    pub(super) fn given(&mut self, g: &mut Graph, context: Truth, value: Value, depth: u32) -> Value {
        let (node, truth) = (*g.node(value), self.of(g, value));
        if let Some(truth) = self.diagrams.decides(context, truth) {
            return g.truth(truth);
        } else if depth == 0 || !matches!(node.op, Op::Not | Op::And | Op::Or) {
            return value;
        }
        let args = Vec::from_iter(node.args().iter().map(|&arg| self.given(g, context, arg, depth - 1)));
        g.add_node(node.op, node.ty, &args)
    }

    /// Nested selections with one for each value that can be chosen, if that leaves out a value or an atom.
    pub(super) fn choice(&mut self, g: &mut Graph, value: Value) -> Option<Value> {
        (g.node(value).per_lane && g.ty(value) != Type::BOOL).then_some(())?;
        let (mut pending, mut chosen) = (vec![(value, Truth::ALWAYS)], BTreeMap::<Value, Truth>::new());
        let (mut tested, mut selections, mut drops_value) = (BTreeSet::new(), 0, false);
        while let Some((value, context)) = pending.pop() {
            let node = *g.node(value);
            if node.op == Op::Select && tests_lane_number(g, node.args()[0]) {
                // Scalars that are kept in lanes must stay where a read of one lane can find them.
                return None;
            } else if context == Truth::NEVER {
                drops_value = true;
            } else if node.op == Op::Select && selections < MAX_SELECTIONS {
                let condition = self.of(g, node.args()[0]);
                tested.extend(self.diagrams.atoms(condition));
                selections += 1;
                pending.push((node.args()[1], self.diagrams.select(condition, context, Truth::NEVER)?));
                pending.push((node.args()[2], self.diagrams.select(condition, Truth::NEVER, context)?));
            } else {
                let earlier = chosen.entry(value).or_insert(Truth::NEVER);
                *earlier = self.diagrams.or(*earlier, context)?;
            }
        }
        let atoms = Vec::from_iter(chosen.values().map(|&truth| self.diagrams.atoms(truth)));
        let drops_atom = BTreeSet::from_iter(atoms.iter().flatten()).len() < tested.len();
        ((drops_value || drops_atom) && atoms.iter().all(|atoms| atoms.len() <= MAX_WRITTEN)).then_some(())?;
        let (oldest, _) = chosen.pop_first()?;
        Some(chosen.into_iter().fold(oldest, |otherwise, (value, truth)| {
            let condition = self.formula(g, truth);
            g.select(condition, value, otherwise)
        }))
    }
}

fn tests_lane_number(g: &Graph, condition: Value) -> bool {
    let node = g.node(condition);
    node.op == Op::Eq && g.node(node.args()[0]).op == Op::LaneId
}
