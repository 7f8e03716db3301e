//! The types of a launch file's values: how they are stored, read and compared.

mod decimal;

use anyhow::{Context, Result, bail};
use half::{bf16, f16};
use serde::Deserialize;
use serde_json::Value;
use waveproof_semantics::ir::FloatFormat;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Element {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    Bf16,
    F32,
    F64,
}

impl Element {
    pub(super) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(super) fn size(self) -> usize {
        use Element::*;
        match self {
            Bool | I8 | U8 => 1,
            I16 | U16 | F16 | Bf16 => 2,
            I32 | U32 | F32 => 4,
            I64 | U64 | F64 => 8,
        }
    }

    /// The letter that NumPy has for this kind of number.
    pub(super) fn kind(self) -> char {
        use Element::*;
        match self {
            Bool => 'b',
            I8 | I16 | I32 | I64 => 'i',
            U8 | U16 | U32 | U64 => 'u',
            F16 | Bf16 | F32 | F64 => 'f',
        }
    }

    /// A value's bytes. JSON has no infinity, NaN or hex, so those are strings; hex gives a float's bits.
    pub(super) fn encode(self, value: &Value) -> Result<Vec<u8>> {
        let text = match value {
            Value::String(text) => text.to_ascii_lowercase(),
            Value::Bool(truth) => u8::from(*truth).to_string(),
            other => other.to_string(),
        };
        let width = if self == Element::Bool { 1 } else { 8 * self.size() as u32 };
        let unfit = || {
            format!("{} is no value of type {}", value.as_str().map_or(value.to_string(), str::to_owned), self.name())
        };
        let (number, range) = match (text.strip_prefix("0x"), self.kind()) {
            (Some(digits), _) => (i128::from_str_radix(digits, 16).with_context(unfit)?, 0..1 << width),
            (_, 'f') => {
                let format = match self {
                    Element::F16 => FloatFormat::F16,
                    Element::Bf16 => FloatFormat::Bf16,
                    Element::F32 => FloatFormat::F32,
                    _ => FloatFormat::F64,
                };
                (decimal::nearest(&text, format).with_context(unfit)?.into(), 0..1 << width)
            }
            (_, 'i') => (text.parse().with_context(unfit)?, -1 << (width - 1)..1 << (width - 1)),
            _ => (text.parse().with_context(unfit)?, 0..1 << width),
        };
        if !range.contains(&number) {
            bail!(unfit());
        }
        Ok(number.to_le_bytes()[..self.size()].to_vec())
    }

    fn float(self, bytes: &[u8]) -> Option<f64> {
        let bits = bits(bytes);
        match self {
            Element::F16 => Some(f16::from_bits(bits as u16).into()),
            Element::Bf16 => Some(bf16::from_bits(bits as u16).into()),
            Element::F32 => Some(f32::from_bits(bits as u32).into()),
            Element::F64 => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    fn integer(self, bytes: &[u8]) -> i128 {
        let unused = 64 - 8 * bytes.len();
        if self.kind() == 'i' { ((bits(bytes) << unused) as i64 >> unused).into() } else { bits(bytes).into() }
    }

    pub(super) fn show(self, bytes: &[u8]) -> String {
        match self.float(bytes) {
            Some(float) if self == Element::F64 => format!("{float:?} ({:#x})", bits(bytes)),
            Some(float) => format!("{:?} ({:#x})", float as f32, bits(bytes)),
            None => self.integer(bytes).to_string(),
        }
    }

    /// How far apart two elements are. If either is a NaN, that is a positive NaN.
    pub(super) fn distance(self, a: &[u8], b: &[u8]) -> f64 {
        let floats = self.float(a).zip(self.float(b));
        floats.map_or_else(|| (self.integer(a) - self.integer(b)) as f64, |(a, b)| a - b).abs()
    }

    pub(super) fn show_distance(self, distance: f64) -> String {
        match self.kind() {
            'f' if self == Element::F64 => format!("{distance:?}"),
            'f' => format!("{:?}", distance as f32),
            _ => distance.to_string(),
        }
    }

    /// Whether an element is as expected. With a tolerance, as `(rtol, atol)`, floats are compared as numbers.
    pub(super) fn agrees(self, got: &[u8], want: &[u8], tolerance: Option<(f64, f64)>) -> bool {
        got == want
            || match (self.float(got), self.float(want), tolerance) {
                (Some(got), Some(want), Some(_)) if !want.is_finite() => got.is_nan() && want.is_nan(),
                (Some(got), Some(want), Some((rtol, atol))) => (got - want).abs() <= atol + rtol * want.abs(),
                _ => false,
            }
    }
}

fn bits(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}
