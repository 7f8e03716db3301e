//! Turns what a definition wrote into new register values: output modifiers, partial writes, EXEC and masks.

use std::collections::BTreeMap;

use super::interpret::Effects;
use super::pieces::Pieces;
use super::sources::float_format;
use super::{Lifter, Result};
use crate::definition::Flag;
use crate::ir::{Op, Reg, Type, Value};
use crate::isa::{Access, Class, Field, Half, Operand, Place, Variant};
use crate::{Doubt, Feature};

/// The bit of CDNA's MODE that makes vector instructions do nothing.
const SKIP_BIT: u32 = 28;
/// Values of SDWA's `dst_unused`.
const UNUSED_SEXT: u128 = 1;
const UNUSED_PRESERVE: u128 = 2;

impl Lifter<'_> {
    /// What an operand's registers held, as an enabled lane sees them.
    pub(super) fn old_result(&mut self, field: Field) -> Result<Pieces> {
        let operand = self.operand(field)?;
        let location = self.locate(operand);
        if location.place == Place::Off {
            // An atomic that returns nothing still names its result.
            return Ok(Pieces(vec![self.g.int(128, 0)]));
        }
        if !matches!(location.place, Place::Scalar(_) | Place::Vector(_) | Place::Acc(_) | Place::Null) {
            return Err(self.unsupported("its result does not go to a register"));
        }
        Ok(Pieces(self.raw(operand)?.into_iter().map(|dword| self.g.assuming(self.active, dword)).collect()))
    }

    /// The registers of an operand that is being written.
    pub(super) fn result<'e>(&mut self, effects: &'e mut Effects, field: Field) -> Result<&'e mut Pieces> {
        Ok(match effects.results.entry(field) {
            std::collections::btree_map::Entry::Occupied(entry) => entry.into_mut(),
            std::collections::btree_map::Entry::Vacant(entry) => entry.insert(self.old_result(field)?),
        })
    }

    /// Whether CDNA's VSKIP makes this instruction do nothing.
    pub(super) fn skipped(&mut self) -> Value {
        if self.arch.has(Feature::Vskip) && self.is_vector() {
            self.mode_bits(SKIP_BIT, 1)
        } else {
            self.g.truth(false)
        }
    }

    pub(super) fn commit(&mut self, mut effects: Effects) -> Result<BTreeMap<Reg, Value>> {
        let direct = effects.registers.clone();
        let destination = self.opcode.operand(Field::Dst).filter(|_| effects.results.contains_key(&Field::Dst));
        self.share_halves(&mut effects)?;
        for (field, mut pieces) in std::mem::take(&mut effects.results) {
            let operand = self.operand(field)?;
            if operand.access == Access::Atomic && !self.semantics.isa().returns(self.instruction) {
                continue;
            }
            if operand.class != Class::Returned && self.locate(operand).place == Place::Off {
                return Err(self.unsupported("this form of it sends its result somewhere that is not modelled"));
            }
            if field == Field::Dst {
                pieces = self.finish(operand, pieces)?;
            }
            self.write(operand, &pieces, &direct, &mut effects)?;
        }
        for (code, bit) in std::mem::take(&mut effects.masks) {
            // The whole mask is written, with zeros for the lanes that are not enabled.
            let bit = self.g.and(self.enabled, bit);
            let mask = self.g.ballot(bit);
            for dword in 0..self.g.wave().lanes() / 32 {
                let code = code.checked_add(dword as u8).filter(|&code| code < 128);
                let code = code.ok_or_else(|| self.unsupported("its mask runs past the last register"))?;
                effects.registers.insert(Reg::Sgpr(code), self.g.extract(mask, dword * 32, 32));
            }
        }
        if let Some(operand) = destination.filter(|_| self.opcode.format.is_scalar_alu()) {
            self.drop_side_effects(self.locate(operand).place, &mut effects);
        }
        // No wave is privileged, since trap handlers are out of scope.
        effects.registers.retain(|reg, _| !reg.is_trap_temporary());
        let skipped = self.skipped();
        for (&reg, value) in &mut effects.registers {
            *value = self.when(skipped, *value, |l| l.before.get(l.g, reg));
            if self.g.node(*value).per_lane && !matches!(reg, Reg::Vgpr(_)) {
                return Err(self.unsupported("a scalar result would depend on a vector source"));
            }
        }
        Ok(effects.registers)
    }

    /// If two results are halves of one register, gives each what the other has written.
    fn share_halves(&mut self, effects: &mut Effects) -> Result<()> {
        let [first, second] = match effects.results.keys().copied().collect::<Vec<_>>()[..] {
            [first, second] => [self.operand(first)?, self.operand(second)?],
            _ => return Ok(()),
        };
        let (a, b) = (self.locate(first), self.locate(second));
        if a.place == b.place && a.half.zip(b.half).is_some_and(|(a, b)| a != b) {
            let [low, high] = if a.half == Some(Half::Lo) { [first, second] } else { [second, first] };
            let [low, high] = [(low, 0), (high, 16)]
                .map(|(operand, at)| effects.results[&operand.field].get(self.g, at, Type::Bits(16)));
            effects.results.values_mut().for_each(|pieces| *pieces = Pieces(vec![low, high]));
        }
        Ok(())
    }

    /// A scalar instruction whose result cannot be written may not write SCC or EXEC either.
    fn drop_side_effects(&mut self, result: Place, effects: &mut Effects) {
        let (dropped, registers): (_, &[Reg]) = match result {
            Place::Null => (self.doubt(Doubt::NullResult), &[Reg::Scc, Reg::EXEC_LO, Reg::EXEC_HI]),
            Place::Scalar(code) if Reg::Sgpr(code).is_trap_temporary() => {
                let known = self.arch.has(Feature::FailedWriteKeepsScc);
                (if known { self.g.truth(true) } else { self.doubt(Doubt::TrapTemporaryScc) }, &[Reg::Scc])
            }
            _ => return,
        };
        for (&reg, value) in effects.registers.iter_mut().filter(|(reg, _)| registers.contains(reg)) {
            *value = self.when(dropped, *value, |l| l.before.get(l.g, reg));
        }
    }

    fn write(
        &mut self,
        operand: &Operand,
        pieces: &Pieces,
        direct: &BTreeMap<Reg, Value>,
        effects: &mut Effects,
    ) -> Result<()> {
        let location = self.locate(operand);
        for dword in 0..location.dwords {
            let value = pieces.get(self.g, u32::from(dword) * 32, Type::B32);
            if let Some(first) = self.vector_index(operand) {
                self.write_vgpr(effects, first + u16::from(dword), operand.field, self.enabled, value);
            } else if let Place::Scalar(code) = location.place {
                // If the result names a register that the instruction also writes by itself, the order is unknown.
                let reg = Reg::Sgpr(code + dword);
                let clash = self.g.truth(direct.get(&reg).is_some_and(|&other| other != value));
                effects.registers.insert(reg, self.undecided_if(clash, Doubt::WriteOrder, value));
                // SCC tells whether what the register was given is 0, so it is in the same doubt.
                if let Some(scc) = effects.registers.get_mut(&Reg::Scc) {
                    *scc = self.undecided_if(clash, Doubt::WriteOrder, *scc);
                }
            }
        }
        Ok(())
    }

    /// Applies the output modifiers and the rules for results narrower than a register.
    fn finish(&mut self, operand: &Operand, mut pieces: Pieces) -> Result<Pieces> {
        let low = if self.locate(operand).half == Some(Half::Hi) { 16 } else { 0 };
        let (omod, clamp) = (self.omod(), self.clamp());
        if self.g.as_const(omod) != Some(0) || self.g.as_const(clamp) != Some(0) {
            self.modify(operand, &mut pieces, low, omod, clamp);
        }
        if self.flag(Flag::ZeroHigh) && low == 0 {
            let zero = self.g.int(16, 0);
            pieces.set(self.g, 16, zero);
        }
        if self.instruction.variant() == Variant::Sdwa && self.instruction.field(Field::DstSel).is_some() {
            let (new, old) = (pieces.get(self.g, 0, Type::B32), self.old_result(Field::Dst)?.get(self.g, 0, Type::B32));
            let placed = self.sdwa_result(new, old);
            if placed != new {
                pieces.set(self.g, 0, placed);
            }
        }
        Ok(pieces)
    }

    fn modify(&mut self, operand: &Operand, pieces: &mut Pieces, low: u32, omod: Value, clamp: Value) {
        let mut floats = pieces.placed(self.g);
        floats.retain(|&(_, piece)| self.g.ty(piece).float().is_some());
        if floats.is_empty() && operand.ty.is_float() {
            let format = float_format(operand.ty);
            let offsets = (low..low + u32::from(operand.bits)).step_by(format.width() as usize);
            floats = offsets.map(|at| (at, pieces.get(self.g, at, Type::Float(format)))).collect();
        }
        if floats.is_empty() && self.definition.saturation.is_none() {
            // Integer results ignore omod. The manuals say that they saturate, but not how this one would.
            let value = pieces.get(self.g, low, Type::bits(operand.bits.min(128).into()));
            let value = self.undecided_if(clamp, Doubt::StrayModifier, value);
            pieces.set(self.g, low, value);
        }
        let packed = floats.len() > 1;
        for (at, x) in floats {
            let x = if packed { x } else { self.apply_omod(x, omod) };
            let x = self.apply_clamp(x, clamp);
            pieces.set(self.g, at, x);
        }
    }

    fn sdwa_result(&mut self, new: Value, old: Value) -> Value {
        let unused = self.field(Field::DstUnused);
        let [extend, preserve] = [UNUSED_SEXT, UNUSED_PRESERVE].map(|code| self.g.with(Op::Eq, unused, code));
        let reserved = self.g.with(Op::Eq, unused, 3);
        let placed = self.by_sdwa_selector(Field::DstSel, |l, low, width| {
            let (part, zero) = (l.g.extract(new, 0, width), l.g.int(32, 0));
            let extended = l.g.sext(part, 32 - low);
            let [padded, extended, preserved] =
                [(zero, part), (zero, extended), (old, part)].map(|(around, part)| l.g.insert(around, low, part));
            let without_old = l.g.select(extend, extended, padded);
            l.g.select(preserve, preserved, without_old)
        });
        self.undecided_if(reserved, Doubt::StrayModifier, placed)
    }
}
