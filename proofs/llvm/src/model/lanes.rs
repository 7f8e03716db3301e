//! The intrinsics in which lanes meet, or that ask about the wave, as LLVM's AMDGPUUsage describes them.

use waveproof_semantics::ir::{Op, Value};
use waveproof_semantics::lift::Event;

use super::integers::compare;
use super::intrinsics::{Intrinsic, Meaning};
use super::{Evaluator, Result, Scalar};
use crate::ll::Ty;
use crate::ll::tree::IntegerPredicate;
use crate::logic::Logic;

/// The integer predicates in the order of LLVM's numbers for them, which start at 32.
const PREDICATES: [IntegerPredicate; 10] = {
    use IntegerPredicate::*;
    [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle]
};

impl Evaluator<'_, '_> {
    pub(super) fn among_lanes(&mut self, it: &Intrinsic<'_>) -> Meaning {
        let (name, lanes) = (it.name.strip_prefix("amdgcn.")?, self.g.wave().lanes());
        let is_dword = |at: usize| it.types[at] == Ty::Int(32);
        Some(match (name, &it.values[..]) {
            ("wavefrontsize", []) => {
                let bits = self.g.int(32, lanes.into());
                Ok(vec![Scalar::new(self.g, bits)])
            }
            ("is.shared" | "is.private", [pointer]) if it.types[0] == Ty::Pointer(0) => {
                let bits = self.exposed(pointer[0]);
                let holds = self.apertures(bits)[usize::from(name == "is.private")];
                Ok(vec![self.derived(holds, pointer)])
            }
            ("ballot", [condition]) if it.types[0] == Ty::Int(1) => self.vote(condition[0], &it.result),
            ("icmp", [a, b, _]) if it.types[0] == it.types[1] => self.immediate(it, 2).and_then(|number| {
                let predicate = PREDICATES.get((number as usize).wrapping_sub(32)).ok_or("such a predicate")?;
                let [x, y] = [a[0], b[0]].map(|operand| self.exposed(operand));
                let holds = compare(self.g, *predicate, x, y);
                let condition = self.derived(holds, &[a[0], b[0]]);
                self.vote(condition, &it.result)
            }),
            ("fcmp", [a, b, _]) => self.immediate(it, 2).and_then(|number| {
                let predicate = u8::try_from(number).ok().filter(|&it| it < 16).ok_or("such a predicate")?;
                let condition = self.compare_floats(predicate, &it.types[0], &[a[0], b[0]])?;
                self.vote(condition, &it.result)
            }),
            ("inverse.ballot", [mask]) if it.types[0] == Ty::Int(lanes) => {
                let bits = self.uniform(mask[0]);
                let holds = self.g.lane_bit(bits);
                Ok(vec![self.derived(holds, mask)])
            }
            ("mbcnt.lo" | "mbcnt.hi", [mask, base]) if is_dword(0) && is_dword(1) => {
                let [bits, start] = [mask[0], base[0]].map(|operand| self.exposed(operand));
                let count = self.count_below(bits, if name == "mbcnt.hi" { 32 } else { 0 });
                let sum = self.g.add(start, count);
                Ok(vec![self.derived(sum, &[mask[0], base[0]])])
            }
            ("readfirstlane", [value]) => {
                let first = self.first_lane();
                Ok(value.iter().map(|&scalar| self.read_lane(scalar, first, false)).collect())
            }
            ("readlane" | "wave.shuffle", [value, lane]) if is_dword(1) => {
                let bits = if name == "readlane" { self.uniform(lane[0]) } else { self.exposed(lane[0]) };
                self.pass(&it.values[1..], "a choice of lane");
                let inside = self.g.with(Op::Ult, bits, lanes.into());
                let outside = self.g.not(inside);
                self.doubt(outside, "a lane beyond the wave");
                Ok(value.iter().map(|&scalar| self.read_lane(scalar, bits, true)).collect())
            }
            ("writelane", [new, lane, old]) if is_dword(1) && it.types[0] == it.types[2] => {
                self.pass(&it.values[1..2], "a choice of lane");
                let (chosen, own) = (self.uniform(lane[0]), self.g.lane_id());
                let chosen = self.g.with(Op::And, chosen, (lanes - 1).into());
                let is_chosen = self.g.eq(own, chosen);
                let write = |(&new, &old): (&Scalar, &Scalar)| {
                    let new = Scalar { bits: self.uniform(new), ..new };
                    self.choose(is_chosen, new, old)
                };
                Ok(new.iter().zip(old).map(write).collect())
            }
            ("exp", [_, _, _, _, _, _, _, _]) if it.types[2..6].iter().all(|ty| ty.width() == 32) => self.export(it),
            _ => return None,
        })
    }

    /// The mask of the lanes that are here and in which a condition holds.
    fn vote(&mut self, condition: Scalar, ty: &Ty) -> Result<Vec<Scalar>> {
        let (Ty::Int(width @ (32 | 64)), enabled) = (ty, self.enabled()) else {
            return Err(format!("a ballot of `{ty}`"));
        };
        self.pass(&[vec![condition]], "a ballot");
        let here = self.g.and(enabled, condition.bits);
        let lanes = self.g.ballot(here);
        let bits = self.g.zext(lanes, *width);
        Ok(vec![Scalar::new(self.g, bits)])
    }

    /// How many lanes below this one are in a dword of a mask, which starts at lane `first`.
    fn count_below(&mut self, dword: Value, first: u32) -> Value {
        let g = &mut *self.g;
        let (lane, one) = (g.lane_id(), g.int(64, 1));
        let lane = g.zext(lane, 64);
        let own = g.binary(Op::Shl, one, lane);
        let lower = g.with(Op::Sub, own, 1);
        let half = g.extract(lower, first, 32);
        let counted = g.and(dword, half);
        g.unary(Op::Popcount, counted)
    }

    /// Likewise for a whole mask.
    pub(super) fn lanes_below(&mut self, mask: Value) -> Value {
        (0..self.g.width(mask)).step_by(32).fold(self.g.int(32, 0), |sum, first| {
            let dword = self.g.extract(mask, first, 32);
            let count = self.count_below(dword, first);
            self.g.add(sum, count)
        })
    }

    /// The lowest lane that is here.
    pub(super) fn first_lane(&mut self) -> Value {
        let enabled = self.enabled();
        let lanes = self.g.ballot(enabled);
        let first = self.g.unary(Op::Ctz, lanes);
        self.g.zext(first, 32)
    }

    /// An operand that must be the same in all lanes. If it is not, the first one's counts.
    pub(super) fn uniform(&mut self, scalar: Scalar) -> Value {
        let (bits, first) = (self.exposed(scalar), self.first_lane());
        let common = self.g.shuffle(bits, first);
        let differs = self.g.differ(bits, common);
        self.doubt(differs, "an operand that should be uniform and is not");
        common
    }

    /// What a scalar is in another lane. In one that is not here it has no value.
    fn read_lane(&mut self, scalar: Scalar, lane: Value, may_be_idle: bool) -> Scalar {
        let (bits, enabled) = (self.exposed(scalar), self.enabled());
        let [bits, poison, is_here] = [bits, scalar.poison, enabled].map(|value| self.g.shuffle(value, lane));
        let mut result = Scalar { poison, holds: scalar.holds, ..Scalar::new(self.g, bits) };
        if may_be_idle {
            let is_idle = self.g.not(is_here);
            self.poison(&mut result, is_idle, "a value from a lane that is not active");
        }
        result
    }

    fn export(&mut self, it: &Intrinsic<'_>) -> Result<Vec<Scalar>> {
        let (target, chosen, done) = (self.immediate(it, 0)?, self.immediate(it, 1)?, self.immediate(it, 6)?);
        let scalars = [0, 1, 2, 3].map(|at| Some(it.values[2 + at][0]).filter(|_| chosen >> at & 1 != 0));
        let (enabled, reached) = (self.enabled(), self.is_reached());
        let exec = self.g.ballot(enabled);
        let mut event = Event::export(self.g, (target as u32, done != 0), None, exec, scalars.map(|it| Some(it?.bits)));
        for (sent, scalar) in event.operands[1..].iter_mut().zip(scalars.into_iter().flatten()) {
            let is_undef = self.g.is_all_ones(scalar.undef);
            let open = self.g.or(is_undef, scalar.poison);
            sent.enable = self.g.and_not(sent.enable, open);
            self.exposed(Scalar { poison: open, ..scalar });
            self.model.stores_nan_bits |= scalar.nan.is_altered && !self.inputs.any_nan;
        }
        self.behaviour.record(self.g, &event, reached);
        self.model.has_effects = true;
        Ok(Vec::new())
    }
}
