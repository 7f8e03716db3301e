//! Numbers in the text to and from inline constants and literals, by the operand's type.

use half::f16;
use waveproof_semantics::isa::ValueType;

use crate::Problem;
use crate::syntax::{Number, Text};

const ZERO: u8 = 128;
const FIRST_FLOAT: u8 = 240;

/// The inline floats from code 240 on: their text, and their bits as f16, bf16, f32 and f64.
const FLOATS: [(&str, [u64; 4]); 9] = [
    ("0.5", [0x3800, 0x3f00, 0x3f00_0000, 0x3fe0 << 48]),
    ("-0.5", [0xb800, 0xbf00, 0xbf00_0000, 0xbfe0 << 48]),
    ("1.0", [0x3c00, 0x3f80, 0x3f80_0000, 0x3ff0 << 48]),
    ("-1.0", [0xbc00, 0xbf80, 0xbf80_0000, 0xbff0 << 48]),
    ("2.0", [0x4000, 0x4000, 0x4000_0000, 0x4000 << 48]),
    ("-2.0", [0xc000, 0xc000, 0xc000_0000, 0xc000 << 48]),
    ("4.0", [0x4400, 0x4080, 0x4080_0000, 0x4010 << 48]),
    ("-4.0", [0xc400, 0xc080, 0xc080_0000, 0xc010 << 48]),
    ("0.15915494", [0x3118, 0x3e22, 0x3e22_f983, 0x3fc4_5f30_6dc9_c882]),
];

/// The format in which an operand takes a float: a column of [`FLOATS`].
#[derive(Clone, Copy, PartialEq, Eq)]
enum Float {
    Half,
    Brain,
    Single,
    Double,
}

fn float_of(ty: ValueType) -> Float {
    match ty.element() {
        ValueType::F16 => Float::Half,
        ValueType::Bf16 => Float::Brain,
        element if element.bits() == 64 => Float::Double,
        _ => Float::Single,
    }
}

/// The width of a constant. A packed pair of f32 takes one of 32 bits.
fn width(ty: ValueType) -> u32 {
    if float_of(ty) == Float::Double { 64 } else { u32::from(ty.bits()).min(32) }
}

/// The ways in which a number can be given to an operand.
pub(crate) struct Encodings {
    pub(crate) inline: Option<u8>,
    pub(crate) literal: Result<u32, Problem>,
    /// A literal of two dwords, and whether it is preferred to one of one dword.
    pub(crate) long: Option<(u64, bool)>,
}

fn inline(value: i64, bits: u64, float: Float) -> Option<u8> {
    match value {
        0..=64 => Some(ZERO + value as u8),
        -16..0 => Some(ZERO + 64 + value.unsigned_abs() as u8),
        _ => FLOATS.iter().position(|(_, all)| all[float as usize] == bits).map(|index| FIRST_FLOAT + index as u8),
    }
}

/// A float's bits in a narrower format. Rounding is allowed, but not overflow or an inexact denormal.
fn narrow(value: f64, float: Float) -> Result<u64, Problem> {
    let (bits, back, normal) = match float {
        Float::Double => return Ok(value.to_bits()),
        Float::Half => {
            let half = f16::from_f64(value);
            (half.to_bits().into(), half.to_f64(), half.is_normal())
        }
        // The inline constant is 1/(2 pi) cut short, not rounded.
        Float::Brain if value as f32 == f32::from_bits(FLOATS[8].1[2] as u32) => return Ok(FLOATS[8].1[1]),
        Float::Brain => {
            let brain = half::bf16::from_f64(value);
            (brain.to_bits().into(), brain.to_f64(), brain.is_normal())
        }
        Float::Single => ((value as f32).to_bits().into(), f64::from(value as f32), (value as f32).is_normal()),
    };
    if normal || back == value { Ok(bits) } else { Err(Problem::Unrepresentable("a float of this operand's size")) }
}

/// How a number can be encoded, after `abs` and then `neg` have been applied to its sign bit.
pub(crate) fn encodings(number: Number, ty: ValueType, abs: bool, neg: bool) -> Result<Encodings, Problem> {
    let (float, width) = (float_of(ty), width(ty));
    let sign = |bits: u64, at: u32| (bits & !(u64::from(abs) << at)) ^ u64::from(neg) << at;
    let fits = |value: i64, width: u32| (-(1 << (width - 1))..1 << width).contains(&value);
    let value = match number {
        Number::Float(value) => narrow(f64::from_bits(sign(value.to_bits(), 63)), float)? as i64,
        Number::Integer(value) if width < 64 && !fits(value, width) => {
            return Err(Problem::OutOfRange { min: -(1 << (width - 1)), max: (1 << width) - 1 });
        }
        Number::Integer(_) if width == 64 && (abs || neg) => {
            return Err(Problem::Unrepresentable("a modified integer"));
        }
        Number::Integer(value) => sign(value as u64, width - 1) as i64,
    };
    let (inline, literal) = match (width, number) {
        (64, _) => {
            let code = inline(value, value as u64, float);
            match number {
                // A literal is the high half of an f64, and the low half of an integer.
                Number::Float(_) if ty == ValueType::F64 => (code, Ok((value >> 32) as u32)),
                Number::Float(_) => (code, Err(Problem::Unrepresentable("a 64-bit integer"))),
                _ if !fits(value, 32) => (code, Err(Problem::Unrepresentable("a 32-bit literal"))),
                _ if ty == ValueType::F64 => (code.or(inline(i64::MAX, (value as u64) << 32, float)), Ok(value as u32)),
                _ => (code, Ok(value as u32)),
            }
        }
        (_, Number::Integer(_)) if ty == ValueType::SplatF16 => {
            let halves = (value as u32 >> 16, value as u32 & 0xffff);
            (
                inline((value as i32).into(), if halves.0 == halves.1 { halves.0.into() } else { 0 }, float),
                Ok(value as u32),
            )
        }
        (16, _) if ty.is_float() => {
            (inline((value as i16).into(), value as u64 & 0xffff, float), Ok(value as u32 & 0xffff))
        }
        _ => (inline((value as i32).into(), u64::from(value as u32), float), Ok(value as u32)),
    };
    let long = (width == 64).then(|| match number {
        _ if ty != ValueType::F64 => (value as u64, !(0..1 << 31).contains(&value)),
        Number::Integer(_) if fits(value, 32) => (value as u64, false),
        _ => (value as u64, value as u32 != 0 || literal.is_err()),
    });
    Ok(Encodings { inline, literal, long })
}

pub(crate) fn print_inline(text: &mut String, code: u8, ty: ValueType, as_llvm: bool) {
    match FLOATS.get(usize::from(code.wrapping_sub(FIRST_FLOAT))) {
        Some(_) if code == FIRST_FLOAT + 8 && width(ty) == 64 => text.push_str("0.15915494309189532"),
        Some((_, bits)) if as_llvm && width(ty) == 16 && !ty.is_float() => text.hex(bits[0] as u32),
        Some((name, _)) => text.push_str(name),
        None if code <= ZERO + 64 => text.decimal(code.wrapping_sub(ZERO)),
        None => text.decimal(i32::from(ZERO) + 64 - i32::from(code)),
    }
}

/// The bits of a literal that an operand reads.
fn literal_bits(literal: u32, ty: ValueType) -> u32 {
    if width(ty) == 16 { literal & 0xffff } else { literal }
}

/// The inline constant that an assembler would choose for a literal's digits.
pub(crate) fn inline_twin(literal: u32, ty: ValueType) -> Option<u8> {
    let value =
        if width(ty) == 16 && !ty.is_float() { (literal as i32).into() } else { literal_bits(literal, ty).into() };
    encodings(Number::Integer(value), ty, false, false).ok()?.inline
}

/// Whether a literal is printed in `lit()`, so that it assembles to a literal again. LLVM leaves that out for an f64.
pub(crate) fn is_forced(literal: u32, ty: ValueType, as_llvm: bool) -> bool {
    inline_twin(literal, ty).is_some() && !(as_llvm && ty == ValueType::F64)
}

pub(crate) fn print_literal(text: &mut String, literal: u32, ty: ValueType, as_llvm: bool) {
    let double = u64::from(literal) << 32;
    if is_forced(literal, ty, as_llvm) {
        text.push_str("lit(");
        text.hex(literal);
        text.push(')');
    } else if let Some(code) = (ty == ValueType::F64).then(|| inline(double as i64, double, Float::Double)).flatten() {
        print_inline(text, code, ty, as_llvm);
    } else {
        text.hex(literal_bits(literal, ty));
    }
}

pub(crate) fn print_long_literal(text: &mut String, literal: u64, ty: ValueType) {
    match inline(literal as i64, literal, Float::Double) {
        _ if literal >> 32 == 0 => *text += &format!("lit64({literal:#x})"),
        Some(code) => print_inline(text, code, ty, false),
        // Without `lit64`, a small negative number would be the high half of an f64.
        None if ty == ValueType::F64 && i32::try_from(literal as i64).is_ok() => {
            *text += &format!("lit64({literal:#x})")
        }
        None => *text += &format!("{literal:#x}"),
    }
}
