//! Which registers an instruction reads and writes.
//!
//! Its operands come from the tables. What it uses without naming it, such as SCC, M0 or EXEC, is read off its
//! definition, once for each opcode. Nothing is lifted, so this is quick enough for every instruction of a library.

use std::collections::BTreeSet;

use crate::definition::{Action, Body, Builtin, Control, Flag, Named, Storage};
use crate::ir::{Op, Reg};
use crate::isa::{Access, Class, Field, Format, Half, Instruction, Opcode, OpcodeId, Operand, Place, Trait};
use crate::isa::{ValueType, Variant};
use crate::{Feature, Run, Semantics, WaveSize};

/// The most touches that an instruction has: those of a dual-issue pair, or of an image instruction.
const MAX_TOUCHES: usize = 14;
/// The value of `DstSel` that writes a whole register, and that of `DstUnused` that keeps the rest of one.
const SDWA_DWORD: u32 = 6;
const SDWA_PRESERVE: u32 = 2;
/// The number of MODE among the hardware registers.
const HWREG_MODE: u32 = 1;

/// One use of some registers by an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Touch {
    /// The registers.
    pub run: Run,
    /// The operand that names them, unless the instruction uses them without one.
    pub field: Option<Field>,
    /// The half of a VGPR that it is confined to.
    pub half: Option<Half>,
    /// Whether it computes with what they hold.
    pub reads: bool,
    /// Whether it may change them.
    pub writes: bool,
    /// Whether a write may leave some bits of an active lane as they were.
    pub keeps: bool,
}

/// What an instruction does with registers. It may name more than the instruction uses, and never less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    touches: [Touch; MAX_TOUCHES],
    count: u8,
    /// Whether a value such as M0 chooses a register, so that it may read or write any. The touches are those for 0.
    pub is_indexed: bool,
    /// Whether it may read lanes that are inactive.
    pub crosses_lanes: bool,
    /// What it asks of the scheduler.
    pub control: Option<Control>,
}

impl Effects {
    /// Its uses of registers, the operands first.
    #[inline]
    pub fn touches(&self) -> &[Touch] {
        &self.touches[..self.count.into()]
    }

    /// The registers on which its results may depend, with those that it writes only in part.
    pub fn reads(&self) -> impl Iterator<Item = Run> + '_ {
        self.touches().iter().filter(|touch| touch.reads || touch.keeps).map(|touch| touch.run)
    }

    /// The registers that it may change.
    pub fn writes(&self) -> impl Iterator<Item = Run> + '_ {
        self.touches().iter().filter(|touch| touch.writes).map(|touch| touch.run)
    }

    #[inline]
    fn push(&mut self, touch: Touch) {
        match self.touches.get_mut(usize::from(self.count)) {
            _ if touch.run.is_empty() => {}
            Some(free) => (*free, self.count) = (touch, self.count + 1),
            // Only damaged tables have so many operands. An indexed instruction may touch anything.
            None => self.is_indexed = true,
        }
    }
}

/// What an opcode's definition uses besides its operands.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Implicit {
    /// A bit for each [`Named`].
    reads: u32,
    writes: u32,
    computes_registers: bool,
    sets_hardware_register: bool,
    crosses_lanes: bool,
    zeroes_high_half: bool,
    /// For a load of 16 bits that keeps the rest of its register, the half that it fills.
    loaded_half: Option<Half>,
    control: Option<Control>,
}

fn bit(named: Named) -> u32 {
    1 << named as u32
}

impl Semantics<'_> {
    /// What an instruction reads and writes.
    pub fn effects(&self, instruction: &Instruction, wave: WaveSize) -> Effects {
        let mut effects = Effects::default();
        let mut implicit = *self.implicit(instruction.opcode());
        if let Some(halves) = instruction.halves() {
            halves.iter().for_each(|half| self.add_operands(&mut effects, half, wave));
            implicit.reads |= self.implicit(halves[1].opcode()).reads;
        } else {
            self.add_operands(&mut effects, instruction, wave);
        }
        if instruction.field(Field::Lds) == Some(0) && self.isa().opcode(instruction.opcode()).takes(Field::Lds) {
            implicit.reads &= !bit(Named::M0);
        } else if instruction.get(Field::Gds) | instruction.get(Field::Row) != 0 {
            implicit.reads |= bit(Named::M0);
        }
        if !self.isa().arch().has(Feature::ScratchBuffer) {
            implicit.reads &= !bit(Named::ScratchIsSetUp);
        }
        let sets_mode = implicit.sets_hardware_register && instruction.get(Field::Simm16) & 0x3f == HWREG_MODE;
        implicit.writes |= if sets_mode { bit(Named::Mode) } else { 0 };
        let mask = (wave.lanes() / 32) as u8;
        for (named, first, count) in [
            (Named::Exec, Reg::EXEC_LO, mask),
            (Named::Vcc, Reg::VCC_LO, mask),
            (Named::Scc, Reg::Scc, 1),
            (Named::M0, Reg::m0(self.isa().arch()), 1),
            (Named::Mode, Reg::Mode, 1),
            (Named::ScratchIsSetUp, Reg::flat_scratch(self.isa().arch())[0], 2),
        ] {
            let (reads, writes) = (implicit.reads & bit(named) != 0, implicit.writes & bit(named) != 0);
            if reads || writes {
                // The scalar instructions on EXEC have a width of their own.
                let opcode = self.isa().opcode(instruction.opcode());
                let own = opcode.operand(Field::Dst).filter(|_| named == Named::Exec && opcode.format == Format::Sop1);
                let run = Run::new(first, own.map_or(count, |operand| (operand.bits / 32) as u8));
                let keeps = writes && matches!(named, Named::Mode | Named::M0);
                effects.push(Touch { run, field: None, half: None, reads, writes, keeps });
            }
        }
        // A matrix product or a load computes the numbers of its own operands. A fork has a stack in SGPRs.
        let is_scalar = self.isa().opcode(instruction.opcode()).format.is_scalar_alu();
        effects.is_indexed |= implicit.computes_registers && (is_scalar || implicit.reads & bit(Named::M0) != 0);
        // The resource of such an image, and not the instruction, says how many address registers it has.
        effects.is_indexed |= instruction.field(Field::Da).is_some();
        effects.crosses_lanes =
            implicit.crosses_lanes || matches!(instruction.variant(), Variant::Dpp16 | Variant::Dpp8);
        effects.control = implicit.control;
        effects
    }

    fn add_operands(&self, effects: &mut Effects, instruction: &Instruction, wave: WaveSize) {
        let (isa, implicit) = (self.isa(), self.implicit(instruction.opcode()));
        let opcode = isa.opcode(instruction.opcode());
        for operand in opcode.operands.iter().filter(|operand| !operand.class.is_immediate()) {
            let location = isa.place(instruction, operand, wave);
            let mask = (wave.lanes() / 32) as u8;
            let run = match location.place {
                Place::Scalar(code) => Run::new(Reg::Sgpr(code), location.dwords),
                Place::Vector(index) => Run::new(Reg::Vgpr(index.into()), location.dwords),
                Place::Acc(index) => Run::new(Reg::Vgpr(Reg::FIRST_ACC + u16::from(index)), location.dwords),
                Place::Special(code) => match isa.code_name(code) {
                    Some("src_scc") => Run::new(Reg::Scc, 1),
                    Some("src_vccz") => Run::new(Reg::VCC_LO, mask),
                    Some("src_execz") => Run::new(Reg::EXEC_LO, mask),
                    _ => continue,
                },
                _ => continue,
            };
            let writes = match operand.access {
                Access::Atomic => isa.returns(instruction),
                access => access != Access::Read,
            };
            let loaded_half = implicit.loaded_half.filter(|_| writes && location.dwords == 1);
            let half = location.half.filter(|_| run.is_vector()).or(loaded_half);
            let reads = operand.access != Access::Write && loaded_half.is_none();
            let keeps = writes && run.is_vector() && (half.is_some() || keeps_bits(instruction, operand, implicit));
            let touch = Touch { run, field: Some(operand.field), half, reads, writes, keeps };
            if operand.class == Class::ImageAddress {
                let runs = isa.image_address(instruction).into_iter();
                runs.for_each(|(first, count)| {
                    effects.push(Touch { run: Run::new(Reg::Vgpr(first.into()), count), ..touch });
                });
            } else if operand.access == Access::Atomic && writes && opcode.name.contains("_cmpswap") {
                // It sends two values and gets one back.
                let returned = run.iter().next().map_or(run, |first| Run::new(first, location.dwords.div_ceil(2)));
                effects.push(Touch { writes: false, ..touch });
                effects.push(Touch { run: returned, ..touch });
            } else {
                effects.push(touch);
            }
        }
    }

    fn implicit(&self, id: OpcodeId) -> &Implicit {
        self.implicits[id.index()].get_or_init(|| {
            let (opcode, mut implicit) = (self.isa().opcode(id), Implicit::default());
            let definition = self.definition(id).ok();
            let has = |flag| definition.is_some_and(|definition| definition.flags.contains(&flag));
            match definition {
                Some(definition) => self.gather(&definition.body, &mut implicit, &mut BTreeSet::new()),
                None => implicit.reads |= if may_read_m0(opcode) { bit(Named::M0) } else { 0 },
            }
            if opcode.operands.iter().any(|it| it.ty == ValueType::Mask) {
                // The definition's VCC is that operand.
                implicit.reads &= !bit(Named::Vcc);
                implicit.writes &= !bit(Named::Vcc);
            }
            let is_vector = !opcode.format.is_scalar_alu() && opcode.format != Format::Smem;
            if is_vector && !has(Flag::IgnoresExec) {
                implicit.reads |= bit(Named::Exec);
            }
            if opcode.has(Trait::ReadsM0) || implicit.control == Some(Control::Message) {
                implicit.reads |= bit(Named::M0);
            }
            // Besides the float settings, MODE may have bits that skip or index any vector instruction.
            if is_vector || opcode.operands.iter().any(|it| it.ty.is_float()) {
                implicit.reads |= bit(Named::Mode);
            }
            implicit.crosses_lanes |= is_vector && (definition.is_none() || has(Flag::IgnoresExec));
            implicit.zeroes_high_half = has(Flag::ZeroHigh);
            if opcode.name.contains("_d16") && opcode.operands.iter().any(|it| it.access == Access::ReadWrite) {
                implicit.loaded_half = Some(if opcode.name.contains("_hi") { Half::Hi } else { Half::Lo });
            }
            implicit
        })
    }

    fn gather<'b>(&'b self, body: &'b Body, found: &mut Implicit, called: &mut BTreeSet<&'b str>) {
        body.actions(&mut |action| match action {
            Action::Get(Storage::Named(named)) => found.reads |= bit(*named),
            Action::Set(Storage::Named(named)) => found.writes |= bit(*named),
            Action::Builtin(Builtin::GetVgpr | Builtin::SetVgpr | Builtin::GetSgpr | Builtin::SetSgpr) => {
                found.computes_registers = true;
            }
            Action::Builtin(Builtin::GetHwreg) => found.reads |= bit(Named::Mode),
            Action::Builtin(Builtin::SetHwreg) => found.sets_hardware_register = true,
            Action::GetLane(_) | Action::Op(Op::Shuffle) => found.crosses_lanes = true,
            Action::Control(control) => found.control = Some(*control),
            Action::Call(name) if called.insert(name) => {
                let instruction = self.callee(name).and_then(|id| self.definition(id).ok()).map(|it| &it.body);
                if let Some(body) = instruction.or(self.library().function(name).map(|it| &it.body)) {
                    self.gather(body, found, called);
                }
            }
            _ => {}
        });
    }
}

/// Whether a vector result may leave part of its registers alone, other than by naming a half.
fn keeps_bits(instruction: &Instruction, operand: &Operand, implicit: &Implicit) -> bool {
    let get = |field| instruction.get(field);
    match instruction.variant() {
        Variant::Sdwa => get(Field::DstSel) != SDWA_DWORD && get(Field::DstUnused) == SDWA_PRESERVE,
        Variant::Dpp16 if get(Field::BoundCtrl) == 0 || get(Field::RowMask) & get(Field::BankMask) != 0xf => true,
        _ => operand.bits < 32 && !implicit.zeroes_high_half || get(Field::D16) | get(Field::Tfe) != 0,
    }
}

/// Whether an opcode that has no definition may take M0 with it.
fn may_read_m0(opcode: &Opcode) -> bool {
    matches!(opcode.format, Format::Ds | Format::Ldsdir | Format::Sopp | Format::Sop1)
        || matches!(opcode.format, Format::Vintrp | Format::VintrpLong)
}
