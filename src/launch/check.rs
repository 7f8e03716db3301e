//! Compares a buffer with what a launch file expects of it.

use std::fmt;

use serde_json::{Value, json};

use super::arguments::Placed;
use super::findings::site_json;
use crate::emulator::Site;

/// How a buffer compares with its `expected` file. It prints as one line, and more if it differs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Check {
    /// The buffer, such as `arg2`.
    pub name: String,
    /// How many elements it has.
    pub elements: usize,
    /// Its sides, outermost first. There is one unless the launch file or a `.npy` file gives more.
    pub shape: Vec<usize>,
    /// How many of them differ.
    pub differing: usize,
    /// The first that does: its index, its value, and the value that was expected.
    pub first: Option<(usize, String, String)>,
    /// Likewise the one that is furthest off, and by how much.
    pub largest: Option<(usize, String, String, String)>,
    /// Where the first came from, once [`Job::explain`](super::Job::explain) has found out.
    pub writer: Option<Writer>,
}

/// Where a wrong element came from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Writer {
    /// This was the last to write it.
    Site(Site),
    /// It is as it was before the launch.
    Nobody,
    /// It got another value when the launch was repeated on one thread.
    Race,
}

impl Check {
    pub(super) fn of(placed: &Placed, got: &[u8]) -> Option<Check> {
        let (element, size) = (placed.element, placed.element.size());
        let expected = placed.expected.as_ref()?;
        let pairs = got.chunks(size).zip(expected.chunks(size)).enumerate();
        let is_wrong = |&(_, (got, want)): &(usize, (&[u8], &[u8]))| !element.agrees(got, want, placed.tolerance);
        // Most buffers are right, and are gone through only once.
        let first_wrong = if got == &expected[..] { None } else { pairs.clone().position(|pair| is_wrong(&pair)) };
        let wrong = pairs.skip(first_wrong.unwrap_or(got.len())).filter(is_wrong);
        let first = wrong.clone().next().map(|(index, (got, want))| (index, element.show(got), element.show(want)));
        // A NaN counts as the largest error, and of equal ones the first.
        let errors = wrong.clone().map(|(index, (got, want))| (element.distance(got, want), index, got, want));
        let largest = errors.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(error, index, got, want)| {
            (index, element.show(got), element.show(want), element.show_distance(error))
        });
        let (name, shape) = (placed.name.clone(), placed.shape.clone());
        Some(Check { name, elements: got.len() / size, shape, differing: wrong.count(), first, largest, writer: None })
    }

    /// Whether every element is as expected.
    pub fn matches(&self) -> bool {
        self.differing == 0
    }

    /// An element's index along each side.
    pub fn position(&self, mut index: usize) -> Vec<usize> {
        let mut position = self.shape.clone();
        for side in position.iter_mut().rev() {
            (*side, index) = (index % (*side).max(1), index / (*side).max(1));
        }
        position
    }

    fn place(&self, index: usize) -> String {
        if self.shape.len() > 1 { format!("{:?}", self.position(index)) } else { index.to_string() }
    }

    /// Its entry in the JSON of `waveproof run`.
    pub fn json(&self) -> Value {
        let Check { name, elements, shape, differing, first, largest, writer } = self;
        let mut entry = json!({"name": name, "matches": self.matches(), "elements": elements, "differing": differing});
        entry["shape"] = json!(shape);
        let element = |index: usize, got, expected| json!({"index": index, "position": self.position(index), "got": got, "expected": expected});
        if let (Some((first, got, expected)), Some((index, value, wanted, error))) = (first, largest) {
            (entry["first"], entry["largest"]) = (element(*first, got, expected), element(*index, value, wanted));
            entry["largest"]["error"] = json!(error);
        }
        match writer {
            Some(Writer::Site(site)) => entry["writer"] = site_json(site),
            Some(Writer::Nobody) => entry["writer"] = json!({"role": "nobody"}),
            Some(Writer::Race) => entry["writer"] = json!({"role": "race"}),
            None => {}
        }
        entry
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Check { name, elements, differing, .. } = self;
        let Some((index, got, want)) = &self.first else {
            return write!(f, "{name}: all {elements} elements are as expected");
        };
        write!(f, "{name}: {differing} of {elements} elements differ; ")?;
        write!(f, "element {} is {got}, and {want} was expected", self.place(*index))?;
        match &self.writer {
            Some(Writer::Site(site)) => write!(f, "\n  {site}")?,
            Some(Writer::Nobody) => write!(f, "\n  nothing wrote it")?,
            Some(Writer::Race) => write!(f, "\n  a second run gave it another value, so it depends on a race")?,
            None => {}
        }
        self.largest.iter().try_for_each(|(index, got, want, error)| {
            write!(f, "\n  the largest error is {error}: element {} is {got}, not {want}", self.place(*index))
        })
    }
}
