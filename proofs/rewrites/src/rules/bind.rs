//! Makes the expressions of a line into symbolic parts of its instruction.
//!
//! The assembler takes only numbers. So a number stands in for each expression, and the field in which that number ends
//! up is the one that becomes symbolic.

use waveproof_encoding::{Codec, codec};
use waveproof_semantics::ir::{Graph, Op, Value, mask};
use waveproof_semantics::isa::{Class, Field, Instruction, Trait};
use waveproof_semantics::lift::{Symbolic, is_constant_code};

use super::constants::{Constants, wrong};
use super::line::{Modifier, Parts};
use super::operand::Form;
use super::placeholders::visible_operands;
use super::spelling::has_suffix;
use super::term::Term;
use waveproof_prover::{Comparison, Error};

/// The modifiers whose bits an opcode lists.
const LISTED: [Field; 7] =
    [Field::Neg, Field::NegHi, Field::Abs, Field::OpSel, Field::OpSelHi, Field::Clamp, Field::Omod];

/// Why a line gave no instruction.
pub(super) enum Failure {
    /// The target does not have it.
    Unassembled(String),
    Wrong(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure::Wrong(error)
    }
}

/// An operand that is an expression.
struct OperandHole {
    /// Which instruction of a dual-issue pair has it, and which of that one's operands it is.
    half: usize,
    position: usize,
    form: Form,
    value: Value,
    written: Term,
}

/// A field that an expression fills.
struct FieldHole {
    field: Field,
    value: Value,
    /// The modifier or the operand, for messages.
    written: String,
}

/// What binding a rule's lines has taken for granted.
#[derive(Default)]
pub(super) struct Binder {
    /// What has been assumed so that the constants fit their fields, in words.
    pub(super) provisos: Vec<String>,
    /// The instructions of the current side that have no room for a literal in each of their constants, in words.
    pub(super) crowded: Vec<String>,
}

impl Binder {
    /// Puts stand-ins in the place of a line's expressions, and gives the symbolic parts of the instruction that it
    /// then assembles to.
    pub(super) fn bind(
        &mut self,
        constants: &mut Constants,
        comparison: &mut Comparison,
        parts: &mut Parts,
    ) -> Result<Vec<Symbolic>, Failure> {
        let codec = codec(comparison.target);
        let (operands, mut fields) = take_holes(constants, comparison, parts)?;
        if operands.is_empty() && fields.is_empty() {
            return Ok(Vec::new());
        }
        let instruction = assemble_with_fields(codec, parts, &fields)?;
        self.crowded.extend(crowding(comparison, parts, &operands));
        let mut symbolic = Vec::new();
        for hole @ &OperandHole { form, value, ref written, .. } in &operands {
            let is_only_literal = operands.iter().all(|other| other.form != Form::Literal || other.value == value);
            match (form, field_of(codec, parts, &instruction, hole)) {
                (Form::Literal, _) if is_only_literal => symbolic.push(Symbolic::Field(Field::Literal, value)),
                (Form::Code, Some(field)) if field.source_index().is_some() => {
                    let g = &mut comparison.graph;
                    let (is_code, is_literal) = (is_constant_code(g, value), g.with(Op::Eq, value, 255));
                    let is_inline = g.not(is_literal);
                    let holds = g.and(is_code, is_inline);
                    self.require(comparison, format!("`{written}` is an inline constant"), holds)?;
                    symbolic.push(Symbolic::Field(field, value));
                }
                (Form::Value, Some(field))
                    if field.source_index().is_some() || matches!(field, Field::Src0Y | Field::Literal) =>
                {
                    let operand = codec.isa().opcode(instruction.opcode()).operand(field);
                    let is_narrow = operand.is_some_and(|operand| operand.bits == 16);
                    let value = if is_narrow { comparison.graph.zext(value, 16) } else { value };
                    symbolic.push(Symbolic::Constant(field, value));
                }
                (Form::Value, Some(field @ (Field::Simm16 | Field::Offset))) => {
                    fields.push(FieldHole { field, value, written: written.to_string() })
                }
                _ => {
                    let message = format!("`{written}` cannot be symbolic here; list its values with `each`");
                    return Err(Failure::Unassembled(message));
                }
            }
        }
        for FieldHole { field, value, written } in fields {
            let g = &mut comparison.graph;
            let (fits, parts) = field_parts(g, codec, &instruction, field, value);
            let low = g.zext(value, 32);
            let back = g.sext(low, g.width(value));
            let is_whole = g.eq(back, value);
            let fits = g.and(fits, is_whole);
            self.require(comparison, format!("`{written}` can be encoded"), fits)?;
            symbolic.extend(parts);
        }
        Ok(symbolic)
    }

    /// Narrows the proof to the constants that meet a condition, which the rule's text does not state.
    fn require(&mut self, comparison: &mut Comparison, text: String, condition: Value) -> Result<(), Error> {
        if comparison.graph.as_const(condition) != Some(1) {
            comparison.assume_value(&text, condition)?;
            self.provisos.push(text);
        }
        Ok(())
    }
}

/// Evaluates the expressions of a line, and leaves stand-ins in their place.
fn take_holes(
    constants: &mut Constants,
    comparison: &mut Comparison,
    parts: &mut Parts,
) -> Result<(Vec<OperandHole>, Vec<FieldHole>), Error> {
    let (mut operands, mut fields) = (Vec::new(), Vec::new());
    for (half, written) in parts.halves.iter_mut().enumerate() {
        let visible = visible_operands(codec(comparison.target), written);
        for (position, (term, operand)) in written.operands.iter_mut().zip(visible).enumerate() {
            if operand.class < Class::Label && constants.is_expression(term) {
                let (form, value) = constants.operand(comparison, term, operand)?;
                let stand_in = Term::number(if form == Form::Literal { "0x1234" } else { "4" });
                operands.push(OperandHole { half, position, form, value, written: std::mem::replace(term, stand_in) });
            }
        }
        for modifier in &mut written.modifiers {
            let Modifier::Setting { name, value } = &*modifier else { continue };
            if !constants.is_expression(value) {
                continue;
            }
            let field = Field::from_name(if name == "neg_lo" { "neg" } else { name })
                .filter(|field| field.source_index().is_none() && *field > Field::Simm16)
                .ok_or_else(|| wrong(modifier, format!("`{name}` is no modifier that can take an expression")))?;
            let value = constants.integer(comparison, value)?;
            fields.push(FieldHole { field, value, written: modifier.to_string() });
            // Only DPP needs a stand-in, which selects its encoding.
            *modifier = Modifier::parse(match field {
                Field::DppCtrl => "quad_perm:[0,1,2,3]",
                Field::LaneSel => "dpp8:[0,1,2,3,4,5,6,7]",
                _ => "",
            });
        }
    }
    Ok((operands, fields))
}

fn assemble(codec: &Codec<'_>, parts: &Parts) -> Result<Instruction, Failure> {
    codec.parse(&parts.instruction()).map_err(|error| Failure::Unassembled(error.to_string()))
}

/// Assembles a line so that it has these fields. If only the long encoding does, the mnemonic gets its suffix.
fn assemble_with_fields(codec: &Codec<'_>, parts: &mut Parts, holes: &[FieldHole]) -> Result<Instruction, Failure> {
    let lacks = |instruction: &Instruction| {
        holes.iter().map(|it| it.field).find(|&field| !has_field(codec, instruction, field))
    };
    let mut instruction = assemble(codec, parts)?;
    if lacks(&instruction).is_some() && !has_suffix(&parts.halves[0].mnemonic) {
        parts.halves[0].mnemonic += "_e64";
        instruction = assemble(codec, parts)?;
    }
    match lacks(&instruction) {
        Some(field) => Err(Failure::Unassembled(format!("the instruction has no `{field}` on this target"))),
        None => Ok(instruction),
    }
}

/// What a proof takes for granted if the line has no room for a literal in each of its constants.
fn crowding(comparison: &Comparison, parts: &Parts, holes: &[OperandHole]) -> Option<String> {
    let is_free = |hole: &&OperandHole| hole.form == Form::Value && comparison.graph.as_const(hole.value).is_none();
    let (free, mut widest) = (Vec::from_iter(holes.iter().filter(is_free)), parts.clone());
    for hole in &free {
        // No inline constant is as large as 100, and equal values can share a literal.
        let number = free.iter().position(|other| other.value == hole.value).unwrap_or(0);
        widest.halves[hole.half].operands[hole.position] = Term::number(100 + number);
    }
    assemble(codec(comparison.target), &widest).is_err().then(|| {
        let names = Vec::from_iter(free.iter().map(|hole| format!("`{}`", hole.written))).join(" and ");
        format!("`{}` can encode {names}", parts.halves[0].mnemonic)
    })
}

/// The field that holds an operand, which is the one that changes with it.
fn field_of(codec: &Codec<'_>, parts: &Parts, instruction: &Instruction, hole: &OperandHole) -> Option<Field> {
    let mut other = parts.clone();
    other.halves[hole.half].operands[hole.position] = Term::number(8);
    let other = assemble(codec, &other).ok()?;
    instruction.fields().find(|&(field, bits)| other.get(field) != bits).map(|(field, _)| field)
}

/// Whether `offset` stands for both of a data share instruction's offset fields.
fn is_split(codec: &Codec<'_>, instruction: &Instruction, field: Field) -> bool {
    field == Field::Offset
        && instruction.field(Field::Offset1).is_some()
        && !codec.isa().opcode(instruction.opcode()).has(Trait::TwoOffsets)
}

fn has_field(codec: &Codec<'_>, instruction: &Instruction, field: Field) -> bool {
    let listed = !LISTED.contains(&field) || codec.isa().opcode(instruction.opcode()).takes(field);
    instruction.field(field).is_some() && listed || is_split(codec, instruction, field)
}

/// The condition under which the assembler would take a value for a field, and what the field then holds.
fn field_parts(
    g: &mut Graph,
    codec: &Codec<'_>,
    instruction: &Instruction,
    field: Field,
    value: Value,
) -> (Value, Vec<Symbolic>) {
    let value = g.zext(value, 32);
    let mut within = |first: u128, count: u128| {
        let moved = g.with(Op::Sub, value, first);
        g.with(Op::Ult, moved, count)
    };
    if is_split(codec, instruction, field) {
        let fits = within(0, 1 << 16);
        return (
            fits,
            [(Field::Offset0, 0), (Field::Offset1, 8)]
                .map(|(field, low)| Symbolic::Field(field, g.extract(value, low, 8)))
                .to_vec(),
        );
    }
    let encodes = |bits: u32| {
        let mut other = *instruction;
        other.set(field, bits) && codec.isa().encode_words(&other).is_ok()
    };
    let room = (0..32).map(|bit| 1 << bit).filter(|&bit| encodes(bit)).sum::<u32>();
    let fits = match field {
        Field::Simm16 => within((1u128 << 15).wrapping_neg(), 3 << 15),
        Field::Offset => {
            let (bits, signed) = codec.isa().offset_range(instruction);
            within((u128::from(signed) << (bits - 1)).wrapping_neg(), 1 << bits)
        }
        _ => {
            let listed = if LISTED.contains(&field) {
                codec.isa().opcode(instruction.opcode()).modifier_mask(field)
            } else {
                !0
            };
            let stray = g.with(Op::And, value, !u128::from(room & listed) & mask(32));
            g.with(Op::Eq, stray, 0)
        }
    };
    (fits, vec![Symbolic::Field(field, g.with(Op::And, value, room.into()))])
}
