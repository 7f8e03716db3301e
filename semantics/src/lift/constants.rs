//! How inline constants and literals expand, by the type of the operand.

use crate::ir::{FloatFormat, Graph, Op, Value};
use crate::isa::{LITERAL_CODE, ValueType};

const ZERO_CODE: u128 = 128;
/// The code of 64; those after it count down from -1.
const LAST_POSITIVE_CODE: u128 = 192;
const LAST_INTEGER_CODE: u128 = 208;
const FIRST_FLOAT_CODE: u128 = 240;
/// The last is 1/(2 pi) as the hardware has it in binary64, one unit below the nearest value.
const FLOATS: [f64; 9] = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, f64::from_bits(0x3fc4_5f30_6dc9_c882)];

fn within(g: &mut Graph, code: Value, first: u128, count: u128) -> Value {
    let position = g.with(Op::Sub, code, first);
    g.with(Op::Ult, position, count)
}

pub(super) fn is_float_code(g: &mut Graph, code: Value) -> Value {
    within(g, code, FIRST_FLOAT_CODE, FLOATS.len() as u128)
}

/// Whether a source code names an inline constant or the literal.
pub fn is_constant_code(g: &mut Graph, code: Value) -> Value {
    let code = g.zext(code, 32);
    let (integer, float) = (within(g, code, ZERO_CODE, LAST_INTEGER_CODE - ZERO_CODE + 1), is_float_code(g, code));
    let (inline, literal) = (g.or(integer, float), g.with(Op::Eq, code, LITERAL_CODE.into()));
    g.or(inline, literal)
}

fn float_bits(ty: ValueType, value: f64) -> u64 {
    match ty.element() {
        ValueType::F16 => FloatFormat::F16.nearest(value),
        ValueType::Bf16 => FloatFormat::F32.nearest(value) >> 16,
        element if element.bits() == 64 => value.to_bits(),
        // Integer operands of 16 bits get the binary32 pattern too, whatever the RDNA3 manual says.
        _ => FloatFormat::F32.nearest(value),
    }
}

/// The value that a source of this type reads for the code of a constant: a `b64` for a 64-bit type, and otherwise a
/// `b32`. The code and the 32-bit literal may be symbolic.
pub fn constant_operand(g: &mut Graph, ty: ValueType, code: Value, literal: Value) -> Value {
    let width = u32::from(ty.bits()).max(32);
    let (code, literal) = (g.zext(code, 32), g.zext(literal, 32));
    let known = g.as_const(code);
    let positive = g.with(Op::Ult, code, LAST_POSITIVE_CODE + 1);
    let last_positive = g.like(code, LAST_POSITIVE_CODE);
    let (up, down) = (g.with(Op::Sub, code, ZERO_CODE), g.sub(last_positive, code));
    let integer = g.select(positive, up, down);
    let mut value = g.sext(integer, width);
    for (float_code, float) in
        (FIRST_FLOAT_CODE..).zip(FLOATS).filter(|&(other, _)| known.is_none_or(|code| code == other))
    {
        let (chosen, bits) = (g.with(Op::Eq, code, float_code), g.int(width, float_bits(ty, float).into()));
        value = g.select(chosen, bits, value);
    }
    let expanded = match ty {
        ValueType::F64 => {
            let zero = g.int(32, 0);
            g.concat(literal, zero)
        }
        ValueType::I64 => g.sext(literal, 64),
        _ => g.zext(literal, width),
    };
    let is_literal = g.with(Op::Eq, code, LITERAL_CODE.into());
    g.select(is_literal, expanded, value)
}
