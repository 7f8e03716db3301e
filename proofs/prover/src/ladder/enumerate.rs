//! Tries every value of an obligation's input bits, if they are few and no lane looks at another.

use std::collections::BTreeMap;

use waveproof_concrete_exec::fast::Function;
use waveproof_semantics::ir::{Graph, Op, Value, mask};

use super::attempts::Pending;
use super::{Climb, Ladder};
use crate::Rung;
use crate::goal::rebuild;

/// The most values that one obligation may compute.
const MAX_WORK: u128 = 1_000_000_000;

/// How many nodes there are to compute, and the bits of each free value that they depend on. A lane's bit of a mask
/// and the lane's number count as free, which can only add cases.
fn inputs(g: &Graph, roots: &[Value]) -> Option<(usize, BTreeMap<Value, u128>)> {
    let mut wanted: BTreeMap<Value, u128> = roots.iter().map(|&root| (root, 1)).collect();
    let (mut nodes, mut free) = (0, BTreeMap::new());
    while let Some((value, bits)) = wanted.pop_last() {
        let node = g.node(value);
        match node.op {
            Op::Input(_) | Op::Var { .. } | Op::Unspecified { .. } | Op::LaneBit => _ = free.insert(value, bits),
            Op::LaneId => _ = free.insert(value, bits & u128::from(g.wave().lanes() - 1)),
            op if !op.is_exact() => return None,
            op => {
                nodes += 1;
                let constant = node.args().get(1).and_then(|&arg| g.as_const(arg));
                for (position, &arg) in node.args().iter().enumerate() {
                    let used = match (op, constant) {
                        (Op::Extract(low), _) => bits << low,
                        (Op::And, Some(kept)) => bits & kept,
                        (Op::LShr, Some(count)) => bits.checked_shl(count.min(128) as u32).unwrap_or(0),
                        (Op::Select, _) if position > 0 => bits,
                        (Op::Concat, _) if position == 0 => bits >> g.width(node.args()[1]),
                        (Op::Concat | Op::ZExt | Op::Cast | Op::Not | Op::And | Op::Or | Op::Xor, _) => bits,
                        _ => u128::MAX,
                    };
                    *wanted.entry(arg).or_default() |= used & mask(g.width(arg));
                }
            }
        }
    }
    Some((nodes, free))
}

/// Counts through the subsets of each value's bits, like an odometer.
fn advance(case: &mut [u128], free: &BTreeMap<Value, u128>) {
    for (value, &bits) in case.iter_mut().zip(free.values()) {
        *value = value.wrapping_sub(bits) & bits;
        if *value != 0 {
            break;
        }
    }
}

impl Ladder<'_> {
    /// Keeps the obligations that cannot be enumerated.
    pub(super) fn enumerate(&mut self, pending: Vec<Pending>) -> Climb<Vec<Pending>> {
        let mut open = Vec::new();
        for item in pending {
            if self.is_impossible(&item.obligation)? {
                self.reached(Rung::Enumeration);
            } else {
                open.push(item);
            }
        }
        Ok(open)
    }

    fn is_impossible(&mut self, obligation: &[Value]) -> Climb<bool> {
        let g = &mut self.goal.graph;
        let all: Vec<Value> = self.goal.assumptions.iter().chain(obligation).copied().collect();
        let looks_across =
            |value: &Value| matches!(g.node(*value).op, Op::Ballot | Op::Shuffle | Op::Load(_) | Op::Atomic(_));
        if g.reachable(all.iter().copied()).iter().any(looks_across) {
            return Ok(false);
        }
        let all = super::propagate::propagate(g, &self.goal.assumptions, &all);
        let obligation = &all[self.goal.assumptions.len()..];
        // Under the conditions, whatever selects on one of them has its arm chosen, and the other arm's inputs drop out.
        let roots = rebuild(g, &all, |g, value, args| {
            (g.node(value).op == Op::Select && obligation.contains(&g.node(value).args()[0])).then(|| args[1])
        });
        let Some((nodes, free)) = inputs(g, &roots) else { return Ok(false) };
        let count: u32 = free.values().map(|bits| bits.count_ones()).sum();
        if count > 32 || (nodes as u128) << count > MAX_WORK {
            return Ok(false);
        }
        // Each lane of the fast executor takes a case of its own.
        let spread: Vec<(Value, Value)> = free.keys().map(|&leaf| (leaf, g.var(g.ty(leaf), true))).collect();
        let holds = g.substitute(&roots, &spread).into_iter().fold(g.truth(true), |all, root| g.and(all, root));
        let (lanes, Some(mut function)) = (g.wave().lanes(), Function::new(g, &[holds])) else { return Ok(false) };
        let (mut next, mut cases) = (vec![0; free.len()], vec![vec![0; free.len()]; lanes as usize]);
        for batch in 0..(1u64 << count).div_ceil(lanes.into()) {
            if batch % 64 == 0 && self.left().is_zero() {
                return Ok(false);
            }
            for case in &mut cases {
                case.copy_from_slice(&next);
                advance(&mut next, &free);
            }
            for (index, &(_, variable)) in spread.iter().enumerate() {
                function.set(variable, |lane| cases[lane as usize][index]);
            }
            function.run();
            if let Some(lane) = (0..lanes).find(|&lane| function.get(holds, lane) == 1) {
                let mut sample = self.search.admissible.clone().unwrap_or_default();
                let values = free.keys().zip(&cases[lane as usize]).map(|(&leaf, &bits)| (leaf, vec![bits]));
                sample.leaves.extend(values.filter(|(leaf, _)| self.search.plan.leaves.contains(leaf)));
                let found = [u64::MAX, 0]
                    .into_iter()
                    .find_map(|exec| self.search.try_sample(self.search.with_exec(&sample, exec)));
                return self.refute(Rung::Enumeration, found).map(|()| false);
            }
        }
        Ok(true)
    }
}
