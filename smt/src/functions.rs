//! Lane-local primitives as bit-vector terms, and the unknown functions that can stand in for costly ones.

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Approx, Dot, Expansion, FloatFormat, Op, Type, Value};

use crate::float::Format;
use crate::term::{Term, Terms};

/// How many earlier results of a circuit each is tied to.
const MAX_TIES: usize = 4;

/// A function of which the solver knows only that equal arguments give equal results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Function {
    /// The low bits of a product, at any width.
    Product,
    Quotient(u32),
    Remainder(u32),
    Add(Format),
    Multiply(Format),
    Fused(Format),
    Divide(Format),
    Root(Format),
    Scale(Format),
    /// A primitive that rounds or converts, with the types of its result and its argument.
    Conversion(Op, Type, Type),
    /// With the tag of a step of a dot product, or 0.
    Approx(Approx, FloatFormat, u128),
    Dot(Dot),
    /// With the nodes of its key and of its memory. Memories that are different nodes are taken to be unrelated.
    Opaque(Value, Value),
    /// From a lane to what a node of the wave's graph holds there.
    OfLane(Value),
    /// From an address, and for scratch a lane, to a byte of a memory of which nothing is known: that on entry, or a
    /// variable that stands for memory at the head of a loop.
    Initial(Value),
    /// From an address to a byte after an atomic.
    After(Value),
    /// From an address to the lane that wins it, for stores of this address, enable and size.
    Winner(Value, Value, u8),
}

/// Arguments, and the result.
type Application<'t> = (Vec<Term<'t>>, Term<'t>);

/// Builds terms, and collects what is true of the variables that it introduces.
pub(crate) struct Functions<'t> {
    pub(crate) terms: &'t Terms,
    pub(crate) facts: Vec<Term<'t>>,
    /// Whether multiplication and costly float operations become unknown functions.
    pub(crate) abstract_products: bool,
    pub(crate) abstract_floats: bool,
    /// Whether IEEE 754 identities also apply where it is not known that their conditions hold.
    pub(crate) identities: bool,
    pub(crate) used_identities: bool,
    /// Whether some costly operation has become an unknown function.
    pub(crate) abstracted: bool,
    applications: FxHashMap<Function, Vec<Application<'t>>>,
    results: FxHashMap<(Function, Vec<Value>), Term<'t>>,
    circuits: FxHashMap<Function, Vec<Application<'t>>>,
    /// True statements that only help the solver.
    pub(crate) hints: Vec<Term<'t>>,
}

impl<'t> Functions<'t> {
    pub(crate) fn new(terms: &'t Terms) -> Self {
        Functions {
            terms,
            facts: Vec::new(),
            abstract_products: false,
            abstract_floats: false,
            identities: false,
            used_identities: false,
            abstracted: false,
            applications: FxHashMap::default(),
            results: FxHashMap::default(),
            circuits: FxHashMap::default(),
            hints: Vec::new(),
        }
    }

    /// Whether a float core with these arguments becomes an unknown function.
    pub(crate) fn abstracts(&mut self, args: &[Term<'t>]) -> bool {
        let abstracts = self.abstract_floats && args.iter().any(|arg| arg.constant().is_none());
        self.abstracted |= abstracts;
        abstracts
    }

    /// A variable for the result, tied to the earlier results of the function by Ackermann's constraints.
    pub(crate) fn apply(&mut self, function: Function, args: &[Term<'t>], width: u32) -> Term<'t> {
        let commutes =
            matches!(function, Function::Product | Function::Add(_) | Function::Multiply(_) | Function::Fused(_));
        let mut args = args.to_vec();
        if commutes && args[0].value > args[1].value {
            args.swap(0, 1);
        }
        let key = (function, args.iter().map(|arg| arg.value).collect());
        if let Some(&known) = self.results.get(&key) {
            return known;
        }
        let result = self.terms.var(width);
        let earlier = self.applications.entry(function).or_default();
        // Only products differ in width, and their low bits depend only on the low bits of their factors.
        let agree = |a: Term<'t>, b: Term<'t>| {
            let width = a.width().min(b.width());
            a.zext(width).equals(b.zext(width))
        };
        for (others, other) in earlier.iter().take_while(|_| self.terms.excess().is_none()) {
            let mut same = agree(args[0], others[0]);
            if commutes {
                same = same & agree(args[1], others[1]) | agree(args[0], others[1]) & agree(args[1], others[0]);
            }
            let rest = args.iter().zip(others).skip(if commutes { 2 } else { 1 });
            same = rest.fold(same, |same, (&a, &b)| same & agree(a, b));
            if same.constant() != Some(0) {
                self.facts.push(same.implies(agree(result, *other)));
            }
        }
        earlier.push((args, result));
        self.results.insert(key, result);
        result
    }

    /// States that an exact result equals the last few of its function if the arguments are equal. That follows from
    /// the circuits, but a SAT solver is slow to see it.
    pub(crate) fn tie(&mut self, function: Function, args: &[Term<'t>], result: Term<'t>) -> Term<'t> {
        let earlier = self.circuits.entry(function).or_default();
        if result.constant().is_none() && earlier.iter().all(|(_, other)| other.value != result.value) {
            // A rounding direction has a third bit only where the result is flushed.
            let widths =
                |args: &[Term<'t>], result: Term<'t>| Vec::from_iter(args.iter().chain([&result]).map(|it| it.width()));
            let is_alike = |(others, other): &&Application<'t>| widths(others, *other) == widths(args, result);
            for (others, other) in earlier.iter().rev().take(MAX_TIES).filter(is_alike) {
                let same = args.iter().zip(others).fold(self.terms.truth(true), |same, (a, &b)| same & a.equals(b));
                self.hints.push(same.implies(result.equals(*other)));
            }
            earlier.push((args.to_vec(), result));
        }
        result
    }

    /// A sum of products, by its definition if that is given and floats are exact.
    pub(crate) fn dot(&mut self, dot: Dot, definition: Option<&Expansion>, args: &[Term<'t>]) -> Term<'t> {
        let Some(Expansion { graph, parameters, result }) = definition.filter(|_| !self.abstracts(args)) else {
            return self.apply(Function::Dot(dot), args, 32);
        };
        let mut terms: FxHashMap<Value, Term<'t>> = parameters.iter().copied().zip(args.iter().copied()).collect();
        for value in graph.reachable([*result]).into_iter().filter(|value| !parameters.contains(value)) {
            let node = graph.node(value);
            let first = node.args().first().map_or(node.ty, |&arg| graph.ty(arg));
            let args: Vec<Term<'t>> = node.args().iter().map(|arg| terms[arg]).collect();
            terms.insert(value, self.primitive(node.op, node.ty, first, &args));
        }
        self.tie(Function::Dot(dot), args, terms[result])
    }

    /// A lane-local primitive other than an approximate function or a sum of products. `first` is the type of its first argument.
    pub(crate) fn primitive(&mut self, op: Op, ty: Type, first: Type, args: &[Term<'t>]) -> Term<'t> {
        let width = ty.width();
        let unknown = self.abstract_products && args.iter().all(|arg| arg.constant().is_none());
        match op {
            Op::Const(bits) => self.terms.int(width, bits),
            Op::Cast => args[0],
            Op::Select => args[0].select(args[1], args[2]),
            Op::Popcount => args[0].ones().zext(width),
            Op::Clz => args[0].leading_zeros(),
            Op::Ctz => self.terms.node(Op::Reverse, width, args).leading_zeros(),
            Op::Mul | Op::UDiv | Op::URem if unknown => {
                self.abstracted = true;
                let function = match op {
                    Op::Mul => Function::Product,
                    Op::UDiv => Function::Quotient(width),
                    _ => Function::Remainder(width),
                };
                self.apply(function, args, width)
            }
            Op::FRound | Op::FConvert | Op::FromSigned | Op::FromUnsigned | Op::ToSigned | Op::ToUnsigned
                if let Some(result) = self.float(op, ty, first, args) =>
            {
                self.tie(Function::Conversion(op, ty, first), args, result)
            }
            _ => self.float(op, ty, first, args).unwrap_or_else(|| self.terms.node(op, width, args)),
        }
    }
}
