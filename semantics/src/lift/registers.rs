//! Reads and writes of the register files, by fixed and by computed numbers.

use super::interpret::Effects;
use super::pieces::pick;
use super::{Lifter, Result};
use crate::definition::Builtin;
use crate::ir::{HwReg, Op, Reg, Type, Value};
use crate::isa::{Class, Field, Format, Location, Operand, Place, ValueType};
use crate::{Doubt, Feature, Gap};

const VGPRS: u16 = 256;
/// The bit of CDNA's MODE that adds M0 to VGPR numbers.
const INDEXING_BIT: u32 = 27;
/// The first of the bits of M0 that say which operands are indexed: the three sources, then the result.
const INDEXED_ROLES: u32 = 12;
/// The first of the bits of MODE that extend the numbers of VGPRs: two for the result, then two for each source.
const BANK_BITS: u32 = 12;
/// The number that `s_getreg_b32` has for MODE.
const MODE_NUMBER: u8 = 1;

impl Lifter<'_> {
    pub(super) fn locate(&self, operand: &Operand) -> Location {
        self.semantics.isa().place(self.instruction, operand, self.g.wave())
    }

    /// Whether the operand is in scalar registers and is not a lane mask.
    pub(super) fn is_scalar_data(&self, operand: &Operand) -> bool {
        operand.ty != ValueType::Mask && matches!(self.locate(operand).place, Place::Scalar(_) | Place::Null)
    }

    /// The operand's first register in the numbering of [`Reg::Vgpr`].
    pub(super) fn vector_index(&self, operand: &Operand) -> Option<u16> {
        match self.locate(operand).place {
            Place::Vector(index) => Some(index.into()),
            Place::Acc(index) => Some(Reg::FIRST_ACC + u16::from(index)),
            _ => None,
        }
    }

    /// Refuses a run of registers that leaves its file.
    pub(super) fn check_extent(&self, location: Location) -> Result<()> {
        let (first, size) = match location.place {
            Place::Scalar(code) => (code, 128),
            Place::Vector(index) | Place::Acc(index) => (index, self.vgprs()),
            _ => return Ok(()),
        };
        let fits = u16::from(first) + u16::from(location.dwords) <= size;
        if fits { Ok(()) } else { Err(self.unsupported("an operand runs past the last register")) }
    }

    pub(super) fn register_number(&mut self, field: Field) -> Result<Value> {
        match self.locate(self.operand(field)?).place {
            Place::Vector(number) if self.arch.has(Feature::VgprBanks) => {
                let bank = self.bank(field);
                Ok(self.g.with(Op::Add, bank, number.into()))
            }
            Place::Scalar(number) | Place::Vector(number) => Ok(self.g.int(32, number.into())),
            Place::Immediate(_) => Ok(self.field(field)),
            _ => Err(self.unsupported("it needs a register where it has none")),
        }
    }

    /// What a register holds, with what the body has written to it directly.
    pub(super) fn current(&mut self, effects: &Effects, reg: Reg) -> Value {
        effects.registers.get(&reg).copied().unwrap_or_else(|| self.before.get(self.g, reg))
    }

    pub(super) fn read_sgpr(&mut self, code: u8) -> Value {
        let value = self.before.get(self.g, Reg::Sgpr(code));
        if !Reg::Sgpr(code).is_trap_temporary() || self.arch.has(Feature::ReadableTrapTemporaries) {
            return value;
        }
        let (readable, zero) = (self.doubt(Doubt::TrapTemporaryRead), self.g.int(32, 0));
        self.g.select(readable, value, zero)
    }

    /// Whether M0 asks for a VGPR in this role to be indexed.
    fn is_indexed(&mut self, m0: Value, role: Field) -> Value {
        let by_field = self.g.bit(m0, INDEXED_ROLES + role.source_index().unwrap_or(3));
        let fields: Vec<Field> = self.opcode.operands.iter().map(|operand| operand.field).collect();
        if role != Field::Src1 || !fields.ends_with(&[Field::Literal, Field::Src1]) {
            return by_field;
        }
        // The literal is the second factor, so the register is the third source. The manuals say so of `v_madmk`.
        let as_addend = self.g.bit(m0, INDEXED_ROLES + 2);
        if self.opcode.name.starts_with("v_madmk_") {
            return as_addend;
        }
        let doubt = self.doubt(Doubt::IndexedAddend);
        self.g.select(doubt, by_field, as_addend)
    }

    /// How many VGPRs a wave can reach.
    fn vgprs(&self) -> u16 {
        if self.arch.has(Feature::VgprBanks) { 4 * VGPRS } else { VGPRS }
    }

    /// The first VGPR of the bank that MODE picks for a role.
    fn bank(&mut self, role: Field) -> Value {
        let follows_literal =
            self.opcode.operands.windows(2).any(|it| (it[0].field, it[1].field) == (Field::Literal, role));
        let pair = match role {
            Field::ScaleA | Field::ScaleB => return self.g.int(32, 0),
            _ if self.opcode.operand(role).is_some_and(|operand| operand.class == Class::Tied) => 0,
            Field::Src1 if follows_literal => 3,
            Field::Data0 if self.opcode.format == Format::Mubuf => 0,
            Field::Src0 | Field::Addr => 1,
            Field::Src1 | Field::Data0 => 2,
            Field::Src2 | Field::Data1 => 3,
            _ => 0,
        };
        let (bank, low) = (self.mode_bits(BANK_BITS + 2 * pair, 2), self.g.int(8, 0));
        let first = self.g.concat(bank, low);
        self.g.zext(first, 32)
    }

    /// What MODE adds to the number of a VGPR in this role.
    fn index_offset(&mut self, index: u16, role: Field) -> Value {
        let zero = self.g.int(32, 0);
        if self.arch.has(Feature::VgprBanks) {
            return self.bank(role);
        } else if !self.arch.has(Feature::IndexingMode) || !self.opcode.format.is_vector_alu() || index >= VGPRS {
            return zero;
        }
        let on = self.mode_bits(INDEXING_BIT, 1);
        self.when(on, zero, |l| {
            let m0 = l.before.get(l.g, Reg::m0(l.arch));
            let (applies, offset) = (l.is_indexed(m0, role), l.g.extract(m0, 0, 8));
            let offset = l.g.zext(offset, 32);
            l.g.select(applies, offset, zero)
        })
    }

    pub(super) fn read_vgpr(&mut self, index: u16, role: Field) -> Value {
        let offset = self.index_offset(index, role);
        if self.g.as_const(offset) == Some(0) {
            return self.before.get(self.g, Reg::Vgpr(index));
        }
        let number = self.g.with(Op::Add, offset, index.into());
        self.read_indexed(number, self.vgprs(), Reg::Vgpr)
    }

    pub(super) fn write_vgpr(&mut self, effects: &mut Effects, index: u16, role: Field, when: Value, value: Value) {
        let offset = self.index_offset(index, role);
        let number = self.g.with(Op::Add, offset, index.into());
        self.write_indexed(
            effects,
            number,
            if index < VGPRS { self.vgprs() } else { 2 * VGPRS },
            Reg::Vgpr,
            when,
            value,
        );
    }

    /// A register by a computed number. Past the end of the file, the manuals promise nothing that we can model.
    fn read_indexed(&mut self, number: Value, count: u16, reg: fn(u16) -> Reg) -> Value {
        if let Some(known) = self.g.as_const(number).filter(|&known| known < count.into()) {
            return self.before.get(self.g, reg(known as u16));
        }
        let beyond =
            self.g.unspecified_by(Gap::Doubt(Doubt::IndexOutOfRange), Type::B32, self.has_result_in_each_lane());
        let mut choices: Vec<Value> = (0..count).map(|index| self.before.get(self.g, reg(index))).collect();
        choices.resize(choices.len().next_power_of_two(), beyond);
        pick(self.g, number, &choices, beyond)
    }

    fn write_indexed(
        &mut self,
        effects: &mut Effects,
        number: Value,
        count: u16,
        reg: fn(u16) -> Reg,
        when: Value,
        value: Value,
    ) {
        let known = self.g.as_const(number).map(|known| known.min(count.into()) as u16);
        for index in known.map_or(0..count, |known| known..count.min(known + 1)) {
            let (here, old) = (self.g.with(Op::Eq, number, index.into()), self.current(effects, reg(index)));
            let here = self.g.and(here, when);
            effects.registers.insert(reg(index), self.g.select(here, value, old));
        }
    }

    pub(super) fn indexed(&mut self, builtin: Builtin, args: &[Value], effects: &mut Effects) -> Result<Option<Value>> {
        let sgprs = if self.arch.has(Feature::IndexReachesVcc) { 108 } else { 102 };
        let base = match builtin {
            Builtin::GetSgpr => self.opcode.operand(Field::Src0),
            Builtin::SetSgpr => self.opcode.operand(Field::Dst),
            _ => None,
        };
        if base.is_some_and(|base| matches!(self.locate(base).place, Place::Scalar(code) if u16::from(code) >= sgprs)) {
            return Err(self.unsupported("it indexes from a register that is no SGPR"));
        }
        let sgpr = |index: u16| Reg::Sgpr(index as u8);
        let hwreg = |id: u16| if id == MODE_NUMBER.into() { Reg::Mode } else { Reg::Hw(HwReg::Numbered(id as u8)) };
        let always = self.g.truth(true);
        match (builtin, args) {
            (Builtin::GetVgpr, &[number]) => {
                let value = self.read_indexed(number, self.vgprs(), Reg::Vgpr);
                let value = self.permute(value);
                return Ok(Some(self.signs_of_bits(value, ValueType::B32, 0)));
            }
            (Builtin::GetSgpr, &[number]) => return Ok(Some(self.read_indexed(number, sgprs, sgpr))),
            (Builtin::GetHwreg, &[number]) => return Ok(Some(self.read_indexed(number, 64, hwreg))),
            (Builtin::SetVgpr, &[number, value]) => {
                self.write_indexed(effects, number, self.vgprs(), Reg::Vgpr, self.enabled, value)
            }
            (Builtin::SetSgpr, &[number, value]) => self.write_indexed(effects, number, sgprs, sgpr, always, value),
            (Builtin::SetHwreg, &[number, value]) => self.write_indexed(effects, number, 64, hwreg, always, value),
            _ => return Err(self.malformed(format!("`{builtin}` does not take these arguments"))),
        }
        Ok(None)
    }
}
