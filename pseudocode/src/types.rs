//! The language's types, which add signedness and small floats to the IR's.

use std::fmt;

use waveproof_semantics::ir::{FloatFormat, Type};

/// How the bits of a value are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An unsigned integer.
    Unsigned,
    /// A two's complement integer.
    Signed,
    /// Bits. They count as unsigned, but a cast to or from a float keeps them as they are.
    Bits,
    /// A float that the IR has.
    Float(FloatFormat),
    /// A float of 8 bits or fewer, by name. Helpers convert it.
    Small(&'static str),
}

/// A type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ty {
    /// How the bits are read.
    pub kind: Kind,
    /// How many there are. Only variables and operands may have more than an IR value.
    pub width: u32,
}

/// The widest variable: an array with a dword for every lane fits several times.
pub(crate) const MAX_WIDTH: u32 = 1 << 14;

impl Ty {
    pub(crate) const BOOL: Ty = Ty::unsigned(1);
    pub(crate) const U32: Ty = Ty::unsigned(32);
    pub(crate) const I32: Ty = Ty::signed(32);

    /// An unsigned integer.
    pub const fn unsigned(width: u32) -> Ty {
        Ty { kind: Kind::Unsigned, width }
    }

    /// A signed integer.
    pub const fn signed(width: u32) -> Ty {
        Ty { kind: Kind::Signed, width }
    }

    /// Plain bits.
    pub const fn bits(width: u32) -> Ty {
        Ty { kind: Kind::Bits, width }
    }

    /// A float.
    pub const fn float(format: FloatFormat) -> Ty {
        Ty { kind: Kind::Float(format), width: format.width() }
    }

    /// The type that a suffix such as `u32`, `f16` or `fp8` names. RDNA3's manual leaves out a width of 32.
    pub(crate) fn from_suffix(suffix: &str) -> Option<Ty> {
        if let Some(name) = ["fp8", "bf8", "fp6", "bf6", "fp4"].into_iter().find(|name| *name == suffix) {
            return Some(Ty { kind: Kind::Small(name), width: name[2..].parse().ok()? });
        }
        let (letters, width) = suffix.split_at(suffix.find(|c: char| c.is_ascii_digit()).unwrap_or(suffix.len()));
        let lower_case = letters.bytes().all(|letter| letter.is_ascii_lowercase());
        Ty::new(letters, if width.is_empty() { 32 } else { width.parse().ok()? }).filter(|_| lower_case)
    }

    pub(crate) fn new(letters: &str, width: u32) -> Option<Ty> {
        let kind = match (letters.to_ascii_lowercase().as_str(), width) {
            ("u", 1..=MAX_WIDTH) => Kind::Unsigned,
            ("i", 1..=MAX_WIDTH) => Kind::Signed,
            ("b", 1..=MAX_WIDTH) => Kind::Bits,
            ("f", 16) => Kind::Float(FloatFormat::F16),
            ("f", 32) => Kind::Float(FloatFormat::F32),
            ("f", 64) => Kind::Float(FloatFormat::F64),
            ("bf", 16) => Kind::Float(FloatFormat::Bf16),
            _ => return None,
        };
        Some(Ty { kind, width })
    }

    pub(crate) fn format(self) -> Option<FloatFormat> {
        match self.kind {
            Kind::Float(format) => Some(format),
            _ => None,
        }
    }

    pub(crate) fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    /// The IR's type for it. Callers check the width first.
    pub(crate) fn lowered(self) -> Type {
        self.format().map_or_else(|| Type::bits(self.width), Type::Float)
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Unsigned => write!(f, "u{}", self.width),
            Kind::Signed => write!(f, "i{}", self.width),
            Kind::Bits => write!(f, "b{}", self.width),
            Kind::Float(format) => Type::Float(format).fmt(f),
            Kind::Small(name) => f.write_str(name),
        }
    }
}

/// What a function, or an instruction that is called as one, takes and gives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    /// The parameters' types.
    pub parameters: Vec<Ty>,
    /// The result's type, if it has one.
    pub result: Option<Ty>,
}
