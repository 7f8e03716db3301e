//! The rules of the memory formats, and of waiting for them.

use waveproof_semantics::isa::{Class, EXEC, Field, Format, Instruction, NO_SCRATCH_REGISTERS, Opcode, Trait};

use super::{Illegal, Rule, require};
use crate::Codec;
use crate::symbolic::cache;

/// The first of the two multisampled dimensions.
const MSAA: u32 = 6;

impl Codec<'_> {
    pub(super) fn check_memory(&self, opcode: &Opcode, instruction: &Instruction) -> Result<(), Illegal> {
        let get = |field| instruction.get(field);
        if opcode.fixed.contains(&(Field::Gds, 1)) {
            require(get(Field::Gds) != 0, Field::Gds, Rule::Needs(Field::Gds))?;
        }
        if opcode.has(Trait::AlwaysReturns) {
            require(self.isa.returns(instruction), Field::Glc, Rule::Needs(Field::Glc))?;
        }
        require(
            !opcode.has(Trait::NeverReturns) || !self.isa.returns(instruction),
            Field::Glc,
            Rule::Modifier(Field::Glc),
        )?;
        if let Some(operand) = opcode.operands.iter().find(|operand| operand.class == Class::Null) {
            require(get(operand.field) == self.isa.off_code(), operand.field, Rule::Class(Class::Null))?;
        }
        if opcode.format == Format::Scratch && instruction.field(Field::Sve).is_none() {
            let is_bare = get(Field::Saddr) == NO_SCRATCH_REGISTERS && self.isa.off_code() != NO_SCRATCH_REGISTERS;
            require(!is_bare || self.dialect.bare_scratch_offset, Field::Addr, Rule::Class(Class::Vgpr))?;
        }
        require(get(Field::Th) == 0 || cache::is_hint(opcode, get(Field::Th)), Field::Th, Rule::Modifier(Field::Th))?;
        let moves_data = opcode.operand(Field::Dst).or(opcode.operand(Field::Data0)).is_some();
        if opcode.operand(Field::Saddr).is_some_and(|base| base.bits == 64) && moves_data {
            require(get(Field::Saddr) != EXEC.into(), Field::Saddr, Rule::Class(Class::SgprData))?;
        }
        if opcode.takes(Field::Dmask) {
            let mask = get(Field::Dmask);
            let data = opcode.operand(Field::Data0);
            if data.is_some_and(|data| data.class == Class::GatherData) {
                require(mask.count_ones() == 1, Field::Dmask, Rule::ImageMask)?;
            } else if opcode.has(Trait::Atomic) {
                // One or two dwords, and twice as many with a value to compare.
                let compares = data.is_some_and(|data| data.bits > 32);
                require(
                    mask == 3 || mask == if compares { 15 } else { 1 } || (mask == 1 && get(Field::Tfe) != 0),
                    Field::Dmask,
                    Rule::ImageMask,
                )?;
            }
            require(!opcode.has(Trait::Msaa) || get(Field::Dim) >= MSAA, Field::Dim, Rule::Modifier(Field::Dim))?;
        }
        Ok(())
    }
}
