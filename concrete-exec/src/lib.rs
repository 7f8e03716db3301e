//! An emulator for AMD GPU waves and kernels. It takes every meaning from the IR, and builds without Z3.
//!
//! [`reference`] is plainly right, and [`fast`] is tested against it. Either is an executor of one wave; `launch`
//! runs grids of them over the buffers of a [`Device`]. `runtime` does for a kernel what a driver would, and `inspect`
//! and `sanitizer` look on.

mod device;
mod executor;
pub mod fast;
mod fault;
mod inspect;
mod launch;
mod memory;
mod module;
mod observer;
pub mod reference;
mod region;
mod runtime;
mod sanitizer;
mod site;
mod snippet;
mod wave;

pub use device::{AllocationError, Buffer, Device};
pub use executor::Executor;
pub use fault::{Cause, Fault, NearestBuffer};
pub use inspect::{AccessProfile, Profile, Selection, Stop, Writers};
pub use launch::{Launch, LaunchError, Progress, Statistics};
pub use module::{Kernel, LoadError, Module, RawKernel, Resources, Variable};
pub use region::Region;
pub use runtime::Stream;
pub use sanitizer::{Finding, FindingKind, Findings};
pub use site::Site;
pub use snippet::Snippet;
pub use wave::Wave;
