//! The notation of snapshots: one file a format, and one for the source codes.
//!
//! ```text
//! layout vop2 plain 1          format, variant, dwords
//!   fixed 31=0x0               bits that identify it
//!   opcode 30:25
//!   src1 16:9 ^0x100           a field's bits; `@n` puts a run at bit n, `^` flips bits of the value
//!
//! vop2 3 v_add_f32             format, number, name
//!   source page 250
//!   operands out dst vgpr f32, src0 any f32, src1 vgpr f32
//!   modifiers neg=0x3 abs=0x3  a mask, unless the whole field is heeded
//!   variants dpp16 dpp8
//!     ...                      the meaning, four spaces in
//! ```
//!
//! An operand's type may be followed by `*n` for several values, `/n` for their number in wave32, and `~type` for the
//! type by which its constants are written.

mod parse;
mod render;

pub use parse::{parse, parse_operand, parse_piece};
pub use render::{render, render_operand};

/// The name of the file that holds the source codes.
const CODES_FILE: &str = "codes.snap";
/// What each line of an opcode's body starts with.
const BODY_INDENT: &str = "    ";
