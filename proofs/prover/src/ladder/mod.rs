//! Decides a goal by the cheapest means that will.
//!
//! ```text
//!  testing ─► normalisation ─► sweeping ─► solver, briefly ─► merging ─► more testing ─► enumeration ─► solver, for longer
//! ```
//!
//! Every rung but the last may know less than is true, never more. So any `unsat` is a proof, while a model is only
//! a suggestion for the search, which evaluates it.

mod attempts;
mod coefficients;
mod enumerate;
mod halves;
mod merge;
mod normalise;
mod propagate;
mod signatures;
mod simplify;
mod sweep;

use std::time::{Duration, Instant};

use waveproof_semantics::Gap;
use waveproof_semantics::ir::Op;
use waveproof_smt::{
    Answer, Arithmetic, Collisions, Encoding, Lanes, Limits, Query, Script, Solver, Strategy, Unknown,
};

use self::attempts::Pending;
pub(crate) use self::simplify::{likely_places, memory_on_path};
use crate::Rung;
use crate::goal::Goal;
use crate::outputs::Place;
use crate::witness::{Difference, Search};

/// How many values the first round of testing computes, and the later ones.
const QUICK_TEST: usize = 60_000;
const LONG_TEST: usize = 1_200_000;
/// The solver's time for each way of asking, in the first round. Each later round has five times the last.
const FIRST_SLICE: Duration = Duration::from_millis(400);

/// A goal with more nodes than this is swept before the solver sees it whole.
const SMALL: usize = 150;
/// One with more than this is swept even before it is simplified.
const LONG: usize = 2500;

pub(crate) enum Outcome {
    Proved,
    Refuted(Difference),
    /// No state meets the assumptions.
    Vacuous,
    Unknown(String),
}

/// How a goal was decided.
#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    pub(crate) rung: Option<Rung>,
    pub(crate) used_solver: bool,
    pub(crate) used_identities: bool,
    pub(crate) scripts: Vec<(String, String)>,
}

impl Record {
    /// Takes in the record of another part of the proof.
    pub(crate) fn add(&mut self, other: Record) {
        self.rung = self.rung.max(other.rung);
        self.used_solver |= other.used_solver;
        self.used_identities |= other.used_identities;
        self.scripts.extend(other.scripts);
    }
}

/// What a climb may use.
#[derive(Clone, Copy)]
pub(crate) struct Means<'a> {
    pub(crate) solver: &'a Solver,
    /// The bytes of memory for one run of the solver.
    pub(crate) memory: u64,
    pub(crate) rungs: &'a [Rung],
    pub(crate) keep_scripts: bool,
}

pub(crate) struct Ladder<'a> {
    means: Means<'a>,
    deadline: Instant,
    /// Works on the goal as it was given.
    search: Search<'a>,
    /// The goal as the rungs have rewritten it.
    goal: Goal,
    record: Record,
    /// What last kept the solver from answering.
    obstacle: Option<Unknown>,
    strategy: Strategy,
}

/// A goal that holds only if the given one does, and in which the costly operations that both sides do are one.
pub(crate) fn merged(means: Means<'_>, goal: &Goal, deadline: Instant) -> Goal {
    let mut ladder = Ladder::new(means, goal, deadline);
    if ladder.uses(Rung::Merging) && ladder.uses(Rung::Normalisation) {
        ladder.propagate_and_simplify();
        ladder.merge(false);
        ladder.propagate_and_simplify();
    }
    ladder.goal
}

pub(crate) fn climb(means: Means<'_>, goal: &Goal, deadline: Instant) -> (Outcome, Record) {
    let mut ladder = Ladder::new(means, goal, deadline);
    let outcome = match ladder.climb() {
        Ok(()) => Outcome::Proved,
        Err(Outcome::Refuted(difference)) if goal.outputs[difference.output].place != Place::Claim => {
            Outcome::Refuted(ladder.search.shrink(difference, deadline))
        }
        Err(outcome) => outcome,
    };
    (outcome, ladder.record)
}

/// A rung goes on with `Ok`, and ends the climb with `Err`.
type Climb<T = ()> = Result<T, Outcome>;

impl<'a> Ladder<'a> {
    fn new(means: Means<'a>, goal: &'a Goal, deadline: Instant) -> Self {
        let (search, record) = (Search::new(goal), Record::default());
        Ladder { means, deadline, search, goal: goal.clone(), record, obstacle: None, strategy: Strategy::Direct }
    }

    fn uses(&self, rung: Rung) -> bool {
        self.means.rungs.contains(&rung)
    }

    fn left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    fn reached(&mut self, rung: Rung) {
        self.record.rung = self.record.rung.max(Some(rung));
    }

    fn refute(&mut self, rung: Rung, found: Option<Difference>) -> Climb {
        let Some(difference) = found else { return Ok(()) };
        self.record.rung = Some(rung);
        Err(Outcome::Refuted(difference))
    }

    fn test(&mut self, work: usize) -> Climb {
        // In portions, so that the deadline holds.
        for _ in 0..work.div_ceil(QUICK_TEST) {
            let found = if self.uses(Rung::Testing) && !self.left().is_zero() {
                self.search.run(QUICK_TEST, self.deadline)
            } else {
                None
            };
            self.refute(Rung::Testing, found)?;
        }
        Ok(())
    }

    fn solve(&mut self, script: &Script, name: &str, time: Duration) -> Answer {
        if !script.is_contradictory() {
            self.record.used_solver = true;
            if self.means.keep_scripts && self.record.scripts.iter().all(|(_, text)| text != script.text()) {
                self.record
                    .scripts
                    .push((format!("{}-{name}", self.record.scripts.len() + 1), script.text().to_owned()));
            }
        }
        script.solve_by(
            self.means.solver,
            Limits { time: time.min(self.left()), memory: self.means.memory },
            self.strategy,
        )
    }

    /// Finds a state that meets the assumptions, since otherwise anything could be proved.
    fn check_assumptions(&mut self) -> Climb {
        if self.search.admissible.is_some() || (0..3).any(|_| self.search.next().is_some()) {
            return Ok(());
        }
        let ways = [
            (Lanes::Few, Arithmetic::Exact, 4),
            (Lanes::Few, Arithmetic::Integers, 4),
            (Lanes::All, Arithmetic::Exact, 1),
        ];
        for (lanes, arithmetic, share) in ways {
            let query = Query { graph: &self.goal.graph, everywhere: &self.goal.assumptions, somewhere: &[] };
            let Ok(script) =
                Script::by(self.deadline, query, Encoding { lanes, arithmetic, collisions: Collisions::AsEmulated })
            else {
                continue;
            };
            match self.solve(&script, "assumptions", self.left() / share) {
                Answer::Unsat => return Err(Outcome::Vacuous),
                Answer::Sat(model) => {
                    self.search.admissible =
                        self.search.samples_of(&model).into_iter().find(|sample| self.search.admits(sample));
                    if self.search.admissible.is_some() {
                        return Ok(());
                    }
                }
                Answer::Unknown(why) => self.obstacle = Some(why),
            }
        }
        let why = self.obstacle.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        Err(Outcome::Unknown(format!("no state that meets the assumptions was found{why}")))
    }

    /// What is left to prove. If nothing is, this rung has decided.
    fn pending(&mut self, rung: Rung) -> Climb<Vec<Pending>> {
        let obligations = self.goal.obligations();
        if obligations.is_empty() {
            self.reached(rung);
        }
        let plan = |obligation| match self.left().is_zero() {
            true => Err(Outcome::Unknown(self.why_unknown())),
            false => Ok(self.plan(obligation)),
        };
        obligations.into_iter().map(plan).collect()
    }

    fn size(&self) -> usize {
        self.goal.graph.reachable(self.goal.roots()).len()
    }

    fn simplify(&mut self) {
        let until = Instant::now() + self.left() / 3;
        simplify::simplify(&mut self.goal, until);
    }

    /// The usual forms may bring out more of what the assumptions say.
    fn propagate_and_simplify(&mut self) {
        for is_first in [true, false] {
            let before = self.goal.roots();
            let roots = propagate::propagate(&mut self.goal.graph, &self.goal.assumptions, &before);
            if is_first || roots != before {
                self.goal.set_roots(&roots);
                self.simplify();
            }
        }
    }

    fn sweep_and_simplify(&mut self, pending: Vec<Pending>, slice: Duration) -> Climb<Vec<Pending>> {
        let is_small = pending.is_empty() || self.size() <= SMALL;
        if is_small || !self.uses(Rung::Merging) || !self.sweep(slice)? {
            return Ok(pending);
        }
        self.reached(Rung::Merging);
        self.simplify();
        self.pending(Rung::Merging)
    }

    fn climb(&mut self) -> Climb {
        self.check_assumptions()?;
        let mut pending = self.pending(Rung::Identical)?;
        if !pending.is_empty() {
            self.test(QUICK_TEST)?;
        }
        // The usual forms may come out differently behind a change, so long code is first merged as it is.
        let slice = FIRST_SLICE.max(self.left() / 20);
        if !pending.is_empty() && self.uses(Rung::Merging) && self.size() > LONG && self.sweep_changes(slice) {
            self.reached(Rung::Merging);
            pending = self.pending(Rung::Merging)?;
        }
        if !pending.is_empty() && self.uses(Rung::Normalisation) {
            self.propagate_and_simplify();
            pending = self.pending(Rung::Normalisation)?;
        }
        pending = self.sweep_and_simplify(pending, slice)?;
        if !pending.is_empty() && self.uses(Rung::Normalisation) {
            let time = self.left();
            normalise::normalise(&mut self.goal, time);
            pending = self.pending(Rung::Normalisation)?;
        }
        if !pending.is_empty() && self.uses(Rung::Merging) && halves::halve(&mut self.goal) {
            self.merge(true);
            self.reached(Rung::Merging);
            pending = self.pending(Rung::Merging)?;
        }
        // Stores and atomics that are the same on both sides are slow to compare byte by byte, and quick to merge.
        let merge_first = self.goal.has(|op| matches!(op, Op::Store(_) | Op::Atomic(_)));
        let mut slice = FIRST_SLICE;
        for round in 0.. {
            if round > 0 {
                pending = self.sweep_and_simplify(pending, slice)?;
            }
            let merges = round == 1 || round == 0 && merge_first;
            if self.uses(Rung::Merging) && merges && !pending.is_empty() && self.merge(round == 1) {
                self.reached(Rung::Merging);
                pending = self.pending(Rung::Merging)?;
            }
            if round == 1 && self.uses(Rung::Enumeration) {
                pending = self.enumerate(pending)?;
            }
            // Each of Z3's strategies has queries that only it is quick on.
            self.strategy =
                if round % 2 == 1 || self.means.rungs == [Rung::Exact] { Strategy::Default } else { Strategy::Direct };
            pending = self.round(pending, slice, round)?;
            if pending.is_empty() {
                return Ok(());
            }
            self.test(LONG_TEST << round.min(3))?;
            // No proof exists then, and a solver cannot look for an input that differs for every unknown function.
            let is_open = self.search.gaps.contains(&Gap::Opaque);
            if self.left().is_zero() || is_open || round >= 1 && pending.iter().all(Pending::is_exhausted) {
                break;
            }
            slice = slice.saturating_mul(5);
        }
        Err(Outcome::Unknown(self.why_unknown()))
    }

    fn why_unknown(&self) -> String {
        match &self.obstacle {
            _ if !self.search.gaps.is_empty() => {
                let gaps: Vec<String> = self.search.gaps.iter().map(ToString::to_string).collect();
                format!("whether the sides differ depends on {}", gaps.join("; and on "))
            }
            _ if self.search.differs_when_open => "the sides differ only for some choices of a value that the manuals leave open, or on which sources disagree".into(),
            Some(why @ (Unknown::Failed(_) | Unknown::OutOfMemory)) => why.to_string(),
            _ if self.left().is_zero() => format!("{}, and no input that was tried differs", Unknown::Timeout),
            Some(why @ (Unknown::TooLarge | Unknown::GaveUp)) => why.to_string(),
            _ if self.goal.has(|op| op == Op::Opaque) => format!("the answer may depend on {}", Gap::Opaque),
            _ if self.goal.has(|op| matches!(op, Op::Dot(_)) && !op.is_exact()) => "the answer depends on how a dot or matrix product is added up, which no recording confirms for this one".into(),
            _ if self.goal.has(|op| matches!(op, Op::Approx(_))) => "the answer depends on results of approximate instructions that the manuals do not fix".into(),
            _ if self.goal.has(|op| matches!(op, Op::Store(_) | Op::Atomic(_))) => "the answer may depend on the order of lanes that touch the same memory; --no-races excludes that".into(),
            _ => "no rung in use decides it".into(),
        }
    }
}
