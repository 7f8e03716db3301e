//! Instructions to and from bytes, and bytes to and from hex digits.

use waveproof_semantics::isa::Instruction;
use waveproof_semantics::isa::bits::MAX_DWORDS;

use crate::{AsmError, Codec, DecodeError, Illegal, Problem, Rule, Span};

impl Codec<'_> {
    /// The instruction at an offset, whatever its operands are. This does not allocate.
    #[inline(always)]
    pub fn decode(&self, bytes: &[u8], offset: usize) -> Result<Instruction, DecodeError> {
        let rest = bytes.get(offset..).unwrap_or_default();
        let window = rest.first_chunk::<{ 4 * MAX_DWORDS }>().copied().unwrap_or_else(|| {
            let mut padded = [0; 4 * MAX_DWORDS];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        let words = std::array::from_fn(|index| u32::from_le_bytes(window.as_chunks().0[index]));
        match self.isa.decode_words(&words) {
            Some(instruction) if instruction.size() <= rest.len() => Ok(instruction),
            Some(instruction) => Err(DecodeError::Truncated { needed: instruction.size(), left: rest.len() }),
            None if rest.len() < 4 => Err(DecodeError::Truncated { needed: 4, left: rest.len() }),
            None => Err(DecodeError::Unknown(words[0])),
        }
    }

    /// Like [`Codec::decode`], but refuses an instruction whose operands or modifiers mean nothing.
    pub fn decode_well_formed(&self, bytes: &[u8], offset: usize) -> Result<Instruction, DecodeError> {
        let instruction = self.decode(bytes, offset)?;
        self.check_form(&instruction).map_err(DecodeError::Malformed)?;
        Ok(instruction)
    }

    /// Appends an instruction's bytes. Fails only if a field's value does not fit; see [`Codec::check`] for the rest.
    pub fn encode(&self, instruction: &Instruction, bytes: &mut Vec<u8>) -> Result<(), Illegal> {
        let words = self.isa.encode_words(instruction).map_err(|field| Illegal::at(field, Rule::DoesNotFit))?;
        bytes.extend_from_slice(&words.map(u32::to_le_bytes).as_flattened()[..instruction.size()]);
        Ok(())
    }
}

/// Appends two hex digits for each byte.
pub fn push_hex(text: &mut String, bytes: &[u8]) {
    let digit = |value: u8| char::from(b"0123456789abcdef"[usize::from(value)]);
    bytes.iter().for_each(|byte| text.extend([digit(byte >> 4), digit(byte & 15)]));
}

/// Each character's value as a hex digit, or 16. A table has no branch to mispredict between digits and letters.
const DIGITS: [u8; 256] = {
    let (mut values, mut byte) = ([16; 256], 0);
    while byte < 256 {
        if let Some(value) = (byte as u8 as char).to_digit(16) {
            values[byte] = value as u8;
        }
        byte += 1;
    }
    values
};

fn byte_of(high: u8, low: u8) -> Option<u8> {
    let (high, low) = (DIGITS[usize::from(high)], DIGITS[usize::from(low)]);
    (high | low < 16).then_some(high << 4 | low)
}

/// Appends the bytes on a line of hex digits in memory order. They may be grouped, or written as `llvm-mc` does
/// (`[0x02,0x03]`), and a comment may follow. An error's span is within the line.
pub fn parse_hex(line: &str, bytes: &mut Vec<u8>) -> Result<(), AsmError> {
    let (text, mut at) = (line.as_bytes(), 0);
    while let Some(&first) = text.get(at) {
        // The short way through llvm-mc's notation.
        if let [b'0', b'x', high, low, b' ' | b',', ..] = text[at..]
            && let Some(byte) = byte_of(high, low)
        {
            bytes.push(byte);
            at += 5;
            continue;
        } else if matches!(first, b';' | b'#') || text[at..].starts_with(b"//") {
            break;
        } else if first.is_ascii_whitespace() || matches!(first, b',' | b'[' | b']') {
            at += 1;
            continue;
        }
        let start = at + if matches!(text[at..], [b'0', b'x' | b'X', ..]) { 2 } else { 0 };
        let end = start + text[start..].iter().take_while(|&&byte| DIGITS[usize::from(byte)] < 16).count();
        // `0x7e020302` could be a dword's value or four bytes in order, so only a single byte may have the prefix.
        let expected = match end - start {
            _ if text.get(end).is_some_and(u8::is_ascii_alphanumeric) => "hex digits",
            0 => "hex digits",
            length if start > at && length != 2 => "two hex digits after `0x`, or digits in memory order without it",
            length if length % 2 == 1 => "an even number of hex digits",
            _ => "",
        };
        if !expected.is_empty() {
            let word = text[at..].iter().take_while(|byte| !byte.is_ascii_whitespace()).count();
            return Err(Problem::Expected(expected).at(Span::new(at, at + word)));
        }
        bytes.extend(text[start..end].as_chunks().0.iter().filter_map(|&[high, low]| byte_of(high, low)));
        at = end;
    }
    Ok(())
}
