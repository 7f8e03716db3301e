//! What discovery has found, as a rule file and as JSON.

use std::fmt::{self, Write};

use serde::Serialize;

use crate::cost::Cost;

/// Where some code is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Place {
    /// The file.
    pub file: String,
    /// The function, or the section if the code has no name.
    pub function: String,
    /// The line of the instruction that has the result, unless the file is a code object.
    pub line: Option<usize>,
    /// That instruction's offset in the function.
    pub offset: u64,
}

/// How much less the code after a rewrite costs. It can have more slots or bytes, if it takes fewer cycles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Saving {
    /// Of [`Cost::cycles`].
    pub cycles: isize,
    /// Of [`Cost::slots`].
    pub slots: isize,
    /// Of [`Cost::bytes`].
    pub bytes: isize,
}

impl Saving {
    pub(super) fn new(before: Cost, after: Cost) -> Saving {
        let less = |part: fn(&Cost) -> usize| part(&before) as isize - part(&after) as isize;
        Saving { cycles: less(|it| it.cycles), slots: less(|it| it.slots), bytes: less(|it| it.bytes) }
    }
}

/// A proved rewrite that the code has missed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Found {
    /// The rule's name.
    pub name: String,
    /// Its text, in the language of `docs/rules.md`. It is proved on every target where it applies.
    pub rule: String,
    /// In how many places it improves the code. No instruction counts twice.
    pub occurrences: usize,
    /// What it saves at `place`.
    pub saving: Saving,
    /// One of those places.
    pub place: Place,
    /// The instructions there, as the input has them.
    pub code: Vec<String>,
    /// For a known rewrite, the rules by which the optimizer makes it. Copies, constants and encodings take none.
    pub by: Vec<String>,
}

/// The result of a search. It prints as a rule file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Discovered {
    /// The new rules, by occurrences times saving.
    pub rules: Vec<Found>,
    /// The most valuable of the rewrites that the code has missed but that the optimizer already makes.
    pub known: Vec<Found>,
    /// How many instructions were read.
    pub instructions: usize,
    /// How many distinct slices they have.
    pub slices: usize,
    /// For each level of the search, how many of the slices it is done with.
    pub searched: Vec<usize>,
    /// Whether all the work was done before the deadline.
    pub complete: bool,
    /// The files that were passed over, and the limits that were reached.
    pub notes: Vec<String>,
}

/// A count with its noun.
fn counted(count: isize, noun: &str) -> String {
    format!("{count} {noun}{}", if count.abs() == 1 { "" } else { "s" })
}

impl Found {
    pub(super) fn worth(&self) -> [isize; 2] {
        [self.saving.cycles, self.saving.bytes].map(|saving| saving * self.occurrences as isize)
    }

    fn comment(&self) -> String {
        let (Saving { cycles, bytes, .. }, Place { file, function, line, offset }) = (self.saving, &self.place);
        let (times, cycles, bytes) =
            (counted(self.occurrences as isize, "occurrence"), counted(cycles, "cycle"), counted(bytes, "byte"));
        let place = match line {
            Some(line) => format!("{file}:{line}, in {function}"),
            None => format!("{file}, in {function} at {offset:#x}"),
        };
        // A name could end the comment.
        let place = place.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " ");
        format!("// {times}; saves {cycles} and {bytes} at {place}\n")
    }
}

impl Discovered {
    /// The totals, for people.
    pub fn summary(&self) -> String {
        let [rules, instructions, slices] =
            [(self.rules.len(), "new rule"), (self.instructions, "instruction"), (self.slices, "distinct slice")]
                .map(|(count, noun)| counted(count as isize, noun));
        let mut text = format!("{rules} and {} known, from {slices} of {instructions}\n", self.known.len());
        self.notes.iter().for_each(|note| _ = writeln!(text, "  note: {note}"));
        text
    }
}

impl fmt::Display for Discovered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "version {}", crate::rules::VERSION)?;
        self.rules.iter().try_for_each(|found| write!(f, "\n{}{}", found.comment(), found.rule))?;
        for found in &self.known {
            let by = if found.by.is_empty() { "without a rule".into() } else { format!("by {}", found.by.join(", ")) };
            write!(f, "\n// Known: `optimize` does this {by}.\n{}", found.comment())?;
            found.rule.lines().try_for_each(|line| writeln!(f, "// {line}"))?;
        }
        Ok(())
    }
}
