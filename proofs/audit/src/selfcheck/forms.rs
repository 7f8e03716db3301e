//! Makes up instructions of an opcode: plain, with modifiers and a constant, and in each variant that it has.

use waveproof_encoding::Codec;
use waveproof_semantics::isa::{Class, Field, Instruction, Opcode, OpcodeId, Place, Trait, ValueType, Variant};

use fastrand::Rng;

/// How often random fields are drawn in the hope of a legal instruction.
const ATTEMPTS: usize = 40;

pub(super) fn needs_wave32(opcode: &Opcode) -> bool {
    opcode.format.is_dual()
}

fn with_registers(codec: &Codec<'_>, id: OpcodeId, variant: Variant, random: &mut Rng) -> Option<Instruction> {
    let (isa, opcode) = (codec.isa(), codec.isa().opcode(id));
    // An opcode that only one half may have is paired with the first that either may.
    let is_first_half = |(_, other): &(OpcodeId, &Opcode)| {
        other.format == opcode.format && !other.has(Trait::OnlyY) && !other.has(Trait::OnlyX) && !other.needs_literal()
    };
    let mut instruction = match isa.opcodes().find(is_first_half) {
        Some((first, _)) if opcode.has(Trait::OnlyY) => isa.pair(first, id, variant),
        Some((second, _)) if opcode.has(Trait::OnlyX) => isa.pair(id, second, variant),
        _ => isa.instruction(id, variant).or_else(|| {
            let literals = [Variant::Literal, Variant::LongLiteral].into_iter().filter(|_| variant == Variant::Plain);
            literals.filter_map(|variant| isa.instruction(id, variant)).next()
        }),
    }?;
    for operand in opcode.operands.iter().filter(|operand| !operand.class.is_implicit()) {
        // Far enough apart for the largest matrices.
        let number = operand
            .field
            .source_index()
            .map_or(if operand.field == Field::Dst { 0 } else { 20 }, |index| 32 + 32 * index);
        let is_scalar =
            matches!(operand.class, Class::ScalarSource | Class::ScalarOrInline | Class::Sgpr | Class::SgprData)
                || operand.ty == ValueType::Mask;
        let candidates = match operand.class {
            Class::Literal | Class::Constant => vec![random.u32(..)],
            Class::Hwreg => vec![random.u32(..1 << 16) & !0x3f | 1],
            Class::M0OrInline | Class::Null => vec![129],
            class if class.is_immediate() => vec![random.u32(..1 << 16), random.u32(..16), 0],
            _ if is_scalar => vec![number],
            _ => vec![256 + number, number],
        };
        let fits = |value: &u32| {
            let mut other = instruction;
            other.set(operand.field, *value)
                && isa.encode_words(&other) != Err(operand.field)
                && !matches!(isa.place(&other, operand, codec.wave()).place, Place::Reserved(_))
        };
        if let Some(value) = candidates.into_iter().find(fits) {
            instruction.set(operand.field, value);
        }
    }
    for (field, value) in
        [(Field::DstY, 8), (Field::Src0Y, 256 + 13), (Field::Src1Y, 256 + 14), (Field::Src2Y, 256 + 15)]
    {
        instruction.set(field, value);
    }
    Some(instruction)
}

fn with_random_fields(codec: &Codec<'_>, plain: Instruction, random: &mut Rng) -> Option<Instruction> {
    let opcode = codec.isa().opcode(plain.opcode());
    let own = [
        (Field::DppCtrl, 0x1ff),
        (Field::RowMask, 15),
        (Field::BankMask, 15),
        (Field::BoundCtrl, 1),
        (Field::Fi, 1),
        (Field::LaneSel, 0xff_ffff),
    ];
    let selectors =
        [(Field::DstSel, 7), (Field::DstUnused, 3), (Field::Src0Sel, 7), (Field::Src1Sel, 7), (Field::Sext, 3)];
    let mut instruction = plain;
    // One field at a time, keeping what is legal.
    for &(field, bits) in
        own.iter().chain(&selectors).chain(&opcode.modifiers).filter(|(field, _)| plain.field(*field).is_some())
    {
        let draw = |_| {
            let mut other = instruction;
            let likely_ones =
                if matches!(field, Field::RowMask | Field::BankMask) { random.u32(..) | random.u32(..) } else { 0 };
            (other.set(field, (random.u32(..) | likely_ones) & bits) && codec.check(&other).is_ok()).then_some(other)
        };
        instruction = (0..ATTEMPTS).find_map(draw).unwrap_or(instruction);
    }
    let mut with_constant = instruction;
    let code = if random.bool() { random.u32(128..=208) } else { random.u32(240..=248) };
    if with_constant.set(if random.bool() { Field::Src0 } else { Field::Src1 }, code)
        && random.bool()
        && codec.check(&with_constant).is_ok()
    {
        instruction = with_constant;
    }
    (instruction != plain && codec.check(&instruction).is_ok()).then_some(instruction)
}

pub(super) fn forms(codec: &Codec<'_>, id: OpcodeId, random: &mut Rng) -> Vec<Instruction> {
    let plain = with_registers(codec, id, Variant::Plain, random);
    let mut forms: Vec<Instruction> = plain.into_iter().collect();
    for &variant in [Variant::Plain].iter().chain(&codec.isa().opcode(id).variants) {
        forms.extend(
            with_registers(codec, id, variant, random).and_then(|plain| with_random_fields(codec, plain, random)),
        );
    }
    forms
}
