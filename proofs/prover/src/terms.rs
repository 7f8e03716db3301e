//! The terms of a comparison, as a user states them.

use waveproof_semantics::{Mode, Target};

use crate::{Comparison, Equality, Error, Hazards, Preset};

/// When two sequences count as equal. The default is the strictest: from any state and in any float mode, every bit of
/// every register must be the same.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Terms {
    /// The float settings that are known. A proof covers every value of the others.
    pub mode: Mode,
    /// The registers or parts that matter afterwards, such as `v1`, `s[2:3]` or `v0.l`. If there are none, all do.
    pub live_out: Vec<String>,
    /// Conditions that hold in every lane on entry, such as `v1.u32 < 32`.
    pub assumptions: Vec<String>,
    /// Whether any NaN equals any other, in bits that both sides give the same float format. If it is not said, NaNs
    /// are exact unless LLVM's IR or MIR frees them.
    pub any_nan: Option<bool>,
    /// Whether the two zeros are equal, in bits that both sides give the same float format.
    pub any_zero: bool,
    /// Whether only the lanes that are active at the end are compared.
    pub active_lanes: bool,
    /// Whether to take for granted that no lane touches memory that another lane writes.
    pub no_races: bool,
    /// Whether the second side may lack waits, wait states, coherence bits and cache operations that the first has.
    pub ignore_hazards: bool,
    /// What an API adds to these terms, if the sides are whole shaders. Only a comparison of two sequences takes it.
    pub preset: Option<Preset>,
}

impl Terms {
    /// What counts as the same, where no IR has a say.
    #[doc(hidden)]
    pub fn equality(&self) -> Equality {
        let &Terms { any_nan, any_zero, active_lanes, no_races, .. } = self;
        Equality { any_nan: any_nan == Some(true), any_zero, active_lanes, no_races }
    }

    /// What counts besides the results.
    #[doc(hidden)]
    pub fn hazards(&self) -> Hazards {
        if self.ignore_hazards { Hazards::Ignored } else { Hazards::Checked }
    }

    /// The question that they ask of a target.
    #[doc(hidden)]
    pub fn comparison(&self, target: Target) -> Result<Comparison, Error> {
        let mut comparison = Comparison::new(target, self.mode);
        (comparison.equality, comparison.hazards) = (self.equality(), self.hazards());
        self.live_out.iter().try_for_each(|register| comparison.live_out(register))?;
        self.assumptions.iter().try_for_each(|condition| comparison.assume(condition))?;
        Ok(comparison)
    }
}
