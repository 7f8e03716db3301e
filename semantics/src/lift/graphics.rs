//! Exports, images and parameter loads, which the emulator cannot run and a proof need not understand.
//!
//! An export is an event. A load is an unknown function of all that it can depend on, so two loads are equal if all of
//! that is. An image store or atomic is an event that is known only by such a function, so no difference in it is
//! ever taken for real.

use std::collections::BTreeMap;

use super::{Event, LiftError, Result, State, Step};
use crate::Semantics;
use crate::ir::{Graph, Op, Reg, Space, Value};
use crate::isa::{Access, Class, Field, Format, Instruction, Isa, Operand, Place, Trait};

/// The fields that only choose registers or say how long to wait.
const NO_BEARING: [Field; 7] =
    [Field::Addr1, Field::Addr2, Field::Addr3, Field::Addr4, Field::MoreAddrs, Field::WaitVa, Field::WaitVm];
/// An image whose instruction does not give its dimensions has up to so many more coordinates, and gradients.
const MORE_COORDINATES: u8 = 4;
const MORE_GRADIENTS: u8 = 5;

impl Semantics<'_> {
    /// Whether [`Semantics::lift_graphics`] takes an instruction.
    pub fn is_graphics(&self, instruction: &Instruction) -> bool {
        let opcode = self.isa().opcode(instruction.opcode());
        let interpolates = matches!(opcode.format, Format::Vintrp | Format::VintrpLong);
        (interpolates || matches!(opcode.format, Format::Exp | Format::Ldsdir | Format::Mimg | Format::Vsample))
            && !opcode.has(Trait::Ray)
            && self.definition(instruction.opcode()).is_err()
    }

    /// Advances `state` over an export, an image instruction or a parameter load, and gives its event if it has one.
    ///
    /// `moment` counts the fences so far, at each of which others may have changed memory. A load that `is_coherent`
    /// is such a fence itself.
    pub fn lift_graphics(
        &self,
        g: &mut Graph,
        state: &mut State,
        instruction: &Instruction,
        (moment, is_coherent): (Value, bool),
    ) -> Result<(Step, Option<Event>)> {
        let (exec, isa) = (state.exec(g), self.isa());
        let active = g.lane_bit(exec);
        let mut lifter = Graphics { isa, g, state, instruction, moment, active, writes: BTreeMap::new() };
        let event = match isa.opcode(instruction.opcode()).format {
            Format::Exp => Some(lifter.export(exec)?),
            Format::Ldsdir => lifter.parameter().map(|()| None)?,
            Format::Vintrp | Format::VintrpLong => lifter.interpolation().map(|()| None)?,
            _ => lifter.image(is_coherent)?,
        };
        let (writes, here) = (lifter.writes, state.get(g, Reg::Pc));
        state.set(Reg::Pc, g.with(Op::Add, here, instruction.size() as u128));
        writes.iter().for_each(|(&reg, &value)| state.set(reg, value));
        Ok((Step { writes: writes.into_keys().collect(), ..Step::default() }, event))
    }
}

struct Graphics<'a> {
    isa: &'a Isa,
    g: &'a mut Graph,
    state: &'a State,
    instruction: &'a Instruction,
    moment: Value,
    /// This lane's bit of EXEC.
    active: Value,
    writes: BTreeMap<Reg, Value>,
}

impl Graphics<'_> {
    fn unsupported(&self, cause: &str) -> LiftError {
        let name = self.isa.opcode(self.instruction.opcode()).mnemonic().to_owned();
        LiftError::Unsupported { name, cause: cause.to_owned() }
    }

    fn registers(&self, operand: &Operand) -> Result<Vec<Reg>> {
        let location = self.isa.place(self.instruction, operand, self.g.wave());
        let runs = match location.place {
            Place::Vector(first)
                if operand.class == Class::ImageAddress && self.instruction.field(Field::Da).is_some() =>
            {
                let has_gradients = self.isa.opcode(self.instruction.opcode()).has(Trait::Gradients);
                let most = location.dwords + MORE_COORDINATES + if has_gradients { MORE_GRADIENTS } else { 0 };
                vec![(first, most.min((u8::MAX - first).saturating_add(1)))]
            }
            _ if operand.class == Class::ImageAddress => self.isa.image_address(self.instruction),
            Place::Vector(first) => vec![(first, location.dwords)],
            Place::Scalar(first) if u16::from(first) + u16::from(location.dwords) <= 106 => {
                return Ok((first..first + location.dwords).map(Reg::Sgpr).collect());
            }
            Place::Off | Place::Immediate(_) => Vec::new(),
            _ => return Err(self.unsupported("an operand is not in VGPRs or SGPRs")),
        };
        let numbers = runs.into_iter().flat_map(|(first, count)| (0..count).map(move |n| first.checked_add(n)));
        let registers: Option<Vec<Reg>> = numbers.map(|number| Some(Reg::Vgpr(number?.into()))).collect();
        registers.ok_or_else(|| self.unsupported("an operand runs past the last register"))
    }

    fn read(&mut self, registers: &[Reg]) -> Vec<Value> {
        registers.iter().map(|&reg| self.state.get(self.g, reg)).collect()
    }

    /// A value in each of the other three lanes of this lane's quad.
    fn neighbours(&mut self, value: Value) -> [Value; 3] {
        let me = self.g.lane_id();
        [1, 2, 3].map(|flip| {
            let lane = self.g.with(Op::Xor, me, flip);
            self.g.shuffle(value, lane)
        })
    }

    /// So many dwords that follow from the instruction, a memory and these inputs in a way that is not known.
    fn function(&mut self, space: Space, mut inputs: Vec<Value>, dwords: usize) -> Vec<Value> {
        let opcode = self.isa.opcode(self.instruction.opcode());
        let is_setting = |field| {
            !NO_BEARING.contains(&field) && opcode.operand(field).is_none_or(|operand| operand.class.is_immediate())
        };
        let settings = BTreeMap::from_iter(self.instruction.fields().filter(|&(field, _)| is_setting(field)));
        let name = format!("{} {} {settings:?}", self.isa.arch(), opcode.name);
        inputs.extend([self.g.lane_id(), self.moment, self.state.get(self.g, Reg::Mode)]);
        let memory = self.state.get(self.g, Reg::Memory(space));
        self.g.opaque(&name, memory, &inputs, dwords)
    }

    fn write(&mut self, registers: &[Reg], values: &[Value], enable: Value) {
        for (&reg, &value) in registers.iter().zip(values) {
            let old = self.state.get(self.g, reg);
            self.writes.insert(reg, self.g.select(enable, value, old));
        }
    }

    fn export(&mut self, exec: Value) -> Result<Event> {
        let (opcode, mut sources) = (self.isa.opcode(self.instruction.opcode()), [None; 4]);
        let operands = opcode.operands.iter().filter(|operand| operand.class == Class::ExportSource);
        for (source, operand) in sources.iter_mut().zip(operands) {
            *source = self.read(&self.registers(operand)?).pop();
        }
        let get = |field| self.instruction.get(field);
        let row = (get(Field::Row) != 0).then(|| self.state.get(self.g, Reg::m0(self.isa.arch())));
        let target = get(Field::Target) | get(Field::Compr) << 8 | get(Field::Vm) << 9;
        Ok(Event::export(self.g, (target, get(Field::Done) != 0), row, exec, sources))
    }

    /// Its parameters are in LDS, where M0 says.
    fn interpolation(&mut self) -> Result<()> {
        let (mut inputs, mut results) = (self.read(&[Reg::m0(self.isa.arch())]), Vec::new());
        for operand in &self.isa.opcode(self.instruction.opcode()).operands {
            let registers = self.registers(operand)?;
            if operand.access != Access::Write || operand.bits < 32 {
                inputs.extend(self.read(&registers).into_iter().map(|value| self.g.assuming(self.active, value)));
            }
            results.extend(registers.into_iter().filter(|_| operand.access != Access::Read));
        }
        let values = self.function(Space::Lds, inputs, results.len());
        self.write(&results, &values, self.active);
        Ok(())
    }

    /// These loads write every lane of a quad in which some lane is active.
    fn parameter(&mut self) -> Result<()> {
        let result = self.isa.opcode(self.instruction.opcode()).operand(Field::Dst);
        let registers = self.registers(result.ok_or_else(|| self.unsupported("it has no result"))?)?;
        let m0 = self.read(&[Reg::m0(self.isa.arch())]);
        let values = self.function(Space::Lds, m0, registers.len());
        let in_quad = self.neighbours(self.active).into_iter().fold(self.active, |any, other| self.g.or(any, other));
        self.write(&registers, &values, in_quad);
        Ok(())
    }

    fn image(&mut self, is_coherent: bool) -> Result<Option<Event>> {
        let (opcode, instruction) = (self.isa.opcode(self.instruction.opcode()), self.instruction);
        if instruction.get(Field::Lwe) > instruction.get(Field::Tfe) {
            return Err(self.unsupported("`lwe` without `tfe` is out of scope"));
        }
        // A texture failure leaves the data as it was, and so may an odd number of 16-bit components.
        let odd_halves = instruction.get(Field::D16) & instruction.get(Field::Dmask).count_ones() & 1;
        let keeps = instruction.get(Field::Tfe) | odd_halves != 0;
        // A sampler takes the level of detail from the addresses of the whole quad, unless the instruction gives it.
        let has_level = opcode.has(Trait::Gradients) || opcode.name.split('_').any(|part| matches!(part, "l" | "lz"));
        let looks_around = opcode.operand(Field::Ssamp).is_some() && !has_level;

        let (mut inputs, mut results) = (Vec::new(), Vec::new());
        for operand in &opcode.operands {
            let registers = self.registers(operand)?;
            let values = self.read(&registers);
            if operand.access != Access::Write || keeps {
                inputs.extend(values.iter().map(|&value| self.g.assuming(self.active, value)));
            }
            if operand.class == Class::ImageAddress && looks_around {
                let shared = values.into_iter().chain([self.g.zext(self.active, 32)]);
                shared.for_each(|value| inputs.extend(self.neighbours(value)));
            }
            let returns = operand.access != Access::Atomic || self.isa.returns(instruction);
            results.extend(registers.into_iter().filter(|_| operand.access != Access::Read && returns));
        }

        let fences = is_coherent || opcode.has(Trait::Store) || opcode.has(Trait::Atomic);
        let values = self.function(Space::Global, inputs, results.len() + 4 * usize::from(fences));
        self.write(&results, &values, self.active);
        let code = values[results.len()..].iter().copied().reduce(|low, high| self.g.concat(high, low));
        Ok(code.map(|code| {
            // Lanes that are not active do nothing, whatever their registers hold.
            let memory = self.g.input(Reg::Memory(Space::Global));
            let idle = self.g.opaque(&opcode.name, memory, &[], 1)[0];
            let idle = self.g.zext(idle, 128);
            Event { code: self.g.select(self.active, code, idle), operands: Vec::new(), fences }
        }))
    }
}
