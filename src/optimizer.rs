//! Makes assembly cheaper with the rule library, and proves the result equal to the input.
//!
//! ```
//! use waveproof::Arch;
//! use waveproof::optimizer::Optimizer;
//! use waveproof::proofs::Equivalence;
//!
//! let terms = Equivalence::new(Arch::Rdna3).live_out("v4");
//! let result = Optimizer::new().optimize(&terms, "v_lshlrev_b32 v3, v1, v0\nv_add_nc_u32 v4, v3, v2")?;
//! assert_eq!(result.assembly, "v_lshl_add_u32 v4, v0, v1, v2\n");
//! assert_eq!((result.before.slots, result.after.slots), (2, 1));
//! assert_eq!(result.rules, ["lshl_add"]);
//! # Ok::<(), waveproof::proofs::Error>(())
//! ```
//!
//! Like [`proofs`](crate::proofs), this needs Z3.

use waveproof_prover::Error;
use waveproof_rewrites::optimize::optimize;
pub use waveproof_rewrites::optimize::{Cost, Optimized};
use waveproof_rewrites::rules::{self, Rule};
use waveproof_semantics::text::plain;

use crate::Target;
use crate::proofs::{Equivalence, RuleSet};

/// The rules to optimize with.
#[derive(Clone, Debug, Default)]
pub struct Optimizer {
    own: Vec<Rule>,
}

impl Optimizer {
    /// The built-in library alone.
    pub fn new() -> Self {
        Optimizer::default()
    }

    /// Adds the rules in a text, in the language of `docs/rules.md`. A wrong one cannot make a result wrong.
    pub fn with_rules(mut self, text: &str) -> Result<Self, Error> {
        self.own.extend(rules::parse("rules", &plain(text))?);
        Ok(self)
    }

    /// Adds rules that have been read from files.
    #[must_use]
    pub fn with_rule_set(mut self, set: RuleSet) -> Self {
        self.own.extend(set.rules);
        self
    }

    /// Gives cheaper assembly that is equal to `text` on these terms, or `text` itself with the reason. The terms'
    /// timeout is for the search, and again for all the proofs together.
    pub fn optimize(&self, terms: &Equivalence, text: &str) -> Result<Optimized, Error> {
        Ok(self.optimize_file(terms, "input", text)?.1)
    }

    /// Like [`Optimizer::optimize`], for a text that messages call `file`. It also gives the target that was taken.
    pub fn optimize_file(&self, terms: &Equivalence, file: &str, text: &str) -> Result<(Target, Optimized), Error> {
        optimize((terms.platform, &terms.terms), &terms.prover(), &self.own, (file, &plain(text)))
    }
}
