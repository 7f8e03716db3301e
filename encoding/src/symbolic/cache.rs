//! RDNA4's temporal hints and scopes.

use waveproof_semantics::isa::{Opcode, Trait};

use crate::AsmError;
use crate::syntax::{Cursor, Text};

pub(crate) const SCOPES: [&str; 4] = ["CU", "SE", "DEV", "SYS"];
const SYSTEM_SCOPE: u32 = 3;
/// The hint that is called `BYPASS` at system scope.
const BYPASS: u32 = 3;

/// The prefix and the names of an opcode's hints.
fn hints(opcode: &Opcode) -> (&'static str, [&'static str; 8]) {
    if opcode.has(Trait::Atomic) {
        ("TH_ATOMIC_", ["RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "", "CASCADE_NT", ""])
    } else if opcode.has(Trait::Store) {
        ("TH_STORE_", ["RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"])
    } else {
        ("TH_LOAD_", ["RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", ""])
    }
}

pub(crate) fn is_hint(opcode: &Opcode, value: u32) -> bool {
    hints(opcode).1.get(value as usize).is_some_and(|name| !name.is_empty())
}

/// Reads what follows `th:`, up to the value `max`.
pub(crate) fn parse_hint(cursor: &mut Cursor<'_>, opcode: &Opcode, max: u32) -> Result<u32, AsmError> {
    let (start, (prefix, names)) = (cursor.start(), hints(opcode));
    let atomic = opcode.has(Trait::Atomic);
    let at_system_scope = cursor.rest().contains("SCOPE_SYS");
    let other = if atomic { (1, "RT_RETURN") } else { (BYPASS, "BYPASS") };
    let names = (0..).zip(names).chain([other]);
    let right_scope = |&(value, name): &(u32, &str)| atomic || value != BYPASS || at_system_scope == (name == "BYPASS");
    let value =
        cursor.eat_name(prefix, names.filter(right_scope)).or_else(|| cursor.eat_word("TH_DEFAULT").then_some(0));
    let value = value.filter(|&value| value <= max);
    value.ok_or_else(|| cursor.expected_since(start, "a temporal hint for this kind of access and this scope"))
}

pub(crate) fn print_hint(text: &mut String, opcode: &Opcode, value: u32, scope: u32) {
    let ((prefix, names), value) = (hints(opcode), value % 8);
    match (opcode.has(Trait::Atomic), names[value as usize]) {
        (true, _) if value >= 4 && scope >= 2 => text.extend([prefix, names[value as usize & 6]]),
        (true, _) if value >= 4 => {
            text.push_str(prefix);
            text.hex(value);
        }
        (false, _) if value == BYPASS && scope == SYSTEM_SCOPE => text.extend([prefix, "BYPASS"]),
        (_, "") => text.hex(value),
        (_, name) => text.extend([prefix, name]),
    }
}
