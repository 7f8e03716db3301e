//! Compares two values coefficient by coefficient.
//!
//! If both are `p * x + q` modulo 2 to their width, where `p` and `q` do not depend on `x`, they are equal for every
//! `x` once they are equal for 0 and 1. That takes the multiplier out of `x * C == (x << ctz(C))`, whatever `C` is.

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Graph, Op, Value};

use crate::goal::Obligation;

/// How many factors are taken out, each of which doubles the comparisons.
const MAX_FACTORS: usize = 3;
const MAX_NODES: usize = 2000;

/// Whether the low `width` bits of every root are affine in `x`.
fn is_affine(g: &Graph, order: &[Value], roots: &[Value], x: Value, width: u32) -> bool {
    let mut degrees: FxHashMap<Value, u8> = FxHashMap::default();
    for &value in order {
        let node = g.node(value);
        let args: Vec<u8> = node.args().iter().map(|arg| degrees[arg]).collect();
        let highest = args.iter().copied().max().unwrap_or(0);
        let degree = match node.op {
            _ if value == x => 1,
            _ if highest == 0 => 0,
            _ if node.ty.width() < width => 2,
            Op::Add | Op::Sub | Op::Not | Op::Extract(0) | Op::ZExt | Op::SExt => highest,
            Op::Mul => args[0] + args[1],
            Op::Shl if args[1] == 0 => highest,
            Op::Select if args[0] == 0 => highest,
            _ => 2,
        };
        degrees.insert(value, degree.min(2));
    }
    g.width(x) >= width && roots.iter().all(|root| degrees[root] < 2)
}

/// An obligation without the products, which is possible whenever this one is.
pub(super) fn without_products(g: &mut Graph, obligation: &Obligation) -> Option<Obligation> {
    let (&differs, conditions) = obligation.split_last()?;
    let same =
        *g.node(differs).args().first().filter(|&&same| g.node(differs).op == Op::Not && g.node(same).op == Op::Eq)?;
    let mut roots = g.node(same).args().to_vec();
    let width = g.width(roots[0]);
    for _ in 0..MAX_FACTORS {
        let order = Some(g.reachable(roots.iter().copied())).filter(|order| order.len() <= MAX_NODES)?;
        let is_unknown = |&arg: &Value| g.as_const(arg).is_none();
        let products = order
            .iter()
            .map(|&value| g.node(value))
            .filter(|node| node.op == Op::Mul && node.args().iter().all(is_unknown));
        let mut factors = products.flat_map(|node| node.args()).flat_map(|&factor| {
            let is_widened = matches!(g.node(factor).op, Op::ZExt | Op::SExt);
            [if is_widened { g.node(factor).args()[0] } else { factor }, factor]
        });
        let Some(x) = factors.find(|&x| is_affine(g, &order, &roots, x, width)) else { break };
        roots = [0, 1]
            .into_iter()
            .flat_map(|bits| {
                let constant = g.like(x, bits);
                g.substitute(&roots, &[(x, constant)])
            })
            .collect();
    }
    let always = g.truth(true);
    let all_same = roots.chunks(2).fold(always, |all, pair| {
        let same = g.eq(pair[0], pair[1]);
        g.and(all, same)
    });
    (roots.len() > 2).then(|| [conditions, &[g.not(all_same)]].concat())
}
