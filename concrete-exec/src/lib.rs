//! An emulator for AMD GPU waves and kernels. It knows the IR's primitives and no opcode, and builds without Z3.
//!
//! [`reference`] is plainly right, and [`fast`] is tested against it. Either is an executor of one wave; `launch`
//! runs grids of them over the buffers of a [`Device`].

mod device;
mod executor;
pub mod fast;
mod fault;
mod launch;
mod memory;
mod module;
mod observer;
pub mod reference;
mod region;
mod sanitizer;
mod snippet;
mod wave;

pub use device::{AllocationError, Buffer, Device};
pub use executor::Executor;
pub use fault::{Cause, Fault, NearestBuffer};
pub use launch::{Launch, LaunchError, Progress, Statistics};
pub use module::{Kernel, LoadError, Module, RawKernel};
pub use region::Region;
pub use sanitizer::{Finding, FindingKind, Findings, Site};
pub use snippet::Snippet;
pub use wave::Wave;
