//! Recognises the bit counts that the manuals write as loops over a dword, once those have been unrolled.

use super::{Graph, Op, Value};

const RUN: u32 = 32;

impl Graph {
    /// The value that this is one bit of, and which.
    fn single_bit(&self, value: Value) -> Option<(Value, u32)> {
        let node = self.node(value);
        match node.op {
            Op::Extract(position) if node.ty.width() == 1 => Some((node.args()[0], position.into())),
            _ => None,
        }
    }

    /// `select(bit0, n, select(bit1, n + 1, ...))` over a dword, from either end, as a count of zeros.
    pub(super) fn first_set_bit(&mut self, condition: Value, count: Value, otherwise: Value) -> Option<Value> {
        let ((source, start), first) = (self.single_bit(condition)?, self.as_const(count)?);
        let upward = start % RUN == 0;
        if self.ty(count) != super::Type::B32 || first % u128::from(RUN) != 0 || !upward && start % RUN != RUN - 1 {
            return None;
        }
        let mut rest = otherwise;
        for step in 1..RUN {
            let (Op::Select, &[bit, count, next]) = (self.node(rest).op, self.node(rest).args()) else { return None };
            let position = if upward { start + step } else { start - step };
            if self.single_bit(bit) != Some((source, position))
                || self.as_const(count) != Some(first + u128::from(step))
            {
                return None;
            }
            rest = next;
        }
        let dword = self.extract(source, start - start % RUN, RUN);
        let (zeros, is_zero) = (self.unary(if upward { Op::Ctz } else { Op::Clz }, dword), self.with(Op::Eq, dword, 0));
        let found = self.add(zeros, count);
        Some(self.select(is_zero, rest, found))
    }

    /// A sum of every bit of a dword, the highest added last, as a count of ones.
    pub(super) fn sum_of_bits(&mut self, a: Value, b: Value) -> Option<Value> {
        let bit = |value: Value| {
            self.single_bit(*self.node(value).args().first().filter(|_| self.node(value).op == Op::ZExt)?)
        };
        let ends_run = |value| bit(value).filter(|(_, position)| position % RUN == RUN - 1);
        let ((source, last), mut rest) =
            ends_run(b).map(|end| (end, Some(a))).or(ends_run(a).map(|end| (end, Some(b))))?;
        for position in (last + 1 - RUN..last).rev() {
            let (sum, wanted) = (rest?, Some((source, position)));
            rest = match (self.node(sum).op, self.node(sum).args()) {
                (Op::Add, &[x, y]) if bit(y) == wanted => Some(x),
                (Op::Add, &[x, y]) if bit(x) == wanted => Some(y),
                _ if bit(sum) == wanted => None,
                _ => return None,
            };
        }
        let dword = self.extract(source, last + 1 - RUN, RUN);
        let ones = self.unary(Op::Popcount, dword);
        let ones = self.zext(ones, self.width(a));
        Some(rest.map_or(ones, |rest| self.add(rest, ones)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::WaveSize;
    use crate::ir::Type;

    #[test]
    fn unrolled_loops_become_counts_of_the_same_value() {
        let mut g = Graph::new(WaveSize::W32);
        let (x, base) = (g.var(Type::B64, false), g.var(Type::B32, false));
        let (mut trailing, mut leading, mut ones) = (base, base, base);
        for step in (0..64).rev() {
            let (count, low, high) = (g.int(32, step.into()), g.bit(x, step), g.bit(x, 63 - step));
            (trailing, leading) = (g.select(low, count, trailing), g.select(high, count, leading));
            let one = g.zext(high, 32);
            ones = g.add(ones, one);
        }
        assert!(g.reachable([trailing, leading, ones]).len() < 30);
        for input in [0u64, 1, 1 << 31, 1 << 32, 0x00f0_0000_0000_0600, u64::MAX] {
            let inputs = [(x, g.int(64, input.into())), (base, g.int(32, 64))];
            let got: Vec<_> =
                g.substitute(&[trailing, leading, ones], &inputs).iter().map(|&v| g.as_const(v)).collect();
            assert_eq!(
                got,
                [input.trailing_zeros(), input.leading_zeros(), 64 + input.count_ones()].map(|n| Some(n.into()))
            );
        }
    }
}
