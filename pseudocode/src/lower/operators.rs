//! Lowers unary and binary operators, with the idioms in which the manuals write operations that round once.

mod exact;

use waveproof_semantics::ir::{Approx, Class, FloatFormat, Op};

use super::Lowerer;
use super::values::{Val, promoted};
use crate::ast::{Expr, Form};
use crate::error::Result;
use crate::types::Ty;

/// The exponent, if this is a power of two, perhaps in a cast.
fn power_of_two(expr: &Expr) -> Option<&Expr> {
    match (&expr.form, &expr.parts[..]) {
        (Form::Cast(_), [inner]) => power_of_two(inner),
        (Form::Binary("**"), [Expr { form: Form::Real(2.0, _), .. }, exponent]) => Some(exponent),
        _ => None,
    }
}

impl Lowerer<'_> {
    pub(super) fn unary(&mut self, operator: &str, inner: &Expr) -> Result<Val> {
        if operator == "!" {
            let truth = self.condition(inner)?;
            return self.op(Op::Not, Ty::BOOL, &[truth]);
        }
        let value = self.value(inner)?;
        match operator {
            "+" => Ok(value),
            "-" if value.ty.format().is_some() => {
                Ok(Val { widened: value.widened, ..self.op(Op::FNeg, value.ty, &[value])? })
            }
            "-" if self.context.closed => self.user_negation(value),
            "-" => self.integer_arithmetic("-", Val::constant(value.ty, 0), value),
            _ => self.op(Op::Not, value.ty, &[self.integral(value)?]),
        }
    }

    pub(super) fn binary(&mut self, operator: &str, a: &Expr, b: &Expr) -> Result<Val> {
        if let Some(value) = self.idiom(operator, a, b)? {
            return Ok(value);
        }
        if matches!(operator, "&&" | "||") {
            let args = [self.condition(a)?, self.condition(b)?];
            return self.op(if operator == "&&" { Op::And } else { Op::Or }, Ty::BOOL, &args);
        }
        // RDNA3's manual shifts a slice of a signed value, and means it to stay signed.
        let signed_slice =
            a.form == Form::Slice && matches!(&a.parts[0].form, Form::Member(suffix) if suffix.starts_with('i'));
        let texts = [a, b];
        let (mut a, b) =
            if self.context.closed { self.user_operands(operator, a, b)? } else { (self.value(a)?, self.value(b)?) };
        if signed_slice && operator == ">>" {
            a.ty = Ty::signed(a.ty.width);
        }
        if self.context.closed
            && let Some(value) = self.user_binary(operator, texts, a, b)?
        {
            return Ok(value);
        }
        match operator {
            "==" | "!=" | "><" | "<" | "<=" | ">" | ">=" => self.compare(operator, a, b),
            "&" | "|" | "^" => {
                let (a, b) = (self.integral(a)?, self.integral(b)?);
                let ty = if a.ty.width == b.ty.width && a.ty.width < 32 { a.ty } else { promoted(a.ty, b.ty) };
                let args = [self.convert(a, ty)?, self.convert(b, ty)?];
                self.op([Op::And, Op::Or, Op::Xor]["&|^".find(operator).unwrap_or(0)], ty, &args)
            }
            "<<" | ">>" => self.shift(operator == "<<", self.integral(a)?, self.integral(b)?),
            "**" => self.fail("`**` is known only in `x * 2.0 ** n`"),
            _ if a.ty.format().is_some() || b.ty.format().is_some() => self.float_arithmetic(operator, a, b),
            _ => self.integer_arithmetic(operator, a, b),
        }
    }

    fn idiom(&mut self, operator: &str, a: &Expr, b: &Expr) -> Result<Option<Val>> {
        let is_one = matches!(a.form, Form::Real(1.0, _));
        Ok(Some(match (operator, &b.form, &b.parts[..]) {
            ("*", ..) if let Some((x, n)) = power_of_two(b).map(|n| (a, n)).or(power_of_two(a).map(|n| (b, n))) => {
                self.scale(x, n)?
            }
            ("==", ..) if b.root().name() == Some("DENORM") => {
                let (x, _) = self.floating(a)?;
                self.op(Op::FIs(Class::Denormal), Ty::BOOL, &[x])?
            }
            ("/", Form::Call(name), [x]) if self.context.approximate && is_one && name == "sqrt" => {
                self.approximate(Approx::Rsq, x)?
            }
            ("/", ..) if self.context.approximate && is_one => self.approximate(Approx::Rcp, b)?,
            ("+", Form::Binary("*"), [x, y]) if self.context.product => {
                let args = [self.value(x)?, self.value(y)?, self.value(a)?];
                self.float_op(Op::Approx(Approx::Mac), &args)?
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn scale(&mut self, x: &Expr, n: &Expr) -> Result<Val> {
        let (x, _) = self.floating(x)?;
        let args = [self.convert(x, x.promised())?, self.value_as(n, Ty::I32)?];
        self.op(Op::FScale, args[0].ty, &args)
    }

    pub(super) fn approximate(&mut self, function: Approx, x: &Expr) -> Result<Val> {
        let (x, _) = self.floating(x)?;
        self.op(Op::Approx(function), x.ty, &[x])
    }

    /// A float primitive in the widest of its arguments' formats.
    pub(super) fn float_op(&mut self, op: Op, args: &[Val]) -> Result<Val> {
        let ty = self.common_float(&args.iter().map(|arg| arg.promised()).collect::<Vec<_>>())?;
        let args = args.iter().map(|&arg| self.operand(arg, ty)).collect::<Result<Vec<_>>>()?;
        self.op(op, ty, &args)
    }

    fn float_arithmetic(&mut self, operator: &str, a: Val, b: Val) -> Result<Val> {
        let ty = self.common_float(&[a.promised(), b.promised()])?;
        let (format, a, b) = (ty.format().unwrap_or(FloatFormat::F64), self.operand(a, ty)?, self.operand(b, ty)?);
        let b = if operator == "-" { self.op(Op::FNeg, ty, &[b])? } else { b };
        let op = match operator {
            "+" | "-" => Op::FAdd,
            "*" => Op::FMul,
            "/" => Op::FDiv,
            _ => return self.fail(format!("floats have no `{operator}`")),
        };
        match (op, a.bits().zip(b.bits())) {
            (_, Some((x, y))) => Ok(Val::constant(ty, op.evaluate(ty.lowered(), ty.lowered(), &[x, y, 0]))),
            (Op::FAdd, _) if self.context.product => {
                self.op(Op::Approx(Approx::Mac), ty, &[b, Val::real(format, 1.0), a])
            }
            (Op::FMul, _) if self.context.product => {
                self.op(Op::Approx(Approx::Mac), ty, &[a, b, Val::real(format, -0.0)])
            }
            _ => self.op(op, ty, &[a, b]),
        }
    }

    pub(super) fn integer_arithmetic(&mut self, operator: &str, a: Val, b: Val) -> Result<Val> {
        let ty = promoted(a.ty, b.ty);
        let (a, b) = (self.convert(a, ty)?, self.convert(b, ty)?);
        match operator {
            "+" | "-" if b.bits() == Some(0) => Ok(a),
            "+" if a.bits() == Some(0) => Ok(b),
            "+" => self.op(Op::Add, ty, &[a, b]),
            "-" => self.op(Op::Sub, ty, &[a, b]),
            "*" => self.op(Op::Mul, ty, &[a, b]),
            _ => {
                // Signed division truncates, so it works on magnitudes.
                let ((a, a_negative), (b, b_negative)) = (self.magnitude(a)?, self.magnitude(b)?);
                let result = self.op(if operator == "/" { Op::UDiv } else { Op::URem }, ty, &[a, b])?;
                let flips = operator == "/" && b_negative.bits() != Some(0);
                let negative = if flips { self.op(Op::Xor, Ty::BOOL, &[a_negative, b_negative])? } else { a_negative };
                self.negated_if(negative, result)
            }
        }
    }

    /// The absolute value of an integer, and whether it was negative.
    pub(super) fn magnitude(&mut self, value: Val) -> Result<(Val, Val)> {
        if !value.ty.is_signed() {
            return Ok((value, Val::constant(Ty::BOOL, 0)));
        }
        let negative = self.op(Op::Slt, Ty::BOOL, &[value, Val::constant(value.ty, 0)])?;
        Ok((self.negated_if(negative, value)?, negative))
    }

    fn negated_if(&mut self, negative: Val, value: Val) -> Result<Val> {
        if negative.bits() == Some(0) {
            return Ok(value);
        }
        let negated = self.op(Op::Sub, value.ty, &[Val::constant(value.ty, 0), value])?;
        self.op(Op::Select, value.ty, &[negative, negated, value])
    }

    pub(super) fn shift(&mut self, left: bool, value: Val, count: Val) -> Result<Val> {
        let ty = promoted(value.ty, value.ty);
        let (value, mut count) = (self.convert(value, ty)?, Val::new(count.arg, Ty::unsigned(count.ty.width)));
        if count.ty.width > ty.width {
            let limit = Val::constant(count.ty, ty.width.into());
            let small = self.op(Op::Ult, Ty::BOOL, &[count, limit])?;
            count = self.op(Op::Select, count.ty, &[small, count, limit])?;
        }
        let count = self.convert(count, ty)?;
        let right = if ty.is_signed() { Op::AShr } else { Op::LShr };
        self.op(if left { Op::Shl } else { right }, ty, &[value, count])
    }

    pub(super) fn compare(&mut self, operator: &str, a: Val, b: Val) -> Result<Val> {
        let [a, b] = self.unify(a, b)?;
        let (is_float, less) = (a.ty.format().is_some(), if a.ty.is_signed() { Op::Slt } else { Op::Ult });
        let (op, args, inverted) = match (operator, is_float) {
            ("><", true) => {
                let either = [self.op(Op::FLt, Ty::BOOL, &[a, b])?, self.op(Op::FLt, Ty::BOOL, &[b, a])?];
                (Op::Or, either, false)
            }
            ("<" | ">" | "<=" | ">=", true) => (
                if operator.len() == 1 { Op::FLt } else { Op::FLe },
                if operator.starts_with('<') { [a, b] } else { [b, a] },
                false,
            ),
            ("<" | ">=", _) => (less, [a, b], operator == ">="),
            (">" | "<=", _) => (less, [b, a], operator == "<="),
            _ => (if is_float { Op::FEq } else { Op::Eq }, [a, b], operator != "=="),
        };
        let result = self.op(op, Ty::BOOL, &args)?;
        if inverted { self.op(Op::Not, Ty::BOOL, &[result]) } else { Ok(result) }
    }
}
