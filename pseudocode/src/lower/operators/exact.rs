//! What differs in a user's expression: a number means what it means in mathematics, or is refused.
//!
//! The manuals rely on C's conversions. In an assumption those would leave inputs out of a proof unnoticed. So here
//! arithmetic on numbers never wraps, and comparisons go by value. Arithmetic on registers still wraps at their width.

use waveproof_semantics::ir::{Type, mask, sign_extend};

use super::super::Lowerer;
use super::super::values::{Val, promoted};
use crate::ast::{Expr, Form};
use crate::error::Result;
use crate::types::{Kind, Ty};

/// A number that is shifted this far is beyond every value of 64 bits.
const FAR: u128 = 65;

fn is_order(operator: &str) -> bool {
    matches!(operator, "<" | "<=" | ">" | ">=")
}

fn holds(ty: Ty, number: i128) -> bool {
    Val::constant(ty, number as u128).integer() == Some(number)
}

/// The parts of an expression that decide its width, if it is a number or an operator.
fn sizing_parts(expr: &Expr) -> Option<std::ops::Range<usize>> {
    match expr.form {
        Form::Integer(..) => Some(0..0),
        Form::Unary("-" | "+" | "~") | Form::Binary("<<" | ">>") => Some(0..1),
        Form::Binary("+" | "-" | "*" | "/" | "%" | "&" | "|" | "^") => Some(0..2),
        Form::Choice => Some(1..3),
        _ => None,
    }
}

/// Whether nothing but plain numbers decides its width, as in `(1 << N) - 1`. It then takes that of its surroundings.
fn is_unsized(expr: &Expr) -> bool {
    sizing_parts(expr).is_some_and(|parts| expr.parts[parts].iter().all(is_unsized))
}

/// Gives the numbers of an unsized expression at least this width. At the greatest, no shift loses a bit.
fn resize(expr: &mut Expr, width: u32) -> Result<()> {
    match expr.form {
        Form::Integer(bits, ty) if ty.width < width => {
            let number = if ty.is_signed() { sign_extend(bits, ty.width) as u128 } else { bits };
            expr.form = Form::Integer(number & mask(width), Ty::signed(width));
        }
        Form::Binary("<<") if width == Type::MAX_WIDTH && !is_unsized(&expr.parts[1]) => {
            let far = Expr::new(Form::Integer(FAR, Ty::I32), Vec::new(), expr.span)?;
            expr.parts[1] = Expr::new(Form::Call("min".into()), vec![expr.parts[1].clone(), far], expr.span)?;
        }
        _ => {}
    }
    let parts = sizing_parts(expr).unwrap_or_default();
    expr.parts[parts].iter_mut().try_for_each(|part| resize(part, width))
}

impl Lowerer<'_> {
    /// The value of an expression whose surroundings have this width.
    pub(in super::super) fn value_within(&mut self, expr: &Expr, width: u32) -> Result<Val> {
        if width <= 32 || !is_unsized(expr) {
            return self.value(expr);
        }
        let mut resized = expr.clone();
        resize(&mut resized, width)?;
        self.value(&resized)
    }

    /// Both operands, an unsized one in the width of the other.
    pub(in super::super) fn user_operands(&mut self, operator: &str, a: &Expr, b: &Expr) -> Result<(Val, Val)> {
        if is_order(operator) && is_unsized(a) && is_unsized(b) {
            return Ok((self.value_within(a, Type::MAX_WIDTH)?, self.value_within(b, Type::MAX_WIDTH)?));
        } else if matches!(operator, "<<" | ">>") || is_unsized(a) == is_unsized(b) {
            return Ok((self.value(a)?, self.value(b)?));
        }
        let (sized, other) = if is_unsized(a) { (b, a) } else { (a, b) };
        let first = self.value(sized)?;
        let second = match first.ty.format() {
            _ if is_order(operator) => self.value_within(other, Type::MAX_WIDTH)?,
            Some(_) => self.value(other)?,
            None => self.value_within(other, first.ty.width.min(64))?,
        };
        Ok(if is_unsized(a) { (second, first) } else { (first, second) })
    }

    /// An integer operator, where it does not do what it does in the manuals.
    pub(super) fn user_binary(&mut self, operator: &str, texts: [&Expr; 2], a: Val, b: Val) -> Result<Option<Val>> {
        if a.ty.format().is_some() || b.ty.format().is_some() {
            return Ok(None);
        } else if matches!(operator, "/" | "%") && b.bits() == Some(0) {
            return self.fail("this divides by zero");
        } else if matches!(operator, "<<" | ">>") && b.integer().is_some_and(|count| count < 0) {
            return self.fail("this shifts by a negative count");
        } else if (a.mixes_signs || b.mixes_signs) && (is_order(operator) || matches!(operator, ">>" | "/" | "%")) {
            return self
                .fail("it is not clear whether this is signed; put a suffix such as `.i32` on every name in it");
        }
        let may_be_negative = |value: Val, text: &Expr| {
            value.ty.is_signed() && value.bits().is_none() && !matches!(text.form, Form::Call(_))
        };
        Ok(Some(match operator {
            "+" | "-" | "*" | "/" | "<<" if a.bits().is_some() && b.bits().is_some() => self.fold(operator, a, b)?,
            "<<" if a.integer() >= Some(0) && a.ty.width < Type::MAX_WIDTH => {
                self.shift(true, Val::new(a.arg, Ty::unsigned(a.ty.width)), b)?
            }
            "/" | "%" => {
                let [a, b] = self.by_value(a, b)?;
                self.integer_arithmetic(operator, a, b)?
            }
            "+" | "-" | "*" => {
                let result = self.integer_arithmetic(operator, a, b)?;
                let loses_sign =
                    !result.ty.is_signed() && (may_be_negative(a, texts[0]) || may_be_negative(b, texts[1]));
                Val { mixes_signs: loses_sign || a.mixes_signs || b.mixes_signs, ..result }
            }
            "==" | "!=" | "><" => {
                let (a, b) = (self.as_bits_of(a, b, texts[1])?, self.as_bits_of(b, a, texts[0])?);
                let is_bitwise = a.ty.width == b.ty.width && a.bits().is_none() && b.bits().is_none();
                self.compare(operator, a, if is_bitwise { Val::new(b.arg, a.ty) } else { b })?
            }
            _ if is_order(operator) => {
                self.check_bound(texts[0], a, b, matches!(operator, "<" | ">="))?;
                self.check_bound(texts[1], b, a, matches!(operator, ">" | "<="))?;
                self.compare(operator, a, b)?
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn user_negation(&mut self, value: Val) -> Result<Val> {
        let zero = Val::constant(value.ty, 0);
        if value.bits().is_some() {
            return self.fold("-", zero, value);
        }
        let result = self.integer_arithmetic("-", zero, value)?;
        Ok(Val { mixes_signs: !result.ty.is_signed(), ..result })
    }

    /// Arithmetic on two numbers, in C's type for it or else in the narrowest that holds the result.
    fn fold(&mut self, operator: &str, a: Val, b: Val) -> Result<Val> {
        let exact = a.integer().zip(b.integer()).and_then(|(x, y)| match operator {
            "+" => x.checked_add(y),
            "-" => x.checked_sub(y),
            "*" => x.checked_mul(y),
            "/" => x.checked_div(y),
            _ => x.checked_mul(2i128.checked_pow(y.try_into().ok()?)?),
        });
        let Some(exact) = exact else { return self.fail("this number does not fit 128 bits") };
        let usual = promoted(a.ty, if operator == "<<" { a.ty } else { b.ty });
        let wider = [32, 64, 128].into_iter().filter(|&width| width >= usual.width);
        let mut types = [usual].into_iter().chain(wider.flat_map(|width| [Ty::signed(width), Ty::unsigned(width)]));
        Ok(Val::constant(types.find(|&ty| holds(ty, exact)).unwrap_or(Ty::signed(128)), exact as u128))
    }

    /// A number that is held against a value for equality, and that has the value's width but not its sign. It stands
    /// for its bits, unless the text says what type the value has.
    fn as_bits_of(&self, number: Val, other: Val, text: &Expr) -> Result<Val> {
        let opposite = if other.ty.is_signed() { Ty::unsigned } else { Ty::signed };
        let is_ambiguous =
            |it: &i128| other.bits().is_none() && !holds(other.ty, *it) && holds(opposite(other.ty.width), *it);
        match number.integer().filter(is_ambiguous) {
            Some(integer) if other.ty.kind != Kind::Bits && matches!(text.form, Form::Member(_) | Form::Cast(_)) => {
                self.fail(format!("no {} equals {integer}", other.ty))
            }
            Some(integer) => Ok(Val::constant(other.ty, integer as u128)),
            None => Ok(number),
        }
    }

    /// Refuses a bound that shows a value to be meant otherwise than its type says. `is_strict` is for a comparison
    /// that asks whether the value is below the bound, and not whether it is at most that.
    fn check_bound(&self, text: &Expr, value: Val, bound: Val, is_strict: bool) -> Result<()> {
        let Some(bound) = bound.integer().filter(|_| value.bits().is_none()) else { return Ok(()) };
        // The two numbers between which the answer changes.
        let edge = if is_strict { [bound.saturating_sub(1), bound] } else { [bound, bound.saturating_add(1)] };
        let wraps = matches!(text.form, Form::Binary("+" | "-" | "*" | "<<")) && !is_unsized(text);
        if bound < 0 && !value.ty.is_signed() {
            self.fail(format!("an unsigned value is never below {bound}; a suffix such as `.i32` reads it as signed"))
        } else if wraps && !edge.iter().all(|&number| holds(value.ty, number)) {
            self.fail(format!(
                "this wraps as {} and never passes {bound}; widen it first, as in `64'I(x.u32)`",
                value.ty
            ))
        } else {
            Ok(())
        }
    }

    /// Two integers in a type that holds the values of both.
    pub(in super::super) fn by_value(&mut self, a: Val, b: Val) -> Result<[Val; 2]> {
        let fits = |ty: Ty, value: Val| match value.integer() {
            Some(number) => holds(ty, number),
            None if ty.is_signed() == value.ty.is_signed() => ty.width >= value.ty.width,
            None => ty.is_signed() && ty.width > value.ty.width,
        };
        // The type of a variable comes first, so that a number does not widen it for nothing.
        let own = if a.bits().is_none() { [a.ty, b.ty] } else { [b.ty, a.ty] };
        let mut types = own.into_iter().chain([32, 64, 128].map(Ty::signed));
        let Some(ty) = types.find(|&ty| fits(ty, a) && fits(ty, b)) else {
            return self.fail(format!("no type holds both {} and {}", a.ty, b.ty));
        };
        Ok([self.convert(a, ty)?, self.convert(b, ty)?])
    }
}
