//! Operands of memory instructions that have a syntax of their own.

use waveproof_semantics::isa::{Class, Field, Format, Location, NO_SCRATCH_REGISTERS, Operand, Place, Trait};

use super::Draft;
use crate::{AsmError, Illegal, Problem, Rule};

const ADDRESS_FIELDS: [Field; 5] = [Field::Addr, Field::Addr1, Field::Addr2, Field::Addr3, Field::Addr4];

impl Draft<'_, '_> {
    /// Whether the text leaves out the result of an atomic, the data of a load into LDS, or an optional register.
    pub(super) fn is_left_out(&self, operand: &Operand) -> bool {
        let mut ahead = self.cursor;
        match operand.class {
            Class::Returned => {
                let mut vectors = 0;
                while let Ok(Some(Location { place: Place::Vector(_) | Place::Acc(_), .. })) =
                    self.codec.register(&mut ahead)
                {
                    vectors += 1;
                    ahead.eat(b',');
                }
                vectors < 3
            }
            Class::BufferData if self.opcode.takes(Field::Lds) => {
                ahead.rest().split([' ', '\t', ',']).any(|word| word == "lds")
            }
            class => class.is_optional() && matches!(self.codec.register(&mut ahead), Ok(None)),
        }
    }

    pub(super) fn off(&mut self, operand: &Operand) -> Location {
        if operand.class == Class::SgprOrOff || operand.class.is_optional() {
            self.set(operand.field, self.codec.isa.off_code());
        }
        Location { place: Place::Off, dwords: 0, half: None }
    }

    /// Sets the fields that follow from several operands and modifiers together.
    pub(super) fn settle_memory_fields(&mut self) -> Result<(), AsmError> {
        let get = |field| self.instruction.get(field);
        if get(Field::Compr) != 0 {
            // Each source is written twice, and only its first mention counts.
            let (enabled, second) = (get(Field::Enable) & 5, get(Field::Src2));
            [(Field::Enable, enabled * 3), (Field::Src1, second), (Field::Src2, 0), (Field::Src3, 0)]
                .into_iter()
                .for_each(|(field, value)| self.set(field, value));
            (self.written[2], self.written[4]) = (None, None);
        } else if self.opcode.format == Format::Scratch && self.instruction.field(Field::Sve).is_none() {
            let unused = self.opcode.operands.iter().zip(self.written).filter(|(operand, written)| {
                matches!(operand.field, Field::Addr | Field::Saddr) && written.is_some_and(|it| it.place == Place::Off)
            });
            if unused.count() == 2 {
                if !self.codec.dialect.bare_scratch_offset {
                    return Err(self.blame(Illegal::at(Field::Addr, Rule::Class(Class::Vgpr))));
                }
                self.set(Field::Saddr, NO_SCRATCH_REGISTERS);
            }
        }
        Ok(())
    }

    /// A register, a number, or nothing for 0. After a register, `offset:` may give a number too.
    pub(super) fn smem_offset(&mut self, operand: &Operand) -> Result<Option<Location>, AsmError> {
        let start = self.cursor.start();
        let Some(register) = self.codec.register(&mut self.cursor)? else {
            self.without_smem_register();
            if !self.cursor.at_end() && !self.at_modifier() {
                self.offset()?;
            }
            return match { self.cursor }.eat_word("offset") {
                true => Err(Problem::Repeated.at(self.cursor.token())),
                false => Ok(None),
            };
        };
        self.put(operand, register).map_err(|problem| problem.at(self.cursor.since(start)))?;
        self.with_smem_register(self.cursor.rest().contains("offset"));
        Ok(Some(register))
    }

    pub(super) fn without_smem_register(&mut self) {
        self.set(Field::Imm, 1);
        if self.instruction.field(Field::Imm).is_none() {
            self.set(Field::Soffset, self.codec.isa.off_code());
        }
    }

    /// CDNA keeps the register, which has been put, in the number's place unless there is a number too.
    pub(super) fn with_smem_register(&mut self, and_number: bool) {
        if self.instruction.field(Field::Soe).is_none() {
            return;
        }
        if and_number {
            self.set(Field::Soe, 1);
            self.set(Field::Imm, 1);
        } else {
            self.set(Field::Offset, self.instruction.get(Field::Soffset));
            self.set(Field::Soffset, 0);
        }
    }

    /// The least and the greatest `Offset`, and the bits that hold it.
    fn offset_limits(&self) -> (i64, i64, u32) {
        let (width, signed) = self.codec.isa.offset_range(&self.instruction);
        let stored = u32::MAX >> (32 - width);
        match signed {
            true => (-(1 << (width - 1)), (1 << (width - 1)) - 1, stored),
            false => (0, (self.opcode.modifier_mask(Field::Offset) & stored).into(), stored),
        }
    }

    pub(crate) fn put_offset(&mut self, value: i64) -> Result<(), Problem> {
        let (min, max, stored) = self.offset_limits();
        self.set(Field::Offset, super::within(value, min, max)? & stored);
        Ok(())
    }

    /// Reads the number for `Offset`.
    pub(crate) fn offset(&mut self) -> Result<(), AsmError> {
        let (min, max, stored) = self.offset_limits();
        let value = self.cursor.integer_in(min, max)?;
        self.set(Field::Offset, value & stored);
        Ok(())
    }

    /// The older spelling of a typed buffer's format, which stands before the scalar offset.
    pub(super) fn split_format(&mut self, operand: &Operand) -> Result<(), AsmError> {
        if self.opcode.format != Format::Mtbuf || operand.field != Field::Soffset {
            return Ok(());
        }
        let split: &[_] = &[("dfmt", 15, 0), ("nfmt", 7, 4)];
        let parts = if self.codec.dialect.split_buffer_format { split } else { &[("format", 127, 0)] };
        for _ in parts {
            let Some(&(_, max, shift)) = parts.iter().find(|(name, ..)| self.cursor.eat_word(name)) else { break };
            self.cursor.expect(b':', "`:`")?;
            let value = self.cursor.integer_in(0, max.into())?;
            self.set_bits(Field::Format, max << shift, value << shift);
            self.cursor.eat(b',');
        }
        Ok(())
    }

    /// One tuple of VGPRs, or a list of them in brackets.
    pub(super) fn image_address(&mut self) -> Result<(), AsmError> {
        let listed = self.cursor.eat(b'[');
        for index in 0.. {
            let start = self.cursor.start();
            let register = self.codec.register(&mut self.cursor)?;
            let Some(run @ Location { place: Place::Vector(first), half: None, .. }) = register else {
                return Err(self.cursor.expected_since(start, "VGPRs"));
            };
            if !self.put_address(index, first) {
                return Err(Problem::Illegal(Rule::ImageAddress).at(self.cursor.since(start)));
            }
            self.address.push(run);
            if !listed || !self.cursor.eat(b',') {
                break;
            }
        }
        if listed { self.cursor.expect(b']', "`]`") } else { Ok(()) }
    }

    /// Sets the first register of a run of an image's address. False if this form has no such run.
    pub(super) fn put_address(&mut self, index: usize, first: u8) -> bool {
        match (ADDRESS_FIELDS.get(index), self.instruction.field(Field::MoreAddrs)) {
            (Some(&field), _) => self.instruction.set(field, first.into()),
            (None, Some(others)) if index < ADDRESS_FIELDS.len() + 4 => self
                .instruction
                .set(Field::MoreAddrs, others | u32::from(first) << (8 * (index - ADDRESS_FIELDS.len()))),
            _ => false,
        }
    }

    pub(super) fn compare_address(&self) -> Result<(), AsmError> {
        let Some(last) = self.address.last() else { return Ok(()) };
        let needed = self.codec.isa.image_address(&self.instruction);
        let fits = |(written, &(_, dwords)): (&Location, &(u8, u8))| {
            // Older assemblers had no tuples of five to seven registers, so eight may stand for them.
            let padded =
                written == last && written.dwords == 8 && (5..8).contains(&dwords) && !self.opcode.has(Trait::Ray);
            // Without `dim`, the resource decides how many more there are.
            let open = self.instruction.field(Field::Da).is_some() && (dwords..=16).contains(&written.dwords);
            written.dwords == dwords || padded || open
        };
        if needed.len() == self.address.len() && self.address.iter().zip(&needed).all(fits) {
            return Ok(());
        }
        Err(Problem::Illegal(Rule::ImageAddress).at(self.span_of(Field::Addr)))
    }
}
