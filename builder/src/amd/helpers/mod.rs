//! Helpers that choose their instructions by generation, operands and cost.
//!
//! A helper lists the sequences that would do, and the legality check and [`cost`](Helper::cost) pick one. So no helper
//! repeats what the encodings allow. Apart from the mask operations, none changes SCC, VCC, M0 or a register that the
//! user holds: what they need on the way is their destination, or one VGPR and two SGPRs of their own.

mod arithmetic;
mod copy;
mod lanes;
mod masks;
mod multiply;

use std::panic::Location;

use super::Builder;
use super::builder::{Entry, State, Step, results};
use super::inst::Emitted;
use super::lower::Lowering;
use super::operand::{File, Item, Raw, Reg};
use crate::error::Caller;

/// Instructions that run one after the other.
type Plan = Vec<Step>;

/// The issue slots of a full multiply, which runs at a quarter of the rate of the other instructions here.
const MULTIPLY_SLOTS: usize = 4;

fn int(value: impl Into<i64>) -> Raw {
    Item::Integer(value.into()).into()
}

fn step(name: &'static str, arguments: &[Raw]) -> Step {
    Step::new(name, arguments)
}

/// One call of a helper.
struct Helper<'b> {
    builder: &'b Builder,
    caller: Caller,
    /// The operands, the destinations first.
    operands: Vec<Raw>,
}

impl Builder {
    #[track_caller]
    fn helper<const N: usize>(&self, operands: [Raw; N]) -> (Helper<'_>, [Raw; N]) {
        let caller = Location::caller();
        let operands = operands.map(|raw| self.settle(raw, caller));
        (Helper { builder: self, caller, operands: operands.to_vec() }, operands)
    }
}

impl<'b> Helper<'b> {
    fn knows(&self, mnemonic: &str) -> bool {
        waveproof_encoding::codec(self.builder.target()).opcode_named(mnemonic).is_some()
    }

    fn destination(&self) -> Reg {
        results(&self.operands)[0]
    }

    fn scratch(&self, file: File, which: u8) -> Raw {
        self.builder.state.borrow_mut().scratch(file, which, self.caller).into()
    }

    /// A VGPR for a value on the way: the destination, unless it is also a source.
    fn spare(&self) -> Raw {
        let is_source = self.operands[1..].iter().flat_map(Raw::regs).any(|reg| reg.overlaps(self.destination()));
        if is_source { self.scratch(File::Vgpr, 0) } else { self.operands[0] }
    }

    /// The issue slots and the bytes of a plan, if it is legal. Neither depends on where the temporaries will be.
    fn cost(&self, plan: &[Step]) -> Option<(usize, usize)> {
        let target = self.builder.target();
        let allocation = self.builder.state.borrow().allocate(target.arch(), plan.iter().flat_map(Step::regs)).ok()?;
        let lowering = Lowering { target, allocation: &allocation, caller: self.caller };
        plan.iter().try_fold((0, 0), |(slots, bytes), step| {
            let size = lowering.instruction(step, None).ok()?.size();
            Some((slots + if step.name == "v_mul_lo_u32" { MULTIPLY_SLOTS } else { 1 }, bytes + size))
        })
    }

    /// The first of the cheapest plans. If none is legal it is the first, whose error `finish` reports.
    fn cheapest(&self, plans: impl IntoIterator<Item = Plan>) -> Plan {
        plans.into_iter().min_by_key(|plan| self.cost(plan).unwrap_or((usize::MAX, 0))).unwrap_or_default()
    }

    fn emit(self, plan: Plan) -> Emitted<'b> {
        let State { sequence, plans, .. } = &mut *self.builder.state.borrow_mut();
        *plans += 1;
        let number = Some(*plans).filter(|_| plan.len() > 1);
        let steps = plan.into_iter().map(|step| Step { plan: number, ..step });
        let positions = steps.map(|step| sequence.insert(Entry::Step(step), self.caller));
        let position = positions.reduce(|first, last| first.through(last));
        let position = position.unwrap_or_else(|| sequence.insert(Entry::Nothing, self.caller));
        Emitted { builder: self.builder, position, results: results(&self.operands) }
    }

    fn refuse(&self, cause: &str) -> Plan {
        self.builder.refuse(self.caller, cause);
        Plan::new()
    }
}
