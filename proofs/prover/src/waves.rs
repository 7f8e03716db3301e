//! The wave size of code whose user has not chosen one. It is never assumed: either the code shows it, or a claim
//! must hold for both.

use waveproof_program::Wave;
use waveproof_semantics::{Arch, Target, TargetError, WaveSize};

use crate::{Error, Report};

/// An architecture, with a wave size if the user has chosen one. Make it from an [`Arch`] or a [`Target`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Platform {
    arch: Arch,
    chosen: Option<Target>,
}

impl From<Arch> for Platform {
    fn from(arch: Arch) -> Self {
        Platform { arch, chosen: None }
    }
}

impl From<Target> for Platform {
    fn from(target: Target) -> Self {
        Platform { arch: target.arch(), chosen: Some(target) }
    }
}

impl Platform {
    /// An architecture, in the given wave size if there is one.
    pub fn new(arch: Arch, wave: Option<WaveSize>) -> Result<Platform, TargetError> {
        Ok(Platform { arch, chosen: wave.map(|wave| Target::new(arch, wave)).transpose()? })
    }

    /// The target for some texts, and another on which they may be meant to run.
    #[doc(hidden)]
    pub fn targets(self, texts: [&str; 2]) -> Result<(Target, Option<Target>), Error> {
        if let Some(target) = self.chosen {
            return Ok((target, None));
        }
        let (usual, wide) = (Target::from(self.arch), Target::new(self.arch, WaveSize::W64).ok());
        match Wave::of_text(self.arch, texts[0]).with(Wave::of_text(self.arch, texts[1])).ok_or(Error::MixedWaves)? {
            Wave::Certain(WaveSize::W64) => Ok((wide.unwrap_or(usual), None)),
            Wave::Certain(_) | Wave::Apparent(WaveSize::W32) => Ok((usual, None)),
            // A wave of 32 lanes may well use all 64 bits of EXEC, so that shows nothing.
            Wave::Apparent(_) | Wave::Open => Ok((usual, wide)),
        }
    }

    /// Has two texts compared on each target that they may be for, and gives the first with the verdict.
    #[doc(hidden)]
    pub fn compare<E: From<Error>>(
        self,
        texts: [&str; 2],
        on: impl Fn(Target) -> Result<Report, E>,
    ) -> Result<(Target, Report), E> {
        let (target, other) = self.targets(texts)?;
        Ok((target, on(target)?.in_either_wave(|| on(other?).ok())))
    }
}
