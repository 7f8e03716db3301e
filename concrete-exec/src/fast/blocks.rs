//! Finds, compiles and chains the blocks of a piece of code.

use rustc_hash::FxHashMap;
use waveproof_semantics::definition::Control;
use waveproof_semantics::ir::{Graph, Op, Reg, Value};
use waveproof_semantics::isa::Format;
use waveproof_semantics::lift::State;
use waveproof_semantics::{Semantics, Target};

use super::arena::Arena;
use super::host::{Host, Job, dispatch};
use super::kernels::execute;
use super::lower::Lowering;
use super::program::{Probe, Program, Slot};
use super::registers::Registers;
use super::shadow::Shadowing;
use crate::executor::{Code, Engine, Meter, Trap};
use crate::observer::Event;
use crate::reference::{Environment, Piece};
use crate::runtime::{Request, polls};
use crate::{Cause, Executor, Wave};

/// A longer run of instructions is split, which bounds the temporaries.
const MAX_INSTRUCTIONS: u32 = 200;
const MAX_NODES: usize = 20_000;
/// Code that keeps changing MODE could otherwise compile without end.
const MAX_BLOCKS: usize = 1 << 16;

/// Who an executor compiles its blocks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flavor {
    Plain,
    /// Blocks follow unwritten bits, and report each access.
    Sanitized,
    /// Each block is announced, and ends with its first access, so that a listener knows whose that is.
    Tapped,
}

/// What a block is compiled for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    pc: u64,
    mode: u32,
    every_lane: bool,
}

struct Block {
    program: Program,
    instructions: u32,
    polls: u32,
    /// A trap or a clock comes next, which is no part of the block.
    request: Option<Request>,
    /// The address after its last instruction.
    end: u64,
    control: Option<Control>,
    /// The blocks that last came after it.
    successors: [Option<(Key, usize)>; 2],
}

pub(crate) struct FastEngine {
    semantics: &'static Semantics<'static>,
    target: Target,
    code: Code,
    pub(crate) executor: Executor,
    flavor: Flavor,
    arena: Arena,
    registers: Registers,
    /// The slots of the two halves of the PC, of MODE, and of the two halves of EXEC.
    steering: [Slot; 5],
    blocks: Vec<Block>,
    numbers: FxHashMap<Key, usize>,
}

impl FastEngine {
    pub(crate) fn new(target: Target, code: Code, flavor: Flavor) -> FastEngine {
        let mut arena = Arena::new(target.wave().lanes());
        let mut registers = Registers::new();
        let steering =
            [Reg::Pc, Reg::Mode, Reg::EXEC_LO, Reg::EXEC_HI].map(|reg| registers.slots(reg, &mut arena)).concat();
        let (semantics, steering) =
            (waveproof_snapshots::semantics(target.arch()), std::array::from_fn(|index| steering[index]));
        FastEngine {
            semantics,
            target,
            code,
            executor: Executor::Fast,
            flavor,
            arena,
            registers,
            steering,
            blocks: Vec::new(),
            numbers: FxHashMap::default(),
        }
    }

    #[inline(always)]
    fn key(&self, lanes: usize) -> Key {
        let dword = |index: usize| self.arena.uniform(self.steering[index]);
        let exec = if lanes == 32 { dword(3) } else { dword(3) & dword(4) };
        Key { pc: u64::from(dword(1)) << 32 | u64::from(dword(0)), mode: dword(2), every_lane: exec == u32::MAX }
    }

    #[inline(never)]
    fn announce(&self, pc: u64, instructions: u32, outside: &mut dyn Environment) {
        let [low, high] = [3, 4].map(|index| u64::from(self.arena.uniform(self.steering[index])));
        outside.observe(&Event::Run {
            pc,
            instructions,
            exec: if self.arena.lanes == 32 { low } else { high << 32 | low },
        });
    }

    /// Finds or compiles a block, and remembers it as a successor of the previous one.
    #[inline(never)]
    fn link(&mut self, key: Key, previous: Option<usize>) -> Result<usize, Trap> {
        let number = match self.numbers.get(&key) {
            Some(&number) => number,
            None => {
                let block = self.compile(key).map_err(|cause| (key.pc, cause))?;
                if self.blocks.len() == MAX_BLOCKS {
                    (self.blocks, self.numbers) = Default::default();
                }
                self.numbers.insert(key, self.blocks.len());
                self.blocks.push(block);
                self.blocks.len() - 1
            }
        };
        if let Some(block) = previous.and_then(|previous| self.blocks.get_mut(previous)) {
            block.successors = [Some((key, number)), block.successors[0]];
        }
        Ok(number)
    }

    fn compile(&mut self, key: Key) -> Result<Block, Cause> {
        let (mut graph, mut state) = (Graph::new(self.target.wave()), State::default());
        state.set(Reg::Pc, graph.int(64, key.pc.into()));
        state.set(Reg::Mode, graph.int(32, key.mode.into()));
        let exec = &[Reg::EXEC_LO, Reg::EXEC_HI][..self.target.wave().lanes() as usize / 32];
        exec.iter().filter(|_| key.every_lane).for_each(|&half| state.set(half, graph.int(32, u32::MAX.into())));
        let entry = state.clone();
        let (mut pc, mut instructions, mut control) = (key.pc, 0, None);
        let (mut last, mut exec_writer) = (key.pc, None);
        let (mut poll_count, mut request) = (0, None);
        let mut accesses: FxHashMap<Value, (u64, Piece)> = FxHashMap::default();
        let mut checks = FxHashMap::default();
        while control.is_none() && instructions < MAX_INSTRUCTIONS && graph.len() < MAX_NODES {
            if self.code.ends_at(pc) {
                control = Some(Control::End);
                break;
            }
            // An instruction that faults starts a block of its own, so that those before it run first.
            let instruction = match self.code.fetch(self.semantics.isa(), pc) {
                Ok(instruction) => instruction,
                Err(cause) if instructions == 0 => return Err(cause),
                Err(_) => break,
            };
            request = Request::of(self.target, &instruction);
            if request.is_some() {
                break;
            }
            // Vector instructions after a write of EXEC get a block that knows whether it is full.
            let format = self.semantics.isa().opcode(instruction.opcode()).format;
            if exec_writer.is_some() && !format.is_scalar_alu() && format != Format::Smem {
                break;
            }
            let step = match self.semantics.lift_often(&mut graph, &mut state, &instruction) {
                Ok(step) => step,
                Err(error) if instructions == 0 => return Err(error.into()),
                Err(_) => break,
            };
            let others = step.accesses.iter().map(|&access| (access, Piece::default()));
            for (access, piece) in Piece::of(&graph, &step.accesses).into_iter().chain(others) {
                accesses.entry(access).or_insert((pc, piece));
            }
            poll_count += u32::from(polls(self.semantics.isa(), &instruction));
            step.forbidden.iter().for_each(|&(row, condition)| _ = checks.entry(condition).or_insert((pc, row)));
            (last, exec_writer) = (pc, step.writes.iter().any(|reg| exec.contains(reg)).then_some(pc).or(exec_writer));
            (pc, instructions, control) = (pc + instruction.size() as u64, instructions + 1, step.control);
            if step.jumps || step.writes.contains(&Reg::Mode) || self.flavor == Flavor::Tapped && !accesses.is_empty() {
                break;
            }
        }
        let results: Vec<(Reg, Value)> =
            state.iter().filter(|&known| !entry.iter().any(|same| same == known)).collect();
        let (arena, registers) = (&mut self.arena, &mut self.registers);
        let roots = results.iter().map(|&(_, value)| value).chain(accesses.keys().copied());
        let mut leaf =
            |value| if let Op::Input(reg) = graph.node(value).op { registers.slots(reg, arena) } else { Vec::new() };
        let origin = |access| accesses.get(&access).copied().unwrap_or((key.pc, Piece::default()));
        let mut lowering = Lowering::new(&graph, roots, &mut leaf, &origin, &checks, self.flavor == Flavor::Tapped);
        let placed = results
            .iter()
            .flat_map(|&(reg, value)| lowering.planes(value).iter().copied().zip(registers.slots(reg, arena)));
        // The high half of the PC seldom changes.
        let is_kept =
            |plane, slot| slot == self.steering[1] && lowering.e.as_constant(plane) == Some((key.pc >> 32) as u32);
        let mut placed: Vec<_> = placed.filter(|&(plane, slot)| !is_kept(plane, slot)).collect();
        if self.flavor == Flavor::Sanitized {
            let (steering, block) = (self.steering, Probe::Block { pc: key.pc, instructions });
            let mut slot_of = |slot| if steering.contains(&slot) { None } else { registers.shadow(slot, arena) };
            let writer = |slot| exec_writer.filter(|_| steering[3..].contains(&slot)).unwrap_or(last);
            placed.extend(Shadowing::new(&mut lowering.e, block, &mut slot_of).results(&placed, writer));
        }
        Ok(Block {
            program: lowering.e.schedule(arena, &placed),
            instructions,
            polls: poll_count,
            request,
            end: pc,
            control,
            successors: [None; 2],
        })
    }
}

struct Run<'a> {
    engine: &'a mut FastEngine,
    wave: &'a mut Wave,
    outside: &'a mut dyn Environment,
    meter: &'a mut Meter,
    keep: bool,
}

/// What going from one block to the next weighs.
const TRANSITION_WEIGHT: u32 = 5;

impl Job for Run<'_> {
    type Output = Result<Option<Control>, Trap>;

    #[inline(always)]
    fn run<H: Host<W>, const W: usize, const N: usize>(self) -> Self::Output {
        let Run { engine, wave, outside, meter, keep } = self;
        engine.registers.load::<W, N>(wave, &mut engine.arena, [0; 2]);
        let (mut previous, mut successors, mut end) = (None, [None; 2], 0);
        let control = loop {
            let key = engine.key(W * N);
            if meter.turn_ends(end, key.pc) {
                break None;
            }
            let number = match successors {
                [Some((known, number)), _] | [_, Some((known, number))] if known == key => number,
                _ => {
                    let loaded = engine.registers.counts();
                    let number = engine.link(key, previous)?;
                    engine.registers.load::<W, N>(wave, &mut engine.arena, loaded);
                    number
                }
            };
            let block = &engine.blocks[number];
            if meter.left <= 0 && (block.instructions > 0 || block.request.is_some()) {
                break None;
            } else if engine.flavor == Flavor::Tapped {
                engine.announce(key.pc, block.instructions, outside);
            }
            execute::<H, W, N>(&block.program, &mut engine.arena, outside)?;
            meter.charge(block.instructions, block.polls, block.program.weight + TRANSITION_WEIGHT);
            if block.control.is_some() {
                break block.control;
            } else if let Some(request) = block.request {
                engine.announce(block.end, 1, outside);
                engine.registers.save::<W, N>(&engine.arena, wave);
                meter.charge(1, 0, TRANSITION_WEIGHT);
                return request.answer(wave, meter).map(|()| None).map_err(|cause| (block.end, cause));
            }
            (previous, successors, end) = (Some(number), block.successors, block.end);
        };
        if keep || control != Some(Control::End) {
            engine.registers.save::<W, N>(&engine.arena, wave);
        }
        Ok(control)
    }
}

impl Engine for FastEngine {
    fn run(
        &mut self,
        wave: &mut Wave,
        outside: &mut dyn Environment,
        meter: &mut Meter,
        keep: bool,
    ) -> Result<Option<Control>, Trap> {
        // The sanitizer's own memory grows as it is used.
        self.arena.turn += u64::from(self.flavor == Flavor::Plain);
        let (lanes, executor) = (self.arena.lanes, self.executor);
        dispatch(Run { engine: self, wave, outside, meter, keep }, lanes, executor)
    }
}
