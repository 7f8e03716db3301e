//! Symbolic constants, expressions over them, and the operands and modifiers that hold those.

use std::collections::BTreeMap;

use waveproof_encoding::Codec;
use waveproof_pseudocode::Typed;
use waveproof_semantics::WaveSize;
use waveproof_semantics::ir::{FloatFormat, Graph, Op, Type, Value, mask};
use waveproof_semantics::isa::{Class, Field, Instruction, Operand, Trait, ValueType};
use waveproof_semantics::lift::{Symbolic, is_constant_code};

use super::line::{Parts, replace_words, words};
use super::operand::{self, Modifiers, argument};
use super::placeholders::visible_operands;
use super::spelling::has_suffix;
use waveproof_prover::inline_constants;
use waveproof_prover::{Comparison, Error, names};

/// Functions of the expression language that the assembler lacks.
const FUNCTIONS: [&str; 5] = ["ctz", "clz", "popcount", "log2", "reverse"];
/// The modifiers whose bits an opcode lists.
const LISTED: [Field; 7] =
    [Field::Neg, Field::NegHi, Field::Abs, Field::OpSel, Field::OpSelHi, Field::Clamp, Field::Omod];
const MAX_NESTING: usize = 16;

/// Whether a name is a constant without being declared: a capital letter, and perhaps digits.
pub(super) fn is_implicit(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_uppercase()) && word[1..].bytes().all(|byte| byte.is_ascii_digit())
}

/// How an operand gives its constant.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// The bits that the operand reads, however they are encoded.
    Value,
    /// `lit(x)`: the dword after the instruction.
    Literal,
    /// `inline(x)`: the code of an inline constant.
    Code,
}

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

#[derive(Default)]
pub(super) struct Constants {
    values: BTreeMap<String, Typed>,
    /// What has been assumed so that the constants fit their fields, in words.
    pub(super) provisos: Vec<String>,
    /// The instructions of the current side that have no room for a literal in each of their constants, in words.
    pub(super) crowded: Vec<String>,
}

impl Constants {
    /// Makes a variable, unless the name is taken.
    pub(super) fn declare(&mut self, comparison: &mut Comparison, name: &str, width: u32) -> bool {
        let value = comparison.graph.var(Type::bits(width), false);
        comparison.variables.push((name.to_owned(), value));
        self.define(name, value.into())
    }

    pub(super) fn define(&mut self, name: &str, value: Typed) -> bool {
        self.values.insert(name.to_owned(), value).is_none()
    }

    fn is_expression(&self, text: &str) -> bool {
        words(text)
            .into_iter()
            .map(|word| &text[word])
            .any(|word| is_implicit(word) || self.values.contains_key(word) || FUNCTIONS.contains(&word))
    }

    pub(super) fn evaluate(&mut self, comparison: &mut Comparison, text: &str) -> Result<Typed, Error> {
        self.evaluate_nested(comparison, text, 32, 0)
    }

    fn evaluate_nested(
        &mut self,
        comparison: &mut Comparison,
        text: &str,
        width: u32,
        depth: usize,
    ) -> Result<Typed, Error> {
        let text = replace_words(text, |word, rest| {
            if is_implicit(word) && !self.values.contains_key(word) {
                self.declare(comparison, word, 32);
            }
            let mut open = 0;
            let close = rest.find(|c| {
                open += i32::from(c == '(') - i32::from(c == ')');
                open == 0
            });
            let Some(close) = close.filter(|_| word == "is_inline" && rest.starts_with('(') && depth < MAX_NESTING)
            else {
                return Ok(None);
            };
            let argument = self.evaluate_nested(comparison, &rest[1..close], 32, depth + 1)?;
            let name = format!("is_inline_{}", self.values.len());
            self.define(&name, is_inline(&mut comparison.graph, argument.value).into());
            Ok::<_, Error>(Some((name, close + 1)))
        })?;
        let (state, own) = (comparison.initial_state(), |_: &mut Graph, name: &str| self.values.get(name).copied());
        names::typed_expression(&text, &mut comparison.graph, (comparison.target, &state), &own, width)
    }

    /// A constant of an instruction, which cannot depend on registers.
    fn constant(&mut self, comparison: &mut Comparison, text: &str, width: u32) -> Result<Typed, Error> {
        let typed = self.evaluate_nested(comparison, text, width, 0)?;
        let (graph, nodes) = (&comparison.graph, comparison.graph.reachable([typed.value]));
        if nodes.into_iter().any(|value| matches!(graph.node(value).op, Op::Input(_) | Op::LaneId)) {
            return Err(wrong(text, "a constant cannot depend on a register".into()));
        }
        Ok(typed)
    }

    /// The constant for a field, or for the code of an inline constant.
    fn integer(&mut self, comparison: &mut Comparison, text: &str) -> Result<Value, Error> {
        let typed = self.constant(comparison, text, 32)?;
        operand::integer_bits(&mut comparison.graph, typed, 32).map_err(|message| wrong(text, message))
    }

    /// How an operand gives its constant, and that constant.
    fn operand(&mut self, comparison: &mut Comparison, text: &str, operand: &Operand) -> Result<(Form, Value), Error> {
        if let Some(code) = argument(text, "inline") {
            return Ok((Form::Code, self.integer(comparison, code)?));
        }
        let is_narrow_mask = operand.ty == ValueType::Mask && comparison.target.wave() == WaveSize::W32;
        let (form, (modifiers, inner), width) = match argument(text, "lit") {
            Some(inner) => (Form::Literal, (Modifiers::default(), inner), 32),
            None if is_narrow_mask => (Form::Value, Modifiers::split(text, false), 32),
            None => (Form::Value, Modifiers::split(text, operand.ty.is_float()), operand.ty.bits().into()),
        };
        let (typed, g) = (self.constant(comparison, inner, width)?, &mut comparison.graph);
        let bits = match g.ty(typed.value).float() {
            // The literal of a double is its high half.
            Some(FloatFormat::F64) if form == Form::Literal && operand.ty == ValueType::F64 => {
                let bits = g.to_bits(typed.value);
                Ok(g.extract(bits, 32, 32))
            }
            Some(FloatFormat::F32) if form == Form::Literal => Ok(g.to_bits(typed.value)),
            _ => operand::bits(g, typed, operand.ty, width),
        };
        let bits = bits.and_then(|bits| modifiers.apply(g, bits, operand.ty));
        Ok((form, bits.map_err(|message| wrong(text, message))?))
    }

    /// Narrows the proof to the constants that meet a condition, which the rule's text does not state.
    fn require(&mut self, comparison: &mut Comparison, text: String, condition: Value) -> Result<(), Error> {
        if comparison.graph.as_const(condition) != Some(1) {
            comparison.assume_value(&text, condition)?;
            self.provisos.push(text);
        }
        Ok(())
    }

    /// Puts stand-ins in the place of a line's expressions, and gives the symbolic parts of the instruction that it
    /// then assembles to.
    pub(super) fn bind(
        &mut self,
        comparison: &mut Comparison,
        codec: &Codec<'_>,
        parts: &mut Parts,
    ) -> Result<Vec<Symbolic>, Failure> {
        let (mut operands, mut fields) = (Vec::new(), Vec::new());
        for (half, written) in parts.halves.iter_mut().enumerate() {
            let visible = visible_operands(codec, written);
            for (position, text) in written.operands.iter_mut().enumerate() {
                let operand = visible.get(position).filter(|it| it.class < Class::Label && self.is_expression(text));
                let Some(operand) = operand else { continue };
                let (form, value) = self.operand(comparison, text, operand)?;
                operands.push((half, position, form, value, text.clone()));
                *text = if form == Form::Literal { "0x1234" } else { "4" }.into();
            }
            for text in &mut written.modifiers {
                let named = text.split_once(':').filter(|(_, value)| self.is_expression(value));
                let Some((name, value)) = named else { continue };
                let field = Field::from_name(if name == "neg_lo" { "neg" } else { name })
                    .filter(|field| field.source_index().is_none() && *field > Field::Simm16);
                let message = format!("`{name}` is no modifier that can take an expression");
                let field = field.ok_or_else(|| wrong(text, message))?;
                fields.push((field, self.integer(comparison, value)?, text.clone()));
                *text = match field {
                    Field::DppCtrl => "quad_perm:[0,1,2,3]",
                    Field::LaneSel => "dpp8:[0,1,2,3,4,5,6,7]",
                    _ => "",
                }
                .into();
            }
        }
        if operands.is_empty() && fields.is_empty() {
            return Ok(Vec::new());
        }
        let assemble =
            |parts: &Parts| codec.parse(&parts.instruction()).map_err(|error| Failure::Unassembled(error.to_string()));
        let mut instruction = assemble(parts)?;
        let lacks = |instruction: &Instruction| {
            fields.iter().map(|&(field, ..)| field).find(|&field| !has_field(codec, instruction, field))
        };
        if lacks(&instruction).is_some() && !has_suffix(&parts.halves[0].mnemonic) {
            parts.halves[0].mnemonic += "_e64";
            instruction = assemble(parts)?;
        }
        if let Some(field) = lacks(&instruction) {
            return Err(Failure::Unassembled(format!("the instruction has no `{field}` on this target")));
        }
        let mut free: Vec<_> = operands.iter().filter(|it| it.2 == Form::Value).collect();
        free.retain(|it| comparison.graph.as_const(it.3).is_none());
        let mut widest = parts.clone();
        for (half, position, _, value, _) in &free {
            let number = free.iter().position(|other| other.3 == *value).unwrap_or(0);
            widest.halves[*half].operands[*position] = format!("{}", 100 + number);
        }
        if assemble(&widest).is_err() {
            let names = Vec::from_iter(free.iter().map(|it| format!("`{}`", it.4))).join(" and ");
            self.crowded.push(format!("`{}` can encode {names}", parts.halves[0].mnemonic));
        }
        let mut symbolic = Vec::new();
        let literals: Vec<Value> =
            operands.iter().filter(|operand| operand.2 == Form::Literal).map(|operand| operand.3).collect();
        for (half, position, form, value, text) in operands {
            // The field that holds an operand is the one that changes with it.
            let mut other = parts.clone();
            other.halves[half].operands[position] = "8".into();
            let changed = assemble(&other)
                .ok()
                .and_then(|other| instruction.fields().find(|&(field, bits)| other.get(field) != bits));
            match (form, changed.map(|(field, _)| field)) {
                (Form::Literal, _) if literals.iter().all(|&literal| literal == value) => {
                    symbolic.push(Symbolic::Field(Field::Literal, value))
                }
                (Form::Code, Some(field)) if field.source_index().is_some() => {
                    let g = &mut comparison.graph;
                    let (is_code, is_literal) = (is_constant_code(g, value), g.with(Op::Eq, value, 255));
                    let is_inline = g.not(is_literal);
                    let holds = g.and(is_code, is_inline);
                    self.require(comparison, format!("`{text}` is an inline constant"), holds)?;
                    symbolic.push(Symbolic::Field(field, value));
                }
                (Form::Value, Some(field))
                    if field.source_index().is_some() || matches!(field, Field::Src0Y | Field::Literal) =>
                {
                    let is_narrow = codec
                        .isa()
                        .opcode(instruction.opcode())
                        .operand(field)
                        .is_some_and(|operand| operand.bits == 16);
                    symbolic.push(Symbolic::Constant(
                        field,
                        if is_narrow { comparison.graph.zext(value, 16) } else { value },
                    ));
                }
                (Form::Value, Some(field @ (Field::Simm16 | Field::Offset))) => fields.push((field, value, text)),
                _ => {
                    return Err(Failure::Unassembled(format!(
                        "`{text}` cannot be symbolic here; list its values with `each`"
                    )));
                }
            }
        }
        for (field, value, text) in fields {
            let (fits, parts) = field_parts(&mut comparison.graph, codec, &instruction, field, value);
            let g = &mut comparison.graph;
            let low = g.zext(value, 32);
            let back = g.sext(low, g.width(value));
            let is_whole = g.eq(back, value);
            let fits = g.and(fits, is_whole);
            self.require(comparison, format!("`{text}` can be encoded"), fits)?;
            symbolic.extend(parts);
        }
        Ok(symbolic)
    }
}

fn wrong(text: &str, message: String) -> Error {
    Error::Expression { text: text.to_owned(), column: 1, message }
}

fn is_inline(g: &mut Graph, value: Value) -> Value {
    let value = g.to_bits(value);
    let ty = match g.width(value) {
        ..=16 => ValueType::F16,
        17..=32 => ValueType::B32,
        _ => ValueType::B64,
    };
    let value = g.zext(value, ty.bits().into());
    let moved = g.with(Op::Add, value, 16);
    inline_constants(ty).filter(|&(code, _)| code >= 240).fold(g.with(Op::Ult, moved, 81), |any, (_, bits)| {
        let same = g.with(Op::Eq, value, bits);
        g.or(any, same)
    })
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
