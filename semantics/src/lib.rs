//! The typed IR, the ISA model and the lifter of waveproof. This crate does no I/O.

pub mod ir;
pub mod isa;
mod mode;
mod target;

pub use mode::{Mode, ModeError};
pub use target::{Arch, Target, TargetError, WaveSize};
