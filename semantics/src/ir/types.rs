//! The types of IR values, and the bit layout of the float formats.

use std::fmt;
use std::str::FromStr;

/// The low `width` bits, for a width of at most 128.
pub fn mask(width: u32) -> u128 {
    u128::MAX.checked_shr(128 - width).unwrap_or(0)
}

/// Reads the low `width` bits as a two's complement number.
pub fn sign_extend(bits: u128, width: u32) -> i128 {
    ((bits << (128 - width)) as i128) >> (128 - width)
}

/// A binary float format with IEEE 754 semantics. Narrower formats are converted by helpers, on plain bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FloatFormat {
    /// binary16.
    F16,
    /// The top half of a binary32.
    Bf16,
    /// binary32.
    F32,
    /// binary64.
    F64,
}

impl FloatFormat {
    /// Every format.
    pub const ALL: [FloatFormat; 4] = [Self::F16, Self::Bf16, Self::F32, Self::F64];

    /// The width of the exponent field.
    #[inline]
    pub const fn exponent_bits(self) -> u32 {
        match self {
            Self::F16 => 5,
            Self::Bf16 | Self::F32 => 8,
            Self::F64 => 11,
        }
    }

    /// The width of the fraction field.
    #[inline]
    pub const fn fraction_bits(self) -> u32 {
        match self {
            Self::F16 => 10,
            Self::Bf16 => 7,
            Self::F32 => 23,
            Self::F64 => 52,
        }
    }

    /// The width of the whole value.
    #[inline]
    pub const fn width(self) -> u32 {
        1 + self.exponent_bits() + self.fraction_bits()
    }

    /// The exponent field of 1.0.
    #[inline]
    pub const fn bias(self) -> i32 {
        (1 << (self.exponent_bits() - 1)) - 1
    }

    /// The sign bit.
    #[inline]
    pub const fn sign_bit(self) -> u64 {
        1 << (self.width() - 1)
    }

    /// The bit that makes a NaN quiet.
    #[inline]
    pub const fn quiet_bit(self) -> u64 {
        1 << (self.fraction_bits() - 1)
    }

    /// The bits of positive infinity.
    #[inline]
    pub const fn infinity(self) -> u64 {
        ((1 << self.exponent_bits()) - 1) << self.fraction_bits()
    }

    /// The NaN that an invalid operation gives: negative and quiet, as in the manuals' examples.
    #[inline]
    pub const fn default_nan(self) -> u64 {
        self.sign_bit() | self.infinity() | self.quiet_bit()
    }

    /// The value of these bits. Every format fits an `f64` exactly.
    pub fn to_f64(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 if !f32::from_bits(bits as u32).is_nan() => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(super::softfloat::convert(self, Self::F64, bits, Rounding::NearestEven)),
        }
    }

    /// The bits of the nearest value, ties to even.
    pub fn nearest(self, value: f64) -> u64 {
        match self {
            Self::F32 if !value.is_nan() => (value as f32).to_bits().into(),
            _ => super::softfloat::convert(Self::F64, self, value.to_bits(), Rounding::NearestEven),
        }
    }
}

/// A rounding direction, numbered as in the MODE register. Float operations take it as a `b2` argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// To nearest, ties to even.
    NearestEven = 0,
    /// Toward positive infinity.
    Up = 1,
    /// Toward negative infinity.
    Down = 2,
    /// Toward zero.
    Zero = 3,
}

impl Rounding {
    /// Every direction, in the order of its number.
    pub const ALL: [Rounding; 4] = [Self::NearestEven, Self::Up, Self::Down, Self::Zero];

    /// The direction that the low two bits name.
    pub fn from_bits(bits: u128) -> Self {
        Self::ALL[bits as usize & 3]
    }
}

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    /// 1 to 128 bits with no signedness. A truth value is one bit.
    Bits(u8),
    /// A float, exact to the bit.
    Float(FloatFormat),
    /// The contents of one address space. It orders memory operations.
    Memory,
}

impl Type {
    /// A truth value.
    pub const BOOL: Type = Type::Bits(1);
    /// A dword.
    pub const B32: Type = Type::Bits(32);
    /// Two dwords.
    pub const B64: Type = Type::Bits(64);
    /// The widest value.
    pub const MAX_WIDTH: u32 = 128;

    /// Plain bits of a width from 1 to 128.
    pub fn bits(width: u32) -> Type {
        assert!((1..=Self::MAX_WIDTH).contains(&width), "no IR value has {width} bits");
        Type::Bits(width as u8)
    }

    /// The width in bits; 0 for memory.
    pub fn width(self) -> u32 {
        match self {
            Type::Bits(width) => width.into(),
            Type::Float(format) => format.width(),
            Type::Memory => 0,
        }
    }

    /// The format, if this is a float.
    pub fn float(self) -> Option<FloatFormat> {
        match self {
            Type::Float(format) => Some(format),
            _ => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Bits(width) => write!(f, "b{width}"),
            Type::Float(FloatFormat::Bf16) => f.write_str("bf16"),
            Type::Float(format) => write!(f, "f{}", format.width()),
            Type::Memory => f.write_str("memory"),
        }
    }
}

impl FromStr for Type {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match text {
            "f16" => Type::Float(FloatFormat::F16),
            "bf16" => Type::Float(FloatFormat::Bf16),
            "f32" => Type::Float(FloatFormat::F32),
            "f64" => Type::Float(FloatFormat::F64),
            _ => match text.strip_prefix('b').and_then(|width| width.parse().ok()) {
                Some(width @ 1..=128) => Type::Bits(width),
                _ => return Err(format!("`{text}` is not a type")),
            },
        })
    }
}
