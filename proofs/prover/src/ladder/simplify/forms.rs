//! Puts conditions, masks, sums and loads into their usual forms, from the leaves up. Every value keeps all its bits,
//! in every lane.

use waveproof_semantics::ir::{Graph, Op, Type, Value, mask};
use waveproof_smt::Collisions;

use super::Simplifier;
use super::diagrams::Truth;
use super::forward::Forwarder;
use super::sums::Sums;
use crate::goal::rebuild;

/// Through how many choices and logical operations a half of 64 bits is followed.
const HALVING_DEPTH: u32 = 4;
/// Into how many parts the condition of a ballot is taken.
const MOST_CONJUNCTS: usize = 16;
/// How many of the atomics before one are looked at for its twin.
const RECENT_ATOMICS: usize = 64;

impl Simplifier {
    pub(super) fn usual_forms(&mut self, g: &mut Graph, roots: &[Value], collisions: Collisions) -> Vec<Value> {
        let (mut sums, mut atomics) = (Sums::default(), Vec::new());
        rebuild(g, roots, |g, old, args| {
            let (op, ty) = (g.node(old).op, g.ty(old));
            if matches!(op, Op::Load(_) | Op::Store(_) | Op::Atomic(_)) {
                args[1] = sums.first(g, args[1], true);
            }
            let value = match (op, &args[..]) {
                (Op::Load(access), &[memory, address, enable]) => {
                    Forwarder { g, sums: &mut sums, collisions }.load(access, [memory, address, enable])
                }
                (Op::Atomic(_), args) => {
                    let own = g.add_node(op, ty, args);
                    let same =
                        atomics.iter().rev().take(RECENT_ATOMICS).copied().find(|&it| is_same_update(g, it, own));
                    atomics.extend(same.is_none().then_some(own));
                    same.unwrap_or(own)
                }
                (_, args) if args == g.node(old).args() => old,
                (_, args) => g.add_node(op, ty, args),
            };
            let value = self.of_lanes(g, value).or_else(|| of_integers(g, &mut sums, value)).unwrap_or(value);
            Some(match g.node(value).op {
                _ if ty == Type::BOOL => self.logic.condition(g, value),
                Op::Select => self.logic.choice(g, value).unwrap_or(value),
                _ => value,
            })
        })
    }

    fn of_lanes(&mut self, g: &mut Graph, value: Value) -> Option<Value> {
        let (node, lanes) = (*g.node(value), g.wave().lanes());
        let Simplifier { logic, masks } = self;
        match (node.op, node.args()) {
            (Op::LaneBit, &[mask]) => Some(masks.bit(g, logic, mask, None)),
            (Op::Shuffle, &[moved, lane]) if masks.is_symmetric(g, moved, lane) => Some(moved),
            (Op::Shuffle, &[moved, lane]) => masks.in_lane(g, moved, g.as_const(lane)? as u32 % lanes),
            (Op::Eq, &[a, b])
                if g.width(a) == lanes && !node.per_lane && (masks.is_mask(g, a) || masks.is_mask(g, b)) =>
            {
                let different = g.xor(a, b);
                let bit = masks.bit(g, logic, different, None);
                Some(in_no_lane(g, bit))
            }
            (Op::Extract(low @ (0 | 32)), &[whole])
                if node.per_lane && (g.width(value), g.width(whole)) == (32, 64) =>
            {
                Some(half_of(g, whole, low.into(), HALVING_DEPTH)).filter(|&half| half != value)
            }
            // A comparison's result is already within EXEC.
            (Op::And, &[a, b]) if g.width(a) == lanes && masks.is_mask(g, value) => {
                let bits = [a, b].map(|mask| masks.bit(g, logic, mask, None));
                let [first, second] = bits.map(|bit| logic.of(g, bit));
                let both = logic.diagrams.and(first, second)?;
                let is_both = |&(_, truth): &(Value, Truth)| truth == both;
                [(a, first), (b, second)].into_iter().find(is_both).map(|(mask, _)| mask)
            }
            _ => None,
        }
    }
}

/// Whether a condition holds in no lane. What is the same in all lanes comes out of the ballot, so that a branch on a
/// mask meets one on a scalar.
fn in_no_lane(g: &mut Graph, condition: Value) -> Value {
    let (mut pending, mut parts) = (vec![condition], [Vec::new(), Vec::new()]);
    while let Some(part) = pending.pop() {
        let node = g.node(part);
        match node.op == Op::And
            && node.per_lane
            && parts.iter().map(Vec::len).sum::<usize>() + pending.len() < MOST_CONJUNCTS
        {
            true => pending.extend(node.args()),
            false => parts[usize::from(node.per_lane)].push(part),
        }
    }
    if parts[0].is_empty() {
        parts[1] = vec![condition];
    }
    let [shared, own] = parts.map(|parts| parts.into_iter().fold(g.truth(true), |all, part| g.and(all, part)));
    let (fails, lanes) = (g.not(shared), g.ballot(own));
    let is_empty = g.with(Op::Eq, lanes, 0);
    g.or(fails, is_empty)
}

/// A dword of 64 bits, made as a lane makes it: with choices and logic on dwords.
fn half_of(g: &mut Graph, whole: Value, low: u32, depth: u32) -> Value {
    let node = *g.node(whole);
    match (node.op, node.args()) {
        (Op::And | Op::Or | Op::Xor, &[a, b]) if depth > 0 => {
            let [a, b] = [a, b].map(|it| half_of(g, it, low, depth - 1));
            g.binary(node.op, a, b)
        }
        (Op::Select, &[condition, a, b]) if depth > 0 => {
            let [a, b] = [a, b].map(|it| half_of(g, it, low, depth - 1));
            g.select(condition, a, b)
        }
        _ => g.extract(whole, low, 32),
    }
}

/// Whether two atomics differ only in the name of their old value.
fn is_same_update(g: &mut Graph, first: Value, second: Value) -> bool {
    let (ours, theirs) = (*g.node(first), *g.node(second));
    let (&[ref place @ .., old, new], &[ref other_place @ .., other_old, other_new]) = (ours.args(), theirs.args())
    else {
        return false;
    };
    matches!(ours.op, Op::Atomic(_))
        && (ours.op, place) == (theirs.op, other_place)
        && g.substitute(&[other_new], &[(other_old, old)])[0] == new
}

fn of_integers(g: &mut Graph, sums: &mut Sums, value: Value) -> Option<Value> {
    let (node, width) = (*g.node(value), g.width(value));
    match (node.op, node.args()) {
        (Op::Extract(low), &[whole]) if sums.largest(g, whole) >> low == 0 => Some(g.like(value, 0)),
        (Op::SExt, &[narrow]) if sums.largest(g, narrow) <= mask(g.width(narrow) - 1) => Some(g.zext(narrow, width)),
        (Op::Ult, &[a, limit]) if sums.largest(g, a) < g.as_const(limit)? => Some(g.truth(true)),
        (Op::And, &[a, kept]) if width > 1 => {
            let kept = g.as_const(kept)? | known_zeros(g, a);
            (sums.largest(g, a) <= mask(kept.trailing_ones())).then_some(a)
        }
        // The lesser or the greater of two integers, which is the same whichever of them a tie gives.
        (Op::Select, &[test, a, b])
            if let (op @ (Op::Ult | Op::Slt), &[x, y]) = (g.node(test).op, g.node(test).args()) =>
        {
            (x > y && ([x, y] == [a, b] || [x, y] == [b, a])).then(|| {
                let reversed = g.binary(op, y, x);
                g.select(reversed, b, a)
            })
        }
        (Op::Concat, &[high, low]) if let Some(joined) = rejoined(g, high, low) => {
            Some(if width == 64 { sums.first(g, joined, false) } else { joined })
        }
        (Op::Eq, &[a, b]) if g.width(a) > 1 => {
            let distance = sums.sum(g, a).above(&sums.sum(g, b), g.width(a))?;
            Some(g.truth(distance == 0))
        }
        (Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Or, _) if width > 1 => Some(sums.first(g, value, width == 64)),
        (Op::Concat, _) if width == 64 => Some(sums.first(g, value, false)),
        _ => None,
    }
}

/// The low bits that are plainly 0, as in an aligned pointer.
fn known_zeros(g: &Graph, value: Value) -> u128 {
    match (g.node(value).op, g.node(value).args()) {
        (Op::Concat, &[_, low]) if g.as_const(low) == Some(0) => mask(g.width(low)),
        _ => 0,
    }
}

/// The concatenation of two values, if the first continues the slice that the second starts with.
fn rejoined(g: &mut Graph, high: Value, low: Value) -> Option<Value> {
    let (Op::Concat, &[middle, rest]) = (g.node(low).op, g.node(low).args()) else { return None };
    let upper = g.concat(high, middle);
    (g.node(upper).op != Op::Concat).then(|| g.concat(upper, rest))
}
