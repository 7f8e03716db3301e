//! Goes round a loop: a few times from its start, or once from any state.
//!
//! For the second, whatever the loop changes is replaced by variables at its head. The run then covers any one round,
//! and what follows the loop if that round is the last. [`crate::induction`] says what is known of the variables.

use std::collections::BTreeSet;

use waveproof_program::cfg::Part;
use waveproof_semantics::ir::{FloatFormat, Graph, Reg, Space, Type, Value};

use super::{Path, Run, Runner};
use crate::Rounds;
use crate::schedule::MISFIT;

/// Something that a loop changes. Each array has its entry into the loop, and then the end of a round that goes back.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Carried {
    /// The variable that it is at the head.
    pub head: Value,
    /// What it is.
    pub values: [Value; 2],
    /// The lanes in which that counts. In the others nothing may depend on it, or it may be anything at all.
    pub counts: [Value; 2],
    /// If it is a float, the lanes in which a NaN in it may be any NaN.
    pub free_nan: Option<(FloatFormat, [Value; 2])>,
    /// What a message calls it, unless it is a register.
    pub name: String,
    pub(crate) reg: Option<Reg>,
}

impl Carried {
    /// Something that counts in every lane.
    pub fn new(g: &mut Graph, head: Value, values: [Value; 2]) -> Carried {
        let always = g.truth(true);
        let name = String::new();
        Carried { head, values, counts: [always; 2], free_nan: None, name, reg: None }
    }
}

/// A space whose contents were replaced by a variable at the head of a loop.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Forgotten {
    pub(crate) space: Space,
    pub(crate) before: Value,
    pub(crate) head: Value,
    /// If not, the run went on with `before` after the loop.
    pub(crate) is_changed: bool,
}

/// A loop of which one round has been run.
#[derive(Clone)]
pub(crate) struct Cut {
    /// Whether the wave gets to its head, and whether it goes back there. Both are uniform.
    pub(crate) reached: Value,
    pub(crate) repeats: Value,
    pub(crate) carried: Vec<Carried>,
    /// EXEC on entry and at the head, for machine code.
    pub(crate) exec: Option<[Value; 2]>,
    pub(crate) memory: Vec<Forgotten>,
    /// The memory and the events on entry, and at the end of the round.
    pub(crate) stages: [Run; 2],
    /// How many of the cuts after this one lie inside it.
    pub(crate) inner: usize,
}

/// A loop whose round is being run.
pub struct OpenLoop {
    entry: Run,
    memory: Vec<Forgotten>,
    position: usize,
}

impl Run {
    /// What others can see of the run so far.
    fn stage(&self) -> Run {
        let (pending, exits) = Default::default();
        Run { pending, exits, finished: None, cuts: Vec::new(), ..self.clone() }
    }

    pub(crate) fn open_loop(&mut self, g: &mut Graph, spaces: impl IntoIterator<Item = Space>) -> OpenLoop {
        let entry = self.stage();
        self.phase += 1;
        let forget = |space: Space| {
            let (before, head) = (self.memory.get(g, Reg::Memory(space)), g.var(Type::Memory, false));
            self.memory.set(Reg::Memory(space), head);
            Forgotten { space, before, head, is_changed: false }
        };
        OpenLoop { memory: spaces.into_iter().map(forget).collect(), entry, position: self.cuts.len() }
    }

    /// The spaces that the round so far may have changed. Where it talks to other waves, so may they, apart from scratch.
    fn changed_spaces(&self, g: &mut Graph, open: &OpenLoop) -> BTreeSet<Space> {
        let entry = &open.entry;
        let talks = self.events.fences.len() > entry.events.fences.len() || self.contacts.len() > entry.contacts.len();
        let is_changed = |&space: &Space| {
            let head = open.memory.iter().find(|it| it.space == space).map(|it| it.head);
            let head = head.unwrap_or_else(|| entry.memory.get(g, Reg::Memory(space)));
            self.memory.get(g, Reg::Memory(space)) != head || talks && space != Space::Scratch
        };
        Space::ALL.into_iter().filter(is_changed).collect()
    }

    /// `goes` says whether the wave reaches the head, and whether it goes back there.
    pub(crate) fn close_loop(&mut self, g: &mut Graph, open: OpenLoop, goes: [Value; 2], carried: Vec<Carried>) {
        let (changed, [reached, repeats]) = (self.changed_spaces(g, &open), goes);
        let memory =
            open.memory.iter().map(|&it| Forgotten { is_changed: changed.contains(&it.space), ..it }).collect();
        open.memory
            .iter()
            .filter(|it| !changed.contains(&it.space))
            .for_each(|it| self.set_memory(it.space, it.before));
        self.phase += 1;
        let (stages, inner) = ([open.entry, self.stage()], self.cuts.len() - open.position);
        self.cuts.insert(open.position, Cut { reached, repeats, carried, exec: None, memory, stages, inner });
        self.unfinished = g.or(self.unfinished, repeats);
    }
}

impl Runner<'_> {
    /// Takes each path that waits in some parts through them, once.
    pub(super) fn go_through(&mut self, run: &mut Run, parts: &[Part]) -> Result<(), String> {
        for part in parts {
            match (part, self.rounds) {
                (&Part::Node(index), _) => self.step(run, index)?,
                (Part::Loop(body), Rounds::Unrolled { open, all }) => self.unroll(run, body, open, all)?,
                (Part::Loop(body), Rounds::Cut { peeled, rotated, factor }) => {
                    (0..peeled).try_for_each(|_| self.go_through(run, body))?;
                    let (before, after) = body.split_at(if rotated { self.after_first_test(body) } else { 0 });
                    self.go_through(run, before)?;
                    self.cut(run, &[after, before].concat(), factor)?
                }
            }
        }
        Ok(())
    }

    /// The position of the part that follows the first way out of a loop, or 0 if that is the head.
    fn after_first_test(&self, body: &[Part]) -> usize {
        let (nodes, isa) = (Part::nodes(body), self.side.semantics.isa());
        let leaves = |part: &Part| self.side.program.successors(isa, part.head()).iter().any(|to| !nodes.contains(to));
        body.iter().position(leaves).map_or(0, |test| (test + 1) % body.len())
    }

    pub(super) fn unroll(&mut self, run: &mut Run, body: &[Part], open: usize, all: usize) -> Result<(), String> {
        let (nodes, mut last, mut opened) = (Part::nodes(body), Vec::new(), 0);
        for round in 0.. {
            let waiting = run.pending.iter().filter(|(index, _)| nodes.contains(index));
            let conditions = Vec::from_iter(waiting.map(|(_, path)| path.condition));
            // Under the same condition as before, nothing unknown has decided on this round.
            opened += usize::from(round > 0 && conditions != last);
            if conditions.is_empty() {
                break;
            } else if opened > open || round > all {
                run.pending.retain(|index, _| !nodes.contains(index));
                run.unfinished = conditions.into_iter().fold(run.unfinished, |any, here| self.g.or(any, here));
                break;
            }
            self.go_through(run, body)?;
            last = conditions;
        }
        Ok(())
    }

    /// The path at the start of a loop's parts. It is an error if another is inside the loop.
    fn take_head(run: &mut Run, body: &[Part]) -> Result<Option<Path>, String> {
        let (path, nodes) = (run.pending.remove(&body[0].head()), Part::nodes(body));
        match run.pending.keys().any(|index| nodes.contains(index)) {
            true => Err(format!("{MISFIT}: one can be entered in two places")),
            false => Ok(path),
        }
    }

    fn cut(&mut self, run: &mut Run, body: &[Part], factor: usize) -> Result<(), String> {
        let Some(entry) = Self::take_head(run, body)? else { return Ok(()) };
        // Only running the round shows what it changes, and with more variables it may take more paths.
        let (mut registers, mut spaces) = (BTreeSet::new(), BTreeSet::new());
        loop {
            let (mut trial, mut head) = (run.clone(), entry.clone());
            let open = trial.open_loop(self.g, spaces.iter().copied());
            for &reg in &registers {
                head.state.set(reg, self.g.var(Reg::ty(reg), matches!(reg, Reg::Vgpr(_))));
            }
            trial.pending.insert(body[0].head(), head.clone());
            (0..factor).try_for_each(|_| self.go_through(&mut trial, body))?;
            let never = Path { condition: self.g.truth(false), ..head.clone() };
            let (back, known) = (Self::take_head(&mut trial, body)?.unwrap_or(never), registers.len() + spaces.len());
            let is_carried = |&(reg, value): &(Reg, Value)| {
                !matches!(reg, Reg::Memory(_) | Reg::Pc) && value != head.state.get(self.g, reg)
            };
            registers.extend(back.state.iter().filter(is_carried).map(|(reg, _)| reg));
            spaces.extend(trial.changed_spaces(self.g, &open));
            if registers.len() + spaces.len() > known {
                run.steps = trial.steps;
                continue;
            }
            let carry = |reg: Reg| {
                let [at_head, values @ ..] = [&head, &entry, &back].map(|path| path.state.get(self.g, reg));
                Carried { reg: Some(reg), ..Carried::new(self.g, at_head, values) }
            };
            let (carried, position) = (registers.into_iter().map(carry).collect(), open.position);
            trial.close_loop(self.g, open, [entry.condition, back.condition], carried);
            trial.cuts[position].exec = Some([&entry, &head].map(|path| path.state.exec(self.g)));
            *run = trial;
            return Ok(());
        }
    }
}
