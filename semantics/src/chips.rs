//! The architectures, each as one row of data. Other code asks a row for a size or a [`Feature`], never for its name.

use std::fmt;
use std::str::FromStr;

use crate::Feature::{self, *};
use crate::{TargetError, WaveSize};

/// An instruction set, as one of AMD's manuals describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Arch {
    /// gfx1100 to gfx1103.
    Rdna3,
    /// gfx1150 to gfx1153.
    Rdna35,
    /// gfx1200 and gfx1201.
    Rdna4,
    /// gfx940 to gfx942.
    Cdna3,
    /// gfx950.
    Cdna4,
}

/// All that is known of an architecture's chips, apart from their instructions.
#[derive(Debug)]
#[non_exhaustive]
pub struct Chips {
    name: &'static str,
    /// The word that stands for it and its relatives in rule files and in our data files.
    pub family: &'static str,
    /// How people refer to the chips.
    pub(crate) nickname: &'static str,
    llvm_names: &'static [&'static str],
    /// LLVM's names for other targets whose code runs on these chips too.
    pub also_runs: &'static [&'static str],
    /// The processor numbers in the flags of an ELF header, that of the usual chip first.
    pub machines: &'static [u32],
    /// The product's names on the title page of its manual, without spaces.
    pub titles: &'static [&'static str],
    /// The date of the manual that the snapshots come from. The snapshot tests check it.
    pub edition: &'static str,
    wave_sizes: &'static [WaveSize],
    /// How many SGPRs have a number.
    pub sgprs: u8,
    /// The operand code of M0.
    pub(crate) m0: u8,
    lds_bytes: u32,
    lds_granule: u32,
    /// In wave64, VGPRs are handed out in blocks of this many. In wave32 a block has 8.
    pub vgpr_granule: u32,
    /// A wave's scratch is handed out in blocks of this many bytes.
    pub scratch_granule: u32,
    /// A wave has less than 2 to the power of this many bytes of scratch.
    pub scratch_bits: u32,
    features: Features,
}

/// A set of features. The lifter asks often, so it is one word.
#[derive(Debug)]
struct Features(u128);

const fn features(mut list: &[Feature]) -> Features {
    let mut bits = 0;
    while let [first, rest @ ..] = list {
        (bits, list) = (bits | 1 << *first as u32, rest);
    }
    Features(bits)
}

#[rustfmt::skip]
const RDNA3: Chips = Chips {
    name: "rdna3",
    family: "rdna",
    nickname: "gfx110x",
    llvm_names: &["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx11-generic"],
    also_runs: &[],
    machines: &[0x41, 0x44, 0x46, 0x47, 0x54],
    titles: &["RDNA3"],
    edition: "15-August-2023",
    wave_sizes: &[WaveSize::W32, WaveSize::W64],
    sgprs: 106,
    m0: 125,
    lds_bytes: 64 << 10,
    lds_granule: 1024,
    vgpr_granule: 4,
    scratch_granule: 256,
    scratch_bits: 23,
    features: features(&[
        OnesComplementAdder, RecordedAdder, IeeeMode, OmodWithForcedFlush, FailedWriteKeepsScc, IndexReachesVcc,
        ScratchSwizzleBug, MadForwardingBug, HalfRegisters, NullRegister, FlatLdsMayWrap, WorkgroupProcessors,
        CounterAddressInM0, SharedVgprs,
    ]),
};

#[rustfmt::skip]
const RDNA3_5: Chips = Chips {
    name: "rdna3.5",
    nickname: "gfx115x",
    llvm_names: &["gfx1150", "gfx1151", "gfx1152", "gfx1153"],
    also_runs: &["gfx11-generic"],
    machines: &[0x43, 0x4a, 0x55, 0x58],
    titles: &["RDNA3.5"],
    edition: "23-July-2024",
    features: features(&[
        OnesComplementAdder, IeeeMode, OmodWithForcedFlush, FailedWriteKeepsScc, IndexReachesVcc, ScratchSwizzleBug,
        HalfRegisters, NullRegister, FlatLdsMayWrap, WorkgroupProcessors, CounterAddressInM0, SharedVgprs,
        MaximumTieSetsScc,
    ]),
    ..RDNA3
};

#[rustfmt::skip]
const RDNA4: Chips = Chips {
    name: "rdna4",
    nickname: "gfx120x",
    llvm_names: &["gfx1201", "gfx1200", "gfx12-generic"],
    machines: &[0x4e, 0x48, 0x59],
    titles: &["RDNA4"],
    edition: "7-April-2025",
    scratch_bits: 26,
    features: features(&[
        GroupedAdder, RecordedAdder, ReadableTrapTemporaries, FailedWriteKeepsScc, IndexReachesVcc,
        SignedScratchOffsets, FlatLdsWraps, AlignedScalarBufferSize, NoExecInPackedMath, HalfRegisters, NullRegister,
        FlatLdsMayWrap, WorkgroupProcessors, MaximumTieSetsScc, FullWavePermute, CompactMatrices, ScaledBufferStride,
        AlwaysBoundBuffers, RegisterBufferOffset, ArchitectedIds, RoundRobinScheduling,
    ]),
    ..RDNA3
};

#[rustfmt::skip]
const CDNA3: Chips = Chips {
    name: "cdna3",
    family: "cdna",
    nickname: "gfx942",
    llvm_names: &["gfx942", "gfx940", "gfx941", "gfx9-4-generic"],
    also_runs: &[],
    machines: &[0x4c, 0x40, 0x4b, 0x5f],
    titles: &["MI300", "CDNA3"],
    edition: "5-August-2025",
    wave_sizes: &[WaveSize::W64],
    sgprs: 102,
    m0: 124,
    lds_bytes: 64 << 10,
    lds_granule: 512,
    vgpr_granule: 8,
    scratch_granule: 1024,
    scratch_bits: 23,
    features: features(&[
        WideAdder, RecordedAdder, IeeeMode, ScratchBaseRegisters, EqualOffsetsUseFirst, NoOpSelInDots,
        NegativeScratchOffsetBug, ShortByteConversionBug, Agprs, AlignedVectors, IndexingMode, Vskip, Sdwa, WaveDpp,
        LegacyHalfOpcodes, MaximumTieSetsScc, FullWavePermute, MatrixCores, GcnBufferResource,
        CounterAddressInM0, CountedSgprs, XnackAndEcc, FnuzFloats, ShortLdsBase,
    ]),
};

#[rustfmt::skip]
const CDNA4: Chips = Chips {
    name: "cdna4",
    nickname: "gfx950",
    llvm_names: &["gfx950"],
    machines: &[0x4f],
    titles: &["CDNA4"],
    lds_bytes: 160 << 10,
    lds_granule: 1280,
    features: features(&[
        IeeeMode, ScratchBaseRegisters, EqualOffsetsUseFirst, NoOpSelInDots, NegativeScratchOffsetBug, Agprs,
        AlignedVectors, IndexingMode, Vskip, Sdwa, WaveDpp, LegacyHalfOpcodes, MaximumTieSetsScc, FullWavePermute,
        MatrixCores, GcnBufferResource, CounterAddressInM0, CountedSgprs, XnackAndEcc,
    ]),
    ..CDNA3
};

impl Arch {
    /// Every architecture, oldest first within each family.
    pub const ALL: &'static [Arch] = &[Arch::Rdna3, Arch::Rdna35, Arch::Rdna4, Arch::Cdna3, Arch::Cdna4];

    /// Its row.
    #[doc(hidden)]
    pub fn row(self) -> &'static Chips {
        match self {
            Arch::Rdna3 => &RDNA3,
            Arch::Rdna35 => &RDNA3_5,
            Arch::Rdna4 => &RDNA4,
            Arch::Cdna3 => &CDNA3,
            Arch::Cdna4 => &CDNA4,
        }
    }

    /// Whether its chips have a feature.
    #[doc(hidden)]
    pub fn has(self, feature: Feature) -> bool {
        self.row().features.0 >> feature as u32 & 1 != 0
    }

    /// The architectures of the family with this name. There are none if it is no family's.
    #[doc(hidden)]
    pub fn of_family(family: &str) -> Vec<Arch> {
        Arch::ALL.iter().copied().filter(|arch| arch.row().family == family).collect()
    }

    /// The number by which definitions in released snapshot folders tell architectures apart.
    pub(crate) fn released_number(self) -> Option<usize> {
        [Arch::Rdna3, Arch::Rdna35, Arch::Rdna4, Arch::Cdna3, Arch::Cdna4].iter().position(|&arch| arch == self)
    }

    /// The name used on the command line and for snapshot folders.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// LLVM's names for the chips of this architecture. The first is the usual one.
    pub fn chips(self) -> &'static [&'static str] {
        self.row().llvm_names
    }

    /// Whether this is a compute (CDNA) architecture rather than a graphics (RDNA) one.
    pub fn is_cdna(self) -> bool {
        self.row().family == CDNA3.family
    }

    /// The wave sizes that the hardware has. The first is the default.
    pub fn wave_sizes(self) -> &'static [WaveSize] {
        self.row().wave_sizes
    }

    /// The most bytes of LDS that a workgroup can have.
    pub fn lds_bytes(self) -> u32 {
        self.row().lds_bytes
    }

    /// LDS is handed out in blocks of this many bytes.
    pub fn lds_granule(self) -> u32 {
        self.row().lds_granule
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Arch {
    type Err = TargetError;

    /// Takes an architecture's name or a chip's, in any letter case, with or without `:feature` suffixes.
    fn from_str(text: &str) -> Result<Self, TargetError> {
        let lower = text.trim().to_ascii_lowercase();
        let name = lower.split(':').next().unwrap_or_default();
        let found = Arch::ALL.iter().find(|arch| arch.name() == name || arch.chips().contains(&name));
        found.copied().ok_or_else(|| TargetError::UnknownArch(text.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Target;

    #[test]
    fn chips_and_architectures_parse_in_any_case() {
        assert_eq!("GFX1151".parse(), Ok(Arch::Rdna35));
        assert_eq!("RDNA3.5".parse(), Ok(Arch::Rdna35));
        assert_eq!("gfx942:xnack-".parse(), Ok(Arch::Cdna3));
    }

    #[test]
    fn other_chips_are_refused_by_name() {
        for chip in ["gfx90a", "gfx1030", "gfx1250"] {
            assert_eq!(chip.parse::<Arch>(), Err(TargetError::UnknownArch(chip.into())));
        }
        assert_eq!(Target::new(Arch::Cdna3, WaveSize::W32), Err(TargetError::NoSuchWave(Arch::Cdna3, WaveSize::W32)));
    }
}
