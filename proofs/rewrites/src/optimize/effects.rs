//! What any instruction reads and writes, from its IR, and which registers are live between instructions.

use std::collections::BTreeSet;

use waveproof_semantics::definition::{Control, Flag};
use waveproof_semantics::ir::{Graph, Op, Reg};
use waveproof_semantics::isa::{Access, Class};
use waveproof_semantics::lift::State;
use waveproof_semantics::{Mode, Target};

use super::form::{Forms, Source, Split};
use waveproof_prover::{Comparison, Statement};

/// How far an instruction lets the optimizer go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// It may be rewritten, moved or dropped.
    Movable(Split),
    /// It stays as it is, and others may move past it: DPP, dual issue, matrix and lane instructions.
    Pinned,
    /// It stays, and nothing moves past it: memory, waits and messages.
    Fence,
    /// Values on its two sides are not comparable, because it writes EXEC or MODE.
    Boundary,
    Branch,
    /// It jumps to the address in a register.
    Return,
    End,
    /// It has no definition.
    Opaque,
}

#[derive(Clone, Debug)]
pub(super) struct Effects {
    pub(super) role: Role,
    pub(super) reads: Vec<Reg>,
    pub(super) writes: Vec<Reg>,
    /// Whether it may read lanes that are inactive.
    crosses_lanes: bool,
}

fn is_data(reg: &Reg) -> bool {
    matches!(reg, Reg::Sgpr(_) | Reg::Vgpr(_) | Reg::Scc)
}

impl Effects {
    pub(super) fn of(forms: &Forms, statement: &Statement) -> Effects {
        if let Some(split) = forms.split(&statement.instruction).filter(|_| statement.relocation.is_none()) {
            let register = |source: &Source| if let Source::Reg(reg) = *source { Some(reg) } else { None };
            let reads = split.sources.iter().filter_map(register).collect();
            let writes = split.results.iter().flatten().copied().collect();
            return Effects { role: Role::Movable(split), reads, writes, crosses_lanes: false };
        }
        let opaque = Effects { role: Role::Opaque, reads: Vec::new(), writes: Vec::new(), crosses_lanes: true };
        Effects::lifted(forms.target, statement).unwrap_or(opaque)
    }

    fn lifted(target: Target, statement: &Statement) -> Option<Effects> {
        let (semantics, id) = (waveproof_snapshots::semantics(target.arch()), statement.instruction.opcode());
        let (opcode, mut graph) = (semantics.isa().opcode(id), Graph::new(target.wave()));
        let mut state = State::with_mode(&mut graph, target.arch(), Mode::default());
        let exec = state.exec(&mut graph);
        let active = graph.lane_bit(exec);
        let step = semantics.lift(&mut graph, &mut state, &statement.instruction).ok()?;
        let mut roots = step.accesses.clone();
        for &reg in &step.writes {
            let value = state.get(&mut graph, reg);
            roots.push(graph.assuming(active, value));
        }
        let has = |class| opcode.operands.iter().any(|operand| operand.class == class);
        let ops: Vec<Op> = graph.reachable(roots).into_iter().map(|value| graph.node(value).op).collect();
        let mut reads: BTreeSet<Reg> =
            ops.iter().filter_map(|op| if let Op::Input(reg) = *op { Some(reg) } else { None }).collect();
        let named = statement.registers(semantics.isa(), target.wave());
        reads.extend(named.iter().filter(|(_, access)| *access != Access::Write).map(|&(reg, _)| reg));
        // Messages and barriers take M0 with them, and the IR leaves out whatever it does not model.
        let is_alu = opcode.format.is_vector_alu() || has(Class::DelayAlu);
        reads.extend(
            (step.control.is_some() || !is_alu && !opcode.format.is_scalar_alu()).then_some(Reg::m0(target.arch())),
        );
        let role = match step.control {
            Some(Control::End) => Role::End,
            _ if step.jumps && has(Class::Label) => Role::Branch,
            _ if step.jumps => Role::Return,
            _ if step.writes.iter().any(|reg| matches!(*reg, Reg::EXEC_LO | Reg::EXEC_HI | Reg::Mode)) => {
                Role::Boundary
            }
            None if is_alu => Role::Pinned,
            _ => Role::Fence,
        };
        let crosses_lanes =
            ops.contains(&Op::Shuffle) || semantics.definition(id).ok()?.flags.contains(&Flag::IgnoresExec);
        Some(Effects { role, reads: reads.into_iter().collect(), writes: step.writes, crosses_lanes })
    }

    /// Whether it is the last instruction of a function or a kernel.
    pub(super) fn leaves(&self) -> bool {
        matches!(self.role, Role::Return | Role::End)
    }

    /// Whether it can be part of a block.
    pub(super) fn is_straight(&self) -> bool {
        matches!(self.role, Role::Movable(_) | Role::Pinned | Role::Fence)
    }

    pub(super) fn data_reads(&self) -> impl Iterator<Item = Reg> + '_ {
        self.reads.iter().copied().filter(is_data)
    }

    pub(super) fn data_writes(&self) -> impl Iterator<Item = Reg> + '_ {
        self.writes.iter().copied().filter(is_data)
    }
}

/// The registers whose values matter at some point.
#[derive(Clone, Debug, Default)]
pub(super) struct Live {
    /// Scalar registers, and VGPRs in the lanes that are active.
    active: BTreeSet<Reg>,
    /// VGPRs in the other lanes, which no write reaches until EXEC changes.
    inactive: BTreeSet<Reg>,
}

impl Live {
    pub(super) fn of(registers: impl Iterator<Item = Reg>) -> Live {
        let active: BTreeSet<Reg> = registers.collect();
        Live { inactive: active.iter().copied().filter(|reg| matches!(reg, Reg::Vgpr(_))).collect(), active }
    }

    fn all() -> Live {
        Live::of((0..128).map(Reg::Sgpr).chain((0..2 * Reg::FIRST_ACC).map(Reg::Vgpr)).chain([Reg::Scc]))
    }

    /// What a comparison looks at. A register with any live bit counts as live.
    pub(super) fn at_exit(terms: &Comparison) -> Live {
        let named = |reg: &Reg| terms.others_live || terms.live.iter().any(|live| live.reg == *reg);
        Live::of(Live::all().active.into_iter().filter(|reg| named(reg) && !terms.dead.contains(reg)))
    }

    pub(super) fn contains(&self, reg: Reg) -> bool {
        self.active.contains(&reg)
    }

    /// Goes from after an instruction to before it.
    pub(super) fn step_back(&mut self, effects: &Effects, at_exit: &Live) {
        match effects.role {
            Role::Branch | Role::Opaque => *self = Live::all(),
            Role::Return | Role::End => *self = at_exit.clone(),
            Role::Boundary => *self = Live::of(self.active.union(&self.inactive).copied()),
            _ => {}
        }
        effects.data_writes().for_each(|reg| _ = self.active.remove(&reg));
        self.active.extend(effects.data_reads());
        if effects.crosses_lanes {
            self.inactive.extend(effects.data_reads().filter(|reg| matches!(reg, Reg::Vgpr(_))));
        }
    }
}
