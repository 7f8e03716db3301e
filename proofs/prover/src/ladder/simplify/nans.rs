//! Where any NaN equals any other, compares floats in a form that does not keep payloads.
//!
//! Compilers exchange the operands of sums and products freely, which changes only which NaN comes out. A float's
//! *likeness* is a float that equals it, unless both are NaNs. It has such operands in a fixed order.

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Approx, Class, FloatFormat, Graph, Op, Type, Value, mask};

use super::Simplifier;
use super::diagrams::Truth;
use crate::goal::{Goal, rebuild};
use crate::ladder::signatures::Signatures;
use crate::outputs::Output;

/// How far a float is followed through plain bits, and through selections.
const MAX_DEPTH: u32 = 6;

struct Likenesses {
    known: FxHashMap<Value, Value>,
    /// They give an order that does not change when equal values are merged.
    signatures: Signatures,
}

impl Simplifier {
    /// Rewrites each output that is a float, and is not compared where both sides have a NaN.
    pub(super) fn without_payloads(&mut self, goal: &mut Goal) {
        let tests_nan = |output: &Output| {
            let enable = self.logic.of(&mut goal.graph, output.enable);
            self.logic.diagrams.atoms(enable).iter().any(|&atom| goal.graph.node(atom).op == Op::FIs(Class::Nan))
        };
        if !goal.outputs.iter().any(tests_nan) {
            return;
        }
        let mut likenesses = Likenesses { known: FxHashMap::default(), signatures: Signatures::new(goal) };
        let (roots, g) = (goal.roots(), &mut goal.graph);
        let roots = rebuild(g, &roots, |g, old, args| Some(likenesses.visit(g, old, args)));
        for (output, roots) in goal.outputs.iter_mut().zip(roots.chunks(3)) {
            let (bits, enable) = ([roots[0], roots[1]], self.logic.of(g, roots[2]));
            let wholes = bits.map(|it| if let Op::Extract(_) = g.node(it).op { g.node(it).args()[0] } else { it });
            let are_same_part = wholes[0] != bits[0] && g.node(bits[0]).op == g.node(bits[1]).op;
            let places = [Some(bits), are_same_part.then_some(wholes)].into_iter().flatten();
            for (bits, format) in places.flat_map(|bits| FloatFormat::ALL.map(|format| (bits, format))) {
                if bits.iter().any(|&it| g.ty(it) != Type::bits(format.width())) {
                    continue;
                }
                let floats = bits.map(|bits| likenesses.of_bits(g, bits, format, MAX_DEPTH));
                let are_nans = floats.map(|float| g.is(Class::Nan, float));
                let both = g.and(are_nans[0], are_nans[1]);
                let both = self.logic.of(g, both);
                // Likenesses that are equal and not both NaNs are no NaNs, and so are the floats themselves.
                if self.logic.diagrams.and(enable, both) == Some(Truth::NEVER) {
                    (output.bits, output.enable) = (floats.map(|float| g.to_bits(float)), roots[2]);
                    break;
                }
            }
        }
    }
}

impl Likenesses {
    fn of(&self, float: Value) -> Value {
        self.known.get(&float).copied().unwrap_or(float)
    }

    /// A value with all its bits as they were, in which whatever cannot see a payload looks at a likeness.
    fn visit(&mut self, g: &mut Graph, old: Value, args: &[Value]) -> Value {
        let (op, ty) = (g.node(old).op, g.ty(old));
        match op {
            Op::FIs(Class::Signalling) => return is_signalling(g, args[0], MAX_DEPTH),
            Op::FIs(_) | Op::FEq | Op::FLt | Op::FLe | Op::ToSigned | Op::ToUnsigned => {
                return g.add_node(op, ty, &Vec::from_iter(args.iter().map(|&arg| self.of(arg))));
            }
            // A minimum looks at the sign of a zero. Its context then drops the case of a NaN.
            Op::Extract(low) if ty == Type::BOOL && g.node(args[0]).op == Op::Cast => {
                let likeness = self.of(g.node(args[0]).args()[0]);
                let [own, other] = [args[0], likeness].map(|value| g.bit(value, low.into()));
                let is_nan = g.is(Class::Nan, likeness);
                return g.select(is_nan, own, other);
            }
            _ => {}
        }
        let value = if args == g.node(old).args() { old } else { g.add_node(op, ty, args) };
        if ty.float().is_some() && !self.known.contains_key(&value) {
            let likeness = self.likeness(g, value);
            self.known.insert(value, likeness);
        }
        value
    }

    fn likeness(&mut self, g: &mut Graph, float: Value) -> Value {
        let node = *g.node(float);
        let mut args = Vec::from_iter(node.args().iter().map(|&arg| self.of(arg)));
        match (node.op, node.ty.float()) {
            (Op::FSignal | Op::FQuiet, _) => return args[0],
            (Op::Cast, Some(format)) => return self.of_bits(g, args[0], format, MAX_DEPTH),
            (Op::FAdd | Op::FMul, Some(format)) if let Some(plain) = without_unit(g, node.op, format, &args) => {
                return plain;
            }
            (Op::FAdd | Op::FMul | Op::Fma | Op::FmaOdd, _) => {
                args[..2].sort_by_cached_key(|&arg| (self.signatures.hash(g, arg), arg));
            }
            (Op::FNeg | Op::FAbs | Op::FFlush | Op::Select | Op::Shuffle, _) => {}
            (Op::FDiv | Op::FSqrt | Op::FScale | Op::FRound | Op::FConvert, _) => {}
            (Op::Approx(function), _) if function != Approx::Mac => {}
            _ => return float,
        }
        g.add_node(node.op, node.ty, &args)
    }

    /// The likeness of the float that plain bits hold.
    fn of_bits(&self, g: &mut Graph, bits: Value, format: FloatFormat, depth: u32) -> Value {
        let (node, sign) = (*g.node(bits), u128::from(format.sign_bit()));
        let constant = node.args().get(1).and_then(|&arg| g.as_const(arg));
        let of = |g: &mut Graph, index: usize| self.of_bits(g, node.args()[index], format, depth - 1);
        match node.op {
            Op::Select if depth > 0 => {
                let [if_true, if_false] = [of(g, 1), of(g, 2)];
                g.select(node.args()[0], if_true, if_false)
            }
            Op::Shuffle if depth > 0 => {
                let moved = of(g, 0);
                g.shuffle(moved, node.args()[1])
            }
            Op::Xor | Op::And
                if depth > 0 && constant == Some(if node.op == Op::Xor { sign } else { mask(format.width() - 1) }) =>
            {
                let float = of(g, 0);
                g.unary(if node.op == Op::Xor { Op::FNeg } else { Op::FAbs }, float)
            }
            Op::Cast if g.ty(node.args()[0]) == Type::Float(format) => self.of(node.args()[0]),
            _ => g.cast(bits, Type::Float(format)),
        }
    }
}

/// The likeness of a product with 1 or -1, or of a sum with -0 that rounds to nearest.
fn without_unit(g: &mut Graph, op: Op, format: FloatFormat, args: &[Value]) -> Option<Value> {
    let (unit, other) = [(0, 1), (1, 0)].into_iter().find_map(|(a, b)| Some((g.as_const(args[a])?, args[b])))?;
    match (op, format.to_f64(unit as u64)) {
        (Op::FMul, 1.0) => Some(other),
        (Op::FMul, -1.0) => Some(g.unary(Op::FNeg, other)),
        (Op::FAdd, _) if unit == format.sign_bit().into() && g.as_const(args[2]) == Some(0) => Some(other),
        _ => None,
    }
}

/// Arithmetic gives only quiet NaNs.
fn is_signalling(g: &mut Graph, float: Value, depth: u32) -> Value {
    let node = *g.node(float);
    match node.op {
        op if op == Op::FQuiet || op.takes_rounding() && op.is_exact() => g.truth(false),
        Op::FNeg | Op::FAbs | Op::FFlush => is_signalling(g, node.args()[0], depth),
        Op::Select if depth > 0 => {
            let [if_true, if_false] = [1, 2].map(|arm| is_signalling(g, node.args()[arm], depth - 1));
            g.select(node.args()[0], if_true, if_false)
        }
        _ => g.is(Class::Signalling, float),
    }
}
