//! Flags that several commands share.

use waveproof::{Arch, Target, TargetError, WaveSize};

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
        self.wave.map_or(Ok(self.arch.into()), |wave| Target::new(self.arch, wave))
    }
}
