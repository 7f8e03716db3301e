//! Tries every value of an obligation's input bits, if they are few and no lane looks at another.

use std::collections::BTreeMap;

use waveproof_semantics::ir::{Graph, Op, Value, mask};

use super::attempts::Pending;
use super::{Climb, Ladder};
use crate::Rung;
use crate::goal::rebuild;

/// The most values that one obligation may compute.
const MAX_WORK: u128 = 300_000_000;

/// The nodes to compute, and the bits of each free value that they depend on. A lane's bit of a mask and the lane's
/// number count as free, which can only add cases.
fn inputs(g: &Graph, roots: &[Value]) -> Option<(Vec<Value>, BTreeMap<Value, u128>)> {
    let mut wanted: BTreeMap<Value, u128> = roots.iter().map(|&root| (root, 1)).collect();
    let (mut order, mut free) = (Vec::new(), BTreeMap::new());
    while let Some((value, bits)) = wanted.pop_last() {
        let node = g.node(value);
        match node.op {
            Op::Input(_) | Op::Var { .. } | Op::Unspecified { .. } | Op::LaneBit => _ = free.insert(value, bits),
            Op::LaneId => _ = free.insert(value, bits & u128::from(g.wave().lanes() - 1)),
            op if matches!(op, Op::Approx(_)) || !op.is_lane_local() => return None,
            op => {
                order.push(value);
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
    order.reverse();
    Some((order, free))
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
        let Some((order, free)) = inputs(g, &roots) else { return Ok(false) };
        let count: u32 = free.values().map(|bits| bits.count_ones()).sum();
        if count > 32 || (order.len() as u128) << count > MAX_WORK {
            return Ok(false);
        }
        let (g, mut values) = (&self.goal.graph, vec![0; self.goal.graph.len()]);
        for case in 0..1u64 << count {
            if case % 1024 == 0 && self.left().is_zero() {
                return Ok(false);
            }
            for &value in &order {
                let mut args = [0; 5];
                args.iter_mut().zip(g.node(value).args()).for_each(|(bits, arg)| *bits = values[arg.index()]);
                values[value.index()] = g.apply(value, &args[..g.node(value).args().len()]);
            }
            if roots.iter().all(|root| values[root.index()] == 1) {
                let mut sample = self.search.admissible.clone().unwrap_or_default();
                sample.leaves.extend(
                    free.keys()
                        .filter(|leaf| self.search.plan.leaves.contains(leaf))
                        .map(|&leaf| (leaf, vec![values[leaf.index()]])),
                );
                let found = [u64::MAX, 0]
                    .into_iter()
                    .find_map(|exec| self.search.try_sample(self.search.with_exec(&sample, exec)));
                return self.refute(Rung::Enumeration, found).map(|()| false);
            }
            // Counts through the subsets of each value's bits, like an odometer.
            for (leaf, &bits) in &free {
                let value = &mut values[leaf.index()];
                *value = value.wrapping_sub(bits) & bits;
                if *value != 0 {
                    break;
                }
            }
        }
        Ok(true)
    }
}
