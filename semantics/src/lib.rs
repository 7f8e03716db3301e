//! The typed IR, the ISA model and the lifter of waveproof. This crate does no I/O.

pub mod isa;
mod target;

pub use target::{Arch, Target, TargetError, WaveSize};
