//! A whole input, whatever it came as.
//!
//! ```text
//!  assembly, listings ── text ──┐            ┌── contents: functions, data and what each refers to ──► the prover
//!  bundle ──► code object ─ elf ┴─► Image ───┼── link: bytes at addresses ──► the emulator
//!                                            └── print: assembly again
//! ```
//!
//! On the functions, [`cfg`] gives the control flow, and [`hazards`] checks the waits along it.
//!
//! Reading is closed. Whatever a file holds is part of the [`Image`], or is on a list of things that cannot matter, or
//! is an error. So two inputs that differ in a way that matters differ in their [`Contents`]. The crate does no I/O.

pub mod bundle;
pub mod cfg;
mod contents;
mod descriptor;
mod elf;
mod flow;
pub mod hazards;
mod image;
mod interface;
mod lines;
mod link;
mod metadata;
mod print;
mod setup;
mod text;
mod wave;

pub use contents::{Contents, Datum, Digest, Function, PcUse, Placed, Plain, Reference};
pub use descriptor::{
    Allocated, Descriptor, Needs, SystemSgpr, UserSgpr, mode_of_rsrc1, reserved_sgprs, scratch_offset_sgpr,
    system_sgprs,
};
pub use elf::{ReadError, is_elf};
pub use flow::{Transfer, transfer};
pub use image::{Binding, Image, Origin, Place, Relocation, Section, SectionKind, Symbol, SymbolKind};
pub use interface::{Interface, KernelArgument, KernelKind, plain_name, signature};
pub use lines::{Lines, SourceLine};
pub use link::Linked;
pub use metadata::Parameter;
pub use setup::{Room, Setup};
pub use text::{Assembler, Assembly, Code, Item, Statement, assemble, named_target};
pub use text::{DumpedShader, StrayLine, is_dump, shaders_of_dump};
pub use wave::Wave;
pub use waveproof_encoding::syntax::Fixup;
