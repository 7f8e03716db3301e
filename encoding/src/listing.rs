//! Runs of bytes to assembly text, with directives for what is no instruction.

use waveproof_semantics::isa::{Class, Field, Format, Instruction, Operand, Trait};

use crate::{Codec, DecodeError};

/// The text of some code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listing {
    /// One instruction a line. What is no instruction is `.long` or `.byte`, with a comment that says why.
    pub text: String,
    /// The offset of each dword, or shorter tail, that is no instruction, and why.
    pub undecoded: Vec<(usize, DecodeError)>,
}

impl Codec<'_> {
    /// Each instruction in the bytes, with its offset. After an error it goes on at the next dword.
    pub fn instructions<'b>(
        &'b self,
        bytes: &'b [u8],
    ) -> impl Iterator<Item = (usize, Result<Instruction, DecodeError>)> + 'b {
        let mut next = 0;
        std::iter::from_fn(move || {
            let offset = Some(next).filter(|&offset| offset < bytes.len())?;
            let decoded = self.decode_well_formed(bytes, offset);
            next += decoded.as_ref().map_or(4, Instruction::size);
            Some((offset, decoded))
        })
    }

    /// Disassembles bytes as `llvm-mc` does: branches keep their numbers.
    pub fn disassemble(&self, bytes: &[u8]) -> Listing {
        let mut listing = Listing::default();
        for (offset, decoded) in self.instructions(bytes) {
            self.list(&mut listing, bytes, offset, decoded, None);
        }
        listing
    }

    /// Like [`Codec::print_to`], but an instruction that the syntax cannot spell becomes `.long`, with the nearest text
    /// as a comment. So what is appended always assembles to code with the same meaning.
    pub fn list_instruction(&self, text: &mut String, instruction: &Instruction, symbol: Option<&str>) {
        let start = text.len();
        self.print_to(text, instruction, symbol);
        // Only `op_sel` can pick bits that the text does not show, and only these fields have values beyond it.
        let opcode = self.isa.opcode(instruction.opcode());
        let is_odd = |operand: &Operand| matches!(operand.class, Class::Attribute | Class::GprIdx);
        let has_wide_literal =
            instruction.get(Field::Literal) > 0xffff && opcode.operands.iter().any(|it| it.bits == 16);
        let is_compressed = instruction.get(Field::Compr) != 0;
        // The long encoding of `v_nop` is printed like the short one.
        let hides_length = opcode.has(Trait::NoSuffix) && opcode.format == Format::Vop3 && opcode.operands.is_empty();
        if symbol.is_some()
            || instruction.get(Field::OpSel) == 0
                && !has_wide_literal
                && !is_compressed
                && !hides_length
                && !opcode.operands.iter().any(is_odd)
        {
            return;
        }
        let heeded = instruction.get(Field::OpSel) & opcode.modifier_mask(Field::OpSel);
        let is_faithful = |again: Instruction| {
            heeded & !again.get(Field::OpSel) == 0
                && !hides_length
                && again.get(Field::Enable) == instruction.get(Field::Enable)
                && (heeded == 0 || again.get(Field::Literal) == instruction.get(Field::Literal))
        };
        let mut bytes = Vec::new();
        if !self.parse_unchecked(&text[start..]).is_ok_and(is_faithful) && self.encode(instruction, &mut bytes).is_ok()
        {
            let words = bytes.as_chunks().0.iter().map(|&word| format!("{:#010x}", u32::from_le_bytes(word)));
            text.insert_str(start, &format!(".long {} ; ", Vec::from_iter(words).join(", ")));
        }
    }

    /// Appends the line for what was decoded at an offset of the bytes. `label` is as for [`Codec::print_to`].
    pub fn list(
        &self,
        listing: &mut Listing,
        bytes: &[u8],
        offset: usize,
        decoded: Result<Instruction, DecodeError>,
        label: Option<&str>,
    ) {
        match decoded {
            Ok(instruction) => self.list_instruction(&mut listing.text, &instruction, label),
            Err(error) => {
                listing.text += &match bytes[offset..].first_chunk() {
                    Some(&dword) => format!(".long {:#010x}", u32::from_le_bytes(dword)),
                    None => format!(
                        ".byte {}",
                        bytes[offset..].iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(", ")
                    ),
                };
                listing.text += &format!(" ; cannot decode: {error}");
                listing.undecoded.push((offset, error));
            }
        }
        listing.text.push('\n');
    }
}
