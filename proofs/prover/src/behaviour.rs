//! A first side that is not machine code. Whoever knows its meaning states what it does, step by step.

use std::fmt;
use std::ops::Range;
use std::time::{Duration, Instant};

use waveproof_program::hazards::Synchronising;
use waveproof_semantics::Semantics;
use waveproof_semantics::ir::{Access, Graph, Op, Reg, Space, Type, Value};
use waveproof_semantics::isa::Instruction;
use waveproof_semantics::lift::{Event, State};

use crate::program::Exit;
use crate::run::{Carried, Contact, Contract, OpenLoop, Run, Runner, Touch, moved};
use crate::{FixedMemory, Program, Schedule, Side, Statement};

/// An operation on a cache, by its opcode and the least of its coherence bits.
pub type CacheOperation = (&'static str, u32);

/// What machine code must do for an access or a fence, beyond giving the same results.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Ordering {
    /// What a message calls it.
    pub text: String,
    /// The least coherence bits of its accesses to global memory.
    pub reach: u32,
    /// Whether the access may not be split.
    pub is_atomic: bool,
    /// The spaces whose earlier accesses must be complete before it, and stay before it.
    pub releases: Vec<Space>,
    /// The spaces whose later accesses must wait for it, and stay after it.
    pub acquires: Vec<Space>,
    /// What must come before it.
    pub before: Vec<CacheOperation>,
    /// What must come after it.
    pub after: Vec<CacheOperation>,
}

/// An [`Ordering`] at its place in a run.
#[derive(Clone, Debug)]
pub(crate) struct Ordered {
    pub(crate) ordering: Ordering,
    /// The positions of its accesses among the side's touches.
    pub(crate) touches: Range<usize>,
    /// The lanes that get to it.
    pub(crate) enable: Value,
    /// How many barriers came before it.
    pub(crate) fenced: Value,
    pub(crate) phase: usize,
}

/// Where an access goes, and which lanes make it.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    /// The space, the size, and whether each lane makes it.
    pub access: Access,
    /// The address, as wide as the space's.
    pub address: Value,
    /// A `b1`.
    pub enable: Value,
    /// Whether it is in the function's own frame, which the code may lay out as it likes.
    pub is_own: bool,
}

/// What a wave does: its accesses, its events, its loops, and how it ends. All values are of one comparison's graph.
#[derive(Clone)]
pub struct Behaviour {
    pub(crate) run: Run,
    pub(crate) epochs: Vec<Value>,
    pub(crate) ordered: Vec<Ordered>,
    /// How many barriers and calls there have been.
    fenced: Value,
    entry: State,
    fixed: Option<FixedMemory>,
}

impl fmt::Debug for Behaviour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Behaviour").field("touches", &self.run.touches).finish_non_exhaustive()
    }
}

impl Behaviour {
    /// One that has done nothing yet.
    pub fn new(g: &mut Graph, entry: State, fixed: Option<FixedMemory>) -> Behaviour {
        let (run, fenced) = (Run::start(g, entry.clone(), None), g.int(32, 0));
        Behaviour { run, epochs: Vec::new(), ordered: Vec::new(), fenced, entry, fixed }
    }

    /// Whether a space is as it was on entry.
    pub fn is_untouched(&self, g: &mut Graph, space: Space) -> bool {
        self.run.result(g, Reg::Memory(space)) == g.input(Reg::Memory(space)) && self.epochs.is_empty()
    }

    /// How many barriers and calls there have been, as a `b32`.
    pub fn fences(&self) -> Value {
        self.fenced
    }

    /// The arguments that every access starts with.
    fn arguments(&mut self, g: &mut Graph, at: Location) -> [Value; 3] {
        let address = moved(g, &self.epochs, self.fenced, at.access.space, at.address);
        [self.run.result(g, Reg::Memory(at.access.space)), address, at.enable]
    }

    fn note(&mut self, g: &mut Graph, Location { access, address, enable, is_own }: Location, write: Option<Value>) {
        // A write that never happens has been folded away.
        if g.as_const(enable) != Some(0) && !is_own {
            let enable = self.if_finished(g, enable);
            self.run.touches.push(Touch { access, address, enable, exec: self.entry.exec(g), write });
            self.run.stores.extend(write);
        }
    }

    /// Whether a condition holds and all loops so far have ended.
    fn if_finished(&self, g: &mut Graph, condition: Value) -> Value {
        let finished = g.not(self.run.unfinished);
        g.and(condition, finished)
    }

    /// All that others can see of it so far.
    pub fn effects(&self) -> impl Iterator<Item = Value> {
        let accesses = self.run.touches.iter().flat_map(|it| [it.address, it.enable].into_iter().chain(it.write));
        accesses.chain(self.run.events.values()).chain([self.run.unfinished])
    }

    /// What a load gives.
    pub fn load(&mut self, g: &mut Graph, at: Location) -> Value {
        let fixed = self.fixed.as_ref().filter(|_| at.access.space == Space::Global);
        let known = fixed.and_then(|fixed| fixed.read(g, at.address, at.access.bytes.into()));
        let arguments = self.arguments(g, at);
        self.note(g, at, None);
        known.unwrap_or_else(|| g.add_node(Op::Load(at.access), Type::Bits(8 * at.access.bytes), &arguments))
    }

    /// Makes a store.
    pub fn store(&mut self, g: &mut Graph, at: Location, value: Value) {
        let [memory, address, enable] = self.arguments(g, at);
        let after = g.add_node(Op::Store(at.access), Type::Memory, &[memory, address, enable, value]);
        self.run.set_memory(at.access.space, after);
        self.note(g, at, Some(after));
    }

    /// Makes an atomic update, and gives what was there. `old` is from [`Graph::bound`], and stands for that in `new`.
    pub fn update(&mut self, g: &mut Graph, at: Location, old: Value, new: Value) -> Value {
        if g.as_const(at.enable) == Some(0) {
            return g.like(old, 0);
        }
        let [memory, address, enable] = self.arguments(g, at);
        let atomic = g.add_node(Op::Atomic(at.access), g.ty(old), &[memory, address, enable, old, new]);
        self.run.set_memory(at.access.space, g.add_node(Op::After, Type::Memory, &[atomic]));
        self.note(g, at, Some(atomic));
        atomic
    }

    /// How many accesses it has made.
    pub fn accesses(&self) -> usize {
        self.run.touches.len()
    }

    /// Says that the accesses from this one on, or a fence if there are none, must be kept as they are.
    pub fn order(&mut self, g: &mut Graph, since: usize, enable: Value, ordering: Ordering) {
        let (touches, enable, fenced, phase) =
            (since..self.accesses(), self.if_finished(g, enable), self.fenced, self.run.phase);
        // It meets other waves where the code for it can be told to: by its bits, or by what it does.
        let is_update = |it: &Touch| it.write.is_some_and(|write| matches!(g.node(write).op, Op::Atomic(_)));
        let own = &self.run.touches[since..];
        let has_bits = ordering.reach > 0 && own.iter().any(|it| it.access.space == Space::Global);
        if has_bits || own.iter().any(is_update) || !ordering.before.is_empty() || !ordering.after.is_empty() {
            let (role, reach, touches) = (Synchronising::Atomic, ordering.reach, touches.clone());
            self.run.contacts.push(Contact {
                role,
                reach,
                index: 0,
                condition: enable,
                events: fenced,
                touches,
                phase,
            });
        }
        self.ordered.push(Ordered { ordering, touches, enable, fenced, phase });
    }

    /// Does something that happens only if the uniform `condition` holds, and that may add to the count of barriers.
    fn under<R>(&mut self, g: &mut Graph, condition: Value, act: impl FnOnce(&mut Self, &mut Graph) -> R) -> R {
        let (before, result) = (self.fenced, act(self, g));
        self.fenced = g.select(condition, self.fenced, before);
        result
    }

    /// Adds an event that happens if the uniform `condition` holds.
    pub fn record(&mut self, g: &mut Graph, event: &Event, condition: Value) {
        self.under(g, condition, |it, g| it.run.events.record(g, event, condition, &mut it.fenced, &mut it.epochs))
    }

    /// Like [`Behaviour::record`], for the event of a contract. Gives its results.
    pub fn hand_over(&mut self, g: &mut Graph, what: (&Contract, &Event), condition: Value) -> Vec<Value> {
        self.under(g, condition, |it, g| it.run.hand_over(g, what, (condition, &mut it.fenced), &mut it.epochs))
    }

    /// Does what an instruction does from a state, if the uniform `condition` holds, and gives the state after it.
    pub fn execute(
        &mut self,
        g: &mut Graph,
        (semantics, instruction): (&Semantics<'_>, Instruction),
        state: State,
        condition: Value,
    ) -> Result<State, String> {
        let text = semantics.isa().opcode(instruction.opcode()).name.clone();
        let (program, first) = (Program::new(vec![Statement::new(instruction, text.clone())]), self.accesses());
        let (side, symbols, active) = (Side::new(semantics, &program), Default::default(), state.exec(g));
        let contacts = self.run.contacts.len();
        let after = self.under(g, condition, |it, g| {
            let (epochs, fixed, rounds) = (&mut it.epochs, it.fixed.as_ref(), Schedule::FIRST.0[0]);
            let deadline = Instant::now() + Duration::from_secs(3600);
            let mut runner = Runner { g, side: &side, epochs, fixed, symbols: &symbols, stack: None, rounds, deadline };
            runner.run_alone(&mut it.run, state, condition, &mut it.fenced)
        })?;
        for position in first..self.accesses() {
            self.run.touches[position].enable = self.if_finished(g, self.run.touches[position].enable);
        }
        if let Some(contact) = self.run.contacts.split_off(contacts).pop() {
            let ordering = Ordering { text: format!("`{text}`"), reach: contact.reach, ..Ordering::default() };
            let enable = g.lane_bit(active);
            self.order(g, first, enable, ordering);
        }
        Ok(after)
    }

    /// Starts any one round of a loop. From here on nothing is known of memory.
    pub fn open_loop(&mut self, g: &mut Graph) -> OpenLoop {
        self.run.open_loop(g, Space::ALL)
    }

    /// Ends that round. `goes` says whether the wave reaches the loop, and whether it goes round again.
    pub fn close_loop(&mut self, g: &mut Graph, open: OpenLoop, goes: [Value; 2], carried: Vec<Carried>) {
        self.run.close_loop(g, open, goes, carried)
    }

    /// Says that a loop has not been followed to its end, if the uniform `condition` holds.
    pub fn abandon(&mut self, g: &mut Graph, condition: Value) {
        self.run.unfinished = g.or(self.run.unfinished, condition);
    }

    /// Whether a loop so far goes on beyond what has been stated.
    pub fn unfinished(&self) -> Value {
        self.run.unfinished
    }

    /// Ends it in some way, with other values in some registers.
    pub fn finish(&mut self, g: &mut Graph, ending: Ending, registers: &[(Reg, Value)]) {
        let mut state = self.entry.clone();
        registers.iter().for_each(|&(reg, value)| state.set(reg, value));
        let (exit, address) = match ending {
            Ending::Ends => (Exit::Ends, None),
            Ending::FallsThrough => (Exit::FallsThrough, None),
            Ending::Jumps(address) => (Exit::Indirect, Some(address)),
        };
        self.run.end(g, exit, address, state, registers.iter().map(|&(reg, _)| reg).collect());
    }
}

/// How a [`Behaviour`] ends.
#[derive(Clone, Copy, Debug)]
pub enum Ending {
    /// The wave ends.
    Ends,
    /// It goes on in whatever code follows.
    FallsThrough,
    /// It jumps to an address.
    Jumps(Value),
}
