//! Shorthands for building conditions.

use waveproof_semantics::ir::{Graph, Op, Value};

pub(crate) trait Logic {
    fn any(&mut self, conditions: impl IntoIterator<Item = Value>) -> Value;
    fn all(&mut self, conditions: impl IntoIterator<Item = Value>) -> Value;
    /// `a && !b`
    fn and_not(&mut self, a: Value, b: Value) -> Value;
    fn differ(&mut self, a: Value, b: Value) -> Value;
    fn is_nonzero(&mut self, a: Value) -> Value;
    fn is_negative(&mut self, a: Value) -> Value;
    fn is_all_ones(&mut self, a: Value) -> Value;
    fn in_any_lane(&mut self, condition: Value) -> Value;
    /// Some values as one, the first lowest.
    fn join(&mut self, parts: &[Value]) -> Value;
    /// So many bits from `low` up of values of one width, the first lowest. Zeros follow the last.
    fn bits_of(&mut self, parts: &[Value], low: u32, width: u32) -> Value;
    /// The low bits, with the truncation pushed into sums and products so that known zeros fold away.
    fn low_bits(&mut self, a: Value, width: u32) -> Value;
}

impl Logic for Graph {
    fn any(&mut self, conditions: impl IntoIterator<Item = Value>) -> Value {
        conditions.into_iter().fold(self.truth(false), |any, condition| self.or(any, condition))
    }

    fn all(&mut self, conditions: impl IntoIterator<Item = Value>) -> Value {
        conditions.into_iter().fold(self.truth(true), |all, condition| self.and(all, condition))
    }

    fn and_not(&mut self, a: Value, b: Value) -> Value {
        let b = self.not(b);
        self.and(a, b)
    }

    fn differ(&mut self, a: Value, b: Value) -> Value {
        let same = self.eq(a, b);
        self.not(same)
    }

    fn is_nonzero(&mut self, a: Value) -> Value {
        let zero = self.like(a, 0);
        self.differ(a, zero)
    }

    fn is_negative(&mut self, a: Value) -> Value {
        self.bit(a, self.width(a) - 1)
    }

    fn is_all_ones(&mut self, a: Value) -> Value {
        self.with(Op::Eq, a, u128::MAX)
    }

    fn in_any_lane(&mut self, condition: Value) -> Value {
        let lanes = self.ballot(condition);
        self.is_nonzero(lanes)
    }

    fn join(&mut self, parts: &[Value]) -> Value {
        match parts {
            [only] => *only,
            // By halves, so that the bytes of a dword meet before it meets the next.
            _ => {
                let (low, high) = parts.split_at(parts.len().next_power_of_two() / 2);
                let [low, high] = [low, high].map(|half| self.join(half));
                self.concat(high, low)
            }
        }
    }

    fn bits_of(&mut self, parts: &[Value], low: u32, width: u32) -> Value {
        let each = self.width(parts[0]);
        let pieces = (low / each..(low + width).div_ceil(each)).map(|index| {
            let (from, to) = (low.max(index * each), (low + width).min((index + 1) * each));
            match parts.get(index as usize) {
                Some(&part) => self.extract(part, from - index * each, to - from),
                None => self.int(to - from, 0),
            }
        });
        let pieces = Vec::from_iter(pieces);
        self.join(&pieces)
    }

    fn low_bits(&mut self, a: Value, width: u32) -> Value {
        low_bits_within(self, a, width, 8)
    }
}

fn low_bits_within(g: &mut Graph, value: Value, width: u32, depth: u32) -> Value {
    let node = *g.node(value);
    match (node.op, node.args()) {
        _ if depth == 0 => g.extract(value, 0, width),
        (Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or, &[a, b]) => {
            let [a, b] = [a, b].map(|arg| low_bits_within(g, arg, width, depth - 1));
            g.binary(node.op, a, b)
        }
        (Op::Shl, &[_, count]) if g.as_const(count).is_some_and(|count| count >= width.into()) => g.int(width, 0),
        (Op::ZExt | Op::SExt, &[a]) if g.width(a) >= width => low_bits_within(g, a, width, depth - 1),
        _ => g.extract(value, 0, width),
    }
}
