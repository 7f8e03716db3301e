//! Wave sizes, and an architecture with one of them.

use std::fmt;
use std::str::FromStr;

use crate::Arch;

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

    /// An architecture in the given wave size, or else in its usual one.
    pub fn with_wave(arch: Arch, wave: Option<WaveSize>) -> Result<Self, TargetError> {
        wave.map_or(Ok(arch.into()), |wave| Target::new(arch, wave))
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
    #[error("`{0}` is not supported; use {known}", known = supported())]
    UnknownArch(String),
    /// The wave size is neither 32 nor 64.
    #[error("a wave has 32 or 64 lanes, not `{0}`")]
    UnknownWaveSize(String),
    /// The architecture lacks the wave size.
    #[error("{0} has no wave{1}")]
    NoSuchWave(Arch, WaveSize),
}

fn supported() -> String {
    let mut names = Vec::from_iter(Arch::ALL.iter().map(|arch| format!("{arch} ({})", arch.row().nickname)));
    let last = names.pop().unwrap_or_default();
    format!("{} or {last}", names.join(", "))
}
