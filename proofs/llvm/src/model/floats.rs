//! Float arithmetic, conversions and intrinsics, with the fast-math flags.

use waveproof_semantics::Mode;
use waveproof_semantics::ir::{Class, FloatFormat, Graph, Op, Rounding, Type, Value, mask};

use super::{Evaluator, Holds, Nan, Result, Scalar};
use crate::ll::Ty;
use crate::ll::tree::Cast;
use crate::logic::Logic;

const ROUNDINGS: [(&str, Rounding); 6] = [
    ("floor", Rounding::Down),
    ("ceil", Rounding::Up),
    ("trunc", Rounding::Zero),
    ("rint", Rounding::NearestEven),
    ("nearbyint", Rounding::NearestEven),
    ("roundeven", Rounding::NearestEven),
];

const EXTREMES: [&str; 6] = ["minnum", "maxnum", "minimum", "maximum", "minimumnum", "maximumnum"];

/// How many operands a float intrinsic has, if it is modelled.
pub(super) fn float_operands(name: &str) -> Option<usize> {
    match name {
        "fabs" | "canonicalize" | "sqrt" | "round" => Some(1),
        "copysign" | "ldexp" => Some(2),
        "fma" | "fmuladd" => Some(3),
        _ if EXTREMES.contains(&name) => Some(2),
        _ => ROUNDINGS.iter().any(|(other, _)| *other == name).then_some(1),
    }
}

pub(super) fn rounded(g: &mut Graph, op: Op, ty: Type, args: &[Value]) -> Value {
    let nearest = g.int(2, Rounding::NearestEven as u128);
    g.add_node(op, ty, &[args, &[nearest]].concat())
}

impl Evaluator<'_, '_> {
    /// A scalar as a float, for an operation that keeps or ignores a NaN's payload.
    pub(super) fn as_float(&mut self, scalar: Scalar, format: FloatFormat) -> Result<Value> {
        if self.g.width(scalar.bits) != format.width() {
            return Err("a float of another type than it is given".into());
        }
        match scalar.holds {
            Holds::Results(other) | Holds::Floats(other) if other != format => _ = self.exposed(scalar),
            _ => self.doubt_undef(scalar),
        }
        Ok(self.g.cast(scalar.bits, Type::Float(format)))
    }

    /// Whether the mode flushes the denormals of a float that goes into an operation, or that comes out of one.
    pub(super) fn flushes(&mut self, x: Value, is_result: bool) -> Value {
        let wide = matches!(self.g.ty(x).float(), Some(FloatFormat::F32 | FloatFormat::Bf16));
        let mode = self.mode_register();
        let keeps = self.g.bit(mode, if wide { 4 } else { 6 } + u32::from(is_result));
        self.g.not(keeps)
    }

    /// Where the mode flushes denormals, a compiler may also keep them, for instance by dropping a multiply by 1.
    fn doubt_denormal(&mut self, scalar: Scalar, x: Value) {
        let ways = [false, true].map(|is_result| self.flushes(x, is_result));
        let (may_flush, denormal) = (self.g.any(ways), self.g.is(Class::Denormal, x));
        let matters = self.g.and(may_flush, denormal);
        self.doubt_unless_poison(scalar, matters, "a denormal, which this mode may or may not flush");
    }

    /// An operand as the mode has it.
    pub(super) fn flushed_operand(&mut self, scalar: Scalar, x: Value) -> Value {
        self.doubt_denormal(scalar, x);
        let flushes = self.flushes(x, false);
        self.g.add_node(Op::FFlush, self.g.ty(x), &[x, flushes])
    }

    /// Finishes arithmetic whose result the mode may flush.
    fn flushed_result(&mut self, mut value: Value, operands: &[Scalar], floats: &[Value]) -> Scalar {
        let (node, flushes) = (*self.g.node(value), self.flushes(value, true));
        // The chips also flush a result that is normal only by the coarser rounding of denormals.
        if let (true, Some((&last, rest))) = (node.op.can_underflow(), node.args().split_last())
            && self.g.width(last) == 2
        {
            let rounding = self.g.concat(flushes, last);
            value = self.g.add_node(node.op, node.ty, &[rest, &[rounding]].concat());
        }
        let flushed = self.g.add_node(Op::FFlush, node.ty, &[value, flushes]);
        let result = self.float_result(flushed, operands, floats);
        self.doubt_denormal(result, value);
        result
    }

    /// `nnan` and `ninf`, on an operand or on the result.
    pub(super) fn exclude_classes(&mut self, result: &mut Scalar, x: Value) {
        for (flag, class, cause) in
            [("nnan", Class::Nan, "a NaN under `nnan`"), ("ninf", Class::Infinite, "an infinity under `ninf`")]
        {
            if self.has(flag) && self.g.ty(x).float().is_some() {
                let excluded = self.g.is(class, x);
                self.poison(result, excluded, cause);
            }
        }
    }

    /// Finishes a float operation: its poison, and what `nsz` on it or before it leaves open.
    pub(super) fn float_result(&mut self, value: Value, operands: &[Scalar], floats: &[Value]) -> Scalar {
        let mut result = self.derived(value, operands);
        floats.iter().chain([&value]).for_each(|&x| self.exclude_classes(&mut result, x));
        if let Some(format) = self.g.ty(value).float() {
            (result.holds, result.nan) = (Holds::Results(format), Nan::any(self.g));
            result.any_zero = self.g.truth(self.has("nsz"));
        }
        result
    }

    /// Whether an operand is a zero that may have either sign.
    fn is_either_zero(&mut self, scalar: Scalar, x: Value) -> Value {
        let zero = self.g.is(Class::Zero, x);
        if self.has("nsz") { zero } else { self.g.and(zero, scalar.any_zero) }
    }

    /// Bits 0 to 3 of the predicate say whether it holds for equal, greater, less and unordered operands.
    pub(super) fn compare_floats(&mut self, predicate: u8, ty: &Ty, operands: &[Scalar]) -> Result<Scalar> {
        let format = ty.format().ok_or(format!("`fcmp` on `{ty}`"))?;
        let raw = [self.as_float(operands[0], format)?, self.as_float(operands[1], format)?];
        let x = [0, 1].map(|index| self.flushed_operand(operands[index], raw[index]));
        let g = &mut *self.g;
        let nans = x.map(|x| g.is(Class::Nan, x));
        let cases = [(Op::FEq, 0, 1), (Op::FLt, 1, 0), (Op::FLt, 0, 1)].map(|(op, a, b)| g.binary(op, x[a], x[b]));
        let cases = cases.into_iter().chain([g.any(nans)]).zip(0..);
        let holds = g.any(cases.filter(|(_, bit)| predicate >> bit & 1 != 0).map(|(case, _)| case));
        Ok(self.float_result(holds, operands, &raw))
    }

    /// An instruction or intrinsic whose first operand is a float of this type.
    pub(super) fn float(&mut self, name: &str, ty: &Ty, operands: &[Scalar]) -> Result<Scalar> {
        let format = ty.format().ok_or(format!("`{name}` on `{ty}`"))?;
        let count = if name == "ldexp" { 1 } else { operands.len() };
        let raw =
            operands[..count].iter().map(|&operand| self.as_float(operand, format)).collect::<Result<Vec<_>>>()?;
        if matches!(name, "fneg" | "fabs" | "copysign") {
            return Ok(self.sign_change(name, operands, &raw));
        }
        let x: Vec<Value> = raw.iter().zip(operands).map(|(&x, &operand)| self.flushed_operand(operand, x)).collect();
        let value = match self.relaxed(name, operands, &x) {
            Some(value) => value,
            None => self.float_value(name, operands, &x)?,
        };
        let mut result = self.flushed_result(value, operands, &raw);
        if name == "canonicalize" {
            (result.nan.is_quiet, result.nan.is_altered) = (self.g.truth(true), true);
            if self.setting.mode.full_register() & Mode::IEEE == 0 {
                let signalling = self.g.is(Class::Signalling, raw[0]);
                self.doubt_unless_poison(result, signalling, "a signalling NaN while IEEE mode is off");
            }
        }
        let zeros: Vec<Value> = operands.iter().zip(&x).map(|(&operand, &x)| self.is_either_zero(operand, x)).collect();
        let any = self.g.any(zeros.iter().copied());
        if x.len() == 1 || name == "fmul" {
            result.any_zero = self.g.or(result.any_zero, any);
        } else {
            let is_zero = self.g.is(Class::Zero, value);
            let unexcused = self.g.and_not(is_zero, result.any_zero);
            let shows = if name == "fdiv" { self.g.or(unexcused, zeros[1]) } else { unexcused };
            let shows = self.g.and(shows, any);
            self.doubt_unless_poison(result, shows, "the sign of a zero under `nsz`");
        }
        self.doubt_relaxation(name, &mut result, operands, &x);
        Ok(result)
    }

    /// Whether an operand is a NaN that may have either sign.
    fn has_open_sign(&mut self, scalar: Scalar, x: Value) -> Value {
        let (nan, open) = (self.g.is(Class::Nan, x), self.g.and_not(scalar.nan.is_free, scalar.nan.has_sign));
        self.g.and(nan, open)
    }

    fn sign_change(&mut self, name: &str, operands: &[Scalar], x: &[Value]) -> Scalar {
        let value = match name {
            "copysign" => {
                let (signed, magnitude) = (self.exposed(operands[1]), self.g.unary(Op::FAbs, x[0]));
                if self.has("nsz") {
                    let zero = self.g.is(Class::Zero, x[1]);
                    self.doubt_unless_poison(operands[1], zero, "the sign of a zero under `nsz`");
                }
                let (negative, negated) = (self.g.is_negative(signed), self.g.unary(Op::FNeg, magnitude));
                self.g.select(negative, negated, magnitude)
            }
            _ => self.g.unary(if name == "fneg" { Op::FNeg } else { Op::FAbs }, x[0]),
        };
        let mut result = self.float_result(value, operands, x);
        if operands[0].holds != result.holds {
            result.holds = self.g.ty(value).float().map_or(Holds::Bits, Holds::Floats);
        }
        // These three keep a NaN's bits, so it is as free as it was, but for the sign that two of them set.
        result.nan = operands[0].nan;
        if name != "fneg" {
            let is_open = if name == "fabs" { self.g.truth(false) } else { self.has_open_sign(operands[1], x[1]) };
            result.nan.has_sign = self.g.not(is_open);
        }
        result.nan.is_altered |= name != "fneg" || self.g.as_const(result.nan.is_free) != Some(1);
        if name == "fneg" {
            result.any_zero = self.g.or(result.any_zero, operands[0].any_zero);
            result.factors = operands[0].factors.map(|[a, b]| [self.g.unary(Op::FNeg, a), b]);
        }
        result
    }

    fn float_value(&mut self, name: &str, operands: &[Scalar], x: &[Value]) -> Result<Value> {
        let (ty, g) = (self.g.ty(x[0]), &mut *self.g);
        Ok(match name {
            // An f32 has more than twice the digits, so rounding to it first changes nothing.
            "fadd" | "fsub" | "fmul" | "fdiv" | "sqrt" if ty == Type::Float(FloatFormat::Bf16) => {
                let wide =
                    Vec::from_iter(x.iter().map(|&x| rounded(g, Op::FConvert, Type::Float(FloatFormat::F32), &[x])));
                let value = self.float_value(name, operands, &wide)?;
                rounded(self.g, Op::FConvert, ty, &[value])
            }
            // Halves go away from zero. What is cut off is exact, and so is the last sum.
            "round" => {
                let (toward_zero, format) = (g.int(2, Rounding::Zero as u128), ty.float().ok_or(name)?);
                let whole = g.add_node(Op::FRound, ty, &[x[0], toward_zero]);
                let negated = g.unary(Op::FNeg, whole);
                let rest = rounded(g, Op::FAdd, ty, &[x[0], negated]);
                let ([half, one, zero], rest) =
                    ([0.5, 1.0, 0.0].map(|it| g.float(format, it)), g.unary(Op::FAbs, rest));
                let (is_far, bits) = (g.binary(Op::FLe, half, rest), g.to_bits(x[0]));
                let (step, is_negative) = (g.select(is_far, one, zero), g.is_negative(bits));
                let down = g.unary(Op::FNeg, step);
                let step = g.select(is_negative, down, step);
                rounded(g, Op::FAdd, ty, &[whole, step])
            }
            "fadd" => rounded(g, Op::FAdd, ty, x),
            "fsub" => {
                let negated = g.unary(Op::FNeg, x[1]);
                rounded(g, Op::FAdd, ty, &[x[0], negated])
            }
            "fmul" => rounded(g, Op::FMul, ty, x),
            "fdiv" => rounded(g, Op::FDiv, ty, x),
            "sqrt" => rounded(g, Op::FSqrt, ty, x),
            "fma" | "fmuladd" => rounded(g, Op::Fma, ty, x),
            "canonicalize" => g.unary(Op::FQuiet, x[0]),
            "ldexp" if g.width(operands[1].bits) <= 32 => {
                let exponent = self.exposed(operands[1]);
                let exponent = self.g.sext(exponent, 32);
                rounded(self.g, Op::FScale, ty, &[x[0], exponent])
            }
            _ if EXTREMES.contains(&name) => self.extreme(name, operands, [x[0], x[1]]),
            _ if let Some(&(_, rounding)) = ROUNDINGS.iter().find(|(other, _)| *other == name) => {
                let rounding = g.int(2, rounding as u128);
                g.add_node(Op::FRound, ty, &[x[0], rounding])
            }
            _ => {
                if name == "frem" {
                    self.doubt_always("the precision of `frem`");
                }
                let bits = self.unknown(ty.width(), &format!("the result of `{name}`"));
                self.g.cast(bits, ty)
            }
        })
    }

    pub(super) fn extreme(&mut self, name: &str, operands: &[Scalar], [a, b]: [Value; 2]) -> Value {
        let g = &mut *self.g;
        let ([a_nan, b_nan], zeros) = ([a, b].map(|x| g.is(Class::Nan, x)), [a, b].map(|x| g.is(Class::Zero, x)));
        let (both_zero, a_negative) = (g.all(zeros), g.is_negative(a));
        let (less, lower_zero) = (g.binary(Op::FLt, a, b), g.and(both_zero, a_negative));
        let a_is_less = g.or(less, lower_zero);
        let ordered = if name.starts_with("min") { g.select(a_is_less, a, b) } else { g.select(a_is_less, b, a) };
        let [for_a_nan, for_b_nan] = if name.ends_with("num") { [b, a] } else { [a, b] };
        // Code that tests for NaNs itself gives the usual one.
        let usual = g.ty(a).float().filter(|_| !name.ends_with("num") && self.setting.has("v_cndmask")).map(|format| {
            g.constant(Type::Float(format), mask(format.exponent_bits() + 1) << (format.fraction_bits() - 1))
        });
        let [for_a_nan, for_b_nan] = [for_a_nan, for_b_nan].map(|nan| usual.unwrap_or(nan));
        let value = g.select(b_nan, for_b_nan, ordered);
        let value = g.select(a_nan, for_a_nan, value);
        if name.len() == "minnum".len() {
            for (&operand, x) in operands.iter().zip([a, b]) {
                // Arithmetic need not have made a NaN quiet.
                let class = if matches!(operand.holds, Holds::Results(_)) { Class::Nan } else { Class::Signalling };
                let signalling = self.g.is(class, x);
                let allowed = self.g.truth(!self.has("nnan"));
                let signalling = self.g.and(signalling, allowed);
                self.doubt_unless_poison(operand, signalling, format!("a signalling NaN in `llvm.{name}`"));
            }
        }
        value
    }

    /// A conversion to or from a float.
    pub(super) fn convert(&mut self, opcode: Cast, scalar: Scalar, from: &Ty, to: &Ty) -> Result<Scalar> {
        match (opcode, from.format(), to.format()) {
            (Cast::FpExt | Cast::FpTrunc, Some(narrow), Some(format)) if narrow != format => {
                let raw = self.as_float(scalar, narrow)?;
                let x = self.flushed_operand(scalar, raw);
                let value = rounded(self.g, Op::FConvert, Type::Float(format), &[x]);
                let mut result = self.flushed_result(value, &[scalar], &[raw]);
                let either = self.is_either_zero(scalar, x);
                result.any_zero = self.g.or(result.any_zero, either);
                result.factors = scalar.factors.filter(|_| opcode == Cast::FpExt);
                if opcode == Cast::FpTrunc && self.has("afn") {
                    self.doubt_always("what `afn` allows");
                }
                Ok(result)
            }
            (Cast::SiToFp | Cast::UiToFp, None, Some(format)) if from.width() <= 64 => {
                let (bits, signed, width) =
                    (self.exposed(scalar), opcode == Cast::SiToFp, from.width().next_multiple_of(32));
                let wide = if signed { self.g.sext(bits, width) } else { self.g.zext(bits, width) };
                let op = if signed { Op::FromSigned } else { Op::FromUnsigned };
                let value = rounded(self.g, op, Type::Float(format), &[wide]);
                Ok(Scalar { holds: Holds::Floats(format), ..self.derived(value, &[scalar]) })
            }
            (Cast::FpToSi | Cast::FpToUi, Some(format), None) => {
                let (x, width, g) = (self.as_float(scalar, format)?, to.width(), &mut *self.g);
                let magnitude_bits = if opcode == Cast::FpToSi { width - 1 } else { width };
                let limit = 2f64.powi(magnitude_bits as i32);
                let (above, least) = (g.float(format, limit), if opcode == Cast::FpToSi { -limit } else { 0.0 });
                // Where the integer below the least is no float, nothing lies between it and the least.
                let lower = match opcode == Cast::FpToUi || magnitude_bits <= format.fraction_bits() {
                    true => (Op::FLt, g.float(format, least - 1.0)),
                    false if format.to_f64(format.nearest(least)).is_infinite() => (Op::FLt, g.float(format, least)),
                    false => (Op::FLe, g.float(format, least)),
                };
                let bounds = [g.binary(lower.0, lower.1, x), g.binary(Op::FLt, x, above)];
                let inside = g.all(bounds);
                let outside = g.not(inside);
                let bits = if width <= 64 {
                    let op = if opcode == Cast::FpToSi { Op::ToSigned } else { Op::ToUnsigned };
                    let wide = g.add_node(op, Type::bits(width.next_multiple_of(32)), &[x]);
                    g.extract(wide, 0, width)
                } else {
                    self.unknown(width, "a conversion to over 64 bits")
                };
                let mut result = self.derived(bits, &[scalar]);
                self.poison(&mut result, outside, "a conversion of a float that is out of range");
                Ok(result)
            }
            _ => Err(format!("`{opcode}` from `{from}` to `{to}`")),
        }
    }
}
