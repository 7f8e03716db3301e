//! Hardware registers, microcode versions, index modes, attributes, parameters and export targets.

use super::{argument, name_of};
use crate::dialect::{Dialect, VERSION_BITS, VERSIONS};
use crate::syntax::{Cursor, Text};
use crate::{AsmError, Problem};

fn hardware_register(id: u32, offset: u32, size: u32) -> u32 {
    id | offset << 6 | (size - 1) << 11
}

/// Reads what follows `hwreg(`.
pub(crate) fn parse_hardware_register(cursor: &mut Cursor<'_>, dialect: &Dialect) -> Result<u32, AsmError> {
    let names = dialect.hardware_registers.iter().chain(dialect.old_hardware_registers).copied();
    let id = match cursor.eat_name("HW_REG_", names) {
        None if cursor.rest().starts_with("HW_REG_") => {
            return Err(cursor.expected("a hardware register of this target"));
        }
        None => cursor.integer_in(0, 63)?,
        Some(id) => id,
    };
    let (offset, size) =
        if cursor.peek() == b',' { (argument(cursor, 0, 31)?, argument(cursor, 1, 32)?) } else { (0, 32) };
    cursor.expect(b')', "`)`").map(|()| hardware_register(id, offset, size))
}

/// Reads what follows `{` in `{id: 1, offset: 2, size: 3}`.
pub(crate) fn parse_hardware_fields(cursor: &mut Cursor<'_>) -> Result<u32, AsmError> {
    let mut values = [None; 3];
    loop {
        let token = cursor.token();
        let index = cursor.choice("", &["id", "offset", "size"], "`id`, `offset` or `size`")? as usize;
        cursor.expect(b':', "`:`")?;
        let (min, max) = [(0, 63), (0, 31), (1, 32)][index];
        if values[index].replace(cursor.integer_in(min, max)?).is_some() {
            return Err(Problem::Repeated.at(token));
        } else if !cursor.eat(b',') {
            cursor.expect(b'}', "`}`")?;
            return Ok(hardware_register(values[0].unwrap_or(0), values[1].unwrap_or(0), values[2].unwrap_or(32)));
        }
    }
}

pub(crate) fn print_hardware_register(text: &mut String, word: u32, dialect: &Dialect) {
    let (id, offset, size) = (word & 63, word >> 6 & 31, (word >> 11) + 1);
    text.push_str("hwreg(");
    match name_of(dialect.hardware_registers, id) {
        Some(name) => text.extend(["HW_REG_", name]),
        None => text.decimal(id),
    }
    if (offset, size) != (0, 32) {
        *text += &format!(", {offset}, {size}");
    }
    text.push(')');
}

pub(crate) fn print_version(text: &mut String, word: u32) {
    if word & 0x1f00 != 0 {
        return text.hex(word);
    }
    let flags = VERSION_BITS.iter().filter(|(bit, _)| word & bit != 0);
    text.extend(flags.clone().skip(1).map(|_| '('));
    match name_of(VERSIONS, word & 255) {
        Some(name) => text.extend(["UC_VERSION_", name]),
        None => text.decimal(word & 255),
    }
    for (index, (_, name)) in flags.enumerate() {
        text.extend([if index == 0 { "" } else { ")" }, "|UC_VERSION_", name]);
    }
}

const INDEXED: [&str; 4] = ["SRC0", "SRC1", "SRC2", "DST"];

/// Reads what follows `gpr_idx(`.
pub(crate) fn parse_index_mode(cursor: &mut Cursor<'_>) -> Result<u32, AsmError> {
    let mut word = 0;
    while !cursor.eat(b')') {
        if word != 0 {
            cursor.expect(b',', "`,` or `)`")?;
        }
        let token = cursor.token();
        let bit = 1 << cursor.choice("", &INDEXED, "SRC0, SRC1, SRC2 or DST")?;
        if word & bit != 0 {
            return Err(Problem::Repeated.at(token));
        }
        word |= bit;
    }
    Ok(word)
}

pub(crate) fn print_index_mode(text: &mut String, word: u32) {
    let names: Vec<&str> = (0..4).filter(|bit| word >> bit & 1 != 0).map(|bit| INDEXED[bit]).collect();
    text.extend(["gpr_idx(", &names.join(","), ")"]);
}

const CHANNELS: [&str; 4] = ["x", "y", "z", "w"];

/// Reads `attr3.y`, and gives the attribute and the channel.
pub(crate) fn parse_attribute(cursor: &mut Cursor<'_>) -> Result<(u32, u32), AsmError> {
    let start = cursor.start();
    let parts = cursor.word().strip_prefix("attr").and_then(|rest| rest.split_once('.'));
    let found = parts.and_then(|(number, channel)| {
        let channel = CHANNELS.iter().position(|name| *name == channel)?;
        Some((number.parse().ok().filter(|&number| number <= 32)?, channel as u32))
    });
    found.ok_or_else(|| cursor.expected_since(start, "an attribute from `attr0.x` to `attr32.w`"))
}

pub(crate) fn print_attribute(text: &mut String, attribute: u32, channel: u32) {
    text.push_str("attr");
    text.decimal(attribute);
    text.extend([".", CHANNELS[channel as usize % 4]]);
}

const PARAMETERS: [&str; 3] = ["p10", "p20", "p0"];

pub(crate) fn parse_parameter(cursor: &mut Cursor<'_>) -> Result<u32, AsmError> {
    cursor.choice("", &PARAMETERS, "`p10`, `p20` or `p0`")
}

pub(crate) fn parameter(number: u32) -> Option<&'static str> {
    PARAMETERS.get(number as usize & 0xff).copied()
}

pub(crate) fn export_target(target: u32, dialect: &Dialect) -> Option<String> {
    dialect.export_targets.iter().any(|run| run.contains(&target)).then(|| match target {
        0..8 => format!("mrt{target}"),
        8 => "mrtz".into(),
        9 => "null".into(),
        10..20 => format!("pos{}", target - 12),
        20 => "prim".into(),
        21..32 => format!("dual_src_blend{}", target - 21),
        32.. => format!("param{}", target - 32),
    })
}

pub(crate) fn parse_export_target(cursor: &mut Cursor<'_>, dialect: &Dialect) -> Result<u32, AsmError> {
    let found = (0..64).find(|&target| export_target(target, dialect).is_some_and(|name| cursor.eat_word(&name)));
    found.ok_or_else(|| cursor.expected("an export target of this chip, such as `mrt0`"))
}

pub(crate) fn print_export_target(text: &mut String, target: u32, dialect: &Dialect) {
    *text += &export_target(target, dialect).unwrap_or_else(|| format!("invalid_target_{target}"));
}
