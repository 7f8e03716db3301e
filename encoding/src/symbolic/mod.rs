//! Numbers that are written with names: wait counters, hardware registers, messages, swizzles and the like. Each module
//! has both directions of one notation.

pub(crate) mod buffer_format;
pub(crate) mod cache;
mod counters;
pub(crate) mod dpp;
mod message;
mod names;
pub(crate) mod swizzle;

use waveproof_semantics::isa::{Class, Field, Instruction, Operand, ValueType};

pub use counters::CountField;
pub(crate) use names::{is_export_target, predefined};

use crate::parse::{Cursor, Draft, FUNCTIONS, Fixup, Value};
use crate::print::Text;
use crate::{AsmError, Codec, Problem, constant};

/// The least and the greatest number that may be given for an immediate.
pub(crate) fn immediate_range(draft: &Draft<'_, '_>, operand: &Operand) -> (i64, u32) {
    let stored = draft.codec.isa.layout_of(&draft.instruction).placement(operand.field).map_or(0, |at| at.mask());
    let heeded = if draft.opcode.takes(operand.field) { draft.opcode.modifier_mask(operand.field) } else { !0 };
    let least = match operand.class {
        Class::Hex if operand.ty == ValueType::U16 => 0,
        Class::Hwreg | Class::Sendmsg | Class::OptionalNumber | Class::GprIdx => 0,
        _ if operand.field == Field::Simm16 => -0x8000,
        _ => 0,
    };
    (least, stored & heeded)
}

/// Reads an operand that stands for itself, by name or as a number.
pub(crate) fn parse_immediate(draft: &mut Draft<'_, '_>, operand: &Operand) -> Result<(), AsmError> {
    let (least, stored) = immediate_range(draft, operand);
    let (cursor, dialect) = (&mut draft.cursor, draft.codec.dialect);
    let start = cursor.start();
    let is_call = {
        let mut ahead = *cursor;
        let name = ahead.word();
        !name.is_empty() && !FUNCTIONS.contains(&name) && ahead.peek() == b'('
    };
    let value = match operand.class {
        Class::SignedHex => return draft.offset(),
        Class::OptionalNumber if cursor.at_end() => 0,
        Class::Label => branch(cursor, &mut draft.linked)?,
        Class::Waitcnt if is_call => counters::parse(cursor, dialect.waitcnt)?,
        Class::Depctr if is_call => counters::parse(cursor, counters::DEPENDENCIES)?,
        Class::DelayAlu if is_call => counters::parse_delay(cursor)?,
        Class::Hwreg if cursor.eat_call("hwreg") => names::parse_hardware_register(cursor, dialect)?,
        Class::Hwreg if cursor.eat(b'{') => names::parse_hardware_fields(cursor)?,
        Class::Sendmsg if cursor.eat_call("sendmsg") => message::parse(cursor, dialect)?,
        Class::GprIdx if cursor.eat_call("gpr_idx") => names::parse_index_mode(cursor)?,
        Class::GprIdx => cursor.integer_in(0, 15)?,
        Class::ExportTarget => names::parse_export_target(cursor)?,
        Class::Attribute => {
            let (attribute, channel) = names::parse_attribute(cursor)?;
            draft.instruction.set(Field::AttrChan, channel);
            attribute
        }
        _ if least < 0 => cursor.integer_in(-0x8000, 0xffff)? & 0xffff,
        _ => cursor.integer_in(0, stored.into())?,
    };
    if value > stored {
        return Err(Problem::OutOfRange { min: 0, max: stored.into() }.at(draft.cursor.since(start)));
    }
    draft.set(operand.field, value);
    Ok(())
}

/// A label, or a count of dwords from the next instruction. A label in another section or file goes into `linked`.
fn branch(cursor: &mut Cursor<'_>, linked: &mut Option<Value>) -> Result<u32, AsmError> {
    let start = cursor.start();
    let (target, here) = (cursor.expression()?, cursor.scope.map(|scope| scope.here()).unwrap_or_default());
    let distance = target.number.wrapping_sub(here.number + 4);
    let is_label = target.minus.is_none() && target.fixup.is_none();
    match target.plus.zip(here.plus) {
        _ if target.pending => Ok(0),
        _ if target.is_number() && (-0x8000..=0xffff).contains(&target.number) => Ok(target.number as u32 & 0xffff),
        _ if target.is_number() => Err(Problem::OutOfRange { min: -0x8000, max: 0xffff }.at(cursor.since(start))),
        Some((to, from)) if is_label && to.base != from.base => {
            *linked = Some(Value { fixup: Some(Fixup::Branch), ..target });
            Ok(0xffff)
        }
        _ if is_label && distance % 4 == 0 && i16::try_from(distance / 4).is_ok() => Ok((distance / 4) as u32 & 0xffff),
        _ => Err(cursor.expected_since(start, "a label on a dword, within 128 KiB of the branch")),
    }
}

pub(crate) fn print_immediate(codec: &Codec<'_>, text: &mut String, instruction: &Instruction, operand: &Operand) {
    let value = instruction.get(operand.field);
    match operand.class {
        Class::Number if value <= 64 => text.decimal(value),
        Class::Label | Class::OptionalNumber => text.decimal(value),
        Class::SignedHex => text.signed_hex(codec.isa.offset(instruction)),
        Class::Constant => match constant::inline_twin(value, operand.written_as) {
            Some(code) => constant::print_inline(text, code, operand.written_as, false),
            None => text.hex(value),
        },
        Class::Waitcnt => counters::print(text, value, codec.dialect.waitcnt),
        Class::Depctr if value & !counters::all_ones(counters::DEPENDENCIES) == 0 => {
            counters::print(text, value, counters::DEPENDENCIES);
        }
        Class::DelayAlu => counters::print_delay(text, value),
        Class::Hwreg => names::print_hardware_register(text, value, codec.dialect),
        Class::Sendmsg => message::print(text, value, codec.dialect),
        Class::Version => names::print_version(text, value),
        Class::GprIdx if value < 16 => names::print_index_mode(text, value),
        Class::Attribute => names::print_attribute(text, value, instruction.get(Field::AttrChan)),
        Class::ExportTarget => names::print_export_target(text, value),
        _ => text.hex(value),
    }
}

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
