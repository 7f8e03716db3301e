//! The question: on which states two sequences are compared, and what must be the same afterwards.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use waveproof_semantics::ir::{FloatFormat, Graph, Reg, Space, Type, Value};
use waveproof_semantics::lift::State;
use waveproof_semantics::{Mode, Semantics, Target};

use crate::{Behaviour, Error, FixedMemory, Program, Schedule, Symbols, names};

/// One of the two sequences.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Side<'a> {
    /// What its instructions mean. The two sides may be of different architectures.
    pub semantics: &'a Semantics<'a>,
    /// Its instructions.
    pub program: &'a Program,
    /// Registers that start differently on this side than [`Comparison::entry`] says.
    pub entry: State,
}

impl<'a> Side<'a> {
    /// A side that starts from the common state.
    pub fn new(semantics: &'a Semantics<'a>, program: &'a Program) -> Self {
        Side { semantics, program, entry: State::default() }
    }
}

/// Bits of a register that must be the same afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveBits {
    /// The register.
    pub reg: Reg,
    /// The register that it is compared with on the second side; usually the same.
    pub after: Reg,
    /// Which bits.
    pub bits: u32,
    /// The floats that the bits hold, whatever the IR says. For `f64`, the next register has the high half.
    pub format: Option<FloatFormat>,
    /// A `b1` of the comparison's graph. Lanes where it is false are not compared.
    pub when: Option<Value>,
    /// If the register holds a lane mask, the half of EXEC that goes with it.
    pub mask_of: Option<Reg>,
    /// What counts as the same here, if not [`Comparison::equality`].
    pub equality: Option<Equality>,
}

impl LiveBits {
    /// All of a register.
    pub fn whole(reg: Reg) -> LiveBits {
        LiveBits { reg, after: reg, bits: !0, format: None, when: None, mask_of: None, equality: None }
    }
}

/// What counts as the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Equality {
    /// Any NaN equals any other, in bits that both sides give the same float format.
    pub any_nan: bool,
    /// Likewise for the two zeros.
    pub any_zero: bool,
    /// Lanes that are inactive at the end are not compared.
    pub active_lanes: bool,
    /// It is taken for granted that no lane touches a byte of memory that another lane writes.
    pub no_races: bool,
}

/// Whether the second side must keep the first's waits and wait states, and the accesses by which waves talk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hazards {
    /// It must.
    #[default]
    Checked,
    /// It must keep the accesses, and the rest only if the first has a wait or a nop. That suits a pattern, which a
    /// compiler applies before it works those out.
    IfPadded,
    /// It must keep only the accesses. That suits code whose registers and instructions are not those that will run.
    OnlyCoherence,
    /// Only the results of one wave are compared.
    Ignored,
}

/// A change of float results that a compiler may be allowed to make. It is not an equality.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Permission {
    /// A multiply and an add may be fused, or a fused one split.
    Contract,
    /// Sums and products may be regrouped.
    Reassoc,
    /// An approximate function may stand for the exact one.
    Afn,
}

impl Permission {
    /// Every permission.
    pub const ALL: &'static [Permission] = &[Permission::Contract, Permission::Reassoc, Permission::Afn];

    /// Its name in rule files, which is LLVM's.
    pub fn name(self) -> &'static str {
        match self {
            Permission::Contract => "contract",
            Permission::Reassoc => "reassoc",
            Permission::Afn => "afn",
        }
    }
}

/// Bytes whose final contents do not matter, such as a function's own stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeadMemory {
    /// Where they are.
    pub space: Space,
    /// The first address, as wide as the space's addresses.
    pub start: Value,
    /// How many, of the same width.
    pub length: Value,
}

/// Global memory that may be read, whether or not the first side does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Readable {
    /// The first address.
    pub start: Value,
    /// How many bytes.
    pub bytes: u64,
    /// The lanes in which that is so, as a `b1`.
    pub when: Value,
}

/// A place in memory that holds a float at the end, whatever instructions have put it there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoredFloat {
    /// Where it is.
    pub space: Space,
    /// Its address.
    pub address: Value,
    /// Its format.
    pub format: FloatFormat,
    /// The lanes in which that is so, as a `b1`.
    pub when: Value,
}

/// Everything about a question but its two sides.
///
/// Besides the live registers, EXEC, MODE, hardware registers, memory, barriers, messages and the exit are compared.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// The target of the first side.
    pub target: Target,
    /// The float settings that are known. A proof covers every value of the others.
    pub mode: Mode,
    /// Holds the values that the other fields refer to.
    pub graph: Graph,
    /// What registers hold on entry, if not anything at all. MODE comes from `mode` unless it is set here.
    pub entry: State,
    /// Conditions that hold in every lane on entry, each with its text for the report.
    pub assumptions: Vec<(String, Value)>,
    /// Live registers and parts of registers.
    pub live: Vec<LiveBits>,
    /// Whether the registers that `live` does not name are wholly live, or dead.
    pub others_live: bool,
    /// Whether the registers in `live` count even after the wave has ended. The others never do.
    pub live_after_end: bool,
    /// Registers that are not compared, whatever `live` says.
    pub dead: Vec<Reg>,
    /// Memory that is not compared.
    pub dead_memory: Vec<DeadMemory>,
    /// Whether none of scratch is compared.
    pub scratch_is_dead: bool,
    /// Floats in memory, to which `equality` applies as it does to a register with a format.
    pub stored_floats: Vec<StoredFloat>,
    /// Memory whose contents are known. Loads that plainly read it do not see stores.
    pub fixed_memory: Option<FixedMemory>,
    /// The addresses of the symbols that the sides refer to.
    pub symbols: Symbols,
    /// What the first side does, if it is not machine code. The second side's code is then given for both.
    pub stated: Option<Arc<Behaviour>>,
    /// How the sides go round their loops, if not in whichever way settles the question. A stated behaviour needs it.
    pub schedule: Option<Schedule>,
    /// Whether a difference is likely, and so worth a long look before a loop is tried by induction.
    pub expects_difference: bool,
    /// Where the stack of a function with a caller starts.
    pub stack: Option<Value>,
    /// Memory that the second side may read even if the first does not.
    pub readable: Vec<Readable>,
    /// Whether the sides were compiled from a source whose lanes do not race. They may have gained a race all the same,
    /// so unlike [`Equality::no_races`], this is relied on only as far as the sides touch the same bytes.
    pub source_has_no_races: bool,
    /// What counts as the same.
    pub equality: Equality,
    /// What counts besides the results.
    pub hazards: Hazards,
    /// What may differ even so. With any, the best verdict is [`Verdict::Permitted`](crate::Verdict::Permitted).
    pub permissions: Vec<Permission>,
    /// Whether sides that write nothing live are equal, rather than a mistake in the question.
    pub allow_no_effect: bool,
    /// What to call registers in a report.
    pub register_names: BTreeMap<Reg, String>,
    /// The variables to show in a counterexample.
    pub variables: Vec<(String, Value)>,
    /// Each live-out as the user wrote it, with its registers.
    live_outs: Vec<(String, Vec<Reg>)>,
}

impl Comparison {
    /// Compares every register bit for bit, from any state in this mode.
    pub fn new(target: Target, mode: Mode) -> Comparison {
        Comparison {
            target,
            mode,
            graph: Graph::new(target.wave()),
            entry: State::default(),
            assumptions: Vec::new(),
            live: Vec::new(),
            others_live: true,
            live_after_end: true,
            dead: Vec::new(),
            dead_memory: Vec::new(),
            scratch_is_dead: false,
            stored_floats: Vec::new(),
            fixed_memory: None,
            symbols: Symbols::default(),
            stated: None,
            schedule: None,
            expects_difference: false,
            stack: None,
            readable: Vec::new(),
            source_has_no_races: false,
            equality: Equality::default(),
            hazards: Hazards::default(),
            permissions: Vec::new(),
            allow_no_effect: false,
            register_names: BTreeMap::new(),
            variables: Vec::new(),
            live_outs: Vec::new(),
        }
    }

    /// The state on entry, MODE included.
    pub fn initial_state(&mut self) -> State {
        let mut state = State::with_mode(&mut self.graph, self.target.arch(), self.mode);
        self.entry.iter().for_each(|(reg, value)| state.set(reg, value));
        state
    }

    /// Adds an expression about the state on entry, such as `v1.u32 + 1`, to the graph.
    pub fn expression(&mut self, text: &str) -> Result<Value, Error> {
        self.expression_with(text, &|_, _| None)
    }

    /// Like [`Comparison::expression`], where `own` resolves names before the registers do.
    pub fn expression_with(
        &mut self,
        text: &str,
        own: &dyn Fn(&mut Graph, &str) -> Option<Value>,
    ) -> Result<Value, Error> {
        let state = self.initial_state();
        names::expression(text, &mut self.graph, (self.target, &state), own)
    }

    /// Assumes that a condition, such as `v1.u32 < 32`, holds in every lane on entry.
    pub fn assume(&mut self, text: &str) -> Result<(), Error> {
        let value = self.expression(text)?;
        self.assume_value(text, value)
    }

    /// Assumes a `b1` of the graph.
    pub fn assume_value(&mut self, text: &str, value: Value) -> Result<(), Error> {
        if self.graph.ty(value) != Type::BOOL {
            let message = "an assumption must be a condition, such as a comparison".into();
            return Err(Error::Expression { text: text.to_owned(), column: 1, message });
        }
        self.assumptions.push((text.to_owned(), value));
        Ok(())
    }

    /// Makes a register live, or a part such as `v0.l`, `v1[7:0]` or `s[2:3]`. A suffix such as `.f32` gives its
    /// float type. After the first call, only what has been named is live.
    pub fn live_out(&mut self, text: &str) -> Result<(), Error> {
        let bits = names::live_bits(text, &|name| Reg::named(name, self.target))?;
        self.live_outs.push((text.trim().to_owned(), bits.iter().map(|bits| bits.reg).collect()));
        self.live.extend(bits);
        self.others_live = false;
        Ok(())
    }

    /// Fails for a numbered live-out that none of the programs names. It is most likely a misspelling of one that
    /// matters, which would then go uncompared.
    pub fn check_live_outs<'p>(&self, programs: impl IntoIterator<Item = &'p Program>) -> Result<(), Error> {
        let (isa, mut named) = (waveproof_encoding::codec(self.target).isa(), BTreeSet::new());
        for program in programs {
            if program.indexes_registers(self.target) {
                return Ok(());
            }
            let registers = program.statements().iter().flat_map(|it| it.registers(isa, self.target.wave()));
            named.extend(registers.map(|(reg, _)| reg));
        }
        let is_idle = |reg: &Reg| matches!(reg, Reg::Vgpr(_) | Reg::Sgpr(..106)) && !named.contains(reg);
        let idle = self.live_outs.iter().find(|(_, registers)| registers.iter().all(is_idle));
        idle.map_or(Ok(()), |(text, _)| Err(Error::IdleLiveOut(text.clone())))
    }

    /// The assumptions, the mode and the kind of equality, in words. Races matter only to sides that may store.
    pub fn terms(&self, may_store: bool) -> Vec<String> {
        let mode = if self.mode == Mode::STANDARD { "mode default".into() } else { format!("mode {}", self.mode) };
        let terms = [
            (self.mode.named_bits() != 0, mode.as_str()),
            (self.equality.any_nan, "any NaN equals any other"),
            (self.equality.any_zero, "the sign of zero does not matter"),
            (self.equality.active_lanes, "only active lanes matter"),
            (
                (self.equality.no_races || self.source_has_no_races) && may_store,
                "no lane touches memory that another lane writes",
            ),
            (self.scratch_is_dead && may_store, "scratch is dead afterwards"),
            (self.hazards == Hazards::Ignored, "waits, hazards and coherence do not matter"),
        ];
        let terms = terms.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text);
        let mut seen = BTreeSet::new();
        let all = self.assumptions.iter().map(|(text, _)| text.as_str()).chain(terms);
        all.filter(|text| seen.insert(*text)).map(str::to_owned).collect()
    }

    pub(crate) fn name(&self, reg: Reg) -> String {
        self.register_names.get(&reg).cloned().unwrap_or_else(|| reg.name(self.target.arch()))
    }
}
