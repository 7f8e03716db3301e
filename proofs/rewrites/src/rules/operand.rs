//! From an expression over a rule's constants to the bits that an operand reads.

use waveproof_pseudocode::Typed;
use waveproof_semantics::ir::{FloatFormat, Graph, Op, Rounding, Type, Value, mask, sign_extend};
use waveproof_semantics::isa::ValueType;

use super::term::{Node, Term};

/// How an operand gives its constant.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// The bits that the operand reads, however they are encoded.
    Value,
    /// `lit(x)`: the dword after the instruction.
    Literal,
    /// `inline(x)`: the code of an inline constant.
    Code,
}

/// The source modifiers around an expression. As in assembly, a minus before anything but `abs` is arithmetic.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Modifiers {
    abs: bool,
    neg: bool,
}

impl Modifiers {
    /// With what they enclose. On an operand that is no float, `abs(x)` is the function.
    pub(super) fn split(term: &Term, is_float: bool) -> (Modifiers, Term) {
        let magnitude = |term: &Term| {
            let term = term.trimmed();
            match &term.0[..] {
                [Node::Symbol('|'), inner @ .., Node::Symbol('|')] => Some(Term(inner.to_vec())),
                _ => term.argument("abs").filter(|_| is_float).cloned(),
            }
        };
        let after_minus = term.after_minus().filter(|rest| magnitude(rest).is_some());
        let negated = term.argument("neg").or(after_minus.as_ref());
        let inner = magnitude(negated.unwrap_or(term));
        let modifiers = Modifiers { abs: inner.is_some(), neg: negated.is_some() };
        (modifiers, inner.unwrap_or_else(|| negated.unwrap_or(term).clone()))
    }

    /// Clears or flips the sign bit.
    pub(super) fn apply(self, g: &mut Graph, bits: Value, ty: ValueType) -> Result<Value, String> {
        if self == Modifiers::default() {
            return Ok(bits);
        } else if format_of(ty).is_none() {
            return Err("`abs` and `neg` on a constant need an operand that is one float".into());
        }
        let (bits, sign) = (g.zext(bits, ty.bits().into()), 1 << (ty.bits() - 1));
        let magnitude = g.with(Op::And, bits, if self.abs { !sign } else { u128::MAX });
        Ok(g.with(Op::Xor, magnitude, if self.neg { sign } else { 0 }))
    }
}

fn format_of(ty: ValueType) -> Option<FloatFormat> {
    match ty {
        ValueType::F16 => Some(FloatFormat::F16),
        ValueType::Bf16 => Some(FloatFormat::Bf16),
        ValueType::F32 => Some(FloatFormat::F32),
        ValueType::F64 => Some(FloatFormat::F64),
        _ => None,
    }
}

/// An integer as `width` bits, or more if it is no number and has them. A signed one keeps its value.
pub(super) fn integer_bits(g: &mut Graph, typed: Typed, width: u32) -> Result<Value, String> {
    let Typed { value, is_signed, .. } = typed;
    let own = g.width(value);
    match g.as_const(value) {
        _ if g.ty(value).float().is_some() => Err("an integer is needed here, not a float".into()),
        Some(bits) if own > width => {
            let is_negative = is_signed && sign_extend(bits, own) == sign_extend(bits & mask(width), width);
            if bits <= mask(width) || is_negative {
                Ok(g.int(width, bits))
            } else {
                Err(format!("it does not fit {width} bits"))
            }
        }
        _ if is_signed && own < width => Ok(g.sext(value, width)),
        _ => Ok(value),
    }
}

/// The bits for an operand of this type and width. A float is rounded to the operand's format.
pub(super) fn bits(g: &mut Graph, typed: Typed, ty: ValueType, width: u32) -> Result<Value, String> {
    let Some(own) = g.ty(typed.value).float() else { return integer_bits(g, typed, width) };
    let format = match (format_of(ty), ty) {
        (Some(format), _) => format,
        _ if own.width() <= width && (ty == ty.element() || own != FloatFormat::F64) => own,
        (_, ValueType::B32 | ValueType::I32 | ValueType::U32) => FloatFormat::F32,
        _ => return Err(format!("it is not clear which float a `{ty}` takes; say so, as in `16'F(x)`")),
    };
    let number = g.as_const(typed.value).map(|bits| own.to_f64(bits as u64));
    if number.is_some_and(|number| number.is_finite() && format.to_f64(format.nearest(number)).is_infinite()) {
        return Err(format!("it does not fit {}", Type::Float(format)));
    }
    let float = rounded(g, typed.value, format);
    Ok(g.to_bits(float))
}

/// A choice between numbers is rounded number by number, which leaves the solver nothing to do.
fn rounded(g: &mut Graph, value: Value, format: FloatFormat) -> Value {
    let node = *g.node(value);
    match (node.op, node.args()) {
        _ if node.ty == Type::Float(format) => value,
        (Op::Select, &[condition, a, b]) if g.as_const(a).or(g.as_const(b)).is_some() => {
            let [a, b] = [a, b].map(|arm| rounded(g, arm, format));
            g.select(condition, a, b)
        }
        _ => {
            let nearest = g.int(2, Rounding::NearestEven as u128);
            g.add_node(Op::FConvert, Type::Float(format), &[value, nearest])
        }
    }
}
