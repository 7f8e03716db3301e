//! Verdicts, and what comes with them.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Permission;

/// A step of the ladder, cheapest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Rung {
    /// Both sides lift to the same IR.
    Identical,
    /// Edge-case and random inputs. It only refutes.
    Testing,
    /// Equality saturation with proved lemmas.
    Normalisation,
    /// Exact arithmetic in one symbolic lane.
    OneLane,
    /// Unknown functions for products and float arithmetic, in one symbolic lane.
    Abstraction,
    /// Polynomials over the integers, in one symbolic lane.
    Integers,
    /// Inner values are proved equal one after the other.
    Merging,
    /// Every value of a few input bits.
    Enumeration,
    /// The exact question, with every lane.
    Exact,
}

impl Rung {
    /// Every rung.
    pub const ALL: &'static [Rung] = {
        use Rung::*;
        &[Identical, Testing, Normalisation, OneLane, Abstraction, Integers, Merging, Enumeration, Exact]
    };
}

impl fmt::Display for Rung {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if *self == Rung::OneLane { "one-lane".into() } else { format!("{self:?}").to_lowercase() };
        f.pad(&name)
    }
}

/// What a proof rests on, besides the manuals' pseudocode and chapters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reliance {
    /// The conditions on the state, the mode, and the kind of equality.
    pub assumptions: Vec<String>,
    /// The corrections to the manuals.
    pub errata: Vec<String>,
    /// Instructions and helpers whose definitions are our own.
    pub definitions: Vec<String>,
    /// Approximate functions, each with what was assumed of it.
    pub approximations: Vec<String>,
    /// Our choices where the manuals are silent, and trusted lemmas.
    pub trusted: Vec<String>,
    /// The solver and its version, if one was asked.
    pub solver: Option<String>,
}

/// A register or a variable with its value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reading {
    /// What the user calls it.
    pub name: String,
    /// In hexadecimal; for a VGPR, in the lane that differs.
    pub value: String,
    /// As a float or in decimal, as its use suggests.
    pub meaning: String,
    /// Every lane's value, if they are not all the same.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lanes: Vec<String>,
}

/// An instruction that ran, and what it wrote.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TraceLine {
    /// As the user wrote it.
    pub instruction: String,
    /// The registers afterwards.
    pub writes: Vec<Reading>,
}

/// An input on which the sides differ. It has been shrunk, and replayed on the reference interpreter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counterexample {
    /// The first thing that differs: a register, an address, `exit` or an event. For a missing wait or a hazard it is
    /// `timing`, and `caveats` has the instructions and the rule in the place of an input.
    pub place: String,
    /// The first lane in which it does, unless it belongs to the whole wave.
    pub lane: Option<u32>,
    /// What the first side leaves there.
    pub before: Reading,
    /// What the second side leaves there.
    pub after: Reading,
    /// The float mode, in the notation of `--mode`.
    pub mode: String,
    /// The registers, constants and memory on entry. Whatever is not listed is 0.
    pub inputs: Vec<Reading>,
    /// The results of approximate functions that it needs, where they are not the emulator's.
    pub approximations: Vec<String>,
    /// The first side, step by step.
    pub before_trace: Vec<TraceLine>,
    /// The second side, step by step.
    pub after_trace: Vec<TraceLine>,
    /// A shell command for each side that shows its result, where `waveproof exec` can.
    pub reproduce: Vec<String>,
    /// What else it needs that is not the usual case.
    pub caveats: Vec<String>,
}

/// A restriction of the question that removes some differences.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exclusion {
    /// Which differences: "in NaN payloads".
    pub differences: String,
    /// How to say it to `waveproof equiv`; empty if the flag of an earlier one covers it.
    pub flag: String,
    /// How to say it in a rule.
    pub directive: String,
}

/// Why the sides are not equal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refutation {
    /// The input.
    pub counterexample: Counterexample,
    /// If not empty, the sides were proved equal under these restrictions together.
    pub holds_with: Vec<Exclusion>,
    /// If it depends on the float mode: modes, each with `proved`, `refuted` or `unknown`.
    pub modes: Vec<(String, String)>,
}

/// The answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Verdict {
    /// The sides are equal.
    Proved(Reliance),
    /// They differ at most as these permissions allow. That is not a proof of equality.
    Permitted(Vec<Permission>, Reliance),
    /// They differ.
    Refuted(Box<Refutation>),
    /// Neither could be shown, for this reason.
    Unknown(String),
}

impl Verdict {
    /// `proved`, `permitted`, `refuted` or `unknown`.
    pub fn name(&self) -> &'static str {
        match self {
            Verdict::Proved(_) => "proved",
            Verdict::Permitted(..) => "permitted",
            Verdict::Refuted(_) => "refuted",
            Verdict::Unknown(_) => "unknown",
        }
    }
}

/// A verdict and how it was reached. It prints as `waveproof equiv` prints it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The answer.
    pub verdict: Verdict,
    /// The highest rung that it took.
    pub rung: Option<Rung>,
    /// How long it took.
    pub time: Duration,
    /// If `Prover::keep_scripts` is set, SMT-LIB scripts with a name for each: the
    /// whole `question`, then those that the solver was given.
    #[serde(skip)]
    #[doc(hidden)]
    pub scripts: Vec<(String, String)>,
    /// Whether it is unknown only as far as one way of going round the loops shows.
    #[serde(skip)]
    #[doc(hidden)]
    pub is_partial: bool,
}

impl Report {
    /// A verdict that took no time.
    #[doc(hidden)]
    pub fn new(verdict: Verdict, rung: Option<Rung>) -> Report {
        Report { verdict, rung, time: Duration::ZERO, scripts: Vec::new(), is_partial: false }
    }

    /// For code that does not say its wave size: this report on wave32, which is a proof only if `wide`, the report on
    /// wave64, is one too. A question that cannot even be asked in wave64 is about wave32.
    #[doc(hidden)]
    pub fn in_either_wave(self, wide: impl FnOnce() -> Option<Report>) -> Report {
        let wide = matches!(self.verdict, Verdict::Proved(_)).then(wide).flatten();
        let time = self.time + wide.as_ref().map_or(Duration::ZERO, |wide| wide.time);
        let outcome = match wide.map(|wide| wide.verdict) {
            Some(Verdict::Refuted(_)) => "refuted in wave64".to_owned(),
            Some(Verdict::Unknown(why)) => format!("unknown in wave64 ({why})"),
            _ => return Report { time, ..self },
        };
        let why = format!("proved in wave32 but {outcome}, and the code does not say which it is for; give --wave");
        Report { time, scripts: self.scripts, ..Report::unknown(why) }
    }

    /// No verdict, for this reason.
    #[doc(hidden)]
    pub fn unknown(why: impl Into<String>) -> Report {
        Report::new(Verdict::Unknown(why.into()), None)
    }
}
