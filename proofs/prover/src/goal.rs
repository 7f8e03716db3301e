//! A question reduced to IR: assumptions, and outputs that must be equal.

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Approx, Graph, Op, Type, Value};
use waveproof_smt::Collisions;

use crate::Permission;
use crate::outputs::Output;

/// The most cases that one output is split into.
const MAX_CASES: usize = 8;

/// Conditions that together, in some lane, make an output differ. To prove the goal is to rule out each.
pub(crate) type Obligation = Vec<Value>;

#[derive(Clone, Debug)]
pub(crate) struct Goal {
    pub(crate) graph: Graph,
    pub(crate) assumptions: Vec<Value>,
    pub(crate) outputs: Vec<Output>,
    pub(crate) collisions: Collisions,
}

/// Rebuilds the roots from the leaves up. `change` sees each node with its new arguments, and may replace it.
pub(crate) fn rebuild(
    g: &mut Graph,
    roots: &[Value],
    mut change: impl FnMut(&mut Graph, Value, &mut Vec<Value>) -> Option<Value>,
) -> Vec<Value> {
    let mut new: FxHashMap<Value, Value> = FxHashMap::default();
    for value in g.reachable(roots.iter().copied()) {
        let node = *g.node(value);
        let mut args: Vec<Value> = node.args().iter().map(|arg| new[arg]).collect();
        let changed = change(g, value, &mut args);
        new.insert(
            value,
            changed.unwrap_or_else(|| if args == node.args() { value } else { g.add_node(node.op, node.ty, &args) }),
        );
    }
    roots.iter().map(|root| new[root]).collect()
}

impl Goal {
    /// The compared bits and the enable of every output.
    pub(crate) fn roots(&self) -> Vec<Value> {
        self.outputs.iter().flat_map(|output| [output.bits[0], output.bits[1], output.enable]).collect()
    }

    /// Puts other values in the place of [`Goal::roots`].
    pub(crate) fn set_roots(&mut self, roots: &[Value]) {
        for (output, values) in self.outputs.iter_mut().zip(roots.chunks(3)) {
            (output.bits, output.enable) = ([values[0], values[1]], values[2]);
        }
    }

    /// Puts other values in the place of the assumptions, which come first, and of [`Goal::roots`].
    pub(crate) fn set_assumptions_and_roots(&mut self, values: &[Value]) {
        let (assumptions, roots) = values.split_at(self.assumptions.len());
        self.assumptions = assumptions.to_vec();
        self.set_roots(roots);
    }

    pub(crate) fn has(&self, test: impl Fn(Op) -> bool) -> bool {
        self.graph.reachable(self.roots()).into_iter().any(|value| test(self.graph.node(value).op))
    }

    /// Splits each output where both sides select on the same condition, or are made of the same parts.
    pub(crate) fn obligations(&mut self) -> Vec<Obligation> {
        let (g, mut all) = (&mut self.graph, Vec::new());
        for output in &self.outputs {
            let (mut cases, mut splits) = (vec![(Vec::new(), output.bits)], 0);
            while let Some((mut conditions, [a, b])) = cases.pop() {
                let (x, y) = (*g.node(a), *g.node(b));
                let splits_now = x.op == y.op && splits < MAX_CASES;
                match (x.op, x.args(), y.args()) {
                    _ if a == b => {}
                    (Op::Select, &[c, p, q], &[d, r, s]) if splits_now && c == d => {
                        cases.push(([&conditions[..], &[g.not(c)]].concat(), [q, s]));
                        cases.push(([&conditions[..], &[c]].concat(), [p, r]));
                        splits += usize::from(p != r && q != s);
                    }
                    (Op::Concat, &[p, q], &[r, s]) if splits_now && g.width(q) == g.width(s) && (p == r || q == s) => {
                        cases.push((conditions, if p == r { [q, s] } else { [p, r] }));
                    }
                    _ => {
                        // Slices of a selection hide its condition, which is usually this lane's bit of EXEC.
                        if let Some((c, [p, q], [r, s])) = sliced_selections(g, [a, b]).filter(|_| splits < MAX_CASES) {
                            cases.push(([&conditions[..], &[g.not(c)]].concat(), [q, s]));
                            cases.push(([&conditions[..], &[c]].concat(), [p, r]));
                            splits += 1;
                            continue;
                        }
                        let same = g.eq(a, b);
                        conditions.extend([output.enable, g.not(same)]);
                        conditions.retain(|&condition| g.as_const(condition) != Some(1));
                        if conditions.iter().all(|&condition| g.as_const(condition).is_none())
                            && !all.contains(&conditions)
                        {
                            all.push(conditions);
                        }
                    }
                }
            }
        }
        all
    }

    /// Rewrites both sides into a form in which what the permissions allow makes no difference.
    pub(crate) fn permit(&mut self, permissions: &[Permission]) {
        let allows = |permission| permissions.contains(&permission);
        let roots = self.roots();
        let roots = rebuild(&mut self.graph, &roots, |g, value, args| {
            let (op, ty) = (g.node(value).op, g.ty(value));
            let format = ty.float()?;
            let arithmetic = |g: &mut Graph, op, a, b, rounding| match allows(Permission::Reassoc) {
                true => regrouped(g, op, ty, [a, b], rounding),
                false => g.add_node(op, ty, &[a, b, rounding]),
            };
            // Where operations may be regrouped, it cannot matter how each one underflows or passes on a NaN.
            let regroups = allows(Permission::Contract) || allows(Permission::Reassoc);
            let mut flushing = g.truth(false);
            if let Some(rounding) = args.last_mut().filter(|_| regroups && op.can_underflow()) {
                flushing = if g.width(*rounding) == 3 { g.bit(*rounding, 2) } else { flushing };
                *rounding = g.extract(*rounding, 0, 2);
            }
            Some(match (op, args.as_slice()) {
                (Op::FSignal, &[x, _]) if regroups || allows(Permission::Afn) => x,
                (Op::Fma | Op::FmaOdd, &[a, b, c, rounding]) if allows(Permission::Contract) => {
                    let product = arithmetic(g, Op::FMul, a, b, rounding);
                    let product = g.binary(Op::FFlush, product, flushing);
                    arithmetic(g, Op::FAdd, product, c, rounding)
                }
                (Op::FAdd | Op::FMul, &[a, b, rounding]) => arithmetic(g, op, a, b, rounding),
                (Op::Approx(function @ (Approx::Rcp | Approx::Rsq | Approx::Sqrt)), &[x, rounding])
                    if allows(Permission::Afn) =>
                {
                    let (one, root) = (g.float(format, 1.0), g.add_node(Op::FSqrt, ty, &[x, rounding]));
                    let divisor = if function == Approx::Rcp { x } else { root };
                    if function == Approx::Sqrt { root } else { g.add_node(Op::FDiv, ty, &[one, divisor, rounding]) }
                }
                _ => return None,
            })
        });
        self.set_roots(&roots);
    }
}

/// If both values are slices of selections on one condition: that condition, and each value's two arms.
pub(crate) fn sliced_selections(g: &mut Graph, values: [Value; 2]) -> Option<(Value, [Value; 2], [Value; 2])> {
    let [a, b] = values.map(|value| {
        let (low, inner) = match (g.node(value).op, g.node(value).args()) {
            (Op::Extract(low), &[inner]) => (low.into(), inner),
            _ => (0, value),
        };
        let (node, width) = (*g.node(inner), g.width(value));
        (node.op == Op::Select).then(|| (node.args()[0], [1, 2].map(|arm| g.extract(node.args()[arm], low, width))))
    });
    let ((c, first), (d, second)) = (a?, b?);
    (c == d).then_some((c, first, second))
}

/// A sum or product with its terms in a fixed order, constants first.
fn regrouped(g: &mut Graph, op: Op, ty: Type, mut pending: [Value; 2], rounding: Value) -> Value {
    const MAX_TERMS: usize = 64;
    pending.sort();
    let (mut pending, mut terms) = (pending.to_vec(), Vec::new());
    while let Some(value) = pending.pop() {
        match g.node(value).args() {
            &[a, b, other]
                if g.node(value).op == op && other == rounding && terms.len() + pending.len() < MAX_TERMS =>
            {
                pending.extend([a, b])
            }
            _ => terms.push(value),
        }
    }
    terms.sort_by_key(|&term| (g.as_const(term).is_none(), term));
    terms[1..].iter().fold(terms[0], |sum, &term| g.add_node(op, ty, &[sum, term, rounding]))
}
