//! The few instructions whose answer comes from around the wave: traps and clocks. The IR leaves them out or leaves
//! their results open, as a proof must. This is also where the scheduler learns which instructions may be waiting.

use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::{Field, Format, Instruction, Isa};
use waveproof_semantics::{Run, Target};

use crate::executor::Meter;
use crate::{Cause, Wave};

/// The trap of `llvm.debugtrap`, which does nothing without a debugger.
const DEBUG_TRAP: u32 = 3;
/// The hardware registers with the two halves of the count of cycles.
const CYCLES_LOW: u32 = 29;
const CYCLES_HIGH: u32 = 30;
/// The message that asks for the time.
const GET_REALTIME: u32 = 131;

#[derive(Clone, Copy, Debug)]
enum Kind {
    Trap(u32),
    /// So many bits of the clock, from this one on, go to some SGPRs.
    Clock {
        to: Run,
        first: u32,
        bits: u32,
    },
}

/// An instruction that the executors do not lift. It ends the wave's turn.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    kind: Kind,
    size: u64,
}

impl Request {
    pub(crate) fn of(target: Target, instruction: &Instruction) -> Option<Request> {
        let semantics = waveproof_snapshots::semantics(target.arch());
        let immediate = instruction.get(Field::Simm16);
        let clock = |first, bits| {
            Some(Kind::Clock { to: semantics.effects(instruction, target.wave()).writes().next()?, first, bits })
        };
        let kind = match semantics.isa().opcode(instruction.opcode()).name.as_str() {
            "s_trap" => Kind::Trap(immediate & 0xff),
            "s_memtime" | "s_memrealtime" | "s_get_shader_cycles_u64" => clock(0, 64)?,
            "s_sendmsg_rtn_b32" | "s_sendmsg_rtn_b64" if instruction.get(Field::Src0) == GET_REALTIME => clock(0, 64)?,
            "s_getreg_b32" if matches!(immediate & 63, CYCLES_LOW | CYCLES_HIGH) => {
                clock(32 * ((immediate & 63) - CYCLES_LOW) + (immediate >> 6 & 31), (immediate >> 11 & 31) + 1)?
            }
            _ => return None,
        };
        Some(Request { kind, size: instruction.size() as u64 })
    }

    /// Executes it at the wave's PC. The meter has been charged for it.
    pub(crate) fn answer(self, wave: &mut Wave, meter: &mut Meter) -> Result<(), Cause> {
        match self.kind {
            Kind::Trap(DEBUG_TRAP) => {}
            Kind::Trap(_) => return Err(Cause::Trapped { message: None }),
            Kind::Clock { to, first, bits } => {
                let time = (meter.clock + meter.instructions) >> first & u64::MAX >> (64 - bits);
                for (reg, half) in to.iter().zip([time, time >> 32]) {
                    wave.set(reg, half);
                    wave.written.iter_mut().for_each(|written| written.set(reg, u64::MAX));
                }
                meter.has_read_clock = true;
            }
        }
        wave.set(Reg::Pc, wave.get(Reg::Pc, 0).wrapping_add(self.size));
        Ok(())
    }
}

/// Whether an instruction is one of which a wait for another workgroup is made: a sleep, an atomic that returns a
/// value, or a load that asks to see the stores of others.
pub(crate) fn polls(isa: &Isa, instruction: &Instruction) -> bool {
    let opcode = isa.opcode(instruction.opcode());
    match opcode.format {
        Format::Global | Format::Flat | Format::Mubuf | Format::Smem if opcode.name.contains("_atomic") => {
            isa.returns(instruction)
        }
        Format::Global | Format::Flat | Format::Mubuf | Format::Smem if opcode.name.contains("_load") => {
            [Field::Glc, Field::Sc1, Field::Scope].into_iter().any(|field| instruction.get(field) != 0)
        }
        _ => opcode.name.starts_with("s_sleep"),
    }
}
