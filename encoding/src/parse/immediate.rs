//! Operands that stand for themselves: numbers, labels, counters and the like.

use waveproof_semantics::isa::{Class, Field, Operand, ValueType};

use super::Draft;
use crate::symbolic::{counters, message, names};
use crate::syntax::{Cursor, FUNCTIONS, Fixup, Value};
use crate::{AsmError, Problem};

/// The least and the greatest number that may be given for an immediate.
pub(super) fn immediate_range(draft: &Draft<'_, '_>, operand: &Operand) -> (i64, u32) {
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
pub(super) fn parse_immediate(draft: &mut Draft<'_, '_>, operand: &Operand) -> Result<(), AsmError> {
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
        Class::Depctr if is_call => counters::parse(cursor, dialect.dependencies)?,
        Class::DelayAlu if is_call => counters::parse_delay(cursor)?,
        Class::Hwreg if cursor.eat_call("hwreg") => names::parse_hardware_register(cursor, dialect)?,
        Class::Hwreg if cursor.eat(b'{') => names::parse_hardware_fields(cursor)?,
        Class::Sendmsg if cursor.eat_call("sendmsg") => message::parse(cursor, dialect)?,
        Class::GprIdx if cursor.eat_call("gpr_idx") => names::parse_index_mode(cursor)?,
        Class::GprIdx => cursor.integer_in(0, 15)?,
        Class::ExportTarget => names::parse_export_target(cursor, dialect)?,
        Class::Parameter => {
            let parameter = names::parse_parameter(cursor)?;
            draft.set_bits(operand.field, 0xff, parameter);
            return Ok(());
        }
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
