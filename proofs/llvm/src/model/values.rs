//! The values of the IR: arguments, constants and operands, as scalars that know what is open about them.

use waveproof_semantics::ir::{Class, FloatFormat, Graph, Op, Type, Value, mask};

use super::{Evaluator, Result};
use crate::ll::tree::{Literal, Operand, Pair, Typed};
use crate::ll::{Attributes, Ty, unescaped};
use crate::logic::Logic;

/// Whether bits are floats, which decides if a NaN among them has a payload that counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Holds {
    Bits,
    /// Floats from outside the function, whose sign has at most been changed.
    Floats(FloatFormat),
    /// Results of float arithmetic.
    Results(FloatFormat),
}

/// What the IR leaves open about a value if it is a NaN. Arithmetic may give any NaN, and nothing else changes one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Nan {
    /// Whether its sign and payload are open.
    pub(crate) is_free: Value,
    /// Whether it must be quiet even so.
    pub(crate) is_quiet: Value,
    /// Whether its sign counts even so.
    pub(crate) has_sign: Value,
    /// Whether an operation on floats may have given it a sign or a quiet bit that counts.
    pub(super) is_altered: bool,
}

impl Nan {
    pub(crate) fn exact(g: &mut Graph) -> Nan {
        Nan { is_free: g.truth(false), is_quiet: g.truth(false), has_sign: g.truth(false), is_altered: false }
    }

    pub(crate) fn conditions(self) -> [Value; 3] {
        [self.is_free, self.is_quiet, self.has_sign]
    }

    pub(crate) fn any(g: &mut Graph) -> Nan {
        Nan { is_free: g.truth(true), ..Nan::exact(g) }
    }
}

/// What a pointer is based on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Base {
    /// By its position.
    Parameter(usize),
    /// A variable or an `alloca`, by its number.
    Object(usize),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Scalar {
    /// One value that the IR allows.
    pub(crate) bits: Value,
    pub(crate) poison: Value,
    /// A mask of the bits that are `undef`.
    pub(crate) undef: Value,
    pub(crate) holds: Holds,
    /// Whether it may be either zero if it is one.
    pub(crate) any_zero: Value,
    pub(crate) nan: Nan,
    pub(super) base: Option<Base>,
    /// For a product that may be contracted, its factors.
    pub(super) factors: Option<[Value; 2]>,
}

impl Scalar {
    pub(super) fn new(g: &mut Graph, bits: Value) -> Scalar {
        let (bits, never) = (g.to_bits(bits), g.truth(false));
        let (undef, nan) = (g.like(bits, 0), Nan::exact(g));
        Scalar { bits, poison: never, undef, holds: Holds::Bits, any_zero: never, nan, base: None, factors: None }
    }

    /// For a pointer, the parameter that it is based on.
    pub(super) fn parameter(self) -> Option<usize> {
        if let Some(Base::Parameter(index)) = self.base { Some(index) } else { None }
    }

    /// A value of a type, as it comes from outside the function.
    pub(super) fn typed(g: &mut Graph, bits: Value, ty: &Ty) -> Scalar {
        Scalar { holds: ty.format().map_or(Holds::Bits, Holds::Floats), ..Scalar::new(g, bits) }
    }

    pub(super) fn select(g: &mut Graph, condition: Value, a: Scalar, b: Scalar) -> Scalar {
        let [bits, poison, undef, any_zero] =
            [(a.bits, b.bits), (a.poison, b.poison), (a.undef, b.undef), (a.any_zero, b.any_zero)]
                .map(|(a, b)| g.select(condition, a, b));
        let nan = Nan {
            is_free: g.select(condition, a.nan.is_free, b.nan.is_free),
            is_quiet: g.select(condition, a.nan.is_quiet, b.nan.is_quiet),
            has_sign: g.select(condition, a.nan.has_sign, b.nan.has_sign),
            is_altered: a.nan.is_altered || b.nan.is_altered,
        };
        let base = a.base.filter(|_| a.base == b.base);
        let has_integer = [a, b].iter().any(|arm| arm.holds == Holds::Bits && g.as_const(arm.bits).is_none());
        let holds = match a.holds.max(b.holds) {
            Holds::Results(format) if has_integer => Holds::Floats(format),
            holds => holds,
        };
        Scalar { bits, poison, undef, holds, any_zero, nan, base, factors: None }
    }
}

/// The words of `nofpclass`, each with its classes as bits in the order of `llvm.is.fpclass`.
const CLASSES: [(&str, u32); 16] = [
    ("snan", 0x1),
    ("qnan", 0x2),
    ("nan", 0x3),
    ("ninf", 0x4),
    ("nnorm", 0x8),
    ("nsub", 0x10),
    ("nzero", 0x20),
    ("pzero", 0x40),
    ("psub", 0x80),
    ("pnorm", 0x100),
    ("pinf", 0x200),
    ("inf", 0x204),
    ("norm", 0x108),
    ("sub", 0x90),
    ("zero", 0x60),
    ("all", 0x3ff),
];

/// Whether a float is in one of some classes, given as for `llvm.is.fpclass`.
pub(super) fn in_classes(g: &mut Graph, x: Value, classes: u32) -> Value {
    let [nan, signalling, infinite, denormal, zero] =
        [Class::Nan, Class::Signalling, Class::Infinite, Class::Denormal, Class::Zero].map(|class| g.is(class, x));
    let (special, negative) = (g.any([nan, infinite, denormal, zero]), g.is_negative(x));
    let magnitudes = [infinite, g.not(special), denormal, zero];
    let mut tests = vec![signalling, g.and_not(nan, signalling)];
    tests.extend(magnitudes.map(|magnitude| g.and(magnitude, negative)));
    tests.extend(magnitudes.map(|magnitude| g.and_not(magnitude, negative)).into_iter().rev());
    g.any(tests.into_iter().zip(0..).filter(|(_, bit)| classes >> bit & 1 != 0).map(|(test, _)| test))
}

fn float_constant(word: &str, format: FloatFormat) -> Option<u128> {
    if let Some(digits) = ["0xH", "0xR", "f0x"].iter().find_map(|prefix| word.strip_prefix(prefix)) {
        return u128::from_str_radix(digits, 16).ok();
    }
    let value = match word.strip_prefix("0x") {
        Some(digits) => f64::from_bits(u64::from_str_radix(digits, 16).ok()?),
        None => word.parse().ok()?,
    };
    let quiet = value.is_nan() && value.to_bits() & FloatFormat::F64.quiet_bit() == 0;
    Some((format.nearest(value) & !if quiet { format.quiet_bit() } else { 0 }).into())
}

/// The bits of a number of a scalar type.
pub(super) fn number(word: &str, ty: &Ty) -> Option<u128> {
    match ty.format() {
        Some(format) => float_constant(word, format),
        None => word.parse::<i128>().map(|number| number as u128).or(word.parse()).ok(),
    }
}

impl<'t> Evaluator<'_, 't> {
    pub(super) fn argument(&mut self, index: usize) -> Result<Vec<Scalar>> {
        let parameter = &self.function.parameters[index];
        let Some(Some(values)) = self.inputs.arguments.get(index) else {
            let what = format!("where `%{}` is passed", parameter.name);
            if ["zeroext", "signext"].iter().any(|name| parameter.attributes.has(name)) {
                return Err(what);
            }
            return self.unknown_value(&parameter.ty, &what);
        };
        if let (Some(&size), &[start]) = (self.inputs.copies.get(&index), &values[..]) {
            return Ok(vec![self.copy_at(start, size)]);
        }
        let types = parameter.ty.scalars()?;
        let scalar = |(&bits, (ty, _)): (&Value, (&Ty, u64))| {
            let mut scalar = Scalar::typed(self.g, bits, ty);
            scalar.base = matches!(ty, Ty::Pointer(_)).then_some(Base::Parameter(index));
            self.restrict(scalar, ty, &parameter.attributes)
        };
        Ok(values.iter().zip(types).map(scalar).collect())
    }

    /// Applies the attributes or metadata that promise something about a value.
    pub(super) fn restrict(&mut self, mut scalar: Scalar, ty: &Ty, attributes: &Attributes<'t>) -> Scalar {
        if let Some(bounds) = attributes.integers("range").filter(|bounds| bounds.len() >= 2) {
            let mut inside = self.g.truth(false);
            for &[low, high] in bounds.as_chunks::<2>().0 {
                let distance = self.g.with(Op::Sub, scalar.bits, low as u128);
                let here = self.g.with(Op::Ult, distance, high.wrapping_sub(low) as u128);
                inside = self.g.or(inside, here);
            }
            let outside = self.g.not(inside);
            self.poison(&mut scalar, outside, "a value outside its `range`");
        }
        if let (Some(words), Some(format)) = (attributes.get("nofpclass"), ty.format()) {
            let bits = |word: &str| CLASSES.iter().find(|(name, _)| *name == word).map(|&(_, bits)| bits);
            let classes = words.words().filter_map(|word| bits(word).or(word.parse().ok())).fold(0, |a, b| a | b);
            let x = self.g.cast(scalar.bits, Type::Float(format));
            let excluded = in_classes(self.g, x, classes);
            self.poison(&mut scalar, excluded, "a class that `nofpclass` excludes");
        }
        if matches!(ty, Ty::Pointer(_)) && attributes.has("nonnull") {
            let null = self.g.with(Op::Eq, scalar.bits, 0);
            self.poison(&mut scalar, null, "a null pointer that is `nonnull`");
        }
        let alignment = attributes.number("align").filter(|bytes| (2..1 << 32).contains(bytes));
        if let (Ty::Pointer(_), Some(bytes)) = (ty, alignment) {
            let low = self.g.low_bits(scalar.bits, bytes.ilog2());
            let misaligned = self.g.is_nonzero(low);
            self.poison(&mut scalar, misaligned, "a pointer that lacks its `align`");
        }
        self.note_dereferenceable(scalar, ty, attributes);
        if attributes.has("noundef") {
            self.undefined(scalar.poison, "poison where the IR says `noundef`");
        }
        scalar
    }

    pub(super) fn unknown_value(&mut self, ty: &Ty, what: &str) -> Result<Vec<Scalar>> {
        let scalar = |(ty, _): (&Ty, u64)| {
            let bits = self.unknown(ty.width(), what);
            Scalar::typed(self.g, bits, ty)
        };
        Ok(ty.scalars()?.into_iter().map(scalar).collect())
    }

    pub(super) fn pair(&mut self, Pair(first, second): &Pair<'t>) -> Result<(Ty, [Vec<Scalar>; 2])> {
        let (ty, first) = self.typed(first)?;
        let second = self.value(&ty, second)?;
        Ok((ty, [first, second]))
    }

    pub(super) fn typed(&mut self, typed: &Typed<'t>) -> Result<(Ty, Vec<Scalar>)> {
        let ty = self.module.resolve(&typed.ty)?;
        let value = self.value(&ty, &typed.operand)?;
        Ok((ty, value))
    }

    pub(super) fn value(&mut self, ty: &Ty, operand: &Operand<'t>) -> Result<Vec<Scalar>> {
        let types = ty.scalars()?;
        let scalars = match operand {
            Operand::Local(name) if let Some(known) = self.values.get(name) => known.clone(),
            Operand::Local(name) => {
                let value = self.unknown_value(ty, &format!("the value of `%{name}`"))?;
                self.values.insert(name, value.clone());
                value
            }
            Operand::Global(name) => vec![self.address_of(name, ty)?],
            Operand::Expression(operation, flags) => {
                let outer = std::mem::replace(&mut self.flags, flags.clone());
                let scalars = self.operation(operation);
                self.flags = outer;
                scalars?
            }
            Operand::Bytes(text) => {
                let bytes = Vec::from_iter(unescaped(text).into_iter().map(|byte| self.g.int(8, byte.into())));
                bytes.into_iter().map(|bits| Scalar::new(self.g, bits)).collect()
            }
            Operand::Literal(literal) => {
                types.iter().map(|(ty, _)| self.literal(ty, *literal)).collect::<Result<_>>()?
            }
            Operand::Aggregate(members) => self.aggregate(ty, members)?,
            Operand::Splat(element) if matches!(ty, Ty::Vector(..)) => {
                self.value(ty.element(), element)?.repeat(ty.count() as usize)
            }
            Operand::Splat(_) => return Err("the constant `splat`".into()),
            Operand::Opaque | Operand::Metadata(_) => self.unknown_value(ty, "a constant expression")?,
        };
        let fits = scalars.len() == types.len()
            && scalars.iter().zip(&types).all(|(scalar, (ty, _))| self.g.width(scalar.bits) == ty.width());
        if fits { Ok(scalars) } else { Err("an operand of another type than it is given".into()) }
    }

    fn aggregate(&mut self, ty: &Ty, members: &[Typed<'t>]) -> Result<Vec<Scalar>> {
        let mut scalars = Vec::new();
        for (given, index) in members.iter().zip(0..) {
            let member = ty.member(index).map_or(ty.element(), |(member, ..)| member);
            if self.module.resolve(&given.ty).as_ref() != Ok(member) || member == ty {
                return Err("a constant of another type than it is given".into());
            }
            scalars.extend(self.value(member, &given.operand)?);
        }
        Ok(scalars)
    }

    /// A literal as a scalar of some type.
    fn literal(&mut self, ty: &Ty, literal: Literal<'_>) -> Result<Scalar> {
        let bits = match literal {
            Literal::Zero | Literal::Undef | Literal::Poison => 0,
            Literal::True => 1,
            Literal::Number(word) => number(word, ty).ok_or(format!("the constant `{word}`"))?,
        };
        let bits = self.g.int(ty.width(), bits);
        let mut scalar = Scalar::new(self.g, bits);
        scalar.undef = self.g.like(bits, if literal == Literal::Undef { mask(ty.width()) } else { 0 });
        let is_poison = self.g.truth(literal == Literal::Poison);
        self.poison(&mut scalar, is_poison, "the constant `poison`");
        Ok(scalar)
    }

    /// Applies a function to the first elements of some vectors, to the second, and so on. A lone scalar serves all.
    pub(super) fn elementwise(
        &mut self,
        vectors: &[Vec<Scalar>],
        mut apply: impl FnMut(&mut Self, &[Scalar]) -> Result<Scalar>,
    ) -> Result<Vec<Scalar>> {
        let count = vectors.iter().map(Vec::len).max().unwrap_or(0);
        if vectors.iter().any(|vector| vector.len() != count && vector.len() != 1) {
            return Err("vectors of different lengths".into());
        }
        let at = |index: usize| vectors.iter().map(|vector| vector[index % vector.len()]).collect::<Vec<_>>();
        (0..count).map(|index| apply(self, &at(index))).collect()
    }

    /// A result that is poison if an operand is.
    pub(super) fn derived(&mut self, bits: Value, operands: &[Scalar]) -> Scalar {
        let poison = self.g.any(operands.iter().map(|operand| operand.poison));
        Scalar { poison, ..Scalar::new(self.g, bits) }
    }

    pub(super) fn doubt_unless_poison(&mut self, scalar: Scalar, condition: Value, what: impl Into<String>) {
        let condition = self.g.and_not(condition, scalar.poison);
        self.doubt(condition, what);
    }

    pub(super) fn doubt_undef(&mut self, scalar: Scalar) {
        let is_undef = self.g.is_nonzero(scalar.undef);
        self.doubt_unless_poison(scalar, is_undef, "a use of `undef`");
    }

    /// The bits of a scalar, for an operation that sees them all: also the payload of a NaN and the sign of a zero.
    pub(super) fn exposed(&mut self, scalar: Scalar) -> Value {
        self.doubt_undef(scalar);
        if let Holds::Results(format) | Holds::Floats(format) = scalar.holds {
            for low in (0..self.g.width(scalar.bits)).step_by(format.width() as usize) {
                let bits = self.g.extract(scalar.bits, low, format.width());
                let x = self.g.cast(bits, Type::Float(format));
                let [nan, zero] = [Class::Nan, Class::Zero].map(|class| self.g.is(class, x));
                let is_free = self.g.and(nan, scalar.nan.is_free);
                self.doubt_unless_poison(scalar, is_free, "the payload of a NaN");
                let either = self.g.and(zero, scalar.any_zero);
                self.doubt_unless_poison(scalar, either, "the sign of a zero under `nsz`");
            }
        }
        scalar.bits
    }
}
