//! Runs a sequence symbolically: paths fork at branches and merge where they meet, and loops are unrolled.
//!
//! Memory is one history for all paths, in which a store is enabled only on its own path. After the k-th barrier or
//! message, every address is moved by an unknown `epoch[k]`. If those are 0, no other wave has written anything; if
//! they are far apart, each stretch between barriers starts from unrelated contents and has its stores compared
//! separately. A proof covers both.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Instant;

use waveproof_program::hazards::{Synchronising, coherence, synchronising};
use waveproof_program::{Fixup, Transfer, transfer};
use waveproof_semantics::definition::Control;
use waveproof_semantics::ir::{Access, Graph, Op, Reg, Space, Type, Value};
use waveproof_semantics::isa::{Field, Instruction};
use waveproof_semantics::lift::{State, Step};
use waveproof_semantics::{Semantics, Target};

use crate::program::{Exit, Next};
use crate::{FixedMemory, Side};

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
    /// How often each branch has gone back on a condition that was not known.
    repeats: BTreeMap<usize, usize>,
    steps: usize,
    /// The condition for each way out.
    pub(crate) exits: BTreeMap<Exit, Value>,
    /// A code for each barrier or message in order, or 0 if there are fewer.
    pub(crate) events: Vec<Value>,
    /// Whether a loop went on after its unrolling ended.
    pub(crate) unfinished: Value,
    /// Its stores and atomics.
    pub(crate) stores: Vec<Value>,
    /// Its loads, stores and atomics, in order.
    pub(crate) touches: Vec<Touch>,
    /// Those of them by which it talks to other waves, and its cache operations, in order.
    pub(crate) contacts: Vec<Contact>,
    /// The registers that each instruction writes.
    pub(crate) writes: BTreeMap<usize, BTreeSet<Reg>>,
}

/// What tells one event from another: a number, and whether M0 goes with it.
pub(crate) fn event_code(semantics: &Semantics<'_>, instruction: &Instruction, control: Control) -> (u64, bool) {
    let name = &semantics.isa().opcode(instruction.opcode()).name;
    let kind = if control == Control::Message { name } else { control.name() };
    let kind = kind.bytes().fold(1u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into())) | 1 << 31;
    let reads_m0 =
        instruction.field(Field::Src0).is_some_and(|code| Reg::Sgpr(code as u8) == Reg::m0(semantics.isa().arch()));
    let operands = instruction.get(Field::Simm16) << 16 | instruction.get(Field::Src0);
    (u64::from(kind) << 32 | u64::from(operands), reads_m0 || control == Control::Message)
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
    /// How often a branch may go back on an unknown condition.
    pub(crate) unroll: usize,
    pub(crate) deadline: Instant,
}

impl Run {
    pub(crate) fn start(g: &mut Graph, state: State, first: usize) -> Run {
        let path = Path { condition: g.truth(true), state: state.clone(), events: g.int(32, 0), address: g.int(64, 0) };
        Run {
            pending: BTreeMap::from([(first, path)]),
            finished: None,
            memory: state,
            repeats: BTreeMap::new(),
            steps: 0,
            exits: BTreeMap::new(),
            events: Vec::new(),
            unfinished: g.truth(false),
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
}

impl Runner<'_> {
    /// Runs up to `count` instructions from the start, as far as control goes straight on.
    pub(crate) fn run_prefix(&mut self, run: &mut Run, count: usize) -> Result<(), String> {
        for index in 0..count {
            let mut trial = run.pending[&index].state.clone();
            let step = self.lift(&mut trial, index)?;
            if step.jumps || step.control.is_some() {
                break;
            }
            self.step(run)?;
        }
        Ok(())
    }

    pub(crate) fn finish(&mut self, mut run: Run) -> Result<Run, String> {
        while !run.pending.is_empty() {
            self.step(&mut run)?;
        }
        Ok(run)
    }

    fn lift(&mut self, state: &mut State, index: usize) -> Result<Step, String> {
        let statement = &self.side.program.statements()[index];
        let is_unfilled =
            |it: &&waveproof_program::Reference| it.fixup != Fixup::Branch && statement.symbolic.is_empty();
        if let Some(symbol) = statement.relocation.as_ref().filter(is_unfilled) {
            return Err(format!("the value of `{symbol}` is not known until the code is linked"));
        }
        let base = self.g.input(Reg::Pc);
        state.set(Reg::Pc, self.g.with(Op::Add, base, self.side.program.offset(index).into()));
        let step = self.side.semantics.lift_symbolic(self.g, state, &statement.instruction, &statement.symbolic);
        step.map_err(|error| error.to_string())
    }

    /// Takes the earliest pending path one instruction further, so that paths meet before they go on.
    fn step(&mut self, run: &mut Run) -> Result<(), String> {
        let Some((index, mut path)) = run.pending.pop_first() else { return Ok(()) };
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
        let step = self.lift_on_path(run, &mut path, index)?;
        if let Some(role) = synchronising(isa, &statement.instruction).filter(|&it| it != Synchronising::Barrier) {
            let (reach, touches) = (coherence(isa, &statement.instruction), touched..run.touches.len());
            run.contacts.push(Contact { role, reach, index, condition: path.condition, events: path.events, touches });
        }
        run.writes.entry(index).or_default().extend(&step.writes);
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

    fn record_event(&mut self, run: &mut Run, path: &mut Path, instruction: &Instruction, control: Control) {
        let g = &mut *self.g;
        let (code, with_m0) = event_code(self.side.semantics, instruction, control);
        let m0 = if with_m0 { path.state.get(g, Reg::m0(self.side.semantics.isa().arch())) } else { g.int(32, 0) };
        let code = g.int(64, code.into());
        let code = g.concat(code, m0);
        run.events.push(g.like(code, 0));
        for (position, slot) in run.events.iter_mut().enumerate() {
            let here = g.with(Op::Eq, path.events, position as u128);
            let here = g.and(path.condition, here);
            *slot = g.select(here, code, *slot);
        }
        path.events = g.with(Op::Add, path.events, 1);
        if self.epochs.len() < run.events.len() {
            self.epochs.push(g.var(Type::B64, false));
        }
    }

    /// Lifts an instruction, with its stores enabled only on the path and its addresses moved by the path's epoch.
    fn lift_on_path(&mut self, run: &mut Run, path: &mut Path, index: usize) -> Result<Step, String> {
        let plain = self.g.as_const(path.condition) == Some(1) && self.g.as_const(path.events) == Some(0);
        let mut replaced = Vec::new();
        for space in Space::ALL {
            let g = &mut *self.g;
            let mut memory = run.memory.get(g, Reg::Memory(space));
            if !plain {
                // A store that does nothing makes this instruction's accesses new nodes, so no older one is rewritten.
                let args = [memory, g.var(Type::bits(space.address_width()), false), g.truth(false), g.int(8, 0)];
                let marker =
                    g.add_unsimplified(Op::Store(Access { space, bytes: 1, per_lane: false }), Type::Memory, &args);
                replaced.push((marker, std::mem::replace(&mut memory, marker)));
            }
            path.state.set(Reg::Memory(space), memory);
        }
        let exec = path.state.exec(self.g);
        let step = self.lift(&mut path.state, index)?;
        let g = &mut *self.g;
        for &access in &step.accesses {
            let node = *g.node(access);
            let (Op::Load(shape) | Op::Store(shape) | Op::Atomic(shape)) = node.op else { continue };
            let mut args = g.substitute(node.args(), &replaced);
            let touch =
                Touch { access: shape, address: args[1], enable: g.and(args[2], path.condition), exec, write: None };
            let touch = Some(touch).filter(|touch| g.as_const(touch.enable) != Some(0));
            let fixed = self.fixed.filter(|_| node.op == Op::Load(shape) && shape.space == Space::Global);
            if let Some(known) = fixed.and_then(|fixed| fixed.read(g, args[1], shape.bytes.into())) {
                let zero = g.like(known, 0);
                replaced.push((access, g.select(args[2], known, zero)));
                run.touches.extend(touch);
                continue;
            }
            if shape.space != Space::Scratch {
                let mut epoch = g.int(64, 0);
                for (position, &offset) in self.epochs.iter().enumerate() {
                    let now = g.with(Op::Eq, path.events, position as u128 + 1);
                    epoch = g.select(now, offset, epoch);
                }
                let epoch = g.zext(epoch, shape.space.address_width());
                args[1] = g.add(args[1], epoch);
            }
            let writes = node.op != Op::Load(shape);
            if writes {
                args[2] = g.and(args[2], path.condition);
            }
            let new = g.add_node(node.op, node.ty, &args);
            replaced.extend((new != access).then_some((access, new)));
            let write = (writes && g.node(new).op == node.op).then_some(new);
            run.stores.extend(write);
            run.touches.extend(touch.map(|touch| Touch { write, ..touch }));
        }
        for &reg in &step.writes {
            let value = path.state.get(g, reg);
            let state = if matches!(reg, Reg::Memory(_)) { &mut run.memory } else { &mut path.state };
            state.set(reg, g.substitute(&[value], &replaced)[0]);
        }
        Ok(step)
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
            Next::Index(to) => {
                let repeats = run.repeats.entry(index).or_default();
                *repeats += usize::from(to <= index && self.g.as_const(path.condition).is_none());
                if to <= index && *repeats > self.unroll {
                    run.unfinished = self.g.or(run.unfinished, path.condition);
                } else {
                    let path = merged(self.g, path, run.pending.remove(&to));
                    run.pending.insert(to, path);
                }
            }
        }
        Ok(())
    }

    /// Leaves from an instruction. A callee would come back, and what follows its call would go unseen.
    fn jump_out(&mut self, run: &mut Run, path: Path, index: usize, exit: Exit) -> Result<(), String> {
        if let [call, _, ..] = &self.side.program.statements()[index..]
            && matches!(transfer(self.side.semantics.isa(), &call.instruction, 0), Transfer::Call(_))
        {
            return Err(format!("calls are not modelled, and there is code after `{}`", call.text));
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
