//! Both sides of a comparison, run, and the goal that their results are equal.

use std::collections::BTreeSet;
use std::time::Instant;

use waveproof_program::PcUse;
use waveproof_semantics::ir::{Graph, Op, Reg, Value};
use waveproof_semantics::lift::{State, Symbolic};
use waveproof_smt::{Arithmetic, Collisions, Encoding, Lanes, Query, Script};

use crate::goal::Goal;
use crate::induction::Invariants;
use crate::outputs::{Output, live_registers, outputs, paired_stores};
use crate::program::Exit;
use crate::run::{Run, Runner};
use crate::{Comparison, LiveBits, Schedule, Side};

/// Both sides, run.
pub(crate) struct Question<'a> {
    pub(crate) comparison: &'a Comparison,
    pub(crate) sides: [&'a Side<'a>; 2],
    pub(crate) entries: [State; 2],
    pub(crate) runs: [Run; 2],
    pub(crate) epochs: Vec<Value>,
    pub(crate) live: Vec<LiveBits>,
    pub(crate) goal: Goal,
    /// What is known of the variables of the loops that were cut. No goal is tried without it.
    pub(crate) invariants: Invariants,
    usual_inputs: [(Reg, Value); 3],
}

impl<'a> Question<'a> {
    /// `Err` says why a side has no meaning.
    pub(crate) fn new(
        comparison: &'a Comparison,
        sides: [&'a Side<'a>; 2],
        schedule: Schedule,
        deadline: Instant,
    ) -> Result<Self, String> {
        let mut copy = comparison.clone();
        let (common, mut graph, mut epochs) = (copy.initial_state(), copy.graph, Vec::new());
        let stated = comparison.stated.as_deref();
        epochs.extend(stated.iter().flat_map(|it| &it.epochs));
        let usual_inputs = [Reg::EXEC_LO, Reg::EXEC_HI, Reg::Mode].map(|reg| (reg, graph.input(reg)));
        let entries = sides.map(|side| {
            let mut state = common.clone();
            side.entry.iter().for_each(|(reg, value)| state.set(reg, value));
            state
        });
        let (fixed, symbols, stack) = (comparison.fixed_memory.as_ref(), &comparison.symbols, comparison.stack);
        let mut starts =
            [0, 1].map(|side| Run::start(&mut graph, entries[side].clone(), Some(sides[side].program.start)));
        let from_the_top = sides.iter().all(|side| side.program.start == 0) && stated.is_none();
        if std::ptr::eq(sides[0].semantics, sides[1].semantics) && entries[0] == entries[1] && from_the_top {
            // The same instructions from the same state have the same set of outcomes. If the rest agrees after each
            // of them, the sides have the same set of behaviours, so a common start may share its unspecified values.
            let pairs = sides[0].program.statements().iter().zip(sides[1].program.statements());
            let count = pairs
                .take_while(|(a, b)| {
                    (a.instruction, &a.symbolic, &a.relocation, &a.detour)
                        == (b.instruction, &b.symbolic, &b.relocation, &b.detour)
                })
                .count();
            let aligned =
                (1..=count).take_while(|&index| sides[0].program.offset(index) == sides[1].program.offset(index));
            let count = aligned.count();
            Runner {
                g: &mut graph,
                side: sides[0],
                epochs: &mut epochs,
                fixed,
                symbols,
                stack,
                rounds: schedule.0[0],
                deadline,
            }
            .run_prefix(&mut starts[0], count)?;
            starts[1] = starts[0].clone();
        }
        let mut finish = |side: usize| {
            Runner {
                g: &mut graph,
                side: sides[side],
                epochs: &mut epochs,
                fixed,
                symbols,
                stack,
                rounds: schedule.0[side],
                deadline,
            }
            .finish(starts[side].clone())
        };
        let runs = [stated.map_or_else(|| finish(0), |it| Ok(it.run.clone()))?, finish(1)?];
        let preset = sides.iter().flat_map(|side| side.entry.iter().map(|(reg, _)| reg));
        let live = live_registers(comparison, &runs.iter().flat_map(Run::written).chain(preset).collect());
        let outputs = outputs(&mut graph, comparison, &runs, &live);
        let collisions = if comparison.equality.no_races { Collisions::Absent } else { Collisions::AnyOrder };
        let assumptions = comparison.assumptions.iter().map(|&(_, value)| value).collect();
        let goal = Goal { graph, assumptions, outputs, collisions };
        let question = Question {
            comparison,
            sides,
            entries,
            runs,
            epochs,
            live,
            goal,
            invariants: Invariants::default(),
            usual_inputs,
        };
        question.gap().map_or(Ok(question), |why| Err(why.into()))
    }

    /// Something that the sides may do and that their runs do not show.
    fn gap(&self) -> Option<&'static str> {
        let functions = self.sides.map(|side| &side.program.function);
        let reads_pc = |roots: Vec<Value>| {
            self.goal.graph.reachable(roots).iter().any(|&it| self.goal.graph.node(it).op == Op::Input(Reg::Pc))
        };
        let addresses = || self.runs.iter().flat_map(|run| &run.touches).map(|touch| touch.address).collect();
        let jumps = self.runs.iter().any(|run| run.exits.contains_key(&Exit::Indirect));
        if self.depends_on_sizes() {
            Some("a result depends on the PC, and the length of an instruction with a symbolic constant is not known")
        } else if functions.iter().any(|function| function.pc_use == PcUse::Unexplained) && reads_pc(addresses()) {
            Some("an address depends on the PC, so the code may read itself")
        } else if jumps && functions[0].unreached != functions[1].unreached {
            Some("the sides differ in code that only an indirect jump can reach")
        } else {
            None
        }
    }

    /// A goal that is enough for equality, and that lanes which store NaNs to one place do not upset: the sides store
    /// alike values at the same addresses, in the same order.
    pub(crate) fn with_paired_stores(&self) -> Option<Goal> {
        paired_stores(&self.goal, self.comparison, &self.runs)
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
            roots.extend(run.stores.iter().chain(run.exits.values()).copied().chain(run.events.values()));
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
    pub(crate) fn compares_nothing(&self) -> bool {
        let written: BTreeSet<Reg> = self.runs.iter().flat_map(Run::written).collect();
        let quiet = |run: &Run| {
            run.stores.is_empty() && run.events.is_empty() && run.exits.keys().all(|exit| *exit == Exit::FallsThrough)
        };
        let restricted = !self.comparison.others_live || !self.comparison.dead.is_empty() && !written.is_empty();
        let is_written = |live: &LiveBits| written.contains(&live.reg) || written.contains(&live.after);
        restricted && self.goal.outputs.is_empty() && self.runs.iter().all(quiet) && !self.live.iter().any(is_written)
    }

    /// The goals that what the runs have taken for granted is so, each with what is wrong otherwise.
    pub(crate) fn provisos(&self) -> impl Iterator<Item = (Goal, &'static str)> {
        self.runs.iter().flat_map(|run| &run.provisos).map(|&(enable, holds, what)| {
            let mut goal = self.goal.clone();
            let bits = [holds, goal.graph.truth(true)];
            goal.outputs = vec![Output::claim(bits, enable)];
            (goal, what)
        })
    }

    /// The goal that no loop goes on beyond its unrolling, if one might.
    pub(crate) fn coverage(&self) -> Option<Goal> {
        let mut goal = self.goal.clone();
        let unfinished = goal.graph.or(self.runs[0].unfinished, self.runs[1].unfinished);
        let bits = [unfinished, goal.graph.truth(false)];
        goal.outputs = vec![Output::claim(bits, goal.graph.truth(true))];
        (bits[0] != bits[1]).then_some(goal)
    }

    /// Whether a side meets other waves more than once at one instruction. How often it goes round is then up to them.
    pub(crate) fn repeats_a_contact(&self) -> bool {
        self.runs[usize::from(self.comparison.stated.is_some())..].iter().any(|run| {
            let mut seen = BTreeSet::new();
            run.contacts.iter().any(|contact| !seen.insert(contact.index))
        })
    }

    /// The whole question as one exact script, which is `unsat` if the sides are equal.
    pub(crate) fn script(&self) -> Option<String> {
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
