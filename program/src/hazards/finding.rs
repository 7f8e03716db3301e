//! What the check reports.

use std::ops::RangeInclusive;

use waveproof_encoding::codec;
use waveproof_semantics::isa::{FIRST_VGPR, Field, Instruction, Variant};
use waveproof_semantics::{Arch, Run};

use super::{Counters, Wait};

/// An instruction, by the position of its function and its own position there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site {
    /// The function.
    pub function: usize,
    /// The instruction.
    pub index: usize,
}

/// A rule of the hardware, or of LLVM's calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Rule {
    /// Its name.
    pub name: &'static str,
    /// What happens when it is broken.
    pub about: &'static str,
    /// Who says so.
    pub source: &'static str,
    /// Whether LLVM keeps it though the manuals do not ask that, or though AMD's own kernels do not keep it.
    pub is_disputed: bool,
}

impl Rule {
    pub(super) const fn new(name: &'static str, about: &'static str, source: &'static str) -> Rule {
        Rule { name, about, source, is_disputed: false }
    }
}

/// A VALU instruction that does nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Filler {
    /// `v_nop`.
    Nop,
    /// So many of those.
    Nops(u8),
    /// A move of this VGPR to itself, for where the hardware would drop a `v_nop`.
    Move(u8),
}

/// What is missing just before an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Remedy {
    /// A wait for a counter.
    Wait(Wait),
    /// So many wait states.
    States(u8),
    /// A VALU instruction.
    Filler(Filler),
}

impl Remedy {
    /// The instructions for it.
    pub fn instructions(self, arch: Arch) -> Vec<Instruction> {
        let (isa, counters) = (codec(arch).isa(), Counters::of(arch));
        let make = |name: &str, fields: &[(Field, u32)]| {
            let mut instruction = isa.instruction(isa.named(name).next()?, Variant::Plain)?;
            fields.iter().all(|&(field, value)| instruction.set(field, value)).then_some(instruction)
        };
        match self {
            Remedy::Wait(wait) => counters.instructions(wait),
            Remedy::States(count) => {
                let lengths = (1..=count).rev().step_by(counters.chip.longest_nop.into());
                let nop =
                    |left: u8| make("s_nop", &[(Field::Simm16, (left.min(counters.chip.longest_nop) - 1).into())]);
                lengths.filter_map(nop).collect()
            }
            Remedy::Filler(Filler::Nop) => Vec::from_iter(make("v_nop", &[])),
            Remedy::Filler(Filler::Nops(count)) => (0..count).filter_map(|_| make("v_nop", &[])).collect(),
            Remedy::Filler(Filler::Move(vgpr)) => {
                let vgpr = u32::from(vgpr);
                Vec::from_iter(make("v_mov_b32", &[(Field::Dst, vgpr), (Field::Src0, FIRST_VGPR + vgpr)]))
            }
        }
    }

    /// Orders the remedies of one rule, the one that does most first.
    pub(super) fn weakness(self) -> u8 {
        match self {
            Remedy::Wait(wait) => wait.iter().map(|(_, count)| count).min().unwrap_or(u8::MAX),
            Remedy::States(count) => u8::MAX - count,
            Remedy::Filler(Filler::Nops(count)) => u8::MAX - count,
            Remedy::Filler(_) => 0,
        }
    }
}

/// Two instructions that are too close on some path.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The rule.
    pub rule: Rule,
    /// The earlier instruction, unless it is one of a caller that is not in the input.
    pub first: Option<Site>,
    /// The instruction that comes too early.
    pub second: Site,
    /// The registers that they share, if the rule is about registers.
    pub registers: Option<Run>,
    /// The stretches of instructions that lead from the first to the second, with both.
    pub path: Vec<RangeInclusive<Site>>,
    /// The least that mends it.
    pub remedy: Remedy,
}

impl Finding {
    /// Whether it is a missing wait for memory, as opposed to a hazard in a pipeline.
    pub fn is_wait(&self) -> bool {
        matches!(self.remedy, Remedy::Wait(wait) if wait.iter().any(|(counter, _)| counter.is_for_memory()))
    }
}

/// Something that kept the check from covering every path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unchecked {
    /// Control can run into bytes that are no instruction.
    #[error("control goes on into bytes that are no instruction")]
    Data(Site),
    /// A kernel jumps to an address that is not known.
    #[error("the kernel jumps to an address that is not known")]
    Jump(Site),
    /// There are too many paths.
    #[error("there are too many paths, and the check stopped here")]
    Budget(Site),
}

impl Unchecked {
    /// Where it is.
    pub fn site(self) -> Site {
        let (Unchecked::Data(site) | Unchecked::Jump(site) | Unchecked::Budget(site)) = self;
        site
    }
}
