//! Integer arithmetic in a normal form: polynomials over atoms, where a floor of a quotient is an atom too.
//!
//! Carries and high halves are all floors, and nested floors merge. So two ways of doing one long multiplication
//! usually end as the same polynomial, and the solver has only linear work left.

use std::fmt::Write;

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{One, Signed, Zero};
use rustc_hash::FxHashMap;

use super::poly::{Interval, Monomial, Number, Poly, numeral, power};

/// The most terms that a product may have.
const MAX_PRODUCT_TERMS: usize = 400;

/// How much smaller a divisor must be for a quotient to be rewritten with it.
const MIN_SAVED_BITS: u32 = 8;

struct Atom {
    range: Interval,
    /// The dividend and divisor, if it is a floor.
    floor: Option<(Poly, BigInt)>,
    declared: bool,
}

#[derive(Default)]
pub(super) struct Ring {
    /// The declarations and assertions so far. An atom appears only once something printed needs it.
    pub(super) text: String,
    pub(super) nonlinear: bool,
    atoms: Vec<Atom>,
    floors: FxHashMap<(Poly, BigInt), usize>,
    products: FxHashMap<Monomial, String>,
}

impl Ring {
    fn number_of(&self, atom: usize) -> Number {
        Number { poly: Poly([(vec![atom], BigInt::one())].into()), range: self.atoms[atom].range.clone() }
    }

    /// A new unknown.
    pub(super) fn atom(&mut self, range: Interval) -> Number {
        self.atoms.push(Atom { range, floor: None, declared: false });
        self.number_of(self.atoms.len() - 1)
    }

    fn range_of(&self, monomial: &[usize]) -> Interval {
        monomial.iter().fold(Interval::new(1, 1), |range, &atom| range.times(&self.atoms[atom].range))
    }

    fn bounded(&self, poly: Poly) -> Number {
        let mut range = Interval::new(0, 0);
        for (monomial, coefficient) in &poly.0 {
            let term = self.range_of(monomial).times(&Interval::new(coefficient.clone(), coefficient.clone()));
            range = Interval::new(range.low + term.low, range.high + term.high);
        }
        Number { poly, range }
    }

    pub(super) fn product(&mut self, a: &Number, b: &Number) -> Option<Number> {
        if a.poly.0.len() * b.poly.0.len() > MAX_PRODUCT_TERMS {
            return None;
        }
        let mut poly = Poly::default();
        for ((x, c), (y, d)) in a.poly.0.iter().flat_map(|x| b.poly.0.iter().map(move |y| (x, y))) {
            let mut monomial = [x.as_slice(), y].concat();
            monomial.sort_unstable();
            monomial.dedup_by(|a, b| a == b && self.atoms[*a].range == Interval::new(0, 1));
            poly.add_term(&monomial, c * d);
        }
        Some(Number { poly, range: a.range.times(&b.range) })
    }

    /// `floor(number / divisor)`, for a positive divisor.
    pub(super) fn floor(&mut self, number: &Number, divisor: &BigInt) -> Number {
        let range = Interval::new(number.range.low.div_floor(divisor), number.range.high.div_floor(divisor));
        if range.low == range.high {
            return Number::constant(range.low);
        }
        let floor = self.floor_of(&number.poly, divisor);
        Number { range: floor.range.meet(range), poly: floor.poly }
    }

    fn floor_of(&mut self, poly: &Poly, divisor: &BigInt) -> Number {
        // Whole multiples of the divisor come out, and what stays has coefficients as near 0 as can be.
        let (mut whole, mut rest) = (Poly::default(), Poly::default());
        for (monomial, coefficient) in &poly.0 {
            let bias = if monomial.is_empty() { BigInt::zero() } else { (divisor - 1) / 2 };
            let quotient = (coefficient + bias).div_floor(divisor);
            rest.add_term(monomial, coefficient - &quotient * divisor);
            whole.add_term(monomial, quotient);
        }
        let (whole, rest) = (self.bounded(whole), self.bounded(rest));
        let range = Interval::new(rest.range.low.div_floor(divisor), rest.range.high.div_floor(divisor));
        if range.low == range.high {
            return whole + Number::constant(range.low);
        }
        // A function of one bit is linear in it.
        let mut unknowns = rest.poly.0.iter().filter(|(monomial, _)| !monomial.is_empty());
        if let (Some((monomial, coefficient)), None) = (unknowns.next(), unknowns.next())
            && self.range_of(monomial) == Interval::new(0, 1)
        {
            let constant = rest.poly.0.get(&Vec::new()).cloned().unwrap_or_default();
            let (at_zero, at_one) = (constant.div_floor(divisor), (constant + coefficient).div_floor(divisor));
            let bit = self.bounded(Poly([(monomial.clone(), BigInt::one())].into()));
            return whole + bit.scaled(&(at_one - &at_zero)) + Number::constant(at_zero);
        }
        // Terms that together stay below a factor of all the others, and of the divisor, cannot matter.
        for step in (1..=divisor.trailing_zeros().unwrap_or(0) as u32).rev().map(power) {
            let (large, small): (Vec<_>, Vec<_>) =
                rest.poly.0.clone().into_iter().partition(|(_, c)| c.is_multiple_of(&step));
            let small = self.bounded(Poly(small.into_iter().collect())).range;
            if !large.is_empty() && small.low.div_floor(&step) == small.high.div_floor(&step) {
                let mut reduced = Poly(large.into_iter().map(|(monomial, c)| (monomial, c / &step)).collect());
                reduced.add_term(&Vec::new(), small.low.div_floor(&step));
                return whole + self.floor_of(&reduced, &(divisor / step));
            }
        }
        // floor((floor(q / e) + a) / d) is floor((q + e * a) / (e * d)). Only the newest atom is opened, so this ends.
        let newest = rest.poly.0.keys().flatten().max().copied().unwrap_or(0);
        let alone = rest.poly.0.keys().filter(|monomial| monomial.contains(&newest)).count() == 1;
        if alone
            && rest.poly.0.get(&vec![newest]).is_some_and(One::is_one)
            && let Some((inner, factor)) = self.atoms[newest].floor.clone()
        {
            let mut others = rest.poly;
            others.0.remove(&vec![newest]);
            let merged = self.floor_of(&inner.plus(&others, &factor), &(divisor * &factor));
            return whole + Number { range: merged.range.meet(range), poly: merged.poly };
        }
        if let Some((simpler, smaller)) = self.simpler_quotient(&rest.poly, divisor) {
            let floor = self.floor_of(&simpler, &smaller);
            return whole + Number { range: floor.range.meet(range), poly: floor.poly };
        }
        let key = (rest.poly, divisor.clone());
        let atom = *self.floors.entry(key.clone()).or_insert_with(|| {
            self.atoms.push(Atom { range, floor: Some(key), declared: false });
            self.atoms.len() - 1
        });
        whole + self.number_of(atom)
    }

    /// A quotient with a much smaller divisor that has the same floor, as `x / 7` has for its magic multiplier.
    ///
    /// For any `q`, `floor(p / d)` is `floor(floor(p * q / d) / q)`. If the coefficients of `p * q` are so close to
    /// multiples of `d` that the errors cannot add up to another one, the inner floor is a polynomial. The `q` to try
    /// are the denominators of the continued fraction of the smallest coefficient over `d`.
    fn simpler_quotient(&self, poly: &Poly, divisor: &BigInt) -> Option<(Poly, BigInt)> {
        let smallest = poly
            .0
            .iter()
            .filter(|(monomial, _)| !monomial.is_empty())
            .map(|(_, coefficient)| coefficient.abs())
            .min()?;
        let (mut above, mut below, mut earlier, mut q) = (divisor.clone(), smallest, BigInt::zero(), BigInt::one());
        while !below.is_zero() {
            let (step, remainder) = above.div_rem(&below);
            (above, below, earlier, q) = (below, remainder, q.clone(), step * &q + earlier);
            if &q << MIN_SAVED_BITS > *divisor {
                break;
            }
            let (mut near, mut errors) = (Poly::default(), Poly::default());
            for (monomial, coefficient) in &poly.0 {
                let nearest = (coefficient * &q + divisor / 2u8).div_floor(divisor);
                errors.add_term(monomial, coefficient * &q - &nearest * divisor);
                near.add_term(monomial, nearest);
            }
            let errors = self.bounded(errors).range;
            if errors.low.div_floor(divisor) == errors.high.div_floor(divisor) {
                near.add_term(&Vec::new(), errors.low.div_floor(divisor));
                return Some((near, q));
            }
        }
        None
    }

    /// The remainder that is not negative, for a positive divisor.
    pub(super) fn modulo(&mut self, number: &Number, divisor: &BigInt) -> Number {
        let remainder = number.clone() - self.floor(number, divisor).scaled(divisor);
        let range = remainder.range.meet(Interval::new(0, divisor - 1));
        Number { range: self.bounded(remainder.poly.clone()).range.meet(range), poly: remainder.poly }
    }

    pub(super) fn assert(&mut self, formula: &str) {
        let _ = writeln!(self.text, "(assert {formula})");
    }

    fn declare(&mut self, name: &str, range: &Interval) {
        let _ = writeln!(self.text, "(declare-fun {name} () Int)");
        self.assert(&format!("(<= {} {name} {})", numeral(&range.low), numeral(&range.high)));
    }

    fn name(&mut self, monomial: &[usize]) -> String {
        if let &[atom] = monomial {
            let name = format!("n{atom}");
            if !std::mem::replace(&mut self.atoms[atom].declared, true) {
                self.declare(&name, &self.range_of(monomial));
                if let Some((dividend, divisor)) = self.atoms[atom].floor.clone() {
                    let dividend = crate::expand::grow(|| self.print(&dividend));
                    self.assert(&format!("(<= 0 (- {dividend} (* {divisor} {name})) {})", &divisor - 1));
                }
            }
            return name;
        }
        if let Some(name) = self.products.get(monomial) {
            return name.clone();
        }
        let (left, right) = monomial.split_at(monomial.len() - 1);
        let (x, y, name) = (self.name(left), self.name(right), format!("p{}", self.products.len()));
        self.products.insert(monomial.to_vec(), name.clone());
        self.declare(&name, &self.range_of(monomial));
        // McCormick's envelope, which is exact if a factor is 0 or 1.
        let (a, b) = (self.range_of(left), self.range_of(right));
        for (p, q, relation) in
            [(&a.low, &b.low, ">="), (&a.high, &b.high, ">="), (&a.low, &b.high, "<="), (&a.high, &b.low, "<=")]
        {
            self.assert(&format!(
                "({relation} {name} (+ (* {} {y}) (* {} {x}) {}))",
                numeral(p),
                numeral(q),
                numeral(&-(p * q))
            ));
        }
        if self.nonlinear {
            self.assert(&format!("(= {name} (* {x} {y}))"));
        }
        name
    }

    pub(super) fn print(&mut self, poly: &Poly) -> String {
        let term = |(monomial, coefficient): (&Monomial, &BigInt)| match monomial.as_slice() {
            [] => numeral(coefficient),
            _ if coefficient.is_one() => self.name(monomial),
            _ => format!("(* {} {})", numeral(coefficient), self.name(monomial)),
        };
        let terms: Vec<String> = poly.0.iter().map(term).collect();
        match terms.as_slice() {
            [] => "0".into(),
            [only] => only.clone(),
            _ => format!("(+ {})", terms.join(" ")),
        }
    }
}
