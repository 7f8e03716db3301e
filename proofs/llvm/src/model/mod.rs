//! Evaluates a function's IR, to learn where two compilations of it may rightly differ.
//!
//! There are two kinds of answer, and they err in opposite directions:
//!
//! - **Poison and undefined behaviour** take inputs out of a proof, so they are claimed only where the language
//!   reference gives them. A value that is not modelled is a free variable, and a proof then covers its true value too.
//! - **Doubts** are conditions under which a difference may be allowed. They only ever turn "refuted" into "unknown".

mod calls;
mod control;
mod floats;
mod integers;
mod memory;
mod moves;
mod ordering;
mod values;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use waveproof_prover::{DeadMemory, FixedMemory, StoredFloat};
use waveproof_semantics::Mode;
use waveproof_semantics::ir::{Graph, Type, Value};

use self::control::Edges;
pub(crate) use self::memory::Readable;
pub(crate) use self::ordering::unordered;
pub(crate) use self::values::{Holds, Nan, Scalar};
use crate::ll::tree::{Instruction, Operation};
use crate::ll::{Attributes, Function, Module, Ty};
use crate::logic::Logic;

/// An instruction that cannot be evaluated gives what it has that is not modelled.
type Result<T> = std::result::Result<T, String>;

/// What the calling convention gives a function.
#[derive(Default)]
pub(crate) struct Inputs {
    /// The scalars of each parameter, if it is known where they are.
    pub(crate) arguments: Vec<Option<Vec<Value>>>,
    /// The results of intrinsics, by what follows `llvm.amdgcn.` in their names.
    pub(crate) intrinsics: HashMap<String, Value>,
    pub(crate) stack_pointer: Option<Value>,
    pub(crate) fixed_memory: Option<FixedMemory>,
    /// Fast-math flags that a compiler option puts on every instruction.
    pub(crate) flags: Vec<&'static str>,
    /// Whether the user has said that any NaN equals any other, even where the IR gives its bits.
    pub(crate) any_nan: bool,
}

/// A condition in one lane, and what it stands for.
pub(crate) type Condition = (String, Value);

#[derive(Default)]
pub(crate) struct Model {
    /// What the function returns; empty if that is not modelled.
    pub(crate) results: Vec<Scalar>,
    /// Whether the values in `results` are the only ones that the IR allows, doubts and NaN payloads aside.
    pub(crate) results_are_known: bool,
    pub(crate) undefined: Vec<Condition>,
    /// Why a value may be poison.
    pub(crate) poisons: BTreeSet<String>,
    pub(crate) doubts: Vec<Condition>,
    /// Where the last store is of poison.
    pub(crate) dead_memory: Vec<DeadMemory>,
    /// Where the last store is of a result of float arithmetic.
    pub(crate) stored_floats: Vec<StoredFloat>,
    /// Whether it stores anything that is not plainly poison.
    pub(crate) has_effects: bool,
    /// Whether every float that it stores may have either zero.
    pub(crate) stores_any_zero: bool,
    /// Whether it stores a NaN whose sign or quiet bit it has set, so that NaNs in memory are not all alike.
    pub(crate) stores_nan_bits: bool,
    /// Whether one lane may rightly touch memory that another writes: it has barriers, fences, volatile or atomic
    /// accesses, inline assembly, or an instruction that is not modelled. Otherwise the IR has no such race.
    pub(crate) shares_memory: bool,
    /// Memory that can be read without a fault. There may be more, in a loop or behind what is not modelled.
    pub(crate) readable: Vec<Readable>,
    /// A function that it calls.
    pub(crate) callee: Option<String>,
    /// How many low bits of a parameter must be 0 on every path.
    pub(crate) aligned: BTreeMap<usize, u32>,
}

struct Evaluator<'a, 't> {
    g: &'a mut Graph,
    module: &'a Module<'t>,
    function: &'a Function<'t>,
    inputs: &'a Inputs,
    mode: Mode,
    /// This lane's bit of EXEC on entry.
    active: Value,
    /// Whether this lane reaches the instruction at hand.
    path: Value,
    /// The flags of the instruction at hand, with its attributes.
    flags: Attributes<'t>,
    /// What is attached to the instruction at hand.
    metadata: Attributes<'t>,
    values: HashMap<&'t str, Vec<Scalar>>,
    /// The free variables that stand for what is not modelled, and what that is.
    unmodelled: BTreeMap<Value, String>,
    memory: memory::Memory,
    model: Model,
}

pub(crate) fn evaluate<'t>(
    g: &mut Graph,
    (module, function): (&Module<'t>, &'t Function<'t>),
    inputs: &Inputs,
    mode: Mode,
    active: Value,
) -> Model {
    let (path, memory) = (g.truth(true), memory::Memory::new(g));
    let mut evaluator = Evaluator {
        g,
        module,
        function,
        inputs,
        mode,
        active,
        path,
        flags: Attributes::default(),
        metadata: Attributes::default(),
        values: HashMap::new(),
        unmodelled: BTreeMap::new(),
        memory,
        model: Model { shares_memory: function.body.synchronises(), ..Model::default() },
    };
    for (index, parameter) in function.parameters.iter().enumerate() {
        match evaluator.argument(index) {
            Ok(scalars) => _ = evaluator.values.insert(&parameter.name, scalars),
            Err(what) => evaluator.doubt_always(what),
        }
    }
    if let Err(what) = evaluator.body() {
        // What was derived from part of the control flow cannot be relied on.
        let doubts = vec![(what, evaluator.g.truth(true))];
        return Model {
            doubts,
            has_effects: true,
            shares_memory: true,
            callee: function.body.callee(),
            ..Model::default()
        };
    }
    evaluator.finish()
}

impl<'t> Evaluator<'_, 't> {
    /// `edges` are those into the instruction's block. A loop's header has none.
    fn instruction(&mut self, instruction: &Instruction<'t>, edges: Option<Edges<'_>>) -> Result<Vec<Scalar>> {
        self.flags.clone_from(&instruction.flags);
        self.metadata.clone_from(&instruction.metadata);
        match &instruction.operation {
            Operation::Integer(op, pair) => {
                let (_, both) = self.pair(pair)?;
                self.elementwise(&both, |e, x| Ok(e.integer(*op, x[0], x[1])))
            }
            Operation::CompareIntegers(predicate, pair) => {
                let (_, both) = self.pair(pair)?;
                self.elementwise(&both, |e, x| Ok(e.compare_integers(*predicate, x[0], x[1])))
            }
            Operation::Float(op, pair) => {
                let ((ty, both), name) = (self.pair(pair)?, op.to_string());
                self.elementwise(&both, |e, x| e.float(&name, &ty, x))
            }
            Operation::CompareFloats(predicate, pair) => {
                let (ty, both) = self.pair(pair)?;
                self.elementwise(&both, |e, x| e.compare_floats(*predicate, &ty, x))
            }
            Operation::Negate(value) => {
                let (ty, only) = self.typed(value)?;
                self.elementwise(&[only], |e, x| e.float("fneg", &ty, x))
            }
            Operation::Cast(cast, value, to) => self.cast(*cast, value, to),
            Operation::Freeze(value) => self.freeze(value),
            Operation::Select { condition, then, otherwise } => self.select(condition, then, otherwise),
            Operation::Phi(ty, arms) => self.phi(ty, arms, edges),
            Operation::ExtractElement { vector, index } => self.extract_element(vector, index),
            Operation::InsertElement { vector, element, index } => self.insert_element(vector, element, index),
            Operation::Shuffle { first, second, mask } => self.shuffle(first, second, mask),
            Operation::ExtractValue { whole, indices } => self.extract_value(whole, indices),
            Operation::InsertValue { whole, member, indices } => self.insert_value(whole, member, indices),
            Operation::Alloca => self.unknown_value(&Ty::Pointer(5), "the function's own stack"),
            Operation::ElementPointer { pointee, base, indices } => {
                self.element_pointer(self.module.resolve(pointee)?, base, indices)
            }
            Operation::Load(ty, address) => self.load(&self.module.resolve(ty)?, address),
            Operation::Store(value, address) => self.store(value, address).map(|()| Vec::new()),
            Operation::Atomic(opcode) => Err(format!("`{opcode}`")),
            Operation::Call(call) => self.call(call),
        }
    }

    /// Whether the instruction at hand has a flag, or its function gives it to every instruction.
    fn has(&self, flag: &str) -> bool {
        let attribute = match flag {
            "nnan" => "no-nans-fp-math",
            "ninf" => "no-infs-fp-math",
            "nsz" => "no-signed-zeros-fp-math",
            "afn" => "approx-func-fp-math",
            "arcp" | "contract" | "reassoc" => "unsafe-fp-math",
            "fpmath" => return self.metadata.has(flag),
            _ => return self.flags.has(flag),
        };
        let everywhere = &self.function.attributes;
        self.flags.has(flag)
            || self.flags.has("fast")
            || self.inputs.flags.contains(&flag)
            || everywhere.is_true(attribute)
            || flag == "afn" && everywhere.is_true("unsafe-fp-math")
    }

    /// A free variable in the place of a value that is not modelled.
    fn unknown(&mut self, width: u32, what: &str) -> Value {
        let value = self.g.var(Type::bits(width), true);
        self.unmodelled.insert(value, what.to_owned());
        value
    }

    /// Makes a scalar poison where a condition holds.
    fn poison(&mut self, scalar: &mut Scalar, condition: Value, cause: impl Into<String>) {
        if self.g.as_const(condition) != Some(0) {
            self.model.poisons.insert(cause.into());
            scalar.poison = self.g.or(scalar.poison, condition);
        }
    }

    fn undefined(&mut self, condition: Value, cause: impl Into<String>) {
        let condition = self.g.and(self.path, condition);
        merge(self.g, &mut self.model.undefined, (cause.into(), condition));
    }

    fn doubt(&mut self, condition: Value, what: impl Into<String>) {
        let condition = self.g.and(self.path, condition);
        merge(self.g, &mut self.model.doubts, (what.into(), condition));
    }

    fn doubt_always(&mut self, what: impl Into<String>) {
        let always = self.g.truth(true);
        self.doubt(always, what);
    }

    fn finish(mut self) -> Model {
        self.path = self.g.truth(true);
        self.settle_memory();
        let model = &self.model;
        let conditions = model.undefined.iter().chain(&model.doubts).map(|&(_, condition)| condition);
        let results =
            model.results.iter().flat_map(|result| [result.poison, result.undef, result.any_zero, result.nan.is_free]);
        let dead = model.dead_memory.iter().flat_map(|dead| [dead.start, dead.length]);
        let unmodelled = |roots: Vec<Value>| -> BTreeSet<String> {
            self.g.reachable(roots).iter().filter_map(|value| self.unmodelled.get(value)).cloned().collect()
        };
        let relied_on = unmodelled(conditions.chain(results).chain(dead).collect());
        let known = unmodelled(model.results.iter().map(|result| result.bits).collect()).is_empty();
        relied_on.into_iter().for_each(|what| self.doubt_always(what));
        Model { results_are_known: known, callee: self.model.callee.or(self.function.body.callee()), ..self.model }
    }
}

/// Adds a condition to a list, joining it with any that stands for the same.
fn merge(g: &mut Graph, list: &mut Vec<Condition>, (text, condition): Condition) {
    match list.iter_mut().find(|(other, _)| *other == text) {
        Some((_, earlier)) => *earlier = g.any([*earlier, condition]),
        None if g.as_const(condition) == Some(0) => {}
        None => list.push((text, condition)),
    }
}
