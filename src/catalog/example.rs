//! Typical instructions of an opcode: one to compare across architectures, and a legal one in each of its encodings.

use waveproof_encoding::{Codec, Illegal, Rule, codec};
use waveproof_semantics::WaveSize;
use waveproof_semantics::isa::{
    Class, FIRST_VGPR, Field, Format, Instruction, Isa, LITERAL_CODE, Opcode, OpcodeId, Operand, Trait, Variant,
};

use crate::Target;

/// What may follow a mnemonic to choose an encoding.
pub(crate) const SUFFIXES: [&str; 5] = ["_e32", "_e64", "_dpp", "_e64_dpp", "_sdwa"];

/// The source code of the inline constant 1.
const ONE: u32 = 129;
/// DPP's `row_shl:1`, and the control that gives lane 1 of each row to the whole row.
const ROW_SHIFT: u32 = 0x101;
const ROW_SHARE: u32 = 0x151;
/// DPP8's selectors, which have three bits each, for the lanes in reverse.
const REVERSED: u32 = 0o01234567;
/// The `dim` of a flat image, of a solid one, and of a multisampled one.
const FLAT: u32 = 1;
const SOLID: u32 = 2;
const MULTISAMPLED: u32 = 6;

/// A literal that fits an operand, and that no inline constant can stand for.
fn literal_for(operand: &Operand) -> u32 {
    if operand.bits == 16 { 0x3c80 } else { 0x4049_3c80 }
}

/// An instruction whose operands are all of their class, and the same on every architecture. It may break a rule that
/// ties them together. An opcode that can only be one half of a dual-issue pair gets a move as the other.
pub(crate) fn specimen(isa: &Isa, id: OpcodeId, variant: Variant) -> Option<Instruction> {
    let mut instruction = isa.specimen(id, variant).or_else(|| {
        let other = isa.named("v_dual_mov_b32").find(|&it| isa.opcode(it).format == isa.opcode(id).format)?;
        let is_first = isa.opcode(id).has(Trait::OnlyX);
        let mut pair = if is_first { isa.pair(id, other, variant) } else { isa.pair(other, id, variant) }?;
        isa.specimen(other, variant)?.fields().for_each(|(field, value)| _ = pair.set(field, value));
        for (field, number) in [(Field::Src1, 64), (Field::Src2, 96)] {
            _ = is_first && isa.opcode(id).operand(field).is_some() && pair.set(field, FIRST_VGPR + number);
        }
        Some(pair)
    })?;
    for (position, operand) in (0..).zip(&isa.opcode(id).operands) {
        let value = match operand.class {
            Class::Null => isa.off_code(),
            Class::M0OrInline => isa.code_named("m0").map_or(ONE, u32::from),
            Class::ExportSource => 32 * position,
            Class::Literal => literal_for(operand),
            _ => continue,
        };
        instruction.set(operand.field, value);
    }
    Some(instruction)
}

/// Gives values to the fields that a specimen leaves at 0, where 0 is illegal or would do nothing.
fn complete(instruction: &mut Instruction, opcode: &Opcode) {
    let control =
        [(Field::DppCtrl, ROW_SHIFT), (Field::RowMask, 15), (Field::BankMask, 15), (Field::LaneSel, REVERSED)];
    let addresses = [(Field::Addr1, 96), (Field::Addr2, 104), (Field::Addr3, 112), (Field::Addr4, 120)];
    // The tensor instructions have SGPRs in those fields.
    let addresses = addresses.into_iter().filter(|_| opcode.format != Format::Tensor);
    let scales = [(Field::ScaleA, FIRST_VGPR + 128), (Field::ScaleB, FIRST_VGPR + 130)];
    let graphics = [(Field::Dmask, 1), (Field::Dim, FLAT), (Field::Enable, 15)]
        .into_iter()
        .filter(|&(field, _)| opcode.takes(field));
    // A field that the layout lacks is passed over.
    for (field, value) in control.into_iter().chain(addresses).chain(scales).chain(graphics) {
        instruction.set(field, value);
    }
    // The text of a pair gets the longer encoding only if it needs that, as two even destinations do.
    if opcode.format == Format::Vopd3 {
        instruction.set(Field::DstY, instruction.get(Field::DstY) & !1);
    }
    if instruction.variant() == Variant::LongNsa {
        instruction.set(Field::Dim, SOLID);
    }
    if instruction.variant() == Variant::Literal
        && !opcode.needs_literal()
        && let Some(source) = opcode.operands.iter().find(|operand| operand.class.takes_literal())
    {
        instruction.set(if opcode.has(Trait::OnlyY) { Field::Src0Y } else { source.field }, LITERAL_CODE);
        instruction.set(Field::Literal, literal_for(source));
    }
}

/// Changes whatever the codec objects to, until it is content or nothing more can be done.
fn make_legal(codec: &Codec<'_>, mut instruction: Instruction) -> Option<Instruction> {
    while let Err(Illegal { field, rule }) = codec.check(&instruction) {
        let (field, value) = match rule {
            // Some chips can scatter only five addresses in this form. A line has fewer, and 16-bit ones fewer still.
            Rule::ImageAddress if instruction.variant() == Variant::Nsa => {
                if instruction.get(Field::Dim) == FLAT {
                    (Field::Dim, 0)
                } else {
                    (Field::A16, 1)
                }
            }
            Rule::ConstantBus(_) => (field?, ONE),
            Rule::WideDpp => (field?, ROW_SHARE),
            // An atomic that compares has two values.
            Rule::ImageMask => (field?, 3),
            Rule::Modifier(Field::Dim) => (field?, MULTISAMPLED),
            Rule::Needs(_) => (field?, 1),
            _ => return None,
        };
        (instruction.get(field) != value && instruction.set(field, value)).then_some(())?;
    }
    Some(instruction)
}

/// The codec in which an opcode's examples are written: the target's, except that dual issue needs wave32.
pub(crate) fn codec_for(target: Target, id: OpcodeId) -> &'static Codec<'static> {
    let is_dual = codec(target).isa().opcode(id).format.is_dual();
    codec(if is_dual { Target::with_wave(target.arch(), Some(WaveSize::W32)).unwrap_or(target) } else { target })
}

/// A legal instruction in each encoding that an opcode can have, the shortest first.
pub(crate) fn examples(target: Target, id: OpcodeId) -> Vec<Instruction> {
    let codec = codec_for(target, id);
    let opcode = codec.isa().opcode(id);
    let has_literal = !opcode.needs_literal() && opcode.operands.iter().any(|operand| operand.class.takes_literal());
    let variants = [Variant::Plain].into_iter().chain(has_literal.then_some(Variant::Literal));
    let example = |variant| {
        let mut instruction = specimen(codec.isa(), id, variant)?;
        complete(&mut instruction, opcode);
        make_legal(codec, instruction)
    };
    variants.chain(opcode.variants.iter().copied()).filter_map(example).collect()
}

/// An example's text with another suffix to its mnemonic, if that assembles to the same opcode and variant.
pub(crate) fn with_suffix(codec: &Codec<'_>, example: &Instruction, suffix: &str) -> Option<String> {
    let (printed, mnemonic) = (codec.print(example), codec.isa().opcode(example.opcode()).mnemonic());
    let text = format!("{mnemonic}{suffix}{}", printed.find(' ').map_or("", |space| &printed[space..]));
    is_text_of(codec, &text, example).then_some(text)
}

fn is_text_of(codec: &Codec<'_>, text: &str, example: &Instruction) -> bool {
    codec.parse(text).is_ok_and(|parsed| (parsed.opcode(), parsed.variant()) == (example.opcode(), example.variant()))
}

/// The text of an example. LLVM prints a few opcodes without the suffix that tells their encodings apart.
pub(crate) fn example_text(codec: &Codec<'_>, example: &Instruction) -> String {
    let printed = codec.print(example);
    if is_text_of(codec, &printed, example) {
        return printed;
    }
    SUFFIXES.into_iter().find_map(|suffix| with_suffix(codec, example, suffix)).unwrap_or(printed)
}
