//! The functions that work on any width or format, or that stand for a primitive. All others are helpers.

use std::f64::consts::TAU;

use waveproof_semantics::definition::{Action, Builtin, Control};
use waveproof_semantics::ir::{Approx, Class, Op, Rounding, Space};

use super::Lowerer;
use super::values::Val;
use crate::ast::{Expr, Form};
use crate::error::Result;
use crate::types::Ty;

const CLASSES: [(&str, Class); 5] = [
    ("isNAN", Class::Nan),
    ("isSignalNAN", Class::Signalling),
    ("isINF", Class::Infinite),
    ("isZero", Class::Zero),
    ("isDENORM", Class::Denormal),
];
const ROUNDINGS: [(&str, Rounding); 4] = [
    ("roundEven", Rounding::NearestEven),
    ("ceil", Rounding::Up),
    ("floor", Rounding::Down),
    ("trunc", Rounding::Zero),
];
const COUNTS: [(&str, Op); 4] =
    [("popcount", Op::Popcount), ("bitCount", Op::Popcount), ("clz", Op::Clz), ("ctz", Op::Ctz)];

fn look_up<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(known, _)| *known == name).map(|&(_, value)| value)
}

fn space(name: &str, prefix: &str) -> Option<Space> {
    Space::ALL.into_iter().find(|space| name.strip_prefix(prefix) == Some(space.name()))
}

/// The factors of a product.
fn factors(expr: &Expr) -> Vec<&Expr> {
    if expr.form == Form::Binary("*") { expr.parts.iter().flat_map(factors).collect() } else { vec![expr] }
}

impl Lowerer<'_> {
    /// A built-in function that gives a value, or `None` if there is none of this name and arity.
    pub(super) fn builtin(&mut self, name: &str, args: &[Expr]) -> Result<Option<Val>> {
        Ok(Some(match (name, args) {
            (_, [x]) if let Some(class) = look_up(&CLASSES, name) => {
                let (x, _) = self.floating(x)?;
                self.op(Op::FIs(class), Ty::BOOL, &[x])?
            }
            (_, [x]) if let Some(rounding) = look_up(&ROUNDINGS, name) => {
                let (x, _) = self.floating(x)?;
                self.op(Op::FRound, x.ty, &[x, Val::constant(Ty::bits(2), rounding as u128)])?
            }
            (_, [x]) if let Some(op) = look_up(&COUNTS, name) => {
                let x = self.value(x).and_then(|x| self.integral(x))?;
                let count = self.op(op, Ty::unsigned(x.ty.width), &[x])?;
                self.convert(count, Ty::I32)?
            }
            ("isQuietNAN" | "cvtToQuietNAN" | "sign" | "exponent" | "mantissa" | "flushInput" | "flushResult", [x]) => {
                self.float_part(name, x)?
            }
            ("abs" | "log2" | "signext" | "reverse" | "is_pow2", [x]) => {
                let x = self.value(x)?;
                self.of_any_type(name, x)?
            }
            ("min" | "max", [a, b]) => {
                let (a, b) = (self.value(a)?, self.value(b)?);
                let [a, b] = self.unify(self.integral(a)?, self.integral(b)?)?;
                let first = self.compare(if name == "min" { "<" } else { ">" }, a, b)?;
                self.op(Op::Select, a.ty, &[first, a, b])?
            }
            ("signext_from_bit" | "signextFromBit", [x, width]) => self.sign_extend_from(x, width)?,
            ("fma" | "mac", [x, y, z]) => {
                let args = [self.value(x)?, self.value(y)?, self.value(z)?];
                self.float_op(
                    if name == "mac" && !self.context.closed { Op::Approx(Approx::Mac) } else { Op::Fma },
                    &args,
                )?
            }
            ("fmaToOdd", [x, y, z]) => {
                let args = [self.value(x)?, self.value(y)?, self.value(z)?];
                self.float_op(Op::FmaOdd, &args)?
            }
            ("ldexp", [x, n]) => self.scale(x, n)?,
            ("sqrt", [x]) if self.context.approximate => self.approximate(Approx::Sqrt, x)?,
            ("sqrt", [x]) => self.value(x).and_then(|x| self.float_op(Op::FSqrt, &[x]))?,
            ("pow", [Expr { form: Form::Real(2.0, _), .. }, x]) if self.context.approximate => {
                self.approximate(Approx::Exp2, x)?
            }
            ("sin" | "cos", [angle]) if self.context.approximate => {
                let turns = self.turns(angle)?;
                self.op(Op::Approx(if name == "sin" { Approx::Sin } else { Approx::Cos }), turns.ty, &[turns])?
            }
            ("TanhCubicApproximation", [x]) if self.context.approximate => self.approximate(Approx::Tanh, x)?,
            ("shuffle", [x, lane]) if !self.context.closed => {
                let args = [self.value(x)?, self.value_as(lane, Ty::U32)?];
                self.op(Op::Shuffle, args[0].ty, &args)?
            }
            ("get_hwreg", [number]) => {
                let number = self.value_as(number, Ty::U32)?;
                self.compute(Action::Builtin(Builtin::GetHwreg), Ty::U32, vec![number.arg])?
            }
            (_, [address, bytes]) if let Some(space) = space(name, "load_") => {
                let args =
                    [self.value_as(address, Ty::unsigned(space.address_width()))?, self.value_as(bytes, Ty::U32)?];
                self.compute(Action::Load(space), Ty::bits(64), args.map(|arg| arg.arg).to_vec())?
            }
            _ => return Ok(None),
        }))
    }

    /// Lowers a built-in function that only has an effect, and tells whether there is one of this name and arity.
    pub(super) fn builtin_effect(&mut self, name: &str, args: &[Val]) -> Result<bool> {
        let (action, types) = match args.len() {
            0 if let Some(control) = Control::from_name(name) => (Action::Control(control), vec![]),
            2 if name == "set_hwreg" => (Action::Builtin(Builtin::SetHwreg), vec![Ty::U32; 2]),
            3 if let Some(space) = space(name, "store_") => {
                (Action::Store(space), vec![Ty::unsigned(space.address_width()), Ty::U32, Ty::bits(64)])
            }
            _ => return Ok(false),
        };
        let args = args.iter().zip(types).map(|(&arg, ty)| Ok(self.convert(arg, ty)?.arg)).collect::<Result<_>>()?;
        self.effect(action, args);
        Ok(true)
    }

    fn float_part(&mut self, name: &str, x: &Expr) -> Result<Val> {
        let (wide, format) = self.floating(x)?;
        let x = Val::new(wide.arg, wide.ty);
        match name {
            "cvtToQuietNAN" => Ok(Val { widened: wide.widened, ..self.op(Op::FQuiet, x.ty, &[x])? }),
            "isQuietNAN" => {
                let classes = [
                    self.op(Op::FIs(Class::Nan), Ty::BOOL, &[x])?,
                    self.op(Op::FIs(Class::Signalling), Ty::BOOL, &[x])?,
                ];
                self.op(Op::Xor, Ty::BOOL, &classes)
            }
            "sign" => self.extract(x, format.width() - 1, 1),
            "flushInput" => self.compute(Action::Builtin(Builtin::FlushInput), x.ty, vec![x.arg]),
            "flushResult" => self.compute(Action::Builtin(Builtin::FlushResult), x.ty, vec![x.arg]),
            _ if wide.widened.is_some() => self.fail(format!("`{name}` of a widened float is ambiguous")),
            "mantissa" => {
                self.extract(x, 0, format.fraction_bits()).map(|bits| Val::new(bits.arg, Ty::unsigned(bits.ty.width)))
            }
            _ => self
                .extract(x, format.fraction_bits(), format.exponent_bits())
                .and_then(|field| self.convert(field, Ty::I32)),
        }
    }

    fn of_any_type(&mut self, name: &str, x: Val) -> Result<Val> {
        match (name, x.ty.format()) {
            ("abs", Some(_)) => Ok(Val { widened: x.widened, ..self.op(Op::FAbs, x.ty, &[x])? }),
            ("log2", Some(_)) if self.context.approximate => self.op(Op::Approx(Approx::Log2), x.ty, &[x]),
            (_, Some(_)) => self.integral(x),
            ("abs", _) => Ok(self.magnitude(x)?.0),
            ("reverse", _) => self.op(Op::Reverse, x.ty, &[x]),
            ("signext", _) => self.convert(Val::new(x.arg, Ty::signed(x.ty.width)), Ty::signed(64)),
            ("is_pow2", _) => {
                let ones = self.op(Op::Popcount, Ty::unsigned(x.ty.width), &[x])?;
                self.compare("==", ones, Val::constant(ones.ty, 1))
            }
            _ => {
                let zeros = self.op(Op::Clz, Ty::unsigned(x.ty.width), &[x])?;
                let zeros = self.convert(zeros, Ty::I32)?;
                self.integer_arithmetic("-", Val::constant(Ty::I32, (x.ty.width - 1).into()), zeros)
            }
        }
    }

    /// Reads the low `width` bits as signed. A width of 0 gives 0, and one beyond the value's leaves it whole.
    fn sign_extend_from(&mut self, x: &Expr, width: &Expr) -> Result<Val> {
        let x = self.value(x).and_then(|x| self.integral(x))?;
        let (x, width) = (Val::new(x.arg, Ty::signed(x.ty.width)), self.value_as(width, Ty::U32)?);
        let all = Val::constant(Ty::U32, x.ty.width.max(32).into());
        let (within, spare) = (self.compare("<", width, all)?, self.integer_arithmetic("-", all, width)?);
        let spare = self.op(Op::Select, Ty::U32, &[within, spare, Val::constant(Ty::U32, 0)])?;
        let raised = self.shift(true, x, spare)?;
        self.shift(false, raised, spare)
    }

    /// The `x` of an angle that is written as a product of `x` and constants that make a whole turn.
    fn turns(&mut self, angle: &Expr) -> Result<Val> {
        let values = factors(angle).into_iter().map(|factor| self.value(factor)).collect::<Result<Vec<_>>>()?;
        let constant: f64 = values.iter().filter_map(|value| value.number()).product();
        match values.into_iter().filter(|value| value.number().is_none()).collect::<Vec<_>>()[..] {
            [x] if x.ty.format().is_some() && (constant - TAU).abs() < 0.01 => Ok(x),
            _ => self.fail("an angle must be a float times 2 pi"),
        }
    }
}
