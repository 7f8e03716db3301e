//! The store of nodes, and the walks over it.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Dot, Op, Reg, Type};
use crate::lift::Template;
use crate::{Arch, Gap, WaveSize};

const MAX_ARGS: usize = 5;

/// A node's id. Ids of different graphs do not mix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);

impl Value {
    /// Its position in the graph, for side tables.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

/// A primitive applied to earlier values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    /// The primitive.
    pub op: Op,
    /// The type of the result.
    pub ty: Type,
    /// Whether lanes may see different results.
    pub per_lane: bool,
    arity: u8,
    args: [Value; MAX_ARGS],
}

impl Node {
    /// The arguments, in the order that [`Op`] documents.
    pub fn args(&self) -> &[Value] {
        &self.args[..self.arity.into()]
    }
}

/// Hash-consed values of one wave: building the same thing twice gives the same id.
#[derive(Clone, Debug)]
pub struct Graph {
    wave: WaveSize,
    nodes: Vec<Node>,
    ids: FxHashMap<Node, Value>,
    fresh: u32,
    /// Why each unspecified value is so, where that is known.
    gaps: FxHashMap<Value, Gap>,
    shared: FxHashMap<(Unknown, Type, bool), Value>,
    expansions: FxHashMap<Dot, Arc<Expansion>>,
    /// By the form of an instruction, and MODE.
    pub(crate) templates: FxHashMap<(String, Value), Option<Arc<Template>>>,
}

/// What an [`Op::Dot`] computes, in other primitives, as the snapshots define it.
#[derive(Debug)]
pub struct Expansion {
    /// A graph of its own, with no leaves but constants and the parameters.
    pub graph: Graph,
    /// The variables that stand for the arguments.
    pub parameters: [Value; 4],
    /// The result.
    pub result: Value,
}

/// What tells one unspecified value that the chip fixes from another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Unknown {
    pub(crate) gap: Gap,
    pub(crate) arch: Arch,
    /// The instruction, if the value is its own.
    pub(crate) name: String,
    /// Everything else that the value may depend on.
    pub(crate) inputs: Vec<Value>,
}

impl Graph {
    /// An empty graph.
    pub fn new(wave: WaveSize) -> Graph {
        let (nodes, ids, gaps, shared, expansions, templates) = Default::default();
        Graph { wave, nodes, ids, fresh: 0, gaps, shared, expansions, templates }
    }

    /// The wave size, which is the width of every lane mask.
    pub fn wave(&self) -> WaveSize {
        self.wave
    }

    /// The number of nodes, dead ones included.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Whether there are no nodes.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// The node behind an id.
    pub fn node(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }

    /// The value's type.
    pub fn ty(&self, value: Value) -> Type {
        self.node(value).ty
    }

    /// The value's width in bits.
    pub fn width(&self, value: Value) -> u32 {
        self.ty(value).width()
    }

    /// The value's bits, if it is a constant.
    pub fn as_const(&self, value: Value) -> Option<u128> {
        match self.node(value).op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// Adds a node, simplified where a cheap, exact rule applies.
    ///
    /// # Panics
    /// If the arguments' types do not fit the primitive (see [`Op::accepts`]).
    pub fn add_node(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.check(op, ty, args);
        self.fold(op, ty, args).unwrap_or_else(|| self.intern(op, ty, args))
    }

    /// Adds a node exactly as given. Tests of the back ends and of the simplifier need that.
    pub fn add_unsimplified(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.check(op, ty, args);
        self.intern(op, ty, args)
    }

    fn check(&self, op: Op, ty: Type, args: &[Value]) {
        let mut types = [Type::Memory; MAX_ARGS];
        args.iter().zip(&mut types).for_each(|(&arg, ty)| *ty = self.ty(arg));
        let types = &types[..args.len()];
        assert!(op.accepts(ty, types, self.wave.lanes()), "{op:?} cannot make {ty} from {types:?}");
    }

    fn intern(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let per_lane = match op {
            Op::Input(reg) => matches!(reg, Reg::Vgpr(_)),
            Op::Var { per_lane, .. } | Op::Unspecified { per_lane, .. } | Op::Bound { per_lane, .. } => per_lane,
            Op::LaneId | Op::LaneBit => true,
            Op::Ballot | Op::Store(_) | Op::After => false,
            Op::Shuffle => self.node(args[1]).per_lane,
            Op::Load(access) | Op::Atomic(access) => access.per_lane,
            _ => args.iter().any(|&arg| self.node(arg).per_lane),
        };
        let mut node = Node { op, ty, per_lane, arity: args.len() as u8, args: [Value(0); MAX_ARGS] };
        node.args[..args.len()].copy_from_slice(args);
        *self.ids.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            Value(self.nodes.len() as u32 - 1)
        })
    }

    pub(super) fn fresh_id(&mut self) -> u32 {
        self.fresh += 1;
        self.fresh - 1
    }

    /// A new [`Op::Unspecified`] with a reason.
    pub(crate) fn unspecified_by(&mut self, gap: Gap, ty: Type, per_lane: bool) -> Value {
        let value = self.unspecified(ty, per_lane);
        self.gaps.insert(value, gap);
        value
    }

    /// An [`Op::Unspecified`] that is the same wherever in the graph the same question is asked.
    pub(crate) fn shared_unknown(&mut self, unknown: Unknown, ty: Type, per_lane: bool) -> Value {
        let key = (unknown, ty, per_lane);
        self.shared.get(&key).copied().unwrap_or_else(|| {
            let value = self.unspecified_by(key.0.gap, ty, per_lane);
            self.shared.insert(key, value);
            value
        })
    }

    /// Why a value is unspecified, if it is an [`Op::Unspecified`] that has a named reason.
    pub fn gap(&self, value: Value) -> Option<Gap> {
        self.gaps.get(&value).copied()
    }

    /// The definition of a sum of products that an instruction has put into this graph.
    pub fn expansion(&self, dot: Dot) -> Option<&Expansion> {
        self.expansions.get(&dot).map(Arc::as_ref)
    }

    pub(crate) fn set_expansion(&mut self, dot: Dot, expansion: Expansion) {
        self.expansions.insert(dot, Arc::new(expansion));
    }

    /// Computes a [lane-local](Op::is_lane_local) node from its arguments' bits.
    pub fn apply(&self, value: Value, args: &[u128]) -> u128 {
        let node = self.node(value);
        node.op.evaluate(node.ty, node.args().first().map_or(node.ty, |&arg| self.ty(arg)), args)
    }

    /// The roots and all that they depend on, in an order of evaluation.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Value>) -> Vec<Value> {
        self.reachable_from(Value(0), roots)
    }

    /// Like [`Graph::reachable`], but does not look at nodes older than `floor`.
    fn reachable_from(&self, floor: Value, roots: impl IntoIterator<Item = Value>) -> Vec<Value> {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut stack: Vec<Value> = roots.into_iter().collect();
        while let Some(value) = stack.pop() {
            if value >= floor && seen.insert(value) {
                stack.extend(self.node(value).args());
            }
        }
        let mut order: Vec<Value> = seen.into_iter().collect();
        order.sort_unstable();
        order
    }

    /// The nodes that `root` needs and that depend on `leaf`, in an order of evaluation and without `leaf` itself.
    /// For an [`Op::Atomic`]'s `bound` and `update`, this is what each lane must compute again.
    pub fn cone(&self, leaf: Value, root: Value) -> Vec<Value> {
        let mut cone = vec![leaf];
        for value in self.reachable_from(leaf, [root]) {
            if self.node(value).args().iter().any(|arg| cone.binary_search(arg).is_ok()) {
                cone.push(value);
            }
        }
        cone.remove(0);
        cone
    }

    /// Rebuilds the roots with some values replaced, simplifying on the way.
    pub fn substitute(&mut self, roots: &[Value], replacements: &[(Value, Value)]) -> Vec<Value> {
        let mut new: FxHashMap<Value, Value> = replacements.iter().copied().collect();
        let floor = new.keys().min().copied().unwrap_or(Value(u32::MAX));
        for value in self.reachable_from(floor, roots.iter().copied()) {
            let node = *self.node(value);
            if !new.contains_key(&value) && node.args().iter().any(|arg| new.contains_key(arg)) {
                let args: Vec<Value> = node.args().iter().map(|arg| *new.get(arg).unwrap_or(arg)).collect();
                new.insert(value, self.add_node(node.op, node.ty, &args));
            }
        }
        roots.iter().map(|root| *new.get(root).unwrap_or(root)).collect()
    }

    /// One line for each node that the roots need.
    pub fn listing(&self, roots: impl IntoIterator<Item = Value>) -> String {
        let line = |value: Value| {
            let node = self.node(value);
            let op = match node.op {
                Op::Const(bits) => format!("{bits:#x}"),
                op if Op::named(op.name()).is_some() => op.name().to_owned(),
                op => format!("{op:?}"),
            };
            let args: String = node.args().iter().map(|arg| format!(" {arg}")).collect();
            format!("{value}:{} = {op}{args}\n", node.ty)
        };
        self.reachable(roots).into_iter().map(line).collect()
    }
}
