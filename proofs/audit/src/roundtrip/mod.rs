//! Proofs about the encoder and the decoder, for all field values at once.
//!
//! The codec packs, unpacks and recognises words with code that is generic over [`Bits`]. Here that same code runs on
//! the IR's values, with the shipped tables, and the solver looks for a counterexample to each [`Property`]. Nothing in
//! `claims` knows a format or a field by name, so it serves any instruction set that is built from those parts.
//!
//! [`Bits`]: waveproof_semantics::isa::bits::Bits

mod bifrost;
mod claims;
mod layouts;
mod summary;
#[cfg(test)]
mod tests;
mod twins;

use std::fmt;

use waveproof_semantics::Semantics;
use waveproof_smt::Limits;

pub use bifrost::prove_bifrost;
use layouts::prove_layouts;
pub use summary::RoundTrips;
use twins::prove_twins;

/// What is proved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Property {
    /// Some word has the layout, and it survives the concrete decoder and encoder. Without this the rest is vacuous.
    Inhabited,
    /// Decoding an encoded instruction gives back its opcode and every field.
    DecodeAfterEncode,
    /// Encoding a decoded word gives it back, except for the layout's ignored bits.
    EncodeAfterDecode,
    /// Neither the ignored bits nor the dwords after an instruction change what is decoded, and so what is lifted.
    Independent,
    /// No word has this layout and another, so its length is determined.
    Unique,
    /// The decoder's index leads every word of the layout to it.
    Indexed,
    /// An opcode means the same in its short encoding and in VOP3.
    Twins,
}

impl Property {
    /// A short name, for scripts.
    pub fn name(self) -> &'static str {
        match self {
            Property::Inhabited => "inhabited",
            Property::DecodeAfterEncode => "decode-after-encode",
            Property::EncodeAfterDecode => "encode-after-decode",
            Property::Independent => "independent",
            Property::Unique => "unique",
            Property::Indexed => "indexed",
            Property::Twins => "twins",
        }
    }
}

impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Property::Inhabited => "some word has the layout",
            Property::DecodeAfterEncode => "decoding an encoded instruction gives it back",
            Property::EncodeAfterDecode => "encoding a decoded word gives it back, up to the ignored bits",
            Property::Independent => "ignored bits and later dwords change nothing that is decoded",
            Property::Unique => "no word has two layouts, so its length is determined",
            Property::Indexed => "the decoder's index finds the layout",
            Property::Twins => "the short and the VOP3 encoding mean the same",
        })
    }
}

/// Values under which a property fails.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counterexample {
    /// What goes wrong.
    pub failure: String,
    /// Fields, dwords or registers by name, without those that are 0.
    pub values: Vec<(String, u64)>,
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} with", self.failure)?;
        self.values.iter().try_for_each(|(name, value)| write!(f, " {name}={value:#x}"))?;
        f.write_str(if self.values.is_empty() { " all zeros" } else { "" })
    }
}

/// How a proof ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It holds.
    Proved,
    /// It holds except in this case, which is part of the instruction set's design.
    ProvedExcept(String),
    /// It does not apply, for this reason.
    Exempt(String),
    /// It fails.
    Refuted(Counterexample),
    /// The solver gave no answer, for this reason.
    Unknown(String),
}

/// One property of one layout or opcode.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obligation {
    /// What is proved.
    pub property: Property,
    /// A format and a variant, an opcode, or one of Bifrost's entries.
    pub subject: String,
    /// How it ended.
    pub verdict: Verdict,
}

/// Proves every property of an architecture. The limits are for each query.
pub fn prove(semantics: &Semantics<'_>, limits: Limits) -> Vec<Obligation> {
    [prove_layouts(semantics.isa(), limits), prove_twins(semantics, limits)].concat()
}
