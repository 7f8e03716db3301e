//! The model of an instruction set: formats and their layouts, opcodes and their operands, and instructions.
//!
//! An [`Isa`] is data, read from snapshots. An [`Instruction`] holds field values and nothing else; [`Isa::place`]
//! says what they refer to, for the disassembler and for `lift` alike.

pub mod bits;
mod field;
mod instruction;
mod layout;
mod moves;
mod names;
mod opcode;
mod place;
mod specimen;
mod table;
pub mod text;

pub use field::{Field, Format, Variant};
pub use instruction::Instruction;
pub use layout::{LITERAL_CODE, LONG_LITERAL_CODE, Layout, OpcodeField};
pub(crate) use names::named_enum;
pub use opcode::{Access, Class, Opcode, OpcodeId, Operand, Trait, ValueType};
pub use place::{CodeKind, EXEC, FIRST_VGPR, Half, Location, NO_SCRATCH_REGISTERS, Place, VCC};
pub use table::{Codes, Isa, IsaError};
