//! The instruction word of one unit.

use std::fmt;

use waveproof_bifrost::{Entry, Fields};

use crate::Unit;

/// Where in its tuple a source comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Selector {
    /// The first read port of the register file.
    Port0,
    /// The second.
    Port1,
    /// The third.
    Port2,
    /// Zero on the FMA unit, and this tuple's FMA result on the ADD unit.
    Stage,
    /// The low half of the tuple's uniform or constant.
    FauLow,
    /// Its high half.
    FauHigh,
    /// The FMA result of the tuple before.
    PassFma,
    /// The ADD result of the tuple before.
    PassAdd,
}

impl Selector {
    /// Every selector, by its number.
    pub const ALL: [Selector; 8] = {
        use Selector::*;
        [Port0, Port1, Port2, Stage, FauLow, FauHigh, PassFma, PassAdd]
    };
}

/// A word with what it decodes to. That is the instruction that was encoded after its swaps, or the one that it is an
/// alias of.
#[derive(Clone, PartialEq, Eq)]
pub struct Word {
    bits: u32,
    entry: &'static Entry,
    fields: Fields<u32>,
}

impl Word {
    /// Decodes the 23 bits of an FMA word or the 20 of an ADD word, unless they are no instruction.
    pub fn decode(unit: Unit, bits: u32) -> Option<Word> {
        waveproof_bifrost::table().decode(unit, bits).map(|(entry, fields)| Word { bits, entry, fields })
    }

    /// The word.
    pub fn bits(&self) -> u32 {
        self.bits
    }

    /// Its unit.
    pub fn unit(&self) -> Unit {
        self.entry.unit
    }

    /// The instruction's name, such as `FADD.f32`.
    pub fn name(&self) -> &'static str {
        &self.entry.name
    }

    /// Where its sources come from.
    pub fn selectors(&self) -> Vec<Selector> {
        let real = self.entry.sources.iter().zip(&self.fields.sources).filter(|(source, _)| !source.pseudo);
        real.map(|(_, &number)| Selector::ALL[number as usize]).collect()
    }

    /// The value of a modifier that the word holds.
    pub fn modifier(&self, name: &str) -> Option<&'static str> {
        let at = self.entry.modifier(name).filter(|&at| !self.entry.modifiers[at].pseudo)?;
        self.entry.modifiers[at].choice(self.fields.modifiers[at])
    }

    /// The value of an immediate that the word holds.
    pub fn immediate(&self, name: &str) -> Option<u32> {
        let at = self.entry.immediates.iter().position(|immediate| immediate.name == name && !immediate.pseudo)?;
        Some(self.fields.immediates[at])
    }
}

impl fmt::Display for Word {
    /// `+FADD.f32 src0=0 src1=4 round=rtz`
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.entry.print(&self.fields))
    }
}

impl fmt::Debug for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x} ({self})", self.bits)
    }
}
