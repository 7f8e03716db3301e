//! The checks that depend only on which instructions a wave has run: waits, and the range of registers.
//!
//! Waves take the same few paths again and again. So each state of a wave is kept once, with the state that each block
//! leads to from there, and a block that has been seen in a state costs one lookup.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use waveproof_program::Allocated;
use waveproof_program::hazards::{Counter, Counters, Row, Scoreboard, Traffic};
use waveproof_semantics::ir::Reg;
use waveproof_semantics::{RegSet, Run, Target};

use super::FindingKind;
use super::report::{Report, Spot};
use crate::executor::Code;

/// With more states than this, they are forgotten and found again.
const MAX_STATES: usize = 1 << 14;
/// How many reads of unwritten registers a state remembers.
const MAX_SUSPECTS: usize = 8;

/// What a wave's path has led to.
pub(super) struct State {
    /// Operations are tagged with their addresses.
    scoreboard: Scoreboard<u64>,
    written: RegSet,
    /// The last few instructions that read a register before anything wrote it, in any lane.
    pub(super) suspects: Vec<(u64, Reg)>,
    /// Each LDS instruction of the last block, with each direct load into LDS that was under way when it ran.
    pub(super) overtaken: Vec<(u64, u64)>,
    /// The blocks that have run in this state, with the number of the next.
    next: RefCell<Vec<((u64, u32), usize)>>,
    /// When it was found, counted in times that the states were forgotten.
    generation: u32,
}

impl State {
    /// The address of each operation that may still be about to write LDS, once for each time that it was issued.
    pub(super) fn writes_under_way(&self) -> impl Iterator<Item = u64> {
        let reaches_lds = |row: &Row| match row.traffic {
            Traffic::Lds | Traffic::LoadToLds => true,
            Traffic::FlatStore => matches!(row.counter, Counter::Lgkm | Counter::Ds),
            _ => false,
        };
        self.scoreboard.outstanding().iter().filter(move |it| reaches_lds(it.row)).map(|it| it.tag)
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    outstanding: Vec<(u64, Counter, u8)>,
    written: Vec<Reg>,
    suspects: Vec<(u64, Reg)>,
    overtaken: Vec<(u64, u64)>,
}

pub(super) struct Paths {
    target: Target,
    code: Code,
    allocated: Option<Allocated>,
    states: Vec<Rc<State>>,
    numbers: FxHashMap<Key, usize>,
    generation: u32,
    first: Rc<State>,
}

impl Paths {
    /// `written` has the registers that a wave starts with.
    pub(super) fn new(target: Target, code: Code, allocated: Option<Allocated>, written: RegSet) -> Paths {
        let (scoreboard, (suspects, overtaken, next, states, numbers)) =
            (Scoreboard::new(target.arch()), Default::default());
        let first = Rc::new(State { scoreboard, written, suspects, overtaken, next, generation: 0 });
        Paths { target, code, allocated, states, numbers, generation: 0, first }
    }

    pub(super) fn first(&self) -> Rc<State> {
        self.first.clone()
    }

    /// Takes a wave through a block, which is the address of its first instruction and their number.
    #[inline]
    pub(super) fn advance(&mut self, state: &mut Rc<State>, block: (u64, u32), report: &mut Report<'_>) {
        let known = state.next.borrow().iter().find(|(other, _)| *other == block).map(|&(_, number)| number);
        let number = known.filter(|_| state.generation == self.generation).unwrap_or_else(|| {
            let number = self.follow(state, block, report);
            state.next.borrow_mut().extend((state.generation == self.generation).then_some((block, number)));
            number
        });
        *state = self.states[number].clone();
    }

    #[inline(never)]
    fn follow(&mut self, from: &State, (mut pc, instructions): (u64, u32), report: &mut Report<'_>) -> usize {
        let (arch, semantics) = (self.target.arch(), waveproof_snapshots::semantics(self.target.arch()));
        let (mut scoreboard, mut written, mut suspects) =
            (from.scoreboard.clone(), from.written, from.suspects.clone());
        let mut overtaken = Vec::new();
        for _ in 0..instructions {
            let Ok(instruction) = self.code.fetch(semantics.isa(), pc) else { break };
            let effects = semantics.effects(&instruction, self.target.wave());
            scoreboard.wait(&instruction, &effects, drop);
            if let Some((issued, clash)) = scoreboard.clash(&instruction, &effects) {
                let (registers, verb) = (clash.registers.name(arch), if clash.reads { "read" } else { "overwritten" });
                let waits = Counters::of(arch).instructions(issued.wait());
                let waits: Vec<String> = waits.iter().map(|wait| report.codec.print(wait)).collect();
                let spots = [Spot::of("issued", issued.tag), Spot::of(verb, pc)];
                report.add(FindingKind::Wait, &spots, || {
                    format!(
                        "{registers} is {verb} while an earlier operation may still use it; `{}` is missing",
                        waits.join("; ")
                    )
                });
            }
            if scoreboard.issue(&instruction, &effects, pc) == Some(Traffic::Lds) {
                let direct = scoreboard.outstanding().iter().filter(|it| it.row.traffic == Traffic::LoadToLds);
                overtaken.extend(direct.map(|it| (pc, it.tag)));
            }
            for touch in effects.touches() {
                self.check_range(touch.run, pc, report);
                let unwritten = touch.run.iter().find(|&reg| touch.reads && !touch.writes && !written.contains(reg));
                suspects.extend(unwritten.map(|reg| (pc, reg)).filter(|suspect| !suspects.contains(suspect)));
            }
            effects.writes().for_each(|run| written.insert(run));
            pc += instruction.size() as u64;
        }
        suspects.drain(..suspects.len().saturating_sub(MAX_SUSPECTS));
        if self.states.len() == MAX_STATES {
            (self.states, self.numbers, self.generation) = (Vec::new(), FxHashMap::default(), self.generation + 1);
            let State { scoreboard, written, .. } = &*self.first;
            let (scoreboard, (suspects, overtaken, next)) = (scoreboard.clone(), Default::default());
            self.first = Rc::new(State {
                scoreboard,
                written: *written,
                suspects,
                overtaken,
                next,
                generation: self.generation,
            });
        }
        let outstanding = scoreboard.outstanding().iter().map(|it| (it.tag, it.row.counter, it.behind)).collect();
        *self
            .numbers
            .entry(Key {
                outstanding,
                written: written.iter().collect(),
                suspects: suspects.clone(),
                overtaken: overtaken.clone(),
            })
            .or_insert_with(|| {
                let (next, generation) = (RefCell::default(), self.generation);
                self.states.push(Rc::new(State { scoreboard, written, suspects, overtaken, next, generation }));
                self.states.len() - 1
            })
    }

    fn check_range(&self, run: Run, pc: u64, report: &mut Report<'_>) {
        let beyond = run.iter().find_map(|reg| Some((reg, self.allocated?.limit_passed_by(reg)?)));
        if let Some((reg, (count, file))) = beyond {
            report.add(FindingKind::RegisterRange, &[Spot::of("used", pc)], || {
                format!("{} is beyond the {count} {file} that the descriptor allocates", reg.name(self.target.arch()))
            });
        }
    }
}
