//! Bytes and assembly text, in LLVM's syntax, to and from instructions.
//!
//! ```text
//! text ── parse ──► Instruction ── encode ──► bytes
//!      ◄── print ──      │      ◄── decode ──
//!                      check
//! ```
//!
//! Everything here is driven by an [`Isa`]: no function looks at a mnemonic. What differs between generations and is
//! not in the `Isa` is in one table, `dialect`. The crate does no I/O.
//!
//! Each layer imports only from those before it:
//!
//! 1. `rule`, `error` and `dialect`;
//! 2. `syntax`: tokens and expressions;
//! 3. `register`, `constant` and `symbolic`: both directions of each notation for an operand;
//! 4. `form` and `legality`: which modifiers and operands an opcode takes;
//! 5. `parse`, `print`, `bytes` and `listing`.

mod bytes;
mod constant;
mod dialect;
mod error;
mod form;
mod legality;
mod listing;
mod parse;
mod print;
mod register;
mod rule;
mod symbolic;
pub mod syntax;

use std::sync::OnceLock;

use waveproof_semantics::isa::Isa;
use waveproof_semantics::{Arch, Target, WaveSize};

pub use bytes::{parse_hex, push_hex};
pub use error::{AsmError, DecodeError, Problem, Span};
pub use listing::Listing;
pub use parse::{Argument, Given, Misfit, Parts};
pub use rule::{Illegal, Rule};
pub use symbolic::CountField;

/// The assembler and disassembler of one architecture in one wave size. Making one costs nothing; the first line that
/// it parses builds an index of mnemonics, so keep it for the next.
pub struct Codec<'a> {
    isa: &'a Isa,
    wave: WaveSize,
    dialect: &'static dialect::Dialect,
    mnemonics: OnceLock<parse::Mnemonics>,
    forms: OnceLock<form::Forms>,
}

impl<'a> Codec<'a> {
    /// A codec for this instruction set.
    pub fn new(isa: &'a Isa, wave: WaveSize) -> Self {
        Codec { isa, wave, dialect: dialect::of(isa.arch()), mnemonics: OnceLock::new(), forms: OnceLock::new() }
    }

    /// The instruction set.
    pub fn isa(&self) -> &'a Isa {
        self.isa
    }

    /// The wave size.
    pub fn wave(&self) -> WaveSize {
        self.wave
    }
}

/// The codec of a target on the built-in snapshots, kept so that its index of mnemonics is built once.
pub fn codec(target: impl Into<Target>) -> &'static Codec<'static> {
    static CODECS: [[OnceLock<Codec<'static>>; 2]; Arch::ALL.len()] =
        [const { [OnceLock::new(), OnceLock::new()] }; Arch::ALL.len()];
    let target = target.into();
    CODECS[target.arch() as usize][usize::from(target.wave() == WaveSize::W64)]
        .get_or_init(|| Codec::new(waveproof_snapshots::isa(target.arch()), target.wave()))
}
