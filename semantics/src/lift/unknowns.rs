//! The values that stand for what is in doubt or forbidden.
//!
//! A chip does one thing where the sources leave a doubt, so the same question gets the same unknown on both sides of
//! a proof. The results of an instruction that is forbidden whatever its inputs may differ from one run to the next,
//! so those are new unknowns each time.

use std::collections::BTreeMap;

use super::Lifter;
use crate::ir::{Op, Reg, Space, Type, Unknown, Value};
use crate::isa::{Access, Half, Place};
use crate::{Doubt, Forbidden, Gap};

/// A condition under which all the results of the instruction are unspecified.
#[derive(Clone, Copy)]
pub(super) struct Spoiler {
    gap: Gap,
    condition: Value,
    /// Whether the same inputs give the same results.
    repeatable: bool,
}

#[derive(Default)]
pub(super) struct Unknowns {
    spoilers: Vec<Spoiler>,
    /// A result that no spoiler reaches.
    spared: Option<Reg>,
    /// All that the instruction reads, once that has been needed.
    inputs: Option<Vec<Value>>,
    /// How many undecided values it has asked for.
    count: u32,
    /// The forbidden forms that it may meet, each with its condition.
    pub(super) met: Vec<(Forbidden, Value)>,
}

impl Lifter<'_> {
    /// The answer to a doubt. The emulator takes it as false.
    pub(super) fn doubt(&mut self, doubt: Doubt) -> Value {
        self.doubt_about(doubt, Vec::new())
    }

    /// The answer to one of several questions of a kind, which these constants tell apart.
    pub(super) fn doubt_about(&mut self, doubt: Doubt, inputs: Vec<Value>) -> Value {
        let name = if doubt.is_per_opcode() { self.opcode.name.clone() } else { String::new() };
        self.g.shared_unknown(Unknown { gap: Gap::Doubt(doubt), arch: self.arch, name, inputs }, Type::BOOL, false)
    }

    /// The value, or if the condition holds one that no source gives.
    pub(super) fn undecided_if(&mut self, condition: Value, doubt: Doubt, value: Value) -> Value {
        self.when(condition, value, |l| l.undecided(doubt, l.g.ty(value)))
    }

    /// A value that follows from the instruction's inputs in a way that no source gives.
    pub(super) fn undecided(&mut self, doubt: Doubt, ty: Type) -> Value {
        self.function_of_inputs(Gap::Doubt(doubt), ty, self.has_result_in_each_lane())
    }

    fn function_of_inputs(&mut self, gap: Gap, ty: Type, per_lane: bool) -> Value {
        let mut inputs = match &self.unknowns.inputs {
            Some(known) => known.clone(),
            None => self.inputs(),
        };
        self.unknowns.count += 1;
        inputs.push(self.g.int(32, self.unknowns.count.into()));
        let name = format!("{} {} {}", self.opcode.name, self.opcode.format, self.instruction.variant());
        self.g.shared_unknown(Unknown { gap, arch: self.arch, name, inputs }, ty, per_lane)
    }

    /// The values of the instruction's sources and modifiers, and the state that it may depend on. Which registers
    /// hold the sources is left out.
    fn inputs(&mut self) -> Vec<Value> {
        let mut state = vec![Reg::Mode, Reg::EXEC_LO, Reg::EXEC_HI];
        if !self.is_alu() {
            state.extend(Space::ALL.map(Reg::Memory).into_iter().chain([Reg::m0(self.arch)]));
        }
        let mut inputs: Vec<Value> = state.into_iter().map(|reg| self.before.get(self.g, reg)).collect();
        for (field, _) in self.instruction.fields().filter(|&(field, _)| self.opcode.operand(field).is_none()) {
            inputs.push(self.field(field));
        }
        for operand in &self.opcode.operands {
            let location = self.locate(operand);
            let is_constant = matches!(location.place, Place::Inline(_));
            let kind = [location.half == Some(Half::Hi), is_constant, location.dwords == 0];
            inputs.extend(kind.map(|holds| self.g.truth(holds)));
            if operand.access != Access::Write || !self.is_alu() {
                inputs.extend(self.stored_dwords(operand).unwrap_or_default());
            }
        }
        self.unknowns.inputs = Some(inputs.clone());
        inputs
    }

    /// Makes every result undecided on a path.
    pub(super) fn leave_undecided(&mut self, doubt: Doubt, condition: Value) {
        self.unknowns.spoilers.push(Spoiler { gap: Gap::Doubt(doubt), condition, repeatable: true });
    }

    /// Notes that the instruction is a forbidden form, whatever its inputs.
    pub(super) fn forbid_always(&mut self, row: Forbidden) {
        let condition = self.g.truth(true);
        self.unknowns.spoilers.push(Spoiler { gap: Gap::Forbidden(row), condition, repeatable: false });
        self.unknowns.met.push((row, condition));
    }

    /// Notes a forbidden form that a compiler emits all the same. The emulator runs it as if it were allowed, and a proof
    /// knows only the result that is spared.
    pub(super) fn spoil_all_but(&mut self, spared: Option<Reg>, row: Forbidden) {
        let gap = Gap::Forbidden(row);
        let strikes = self.g.unspecified_by(gap, Type::BOOL, false);
        // A wrong operand gives a wrong result, but only in the lanes that get one.
        let condition = self.g.and(self.active, strikes);
        self.unknowns.spoilers.push(Spoiler { gap, condition, repeatable: false });
        self.unknowns.spared = spared;
    }

    /// Notes that a path meets a forbidden form, and gives what that adds to an address.
    ///
    /// An address that strays is moved by one unknown for each row. That covers an access that goes nowhere near any
    /// other as well as one that works by luck, and keeps accesses that stray alike as far apart as they were.
    pub(super) fn forbid(&mut self, row: Forbidden, path: Value) -> Value {
        let (gap, condition) = (Gap::Forbidden(row), self.g.and(self.active, path));
        if self.g.as_const(condition) != Some(0) {
            self.unknowns.met.push((row, condition));
        }
        if row.misleads_address() {
            let unknown = Unknown { gap, arch: self.arch, name: String::new(), inputs: Vec::new() };
            return self.g.shared_unknown(unknown, Type::B32, false);
        }
        self.unknowns.spoilers.push(Spoiler { gap, condition: path, repeatable: true });
        self.g.int(32, 0)
    }

    /// A result, or an unspecified value wherever the instruction's results are so.
    pub(super) fn spoiled(&mut self, mut value: Value, per_lane: bool) -> Value {
        for Spoiler { gap, mut condition, repeatable } in self.unknowns.spoilers.clone() {
            if self.g.node(condition).per_lane && !per_lane {
                let lanes = self.g.ballot(condition);
                let none = self.g.with(Op::Eq, lanes, 0);
                condition = self.g.not(none);
            }
            let ty = self.g.ty(value);
            value = self.when(condition, value, |l| match repeatable {
                true => l.function_of_inputs(gap, ty, per_lane),
                false => l.g.unspecified_by(gap, ty, per_lane),
            });
        }
        value
    }

    pub(super) fn spoil_registers(&mut self, writes: &mut BTreeMap<Reg, Value>) {
        let spared = self.unknowns.spared;
        let is_spoiled = |reg: Reg| !matches!(reg, Reg::Memory(_) | Reg::Pc) && Some(reg) != spared;
        for (reg, value) in writes.iter_mut().filter(|(reg, _)| is_spoiled(**reg)) {
            *value = self.spoiled(*value, matches!(reg, Reg::Vgpr(_)));
        }
    }
}
