//! The row of each architecture.

use super::{Arch, Chips, Features, features};
use crate::Feature::*;
use crate::WaveSize;

/// In the order of [`Arch::ALL`].
pub(super) const ALL: [&Chips; Arch::ALL.len()] =
    [&RDNA3, &RDNA3_5, &RDNA4, &CDNA3, &CDNA4, &GCN5, &GFX906, &CDNA1, &CDNA2, &RDNA1, &RDNA2, &CDNA5];

#[rustfmt::skip]
const GFX9: Features = features(&[
    IeeeMode, ScratchBaseRegisters, EqualOffsetsUseFirst, NegativeScratchOffsetBug, IndexingMode, Vskip, Sdwa, WaveDpp,
    LegacyHalfOpcodes, FullWavePermute, GcnBufferResource, CounterAddressInM0, CountedSgprs, Xnack,
]);
const EARLY_GFX9: Features = GFX9.and(&[ScratchBuffer, ShortLdsBase, UnsettledRawRange]);

const GCN5: Chips = Chips {
    name: "gcn5",
    family: "gcn",
    generation: "gfx9",
    parent: None,
    nickname: "gfx900",
    llvm_names: &["gfx900", "gfx902", "gfx909", "gfx90c", "gfx9-generic"],
    also_runs: &[],
    machines: &[0x2c, 0x2d, 0x31, 0x32, 0x51],
    titles: &["Vega"],
    edition: "27-January-2020",
    wave_sizes: &[WaveSize::W64],
    sgprs: 102,
    m0: 124,
    lds_bytes: 64 << 10,
    lds_granule: 512,
    vgpr_granule: 4,
    scratch_granule: 1024,
    scratch_bits: 23,
    features: EARLY_GFX9.and(&[SeparateIds]),
};

const GFX906: Chips = Chips {
    name: "gfx906",
    parent: Some(Arch::Gcn5),
    nickname: "Vega 7nm",
    // The mixed-precision products of gfx904 are fused, as these are, and those of the other chips of gcn5 are not.
    llvm_names: &["gfx906", "gfx904"],
    also_runs: &["gfx9-generic"],
    machines: &[0x2f, 0x2e],
    titles: &["Vega7nm"],
    features: EARLY_GFX9.and(&[SeparateIds, Ecc]),
    ..GCN5
};

const CDNA1: Chips = Chips {
    name: "cdna1",
    family: "cdna",
    parent: Some(Arch::Gfx906),
    nickname: "gfx908",
    llvm_names: &["gfx908"],
    machines: &[0x30],
    titles: &["MI100"],
    edition: "14-December-2020",
    features: EARLY_GFX9.and(&[SeparateIds, Ecc, Agprs, MatrixCores, UnsettledMatrixDenormals, FlushingCacheAdder]),
    ..GCN5
};

const CDNA2: Chips = Chips {
    name: "cdna2",
    parent: Some(Arch::Cdna1),
    nickname: "gfx90a",
    llvm_names: &["gfx90a"],
    machines: &[0x3f],
    titles: &["MI200"],
    edition: "4-February-2022",
    vgpr_granule: 8,
    features: EARLY_GFX9.and(&[
        Ecc,
        Agprs,
        UnifiedAgprs,
        AlignedVectors,
        MatrixCores,
        RowShare,
        NarrowProductsFlush,
        FlushingCacheAdder,
    ]),
    ..CDNA1
};

#[rustfmt::skip]
const LATE_GFX9: Features = GFX9.and(&[
    ReadOnlyScratchBase, NoOpSelInDots, Ecc, Agprs, UnifiedAgprs, AlignedVectors, MatrixCores, RowShare,
    MaximumTieSetsScc,
]);

const CDNA3: Chips = Chips {
    name: "cdna3",
    parent: Some(Arch::Cdna2),
    nickname: "gfx942",
    llvm_names: &["gfx942", "gfx940", "gfx941", "gfx9-4-generic"],
    machines: &[0x4c, 0x40, 0x4b, 0x5f],
    titles: &["MI300", "CDNA3"],
    edition: "5-August-2025",
    features: LATE_GFX9.and(&[WideAdder, RecordedAdder, ShortByteConversionBug, FnuzFloats, ShortLdsBase]),
    ..CDNA2
};

const CDNA4: Chips = Chips {
    name: "cdna4",
    parent: Some(Arch::Cdna3),
    nickname: "gfx950",
    llvm_names: &["gfx950"],
    machines: &[0x4f],
    titles: &["CDNA4"],
    lds_bytes: 160 << 10,
    lds_granule: 1280,
    features: LATE_GFX9,
    ..CDNA3
};

/// What gfx10 and gfx11 have in common.
#[rustfmt::skip]
const RDNA: Features = features(&[
    IeeeMode, IndexReachesVcc, NullRegister, RowShare, WorkgroupProcessors, CounterAddressInM0, SharedVgprs,
]);
const GFX10: Features = RDNA.and(&[
    Sdwa,
    ScratchBuffer,
    SeparateIds,
    ShortLdsBase,
    EveryPackedFormat,
    CoherentDlc,
    UnalignedScratchOffsetBug,
]);

const RDNA1: Chips = Chips {
    name: "rdna1",
    family: "rdna",
    generation: "gfx10",
    parent: Some(Arch::Gfx906),
    nickname: "gfx101x",
    llvm_names: &["gfx1010", "gfx1011", "gfx1012", "gfx1013", "gfx10-1-generic"],
    machines: &[0x33, 0x34, 0x35, 0x42, 0x52],
    titles: &["RDNA1.0"],
    edition: "25-September-2020",
    wave_sizes: &[WaveSize::W32, WaveSize::W64],
    sgprs: 106,
    features: GFX10.and(&[Xnack, FlatOffsetBug, BranchOffsetBug]),
    ..GCN5
};

const RDNA2: Chips = Chips {
    name: "rdna2",
    parent: Some(Arch::Rdna1),
    nickname: "gfx103x",
    llvm_names: &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036", "gfx10-3-generic"],
    machines: &[0x36, 0x37, 0x38, 0x39, 0x3e, 0x3d, 0x45, 0x53],
    titles: &["RDNA2"],
    edition: "30-November-2020",
    lds_granule: 1024,
    features: GFX10,
    ..RDNA1
};

#[rustfmt::skip]
const GFX11: Features = RDNA.and(&[
    OnesComplementAdder, OmodWithForcedFlush, FailedWriteKeepsScc, ScratchSwizzleBug, HalfRegisters, FlatLdsMayWrap,
]);

const RDNA3: Chips = Chips {
    name: "rdna3",
    generation: "gfx11",
    parent: Some(Arch::Rdna2),
    nickname: "gfx110x",
    llvm_names: &["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx11-generic"],
    machines: &[0x41, 0x44, 0x46, 0x47, 0x54],
    titles: &["RDNA3"],
    edition: "15-August-2023",
    m0: 125,
    scratch_granule: 256,
    features: GFX11.and(&[RecordedAdder, MadForwardingBug]),
    ..RDNA2
};

const RDNA3_5: Chips = Chips {
    name: "rdna3.5",
    parent: Some(Arch::Rdna3),
    nickname: "gfx115x",
    llvm_names: &["gfx1150", "gfx1151", "gfx1152", "gfx1153"],
    also_runs: &["gfx11-generic"],
    machines: &[0x43, 0x4a, 0x55, 0x58],
    titles: &["RDNA3.5"],
    edition: "23-July-2024",
    features: GFX11.and(&[MaximumTieSetsScc]),
    ..RDNA3
};

#[rustfmt::skip]
const GFX12: Features = features(&[
    ReadableTrapTemporaries, FailedWriteKeepsScc, IndexReachesVcc, SignedScratchOffsets, AlignedScalarBufferSize,
    NoExecInPackedMath, HalfRegisters, NullRegister, RowShare, MaximumTieSetsScc, FullWavePermute, CompactMatrices,
    ScaledBufferStride, AlwaysBoundBuffers, RegisterBufferOffset, ArchitectedIds, RoundRobinScheduling,
]);

const RDNA4: Chips = Chips {
    name: "rdna4",
    generation: "gfx12",
    parent: Some(Arch::Rdna35),
    nickname: "gfx120x",
    llvm_names: &["gfx1201", "gfx1200", "gfx12-generic"],
    machines: &[0x4e, 0x48, 0x59],
    titles: &["RDNA4"],
    edition: "7-April-2025",
    scratch_bits: 26,
    features: GFX12.and(&[GroupedAdder, RecordedAdder, FlatLdsWraps, FlatLdsMayWrap, WorkgroupProcessors]),
    ..RDNA3
};

const CDNA5: Chips = Chips {
    name: "cdna5",
    family: "cdna",
    parent: Some(Arch::Rdna4),
    nickname: "gfx125x",
    llvm_names: &["gfx1250", "gfx1251"],
    machines: &[0x49, 0x5a],
    titles: &["CDNA5"],
    edition: "27-July-2026",
    wave_sizes: &[WaveSize::W32],
    lds_bytes: 320 << 10,
    lds_granule: 2048,
    vgpr_granule: 16,
    features: GFX12
        .and(&[Xnack, Ecc, AlignedVectors, VgprBanks, WideBufferBase, GlobalScratch, Clusters, ScalarPairsRepeat])
        .and(&[SignedGlobalOffsets, ShortSeeds, ScaledInfinityIsNan]),
    ..RDNA4
};
