//! Turns one instruction into IR, on top of whatever earlier instructions have made of the state.
//!
//! ```text
//!  sources ─ constants, halves, SDWA, DPP, op_sel, abs, neg ─► the definition, inlined and unrolled
//!  state ◄─ EXEC, half writes, masks, SDWA, clamp, omod ◄─ results ◄─┘
//! ```
//!
//! Everything that the manuals say in their chapters rather than in an instruction's pseudocode is here, once. Fields
//! are IR values, so the same code serves concrete and symbolic instructions.

mod constants;
mod dpp;
mod event;
mod float;
mod forbidden;
mod graphics;
mod interpret;
mod memory;
mod pieces;
mod products;
mod registers;
mod results;
mod sources;
mod state;
mod storage;
mod templates;
mod unknowns;

use std::collections::BTreeMap;

pub use constants::{constant_operand, is_constant_code};
pub use event::{Event, Sent};
pub use state::State;
pub(crate) use templates::Template;

use crate::definition::{Control, Definition, Flag};
use crate::ir::{Graph, Op, Reg, Value};
use crate::isa::{Field, Format, Instruction, Opcode};
use crate::{Arch, Forbidden, Reliance, Semantics};

/// Makes part of an instruction symbolic. For a dual-issue pair, `Src0Y` names the second half's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbolic {
    /// The field holds this value, which is truncated or padded with zeros as needed. Any field can that does not
    /// choose a register. For a source field, the value is the code of a constant (see [`is_constant_code`]), so
    /// together with a symbolic `Literal` it covers every encoding.
    Field(Field, Value),
    /// The source is a constant that expands to this value, as [`constant_operand`] would give it.
    Constant(Field, Value),
}

/// What lifting an instruction yields besides the new state.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// What it asks of the scheduler, if anything.
    pub control: Option<Control>,
    /// Whether it may go anywhere but to the next instruction. [`Reg::Pc`] has the address either way.
    pub jumps: bool,
    /// Its loads, stores and atomics in order, so that one whose result is dead can still fault.
    pub accesses: Vec<Value>,
    /// The registers that it may have changed, without the PC.
    pub writes: Vec<Reg>,
    /// The forbidden forms that it may meet, each with the condition for that, which may differ between lanes.
    pub forbidden: Vec<(Forbidden, Value)>,
}

/// Why an instruction cannot be lifted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LiftError {
    /// The snapshots say nothing about the opcode.
    #[error("`{name}` has no definition")]
    Undefined {
        /// The mnemonic.
        name: String,
    },
    /// The opcode is not modelled, on purpose.
    #[error("`{name}` is out of scope: {reason}")]
    OutOfScope {
        /// The mnemonic.
        name: String,
        /// Why.
        reason: String,
    },
    /// The opcode has a meaning, but not with these operands or fields.
    #[error("`{name}` has no defined meaning here: {cause}")]
    Unsupported {
        /// The mnemonic.
        name: String,
        /// What is in the way.
        cause: String,
    },
    /// The snapshot's IR is wrong.
    #[error("the definition of `{name}` is malformed: {cause}")]
    Malformed {
        /// The mnemonic.
        name: String,
        /// What is wrong with it.
        cause: String,
    },
}

type Result<T> = std::result::Result<T, LiftError>;

impl Semantics<'_> {
    /// Advances `state` over an instruction. The graph's wave size is the wave's. On an error, the state is unchanged.
    pub fn lift(&self, graph: &mut Graph, state: &mut State, instruction: &Instruction) -> Result<Step> {
        self.lift_symbolic(graph, state, instruction, &[])
    }

    /// Like [`Semantics::lift`], with some of the instruction's fields replaced by values of the graph.
    pub fn lift_symbolic(
        &self,
        graph: &mut Graph,
        state: &mut State,
        instruction: &Instruction,
        symbolic: &[Symbolic],
    ) -> Result<Step> {
        let mut step = Step::default();
        let mut writes = BTreeMap::new();
        if let Some([x, y]) = instruction.halves() {
            // Both halves read the state from before the pair.
            let of_y: Vec<Symbolic> = symbolic.iter().filter_map(|part| part.in_second_half()).collect();
            writes.extend(Lifter::new(self, graph, state, &x, symbolic)?.run(&mut step)?);
            writes.extend(Lifter::new(self, graph, state, &y, &of_y)?.run(&mut step)?);
        } else {
            writes = Lifter::new(self, graph, state, instruction, symbolic)?.run(&mut step)?;
        }
        let target = writes.remove(&Reg::Pc);
        step.jumps = target.is_some();
        let here = state.get(graph, Reg::Pc);
        let next = target.unwrap_or_else(|| graph.with(Op::Add, here, instruction.size() as u128));
        state.set(Reg::Pc, next);
        for (reg, value) in writes {
            state.set(reg, value);
            step.writes.push(reg);
        }
        Ok(step)
    }
}

impl Symbolic {
    fn in_second_half(self) -> Option<Symbolic> {
        match self {
            Symbolic::Field(Field::Src0Y, value) => Some(Symbolic::Field(Field::Src0, value)),
            Symbolic::Constant(Field::Src0Y, value) => Some(Symbolic::Constant(Field::Src0, value)),
            Symbolic::Field(Field::Literal, _) | Symbolic::Constant(Field::Literal, _) => Some(self),
            _ => None,
        }
    }
}

/// The work of lifting one instruction, or one half of a pair.
struct Lifter<'a> {
    semantics: &'a Semantics<'a>,
    g: &'a mut Graph,
    /// The state before the instruction.
    before: &'a State,
    instruction: &'a Instruction,
    symbolic: &'a [Symbolic],
    arch: Arch,
    opcode: &'a Opcode,
    definition: &'a Definition,
    reliance: &'a Reliance,
    /// This lane's bit of EXEC; true for scalar instructions and those that ignore EXEC.
    active: Value,
    /// Whether this lane writes its results: `active`, less the lanes that DPP disables.
    enabled: Value,
    permutation: Option<dpp::Permutation>,
    sources: BTreeMap<Field, pieces::Pieces>,
    transfers: memory::Transfers,
    unknowns: unknowns::Unknowns,
    control: Option<Control>,
    /// Whether the definition flushes its result whatever MODE says.
    always_flushes: Value,
    /// Whether the definition has used an approximate function.
    approximates: bool,
    /// How many `approx_mac` steps there have been.
    products: u32,
    /// How many statements have run.
    spent: u32,
}

impl<'a> Lifter<'a> {
    fn new(
        semantics: &'a Semantics<'a>,
        g: &'a mut Graph,
        before: &'a State,
        instruction: &'a Instruction,
        symbolic: &'a [Symbolic],
    ) -> Result<Self> {
        let id = instruction.opcode();
        let (always, never) = (g.truth(true), g.truth(false));
        let mut lifter = Lifter {
            semantics,
            g,
            before,
            instruction,
            symbolic,
            arch: semantics.isa().arch(),
            opcode: semantics.isa().opcode(id),
            definition: semantics.definition(id)?,
            reliance: semantics.reliance(id),
            active: always,
            enabled: always,
            permutation: None,
            sources: BTreeMap::new(),
            transfers: memory::Transfers::default(),
            unknowns: unknowns::Unknowns::default(),
            control: None,
            always_flushes: never,
            approximates: false,
            products: 0,
            spent: 0,
        };
        lifter.check_supported()?;
        if lifter.is_vector() && !lifter.flag(Flag::IgnoresExec) {
            let exec = before.exec(lifter.g);
            lifter.active = lifter.g.lane_bit(exec);
            lifter.enabled = lifter.active;
        }
        let (isa, opcode, wave) = (semantics.isa(), lifter.opcode, lifter.g.wave());
        let form = forbidden::Form { isa, opcode, instruction, symbolic, wave };
        match form.forbidden() {
            Some(row @ Forbidden::Mad64Overlap) if let Some(low) = form.sound_low_half() => {
                lifter.spoil_all_but(Some(low), row)
            }
            // Triton's LLVM does not keep the result of a scaled product apart from its sources.
            Some(row @ Forbidden::MatrixOverlap) if opcode.format.is_prefixed() => lifter.spoil_all_but(None, row),
            Some(row) => lifter.forbid_always(row),
            None => {}
        }
        lifter.prepare_dpp()?;
        Ok(lifter)
    }

    fn check_supported(&self) -> Result<()> {
        let cause = match self.opcode.format {
            Format::Vopd | Format::Vopd3 if self.g.wave().lanes() != 32 => "dual issue exists only in wave32",
            Format::Ds if self.instruction.get(Field::Gds) != 0 => "the global data share is out of scope",
            Format::Mubuf | Format::Mtbuf if self.instruction.get(Field::Tfe) != 0 => "`tfe` is out of scope",
            _ => return Ok(()),
        };
        Err(self.unsupported(cause))
    }

    fn run(mut self, step: &mut Step) -> Result<BTreeMap<Reg, Value>> {
        let effects = self.run_definition()?;
        let mut writes = self.commit(effects)?;
        self.commit_memory(&mut writes, &mut step.accesses);
        self.spoil_registers(&mut writes);
        step.forbidden.append(&mut self.unknowns.met);
        step.control = step.control.or(self.control);
        Ok(writes)
    }

    fn is_vector(&self) -> bool {
        !self.opcode.format.is_scalar_alu() && self.opcode.format != Format::Smem
    }

    fn is_alu(&self) -> bool {
        self.opcode.format.is_vector_alu() || self.opcode.format.is_scalar_alu()
    }

    fn flag(&self, flag: Flag) -> bool {
        self.definition.flags.contains(&flag)
    }

    fn symbolic_field(&self, field: Field) -> Option<Value> {
        self.symbolic.iter().find_map(|part| match *part {
            Symbolic::Field(other, value) if other == field => Some(value),
            _ => None,
        })
    }

    /// A field as a `b32`; 0 if the instruction lacks it.
    fn field(&mut self, field: Field) -> Value {
        match self.symbolic_field(field) {
            Some(value) => self.g.zext(value, 32),
            None => self.g.int(32, self.instruction.get(field).into()),
        }
    }

    /// Bits of a modifier, or 0 where the opcode does not take it or its definition gives it another use.
    fn modifier(&mut self, field: Field, low: u32, width: u32) -> Value {
        if self.opcode.modifier_mask(field) >> low & 1 == 0 || self.reliance.fields.contains(&field) {
            return self.g.int(width, 0);
        }
        let value = self.field(field);
        self.g.extract(value, low, width)
    }

    /// `if_true(..)` or `if_false`, without building the former if the condition is known to be false.
    fn when(&mut self, condition: Value, if_false: Value, if_true: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.g.as_const(condition) == Some(0) {
            return if_false;
        }
        let if_true = if_true(self);
        self.g.select(condition, if_true, if_false)
    }

    /// An unspecified value, which is uniform in a scalar instruction.
    fn open(&mut self, ty: crate::ir::Type) -> Value {
        self.g.unspecified(ty, self.has_result_in_each_lane())
    }

    fn has_result_in_each_lane(&self) -> bool {
        self.is_vector() && !self.opcode.operand(Field::Dst).is_some_and(|dst| self.is_scalar_data(dst))
    }

    fn unsupported(&self, cause: impl Into<String>) -> LiftError {
        LiftError::Unsupported { name: self.opcode.mnemonic().to_owned(), cause: cause.into() }
    }

    fn malformed(&self, cause: impl Into<String>) -> LiftError {
        LiftError::Malformed { name: self.opcode.mnemonic().to_owned(), cause: cause.into() }
    }
}
