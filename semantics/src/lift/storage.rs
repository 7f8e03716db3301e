//! What `get` and `set` mean for each kind of storage.

use super::interpret::{Effects, Env};
use super::pieces::Pieces;
use super::{Lifter, Result};
use crate::definition::{Flag, Named, Storage};
use crate::ir::{HwReg, Op, Reg, Type, Value};
use crate::isa::{Access, EXEC, Field, Half, Operand, Place, Trait, VCC, ValueType};

impl<'a> Lifter<'a> {
    pub(super) fn operand(&self, field: Field) -> Result<&'a Operand> {
        self.opcode.operand(field).ok_or_else(|| self.malformed(format!("it has no operand `{field}`")))
    }

    pub(super) fn get(&mut self, storage: Storage, offset: Value, ty: Type, env: &mut Env) -> Result<Value> {
        if self.g.node(offset).op == Op::LaneId && ty == Type::BOOL && self.is_vector() {
            let lanes = Type::bits(self.g.wave().lanes());
            let mask = self.contents(storage, env)?.get(self.g, 0, lanes);
            return Ok(self.g.lane_bit(mask));
        }
        let value = self.contents(storage, env)?.get_at(self.g, offset, ty);
        Ok(match storage {
            Storage::Operand(field) | Storage::Register(field) if ty.float().is_some() => {
                let mixed = field.source_index().filter(|_| self.opcode.has(Trait::Mix) && env.operands.is_none());
                let value = mixed.map_or(value, |index| self.abs_and_neg(value, Field::NegHi, index));
                self.flush_input(value, env)
            }
            _ => value,
        })
    }

    fn contents(&mut self, storage: Storage, env: &mut Env) -> Result<Pieces> {
        let one = |value| Ok(Pieces(vec![value]));
        match storage {
            Storage::Slot(slot) => {
                env.slots.get(slot as usize).cloned().ok_or_else(|| self.malformed("no such variable"))
            }
            Storage::Operand(field) | Storage::Register(field) => {
                if let Some(operands) = &env.operands {
                    return operands.get(&field).cloned().ok_or_else(|| self.malformed("a call lacks an argument"));
                }
                let whole = matches!(storage, Storage::Register(_));
                if field != Field::Dst {
                    return self.source(field, whole);
                }
                let mut contents = match env.effects.results.get(&field) {
                    Some(written) => written.clone(),
                    None => self.old_result(field)?,
                };
                if !whole && self.locate(self.operand(field)?).half == Some(Half::Hi) {
                    contents = Pieces(vec![contents.get(self.g, 16, Type::Bits(16))]);
                }
                Ok(contents)
            }
            Storage::Field(Field::OpSel) if self.instruction.field(Field::OpSel).is_none() => {
                one(self.implied_op_sel())
            }
            Storage::Field(field) => one(self.field(field)),
            Storage::Named(named) => self.named(named, env),
        }
    }

    /// A short encoding has no `op_sel`; its register numbers choose the halves instead.
    fn implied_op_sel(&mut self) -> Value {
        let high = self.opcode.operands.iter().filter(|operand| self.locate(operand).half == Some(Half::Hi));
        let bits: u128 = high.map(|operand| 1 << operand.field.source_index().unwrap_or(3)).sum();
        self.g.int(32, bits)
    }

    fn named(&mut self, named: Named, env: &Env) -> Result<Pieces> {
        let value = match named {
            Named::Rounding | Named::Denormals | Named::Product => {
                env.settings[named as usize - Named::Rounding as usize]
            }
            Named::WaveSize => self.g.int(32, self.g.wave().lanes().into()),
            Named::Arch => self.g.int(32, self.arch.released_number().map_or(u32::MAX.into(), |it| it as u128)),
            Named::ByteOffset => self.byte_offset(),
            Named::OffsetScale => self.offset_scale(),
            Named::IsScratchBuffer => self.is_scratch_buffer()?,
            Named::ScratchIsSetUp => {
                let halves = Reg::flat_scratch(self.arch).map(|reg| self.before.get(self.g, reg));
                self.are_held_by(&halves, HwReg::ScratchBase)
            }
            Named::M0 if self.flag(Flag::EvenIndex) => {
                let m0 = self.current(&env.effects, Reg::m0(self.arch));
                self.g.with(Op::And, m0, !1)
            }
            Named::Vcc => match self.mask_operand(Access::Read) {
                Some(operand) => return self.source(operand.field, true),
                None => return Ok(self.registers_of(named, &env.effects)),
            },
            _ => return Ok(self.registers_of(named, &env.effects)),
        };
        Ok(Pieces(vec![value]))
    }

    fn offset_scale(&mut self) -> Value {
        // A name ends with the type of the data, or of each half of a packed pair.
        let name = &self.opcode.name;
        let bits: u128 = name[name.trim_end_matches(|it: char| it.is_ascii_digit()).len()..].parse().unwrap_or(8);
        let bytes = self.g.int(32, if name.contains("_pk_") { bits / 4 } else { bits / 8 });
        let (field, one) = (self.field(Field::ScaleOffset), self.g.int(32, 1));
        let is_scaled = self.g.bit(field, 0);
        self.g.select(is_scaled, bytes, one)
    }

    fn is_scratch_buffer(&mut self) -> Result<Value> {
        /// The bit that adds the lane's number to the index. Only a launch sets it in the wave's own resource.
        const ADDS_LANE: u32 = 23;
        let own = self.before.get(self.g, Reg::Hw(HwReg::ScratchBuffer(3)));
        let (exists, resource) = (self.g.bit(own, ADDS_LANE), self.raw(self.operand(Field::Srsrc)?)?);
        let is_same = self.are_held_by(&resource, HwReg::ScratchBuffer);
        Ok(self.g.and(exists, is_same))
    }

    fn are_held_by(&mut self, dwords: &[Value], register: fn(u8) -> HwReg) -> Value {
        (0..).zip(dwords).fold(self.g.truth(true), |all, (number, &dword)| {
            let held = self.before.get(self.g, Reg::Hw(register(number)));
            let is_same = self.g.eq(dword, held);
            self.g.and(all, is_same)
        })
    }

    fn backing(&self, named: Named) -> Vec<Reg> {
        match named {
            Named::Scc => vec![Reg::Scc],
            Named::Vcc => vec![Reg::VCC_LO, Reg::VCC_HI],
            Named::Exec => vec![Reg::EXEC_LO, Reg::EXEC_HI],
            Named::M0 => vec![Reg::m0(self.arch)],
            Named::Pc => vec![Reg::Pc],
            Named::Mode => vec![Reg::Mode],
            Named::SharedAperture => vec![Reg::Hw(HwReg::SharedAperture)],
            Named::PrivateAperture => vec![Reg::Hw(HwReg::PrivateAperture)],
            Named::ScratchBaseLow => vec![Reg::Hw(HwReg::ScratchBase(0))],
            Named::FirstAtBarrier => vec![Reg::Hw(HwReg::FirstAtBarrier)],
            _ => Vec::new(),
        }
    }

    fn registers_of(&mut self, named: Named, effects: &Effects) -> Pieces {
        Pieces(self.backing(named).into_iter().map(|reg| self.current(effects, reg)).collect())
    }

    fn byte_offset(&mut self) -> Value {
        let isa = self.semantics.isa();
        match (self.symbolic_field(Field::Offset), isa.offset_range(self.instruction)) {
            (None, _) => self.g.int(32, isa.offset(self.instruction) as u128),
            (Some(offset), (width, signed)) => {
                let offset = self.g.zext(offset, width);
                if signed { self.g.sext(offset, 32) } else { self.g.zext(offset, 32) }
            }
        }
    }

    /// The operand that the pseudocode's VCC stands for.
    fn mask_operand(&self, access: Access) -> Option<&'a Operand> {
        self.opcode.operands.iter().find(|operand| operand.ty == ValueType::Mask && operand.access == access)
    }

    pub(super) fn set(&mut self, storage: Storage, offset: Value, value: Value, env: &mut Env) -> Result<()> {
        if let Some(code) = self.mask_target(storage, env)? {
            let bit = self.g.zext(value, 1);
            env.effects.masks.extend(code.map(|code| (code, bit)));
            return Ok(());
        }
        match storage {
            Storage::Slot(slot) => match env.slots.get_mut(slot as usize) {
                Some(pieces) => pieces.set_at(self.g, offset, value),
                None => return Err(self.malformed("no such variable")),
            },
            Storage::Operand(field) | Storage::Register(field) => match &mut env.operands {
                Some(operands) => operands.entry(field).or_default().set_at(self.g, offset, value),
                None => {
                    let high =
                        storage == Storage::Operand(field) && self.locate(self.operand(field)?).half == Some(Half::Hi);
                    let offset = self.g.with(Op::Add, offset, if high { 16 } else { 0 });
                    self.result(&mut env.effects, field)?.set_at(self.g, offset, value);
                }
            },
            Storage::Named(named @ (Named::Rounding | Named::Denormals | Named::Product)) => {
                env.settings[named as usize - Named::Rounding as usize] = self.g.zext(value, 32);
            }
            Storage::Named(named) if named <= Named::Mode => {
                let (old, mut low) = (self.registers_of(named, &env.effects), 0);
                let mut new = old.clone();
                new.set_at(self.g, offset, value);
                let touched =
                    self.g.as_const(offset).map_or(0..u32::MAX, |at| at as u32..at as u32 + self.g.width(value));
                for reg in self.backing(named) {
                    if touched.start < low + reg.ty().width() && low < touched.end {
                        env.effects.registers.insert(reg, new.get(self.g, low, reg.ty()));
                    }
                    low += reg.ty().width();
                }
            }
            _ => return Err(self.malformed(format!("`{storage}` cannot be written"))),
        }
        Ok(())
    }

    /// If a vector instruction's write to this storage is its lane's bit of a mask, the mask's register, if any.
    fn mask_target(&self, storage: Storage, env: &Env) -> Result<Option<Option<u8>>> {
        let operand = match storage {
            _ if !self.is_vector() || env.operands.is_some() => return Ok(None),
            Storage::Named(Named::Exec) => return Ok(Some(Some(EXEC))),
            Storage::Named(Named::Vcc) => match self.mask_operand(Access::Write) {
                Some(operand) => operand,
                None => return Ok(Some(Some(VCC))),
            },
            Storage::Operand(field) => self.operand(field)?,
            _ => return Ok(None),
        };
        match self.locate(operand).place {
            _ if operand.ty != ValueType::Mask => Ok(None),
            Place::Scalar(code) => Ok(Some(Some(code))),
            Place::Null => Ok(Some(None)),
            _ => Err(self.unsupported("its mask does not go to a scalar register")),
        }
    }

    pub(super) fn get_lane(&mut self, field: Field, offset: Value, lane: Value, ty: Type, env: &Env) -> Result<Value> {
        let dwords = self.raw(self.operand(field)?)?;
        // Only the dwords that are read are worth moving, and which those are is usually known.
        let needed =
            self.g.as_const(offset).map_or(0..u32::MAX, |at| at as u32 / 32..(at as u32 + ty.width()).div_ceil(32));
        let moved =
            (0..).zip(dwords).map(|(at, dword)| if needed.contains(&at) { self.g.shuffle(dword, lane) } else { dword });
        let value = Pieces(moved.collect()).get_at(self.g, offset, ty);
        Ok(if ty.float().is_some() { self.flush_input(value, env) } else { value })
    }

    pub(super) fn set_lane(
        &mut self,
        field: Field,
        offset: Value,
        lane: Value,
        value: Value,
        effects: &mut Effects,
    ) -> Result<()> {
        let index = self.vector_index(self.operand(field)?).filter(|_| self.g.as_const(offset) == Some(0));
        let index = index.ok_or_else(|| self.unsupported("a lane can be written only in a vector register"))?;
        let (me, value) = (self.g.lane_id(), self.g.zext(value, 32));
        let here = self.g.eq(me, lane);
        self.write_vgpr(effects, index, Field::Dst, here, value);
        Ok(())
    }
}
