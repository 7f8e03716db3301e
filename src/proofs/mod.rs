//! Proves two instruction sequences equal, or finds an input on which they differ.
//!
//! ```
//! use waveproof::Arch;
//! use waveproof::proofs::{Equivalence, Verdict};
//!
//! let question = Equivalence::new(Arch::Rdna3).live_out("v2").assume("v1.u32 < 32");
//! let before = "v_bfm_b32 v3, v1, 0 \n v_and_b32 v2, v0, v3";
//! let report = question.check(before, "v_bfe_u32 v2, v0, 0, v1")?;
//! assert!(matches!(report.verdict, Verdict::Proved(_)));
//!
//! let Verdict::Refuted(refutation) = question.check(before, "v_bfe_i32 v2, v0, 0, v1")?.verdict else { panic!() };
//! assert_eq!(refutation.counterexample.place, "v2");
//! # Ok::<(), waveproof::proofs::Error>(())
//! ```
//!
//! Z3 runs in forked child processes. A program that uses this module must be able to find `libz3` when it starts;
//! `docs/install.md` says how.

mod rule_set;
mod rules;
mod settings;

use std::time::Duration;

use waveproof_program::{DumpedShader, is_dump, shaders_of_dump};
pub use waveproof_prover::{
    Advice, Counterexample, Error, Exclusion, Permission, Platform, Preset, Reading, Refutation, Reliance, Report,
    Rung, Terms, TraceLine, Verdict,
};
use waveproof_prover::{Program, Prover, Side};
pub use waveproof_rewrites::batch::Shard;
pub use waveproof_rewrites::suggest::Suggestion;
use waveproof_semantics::text::plain;

pub use self::rule_set::RuleSet;
pub(crate) use self::rules::open_cache;
pub use self::rules::{PROGRAM, Proving, RuleReport, RuleResults, claim_junit, default_cache, prove_rules};
pub use self::settings::{ProverSettings, z3_version, z3_warning};
use crate::{Mode, Outcome, Target};

impl From<&Verdict> for Outcome {
    fn from(verdict: &Verdict) -> Outcome {
        Outcome::of(matches!(verdict, Verdict::Refuted(_)), !matches!(verdict, Verdict::Proved(_)))
    }
}

/// A target, the [`Terms`] on which two sequences are compared there, and the time for that.
#[derive(Clone, Debug)]
pub struct Equivalence {
    pub(crate) platform: Platform,
    pub(crate) terms: Terms,
    timeout: Duration,
}

impl Equivalence {
    /// The strictest terms, with 30 seconds to decide. A [`Target`] has a wave size. With only an [`Arch`](crate::Arch),
    /// the size is what the code shows, and where it shows none, a proof holds for both.
    pub fn new(platform: impl Into<Platform>) -> Self {
        Equivalence { platform: platform.into(), terms: Terms::default(), timeout: Prover::default().timeout }
    }

    /// Sets all the terms at once.
    #[must_use]
    pub fn terms(self, terms: Terms) -> Self {
        Equivalence { terms, ..self }
    }

    /// Fixes the float settings that `mode` names.
    #[must_use]
    pub fn mode(mut self, mode: Mode) -> Self {
        self.terms.mode = mode;
        self
    }

    /// Names live registers or parts, such as `v1` or `s[2:3],v0.l`. Once one is named, the others are dead.
    #[must_use]
    pub fn live_out(mut self, registers: impl Into<String>) -> Self {
        self.terms.live_out.extend(registers.into().split(',').map(|register| register.trim().to_owned()));
        self
    }

    /// Assumes that a condition such as `v1.u32 < 32` holds in every lane on entry.
    #[must_use]
    pub fn assume(mut self, condition: impl Into<String>) -> Self {
        self.terms.assumptions.push(condition.into());
        self
    }

    /// Whether any NaN equals any other, in bits that both sides give the same float format.
    #[must_use]
    pub fn any_nan(mut self, allowed: bool) -> Self {
        self.terms.any_nan = Some(allowed);
        self
    }

    /// Whether the two zeros are equal, in bits that both sides give the same float format.
    #[must_use]
    pub fn any_zero(mut self, allowed: bool) -> Self {
        self.terms.any_zero = allowed;
        self
    }

    /// Whether only the lanes that are active at the end are compared.
    #[must_use]
    pub fn active_lanes(mut self, only: bool) -> Self {
        self.terms.active_lanes = only;
        self
    }

    /// Whether to take for granted that no lane touches memory that another lane writes.
    #[must_use]
    pub fn no_races(mut self, assumed: bool) -> Self {
        self.terms.no_races = assumed;
        self
    }

    /// Whether the second side may lack waits, wait states, coherence bits and cache operations that the first has.
    #[must_use]
    pub fn ignore_hazards(mut self, ignored: bool) -> Self {
        self.terms.ignore_hazards = ignored;
        self
    }

    /// Adds what an API lets a driver assume of a whole shader.
    #[must_use]
    pub fn preset(mut self, preset: Preset) -> Self {
        self.terms.preset = Some(preset);
        self
    }

    /// After this long the verdict is unknown.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Equivalence { timeout, ..self }
    }

    /// Compares two texts in LLVM's syntax. Each may be RADV's dump of one shader.
    pub fn check(&self, before: &str, after: &str) -> Result<Report, Error> {
        let texts = [before, after].map(plain);
        Ok(self.check_with(&self.prover(), [("before", &texts[0]), ("after", &texts[1])])?.1)
    }

    /// Compares two texts, each with its name for messages, and gives the target that the verdict is about.
    pub(crate) fn check_with(&self, prover: &Prover, sides: [(&str, &str); 2]) -> Result<(Target, Report), Error> {
        let prover = prover.starting_now();
        let [first, second] = sides.map(|(name, text)| Ok::<_, Error>((name, only_shader(name, text)?)));
        let sides = [first?, second?];
        self.platform.compare([&sides[0].1, &sides[1].1], |target| {
            let semantics = waveproof_snapshots::semantics(target.arch());
            let [before, after] = sides.each_ref().map(|(name, text)| Program::parse(target, name, text));
            self.terms.compare(&prover, target, [&Side::new(semantics, &before?), &Side::new(semantics, &after?)])
        })
    }

    pub(crate) fn prover(&self) -> Prover {
        let mut prover = Prover::default();
        prover.timeout = self.timeout;
        prover
    }
}

/// The shaders in a text. There are none unless it is one of RADV's dumps.
pub(crate) fn shaders(name: &str, text: &str) -> Result<Vec<DumpedShader>, Error> {
    if !is_dump(text) {
        return Ok(Vec::new());
    }
    shaders_of_dump(text).map_err(|stray| Error::Syntax {
        file: name.into(),
        line: stray.line,
        message: stray.to_string(),
    })
}

/// The listing in a dump of one shader, or any other text as it is.
fn only_shader(name: &str, text: &str) -> Result<String, Error> {
    match &shaders(name, text)?[..] {
        [] => Ok(text.to_owned()),
        [only] => Ok(only.text.clone()),
        [_, second, ..] => {
            let line = second.text.lines().take_while(|line| line.is_empty()).count();
            Err(Error::Syntax { file: name.into(), line, message: "a second shader starts here".into() })
        }
    }
}
