//! Reads modifiers from text.

use waveproof_semantics::isa::{Field, Trait, Variant};

use super::Draft;
use crate::form::modifier::{CACHE, Modifier, Style, byte_select, elements};
use crate::symbolic::{self, buffer_format, cache, dpp, swizzle};
use crate::{AsmError, Problem};

impl Draft<'_, '_> {
    /// The modifier that a word names, its place in the order, and its mask.
    fn find_modifier(&self, word: &str) -> Option<(usize, (Modifier, u32))> {
        self.form.modifiers.iter().copied().enumerate().find(|(_, (Modifier(name, _, style, _), _))| {
            let name = self.codec.modifier_name(self.opcode.format, name);
            name == word
                || match style {
                    Style::Flag => word.strip_prefix("no") == Some(name),
                    Style::Omod => word == "div",
                    Style::DppCtrl => dpp::is_control_name(word, self.codec.dialect),
                    _ => false,
                }
        })
    }

    pub(super) fn at_modifier(&self) -> bool {
        self.find_modifier({ self.cursor }.word()).is_some()
    }

    /// Reads the modifiers up to the end of the statement. As in LLVM, only cache policies may change places.
    pub(crate) fn modifiers(&mut self) -> Result<(), AsmError> {
        let (mut seen, mut last) = (0u32, Field::Dst);
        while !self.cursor.at_end() {
            let (start, token) = (self.cursor.start(), self.cursor.token());
            let word = self.cursor.word();
            let (index, (modifier, mask)) = self.find_modifier(word).ok_or(Problem::Unexpected.at(token))?;
            self.note(modifier.1, start);
            if seen >> index & 1 != 0 {
                return Err(Problem::Repeated.at(token));
            }
            let is_cache = |field| CACHE.iter().any(|other| other.1 == field);
            if seen >> index != 0 && !(is_cache(modifier.1) && is_cache(last)) {
                return Err(Problem::Order.at(token));
            }
            (seen, last) = (seen | 1 << index, modifier.1);
            self.modifier(word, modifier, mask)?;
            self.cursor.eat(b',');
        }
        self.default_modifiers(seen)
    }

    /// Gives their defaults to the modifiers whose bits in `seen` are clear, if they have one.
    pub(super) fn default_modifiers(&mut self, seen: u32) -> Result<(), AsmError> {
        if self.instruction.variant() == Variant::Plain && self.instruction.field(Field::Dim).is_none() {
            return Ok(());
        }
        for (index, (Modifier(_, field, style, _), _)) in self.form.modifiers.iter().copied().enumerate() {
            match style {
                _ if seen >> index & 1 != 0 => {}
                Style::DppCtrl | Style::LaneSel => {
                    return Err(self.cursor.expected("a DPP control such as `row_shl:1`"));
                }
                Style::Choice(..) if field == Field::Dim => return Err(self.cursor.expected("`dim:`")),
                Style::Choice(_, _, default) => self.set(field, default),
                Style::LaneMask => self.set(field, 15),
                _ => {}
            }
        }
        Ok(())
    }

    fn modifier(&mut self, word: &str, Modifier(name, field, style, _): Modifier, mask: u32) -> Result<(), AsmError> {
        if !matches!(style, Style::Flag | Style::Bit(_) | Style::DppCtrl) {
            self.cursor.expect(b':', "`:` and a value")?;
        }
        let stored = self.codec.isa.layout_of(&self.instruction).placement(field).map_or(0, |at| at.mask());
        let (cursor, dialect) = (&mut self.cursor, self.codec.dialect);
        let start = cursor.start();
        let value = match style {
            Style::Flag => (word == self.codec.modifier_name(self.opcode.format, name)).into(),
            Style::Decimal | Style::AlwaysDecimal | Style::Hex | Style::LaneMask => {
                cursor.integer_in(0, stored.into())?
            }
            Style::BoundCtrl => cursor.integer_in(0, 1)? | 1,
            Style::Bits => return self.bit_list(field, mask),
            Style::Bit(bit) => self.instruction.get(field) | bit,
            Style::Named(_, names) if cursor.peek().is_ascii_digit() => cursor.integer_in(0, names.len() as i64 - 1)?,
            Style::Choice(prefix, names, _) | Style::Named(prefix, names) => cursor
                .choice(prefix, names, "")
                .or_else(|_| cursor.choice("", names, "one of this modifier's named values"))?,
            Style::Part(part) => {
                let value = cursor.integer_in(0, self.codec.largest_part(self.opcode, field, part).into())?;
                self.instruction.get(field) & !part | value << part.trailing_zeros()
            }
            Style::Omod => match (word, cursor.integer()?) {
                (_, 1) => 0,
                ("mul", 2) => 1,
                ("mul", 4) => 2,
                ("div", 2) => 3,
                _ => return Err(cursor.expected_since(start, "`mul:2`, `mul:4` or `div:2`")),
            },
            Style::ByteSel => {
                self.instruction.get(field) | byte_select(cursor.integer_in(0, 3)?, mask) << mask.trailing_zeros()
            }
            Style::TruthTable => {
                let table = cursor.integer_in(0, 255)?;
                self.set(Field::Abs, table >> 3 & 7);
                self.set(Field::Omod, table >> 6);
                table & 7
            }
            Style::DppCtrl => dpp::parse_control(cursor, word, dialect)?,
            Style::LaneSel => symbolic::parse_packed_list(cursor, 8, 3)?,
            Style::Offset => return self.offset(),
            Style::DsOffset => {
                let swizzled = self.opcode.has(Trait::Swizzle) && cursor.eat_call("swizzle");
                let offset = if swizzled { swizzle::parse(cursor)? } else { cursor.integer_in(0, 0xffff)? };
                self.set(Field::Offset1, offset >> 8);
                offset & 0xff
            }
            Style::BufferFormat => buffer_format::parse(cursor, dialect)?,
            Style::Hint => cache::parse_hint(cursor, self.opcode, stored)?,
            Style::Scope => cursor.choice("SCOPE_", &cache::SCOPES, "SCOPE_CU, SCOPE_SE, SCOPE_DEV or SCOPE_SYS")?,
        };
        self.set(field, value);
        Ok(())
    }

    fn bit_list(&mut self, field: Field, mask: u32) -> Result<(), AsmError> {
        let start = self.cursor.start();
        self.cursor.expect(b'[', "`[`")?;
        let (mut value, mut bits) = (0, elements(self.opcode, self.instruction.variant(), mask));
        for _ in 0..4 {
            let element = self.cursor.integer_in(0, 1)?;
            // LLVM ignores further elements in a packed instruction, and refuses to have them set elsewhere.
            value |= bits.next().or(self.opcode.format.is_vop3().then_some(4)).map_or(0, |bit| element << bit);
            if !self.cursor.eat(b',') {
                break;
            }
        }
        self.cursor.expect(b']', "`]`")?;
        if value & !mask != 0 {
            return Err(Problem::Illegal(crate::Rule::Modifier(field)).at(self.cursor.since(start)));
        }
        self.listed_op_sel |= field == Field::OpSel;
        self.set_bits(field, mask, value);
        Ok(())
    }
}
