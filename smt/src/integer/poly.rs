//! Polynomials with integer coefficients, and intervals.

use std::collections::BTreeMap;
use std::ops;

use num_bigint::BigInt;
use num_traits::{Signed, Zero};

/// The numbers of some atoms, in order. The empty product is 1.
pub(super) type Monomial = Vec<usize>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Poly(pub(super) BTreeMap<Monomial, BigInt>);

impl Poly {
    pub(super) fn add_term(&mut self, monomial: &Monomial, coefficient: BigInt) {
        let sum = self.0.remove(monomial).unwrap_or_default() + coefficient;
        if !sum.is_zero() {
            self.0.insert(monomial.clone(), sum);
        }
    }

    pub(super) fn plus(mut self, other: &Poly, factor: &BigInt) -> Poly {
        other.0.iter().for_each(|(monomial, coefficient)| self.add_term(monomial, coefficient * factor));
        self
    }
}

/// Both ends belong to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Interval {
    pub(super) low: BigInt,
    pub(super) high: BigInt,
}

impl Interval {
    pub(super) fn new(low: impl Into<BigInt>, high: impl Into<BigInt>) -> Interval {
        Interval { low: low.into(), high: high.into() }
    }

    pub(super) fn times(&self, other: &Interval) -> Interval {
        let mut corners =
            [&self.low * &other.low, &self.low * &other.high, &self.high * &other.low, &self.high * &other.high];
        corners.sort();
        let [low, .., high] = corners;
        Interval { low, high }
    }

    pub(super) fn meet(self, other: Interval) -> Interval {
        Interval { low: self.low.max(other.low), high: self.high.min(other.high) }
    }
}

/// A polynomial, and an interval that holds its value in every state.
#[derive(Clone, Debug)]
pub(super) struct Number {
    pub(super) poly: Poly,
    pub(super) range: Interval,
}

impl Number {
    pub(super) fn constant(value: impl Into<BigInt>) -> Number {
        let (value, mut poly): (BigInt, _) = (value.into(), Poly::default());
        poly.add_term(&Vec::new(), value.clone());
        Number { poly, range: Interval::new(value.clone(), value) }
    }

    pub(super) fn scaled(&self, factor: &BigInt) -> Number {
        let range = self.range.times(&Interval::new(factor.clone(), factor.clone()));
        Number { poly: Poly::default().plus(&self.poly, factor), range }
    }

    pub(super) fn shifted(&self, bits: u32) -> Number {
        self.scaled(&power(bits))
    }
}

impl ops::Add for Number {
    type Output = Number;
    fn add(self, other: Number) -> Number {
        let range = Interval::new(self.range.low + other.range.low, self.range.high + other.range.high);
        Number { poly: self.poly.plus(&other.poly, &1.into()), range }
    }
}

impl ops::Sub for Number {
    type Output = Number;
    fn sub(self, other: Number) -> Number {
        let range = Interval::new(self.range.low - other.range.high, self.range.high - other.range.low);
        Number { poly: self.poly.plus(&other.poly, &(-1).into()), range }
    }
}

pub(super) fn power(bits: u32) -> BigInt {
    BigInt::from(1) << bits
}

pub(super) fn numeral(value: &BigInt) -> String {
    if value.is_negative() { format!("(- {})", value.abs()) } else { value.to_string() }
}
