//! Proves the arguments of costly operations equal, from the inputs up, so that the operations become one node.
//!
//! ```text
//!  f(a) ── g ─► before          a = b is small, and is proved first;
//!  f(b) ── g ─► after           then both sides are g(f(a))
//! ```
//!
//! A thorough pass does the same for every other value. Values on a few inputs suggest the pairs, and nothing is merged
//! without a proof.

use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use rustc_hash::{FxBuildHasher, FxHashMap};
use waveproof_semantics::ir::{Graph, Op, Type, Value};
use waveproof_smt::{Answer, Arithmetic, Encoding, Lanes, Query, Script};

use super::Ladder;
use crate::goal::rebuild;
use crate::witness::Plan;

const SAMPLES: usize = 16;
/// How many earlier values with the same behaviour are tried, and for how long each way.
const CANDIDATES: usize = 2;
const TIME: Duration = Duration::from_millis(300);

/// The arguments that are worth merging, and the one that says where they matter.
fn worthwhile(op: Op) -> (&'static [usize], Option<usize>) {
    match op {
        Op::Load(_) | Op::Atomic(_) => (&[2, 1], Some(2)),
        Op::Store(_) => (&[2, 1, 3], Some(2)),
        Op::Ballot | Op::FSqrt | Op::Approx(_) | Op::FConvert | Op::FromSigned | Op::FromUnsigned | Op::Popcount => {
            (&[0], None)
        }
        Op::Mul | Op::UDiv | Op::URem | Op::Shuffle | Op::FAdd | Op::FMul | Op::FDiv | Op::FScale => (&[0, 1], None),
        Op::Fma | Op::FmaOdd | Op::Dot(_) => (&[0, 1, 2], None),
        _ => (&[], None),
    }
}

/// A type, whether it is per lane, where it matters, and a hash of its values there.
type Behaviour = (Type, bool, Value, u64);

impl Ladder<'_> {
    /// Whether anything was merged. A thorough pass spends up to a third of the time that is left on plain values.
    pub(super) fn merge(&mut self, thorough: bool) -> bool {
        let until = Instant::now() + if thorough { self.left() / 3 } else { Duration::ZERO };
        let (roots, mut graph) = (self.goal.roots(), self.goal.graph.clone());
        let plan = Plan::new(&graph, roots.iter().copied());
        let mut samples = Vec::new();
        for _ in 0..SAMPLES {
            if self.left().is_zero() {
                return false;
            }
            samples.extend(self.search.next().map(|sample| plan.evaluate(&graph, &sample)));
        }
        let (lanes, always) = (graph.wave().lanes(), graph.truth(true));
        let mut classes: FxHashMap<Behaviour, Vec<Value>> = FxHashMap::default();
        let mut settled: FxHashMap<(Value, Value), Value> = FxHashMap::default();
        let mut atomics: FxHashMap<(Op, Vec<Value>), [Value; 2]> = FxHashMap::default();
        // `new` stands for `old`, which has the samples. `guard` is where it matters, likewise as it was and as it is.
        let mut settle =
            |ladder: &mut Self, g: &mut Graph, (old, new): (Value, Value), guard: Option<(Value, Value)>| {
                let condition = guard.map_or(always, |(_, new)| new);
                *settled.entry((new, condition)).or_insert_with(|| {
                    let seen = samples.iter().flat_map(|values| {
                        (0..lanes)
                            .map(move |lane| values.get(old, lane) * guard.map_or(1, |(old, _)| values.get(old, lane)))
                    });
                    let hash = FxBuildHasher.hash_one(seen.collect::<Vec<_>>());
                    let class = classes.entry((g.ty(new), g.node(new).per_lane, condition, hash)).or_default();
                    let mut candidates = class.iter().rev().take(CANDIDATES).copied();
                    let equal = candidates.find(|&earlier| ladder.are_equal(g, condition, earlier, new));
                    class.extend(equal.is_none().then_some(new));
                    equal.unwrap_or(new)
                })
            };
        let merged = rebuild(&mut graph, &roots, |g, value, args| {
            let old = *g.node(value);
            let (positions, enable) = worthwhile(old.op);
            for &position in positions {
                let guard = enable.filter(|&enable| enable != position).map(|guard| (old.args()[guard], args[guard]));
                args[position] = settle(self, g, (old.args()[position], args[position]), guard);
            }
            if matches!(old.op, Op::Atomic(_)) {
                // Each atomic has a bound value of its own. An earlier one on the same memory is of the other side.
                let [bound, update] = *atomics.entry((old.op, args[..3].to_vec())).or_insert([args[3], args[4]]);
                let renamed = g.substitute(&[args[4]], &[(args[3], bound)])[0];
                if self.are_equal(g, args[2], update, renamed) {
                    (args[3], args[4]) = (bound, update);
                }
            }
            // A few inputs cannot tell narrow values apart, and each false pair costs a query.
            let is_plain = old.op.is_lane_local() && !args.is_empty() && old.ty.width() >= 8;
            (is_plain && Instant::now() < until).then(|| {
                let new = g.add_node(old.op, old.ty, args);
                settle(self, g, (value, new), None)
            })
        });
        self.goal.graph = graph;
        self.goal.set_roots(&merged);
        merged != roots
    }

    fn are_equal(&mut self, g: &mut Graph, condition: Value, a: Value, b: Value) -> bool {
        let [a, b] = [a, b].map(|value| g.to_bits(value));
        let same = g.eq(a, b);
        // What the costly operations under both compute seldom matters, and the query is far smaller without them.
        let [under_first, under_second] = [a, b].map(|value| g.reachable([value]));
        let is_shared = |value: &Value| {
            let node = g.node(*value);
            !worthwhile(node.op).0.is_empty() && node.ty.width() > 0 && under_first.binary_search(value).is_ok()
        };
        let mut shared: Vec<Value> = under_second.iter().copied().filter(is_shared).collect();
        // An atomic's update has another value each time that it is computed, so no one variable can stand for it.
        if under_first.iter().chain(&under_second).any(|&value| matches!(g.node(value).op, Op::Atomic(_))) {
            shared.clear();
        }
        let cuts: Vec<_> =
            shared.into_iter().map(|value| (value, g.var(g.ty(value), g.node(value).per_lane))).collect();
        let cut = g.substitute(&[same], &cuts)[0];
        cut != same && self.always_holds(g, condition, cut) || self.always_holds(g, condition, same)
    }

    fn always_holds(&mut self, g: &mut Graph, condition: Value, same: Value) -> bool {
        let somewhere = [condition, g.not(same)];
        let multiplies = g.reachable([same]).iter().any(|&value| g.node(value).op == Op::Mul);
        for arithmetic in [Arithmetic::Abstract, Arithmetic::Integers].into_iter().take(1 + usize::from(multiplies)) {
            let query = Query { graph: g, everywhere: &self.goal.assumptions, somewhere: &somewhere };
            let encoding = Encoding { lanes: Lanes::Few, arithmetic, collisions: self.goal.collisions };
            let Some(Ok(script)) = (!self.left().is_zero()).then(|| Script::by(self.deadline, query, encoding)) else {
                continue;
            };
            if self.solve(&script, "merging", TIME) == Answer::Unsat {
                self.record.used_identities |= script.uses_identities();
                return true;
            }
        }
        false
    }
}
