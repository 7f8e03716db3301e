//! What a side does that is seen from outside, besides its stores: barriers and messages.

use waveproof_semantics::Semantics;
use waveproof_semantics::definition::Control;
use waveproof_semantics::ir::{Op, Reg, Type};
use waveproof_semantics::isa::{Field, Instruction};

use super::{Path, Run, Runner};

/// What tells one event from another: a number, and whether M0 goes with it.
pub(crate) fn event_code(semantics: &Semantics<'_>, instruction: &Instruction, control: Control) -> (u64, bool) {
    let name = &semantics.isa().opcode(instruction.opcode()).name;
    let kind = if control == Control::Message { name } else { control.name() };
    let kind = kind.bytes().fold(1u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into())) | 1 << 31;
    let reads_m0 =
        instruction.field(Field::Src0).is_some_and(|code| Reg::Sgpr(code as u8) == Reg::m0(semantics.isa().arch()));
    let operands = instruction.get(Field::Simm16) << 16 | instruction.get(Field::Src0);
    (u64::from(kind) << 32 | u64::from(operands), reads_m0 || control == Control::Message)
}

impl Runner<'_> {
    pub(super) fn record_event(&mut self, run: &mut Run, path: &mut Path, instruction: &Instruction, control: Control) {
        let g = &mut *self.g;
        let (code, with_m0) = event_code(self.side.semantics, instruction, control);
        let m0 = if with_m0 { path.state.get(g, Reg::m0(self.side.semantics.isa().arch())) } else { g.int(32, 0) };
        let code = g.int(64, code.into());
        let code = g.concat(code, m0);
        run.events.push(g.like(code, 0));
        for (position, slot) in run.events.iter_mut().enumerate() {
            let here = g.with(Op::Eq, path.events, position as u128);
            let here = g.and(path.condition, here);
            *slot = g.select(here, code, *slot);
        }
        path.events = g.with(Op::Add, path.events, 1);
        if self.epochs.len() < run.events.len() {
            self.epochs.push(g.var(Type::B64, false));
        }
    }
}
