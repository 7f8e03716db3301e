//! What fast-math flags and `!fpmath` let a compiler compute in the place of an operation.

use waveproof_semantics::ir::{Approx, Class, FloatFormat, Graph, Op, Type, Value};

use super::floats::rounded;
use super::{Evaluator, Scalar};
use crate::logic::Logic;

/// Whether fusing `a * b + c` changes its value.
fn fusing_matters(g: &mut Graph, [a, b]: [Value; 2], c: Value) -> Value {
    let ty = g.ty(c);
    let (fused, product) = (rounded(g, Op::Fma, ty, &[a, b, c]), rounded(g, Op::FMul, ty, &[a, b]));
    let split = rounded(g, Op::FAdd, ty, &[product, c]);
    let ([x, y], nans) = ([fused, split].map(|x| g.to_bits(x)), [fused, split].map(|x| g.is(Class::Nan, x)));
    let (differ, both_nan) = (g.differ(x, y), g.all(nans));
    g.and_not(differ, both_nan)
}

impl Evaluator<'_, '_> {
    /// Another value that the flags allow for an operation, if one is picked.
    pub(super) fn relaxed(&mut self, name: &str, operands: &[Scalar], x: &[Value]) -> Option<Value> {
        let ty = self.g.ty(x[0]);
        match name {
            "fmuladd" if self.pick("fuse", usize::from(self.setting.has("fma")), 2) == 0 => {
                let product = self.float("fmul", &crate::ll::Ty::Float(ty.float()?), &operands[..2]).ok()?;
                let product = self.g.cast(product.bits, ty);
                Some(rounded(self.g, Op::FAdd, ty, &[product, x[2]]))
            }
            "fadd" | "fsub" => {
                let fusions = self.fusions(name, operands, x);
                let usual = usize::from(self.setting.has("fma"));
                let taken = (!fusions.is_empty()).then(|| self.pick("fuse", usual, fusions.len() + 1))?;
                let (factors, addend) = fusions[taken.checked_sub(1)?];
                // A product that was widened may be made from widened factors.
                let [a, b] =
                    factors.map(|it| if self.g.ty(it) == ty { it } else { rounded(self.g, Op::FConvert, ty, &[it]) });
                Some(rounded(self.g, Op::Fma, ty, &[a, b, addend]))
            }
            "sqrt" if self.may_approximate(Approx::Sqrt, x[0]) && self.pick("approximate", 1, 2) == 1 => {
                Some(self.approximately(Approx::Sqrt, x[0]))
            }
            "fdiv" => self.quotient(x[0], x[1]),
            _ => None,
        }
    }

    /// The products that a sum may be fused with, each with what is then added.
    fn fusions(&mut self, name: &str, operands: &[Scalar], x: &[Value]) -> Vec<([Value; 2], Value)> {
        let signed = |g: &mut Graph, x| if name == "fsub" { g.unary(Op::FNeg, x) } else { x };
        let mut fusions = Vec::new();
        if self.has("contract") {
            fusions.extend(operands[0].factors.map(|factors| (factors, signed(self.g, x[1]))));
            fusions.extend(operands[1].factors.map(|[a, b]| ([signed(self.g, a), b], x[0])));
        }
        fusions
    }

    /// Whether the chip's own function is as exact as the instruction at hand asks. In f32 it flushes denormals.
    fn may_approximate(&mut self, function: Approx, x: Value) -> bool {
        let Some(format @ (FloatFormat::F16 | FloatFormat::F32)) = self.g.ty(x).float() else { return false };
        let allowed = self.metadata.get("fpmath").and_then(|node| {
            let bits = super::values::number(node.words().last()?, &crate::ll::Ty::Float(FloatFormat::F32))?;
            Some(FloatFormat::F32.to_f64(bits as u64))
        });
        let flushes = [false, true].map(|is_result| self.flushes(x, is_result));
        let is_flushed = flushes.iter().all(|&it| self.g.as_const(it) == Some(1));
        let is_close = allowed.zip(function.error_bound(format)).is_some_and(|(allowed, bound)| bound <= allowed);
        self.has("afn") || is_close && (is_flushed || format == FloatFormat::F16)
    }

    pub(super) fn approximately(&mut self, function: Approx, x: Value) -> Value {
        let (ty, flush) = (self.g.ty(x), self.g.truth(self.g.ty(x) == Type::Float(FloatFormat::F32)));
        let x = self.g.add_node(Op::FFlush, ty, &[x, flush]);
        let value = rounded(self.g, Op::Approx(function), ty, &[x]);
        self.g.add_node(Op::FFlush, ty, &[value, flush])
    }

    /// A quotient through a reciprocal, if the flags allow that.
    fn quotient(&mut self, a: Value, b: Value) -> Option<Value> {
        let (ty, negated) = (self.g.ty(a), self.g.unary(Op::FNeg, b));
        let [one, minus_one] = [1.0, -1.0].map(|it| self.g.float(ty.float().unwrap_or(FloatFormat::F32), it));
        let may_approximate = self.may_approximate(Approx::Rcp, b) && self.g.as_const(b).is_none();
        let is_reciprocal = a == one || a == minus_one;
        let may_multiply = self.has("arcp") || self.has("afn");
        if !(may_multiply || is_reciprocal && may_approximate) || self.pick("approximate", 1, 2) == 0 {
            return None;
        }
        let divisor = if a == minus_one { negated } else { b };
        let reciprocal = match may_approximate {
            true => self.approximately(Approx::Rcp, divisor),
            false => rounded(self.g, Op::FDiv, ty, &[one, divisor]),
        };
        Some(if is_reciprocal { reciprocal } else { rounded(self.g, Op::FMul, ty, &[a, reciprocal]) })
    }

    /// The flags that let a compiler compute something else.
    pub(super) fn doubt_relaxation(&mut self, name: &str, result: &mut Scalar, operands: &[Scalar], x: &[Value]) {
        let flags: &[&str] = match name {
            "fdiv" | "sqrt" => &["afn", "arcp", "contract", "reassoc", "fpmath"],
            "fadd" | "fsub" | "fmul" | "fma" | "fmuladd" => &["reassoc"],
            _ => &[],
        };
        if let Some(flag) = flags.iter().find(|flag| self.has(flag)) {
            self.doubt_always(format!("what `{flag}` allows"));
        }
        let mut fusions = Vec::new();
        match name {
            "fmuladd" => fusions.push(([x[0], x[1]], x[2])),
            "fmul" if self.has("contract") => result.factors = Some([x[0], x[1]]),
            "fadd" | "fsub" => fusions = self.fusions(name, operands, x),
            _ => {}
        }
        for (factors, addend) in fusions {
            let matters =
                if self.g.ty(factors[0]) == self.g.ty(addend) && self.g.ty(addend) != Type::Float(FloatFormat::Bf16) {
                    fusing_matters(self.g, factors, addend)
                } else {
                    self.g.truth(true)
                };
            self.doubt_unless_poison(
                *result,
                matters,
                "whether a multiply and an add are fused, which the IR leaves open",
            );
        }
    }
}
