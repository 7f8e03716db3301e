//! `atomicrmw` and `cmpxchg`.
//!
//! An update can be made in three ways, all of which the language reference allows: by each lane in one step, by each
//! lane in a loop of exchanges, or by one lane for all. The instructions of the code suggest which to state.

use waveproof_prover::{Carried, Rounds};
use waveproof_semantics::ir::{Graph, Op, Space, Type, Value};

use super::atomics::Kind;
use super::floats::rounded;
use super::memory::Reach;
use super::{Evaluator, Readable, Result, Scalar};
use crate::ll::Ty;
use crate::ll::tree::{Address, Typed};
use crate::logic::Logic;

/// What an update of integers leaves in memory.
fn updated(g: &mut Graph, opcode: &str, old: Value, value: Value) -> Option<Value> {
    let (zero, is_below) = (g.like(old, 0), g.ult(old, value));
    Some(match opcode {
        "xchg" => value,
        "add" | "sub" | "and" | "or" | "xor" => g.binary(Op::named(opcode)?, old, value),
        "nand" => {
            let both = g.and(old, value);
            g.not(both)
        }
        "min" | "max" | "umin" | "umax" => {
            let is_less = if opcode.starts_with('u') { is_below } else { g.binary(Op::Slt, old, value) };
            if opcode.ends_with("min") { g.select(is_less, old, value) } else { g.select(is_less, value, old) }
        }
        "uinc_wrap" => {
            let next = g.with(Op::Add, old, 1);
            g.select(is_below, next, zero)
        }
        "udec_wrap" => {
            let (cases, next) = ([g.eq(old, zero), g.ult(value, old)], g.with(Op::Sub, old, 1));
            let wraps = g.any(cases);
            g.select(wraps, value, next)
        }
        "usub_cond" | "usub_sat" => {
            let difference = g.sub(old, value);
            g.select(is_below, if opcode == "usub_sat" { zero } else { old }, difference)
        }
        _ => return None,
    })
}

/// What the mnemonic of an instruction for an update has in it.
fn keyword(opcode: &str) -> &str {
    match opcode {
        "xchg" => "swap",
        "uinc_wrap" => "inc",
        "udec_wrap" => "dec",
        "usub_sat" => "sub_clamp",
        "usub_cond" => "cond_sub",
        "fsub" | "nand" => opcode,
        _ => opcode.trim_start_matches(['u', 'f']),
    }
}

/// An `atomicrmw`.
struct Update<'a> {
    opcode: &'a str,
    ty: &'a Ty,
    reach: Reach,
}

impl<'t> Evaluator<'_, 't> {
    /// Replaces a value in memory by what `new` makes of it, and gives the old one.
    fn atomically(&mut self, reach: &Reach, new: &mut dyn FnMut(&mut Self, Value) -> Result<Value>) -> Result<Value> {
        let (first, bytes) = (self.behaviour.accesses(), reach.extent.bytes);
        let mut result = self.g.int(8 * bytes as u32, 0);
        for &route in reach.routes.iter().rev() {
            let (at, old) = (self.locate(reach, route, (0, bytes)), self.g.bound(self.g.ty(result), true));
            let new = new(self, old)?;
            let found = self.behaviour.update(self.g, at, old, new);
            result = self.g.select(route.when, found, result);
        }
        self.order(Kind::Update, reach, first)?;
        Ok(if self.setting.is_stated {
            result
        } else {
            self.unknown(8 * bytes as u32, "the result of an atomic update")
        })
    }

    fn swap_if(&mut self, reach: &Reach, expected: Value, new: Value) -> Result<Value> {
        self.atomically(reach, &mut |e, old| {
            let matches = e.g.eq(old, expected);
            Ok(e.g.select(matches, new, old))
        })
    }

    /// Checks the address of an update.
    fn prepare_update(&mut self, ty: &Ty, pointer: (&Ty, Scalar), alignment: Option<u64>) -> Result<Reach> {
        let bytes = ty.stored_bytes();
        if !matches!(bytes, 1 | 2 | 4 | 8) || u64::from(ty.element().width()) * ty.count() != 8 * bytes {
            return Err(format!("an atomic update of `{ty}`"));
        }
        let reach = self.touch(pointer, bytes, alignment.unwrap_or(bytes), true)?;
        self.before_reading(reach.extent);
        self.before_writing(reach.extent);
        self.model.has_effects = true;
        if self.setting.is_stated {
            let enabled = self.enabled();
            let lanes = self.g.ballot(enabled);
            let fewer = self.g.with(Op::Sub, lanes, 1);
            let others = self.g.and(lanes, fewer);
            let is_crowded = self.g.is_nonzero(others);
            self.doubt(is_crowded, "the order in which lanes make an atomic update");
        }
        Ok(reach)
    }

    /// The bits of an operand that goes to memory whole.
    fn sent(&mut self, (ty, scalars): (&Ty, &[Scalar])) -> Result<Value> {
        if scalars.is_empty() || ty.stored_bytes() > 8 || ty.element().width() == 0 {
            return Err(format!("an atomic update of `{ty}`"));
        }
        self.pass(&[scalars.to_vec()], "an atomic update");
        Ok(self.g.join(&Vec::from_iter(scalars.iter().map(|scalar| scalar.bits))))
    }

    /// What an update makes of an old value.
    fn apply(&mut self, &Update { opcode, ty, .. }: &Update<'_>, old: Value, value: Value) -> Result<Value> {
        let Some(format) = ty.format().filter(|_| opcode != "xchg") else {
            return updated(self.g, opcode, old, value).ok_or(format!("`atomicrmw {opcode}`"));
        };
        self.doubt_always("how an atomic update of floats rounds and flushes");
        // Its float mode need not be the function's, and it may give any NaN.
        let (flush, commutes) = (self.pick("flush", 0, 3), opcode == "fadd" && self.pick("commute", 0, 2) == 1);
        let (float, width, mut results) = (Type::Float(format), format.width(), Vec::new());
        for index in 0..ty.count() as u32 {
            let mut operands = [old, value].map(|whole| {
                let bits = self.g.extract(whole, index * width, width);
                self.g.cast(bits, float)
            });
            let flushes = if flush == 0 { self.flushes(operands[0], false) } else { self.g.truth(flush == 1) };
            operands.rotate_left(usize::from(commutes));
            let [a, b] = operands.map(|x| self.g.add_node(Op::FFlush, float, &[x, flushes]));
            let scalars = [a, b].map(|x| Scalar::new(self.g, x));
            let result = match opcode {
                "fadd" | "fsub" => {
                    let b = if opcode == "fsub" { self.g.unary(Op::FNeg, b) } else { b };
                    rounded(self.g, Op::FAdd, float, &[a, b])
                }
                "fmin" | "fmax" => self.extreme(&format!("{}num", &opcode[1..]), &scalars, [a, b]),
                "fminimum" | "fmaximum" => self.extreme(&opcode[1..], &scalars, [a, b]),
                _ => return Err(format!("`atomicrmw {opcode}`")),
            };
            let flushed = self.g.add_node(Op::FFlush, float, &[result, flushes]);
            results.push(self.g.to_bits(flushed));
        }
        Ok(self.g.join(&results))
    }

    /// The lanes on the path make an update, each by itself.
    fn singly(&mut self, it: &Update<'_>, value: Value) -> Result<Value> {
        let is_exchange = |name: &&str| name.contains("cmpswap") || name.contains("cmpst");
        let is_own = |name: &&str| {
            (name.contains("atomic") || name.starts_with("ds_"))
                && name.contains(keyword(it.opcode))
                && !is_exchange(name)
        };
        let loops = self.setting.opcodes.iter().any(is_exchange) && !self.setting.opcodes.iter().any(is_own);
        match self.setting.rounds {
            // Where it is unrolled, the loop ends with its first round.
            Rounds::Cut { .. } if loops && self.setting.is_stated && it.reach.extent.bytes >= 4 => {
                self.by_exchanges(it, value)
            }
            _ => self.atomically(&it.reach, &mut |e, old| e.apply(it, old, value)),
        }
    }

    /// Any one round of a loop in which each lane guesses what is in memory, until an exchange finds that it was right.
    fn by_exchanges(&mut self, it: &Update<'_>, value: Value) -> Result<Value> {
        let (path, extent, never) = (self.path, it.reach.extent, self.g.truth(false));
        let private = it.reach.routes.iter().find(|route| route.space == Space::Scratch);
        // No flat exchange of 64 bits reaches scratch, where a plain load and a store do as well.
        let private = private.copied().filter(|_| extent.bytes == 8 && it.reach.routes.len() > 1);
        self.path = private.map_or(path, |route| self.g.and_not(path, route.when));
        let (enters, reached, here) = (self.enabled(), self.is_reached(), self.is_here());
        let reached = self.g.and_not(reached, self.behaviour.unfinished());
        let start = it.reach.routes[it.reach.routes.len() - 1].start;
        self.model.readable.push(Readable { space: extent.space, start, bytes: extent.bytes, when: here });
        let bytes = self.read(&it.reach.unseen(), 0, extent.bytes);
        let (first_guess, open) = (self.g.join(&bytes), self.behaviour.open_loop(self.g));
        (self.earlier_cases, self.memory.in_loop) = (self.model.undefined.len(), true);

        let [still, guess, kept] =
            [Type::BOOL, self.g.ty(first_guess), self.g.ty(first_guess)].map(|ty| self.g.var(ty, true));
        self.path = self.g.and(enters, still);
        let (running, new) = (self.path, self.apply(it, guess, value)?);
        let found = self.swap_if(&it.reach, guess, new)?;
        let (is_wrong, result) = (self.g.differ(found, guess), self.g.select(running, found, kept));
        let again = self.g.and(running, is_wrong);
        let gone = self.g.and_not(enters, again);
        let variables = [
            (still, [enters, again], [enters; 2]),
            (guess, [first_guess, found], [enters, again]),
            (kept, [first_guess, result], [never, gone]),
        ];
        let carried = variables.map(|(head, values, counts)| {
            let mut carried = Carried::new(self.g, head, values);
            (carried.counts, carried.name) = (counts, "an `atomicrmw`".into());
            carried
        });
        let repeats = self.g.in_any_lane(again);
        self.behaviour.close_loop(self.g, open, [reached, repeats], carried.into());
        self.path = path;
        let Some(route) = private else { return Ok(result) };
        let (at, old) = (self.locate(&it.reach, route, (0, extent.bytes)), self.g.bound(self.g.ty(result), true));
        let new = self.apply(it, old, value)?;
        let own = self.behaviour.update(self.g, at, old, new);
        Ok(self.g.select(route.when, own, result))
    }

    /// The first lane makes the same update for all, which then count as having gone from the lowest up.
    fn for_all(&mut self, it: &Update<'_>, value: Value) -> Result<Value> {
        let (path, enabled, width) = (self.path, self.enabled(), self.g.width(value));
        let lanes = self.g.ballot(enabled);
        let (rank, count) = (self.lanes_below(lanes), self.g.unary(Op::Popcount, lanes));
        let is_first = self.g.with(Op::Eq, rank, 0);
        // What so many of the updates come to.
        let [all, earlier] = [count, rank].map(|times| {
            let times = self.g.zext(times, width);
            let times = if it.opcode == "xor" { self.g.with(Op::And, times, 1) } else { times };
            matches!(it.opcode, "add" | "sub" | "xor").then(|| self.g.mul(value, times))
        });
        self.path = self.g.and(path, is_first);
        let found = self.singly(it, all.unwrap_or(value))?;
        self.path = path;
        let first = self.first_lane();
        let old = self.g.shuffle(found, first);
        let later = self.apply(it, old, earlier.unwrap_or(value))?;
        Ok(if earlier.is_some() { later } else { self.g.select(is_first, old, later) })
    }

    pub(super) fn update(&mut self, opcode: &str, address: &Address<'t>, value: &Typed<'t>) -> Result<Vec<Scalar>> {
        let ((pointer, place), (ty, scalars)) = (self.typed(&address.pointer)?, self.typed(value)?);
        self.update_at(
            opcode,
            (&pointer, *place.first().ok_or("a missing address")?),
            address.alignment,
            (&ty, &scalars),
        )
    }

    pub(super) fn update_at(
        &mut self,
        opcode: &str,
        pointer: (&Ty, Scalar),
        alignment: Option<u64>,
        operand: (&Ty, &[Scalar]),
    ) -> Result<Vec<Scalar>> {
        let (ty, value) = (operand.0, self.sent(operand)?);
        let it = Update { opcode, ty, reach: self.prepare_update(ty, pointer, alignment)? };
        let is_uniform = [value, it.reach.extent.start].iter().all(|&it| !self.g.node(it).per_lane);
        let is_combined = self.setting.is_stated
            && is_uniform
            && *pointer.0 != Ty::Pointer(0)
            && ["add", "sub", "and", "or", "xor", "min", "max", "umin", "umax"].contains(&opcode)
            && self.setting.has("v_mbcnt");
        let old = if is_combined { self.for_all(&it, value)? } else { self.singly(&it, value)? };
        let dwords =
            Vec::from_iter((0..self.g.width(old).div_ceil(32)).map(|index| self.g.bits_of(&[old], 32 * index, 32)));
        self.unpacked(&dwords, ty)
    }

    /// A weak exchange may fail for no reason, but need not.
    pub(super) fn exchange(&mut self, address: &Address<'t>, [expected, new]: &[Typed<'t>; 2]) -> Result<Vec<Scalar>> {
        let ((pointer, place), (ty, expected), (other, new)) =
            (self.typed(&address.pointer)?, self.typed(expected)?, self.typed(new)?);
        let (&[place], true) = (&place[..], ty == other && ty.count() == 1) else {
            return Err("such a `cmpxchg`".into());
        };
        let (expected, new) = (self.sent((&ty, &expected))?, self.sent((&ty, &new))?);
        let reach = self.prepare_update(&ty, (&pointer, place), address.alignment)?;
        let old = self.swap_if(&reach, expected, new)?;
        let matched = self.g.eq(old, expected);
        Ok([old, matched].map(|bits| Scalar::new(self.g, bits)).into())
    }
}
