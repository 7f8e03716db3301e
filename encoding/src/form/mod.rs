//! What follows from an opcode and a variant alone, worked out on first use rather than for every instruction.

pub(crate) mod modifier;

use std::sync::OnceLock;

use waveproof_semantics::isa::{Field, Format, Instruction, Opcode, Trait, Variant};

use self::modifier::Modifier;
use crate::Codec;

pub(crate) struct Form {
    /// The modifiers that follow the operands, in order, each with the bits that it may set.
    pub(crate) modifiers: Vec<(Modifier, u32)>,
    /// For neg, abs and sext, the field that holds it and the sources that may have it.
    pub(crate) wrappers: [(Field, u32); 3],
    /// Bits that no text can set: the field, the mask, and the value that they must have.
    pub(crate) spare: Vec<(Field, u32, u32)>,
}

/// A place for each opcode's form in each variant.
pub(crate) type Forms = Vec<OnceLock<Box<Form>>>;

impl Codec<'_> {
    pub(crate) fn form(&self, instruction: &Instruction) -> &Form {
        let count = Variant::ALL.len();
        let forms = self.forms.get_or_init(|| (0..count * self.isa.opcodes().len()).map(|_| OnceLock::new()).collect());
        forms[instruction.opcode().index() * count + instruction.variant() as usize].get_or_init(|| {
            let opcode = self.isa.opcode(instruction.opcode());
            let blank = self.isa.instruction(instruction.opcode(), instruction.variant());
            let blank = blank.filter(|_| !opcode.format.is_dual());
            let spare = |blank: Instruction| -> Vec<_> {
                let bits = |(field, value)| {
                    Some((field, spare_bits(opcode, &blank, field)))
                        .filter(|(_, mask)| *mask != 0)
                        .map(|(field, mask)| (field, mask, value & mask))
                };
                blank.fields().filter_map(bits).collect()
            };
            Box::new(Form {
                modifiers: modifier::applicable(opcode, instruction).collect(),
                wrappers: [Field::Neg, Field::Abs, Field::Sext].map(|field| wrapper(opcode, instruction, field)),
                spare: blank.map(spare).unwrap_or_default(),
            })
        })
    }
}

fn wrapper(opcode: &Opcode, instruction: &Instruction, field: Field) -> (Field, u32) {
    match (opcode.format, field) {
        _ if opcode.has(Trait::TruthTable) => (field, 0),
        (Format::Vop3p | Format::WmmaScaled | Format::WmmaScaled16, _) if !opcode.has(Trait::Mix) => (field, 0),
        (Format::Vop3p, Field::Abs) => (Field::NegHi, heeded(opcode, instruction, Field::NegHi)),
        _ => (field, heeded(opcode, instruction, field)),
    }
}

/// The bits of a field that the opcode does not use and that must keep their usual value. Assemblers differ in what
/// they put into most unused register fields, so those are free.
fn spare_bits(opcode: &Opcode, instruction: &Instruction, field: Field) -> u32 {
    let is_operand = opcode.operand(field).is_some_and(|operand| !operand.class.is_implicit());
    let unused = if is_operand && !opcode.takes(field) { 0 } else { !heeded(opcode, instruction, field) };
    match (opcode.format, field) {
        (Format::Ds, _) => unused,
        (Format::Vop2, Field::Dst | Field::Src0 | Field::Src1) => unused,
        (Format::Smem, Field::Offset | Field::Data0) if opcode.takes(field) => unused,
        (Format::Smem, _) => 0,
        // ACO names the register again whose other lanes are kept.
        (Format::Vop3, Field::Src2) if opcode.name == "v_writelane_b32" => 0,
        // An unused source is either s0 or the constant 0.
        (Format::Vop3 | Format::Vop3sd | Format::Vop3p, Field::Src0 | Field::Src1 | Field::Src2) => unused & !0x80,
        (_, Field::OpSelHi) if opcode.operand(Field::Src2).is_none() => unused & 3,
        (_, Field::Neg | Field::NegHi | Field::Abs | Field::Sext | Field::OpSel | Field::OpSelHi) => unused,
        (_, Field::Clamp | Field::Omod | Field::Blgp | Field::Offset | Field::Saddr | Field::Offen | Field::Idxen) => {
            unused
        }
        (Format::Tensor, _) => unused,
        (Format::VintrpLong, Field::High | Field::Src2) => unused,
        (_, Field::Tfe | Field::Lds | Field::D16 | Field::Dmask | Field::R128) => unused,
        _ => 0,
    }
}

/// The bits of a field that mean something in this instruction.
pub(crate) fn heeded(opcode: &Opcode, instruction: &Instruction, field: Field) -> u32 {
    let sdwa = instruction.variant() == Variant::Sdwa;
    let all = |on: bool| if on { u32::MAX } else { 0 };
    let result = || opcode.operand(Field::Dst).filter(|_| !opcode.has(Trait::WholeResult));
    match field {
        _ if instruction.field(field).is_none() => 0,
        Field::DppCtrl | Field::RowMask | Field::BankMask | Field::BoundCtrl | Field::Fi | Field::LaneSel => u32::MAX,
        Field::Clamp if sdwa => all(opcode.operand(Field::Dst).is_some()),
        Field::Omod if sdwa => all(opcode.operand(Field::Dst).is_some_and(|result| result.ty.is_float())),
        Field::DstSel | Field::DstUnused => all(result().is_some()),
        Field::Src0Sel => all(opcode.operand(Field::Src0).is_some()),
        Field::Src1Sel => u32::MAX,
        Field::Sext => {
            let sources = opcode.operands.iter().filter_map(|operand| operand.field.source_index());
            sources.map(|index| 1 << index).sum::<u32>() & 3 & !opcode.modifier_mask(Field::Neg)
        }
        Field::Neg | Field::Abs | Field::Omod if opcode.has(Trait::TruthTable) => u32::MAX,
        // An instruction that only works on GDS has the bit fixed, and it is still written.
        Field::Gds if opcode.fixed.contains(&(Field::Gds, 1)) => 1,
        _ => opcode.modifier_mask(field),
    }
}
