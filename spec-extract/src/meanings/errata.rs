//! The errata as documentation.

use waveproof_semantics::Arch;

use super::Sources;
use super::rule::Kind;

/// A place where we depart from the manuals' pseudocode or chapters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Erratum {
    /// The name that snapshots and proofs give.
    pub name: String,
    /// The patterns of the mnemonics that it is about.
    pub instructions: Vec<String>,
    /// The architectures that it is about.
    pub archs: Vec<Arch>,
    /// What the manual gets wrong.
    pub wrong: String,
    /// Why we believe so.
    pub evidence: String,
}

impl Sources {
    /// Every erratum, in the order of our files.
    pub fn errata(&self) -> Vec<Erratum> {
        let errata = self.rules.iter().filter(|rule| rule.kind == Kind::Erratum);
        errata
            .map(|rule| Erratum {
                name: rule.declaration.label.clone(),
                instructions: rule.words("for").map(str::to_owned).collect(),
                archs: rule.archs.clone(),
                wrong: rule.texts("wrong").join(" "),
                evidence: rule.texts("evidence").join(" "),
            })
            .collect()
    }
}
