//! The registers of one wave, as plain numbers.

use waveproof_semantics::ir::{HwReg, Reg};
use waveproof_semantics::{Mode, Target};

/// Where the uniform registers that are not SGPRs come in their table. The PC takes two places.
const SCC: usize = 128;
const MODE: usize = 129;
const PC: usize = 130;
const HARDWARE: usize = 132;
const SCRATCH_BUFFER: usize = HARDWARE + 3;
const SCRATCH_BASE: usize = SCRATCH_BUFFER + 4;
const NUMBERED: usize = SCRATCH_BASE + 2;
/// How many dwords of uniform state there are.
pub(crate) const UNIFORMS: usize = NUMBERED + 64;
pub(crate) const VGPRS: usize = 1024;

/// A uniform register's place in the table of them.
pub(crate) fn uniform_index(reg: Reg) -> Option<usize> {
    Some(match reg {
        Reg::Sgpr(code) => usize::from(code) % 128,
        Reg::Scc => SCC,
        Reg::Mode => MODE,
        Reg::Pc => PC,
        Reg::Hw(HwReg::SharedAperture) => HARDWARE,
        Reg::Hw(HwReg::PrivateAperture) => HARDWARE + 1,
        Reg::Hw(HwReg::FirstAtBarrier) => HARDWARE + 2,
        Reg::Hw(HwReg::ScratchBuffer(dword)) => SCRATCH_BUFFER + usize::from(dword) % 4,
        Reg::Hw(HwReg::ScratchBase(dword)) => SCRATCH_BASE + usize::from(dword) % 2,
        Reg::Hw(HwReg::Numbered(id)) => NUMBERED + usize::from(id) % 64,
        _ => return None,
    })
}

/// The registers of one wave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wave {
    target: Target,
    pub(crate) uniforms: [u32; UNIFORMS],
    /// One register after the other, a dword a lane. Those past the end hold 0.
    vgprs: Vec<u32>,
    /// Under the sanitizer: the same registers, with a 1 for each bit that has been written.
    pub(crate) written: Option<Box<Wave>>,
}

impl Wave {
    /// A wave with every lane active, the standard float mode, and 0 in every other register.
    #[doc(hidden)]
    pub fn new(target: Target) -> Wave {
        let mut wave = Wave { target, uniforms: [0; UNIFORMS], vgprs: Vec::new(), written: None };
        wave.set(Reg::Mode, Mode::STANDARD.register(target.arch()).into());
        wave.set_exec(target.wave().full_mask());
        wave
    }

    /// For [`Wave::written`]: only the hardware's own registers have values, and SCC lacks its one bit.
    pub(crate) fn unwritten(target: Target) -> Wave {
        let mut uniforms = [0; UNIFORMS];
        uniforms[MODE..].fill(u32::MAX);
        uniforms[SCC] = !1;
        Wave { target, uniforms, vgprs: Vec::new(), written: None }
    }

    /// Becomes a copy of another wave, in the memory that it already has.
    pub(crate) fn reset_to(&mut self, other: &Wave) {
        (self.target, self.uniforms) = (other.target, other.uniforms);
        self.vgprs.clone_from(&other.vgprs);
    }

    /// The architecture and the wave size.
    pub fn target(&self) -> Target {
        self.target
    }

    fn lanes(&self) -> usize {
        self.target.wave().lanes() as usize
    }

    /// A VGPR's lanes, unless it has never been written.
    pub(crate) fn vgpr(&self, index: u16) -> Option<&[u32]> {
        let start = usize::from(index) * self.lanes();
        self.vgprs.get(start..start + self.lanes())
    }

    pub(crate) fn vgpr_mut(&mut self, index: u16) -> &mut [u32] {
        let (start, lanes) = (usize::from(index) * self.lanes(), self.lanes());
        if self.vgprs.len() < start + lanes {
            self.vgprs.resize(start + lanes, 0);
        }
        &mut self.vgprs[start..start + lanes]
    }

    /// A register's value in a lane. A uniform register has the same in all.
    pub fn get(&self, reg: Reg, lane: u32) -> u64 {
        match reg {
            Reg::Vgpr(index) => self.vgpr(index).map_or(0, |lanes| lanes[lane as usize % lanes.len()].into()),
            Reg::Pc => u64::from(self.uniforms[PC + 1]) << 32 | u64::from(self.uniforms[PC]),
            _ => uniform_index(reg).map_or(0, |index| self.uniforms[index].into()),
        }
    }

    /// Gives a register one value in every lane.
    pub fn set(&mut self, reg: Reg, value: u64) {
        match (reg, uniform_index(reg)) {
            (Reg::Vgpr(index), _) => self.vgpr_mut(index).fill(value as u32),
            (Reg::Pc, _) => (self.uniforms[PC], self.uniforms[PC + 1]) = (value as u32, (value >> 32) as u32),
            (Reg::Scc, _) => self.uniforms[SCC] = value as u32 & 1,
            (_, Some(index)) => self.uniforms[index] = value as u32,
            (_, None) => {}
        }
    }

    /// Gives a VGPR a value for each lane, or a uniform register that of lane 0.
    pub fn set_lanes(&mut self, reg: Reg, mut value: impl FnMut(u32) -> u64) {
        match reg {
            Reg::Vgpr(index) => {
                self.vgpr_mut(index).iter_mut().zip(0..).for_each(|(dword, lane)| *dword = value(lane) as u32)
            }
            _ => self.set(reg, value(0)),
        }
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
        let named = [HwReg::SharedAperture, HwReg::PrivateAperture, HwReg::FirstAtBarrier];
        let hardware = named.into_iter().chain((0..64).map(HwReg::Numbered)).map(Reg::Hw);
        let files = (0..128).map(Reg::Sgpr).chain((0..(self.vgprs.len() / self.lanes()) as u16).map(Reg::Vgpr));
        let all = files.chain([Reg::Scc, Reg::Mode, Reg::Pc]).chain(hardware);
        all.filter(|&reg| (0..self.lanes() as u32).any(|lane| self.get(reg, lane) != 0))
    }

    /// A register as text: one number, or one for each lane if they differ.
    pub fn describe(&self, reg: Reg) -> String {
        let mut values: Vec<u64> = (0..self.lanes() as u32).map(|lane| self.get(reg, lane)).collect();
        if values.iter().all(|&value| value == values[0]) {
            values.truncate(1);
        }
        values.iter().map(|value| format!("{value:#x}")).collect::<Vec<_>>().join(",")
    }
}
