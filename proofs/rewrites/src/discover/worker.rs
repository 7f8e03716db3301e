//! The costly steps for one slice, which threads share out and the cache remembers: searching, and proving a find.

use std::fmt::Debug;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use waveproof_prover::{Counterexample, Prover, Verdict};
use waveproof_semantics::isa::Instruction;
use waveproof_semantics::isa::bits::MAX_DWORDS;
use waveproof_semantics::{Mode, Run, Target};

use super::generalise::Generaliser;
use super::operation::Operations;
use super::problem::Problem;
use super::search::{LITTLE_WORK, Level, Search};
use super::slice::{Kind, Slice};
use super::text::{Body, Expressions, Names};
use super::{Discoverer, Terms};
use crate::cost::Cost;
use crate::infer::{Point, reading};
use crate::rules::{Applied, Variant};

/// How many candidates for one slice the prover is asked about at one level.
const MAX_TRIES: usize = 3;
/// A rule with symbols gets this part of the time for a proof, since several may be tried.
const SYMBOLIC_SHARE: u32 = 2;

/// Code as the cache keeps it.
type Words = Vec<[u32; MAX_DWORDS]>;

/// A proved rule, and the replacement that it gives for the slice where it was found.
#[derive(Serialize, Deserialize)]
struct Settled {
    body: Body,
    after: Words,
}

/// What became of a rule on a target.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Standing {
    Proved,
    /// It does not assemble there, so `prove` passes over it.
    Absent,
    Unproved,
}

pub(super) struct Worker<'a> {
    of: &'a Discoverer,
    /// The tables that no thread is using.
    idle: Mutex<Vec<Operations>>,
}

fn words(target: Target, code: &[Instruction]) -> Option<Words> {
    code.iter().map(|it| waveproof_snapshots::isa(target.arch()).encode_words(it).ok()).collect()
}

fn code(target: Target, words: &Words) -> Option<Vec<Instruction>> {
    words.iter().map(|it| waveproof_snapshots::isa(target.arch()).decode_words(it)).collect()
}

/// `None` if the rule does not assemble on the target. An error counts as unknown.
fn verdict(prover: &Prover, body: &Body, target: Target) -> Option<Verdict> {
    let report = match body.rule("candidate").and_then(|rule| rule.instantiate(&Variant::default(), target)) {
        Ok(Applied::Instance(instance)) => instance.prove_explaining(prover, false),
        Ok(_) => return None,
        Err(error) => Err(error),
    };
    Some(report.map_or_else(|error| Verdict::Unknown(error.to_string()), |report| report.verdict))
}

/// A counterexample as a test: what its lane sees of the inputs and of EXEC.
fn hint(slice: &Slice, names: &Names<'_>, example: &Counterexample) -> Point {
    let (lane, full) = (example.lane.unwrap_or(0), slice.target.wave().full_mask());
    let own = |mask: u64| if mask >> lane & 1 == 0 { 0 } else { full };
    let value = |&run: &Run| {
        let dwords = run.iter().zip([0, 32]).map(|(reg, low)| reading(example, &names.of(Run::new(reg, 1))) << low);
        if slice.kind(run) == Kind::Mask { own(dwords.sum()) } else { dwords.sum() }
    };
    let exec = if slice.results[0].is_vector() { full } else { own(reading(example, "exec")) };
    slice.inputs.iter().map(value).chain([exec]).collect()
}

impl<'a> Worker<'a> {
    pub(super) fn new(of: &'a Discoverer) -> Worker<'a> {
        Worker { of, idle: Mutex::default() }
    }

    /// An answer from the cache, or else a new one. That is stored if it says so, and was not cut short by `deadline`.
    fn cached<T: Serialize + DeserializeOwned>(
        &self,
        question: impl Debug,
        deadline: Instant,
        answer: impl FnOnce() -> (T, bool),
    ) -> T {
        let Discoverer { prover, cache, terms, .. } = self.of;
        let cache = cache.as_ref().map(|cache| (cache, cache.key_of(prover, (question, terms))));
        cache.as_ref().and_then(|(cache, key)| cache.load(key)).unwrap_or_else(|| {
            let (answer, is_worth_keeping) = answer();
            if let Some((cache, key)) = cache.filter(|_| is_worth_keeping && Instant::now() < deadline) {
                cache.store(&key, &answer);
            }
            answer
        })
    }

    fn find(
        &self,
        slice: &Slice,
        goal: (Level, Cost),
        failed: (&[Point], &[Vec<Instruction>]),
        deadline: Instant,
    ) -> (Option<Vec<Instruction>>, u64) {
        let Some(problem) = Problem::new(slice, self.of.terms, failed.0) else { return (None, 0) };
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let known = idle().extract_if(.., |operations| operations.forms.target == slice.target).next();
        let mut operations = known.unwrap_or_else(|| Operations::new(slice.target, self.of.terms.mode));
        let found = Search::new((slice, problem), &mut operations, goal, failed.1, deadline).run();
        idle().push(operations);
        found
    }

    /// Code that passes the slice's tests and costs less than a bound. It is not proved.
    pub(super) fn search(&self, slice: &Slice, goal: (Level, Cost), deadline: Instant) -> Option<Vec<Instruction>> {
        let found = self.cached(("search", slice, goal), deadline, || {
            let (found, work) = self.find(slice, goal, (&[], &[]), deadline);
            (found.and_then(|found| words(slice.target, &found)), work >= LITTLE_WORK)
        });
        code(slice.target, &found?)
    }

    /// The strictest terms on which a replacement is proved, or else the verdict on the laxest.
    fn strictest(&self, prover: &Prover, slice: &Slice, names: &Names<'_>) -> Result<Terms, Box<Option<Verdict>>> {
        let holds = |terms: Terms| match verdict(prover, &names.body(terms, &Expressions::new()), slice.target) {
            Some(Verdict::Proved(_)) => Ok(terms),
            other => Err(Box::new(other)),
        };
        let mut terms = holds(if slice.floats().is_empty() { Terms::default() } else { self.of.terms })?;
        let stricter: [fn(Terms) -> Terms; 3] = [
            |terms| Terms { any_zero: false, ..terms },
            |terms| Terms { any_nan: false, ..terms },
            |terms| Terms { mode: Mode::default(), ..terms },
        ];
        for change in stricter {
            terms = Some(change(terms)).filter(|&new| new != terms).and_then(|new| holds(new).ok()).unwrap_or(terms);
        }
        Ok(terms)
    }

    fn prover(&self, deadline: Instant) -> Prover {
        let mut prover = self.of.prover.clone();
        (prover.deadline, prover.keep_scripts) = (Some(deadline), false);
        prover
    }

    /// The rule for a replacement as it stands, if it is proved.
    pub(super) fn confirm(&self, slice: &Slice, after: &[Instruction], deadline: Instant) -> Option<Body> {
        self.cached(("confirm", slice, after), deadline, || {
            let names = Names::new(slice, after);
            let terms = self.strictest(&self.prover(deadline), slice, &names).ok();
            (terms.map(|terms| names.body(terms, &Expressions::new())), terms.is_some())
        })
    }

    /// Proves a candidate and makes a general rule of it. If it is wrong, the search goes on with what that showed.
    pub(super) fn settle(
        &self,
        slice: &Slice,
        goal: (Level, Cost),
        candidate: &[Instruction],
        deadline: Instant,
    ) -> Option<(Body, Vec<Instruction>)> {
        let (prover, question) = (self.prover(deadline), ("settle", slice, goal, candidate, self.of.prover.timeout));
        let settle = || {
            let (mut after, mut hints, mut refused) = (candidate.to_vec(), Vec::new(), Vec::new());
            loop {
                let names = Names::new(slice, &after);
                match self.strictest(&prover, slice, &names).map_err(|verdict| *verdict) {
                    Ok(terms) => {
                        let general = self.generalise(&prover, slice, &after, terms);
                        let body = general.unwrap_or_else(|| names.body(terms, &Expressions::new()));
                        return Some(Settled { body, after: words(slice.target, &after)? });
                    }
                    Err(Some(Verdict::Refuted(refutation))) => {
                        hints.push(hint(slice, &names, &refutation.counterexample))
                    }
                    // What the prover cannot decide is the slice itself, as a rule, so another candidate would not help.
                    Err(Some(_)) => return None,
                    Err(None) => {}
                }
                refused.push(after);
                after =
                    (refused.len() < MAX_TRIES).then(|| self.find(slice, goal, (&hints, &refused), deadline).0)??;
            }
        };
        let Settled { body, after } = self.cached(question, deadline, || (settle(), true))?;
        Some((body, code(slice.target, &after)?))
    }

    fn generalise(&self, prover: &Prover, slice: &Slice, after: &[Instruction], terms: Terms) -> Option<Body> {
        let (deadline, mut brief) = (prover.end(Instant::now()), prover.starting_now());
        brief.timeout /= SYMBOLIC_SHARE;
        Generaliser { slice, after, terms, prove: &|body| verdict(&brief, body, slice.target), deadline }.run()
    }

    pub(super) fn standing(&self, body: &Body, target: Target, deadline: Instant) -> Standing {
        self.cached(("standing", body, target), deadline, || match verdict(&self.prover(deadline), body, target) {
            Some(Verdict::Proved(_)) => (Standing::Proved, true),
            Some(_) => (Standing::Unproved, false),
            None => (Standing::Absent, false),
        })
    }
}
