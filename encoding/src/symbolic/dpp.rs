//! The controls of 16-lane DPP.

use super::parse_packed_list;
use crate::AsmError;
use crate::dialect::Dialect;
use crate::syntax::{Cursor, Text};

/// A name, the control for its least argument, the range of the argument if it has one, and whether every
/// architecture has it.
type Control = (&'static str, u32, Option<(u32, u32)>, bool);

/// The first control that only picks a lane of each row, which 64-bit operations are limited to.
pub(crate) const ROW_SHARE: u32 = 0x150;

const CONTROLS: [Control; 14] = [
    ("row_shl", 0x101, Some((1, 15)), true),
    ("row_shr", 0x111, Some((1, 15)), true),
    ("row_ror", 0x121, Some((1, 15)), true),
    ("wave_shl", 0x130, Some((1, 1)), false),
    ("wave_rol", 0x134, Some((1, 1)), false),
    ("wave_shr", 0x138, Some((1, 1)), false),
    ("wave_ror", 0x13c, Some((1, 1)), false),
    ("row_mirror", 0x140, None, true),
    ("row_half_mirror", 0x141, None, true),
    ("row_bcast", 0x142, Some((15, 15)), false),
    ("row_bcast", 0x143, Some((31, 31)), false),
    ("row_newbcast", ROW_SHARE, Some((0, 15)), false),
    ("row_share", ROW_SHARE, Some((0, 15)), false),
    ("row_xmask", 0x160, Some((0, 15)), false),
];

fn controls(dialect: &Dialect) -> impl Iterator<Item = &'static Control> {
    CONTROLS.iter().filter(|(name, .., is_common)| *is_common || dialect.dpp_controls.contains(name))
}

fn find(value: u32, dialect: &Dialect) -> Option<&'static Control> {
    controls(dialect)
        .find(|(_, first, range, _)| (*first..=first + range.map_or(0, |(min, max)| max - min)).contains(&value))
}

pub(crate) fn is_control(value: u32, dialect: &Dialect) -> bool {
    value < 0x100 || find(value, dialect).is_some()
}

pub(crate) fn is_control_name(word: &str, dialect: &Dialect) -> bool {
    controls(dialect).any(|(name, ..)| *name == word)
}

/// Reads what follows a control's name.
pub(crate) fn parse_control(cursor: &mut Cursor<'_>, word: &str, dialect: &Dialect) -> Result<u32, AsmError> {
    if let Some((_, value, None, _)) = controls(dialect).find(|(name, ..)| *name == word) {
        return Ok(*value);
    }
    cursor.expect(b':', "`:` and a value")?;
    if word == "quad_perm" {
        return parse_packed_list(cursor, 4, 2);
    }
    let start = cursor.start();
    let argument = u32::try_from(cursor.integer()?).unwrap_or(u32::MAX);
    let value = controls(dialect).filter(|(name, ..)| *name == word).find_map(|&(_, first, range, _)| {
        range.filter(|&(min, max)| (min..=max).contains(&argument)).map(|(min, _)| first + argument - min)
    });
    value.ok_or_else(|| cursor.expected_since(start, "a count that this DPP control has"))
}

pub(crate) fn print_control(text: &mut String, value: u32, dialect: &Dialect) {
    match find(value, dialect) {
        Some((name, first, range, _)) => {
            text.push_str(name);
            if let Some((min, _)) = range {
                text.push(':');
                text.decimal(value - first + min);
            }
        }
        None if value < 0x100 => {
            text.push_str("quad_perm:");
            text.list((0..4).map(|lane| value >> (2 * lane) & 3));
        }
        None => *text += &format!("invalid_dpp_ctrl_{value:#x}"),
    }
}
