//! `sendmsg(MESSAGE, OPERATION, STREAM)`.

use super::{argument, name_of};
use crate::AsmError;
use crate::dialect::{Dialect, Names};
use crate::syntax::{Cursor, Text};

const GEOMETRY: Names = &[(0, "GS_OP_NOP"), (1, "GS_OP_CUT"), (2, "GS_OP_EMIT"), (3, "GS_OP_EMIT_CUT")];
const SYSTEM: Names = &[(1, "SYSMSG_OP_ECC_ERR_INTERRUPT"), (2, "SYSMSG_OP_REG_RD"), (4, "SYSMSG_OP_TTRACE_PC")];

/// The operations of a message, one of which it must have if there are any.
fn operations(message: u32, dialect: &Dialect) -> Names {
    match name_of(dialect.messages, message) {
        Some("GS") => &GEOMETRY[1..],
        Some("GS_DONE") => GEOMETRY,
        Some("SYSMSG") => SYSTEM,
        _ => &[],
    }
}

fn has_stream(operation: Option<&str>) -> bool {
    operation.is_some_and(|name| GEOMETRY[1..].iter().any(|(_, other)| *other == name))
}

/// Reads what follows `sendmsg(`. A message given by name must be a meaningful one.
pub(crate) fn parse(cursor: &mut Cursor<'_>, dialect: &Dialect) -> Result<u32, AsmError> {
    let start = cursor.start();
    let named = cursor.eat_name("MSG_", dialect.messages.iter().copied());
    let (messages, most_operations, streams) = if dialect.message_operations { (15, 7, 3) } else { (255, 7, 3) };
    let message = match named {
        None if cursor.rest().starts_with("MSG_") => return Err(cursor.expected("a message that this target has")),
        None => cursor.integer_in(0, messages)?,
        Some(message) => message,
    };
    let known = operations(message, dialect);
    let (mut operation, mut stream) = (None, None);
    if cursor.eat(b',') {
        operation =
            Some(cursor.eat_name("", known.iter().copied()).map_or_else(|| cursor.integer_in(0, most_operations), Ok)?);
        stream = (cursor.peek() == b',').then(|| argument(cursor, 0, streams)).transpose()?;
    }
    let name = operation.and_then(|operation| name_of(known, operation));
    let complete = if known.is_empty() { operation.is_none() } else { name.is_some() };
    if named.is_some() && !(complete && (stream.is_none() || has_stream(name))) {
        return Err(cursor.expected_since(start, "the operation and stream that this message takes"));
    }
    cursor.expect(b')', "`)`")?;
    Ok(message | operation.unwrap_or(0) << 4 | stream.unwrap_or(0) << 8)
}

pub(crate) fn print(text: &mut String, word: u32, dialect: &Dialect) {
    let (message, operation, stream) =
        if dialect.message_operations { (word & 15, word >> 4 & 7, word >> 8 & 3) } else { (word & 255, 0, 0) };
    let known = operations(message, dialect);
    let operation_name = name_of(known, operation);
    let complete = if known.is_empty() { operation == 0 } else { operation_name.is_some() };
    match name_of(dialect.messages, message).filter(|_| complete && (stream == 0 || has_stream(operation_name))) {
        Some(name) => {
            text.extend(["sendmsg(MSG_", name]);
            text.extend(operation_name.into_iter().flat_map(|name| [", ", name]));
            if has_stream(operation_name) {
                text.push_str(", ");
                text.decimal(stream);
            }
            text.push(')');
        }
        None if word == message | operation << 4 | stream << 8 => {
            *text += &format!("sendmsg({message}, {operation}, {stream})")
        }
        None => text.decimal(word),
    }
}
