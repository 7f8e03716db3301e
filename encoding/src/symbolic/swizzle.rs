//! The patterns of `ds_swizzle_b32`.

use super::argument;
use crate::AsmError;
use crate::syntax::{Cursor, Text};

const QUAD: u32 = 0x8000;
const ROTATE: u32 = 0xc000;
const FFT: u32 = 0xe000;

/// Each lane reads lane `(id & and | or) ^ xor`.
fn masks(and: u32, or: u32, xor: u32) -> u32 {
    and | or << 5 | xor << 10
}

fn group(cursor: &mut Cursor<'_>, min: i64, max: i64) -> Result<u32, AsmError> {
    let start = cursor.start();
    let size = argument(cursor, min, max)?;
    if size.is_power_of_two() { Ok(size) } else { Err(cursor.expected_since(start, "a power of two")) }
}

/// Reads what follows `swizzle(`.
pub(crate) fn parse(cursor: &mut Cursor<'_>) -> Result<u32, AsmError> {
    let start = cursor.start();
    let word = match cursor.word() {
        "QUAD_PERM" => (0..4).try_fold(QUAD, |word, lane| Ok(word | argument(cursor, 0, 3)? << (2 * lane)))?,
        "FFT" => FFT | argument(cursor, 0, 31)?,
        "ROTATE" => ROTATE | argument(cursor, 0, 1)? << 10 | argument(cursor, 0, 31)? << 5,
        "SWAP" => masks(31, 0, group(cursor, 1, 16)?),
        "REVERSE" => masks(31, 0, group(cursor, 2, 32)? - 1),
        "BROADCAST" => {
            let size = group(cursor, 2, 32)?;
            masks(32 - size, argument(cursor, 0, i64::from(size) - 1)?, 0)
        }
        "BITMASK_PERM" => {
            cursor.expect(b',', "`,`")?;
            let start = cursor.start();
            let letters =
                cursor.quoted().filter(|text| text.len() == 5 && text.bytes().all(|byte| b"01pi".contains(&byte)));
            let letters = letters.ok_or_else(|| cursor.expected_since(start, "five of 0, 1, p and i in quotes"))?;
            let mask = |set: &[u8]| letters.bytes().fold(0, |mask, byte| mask << 1 | u32::from(set.contains(&byte)));
            masks(mask(b"pi"), mask(b"1"), mask(b"i"))
        }
        _ => return Err(cursor.expected_since(start, "a swizzle mode such as QUAD_PERM")),
    };
    cursor.expect(b')', "`)`").map(|()| word)
}

pub(crate) fn print(text: &mut String, word: u32) {
    let (and, or, xor) = (word & 31, word >> 5 & 31, word >> 10 & 31);
    let size = 32 - and;
    let pattern = match word {
        FFT.. => format!("FFT,{and}"),
        ROTATE..FFT => format!("ROTATE,{},{or}", xor & 1),
        QUAD..=0x80ff => format!("QUAD_PERM,{},{},{},{}", word & 3, word >> 2 & 3, word >> 4 & 3, word >> 6 & 3),
        0x8100..ROTATE => return text.decimal(word),
        _ if (and, or) == (31, 0) && xor.is_power_of_two() => format!("SWAP,{xor}"),
        _ if (and, or) == (31, 0) && xor > 0 && (xor + 1).is_power_of_two() => format!("REVERSE,{}", xor + 1),
        _ if size > 1 && size.is_power_of_two() && or < size && xor == 0 => format!("BROADCAST,{size},{or}"),
        _ => {
            let (from_zero, from_one) = (or ^ xor, (and | or) ^ xor);
            let letter = |bit: u32| ['0', 'p', 'i', '1'][((from_zero >> bit & 1) << 1 | from_one >> bit & 1) as usize];
            format!("BITMASK_PERM,\"{}\"", (0..5).rev().map(letter).collect::<String>())
        }
    };
    text.extend(["swizzle(", &pattern, ")"]);
}
