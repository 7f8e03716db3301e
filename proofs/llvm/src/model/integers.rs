//! Integer arithmetic, comparisons and intrinsics.

use waveproof_semantics::ir::{Graph, Op, Value, mask};

use super::{Evaluator, Result, Scalar};
use crate::ll::tree::{IntegerOp, IntegerPredicate};
use crate::logic::Logic;

fn negated_if(g: &mut Graph, condition: Value, a: Value) -> Value {
    let zero = g.like(a, 0);
    let negated = g.sub(zero, a);
    g.select(condition, negated, a)
}

/// Whether a sum, a difference or a product leaves its range, if that can be told within 128 bits.
pub(super) fn overflows(g: &mut Graph, op: Op, signed: bool, [a, b]: [Value; 2]) -> Option<Value> {
    let width = if op == Op::Mul { 2 * g.width(a) } else { g.width(a) + 1 };
    let widen = |g: &mut Graph, value| if signed { g.sext(value, width) } else { g.zext(value, width) };
    (width <= 128).then(|| {
        let [x, y, narrow] = [a, b, g.binary(op, a, b)].map(|value| widen(g, value));
        let wide = g.binary(op, x, y);
        g.differ(wide, narrow)
    })
}

/// Where a result saturates: a signed one toward the sign of its first operand.
fn limit(g: &mut Graph, a: Value, signed: bool, upward: bool) -> Value {
    if !signed {
        return g.like(a, if upward { u128::MAX } else { 0 });
    }
    let sign = g.with(Op::AShr, a, (g.width(a) - 1).into());
    g.with(Op::Xor, sign, mask(g.width(a) - 1))
}

fn arithmetic(name: &str) -> Option<Op> {
    Op::named(name).filter(|op| matches!(op, Op::Add | Op::Sub | Op::Mul))
}

pub(super) fn compare(g: &mut Graph, predicate: IntegerPredicate, a: Value, b: Value) -> Value {
    use IntegerPredicate::*;
    let holds = match predicate {
        Eq | Ne => g.eq(a, b),
        Ult | Uge => g.binary(Op::Ult, a, b),
        Slt | Sge => g.binary(Op::Slt, a, b),
        Ugt | Ule => g.binary(Op::Ult, b, a),
        Sgt | Sle => g.binary(Op::Slt, b, a),
    };
    if matches!(predicate, Ne | Uge | Sge | Ule | Sle) { g.not(holds) } else { holds }
}

/// The primitive that computes an operation. A signed division uses it on the magnitudes.
fn primitive(opcode: IntegerOp) -> Op {
    match opcode {
        IntegerOp::Add => Op::Add,
        IntegerOp::Sub => Op::Sub,
        IntegerOp::Mul => Op::Mul,
        IntegerOp::UDiv | IntegerOp::SDiv => Op::UDiv,
        IntegerOp::URem | IntegerOp::SRem => Op::URem,
        IntegerOp::Shl => Op::Shl,
        IntegerOp::LShr => Op::LShr,
        IntegerOp::AShr => Op::AShr,
        IntegerOp::And => Op::And,
        IntegerOp::Or => Op::Or,
        IntegerOp::Xor => Op::Xor,
    }
}

impl Evaluator<'_, '_> {
    fn overflow(&mut self, op: Op, signed: bool, operands: [Value; 2]) -> Value {
        overflows(self.g, op, signed, operands).unwrap_or_else(|| self.unknown(1, "an overflow of over 128 bits"))
    }

    pub(super) fn compare_integers(&mut self, predicate: IntegerPredicate, x: Scalar, y: Scalar) -> Scalar {
        let [a, b] = [x, y].map(|operand| self.exposed(operand));
        [x, y].into_iter().filter(|_| x.base != y.base).for_each(|pointer| self.reveal(pointer));
        let holds = compare(self.g, predicate, a, b);
        let mut result = self.derived(holds, &[x, y]);
        if self.flags.has("samesign") {
            let signs = self.g.xor(a, b);
            let broken = self.g.is_negative(signs);
            self.poison(&mut result, broken, "`icmp samesign` that does not hold");
        }
        result
    }

    pub(super) fn integer(&mut self, opcode: IntegerOp, x: Scalar, y: Scalar) -> Scalar {
        use IntegerOp::*;
        let (op, width) = (primitive(opcode), self.g.width(x.bits));
        let wholly_undef = [x, y].iter().any(|operand| self.g.as_const(operand.undef) == Some(mask(width)));
        if wholly_undef && matches!(opcode, Add | Sub | Xor) {
            let undef = self.g.int(width, u128::MAX);
            return Scalar { undef, ..self.derived(x.bits, &[x, y]) };
        }
        let [a, b] = [x, y].map(|operand| self.exposed(operand));
        let bits = match opcode {
            UDiv | URem | SDiv | SRem => self.divide(op, matches!(opcode, SDiv | SRem), x, y),
            // Any value will do for a shift by too much, and this is the one that the chips give.
            Shl | LShr | AShr if width.is_power_of_two() && self.g.as_const(b).is_none() => {
                let count = self.g.with(Op::And, b, (width - 1).into());
                self.g.binary(op, a, count)
            }
            _ => self.g.binary(op, a, b),
        };
        let mut result = self.derived(bits, &[x, y]);
        if matches!(opcode, Shl | LShr | AShr) {
            let in_range = self.g.with(Op::Ult, b, width.into());
            let too_far = if width == 1 { b } else { self.g.not(in_range) };
            self.poison(&mut result, too_far, "a shift by the width or more");
        }
        for flag in ["nuw", "nsw", "exact", "disjoint"] {
            let g = &mut *self.g;
            let broken = match (flag, opcode) {
                _ if !self.flags.has(flag) => continue,
                ("nuw" | "nsw", Shl) => {
                    let back = g.binary(if flag == "nuw" { Op::LShr } else { Op::AShr }, bits, b);
                    g.differ(back, a)
                }
                ("nuw" | "nsw", Add | Sub | Mul) => self.overflow(op, flag == "nsw", [a, b]),
                ("exact", LShr | AShr | UDiv | SDiv) => {
                    let back = g.binary(if op == Op::UDiv { Op::Mul } else { Op::Shl }, bits, b);
                    g.differ(back, a)
                }
                ("disjoint", Or) => {
                    let common = g.and(a, b);
                    g.is_nonzero(common)
                }
                _ => continue,
            };
            self.poison(&mut result, broken, format!("`{opcode} {flag}` that does not hold"));
        }
        result
    }

    fn divide(&mut self, op: Op, signed: bool, x: Scalar, y: Scalar) -> Value {
        let (a, b, g) = (x.bits, y.bits, &mut *self.g);
        let by_zero = g.with(Op::Eq, b, 0);
        let mut cases = vec![by_zero, y.poison];
        let quotient = if signed {
            let extremes = [g.with(Op::Eq, a, 1 << (g.width(a) - 1)), g.with(Op::Eq, b, u128::MAX)];
            cases.push(g.all(extremes));
            let signs = [a, b].map(|value| g.is_negative(value));
            let (a, b) = (negated_if(g, signs[0], a), negated_if(g, signs[1], b));
            let (magnitude, sign) =
                (g.binary(op, a, b), if op == Op::UDiv { g.xor(signs[0], signs[1]) } else { signs[0] });
            negated_if(g, sign, magnitude)
        } else {
            g.binary(op, a, b)
        };
        let undefined = g.any(cases);
        self.undefined(undefined, "a division by zero, or one that overflows");
        quotient
    }

    /// An intrinsic on integers, by its name without `llvm.` and its types. `None` if it is no such intrinsic.
    pub(super) fn integer_intrinsic(&mut self, name: &str, operands: &[Scalar]) -> Option<Scalar> {
        let values: Vec<Value> = operands.iter().map(|&operand| self.exposed(operand)).collect();
        let (g, &a) = (&mut *self.g, values.first()?);
        let (width, mut poison) = (g.width(a), None);
        let alike = values.iter().all(|&value| g.width(value) == width);
        let bits = match (name, &values[1..]) {
            ("ctpop", []) => g.unary(Op::Popcount, a),
            ("bitreverse", []) => g.unary(Op::Reverse, a),
            ("bswap", []) if width % 16 == 0 => {
                let bytes: Vec<Value> = (0..width / 8).map(|byte| g.extract(a, 8 * byte, 8)).collect();
                bytes.into_iter().reduce(|high, low| g.concat(high, low))?
            }
            ("ctlz" | "cttz", &[flag]) if g.width(flag) == 1 => {
                let zero = g.with(Op::Eq, a, 0);
                poison = Some((g.and(flag, zero), "counting the zeros of 0"));
                g.unary(if name == "ctlz" { Op::Clz } else { Op::Ctz }, a)
            }
            ("abs", &[flag]) if g.width(flag) == 1 => {
                let (least, negative) = (g.with(Op::Eq, a, 1 << (width - 1)), g.is_negative(a));
                poison = Some((g.and(flag, least), "`llvm.abs` of the least integer"));
                negated_if(g, negative, a)
            }
            ("smin" | "smax" | "umin" | "umax", &[b]) if alike => {
                let less = g.binary(if name.starts_with('s') { Op::Slt } else { Op::Ult }, a, b);
                if name.ends_with("min") { g.select(less, a, b) } else { g.select(less, b, a) }
            }
            ("fshl" | "fshr", &[b, count]) if alike && (2..=64).contains(&width) => {
                let (both, count) = (g.concat(a, b), g.with(Op::URem, count, width.into()));
                let count = g.zext(count, 2 * width);
                let shifted = g.binary(if name == "fshl" { Op::Shl } else { Op::LShr }, both, count);
                g.extract(shifted, if name == "fshl" { width } else { 0 }, width)
            }
            ("uadd.sat" | "usub.sat" | "sadd.sat" | "ssub.sat", &[b]) if alike => {
                let (op, signed) = (arithmetic(&name[1..4])?, name.starts_with('s'));
                let limit = limit(g, a, signed, op == Op::Add);
                let (wrapped, overflow) = (g.binary(op, a, b), overflows(g, op, signed, [a, b])?);
                g.select(overflow, limit, wrapped)
            }
            ("ushl.sat" | "sshl.sat", &[count]) if alike && width > 1 => {
                let in_range = g.with(Op::Ult, count, width.into());
                poison = Some((g.not(in_range), "a shift by the width or more"));
                let (signed, shifted) = (name.starts_with('s'), g.binary(Op::Shl, a, count));
                let back = g.binary(if signed { Op::AShr } else { Op::LShr }, shifted, count);
                let (fits, limit) = (g.eq(back, a), limit(g, a, signed, true));
                g.select(fits, shifted, limit)
            }
            _ => return None,
        };
        let mut result = self.derived(bits, operands);
        poison.into_iter().for_each(|(condition, cause)| self.poison(&mut result, condition, cause));
        Some(result)
    }

    /// `llvm.uadd.with.overflow` and its kin: all the results, and then all the flags.
    pub(super) fn with_overflow(&mut self, name: &str, operands: &[Vec<Scalar>]) -> Result<Vec<Scalar>> {
        let op = name.get(1..4).and_then(arithmetic).filter(|_| operands.len() == 2).ok_or(name)?;
        let mut all = Vec::new();
        for is_flag in [false, true] {
            all.extend(self.elementwise(operands, |e, x| {
                let [a, b] = [x[0], x[1]].map(|operand| e.exposed(operand));
                if e.g.width(a) != e.g.width(b) {
                    return Err(name.into());
                }
                let bits = if is_flag { e.overflow(op, name.starts_with('s'), [a, b]) } else { e.g.binary(op, a, b) };
                Ok(e.derived(bits, x))
            })?);
        }
        Ok(all)
    }
}
