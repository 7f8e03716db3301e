//! Architectures, the chips that belong to them, and wave sizes.

use std::fmt;
use std::str::FromStr;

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

impl Arch {
    /// Every architecture, oldest first within each family.
    pub const ALL: &'static [Arch] = &[Arch::Rdna3, Arch::Rdna35, Arch::Rdna4, Arch::Cdna3, Arch::Cdna4];

    /// The name used on the command line and for snapshot folders.
    pub fn name(self) -> &'static str {
        match self {
            Arch::Rdna3 => "rdna3",
            Arch::Rdna35 => "rdna3.5",
            Arch::Rdna4 => "rdna4",
            Arch::Cdna3 => "cdna3",
            Arch::Cdna4 => "cdna4",
        }
    }

    /// LLVM's names for the chips of this architecture. The first is the usual one.
    pub fn chips(self) -> &'static [&'static str] {
        match self {
            Arch::Rdna3 => &["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx11-generic"],
            Arch::Rdna35 => &["gfx1150", "gfx1151", "gfx1152", "gfx1153"],
            Arch::Rdna4 => &["gfx1201", "gfx1200", "gfx12-generic"],
            Arch::Cdna3 => &["gfx942", "gfx940", "gfx941", "gfx9-4-generic"],
            Arch::Cdna4 => &["gfx950"],
        }
    }

    /// Whether this is a compute (CDNA) architecture rather than a graphics (RDNA) one.
    pub fn is_cdna(self) -> bool {
        matches!(self, Arch::Cdna3 | Arch::Cdna4)
    }

    /// The wave sizes that the hardware has. The first is the default.
    pub fn wave_sizes(self) -> &'static [WaveSize] {
        if self.is_cdna() { &[WaveSize::W64] } else { &[WaveSize::W32, WaveSize::W64] }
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

/// The number of lanes in a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum WaveSize {
    /// 32 lanes.
    W32,
    /// 64 lanes.
    W64,
}

impl WaveSize {
    /// 32 or 64.
    pub fn lanes(self) -> u32 {
        match self {
            WaveSize::W32 => 32,
            WaveSize::W64 => 64,
        }
    }

    /// The mask with one bit for every lane.
    pub fn full_mask(self) -> u64 {
        u64::MAX >> (64 - self.lanes())
    }
}

impl fmt::Display for WaveSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lanes().fmt(f)
    }
}

impl FromStr for WaveSize {
    type Err = TargetError;

    fn from_str(text: &str) -> Result<Self, TargetError> {
        match text.trim() {
            "32" => Ok(WaveSize::W32),
            "64" => Ok(WaveSize::W64),
            other => Err(TargetError::UnknownWaveSize(other.to_owned())),
        }
    }
}

/// An architecture with a wave size that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Target {
    arch: Arch,
    wave: WaveSize,
}

impl Target {
    /// Pairs the two, unless the architecture lacks that wave size.
    pub fn new(arch: Arch, wave: WaveSize) -> Result<Self, TargetError> {
        if arch.wave_sizes().contains(&wave) {
            Ok(Target { arch, wave })
        } else {
            Err(TargetError::NoSuchWave(arch, wave))
        }
    }

    /// Every architecture in every wave size that it has.
    pub fn all() -> impl Iterator<Item = Target> {
        Arch::ALL.iter().flat_map(|&arch| arch.wave_sizes().iter().map(move |&wave| Target { arch, wave }))
    }

    /// The architecture.
    pub fn arch(self) -> Arch {
        self.arch
    }

    /// The wave size.
    pub fn wave(self) -> WaveSize {
        self.wave
    }
}

impl From<Arch> for Target {
    /// The architecture in its default wave size.
    fn from(arch: Arch) -> Self {
        Target { arch, wave: arch.wave_sizes()[0] }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} wave{}", self.arch, self.wave)
    }
}

/// A target that waveproof does not model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    /// The name is no supported architecture or chip.
    #[error(
        "`{0}` is not supported; use rdna3 (gfx110x), rdna3.5 (gfx115x), rdna4 (gfx120x), cdna3 (gfx942) or cdna4 (gfx950)"
    )]
    UnknownArch(String),
    /// The wave size is neither 32 nor 64.
    #[error("a wave has 32 or 64 lanes, not `{0}`")]
    UnknownWaveSize(String),
    /// The architecture lacks the wave size.
    #[error("{0} has no wave{1}")]
    NoSuchWave(Arch, WaveSize),
}

#[cfg(test)]
mod tests {
    use super::*;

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
