//! Reads source operands and applies their modifiers.

use super::constants::{constant_operand, is_float_code};
use super::pieces::{Pieces, pick};
use super::{Lifter, Result, Symbolic};
use crate::definition::Flag;
use crate::ir::{FloatFormat, HwReg, Op, Reg, Type, Value};
use crate::isa::{Field, Format, Half, LITERAL_CODE, Operand, Place, Trait, ValueType, Variant};
use crate::{Doubt, Feature};

/// The float format whose sign `neg` and `abs` act on.
pub(super) fn float_format(ty: ValueType) -> FloatFormat {
    match (ty.element(), ty.element().bits()) {
        (ValueType::Bf16, _) => FloatFormat::Bf16,
        (_, 16) => FloatFormat::F16,
        (_, 64) => FloatFormat::F64,
        _ => FloatFormat::F32,
    }
}

impl Lifter<'_> {
    /// A source as the definition sees it. With `whole`, it is the registers after DPP and nothing else.
    pub(super) fn source(&mut self, field: Field, whole: bool) -> Result<Pieces> {
        if let Some(known) = self.sources.get(&field).filter(|_| !whole) {
            return Ok(known.clone());
        }
        // An operand that only some forms of an instruction have, such as a scalar base, reads as 0 in the others.
        if !self.is_alu() && self.opcode.operand(field).is_none() {
            return Ok(Pieces::default());
        }
        let operand = self.operand(field)?;
        let permuted = field == if self.flag(Flag::DppOnSecond) { Field::Src1 } else { Field::Src0 };
        let mut dwords = self.raw(operand)?;
        if operand.ty == ValueType::PkF32 && self.arch.has(Feature::ScalarPairsRepeat) && !self.is_in_vgprs(operand) {
            dwords = vec![dwords[0]; dwords.len()];
        }
        let lane_local = |dword| {
            let dword = if permuted { self.permute(dword) } else { dword };
            // Only enabled lanes keep a result, so a selection on EXEC can be looked through, but not before DPP.
            if operand.ty == ValueType::Mask { dword } else { self.g.assuming(self.active, dword) }
        };
        let mut pieces = Pieces(dwords.into_iter().map(lane_local).collect());
        if field == Field::Data1 && self.opcode.has(Trait::TwoOffsets) {
            pieces = self.second_data(pieces)?;
        }
        if whole {
            return Ok(pieces);
        }
        if let Some(index) = field.source_index().filter(|_| self.has_source_modifiers(operand)) {
            pieces = self.modified(operand, index, pieces);
        }
        self.sources.insert(field, pieces.clone());
        Ok(pieces)
    }

    /// What an LDS access stores at its second address. If that is also the first, the first data may win.
    fn second_data(&mut self, own: Pieces) -> Result<Pieces> {
        let [first, second] = [Field::Offset0, Field::Offset1].map(|field| self.field(field));
        let [first, second] = [first, second].map(|offset| self.g.extract(offset, 0, 8));
        let mut yields = self.g.eq(first, second);
        if !self.arch.has(Feature::EqualOffsetsUseFirst) {
            yields = self.when(yields, yields, |l| l.doubt(Doubt::EqualOffsets));
        }
        let first = self.source(Field::Data0, false)?;
        Ok(Pieces::select(self.g, yields, &first, &own))
    }

    fn is_in_vgprs(&self, operand: &Operand) -> bool {
        let is_constant = |part: &Symbolic| matches!(*part, Symbolic::Field(it, _) | Symbolic::Constant(it, _) if it == operand.field);
        self.vector_index(operand).is_some() && !self.symbolic.iter().any(is_constant)
    }

    fn has_source_modifiers(&self, operand: &Operand) -> bool {
        self.opcode.format.is_vector_alu() && !self.opcode.has(Trait::Mix) && operand.ty != ValueType::Mask
    }

    /// The operand's dwords in every lane.
    pub(super) fn raw(&mut self, operand: &Operand) -> Result<Vec<Value>> {
        self.dwords_with(operand, Self::constant)
    }

    /// Like [`Lifter::raw`], with a constant as its encoding gives it, whatever the instruction makes of that.
    pub(super) fn stored_dwords(&mut self, operand: &Operand) -> Result<Vec<Value>> {
        self.dwords_with(operand, |l, operand, code| {
            let literal = l.field(Field::Literal);
            constant_operand(l.g, operand.ty, code, literal)
        })
    }

    fn dwords_with(
        &mut self,
        operand: &Operand,
        constant: fn(&mut Self, &Operand, Value) -> Value,
    ) -> Result<Vec<Value>> {
        let location = self.locate(operand);
        self.check_extent(location)?;
        let dwords = 0..u16::from(location.dwords);
        let given = self.symbolic.iter().find_map(|part| match *part {
            Symbolic::Constant(field, value) if field == operand.field => Some(value),
            _ => None,
        });
        let symbolic_code = operand.field.source_index().and(self.symbolic_field(operand.field));
        let value = match location.place {
            _ if let Some(value) = given => self.g.zext(value, u32::from(operand.ty.bits()).max(32)),
            Place::Immediate(_) => self.field(operand.field),
            _ if let Some(code) = symbolic_code => constant(self, operand, code),
            Place::Scalar(code) => return Ok(dwords.map(|n| self.read_sgpr(code + n as u8)).collect()),
            Place::Vector(_) | Place::Acc(_) => {
                let first = self.vector_index(operand).unwrap_or_default();
                return Ok(dwords.map(|n| self.read_vgpr(first + n, operand.field)).collect());
            }
            Place::Inline(code) => {
                let code = self.g.int(32, code.into());
                constant(self, operand, code)
            }
            Place::Literal(_) => {
                let code = self.g.int(32, LITERAL_CODE.into());
                constant(self, operand, code)
            }
            Place::LongLiteral => {
                let [low, middle, top] = [Field::Literal, Field::Literal2, Field::Literal3].map(|it| self.field(it));
                let [middle, top] = [middle, top].map(|part| self.g.extract(part, 0, 16));
                let high = self.g.concat(top, middle);
                self.g.concat(high, low)
            }
            Place::Special(code) if self.semantics.isa().code_name(code) == Some("src_lds_direct") => {
                return Err(self.unsupported("a source straight from LDS is out of scope"));
            }
            Place::Special(code) => self.special(code, operand.bits),
            Place::Null | Place::Off => self.g.int(32, 0),
            Place::Reserved(code) => return Err(self.unsupported(format!("operand code {code} is reserved"))),
        };
        // A constant fills every element of a matrix.
        let period = self.g.width(value);
        Ok(dwords.map(|n| self.g.extract(value, u32::from(n) * 32 % period, 32)).collect())
    }

    fn constant(&mut self, operand: &Operand, code: Value) -> Value {
        let (code, literal) = (self.g.zext(code, 32), self.field(Field::Literal));
        let is_literal = self.g.with(Op::Eq, code, LITERAL_CODE.into());
        let inline = self.g.not(is_literal);
        if let Some(index) = operand.field.source_index().filter(|_| self.opcode.has(Trait::Mix)) {
            let [half, single] = [ValueType::F16, ValueType::F32].map(|ty| constant_operand(self.g, ty, code, literal));
            let widths = self.field(Field::OpSelHi);
            let is_half = self.g.bit(widths, index);
            let (value, is_broken) = (self.g.select(is_half, half, single), self.g.truth(self.flag(Flag::NoInline)));
            let [is_half, is_broken] = [is_half, is_broken].map(|it| self.g.and(it, inline));
            let in_doubt = self.g.and(is_half, is_broken);
            return self.undecided_if(in_doubt, Doubt::BrokenConstant, value);
        }
        let value = constant_operand(self.g, operand.ty, code, literal);
        if self.flag(Flag::NoInline) {
            return self.undecided_if(inline, Doubt::BrokenConstant, value);
        }
        if self.flag(Flag::ReplicateInline) && operand.ty.element().bits() == 16 {
            return self.when(inline, value, |l| {
                let low = l.g.extract(value, 0, 16);
                l.g.concat(low, low)
            });
        }
        if matches!(operand.ty, ValueType::PkF32 | ValueType::PkB32) {
            // Nothing says what the second dword of a float constant is in a packed 32-bit source.
            let (is_float, high) = (is_float_code(self.g, code), self.g.extract(value, 32, 32));
            let high = self.undecided_if(is_float, Doubt::PackedConstant, high);
            return self.g.insert(value, 32, high);
        }
        value
    }

    /// A read-only value for an operand of so many bits, as 64.
    fn special(&mut self, code: u8, bits: u16) -> Value {
        let name = self.semantics.isa().code_name(code).unwrap_or_default().trim_start_matches("src_");
        let value = match name.split_once('_').unwrap_or((name, "")) {
            ("scc", _) => self.before.get(self.g, Reg::Scc),
            (mask @ ("vccz" | "execz"), _) => {
                let halves = if mask == "vccz" { [Reg::VCC_LO, Reg::VCC_HI] } else { [Reg::EXEC_LO, Reg::EXEC_HI] };
                let halves = Pieces(halves.map(|reg| self.before.get(self.g, reg)).to_vec());
                let bits = halves.get(self.g, 0, Type::bits(self.g.wave().lanes()));
                self.g.with(Op::Eq, bits, 0)
            }
            (space @ ("shared" | "private"), end) => {
                let aperture = if space == "shared" { HwReg::SharedAperture } else { HwReg::PrivateAperture };
                let (high, low) =
                    (self.before.get(self.g, Reg::Hw(aperture)), self.g.int(32, if end == "base" { 0 } else { !0 }));
                self.g.concat(high, low)
            }
            ("flat", half) => {
                let [low, high] =
                    [HwReg::ScratchBase(0), HwReg::PrivateAperture].map(|it| self.before.get(self.g, Reg::Hw(it)));
                if half.ends_with("_hi") && bits <= 32 { high } else { self.g.concat(high, low) }
            }
            _ => self.g.unspecified(Type::B64, false),
        };
        self.g.zext(value, 64)
    }

    fn modified(&mut self, operand: &Operand, index: u32, mut pieces: Pieces) -> Pieces {
        let (ty, location) = (operand.ty, self.locate(operand));
        if pieces.width(self.g) > u32::from(ty.bits()).max(32) {
            // A matrix or a vector of small floats: the definition deals with any modifiers.
            return pieces;
        }
        if self.instruction.variant() == Variant::Sdwa && index < 2 {
            let dword = pieces.get(self.g, 0, Type::B32);
            pieces = Pieces(vec![self.sdwa_source(dword, index)]);
        }
        // The 8-bit and 4-bit dot products choose halves like packed instructions, except from an inline constant.
        let dot = location.dwords == 1 && index < 2 && !matches!(location.place, Place::Inline(_));
        if ty != ty.element() || self.opcode.format == Format::Vop3p && dot {
            return self.packed(ty, index, pieces);
        }
        let picks_half =
            self.instruction.field(Field::OpSel).is_some() && self.opcode.modifier_mask(Field::OpSel) >> index & 1 != 0;
        let value = match location.half {
            Some(_) if picks_half => {
                let [low, high] = [0, 16].map(|at| pieces.get(self.g, at, Type::Bits(16)));
                let op_sel = self.field(Field::OpSel);
                let is_high = self.g.bit(op_sel, index);
                self.g.select(is_high, high, low)
            }
            Some(half) => pieces.get(self.g, if half == Half::Hi { 16 } else { 0 }, Type::Bits(16)),
            None => {
                // An op_sel bit of an operand without halves is not allowed; VOP3P ignores it on an accumulator.
                let value = pieces.get(self.g, 0, Type::bits(ty.bits().into()));
                let stray = self.modifier(Field::OpSel, index, 1);
                if self.opcode.format == Format::Vop3p {
                    value
                } else {
                    self.undecided_if(stray, Doubt::StrayModifier, value)
                }
            }
        };
        if self.opcode.format == Format::Vop3p && !self.flag(Flag::PlainThird) {
            let mut stray = self.modifier(Field::NegHi, index, 1);
            let x = self.g.cast(value, Type::Float(float_format(ty)));
            let signed = if ty.is_float() {
                self.abs_and_neg(x, Field::NegHi, index)
            } else {
                self.abs_and_neg(x, Field::Abs, index)
            };
            if self.flag(Flag::NegHiIsAbs) {
                stray = self.g.truth(false);
            } else if ty.is_float() {
                stray = self.when(stray, stray, |l| l.doubt(Doubt::AddendNegHi));
            }
            let value = self.g.to_bits(signed);
            return Pieces(vec![self.undecided_if(stray, Doubt::StrayModifier, value)]);
        }
        pieces.set(self.g, 0, value);
        if index < 2 || !self.flag(Flag::PlainThird) {
            let value = self.signs_of_bits(value, ty, index);
            pieces.set(self.g, 0, value);
        }
        pieces
    }

    fn packed(&mut self, ty: ValueType, index: u32, pieces: Pieces) -> Pieces {
        let width = pieces.width(self.g) / 2;
        let [low, high] = [0, width].map(|at| pieces.get(self.g, at, Type::bits(width)));
        if self.opcode.format != Format::Vop3p {
            if self.flag(Flag::AbsNegatesHigh) {
                return Pieces(vec![
                    self.negated(low, ty, Field::Neg, index),
                    self.negated(high, ty, Field::Abs, index),
                ]);
            }
            // VOP3 and DPP have one neg and one abs bit for a source; which halves they act on is not documented.
            let (neg, abs) = (self.modifier(Field::Neg, index, 1), self.modifier(Field::Abs, index, 1));
            let either = self.g.or(neg, abs);
            let signed = Pieces([low, high].map(|half| self.signs_of_bits(half, ty, index)).to_vec());
            let known = signed.get(self.g, 0, Type::bits(2 * width));
            let doubt = self.when(either, either, |l| l.doubt(Doubt::PackedSigns));
            return Pieces(vec![self.undecided_if(doubt, Doubt::PackedSigns, known)]);
        }
        if self.reliance.fields.contains(&Field::OpSel) {
            return pieces;
        }
        let halves = [(Field::OpSel, Field::Neg), (Field::OpSelHi, Field::NegHi)].map(|(choice, neg)| {
            let choice = self.field(choice);
            let is_high = self.g.bit(choice, index);
            let half = self.g.select(is_high, high, low);
            self.negated(half, ty, neg, index)
        });
        Pieces(halves.to_vec())
    }

    /// Half of a packed source, negated if its bit of `field` is set. The manuals allow that on floats only.
    fn negated(&mut self, half: Value, ty: ValueType, field: Field, index: u32) -> Value {
        let negate = self.modifier(field, index, 1);
        if !ty.is_float() || self.g.width(half) != float_format(ty).width() {
            return self.undecided_if(negate, Doubt::StrayModifier, half);
        }
        let x = self.g.cast(half, Type::Float(float_format(ty)));
        self.when(negate, x, |l| l.g.unary(Op::FNeg, x))
    }

    /// Applies `abs` and `neg` to a value of this operand type.
    pub(super) fn signs_of_bits(&mut self, value: Value, ty: ValueType, index: u32) -> Value {
        let x = self.g.cast(value, Type::Float(float_format(ty)));
        let signed = self.abs_and_neg(x, Field::Abs, index);
        self.g.to_bits(signed)
    }

    pub(super) fn abs_and_neg(&mut self, x: Value, abs_field: Field, index: u32) -> Value {
        let (abs, neg) = (self.modifier(abs_field, index, 1), self.modifier(Field::Neg, index, 1));
        let x = self.when(abs, x, |l| l.g.unary(Op::FAbs, x));
        self.when(neg, x, |l| l.g.unary(Op::FNeg, x))
    }

    fn sdwa_source(&mut self, dword: Value, index: u32) -> Value {
        let field = if index == 0 { Field::Src0Sel } else { Field::Src1Sel };
        if self.reliance.fields.contains(&field) {
            return dword;
        }
        let signs = self.field(Field::Sext);
        let signed = self.g.bit(signs, index);
        self.by_sdwa_selector(field, |l, low, width| {
            let part = l.g.extract(dword, low, width);
            let (with_sign, with_zeros) = (l.g.sext(part, 32), l.g.zext(part, 32));
            l.g.select(signed, with_sign, with_zeros)
        })
    }

    /// `build(low, width)` for the bits that an SDWA selector names.
    pub(super) fn by_sdwa_selector(
        &mut self,
        field: Field,
        mut build: impl FnMut(&mut Self, u32, u32) -> Value,
    ) -> Value {
        const PARTS: [(u32, u32); 7] = [(0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (0, 32)];
        let selector = self.field(field);
        if let Some(&(low, width)) = self.g.as_const(selector).and_then(|known| PARTS.get(known as usize)) {
            return build(self, low, width);
        }
        let reserved = self.open(Type::B32);
        let choices: Vec<Value> = PARTS.iter().map(|&(low, width)| build(self, low, width)).chain([reserved]).collect();
        pick(self.g, selector, &choices, reserved)
    }
}
