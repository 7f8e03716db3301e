//! Multiplying by a constant: shifts and adds where they are cheaper than a multiply.

use super::{Helper, MULTIPLY_SLOTS, Plan, int, step};
use crate::amd::class::{V, Word};
use crate::amd::kind::Plain;
use crate::amd::operand::{Item, Raw};
use crate::amd::{Builder, In, Inst, Out};

impl Builder {
    /// The low 32 bits of `x * factor` in each active lane.
    #[track_caller]
    pub fn multiply<D: Out<V<1>>>(&self, dst: D, x: impl In<Word>, factor: u32) -> Inst<'_, Plain, D::Result> {
        let (helper, [dst, x]) = self.helper([dst.place(), x.raw()]);
        let plan = helper.multiply(dst, x, factor, false);
        helper.emit(plan).typed()
    }

    /// Like [`multiply`](Builder::multiply), for an `x` that the caller knows to be below 2²⁴. The factor need not be.
    #[track_caller]
    pub fn multiply_24<D: Out<V<1>>>(&self, dst: D, x: impl In<Word>, factor: u32) -> Inst<'_, Plain, D::Result> {
        let (helper, [dst, x]) = self.helper([dst.place(), x.raw()]);
        let plan = helper.multiply(dst, x, factor, true);
        helper.emit(plan).typed()
    }
}

/// An instruction that takes the product so far, `t`, to a greater multiple of `x`.
#[derive(Clone, Copy)]
enum Link {
    /// `t << n`
    Shift(u32),
    /// `(t << n) + x`
    ShiftAddX(u32),
    /// `(t << n) + t`
    ShiftAddSelf(u32),
    /// `t - x`
    MinusX,
    /// `x - t`
    FromX,
    /// `-t`
    Negate,
}

/// A chain of exactly `length` links from `x` to `x * factor`, found from its end.
fn chain(factor: u32, length: usize) -> Option<Vec<Link>> {
    if length == 0 || factor == 0 {
        return (factor == 1).then(Vec::new);
    }
    let odd_part = |value: u32| (value.trailing_zeros() % 32, value >> (value.trailing_zeros() % 32));
    let last = match (odd_part(factor), odd_part(factor - 1)) {
        ((0, _), (shift, rest)) => (Link::ShiftAddX(shift), rest),
        ((shift, rest), _) => (Link::Shift(shift), rest),
    };
    let divisors = (1..32).filter(|shift| factor.is_multiple_of((1 << shift) + 1));
    let products = divisors.map(|shift| (Link::ShiftAddSelf(shift), factor / ((1 << shift) + 1)));
    let differences = [
        (Link::MinusX, factor.wrapping_add(1)),
        (Link::FromX, 1u32.wrapping_sub(factor)),
        (Link::Negate, factor.wrapping_neg()),
    ];
    let mut ends = [last].into_iter().chain(differences).chain(products);
    ends.find_map(|(link, rest)| Some([chain(rest, length - 1)?, vec![link]].concat()))
}

impl Helper<'_> {
    fn multiply(&self, dst: Raw, x: Raw, factor: u32, narrow: bool) -> Plan {
        match (x.item, factor) {
            (Item::Integer(x), _) => return self.copy(self.destination(), int((x as u32).wrapping_mul(factor))),
            (_, 0) => return self.copy(self.destination(), int(0)),
            (_, 1) => return self.copy(self.destination(), x),
            _ => {}
        }
        let product = |name, factor: u32| self.binary([name; 2], &[dst], [int(factor), x], &[]);
        let mut plans = vec![product("v_mul_lo_u32", factor)];
        plans.extend(
            (1..=MULTIPLY_SLOTS).find_map(|length| chain(factor, length)).map(|links| self.links(dst, x, &links)),
        );
        let zeros = if factor >> 24 == 0 { 0 } else { factor.trailing_zeros() };
        if narrow && factor >> zeros >> 24 == 0 {
            let shift = (zeros > 0).then(|| step("v_lshlrev_b32", &[dst, int(zeros), dst]));
            plans.push(product("v_mul_u32_u24", factor >> zeros).into_iter().chain(shift).collect());
        } else if narrow && factor.wrapping_neg() >> 24 == 0 {
            plans.push(
                [product("v_mul_u32_u24", factor.wrapping_neg()), vec![step("v_sub_u32", &[dst, int(0), dst])]]
                    .concat(),
            );
        }
        self.cheapest(plans)
    }

    fn links(&self, dst: Raw, x: Raw, links: &[Link]) -> Plan {
        let mut t = x;
        let instruction = |(index, link): (usize, &Link)| {
            let needs_x = |link: &Link| matches!(link, Link::ShiftAddX(_) | Link::MinusX | Link::FromX);
            let to = if links[index + 1..].iter().any(needs_x) { self.spare() } else { dst };
            let from = std::mem::replace(&mut t, to);
            match *link {
                Link::Shift(count) => step("v_lshlrev_b32", &[to, int(count), from]),
                Link::ShiftAddX(count) => step("v_lshl_add_u32", &[to, from, int(count), x]),
                Link::ShiftAddSelf(count) => step("v_lshl_add_u32", &[to, from, int(count), from]),
                Link::MinusX => step("v_subrev_u32", &[to, x, from]),
                Link::FromX => step("v_sub_u32", &[to, x, from]),
                Link::Negate => step("v_sub_u32", &[to, int(0), from]),
            }
        };
        links.iter().enumerate().map(instruction).collect()
    }
}
