//! Reads one operand: a register or a constant, with its input modifiers.

use waveproof_semantics::isa::{
    Class, FIRST_VGPR, Field, Format, Half, LITERAL_CODE, LONG_LITERAL_CODE, Location, Operand, Place, Trait, VCC,
    ValueType, Variant,
};

use super::{Draft, immediate};
use crate::constant;
use crate::syntax::{Cursor, Number};
use crate::{AsmError, Problem, Rule};

/// The modifiers that are written around a source.
#[derive(Clone, Copy, Default)]
pub(super) struct Wrapping {
    neg: bool,
    abs: bool,
    sext: bool,
    bars: bool,
    parentheses: u8,
}

impl Wrapping {
    pub(super) fn new(neg: bool, abs: bool, sext: bool) -> Self {
        Wrapping { neg, abs, sext, ..Wrapping::default() }
    }

    fn open(cursor: &mut Cursor<'_>, is_register: impl Fn(Cursor<'_>) -> bool) -> Self {
        let mut wrapping = Wrapping::default();
        let mut ahead = *cursor;
        // Before a number, a minus sign is part of the number.
        if ahead.eat(b'-')
            && (ahead.peek() == b'|'
                || ["abs", "lit", "lit64"].iter().any(|name| { ahead }.eat_call(name))
                || is_register(ahead))
        {
            (*cursor, wrapping.neg) = (ahead, true);
        }
        let mut call = |name, wanted: bool| {
            let found = wanted && cursor.eat_call(name);
            wrapping.parentheses += u8::from(found);
            found
        };
        wrapping.neg |= call("neg", !wrapping.neg);
        wrapping.sext = call("sext", !wrapping.neg);
        wrapping.abs = call("abs", !wrapping.sext);
        wrapping.bars = !wrapping.abs && !wrapping.sext && cursor.eat(b'|');
        wrapping.abs |= wrapping.bars;
        wrapping
    }

    fn close(self, cursor: &mut Cursor<'_>) -> Result<(), AsmError> {
        if self.bars {
            cursor.expect(b'|', "`|`")?;
        }
        (0..self.parentheses).try_for_each(|_| cursor.expect(b')', "`)`"))
    }
}

impl Draft<'_, '_> {
    /// Reads an operand. Gives the registers that were written, if they can only be judged once all fields are set.
    pub(super) fn operand(&mut self, operand: &Operand) -> Result<Option<Location>, AsmError> {
        let operand = &crate::legality::in_variant(operand, self.instruction.variant());
        let start = self.cursor.start();
        if self.cursor.at_end() && !matches!(operand.class, Class::OptionalNumber | Class::SmemOffset) {
            return Err(Problem::TooFewOperands.at(self.cursor.token()));
        }
        match operand.class {
            Class::SmemOffset => return self.smem_offset(operand),
            Class::ImageAddress => return self.image_address().map(|()| None),
            Class::Constant => return self.constant(operand, Wrapping::default()).map(|()| None),
            class if class.is_immediate() => return immediate::parse_immediate(self, operand).map(|()| None),
            _ if self.cursor.eat_word("off") => {
                let wrong = Problem::Illegal(Rule::Class(operand.class)).at(self.cursor.since(start));
                let may_be_off = self.opcode.format > Format::Ds && !operand.class.is_optional();
                return if !may_be_off { Err(wrong) } else { Ok(Some(self.off(operand))) };
            }
            _ => self.split_format(operand)?,
        }
        let codec = self.codec;
        let mut wrapping = Wrapping::default();
        if matches!(self.cursor.peek(), b'-' | b'|' | b'n' | b'a') || self.cursor.rest().starts_with("sext") {
            wrapping = Wrapping::open(&mut self.cursor, |mut ahead| !matches!(codec.register(&mut ahead), Ok(None)));
        }
        let Some(register) = codec.register(&mut self.cursor)? else {
            return self.constant(operand, wrapping).map(|()| None);
        };
        wrapping.close(&mut self.cursor)?;
        let placed = self.wrap(operand, wrapping).and_then(|()| self.put(operand, register));
        placed.map_err(|problem| problem.at(self.cursor.since(start)))?;
        Ok(Some(register))
    }

    pub(super) fn wrap(&mut self, operand: &Operand, wrapping: Wrapping) -> Result<(), Problem> {
        let wanted = [(wrapping.neg, Field::Neg), (wrapping.abs, Field::Abs), (wrapping.sext, Field::Sext)];
        for ((_, name), (field, mask)) in wanted.into_iter().zip(self.form.wrappers).filter(|((wanted, _), _)| *wanted)
        {
            let bit = operand.field.source_index().map(|index| 1 << index).filter(|bit| mask & bit != 0);
            self.set_bits(field, bit.ok_or(Problem::Illegal(Rule::Modifier(name)))?, !0);
        }
        Ok(())
    }

    /// Sets the fields that make the operand this register.
    pub(super) fn put(&mut self, operand: &Operand, register: Location) -> Result<(), Problem> {
        let wrong_class = Problem::Illegal(Rule::Class(operand.class));
        let (field, format) = (operand.field, self.opcode.format);
        let is_code = matches!(field, Field::ScaleA | Field::ScaleB) || field.source_index().is_some();
        let mut value = match register.place {
            Place::Vector(index) | Place::Acc(index) if is_code && format != Format::Exp => {
                FIRST_VGPR + u32::from(index)
            }
            // The field is that of a VGPR, and the mask takes its place.
            Place::Scalar(code) if format == Format::Vopd3 && field == Field::Src2 => FIRST_VGPR + u32::from(code),
            Place::Vector(code) | Place::Acc(code) | Place::Scalar(code) | Place::Special(code) => code.into(),
            _ => self.codec.isa.off_code(),
        };
        if operand.class == Class::Vcc {
            // Under SDWA a compare can write any scalar pair.
            if field == Field::Dst && register.place != Place::Scalar(VCC) && self.instruction.set(Field::SdstEnable, 1)
            {
                self.set(Field::Sdst, value);
            }
            let actual = self.codec.isa.place(&self.instruction, operand, self.codec.wave);
            return if actual.place == register.place && value < 128 { Ok(()) } else { Err(wrong_class) };
        } else if !self.codec.allows(operand, register.place) {
            return Err(wrong_class);
        }
        let matrix = matches!(format, Format::Mai | Format::MaiScaled);
        match (register.place, field) {
            (Place::Acc(_), Field::Dst | Field::Src2) if matrix => self.set(Field::AccCd, 1),
            (Place::Acc(_), Field::Src1) => self.set_bits(Field::Acc, 2, 2),
            (Place::Acc(_), _) => self.set_bits(Field::Acc, 1, 1),
            _ => {}
        }
        match (operand.class, register.half) {
            (Class::ScratchAddress, None) => self.set(Field::Sve, 1),
            (Class::ExportSource, None) => self.set_bits(Field::Enable, 1 << (field as u32 - Field::Src0 as u32), !0),
            (_, None) => {}
            _ if operand.bits != 16 || !self.opcode.has(Trait::True16) => {
                return Err(Problem::Expected("a whole register, without `.l` or `.h`"));
            }
            (_, Some(Half::Lo)) => {}
            _ if format.is_short_vector() => value |= 0x80,
            _ => self.set_bits(Field::OpSel, 1 << field.source_index().unwrap_or(3), !0),
        }
        self.store(operand, value)
    }

    fn store(&mut self, operand: &Operand, value: u32) -> Result<(), Problem> {
        let at = self.codec.isa.layout_of(&self.instruction).placement(operand.field);
        if at.is_some_and(|at| at.holds(&mut waveproof_semantics::isa::bits::Concrete, value)) {
            self.set(operand.field, value);
            return Ok(());
        }
        Err(Problem::Illegal(match operand.field {
            Field::Sbase | Field::Srsrc | Field::Ssamp if value < 124 => {
                Rule::Alignment(operand.bits.min(128) as u8 / 32)
            }
            _ => Rule::Class(operand.class),
        }))
    }

    fn constant(&mut self, operand: &Operand, wrapping: Wrapping) -> Result<(), AsmError> {
        let start = self.cursor.start();
        let class = operand.class;
        let is_literal = operand.field == Field::Literal;
        if !is_literal && !self.codec.allows(operand, Place::Inline(0)) {
            return Err(Problem::Illegal(Rule::Class(class)).at(self.cursor.token()));
        }
        let mut forced = [("lit", Variant::Literal), ("lit64", Variant::LongLiteral)].into_iter();
        let forced = forced.find(|(name, _)| self.cursor.eat_call(name)).map(|(_, variant)| variant);
        let (mut number, value) = self.cursor.number(wrapping.bars && forced.is_none())?;
        if forced.is_some() {
            self.cursor.expect(b')', "`)`")?;
        }
        wrapping.close(&mut self.cursor)?;
        let (span, linked, had_literal) =
            (self.cursor.since(start), (!value.is_number()).then_some(value), self.literal);
        if linked.is_some() {
            number = Number::Integer(0);
        }
        if self.put_constant(operand, number, wrapping, (forced, value.late)).map_err(|problem| problem.at(span))? {
            if std::mem::replace(&mut self.linked, linked) != linked && had_literal.is_some() {
                return Err(Problem::Illegal(Rule::OneLiteral).at(span));
            }
            self.note(Field::Literal, start);
        }
        Ok(())
    }

    /// Sets the fields that make the operand this number, and says whether that took a literal. It does if the number
    /// is `forced` to be one of some length, or is `late`: not known until labels are.
    pub(super) fn put_constant(
        &mut self,
        operand: &Operand,
        number: Number,
        mut wrapping: Wrapping,
        (forced, late): (Option<Variant>, bool),
    ) -> Result<bool, Problem> {
        let is_literal = operand.field == Field::Literal;
        // A short encoding has no bits for these, so they are applied to the constant.
        // A pair takes the longer encoding instead, where there is one.
        let is_last_resort = || self.codec.isa.layout(Format::Vopd3, Variant::Plain).is_none();
        let folds = self.opcode.format.is_short_vector() || self.opcode.format == Format::Vopd && is_last_resort();
        let (mut abs, mut neg) = (false, false);
        if folds && self.instruction.variant() == Variant::Plain && operand.ty.is_float() && !late && !is_literal {
            (abs, neg) = (std::mem::take(&mut wrapping.abs), std::mem::take(&mut wrapping.neg));
        }
        self.wrap(operand, wrapping)?;
        let isa = self.codec.isa;
        let has_long =
            operand.ty.element().bits() == 64 && isa.layout(self.opcode.format, Variant::LongLiteral).is_some();
        let ty = if late && !has_long { ValueType::B32 } else { operand.written_as };
        let encodings = constant::encodings(number, ty, abs, neg)?;
        let code = match encodings.inline.filter(|_| forced.is_none() && !late && !is_literal) {
            Some(code) => code.into(),
            None if !is_literal && !operand.class.takes_literal() => return Err(Problem::Illegal(Rule::NoLiteral)),
            None => {
                let literal = match (encodings.long.filter(|_| has_long), forced) {
                    (Some((value, _)), Some(Variant::LongLiteral)) => (value, Variant::LongLiteral),
                    (Some((value, _)), _) if is_literal => {
                        let is_high_half = matches!(number, Number::Integer(_)) && value >> 32 == 0;
                        (if is_high_half { value << 32 } else { value }, Variant::LongLiteral)
                    }
                    (Some((value, preferred)), None) if preferred || late => (value, Variant::LongLiteral),
                    (None, Some(Variant::LongLiteral)) => return Err(Problem::Unrepresentable("a 64-bit literal")),
                    _ => match (number, encodings.literal?) {
                        // LLVM keeps the sign of a 16-bit constant that is an operand of its own.
                        (Number::Integer(whole), _) if is_literal => (whole as u32 as u64, Variant::Literal),
                        (_, literal) => (literal.into(), Variant::Literal),
                    },
                };
                if self.literal.replace(literal).is_some_and(|earlier| earlier != literal) {
                    return Err(Problem::Illegal(Rule::OneLiteral));
                }
                if literal.1 == Variant::Literal { LITERAL_CODE } else { LONG_LITERAL_CODE }
            }
        };
        if !is_literal {
            self.store(operand, code)?;
        }
        Ok(code >= LONG_LITERAL_CODE)
    }
}
