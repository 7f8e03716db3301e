//! Modifiers that are given as numbers rather than read from text.

use waveproof_semantics::isa::Field;

use super::{Draft, within};
use crate::form::modifier::{Modifier, Style, byte_select};
use crate::{Misfit, Problem, Rule};

impl Draft<'_, '_> {
    /// Sets each modifier, by its usual name, and gives the others their defaults. `accepted` counts the names that
    /// this form knows.
    pub(crate) fn given_modifiers(
        &mut self,
        given: &[(&'static str, i64)],
        accepted: &mut usize,
    ) -> Result<(), Misfit> {
        let mut seen = 0;
        for &(name, value) in given {
            let misfit = |problem| Misfit { culprit: Some(if name == "quad_perm" { "dpp" } else { name }), problem };
            let found = self.form.modifiers.iter().enumerate().find(|(_, (modifier, _))| modifier.0 == name);
            let (index, &(modifier, mask)) = found.ok_or_else(|| misfit(Problem::Unexpected))?;
            (seen, *accepted) = (seen | 1 << index, *accepted + 1);
            self.given_modifier(modifier, mask, value).map_err(misfit)?;
        }
        self.default_modifiers(seen).map_err(|error| Misfit { culprit: None, problem: error.problem })
    }

    fn given_modifier(&mut self, Modifier(_, field, style, _): Modifier, mask: u32, value: i64) -> Result<(), Problem> {
        let up_to = |max: u32| within(value, 0, max.into());
        match style {
            Style::Offset => self.put_offset(value)?,
            Style::Bits if value & !i64::from(mask) != 0 => return Err(Problem::Illegal(Rule::Modifier(field))),
            Style::Bits => self.set_bits(field, mask, value as u32),
            Style::Part(part) | Style::Bit(part) => {
                let largest = self.codec.largest_part(self.opcode, field, part);
                self.set_bits(field, part, up_to(largest)? << part.trailing_zeros());
            }
            Style::ByteSel => self.set_bits(field, mask, byte_select(up_to(3)?, mask) << mask.trailing_zeros()),
            Style::TruthTable => {
                let table = up_to(255)?;
                self.set(field, table & 7);
                self.set(Field::Abs, table >> 3 & 7);
                self.set(Field::Omod, table >> 6);
            }
            Style::DsOffset => {
                let offset = up_to(0xffff)?;
                self.set(field, offset & 0xff);
                self.set(Field::Offset1, offset >> 8);
            }
            _ => {
                let stored = self.codec.isa.layout_of(&self.instruction).placement(field).map_or(0, |at| at.mask());
                self.set(field, up_to(stored)?);
            }
        }
        Ok(())
    }
}
