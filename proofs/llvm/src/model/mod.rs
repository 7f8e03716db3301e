//! The meaning of a function's IR: one behaviour that it allows, and where it allows others.
//!
//! All lanes of a wave go through the function together, each on its own path. What comes out errs in known directions:
//!
//! - **The behaviour** is one that the language reference allows. Where there is a choice, [`Picks`] makes it.
//! - **Poison and undefined behaviour** take inputs out of a proof, so they are claimed only where the language
//!   reference gives them. A value that is not modelled is a free variable, and a proof then covers its true value too.
//! - **Doubts** are conditions under which a difference may be allowed. They only ever turn "refuted" into "unknown".
//! - **Gaps** are effects that are not modelled. With one, the behaviour is of no use.

mod addresses;
mod assembly;
mod atomics;
mod buffers;
mod calls;
mod control;
mod floats;
mod generic;
mod graphics;
mod instructions;
mod integers;
mod intrinsics;
mod lanes;
mod loops;
mod memory;
mod moves;
mod objects;
mod ordering;
mod relaxed;
mod updates;
mod values;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use waveproof_prover::{Behaviour, Comparison, DeadMemory, Rounds, StoredFloat, Symbols};
use waveproof_semantics::ir::{Graph, Reg, Type, Value};
use waveproof_semantics::lift::State;
use waveproof_semantics::{Mode, Target};

pub(crate) use self::memory::Readable;
pub(crate) use self::objects::{Lds, constant_bytes};
pub(crate) use self::ordering::unordered;
pub(crate) use self::values::{Holds, Nan, Scalar};
use crate::calls::Callees;
use crate::ll::tree::{Instruction, Operation};
use crate::ll::{Attributes, Function, Module};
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
    /// How many bytes of arguments lie from there up.
    pub(crate) stack_arguments: u64,
    /// The size of what each `byval` parameter points to, by its position.
    pub(crate) copies: BTreeMap<usize, u64>,
    /// Whether global addresses are taken to have at most 48 bits, as code must that puts them into a buffer's resource.
    pub(crate) has_narrow_pointers: bool,
    /// Fast-math flags that a compiler option puts on every instruction.
    pub(crate) flags: Vec<&'static str>,
    /// Whether the user has said that any NaN equals any other, even where the IR gives its bits.
    pub(crate) any_nan: bool,
}

/// A kind of choice, and the block and the position of the instruction that has it.
pub(crate) type Site = (&'static str, usize, usize);
/// Which of its options is taken at each site, if not the usual one.
pub(crate) type Picks = BTreeMap<Site, usize>;

/// How a function is evaluated.
pub(crate) struct Setting<'a> {
    /// Whether the behaviour is wanted, and not only where two compilations may differ.
    pub(crate) is_stated: bool,
    pub(crate) mode: Mode,
    pub(crate) rounds: Rounds,
    pub(crate) picks: &'a Picks,
    pub(crate) callees: &'a Callees,
    pub(crate) lds: Lds<'a>,
    /// The mnemonics in the code, which suggest how it has made its choices.
    pub(crate) opcodes: &'a BTreeSet<&'static str>,
    /// The symbols that the code refers to.
    pub(crate) symbols: &'a BTreeSet<String>,
    /// Whether the waves of a workgroup may run on two compute units, which have a cache each.
    pub(crate) spans_units: bool,
}

impl Setting<'_> {
    /// Whether the code has an instruction with this in its mnemonic.
    fn has(&self, word: &str) -> bool {
        self.opcodes.iter().any(|name| name.contains(word))
    }
}

/// A condition in one lane, and what it stands for.
pub(crate) type Condition = (String, Value);

#[derive(Clone, Default)]
pub(crate) struct Model {
    /// What the function returns; empty if that is not modelled.
    pub(crate) results: Vec<Scalar>,
    /// Whether the values in `results` are the only ones that the IR allows, doubts and NaN payloads aside.
    pub(crate) results_are_known: bool,
    pub(crate) undefined: Vec<Condition>,
    /// Why a value may be poison.
    pub(crate) poisons: BTreeSet<String>,
    pub(crate) doubts: Vec<Condition>,
    /// The first effect that is not modelled.
    pub(crate) gap: Option<String>,
    /// The option that was taken at each site, and how many it has.
    pub(crate) choices: BTreeMap<Site, (usize, usize)>,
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
    /// How many low bits of a parameter must be 0 on every path.
    pub(crate) aligned: BTreeMap<usize, u32>,
}

struct Evaluator<'a, 't> {
    g: &'a mut Graph,
    symbols: &'a mut Symbols,
    target: Target,
    module: &'t Module<'t>,
    /// The function that is compared.
    outer: &'t Function<'t>,
    /// That, or a callee whose body is being evaluated in the place of a call.
    function: &'t Function<'t>,
    inputs: &'a Inputs,
    setting: &'a Setting<'a>,
    /// The state on entry, of which EXEC and MODE never change.
    entry: State,
    behaviour: Behaviour,
    /// This lane's bit of EXEC on entry.
    active: Value,
    /// Whether this lane reaches the instruction at hand.
    path: Value,
    /// The block and the position of the instruction at hand.
    site: (usize, usize),
    /// How many instructions have been evaluated.
    steps: usize,
    /// The flags of the instruction at hand, with its attributes.
    flags: Attributes<'t>,
    /// What is attached to the instruction at hand.
    metadata: Attributes<'t>,
    values: HashMap<&'t str, Vec<Scalar>>,
    /// What the function at hand returns, so far.
    returned: Vec<Scalar>,
    /// The free variables that stand for what is not modelled, and what that is.
    unmodelled: BTreeMap<Value, String>,
    /// How many of the model's undefined cases come before the loop that was last entered or left.
    earlier_cases: usize,
    memory: memory::Memory,
    objects: objects::Objects<'t>,
    model: Model,
}

pub(crate) fn evaluate<'t>(
    comparison: &mut Comparison,
    (module, function): (&'t Module<'t>, &'t Function<'t>),
    inputs: &Inputs,
    setting: &Setting<'_>,
) -> (Model, Behaviour) {
    let mut entry = State::with_mode(&mut comparison.graph, comparison.target.arch(), setting.mode);
    comparison.entry.iter().for_each(|(reg, value)| entry.set(reg, value));
    let g = &mut comparison.graph;
    let (exec, behaviour) = (entry.exec(g), Behaviour::new(g, entry.clone(), comparison.fixed_memory.clone()));
    let mut evaluator = Evaluator {
        active: g.lane_bit(exec),
        path: g.truth(true),
        g,
        symbols: &mut comparison.symbols,
        target: comparison.target,
        module,
        outer: function,
        function,
        inputs,
        setting,
        entry,
        behaviour,
        site: (0, 0),
        steps: 0,
        flags: Attributes::default(),
        metadata: Attributes::default(),
        values: HashMap::new(),
        returned: Vec::new(),
        unmodelled: BTreeMap::new(),
        earlier_cases: 0,
        memory: memory::Memory::new(comparison.fixed_memory.clone()),
        objects: objects::Objects::above(inputs.stack_arguments),
        model: Model { shares_memory: !setting.is_stated && function.body.synchronises(), ..Model::default() },
    };
    for (index, parameter) in function.parameters.iter().enumerate() {
        match evaluator.argument(index) {
            Ok(scalars) => _ = evaluator.values.insert(&parameter.name, scalars),
            Err(what) => evaluator.doubt_always(what),
        }
    }
    if let Err(what) = evaluator.body() {
        // What was derived from part of the control flow cannot be relied on.
        let (doubts, gap) = (vec![(what.clone(), evaluator.g.truth(true))], Some(what));
        return (
            Model { doubts, gap, has_effects: true, shares_memory: true, ..Model::default() },
            evaluator.behaviour,
        );
    }
    evaluator.finish()
}

impl<'t> Evaluator<'_, 't> {
    /// Evaluates an instruction other than a `phi`, and names its result.
    fn instruction(&mut self, instruction: &Instruction<'t>) {
        self.flags.clone_from(&instruction.flags);
        self.metadata.clone_from(&instruction.metadata);
        match (self.operation(&instruction.operation), instruction.name) {
            (Ok(scalars), Some(name)) => _ = self.values.insert(name, scalars),
            (Ok(_), None) => {}
            (Err(what), name) => {
                name.and_then(|name| self.values.remove(name));
                (self.model.has_effects, self.model.shares_memory) = (true, true);
                self.forget_memory();
                self.model.gap.get_or_insert(what.clone());
                self.doubt_always(what);
            }
        }
    }

    fn operation(&mut self, operation: &Operation<'t>) -> Result<Vec<Scalar>> {
        match operation {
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
                self.elementwise(&both, |e, x| e.compare_floats(*predicate as u8, &ty, x))
            }
            Operation::Negate(value) => {
                let (ty, only) = self.typed(value)?;
                self.elementwise(&[only], |e, x| e.float("fneg", &ty, x))
            }
            Operation::Cast(cast, value, to) => self.cast(*cast, value, to),
            Operation::Freeze(value) => self.freeze(value),
            Operation::Select { condition, then, otherwise } => self.select(condition, then, otherwise),
            Operation::Phi(..) => Err("a `phi` after another instruction".into()),
            Operation::ExtractElement { vector, index } => self.extract_element(vector, index),
            Operation::InsertElement { vector, element, index } => self.insert_element(vector, element, index),
            Operation::Shuffle { first, second, mask } => self.shuffle(first, second, mask),
            Operation::ExtractValue { whole, indices } => self.extract_value(whole, indices),
            Operation::InsertValue { whole, member, indices } => self.insert_value(whole, member, indices),
            Operation::Alloca { ty, count, alignment } => self.allocate(ty, count.as_ref(), *alignment),
            Operation::ElementPointer { pointee, base, indices } => {
                self.element_pointer(self.module.resolve(pointee)?, base, indices)
            }
            Operation::Load(ty, address) => self.load(&self.module.resolve(ty)?, address),
            Operation::Store(value, address) => self.store(value, address).map(|()| Vec::new()),
            Operation::Fence => self.fence().map(|()| Vec::new()),
            Operation::Exchange(address, values) => self.exchange(address, values),
            Operation::Update(opcode, address, value) => {
                let listed = self.flags.0.iter().map(|it| it.0).find(|&word| word != "volatile");
                self.update(opcode.as_deref().or(listed).unwrap_or_default(), address, value)
            }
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

    /// Whether this lane runs the instruction at hand.
    fn enabled(&mut self) -> Value {
        self.g.and(self.active, self.path)
    }

    /// Whether any lane does. Some lane is active, so a uniform path says it all.
    fn is_reached(&mut self) -> Value {
        if !self.g.node(self.path).per_lane {
            return self.path;
        }
        let enabled = self.enabled();
        self.g.in_any_lane(enabled)
    }

    fn mode_register(&mut self) -> Value {
        self.entry.get(self.g, Reg::Mode)
    }

    /// One of some options, all of which the IR allows at the instruction at hand.
    fn pick(&mut self, kind: &'static str, usual: usize, options: usize) -> usize {
        let site = (kind, self.site.0, self.site.1);
        let taken = self.setting.picks.get(&site).copied().unwrap_or(usual).min(options - 1);
        self.model.choices.insert(site, (taken, options));
        taken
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

    /// Whether this lane really gets here. After a loop, that takes a last round, and only a stated behaviour can have
    /// stopped short of one.
    fn is_here(&mut self) -> Value {
        if self.setting.is_stated { self.g.and_not(self.path, self.behaviour.unfinished()) } else { self.path }
    }

    fn undefined(&mut self, condition: Value, cause: impl Into<String>) {
        let here = self.is_here();
        let condition = self.g.and(here, condition);
        // Induction may use only what comes before a loop to enter it, so no case spans the edge of one.
        merge(self.g, &mut self.model.undefined, self.earlier_cases, (cause.into(), condition));
    }

    fn doubt(&mut self, condition: Value, what: impl Into<String>) {
        let condition = self.g.and(self.path, condition);
        merge(self.g, &mut self.model.doubts, 0, (what.into(), condition));
    }

    fn doubt_always(&mut self, what: impl Into<String>) {
        let always = self.g.truth(true);
        self.doubt(always, what);
    }

    fn finish(mut self) -> (Model, Behaviour) {
        self.path = self.g.truth(true);
        self.model.results = std::mem::take(&mut self.returned);
        self.model.results.clone().into_iter().for_each(|result| self.reveal(result));
        self.settle_memory();
        // Scratch is a lane's own, so the prover keeps it as it is across every event.
        if self.memory.hands_over.is_some_and(|fences| self.frame_escapes() || fences && self.memory.uses_outer_stack) {
            self.model.gap.get_or_insert("a stack that a callee or inline assembly can reach".into());
        }
        let model = &self.model;
        let conditions = model.undefined.iter().chain(&model.doubts).map(|&(_, condition)| condition);
        let results =
            model.results.iter().flat_map(|result| [result.poison, result.undef, result.any_zero, result.nan.is_free]);
        let dead = model.dead_memory.iter().flat_map(|dead| [dead.start, dead.length]);
        let unmodelled = |roots: Vec<Value>| -> BTreeSet<String> {
            self.g.reachable(roots).iter().filter_map(|value| self.unmodelled.get(value)).cloned().collect()
        };
        let mut roots = Vec::from_iter(conditions.chain(results).chain(dead));
        let bits = Vec::from_iter(model.results.iter().map(|result| result.bits));
        if self.setting.is_stated {
            roots.extend(self.behaviour.effects().chain(bits.iter().copied()));
        }
        let (relied_on, results_are_known) = (unmodelled(roots), unmodelled(bits).is_empty());
        relied_on.into_iter().for_each(|what| self.doubt_always(what));
        (Model { results_are_known, ..self.model }, self.behaviour)
    }
}

/// Adds a condition to a list, joining it with any from a position on that stands for the same.
fn merge(g: &mut Graph, list: &mut Vec<Condition>, from: usize, (text, condition): Condition) {
    match list[from..].iter_mut().find(|(other, _)| *other == text) {
        Some((_, earlier)) => *earlier = g.any([*earlier, condition]),
        None if g.as_const(condition) == Some(0) => {}
        None => list.push((text, condition)),
    }
}
