//! The bits that come back from a function, and the registers that its caller expects to find unchanged.

use waveproof_proofs::{Equality, LiveBits};
use waveproof_semantics::ir::{FloatFormat, Op, Reg, Value, mask};

use super::registers::{extension, split};
use super::{Convention, Interface};
use crate::ll::Ty;
use crate::logic::Logic;
use crate::model::{Holds, Scalar};

/// How a scalar comes back.
struct Returned<'a> {
    ty: &'a Ty,
    registers: Vec<Reg>,
    low: u32,
    is_extended: bool,
}

impl Interface<'_, '_> {
    fn result_registers(&self) -> Result<usize, String> {
        Ok(self.function.result.parts()?.into_iter().map(|(part, _)| split(part).0).sum())
    }

    /// Whether the result is too large for registers, so that the caller passes a pointer for it.
    pub(super) fn returns_in_memory(&self) -> Result<bool, String> {
        let room = if self.convention == Convention::Callable { 32 } else { 136 };
        Ok(self.convention.has_caller() && self.result_registers()? > room)
    }

    /// Makes live what the caller can see. `results` has the IR's scalars, or is empty if they are not modelled.
    /// Gives whether any bit of a result is compared.
    pub(crate) fn leave(&mut self, results: &[Scalar]) -> Result<bool, String> {
        let function = self.function;
        if self.returns_in_memory()? {
            return Err("a result that comes back in memory".into());
        } else if self.convention == Convention::Graphics && function.prefix.has("inreg") {
            return Err("an `inreg` result of `amdgpu_gfx`".into());
        }
        let (mut next, mut scalars) = ([0, 0], results.iter());
        for (part, _) in function.result.parts()? {
            // A shader's result goes by the type of its registers, and LLVM gives these no float type.
            let is_float = match part.format() {
                Some(FloatFormat::Bf16) => part.count() == 1,
                format => format.is_some_and(|format| format != FloatFormat::F64),
            };
            let (is_scalar, (count, positions)) = (self.convention.is_shader() && !is_float, split(part));
            let first = next[usize::from(is_scalar)];
            next[usize::from(is_scalar)] += count;
            if first + count > if is_scalar { 44 } else { 136 } {
                return Err("a result that does not fit the registers".into());
            }
            for (start, low) in positions {
                let numbers = (first + start..).take(part.element().width().div_ceil(32) as usize);
                let registers =
                    numbers.map(|n| if is_scalar { Reg::Sgpr(n as u8) } else { Reg::Vgpr(n as u16) }).collect();
                let is_extended = extension(&function.result, &function.prefix).is_some();
                self.compare(&Returned { ty: part.element(), registers, low, is_extended }, scalars.next());
            }
        }
        let compares = !self.comparison.live.is_empty();
        if function.result != Ty::Void {
            let ranges = [("v", next[0]), ("s", next[1])].into_iter().filter(|&(_, count)| count > 0);
            let names: Vec<String> = ranges
                .map(|(file, count)| if count == 1 { format!("{file}0") } else { format!("{file}[0:{}]", count - 1) })
                .collect();
            let bits =
                if extension(&function.result, &function.prefix).is_some() { "extended" } else { "its own bits" };
            self.notes.push(format!(
                "`{}` comes back in {} ({bits}, in active lanes)",
                function.result,
                names.join(" and ")
            ));
        }
        if self.convention.has_caller() {
            self.preserve(next[0]);
        }
        Ok(compares)
    }

    /// Whether a per-lane condition holds for a register: in this lane if it is active, or for an SGPR in any such lane.
    fn in_active_lane(&mut self, reg: Reg, condition: Value) -> Value {
        let g = &mut self.comparison.graph;
        if matches!(reg, Reg::Vgpr(_)) || !g.node(condition).per_lane {
            return condition;
        }
        let here = g.and(self.active, condition);
        let lanes = g.ballot(here);
        g.is_nonzero(lanes)
    }

    fn compare(&mut self, returned: &Returned<'_>, scalar: Option<&Scalar>) {
        let (g, width) = (&mut self.comparison.graph, returned.ty.width());
        let (never, mut undef) = (g.truth(false), 0);
        let (mut open, mut any_zero, mut holds) =
            (never, never, returned.ty.format().map_or(Holds::Bits, Holds::Floats));
        if let Some(scalar) = scalar {
            let wholly_undef = g.with(Op::Eq, scalar.undef, u128::MAX);
            (open, any_zero, holds) = (g.or(scalar.poison, wholly_undef), scalar.any_zero, scalar.holds);
            undef = g.as_const(scalar.undef).unwrap_or(0);
        }
        let (format, any_nan) = match holds {
            Holds::Results(format) => (Some(format), true),
            Holds::Floats(format) => (Some(format), returned.ty.format() == Some(format)),
            Holds::Bits => (returned.ty.format(), false),
        };
        let common = self.comparison.equality;
        let [open, any_zero] = [open, any_zero].map(|condition| self.in_active_lane(returned.registers[0], condition));
        let g = &mut self.comparison.graph;
        for (index, &reg) in returned.registers.iter().enumerate() {
            let own = mask((width - 32 * index as u32).min(32)) & !undef.unbounded_shr(32 * index as u32);
            let bits = if returned.is_extended && undef == 0 { !0 } else { (own as u32) << returned.low };
            let present = if matches!(reg, Reg::Vgpr(_)) { self.active } else { g.truth(true) };
            let counts = g.and_not(present, open);
            for (when, either_zero) in [(g.and_not(counts, any_zero), false), (g.and(counts, any_zero), true)] {
                let (mut live, mut equality) = (LiveBits::whole(reg), Equality::default());
                equality.any_nan = any_nan && common.any_nan;
                equality.any_zero = format.is_some() && (either_zero || common.any_zero);
                // The format of a pair is given on its low register.
                live.format = format.filter(|&format| format != FloatFormat::F64 || index.is_multiple_of(2));
                (live.bits, live.when, live.equality) = (bits, Some(when), Some(equality));
                self.comparison.live.extend((bits != 0 && g.as_const(when) != Some(0)).then_some(live));
            }
        }
    }

    /// Callee-saved registers count in every lane, and every other VGPR in the lanes that were inactive.
    fn preserve(&mut self, results: usize) {
        let is_graphics = self.convention == Convention::Graphics;
        let saved_sgpr = |code: u8| match is_graphics {
            true => matches!(code, 4..=29 | 32 | 33 | 64..),
            false => matches!(code, 32..=39 | 48..=55 | 64..=71 | 80..=87 | 96..),
        };
        let saved_vgpr = |index: u16| match index.checked_sub(Reg::FIRST_ACC) {
            Some(index) => index >= 32,
            None => index >= 40 && index % 16 >= 8 && usize::from(index) >= results,
        };
        let is_cdna = self.comparison.target.arch().is_cdna();
        let inactive = self.comparison.graph.not(self.active);
        let sgprs =
            (0..if is_cdna { 102 } else { 106 }).filter(|&code| saved_sgpr(code)).map(|code| (Reg::Sgpr(code), true));
        let vgprs = (0..if is_cdna { 512 } else { 256 }).map(|index| (Reg::Vgpr(index), saved_vgpr(index)));
        for (reg, is_saved) in sgprs.chain(vgprs) {
            let mut live = LiveBits::whole(reg);
            (live.when, live.equality) = ((!is_saved).then_some(inactive), Some(Equality::default()));
            self.comparison.live.push(live);
        }
        self.notes.push("LLVM 22's callee-saved registers count, and so do the inactive lanes of every VGPR".into());
    }
}
