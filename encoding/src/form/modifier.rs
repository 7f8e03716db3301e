//! The modifiers that follow the operands: one table a family of formats, in LLVM's order, read in both directions.

use waveproof_semantics::isa::{Class, Field, Format, Instruction, Opcode, Trait, ValueType, Variant};

use super::heeded;
use crate::Codec;
use crate::symbolic::dpp;

/// How a modifier is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    /// `name`, or `noname` for 0.
    Flag,
    /// `name:n`, left out when it is 0.
    Decimal,
    AlwaysDecimal,
    Hex,
    /// `name:0xn`, always printed, with all ones as the default.
    LaneMask,
    /// `name:[a,b,c]`.
    Bits,
    /// `name:NAME`, always printed, with a prefix that may be left out and a default.
    Choice(&'static str, &'static [&'static str], u32),
    /// Like that, left out when it is 0.
    Named(&'static str, &'static [&'static str]),
    /// `name` for one bit of the field, given by its mask.
    Bit(u32),
    /// `name:n` for a run of bits of the field, given by its mask.
    Part(u32),
    /// `bound_ctrl:1`, which `bound_ctrl:0` also means.
    BoundCtrl,
    Omod,
    ByteSel,
    TruthTable,
    DppCtrl,
    LaneSel,
    Offset,
    DsOffset,
    BufferFormat,
    Hint,
    Scope,
}

/// A name, the field that it sets, its style, and the trait that an opcode needs to have it spelled so.
#[derive(Clone, Copy)]
pub(crate) struct Modifier(pub(crate) &'static str, pub(crate) Field, pub(crate) Style, pub(crate) Option<Trait>);

const fn of(name: &'static str, field: Field, style: Style) -> Modifier {
    Modifier(name, field, style, None)
}

const fn flag(name: &'static str, field: Field) -> Modifier {
    of(name, field, Style::Flag)
}

const SELECTS: Style = Style::Choice("", &["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"], 6);
const UNUSED: Style = Style::Choice("", &["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"], 2);
const DIMENSIONS: Style =
    Style::Choice("SQ_RSRC_IMG_", &["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"], 0);

const MATRIX_FORMAT: Style = Style::Named("MATRIX_FMT_", &["FP8", "BF8", "FP6", "BF6", "FP4"]);
const SCALE_ROW: Style = Style::Named("MATRIX_SCALE_", &["ROW0", "ROW1"]);
const SCALE_FORMAT: Style = Style::Named("MATRIX_SCALE_FMT_", &["E8", "E5M3", "E4M3"]);

const VECTOR: &[Modifier] = &[
    flag("high", Field::High),
    Modifier("scale_sel", Field::OpSel, Style::Part(15), Some(Trait::ScaleSel)),
    Modifier("bitop3", Field::Neg, Style::TruthTable, Some(Trait::TruthTable)),
    Modifier("bound_ctrl", Field::OpSel, Style::Part(2), Some(Trait::SwapControls)),
    Modifier("fi", Field::OpSel, Style::Part(1), Some(Trait::SwapControls)),
    of("op_sel", Field::OpSel, Style::Bits),
    Modifier("byte_sel", Field::OpSel, Style::ByteSel, Some(Trait::ByteSel)),
    flag("clamp", Field::Clamp),
    of("mul", Field::Omod, Style::Omod),
];
const PACKED: &[Modifier] = &[
    Modifier("index_key", Field::OpSel, Style::Part(3), Some(Trait::IndexKey)),
    Modifier("matrix_a_fmt", Field::OpSel, MATRIX_FORMAT, Some(Trait::MatrixFormats)),
    Modifier("matrix_b_fmt", Field::OpSelHi, MATRIX_FORMAT, Some(Trait::MatrixFormats)),
    of("matrix_a_scale", Field::ScaleRowA, SCALE_ROW),
    of("matrix_b_scale", Field::ScaleRowB, SCALE_ROW),
    of("matrix_a_scale_fmt", Field::ScaleFormatA, SCALE_FORMAT),
    of("matrix_b_scale_fmt", Field::ScaleFormatB, SCALE_FORMAT),
    of("matrix_a_reuse", Field::Reuse, Style::Bit(1)),
    of("matrix_b_reuse", Field::Reuse, Style::Bit(2)),
    Modifier("matrix_a_reuse", Field::OpSel, Style::Bit(4), Some(Trait::MatrixReuse)),
    Modifier("matrix_b_reuse", Field::OpSelHi, Style::Bit(4), Some(Trait::MatrixReuse)),
    of("op_sel", Field::OpSel, Style::Bits),
    of("op_sel_hi", Field::OpSelHi, Style::Bits),
    of("neg_lo", Field::Neg, Style::Bits),
    of("neg_hi", Field::NegHi, Style::Bits),
    flag("clamp", Field::Clamp),
];
const MATRIX: &[Modifier] = &[
    of("op_sel", Field::OpSel, Style::Bits),
    of("op_sel_hi", Field::OpSelHi, Style::Bits),
    of("cbsz", Field::Cbsz, Style::Decimal),
    of("abid", Field::Abid, Style::Decimal),
    Modifier("neg", Field::Blgp, Style::Bits, Some(Trait::BlgpNeg)),
    of("blgp", Field::Blgp, Style::Decimal),
];
const INTERPOLATION: &[Modifier] = &[
    flag("clamp", Field::Clamp),
    of("op_sel", Field::OpSel, Style::Bits),
    of("wait_exp", Field::WaitExp, Style::AlwaysDecimal),
    of("wait_vdst", Field::WaitVa, Style::AlwaysDecimal),
    of("wait_vm_vsrc", Field::WaitVm, Style::AlwaysDecimal),
];
const DPP16: &[Modifier] = &[
    of("quad_perm", Field::DppCtrl, Style::DppCtrl),
    of("row_mask", Field::RowMask, Style::LaneMask),
    of("bank_mask", Field::BankMask, Style::LaneMask),
    of("bound_ctrl", Field::BoundCtrl, Style::BoundCtrl),
    of("fi", Field::Fi, Style::Decimal),
];
const DPP8: &[Modifier] = &[of("dpp8", Field::LaneSel, Style::LaneSel), of("fi", Field::Fi, Style::Decimal)];
const SDWA: &[Modifier] = &[
    of("dst_sel", Field::DstSel, SELECTS),
    of("dst_unused", Field::DstUnused, UNUSED),
    of("src0_sel", Field::Src0Sel, SELECTS),
    of("src1_sel", Field::Src1Sel, SELECTS),
];
const LOCAL: &[Modifier] = &[
    Modifier("offset0", Field::Offset0, Style::Decimal, Some(Trait::TwoOffsets)),
    Modifier("offset1", Field::Offset1, Style::Decimal, Some(Trait::TwoOffsets)),
    of("offset", Field::Offset0, Style::DsOffset),
    flag("gds", Field::Gds),
];
const ADDRESSING: &[Modifier] = &[
    of("format", Field::Format, Style::BufferFormat),
    flag("idxen", Field::Idxen),
    flag("offen", Field::Offen),
    of("offset", Field::Offset, Style::Offset),
    flag("scale_offset", Field::ScaleOffset),
    Modifier("lds", Field::Lds, Style::Flag, Some(Trait::LdsFirst)),
];
const IMAGE: &[Modifier] =
    &[of("dmask", Field::Dmask, Style::Hex), of("dim", Field::Dim, DIMENSIONS), flag("unorm", Field::Unorm)];
pub(crate) const CACHE: &[Modifier] = &[
    flag("glc", Field::Glc),
    flag("slc", Field::Slc),
    flag("dlc", Field::Dlc),
    flag("sc1", Field::Sc1),
    of("th", Field::Th, Style::Hint),
    of("scope", Field::Scope, Style::Scope),
    flag("nv", Field::Nv),
];
const DATA: &[Modifier] = &[
    flag("lds", Field::Lds),
    flag("r128", Field::R128),
    flag("a16", Field::A16),
    flag("tfe", Field::Tfe),
    flag("lwe", Field::Lwe),
    flag("da", Field::Da),
    flag("d16", Field::D16),
];
const EXPORT: &[Modifier] =
    &[flag("done", Field::Done), flag("compr", Field::Compr), flag("vm", Field::Vm), flag("row_en", Field::Row)];
const DUAL: &[Modifier] = &[Modifier("bitop3", Field::Src2, Style::Part(0xff), Some(Trait::DualTruthTable))];

fn tables(format: Format, variant: Variant) -> [&'static [Modifier]; 3] {
    let extension = match variant {
        Variant::Dpp16 => DPP16,
        Variant::Dpp8 => DPP8,
        Variant::Sdwa => SDWA,
        _ => &[],
    };
    match format {
        Format::Vop3 | Format::Vop3sd | Format::VintrpLong => [VECTOR, extension, &[]],
        _ if variant == Variant::Sdwa => [VECTOR, extension, &[]],
        Format::Vop3p | Format::WmmaScaled | Format::WmmaScaled16 => [PACKED, extension, &[]],
        Format::Vopd3 => [DUAL, &[], &[]],
        Format::Tensor => [CACHE, &[], &[]],
        Format::Mai | Format::MaiScaled => [MATRIX, &[], &[]],
        Format::Vinterp | Format::Ldsdir => [INTERPOLATION, &[], &[]],
        Format::Ds => [LOCAL, &[], &[]],
        Format::Smem | Format::Flat | Format::Global | Format::Scratch => [ADDRESSING, CACHE, DATA],
        Format::Mubuf | Format::Mtbuf => [ADDRESSING, CACHE, DATA],
        Format::Mimg | Format::Vsample => [IMAGE, CACHE, DATA],
        Format::Exp => [EXPORT, &[], &[]],
        _ => [extension, &[], &[]],
    }
}

/// The modifiers that an instruction takes, with the bits that each may set.
pub(crate) fn applicable<'a>(
    opcode: &'a Opcode,
    instruction: &'a Instruction,
) -> impl Iterator<Item = (Modifier, u32)> + 'a {
    let mut taken = Vec::new();
    tables(opcode.format, instruction.variant()).into_iter().flatten().filter_map(move |&modifier| {
        let Modifier(_, field, style, needs) = modifier;
        // The bits that do not pick a byte may still pick halves.
        let bytes = if opcode.operand(Field::Src1).is_some() { 0b1100 } else { 0b11 };
        let mask = heeded(opcode, instruction, field)
            & match style {
                Style::ByteSel => bytes,
                Style::Bits if field == Field::OpSel && opcode.has(Trait::ByteSel) => !bytes,
                _ => u32::MAX,
            };
        let elsewhere = match (style, field) {
            (Style::Bits, Field::Neg | Field::NegHi) => opcode.has(Trait::Mix),
            (Style::Omod, _) => opcode.has(Trait::TruthTable),
            (Style::DsOffset, _) => opcode.has(Trait::TwoOffsets),
            (Style::Offset, _) => opcode.operand(Field::Offset).is_some(),
            _ => false,
        };
        // A spelling for a trait comes before the usual one, which it replaces.
        let applies = mask != 0 && !elsewhere && needs.map_or(!taken.contains(&field), |needs| opcode.has(needs));
        if applies && needs.is_some() && style != Style::ByteSel {
            taken.push(field);
        }
        applies.then_some((modifier, mask))
    })
}

/// The bit of the field behind each element of a list such as `op_sel:[0,1,0]`.
pub(crate) fn elements(opcode: &Opcode, variant: Variant, mask: u32) -> impl Iterator<Item = u32> {
    let listed = |class, ty| ty != ValueType::Mask && class != Class::Literal;
    let sources = opcode.operands.iter().filter(|operand| listed(operand.class, operand.ty));
    let sources = sources.filter(|operand| operand.field.source_index().is_some()).count() as u32;
    // A compare's mask has no halves, but LLVM lists it all the same, except under DPP.
    let lists_mask =
        variant <= Variant::Literal && opcode.operand(Field::Dst).is_some_and(|result| result.class == Class::Sgpr);
    let with_result = (opcode.format.is_vop3() && (mask & 8 != 0 || lists_mask || opcode.has(Trait::ByteSel)))
        || opcode.format == Format::Vinterp;
    let count = if opcode.format.is_vop3() && !with_result { 0 } else { sources };
    let tied = opcode.operands.iter().any(|operand| operand.class == Class::Tied);
    // An accumulator's half is the result's.
    let source = move |index| if tied && index == 2 { 3 } else { index };
    (0..count.max(32 - (mask & 7).leading_zeros())).map(source).chain(with_result.then_some(3))
}

/// `byte_sel` counts from the low bit in a result, and has its two bits swapped for a source.
pub(crate) fn byte_select(value: u32, mask: u32) -> u32 {
    if mask == 3 { value >> 1 & 1 | value << 1 & 2 } else { value & 3 }
}

impl Codec<'_> {
    pub(crate) fn modifier_name(&self, format: Format, name: &'static str) -> &'static str {
        let renamed = self.dialect.renamed.iter().find(|(usual, _)| *usual == name && format != Format::Smem);
        renamed.map_or(name, |(_, other)| other)
    }

    /// The field of a modifier whose value has no name.
    pub(crate) fn nameless_modifier(&self, instruction: &Instruction) -> Option<Field> {
        let has_formats =
            instruction.get(Field::OpSel) | instruction.get(Field::OpSelHi) > 4 || instruction.size() == 16;
        if !matches!(instruction.variant(), Variant::Sdwa | Variant::Dpp16) && !has_formats {
            return None;
        }
        let nameless = |&(Modifier(_, field, style, _), _): &(Modifier, u32)| match style {
            Style::Choice(_, names, _) | Style::Named(_, names) => instruction.get(field) as usize >= names.len(),
            Style::DppCtrl => !dpp::is_control(instruction.get(field), self.dialect),
            _ => false,
        };
        self.form(instruction).modifiers.iter().copied().find(nameless).map(|(modifier, _)| modifier.1)
    }

    /// The largest value of a run of a field's bits. An index has twice as many parts in wave64 as in wave32.
    pub(crate) fn largest_part(&self, opcode: &Opcode, field: Field, part: u32) -> u32 {
        let largest = (part & opcode.modifier_mask(field)) >> part.trailing_zeros();
        if opcode.has(Trait::IndexKey) && self.wave.lanes() == 32 { largest >> 1 } else { largest }
    }
}
