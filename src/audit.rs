//! Proofs about waveproof itself: that its encoders and decoders lose nothing, and that the emulator and Z3 agree.

pub use waveproof_audit::roundtrip::{Counterexample, Obligation, Property, RoundTrips, Verdict};
pub use waveproof_audit::selfcheck::{Options as SelfCheck, Tally};

use crate::{OnProgress, Outcome};

/// Checks that the back ends agree bit for bit, on every primitive and ALU instruction or on a sample of them.
pub fn selfcheck(options: &SelfCheck, progress: OnProgress<'_>) -> Tally {
    waveproof_audit::selfcheck::run(options, &|done, total| progress(done, total, "primitives and opcodes"))
}

impl From<&Tally> for Outcome {
    fn from(tally: &Tally) -> Outcome {
        Outcome::of(!tally.differences.is_empty(), !tally.unchecked.is_empty())
    }
}

impl From<&RoundTrips> for Outcome {
    fn from(trips: &RoundTrips) -> Outcome {
        let any = |test: fn(&Verdict) -> bool| trips.obligations.iter().any(|obligation| test(&obligation.verdict));
        Outcome::of(any(|it| matches!(it, Verdict::Refuted(_))), any(|it| matches!(it, Verdict::Unknown(_))))
    }
}
