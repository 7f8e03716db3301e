//! Which registers hold a value that may still be used.

use std::collections::BTreeSet;

use petgraph::Direction::Incoming;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::{Effects, RegSet, Run, Target};

use super::{BlockId, Cfg, Exit};
use crate::Placed;

/// The registers whose values matter at some point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Live {
    /// Scalar registers, and VGPRs in the lanes that are active.
    pub active: RegSet,
    /// VGPRs in the other lanes, which no write reaches until EXEC changes.
    pub inactive: RegSet,
}

impl Live {
    /// These registers, in every lane.
    pub fn of(registers: RegSet) -> Live {
        Live { active: registers, inactive: registers.vectors() }
    }

    /// Goes from after an instruction to before it.
    pub fn step_back(&mut self, effects: &Effects) {
        if effects.is_indexed {
            *self = Live::of(RegSet::all());
        } else if effects.writes().any(|run| run.shared(Run::new(Reg::EXEC_LO, 2)).is_some()) {
            self.active |= self.inactive;
            *self = Live::of(self.active);
        }
        effects.writes().for_each(|run| self.active.remove(run));
        effects.reads().for_each(|run| self.active.insert(run));
        effects
            .reads()
            .filter(|run| effects.crosses_lanes && run.is_vector())
            .for_each(|run| self.inactive.insert(run));
    }

    fn add(&mut self, other: Live) {
        self.active |= other.active;
        self.inactive |= other.inactive;
    }
}

/// What is live at each point of a function.
pub struct Liveness<'a> {
    cfg: &'a Cfg,
    effects: Vec<Effects>,
    /// What is live at the end of each block.
    after: Vec<Live>,
}

impl<'a> Liveness<'a> {
    /// `at_exit` says what is used once control has left in some way. A callee may use any register.
    pub fn new(target: Target, instructions: &[Placed], cfg: &'a Cfg, at_exit: impl Fn(&Exit) -> RegSet) -> Self {
        let semantics = waveproof_snapshots::semantics(target.arch());
        let mut effects =
            Vec::from_iter(instructions.iter().map(|it| semantics.effects(&it.instruction, target.wave())));
        // Once MODE says so, M0 or a bank is added to the numbers of VGPRs in any instruction.
        let name = |placed: &Placed| &semantics.isa().opcode(placed.instruction.opcode()).name;
        if instructions
            .iter()
            .any(|placed| name(placed) == "s_set_gpr_idx_on" || semantics.isa().switches_banks(&placed.instruction))
        {
            effects.iter_mut().for_each(|it| it.is_indexed |= it.touches().iter().any(|touch| touch.run.is_vector()));
        }
        let leaving = cfg.graph.node_weights().map(|block| {
            let mut registers = if block.callee.is_some() { RegSet::all() } else { RegSet::default() };
            block.exits.iter().for_each(|exit| registers |= at_exit(exit));
            Live::of(registers)
        });
        let mut liveness = Liveness { cfg, effects, after: leaving.collect() };
        let mut stale: BTreeSet<BlockId> = cfg.graph.node_indices().collect();
        while let Some(id) = stale.pop_last() {
            let live = liveness.before(cfg.graph[id].instructions.start);
            for from in cfg.graph.neighbors_directed(id, Incoming) {
                let old = liveness.after[from.index()];
                liveness.after[from.index()].add(live);
                stale.extend((liveness.after[from.index()] != old).then_some(from));
            }
        }
        liveness
    }

    /// What is live just before the instruction at a position.
    pub fn before(&self, index: usize) -> Live {
        let mut live = self.after(index);
        live.step_back(&self.effects[index]);
        live
    }

    /// What is live just after it. This takes time in proportion to the rest of its block.
    pub fn after(&self, index: usize) -> Live {
        let id = self.cfg.block_of(index);
        let mut live = self.after[id.index()];
        self.effects[index + 1..self.cfg.graph[id].instructions.end].iter().rev().for_each(|it| live.step_back(it));
        live
    }
}
