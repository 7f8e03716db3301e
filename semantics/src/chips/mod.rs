//! The architectures, each as one row of data. Other code asks a row for a size or a [`Feature`], never for its name.

mod rows;

use std::fmt;
use std::str::FromStr;

use crate::{Feature, TargetError, WaveSize};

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
    /// Vega: gfx900, gfx902, gfx909 and gfx90c.
    Gcn5,
    /// Vega of 7 nm: gfx906, and gfx904.
    Gfx906,
    /// gfx908.
    Cdna1,
    /// gfx90a.
    Cdna2,
    /// gfx1010 to gfx1013.
    Rdna1,
    /// gfx1030 to gfx1036.
    Rdna2,
    /// gfx1250 and gfx1251.
    Cdna5,
}

/// All that is known of an architecture's chips, apart from their instructions.
#[derive(Debug)]
#[non_exhaustive]
pub struct Chips {
    name: &'static str,
    /// The word that stands for it and the other architectures of its product line.
    pub family: &'static str,
    /// Likewise for those that share its encodings.
    pub generation: &'static str,
    /// The architecture that it descends from.
    pub parent: Option<Arch>,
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
    /// In its widest waves, VGPRs are handed out in blocks of this many. In narrower ones a block has 8.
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

const fn features(list: &[Feature]) -> Features {
    Features(0).and(list)
}

impl Features {
    const fn and(mut self, mut list: &[Feature]) -> Features {
        while let [first, rest @ ..] = list {
            (self.0, list) = (self.0 | 1 << *first as u32, rest);
        }
        self
    }
}

impl Arch {
    /// Every architecture.
    pub const ALL: &'static [Arch] = {
        use Arch::*;
        &[Rdna3, Rdna35, Rdna4, Cdna3, Cdna4, Gcn5, Gfx906, Cdna1, Cdna2, Rdna1, Rdna2, Cdna5]
    };

    /// Its row.
    #[doc(hidden)]
    pub fn row(self) -> &'static Chips {
        rows::ALL[self as usize]
    }

    /// Whether its chips have a feature.
    #[doc(hidden)]
    pub fn has(self, feature: Feature) -> bool {
        self.row().features.0 >> feature as u32 & 1 != 0
    }

    /// The architectures of the family or the generation with this name. There are none if it is neither's.
    #[doc(hidden)]
    pub fn of_family(family: &str) -> Vec<Arch> {
        Arch::ALL.iter().copied().filter(|arch| [arch.row().family, arch.row().generation].contains(&family)).collect()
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

    /// Whether this is one of the compute (CDNA) architectures.
    pub fn is_cdna(self) -> bool {
        self.row().family == "cdna"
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
        assert_eq!("gfx10-3-generic".parse(), Ok(Arch::Rdna2));
    }

    #[test]
    fn each_architecture_has_its_own_row() {
        for &arch in Arch::ALL {
            assert_eq!(format!("{arch:?}").to_lowercase(), arch.name().replace('.', ""));
        }
    }

    #[test]
    fn other_chips_are_refused_by_name() {
        for chip in ["gfx803", "gfx700", "gfx1300"] {
            assert_eq!(chip.parse::<Arch>(), Err(TargetError::UnknownArch(chip.into())));
        }
        assert_eq!(Target::new(Arch::Cdna3, WaveSize::W32), Err(TargetError::NoSuchWave(Arch::Cdna3, WaveSize::W32)));
    }
}
