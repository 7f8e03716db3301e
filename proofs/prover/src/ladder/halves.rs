//! Cuts choices and logic on 64 bits into dwords, as machine code has them.
//!
//! The dwords of a wide product then have partners on the other side, and merging can prove each pair by itself.

use waveproof_semantics::ir::{Graph, Op, Type, Value};

use crate::goal::{Goal, rebuild};
use crate::outputs::Output;

fn halves(g: &mut Graph, whole: Value) -> [Value; 2] {
    [0, 32].map(|low| g.extract(whole, low, 32))
}

/// Says whether it did so, which takes a product of more than two dwords. Every value keeps all its bits.
pub(super) fn halve(goal: &mut Goal) -> bool {
    let (roots, g) = (goal.roots(), &goal.graph);
    let is_wide = |&it: &Value| !matches!(g.node(it).op, Op::ZExt | Op::SExt | Op::Const(_));
    let is_wide_product = |&it: &Value| {
        let node = g.node(it);
        (node.op, node.ty) == (Op::Mul, Type::B64)
            && node.args().iter().all(|it| g.as_const(*it).is_none())
            && node.args().iter().any(is_wide)
    };
    let all = g.reachable(roots.iter().copied());
    let is_cut =
        |&it: &Value| g.ty(it) == Type::B64 && matches!(g.node(it).op, Op::And | Op::Or | Op::Xor | Op::Select);
    if !all.iter().any(is_wide_product) || !all.iter().any(is_cut) {
        return false;
    }
    let roots = rebuild(&mut goal.graph, &roots, |g, old, args| {
        let [low, high] = match (g.node(old).op, &args[..]) {
            _ if g.ty(old) != Type::B64 => return None,
            (op @ (Op::And | Op::Or | Op::Xor), &[a, b]) => {
                let [a, b] = [a, b].map(|whole| halves(g, whole));
                [0, 1].map(|at| g.binary(op, a[at], b[at]))
            }
            (Op::Select, &[condition, a, b]) => {
                let [a, b] = [a, b].map(|whole| halves(g, whole));
                [0, 1].map(|at| g.select(condition, a[at], b[at]))
            }
            _ => return None,
        };
        Some(g.concat(high, low))
    });
    goal.set_roots(&roots);
    let g = &mut goal.graph;
    let cut = |output: Output| match g.ty(output.bits[0]) {
        Type::B64 => {
            let [first, second] = output.bits.map(|whole| halves(g, whole));
            Vec::from_iter([0, 1].map(|at| Output { bits: [first[at], second[at]], ..output }))
        }
        _ => vec![output],
    };
    goal.outputs = std::mem::take(&mut goal.outputs).into_iter().flat_map(cut).collect();
    true
}
