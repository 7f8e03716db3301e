//! Which rows of the tables each architecture has. No other file here names one.

use waveproof_semantics::Arch;

use super::history::Exposure;
use super::pairs::matrices::{self, Latencies};
use super::pairs::{Interlock, Pair, dependencies, states};
use super::{Counter, Row, traffic};

pub(super) struct Chip {
    pub(super) traffic: &'static [Row],
    /// The counters that it has, each with its greatest value.
    pub(super) limits: &'static [&'static [(Counter, u8)]],
    /// Whether a load of 16 bits disturbs what the VALU does with the other half: LLVM's `d16-write-vgpr32`.
    pub(super) half_loads_take_whole: bool,
    /// Whether it has the message that frees a wave's registers early.
    pub(super) frees_registers: bool,
    pub(super) pairs: &'static [&'static [Pair]],
    /// The pairs that it has only in wave64, and only with XNACK on.
    pub(super) wave64_pairs: &'static [Pair],
    pub(super) xnack_pairs: &'static [Pair],
    pub(super) interlocks: &'static [Interlock],
    /// Which reads of an SGPR make it a hazard to write it.
    pub(super) exposure: Exposure,
    /// The hardware register that turns expert scheduling on.
    pub(super) scheduling_register: Option<u32>,
    /// The most wait states of one `s_nop`.
    pub(super) longest_nop: u8,
    /// The passes of a product of 16 by 16 doubles.
    pub(super) double_passes: u8,
}

const RDNA3: Chip = Chip {
    traffic: traffic::STORES_APART,
    limits: &[traffic::STORES_APART_LIMITS, traffic::DEPENDENCY_LIMITS],
    half_loads_take_whole: true,
    frees_registers: true,
    pairs: &[states::CHECKED, dependencies::PARAMETER_LOADS, dependencies::TRANS_USE, dependencies::DUAL_PARITY],
    wave64_pairs: dependencies::TWO_HALVES,
    xnack_pairs: &[],
    interlocks: dependencies::INTERLOCKS,
    exposure: Exposure::Masks,
    scheduling_register: None,
    longest_nop: 16,
    double_passes: 0,
};

const RDNA35: Chip = Chip {
    pairs: &[states::CHECKED, states::EXPORT_PRIORITY, dependencies::PARAMETER_LOADS, dependencies::DUAL_PARITY],
    ..RDNA3
};

const RDNA4: Chip = Chip {
    traffic: traffic::SPLIT,
    limits: &[traffic::SPLIT_LIMITS, traffic::DEPENDENCY_LIMITS],
    half_loads_take_whole: false,
    pairs: &[
        states::CHECKED,
        states::STATE_READ,
        dependencies::PARAMETER_LOADS,
        dependencies::SGPR_READS,
        dependencies::EXPERT_MODE,
    ],
    wave64_pairs: &[],
    exposure: Exposure::Pairs,
    scheduling_register: Some(26),
    ..RDNA3
};

const CDNA3_MATRICES: &[Pair] = &matrices::rows(Latencies {
    xdl_to_xdl: [3, 5, 9, 17],
    xdl_to_gemm: [3, 5, 9, 17],
    xdl_result: [5, 7, 11, 19],
    double_accumulator: 9,
    double_result: 11,
});

const CDNA3: Chip = Chip {
    traffic: traffic::SHARED,
    limits: &[traffic::SHARED_LIMITS],
    half_loads_take_whole: true,
    frees_registers: false,
    pairs: &[states::UNCHECKED, CDNA3_MATRICES],
    wave64_pairs: &[],
    xnack_pairs: states::REPLAYED,
    interlocks: &[],
    exposure: Exposure::None,
    scheduling_register: None,
    longest_nop: 16,
    double_passes: 8,
};

const CDNA4_MATRICES: &[Pair] = &matrices::rows(Latencies {
    xdl_to_xdl: [4, 6, 10, 18],
    xdl_to_gemm: [3, 6, 10, 18],
    xdl_result: [5, 8, 12, 20],
    double_accumulator: 17,
    double_result: 19,
});

const CDNA4: Chip = Chip { pairs: &[states::UNCHECKED, CDNA4_MATRICES], double_passes: 16, ..CDNA3 };

pub(super) fn of(arch: Arch) -> &'static Chip {
    const ALL: &[Chip; Arch::ALL.len()] = &[RDNA3, RDNA35, RDNA4, CDNA3, CDNA4];
    &ALL[arch as usize]
}
