//! An attempt to read a line as one form of one opcode.
//!
//! Operands and modifiers set fields as they are read. At the end, what the fields say about each operand is compared
//! with what was written, which settles widths that depend on modifiers, half registers and implicit operands at once.

use waveproof_semantics::isa::{
    Class, Field, Format, Half, Instruction, Location, Opcode, Operand, Place, Trait, Variant,
};

use crate::form::Form;
use crate::syntax::{Cursor, Value};
use crate::{AsmError, Codec, Illegal, Problem, Rule, Span};

/// The most operands and modifiers whose places in the text are kept.
const SPANS: usize = 14;
/// The most operands that an opcode has.
const OPERANDS: usize = 6;

pub(super) struct Draft<'c, 't> {
    pub(super) codec: &'c Codec<'c>,
    pub(super) opcode: &'c Opcode,
    pub(super) form: &'c Form,
    pub(super) instruction: Instruction,
    pub(super) cursor: Cursor<'t>,
    /// Its literal, and the variant that has one of that length.
    pub(super) literal: Option<(u64, Variant)>,
    /// The address in its literal or its branch, which a linker fills in.
    pub(super) linked: Option<Value>,
    /// Whether `op_sel:[...]` was written.
    pub(super) listed_op_sel: bool,
    /// The runs of registers that were written as an image's address.
    pub(super) address: Vec<Location>,
    start: usize,
    /// Operands and modifiers read, and later steps passed.
    pub(super) steps: usize,
    pub(super) written: [Option<Location>; OPERANDS],
    spans: [(Field, u32, u32); SPANS],
    span_count: usize,
}

impl<'c, 't> Draft<'c, 't> {
    pub(super) fn new(codec: &'c Codec<'c>, blank: Instruction, cursor: Cursor<'t>, start: usize) -> Self {
        Draft {
            codec,
            opcode: codec.isa.opcode(blank.opcode()),
            form: codec.form(&blank),
            instruction: blank,
            cursor,
            literal: None,
            linked: None,
            listed_op_sel: false,
            address: Vec::new(),
            start,
            steps: 0,
            written: [None; OPERANDS],
            spans: [(Field::Dst, 0, 0); SPANS],
            span_count: 0,
        }
    }

    pub(super) fn progress(&self) -> usize {
        self.steps
    }

    /// Records that the text from `start` to here gave a field.
    pub(super) fn note(&mut self, field: Field, start: usize) {
        self.note_span(field, self.cursor.since(start));
        self.steps += 1;
    }

    pub(super) fn note_span(&mut self, field: Field, span: Span) {
        if let Some(slot) = self.spans.get_mut(self.span_count) {
            *slot = (field, (span.start - self.start) as u32, (span.end - self.start) as u32);
            self.span_count += 1;
        }
    }

    /// Where a field was written; the whole statement if it was not.
    pub(super) fn span_of(&self, field: Field) -> Span {
        let found = self.spans[..self.span_count].iter().find(|(other, ..)| *other == field);
        let whole = self.cursor.since(self.start);
        found.map_or(whole, |&(_, start, end)| Span::new(self.start + start as usize, self.start + end as usize))
    }

    pub(super) fn blame(&self, illegal: Illegal) -> AsmError {
        Problem::Illegal(illegal.rule)
            .at(illegal.field.map_or(self.cursor.since(self.start), |field| self.span_of(field)))
    }

    pub(super) fn set(&mut self, field: Field, value: u32) {
        self.instruction.set(field, value);
    }

    pub(super) fn set_bits(&mut self, field: Field, mask: u32, value: u32) {
        self.set(field, self.instruction.get(field) & !mask | value & mask);
    }

    /// Reads everything after the mnemonic. With `without_vcc`, implicit VCC operands are not written.
    pub(super) fn read(&mut self, without_vcc: bool) -> Result<(), AsmError> {
        for (index, operand) in self.opcode.operands.iter().enumerate().take(OPERANDS) {
            if operand.class.is_hidden() || (without_vcc && operand.class == Class::Vcc) {
                continue;
            }
            let start = self.cursor.start();
            self.written[index] = if self.is_left_out(operand) {
                Some(self.off(operand))
            } else {
                self.operand(operand).inspect_err(|_| self.steps += usize::from(self.cursor.start() > start))?
            };
            self.note(operand.field, start);
            self.steps += 1;
            if self.cursor.start() > start {
                self.cursor.eat(b',');
            }
        }
        if !self.opcode.format.is_dual() || self.opcode.has(Trait::DualTruthTable) {
            self.modifiers()?;
            self.steps += 2;
        }
        self.complete()
    }

    /// What is left to do once every operand and modifier has set its fields.
    pub(super) fn complete(&mut self) -> Result<(), AsmError> {
        self.attach_literal()?;
        self.settle_memory_fields()?;
        self.compare()
    }

    fn attach_literal(&mut self) -> Result<(), AsmError> {
        let Some((literal, variant)) = self.literal.filter(|_| !self.opcode.format.is_dual()) else { return Ok(()) };
        let long = self.codec.isa.instruction(self.instruction.opcode(), variant);
        let long = long.filter(|_| self.instruction.variant() == Variant::Plain);
        let mut long = long.ok_or_else(|| self.blame(Illegal::at(Field::Literal, Rule::NoLiteral)))?;
        for (field, _) in &self.codec.isa.layout_of(&self.instruction).fields {
            long.set(*field, self.instruction.get(*field));
        }
        long.set_literal(literal);
        self.instruction = long;
        Ok(())
    }

    fn compare(&mut self) -> Result<(), AsmError> {
        let mut halves = (false, false);
        for (operand, written) in self.opcode.operands.iter().zip(self.written) {
            let Some(written) = written else { continue };
            let actual = self.codec.isa.place(&self.instruction, operand, self.codec.wave);
            self.same(operand, written, actual).map_err(|problem| problem.at(self.span_of(operand.field)))?;
            if operand.bits == 16 && self.opcode.has(Trait::True16) && matches!(written.place, Place::Vector(_)) {
                *(if written.half.is_some() { &mut halves.0 } else { &mut halves.1 }) = true;
            }
            if halves == (true, true) {
                let problem = Problem::Expected("`.l` or `.h` on every 16-bit VGPR, or on none");
                return Err(problem.at(self.span_of(operand.field)));
            }
        }
        if halves.1 && self.listed_op_sel && self.opcode.has(Trait::HalvesOnly) {
            return Err(
                Problem::Expected("`.l` or `.h` on the registers in place of this").at(self.span_of(Field::OpSel))
            );
        }
        self.compare_address()
    }

    fn same(&self, operand: &Operand, written: Location, actual: Location) -> Result<(), Problem> {
        let any_width = matches!(written.place, Place::Null | Place::Special(_));
        if operand.class == Class::Returned && (written.dwords == 0) != (actual.dwords == 0) {
            Err(Problem::Illegal(Rule::ReturnBit))
        } else if written.dwords != actual.dwords && !(any_width && actual.dwords > 0) {
            Err(Problem::Width(actual.dwords))
        } else if written.place != actual.place {
            Err(Problem::Illegal(match (written.place, actual.place) {
                (Place::Vector(_), Place::Vector(_)) if self.opcode.has(Trait::True16) => Rule::HalfRange,
                (Place::Vector(_), Place::Acc(_)) | (Place::Acc(_), Place::Vector(_)) => Rule::MixedFiles,
                _ => Rule::Class(operand.class),
            }))
        } else if written.half.is_some_and(|half| actual.half.unwrap_or(Half::Lo) != half) {
            Err(Problem::Expected("a half that agrees with `op_sel`"))
        } else {
            Ok(())
        }
    }

    /// Makes one instruction of the halves of a dual-issue pair.
    pub(super) fn join(mut self, y: Draft<'c, 't>) -> Result<Self, AsmError> {
        let (x_result, y_result) = (self.instruction.get(Field::Dst), y.instruction.get(Field::Dst));
        let has_parity = self.opcode.format == Format::Vopd;
        if has_parity && (x_result ^ y_result) & 1 == 0 {
            return Err(y.blame(Illegal::at(Field::Dst, Rule::DualParity)));
        }
        for [field, renamed] in Field::OF_HALVES {
            self.note_span(renamed, y.span_of(field));
        }
        self.cursor = y.cursor;
        if self.literal.zip(y.literal).is_some_and(|(a, b)| a != b || self.linked != y.linked) {
            return Err(y.blame(Illegal::at(Field::Literal, Rule::OneLiteral)));
        }
        self.linked = self.linked.or(y.linked);
        let (literal, variant) = self.literal.or(y.literal).unwrap_or((0, Variant::Plain));
        let pair = self.codec.isa.pair(self.instruction.opcode(), y.instruction.opcode(), variant);
        let mut pair = pair.ok_or_else(|| self.blame(Illegal::whole(Rule::DualOpcode)))?;
        for [field, other] in Field::OF_HALVES {
            pair.set(field, self.instruction.get(field));
            pair.set(other, y.instruction.get(field));
        }
        pair.set(Field::DstY, y_result & !u32::from(has_parity));
        pair.set_literal(literal);
        self.instruction = pair;
        Ok(self)
    }
}
