//! The typed IR, the ISA model and the lifter of waveproof. This crate does no I/O.

pub mod bifrost;
mod catalog;
pub mod definition;
pub mod ir;
pub mod isa;
pub mod lift;
mod mode;
mod target;
pub mod text;

pub use catalog::{Library, Reliance, Semantics};
pub use mode::{Mode, ModeError};
pub use target::{Arch, Target, TargetError, WaveSize};
