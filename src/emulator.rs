//! Runs machine code without a GPU. Nothing here needs Z3.
//!
//! A kernel from a code object:
//!
//! ```no_run
#![doc = include_str!("../docs/examples/saxpy.rs")]
//! ```
//!
//! One wave on a few instructions:
//!
//! ```
//! use waveproof::emulator::{Reg, Snippet};
//! use waveproof::{Arch, assembly::assemble};
//!
//! let code = assemble(Arch::Rdna3, "v_lshlrev_b32 v0, 4, v1 \n v_add_nc_u32 v0, v0, v1")?;
//! let mut snippet = Snippet::new(Arch::Rdna3, &code);
//! snippet.wave.set_lanes(Reg::Vgpr(1), u64::from);
//! snippet.step()?;
//! assert_eq!(snippet.wave.get(Reg::Vgpr(0), 3), 48);
//! snippet.run()?;
//! assert_eq!(snippet.wave.get(Reg::Vgpr(0), 3), 51);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use waveproof_concrete_exec::{
    AccessProfile, AllocationError, Buffer, Cause, Device, Executor, Fault, Finding, FindingKind, Findings, Kernel,
    Launch, LaunchError, LoadError, Module, NearestBuffer, Profile, Progress, RawKernel, Resources, Selection, Site,
    Snippet, Statistics, Stop, Stream, Variable, Wave, Writers,
};
pub use waveproof_program::{KernelArgument, SourceLine};
pub use waveproof_semantics::ir::Reg;
