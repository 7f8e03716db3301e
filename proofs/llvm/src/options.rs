//! What the user adds to a review.

use waveproof_prover::{Comparison, Prover, Terms};
use waveproof_semantics::ir::{Graph, Value};
use waveproof_semantics::{Arch, Target, WaveSize};

use crate::Error;

/// A file's name for messages, and its text.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// What to call it.
    pub name: &'a str,
    /// Its contents.
    pub text: &'a str,
}

/// The terms of a review. Whatever is not set comes from the files.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options<'a> {
    /// Decides each function.
    pub prover: &'a Prover,
    /// The architecture.
    pub arch: Option<Arch>,
    /// The wave size.
    pub wave: Option<WaveSize>,
    /// The user's terms. Their mode overrides a function's own, and an assumption that starts with `@name:` is for that
    /// function alone. Live-outs and active lanes are for code without IR.
    pub terms: Terms,
    /// The functions to compare; all, if it is empty.
    pub only: Vec<String>,
    /// Whether `only` is a batch of a longer run, not the user's choice. Data is then compared too, and a function may be
    /// missing where it could be without `only`.
    pub is_batch: bool,
    /// The arguments of `llc` that both sides were compiled with, as far as they are known. Some permit more than the IR.
    pub llc: Vec<String>,
    /// How many functions to decide at once.
    pub jobs: usize,
    /// Is told how many functions are done, and of how many.
    pub progress: &'a (dyn Fn(usize, usize) + Sync),
}

/// Splits `name: rest`. The name may be quoted, and may have `::` in it.
pub(crate) fn named_entry(text: &str) -> Option<(&str, &str)> {
    if let Some((name, rest)) = text.strip_prefix('"').and_then(|rest| rest.split_once('"')) {
        return Some((name, rest.trim_start().strip_prefix(':')?));
    }
    let is_single = |&at: &usize| !text[..at].ends_with(':') && !text[at + 1..].starts_with(':');
    text.match_indices(':').map(|(at, _)| at).find(is_single).map(|at| (&text[..at], &text[at + 1..]))
}

/// The function that an assumption is for, and its condition.
pub(crate) fn addressed(assumption: &str) -> (Option<&str>, &str) {
    let parts = assumption.trim().strip_prefix('@').and_then(named_entry);
    parts.map_or((None, assumption), |(name, condition)| (Some(name.trim()), condition.trim()))
}

impl<'a> Options<'a> {
    /// Nothing set, on one thread.
    pub fn new(prover: &'a Prover) -> Self {
        Options {
            prover,
            arch: None,
            wave: None,
            terms: Terms::default(),
            only: Vec::new(),
            is_batch: false,
            llc: Vec::new(),
            jobs: 1,
            progress: &|_, _| {},
        }
    }

    /// The target, given what the files name.
    pub(crate) fn target(&self, chip: Option<&str>, wave: Option<WaveSize>) -> Result<Target, Error> {
        let failed = |error: waveproof_semantics::TargetError| Error::Question(error.to_string());
        let arch = match (self.arch, chip) {
            (Some(arch), _) => arch,
            (None, Some(chip)) => chip.parse().map_err(failed)?,
            (None, None) => return Err(Error::Question("the files name no chip, so --arch is needed".into())),
        };
        Target::with_wave(arch, self.wave.or(wave)).map_err(failed)
    }

    pub(crate) fn assumptions_for(&self, function: &str) -> impl Iterator<Item = &str> {
        let all = self.terms.assumptions.iter().map(|text| addressed(text));
        all.filter(move |(name, _)| name.is_none_or(|name| name == function)).map(|(_, text)| text)
    }

    /// Adds the user's assumptions about a function. `names` has its arguments, with their `%`.
    pub(crate) fn assume(
        &self,
        function: &str,
        comparison: &mut Comparison,
        names: &[(String, Value)],
    ) -> Result<(), Error> {
        let own = |_: &mut Graph, name: &str| names.iter().find(|(other, _)| other == name).map(|&(_, value)| value);
        for text in self.assumptions_for(function) {
            let value = comparison.expression_with(text, &own);
            value
                .and_then(|value| comparison.assume_value(text, value))
                .map_err(|error| Error::Function(function.into(), error))?;
        }
        Ok(())
    }
}
