//! The operations that one wave has outstanding, along the one path that it takes.

use waveproof_semantics::definition::Control;
use waveproof_semantics::isa::Instruction;
use waveproof_semantics::{Arch, Effects};

use super::{Clash, Counters, Row, Traffic, Wait};

/// An operation that counts on one counter. A flat access is outstanding twice.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outstanding<T> {
    /// What the caller knows it by.
    pub tag: T,
    /// Its counter and its queue.
    pub row: &'static Row,
    /// How many later operations complete after it.
    pub behind: u8,
    effects: Effects,
    signature: u64,
}

impl<T> Outstanding<T> {
    /// The weakest wait after which it is complete.
    pub fn wait(&self) -> Wait {
        Wait::NONE.with(self.row.counter, Some(self.behind))
    }
}

/// Follows a wave's instructions in the order in which they run. For each, call [`wait`](Scoreboard::wait), then
/// [`clash`](Scoreboard::clash), then [`issue`](Scoreboard::issue).
#[derive(Clone)]
pub struct Scoreboard<T> {
    counters: &'static Counters,
    outstanding: Vec<Outstanding<T>>,
}

impl<T: Clone> Scoreboard<T> {
    /// That of a wave with nothing outstanding.
    pub fn new(arch: Arch) -> Self {
        Scoreboard { counters: Counters::of(arch), outstanding: Vec::new() }
    }

    /// What may not have completed yet, oldest first.
    pub fn outstanding(&self) -> &[Outstanding<T>] {
        &self.outstanding
    }

    /// Applies the wait of an instruction, and passes on each operation that is known to be complete now.
    pub fn wait(&mut self, instruction: &Instruction, effects: &Effects, completed: impl FnMut(Outstanding<T>)) {
        let (counters, wait) = (self.counters, self.counters.wait(instruction));
        let is_answered = |it: &Outstanding<T>| {
            effects.control == Some(Control::BarrierWait) && it.effects.control == Some(Control::BarrierSignal)
        };
        let is_done = |it: &mut Outstanding<T>| counters.is_complete(it.row, it.behind, &wait) || is_answered(it);
        self.outstanding.extract_if(.., is_done).for_each(completed);
    }

    /// The latest outstanding operation whose registers an instruction uses too early.
    pub fn clash(&self, instruction: &Instruction, effects: &Effects) -> Option<(&Outstanding<T>, Clash)> {
        let signature = effects.touches().iter().fold(0, |all, touch| all | touch.run.signature());
        let mut near = self.outstanding.iter().rev().filter(|it| it.signature & signature != 0);
        near.find_map(|it| Some((it, self.counters.clash(it.row, &it.effects, (instruction, effects))?)))
    }

    /// Counts an instruction's traffic, if it has any, and says which it is.
    pub fn issue(&mut self, instruction: &Instruction, effects: &Effects, tag: T) -> Option<Traffic> {
        let (counters, traffic) = (self.counters, self.counters.traffic(instruction)?);
        for older in self.outstanding.iter_mut().filter(|older| counters.follows(older.row, traffic)) {
            older.behind = older.behind.saturating_add(1);
        }
        for row in counters.rows(traffic) {
            // Without a queue nothing pushes an operation out, so a loop must not pile up copies of one.
            self.outstanding.retain(|it| row.queue.is_some() || it.row != row || it.effects != *effects);
            let signature = counters.guarded(row, effects).fold(0, |all, touch| all | touch.run.signature());
            self.outstanding.push(Outstanding { tag: tag.clone(), row, behind: 0, effects: *effects, signature });
        }
        Some(traffic)
    }
}
