//! Equality saturation over both sides at once, so that values which differ only by algebra become one node.
//!
//! The tests prove every lemma at every type where it may be applied.

use std::fmt;
use std::sync::LazyLock;
use std::time::Duration;

use egg::{
    Analysis, AstDepth, ConditionalApplier, DidMerge, EGraph, Extractor, FromOp, Id, Language, Pattern, Rewrite,
    Runner, Subst,
};
use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{FloatFormat, Graph, Op, Type, Value};

use crate::goal::Goal;

const MAX_INPUT_NODES: usize = 3000;
const EXTRA_NODES: usize = 600;
const ITERATIONS: usize = 4;

/// The types that the variables `?a`, `?b` and `?c` of a lemma may have. `?p` and `?q` are truth values, and `?m`
/// is a uniform mask.
#[derive(Clone, Copy)]
enum Domain {
    Bits,
    Floats,
}

impl Domain {
    fn types(self) -> Vec<Type> {
        match self {
            Domain::Bits => [1, 16, 32, 64].map(Type::bits).to_vec(),
            Domain::Floats => FloatFormat::ALL.map(Type::Float).to_vec(),
        }
    }
}

const LEMMAS: &[(Domain, &str)] = &[
    (Domain::Bits, "(add ?a ?b) => (add ?b ?a)"),
    (Domain::Bits, "(mul ?a ?b) => (mul ?b ?a)"),
    (Domain::Bits, "(and ?a ?b) => (and ?b ?a)"),
    (Domain::Bits, "(or ?a ?b) => (or ?b ?a)"),
    (Domain::Bits, "(xor ?a ?b) => (xor ?b ?a)"),
    (Domain::Bits, "(eq ?a ?b) => (eq ?b ?a)"),
    (Domain::Bits, "(add (add ?a ?b) ?c) => (add ?a (add ?b ?c))"),
    (Domain::Bits, "(mul (mul ?a ?b) ?c) => (mul ?a (mul ?b ?c))"),
    (Domain::Bits, "(and (and ?a ?b) ?c) => (and ?a (and ?b ?c))"),
    (Domain::Bits, "(or (or ?a ?b) ?c) => (or ?a (or ?b ?c))"),
    (Domain::Bits, "(xor (xor ?a ?b) ?c) => (xor ?a (xor ?b ?c))"),
    (Domain::Bits, "(add (mul ?a ?b) (mul ?a ?c)) => (mul ?a (add ?b ?c))"),
    (Domain::Bits, "(sub (mul ?a ?b) (mul ?a ?c)) => (mul ?a (sub ?b ?c))"),
    (Domain::Bits, "(add (sub ?a ?b) ?c) => (sub (add ?a ?c) ?b)"),
    (Domain::Bits, "(sub (sub ?a ?b) ?c) => (sub ?a (add ?b ?c))"),
    (Domain::Bits, "(add (shl ?a ?c) (shl ?b ?c)) => (shl (add ?a ?b) ?c)"),
    (Domain::Bits, "(and ?a ?a) => ?a"),
    (Domain::Bits, "(or ?a ?a) => ?a"),
    (Domain::Bits, "(not (not ?a)) => ?a"),
    (Domain::Bits, "(xor (not ?a) ?b) => (not (xor ?a ?b))"),
    (Domain::Bits, "(and (not ?a) (not ?b)) => (not (or ?a ?b))"),
    (Domain::Bits, "(or (not ?a) (not ?b)) => (not (and ?a ?b))"),
    (Domain::Bits, "(xor (and ?a (xor ?b ?c)) ?c) => (or (and ?a ?b) (and (not ?a) ?c))"),
    (Domain::Bits, "(select (not ?p) ?a ?b) => (select ?p ?b ?a)"),
    (Domain::Bits, "(select (ult ?a ?b) ?a ?b) => (select (ult ?b ?a) ?b ?a)"),
    (Domain::Bits, "(select (ult ?a ?b) ?b ?a) => (select (ult ?b ?a) ?a ?b)"),
    (Domain::Bits, "(select (slt ?a ?b) ?a ?b) => (select (slt ?b ?a) ?b ?a)"),
    (Domain::Bits, "(select (slt ?a ?b) ?b ?a) => (select (slt ?b ?a) ?a ?b)"),
    (Domain::Bits, "(and (ballot ?p) ?m) => (ballot (and ?p (lane_bit ?m)))"),
    (Domain::Bits, "(or (ballot ?p) ?m) => (ballot (or ?p (lane_bit ?m)))"),
    (Domain::Bits, "(xor (ballot ?p) ?m) => (ballot (xor ?p (lane_bit ?m)))"),
    (Domain::Bits, "(not (ballot ?p)) => (ballot (not ?p))"),
    (Domain::Bits, "(lane_bit (ballot ?p)) => ?p"),
    (Domain::Floats, "(feq ?a ?b) => (feq ?b ?a)"),
    (Domain::Floats, "(flt (fneg ?a) (fneg ?b)) => (flt ?b ?a)"),
    (Domain::Floats, "(fflush (fneg ?a) ?p) => (fneg (fflush ?a ?p))"),
    (Domain::Floats, "(fflush (fabs ?a) ?p) => (fabs (fflush ?a ?p))"),
    (Domain::Floats, "(fflush (fflush ?a ?p) ?q) => (fflush ?a (or ?p ?q))"),
    (Domain::Floats, "(select ?p (fneg ?a) (fneg ?b)) => (fneg (select ?p ?a ?b))"),
];

/// A node of the IR. It has its type only if that does not follow from its arguments, so lemmas need none.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Term {
    op: Op,
    ty: Option<Type>,
    args: Vec<Id>,
}

/// The type of a primitive that lemmas may name, from its arguments' types.
fn implied_type(op: Op, args: &[Type], lanes: u32) -> Option<Type> {
    use Op::*;
    Some(match op {
        Not | And | Or | Xor | Add | Sub | Mul | Shl | FNeg | FAbs | FFlush => args[0],
        Select => args[1],
        Eq | Ult | Slt | FEq | FLt | LaneBit => Type::BOOL,
        Ballot => Type::bits(lanes),
        _ => return None,
    })
}

impl Language for Term {
    type Discriminant = Op;

    fn discriminant(&self) -> Op {
        self.op
    }

    fn matches(&self, other: &Self) -> bool {
        (self.op, self.ty) == (other.op, other.ty)
    }

    fn children(&self) -> &[Id] {
        &self.args
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.args
    }
}

impl FromOp for Term {
    type Error = String;

    fn from_op(name: &str, args: Vec<Id>) -> Result<Self, String> {
        Ok(Term { op: Op::named(name).ok_or_else(|| format!("`{name}` is no primitive"))?, ty: None, args })
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.op.name())
    }
}

/// Knows each class's type, whether it is per lane, and its bits if they are constant.
#[derive(Default)]
struct Facts {
    lanes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Known {
    ty: Type,
    per_lane: bool,
    constant: Option<u128>,
}

impl Analysis<Term> for Facts {
    type Data = Known;

    fn make(egraph: &mut EGraph<Term, Facts>, term: &Term, _: Id) -> Known {
        let args: Vec<Known> = term.args.iter().map(|&id| egraph[id].data).collect();
        let types: Vec<Type> = args.iter().map(|arg| arg.ty).collect();
        let ty =
            term.ty.or_else(|| implied_type(term.op, &types, egraph.analysis.lanes)).expect("a type, given or implied");
        let bits: Option<Vec<u128>> = args.iter().map(|arg| arg.constant).collect();
        let foldable = term.op.is_exact();
        let constant =
            bits.filter(|_| foldable).map(|bits| term.op.evaluate(ty, types.first().copied().unwrap_or(ty), &bits));
        let per_lane = match term.op {
            Op::Ballot => false,
            Op::Shuffle => args[1].per_lane,
            Op::Input(reg) => matches!(reg, waveproof_semantics::ir::Reg::Vgpr(_)),
            Op::Var { per_lane, .. } | Op::Unspecified { per_lane, .. } => per_lane,
            Op::Load(access) => access.per_lane,
            op => !op.is_lane_local() || args.iter().any(|arg| arg.per_lane),
        };
        Known { ty, per_lane, constant }
    }

    fn merge(&mut self, into: &mut Known, from: Known) -> DidMerge {
        let merged =
            Known { per_lane: into.per_lane || from.per_lane, constant: into.constant.or(from.constant), ..from };
        DidMerge(std::mem::replace(into, merged) != merged, from != merged)
    }

    fn modify(egraph: &mut EGraph<Term, Facts>, id: Id) {
        if let Known { ty, constant: Some(bits), .. } = egraph[id].data {
            let constant = egraph.add(Term { op: Op::Const(bits), ty: Some(ty), args: Vec::new() });
            egraph.union(id, constant);
        }
    }
}

fn sides(lemma: &str) -> [Pattern<Term>; 2] {
    let (left, right) = lemma.split_once("=>").expect("a lemma has two sides");
    [left, right].map(|side| side.parse().expect("a lemma is well formed"))
}

static REWRITES: LazyLock<Vec<Rewrite<Term, Facts>>> = LazyLock::new(|| {
    let rewrite = |&(domain, lemma): &(Domain, &str)| {
        let ([left, right], types) = (sides(lemma), domain.types());
        let [a, m] = ["?a", "?m"].map(|name| name.parse().expect("a variable"));
        let condition = move |egraph: &mut EGraph<Term, Facts>, _: Id, subst: &Subst| {
            subst.get(a).is_none_or(|&a| types.contains(&egraph[a].data.ty))
                && subst.get(m).is_none_or(|&m| !egraph[m].data.per_lane)
        };
        Rewrite::new(lemma, left, ConditionalApplier { condition, applier: right })
            .expect("a lemma binds its variables")
    };
    LEMMAS.iter().map(rewrite).collect()
});

/// Replaces the goal's roots by the simplest terms that are known to equal them.
pub(super) fn normalise(goal: &mut Goal, time: Duration) {
    let (roots, lanes) = (goal.roots(), goal.graph.wave().lanes());
    let order = goal.graph.reachable(roots.iter().copied());
    // An atomic's update must stay lane-local, which the lemmas about ballots do not respect.
    if order.len() > MAX_INPUT_NODES || goal.has(|op| matches!(op, Op::Atomic(_))) {
        return;
    }
    let (mut egraph, mut ids) = (EGraph::new(Facts { lanes }), FxHashMap::<Value, Id>::default());
    for &value in &order {
        let node = goal.graph.node(value);
        let types: Vec<Type> = node.args().iter().map(|&arg| goal.graph.ty(arg)).collect();
        let ty = Some(node.ty).filter(|_| implied_type(node.op, &types, lanes).is_none());
        let term = Term { op: node.op, ty, args: node.args().iter().map(|arg| ids[arg]).collect() };
        ids.insert(value, egraph.add(term));
    }
    let runner = Runner::default()
        .with_egraph(egraph)
        .with_iter_limit(ITERATIONS)
        .with_node_limit(2 * order.len() + EXTRA_NODES);
    let egraph = runner.with_time_limit(time.min(Duration::from_secs(1))).run(REWRITES.iter()).egraph;
    let (extractor, mut values) = (Extractor::new(&egraph, AstDepth), FxHashMap::default());
    let roots: Vec<Value> =
        roots.iter().map(|root| extract(&mut goal.graph, &egraph, &extractor, ids[root], &mut values)).collect();
    goal.set_roots(&roots);
}

fn extract(
    g: &mut Graph,
    egraph: &EGraph<Term, Facts>,
    extractor: &Extractor<'_, AstDepth, Term, Facts>,
    root: Id,
    values: &mut FxHashMap<Id, Value>,
) -> Value {
    let mut stack = vec![egraph.find(root)];
    while let Some(&id) = stack.last() {
        let term = extractor.find_best_node(id);
        match term.args.iter().map(|&arg| egraph.find(arg)).find(|arg| !values.contains_key(arg)) {
            Some(missing) => stack.push(missing),
            None => {
                let args: Vec<Value> = term.args.iter().map(|&arg| values[&egraph.find(arg)]).collect();
                values.insert(id, g.add_node(term.op, egraph[id].data.ty, &args));
                stack.pop();
            }
        }
    }
    values[&egraph.find(root)]
}

#[cfg(test)]
mod tests {
    use egg::ENodeOrVar;
    use waveproof_semantics::WaveSize;
    use waveproof_smt::{Answer, Arithmetic, Collisions, Encoding, Lanes, Limits, Query, Script, Solver};

    use super::*;

    fn build(g: &mut Graph, pattern: &Pattern<Term>, ty: Type, variables: &mut FxHashMap<String, Value>) -> Value {
        let mut values: Vec<Value> = Vec::new();
        for node in pattern.ast.iter() {
            values.push(match node {
                ENodeOrVar::Var(name) => {
                    *variables.entry(name.to_string()).or_insert_with_key(|name| match name.as_str() {
                        "?p" | "?q" => g.var(Type::BOOL, true),
                        "?m" => g.var(Type::bits(g.wave().lanes()), false),
                        _ => g.var(ty, true),
                    })
                }
                ENodeOrVar::ENode(term) => {
                    let args: Vec<Value> = term.args.iter().map(|&id| values[usize::from(id)]).collect();
                    let types: Vec<Type> = args.iter().map(|&arg| g.ty(arg)).collect();
                    g.add_unsimplified(term.op, implied_type(term.op, &types, g.wave().lanes()).unwrap(), &args)
                }
            });
        }
        g.to_bits(values[values.len() - 1])
    }

    #[test]
    fn every_lemma_is_proved_at_every_type_where_it_applies() {
        assert!(waveproof_smt::z3_is_supported(), "Z3 {} is too old; run scripts/setup", waveproof_smt::z3_version());
        for &(domain, lemma) in LEMMAS {
            let of_masks = lemma.contains("ballot");
            let cases = if of_masks {
                vec![(WaveSize::W32, Type::BOOL), (WaveSize::W64, Type::BOOL)]
            } else {
                domain.types().into_iter().map(|ty| (WaveSize::W32, ty)).collect()
            };
            for (wave, ty) in cases {
                let (mut g, mut variables) = (Graph::new(wave), FxHashMap::default());
                let [left, right] = sides(lemma).map(|side| build(&mut g, &side, ty, &mut variables));
                let same = g.add_unsimplified(Op::Eq, Type::BOOL, &[left, right]);
                let differs = g.not(same);
                let arithmetic = if lemma.contains("mul") { Arithmetic::Integers } else { Arithmetic::Exact };
                let encoding = Encoding {
                    lanes: if of_masks { Lanes::All } else { Lanes::Few },
                    arithmetic,
                    collisions: Collisions::AnyOrder,
                };
                let script =
                    Script::new(Query { graph: &g, everywhere: &[], somewhere: &[differs] }, encoding).unwrap();
                let limits = Limits { time: Duration::from_secs(600), ..Limits::default() };
                assert_eq!(script.solve(&Solver::Z3, limits), Answer::Unsat, "{lemma} at {ty}");
            }
        }
    }
}
