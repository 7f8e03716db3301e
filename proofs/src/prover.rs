//! From two sequences to a verdict: run both, state the goal, climb the ladder, and report.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use waveproof_semantics::ir::{Graph, Op, Reg, Type, Value};
use waveproof_semantics::lift::{State, Symbolic};
use waveproof_smt::{Arithmetic, Collisions, Encoding, Lanes, Limits, Query, Script, Solver};

use crate::goal::Goal;
use crate::ladder::{Outcome, Record, climb};
use crate::outputs::{Output, Place, live_registers, outputs};
use crate::program::Exit;
use crate::report::{Refutation, Report, Rung, Verdict};
use crate::run::{Run, Runner};
use crate::witness::{Findings, Search, counterexample};
use crate::{Comparison, Error, LiveBits, Permission, Side, explain, reliance};

/// How often a loop on an unknown condition is unrolled, in successive tries. The last covers a loop over the lanes.
const UNROLLINGS: [usize; 3] = [4, 16, 65];
/// Keeps deadlines within what clocks can represent.
const LONGEST: Duration = Duration::from_secs(1 << 28);

/// A goal's nodes and roots, numbered in order.
type Shape = (Vec<(Op, Type, Vec<usize>)>, Vec<usize>, usize, u32, Collisions);

/// Decides comparisons. Threads can share one, and it remembers the goals that it has proved.
#[derive(Debug)]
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
    proved: Mutex<HashMap<Shape, Record>>,
    solver_name: OnceLock<String>,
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
            proved: Mutex::default(),
            solver_name: OnceLock::new(),
        }
    }
}

/// Both sides, run.
pub(crate) struct Question<'a> {
    pub(crate) comparison: &'a Comparison,
    pub(crate) sides: [&'a Side<'a>; 2],
    pub(crate) entries: [State; 2],
    pub(crate) runs: [Run; 2],
    pub(crate) epochs: Vec<Value>,
    pub(crate) live: Vec<LiveBits>,
    pub(crate) goal: Goal,
    usual_inputs: [(Reg, Value); 3],
}

impl<'a> Question<'a> {
    /// `Err` says why a side has no meaning.
    pub(crate) fn new(comparison: &'a Comparison, sides: [&'a Side<'a>; 2], unroll: usize) -> Result<Self, String> {
        let mut copy = comparison.clone();
        let (common, mut graph, mut epochs) = (copy.initial_state(), copy.graph, Vec::new());
        let usual_inputs = [Reg::EXEC_LO, Reg::EXEC_HI, Reg::Mode].map(|reg| (reg, graph.input(reg)));
        let entries = sides.map(|side| {
            let mut state = common.clone();
            side.entry.iter().for_each(|(reg, value)| state.set(reg, value));
            state
        });
        let fixed = comparison.fixed_memory.as_ref();
        let mut starts = entries.clone().map(|state| Run::start(&mut graph, state));
        if std::ptr::eq(sides[0].semantics, sides[1].semantics) && entries[0] == entries[1] {
            // The same instructions from the same state have the same set of outcomes. If the rest agrees after each
            // of them, the sides have the same set of behaviours, so a common start may share its unspecified values.
            let pairs = sides[0].program.statements().iter().zip(sides[1].program.statements());
            let count = pairs
                .take_while(|(a, b)| {
                    (a.instruction, &a.symbolic, &a.relocation) == (b.instruction, &b.symbolic, &b.relocation)
                })
                .count();
            let aligned =
                (1..=count).take_while(|&index| sides[0].program.offset(index) == sides[1].program.offset(index));
            let count = aligned.count();
            Runner { g: &mut graph, side: sides[0], epochs: &mut epochs, fixed, unroll }
                .run_prefix(&mut starts[0], count)?;
            starts[1] = starts[0].clone();
        }
        let mut finish = |side: usize| {
            Runner { g: &mut graph, side: sides[side], epochs: &mut epochs, fixed, unroll }.finish(starts[side].clone())
        };
        let runs = [finish(0)?, finish(1)?];
        let preset = sides.iter().flat_map(|side| side.entry.iter().map(|(reg, _)| reg));
        let live = live_registers(comparison, &runs.iter().flat_map(Run::written).chain(preset).collect());
        let outputs = outputs(&mut graph, comparison, &runs, &live);
        let collisions = if comparison.equality.no_races { Collisions::Absent } else { Collisions::AnyOrder };
        let assumptions = comparison.assumptions.iter().map(|&(_, value)| value).collect();
        let goal = Goal { graph, assumptions, outputs, collisions };
        let question = Question { comparison, sides, entries, runs, epochs, live, goal, usual_inputs };
        if question.depends_on_sizes() {
            return Err(
                "a result depends on the PC, and the length of an instruction with a symbolic constant is not known"
                    .into(),
            );
        }
        Ok(question)
    }

    /// EXEC's halves or MODE on entry.
    pub(crate) fn input(&self, reg: Reg) -> Value {
        self.usual_inputs.iter().find(|(other, _)| *other == reg).unwrap_or(&self.usual_inputs[0]).1
    }

    /// Everything that is compared, whether or not the sides have the same node for it.
    pub(crate) fn results(&self) -> (Graph, Vec<Value>) {
        let mut graph = self.goal.graph.clone();
        let mut roots = self.goal.roots();
        for (side, run) in self.runs.iter().enumerate() {
            roots.extend(self.live.iter().map(|live| run.result(&mut graph, [live.reg, live.after][side])));
            roots.extend(run.stores.iter().chain(run.exits.values()));
        }
        (graph, roots)
    }

    fn depends_on_sizes(&self) -> bool {
        let mut parts =
            self.sides.iter().flat_map(|side| side.program.statements()).flat_map(|statement| &statement.symbolic);
        parts.any(|part| matches!(part, Symbolic::Constant(..))) && {
            let (graph, roots) = self.results();
            graph.reachable(roots).iter().any(|&value| graph.node(value).op == Op::Input(Reg::Pc))
        }
    }

    /// Whether the live-outs miss everything that either side does.
    fn compares_nothing(&self) -> bool {
        let written: BTreeSet<Reg> = self.runs.iter().flat_map(Run::written).collect();
        let quiet = |run: &Run| {
            run.stores.is_empty() && run.events.is_empty() && run.exits.keys().all(|exit| *exit == Exit::FallsThrough)
        };
        let restricted = !self.comparison.others_live || !self.comparison.dead.is_empty() && !written.is_empty();
        let is_written = |live: &LiveBits| written.contains(&live.reg) || written.contains(&live.after);
        restricted && self.goal.outputs.is_empty() && self.runs.iter().all(quiet) && !self.live.iter().any(is_written)
    }

    /// The goal that no loop goes on beyond its unrolling, if one might.
    fn coverage(&self) -> Option<Goal> {
        let mut goal = self.goal.clone();
        let unfinished = goal.graph.or(self.runs[0].unfinished, self.runs[1].unfinished);
        let bits = [unfinished, goal.graph.truth(false)];
        goal.outputs = vec![Output { place: Place::Exit, whole: bits, bits, enable: goal.graph.truth(true) }];
        (bits[0] != bits[1]).then_some(goal)
    }

    /// The whole question as one exact script, which is `unsat` if the sides are equal.
    fn script(&self) -> Option<String> {
        let mut goal = self.goal.clone();
        let mut differs = goal.graph.truth(false);
        for output in &goal.outputs {
            let same = goal.graph.eq(output.bits[0], output.bits[1]);
            let other = goal.graph.not(same);
            let here = goal.graph.and(output.enable, other);
            differs = goal.graph.or(differs, here);
        }
        let query = Query { graph: &goal.graph, everywhere: &goal.assumptions, somewhere: &[differs] };
        let script = |lanes| {
            Script::new(query, Encoding { lanes, arithmetic: Arithmetic::Exact, collisions: goal.collisions }).ok()
        };
        script(Lanes::Few)
            .filter(|script| !script.loosens_lanes())
            .or_else(|| script(Lanes::All))
            .map(|script| script.text().to_owned())
    }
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

    pub(crate) fn compare_explaining(
        &self,
        comparison: &Comparison,
        sides: [&Side<'_>; 2],
        explain: bool,
    ) -> Result<Report, Error> {
        let start = Instant::now();
        let own = start + self.timeout.min(LONGEST);
        let deadline = self.deadline.map_or(own, |deadline| deadline.min(own));
        let (mut report, findings) = self.decide(comparison, sides, deadline)?;
        if let (Verdict::Refuted(refutation), Some(findings), true) = (&mut report.verdict, findings, explain) {
            explain::explain(self, comparison, sides, deadline, refutation, findings);
        }
        Ok(Report { time: start.elapsed(), ..report })
    }

    /// The solver's name and version.
    pub(crate) fn solver_name(&self) -> &str {
        self.solver_name.get_or_init(|| self.solver.describe())
    }

    fn climb(&self, goal: &Goal, deadline: Instant) -> (Outcome, Record) {
        let (shape, proved) = (shape(goal), || self.proved.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(record) = proved().get(&shape) {
            return (Outcome::Proved, record.clone());
        }
        let (outcome, record) = climb(self, goal, deadline);
        if matches!(outcome, Outcome::Proved) {
            proved().insert(shape, record.clone());
        }
        (outcome, record)
    }

    pub(crate) fn decide(
        &self,
        comparison: &Comparison,
        sides: [&Side<'_>; 2],
        deadline: Instant,
    ) -> Result<(Report, Option<Findings>), Error> {
        if let Some(side) = sides.iter().position(|side| side.program.statements().is_empty()) {
            return Err(Error::Empty(["the first side", "the second side"][side].into()));
        }
        for unroll in UNROLLINGS {
            let question = match Question::new(comparison, sides, unroll) {
                Ok(question) => question,
                Err(why) => return Ok((Report::unknown(why), None)),
            };
            let coverage = question.coverage();
            if coverage.is_none() && !comparison.allow_no_effect && question.compares_nothing() {
                return Err(Error::NothingToCompare);
            }
            let covered = coverage.is_none_or(|goal| matches!(self.climb(&goal, deadline).0, Outcome::Proved));
            // A difference within the unrolled part is real, so it is worth a short look.
            let until = if covered { deadline } else { deadline.min(Instant::now() + Duration::from_secs(1)) };
            let (report, findings) = self.answer(&question, until)?;
            if covered || findings.is_some() {
                return Ok((report, findings));
            } else if Instant::now() >= deadline {
                let why =
                    format!("the time limit was reached, and a loop was not shown to end within {unroll} iterations");
                return Ok((Report::unknown(why), None));
            }
        }
        Ok((
            Report::unknown(format!(
                "a loop was not shown to end within {} iterations",
                UNROLLINGS[UNROLLINGS.len() - 1]
            )),
            None,
        ))
    }

    fn answer(&self, question: &Question<'_>, deadline: Instant) -> Result<(Report, Option<Findings>), Error> {
        let permissions = &question.comparison.permissions;
        let mut goal = question.goal.clone();
        if !permissions.is_empty() {
            goal.permit(permissions);
        }
        let (outcome, mut record) = self.climb(&goal, deadline);
        let mut findings = None;
        let verdict = match outcome {
            Outcome::Vacuous => {
                let texts: Vec<&str> = question.comparison.assumptions.iter().map(|(text, _)| text.as_str()).collect();
                return Err(Error::Contradiction(texts.join("; ")));
            }
            Outcome::Proved if permissions.is_empty() => Verdict::Proved(reliance::gather(self, question, &record)),
            Outcome::Proved => Verdict::Permitted(permissions.clone(), reliance::gather(self, question, &record)),
            // Only contraction has a normal form that every allowed result shares.
            Outcome::Refuted(_) if permissions.iter().any(|&permission| permission != Permission::Contract) => {
                Verdict::Unknown(
                    "the sides are not the same up to the permissions, as far as those are modelled".into(),
                )
            }
            Outcome::Refuted(difference) => {
                let difference = Search::new(&question.goal).try_sample(difference.sample);
                match difference.and_then(|difference| counterexample(question, &difference)) {
                    Some((counterexample, found)) => {
                        findings = Some(found);
                        Verdict::Refuted(Box::new(Refutation {
                            counterexample,
                            holds_with: Vec::new(),
                            modes: Vec::new(),
                        }))
                    }
                    None => Verdict::Unknown("an input that seemed to differ does not do so on the interpreter".into()),
                }
            }
            Outcome::Unknown(why) => Verdict::Unknown(why),
        };
        if self.keep_scripts {
            record.scripts.splice(0..0, question.script().map(|text| ("question".to_owned(), text)));
        }
        let rung = record.rung.filter(|_| !matches!(verdict, Verdict::Unknown(_)));
        Ok((Report { verdict, rung, time: Duration::ZERO, scripts: record.scripts }, findings))
    }
}
