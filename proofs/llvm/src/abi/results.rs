//! The bits that come back from a function, and the registers that its caller expects to find unchanged.

use waveproof_prover::{Equality, LiveBits};
use waveproof_semantics::Feature;
use waveproof_semantics::ir::{FloatFormat, Op, Reg, Value, mask};

use super::call::Slot;
use super::registers::{extension, has_no_layout, split};
use super::{Convention, Interface};
use crate::ll::Ty;
use crate::logic::Logic;
use crate::model::{Holds, Nan, Scalar};

/// How a scalar comes back.
struct Returned<'a> {
    ty: &'a Ty,
    registers: Vec<Reg>,
    low: u32,
    /// Whether it fills its registers, with its sign or with zeros.
    extension: Option<bool>,
}

impl Returned<'_> {
    fn slot(&self) -> Slot {
        let width = self.ty.width();
        let extension = self.extension.map(|signed| (width.next_multiple_of(32), signed));
        Slot { registers: self.registers.clone(), low: self.low, width, extension }
    }
}

impl Interface<'_, '_> {
    /// Puts a scalar of the result into its registers. An SGPR gets the first active lane's.
    fn put(&mut self, slot: Slot, mut bits: Value) {
        let g = &mut self.comparison.graph;
        if slot.is_scalar() {
            let exec = g.ballot(self.active);
            let first = g.unary(Op::Ctz, exec);
            let lane = g.zext(first, 32);
            bits = g.shuffle(bits, lane);
        }
        for (&reg, mut dword) in slot.registers.iter().zip(slot.pack(g, bits)) {
            if let Some(&lower) = self.returned.get(&reg) {
                let lower = g.extract(g.assuming(self.active, lower), 0, 16);
                dword = g.concat(bits, lower);
            }
            let old = g.input(reg);
            self.returned.insert(reg, if slot.is_scalar() { dword } else { g.select(self.active, dword, old) });
        }
    }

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
            if has_no_layout(part) {
                return Err(format!("how `{part}` is passed"));
            }
            // A shader's result goes by the type of its registers, and LLVM gives these no float type.
            let is_float = match part.format() {
                Some(FloatFormat::Bf16) => matches!(part, Ty::Float(_)),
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
                let extension = extension(&function.result, &function.prefix);
                let (returned, scalar) = (Returned { ty: part.element(), registers, low, extension }, scalars.next());
                self.compare(&returned, scalar);
                scalar.into_iter().for_each(|scalar| self.put(returned.slot(), scalar.bits));
            }
        }
        if self.comparison.equality.any_nan
            && !self.inputs.any_nan
            && function.result.parts()?.iter().any(|(part, _)| part.format().is_some())
        {
            self.notes.push("a NaN that no arithmetic has made is compared bit for bit".into());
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
        let (mut open, mut any_zero, mut nan, mut holds) = (never, never, Nan::exact(g), Holds::Bits);
        if let Some(scalar) = scalar {
            let wholly_undef = g.with(Op::Eq, scalar.undef, u128::MAX);
            (open, any_zero, nan, holds) =
                (g.or(scalar.poison, wholly_undef), scalar.any_zero, scalar.nan, scalar.holds);
            undef = g.as_const(scalar.undef).unwrap_or(0);
        }
        let format = match holds {
            Holds::Results(format) | Holds::Floats(format) => Some(format),
            Holds::Bits => returned.ty.format(),
        };
        let common = self.comparison.equality;
        if !common.any_nan {
            nan = Nan::exact(g);
        } else if self.inputs.any_nan && format.is_some() {
            nan = Nan::any(g);
        }
        // An SGPR has one value for all lanes, so what one active lane leaves open is open.
        let [open, any_zero, any_nan, quiet, signed] = [open, any_zero, nan.is_free, nan.is_quiet, nan.has_sign]
            .map(|condition| self.in_active_lane(returned.registers[0], condition));
        let g = &mut self.comparison.graph;
        let [quiet_bits, sign_bits] = [FloatFormat::quiet_bit, FloatFormat::sign_bit].map(|bit| {
            let lows = format
                .into_iter()
                .flat_map(|format| (0..width).step_by(format.width() as usize).map(move |low| (format, low)));
            lows.fold(0, |bits, (format, low)| bits | u128::from(bit(format)) << low)
        });
        // Where a NaN is exact its sign is compared anyway, and the sign of a zero may be open.
        let keeps_zero = if common.any_zero { g.truth(false) } else { g.not(any_zero) };
        let signed = g.all([signed, any_nan, keeps_zero]);
        for (index, &reg) in returned.registers.iter().enumerate() {
            let in_register = |bits: u128| ((bits & !undef).unbounded_shr(32 * index as u32) as u32) << returned.low;
            let own = mask((width - 32 * index as u32).min(32)) & !undef.unbounded_shr(32 * index as u32);
            let bits = if returned.extension.is_some() && undef == 0 { !0 } else { (own as u32) << returned.low };
            let present = if matches!(reg, Reg::Vgpr(_)) { self.active } else { g.truth(true) };
            let counts = g.and_not(present, open);
            let kept = [(quiet_bits, quiet), (sign_bits, signed)];
            let mut cases =
                kept.map(|(bits, when)| (in_register(bits), g.and(counts, when), Equality::default())).to_vec();
            for (either_zero, free_nan) in [(false, false), (false, true), (true, false), (true, true)] {
                let conditions = [(any_zero, either_zero), (any_nan, free_nan)]
                    .map(|(condition, holds)| if holds { condition } else { g.not(condition) });
                let mut equality = Equality::default();
                equality.any_nan = format.is_some() && free_nan;
                equality.any_zero = format.is_some() && (either_zero || common.any_zero);
                cases.push((bits, g.all([counts, conditions[0], conditions[1]]), equality));
            }
            for (bits, when, equality) in cases {
                let mut live = LiveBits::whole(reg);
                // The format of a pair is given on its low register.
                live.format = format.filter(|&format| format != FloatFormat::F64 || index.is_multiple_of(2));
                (live.bits, live.when, live.equality) = (bits, Some(when), Some(equality));
                self.comparison.live.extend((bits != 0 && g.as_const(when) != Some(0)).then_some(live));
            }
        }
    }

    /// Callee-saved registers count in every lane, and every other VGPR in the lanes that were inactive.
    fn preserve(&mut self, results: usize) {
        let (convention, arch) = (self.convention, self.comparison.target.arch());
        let base = Vec::from_iter(Reg::flat_scratch(arch).into_iter().filter(|_| arch.has(Feature::ScratchBuffer)));
        let is_saved = |reg| {
            base.contains(&reg)
                || convention.saves(arch, reg) && !matches!(reg, Reg::Vgpr(index) if usize::from(index) < results)
        };
        let inactive = self.comparison.graph.not(self.active);
        let sgprs = (0..arch.row().sgprs).map(Reg::Sgpr).filter(|&reg| is_saved(reg)).chain(base.iter().copied());
        for reg in sgprs.chain((0..if arch.has(Feature::Agprs) { 512 } else { 256 }).map(Reg::Vgpr)) {
            let mut live = LiveBits::whole(reg);
            (live.when, live.equality) = ((!is_saved(reg)).then_some(inactive), Some(Equality::default()));
            self.comparison.live.push(live);
        }
        self.notes.push("LLVM 22's callee-saved registers count, and so do the inactive lanes of every VGPR".into());
    }
}
