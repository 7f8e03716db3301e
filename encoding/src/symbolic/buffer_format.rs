//! The formats of typed buffer instructions.

use crate::dialect::Dialect;
use crate::syntax::{Cursor, Text};
use crate::{AsmError, Problem};

/// Each data format, and a mask of the number formats that RDNA pairs it with. RDNA numbers those pairs in this order.
const DATA: [(&str, u8); 16] = [
    ("INVALID", 0),
    ("8", 0x3f),
    ("16", 0xbf),
    ("8_8", 0x3f),
    ("32", 0xb0),
    ("16_16", 0xbf),
    ("10_11_11", 0x80),
    ("11_11_10", 0x80),
    ("10_10_10_2", 0x33),
    ("2_10_10_10", 0x3f),
    ("8_8_8_8", 0x3f),
    ("32_32", 0xb0),
    ("16_16_16_16", 0xbf),
    ("32_32_32", 0xb0),
    ("32_32_32_32", 0xb0),
    ("RESERVED_15", 0),
];
const NUMBER: [&str; 8] = ["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "RESERVED_6", "FLOAT"];

/// RDNA's formats from 1 on: the number, the data format and the number format.
fn unified(dialect: &Dialect) -> impl Iterator<Item = (u32, (usize, usize))> {
    let numbers =
        |data: usize| DATA[data].1 | if dialect.every_packed_format && (6..=8).contains(&data) { 0x3f } else { 0 };
    let pairs = (0..16).flat_map(|data| (0..8).map(move |number| (data, number)));
    (1..).zip(pairs.filter(move |&(data, number)| numbers(data) >> number & 1 != 0))
}

/// Reads what follows `format:`.
pub(crate) fn parse(cursor: &mut Cursor<'_>, dialect: &Dialect) -> Result<u32, AsmError> {
    if !cursor.eat(b'[') {
        return cursor.integer_in(0, 127);
    }
    let start = cursor.start();
    let value = if cursor.rest().starts_with("BUF_FMT_") && !dialect.split_buffer_format {
        let name = &cursor.word()["BUF_FMT_".len()..];
        let found =
            unified(dialect).find(|&(_, (data, number))| name.rsplit_once('_') == Some((DATA[data].0, NUMBER[number])));
        if name == "INVALID" { Some(0) } else { found.map(|(value, _)| value) }
    } else {
        let (mut data, mut number) = (None, None);
        while data.or(number).is_none() || cursor.eat(b',') {
            let token = cursor.token();
            let earlier = match cursor.eat_name("BUF_DATA_FORMAT_", (0..).zip(DATA.map(|(name, _)| name))) {
                Some(value) => data.replace(value),
                None => number.replace(cursor.choice("BUF_NUM_FORMAT_", &NUMBER, "a buffer format of this target")?),
            };
            if earlier.is_some() {
                return Err(Problem::Repeated.at(token));
            }
        }
        let (data, number) = (data.unwrap_or(1), number.unwrap_or(0));
        let paired =
            unified(dialect).find(|&(_, pair)| pair == (data as usize, number as usize)).map(|(value, _)| value);
        if dialect.split_buffer_format { Some(data | number << 4) } else { paired }
    };
    let value = value.ok_or_else(|| cursor.expected_since(start, "a buffer format of this target"))?;
    cursor.expect(b']', "`]`").map(|()| value)
}

pub(crate) fn print(text: &mut String, value: u32, dialect: &Dialect) {
    if dialect.split_buffer_format {
        let (data, number) = (value as usize % 16, value as usize / 16 % 8);
        let data = (data != 1).then(|| format!("BUF_DATA_FORMAT_{}", DATA[data].0));
        let number = (number != 0).then(|| format!("BUF_NUM_FORMAT_{}", NUMBER[number]));
        return text.extend(["[", &data.into_iter().chain(number).collect::<Vec<_>>().join(","), "]"]);
    }
    match unified(dialect).find(|(other, _)| *other == value) {
        Some((_, (data, number))) => text.extend(["[BUF_FMT_", DATA[data].0, "_", NUMBER[number], "]"]),
        None if value == 0 => text.push_str("[BUF_FMT_INVALID]"),
        None => text.decimal(value),
    }
}
