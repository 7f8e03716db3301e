//! The intrinsics of the language reference that are more than one operation on each element.

use waveproof_semantics::ir::{Approx, Class, FloatFormat, Op, Type, Value, mask};

use super::atomics::Kind;
use super::floats::{float_operands, rounded};
use super::intrinsics::{Intrinsic, Meaning};
use super::{Evaluator, Result, Scalar};
use crate::ll::tree::{Cast, FloatPredicate, IntegerOp};
use crate::ll::{Cursor, Token, Ty};
use crate::logic::Logic;

/// The longest copy that is modelled, in bytes.
const MAX_COPY: u128 = 1024;

/// Older intrinsics, each with the update that it stands for.
const UPDATES: [(&str, &str); 13] = [
    ("amdgcn.atomic.inc", "uinc_wrap"),
    ("amdgcn.atomic.dec", "udec_wrap"),
    ("amdgcn.atomic.cond.sub.u32", "usub_cond"),
    ("amdgcn.global.atomic.csub", "usub_sat"),
    ("amdgcn.ds.fadd", "fadd"),
    ("amdgcn.ds.fmin", "fmin"),
    ("amdgcn.ds.fmax", "fmax"),
    ("amdgcn.global.atomic.fadd", "fadd"),
    ("amdgcn.global.atomic.fmin", "fmin"),
    ("amdgcn.global.atomic.fmax", "fmax"),
    ("amdgcn.flat.atomic.fadd", "fadd"),
    ("amdgcn.flat.atomic.fmin", "fmin"),
    ("amdgcn.flat.atomic.fmax", "fmax"),
];
/// The orderings by their numbers, which start at 2.
const ORDERINGS: [&str; 6] = ["monotonic", "seq_cst", "acquire", "release", "acq_rel", "seq_cst"];

impl Evaluator<'_, '_> {
    pub(super) fn generic(&mut self, it: &Intrinsic<'_>) -> Meaning {
        let (values, first) = (&it.values, it.types.first()?);
        Some(match (it.name, values.len()) {
            ("memcpy" | "memcpy.inline" | "memmove" | "memset" | "memset.inline", 4) => self.copy(it),
            _ if let Some(operation) = it.name.strip_prefix("vector.reduce.") => self.reduce(operation, it),
            _ if let Some(operation) = it.name.strip_prefix("experimental.constrained.") => {
                self.constrained(operation, it)
            }
            ("ptrmask", 2) => self.elementwise(values, |e, x| {
                let (mask, width) = (e.exposed(x[1]), e.g.width(x[0].bits));
                let missing = width.checked_sub(e.g.width(mask)).ok_or("a mask that is wider than its pointer")?;
                let wide = e.g.zext(mask, width);
                let whole = e.g.with(Op::Or, wide, !waveproof_semantics::ir::mask(width - missing));
                let bits = e.g.and(x[0].bits, whole);
                e.reveal(x[0]);
                Ok(e.derived(bits, x))
            }),
            ("scmp" | "ucmp", 2) if it.types[1] == *first && it.result.element().width() > 1 => {
                self.elementwise(values, |e, x| {
                    let ([a, b], op) =
                        ([x[0], x[1]].map(|it| e.exposed(it)), if it.name == "scmp" { Op::Slt } else { Op::Ult });
                    let (less, greater, width) =
                        (e.g.binary(op, a, b), e.g.binary(op, b, a), it.result.element().width());
                    let (down, up) = (e.g.int(width, u128::MAX), e.g.zext(greater, width));
                    let bits = e.g.select(less, down, up);
                    Ok(e.derived(bits, x))
                })
            }
            ("fptosi.sat" | "fptoui.sat", 1) if (1..=64).contains(&it.result.element().width()) => {
                let format = first.format()?;
                self.elementwise(values, |e, x| {
                    e.saturate(x[0], format, it.name == "fptosi.sat", it.result.element().width())
                })
            }
            ("convert.from.fp16", 1) => {
                self.elementwise(values, |e, x| e.convert(Cast::FpExt, x[0], &Ty::Float(FloatFormat::F16), &it.result))
            }
            ("convert.to.fp16", 1) => {
                self.elementwise(values, |e, x| e.convert(Cast::FpTrunc, x[0], first, &Ty::Float(FloatFormat::F16)))
            }
            // LLVM reads these older intrinsics as an `atomicrmw` at the agent's scope.
            (_, 2..) if let Some(&(_, opcode)) = UPDATES.iter().find(|row| it.name == row.0) => {
                let ordering =
                    self.immediate(it, 2).ok().and_then(|number| ORDERINGS.get((number as usize).wrapping_sub(2)));
                self.flags.0.extend([
                    (*ordering.unwrap_or(&"seq_cst"), Cursor::default()),
                    ("syncscope", Cursor(&[Token::Text("agent")])),
                ]);
                self.update_at(opcode, (first, values[0][0]), None, (&it.types[1], &values[1]))
            }
            ("frexp", 1) => self.split_exponent(it),
            // With `afn` any fair approximation will do, and the chip's own is one.
            ("exp2" | "log2", 1)
                if self.has("afn") && matches!(first.format()?, FloatFormat::F16 | FloatFormat::F32) =>
            {
                let function = if it.name == "exp2" { Approx::Exp2 } else { Approx::Log2 };
                self.doubt_always("what `afn` allows");
                self.elementwise(values, |e, x| {
                    let operand = e.as_float(x[0], first.format().ok_or(it.name)?)?;
                    let value = e.approximately(function, operand);
                    Ok(e.float_result(value, x, &[operand]))
                })
            }
            _ => return None,
        })
    }

    fn saturate(&mut self, scalar: Scalar, format: FloatFormat, signed: bool, width: u32) -> Result<Scalar> {
        let (x, g) = (self.as_float(scalar, format)?, &mut *self.g);
        let wide = g.add_node(
            if signed { Op::ToSigned } else { Op::ToUnsigned },
            Type::bits(width.next_multiple_of(32)),
            &[x],
        );
        let (most, less) = (mask(width - u32::from(signed)), if signed { Op::Slt } else { Op::Ult });
        let [most, least] = [most, if signed { !most } else { 0 }].map(|bits| g.like(wide, bits));
        let (is_above, is_below) = (g.binary(less, most, wide), g.binary(less, wide, least));
        let below = g.select(is_below, least, wide);
        let kept = if width.is_multiple_of(32) { wide } else { g.select(is_above, most, below) };
        let bits = g.extract(kept, 0, width);
        Ok(self.derived(bits, &[scalar]))
    }

    /// All the fractions, and then all the exponents. That of an infinity or a NaN is unspecified.
    fn split_exponent(&mut self, it: &Intrinsic<'_>) -> Result<Vec<Scalar>> {
        let (Some(format), Some((exponent, ..))) = (it.types[0].format(), it.result.member(1)) else {
            return Err("`llvm.frexp`".into());
        };
        let (digits, width, mut exponents) = (format.fraction_bits(), exponent.element().width().max(1), Vec::new());
        let mut all = self.elementwise(&it.values, |e, x| {
            let raw = e.as_float(x[0], format)?;
            let (operand, g) = (e.flushed_operand(x[0], raw), &mut *e.g);
            let (bits, is_denormal) = (g.to_bits(operand), g.is(Class::Denormal, operand));
            let (field, fraction) = (g.extract(bits, digits, format.exponent_bits()), g.extract(bits, 0, digits));
            let (field, zeros) = (g.zext(field, 32), g.unary(Op::Clz, fraction));
            let (zeros, zero) = (g.zext(zeros, 32), g.int(32, 0));
            let lowered = g.sub(zero, zeros);
            let biased = g.select(is_denormal, lowered, field);
            let power = g.with(Op::Sub, biased, format.bias() as u128 - 1);
            let [is_nan, is_infinite, is_zero] =
                [Class::Nan, Class::Infinite, Class::Zero].map(|class| g.is(class, operand));
            let (is_open, is_special) = (g.or(is_nan, is_infinite), g.any([is_nan, is_infinite, is_zero]));
            let power = g.select(is_special, zero, power);
            let (down, narrow) = (g.sub(zero, power), g.sext(power, width));
            let value = rounded(g, Op::FScale, Type::Float(format), &[operand, down]);
            let [all, none] = [u128::MAX, 0].map(|bits| g.int(width, bits));
            exponents.push(Scalar { undef: g.select(is_open, all, none), ..e.derived(narrow, x) });
            Ok(e.float_result(value, x, &[raw]))
        })?;
        all.extend(exponents);
        Ok(all)
    }

    /// The elements in order. A sum or a product of floats starts from a value of its own.
    fn reduce(&mut self, operation: &str, it: &Intrinsic<'_>) -> Result<Vec<Scalar>> {
        let (elements, ty, unknown) = (it.values.concat(), it.result.clone(), format!("`llvm.{}`", it.name));
        if it.types.iter().any(|given| *given.element() != ty) {
            return Err(unknown);
        }
        let step = |so_far: Scalar, &next: &Scalar| match operation {
            "fadd" | "fmul" => self.float(operation, &ty, &[so_far, next]),
            "fmin" | "fmax" => self.float(&format!("{}num", &operation[1..]), &ty, &[so_far, next]),
            "fminimum" | "fmaximum" => self.float(&operation[1..], &ty, &[so_far, next]),
            _ if let Some(op) = IntegerOp::named(operation) => Ok(self.integer(op, so_far, next)),
            _ => self.integer_intrinsic(operation, &[so_far, next]).ok_or(unknown.clone()),
        };
        Ok(vec![elements[1..].iter().try_fold(elements[0], step)?])
    }

    /// An operation that rounds to nearest, by its promise or by the function's mode. No exception traps.
    fn constrained(&mut self, operation: &str, it: &Intrinsic<'_>) -> Result<Vec<Scalar>> {
        let (mode, first, unknown) = (self.mode_register(), &it.types[0], format!("`llvm.{}`", it.name));
        let rounding = self.g.extract(mode, 0, 4);
        let is_directed = self.g.is_nonzero(rounding);
        match it.words.iter().find(|word| word.starts_with("round.")) {
            Some(&"round.tonearest") => self.undefined(is_directed, "another rounding than the IR promises"),
            Some(&"round.dynamic") if self.g.as_const(is_directed) == Some(0) => {}
            None => {}
            Some(_) => return Err(unknown),
        }
        let count = float_operands(operation).or(["fadd", "fsub", "fmul", "fdiv"].contains(&operation).then_some(2));
        self.elementwise(&it.values, |e, x| {
            match (Cast::named(operation), it.words.first().copied().and_then(FloatPredicate::named)) {
                (Some(cast), _) => e.convert(cast, x[0], first.element(), it.result.element()),
                (_, Some(predicate)) if operation.starts_with("fcmp") && x.len() == 2 => {
                    e.compare_floats(predicate as u8, first, x)
                }
                _ if count == Some(x.len()) => e.float(operation, first, x),
                _ => Err(unknown.clone()),
            }
        })
    }

    /// `llvm.memcpy`, `llvm.memmove` and `llvm.memset` of a known length.
    fn copy(&mut self, it: &Intrinsic<'_>) -> Result<Vec<Scalar>> {
        let (length, is_volatile) = (self.immediate(it, 2)?, self.immediate(it, 3)? != 0);
        if length > MAX_COPY || is_volatile {
            return Err(format!("an `llvm.{}` that is volatile, or of more than {MAX_COPY} bytes", it.name));
        } else if length == 0 {
            return Ok(Vec::new());
        }
        let reach = |e: &mut Self, at: usize| {
            e.touch((&it.types[at], it.values[at][0]), length as u64, it.alignments[at], at == 0)
        };
        let target = reach(self, 0)?;
        let bytes: Vec<Value> = match it.name.starts_with("memset") {
            true if it.types[1] != Ty::Int(8) => return Err("such an `llvm.memset`".into()),
            true => {
                self.pass(&it.values[1..2], "`llvm.memset`");
                vec![it.values[1][0].bits; length as usize]
            }
            false => {
                let source = reach(self, 1)?;
                if it.name != "memmove" {
                    self.keep_apart(source.extent, target.extent);
                }
                self.before_reading(source.extent);
                self.read(&source, 0, length as u64)
            }
        };
        let first = self.behaviour.accesses();
        self.before_writing(target.extent);
        self.write(&target, 0, &bytes);
        self.model.has_effects = true;
        self.order(Kind::Store, &target, first).map(|()| Vec::new())
    }
}
