//! Executable, provable semantics for AMD GPU assembly.
//!
//! [`assembly`] translates, [`emulator`] runs, and `proofs` compares; each has an example. Whatever the `waveproof`
//! command does is in one of these modules. Items that these pages do not show are internal, and so are the forms that
//! serde gives to a report.

// The command uses the library by its name, as any other program would.
#[cfg(feature = "cli")]
extern crate self as waveproof;

pub mod assembly;
#[cfg(feature = "prover")]
pub mod audit;
pub mod catalog;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "prover")]
pub mod differences;
#[cfg(feature = "prover")]
pub mod discovery;
pub mod emulator;
#[cfg(feature = "extract")]
pub mod extraction;
#[cfg(feature = "tools")]
pub mod files;
pub mod hazards;
#[cfg(feature = "tools")]
pub mod launch;
#[cfg(doctest)]
mod manual;
#[cfg(feature = "prover")]
pub mod optimizer;
#[cfg(feature = "tools")]
mod outcome;
#[cfg(feature = "prover")]
pub mod proofs;
#[cfg(all(feature = "prover", feature = "extract"))]
pub mod report;
#[cfg(feature = "prover")]
pub mod review;
#[cfg(feature = "prover")]
pub mod validate;

/// Typed instruction builders, generated from the same tables as the assembler.
///
/// Each architecture has a cargo feature, and a module with its `Builder`. `amd` has what AMD's share.
#[cfg(feature = "waveproof-builder")]
pub mod builder {
    #[cfg(feature = "builder-bifrost")]
    #[doc(inline)]
    pub use waveproof_bifrost_builder as bifrost;
    #[doc(inline)]
    pub use waveproof_builder::*;
}

#[cfg(feature = "tools")]
pub use outcome::{Error, OnProgress, Outcome};
pub use waveproof_semantics::{Arch, Mode, ModeError, Target, TargetError, WaveSize};
