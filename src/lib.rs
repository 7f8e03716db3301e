//! Executable, provable semantics for AMD GPU assembly.

pub mod assembly;
pub mod catalog;
pub mod emulator;
#[cfg(feature = "prover")]
pub mod optimizer;
#[cfg(feature = "prover")]
pub mod proofs;

pub use waveproof_semantics::{Arch, Mode, ModeError, Target, TargetError, WaveSize};
