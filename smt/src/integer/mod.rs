//! Bit-vector terms over the integers, for goals that are heavy on multiplication and division.
//!
//! What has no arithmetic reading, such as a shift by a variable, becomes an unknown in its range.

mod poly;
mod ring;

use std::collections::BTreeSet;
use std::fmt::Write;

use num_bigint::BigInt;
use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Graph, Op, Value, mask, sign_extend};

use self::poly::{Interval, Number, numeral, power};
use self::ring::Ring;
use crate::expand::grow;
use crate::script::Piece;
use crate::solver::Unknown;

const MAX_TERMS: usize = 5000;
/// The most runs of ones in a mask that is read as arithmetic.
const MAX_RUNS: usize = 4;

pub(crate) fn script(graph: &Graph, facts: &[Value], nonlinear: bool) -> Result<(String, Vec<Piece>), Unknown> {
    let order = graph.reachable(facts.iter().copied());
    if order.len() > MAX_TERMS {
        return Err(Unknown::TooLarge);
    }
    let mut encoder = Encoder { graph, ring: Ring::default(), pieces: Vec::new(), tables: Tables::default() };
    encoder.ring.nonlinear = nonlinear;
    encoder.ring.text = format!("(set-logic {})\n", if nonlinear { "QF_NIA" } else { "QF_LIA" });
    order.iter().for_each(|&value| encoder.survey(value));
    // A slice of an inverted value is an inverted slice.
    for &value in order.iter().rev().filter(|&&value| graph.node(value).op == Op::Not) {
        let cuts = encoder.tables.cuts.remove(&value).unwrap_or_default();
        encoder.tables.cuts.entry(graph.node(value).args()[0]).or_default().extend(cuts);
    }
    for &fact in facts {
        let formula = encoder.truth(fact);
        encoder.ring.assert(&formula);
    }
    Ok((encoder.ring.text, encoder.pieces))
}

#[derive(Default)]
struct Tables {
    /// Where each variable is sliced, so that its slices are sums of whole pieces.
    cuts: FxHashMap<Value, BTreeSet<u32>>,
    /// The bits that may be set.
    possible: FxHashMap<Value, u128>,
    residues: FxHashMap<Value, Number>,
    values: FxHashMap<Value, Number>,
    truths: FxHashMap<Value, String>,
}

struct Encoder<'a> {
    graph: &'a Graph,
    ring: Ring,
    pieces: Vec<Piece>,
    tables: Tables,
}

/// The first bit and the length of each run of ones.
fn runs(mut bits: u128) -> Vec<(u32, u32)> {
    let mut runs = Vec::new();
    while bits != 0 {
        let low = bits.trailing_zeros();
        runs.push((low, (bits >> low).trailing_ones()));
        bits &= !mask(low + (bits >> low).trailing_ones());
    }
    runs
}

impl Encoder<'_> {
    fn survey(&mut self, value: Value) {
        let node = self.graph.node(value);
        let (args, width) = (node.args(), node.ty.width());
        let possible: Vec<u128> = args.iter().map(|arg| self.tables.possible[arg]).collect();
        let constant = args.get(1).and_then(|&arg| self.graph.as_const(arg));
        let bits = match (node.op, constant) {
            (Op::Const(bits), _) => bits,
            (Op::And, _) => possible[0] & possible[1],
            (Op::Or | Op::Xor, _) => possible[0] | possible[1],
            (Op::Select, _) => possible[1] | possible[2],
            (Op::Extract(_) | Op::Concat | Op::ZExt, _) | (Op::Shl | Op::LShr, Some(_)) => {
                self.graph.apply(value, &[possible[0], constant.or(possible.get(1).copied()).unwrap_or(0)])
            }
            _ => mask(width),
        };
        self.tables.possible.insert(value, bits);
        let Some(&first) = args.first() else { return };
        let cuts = match (node.op, constant) {
            (Op::Extract(low), _) => vec![low.into(), u32::from(low) + width],
            (Op::LShr, Some(count)) => vec![count.min(128) as u32],
            (Op::And, Some(bits)) => {
                runs(bits).into_iter().take(MAX_RUNS).flat_map(|(low, length)| [low, low + length]).collect()
            }
            _ => return,
        };
        self.tables.cuts.entry(first).or_default().extend(cuts);
    }

    fn unknown(&mut self, value: Value) -> Number {
        self.ring.atom(Interval::new(0, self.tables.possible[&value]))
    }

    fn variable(&mut self, var: Value) -> Number {
        let width = self.graph.width(var);
        let cuts = self.tables.cuts.remove(&var).unwrap_or_default();
        let (mut sum, mut low) = (Number::constant(0), 0);
        for high in cuts.into_iter().filter(|&cut| 0 < cut && cut < width).chain([width]) {
            let piece = self.ring.atom(Interval::new(0, mask(high - low)));
            self.pieces.push((self.ring.print(&piece.poly), var, low));
            (sum, low) = (sum + piece.shifted(low), high);
        }
        sum
    }

    /// The value as an unsigned number.
    fn value(&mut self, value: Value) -> Number {
        if let Some(known) = self.tables.values.get(&value) {
            return known.clone();
        }
        let residue = self.residue(value);
        let number = self.ring.modulo(&residue, &power(self.graph.width(value)));
        self.tables.values.insert(value, number.clone());
        number
    }

    /// The value as a two's complement number.
    fn signed(&mut self, value: Value) -> Number {
        let width = self.graph.width(value);
        let half = Number::constant(power(width - 1));
        let biased = self.residue(value) + half.clone();
        self.ring.modulo(&biased, &power(width)) - half
    }

    /// A number that is congruent to the value, modulo 2 to its width.
    fn residue(&mut self, value: Value) -> Number {
        if let Some(known) = self.tables.residues.get(&value) {
            return known.clone();
        }
        let number = grow(|| self.arithmetic(value)).unwrap_or_else(|| self.unknown(value));
        self.tables.residues.insert(value, number.clone());
        number
    }

    fn slice(&mut self, value: Value, low: u32, width: u32) -> Number {
        let residue = self.residue(value);
        let above = self.ring.floor(&residue, &power(low));
        self.ring.modulo(&above, &power(width))
    }

    /// The bits that a constant mask keeps.
    fn masked(&mut self, value: Value, bits: u128) -> Option<Number> {
        let runs = Some(runs(bits)).filter(|runs| runs.len() <= MAX_RUNS)?;
        Some(
            runs.into_iter()
                .fold(Number::constant(0), |sum, (low, width)| sum + self.slice(value, low, width).shifted(low)),
        )
    }

    fn arithmetic(&mut self, value: Value) -> Option<Number> {
        let node = *self.graph.node(value);
        let (args, width) = (node.args(), node.ty.width());
        let constant = args.get(1).and_then(|&arg| self.graph.as_const(arg));
        let count = constant.map(|count| count.min(width.into()) as u32);
        Some(match node.op {
            Op::Const(bits) => Number::constant(bits),
            Op::Var { .. } => self.variable(value),
            Op::Not => Number::constant(mask(width)) - self.residue(args[0]),
            Op::Add => {
                self.residue(args[0])
                    + constant.map_or_else(|| self.residue(args[1]), |bits| Number::constant(sign_extend(bits, width)))
            }
            Op::Sub => self.residue(args[0]) - self.residue(args[1]),
            Op::Mul => {
                let (a, b) = (self.residue(args[0]), self.residue(args[1]));
                let product = self.ring.product(&a, &b)?;
                if constant.is_none() && a.poly.0.len() * b.poly.0.len() > 1 {
                    // The solver sees the monomials one by one, and would not find this bound on their sum.
                    let (sum, range) = (self.ring.print(&product.poly), &product.range);
                    self.ring.assert(&format!("(<= {} {sum} {})", numeral(&range.low), numeral(&range.high)));
                }
                product
            }
            Op::UDiv | Op::URem => self.division(node.op, args[0], args[1])?,
            Op::Shl => self.residue(args[0]).shifted(count?),
            Op::LShr | Op::AShr => {
                let divisor = power(count?);
                let number = if node.op == Op::LShr { self.value(args[0]) } else { self.signed(args[0]) };
                self.ring.floor(&number, &divisor)
            }
            Op::Extract(low) => {
                let residue = self.residue(args[0]);
                self.ring.floor(&residue, &power(low.into()))
            }
            Op::Concat => self.residue(args[0]).shifted(self.graph.width(args[1])) + self.value(args[1]),
            Op::ZExt => self.value(args[0]),
            Op::SExt => self.signed(args[0]),
            // A carry is a floor like any other: a < b exactly when a - b is negative.
            Op::Ult | Op::Slt => {
                let [a, b] =
                    [args[0], args[1]].map(|arg| if node.op == Op::Ult { self.value(arg) } else { self.signed(arg) });
                let difference = a - b;
                let reach = (-&difference.range.low - BigInt::from(1)).max(difference.range.high.clone()).bits();
                Number::constant(0) - self.ring.floor(&difference, &power(reach as u32))
            }
            Op::Eq | Op::And | Op::Or | Op::Xor | Op::Select if width == 1 => {
                let condition = self.truth(value);
                self.choice(&condition, Number::constant(1), Number::constant(0))
            }
            Op::And | Op::Or | Op::Xor => {
                let both = self.conjunction(args[0], args[1]);
                match node.op {
                    Op::And => both,
                    op => self.residue(args[0]) + self.residue(args[1]) - both.shifted((op == Op::Xor).into()),
                }
            }
            Op::Select => match [args[1], args[2]].map(|arm| self.value(arm)) {
                [a, b] if self.is_table(args[1], 2) && self.is_table(args[2], 2) => {
                    let (condition, range) = (self.value(args[0]), hull(&a, &b));
                    Number { range, ..self.ring.product(&condition, &(a - b.clone()))? + b }
                }
                [a, b] => {
                    let condition = self.truth(args[0]);
                    self.choice(&condition, a, b)
                }
            },
            _ => return None,
        })
    }

    /// Whether the value is a choice among a few constants, so that a product with it is still linear by cases.
    fn is_table(&self, value: Value, depth: u32) -> bool {
        let node = self.graph.node(value);
        matches!(node.op, Op::Const(_))
            || node.op == Op::Select && depth > 0 && node.args()[1..].iter().all(|&arm| self.is_table(arm, depth - 1))
    }

    fn choice(&mut self, condition: &str, a: Number, b: Number) -> Number {
        let result = self.ring.atom(hull(&a, &b));
        let [name, a, b] = [&result, &a, &b].map(|number| self.ring.print(&number.poly));
        self.ring.assert(&format!("(= {name} (ite {condition} {a} {b}))"));
        result
    }

    /// The bitwise AND, from which OR and XOR follow.
    fn conjunction(&mut self, a: Value, b: Value) -> Number {
        let shared = self.tables.possible[&a] & self.tables.possible[&b];
        if shared == 0 {
            return Number::constant(0);
        }
        if let Some(masked) = self.graph.as_const(b).and_then(|bits| self.masked(a, bits)) {
            return masked;
        }
        let [x, y] = [a, b].map(|arg| self.value(arg));
        let (both, ones) = (self.ring.atom(Interval::new(0, shared)), mask(self.graph.width(a)));
        let [name, x, y] = [&both, &x, &y].map(|number| self.ring.print(&number.poly));
        self.ring.assert(&format!("(and (<= {name} {x}) (<= {name} {y}) (<= (+ {x} {y}) (+ {name} {ones})))"));
        both
    }

    fn division(&mut self, op: Op, a: Value, b: Value) -> Option<Number> {
        let dividend = self.value(a);
        if let Some(divisor) = self.graph.as_const(b).filter(|&bits| bits != 0).map(BigInt::from) {
            return Some(if op == Op::UDiv {
                self.ring.floor(&dividend, &divisor)
            } else {
                self.ring.modulo(&dividend, &divisor)
            });
        }
        let (divisor, ones) = (self.value(b), mask(self.graph.width(a)));
        let [quotient, remainder] = [(); 2].map(|()| self.ring.atom(Interval::new(0, ones)));
        let sum = self.ring.product(&quotient, &divisor)? + remainder.clone();
        let [x, y, q, r, sum] =
            [&dividend, &divisor, &quotient, &remainder, &sum].map(|number| self.ring.print(&number.poly));
        self.ring.assert(&format!("(and (= {x} {sum}) (ite (= {y} 0) (and (= {q} {ones}) (= {r} {x})) (< {r} {y})))"));
        Some(if op == Op::UDiv { quotient } else { remainder })
    }

    /// The name of a formula for a value of one bit.
    fn truth(&mut self, value: Value) -> String {
        if let Some(known) = self.tables.truths.get(&value) {
            return known.clone();
        }
        let formula = grow(|| self.formula(value));
        let name = format!("c{}", self.tables.truths.len());
        let _ = writeln!(self.ring.text, "(define-fun {name} () Bool {formula})");
        self.tables.truths.insert(value, name.clone());
        name
    }

    fn formula(&mut self, value: Value) -> String {
        let node = *self.graph.node(value);
        let args = node.args();
        let logic = args.iter().all(|&arg| self.graph.width(arg) == 1);
        let mut connect =
            |name: &str| format!("({name} {})", args.iter().map(|&arg| self.truth(arg)).collect::<Vec<_>>().join(" "));
        let (relation, difference) = match node.op {
            Op::Not | Op::And | Op::Or | Op::Xor => return connect(node.op.name()),
            Op::Select => return connect("ite"),
            Op::Eq if logic => return connect("="),
            Op::Eq => {
                let (difference, modulus) =
                    (self.residue(args[0]) - self.residue(args[1]), power(self.graph.width(args[0])));
                match self.ring.modulo(&difference, &modulus) {
                    settled if settled.poly.0.keys().all(Vec::is_empty) => ("=", settled),
                    _ => ("=", self.value(args[0]) - self.value(args[1])),
                }
            }
            Op::Ult => ("<", self.value(args[0]) - self.value(args[1])),
            Op::Slt => ("<", self.signed(args[0]) - self.signed(args[1])),
            _ => (">", self.value(value)),
        };
        format!("({relation} {} 0)", self.ring.print(&difference.poly))
    }
}

fn hull(a: &Number, b: &Number) -> Interval {
    Interval::new(a.range.low.clone().min(b.range.low.clone()), a.range.high.clone().max(b.range.high.clone()))
}
