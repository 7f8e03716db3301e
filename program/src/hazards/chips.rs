//! Which rows of the tables each architecture has. No other file here names one.

use waveproof_semantics::Arch;

use super::history::Exposure;
use super::pairs::matrices::{self, Latencies};
use super::pairs::{Interlock, Pair, bugs, dependencies, side_by_side, states};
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
    /// Whether the passes of any other product follow from the size of its matrices alone.
    pub(super) passes_go_by_size: bool,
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
    passes_go_by_size: false,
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
    always_forwards: false,
});

const CDNA3: Chip = Chip {
    traffic: traffic::SHARED,
    limits: &[traffic::SHARED_LIMITS],
    half_loads_take_whole: true,
    frees_registers: false,
    pairs: &[states::UNCHECKED, states::LATE, CDNA3_MATRICES],
    wave64_pairs: &[],
    xnack_pairs: states::REPLAYED,
    interlocks: &[],
    exposure: Exposure::None,
    scheduling_register: None,
    longest_nop: 16,
    double_passes: 8,
    passes_go_by_size: false,
};

const CDNA4_MATRICES: &[Pair] = &matrices::rows(Latencies {
    xdl_to_xdl: [4, 6, 10, 18],
    xdl_to_gemm: [3, 6, 10, 18],
    xdl_result: [5, 8, 12, 20],
    double_accumulator: 17,
    double_result: 19,
    always_forwards: false,
});

const CDNA4: Chip = Chip { pairs: &[states::UNCHECKED, states::LATE, CDNA4_MATRICES], double_passes: 16, ..CDNA3 };

const GCN5: Chip =
    Chip { pairs: &[states::UNCHECKED, states::EARLY], longest_nop: 8, passes_go_by_size: true, ..CDNA3 };

const CDNA1: Chip = Chip { pairs: &[states::UNCHECKED, states::EARLY, matrices::SEPARATE_FILE], ..GCN5 };

const CDNA2_MATRICES: &[Pair] = &matrices::rows(Latencies {
    xdl_to_xdl: [2, 4, 8, 16],
    xdl_to_gemm: [3, 5, 9, 17],
    xdl_result: [5, 7, 11, 19],
    double_accumulator: 9,
    double_result: 11,
    always_forwards: true,
});

const CDNA2: Chip = Chip { pairs: &[states::UNCHECKED, states::EARLY, CDNA2_MATRICES], ..GCN5 };

const RDNA2: Chip =
    Chip { frees_registers: false, pairs: &[], wave64_pairs: &[], interlocks: &[], exposure: Exposure::None, ..RDNA3 };

const RDNA1: Chip = Chip {
    // The last of them, `hold_cnt`, came with RDNA2.
    limits: &[traffic::STORES_APART_LIMITS, traffic::DEPENDENCY_LIMITS.split_last().unwrap().1],
    pairs: &[bugs::ROWS],
    xnack_pairs: states::REPLAYED,
    ..RDNA2
};

const CDNA5: Chip = Chip {
    traffic: traffic::SPLIT_WITH_COPIES,
    limits: &[traffic::SPLIT_WITH_COPIES_LIMITS, traffic::DEPENDENCY_LIMITS],
    half_loads_take_whole: true,
    pairs: &[side_by_side::ROWS, side_by_side::PRODUCTS, states::STATE_READ, dependencies::EXPERT_MODE],
    exposure: Exposure::None,
    ..RDNA4
};

pub(super) fn of(arch: Arch) -> &'static Chip {
    const ALL: &[Chip; Arch::ALL.len()] =
        &[RDNA3, RDNA35, RDNA4, CDNA3, CDNA4, GCN5, GCN5, CDNA1, CDNA2, RDNA1, RDNA2, CDNA5];
    &ALL[arch as usize]
}
