//! Proofs about waveproof itself: that its codecs are lossless, its back ends agree, and no damaged rule is proved.

pub mod mutants;
pub mod roundtrip;
pub mod selfcheck;
