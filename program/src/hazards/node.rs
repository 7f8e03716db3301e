//! One instruction, with all that the rules ask about it.

use std::sync::OnceLock;

use waveproof_semantics::isa::{Field, Instruction};
use waveproof_semantics::{Arch, Effects, Semantics, Target};

use super::kinds::{self, EXPERT, Kinds, MFMA, S_NOP, WAITS};
use super::{Counter, Counters, Filler, Traffic, Wait, matrices};

pub(super) struct Node<'a> {
    pub(super) instruction: &'a Instruction,
    pub(super) effects: Effects,
    pub(super) kinds: Kinds,
    /// The [signatures](waveproof_semantics::Run::signature) of all of its registers.
    pub(super) signature: u64,
    pub(super) traffic: Option<Traffic>,
    /// What is waited for before it runs.
    pub(super) wait: Wait,
    /// How many wait states it takes.
    pub(super) states: u8,
    /// For a matrix instruction, how many passes it takes.
    pub(super) passes: u8,
    /// What an `s_delay_alu` holds it back for, with a bit for each number that stands for a cause.
    pub(super) delays: u16,
    /// Whether the next node, and no other, follows it, and can be reached in no other way.
    pub(super) goes_straight: bool,
    /// The SGPRs that it writes and whose history makes that a hazard, with a bit for each.
    pub(super) exposed: u128,
    /// The wait states and the VALU instruction that a fix has put before it.
    pub(super) added_states: u8,
    pub(super) added_filler: Option<Filler>,
}

/// Makes the nodes of one target.
#[derive(Clone, Copy)]
pub(super) struct Maker {
    target: Target,
    semantics: &'static Semantics<'static>,
    counters: &'static Counters,
    kinds: &'static [OnceLock<Kinds>],
}

impl Maker {
    pub(super) fn new(target: Target) -> Maker {
        static KINDS: [OnceLock<Vec<OnceLock<Kinds>>>; Arch::ALL.len()] = [const { OnceLock::new() }; Arch::ALL.len()];
        let semantics = waveproof_snapshots::semantics(target.arch());
        let kinds =
            KINDS[target.arch() as usize].get_or_init(|| vec![OnceLock::new(); semantics.isa().opcodes().len()]);
        Maker { target, semantics, counters: Counters::of(target.arch()), kinds }
    }

    pub(super) fn node<'a>(&self, instruction: &'a Instruction) -> Node<'a> {
        let (isa, wave, id) = (self.semantics.isa(), self.target.wave(), instruction.opcode());
        let effects = self.semantics.effects(instruction, wave);
        let common = *self.kinds[id.index()].get_or_init(|| kinds::of_opcode(isa.opcode(id)));
        let waits = if self.counters.only_waits(instruction) { WAITS } else { 0 };
        let kinds = kinds::of(isa, wave, instruction, &effects, common | waits);
        let chip = self.counters.chip;
        Node {
            instruction,
            effects,
            kinds,
            signature: effects.touches().iter().fold(0, |all, touch| all | touch.run.signature()),
            traffic: self.counters.traffic(instruction),
            wait: self.counters.wait(instruction),
            states: if kinds & S_NOP != 0 { instruction.get(Field::Simm16) as u8 % chip.longest_nop + 1 } else { 1 },
            passes: if kinds & MFMA != 0 { matrices::passes(chip, isa.opcode(id), instruction, kinds) } else { 0 },
            delays: 0,
            goes_straight: true,
            exposed: 0,
            added_states: 0,
            added_filler: None,
        }
    }
}

impl Node<'_> {
    #[inline]
    pub(super) fn is(&self, kinds: Kinds) -> bool {
        self.kinds & kinds != 0
    }

    /// The most that a counter of dependencies can be when it runs, whether the program waits or the hardware does.
    pub(super) fn awaits(&self, counters: &Counters, counter: Counter) -> u8 {
        let is_left_out = self.is(EXPERT) && matches!(counter, Counter::VaVdst | Counter::VmVsrc);
        let mut rows = counters.chip.interlocks.iter().filter(|row| row.counter == counter && !is_left_out);
        match rows.any(|row| self.is(row.unit) && self.is(row.kinds)) {
            true => 0,
            false => self.wait.get(counter).unwrap_or_else(|| counters.limit(counter)),
        }
    }
}
