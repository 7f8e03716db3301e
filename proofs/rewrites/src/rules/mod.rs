//! The rule language of `docs/rules.md`, and the built-in library.
//!
//! ```text
//!  text ── parse ──► Rule ── variants ──► Variant ── instantiate, for a target ──► Instance: two programs, a Comparison
//! ```
//!
//! A rule is assembly with holes. Families are filled in as text, and then each operand is read once, into a tree.
//! In the trees, placeholders get registers and constants get stand-ins. The real assembler reads the result; only then
//! do constants and variable modifiers become symbolic parts of the instructions.

mod assumptions;
mod bind;
mod case;
mod constants;
mod instance;
mod library;
mod line;
pub mod mutate;
mod named;
mod operand;
mod parse;
mod placeholders;
mod provisos;
mod spelling;
mod term;

use std::collections::BTreeMap;
use std::sync::Arc;

use waveproof_semantics::Target;

pub use instance::{Applied, Instance};
pub use library::{LIBRARY, library};
pub use parse::{VERSION, parse};

/// A line of a rule, without its comment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// Its number in the file, from 1.
    pub number: usize,
    /// Its text.
    pub text: String,
}

/// Names that take their values together, from one row after another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Family {
    /// The names, without `$`. A name with `%` stands for the class or the alias of that placeholder.
    pub names: Vec<String>,
    /// One value for each name.
    pub rows: Vec<Vec<String>>,
}

/// A rule as it is written.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rule {
    /// Its name.
    pub name: String,
    /// Its file.
    pub file: String,
    /// Its first line.
    pub line: usize,
    /// The targets after `for`. Without them it applies wherever it assembles.
    pub targets: Option<Vec<Target>>,
    /// The words after `tag`.
    pub tags: Vec<String>,
    /// Whether it is expected to be refuted.
    pub expects_refutation: bool,
    /// What `each`, `any` and `alias` range over.
    pub families: Vec<Family>,
    /// The file's groups of mnemonics that stand for each other.
    pub spellings: Arc<Vec<Vec<String>>>,
    /// Its other directives.
    pub directives: Vec<Line>,
    /// The instructions and labels before `=>`.
    pub before: Vec<Line>,
    /// Those after it.
    pub after: Vec<Line>,
}

/// One row from each family of a rule.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variant {
    /// The value of each name.
    pub values: BTreeMap<String, String>,
    /// For people: `OP=and N=2`, or nothing if the rule has no families.
    pub label: String,
}

impl Variant {
    /// Whether `any` or `alias` made it, so that it need not be encodable.
    pub fn is_optional(&self) -> bool {
        self.values.iter().any(|(name, value)| name.starts_with('%') && value != "vgpr" && value != "distinct")
    }
}

impl Rule {
    /// Every combination of rows.
    pub fn variants(&self) -> Vec<Variant> {
        (0..self.count_variants()).map(|index| self.variant(index)).collect()
    }

    pub(crate) fn count_variants(&self) -> usize {
        self.families.iter().fold(1, |count, family| count.saturating_mul(family.rows.len()))
    }

    /// One combination of rows. The last family changes fastest.
    pub(crate) fn variant(&self, index: usize) -> Variant {
        let (mut variant, mut period) = (Variant::default(), self.count_variants());
        for family in &self.families {
            period /= family.rows.len();
            let row = &family.rows[index / period % family.rows.len()];
            variant.values.extend(family.names.iter().cloned().zip(row.iter().cloned()));
            // As many columns as tell the rows apart.
            let distinct =
                |count: &usize| family.rows.iter().filter(|other| other[..*count] == row[..*count]).nth(1).is_none();
            for (name, value) in family.names.iter().zip(row).take((1..row.len()).find(distinct).unwrap_or(row.len())) {
                variant.label += &format!("{}{name}={value}", if variant.label.is_empty() { "" } else { " " });
            }
        }
        variant
    }

    pub(crate) fn error(&self, line: usize, message: impl Into<String>) -> waveproof_prover::Error {
        waveproof_prover::Error::Syntax {
            file: self.file.clone(),
            line,
            message: format!("in rule `{}`: {}", self.name, message.into()),
        }
    }
}
