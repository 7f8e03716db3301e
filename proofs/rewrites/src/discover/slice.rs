//! A few instructions that compute one result, in registers of their own.

use waveproof_encoding::codec;
use waveproof_prover::Generator;
use waveproof_semantics::ir::{Graph, Reg, Type, Value, mask};
use waveproof_semantics::isa::{Access, Field, Instruction, LITERAL_CODE, Place, ValueType};
use waveproof_semantics::lift::{State, Symbolic, constant_operand};
use waveproof_semantics::{Effects, Mode, RegSet, Run, Target, WaveSize};

use crate::cost::Cost;
use crate::infer::Point;
use crate::optimize::form::takes_plain_constants;

/// A slice's registers have lower numbers than this. Those from here on are for the temporaries of a candidate.
pub(super) const FIRST_SPARE: u8 = 92;

/// Where a value is held, with its dwords.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Kind {
    Scc,
    Mask,
    Scalar(u8),
    Vector(u8),
}

impl Kind {
    pub(super) fn width(self, wave: WaveSize) -> u32 {
        match self {
            Kind::Scc => 1,
            Kind::Mask => wave.lanes(),
            Kind::Scalar(dwords) | Kind::Vector(dwords) => 32 * u32::from(dwords),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Slice {
    pub(super) target: Target,
    pub(super) code: Vec<Instruction>,
    /// The instruction that must stay because other code needs its result too. It only says something of an input.
    pub(super) stays: Option<usize>,
    /// What becomes a placeholder: one register, or a pair that some operand names.
    pub(super) holders: Vec<Run>,
    /// Those that hold lane masks.
    pub(super) masks: Vec<Run>,
    /// What it reads on entry, apart from EXEC.
    pub(super) inputs: Vec<Run>,
    /// What a replacement must compute: a value, and perhaps a carry or SCC.
    pub(super) results: Vec<Run>,
    pub(super) may_write_scc: bool,
    /// The lesser of what it costs here, and where it was found. VCC there may have allowed a shorter encoding.
    pub(super) cost: Cost,
}

/// A constant operand.
#[derive(Clone, Copy, Debug)]
pub(super) struct Constant {
    pub(super) line: usize,
    pub(super) field: Field,
    /// What the operand reads.
    pub(super) bits: u64,
    pub(super) is_wide: bool,
    /// Whether a symbol can take its place in a rule that the optimizer uses.
    pub(super) is_plain: bool,
}

pub(super) fn effects(target: Target, instruction: &Instruction) -> Effects {
    waveproof_snapshots::semantics(target.arch()).effects(instruction, target.wave())
}

pub(super) fn exec(target: Target) -> Run {
    Run::new(Reg::EXEC_LO, (target.wave().lanes() / 32) as u8)
}

pub(super) fn first(run: Run) -> Reg {
    run.iter().next().unwrap_or(Reg::Scc)
}

/// The constant operands of some code.
pub(super) fn constants(target: Target, code: &[Instruction]) -> Vec<Constant> {
    let (isa, mut graph, mut all) = (codec(target).isa(), Graph::new(target.wave()), Vec::new());
    for (line, instruction) in code.iter().enumerate() {
        let opcode = isa.opcode(instruction.opcode());
        for operand in opcode.operands.iter().filter(|operand| operand.access == Access::Read) {
            let (code, literal) = match isa.place(instruction, operand, target.wave()).place {
                Place::Inline(code) => (code.into(), 0),
                Place::Literal(bits) => (LITERAL_CODE, bits),
                Place::Immediate(bits) if operand.ty == ValueType::I16 => (LITERAL_CODE, bits as i16 as u32),
                Place::Immediate(bits) => (LITERAL_CODE, bits),
                _ => continue,
            };
            let [code, literal] = [code, literal].map(|bits| graph.int(32, bits.into()));
            let (value, is_wide) = (constant_operand(&mut graph, operand.ty, code, literal), operand.ty.bits() == 64);
            let signs = instruction.get(Field::Neg) | instruction.get(Field::Abs);
            let is_bare = operand.field.source_index().is_none_or(|index| signs >> index & 1 == 0);
            let is_plain = is_bare && !is_wide && takes_plain_constants(opcode, instruction, operand);
            let bits = graph.as_const(value).unwrap_or(0) as u64;
            all.push(Constant { line, field: operand.field, bits, is_wide, is_plain });
        }
    }
    all
}

/// The state on entry to a slice, in which a variable stands for each input and a last one for EXEC.
pub(super) struct Entry {
    target: Target,
    pub(super) graph: Graph,
    state: State,
    pub(super) leaves: Vec<Value>,
}

impl Entry {
    /// Float settings that `mode` leaves open get their usual values. The prover sees to the others.
    pub(super) fn new(target: Target, mode: Mode, inputs: &[Run]) -> Entry {
        let mut graph = Graph::new(target.wave());
        let mut state = State::with_mode(&mut graph, target.arch(), Mode::STANDARD.overridden_by(mode));
        let leaf = |run: &Run| {
            let leaf = graph.var(Type::bits(run.iter().map(|reg| reg.ty().width()).sum()), run.is_vector());
            for (reg, low) in run.iter().zip([0, 32]) {
                state.set(reg, graph.extract(leaf, low, reg.ty().width()));
            }
            leaf
        };
        let leaves = inputs.iter().chain([&exec(target)]).map(leaf).collect();
        Entry { target, graph, state, leaves }
    }

    /// What some registers hold after some code, each line of which may have symbolic parts. A VGPR is that of an
    /// active lane.
    pub(super) fn run(
        &mut self,
        code: &[Instruction],
        parts: &[(usize, Symbolic)],
        runs: &[Run],
    ) -> Option<Vec<Value>> {
        let (semantics, g, mut state) =
            (waveproof_snapshots::semantics(self.target.arch()), &mut self.graph, self.state.clone());
        for (line, instruction) in code.iter().enumerate() {
            let own = Vec::from_iter(parts.iter().filter(|part| part.0 == line).map(|part| part.1));
            semantics.lift_symbolic(g, &mut state, instruction, &own).ok()?;
        }
        let exec = *self.leaves.last()?;
        let full = (exec, g.like(exec, u128::MAX));
        let value = |run: &Run| {
            let whole = waveproof_prover::names::joined(g, &state, &Vec::from_iter(run.iter()))?;
            Some(if run.is_vector() { g.substitute(&[whole], &[full])[0] } else { whole })
        };
        runs.iter().map(value).collect()
    }
}

impl Slice {
    pub(super) fn kind(&self, run: Run) -> Kind {
        match run.len() as u8 {
            _ if first(run) == Reg::Scc => Kind::Scc,
            _ if self.masks.contains(&run) || run == exec(self.target) => Kind::Mask,
            dwords if run.is_vector() => Kind::Vector(dwords),
            dwords => Kind::Scalar(dwords),
        }
    }

    /// The instructions with which a replacement starts.
    pub(super) fn staying(&self) -> &[Instruction] {
        self.stays.map_or(&[], |line| &self.code[line..=line])
    }

    /// The registers that it writes and that matter afterwards.
    pub(super) fn live(&self) -> RegSet {
        let mut live = RegSet::default();
        for (line, instruction) in self.code.iter().enumerate() {
            let update = if self.stays == Some(line) { RegSet::insert } else { RegSet::remove };
            effects(self.target, instruction).writes().for_each(|run| update(&mut live, run));
        }
        if self.may_write_scc {
            live.remove(Run::new(Reg::Scc, 1));
        }
        self.results.iter().for_each(|&run| live.insert(run));
        live
    }

    /// The types of the floats that its operands hold.
    pub(super) fn floats(&self) -> Vec<ValueType> {
        let operands = self.code.iter().flat_map(|it| &codec(self.target).isa().opcode(it.opcode()).operands);
        operands.filter(|operand| operand.ty.is_float()).map(|operand| operand.ty.element()).collect()
    }

    /// Its mnemonics, by which slices that differ only in their operands are told from others.
    pub(super) fn shape(&self) -> Vec<&'static str> {
        self.code.iter().map(|it| codec(self.target).isa().opcode(it.opcode()).mnemonic()).collect()
    }

    /// Values for the leaves of an [`Entry`]: any bits at all, or else edge cases.
    pub(super) fn draw(&self, generator: &mut Generator, is_plain: bool) -> Point {
        // Chance alone would seldom make all inputs equal, or all 0.
        let (mut drawn, kinship) = (Vec::<u128>::new(), generator.random.u8(..24));
        for &run in &self.inputs {
            let (kind, random) = (self.kind(run), &mut generator.random);
            let width = kind.width(self.target.wave());
            let bits = match kind {
                Kind::Mask | Kind::Scc => [0, u128::MAX][random.usize(..2)],
                _ if is_plain => random.u128(..),
                _ if kinship == 0 => 0,
                _ if kinship == 1 && !drawn.is_empty() => drawn[0],
                _ => generator.value(width, &drawn),
            };
            drawn.push(bits & mask(width));
        }
        let is_active = self.results[0].is_vector() || generator.random.u8(..4) > 0;
        let exec = if is_active { self.target.wave().full_mask() } else { 0 };
        drawn.into_iter().map(|bits| bits as u64).chain([exec]).collect()
    }
}
