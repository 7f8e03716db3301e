//! Which kinds of access race with which.

use waveproof_semantics::ir::Space;
use waveproof_semantics::isa::{Field, Format, Instruction};
use waveproof_semantics::{Run, Target};

use crate::executor::Code;
use crate::observer::{Deed, Shape};

/// How many instructions may lie between a guess and its compare-and-swap.
const LOOP_INSTRUCTIONS: usize = 128;

/// The part that an instruction plays in a race.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// The plain load with which a compare-and-swap loop starts. The loop corrects a stale value.
    Guess,
    Load,
    Store,
    /// A store whose bits ask that others see it, as that of a flag does.
    CoherentStore,
    /// An atomic that returns nothing.
    Update,
    /// An atomic that returns what was there, and so can take a lock or count arrivals.
    Exchange,
    /// A load whose bits ask to see the stores of others, as that of a flag does.
    CoherentLoad,
}

impl Role {
    pub(super) fn of(shape: &Shape, code: &Code, target: Target) -> Role {
        let semantics = waveproof_snapshots::semantics(target.arch());
        let fetch = |pc| Some((pc, code.fetch(semantics.isa(), pc).ok()?));
        let mut onward = std::iter::successors(fetch(shape.pc), |(pc, it)| fetch(pc + it.size() as u64)).map(|it| it.1);
        let Some(instruction) = onward.next() else { return Role::Load };
        let effects = |instruction: &Instruction| semantics.effects(instruction, target.wave());
        let address = |instruction: &Instruction| -> Vec<Run> {
            let is_address = |field| matches!(field, Some(Field::Addr | Field::Saddr));
            effects(instruction).touches().iter().filter(|it| is_address(it.field)).map(|it| it.run).collect()
        };
        // A loop on LDS may have its address in other registers, with the offset added in.
        let swaps_there = |later: Instruction| {
            let opcode = semantics.isa().opcode(later.opcode());
            let is_same_place = match opcode.format {
                Format::Ds => shape.space == Space::Lds,
                _ => !address(&later).is_empty() && address(&later) == address(&instruction),
            };
            opcode.name.contains("_cmp") && is_same_place
        };
        let is_coherent = shape.space == Space::Global
            && [Field::Glc, Field::Sc1, Field::Scope].into_iter().any(|field| instruction.get(field) != 0);
        match shape.deed {
            Deed::Load if is_coherent => Role::CoherentLoad,
            Deed::Load if onward.take(LOOP_INSTRUCTIONS).any(swaps_there) => Role::Guess,
            Deed::Load => Role::Load,
            Deed::Store if is_coherent => Role::CoherentStore,
            Deed::Store => Role::Store,
            Deed::Atomic if effects(&instruction).writes().next().is_some() => Role::Exchange,
            Deed::Atomic => Role::Update,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Role::Guess | Role::Load | Role::CoherentLoad => "load",
            Role::Store | Role::CoherentStore => "store",
            Role::Update | Role::Exchange => "atomic",
        }
    }

    pub(super) fn writes(self) -> bool {
        !matches!(self, Role::Guess | Role::Load | Role::CoherentLoad)
    }

    /// Whether two unordered accesses are a race. Some chips store a flag or free a lock in global memory with a plain
    /// store, so that is none with what reads the flag or takes the lock.
    pub(super) fn races_with(self, other: Role, space: Space) -> bool {
        match (self.min(other), self.max(other)) {
            (Role::Guess, Role::Store) => true,
            (Role::Load | Role::Store, Role::Store | Role::CoherentStore | Role::Update) => true,
            (Role::Load | Role::Store, Role::Exchange) => space == Space::Lds,
            _ => false,
        }
    }
}
