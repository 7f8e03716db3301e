//! What one instruction does on a path, to the registers and to memory.

use waveproof_program::Fixup;
use waveproof_program::hazards::synchronising;
use waveproof_semantics::ir::{Access, Op, Reg, Space, Type, Value};
use waveproof_semantics::lift::{Event, State, Step};

use super::{Path, Run, Runner, Touch, moved};
use crate::ladder::memory_on_path;

impl Runner<'_> {
    pub(super) fn lift(&mut self, state: &mut State, index: usize) -> Result<Step, String> {
        let moment = self.g.int(32, 0);
        Ok(self.lift_at(state, index, moment)?.0)
    }

    /// Lifts an instruction that comes after so many fences.
    fn lift_at(&mut self, state: &mut State, index: usize, moment: Value) -> Result<(Step, Option<Event>), String> {
        let statement = &self.side.program.statements()[index];
        let is_unfilled =
            |it: &&waveproof_program::Reference| it.fixup != Fixup::Branch && statement.symbolic.is_empty();
        if let Some(symbol) = statement.relocation.as_ref().filter(is_unfilled) {
            return Err(format!("the value of `{symbol}` is not known until the code is linked"));
        }
        let base = self.g.input(Reg::Pc);
        state.set(Reg::Pc, self.g.with(Op::Add, base, self.side.program.offset(index).into()));
        let (semantics, instruction) = (self.side.semantics, &statement.instruction);
        let lifted = if semantics.is_graphics(instruction) && statement.symbolic.is_empty() {
            let is_coherent = synchronising(semantics.isa(), instruction).is_some();
            semantics.lift_graphics(self.g, state, instruction, (moment, is_coherent))
        } else if statement.symbolic.is_empty() {
            semantics.lift_often(self.g, state, instruction).map(|step| (step, None))
        } else {
            semantics.lift_symbolic(self.g, state, instruction, &statement.symbolic).map(|step| (step, None))
        };
        lifted.map_err(|error| error.to_string())
    }

    /// Lifts an export, an image instruction or a parameter load, and records its event.
    fn lift_graphics(&mut self, run: &mut Run, path: &mut Path, index: usize) -> Result<Step, String> {
        for reg in Space::ALL.map(Reg::Memory) {
            path.state.set(reg, run.memory.get(self.g, reg));
        }
        let (step, event) = self.lift_at(&mut path.state, index, path.events)?;
        if let Some(event) = event {
            run.events.record(self.g, &event, path.condition, &mut path.events, self.epochs);
        }
        Ok(step)
    }

    /// Lifts an instruction, with its stores enabled only on the path and its addresses moved by the path's epoch.
    pub(super) fn lift_on_path(&mut self, run: &mut Run, path: &mut Path, index: usize) -> Result<Step, String> {
        if self.side.semantics.is_graphics(&self.side.program.statements()[index].instruction) {
            return self.lift_graphics(run, path, index);
        }
        let plain = self.g.as_const(path.condition) == Some(1) && self.g.as_const(path.events) == Some(0);
        let mut replaced = Vec::new();
        for space in Space::ALL {
            let g = &mut *self.g;
            let mut memory = run.memory.get(g, Reg::Memory(space));
            if !plain {
                // A store that does nothing makes this instruction's accesses new nodes, so no older one is rewritten.
                let args = [memory, g.var(Type::bits(space.address_width()), false), g.truth(false), g.int(8, 0)];
                let marker =
                    g.add_unsimplified(Op::Store(Access { space, bytes: 1, per_lane: false }), Type::Memory, &args);
                replaced.push((marker, std::mem::replace(&mut memory, marker)));
            }
            path.state.set(Reg::Memory(space), memory);
        }
        let exec = path.state.exec(self.g);
        let step = self.lift(&mut path.state, index)?;
        let g = &mut *self.g;
        for &access in &step.accesses {
            let node = *g.node(access);
            let (Op::Load(shape) | Op::Store(shape) | Op::Atomic(shape)) = node.op else { continue };
            let mut args = g.substitute(node.args(), &replaced);
            let touch =
                Touch { access: shape, address: args[1], enable: g.and(args[2], path.condition), exec, write: None };
            let touch = Some(touch).filter(|touch| g.as_const(touch.enable) != Some(0));
            let fixed = self.fixed.filter(|_| node.op == Op::Load(shape) && shape.space == Space::Global);
            if let Some(known) = fixed.and_then(|fixed| fixed.read(g, args[1], shape.bytes.into())) {
                let zero = g.like(known, 0);
                replaced.push((access, g.select(args[2], known, zero)));
                run.touches.extend(touch);
                continue;
            }
            args[1] = moved(g, self.epochs, path.events, shape.space, args[1]);
            let writes = node.op != Op::Load(shape);
            if writes {
                args[2] = g.and(args[2], path.condition);
            } else if shape.space == Space::Scratch {
                // A spilled mask would otherwise come back as a choice among all that any path has put in its slot.
                args[0] = memory_on_path(g, args[0], path.condition);
            }
            let new = g.add_node(node.op, node.ty, &args);
            replaced.extend((new != access).then_some((access, new)));
            let write = (writes && g.node(new).op == node.op).then_some(new);
            run.stores.extend(write);
            run.touches.extend(touch.map(|touch| Touch { write, ..touch }));
        }
        for &reg in &step.writes {
            let value = path.state.get(g, reg);
            let state = if matches!(reg, Reg::Memory(_)) { &mut run.memory } else { &mut path.state };
            state.set(reg, g.substitute(&[value], &replaced)[0]);
        }
        Ok(step)
    }
}
