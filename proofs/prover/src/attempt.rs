//! One try at a comparison: under one way of going round its loops, and with all that a proof needs beside equal results.

use std::time::{Duration, Instant};

use crate::goal::Goal;
use crate::ladder::Outcome;
use crate::prover::share;
use crate::question::Question;
use crate::report::{Report, Rung, Verdict};
use crate::witness::Findings;
use crate::{Comparison, Error, Hazards, Prover, Schedule, Side, coherence, footprint, induction, timing};

/// How long the solver looks for a difference in the first rounds of a loop.
const SHORT_LOOK: Duration = Duration::from_secs(1);

impl Prover {
    /// Why sides whose results are equal may still differ, through the memory that they touch.
    fn overreach(&self, question: &Question<'_>, deadline: Instant) -> Option<String> {
        let goals = [
            (footprint::scratch(question), "use more scratch than it is given"),
            (footprint::pages(question), "touch a page of memory that the first never does, and so fault"),
        ];
        goals.into_iter().find_map(|(goal, what)| match self.climb(&question.invariants.apply(goal?), deadline).0 {
            Outcome::Proved => None,
            Outcome::Unknown(why) => {
                Some(format!("the results are equal, but it is open whether the second side can {what}: {why}"))
            }
            _ => Some(format!("the results are equal, but the second side may {what}")),
        })
    }

    /// Why sides whose results are equal may still look different to other waves.
    fn incoherence(&self, question: &Question<'_>, deadline: Instant) -> Option<String> {
        let why = match (question.comparison.hazards != Hazards::Ignored).then(|| coherence::goals(question))? {
            Ok(goals) => goals
                .into_iter()
                .find(|(goal, _)| !self.holds(&question.invariants.apply(goal.clone()), deadline))?
                .1
                .to_owned(),
            Err(why) => why,
        };
        Some(timing::objection(&why))
    }

    /// Decides under the comparison's schedule, or under one after the other. `object` may give a reason why equal
    /// results are no proof.
    pub(crate) fn unroll(
        &self,
        comparison: &Comparison,
        sides: [&Side<'_>; 2],
        deadline: Instant,
        object: &mut dyn FnMut(&Question<'_>) -> Option<String>,
    ) -> Result<(Report, Option<Findings>), Error> {
        let mut findings = None;
        let mut attempt = |schedule: Schedule| {
            let (report, found) = match Question::new(comparison, sides, schedule, deadline) {
                Ok(question) if schedule.is_inductive() => (self.by_induction(question, deadline, object)?, None),
                Ok(question) => self.by_unrolling(&question, schedule, deadline, object)?,
                Err(why) => {
                    let has_loop = sides.iter().any(|side| side.program.has_loop(side.semantics.isa()));
                    let is_partial = has_loop && (schedule != Schedule::FIRST || why.contains("too long"));
                    (Report { is_partial, ..Report::unknown(why) }, None)
                }
            };
            findings = found;
            Ok(report)
        };
        let report = match comparison.schedule {
            Some(schedule) => attempt(schedule)?,
            None => self.over_schedules(deadline, attempt)?,
        };
        Ok((report, findings))
    }

    /// The report, unless it is of equal results and there is more that the sides may differ in.
    fn vetted(
        &self,
        question: &Question<'_>,
        report: Report,
        deadline: Instant,
        object: &mut dyn FnMut(&Question<'_>) -> Option<String>,
    ) -> Report {
        let is_equal = matches!(report.verdict, Verdict::Proved(_) | Verdict::Permitted(..));
        let is_open = |(goal, _): &(Goal, _)| !self.holds(&question.invariants.apply(goal.clone()), deadline);
        let unmet = || question.provisos().find(is_open).map(|(_, what)| what.to_owned());
        let why = match &report.verdict {
            Verdict::Refuted(_) => unmet(),
            _ if is_equal => (unmet().or_else(|| self.overreach(question, deadline)))
                .or_else(|| self.incoherence(question, deadline))
                .or_else(|| object(question)),
            _ => None,
        };
        match why {
            Some(why) => Report { scripts: report.scripts, ..Report::unknown(why) },
            None => report,
        }
    }

    fn by_unrolling(
        &self,
        question: &Question<'_>,
        schedule: Schedule,
        deadline: Instant,
        object: &mut dyn FnMut(&Question<'_>) -> Option<String>,
    ) -> Result<(Report, Option<Findings>), Error> {
        let coverage = question.coverage();
        if coverage.is_none() && !question.comparison.allow_no_effect && question.compares_nothing() {
            return Err(Error::NothingToCompare);
        } else if coverage.is_none_or(|goal| !question.repeats_a_contact() && self.holds(&goal, share(deadline, 4))) {
            let (report, findings) = self.answer(question, deadline)?;
            return Ok((self.vetted(question, report, deadline, object), findings));
        }
        // A difference within the unrolled part is real. At first only tests look for one, since induction comes next.
        let (mut looker, is_expected) = (self.clone(), question.comparison.expects_difference);
        let is_glance = schedule == Schedule::FIRST && !is_expected;
        looker.rungs.retain(|&rung| !is_glance || rung == Rung::Testing);
        let short = deadline.min(Instant::now() + if is_glance { SHORT_LOOK / 8 } else { SHORT_LOOK });
        Ok(match looker.answer(question, if is_expected { short.max(share(deadline, 10)) } else { short })? {
            (report, found @ Some(_)) => (self.vetted(question, report, deadline, object), found),
            _ => (Report { is_partial: true, ..Report::unknown("") }, None),
        })
    }

    fn by_induction(
        &self,
        mut question: Question<'_>,
        deadline: Instant,
        object: &mut dyn FnMut(&Question<'_>) -> Option<String>,
    ) -> Result<Report, Error> {
        let partial = |why: String| Report { is_partial: true, ..Report::unknown(why) };
        // The last quarter is for what comes after the loops, or for other schedules.
        let until = deadline - deadline.saturating_duration_since(Instant::now()) / 4;
        let invariants;
        (question.goal.graph, invariants) = match induction::invariants(self, &question, until) {
            Ok(found) => found,
            Err(why) => return Ok(partial(why)),
        };
        question.goal.assumptions.extend(invariants.facts.iter().map(|(_, fact)| fact));
        question.invariants = invariants;
        Ok(match self.answer(&question, deadline - deadline.saturating_duration_since(Instant::now()) / 4) {
            Ok((Report { verdict: Verdict::Unknown(why), .. }, _)) => partial(format!("after the loops, {why}")),
            Ok((report, _)) => self.vetted(&question, report, deadline, object),
            Err(_) => partial("no state was found that its invariants allow".into()),
        })
    }
}
