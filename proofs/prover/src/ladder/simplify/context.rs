//! Simplifies each value for the lanes in which it matters.
//!
//! ```text
//!  store(enable: e, select(e, x, old) + 1)   ─►   store(enable: e, x + 1)
//! ```
//!
//! A first walk, from the roots down, finds each value's *context*: a condition that holds in every lane where some
//! user looks at it. A second, from the leaves up, gives it a replacement that is equal wherever the context holds.

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Graph, Op, Type, Value};

use super::Simplifier;
use super::diagrams::Truth;

/// How far a user looks into its arguments with its own context, which may be narrower than theirs.
const MAX_DEPTH: u32 = 24;
/// The most tests in a context. The oldest atoms are kept, since they are what EXEC is made of.
const MAX_TESTS: usize = 24;

struct Rewriter<'a> {
    simplifier: &'a mut Simplifier,
    g: &'a mut Graph,
    /// Each value's context.
    contexts: FxHashMap<Value, Truth>,
    replacements: FxHashMap<(Value, Truth), Value>,
}

impl Simplifier {
    /// Values that equal the roots in the lanes where their conditions hold.
    pub(super) fn in_context(&mut self, g: &mut Graph, roots: &[(Value, Value)]) -> Vec<Value> {
        let order = g.reachable(roots.iter().flat_map(|&(root, condition)| [root, condition]));
        for &value in &order {
            if g.ty(value) == Type::BOOL {
                self.logic.of(g, value);
            }
        }
        let roots = Vec::from_iter(roots.iter().map(|&(root, condition)| (root, self.logic.of(g, condition))));
        let mut rewriter = Rewriter { simplifier: self, g, contexts: <_>::default(), replacements: <_>::default() };
        roots.iter().for_each(|&(root, context)| rewriter.widen(root, context));
        for &value in order.iter().rev() {
            let Some(&context) = rewriter.contexts.get(&value) else { continue };
            rewriter.arguments(value, context).into_iter().for_each(|(arg, context)| rewriter.widen(arg, context));
        }
        for value in order {
            if let Some(&context) = rewriter.contexts.get(&value) {
                let new = rewriter.replace(value, context, MAX_DEPTH);
                rewriter.replacements.insert((value, context), new);
            }
        }
        roots.into_iter().map(|(root, context)| rewriter.within(root, context, MAX_DEPTH)).collect()
    }
}

impl Rewriter<'_> {
    /// Notes one more use of a value. Atoms that are newer than the value say nothing about it, and are dropped.
    fn widen(&mut self, value: Value, context: Truth) {
        let diagrams = &mut self.simplifier.logic.diagrams;
        let (context, earlier) = (diagrams.up_to(context, value), self.contexts.entry(value).or_insert(Truth::NEVER));
        let context = diagrams.cut_down(context, MAX_TESTS);
        *earlier = diagrams.or(*earlier, context).map_or(Truth::ALWAYS, |either| diagrams.cut_down(either, MAX_TESTS));
    }

    /// Each argument of a value, with where it matters if the value matters in this context.
    fn arguments(&mut self, value: Value, context: Truth) -> Vec<(Value, Truth)> {
        let (node, always) = (*self.g.node(value), Truth::ALWAYS);
        let (logic, args) = (&mut self.simplifier.logic, node.args());
        let contexts = match node.op {
            Op::Select => {
                let condition = logic.of(self.g, args[0]);
                [&[context], &logic.diagrams.split(context, condition)[..]].concat()
            }
            // The older condition guards the newer. They cannot both guard each other.
            Op::And | Op::Or if node.ty == Type::BOOL => {
                let truths = [0, 1].map(|index| logic.of(self.g, args[index]));
                let guard = usize::from(logic.diagrams.newest(truths[1]) < logic.diagrams.newest(truths[0]));
                let mut contexts = vec![context; 2];
                contexts[1 - guard] = logic.diagrams.split(context, truths[guard])[usize::from(node.op == Op::Or)];
                contexts
            }
            Op::Load(_) => {
                let enable = logic.of(self.g, args[2]);
                vec![always, logic.diagrams.split(context, enable)[0], context]
            }
            Op::Store(_) | Op::Atomic(_) => {
                let enable = logic.of(self.g, args[2]);
                vec![always, enable, always, enable, enable]
            }
            Op::Shuffle => vec![self.in_other_lane(context, args[1]), context],
            Op::Ballot | Op::After => vec![always],
            _ => Vec::from_iter(args.iter().map(|&arg| if self.g.ty(arg) == Type::Memory { always } else { context })),
        };
        args.iter().copied().zip(contexts).collect()
    }

    /// What holds in the lane that `lane` names, if a context holds in this one.
    fn in_other_lane(&mut self, context: Truth, lane: Value) -> Truth {
        let (Simplifier { logic, masks }, mut there) = (&mut *self.simplifier, Truth::ALWAYS);
        for atom in logic.diagrams.atoms(context) {
            if self.g.node(atom).op == Op::LaneBit && masks.is_symmetric(self.g, atom, lane) {
                let truth = logic.of(self.g, atom);
                if logic.diagrams.decides(context, truth) == Some(true) {
                    there = logic.diagrams.split(there, truth)[0];
                }
            }
        }
        there
    }

    /// A replacement for a value, in a context that is part of its own.
    fn within(&mut self, value: Value, context: Truth, depth: u32) -> Value {
        let own = self.contexts.get(&value).copied();
        // Arithmetic is built once, so that all its users keep sharing it.
        let is_cheap = self.g.ty(value) == Type::BOOL
            || matches!(
                self.g.node(value).op,
                Op::Select | Op::Extract(_) | Op::Concat | Op::ZExt | Op::Cast | Op::Load(_)
            );
        if !is_cheap || depth == 0 {
            return own.and_then(|own| self.replacements.get(&(value, own))).copied().unwrap_or(value);
        }
        let diagrams = &mut self.simplifier.logic.diagrams;
        let context = diagrams.up_to(context, value);
        if let Some(&known) = self.replacements.get(&(value, context)) {
            return known;
        }
        let new = self.replace(value, context, depth - 1);
        self.replacements.insert((value, context), new);
        new
    }

    fn replace(&mut self, value: Value, context: Truth, depth: u32) -> Value {
        let (node, logic) = (*self.g.node(value), &mut self.simplifier.logic);
        if context == Truth::NEVER {
            return value;
        } else if node.ty == Type::BOOL {
            let truth = logic.of(self.g, value);
            if let Some(truth) = logic.diagrams.decides(context, truth) {
                return self.g.truth(truth);
            }
        }
        let arguments = self.arguments(value, context).into_iter();
        let args = Vec::from_iter(arguments.map(|(arg, context)| self.within(arg, context, depth)));
        if args == node.args() { value } else { self.g.add_node(node.op, node.ty, &args) }
    }
}
