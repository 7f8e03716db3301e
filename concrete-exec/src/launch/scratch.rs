//! What a wave is told of scratch, on the chips whose kernels find their own part of it.
//!
//! No memory lies at these addresses. An access reaches the wave's scratch only if the kernel has added the offset that
//! it is given, so one that forgets it faults.

use waveproof_semantics::ir::{HwReg, Reg};

use crate::Wave;

/// Where the scratch of all waves starts.
pub(super) const BASE: u64 = 0x7f00_0000_0000;
/// How far from there a wave's is.
const OFFSET: u64 = 1 << 20;

/// A resource that is swizzled, has no end, and adds the lane's number to the index.
pub(super) fn resource(base: u64) -> [u32; 4] {
    [base as u32, (base >> 32) as u32 | 1 << 31, u32::MAX, 0x00ea_4fac]
}

/// Gives a wave its offset in a register, and says what it must make of it.
pub(super) fn give_offset(wave: &mut Wave, code: u8) {
    wave.set(Reg::Sgpr(code), OFFSET);
    for (dword, value) in (0..).zip(resource(BASE + OFFSET)) {
        wave.set(Reg::Hw(HwReg::ScratchBuffer(dword)), value.into());
    }
    (0..2).for_each(|dword| wave.set(Reg::Hw(HwReg::ScratchBase(dword)), (BASE + OFFSET) >> (32 * dword)));
}
