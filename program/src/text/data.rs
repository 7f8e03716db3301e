//! Directives that put bytes into a section: numbers, addresses, strings and filling.

use waveproof_encoding::syntax::{Cursor, Fixup};
use waveproof_encoding::{AsmError, Problem};

use super::{Item, MAX_BYTES, Output, Pass};
use crate::SectionKind;

/// `s_nop 0`, which pads code on every architecture.
pub(crate) const NOP: u32 = 0xbf80_0000;
/// The most zeros in one directive. They take no memory outside code.
const MAX_ZEROS: i64 = 1 << 40;

type Result<T = ()> = std::result::Result<T, AsmError>;

impl<'t> Pass<'_, 't> {
    /// `None` if the directive is not one of these.
    pub(super) fn data(&mut self, directive: &str, cursor: Cursor<'t>) -> Option<Result<Option<Item>>> {
        let (is_code, offset) = (self.kind() == SectionKind::Code, self.offset());
        let (symbols, out) = (&self.symbols, &mut self.out);
        let cursor = &mut cursor.with_scope(symbols);
        let mut integers = |size| {
            let mut read =
                || list(cursor, |cursor| integer(cursor, size, out).map(|()| symbols.emitted.set(out.bytes.len())));
            let item = if is_code { read() } else { symbols.with_externals(read) };
            symbols.emitted.set(0);
            item
        };
        let item = match directive {
            ".byte" => integers(1),
            ".short" | ".hword" | ".2byte" | ".value" => integers(2),
            ".long" | ".int" | ".4byte" => integers(4),
            ".quad" | ".8byte" => integers(8),
            ".float" | ".single" | ".double" => list(cursor, |cursor| float(cursor, directive == ".double", out)),
            ".ascii" | ".asciz" | ".string" => list(cursor, |cursor| string(cursor, directive != ".ascii", out)),
            ".p2align" | ".p2alignl" | ".align" | ".balign" | ".balignl" => {
                align(cursor, directive, (offset, is_code), out).map(|amount| {
                    let section = &mut self.image.sections[self.sections.current];
                    section.align = section.align.max(amount);
                    Item::Padding
                })
            }
            ".fill" | ".zero" | ".space" | ".skip" => fill(cursor, directive == ".fill", out).map(|()| Item::Padding),
            _ => return None,
        };
        Some(item.and_then(|item| match cursor.at_end() {
            true => Ok((out.bytes.len() + out.zeros > 0).then_some(item)),
            false => Err(cursor.expected("the end of the line")),
        }))
    }
}

fn list<'t>(cursor: &mut Cursor<'t>, mut element: impl FnMut(&mut Cursor<'t>) -> Result) -> Result<Item> {
    element(cursor)?;
    while cursor.eat(b',') {
        element(cursor)?;
    }
    Ok(Item::Data)
}

fn integer(cursor: &mut Cursor<'_>, size: usize, out: &mut Output) -> Result {
    let (start, value) = (cursor.start(), cursor.expression()?);
    let number = if value.is_number() { value.number } else { 0 };
    if size < 8 && !(-(1 << (8 * size - 1))..1 << (8 * size)).contains(&number) {
        let (min, max) = (-(1 << (8 * size - 1)), (1 << (8 * size)) - 1);
        return Err(Problem::OutOfRange { min, max }.at(cursor.since(start)));
    } else if !value.is_number() && size < 4 {
        return Err(Problem::Expected("a number, since an address does not fit").at(cursor.since(start)));
    } else if !value.is_number() {
        out.addresses.push((out.bytes.len(), if size == 8 { Fixup::Absolute64 } else { Fixup::Absolute32 }, value));
    }
    out.bytes.extend_from_slice(&number.to_le_bytes()[..size]);
    Ok(())
}

/// The digits are read in the float's own format, so that they are rounded once.
fn float(cursor: &mut Cursor<'_>, is_double: bool, out: &mut Output) -> Result {
    let digits = cursor.rest().split(',').next().unwrap_or_default().trim_ascii_end();
    let bytes = match is_double {
        true => digits.parse::<f64>().map(|value| value.to_le_bytes().to_vec()),
        false => digits.parse::<f32>().map(|value| value.to_le_bytes().to_vec()),
    };
    let is_nan = digits.to_ascii_lowercase().contains("nan");
    out.bytes.extend(bytes.ok().filter(|_| !is_nan).ok_or_else(|| cursor.expected("a decimal float"))?);
    cursor.skip(digits.len());
    Ok(())
}

fn string(cursor: &mut Cursor<'_>, is_terminated: bool, out: &mut Output) -> Result {
    let start = cursor.start();
    let text = cursor.quoted().ok_or_else(|| cursor.expected("a string"))?;
    let wrong = |what| Problem::Expected(what).at(cursor.since(start));
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(wrong("a string in UTF-8; write other bytes as octal escapes"));
    }
    let mut bytes = text.bytes().peekable();
    while let Some(byte) = bytes.next() {
        let escape = if byte == b'\\' { bytes.next() } else { None };
        let mut digits = |first: u8, radix: u8, most: usize| {
            let digit = |byte: &u8| char::from(*byte).to_digit(radix.into());
            let more = std::iter::from_fn(|| digit(&bytes.next_if(|byte| digit(byte).is_some())?));
            more.take(most).fold(first, |value, digit| value.wrapping_mul(radix).wrapping_add(digit as u8))
        };
        out.bytes.push(match escape {
            None => byte,
            Some(first @ b'0'..=b'7') => digits(first - b'0', 8, 2),
            Some(b'x' | b'X') => digits(0, 16, usize::MAX),
            Some(b'b') => 8,
            Some(b'f') => 12,
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(b't') => b'\t',
            Some(same @ (b'"' | b'\\')) => same,
            Some(_) => return Err(wrong("only escapes that an assembler knows")),
        });
    }
    out.bytes.extend(is_terminated.then_some(0));
    Ok(())
}

/// Reads `, n`, where the comma or the number may be missing.
fn optional(cursor: &mut Cursor<'_>) -> Result<Option<i64>> {
    (cursor.eat(b',') && cursor.peek() != b',').then(|| cursor.integer()).transpose()
}

/// Gives the alignment.
fn align(cursor: &mut Cursor<'_>, directive: &str, (offset, is_code): (usize, bool), out: &mut Output) -> Result<u64> {
    let amount =
        if directive.starts_with(".p2") { 1 << cursor.integer_in(0, 16)? } else { cursor.integer_in(1, 1 << 16)? };
    let (fill, limit) = (optional(cursor)?, optional(cursor)?);
    let gap = offset.next_multiple_of(amount as usize) - offset;
    let (size, value) = match fill {
        Some(value) if directive.ends_with('l') => (4, value),
        None | Some(0) if is_code => (4, NOP.into()),
        _ => (1, fill.unwrap_or(0)),
    };
    if limit.is_none_or(|limit| gap as i64 <= limit) {
        out.bytes.resize(gap % size, 0);
        repeat(out, gap / size, size, value);
    }
    Ok(amount.into())
}

fn fill(cursor: &mut Cursor<'_>, has_size: bool, out: &mut Output) -> Result {
    let (start, count) = (cursor.start(), cursor.integer()?);
    let span = cursor.since(start);
    let size = if has_size { optional(cursor)?.unwrap_or(1).clamp(0, 8) } else { 1 };
    // As in LLVM, only the low four bytes of a value are repeated.
    let value = optional(cursor)?.unwrap_or(0) & 0xffff_ffff;
    let max = if value == 0 { MAX_ZEROS } else { MAX_BYTES as i64 } / size.max(1);
    if !(0..=max).contains(&count) {
        return Err(Problem::OutOfRange { min: 0, max }.at(span));
    }
    repeat(out, count as usize, size as usize, value);
    Ok(())
}

fn repeat(out: &mut Output, count: usize, size: usize, value: i64) {
    match value {
        0 => out.zeros = count * size,
        _ => out.bytes.extend(value.to_le_bytes()[..size].repeat(count)),
    }
}
