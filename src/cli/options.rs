//! Flags that several commands share.

use std::str::FromStr;

use waveproof::emulator::Executor;
use waveproof::{Arch, Mode, Target, TargetError, WaveSize};

/// One of AMD's architectures, or Bifrost.
#[derive(Clone, Copy)]
pub(super) enum AnyArch {
    Amd(Arch),
    Bifrost,
}

impl FromStr for AnyArch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("bifrost") {
            return Ok(AnyArch::Bifrost);
        }
        text.parse().map(AnyArch::Amd).map_err(|error| format!("{error}, or bifrost"))
    }
}

#[derive(clap::Args)]
pub(super) struct TargetArgs {
    /// An architecture such as rdna3 or cdna2, or an LLVM name such as gfx1100.
    #[arg(long, value_name = "A")]
    pub(super) arch: Arch,
    /// Lanes in a wave [default: 32 where the chip has it, or else 64].
    #[arg(long, value_name = "32|64")]
    pub(super) wave: Option<WaveSize>,
}

impl TargetArgs {
    pub(super) fn target(&self) -> Result<Target, TargetError> {
        Target::with_wave(self.arch, self.wave)
    }
}

/// A mode with each `--mode` applied in turn.
pub(super) fn mode(start: Mode, flags: &[Mode]) -> Mode {
    flags.iter().copied().fold(start, Mode::overridden_by)
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ExecutorName {
    Fast,
    Avx2,
    Portable,
    Reference,
}

#[derive(clap::Args)]
pub(super) struct EmulatorArgs {
    /// `avx2` is `fast` without AVX-512, and `portable` without AVX2 either; `reference` walks the IR lane by lane.
    #[arg(long, value_enum, default_value = "fast")]
    executor: ExecutorName,
    /// Print each instruction with what it changed, on standard error.
    #[arg(long)]
    pub(super) trace: bool,
    /// Stop a workgroup after about N instructions [default: a kernel when it repeats itself or after ten minutes,
    /// and a snippet after a few seconds].
    #[arg(long, value_name = "N")]
    pub(super) budget: Option<u64>,
}

impl EmulatorArgs {
    pub(super) fn executor(&self) -> Executor {
        match self.executor {
            ExecutorName::Fast => Executor::Fast,
            ExecutorName::Avx2 => Executor::Avx2,
            ExecutorName::Portable => Executor::Portable,
            ExecutorName::Reference => Executor::Reference,
        }
    }
}
