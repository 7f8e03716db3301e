//! Compares a buffer with what a launch file expects of it.

use std::fmt;

use serde_json::{Value, json};

use super::arguments::Placed;

/// How a buffer compares with its `expected` file. It prints as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Check {
    /// The buffer, such as `arg2`.
    pub name: String,
    /// How many elements it has.
    pub elements: usize,
    /// How many of them differ.
    pub differing: usize,
    /// The first that does: its index, its value, and the value that was expected.
    pub first: Option<(usize, String, String)>,
}

impl Check {
    pub(super) fn of(placed: &Placed, got: &[u8]) -> Option<Check> {
        let (element, size) = (placed.element, placed.element.size());
        let pairs = got.chunks(size).zip(placed.expected.as_ref()?.chunks(size)).enumerate();
        let mut wrong = pairs.filter(|(_, (got, want))| !element.agrees(got, want, placed.tolerance));
        let first = wrong.next().map(|(index, (got, want))| (index, element.show(got), element.show(want)));
        let differing = usize::from(first.is_some()) + wrong.count();
        Some(Check { name: placed.name.clone(), elements: got.len() / size, differing, first })
    }

    /// Whether every element is as expected.
    pub fn matches(&self) -> bool {
        self.differing == 0
    }

    /// Its entry in the JSON of `waveproof run`.
    pub fn json(&self) -> Value {
        let Check { name, elements, differing, first } = self;
        let mut entry = json!({"name": name, "matches": self.matches(), "elements": elements, "differing": differing});
        if let Some((index, got, expected)) = first {
            entry["first"] = json!({"index": index, "got": got, "expected": expected});
        }
        entry
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Check { name, elements, differing, first } = self;
        match first {
            None => write!(f, "{name}: all {elements} elements are as expected"),
            Some((index, got, want)) => write!(
                f,
                "{name}: {differing} of {elements} elements differ; element {index} is {got}, and {want} was expected"
            ),
        }
    }
}
