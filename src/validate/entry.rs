//! What a suite says of one function or RUN line. These are kept in the cache, printed as JSON, and read back to merge
//! shards.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Where a function comes from, and how it was compiled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Origin {
    /// The function, or `RUN line 3`.
    pub(super) rule: String,
    pub(super) file: String,
    /// The whole command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) llc: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) against: Option<String>,
    /// The position of its compilation among all those of the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) job: Option<usize>,
    /// What the file of known differences says about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) known: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Verdict {
    Proved,
    Refuted,
    #[default]
    #[serde(other)]
    Unknown,
}

/// The verdict on one function in one compilation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Entry {
    #[serde(flatten)]
    pub(super) origin: Origin,
    pub(super) verdict: Verdict,
    pub(super) summary: String,
    pub(super) seconds: f64,
    /// Whether it was compiled without the rest of its file.
    pub(super) alone: bool,
    pub(super) cached: bool,
    /// The opcodes and intrinsics of its IR.
    pub(super) operations: Vec<String>,
    /// After a refutation, the mnemonics that the wrong value comes from, the nearest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) feeds: Vec<String>,
    /// The counterexample or the assumptions as text, unless it is proved.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) details: String,
    /// The other keys that the verdict has for a single file.
    #[serde(flatten)]
    pub(super) rest: Map<String, Value>,
}

/// Something that has no verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Omission {
    #[serde(flatten)]
    pub(super) origin: Origin,
    pub(super) reason: String,
    /// Whether it should have had one.
    pub(super) paired: bool,
}

/// What some work has found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Entries {
    pub(super) results: Vec<Entry>,
    pub(super) skipped: Vec<Omission>,
}

impl Origin {
    /// What to call it among those of its file.
    pub(super) fn name(&self) -> String {
        self.llc.as_ref().map_or(self.rule.clone(), |llc| format!("{} ({llc})", self.rule))
    }

    /// What to call it among all.
    pub(super) fn title(&self) -> String {
        format!("{}: {}", self.file, self.name())
    }

    /// What follows a verdict that is excused.
    pub(super) fn excuse(&self) -> String {
        self.known.as_ref().map(|reason| format!(" [known: {reason}]")).unwrap_or_default()
    }
}

impl Entry {
    /// For a function that was compiled, but that the prover has no finding on.
    pub(super) fn unknown(origin: Origin, why: &str) -> Entry {
        let rest = Map::from_iter([("reason".to_owned(), why.into())]);
        Entry { origin, summary: format!("unknown: {why}"), rest, ..Entry::default() }
    }
}

impl Entries {
    pub(super) fn skip(&mut self, origin: Origin, reason: impl Into<String>) {
        self.skipped.push(Omission { origin, reason: reason.into(), paired: true });
    }

    pub(super) fn leave_out(&mut self, origin: Origin, reason: impl Into<String>) {
        self.skipped.push(Omission { origin, reason: reason.into(), paired: false });
    }

    pub(super) fn append(&mut self, other: Entries) {
        self.results.extend(other.results);
        self.skipped.extend(other.skipped);
    }

    pub(super) fn origins(&mut self) -> impl Iterator<Item = &mut Origin> {
        let results = self.results.iter_mut().map(|entry| &mut entry.origin);
        results.chain(self.skipped.iter_mut().map(|omission| &mut omission.origin))
    }
}
