//! Steps a wave over one instruction at a time.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use waveproof_semantics::definition::Control;
use waveproof_semantics::ir::{Graph, Reg, Value};
use waveproof_semantics::isa::Instruction;
use waveproof_semantics::lift::{LiftError, State};
use waveproof_semantics::{Forbidden, Semantics, WaveSize};

use super::evaluate::evaluate_instruction;
use super::{BadAccess, Environment, Piece, evaluate};
use crate::Wave;

/// Why an instruction did not complete. The wave's registers are as they were before it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StepError {
    /// It has no meaning.
    #[error(transparent)]
    Lift(#[from] LiftError),
    /// It went outside the memory.
    #[error(transparent)]
    Access(#[from] BadAccess),
    /// The chip forbids it, at least with these inputs.
    #[error("{}", .0.describe())]
    Forbidden(Forbidden),
}

/// One instruction's IR, with every register but MODE as an input.
struct Lifted {
    graph: Graph,
    order: Vec<Value>,
    pieces: Vec<(Value, Piece)>,
    writes: Vec<(Reg, Value)>,
    control: Option<Control>,
    /// The forbidden forms that it may meet, and the nodes of their conditions in an order of evaluation.
    forbidden: Vec<(Forbidden, Value)>,
    conditions: Vec<Value>,
}

/// Runs instructions of one architecture, lifting each once for each wave size and MODE that it meets.
pub struct Interpreter<'a> {
    semantics: &'a Semantics<'a>,
    lifted: FxHashMap<(Instruction, WaveSize, u64), Lifted>,
}

impl<'a> Interpreter<'a> {
    /// An interpreter for these semantics.
    pub fn new(semantics: &'a Semantics<'a>) -> Self {
        Interpreter { semantics, lifted: FxHashMap::default() }
    }

    /// Executes the instruction as if it stood at the wave's PC, and tells what it asks of the scheduler.
    pub fn step(
        &mut self,
        wave: &mut Wave,
        instruction: &Instruction,
        outside: &mut dyn Environment,
    ) -> Result<Option<Control>, StepError> {
        let (size, mode) = (wave.target().wave(), wave.get(Reg::Mode, 0));
        let lifted = match self.lifted.entry((*instruction, size, mode)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let (mut graph, mut state) = (Graph::new(size), State::default());
                state.set(Reg::Mode, graph.int(32, mode.into()));
                let step = self.semantics.lift(&mut graph, &mut state, instruction)?;
                let pieces = Piece::of(&graph, &step.accesses);
                let order = graph.reachable(state.iter().map(|(_, value)| value).chain(step.accesses));
                let writes = state.iter().filter(|(reg, _)| !matches!(reg, Reg::Memory(_))).collect();
                let conditions = graph.reachable(step.forbidden.iter().map(|&(_, condition)| condition));
                let (control, forbidden) = (step.control, step.forbidden);
                entry.insert(Lifted { graph, order, pieces, writes, control, forbidden, conditions })
            }
        };
        if !lifted.forbidden.is_empty() && outside.refuses_forbidden_forms() {
            let values = evaluate(&lifted.graph, &lifted.conditions, wave, outside)?;
            let holds = |condition| (0..size.lanes()).any(|lane| values.get(condition, lane) != 0);
            if let Some(&(row, _)) = lifted.forbidden.iter().find(|&&(_, condition)| holds(condition)) {
                return Err(StepError::Forbidden(row));
            }
        }
        let values = evaluate_instruction(&lifted.graph, &lifted.order, &lifted.pieces, wave, outside)?;
        for &(reg, value) in &lifted.writes {
            wave.set_lanes(reg, |lane| values.get(value, lane) as u64);
        }
        Ok(lifted.control)
    }
}
