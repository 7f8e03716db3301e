//! Types, and how AMDGPU's data layout places them in memory.

use std::fmt;

use waveproof_semantics::ir::FloatFormat;

use super::parse::TOO_LARGE;
use super::tree::WrittenType;
use super::{Module, Token};

const MAX_DEPTH: u32 = 32;
/// The most parts in one type, which named types could otherwise multiply without end.
const MAX_PARTS: u32 = 4096;
/// The most scalars in a value.
const MAX_SCALARS: u64 = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Ty {
    Void,
    Int(u32),
    Float(FloatFormat),
    /// With its address space.
    Pointer(u32),
    Vector(u64, Box<Ty>),
    Array(u64, Box<Ty>),
    /// With whether it is packed.
    Struct(Vec<Ty>, bool),
}

/// The type that one word stands for.
pub(super) fn simple(word: &str) -> Option<WrittenType<'_>> {
    Some(WrittenType::Simple(match word {
        "void" => Ty::Void,
        "half" => Ty::Float(FloatFormat::F16),
        "bfloat" => Ty::Float(FloatFormat::Bf16),
        "float" => Ty::Float(FloatFormat::F32),
        "double" => Ty::Float(FloatFormat::F64),
        "ptr" => Ty::Pointer(0),
        "fp128" | "x86_fp80" | "ppc_fp128" | "label" | "metadata" | "token" | "target" => {
            return Some(WrittenType::Other(word));
        }
        _ => Ty::Int(word.strip_prefix('i')?.parse().ok().filter(|width| (1..=1 << 23).contains(width))?),
    }))
}

impl Token<'_> {
    pub(super) fn starts_type(self) -> bool {
        matches!(self, Token::Local(_) | Token::Mark('<' | '[' | '{'))
            || matches!(self, Token::Word(word) if simple(word).is_some())
    }
}

impl Module<'_> {
    /// The error names a type that is not modelled.
    pub(crate) fn resolve(&self, ty: &WrittenType<'_>) -> Result<Ty, String> {
        self.resolve_within(ty, MAX_DEPTH, &mut { MAX_PARTS })
    }

    fn resolve_within(&self, ty: &WrittenType<'_>, depth: u32, parts: &mut u32) -> Result<Ty, String> {
        if let WrittenType::Simple(pointer @ Ty::Pointer(_)) = ty {
            return Ok(pointer.clone());
        } else if depth == 0 || *parts == 0 {
            return Err(TOO_LARGE.into());
        }
        *parts -= 1;
        let mut inner = |ty: &WrittenType<'_>| self.resolve_within(ty, depth - 1, parts);
        match ty {
            WrittenType::Simple(ty) => Ok(ty.clone()),
            WrittenType::Named(name) => {
                inner(self.types.get(name).ok_or(format!("the unknown type `%{name}`"))?.as_ref()?)
            }
            WrittenType::Struct(fields, packed) => {
                Ok(Ty::Struct(fields.iter().map(inner).collect::<Result<_, _>>()?, *packed))
            }
            WrittenType::Array(count, element) => Ok(Ty::Array(*count, Box::new(inner(element)?))),
            WrittenType::Vector(count, element) => match inner(element)? {
                element if element.width() > 0 && *count > 0 => Ok(Ty::Vector(*count, Box::new(element))),
                _ => Err("a vector of something other than scalars".into()),
            },
            WrittenType::Scalable => Err("a vector without a length".into()),
            WrittenType::Other(word) => Err(format!("the type `{word}`")),
        }
    }
}

impl Ty {
    /// The width of a scalar in bits; 0 for anything else.
    pub(crate) fn width(&self) -> u32 {
        match *self {
            Ty::Int(width) => width,
            Ty::Float(format) => format.width(),
            Ty::Pointer(2 | 3 | 5 | 6) => 32,
            Ty::Pointer(7) => 160,
            Ty::Pointer(8) => 128,
            Ty::Pointer(9) => 192,
            Ty::Pointer(_) => 64,
            _ => 0,
        }
    }

    /// A vector's element, or the type itself.
    pub(crate) fn element(&self) -> &Ty {
        if let Ty::Vector(_, element) = self { element } else { self }
    }

    pub(crate) fn format(&self) -> Option<FloatFormat> {
        if let Ty::Float(format) = *self.element() { Some(format) } else { None }
    }

    /// How many scalars it holds.
    pub(crate) fn count(&self) -> u64 {
        match self {
            Ty::Void => 0,
            Ty::Vector(count, element) | Ty::Array(count, element) => count.saturating_mul(element.count()),
            Ty::Struct(fields, _) => fields.iter().map(Ty::count).fold(0, u64::saturating_add),
            _ => 1,
        }
    }

    /// The bytes that a store of it writes.
    pub(crate) fn stored_bytes(&self) -> u64 {
        match self {
            Ty::Array(..) | Ty::Struct(..) => self.size(),
            _ => self.count().saturating_mul(self.element().width().into()).div_ceil(8),
        }
    }

    pub(crate) fn alignment(&self) -> u64 {
        match self {
            Ty::Array(_, element) => element.alignment(),
            Ty::Struct(fields, false) => fields.iter().map(Ty::alignment).max().unwrap_or(1),
            Ty::Struct(..) | Ty::Void => 1,
            Ty::Int(_) => self.stored_bytes().next_power_of_two().min(8),
            _ => self.stored_bytes().min(1 << 32).next_power_of_two(),
        }
    }

    /// The distance between two of it in an array.
    pub(crate) fn size(&self) -> u64 {
        let unpadded = match self {
            Ty::Array(count, element) => count.saturating_mul(element.size()),
            Ty::Struct(fields, packed) => fields.iter().fold(0, |end, field| {
                aligned(end, if *packed { 1 } else { field.alignment() }).saturating_add(field.size())
            }),
            _ => self.stored_bytes(),
        };
        aligned(unpadded, self.alignment())
    }

    /// A member of a struct or an array, with its offset in bytes and the number of scalars before it.
    pub(crate) fn member(&self, index: u64) -> Option<(&Ty, u64, u64)> {
        match self {
            Ty::Array(count, element) if index < *count => {
                Some((element, index.saturating_mul(element.size()), index.saturating_mul(element.count())))
            }
            Ty::Struct(fields, packed) => {
                let field = fields.get(usize::try_from(index).ok()?)?;
                let start = |end, field: &Ty| aligned(end, if *packed { 1 } else { field.alignment() });
                let earlier = &fields[..index as usize];
                let end = earlier.iter().fold(0, |end, field| start(end, field).saturating_add(field.size()));
                Some((field, start(end, field), earlier.iter().map(Ty::count).fold(0, u64::saturating_add)))
            }
            _ => None,
        }
    }

    /// The scalars and vectors that it is made of, each with its offset in bytes.
    pub(crate) fn parts(&self) -> Result<Vec<(&Ty, u64)>, String> {
        if self.count() > MAX_SCALARS {
            return Err(format!("a value of more than {MAX_SCALARS} scalars"));
        }
        let mut parts = Vec::new();
        match self {
            _ if self.count() == 0 => {}
            Ty::Array(..) | Ty::Struct(..) => {
                for (member, start, _) in (0..).map_while(|index| self.member(index)) {
                    parts.extend(member.parts()?.into_iter().map(|(part, offset)| (part, start + offset)));
                }
            }
            _ => parts.push((self, 0)),
        }
        Ok(parts)
    }

    /// Its scalars, each with its offset in bits. They must fit the prover's values.
    pub(crate) fn scalars(&self) -> Result<Vec<(&Ty, u64)>, String> {
        let mut scalars = Vec::new();
        for (part, offset) in self.parts()? {
            let (element, width) = (part.element(), u64::from(part.element().width()));
            if width > 128 {
                return Err(format!("the type `{element}`, of over 128 bits"));
            }
            scalars.extend((0..part.count()).map(|index| (element, offset * 8 + index * width)));
        }
        Ok(scalars)
    }
}

fn aligned(offset: u64, alignment: u64) -> u64 {
    offset.checked_next_multiple_of(alignment).unwrap_or(u64::MAX)
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ty::Void => f.write_str("void"),
            Ty::Int(width) => write!(f, "i{width}"),
            Ty::Float(format) => f.write_str(["half", "bfloat", "float", "double"][*format as usize]),
            Ty::Pointer(0) => f.write_str("ptr"),
            Ty::Pointer(space) => write!(f, "ptr addrspace({space})"),
            Ty::Vector(count, element) => write!(f, "<{count} x {element}>"),
            Ty::Array(count, element) => write!(f, "[{count} x {element}]"),
            Ty::Struct(fields, _) => {
                write!(f, "{{ {} }}", fields.iter().map(Ty::to_string).collect::<Vec<_>>().join(", "))
            }
        }
    }
}
