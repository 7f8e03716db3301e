//! Proves by induction that two sides go round their loops together.
//!
//! ```text
//!  paired loops ── trace: try inputs ──► guess: relations that all rounds kept ──► drop those that are not inductive
//! ```
//!
//! Both sides have run one round of each loop from variables. A relation says what one of those variables is in terms
//! of others, so it is put in the variable's place rather than assumed. Guessing needs no care, since nothing is used
//! that has not been proved on entry and after a round.

mod guess;
mod relations;
mod trace;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use waveproof_semantics::ir::{Graph, Op, Space, Type, Value};

use self::relations::{Cell, Guesses};
use crate::goal::Goal;
use crate::ladder::Outcome;
use crate::outputs::{Output, outputs};
use crate::prover::share;
use crate::question::Question;
use crate::run::Cut;
use crate::schedule::MISFIT;
use crate::typing::alike;
use crate::{Equality, Prover};

/// The time for a relation before the others have their turn.
const FIRST_TRY: Duration = Duration::from_millis(200);
/// How often guesses that have failed may come back.
const REVIVALS: usize = 4;

/// A loop of each side.
struct Pair<'a> {
    cuts: [&'a Cut; 2],
    /// How many rounds have been done, as a `b64`.
    round: Value,
    /// What must hold to be on entry, and at the end of a round: the loops that came before have ended.
    settled: [Value; 2],
    /// For each variable, one that says in which lanes of a traced round it has a value that counts.
    counted: BTreeMap<Value, Value>,
    /// The spaces that the loops change.
    spaces: Vec<Space>,
}

/// What is known of the variables of all loops.
#[derive(Clone, Default)]
pub(crate) struct Invariants {
    /// What stands in the place of each. No value has one of those variables in it.
    pub(crate) definitions: Vec<(Value, Value)>,
    /// What else holds in every lane, each with the number of its loop.
    pub(crate) facts: Vec<(usize, Value)>,
    /// The lanes that are in the last round of the last loop, unless that is all of them.
    running: Option<Value>,
}

impl Invariants {
    /// A goal for the states that the loops can be in.
    pub(crate) fn apply(&self, mut goal: Goal) -> Goal {
        if !self.definitions.is_empty() {
            let (roots, count) = (goal.roots(), goal.assumptions.len());
            let mut all = goal.graph.substitute(&[&goal.assumptions[..], &roots].concat(), &self.definitions);
            goal.set_roots(&all.split_off(count));
            goal.assumptions = all;
            goal.outputs.retain(|it| it.bits[0] != it.bits[1] && goal.graph.as_const(it.enable) != Some(0));
        }
        goal
    }

    /// Likewise, with the lanes of the last round apart from the others. In either, most choices between values fold.
    pub(crate) fn cases(&self, goal: Goal) -> Vec<Goal> {
        let Some(running) = self.running else { return vec![self.apply(goal)] };
        let case = |is_running: bool| {
            let mut case = goal.clone();
            let lanes = if is_running { running } else { case.graph.not(running) };
            case.outputs.iter_mut().for_each(|output| output.enable = case.graph.and(output.enable, lanes));
            self.apply(case)
        };
        [true, false].map(case).into()
    }
}

/// A point at which the invariants of a loop must hold: its number, and 0 for the entry or 1 for the end of a round.
type Stage = (usize, usize);

struct Induction<'a> {
    prover: &'a Prover,
    question: &'a Question<'a>,
    g: Graph,
    pairs: Vec<Pair<'a>>,
    /// What stands in the place of each variable for a memory.
    memories: Vec<(Value, Value)>,
    /// For each assumption, how many loops must have been entered for it to apply.
    assumptions: Vec<(usize, Value)>,
    guesses: Vec<Guesses>,
    deadline: Instant,
}

/// The invariants, with the graph that holds them, or why there are none under which the loops go together.
pub(crate) fn invariants(
    prover: &Prover,
    question: &Question<'_>,
    deadline: Instant,
) -> Result<(Graph, Invariants), String> {
    let (mut g, mut memories) = (question.goal.graph.clone(), Vec::new());
    let [first, second] = question.runs.each_ref().map(|run| &run.cuts);
    if first.iter().map(|cut| cut.inner).ne(second.iter().map(|cut| cut.inner)) {
        return Err(format!(
            "{MISFIT}: the first side has {} and the second {}, or they nest otherwise",
            first.len(),
            second.len()
        ));
    }
    let pairs = first.iter().zip(second).map(|(first, second)| Pair::new(&mut g, [first, second], &mut memories));
    let pairs = pairs.collect::<Result<Vec<_>, _>>()?;
    let mut owners = BTreeMap::new();
    for (number, cut) in first.iter().enumerate().chain(second.iter().enumerate()) {
        let heads = cut.carried.iter().map(|it| it.head).chain(cut.memory.iter().map(|it| it.head));
        owners.extend(heads.map(|head| (head, number + 1)));
    }
    let entered = |&value: &Value| g.reachable([value]).iter().filter_map(|it| owners.get(it)).copied().max();
    let assumptions = question.goal.assumptions.iter().map(|it| (entered(it).unwrap_or(0), *it)).collect();
    let mut induction = Induction { prover, question, g, pairs, memories, assumptions, guesses: Vec::new(), deadline };
    let found = induction.search()?;
    Ok((induction.g, found))
}

impl<'a> Pair<'a> {
    fn new(g: &mut Graph, cuts: [&'a Cut; 2], memories: &mut Vec<(Value, Value)>) -> Result<Pair<'a>, String> {
        let mut spaces = Vec::new();
        for space in Space::ALL {
            let both = cuts.map(|cut| cut.memory.iter().find(|it| it.space == space));
            match both {
                _ if both.iter().flatten().all(|it| !it.is_changed) => {
                    for it in both.into_iter().flatten() {
                        memories.push((it.head, g.substitute(&[it.before], memories)[0]));
                    }
                }
                [Some(first), Some(second)] if first.is_changed && second.is_changed => {
                    memories.push((first.head, second.head));
                    spaces.push(space);
                }
                _ => return Err(format!("only one side's loop writes to {} memory", space.name())),
            }
        }
        let settled = [0, 1].map(|stage| {
            let open = g.or(cuts[0].stages[stage].unfinished, cuts[1].stages[stage].unfinished);
            g.not(open)
        });
        let counted = cuts.iter().flat_map(|cut| &cut.carried).map(|it| (it.head, g.var(Type::BOOL, true))).collect();
        Ok(Pair { cuts, counted, round: g.var(Type::B64, false), settled, spaces })
    }

    /// Whether each side gets to a stage.
    fn arrives(&self, stage: usize) -> [Value; 2] {
        self.cuts.map(|cut| [cut.reached, cut.repeats][stage])
    }
}

impl Induction<'_> {
    fn search(&mut self) -> Result<Invariants, String> {
        let assumptions = self.assumptions.iter().filter(|it| it.0 == 0).map(|it| it.1).collect();
        let goal = Goal { graph: self.g.clone(), assumptions, outputs: Vec::new(), ..self.question.goal.clone() };
        let rows = trace::rows(goal, &self.pairs)?;
        let (needed, traced) = (self.needed(), self.pairs.iter().zip(&rows));
        self.guesses = traced.map(|(pair, rows)| Guesses::new(&mut self.g, pair, rows, &needed)).collect();
        let stages = Vec::from_iter((0..self.pairs.len()).flat_map(|number| [(number, 0), (number, 1)]));
        let (mut dropped, mut revivals) = (None, 0);
        // Testing drops most wrong guesses at little cost, and each drop changes every goal.
        'again: loop {
            let invariants = self.invariants();
            for (only_tests, &stage) in [true, false].into_iter().flat_map(|it| stages.iter().map(move |at| (it, at))) {
                if Instant::now() >= self.deadline {
                    return Err("its share of the time ran out".into());
                }
                let is_first_proof = !only_tests && stage == (0, 0) && revivals < REVIVALS;
                if is_first_proof && self.guesses.iter_mut().fold(false, |any, it| it.revive() | any) {
                    (dropped, revivals) = (None, revivals + 1);
                    continue 'again;
                }
                let failed = self.failures(&invariants, stage, only_tests);
                for &cell in &failed {
                    dropped = self.guesses[stage.0].drop(cell, self.question).or(dropped);
                }
                if !failed.is_empty() {
                    self.guesses[stage.0].after_drops(&failed);
                    continue 'again;
                }
            }
            let lost = dropped.map(|name| format!(", as no relation was found for {name}")).unwrap_or_default();
            return match stages.iter().find_map(|&stage| self.parting(&invariants, stage)) {
                Some(why) => Err(why + &lost),
                None => Ok(invariants),
            };
        }
    }

    /// All that the question depends on, in this round or through a variable in the next.
    fn needed(&self) -> BTreeSet<Value> {
        let (goal, cuts) = (&self.question.goal, Vec::from_iter(self.pairs.iter().flat_map(|pair| pair.cuts)));
        let touches = self.question.runs.iter().flat_map(|run| &run.touches);
        let mut roots = [goal.roots(), goal.assumptions.clone()].concat();
        roots.extend(touches.flat_map(|it| [it.address, it.enable].into_iter().chain(it.write)));
        roots.extend(
            cuts.iter().flat_map(|cut| [cut.reached, cut.repeats].into_iter().chain(cut.exec.into_iter().flatten())),
        );
        roots.extend(self.question.runs.iter().flat_map(|run| run.events.values()));
        loop {
            let needed = BTreeSet::from_iter(self.g.reachable(roots.iter().copied()));
            let carried = cuts.iter().flat_map(|cut| &cut.carried).filter(|it| needed.contains(&it.head));
            let more = Vec::from_iter(carried.flat_map(|it| it.values).filter(|it| !needed.contains(it)));
            if more.is_empty() {
                return needed;
            }
            roots.extend(more);
        }
    }

    /// What the guesses that are left say.
    fn invariants(&mut self) -> Invariants {
        let (mut definitions, mut facts, g) = (self.memories.clone(), Vec::new(), &mut self.g);
        for (number, (pair, guesses)) in self.pairs.iter().zip(&self.guesses).enumerate() {
            // A count that fits in 32 bits is then plainly the same number as a narrow counter.
            let (fits, low) = (g.with(Op::Ult, pair.round, 1 << 32), g.extract(pair.round, 0, 32));
            if guesses.facts().any(|fact| fact == fits) {
                definitions.push((pair.round, g.zext(low, 64)));
            }
            for (head, value) in guesses.definitions(g) {
                definitions.push((head, g.substitute(&[value], &definitions)[0]));
            }
            let ([first, second], unsettled) = (pair.arrives(0), g.not(pair.settled[0]));
            let (together, skipped) = (g.eq(first, second), g.not(second));
            facts.push((number, g.or(unsettled, together)));
            let idle = g.or(unsettled, skipped);
            facts.extend(guesses.facts().map(|fact| (number, g.or(idle, fact))));
        }
        // What was in memory before a loop may come from the variables of an earlier one.
        let others = definitions.split_off(self.memories.len());
        definitions.iter_mut().for_each(|(_, value)| *value = g.substitute(&[*value], &others)[0]);
        let values = g.substitute(&Vec::from_iter(others.iter().map(|it| it.1)), &others);
        definitions.extend(others.iter().map(|it| it.0).zip(values));
        let outermost = std::iter::successors(Some(0), |at| Some(at + 1 + self.pairs.get(*at)?.cuts[0].inner));
        let last = outermost.filter_map(|at| self.pairs.get(at)?.cuts[1].exec).last();
        let running = last.filter(|[entered, running]| entered != running).map(|[_, running]| g.lane_bit(running));
        Invariants { definitions, facts, running }
    }

    /// A goal at a stage. It may assume only what is about the loops that have been entered by then.
    fn goal(&self, invariants: &Invariants, (number, stage): Stage, outputs: Vec<Output>) -> Goal {
        let entered = number + stage * (1 + self.pairs[number].cuts[0].inner);
        let own = self.assumptions.iter().filter(|it| it.0 <= entered);
        let assumptions = own.chain(invariants.facts.iter().filter(|it| it.0 < entered)).map(|it| it.1).collect();
        invariants.apply(Goal {
            graph: self.g.clone(),
            assumptions,
            outputs,
            collisions: self.question.goal.collisions,
        })
    }

    /// That a cell holds at a stage.
    fn claim(&mut self, (number, stage): Stage, cell: Cell) -> Output {
        let (g, pair) = (&mut self.g, &self.pairs[number]);
        let (bits, mut enable, free_nan) = self.guesses[number].claim(g, cell, stage);
        for condition in pair.arrives(stage).into_iter().chain([pair.settled[stage]]) {
            enable = g.and(enable, condition);
        }
        if let Some((format, is_free)) = free_nan {
            let nans = alike(g, Equality { any_nan: true, ..Equality::default() }, format, 0, bits);
            let excused = g.and(nans, is_free);
            let counts = g.not(excused);
            enable = g.and(enable, counts);
        }
        Output::claim(bits, enable)
    }

    /// The cells that are not proved at a stage, or else those that a test shows to fail.
    fn failures(&mut self, invariants: &Invariants, stage: Stage, only_tests: bool) -> Vec<Cell> {
        let (prover, cells) = (self.prover, self.guesses[stage.0].cells());
        let claims = Vec::from_iter(cells.iter().map(|&cell| self.claim(stage, cell)));
        // A claim keeps its place in `whole`, which no invariant changes.
        let marks = Vec::from_iter((0..claims.len()).map(|position| self.g.int(32, position as u128)));
        let claims = claims.into_iter().zip(&marks).map(|(claim, &mark)| Output { whole: [mark; 2], ..claim });
        let mut goal = self.goal(invariants, stage, claims.collect());
        if !only_tests && goal.has(|op| matches!(op, Op::Atomic(_))) {
            goal = prover.merged(&goal, share(self.deadline, 2));
        }
        let cell = |output: &Output| cells[goal.graph.as_const(output.whole[0]).unwrap_or(0) as usize];
        if only_tests || goal.outputs.is_empty() {
            return trace::refuted(&goal).into_iter().map(|position| cell(&goal.outputs[position])).collect();
        }
        // Each is proved alone, so that its proof is remembered when a guess that it does not rest on changes.
        let alone = |output: &Output| {
            let output = Output { whole: output.bits, ..*output };
            Goal { outputs: vec![output], ..goal.clone() }
        };
        let (mut failed, mut hard) = (Vec::new(), Vec::new());
        for output in &goal.outputs {
            match prover.climb(&alone(output), self.deadline.min(Instant::now() + FIRST_TRY)).0 {
                Outcome::Proved => {}
                Outcome::Refuted(_) => failed.push(cell(output)),
                Outcome::Vacuous | Outcome::Unknown(_) => hard.push(output),
            }
        }
        if !failed.is_empty() {
            return failed;
        }
        let (essential, others): (Vec<&Output>, Vec<&Output>) =
            hard.into_iter().partition(|it| self.guesses[stage.0].is_essential(cell(it)));
        let is_open = |output: &Output, parts| !prover.holds(&alone(output), share(self.deadline, parts));
        failed.extend(others.into_iter().filter(|it| is_open(it, 16)).map(cell));
        if failed.is_empty() {
            failed.extend(essential.into_iter().find(|it| is_open(it, 2)).map(cell));
        }
        failed
    }

    /// Why the sides may not get to a stage together, with the same memory and after the same events.
    fn parting(&mut self, invariants: &Invariants, at @ (number, stage): Stage) -> Option<String> {
        let (pair, mut comparison) = (&self.pairs[number], self.question.comparison.clone());
        let (bits, enable) = (pair.arrives(stage), pair.settled[stage]);
        let together = vec![Output::claim(bits, enable)];
        let mut runs = pair.cuts.map(|cut| cut.stages[stage].clone());
        runs.iter_mut().for_each(|run| run.keep_stores(&self.g, &pair.spaces));
        // From here on both sides have one memory, so it must be the very same. Only a source may choose its NaNs.
        (comparison.dead_memory, comparison.stored_floats, comparison.scratch_is_dead) = Default::default();
        comparison.equality.any_nan &= comparison.stated.is_some();
        comparison.equality.any_zero = false;
        let mut seen = outputs(&mut self.g, &comparison, &runs, &[]);
        if stage == 1 {
            seen.iter_mut().for_each(|output| output.enable = self.g.and(output.enable, bits[1]));
        }
        let whats = [["enter", "have the same memory and events before"], ["leave", "store and send the same in"]];
        let mut goals = [together, seen].into_iter().zip(whats[stage]);
        let (_, what) = goals
            .find(|(outputs, _)| !self.prover.holds(&self.goal(invariants, at, outputs.clone()), self.deadline))?;
        let together = if what.contains(' ') { "" } else { " together" };
        Some(format!("the sides were not shown to {what} loop {}{together}", number + 1))
    }
}
