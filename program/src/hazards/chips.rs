//! Which rows of the tables each architecture has. No other file here names one.

use waveproof_semantics::Arch;

use super::{Counter, Row, traffic};

pub(super) struct Chip {
    pub(super) traffic: &'static [Row],
    /// The counters that it has, each with its greatest value.
    pub(super) limits: &'static [&'static [(Counter, u8)]],
    /// Whether a load of 16 bits disturbs what the VALU does with the other half: LLVM's `d16-write-vgpr32`.
    pub(super) half_loads_take_whole: bool,
}

const RDNA3: Chip = Chip {
    traffic: traffic::STORES_APART,
    limits: &[traffic::STORES_APART_LIMITS, traffic::DEPENDENCY_LIMITS],
    half_loads_take_whole: true,
};
const RDNA4: Chip = Chip {
    traffic: traffic::SPLIT,
    limits: &[traffic::SPLIT_LIMITS, traffic::DEPENDENCY_LIMITS],
    half_loads_take_whole: false,
};
const CDNA3: Chip = Chip { traffic: traffic::SHARED, limits: &[traffic::SHARED_LIMITS], half_loads_take_whole: true };

pub(super) fn of(arch: Arch) -> &'static Chip {
    const ALL: &[Chip; Arch::ALL.len()] = &[RDNA3, RDNA3, RDNA4, CDNA3, CDNA3];
    &ALL[arch as usize]
}
