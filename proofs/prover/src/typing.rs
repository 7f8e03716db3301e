//! Which bits of a result the IR makes a float of, so that only those may differ in NaN payload or sign of zero.

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Class, FloatFormat, Graph, Op, Type, Value, mask};

use crate::Equality;

const MAX_DEPTH: u32 = 200;

#[derive(Default)]
pub(crate) struct Typing {
    known: FxHashMap<(Value, u32, FloatFormat), Value>,
}

/// The bits that may be set.
fn possible(g: &Graph, value: Value, depth: u32) -> u128 {
    let node = g.node(value);
    let of = |index: usize| possible(g, node.args()[index], depth - 1);
    match node.op {
        Op::Const(bits) => bits,
        _ if depth == 0 => mask(node.ty.width()),
        Op::And | Op::Or | Op::Concat => g.apply(value, &[of(0), of(1)]),
        Op::ZExt | Op::Extract(_) => g.apply(value, &[of(0)]),
        Op::Shl | Op::LShr if g.as_const(node.args()[1]).is_some() => g.apply(value, &[of(0), of(1)]),
        _ => mask(node.ty.width()),
    }
}

/// Two registers as one value, with selections on the same condition pulled out so that its halves can meet.
pub(crate) fn join(g: &mut Graph, high: Value, low: Value, budget: &mut u32) -> Value {
    let (a, b) = (*g.node(high), *g.node(low));
    if a.op == Op::Select && b.op == Op::Select && a.args()[0] == b.args()[0] && *budget > 0 {
        *budget -= 1;
        let [if_true, if_false] = [1, 2].map(|arm| join(g, a.args()[arm], b.args()[arm], budget));
        return g.select(a.args()[0], if_true, if_false);
    }
    g.concat(high, low)
}

/// Whether two floats differ at most in a way that the equality allows.
pub(crate) fn alike(g: &mut Graph, equality: Equality, format: FloatFormat, low: u32, values: [Value; 2]) -> Value {
    let floats =
        values.map(|value| g.extract(value, low, format.width())).map(|bits| g.cast(bits, Type::Float(format)));
    let mut alike = g.truth(false);
    for (class, _) in
        [(Class::Nan, equality.any_nan), (Class::Zero, equality.any_zero)].into_iter().filter(|&(_, allowed)| allowed)
    {
        let [a, b] = floats.map(|float| g.is(class, float));
        let both = g.and(a, b);
        alike = g.or(alike, both);
    }
    alike
}

impl Typing {
    /// The condition under which the bits from `low` up are a float of this format that was at most moved about.
    pub(crate) fn is_float(&mut self, g: &mut Graph, value: Value, low: u32, format: FloatFormat) -> Value {
        self.look(g, value, low, format, MAX_DEPTH)
    }

    fn look(&mut self, g: &mut Graph, value: Value, low: u32, format: FloatFormat, depth: u32) -> Value {
        if let Some(&known) = self.known.get(&(value, low, format)) {
            return known;
        }
        if depth == 0 || low + format.width() > g.width(value) {
            return g.truth(false);
        }
        let node = *g.node(value);
        let (args, field) = (node.args(), mask(format.width()) << low);
        let constant = args.get(1).and_then(|&arg| g.as_const(arg));
        let count = constant.map(|count| count.min(128) as u32);
        let mut within = |g: &mut Graph, arg: usize, low: u32| self.look(g, args[arg], low, format, depth - 1);
        let result = match (node.op, count) {
            (Op::Cast, _) => g.truth(g.ty(args[0]) == Type::Float(format)),
            (Op::Select, _) => {
                let (a, b) = (within(g, 1, low), within(g, 2, low));
                g.select(args[0], a, b)
            }
            (Op::Shuffle, _) => {
                let there = within(g, 0, low);
                g.shuffle(there, args[1])
            }
            (Op::Concat, _) if low >= g.width(args[1]) => within(g, 0, low - g.width(args[1])),
            (Op::Concat, _) => within(g, 1, low),
            (Op::Extract(base), _) => within(g, 0, low + u32::from(base)),
            (Op::ZExt | Op::SExt, _) => within(g, 0, low),
            (Op::Shl, Some(count)) if count <= low => within(g, 0, low - count),
            (Op::LShr | Op::AShr, Some(count)) => within(g, 0, low + count),
            (Op::And, _) if constant.is_some_and(|bits| bits & field == field) => within(g, 0, low),
            (Op::Or, _) if possible(g, args[1], 4) & field == 0 => within(g, 0, low),
            (Op::Or, _) if possible(g, args[0], 4) & field == 0 => within(g, 1, low),
            _ => g.truth(false),
        };
        self.known.insert((value, low, format), result);
        result
    }

    /// Whether both values have a float of this format there, and those are alike.
    pub(crate) fn excuse(
        &mut self,
        g: &mut Graph,
        equality: Equality,
        format: FloatFormat,
        low: u32,
        values: [Value; 2],
    ) -> Value {
        let [a, b] = values.map(|value| self.is_float(g, value, low, format));
        let typed = g.and(a, b);
        if g.as_const(typed) == Some(0) {
            return typed;
        }
        let alike = alike(g, equality, format, low, values);
        g.and(typed, alike)
    }
}
