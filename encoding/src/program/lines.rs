//! Comments, and the lines that `llvm-objdump -d` prints around instructions.

use std::borrow::Cow;

use super::{Assembler, Item, MAX_BYTES, Relocation, Statement};
use crate::parse::Cursor;

/// The text with spaces in place of `/* */` comments, so that offsets and line numbers stay as they are.
pub(super) fn blank_block_comments(text: &str) -> Cow<'_, str> {
    if !text.contains("/*") {
        return Cow::Borrowed(text);
    }
    let (mut bytes, mut at, mut quoted) = (text.as_bytes().to_vec(), 0, false);
    while at < bytes.len() {
        at += match bytes[at..] {
            [b'\n', ..] | [b'"', ..] => {
                quoted = bytes[at] == b'"' && !quoted;
                1
            }
            [b'\\', b'"' | b'\\', ..] if quoted => 2,
            [b';', ..] | [b'/', b'/', ..] if !quoted => text[at..].find('\n').unwrap_or(text.len()),
            [b'/', b'*', ..] if !quoted => {
                // A comment that never ends stays in the text, where it is an error.
                let Some(length) = text[at + 2..].find("*/") else { break };
                bytes[at..at + length + 4].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
                length + 4
            }
            _ => 1,
        };
    }
    Cow::Owned(String::from_utf8_lossy(&bytes).into_owned())
}

impl<'t> Assembler<'_, 't> {
    /// Handles a line that only a disassembly has. False for any other, after restoring the zeros that `...` left out.
    pub(super) fn listing_line(&mut self, whole: &'t str, cursor: Cursor<'t>) -> bool {
        let line = cursor.rest();
        let heading = line.strip_suffix(">:").and_then(|line| line.split_once('<'));
        let heading = heading.filter(|(address, _)| address.trim_ascii().bytes().all(|byte| byte.is_ascii_hexdigit()));
        if line.ends_with("file format elf64-amdgpu")
            || (line.starts_with("Disassembly of section ") && line.ends_with(':'))
        {
            (self.state.listing, self.state.origin) = (true, None);
            return true;
        } else if line == "..." {
            self.state.elided = true;
            return true;
        } else if !self.state.listing && heading.is_none() {
            return false;
        } else if line.split_ascii_whitespace().nth(1).is_some_and(|kind| kind.starts_with("R_AMDGPU_")) {
            self.listed_relocation(line);
            return true;
        }
        let address =
            heading.map(|(address, _)| address).or_else(|| Some(whole.split_once("// ")?.1.split_once(':')?.0));
        if let Some(address) = address.and_then(|digits| usize::from_str_radix(digits.trim_ascii(), 16).ok()) {
            let offset = self.program.bytes.len();
            let wanted = address.wrapping_sub(*self.state.origin.get_or_insert(address.wrapping_sub(offset)));
            if std::mem::take(&mut self.state.elided) && (offset + 1..MAX_BYTES).contains(&wanted) {
                self.program.bytes.resize(wanted, 0);
                let (size, span) = (wanted - offset, cursor.token());
                self.program.statements.push(Statement { offset, size, line: self.line, span, item: Item::Padding });
                self.symbols.start_statement(self.line, wanted);
            }
        }
        let Some((_, name)) = heading else { return false };
        let is_branch_target =
            name.strip_prefix('L').is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()));
        // Local symbols of different objects may share a name; the first keeps it.
        _ = self.define_label(name, !is_branch_target);
        true
    }

    /// Records `ADDRESS: KIND SYMBOL+ADDEND`, which `-r` prints after the instruction that it belongs to.
    fn listed_relocation(&mut self, line: &str) {
        let mut words = line.split_ascii_whitespace().skip(1);
        let (kind, target) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        let (symbol, addend) = target.split_at(target.rfind(['+', '-']).unwrap_or(target.len()));
        self.program.relocations.push(Relocation {
            offset: self.program.statements.last().map_or(0, |statement| statement.offset),
            symbol: symbol.to_owned(),
            kind: kind.replace("R_AMDGPU", "").replace('_', "@").to_ascii_lowercase(),
            addend: Cursor::new(addend, 0).integer().unwrap_or(0),
        });
    }
}
