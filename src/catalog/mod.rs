//! What waveproof knows about each architecture's instructions.
//!
//! ```
//! let coverage = waveproof::catalog::coverage(waveproof::Arch::Rdna4);
//! assert!(coverage.missing.is_empty());
//! assert_eq!(coverage.defined + coverage.out_of_scope, coverage.opcodes);
//! ```

#[cfg(feature = "tools")]
mod dataflow;
#[cfg(feature = "tools")]
mod description;
#[cfg(feature = "tools")]
pub(crate) mod example;
#[cfg(feature = "tools")]
pub(crate) mod fields;

use std::collections::BTreeMap;
use std::fmt;

use waveproof_semantics::definition::Meaning;

#[cfg(feature = "tools")]
pub use self::{
    dataflow::dataflow,
    description::{Description, describe},
};
use crate::Arch;
#[cfg(feature = "tools")]
pub use waveproof_bifrost::{Description as BifrostDescription, NoSuchEntry, describe as describe_bifrost};

/// The instructions that have more behind them than the manual. A test derives this list from the outside data.
const EVIDENCE: &str = include_str!("evidence.txt");

/// What stands behind an instruction's meaning, from the weakest to the strongest. It says that some inputs have been
/// checked, and never that all have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Evidence {
    /// AMD's manual alone, as we read it.
    Manual,
    /// It also gives what tinygrad's tests expect, or an erratum on it rests on a compiler, another emulator or a
    /// recording on another chip.
    SecondSource,
    /// It agrees with results that were recorded on a GPU of this architecture; if it is approximate, within its bound.
    Recording,
}

impl Evidence {
    /// Every kind, the weakest first.
    pub const ALL: &[Evidence] = &[Evidence::Manual, Evidence::SecondSource, Evidence::Recording];

    /// Its name in JSON: `manual`, `second_source` or `recording`.
    pub fn name(self) -> &'static str {
        match self {
            Evidence::Manual => "manual",
            Evidence::SecondSource => "second_source",
            Evidence::Recording => "recording",
        }
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Evidence::Manual => "the manual alone",
            Evidence::SecondSource => "a second source",
            Evidence::Recording => "a recording on a GPU",
        })
    }
}

/// What stands behind the instruction that the manual calls by this name, in any of its encodings.
///
/// ```
/// use waveproof::{Arch, catalog::{Evidence, evidence}};
///
/// assert_eq!(evidence(Arch::Rdna4, "v_dot2_f32_f16"), Evidence::Recording);
/// ```
pub fn evidence(arch: Arch, name: &str) -> Evidence {
    let listed = |kind: &Evidence| {
        let prefix = format!("{arch} {} ", kind.name());
        EVIDENCE
            .lines()
            .filter_map(|line| line.strip_prefix(&prefix))
            .any(|names| names.split(' ').any(|one| one == name))
    };
    Evidence::ALL.iter().copied().rfind(listed).unwrap_or(Evidence::Manual)
}

/// How many of an architecture's opcodes have a meaning. Each opcode of each format counts once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Coverage {
    /// All of them.
    pub opcodes: usize,
    /// Those that can be run and proved.
    pub defined: usize,
    /// Those that are left out on purpose.
    pub out_of_scope: usize,
    /// The names of any that are neither.
    pub missing: Vec<String>,
    /// The defined ones by where the definition comes from: `manual`, `restored`, `borrowed`, `erratum` or `ours`.
    pub by_origin: BTreeMap<String, usize>,
    /// The defined ones by what stands behind them.
    pub by_evidence: BTreeMap<Evidence, usize>,
    /// The names of those that are out of scope, by reason.
    pub reasons: BTreeMap<String, Vec<String>>,
}

/// Counts an architecture's opcodes.
pub fn coverage(arch: Arch) -> Coverage {
    let semantics = waveproof_snapshots::semantics(arch);
    let mut coverage = Coverage { opcodes: semantics.isa().opcodes().len(), ..Coverage::default() };
    for (id, opcode) in semantics.isa().opcodes() {
        match semantics.meaning(id) {
            Ok(Meaning::Defined(definition)) => {
                coverage.defined += 1;
                *coverage.by_origin.entry(definition.origin.to_string()).or_default() += 1;
                *coverage.by_evidence.entry(evidence(arch, &opcode.name)).or_default() += 1;
            }
            Ok(Meaning::OutOfScope(reason)) => {
                coverage.out_of_scope += 1;
                coverage.reasons.entry(reason.clone()).or_default().push(opcode.name.clone());
            }
            Err(_) => coverage.missing.push(opcode.name.clone()),
        }
    }
    coverage
}
