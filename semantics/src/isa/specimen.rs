//! A typical instruction of an opcode, for showing, comparing and testing it.

use super::{Class, FIRST_VGPR, Field, Instruction, Isa, OpcodeId, Variant};

impl Isa {
    /// An instruction whose operands are registers that do not overlap, and whose immediates are not trivial. An
    /// operand's register depends only on its field, so specimens of different architectures match. It need not be
    /// legal: it may read more scalars than the constant bus allows.
    pub fn specimen(&self, id: OpcodeId, variant: Variant) -> Option<Instruction> {
        let opcode = self.opcode(id);
        let mut instruction = self.instruction(id, if opcode.needs_literal() { Variant::Literal } else { variant })?;
        for operand in opcode.operands.iter().filter(|operand| !operand.class.is_implicit()) {
            let slot = match operand.field {
                Field::Src0 | Field::Addr | Field::Sbase => 1,
                Field::Src1 | Field::Data0 => 2,
                Field::Src2 | Field::Data1 | Field::Srsrc | Field::Saddr => 3,
                Field::Sdst | Field::Soffset | Field::ScaleA => 4,
                _ => 0,
            };
            let value = match operand.class {
                Class::Hex | Class::Label => 0x8f41,
                Class::Hwreg => 0x1901,
                _ if operand.field == Field::Literal => 0x4049_3c80,
                class if class.is_immediate() => continue,
                Class::ScalarSource | Class::ScalarOrInline | Class::Sgpr | Class::SgprData => 16 * slot,
                Class::SgprOrOff | Class::SmemOffset => 16 * slot,
                _ if opcode.format.is_scalar_alu() => 16 * slot,
                _ if operand.field.source_index().is_some() => FIRST_VGPR + 32 * slot,
                _ => 32 * slot,
            };
            instruction.set(operand.field, value);
        }
        let offsets = [(Field::Offset, 8), (Field::Offset0, 8), (Field::Offset1, 3), (Field::Imm, 1), (Field::Soe, 1)];
        for (field, value) in
            offsets.into_iter().chain([(Field::Sve, 1), (Field::Offen, 1)]).filter(|&(field, _)| opcode.takes(field))
        {
            instruction.set(field, value);
        }
        for (field, value) in [(Field::DstY, 128), (Field::Src0Y, FIRST_VGPR + 130), (Field::Src1Y, FIRST_VGPR + 131)] {
            instruction.set(field, value);
        }
        Some(instruction)
    }
}
