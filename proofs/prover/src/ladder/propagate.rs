//! Puts what the assumptions say of a condition, or of an input that equals something or is small, in its place.

use waveproof_semantics::ir::{Graph, Op, Value};

/// How many conjuncts of the assumptions are looked at.
const MAX_CONJUNCTS: usize = 256;

/// The input and the value that one condition, true or false in every lane, makes equal.
fn equation(g: &mut Graph, condition: Value, truth: bool) -> Option<(Value, Value)> {
    let is_input = |g: &Graph, value: Value| matches!(g.node(value).op, Op::Input(_) | Op::Var { .. });
    let node = *g.node(condition);
    let (input, largest) = match (node.op, node.args(), truth) {
        (Op::Eq, &[a, b], true) => {
            let defines = |&(input, value): &(Value, Value)| {
                is_input(g, input)
                    && g.node(input).per_lane >= g.node(value).per_lane
                    && !g.reachable([value]).contains(&input)
            };
            return [(a, b), (b, a)].into_iter().find(defines);
        }
        (Op::Ult, &[input, limit], true) => (input, g.as_const(limit)?.checked_sub(1)?),
        (Op::Ult, &[limit, input], false) => (input, g.as_const(limit)?),
        _ => return None,
    };
    let low = is_input(g, input).then(|| g.zext(input, largest.max(1).ilog2() + 1))?;
    Some((input, g.zext(low, g.width(input))))
}

/// Values that equal the roots in every state that meets the assumptions.
pub(super) fn propagate(g: &mut Graph, assumptions: &[Value], roots: &[Value]) -> Vec<Value> {
    let mut conjuncts: Vec<(Value, bool)> = assumptions.iter().map(|&assumption| (assumption, true)).collect();
    let (mut equations, mut truths) = (Vec::new(), Vec::new());
    for _ in 0..MAX_CONJUNCTS {
        let Some((condition, truth)) = conjuncts.pop() else { break };
        match (g.node(condition).op, g.node(condition).args(), truth) {
            (Op::Not, &[inner], _) => conjuncts.push((inner, !truth)),
            (Op::And, &[a, b], true) | (Op::Or, &[a, b], false) => conjuncts.extend([(a, truth), (b, truth)]),
            (Op::Eq, &[a, b], true)
                if let Some((pair, whole)) =
                    [(a, b), (b, a)].into_iter().find(|&(pair, _)| g.node(pair).op == Op::Concat) =>
            {
                let [high, low] = [0, 1].map(|index| g.node(pair).args()[index]);
                for (part, at) in [(high, g.width(low)), (low, 0)] {
                    let slice = g.extract(whole, at, g.width(part));
                    conjuncts.push((g.eq(part, slice), true));
                }
            }
            _ => {
                equations.extend(equation(g, condition, truth));
                truths.push((condition, g.truth(truth)));
            }
        }
    }
    // Definitions go first, so that the inputs which they bring in are narrowed too.
    equations.sort_by_key(|&(input, value)| g.reachable([value]).contains(&input));
    truths.retain(|it| g.as_const(it.0).is_none());
    let roots = g.substitute(roots, &truths);
    equations.into_iter().fold(roots, |roots, equation| g.substitute(&roots, &[equation]))
}
