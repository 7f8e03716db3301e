//! The modifiers that follow the operands: one table a family of formats, in LLVM's order, read in both directions.

mod given;

use waveproof_semantics::isa::{Class, Field, Format, Instruction, Opcode, Place, Trait, ValueType, Variant};

use crate::form::heeded;
use crate::parse::Draft;
use crate::print::Text;
use crate::symbolic::{self, buffer_format, cache, dpp, swizzle};
use crate::{AsmError, Codec, Problem};

/// How a modifier is written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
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
pub(crate) struct Modifier(&'static str, Field, Style, Option<Trait>);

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

const VECTOR: &[Modifier] = &[
    Modifier("bitop3", Field::Neg, Style::TruthTable, Some(Trait::TruthTable)),
    Modifier("byte_sel", Field::OpSel, Style::ByteSel, Some(Trait::ByteSel)),
    Modifier("bound_ctrl", Field::OpSel, Style::Part(2), Some(Trait::SwapControls)),
    Modifier("fi", Field::OpSel, Style::Part(1), Some(Trait::SwapControls)),
    of("op_sel", Field::OpSel, Style::Bits),
    flag("clamp", Field::Clamp),
    of("mul", Field::Omod, Style::Omod),
];
const PACKED: &[Modifier] = &[
    Modifier("index_key", Field::OpSel, Style::Part(3), Some(Trait::IndexKey)),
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
];
const IMAGE: &[Modifier] =
    &[of("dmask", Field::Dmask, Style::Hex), of("dim", Field::Dim, DIMENSIONS), flag("unorm", Field::Unorm)];
const CACHE: &[Modifier] = &[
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
    flag("d16", Field::D16),
];
const EXPORT: &[Modifier] = &[flag("done", Field::Done), flag("row_en", Field::Row)];

fn tables(format: Format, variant: Variant) -> [&'static [Modifier]; 3] {
    let extension = match variant {
        Variant::Dpp16 => DPP16,
        Variant::Dpp8 => DPP8,
        Variant::Sdwa => SDWA,
        _ => &[],
    };
    match format {
        Format::Vop3 | Format::Vop3sd => [VECTOR, extension, &[]],
        _ if variant == Variant::Sdwa => [VECTOR, extension, &[]],
        Format::Vop3p => [PACKED, extension, &[]],
        Format::Mai | Format::MaiScaled => [MATRIX, &[], &[]],
        Format::Vinterp | Format::Ldsdir => [INTERPOLATION, &[], &[]],
        Format::Ds => [LOCAL, &[], &[]],
        Format::Smem | Format::Flat | Format::Global | Format::Scratch => [ADDRESSING, CACHE, &[]],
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
    let mut taken = None;
    tables(opcode.format, instruction.variant()).into_iter().flatten().filter_map(move |&modifier| {
        let Modifier(_, field, style, needs) = modifier;
        let mask = heeded(opcode, instruction, field);
        let elsewhere = match (style, field) {
            (Style::Bits, Field::Neg | Field::NegHi) => opcode.has(Trait::Mix),
            (Style::Omod, _) => opcode.has(Trait::TruthTable),
            (Style::DsOffset, _) => opcode.has(Trait::TwoOffsets),
            (Style::Offset, _) => opcode.operand(Field::Offset).is_some(),
            _ => false,
        };
        // A spelling for a trait comes just before the usual one, which it replaces.
        let applies = mask != 0 && !elsewhere && needs.map_or(taken != Some(field), |needs| opcode.has(needs));
        if applies && needs.is_some() {
            taken = Some(field);
        }
        applies.then_some((modifier, mask))
    })
}

/// The bit of the field behind each element of a list such as `op_sel:[0,1,0]`.
fn elements(opcode: &Opcode, variant: Variant, mask: u32) -> impl Iterator<Item = u32> {
    let listed = |class, ty| ty != ValueType::Mask && class != Class::Literal;
    let sources = opcode.operands.iter().filter(|operand| listed(operand.class, operand.ty));
    let sources = sources.filter(|operand| operand.field.source_index().is_some()).count() as u32;
    // A compare's mask has no halves, but LLVM lists it all the same, except under DPP.
    let lists_mask =
        variant <= Variant::Literal && opcode.operand(Field::Dst).is_some_and(|result| result.class == Class::Sgpr);
    let with_result = (opcode.format.is_vop3() && (mask & 8 != 0 || lists_mask)) || opcode.format == Format::Vinterp;
    let count = if opcode.format.is_vop3() && !with_result { 0 } else { sources };
    let tied = opcode.operands.iter().any(|operand| operand.class == Class::Tied);
    // An accumulator's half is the result's.
    let source = move |index| if tied && index == 2 { 3 } else { index };
    (0..count.max(32 - (mask & 7).leading_zeros())).map(source).chain(with_result.then_some(3))
}

/// `byte_sel` counts from the low bit in a result, and has its two bits swapped for a source.
fn byte_select(value: u32, mask: u32) -> u32 {
    if mask == 3 { value >> 1 & 1 | value << 1 & 2 } else { value & 3 }
}

impl Codec<'_> {
    fn modifier_name(&self, format: Format, name: &'static str) -> &'static str {
        let renamed = self.dialect.renamed.iter().find(|(usual, _)| *usual == name && format != Format::Smem);
        renamed.map_or(name, |(_, other)| other)
    }

    /// The field of a modifier whose value has no name.
    pub(crate) fn nameless_modifier(&self, instruction: &Instruction) -> Option<Field> {
        if !matches!(instruction.variant(), Variant::Sdwa | Variant::Dpp16) {
            return None;
        }
        let nameless = |&(Modifier(_, field, style, _), _): &(Modifier, u32)| match style {
            Style::Choice(_, names, _) => instruction.get(field) as usize >= names.len(),
            Style::DppCtrl => !dpp::is_control(instruction.get(field), self.dialect),
            _ => false,
        };
        self.form(instruction).modifiers.iter().copied().find(nameless).map(|(modifier, _)| modifier.1)
    }

    pub(crate) fn print_modifiers(&self, text: &mut String, opcode: &Opcode, instruction: &Instruction) {
        for &(Modifier(name, field, style, _), mask) in &self.form(instruction).modifiers {
            let value = instruction.get(field) & mask;
            let (shown, default) = match style {
                Style::AlwaysDecimal | Style::LaneMask | Style::Choice(..) | Style::DppCtrl | Style::LaneSel => {
                    (value, !0)
                }
                Style::Bits if field == Field::OpSelHi && opcode.format == Format::MaiScaled => (value, !0),
                Style::Bits if field == Field::OpSelHi => (value, if opcode.has(Trait::Mix) { 0 } else { mask }),
                Style::Bits if opcode.has(Trait::SilentOpSel) => (0, 0),
                Style::Part(part) => ((value & part) >> part.trailing_zeros(), 0),
                Style::ByteSel => (byte_select(value >> mask.trailing_zeros(), mask), 0),
                Style::TruthTable => (value | instruction.get(Field::Abs) << 3 | instruction.get(Field::Omod) << 6, 0),
                Style::DsOffset => (self.isa.offset(instruction) as u32, 0),
                Style::Offset if opcode.format == Format::Smem => (
                    self.isa.offset(instruction) as u32,
                    if self.shows_smem_offset(opcode, instruction) {
                        1 << 31
                    } else {
                        self.isa.offset(instruction) as u32
                    },
                ),
                Style::Offset => (self.isa.offset(instruction) as u32, 0),
                Style::BufferFormat => (value, 1),
                _ => (value, 0),
            };
            if shown == default {
                continue;
            }
            text.push(' ');
            if !matches!(style, Style::Omod | Style::DppCtrl) {
                text.push_str(self.modifier_name(opcode.format, name));
                text.push_str(if style == Style::Flag { "" } else { ":" });
            }
            match style {
                Style::Flag => {}
                Style::Hex | Style::LaneMask => text.hex(shown),
                Style::Bits => text.list(elements(opcode, instruction.variant(), mask).map(|bit| shown >> bit & 1)),
                Style::Choice(prefix, names, _) => text.extend([prefix, names.get(shown as usize).unwrap_or(&"?")]),
                Style::Omod => text.push_str(["", "mul:2", "mul:4", "div:2"][shown as usize % 4]),
                Style::TruthTable if shown > 10 => text.hex(shown),
                Style::DppCtrl => dpp::print_control(text, shown, self.dialect),
                Style::LaneSel => text.list((0..8).map(|lane| shown >> (3 * lane) & 7)),
                Style::Offset if opcode.format == Format::Smem => text.signed_hex(shown as i32),
                Style::DsOffset if opcode.has(Trait::Swizzle) => swizzle::print(text, shown),
                Style::BufferFormat => buffer_format::print(text, shown, self.dialect),
                Style::Hint => cache::print_hint(text, opcode, shown, instruction.get(Field::Scope)),
                Style::Scope => text.extend(["SCOPE_", cache::SCOPES[shown as usize % 4]]),
                _ => text.decimal(shown as i32),
            }
        }
    }

    /// Whether SMEM's offset follows a register as `offset:`, rather than standing in the register's place.
    pub(crate) fn shows_smem_offset(&self, opcode: &Opcode, instruction: &Instruction) -> bool {
        let Some(operand) = opcode.operand(Field::Soffset) else { return false };
        let register = !matches!(self.isa.place(instruction, operand, self.wave).place, Place::Off | Place::Null);
        let number = instruction.field(Field::Imm) != Some(0);
        register && number && (self.dialect.zero_smem_offset || self.isa.offset(instruction) != 0)
    }
}

impl Draft<'_, '_> {
    /// The modifier that a word names, its place in the order, and its mask.
    fn find_modifier(&self, word: &str) -> Option<(usize, (Modifier, u32))> {
        self.form.modifiers.iter().copied().enumerate().find(|(_, (Modifier(name, _, style, _), _))| {
            let name = self.codec.modifier_name(self.opcode.format, name);
            name == word
                || match style {
                    Style::Flag => word.strip_prefix("no") == Some(name),
                    Style::Omod => word == "div",
                    Style::DppCtrl => dpp::is_control_name(word, self.codec.dialect),
                    _ => false,
                }
        })
    }

    pub(crate) fn at_modifier(&self) -> bool {
        self.find_modifier({ self.cursor }.word()).is_some()
    }

    /// Reads the modifiers up to the end of the statement. As in LLVM, only cache policies may change places.
    pub(crate) fn modifiers(&mut self) -> Result<(), AsmError> {
        let (mut seen, mut last) = (0u32, Field::Dst);
        while !self.cursor.at_end() {
            let (start, token) = (self.cursor.start(), self.cursor.token());
            let word = self.cursor.word();
            let (index, (modifier, mask)) = self.find_modifier(word).ok_or(Problem::Unexpected.at(token))?;
            self.note(modifier.1, start);
            if seen >> index & 1 != 0 {
                return Err(Problem::Repeated.at(token));
            }
            let is_cache = |field| CACHE.iter().any(|other| other.1 == field);
            if seen >> index != 0 && !(is_cache(modifier.1) && is_cache(last)) {
                return Err(Problem::Order.at(token));
            }
            (seen, last) = (seen | 1 << index, modifier.1);
            self.modifier(word, modifier, mask)?;
            self.cursor.eat(b',');
        }
        self.default_modifiers(seen)
    }

    /// Gives their defaults to the modifiers whose bits in `seen` are clear, if they have one.
    fn default_modifiers(&mut self, seen: u32) -> Result<(), AsmError> {
        if self.instruction.variant() == Variant::Plain && self.instruction.field(Field::Dim).is_none() {
            return Ok(());
        }
        for (index, (Modifier(_, field, style, _), _)) in self.form.modifiers.iter().copied().enumerate() {
            match style {
                _ if seen >> index & 1 != 0 => {}
                Style::DppCtrl | Style::LaneSel => {
                    return Err(self.cursor.expected("a DPP control such as `row_shl:1`"));
                }
                Style::Choice(..) if field == Field::Dim => return Err(self.cursor.expected("`dim:`")),
                Style::Choice(_, _, default) => self.set(field, default),
                Style::LaneMask => self.set(field, 15),
                _ => {}
            }
        }
        Ok(())
    }

    fn modifier(&mut self, word: &str, Modifier(name, field, style, _): Modifier, mask: u32) -> Result<(), AsmError> {
        if !matches!(style, Style::Flag | Style::DppCtrl) {
            self.cursor.expect(b':', "`:` and a value")?;
        }
        let stored = self.codec.isa.layout_of(&self.instruction).placement(field).map_or(0, |at| at.mask());
        let (cursor, dialect) = (&mut self.cursor, self.codec.dialect);
        let start = cursor.start();
        let value = match style {
            Style::Flag => (word == self.codec.modifier_name(self.opcode.format, name)).into(),
            Style::Decimal | Style::AlwaysDecimal | Style::Hex | Style::LaneMask => {
                cursor.integer_in(0, stored.into())?
            }
            Style::BoundCtrl => cursor.integer_in(0, 1)? | 1,
            Style::Bits => return self.bit_list(field, mask),
            Style::Choice(prefix, names, _) => cursor
                .choice(prefix, names, "")
                .or_else(|_| cursor.choice("", names, "one of this modifier's named values"))?,
            Style::Part(part) => {
                let value = cursor.integer_in(0, self.codec.largest_part(self.opcode, part).into())?;
                self.instruction.get(field) & !part | value << part.trailing_zeros()
            }
            Style::Omod => match (word, cursor.integer()?) {
                (_, 1) => 0,
                ("mul", 2) => 1,
                ("mul", 4) => 2,
                ("div", 2) => 3,
                _ => return Err(cursor.expected_since(start, "`mul:2`, `mul:4` or `div:2`")),
            },
            Style::ByteSel => byte_select(cursor.integer_in(0, 3)?, mask) << mask.trailing_zeros(),
            Style::TruthTable => {
                let table = cursor.integer_in(0, 255)?;
                self.set(Field::Abs, table >> 3 & 7);
                self.set(Field::Omod, table >> 6);
                table & 7
            }
            Style::DppCtrl => dpp::parse_control(cursor, word, dialect)?,
            Style::LaneSel => symbolic::parse_packed_list(cursor, 8, 3)?,
            Style::Offset => return self.offset(),
            Style::DsOffset => {
                let swizzled = self.opcode.has(Trait::Swizzle) && cursor.eat_call("swizzle");
                let offset = if swizzled { swizzle::parse(cursor)? } else { cursor.integer_in(0, 0xffff)? };
                self.set(Field::Offset1, offset >> 8);
                offset & 0xff
            }
            Style::BufferFormat => buffer_format::parse(cursor, dialect)?,
            Style::Hint => cache::parse_hint(cursor, self.opcode, stored)?,
            Style::Scope => cursor.choice("SCOPE_", &cache::SCOPES, "SCOPE_CU, SCOPE_SE, SCOPE_DEV or SCOPE_SYS")?,
        };
        self.set(field, value);
        Ok(())
    }

    fn bit_list(&mut self, field: Field, mask: u32) -> Result<(), AsmError> {
        let start = self.cursor.start();
        self.cursor.expect(b'[', "`[`")?;
        let (mut value, mut bits) = (0, elements(self.opcode, self.instruction.variant(), mask));
        for _ in 0..4 {
            let element = self.cursor.integer_in(0, 1)?;
            // LLVM ignores further elements in a packed instruction, and refuses to have them set elsewhere.
            value |= bits.next().or(self.opcode.format.is_vop3().then_some(4)).map_or(0, |bit| element << bit);
            if !self.cursor.eat(b',') {
                break;
            }
        }
        self.cursor.expect(b']', "`]`")?;
        if value & !mask != 0 {
            return Err(Problem::Illegal(crate::Rule::Modifier(field)).at(self.cursor.since(start)));
        }
        self.listed_op_sel |= field == Field::OpSel;
        self.set_bits(field, mask, value);
        Ok(())
    }
}

impl Codec<'_> {
    /// The largest value of a run of `OpSel`'s bits. An index has twice as many parts in wave64 as in wave32.
    fn largest_part(&self, opcode: &Opcode, part: u32) -> u32 {
        let largest = (part & opcode.modifier_mask(Field::OpSel)) >> part.trailing_zeros();
        if opcode.has(Trait::IndexKey) && self.wave.lanes() == 32 { largest >> 1 } else { largest }
    }
}
