//! The builder for Arm's Mali Bifrost, and its instruction words.
//!
//! Bifrost code can be built and encoded. It cannot be run or proved equivalent, since its table has no semantics.
//!
//! ```
//! # mod builder { pub use waveproof_bifrost_builder as bifrost; }
//! use builder::bifrost::{Builder, Selector, Unit, Word, modifiers::Round, r};
//!
//! let b = Builder::new();
//! let sum = b.fadd_f32(r(0), 1.5).round(Round::Rtz).neg0();
//! b.mov_i32_to(r(1), sum);
//! let code = b.finish()?;
//! assert_eq!(code[0].to_string(), "%0 = FADD.f32 r0, 0x3fc00000 neg0=neg round=rtz");
//!
//! // Which selectors bring the operands is for whoever packs the clause to say.
//! let word = code[0].encode(Unit::Add, &[Selector::Port0, Selector::FauLow])?;
//! assert_eq!(Word::decode(Unit::Add, word.bits()).unwrap().modifier("round"), Some("rtz"));
//! # Ok::<(), waveproof_builder::Error>(())
//! ```

mod builder;
mod instruction;
mod word;

pub use builder::{Builder, Inst, Type};
pub use instruction::{Instruction, Operand, Register, r};
pub use waveproof_bifrost::Unit;
pub use word::{Selector, Word};

/// The values of the modifiers.
pub mod modifiers {
    include!(concat!(env!("OUT_DIR"), "/bifrost_enums.rs"));
}

#[allow(clippy::too_many_arguments, reason = "an instruction has as many as it has")]
mod generated {
    use super::builder::Name;
    use super::modifiers::*;
    use super::{Builder, Inst, Operand, Register, Type};

    include!(concat!(env!("OUT_DIR"), "/bifrost.rs"));
}
