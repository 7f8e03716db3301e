//! Executable, provable semantics for AMD GPU assembly.

pub mod assembly;

pub use waveproof_semantics::{Arch, Target, TargetError, WaveSize};
