//! A typical instruction of an opcode, for showing, comparing and testing it.

use super::{Class, FIRST_VGPR, Field, Format, Instruction, Isa, OpcodeId, ValueType, Variant};

impl Isa {
    /// An instruction whose operands are registers that do not overlap, and whose immediates are not trivial. An
    /// operand's register depends only on its field, so specimens of different architectures match. It need not be
    /// legal: it may read more scalars than the constant bus allows.
    pub fn specimen(&self, id: OpcodeId, variant: Variant) -> Option<Instruction> {
        let opcode = self.opcode(id);
        let mut instruction = self.instruction(id, opcode.literal_variant().unwrap_or(variant))?;
        for operand in opcode.operands.iter().filter(|operand| !operand.class.is_implicit()) {
            let slot = match operand.field {
                Field::Src0 | Field::Addr | Field::Sbase => 1,
                Field::Src1 | Field::Data0 => 2,
                Field::Src2 | Field::Data1 | Field::Srsrc | Field::Saddr => 3,
                Field::Sdst | Field::Soffset | Field::ScaleA => 4,
                Field::Addr1 | Field::Addr2 | Field::Addr3 => operand.field as u32 - Field::Addr as u32 + 1,
                _ => 0,
            };
            let value = match operand.class {
                Class::Hex | Class::Label => 0x8f41,
                Class::Hwreg => 0x1901,
                _ if operand.field == Field::Literal => 0x4049_3c80,
                class if class.is_immediate() => continue,
                Class::Sgpr if opcode.format == Format::Vopd3 => FIRST_VGPR + 16 * slot,
                Class::OptionalSgpr | Class::FlatBase => 16 * slot,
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
        if opcode.format.is_dual() {
            // The second half has the same opcode. Its registers are in other banks, and pairs of them are aligned.
            let step = if opcode.operands.iter().any(|operand| operand.ty == ValueType::F64) { 130 } else { 131 };
            let third = if opcode.operand(Field::Src2).is_some_and(|it| it.class == Class::Vgpr) { 134 } else { 0 };
            let third = instruction.get(Field::Src2) + third;
            let result = if opcode.format == Format::Vopd { 128 } else { step + 8 };
            instruction.set(Field::DstY, result);
            instruction.set(Field::Src0Y, FIRST_VGPR + 130);
            instruction.set(Field::Src1Y, FIRST_VGPR + step);
            instruction.set(Field::Src2Y, third);
        }
        Some(instruction)
    }
}
