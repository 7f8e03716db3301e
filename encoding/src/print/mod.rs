//! An instruction to LLVM's text.

mod immediate;
mod modifiers;

use waveproof_semantics::isa::{Class, Field, Format, Instruction, Location, Opcode, Operand, Place, Trait, Variant};

use crate::syntax::Text;
use crate::{Codec, constant};

fn suffix(opcode: &Opcode, variant: Variant) -> &'static str {
    let short = opcode.format.is_short_vector();
    match variant {
        _ if opcode.has(Trait::NoSuffix) && (variant.is_plain_or_literal() || opcode.operands.is_empty()) => "",
        Variant::Dpp16 | Variant::Dpp8 if opcode.format == Format::Vopc => "",
        Variant::Dpp16 | Variant::Dpp8 if short => "_dpp",
        Variant::Dpp16 | Variant::Dpp8 => "_e64_dpp",
        Variant::Sdwa => "_sdwa",
        _ if opcode.twin.is_none() => "",
        _ if short => "_e32",
        _ => "_e64",
    }
}

impl Codec<'_> {
    /// An instruction in LLVM's syntax, with 16-bit operands as halves where the target has them. The text assembles to
    /// an instruction with the same meaning.
    pub fn print(&self, instruction: &Instruction) -> String {
        let mut text = String::new();
        self.write(&mut text, instruction, None, false);
        text
    }

    /// Appends what [`Codec::print`] gives, with `symbol` in place of a branch's offset or of the literal.
    pub fn print_to(&self, text: &mut String, instruction: &Instruction, symbol: Option<&str>) {
        self.write(text, instruction, symbol, false);
    }

    /// The text that LLVM's disassembler gives. It differs from [`Codec::print`] in two cases, which assemble to other
    /// bytes: an inline float in a 16-bit integer operand appears as the bits of an f16, and an f64 literal never has
    /// `lit()`.
    pub fn print_as_llvm(&self, instruction: &Instruction) -> String {
        let mut text = String::new();
        self.write(&mut text, instruction, None, true);
        text
    }

    fn write(&self, text: &mut String, instruction: &Instruction, label: Option<&str>, as_llvm: bool) {
        if let Some([x, y]) = instruction.halves() {
            self.write(text, &x, label, as_llvm);
            text.push_str(" :: ");
            return self.write(text, &y, label, as_llvm);
        }
        let form = self.form(instruction);
        let wrappers = form.wrappers.map(|(field, mask)| if mask == 0 { 0 } else { instruction.get(field) & mask });
        let opcode = self.isa.opcode(instruction.opcode());
        text.push_str(opcode.mnemonic());
        text.push_str(suffix(opcode, instruction.variant()));
        // LLVM has a second space after the mnemonic of an image instruction that has a sampler and scattered addresses.
        let wide_gap = instruction.variant().is_nsa() && opcode.operand(Field::Ssamp).is_some();
        let mut separator: &[u8] = if wide_gap { b"  " } else { b" " };
        for operand in opcode.operands.iter().filter(|operand| !operand.class.is_hidden()) {
            let location = self.isa.place(instruction, operand, self.wave);
            match (operand.class, location.place) {
                (Class::Returned | Class::BufferData | Class::OptionalSgpr | Class::FlatBase, Place::Off) => continue,
                (Class::OptionalNumber, Place::Immediate(0)) => continue,
                _ => separator.iter().for_each(|&byte| text.push(char::from(byte & 0x7f))),
            }
            separator = if operand.class == Class::ExportTarget { b" " } else { b", " };
            match (operand.class, label) {
                (Class::Label, Some(label)) => text.push_str(label),
                (_, Some(symbol)) if matches!(location.place, Place::Literal(_) | Place::LongLiteral) => {
                    let bit = operand.field.source_index().map_or(0, |index| 1 << index);
                    let calls = ["neg(", "abs("].into_iter().zip(wrappers).filter(|(_, sources)| sources & bit != 0);
                    text.extend(calls.clone().map(|(call, _)| call).chain([symbol]).chain(calls.map(|_| ")")));
                }
                (Class::ImageAddress, _) => self.print_address(text, instruction),
                (Class::SmemOffset, _) if self.is_bare_offset(instruction, location) => {
                    text.signed_hex(self.isa.offset(instruction));
                }
                (class, _) if class.is_immediate() => immediate::print_immediate(self, text, instruction, operand),
                _ => {
                    let half = location.half.filter(|_| opcode.has(Trait::True16));
                    self.print_source(text, instruction, operand, Location { half, ..location }, wrappers, as_llvm);
                }
            }
        }
        self.print_modifiers(text, opcode, instruction);
    }

    /// Whether SMEM's offset is a number alone.
    fn is_bare_offset(&self, instruction: &Instruction, register: Location) -> bool {
        let shown = self.dialect.zero_smem_offset || self.isa.offset(instruction) != 0;
        register.place == Place::Off || (register.place == Place::Null && shown)
    }

    /// `wrappers` has the sources with neg, with abs and with sext.
    fn print_source(
        &self,
        text: &mut String,
        instruction: &Instruction,
        operand: &Operand,
        at: Location,
        wrappers: [u32; 3],
        as_llvm: bool,
    ) {
        if wrappers == [0; 3] && matches!(at.place, Place::Vector(_) | Place::Scalar(_)) {
            return self.print_register(text, at);
        }
        let bit = operand.field.source_index().map_or(0, |index| 1 << index);
        let is_number = || match at.place {
            Place::Literal(value) => !constant::is_forced(value, operand.written_as, as_llvm),
            place => matches!(place, Place::Inline(_) | Place::LongLiteral),
        };
        let (open, close) = match wrappers.map(|sources| sources & bit != 0) {
            [false, false, false] => ("", ""),
            [true, true, _] => ("-|", "|"),
            [false, true, _] => ("|", "|"),
            [true, ..] if is_number() => ("neg(", ")"),
            [true, ..] => ("-", ""),
            [.., true] => ("sext(", ")"),
        };
        text.push_str(open);
        match at.place {
            Place::Inline(code) => constant::print_inline(text, code, operand.written_as, as_llvm),
            Place::Literal(value) if operand.class == Class::Literal => text.hex(value),
            // Where there are long literals, a number with bit 31 set would become one.
            Place::Literal(value @ 0x8000_0000..) if !as_llvm && self.has_long_integer(instruction, operand) => {
                *text += &format!("lit({value:#x})");
            }
            Place::LongLiteral
                if operand.class == Class::Literal && instruction.literal().trailing_zeros() / 32 == 1 =>
            {
                text.hex((instruction.literal() >> 32) as u32);
            }
            Place::LongLiteral => constant::print_long_literal(text, instruction.literal(), operand.written_as),
            Place::Literal(value) => constant::print_literal(text, value, operand.written_as, as_llvm),
            _ => self.print_register(text, at),
        }
        text.push_str(close);
    }

    fn has_long_integer(&self, instruction: &Instruction, operand: &Operand) -> bool {
        let is_long = operand.ty.element().bits() == 64 && !operand.ty.is_float();
        is_long && self.isa.instruction(instruction.opcode(), Variant::LongLiteral).is_some()
    }

    fn print_address(&self, text: &mut String, instruction: &Instruction) {
        let runs = self.isa.image_address(instruction);
        for (index, &(first, dwords)) in runs.iter().enumerate() {
            text.push_str(if index > 0 {
                ", "
            } else if runs.len() > 1 {
                "["
            } else {
                ""
            });
            self.print_register(text, Location { place: Place::Vector(first), dwords, half: None });
        }
        text.push_str(if runs.len() > 1 { "]" } else { "" });
    }
}
