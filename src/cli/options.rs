//! Flags that several commands share.

use waveproof::emulator::Executor;
use waveproof::proofs::Platform;
use waveproof::{Arch, Mode, Target, TargetError, WaveSize};

#[derive(clap::Args)]
pub(super) struct TargetArgs {
    /// rdna3, rdna3.5, rdna4, cdna3, cdna4, or an LLVM name such as gfx1100.
    #[arg(long, value_name = "A")]
    pub(super) arch: Arch,
    /// Lanes in a wave [default: 32 on RDNA, 64 on CDNA].
    #[arg(long, value_name = "32|64")]
    pub(super) wave: Option<WaveSize>,
}

impl TargetArgs {
    pub(super) fn target(&self) -> Result<Target, TargetError> {
        target(self.arch, self.wave)
    }
}

/// An architecture in the given wave size, or else in its usual one.
pub(super) fn target(arch: Arch, wave: Option<WaveSize>) -> Result<Target, TargetError> {
    wave.map_or(Ok(arch.into()), |wave| Target::new(arch, wave))
}

/// An architecture, in the given wave size if there is one.
pub(super) fn platform(arch: Arch, wave: Option<WaveSize>) -> Result<Platform, TargetError> {
    wave.map_or(Ok(arch.into()), |wave| Target::new(arch, wave).map(Platform::from))
}

/// A mode with each `--mode` applied in turn.
pub(super) fn mode(start: Mode, flags: &[Mode]) -> Mode {
    flags.iter().copied().fold(start, Mode::overridden_by)
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ExecutorName {
    Fast,
    Portable,
    Reference,
}

#[derive(clap::Args)]
pub(super) struct EmulatorArgs {
    /// `portable` is `fast` without the host's wider vector instructions; `reference` walks the IR lane by lane.
    #[arg(long, value_enum, default_value = "fast")]
    executor: ExecutorName,
    /// Print each instruction with what it changed, on standard error.
    #[arg(long)]
    pub(super) trace: bool,
    /// Stop a workgroup after about N instructions [default: after a few seconds' work].
    #[arg(long, value_name = "N")]
    pub(super) budget: Option<u64>,
}

impl EmulatorArgs {
    pub(super) fn executor(&self) -> Executor {
        match self.executor {
            ExecutorName::Fast => Executor::Fast,
            ExecutorName::Portable => Executor::Portable,
            ExecutorName::Reference => Executor::Reference,
        }
    }
}
