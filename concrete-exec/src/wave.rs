//! The registers of one wave, as plain numbers.

use std::collections::BTreeMap;

use waveproof_semantics::ir::{Reg, mask};
use waveproof_semantics::{Mode, Target};

/// The registers of one wave.
#[derive(Clone, Debug)]
pub struct Wave {
    target: Target,
    /// Registers that are absent hold 0. A uniform register has one element, and a VGPR one a lane.
    registers: BTreeMap<Reg, Vec<u64>>,
}

impl Wave {
    /// A wave with every lane active, the standard float mode, and 0 in every other register.
    pub fn new(target: Target) -> Wave {
        let mut wave = Wave { target, registers: BTreeMap::new() };
        wave.set(Reg::Mode, Mode::STANDARD.register(target.arch()).into());
        wave.set_exec(target.wave().full_mask());
        wave
    }

    /// The architecture and the wave size.
    pub fn target(&self) -> Target {
        self.target
    }

    /// A register's value in a lane. A uniform register has the same in all.
    pub fn get(&self, reg: Reg, lane: u32) -> u64 {
        self.registers.get(&reg).map_or(0, |values| values[lane as usize % values.len()])
    }

    /// Gives a register one value in every lane.
    pub fn set(&mut self, reg: Reg, value: u64) {
        self.set_lanes(reg, |_| value);
    }

    /// Gives a VGPR a value for each lane, or a uniform register that of lane 0.
    pub fn set_lanes(&mut self, reg: Reg, mut value: impl FnMut(u32) -> u64) {
        let lanes = if matches!(reg, Reg::Vgpr(_)) { self.target.wave().lanes() } else { 1 };
        self.registers.insert(reg, (0..lanes).map(|lane| value(lane) & mask(reg.ty().width()) as u64).collect());
    }

    /// EXEC, as wide as the wave.
    pub fn exec(&self) -> u64 {
        (self.get(Reg::EXEC_HI, 0) << 32 | self.get(Reg::EXEC_LO, 0)) & self.target.wave().full_mask()
    }

    /// Sets both halves of EXEC.
    pub fn set_exec(&mut self, exec: u64) {
        self.set(Reg::EXEC_LO, exec);
        self.set(Reg::EXEC_HI, exec >> 32);
    }

    /// The registers that are not 0 in every lane, in order.
    pub fn nonzero(&self) -> impl Iterator<Item = Reg> + '_ {
        self.registers.iter().filter(|(_, values)| values.iter().any(|&value| value != 0)).map(|(&reg, _)| reg)
    }
}
