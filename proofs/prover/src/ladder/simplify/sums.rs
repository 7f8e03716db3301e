//! Integers as sums of multiples of other values, and how large they can be.
//!
//! Two values with the same sum are equal, however they were added up. A pair of 32-bit additions with a carry between
//! them has the sum of one 64-bit addition.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Graph, Op, Value, mask, sign_extend};

const MAX_TERMS: usize = 40;
/// How deep a value is followed. Values that are met in order are never deep.
const MAX_DEPTH: u32 = 24;

/// Values with their factors, and a constant, modulo 2 to the width.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Sum {
    pub(super) terms: BTreeMap<Value, u128>,
    constant: u128,
}

impl Sum {
    fn of(value: Value) -> Sum {
        Sum { terms: BTreeMap::from([(value, 1)]), constant: 0 }
    }

    fn plus(mut self, other: &Sum, factor: u128, width: u32) -> Sum {
        let add = |sum: u128, more: u128| sum.wrapping_add(more.wrapping_mul(factor)) & mask(width);
        for (&term, &own) in &other.terms {
            let total = self.terms.entry(term).or_insert(0);
            *total = add(*total, own);
        }
        self.terms.retain(|_, factor| *factor != 0);
        Sum { constant: add(self.constant, other.constant), ..self }
    }

    /// How far it lies above another sum, if that is a constant.
    pub(super) fn above(&self, other: &Sum, width: u32) -> Option<i128> {
        (self.terms == other.terms).then(|| sign_extend(self.constant.wrapping_sub(other.constant), width))
    }
}

#[derive(Default)]
pub(super) struct Sums {
    sums: FxHashMap<Value, Sum>,
    bounds: FxHashMap<Value, (u128, u32)>,
    /// The first value that had each sum, and the first that had its terms.
    firsts: FxHashMap<(BTreeMap<Value, u128>, Option<u128>), Value>,
}

impl Sums {
    /// No value of it is greater.
    pub(super) fn largest(&mut self, g: &Graph, value: Value) -> u128 {
        self.bound(g, value, MAX_DEPTH).0
    }

    /// A number that no value exceeds, and how many of the low bits are always 0.
    fn bound(&mut self, g: &Graph, value: Value, depth: u32) -> (u128, u32) {
        if let Some(&known) = self.bounds.get(&value) {
            return known;
        }
        let (node, width) = (g.node(value), g.width(value));
        let count = node.args().get(1).and_then(|&arg| g.as_const(arg)).filter(|&it| it < width.into());
        let mut of = |index: usize| self.bound(g, node.args()[index], depth - 1);
        let (largest, zeros) = match (node.op, count) {
            (Op::Const(bits), _) => (Some(bits), bits.trailing_zeros()),
            (Op::LaneId, _) => (Some(u128::from(g.wave().lanes()) - 1), 0),
            _ if depth == 0 => (None, 0),
            (Op::ZExt, _) => (Some(of(0).0), of(0).1),
            (Op::Extract(low), _) => (Some(of(0).0 >> low), of(0).1.saturating_sub(low.into())),
            (Op::LShr, Some(count)) => (Some(of(0).0 >> count), 0),
            (Op::Shl, Some(count)) => (of(0).0.checked_mul(1 << count), of(0).1 + count as u32),
            (Op::Concat, _) => (Some(of(0).0 << g.width(node.args()[1]) | of(1).0), of(1).1),
            (Op::And, _) => (Some(of(0).0.min(of(1).0)), of(0).1.max(of(1).1)),
            (Op::Add | Op::Or | Op::Xor, _) => (of(0).0.checked_add(of(1).0), of(0).1.min(of(1).1)),
            (Op::Mul, _) => (of(0).0.checked_mul(of(1).0), of(0).1 + of(1).1),
            (Op::Select, _) => (Some(of(1).0.max(of(2).0)), of(1).1.min(of(2).1)),
            _ => (None, 0),
        };
        let bound = (largest.unwrap_or(u128::MAX).min(mask(width)), zeros.min(width));
        self.bounds.insert(value, bound);
        bound
    }

    /// Whether one value has only bits below the lowest that the other can have.
    fn are_apart(&mut self, g: &Graph, a: Value, b: Value) -> bool {
        let [a, b] = [a, b].map(|value| self.bound(g, value, MAX_DEPTH));
        a.0 <= mask(b.1) || b.0 <= mask(a.1)
    }

    pub(super) fn sum(&mut self, g: &mut Graph, value: Value) -> Sum {
        self.sum_within(g, value, MAX_DEPTH)
    }

    fn sum_within(&mut self, g: &mut Graph, value: Value, depth: u32) -> Sum {
        if let Some(known) = self.sums.get(&value) {
            return known.clone();
        }
        let sum = depth.checked_sub(1).and_then(|depth| self.expand(g, value, depth));
        let sum = sum.filter(|sum| sum.terms.len() <= MAX_TERMS).unwrap_or_else(|| Sum::of(value));
        self.sums.insert(value, sum.clone());
        sum
    }

    /// The values that one is the sum of, with their factors.
    fn parts(&mut self, g: &Graph, value: Value) -> Option<Vec<(Value, u128)>> {
        let node = g.node(value);
        let &[a, b] = node.args() else { return None };
        Some(match (node.op, g.as_const(b)) {
            (Op::Add, _) => vec![(a, 1), (b, 1)],
            (Op::Or | Op::Xor, _) if self.are_apart(g, a, b) => vec![(a, 1), (b, 1)],
            (Op::Sub, _) => vec![(a, 1), (b, u128::MAX)],
            (Op::Mul, Some(factor)) => vec![(a, factor)],
            (Op::Shl, Some(count)) if count < node.ty.width().into() => vec![(a, 1 << count)],
            _ => return None,
        })
    }

    fn expand(&mut self, g: &mut Graph, value: Value, depth: u32) -> Option<Sum> {
        let (node, width) = (*g.node(value), g.width(value));
        let parts = match (node.op, node.args()) {
            (Op::Const(constant), _) => return Some(Sum { constant, ..Sum::default() }),
            (Op::Concat, &[high, low]) if [high, low].map(|half| g.width(half)) == [32, 32] => {
                return Some(self.pair(g, high, low, depth));
            }
            // A narrow sum that cannot overflow is the sum of its parts, widened.
            (Op::ZExt, &[narrow]) => {
                let parts = self.parts(g, narrow)?;
                let add = |sum: u128, &(part, factor): &_| sum.checked_add(self.largest(g, part).checked_mul(factor)?);
                (parts.iter().try_fold(0, add)? <= mask(g.width(narrow))).then_some(())?;
                parts.into_iter().map(|(part, factor)| (g.zext(part, width), factor)).collect()
            }
            _ => self.parts(g, value)?,
        };
        Some(
            parts
                .into_iter()
                .fold(Sum::default(), |sum, (part, factor)| sum.plus(&self.sum_within(g, part, depth), factor, width)),
        )
    }

    /// The 64-bit value that has `low` as its low half and `term` as its high half, if the term shows one.
    fn whole_of(&mut self, g: &mut Graph, term: Value, low: Value, depth: u32) -> Option<Value> {
        let view = |g: &Graph, value: Value| (g.node(value).op, g.node(value).args().to_vec());
        let (op, args) = view(g, term);
        let whole = match op {
            Op::Extract(32) => g.extract(args[0], 0, 64),
            Op::AShr if g.as_const(args[1]) == Some(31) => g.sext(args[0], 64),
            // A carry: whether a sum of less than 33 bits has its top one.
            Op::ZExt if g.node(args[0]).op == Op::Not => {
                let (Op::Ult, compared) = view(g, g.node(args[0]).args()[0]) else { return None };
                let is_carry = g.as_const(compared[1]) == Some(1 << 32) && self.largest(g, compared[0]) < 1 << 33;
                is_carry.then(|| g.zext(compared[0], 64))?
            }
            _ => return None,
        };
        let own = g.extract(whole, 0, 32);
        (self.sum_within(g, own, depth) == self.sum_within(g, low, depth)).then_some(whole)
    }

    /// Two dwords as one sum. Each term of the high one that continues the low one is taken together with it.
    fn pair(&mut self, g: &mut Graph, high: Value, low: Value, depth: u32) -> Sum {
        let (mut high, mut pending, mut sum) = (self.sum_within(g, high, depth), vec![g.zext(low, 64)], Sum::default());
        while let Some(part) = pending.pop() {
            let ones = Vec::from_iter(high.terms.iter().filter(|it| *it.1 == 1).map(|it| *it.0));
            let low = (self.largest(g, part) < 1 << 32).then(|| g.extract(part, 0, 32));
            match ones.into_iter().find_map(|term| Some((term, self.whole_of(g, term, low?, depth)?))) {
                Some((term, whole)) => {
                    high.terms.remove(&term);
                    let node = g.node(whole);
                    pending.extend(if node.op == Op::Add { node.args().to_vec() } else { vec![whole] });
                }
                None => sum = sum.plus(&self.sum_within(g, part, depth), 1, 64),
            }
        }
        let terms = high.terms.into_iter().map(|(term, factor)| (g.zext(term, 64), factor));
        let widened = terms.fold(Sum { constant: high.constant, ..Sum::default() }, |sum, (term, factor)| {
            sum.plus(&Sum::of(term), factor, 64)
        });
        sum.plus(&widened, 1 << 32, 64)
    }

    /// The first value that had the same sum. With `at_offset`, it may be one with the same terms plus a constant.
    pub(super) fn first(&mut self, g: &mut Graph, value: Value, at_offset: bool) -> Value {
        let Sum { terms, constant } = self.sum(g, value);
        if terms.is_empty() {
            return g.like(value, constant);
        } else if let Some((&only, 1)) = terms.first_key_value().filter(|_| terms.len() == 1 && constant == 0) {
            return only;
        }
        let base = *self.firsts.entry((terms.clone(), None)).or_insert(value);
        let first = if at_offset && !self.firsts.contains_key(&(terms.clone(), Some(constant))) {
            let distance = constant.wrapping_sub(self.sum(g, base).constant);
            g.with(Op::Add, base, distance)
        } else {
            value
        };
        let first = *self.firsts.entry((terms, Some(constant))).or_insert(first);
        if g.node(first).per_lane && !g.node(value).per_lane { value } else { first }
    }
}
