//! Bounds on the values of a graph, which decide a rule's assumptions and compute its constants.

use waveproof_semantics::ir::{Graph, Op, Type, Value, mask};

/// The least and the greatest that a value can be, as unsigned numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Range {
    pub(super) low: u128,
    pub(super) high: u128,
}

impl Range {
    pub(super) fn exactly(bits: u128) -> Range {
        Range { low: bits, high: bits }
    }

    pub(super) fn any(width: u32) -> Range {
        Range { low: 0, high: mask(width) }
    }

    pub(super) fn constant(self) -> Option<u128> {
        (self.low == self.high).then_some(self.low)
    }

    /// What both allow. Only a wrong rule can leave nothing, and the proof then rejects what follows from it.
    pub(super) fn meet(self, other: Range) -> Range {
        let both = Range { low: self.low.max(other.low), high: self.high.min(other.high) };
        if both.low <= both.high { both } else { self }
    }
}

/// Some values of a graph, in an order of evaluation.
pub(super) struct Formulas {
    pub(super) graph: Graph,
    order: Vec<Value>,
}

impl Formulas {
    pub(super) fn new(graph: Graph, roots: impl IntoIterator<Item = Value>) -> Formulas {
        Formulas { order: graph.reachable(roots), graph }
    }

    /// The primitives that the values are made of.
    pub(super) fn ops(&self) -> impl Iterator<Item = Op> + '_ {
        self.order.iter().map(|&value| self.graph.node(value).op)
    }

    /// Bounds by [`Value::index`], given those that `leaf` knows for inputs and variables.
    pub(super) fn bounds(&self, leaf: impl Fn(Value, Op) -> Option<Range>) -> Vec<Range> {
        let mut all = vec![Range::any(128); self.graph.len()];
        for &value in &self.order {
            let node = self.graph.node(value);
            if node.ty == Type::Memory {
                continue;
            }
            let args: Vec<Range> = node.args().iter().map(|arg| all[arg.index()]).collect();
            let known = match node.op {
                Op::Const(bits) => Some(Range::exactly(bits)),
                Op::Input(_) | Op::Var { .. } => leaf(value, node.op),
                op if !op.is_exact() => None,
                _ => match args.iter().map(|arg| arg.constant()).collect::<Option<Vec<u128>>>() {
                    Some(bits) => Some(Range::exactly(self.graph.apply(value, &bits))),
                    None => bound(node.op, self.graph.width(node.args()[0]), &args),
                },
            };
            let any = Range::any(node.ty.width());
            all[value.index()] = known.filter(|range| range.high <= any.high).unwrap_or(any);
        }
        all
    }

    /// Bounds on one input, given that all the `conditions` hold.
    pub(super) fn narrow(&self, input: Op, conditions: &[Value]) -> Range {
        let excluded = |low, high| {
            let bounds = self.bounds(|_, op| (op == input).then_some(Range { low, high }));
            conditions.iter().any(|condition| bounds[condition.index()].high == 0)
        };
        let mut range = Range::any(32);
        for step in (0..32).rev().map(|bit| 1u128 << bit) {
            if range.high - range.low >= step && excluded(range.high - step + 1, range.high) {
                range.high -= step;
            }
            if range.high - range.low >= step && excluded(range.low, range.low + step - 1) {
                range.low += step;
            }
        }
        range
    }
}

fn less(a: Range, b: Range) -> Range {
    Range { low: (a.high < b.low).into(), high: (a.low < b.high).into() }
}

/// `width` is that of the first argument. A bound beyond the result's width means that it may wrap.
fn bound(op: Op, width: u32, args: &[Range]) -> Option<Range> {
    let (range, sign) = (|low, high| Range { low, high }, 1u128 << (width - 1));
    let ones = |bits: u128| u128::MAX.checked_shr(bits.leading_zeros()).unwrap_or(0);
    let down = |bits: u128, count: u128| if count < 128 { bits >> count } else { 0 };
    let signed = |a: Range| (a.low & sign == a.high & sign).then_some(range(a.low ^ sign, a.high ^ sign));
    Some(match (op, args) {
        (Op::Not, &[a]) => range(mask(width) - a.high, mask(width) - a.low),
        (Op::And, &[a, b]) => range(0, a.high.min(b.high)),
        (Op::Or, &[a, b]) => range(a.low.max(b.low), ones(a.high | b.high)),
        (Op::Xor, &[a, b]) => range(0, ones(a.high | b.high)),
        (Op::Add, &[a, b]) => range(a.low.checked_add(b.low)?, a.high.checked_add(b.high)?),
        (Op::Mul, &[a, b]) => range(a.low.checked_mul(b.low)?, a.high.checked_mul(b.high)?),
        (Op::Shl, &[a, b]) if b.high < a.high.leading_zeros().into() => range(a.low << b.low, a.high << b.high),
        (Op::LShr, &[a, b]) => range(down(a.low, b.high), down(a.high, b.low)),
        (Op::Extract(low), &[a]) => range(a.low >> low, a.high >> low),
        (Op::ZExt | Op::Cast, &[a]) => a,
        (Op::SExt, &[a]) if a.high < sign => a,
        (Op::Popcount | Op::Clz | Op::Ctz, _) => range(0, width.into()),
        (Op::Select, &[condition, a, b]) => match condition.constant() {
            Some(bit) => [b, a][bit as usize],
            None => range(a.low.min(b.low), a.high.max(b.high)),
        },
        (Op::Eq, &[a, b]) if a.high < b.low || b.high < a.low => Range::exactly(0),
        (Op::Ult, &[a, b]) => less(a, b),
        (Op::Slt, &[a, b]) => less(signed(a)?, signed(b)?),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_hold_for_every_pair_of_small_ranges() {
        let ranges: Vec<Range> = (0..8).flat_map(|low| (low..8).map(move |high| Range { low, high })).collect();
        let ty = Type::bits(3);
        for op in [Op::And, Op::Or, Op::Xor, Op::Add, Op::Mul, Op::Shl, Op::LShr, Op::Eq, Op::Ult, Op::Slt] {
            let result = if matches!(op, Op::Eq | Op::Ult | Op::Slt) { Type::BOOL } else { ty };
            for (a, b) in ranges.iter().flat_map(|&a| ranges.iter().map(move |&b| (a, b))) {
                let Some(range) = bound(op, 3, &[a, b]).filter(|range| range.high < 8) else { continue };
                for (x, y) in (a.low..=a.high).flat_map(|x| (b.low..=b.high).map(move |y| (x, y))) {
                    assert!((range.low..=range.high).contains(&op.evaluate(result, ty, &[x, y])), "{op:?} {x} {y}");
                }
            }
        }
    }
}
