//! Advice on a rule's assumptions: one under which a refuted rule is proved, and those that a proved rule can do without.
//!
//! Each piece of advice has been proved, by the same means as the rule would be with that change made to its text.

mod sampler;

use std::time::Instant;

use serde::{Deserialize, Serialize};
use waveproof_prover::{Error, Prover, Verdict, parallel};
use waveproof_semantics::Target;

use self::sampler::Sampler;
use crate::batch::{Batch, Entry};
use crate::infer::{Answer, Learner};
use crate::rules::{Applied, Instance, Rule, Variant};

/// How many conjunctions a suggestion may join with `||`.
const ALTERNATIVES: usize = 3;
/// One proof may take this part of the time for a variant.
const PROOF_SHARE: u32 = 6;

/// What can be said of the assumptions of one variant of a rule on one target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Suggestion {
    /// If it is refuted or unknown: a condition for a further `assume` line, under which it is proved and not vacuous.
    pub assumption: Option<String>,
    /// If it is proved: the conditions of its `assume` lines without all of which it is proved too, on every target.
    pub unneeded: Vec<String>,
}

impl Batch {
    /// Gives each result of [`Batch::run`] its [`Suggestion`]. The prover's timeout is for each variant.
    pub fn suggest(&self, entries: &mut [Entry<'_>], progress: &(dyn Fn(usize, usize) + Sync)) -> Result<(), Error> {
        let variants = Vec::from_iter(entries.chunk_by(|a, b| std::ptr::eq(a.rule, b.rule) && a.variant == b.variant));
        let all = parallel::map(&variants, self.jobs.get(), progress, |_, entries| self.advise(entries))?;
        entries.iter_mut().zip(all.into_iter().flatten()).for_each(|(entry, it)| entry.suggestion = Some(it));
        Ok(())
    }

    fn advise(&self, entries: &[Entry<'_>]) -> Result<Vec<Suggestion>, Error> {
        let (rule, mut all) = (entries[0].rule, vec![Suggestion::default(); entries.len()]);
        let has = |name: &str| entries.iter().any(|entry| entry.report.verdict.name() == name);
        let fails = has("refuted") || has("unknown");
        let is_late = self.prover.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if is_late || !fails && rule.assumptions().is_empty() {
            return Ok(all);
        }
        let variant = rule.variant(entries[0].index);
        let targets = Vec::from_iter(entries.iter().map(|entry| entry.target));
        let cache = self.cache.as_ref().map(|cache| {
            let verdicts = Vec::from_iter(entries.iter().map(|entry| entry.report.verdict.name()));
            let question = (cache.key(&self.prover, rule, &variant, &targets), verdicts, self.prover.timeout);
            (cache, cache.key_of(&self.prover, question))
        });
        let known = cache.as_ref().and_then(|(cache, key)| cache.load::<Vec<Suggestion>>(key));
        if let Some(known) = known.filter(|known| known.len() == entries.len()) {
            return Ok(known);
        }
        let (mut prover, deadline) = (self.prover.starting_now(), self.prover.end(Instant::now()));
        (prover.timeout, prover.keep_scripts) = (prover.timeout / PROOF_SHARE, false);
        let adviser = Adviser { rule, variant, prover, deadline };
        if fails {
            all.iter_mut().zip(adviser.assumptions(entries)?).for_each(|(it, found)| it.assumption = found);
        } else {
            let unneeded = adviser.unneeded(&targets);
            all.iter_mut().for_each(|it| it.unneeded.clone_from(&unneeded));
        }
        if let Some((cache, key)) = cache.filter(|_| Instant::now() < deadline) {
            cache.store(&key, &all);
        }
        Ok(all)
    }
}

struct Adviser<'a> {
    rule: &'a Rule,
    variant: Variant,
    prover: Prover,
    deadline: Instant,
}

impl Adviser<'_> {
    /// The verdict with these assumptions in the place of the rule's, unless they are an error, as vacuous ones are.
    fn verdict<'t>(&self, conditions: impl IntoIterator<Item = &'t str>, target: Target) -> Option<Verdict> {
        match self.rule.assuming(conditions).instantiate(&self.variant, target).ok()? {
            Applied::Instance(instance) => Some(instance.prove_explaining(&self.prover, false).ok()?.verdict),
            _ => None,
        }
    }

    fn holds(&self, conditions: &[&str], target: Target) -> bool {
        matches!(self.verdict(conditions.iter().copied(), target), Some(Verdict::Proved(_) | Verdict::Permitted(..)))
    }

    fn unneeded(&self, targets: &[Target]) -> Vec<String> {
        let (mut needed, mut unneeded) = (self.rule.assumptions(), Vec::new());
        for index in (0..needed.len()).rev() {
            let rest = [&needed[..index], &needed[index + 1..]].concat();
            if targets.iter().all(|&target| self.holds(&rest, target)) {
                unneeded.insert(0, needed[index].to_owned());
                needed = rest;
            }
        }
        unneeded
    }

    /// An assumption for each entry that is refuted or unknown. Where one serves several targets, they all get it.
    fn assumptions(&self, entries: &[Entry<'_>]) -> Result<Vec<Option<String>>, Error> {
        let (own, mut all) = (self.rule.assumptions(), Vec::<Option<String>>::new());
        let serves = |found: &str, entry: &Entry<'_>| self.holds(&[&own[..], &[found]].concat(), entry.target);
        let fails = |entry: &Entry<'_>| matches!(entry.report.verdict, Verdict::Refuted(_) | Verdict::Unknown(_));
        let mut latest: Option<String> = None;
        for entry in entries {
            if !fails(entry) {
                all.push(None);
                continue;
            } else if latest.as_ref().is_some_and(|found| serves(found, entry)) {
                all.push(latest.clone());
                continue;
            }
            let found = match self.rule.instantiate(&self.variant, entry.target)? {
                Applied::Instance(instance) => self.learn(&instance, &entry.report.verdict),
                _ => None,
            };
            if let Some(new) = &found {
                if entries.iter().zip(&all).filter(|(_, old)| old.is_some()).all(|(entry, _)| serves(new, entry)) {
                    all.iter_mut().flatten().for_each(|old| old.clone_from(new));
                }
                latest = Some(new.clone());
            }
            all.push(found);
        }
        Ok(all)
    }

    fn learn(&self, instance: &Instance, verdict: &Verdict) -> Option<String> {
        let mut sampler = Sampler::new(instance, self.deadline).ok()?;
        let mut examples = sampler.examples(self.deadline);
        if let Verdict::Refuted(refutation) = verdict {
            examples.negative.extend(sampler.negatives(&refutation.counterexample));
        }
        // A rule that is unknown has negatives if it rests on what the manuals leave open. If it is just hard, it has none.
        examples.negative.first()?;
        let (variables, numbers, own) = (sampler.variables.clone(), sampler.numbers.clone(), self.rule.assumptions());
        let learner = Learner {
            variables: &variables,
            numbers: &numbers,
            alternatives: ALTERNATIVES,
            seed: None,
            deadline: self.deadline,
        };
        learner.weakest(examples, &mut |condition| match self
            .verdict(own.iter().copied().chain([condition]), instance.comparison.target)
        {
            Some(Verdict::Proved(_) | Verdict::Permitted(..)) => Answer::Proved,
            Some(Verdict::Refuted(refutation)) => Answer::Refuted(sampler.negatives(&refutation.counterexample)),
            _ => Answer::Unknown,
        })
    }
}
