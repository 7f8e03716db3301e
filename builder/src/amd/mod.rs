//! What the builders of AMD's architectures share: registers, modifiers, labels, helpers and the finished code.
//!
//! ```
//! # #[cfg(feature = "rdna3")] {
//! # use waveproof_builder as builder;
//! use builder::amd::*;
//!
//! let b = builder::rdna3::Builder::new();
//! let sum = b.v_add_f32(TEMP, v(0), -v(1).abs()).clamp();
//! b.v_mul_f32(v(2), 2.0, sum);
//! assert_eq!(b.finish()?.text(), "v_add_f32_e64 v3, v0, -|v1| clamp\nv_mul_f32_e32 v2, 2.0, v3\n");
//! # }
//! # Ok::<(), waveproof_builder::Error>(())
//! ```
//!
//! A call only records an instruction. [`Builder::finish`] places the temporaries, chooses each encoding, resolves
//! the labels, and reports the first mistake with the place of its call.

mod allocate;
mod builder;
pub mod class;
mod code;
mod controls;
mod elf;
mod helpers;
mod inst;
mod layout;
mod lower;
#[cfg(doctest)]
mod misuse;
mod modifiers;
mod operand;
mod registers;

pub use builder::{Builder, Label};
pub use code::Code;
pub use controls::{Byte, Dim, Dpp, Message, Scope, Select, Swizzle, Unused, Waitcnt, byte_permute};
pub use elf::Kernel;
pub use inst::{Inst, kind};
pub use operand::{In, Modified, Operand, Out, Register};
pub use registers::{
    Agpr, Agprs, EXEC, Half, KERNARG, M0, Mask, NULL, Null, OFF, Off, SCC, Scc, Sgpr, TEMP, Temp, VCC, Vgpr, Vgprs,
    WORK_ITEM_IDS, a, agprs, mask, s, sgprs, ttmp, v, vgprs,
};

/// The names that generated methods use.
pub(crate) mod generated {
    pub(crate) use super::class::*;
    pub(crate) use super::kind::*;
    pub(crate) use super::{In, Inst, Operand, Out};
}

mod shared {
    use super::Builder;
    use super::generated::*;

    include!(concat!(env!("OUT_DIR"), "/amd.rs"));
}
