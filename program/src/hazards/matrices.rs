//! How many passes a matrix instruction takes, which is what most of its wait states go by.
//!
//! The manuals give the passes of each instruction, and they follow from its shape. A product of several blocks takes
//! one for every two registers of its result. Any other takes 4 or 8 by its size, and twice that for wider values.

use waveproof_semantics::isa::{Class, Field, Instruction, Opcode};

use super::chips::Chip;
use super::kinds::{DGEMM4, DGEMM16, Kinds, SGEMM};

/// The values of `Cbsz` and `Blgp` below this are formats of 8 bits.
const NARROWER_THAN_BYTES: u32 = 2;

pub(super) fn passes(chip: &Chip, opcode: &Opcode, instruction: &Instruction, kinds: Kinds) -> u8 {
    let has_blocks = ["_2b_", "_4b_", "_16b_"].iter().any(|blocks| opcode.name.contains(blocks));
    let registers = opcode.operand(Field::Dst).map_or(32, |result| result.bits / 32) as u8;
    let has_formats = opcode.operand(Field::Src0).is_some_and(|source| source.class == Class::AvByFormat);
    let has_bytes = || [Field::Cbsz, Field::Blgp].iter().any(|&field| instruction.get(field) < NARROWER_THAN_BYTES);
    let quick = if registers <= 4 { 4 } else { 8 };
    match () {
        _ if kinds & DGEMM4 != 0 => 4,
        _ if kinds & DGEMM16 != 0 => chip.double_passes,
        _ if chip.passes_go_by_size => {
            [("_4x4", 2), ("_16x16", 8)].iter().find(|it| opcode.name.contains(it.0)).map_or(16, |it| it.1)
        }
        _ if has_blocks => registers / 2,
        _ if kinds & SGEMM != 0 || has_formats && has_bytes() => 2 * quick,
        _ => quick,
    }
}
