//! The second table: pairs of instructions that must not come too close, and what has to lie between them.

pub(super) mod bugs;
pub(super) mod dependencies;
pub(super) mod matrices;
pub(super) mod side_by_side;
pub(super) mod states;

use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::Field;
use waveproof_semantics::{Run, Touch};

use super::kinds::Kinds;
use super::node::Node;
use super::{Counter, Rule};

/// A row of the table. It applies if the two instructions fit, and the registers that they pick overlap.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub(super) rule: Rule,
    pub(super) first: Side,
    pub(super) second: Side,
    /// A further condition on the first and the second.
    pub(super) when: fn(&Node<'_>, &Node<'_>) -> bool,
    pub(super) gap: Gap,
}

/// What must lie between the two instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Gap {
    /// So many wait states. Any instruction is one, and `s_nop n` is n + 1.
    States(u8),
    /// So many if the first takes 2, 4, 8 or 16 passes.
    ByPasses([u8; 4]),
    /// If `s_setprio 0` comes next: so many wait states of `s_nop`, and unless the wave ends, a wait for the exports.
    AtLowPriority(u8),
    /// An instruction that is not of these kinds.
    OtherThan(Kinds),
    /// A VALU instruction. The flag says whether `v_nop` will do.
    Valu { or_nop: bool },
    /// So many VALU instructions, of which `v_nop` is one.
    Valus(u8),
    /// An instruction of these kinds, or a wait until this counter is 0.
    Until(Kinds, Counter),
    /// If there is a branch between them and no other access: a wait until `vscnt` is 0.
    AcrossBranch,
    /// A wait until this counter is 0.
    Drained(Counter),
    /// The same. Compilers that do not know the rule rely on an `s_delay_alu` for the first, so only a cautious check
    /// asks for more than that.
    DrainedOrDelayed(Counter),
    /// A wait until this counter says that the first is done. See [`Pipeline`](super::watches::Pipeline).
    Counted(Counter),
    /// A wait until `va_vdst` is 0, or so many VALU instructions, or so many transcendental ones.
    Settled { valus: u8, transcendentals: u8 },
    /// A wait until `va_vdst` is 0, or so many wait states, or an `s_delay_alu` for the first.
    Delayed(u8),
    /// A wait until `va_vdst` is 0, if EXEC and another source are written in between as `forwarding.rs` says.
    Unforwarded,
}

/// Which registers a rule is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Registers {
    /// VGPRs and AGPRs.
    Vector,
    /// Any scalar register.
    Scalar,
    /// SGPRs, VCC and trap temporaries.
    Data,
    /// The same without VCC.
    Sgpr,
    Vcc,
    Exec,
    /// Of the registers that are not data, any but EXEC.
    M0,
    VccOrExec,
    Any,
}

impl Registers {
    #[inline]
    pub(super) fn has(self, run: Run) -> bool {
        const VCC: u128 = 0b11 << 106;
        const EXEC: u128 = 0b11 << 126;
        const M0: u128 = 0b11 << 124;
        let codes = match self {
            Registers::Vector => return run.is_vector(),
            Registers::Any => return run.is_vector() || run.shared(Run::new(Reg::Sgpr(0), 124)).is_some(),
            Registers::Scalar => u128::MAX,
            Registers::Data => !(EXEC | M0),
            Registers::Sgpr => !(EXEC | M0 | VCC),
            Registers::Vcc => VCC,
            Registers::Exec => EXEC,
            Registers::M0 => M0,
            Registers::VccOrExec => VCC | EXEC,
        };
        run.scalars() & codes != 0
    }
}

/// One instruction of a pair, and which of its registers count.
#[derive(Clone, Copy)]
pub(super) struct Side {
    /// It is of one of these kinds, of all of those, and of none of the last.
    pub(super) kinds: Kinds,
    pub(super) also: Kinds,
    except: Kinds,
    /// With none, the pair needs no register in common.
    registers: Option<Registers>,
    reads: bool,
    writes: bool,
    keeps: bool,
    /// If there are any, only these operands count.
    fields: &'static [Field],
    /// Whether only operands count, and not what it uses without one.
    named: bool,
    /// Whether only the SGPRs count that its history exposes.
    exposed: bool,
}

/// An instruction of one of these kinds.
pub(super) const fn any(kinds: Kinds) -> Side {
    let (reads, writes, keeps, named, exposed) = (false, false, false, false, false);
    Side { kinds, also: 0, except: 0, registers: None, reads, writes, keeps, fields: &[], named, exposed }
}

impl Side {
    pub(super) const fn also(self, also: Kinds) -> Side {
        Side { also, ..self }
    }

    pub(super) const fn except(self, except: Kinds) -> Side {
        Side { except, ..self }
    }

    pub(super) const fn reading(self, registers: Registers) -> Side {
        Side { registers: Some(registers), reads: true, ..self }
    }

    pub(super) const fn writing(self, registers: Registers) -> Side {
        Side { registers: Some(registers), writes: true, ..self }
    }

    pub(super) const fn using(self, registers: Registers) -> Side {
        self.reading(registers).writing(registers)
    }

    /// A result that keeps some of what its register held counts too.
    pub(super) const fn or_keeping(self) -> Side {
        Side { keeps: true, ..self }
    }

    pub(super) const fn at(self, fields: &'static [Field]) -> Side {
        Side { fields, ..self }
    }

    pub(super) const fn by_name(self) -> Side {
        Side { named: true, ..self }
    }

    pub(super) const fn exposed(self) -> Side {
        Side { exposed: true, ..self }
    }

    /// Whether it is about what the instruction writes, and nothing else.
    pub(super) fn is_result(&self) -> bool {
        self.writes && !self.reads
    }

    #[inline]
    pub(super) fn fits(&self, node: &Node<'_>) -> bool {
        node.is(self.kinds) && node.kinds & self.also == self.also && !node.is(self.except)
    }

    #[inline]
    fn picks(&self, node: &Node<'_>, touch: &Touch) -> bool {
        (self.reads && touch.reads || self.writes && touch.writes || self.keeps && touch.keeps)
            && self.registers.is_some_and(|registers| registers.has(touch.run))
            && (self.fields.is_empty() || touch.field.is_some_and(|field| self.fields.contains(&field)))
            && (!self.named || touch.field.is_some())
            && (!self.exposed || touch.run.scalars() & node.exposed != 0)
    }

    /// The signature of the registers that count. It is 0 if the instruction cannot be this side of the pair.
    #[inline]
    pub(super) fn signature(&self, node: &Node<'_>) -> u64 {
        let picked = node.effects.touches().iter().filter(|touch| self.picks(node, touch));
        match self.registers {
            _ if !self.fits(node) => 0,
            None => u64::MAX,
            Some(_) => picked.fold(0, |all, touch| all | touch.run.signature()),
        }
    }
}

impl Pair {
    pub(super) const fn when(self, when: fn(&Node<'_>, &Node<'_>) -> bool) -> Pair {
        Pair { when, ..self }
    }

    pub(super) const fn disputed(self) -> Pair {
        Pair { rule: Rule { is_disputed: true, ..self.rule }, ..self }
    }

    /// Whether the row applies to an instruction that fits its first side and to another, and by which registers.
    #[inline]
    pub(super) fn links(&self, first: &Node<'_>, signature: u64, second: &Node<'_>) -> Option<Option<Run>> {
        if !self.second.fits(second) {
            return None;
        } else if self.second.registers.is_none() {
            return (self.when)(first, second).then_some(None);
        } else if signature & second.signature == 0 {
            return None;
        }
        let mut ours = first.effects.touches().iter().filter(|touch| self.first.picks(first, touch));
        let shared = ours.find_map(|ours| {
            let theirs = second.effects.touches().iter().filter(|touch| self.second.picks(second, touch));
            // The chips that count wait states forward whole registers.
            let is_whole = matches!(self.gap, Gap::States(_));
            let theirs = theirs.filter(|theirs| is_whole || ours.half.zip(theirs.half).is_none_or(|(a, b)| a == b));
            let mut shared = theirs.filter_map(|theirs| ours.run.shared(theirs.run));
            shared.find(|run| !self.first.exposed || run.scalars() & first.exposed != 0)
        });
        shared.filter(|_| (self.when)(first, second)).map(Some)
    }
}

/// A row. `about` completes "It is a hazard that ...".
const fn pair(name: &'static str, about: &'static str, source: &'static str, sides: [Side; 2], gap: Gap) -> Pair {
    Pair { rule: Rule::new(name, about, source), first: sides[0], second: sides[1], when: |_, _| true, gap }
}

/// Instructions before which the hardware itself waits until a counter of dependencies is 0.
pub(super) struct Interlock {
    /// They are of one of these kinds, and of one of those.
    pub(super) unit: Kinds,
    pub(super) kinds: Kinds,
    pub(super) counter: Counter,
}
