//! Numbers that are written with names: wait counters, hardware registers, messages, swizzles and the like. Each module
//! has both directions of one notation.

pub(crate) mod buffer_format;
pub(crate) mod cache;
pub(crate) mod counters;
pub(crate) mod dpp;
pub(crate) mod message;
pub(crate) mod names;
pub(crate) mod swizzle;

pub use counters::CountField;

use crate::AsmError;
use crate::syntax::Cursor;

/// Reads `[a,b,...]` with `count` elements of `bits` bits each, the first in the lowest bits.
pub(crate) fn parse_packed_list(cursor: &mut Cursor<'_>, count: u32, bits: u32) -> Result<u32, AsmError> {
    let mut value = 0;
    for index in 0..count {
        if index == 0 {
            cursor.expect(b'[', "`[`")?
        } else {
            cursor.expect(b',', "`,` and a further lane")?
        }
        value |= cursor.integer_in(0, (1 << bits) - 1)? << (index * bits);
    }
    cursor.expect(b']', "`]`").map(|()| value)
}

/// Reads `, n`.
fn argument(cursor: &mut Cursor<'_>, min: i64, max: i64) -> Result<u32, AsmError> {
    cursor.expect(b',', "`,`")?;
    cursor.integer_in(min, max)
}

fn name_of(names: crate::dialect::Names, number: u32) -> Option<&'static str> {
    names.iter().find(|(other, _)| *other == number).map(|(_, name)| *name)
}
