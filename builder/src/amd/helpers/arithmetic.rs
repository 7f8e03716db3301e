//! 32-bit addition and subtraction of any two operands, with and without carries.

use super::{Helper, Plan, step};
use crate::amd::class::{Carry, Lanes, V, Word};
use crate::amd::kind::Plain;
use crate::amd::operand::{File, Item, Raw};
use crate::amd::{Builder, In, Inst, Out};

/// An instruction, and the one that takes its two sources the other way round.
type Names = [&'static str; 2];

/// Without a carry, with one out, and with one in too on RDNA and on CDNA. RDNA knows the first pair as aliases.
const ADD: [Names; 4] = [["v_add_u32"; 2], ["v_add_co_u32"; 2], ["v_add_co_ci_u32"; 2], ["v_addc_co_u32"; 2]];
const SUBTRACT: [Names; 4] = [
    ["v_sub_u32", "v_subrev_u32"],
    ["v_sub_co_u32", "v_subrev_co_u32"],
    ["v_sub_co_ci_u32", "v_subrev_co_ci_u32"],
    ["v_subb_co_u32", "v_subbrev_co_u32"],
];

macro_rules! arithmetic {
    ($names:ident, $(#[$doc:meta])* $plain:ident, $(#[$carry_doc:meta])* $with_carry:ident) => {
        $(#[$doc])*
        #[track_caller]
        pub fn $plain<D: Out<V<1>>>(&self, dst: D, a: impl In<Word>, b: impl In<Word>) -> Inst<'_, Plain, D::Result> {
            let (helper, [dst, a, b]) = self.helper([dst.place(), a.raw(), b.raw()]);
            let plan = helper.binary($names[0], &[dst], [a, b], &[]);
            helper.emit(plan).typed()
        }

        $(#[$carry_doc])*
        #[track_caller]
        pub fn $with_carry<D: Out<V<1>>, C: Out<Lanes>>(
            &self,
            dst: D,
            carry_out: C,
            a: impl In<Word>,
            b: impl In<Word>,
            carry_in: impl In<Carry>,
        ) -> Inst<'_, Plain, D::Result, C::Result> {
            let (helper, operands) = self.helper([dst.place(), carry_out.place(), a.raw(), b.raw(), carry_in.raw()]);
            let plan = helper.with_carry($names, operands);
            helper.emit(plan).typed()
        }
    };
}

impl Builder {
    arithmetic! {
        ADD,
        /// `a + b` in each active lane.
        add,
        /// `a + b + carry_in` in each active lane, with the carry out. `carry_in` may be `OFF`.
        add_with_carry
    }

    arithmetic! {
        SUBTRACT,
        /// `a - b` in each active lane.
        subtract,
        /// `a - b - carry_in` in each active lane, with the borrow out. `carry_in` may be `OFF`.
        subtract_with_carry
    }
}

impl Helper<'_> {
    fn with_carry(&self, names: [Names; 4], [dst, carry_out, a, b, carry_in]: [Raw; 5]) -> Plan {
        match carry_in.item {
            Item::Off => self.binary(names[1], &[dst, carry_out], [a, b], &[]),
            _ => self.binary(names[2 + usize::from(!self.knows(names[2][0]))], &[dst, carry_out], [a, b], &[carry_in]),
        }
    }

    /// The sources in either order, after moving none, one or both of them into VGPRs.
    pub(super) fn binary(&self, [name, reversed]: Names, results: &[Raw], [a, b]: [Raw; 2], rest: &[Raw]) -> Plan {
        let (spare, other) = (self.spare(), self.scratch(File::Vgpr, 0));
        let moved = |to: Raw, from: Raw| to.reg().map_or(Plan::new(), |to| self.copy(to, from));
        let either_way = |before: Plan, a, b| {
            [(name, [a, b]), (reversed, [b, a])].map(|(name, sources)| {
                [before.clone(), vec![step(name, &[results, &sources[..], rest].concat())]].concat()
            })
        };
        let direct = self.cheapest(either_way(Plan::new(), a, b));
        if self.cost(&direct).is_some() {
            return direct;
        }
        // If the spare is not the destination, then a source is, and that one needs no move.
        let both = (spare != other).then(|| either_way([moved(spare, a), moved(other, b)].concat(), spare, other));
        let moves = [either_way(moved(spare, b), a, spare), either_way(moved(spare, a), spare, b)];
        self.cheapest([direct].into_iter().chain(moves.into_iter().chain(both).flatten()))
    }
}
