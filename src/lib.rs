//! Executable, provable semantics for AMD GPU assembly.
//!
//! [`assembly`] translates, [`emulator`] runs, and `proofs` compares; each has an example. Items that these pages do not
//! show are internal, and so are the forms that serde gives to a report.

pub mod assembly;
pub mod catalog;
pub mod emulator;
pub mod hazards;
#[cfg(doctest)]
mod manual;
#[cfg(feature = "prover")]
pub mod optimizer;
#[cfg(feature = "prover")]
pub mod proofs;

#[cfg(any(
    feature = "builder-bifrost",
    feature = "builder-rdna3",
    feature = "builder-rdna3-5",
    feature = "builder-rdna4",
    feature = "builder-cdna3",
    feature = "builder-cdna4"
))]
#[doc(inline)]
pub use waveproof_builder as builder;
pub use waveproof_semantics::{Arch, Mode, ModeError, Target, TargetError, WaveSize};
