//! Prints the modifiers that an instruction has.

use waveproof_semantics::isa::{Field, Format, Instruction, Opcode, Place, Trait};

use crate::Codec;
use crate::form::modifier::{Modifier, Style, byte_select, elements};
use crate::symbolic::{buffer_format, cache, dpp, swizzle};
use crate::syntax::Text;

impl Codec<'_> {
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
                Style::Part(part) | Style::Bit(part) => ((value & part) >> part.trailing_zeros(), 0),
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
                text.push_str(if matches!(style, Style::Flag | Style::Bit(_)) { "" } else { ":" });
            }
            match style {
                Style::Flag | Style::Bit(_) => {}
                Style::Hex | Style::LaneMask => text.hex(shown),
                Style::Bits => text.list(elements(opcode, instruction.variant(), mask).map(|bit| shown >> bit & 1)),
                Style::Choice(prefix, names, _) | Style::Named(prefix, names) => {
                    text.extend([prefix, names.get(shown as usize).unwrap_or(&"?")])
                }
                Style::Omod => text.push_str(["", "mul:2", "mul:4", "div:2"][shown as usize % 4]),
                Style::TruthTable | Style::Part(0xff) if shown > 10 => text.hex(shown),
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
