//! The typed IR, the ISA model and the lifter of waveproof. This crate does no I/O.

mod catalog;
mod chips;
pub mod definition;
mod features;
mod gaps;
pub mod ir;
pub mod isa;
pub mod lift;
mod mode;
mod target;
pub mod text;

pub use catalog::{Library, Reliance, Semantics};
pub use chips::{Arch, Chips};
pub use features::Feature;
pub use gaps::{Doubt, Forbidden, Gap};
pub use mode::{Mode, ModeError};
pub use target::{Target, TargetError, WaveSize};
