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

use std::time::Duration;

use waveproof_proofs::batch::Batch;
pub use waveproof_proofs::{
    Advice, Counterexample, Error, Exclusion, Permission, Platform, Reading, Refutation, Reliance, Report, Rung,
    TraceLine, Verdict,
};
use waveproof_proofs::{Comparison, Equality, Program, Prover, Side, rules};
use waveproof_semantics::text::plain;

use crate::{Mode, Target};

/// The terms on which two sequences are compared. They start as any state, any float mode, and every register's bits.
#[derive(Clone, Debug)]
pub struct Equivalence {
    pub(crate) platform: Platform,
    mode: Mode,
    live_out: Vec<String>,
    assumptions: Vec<String>,
    equality: Equality,
    timeout: Duration,
}

impl Equivalence {
    /// The strictest terms, with 30 seconds to decide. A [`Target`] has a wave size. With only an [`Arch`](crate::Arch),
    /// the size is what the code shows, and where it shows none, a proof holds for both.
    pub fn new(platform: impl Into<Platform>) -> Self {
        let timeout = Prover::default().timeout;
        Equivalence {
            platform: platform.into(),
            mode: Mode::default(),
            live_out: Vec::new(),
            assumptions: Vec::new(),
            equality: Equality::default(),
            timeout,
        }
    }

    /// Fixes the float settings that `mode` names.
    #[must_use]
    pub fn mode(self, mode: Mode) -> Self {
        Equivalence { mode, ..self }
    }

    /// Names live registers or parts, such as `v1` or `s[2:3],v0.l`. Once one is named, the others are dead.
    #[must_use]
    pub fn live_out(mut self, registers: impl Into<String>) -> Self {
        self.live_out.extend(registers.into().split(',').map(|register| register.trim().to_owned()));
        self
    }

    /// Assumes that a condition such as `v1.u32 < 32` holds in every lane on entry.
    #[must_use]
    pub fn assume(mut self, condition: impl Into<String>) -> Self {
        self.assumptions.push(condition.into());
        self
    }

    /// Whether any NaN equals any other, in bits that both sides give the same float format.
    #[must_use]
    pub fn any_nan(mut self, allowed: bool) -> Self {
        self.equality.any_nan = allowed;
        self
    }

    /// Whether the two zeros are equal, in bits that both sides give the same float format.
    #[must_use]
    pub fn any_zero(mut self, allowed: bool) -> Self {
        self.equality.any_zero = allowed;
        self
    }

    /// Whether only the lanes that are active at the end are compared.
    #[must_use]
    pub fn active_lanes(mut self, only: bool) -> Self {
        self.equality.active_lanes = only;
        self
    }

    /// Whether to take for granted that no lane touches memory that another lane writes.
    #[must_use]
    pub fn no_races(mut self, assumed: bool) -> Self {
        self.equality.no_races = assumed;
        self
    }

    /// After this long the verdict is unknown.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Equivalence { timeout, ..self }
    }

    /// Compares two texts in LLVM's syntax.
    pub fn check(&self, before: &str, after: &str) -> Result<Report, Error> {
        let (texts, prover) = ([before, after].map(plain), self.prover().starting_now());
        let on = |target: Target| {
            let (before, after) =
                (Program::parse(target, "before", &texts[0])?, Program::parse(target, "after", &texts[1])?);
            let (comparison, semantics) = (self.comparison(target)?, waveproof_snapshots::semantics(target.arch()));
            comparison.check_live_outs([&before, &after])?;
            prover.compare(&comparison, &Side::new(semantics, &before), &Side::new(semantics, &after))
        };
        Ok(self.platform.compare([&texts[0], &texts[1]], on)?.1)
    }

    pub(crate) fn comparison(&self, target: Target) -> Result<Comparison, Error> {
        let mut comparison = Comparison::new(target, self.mode);
        comparison.equality = self.equality;
        self.live_out.iter().try_for_each(|register| comparison.live_out(register))?;
        self.assumptions.iter().try_for_each(|condition| comparison.assume(condition))?;
        Ok(comparison)
    }

    pub(crate) fn prover(&self) -> Prover {
        let mut prover = Prover::default();
        prover.timeout = self.timeout;
        prover
    }
}

/// The answer for one variant of a rule on one target.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RuleReport {
    /// The rule's name.
    pub rule: String,
    /// The values of its families, such as `OP=and`; empty if it has none.
    pub variant: String,
    /// The target.
    pub target: Target,
    /// Whether the rule says `expect refuted`.
    pub expects_refutation: bool,
    /// The answer.
    pub report: Report,
}

/// Proves the rules in a text, in the language of `docs/rules.md`, on those of the targets where they apply.
/// `timeout` is for each variant on each target. The list is never empty, so a claim about all of it means something.
pub fn prove_rules(
    text: &str,
    targets: impl IntoIterator<Item = Target>,
    timeout: Duration,
) -> Result<Vec<RuleReport>, Error> {
    let (rules, mut batch) = (rules::parse("rules", &plain(text))?, Batch::new(Prover::default()));
    (batch.targets, batch.prover.timeout) = (targets.into_iter().collect(), timeout);
    let entries = batch.run(&rules, &|_, _| {})?;
    if entries.is_empty() {
        return Err(Error::NothingApplies);
    }
    let reports = entries.into_iter().map(|entry| RuleReport {
        rule: entry.rule.name.clone(),
        variant: entry.variant,
        target: entry.target,
        expects_refutation: entry.rule.expects_refutation,
        report: entry.report,
    });
    Ok(reports.collect())
}
