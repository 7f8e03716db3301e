//! Typed values and the conversions between them.

use waveproof_semantics::definition::{Action, Arg, Builtin};
use waveproof_semantics::ir::{FloatFormat, Op, Type, mask, sign_extend};

use super::Lowerer;
use crate::ast::{Expr, Form};
use crate::error::Result;
use crate::types::{Kind, Ty};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Val {
    pub(super) arg: Arg,
    pub(super) ty: Ty,
    /// The format that a cast has widened it to, on paper only. The manuals widen to test for a signalling NaN,
    /// which a real conversion would quiet; so the conversion waits until arithmetic needs it.
    pub(super) widened: Option<FloatFormat>,
    /// In a user's expression: whether C takes it for unsigned although it was made of something negative.
    pub(super) mixes_signs: bool,
}

impl Val {
    pub(super) fn new(arg: Arg, ty: Ty) -> Val {
        Val { arg, ty, widened: None, mixes_signs: false }
    }

    pub(super) fn constant(ty: Ty, bits: u128) -> Val {
        Val::new(Arg::Const(ty.lowered(), bits & mask(ty.width)), ty)
    }

    pub(super) fn real(format: FloatFormat, value: f64) -> Val {
        Val::constant(Ty::float(format), format.nearest(value).into())
    }

    pub(super) fn bits(self) -> Option<u128> {
        match self.arg {
            Arg::Const(_, bits) => Some(bits),
            Arg::Temp(_) => None,
        }
    }

    /// The value of an integer constant.
    pub(super) fn integer(self) -> Option<i128> {
        let bits = self.bits().filter(|_| self.ty.format().is_none())?;
        if self.ty.is_signed() { Some(sign_extend(bits, self.ty.width)) } else { bits.try_into().ok() }
    }

    /// The value of a float constant.
    pub(super) fn number(self) -> Option<f64> {
        Some(self.ty.format()?.to_f64(self.bits()? as u64))
    }

    /// The type that the text gives it.
    pub(super) fn promised(self) -> Ty {
        self.widened.map_or(self.ty, Ty::float)
    }
}

impl Lowerer<'_> {
    pub(super) fn value(&mut self, expr: &Expr) -> Result<Val> {
        let outer = self.span;
        self.locate(expr.span);
        let value = match (&expr.form, &expr.parts[..]) {
            (Form::Integer(bits, ty), _) => Val::constant(self.checked(*ty)?, *bits),
            (Form::Real(value, ty), _) => Val::real(ty.format().unwrap_or(FloatFormat::F64), *value),
            (Form::Cast(ty), [inner]) => self.cast(inner, *ty)?,
            (Form::Call(name), args) => match self.call(name, args)? {
                Some(value) => value,
                None => return self.fail(format!("`{name}` gives no value")),
            },
            (Form::Concat, parts) => self.concat(parts)?,
            (Form::Unary(operator), [inner]) => self.unary(operator, inner)?,
            (Form::Binary(operator), [a, b]) => self.binary(operator, a, b)?,
            (Form::Choice, [condition, a, b]) => {
                let (condition, a, b) = (self.condition(condition)?, self.value(a)?, self.value(b)?);
                let [a, b] = self.unify_as_c(a, b)?;
                self.op(Op::Select, a.ty, &[condition, a, b])?
            }
            _ => {
                let place = self.place(expr, false)?;
                Val { mixes_signs: false, ..self.read(place)? }
            }
        };
        self.span = outer;
        Ok(value)
    }

    pub(super) fn value_as(&mut self, expr: &Expr, ty: Ty) -> Result<Val> {
        let value = self.value(expr)?;
        self.convert(value, ty)
    }

    pub(super) fn condition(&mut self, expr: &Expr) -> Result<Val> {
        let value = self.value(expr)?;
        match self.integral(value)? {
            value if value.ty.width == 1 => Ok(Val { ty: Ty::BOOL, ..value }),
            value => {
                let is_zero = self.op(Op::Eq, Ty::BOOL, &[value, Val::constant(value.ty, 0)])?;
                self.op(Op::Not, Ty::BOOL, &[is_zero])
            }
        }
    }

    pub(super) fn integral(&self, value: Val) -> Result<Val> {
        if value.ty.format().is_none() {
            Ok(value)
        } else {
            self.fail(format!("an integer is needed here, not {}", value.ty))
        }
    }

    pub(super) fn floating(&mut self, expr: &Expr) -> Result<(Val, FloatFormat)> {
        let value = self.value(expr)?;
        match value.ty.format() {
            Some(format) => Ok((value, format)),
            None => self
                .fail(format!("a float is needed here, not {}; a suffix such as `.f32` reads bits as one", value.ty)),
        }
    }

    /// A primitive, folded if it needs no MODE and its arguments are constants.
    pub(super) fn op(&mut self, op: Op, ty: Ty, args: &[Val]) -> Result<Val> {
        let ty = self.checked(ty)?;
        let bits: Option<Vec<u128>> = args.iter().map(|arg| arg.bits()).collect();
        match (bits, args.first()) {
            (Some(bits), Some(first)) if op.is_lane_local() && !op.takes_rounding() => {
                Ok(Val::constant(ty, op.evaluate(ty.lowered(), first.ty.lowered(), &bits)))
            }
            _ => self.compute(Action::Op(op), ty, args.iter().map(|arg| arg.arg).collect()),
        }
    }

    /// The same bits as another type of the same width.
    pub(super) fn reinterpret(&mut self, value: Val, ty: Ty) -> Result<Val> {
        match (value.ty.lowered(), ty.lowered()) {
            (from, to) if from == to => Ok(Val::new(value.arg, ty)),
            (Type::Float(_), Type::Float(_)) => {
                let bits = self.plain(value)?;
                self.reinterpret(bits, ty)
            }
            _ => self.op(Op::Cast, ty, &[value]),
        }
    }

    pub(super) fn plain(&mut self, value: Val) -> Result<Val> {
        let value = self.convert(value, value.promised())?;
        self.reinterpret(value, Ty::bits(value.ty.width))
    }

    /// Bits of a value. Those above its width are 0.
    pub(super) fn extract(&mut self, value: Val, low: u32, width: u32) -> Result<Val> {
        let ty = self.checked(Ty::bits(width))?;
        let value = self.plain(value)?;
        let value = self.convert(value, self.checked(Ty::bits(value.ty.width.max(low.saturating_add(width))))?)?;
        if width == value.ty.width { Ok(value) } else { self.op(Op::Extract(low as u8), ty, &[value]) }
    }

    /// Converts as an assignment does.
    pub(super) fn convert(&mut self, value: Val, ty: Ty) -> Result<Val> {
        let (from, ty) = (value.ty, self.checked(ty)?);
        match (from.format(), ty.format()) {
            _ if from.lowered() == ty.lowered() => Ok(Val::new(value.arg, ty)),
            (Some(_), Some(format)) => match value.number() {
                Some(number) => Ok(Val::real(format, number)),
                None => self.op(Op::FConvert, ty, &[value]),
            },
            (None, None) if ty.width < from.width => self.op(Op::Extract(0), ty, &[value]),
            (None, None) => self.op(if from.is_signed() { Op::SExt } else { Op::ZExt }, ty, &[value]),
            _ if from.width == ty.width && (from.kind == Kind::Bits || ty.kind == Kind::Bits) => {
                self.reinterpret(value, ty)
            }
            (None, Some(format)) if let Some(integer) = value.integer() => Ok(Val::real(format, integer as f64)),
            _ => self.fail(format!("{from} does not convert to {ty} without a cast")),
        }
    }

    fn cast(&mut self, inner: &Expr, ty: Ty) -> Result<Val> {
        let mut value = self.value(inner)?;
        if let (Kind::Small(name), Some(_)) = (value.ty.kind, ty.format()) {
            value = self.call_helper(&format!("{name}_to_f32"), &[value])?.unwrap_or(value);
        }
        match (value.ty.format(), ty.format()) {
            (Some(from), Some(to)) if from.width() < to.width() && value.bits().is_none() => {
                Ok(Val { widened: Some(to), ..value })
            }
            // A number in a cast to a float is the float's bit pattern.
            (None, Some(_)) if let Form::Integer(bits, _) = inner.form => Ok(Val::constant(ty, bits)),
            (None, Some(_)) if value.ty.kind != Kind::Bits && value.ty.width <= 64 => {
                self.op(if value.ty.is_signed() { Op::FromSigned } else { Op::FromUnsigned }, ty, &[value])
            }
            (Some(_), None) if ty.kind != Kind::Bits && ty.width <= 64 => {
                self.op(if ty.is_signed() { Op::ToSigned } else { Op::ToUnsigned }, ty, &[value])
            }
            _ => self.convert(value, ty),
        }
    }

    fn concat(&mut self, parts: &[Expr]) -> Result<Val> {
        let mut whole: Option<Val> = None;
        for part in parts {
            let part = self.value(part)?;
            let part = self.plain(part)?;
            whole = Some(match whole {
                Some(high) => self.op(Op::Concat, Ty::bits(high.ty.width + part.ty.width), &[high, part])?,
                None => part,
            });
        }
        whole.map_or_else(|| self.fail("there is nothing to join"), Ok)
    }

    /// Brings two values to one type for comparing them.
    pub(super) fn unify(&mut self, a: Val, b: Val) -> Result<[Val; 2]> {
        let are_integers = a.ty.format().is_none() && b.ty.format().is_none();
        if self.context.closed && are_integers { self.by_value(a, b) } else { self.unify_as_c(a, b) }
    }

    /// Brings two values to the narrowest type in which they compare as C would have them.
    fn unify_as_c(&mut self, a: Val, b: Val) -> Result<[Val; 2]> {
        let holds = |ty: Ty, value: Val| match (ty.format(), value.number(), value.integer()) {
            (Some(format), Some(number), _) => number.is_nan() || format.to_f64(format.nearest(number)) == number,
            (Some(format), _, Some(integer)) => !self.context.closed || is_exact(format, integer),
            (None, _, Some(integer)) => Val::constant(ty, integer as u128).integer() == Some(integer),
            _ => false,
        };
        let ty = match (a.ty.format(), b.ty.format()) {
            _ if a.ty == b.ty || a.bits().is_none() && holds(a.ty, b) => a.ty,
            _ if b.bits().is_none() && holds(b.ty, a) => b.ty,
            (None, None) if a.ty.is_signed() == b.ty.is_signed() => {
                if a.ty.width >= b.ty.width {
                    a.ty
                } else {
                    b.ty
                }
            }
            (None, None) => promoted(a.ty, b.ty),
            _ if self.context.closed && a.integer().or(b.integer()).is_some() => Ty::float(FloatFormat::F64),
            _ => self.common_float(&[a.ty, b.ty])?,
        };
        Ok([self.operand(a, ty)?, self.operand(b, ty)?])
    }

    /// Converts an operand. Unlike an assignment, this never takes bits for a float.
    pub(super) fn operand(&mut self, value: Val, ty: Ty) -> Result<Val> {
        match (value.ty.format(), ty.format(), value.integer()) {
            (None, Some(format), Some(integer)) if self.context.closed && !is_exact(format, integer) => {
                self.fail(format!("no {ty} equals {integer}"))
            }
            (None, Some(format), Some(integer)) => Ok(Val::real(format, integer as f64)),
            (None, Some(_), None) => self.fail(format!("{} and {ty} do not mix; add a suffix or a cast", value.ty)),
            // An atomic gives back what memory held as it was, so its inputs are flushed only where they are used.
            (Some(_), ..) if self.context.memory.is_some() && value.bits().is_none() => {
                let flushed = self.compute(Action::Builtin(Builtin::FlushInput), value.ty, vec![value.arg])?;
                self.convert(flushed, ty)
            }
            _ => self.convert(value, ty),
        }
    }

    /// The narrowest float that holds all the floats among these types.
    pub(super) fn common_float(&self, types: &[Ty]) -> Result<Ty> {
        let formats = types.iter().filter_map(|ty| ty.format());
        let widest = formats.reduce(|a, b| {
            if a != b && a.width() == b.width() { FloatFormat::F32 } else { std::cmp::max_by_key(a, b, |f| f.width()) }
        });
        widest.map_or_else(|| self.fail("a float is needed here"), |format| Ok(Ty::float(format)))
    }
}

fn is_exact(format: FloatFormat, integer: i128) -> bool {
    let nearest = format.to_f64(format.nearest(integer as f64));
    nearest.is_finite() && nearest as i128 == integer
}

/// The type of integer arithmetic on these two.
pub(super) fn promoted(a: Ty, b: Ty) -> Ty {
    let width = a.width.max(b.width).max(32);
    let unsigned = [a, b].iter().any(|ty| ty.width == width && !ty.is_signed());
    if unsigned { Ty::unsigned(width) } else { Ty::signed(width) }
}
