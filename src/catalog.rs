//! What waveproof knows about each architecture's instructions.
//!
//! ```
//! let coverage = waveproof::catalog::coverage(waveproof::Arch::Rdna4);
//! assert!(coverage.missing.is_empty());
//! assert_eq!(coverage.defined + coverage.out_of_scope, coverage.opcodes);
//! ```

use std::collections::BTreeMap;

use waveproof_semantics::definition::Meaning;

use crate::Arch;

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
    /// The defined ones by where the definition comes from: `manual`, `restored`, `erratum` or `ours`.
    pub by_origin: BTreeMap<String, usize>,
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
