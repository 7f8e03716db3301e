//! From two sequences to a verdict: run both, state the goal, climb the ladder, and report.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use waveproof_semantics::ir::{Op, Type, Value};
use waveproof_smt::{Collisions, Limits, Solver};

use crate::goal::Goal;
use crate::ladder::{Means, Outcome, Record, climb, merged};
use crate::outputs::{Output, Place};
use crate::question::Question;
use crate::report::{Refutation, Reliance, Report, Rung, Verdict};
use crate::witness::{Findings, Search, counterexample};
use crate::{Comparison, Error, Permission, Schedule, Side, explain, footprint, reliance, surroundings, timing};

/// How many inputs [`Prover::disagreement`] tries.
const INPUTS: usize = 24;
/// Keeps deadlines within what clocks can represent.
const LONGEST: Duration = Duration::from_secs(1 << 28);

/// A goal's nodes and roots, numbered in order.
type Shape = (Vec<(Op, Type, Vec<usize>)>, Vec<usize>, usize, u32, Collisions);

/// Decides comparisons. Threads can share one. It remembers the goals that it or any of its copies has proved.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prover {
    /// Who answers the SMT queries.
    pub solver: Solver,
    /// The time for one comparison.
    pub timeout: Duration,
    /// When to give up on whatever is left, whatever `timeout` says.
    pub deadline: Option<Instant>,
    /// The bytes of memory for one run of the solver.
    pub memory: u64,
    /// The rungs that may be used.
    pub rungs: Vec<Rung>,
    /// Whether to find out, after a refutation, under which restrictions the sides are equal.
    pub explain: bool,
    /// Whether reports carry SMT-LIB scripts.
    pub keep_scripts: bool,
    proved: Arc<Mutex<HashMap<Shape, Record>>>,
    solver_name: Arc<OnceLock<String>>,
}

impl Default for Prover {
    /// Z3 and every rung, with 30 seconds and 2 GiB.
    fn default() -> Self {
        let Limits { time, memory } = Limits::default();
        Prover {
            solver: Solver::Z3,
            timeout: time,
            deadline: None,
            memory,
            rungs: Rung::ALL.to_vec(),
            explain: true,
            keep_scripts: false,
            proved: Arc::default(),
            solver_name: Arc::default(),
        }
    }
}

/// The end of a part of the time that is left.
pub(crate) fn share(deadline: Instant, parts: u32) -> Instant {
    Instant::now() + deadline.saturating_duration_since(Instant::now()) / parts
}

fn contradiction(comparison: &Comparison) -> Error {
    Error::Contradiction(Vec::from_iter(comparison.assumptions.iter().map(|(text, _)| text.as_str())).join("; "))
}

fn shape(goal: &Goal) -> Shape {
    let roots: Vec<Value> = goal.assumptions.iter().copied().chain(goal.roots()).collect();
    let order = goal.graph.reachable(roots.iter().copied());
    let number = |value: &Value| order.partition_point(|other| other < value);
    let nodes = order
        .iter()
        .map(|&value| goal.graph.node(value))
        .map(|node| (node.op, node.ty, node.args().iter().map(number).collect()));
    (
        nodes.collect(),
        roots.iter().map(number).collect(),
        goal.assumptions.len(),
        goal.graph.wave().lanes(),
        goal.collisions,
    )
}

impl Prover {
    /// Decides whether the two sides are equal.
    pub fn compare(&self, comparison: &Comparison, before: &Side<'_>, after: &Side<'_>) -> Result<Report, Error> {
        self.compare_explaining(comparison, [before, after], self.explain)
    }

    /// A copy for which the time of one comparison starts now, however many questions it is asked.
    #[must_use]
    pub fn starting_now(&self) -> Prover {
        Prover { deadline: Some(self.end(Instant::now())), ..self.clone() }
    }

    /// When the time for a comparison that starts then is up.
    pub fn end(&self, start: Instant) -> Instant {
        let own = start + self.timeout.min(LONGEST);
        self.deadline.map_or(own, |deadline| deadline.min(own))
    }

    /// Like [`Prover::compare`], whatever [`Prover::explain`] says.
    pub fn compare_explaining(
        &self,
        comparison: &Comparison,
        sides: [&Side<'_>; 2],
        explain: bool,
    ) -> Result<Report, Error> {
        let (start, programs) = (Instant::now(), sides.map(|side| side.program));
        let (deadline, is_same) = (self.end(start), surroundings::are_same(comparison, sides));
        let obstacle = || programs.into_iter().find_map(surroundings::obstacle).filter(|_| !is_same);
        let report = if let Some(side) = programs.iter().position(|program| program.statements().is_empty()) {
            return Err(Error::Empty(["the first side", "the second side"][side].into()));
        } else if let Some(why) = surroundings::difference(comparison, programs).or_else(obstacle) {
            Report::unknown(why)
        } else if is_same {
            self.same(comparison, sides, deadline)?
        } else if let Some((comparison, linked)) = surroundings::link(comparison, programs) {
            let [before, after] = [0, 1].map(|side| Side { program: &linked[side], ..sides[side].clone() });
            let report = self.examine(&comparison, [&before, &after], deadline, explain)?;
            match (&report.verdict, surroundings::unshared_symbol(programs)) {
                (Verdict::Refuted(_), Some(symbol)) => {
                    Report::unknown(format!("the sides differ in a way that may rest on what `{symbol}` holds"))
                }
                _ => report,
            }
        } else {
            self.examine(comparison, sides, deadline, explain)?
        };
        let holds = matches!(report.verdict, Verdict::Proved(_) | Verdict::Permitted(..));
        let shortage = surroundings::hidden_shortage(comparison.target, programs).filter(|_| holds);
        let report = timing::review(comparison, sides, shortage.map_or(report, Report::unknown));
        Ok(Report { time: start.elapsed(), ..report })
    }

    /// The same code from the same state does the same, with or without loops, calls and instructions that have no
    /// definition. Only the assumptions are left to check.
    fn same(&self, comparison: &Comparison, sides: [&Side<'_>; 2], deadline: Instant) -> Result<Report, Error> {
        let assumptions: Vec<Value> = comparison.assumptions.iter().map(|&(_, value)| value).collect();
        let goal = || Goal {
            graph: comparison.graph.clone(),
            assumptions: assumptions.clone(),
            outputs: Vec::new(),
            collisions: Collisions::AnyOrder,
        };
        match (!assumptions.is_empty()).then(|| self.climb(&goal(), deadline).0) {
            Some(Outcome::Vacuous) => return Err(contradiction(comparison)),
            Some(Outcome::Unknown(why)) => return Ok(Report::unknown(why)),
            _ => {}
        }
        let reliance =
            Reliance { assumptions: surroundings::assumptions(sides[0].program).collect(), ..Reliance::default() };
        let mut report = Report::new(Verdict::Proved(reliance), Some(Rung::Identical));
        if self.keep_scripts {
            let script =
                Question::new(comparison, sides, Schedule::FIRST, deadline).ok().and_then(|question| question.script());
            report.scripts.extend(script.map(|text| ("question".to_owned(), text)));
        }
        Ok(report)
    }

    fn examine(
        &self,
        comparison: &Comparison,
        sides: [&Side<'_>; 2],
        deadline: Instant,
        explain: bool,
    ) -> Result<Report, Error> {
        let (mut report, findings) = self.decide(comparison, sides, deadline)?;
        if let (Verdict::Refuted(refutation), Some(findings), true) = (&mut report.verdict, findings, explain) {
            let decide = |comparison: &Comparison, deadline| self.decide(comparison, sides, deadline).ok();
            explain::explain(&decide, comparison, sides, deadline, refutation, findings);
        }
        Ok(report)
    }

    /// The solver's name and version.
    pub fn solver_name(&self) -> &str {
        self.solver_name.get_or_init(|| self.solver.describe())
    }

    fn means(&self) -> Means<'_> {
        Means { solver: &self.solver, memory: self.memory, rungs: &self.rungs, keep_scripts: self.keep_scripts }
    }

    pub(crate) fn merged(&self, goal: &Goal, deadline: Instant) -> Goal {
        merged(self.means(), goal, deadline)
    }

    pub(crate) fn climb(&self, goal: &Goal, deadline: Instant) -> (Outcome, Record) {
        let (shape, proved) = (shape(goal), || self.proved.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(record) = proved().get(&shape) {
            return (Outcome::Proved, record.clone());
        }
        let (outcome, record) = climb(self.means(), goal, deadline);
        if matches!(outcome, Outcome::Proved) {
            proved().insert(shape, record.clone());
        }
        (outcome, record)
    }

    fn decide(
        &self,
        comparison: &Comparison,
        sides: [&Side<'_>; 2],
        deadline: Instant,
    ) -> Result<(Report, Option<Findings>), Error> {
        if !comparison.source_has_no_races || comparison.equality.no_races {
            return self.unroll(comparison, sides, deadline, &mut |_| None);
        }
        // That the source has no races says nothing about its machine code, which may have gained one.
        let (mut hopeful, mut doubt) = (comparison.clone(), None);
        hopeful.equality.no_races = true;
        let first = self.unroll(&hopeful, sides, deadline, &mut |question| {
            doubt = match footprint::talks_through_lds(question) {
                true => Some("its lanes may talk through LDS"),
                false => footprint::races(question)
                    .filter(|goal| !self.holds(&question.invariants.apply(goal.clone()), deadline))
                    .map(|_| "they were not shown to write the same bytes in each lane"),
            };
            doubt.map(str::to_owned)
        })?;
        let Some(doubt) = doubt else { return Ok(first) };
        Ok(match self.unroll(comparison, sides, deadline, &mut |_| None)? {
            proved @ (Report { verdict: Verdict::Proved(_), .. }, _) => proved,
            _ => (
                Report::unknown(format!(
                    "the sides are equal if no lane touches memory that another writes, but {doubt}; --no-races assumes that"
                )),
                None,
            ),
        })
    }

    pub(crate) fn holds(&self, goal: &Goal, deadline: Instant) -> bool {
        matches!(self.climb(goal, deadline).0, Outcome::Proved)
    }

    /// On how many of a few inputs and outputs the sides differ. That serves to choose among the behaviours of a source.
    pub fn disagreement(&self, comparison: &Comparison, sides: [&Side<'_>; 2]) -> Option<usize> {
        let linked = surroundings::link(comparison, sides.map(|side| side.program));
        let (comparison, programs) =
            linked.as_ref().map_or((comparison, sides.map(|it| it.program)), |it| (&it.0, it.1.each_ref()));
        let [before, after] = [0, 1].map(|side| Side { program: programs[side], ..sides[side].clone() });
        let question = Question::new(comparison, [&before, &after], Schedule::FIRST, self.end(Instant::now())).ok()?;
        let (goal, mut search) = (&question.goal, Search::new(&question.goal));
        let count = |_| {
            let values = search.next().map(|sample| search.plan.evaluate(&goal.graph, &sample))?;
            let places = goal.outputs.iter().flat_map(|it| (0..goal.graph.wave().lanes()).map(move |lane| (it, lane)));
            let differs = |&(it, lane): &(&Output, u32)| {
                values.get(it.enable, lane) == 1 && values.get(it.bits[0], lane) != values.get(it.bits[1], lane)
            };
            Some(places.filter(differs).count())
        };
        Some((0..INPUTS).filter_map(count).sum())
    }

    pub(crate) fn answer(
        &self,
        question: &Question<'_>,
        deadline: Instant,
    ) -> Result<(Report, Option<Findings>), Error> {
        let permissions = &question.comparison.permissions;
        let attempt = |goal: Goal, deadline| {
            let mut all = Record::default();
            for mut goal in question.invariants.cases(goal) {
                if !permissions.is_empty() {
                    goal.permit(permissions);
                }
                let (outcome, record) = self.climb(&goal, deadline);
                all.add(record);
                if !matches!(outcome, Outcome::Proved) {
                    return (outcome, all);
                }
            }
            (Outcome::Proved, all)
        };
        let brief = deadline.min(Instant::now() + self.timeout.min(LONGEST) / 4);
        let paired = question.with_paired_stores().map(|goal| attempt(goal, brief));
        let paired = paired.filter(|(outcome, _)| matches!(outcome, Outcome::Proved));
        let (outcome, mut record) = paired.unwrap_or_else(|| attempt(question.goal.clone(), deadline));
        let mut findings = None;
        let reliance = || reliance::gather(question, &record, record.used_solver.then(|| self.solver_name()));
        let verdict = match outcome {
            Outcome::Vacuous => return Err(contradiction(question.comparison)),
            Outcome::Proved if permissions.is_empty() => Verdict::Proved(reliance()),
            Outcome::Proved => Verdict::Permitted(permissions.clone(), reliance()),
            Outcome::Refuted(_) if !question.runs[1].cuts.is_empty() => {
                Verdict::Unknown("what is known of their variables does not make the results equal".into())
            }
            // Only contraction has a normal form that every allowed result shares.
            Outcome::Refuted(_) if permissions.iter().any(|&permission| permission != Permission::Contract) => {
                Verdict::Unknown(
                    "the sides are not the same up to the permissions, as far as those are modelled".into(),
                )
            }
            Outcome::Refuted(difference) => {
                let difference = Search::new(&question.goal).try_sample(difference.sample);
                let place = difference.as_ref().map(|it| question.goal.outputs[it.output].place);
                let place = match place {
                    Some(Place::Register([reg, _])) => question.comparison.name(reg),
                    Some(Place::Memory(access, _)) => format!("{} memory", access.space.name()),
                    Some(Place::Event(it)) => {
                        format!("barrier, export, call or inline assembly number {}", it.position + 1)
                    }
                    Some(Place::Exit | Place::Claim) | None => "how they end".into(),
                };
                match difference.and_then(|difference| counterexample(question, &difference)) {
                    Some((counterexample, found)) => {
                        findings = Some(found);
                        Verdict::Refuted(Box::new(Refutation {
                            counterexample,
                            holds_with: Vec::new(),
                            modes: Vec::new(),
                        }))
                    }
                    None if question.comparison.stated.is_some()
                        || question.sides.iter().any(|it| it.program.hands_over()) =>
                    {
                        Verdict::Unknown(format!("the sides differ in {place} on an input that cannot be replayed"))
                    }
                    None => Verdict::Unknown("an input that seemed to differ does not do so on the interpreter".into()),
                }
            }
            Outcome::Unknown(why) => Verdict::Unknown(why),
        };
        if self.keep_scripts && question.runs[1].cuts.is_empty() {
            record.scripts.splice(0..0, question.script().map(|text| ("question".to_owned(), text)));
        }
        let rung = record.rung.filter(|_| !matches!(verdict, Verdict::Unknown(_)));
        Ok((Report { verdict, rung, time: Duration::ZERO, scripts: record.scripts, is_partial: false }, findings))
    }
}
