//! An instruction from operands and modifiers that are given as values, with no text in between.
//!
//! The forms are tried in the same order as for a line of text, and the same [`Draft`] sets the fields.

use waveproof_semantics::isa::{
    Class, Field, Format, Half, Instruction, Location, OpcodeId, Operand, Place, Trait, ValueType, Variant,
};

use super::mnemonic::SUFFIXES;
use super::operand::Wrapping;
use super::{Draft, immediate};
use crate::syntax::{Cursor, Number};
use crate::{AsmError, Codec, Illegal, Problem, Rule, Span};

/// What is given for an operand.
#[derive(Clone, Debug, PartialEq)]
pub enum Given {
    /// Registers.
    Register(Location),
    /// An immediate, or the bits of a constant. Unlike in text, a 64-bit operand gets exactly this value.
    Integer(i64),
    /// A constant in the operand's float format.
    Float(f64),
    /// An immediate in LLVM's notation, such as `vmcnt(0)`.
    Notation(String),
    /// The runs of registers of an image's address.
    Address(Vec<Location>),
    /// Nothing.
    Off,
}

/// An operand with its input modifiers.
#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    /// The register or the number.
    pub given: Given,
    /// Whether it is negated, after `abs`.
    pub neg: bool,
    /// Whether its sign is cleared.
    pub abs: bool,
    /// Whether SDWA extends its sign.
    pub sext: bool,
}

/// Everything that makes an instruction.
#[derive(Clone, Debug)]
pub struct Parts<'a> {
    /// The opcode; the short one of twins.
    pub opcode: OpcodeId,
    /// One for each operand that the text would have.
    pub arguments: Vec<Argument>,
    /// Modifiers by their names on RDNA. A list is given as its field's bits, `mul` and `th` as the field's value,
    /// and any control of 16-lane DPP as `quad_perm`.
    pub modifiers: &'a [(&'static str, i64)],
    /// Whether a short encoding must not be used.
    pub long: bool,
    /// Whether an atomic returns the old value. It also does if registers are given for that.
    pub returning: bool,
}

/// Why the parts make no legal instruction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{problem}", .culprit.map_or(String::new(), |name| format!("{name}: ")))]
pub struct Misfit {
    /// The operand's field or the modifier, unless it is the instruction as a whole.
    pub culprit: Option<&'static str>,
    /// What is wrong.
    pub problem: Problem,
}

impl From<Illegal> for Misfit {
    fn from(illegal: Illegal) -> Self {
        Misfit { culprit: illegal.field.map(Field::name), problem: Problem::Illegal(illegal.rule) }
    }
}

/// There is no text, so a draft's spans hold fields: one more than each one's number, since 0 is the whole.
fn span_for(field: Field) -> Span {
    Span::new(field as usize + 1, field as usize + 1)
}

fn misfit(error: AsmError) -> Misfit {
    let field = error.span.start.checked_sub(1).and_then(|index| Field::ALL.get(index));
    Misfit { culprit: field.map(|field| field.name()), problem: error.problem }
}

/// The low 32 bits of a number that is in a range.
pub(crate) fn within(value: i64, min: i64, max: i64) -> Result<u32, Problem> {
    if (min..=max).contains(&value) { Ok(value as u32) } else { Err(Problem::OutOfRange { min, max }) }
}

impl Codec<'_> {
    /// The shortest legal instruction with these parts.
    pub fn compose(&self, parts: &Parts<'_>) -> Result<Instruction, Misfit> {
        let mut best = (0, Misfit { culprit: None, problem: Problem::NoSuchForm("_e64") });
        for &variant in SUFFIXES[0].variants {
            for id in [Some(parts.opcode), self.isa.opcode(parts.opcode).twin].into_iter().flatten() {
                let short = self.isa.opcode(id).format.is_short_vector();
                let Some(blank) = self.isa.instruction(id, variant).filter(|_| !(short && parts.long)) else {
                    continue;
                };
                let mut draft = Draft::new(self, blank, Cursor::new("", 0), 0);
                match draft.fill(parts) {
                    Ok(()) => return Ok(self.check(&draft.instruction).map(|()| draft.instruction)?),
                    Err(error) => {
                        // VOP3 allows the most, so its complaint is the one that no other form would avoid.
                        let progress = 1 + 2 * draft.progress() + usize::from(!short);
                        if progress > best.0 {
                            best = (progress, error);
                        }
                    }
                }
            }
        }
        Err(best.1)
    }

    /// The dual-issue pair with these halves.
    pub fn compose_pair(&self, first: &Parts<'_>, second: &Parts<'_>) -> Result<Instruction, Misfit> {
        let as_opcodes = |ids: [OpcodeId; 2]| {
            let [x, y] = [(first, ids[0]), (second, ids[1])].map(|(parts, id)| {
                let blank = self.isa.half(id).ok_or(Illegal::whole(Rule::DualOpcode))?;
                let mut draft = Draft::new(self, blank, Cursor::new("", 0), 0);
                draft.fill(parts).map(|()| draft)
            });
            let (x, y) = (x?, y?);
            let pair = x.join(y).map_err(|error| match error.problem {
                Problem::Illegal(Rule::DualParity) => Illegal::at(Field::DstY, Rule::DualParity).into(),
                _ => misfit(error),
            })?;
            Ok(self.check(&pair.instruction).map(|()| pair.instruction)?)
        };
        let mut outcome = Err(Illegal::whole(Rule::DualOpcode).into());
        for ids in self.dual_forms([first.opcode, second.opcode]) {
            outcome = outcome.or_else(|_: Misfit| as_opcodes(ids));
        }
        outcome
    }
}

impl<'t> Draft<'_, 't> {
    fn fill(&mut self, parts: &'t Parts<'_>) -> Result<(), Misfit> {
        // The modifiers go first, since they tell which variant is meant and so whose complaint to report.
        let mut accepted = 0;
        let outcome = self.given_modifiers(parts.modifiers, &mut accepted);
        self.steps += accepted;
        outcome?;
        let (opcode, mut arguments, mut returning) = (self.opcode, parts.arguments.iter(), parts.returning);
        for (index, operand) in opcode.operands.iter().enumerate().filter(|(_, operand)| !operand.class.is_hidden()) {
            let blame = |problem| Misfit { culprit: Some(operand.field.name()), problem };
            let argument = arguments.next().ok_or_else(|| blame(Problem::TooFewOperands))?;
            let operand = &crate::legality::in_variant(operand, self.instruction.variant());
            self.written[index] = self.argument(operand, argument, parts).map_err(blame)?;
            returning |= operand.class == Class::Returned && argument.given != Given::Off;
            self.note_span(operand.field, span_for(operand.field));
            self.steps += 1;
        }
        if arguments.next().is_some() || (returning && !opcode.has(Trait::Atomic)) {
            return Err(Misfit { culprit: returning.then_some("returning"), problem: Problem::Unexpected });
        } else if returning {
            self.set_bits(if opcode.takes(Field::Th) { Field::Th } else { Field::Glc }, 1, 1);
        }
        self.complete().map_err(misfit)
    }

    /// Like reading an operand.
    fn argument(
        &mut self,
        operand: &Operand,
        argument: &'t Argument,
        parts: &Parts<'_>,
    ) -> Result<Option<Location>, Problem> {
        let has = |name| parts.modifiers.iter().any(|(other, _)| *other == name);
        let wrapping = Wrapping::new(argument.neg, argument.abs, argument.sext);
        let immediate = operand.class.is_immediate() && operand.class != Class::Constant;
        let constant = operand.field == Field::Literal || self.codec.allows(operand, Place::Inline(0));
        match (&argument.given, operand.class) {
            (Given::Notation(text), _) if immediate => {
                self.cursor = Cursor::new(text, 0);
                immediate::parse_immediate(self, operand).map_err(|error| error.problem)?;
                if !std::mem::replace(&mut self.cursor, Cursor::new("", 0)).at_end() {
                    return Err(Problem::Unexpected);
                }
            }
            (Given::Integer(_), Class::SmemOffset) if has("offset") => return Err(Problem::Repeated),
            (&Given::Integer(offset), Class::SmemOffset) => {
                self.without_smem_register();
                self.put_offset(offset)?;
            }
            (&Given::Integer(offset), Class::SignedHex) => self.put_offset(offset)?,
            (&Given::Integer(value), _) if immediate => {
                let (min, max) = immediate::immediate_range(self, operand);
                self.set(operand.field, within(value, min, max.into())? & if min < 0 { max } else { !0 });
            }
            (&Given::Integer(value), _) if constant => self.exact(operand, Number::Integer(value), wrapping)?,
            (&Given::Float(value), _) if constant => self.exact(operand, Number::Float(value), wrapping)?,
            (Given::Address(runs), Class::ImageAddress) => self.given_address(runs)?,
            (&Given::Register(run), Class::ImageAddress) => self.given_address(&[run])?,
            (&Given::Register(mut register), class) if !class.is_immediate() => {
                let halved = operand.bits == 16 && self.opcode.has(Trait::True16) && !has("op_sel");
                if halved && matches!(register.place, Place::Vector(_)) {
                    register.half.get_or_insert(Half::Lo);
                }
                self.wrap(operand, wrapping)?;
                self.put(operand, register)?;
                if class == Class::SmemOffset {
                    self.with_smem_register(has("offset"));
                }
                return Ok(Some(register));
            }
            (Given::Off, _) if self.opcode.format > Format::Ds => return Ok(Some(self.off(operand))),
            (_, class) => return Err(Problem::Illegal(Rule::Class(class))),
        }
        Ok(None)
    }

    /// A literal has 32 bits. Where text would give a 64-bit operand another value than was written, this refuses.
    fn exact(&mut self, operand: &Operand, number: Number, wrapping: Wrapping) -> Result<(), Problem> {
        let number = match (number, operand.ty) {
            (Number::Integer(bits), ValueType::F64) => Number::Float(f64::from_bits(bits as u64)),
            _ => number,
        };
        let fits = match (number, operand.ty) {
            (Number::Float(value), ValueType::F64) => value.to_bits() as u32 == 0,
            (Number::Integer(value), ValueType::I64) => i32::try_from(value).is_ok(),
            (Number::Integer(value), ValueType::B64 | ValueType::U64) => u32::try_from(value).is_ok(),
            _ => true,
        };
        let is_literal = self.put_constant(operand, number, wrapping, (None, false))?;
        let is_long = self.literal.is_some_and(|(_, variant)| variant == Variant::LongLiteral);
        if is_literal && !fits && !is_long { Err(Problem::Unrepresentable("a 32-bit literal")) } else { Ok(()) }
    }

    fn given_address(&mut self, runs: &[Location]) -> Result<(), Problem> {
        let placed = |(index, run): (usize, &Location)| match run.place {
            Place::Vector(first) => self.put_address(index, first),
            _ => false,
        };
        if runs.is_empty() || !runs.iter().enumerate().all(placed) {
            return Err(Problem::Illegal(Rule::ImageAddress));
        }
        self.address = runs.to_vec();
        Ok(())
    }
}
