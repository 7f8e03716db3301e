//! The rules in `proofs/rewrites/rules/`, embedded.

use super::{Rule, parse};
use waveproof_prover::Error;

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../rules/", $name)))),*] };
}

/// The name and the text of each built-in rule file.
pub const LIBRARY: &[(&str, &str)] = files!(
    "scalar.rules",
    "masks.rules",
    "branches.rules",
    "integer.rules",
    "multiply.rules",
    "builder.rules",
    "float.rules",
    "packed.rules",
    "operands.rules",
    "memory.rules",
    "selection.rules",
    "discovered.rules",
    "findings.rules"
);

/// The built-in rules.
pub fn library() -> Result<Vec<Rule>, Error> {
    let files: Result<Vec<Vec<Rule>>, Error> = LIBRARY.iter().map(|(name, text)| parse(name, text)).collect();
    Ok(files?.concat())
}
