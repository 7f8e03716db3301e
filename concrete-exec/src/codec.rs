//! The assembler and disassembler of each target, on the built-in snapshots.

use std::sync::OnceLock;

use waveproof_encoding::Codec;
use waveproof_semantics::{Arch, Target, WaveSize};

/// The codec of a target, kept so that its index of mnemonics is built once.
pub fn codec(target: Target) -> &'static Codec<'static> {
    static CODECS: [[OnceLock<Codec<'static>>; 2]; Arch::ALL.len()] =
        [const { [OnceLock::new(), OnceLock::new()] }; Arch::ALL.len()];
    let isa = waveproof_snapshots::isa;
    CODECS[target.arch() as usize][usize::from(target.wave() == WaveSize::W64)]
        .get_or_init(|| Codec::new(isa(target.arch()), target.wave()).with_relatives(isa))
}
