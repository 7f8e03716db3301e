//! Runs a sequence symbolically: paths fork at branches and merge where they meet.
//!
//! Memory is one history for all paths, in which a store is enabled only on its own path. After the k-th barrier or
//! message, every address is moved by an unknown `epoch[k]`. If those are 0, no other wave has written anything; if
//! they are far apart, each stretch between barriers starts from unrelated contents and has its stores compared
//! separately. A proof covers both.

mod effects;
mod events;
mod handover;
mod loops;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Instant;

use waveproof_program::cfg::{Part, nest};
use waveproof_program::hazards::{Synchronising, coherence, synchronising};
use waveproof_program::{Transfer, transfer};
use waveproof_semantics::Target;
use waveproof_semantics::definition::Control;
use waveproof_semantics::ir::{Access, Graph, Op, Reg, Space, Value};
use waveproof_semantics::lift::State;

pub(crate) use self::events::{Events, Slot, control_event};
pub use self::handover::{Contract, Detour};
pub(crate) use self::loops::Cut;
pub use self::loops::{Carried, OpenLoop};
use crate::program::{Exit, Next};
use crate::{FixedMemory, Rounds, Side, Symbols};

/// The most instructions that one side may run, and the most nodes that it may make.
const MAX_STEPS: usize = 20_000;
const MAX_NODES: usize = 1_000_000;
/// So many steps take no time to speak of, so a short question gets its answer however late it is.
const QUICK_STEPS: usize = 4;
/// The most stores of up to 8 bytes on one side. Each is held against all the others.
const MAX_STORES: usize = 2048;

/// An atomic, a coherent access or a cache operation that a side may run.
#[derive(Clone, Debug)]
pub(crate) struct Contact {
    pub(crate) role: Synchronising,
    /// Its coherence bits. The greater they are, the more waves it reaches.
    pub(crate) reach: u32,
    /// Its statement, and the condition of its path.
    pub(crate) index: usize,
    pub(crate) condition: Value,
    /// How many barriers and messages came before it.
    pub(crate) events: Value,
    /// The positions of its accesses among the side's touches.
    pub(crate) touches: Range<usize>,
    /// [`Run::phase`] at the time.
    pub(crate) phase: usize,
}

#[derive(Clone)]
struct Path {
    condition: Value,
    state: State,
    /// How many events there have been, as a `b32`.
    events: Value,
    /// Where an indirect jump went, once one has.
    address: Value,
}

/// A load, a store or an atomic that a side may run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Touch {
    pub(crate) access: Access,
    /// The code's own address, which no barrier has moved.
    pub(crate) address: Value,
    /// Whether it runs, in this lane.
    pub(crate) enable: Value,
    /// EXEC at the time.
    pub(crate) exec: Value,
    /// The store or the atomic, if it writes.
    pub(crate) write: Option<Value>,
}

/// What a side has done, or has done so far.
#[derive(Clone)]
pub(crate) struct Run {
    pending: BTreeMap<usize, Path>,
    finished: Option<Path>,
    memory: State,
    steps: usize,
    /// The condition for each way out.
    pub(crate) exits: BTreeMap<Exit, Value>,
    /// Its barriers, messages and exports.
    pub(crate) events: Events,
    /// Whether a loop goes on after the rounds that were run.
    pub(crate) unfinished: Value,
    /// The loops that were cut, each before those inside it.
    pub(crate) cuts: Vec<Cut>,
    /// How often it has entered or left one of those.
    pub(crate) phase: usize,
    /// What it has taken for granted: under which condition, what, and what is wrong if that does not hold.
    pub(crate) provisos: Vec<(Value, Value, &'static str)>,
    /// Its stores and atomics.
    pub(crate) stores: Vec<Value>,
    /// Its loads, stores and atomics, in order.
    pub(crate) touches: Vec<Touch>,
    /// For each touch of machine code, its statement and the phase.
    pub(crate) origins: Vec<(usize, usize)>,
    /// The statements that signal a barrier, each with how many events came before it.
    pub(crate) barriers: Vec<(usize, Value)>,
    /// Those of its touches by which it talks to other waves, and its cache operations, in order.
    pub(crate) contacts: Vec<Contact>,
    /// The registers that each instruction writes.
    pub(crate) writes: BTreeMap<usize, BTreeSet<Reg>>,
}

fn either(g: &mut Graph, a: Value, b: Value) -> Value {
    if let ((Op::And, &[p, q]), (Op::And, &[r, s])) =
        ((g.node(a).op, g.node(a).args()), (g.node(b).op, g.node(b).args()))
    {
        for (common, x, other, y) in [(p, q, r, s), (p, q, s, r), (q, p, r, s), (q, p, s, r)] {
            if common == other && g.not(x) == y {
                return common;
            }
        }
    }
    g.or(a, b)
}

fn merged(g: &mut Graph, new: Path, old: Option<Path>) -> Path {
    let Some(mut old) = old else { return new };
    let registers: BTreeSet<Reg> = new.state.iter().chain(old.state.iter()).map(|(reg, _)| reg).collect();
    for reg in registers.into_iter().filter(|reg| !matches!(reg, Reg::Memory(_) | Reg::Pc)) {
        let (a, b) = (new.state.get(g, reg), old.state.get(g, reg));
        old.state.set(reg, g.select(new.condition, a, b));
    }
    let [events, address] =
        [(new.events, old.events), (new.address, old.address)].map(|(a, b)| g.select(new.condition, a, b));
    Path { condition: either(g, new.condition, old.condition), state: old.state, events, address }
}

/// Runs one side in a graph.
pub(crate) struct Runner<'a> {
    pub(crate) g: &'a mut Graph,
    pub(crate) side: &'a Side<'a>,
    /// Shared by both sides.
    pub(crate) epochs: &'a mut Vec<Value>,
    pub(crate) fixed: Option<&'a FixedMemory>,
    pub(crate) symbols: &'a Symbols,
    /// Where the side's own stack starts, if not at 0.
    pub(crate) stack: Option<Value>,
    pub(crate) rounds: Rounds,
    pub(crate) deadline: Instant,
}

impl Run {
    /// `first` is the statement to start at, for machine code.
    pub(crate) fn start(g: &mut Graph, state: State, first: Option<usize>) -> Run {
        let path = Path { condition: g.truth(true), state: state.clone(), events: g.int(32, 0), address: g.int(64, 0) };
        Run {
            pending: BTreeMap::from_iter(first.map(|first| (first, path))),
            finished: None,
            memory: state,
            steps: 0,
            exits: BTreeMap::new(),
            events: Events::default(),
            unfinished: g.truth(false),
            cuts: Vec::new(),
            phase: 0,
            provisos: Vec::new(),
            origins: Vec::new(),
            barriers: Vec::new(),
            stores: Vec::new(),
            touches: Vec::new(),
            contacts: Vec::new(),
            writes: BTreeMap::new(),
        }
    }

    /// What a register holds at the end.
    pub(crate) fn result(&self, g: &mut Graph, reg: Reg) -> Value {
        match (&self.finished, reg) {
            (Some(path), Reg::Pc) => path.address,
            (Some(path), _) if !matches!(reg, Reg::Memory(_)) => path.state.get(g, reg),
            _ => self.memory.get(g, reg),
        }
    }

    pub(crate) fn exec(&self, g: &mut Graph) -> Value {
        self.finished.as_ref().map_or(&self.memory, |path| &path.state).exec(g)
    }

    pub(crate) fn written(&self) -> BTreeSet<Reg> {
        self.writes.values().flatten().copied().collect()
    }

    pub(crate) fn set_memory(&mut self, space: Space, memory: Value) {
        self.memory.set(Reg::Memory(space), memory);
    }

    /// Forgets the stores to all other spaces, so that only these are compared.
    pub(crate) fn keep_stores(&mut self, g: &Graph, spaces: &[Space]) {
        let is_kept =
            |store: &Value| matches!(g.node(*store).op, Op::Store(it) | Op::Atomic(it) if spaces.contains(&it.space));
        self.stores.retain(is_kept);
    }

    /// Ends a run that has no paths of its own.
    pub(crate) fn end(
        &mut self,
        g: &mut Graph,
        exit: Exit,
        address: Option<Value>,
        state: State,
        written: BTreeSet<Reg>,
    ) {
        let (condition, address) = (g.truth(true), address.unwrap_or_else(|| g.int(64, 0)));
        (self.exits, self.writes) = (BTreeMap::from([(exit, condition)]), BTreeMap::from([(0, written)]));
        self.finished = Some(Path { condition, state, events: g.int(32, 0), address });
    }
}

/// An address as it is after so many fences.
pub(crate) fn moved(g: &mut Graph, epochs: &[Value], fences: Value, space: Space, address: Value) -> Value {
    let mut epoch = g.int(64, 0);
    for (position, &offset) in epochs.iter().enumerate().filter(|_| space != Space::Scratch) {
        let now = g.with(Op::Eq, fences, position as u128 + 1);
        epoch = g.select(now, offset, epoch);
    }
    let epoch = g.zext(epoch, space.address_width());
    g.add(address, epoch)
}

impl Runner<'_> {
    /// Runs up to `count` instructions from the start, as far as control goes straight on and outside all loops.
    pub(crate) fn run_prefix(&mut self, run: &mut Run, count: usize) -> Result<(), String> {
        let (program, isa) = (self.side.program, self.side.semantics.isa());
        let backward = |from: usize| program.successors(isa, from).into_iter().filter(move |&to| to <= from);
        for index in 0..(0..program.statements().len()).flat_map(backward).fold(count, usize::min) {
            let mut trial = run.pending[&index].state.clone();
            if program.statements()[index].detour.is_some() {
                break;
            }
            let step = self.lift(&mut trial, index)?;
            if step.jumps || step.control.is_some() {
                break;
            }
            self.step(run, index)?;
        }
        Ok(())
    }

    pub(crate) fn finish(&mut self, mut run: Run) -> Result<Run, String> {
        let (program, isa) = (self.side.program, self.side.semantics.isa());
        let successors = Vec::from_iter((0..=program.statements().len()).map(|index| program.successors(isa, index)));
        let parts: Vec<Part> = nest(&successors, program.start);
        match self.rounds {
            // A jump to a computed address may go back where no branch does.
            Rounds::Unrolled { open, all } => self.unroll(&mut run, &parts, open, all)?,
            Rounds::Cut { .. } => self.go_through(&mut run, &parts)?,
        }
        if run.pending.is_empty() { Ok(run) } else { Err("a loop goes through a computed address".into()) }
    }

    /// Runs a program of one instruction as part of another run, and gives the state after it.
    pub(crate) fn run_alone(
        &mut self,
        run: &mut Run,
        state: State,
        condition: Value,
        fenced: &mut Value,
    ) -> Result<State, String> {
        run.pending.insert(0, Path { condition, state, events: *fenced, address: self.g.int(64, 0) });
        self.step(run, 0)?;
        let path = run.pending.remove(&1).ok_or("an instruction that does not go on")?;
        *fenced = path.events;
        Ok(path.state)
    }

    /// Takes the path that waits at a statement, if any does, one instruction further.
    fn step(&mut self, run: &mut Run, index: usize) -> Result<(), String> {
        let Some(mut path) = run.pending.remove(&index) else { return Ok(()) };
        let Some(statement) = self.side.program.statements().get(index) else {
            self.leave(run, path, Exit::FallsThrough);
            return Ok(());
        };
        run.steps += 1;
        if run.steps > MAX_STEPS {
            return Err(format!("a side is too long, or loops for too long (at most {MAX_STEPS} steps are unrolled)"));
        } else if self.g.len() > MAX_NODES {
            return Err(format!("the sides together take more than {MAX_NODES} operations of the IR"));
        } else if Instant::now() > self.deadline && run.steps > QUICK_STEPS {
            return Err("the time limit was reached before both sides had been run".into());
        } else if run.stores.len() > MAX_STORES {
            return Err(format!("a side stores more than {MAX_STORES} times"));
        }
        let (isa, touched) = (self.side.semantics.isa(), run.touches.len());
        if self.load_from_table(run, &mut path, index) {
            self.go_to(run, path, index + 1);
            return Ok(());
        }
        let step = self.lift_on_path(run, &mut path, index)?;
        let (touches, phase) = (touched..run.touches.len(), run.phase);
        run.origins.resize(touches.end, (index, phase));
        match synchronising(isa, &statement.instruction) {
            Some(Synchronising::Barrier) => run.barriers.push((index, path.events)),
            Some(role) => {
                let (reach, condition, events) = (coherence(isa, &statement.instruction), path.condition, path.events);
                run.contacts.push(Contact { role, reach, index, condition, events, touches, phase });
            }
            None => {}
        }
        run.writes.entry(index).or_default().extend(&step.writes);
        if let Some(detour) = &statement.detour {
            return self.detour(run, path, index, detour);
        }
        match step.control {
            Some(Control::End) => {
                self.leave(run, path, Exit::Ends);
                return Ok(());
            }
            Some(control) => self.record_event(run, &mut path, &statement.instruction, control),
            None => {}
        }
        let next = path.state.get(self.g, Reg::Pc);
        self.follow(run, path, index, next, false)
    }

    /// Sends a path to wherever the PC says.
    fn follow(&mut self, run: &mut Run, mut path: Path, index: usize, pc: Value, forked: bool) -> Result<(), String> {
        let (node, base) = (*self.g.node(pc), self.g.input(Reg::Pc));
        let offset = match (node.op, node.args()) {
            _ if self.g.as_const(path.condition) == Some(0) => return Ok(()),
            (Op::Select, &[condition, taken, other]) if !forked => {
                for (condition, pc) in [(condition, taken), (self.g.not(condition), other)] {
                    let condition = self.g.and(path.condition, condition);
                    self.follow(run, Path { condition, ..path.clone() }, index, pc, true)?;
                }
                return Ok(());
            }
            (Op::Add, &[first, offset]) if first == base => self.g.as_const(offset),
            _ => (pc == base).then_some(0),
        };
        let Some(offset) = offset else {
            if self.g.reachable([pc]).contains(&base) {
                return Err("a jump to a computed address may stay within the sequence".into());
            }
            path.address = pc;
            return self.jump_out(run, path, index, Exit::Indirect);
        };
        match self.side.program.next(index, offset as i64)? {
            Next::Exit(exit) => self.jump_out(run, path, index, exit)?,
            Next::Index(to) => self.go_to(run, path, to),
        }
        Ok(())
    }

    fn go_to(&mut self, run: &mut Run, path: Path, to: usize) {
        let path = merged(self.g, path, run.pending.remove(&to));
        run.pending.insert(to, path);
    }

    /// Leaves from an instruction. A callee would come back, and what follows its call would go unseen.
    fn jump_out(&mut self, run: &mut Run, path: Path, index: usize, exit: Exit) -> Result<(), String> {
        if let [call, _, ..] = &self.side.program.statements()[index..]
            && matches!(transfer(self.side.semantics.isa(), &call.instruction, 0), Transfer::Call(_))
        {
            return Err(format!("nothing says what `{}` is given and gives back; --ir does", call.text));
        }
        self.leave(run, path, exit);
        Ok(())
    }

    fn leave(&mut self, run: &mut Run, path: Path, exit: Exit) {
        let condition = run.exits.get(&exit).map_or(path.condition, |&earlier| either(self.g, earlier, path.condition));
        run.exits.insert(exit, condition);
        run.finished = Some(merged(self.g, path, run.finished.take()));
    }
}

/// The target that a side runs on.
pub(crate) fn target_of(side: &Side<'_>, target: Target) -> Target {
    Target::new(side.semantics.isa().arch(), target.wave()).unwrap_or(target)
}
