//! Runs the waves of one workgroup in turn, and keeps its barrier.

use std::sync::atomic::Ordering;

use fastrand::Rng;
use waveproof_semantics::definition::Control;
use waveproof_semantics::ir::{HwReg, Reg};

use super::grid::Worker;
use super::runner::Runner;
use super::{DEFAULT_BUDGET, Shared};
use crate::executor::{Meter, Trap};
use crate::memory::{Scratch, Storage, View};
use crate::runtime::Services;
use crate::{Cause, Fault, Stream, Wave};

/// A wave gives way after about so many instructions, so that one which spins on another's store does not hold it up.
const TURN: u64 = 1 << 15;
/// The size of every barrier instruction, and of the one that sends a message.
const CONTROL_BYTES: u64 = 4;
/// A workgroup's state is first kept for comparison after so many instructions, or so many polls.
const FIRST_LOOK: (u64, u64) = (1 << 17, 32);
/// A workgroup that never repeats itself may be waiting all the same, if it counts its tries. It gives way after so many
/// polls, if they have come as thickly as in a tight loop. Otherwise it is probably at work, and gets a long while.
const POLLS: u64 = 1 << 8;
const TIGHT_LOOP: u64 = 1 << 6;
const LONG_WHILE: u64 = 1 << 22;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Status {
    ended: bool,
    /// It has signalled the barrier, which has not completed yet.
    signalled: bool,
    /// The barrier has completed since it last waited.
    released: bool,
    waiting: bool,
}

/// All that decides what a workgroup does next, apart from global memory. What differs soonest is compared first.
#[derive(Clone, Default, PartialEq, Eq)]
struct State {
    statuses: Vec<Status>,
    waves: Vec<(Wave, Scratch)>,
    lds: Storage,
}

/// Finds that a state has come before, by Brent's method: it keeps one, and a new one after twice as many rounds.
#[derive(Default)]
struct Repeats {
    kept: Option<State>,
    rounds: u64,
    window: u64,
    /// Whether the workgroup was in the kept state when it last gave way.
    has_rested: bool,
}

impl Repeats {
    /// After a round: why the workgroup should give way, if it should.
    fn check(&mut self, state: &State) -> Option<Pause> {
        if self.kept.as_ref() == Some(state) {
            self.rounds = 0;
            return Some(if std::mem::replace(&mut self.has_rested, true) { Pause::Idle } else { Pause::Waiting });
        }
        self.rounds += 1;
        if self.rounds > self.window {
            // One that has moved on since it waited is in another loop, whose period may well be short again.
            let window = if self.has_rested { self.window.min(15) } else { 2 * self.window + 1 };
            *self = Repeats { kept: Some(state.clone()), rounds: 0, window, has_rested: false };
        }
        None
    }
}

/// Why a workgroup gives way to others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pause {
    Ended,
    /// It keeps polling, and may be waiting.
    Polling,
    /// It goes round in a circle that only a change in global memory can break.
    Waiting,
    /// It is in the very state in which it last gave way.
    Idle,
}

/// The memory for one workgroup after the other.
#[derive(Default)]
pub(super) struct Workgroup {
    pub(super) number: u64,
    position: [u32; 3],
    state: State,
    services: Vec<Services>,
    /// The waves' numbers, in the order in which they take turns.
    order: Vec<usize>,
    /// With this, each round has another order and each turn another length.
    dice: Option<Rng>,
    budget: i64,
    /// How many instructions it has run, and how many of them were polls.
    work: (u64, u64),
    repeats: Repeats,
    /// The first thing that it printed on standard error, which is why it traps if it does.
    complaint: Option<String>,
    /// The size that the work-item ids were worked out for.
    ids: ([u32; 3], Vec<u32>),
}

impl Workgroup {
    /// Becomes the workgroup with this number, at its start.
    pub(super) fn begin(&mut self, number: u64, shared: &Shared<'_>, runner: &mut Runner<'_, '_>) {
        let (plan, State { statuses, waves, lds }) = (shared.plan, &mut self.state);
        let (position, size) = plan.workgroup(number);
        if self.ids.0 != size {
            self.ids = (size, plan.work_item_ids(size));
        }
        let lanes = plan.target().wave().lanes();
        let count = self.ids.1.len().div_ceil(lanes as usize);
        let blank = || (Wave::new(plan.target()), Scratch { bytes: Vec::new(), limit: plan.scratch_bytes, lanes });
        waves.resize_with(count, blank);
        for (((wave, scratch), ids), number) in waves.iter_mut().zip(self.ids.1.chunks(lanes as usize)).zip(0..) {
            plan.start(wave, position, (number, count as u32), ids);
            scratch.bytes.clear();
        }
        statuses.clear();
        statuses.resize(count, Status::default());
        if lds.bytes().len() == plan.lds_bytes as usize {
            lds.bytes_mut().fill(0);
        } else {
            *lds = Storage::copy_of(&vec![0; plan.lds_bytes as usize]);
        }
        self.services.resize_with(count, Services::default);
        self.order.clear();
        self.order.extend(0..count);
        if let Some(sanitizer) = &mut runner.sanitizer {
            sanitizer.begin_workgroup(number, waves.iter_mut().map(|(wave, _)| wave));
            shared.failed.fetch_or(sanitizer.is_full(), Ordering::Relaxed);
        }
        self.dice = plan.seed.map(|seed| Rng::with_seed(Rng::with_seed(seed).u64(..) ^ number));
        self.budget = plan.budget.map_or(DEFAULT_BUDGET, |instructions| instructions.min(i64::MAX as u64) as i64);
        (self.number, self.position, self.work, self.repeats, self.complaint) =
            (number, position, (0, 0), Repeats::default(), None);
    }

    pub(super) fn waves(&self) -> usize {
        self.order.len()
    }

    /// Runs until it ends or seems to wait for another workgroup.
    pub(super) fn run(&mut self, worker: &mut Worker<'_, '_, '_>) -> Result<Pause, Box<Fault>> {
        let before = self.work;
        while !self.state.statuses.iter().all(|status| status.ended) && !worker.shared.stopped() {
            self.round(worker).map_err(|(wave, trap)| self.fault(worker.shared, wave, trap))?;
            worker.report();
            let is_long = self.work.0 >= FIRST_LOOK.0 || self.work.1 >= FIRST_LOOK.1;
            if !is_long || self.state.statuses.iter().all(|status| status.ended) {
                continue;
            } else if let Some(pause) = self.repeats.check(&self.state) {
                return Ok(pause);
            }
            let (instructions, polls) = (self.work.0 - before.0, self.work.1.saturating_sub(before.1));
            if polls >= POLLS && instructions >= LONG_WHILE || polls >= POLLS.max(instructions / TIGHT_LOOP) {
                return Ok(Pause::Polling);
            }
        }
        Ok(Pause::Ended)
    }

    /// The fault of a workgroup that is in an endless loop. It is placed at a wave that is not at a barrier.
    pub(super) fn endless(&mut self, shared: &Shared<'_>, unstarted: u64) -> Box<Fault> {
        let rank = |status: &Status| (status.ended, status.waiting && !status.released);
        let wave = (0..self.waves()).min_by_key(|&wave| rank(&self.state.statuses[wave])).unwrap_or(0);
        self.fault(shared, wave, (self.state.waves[wave].0.get(Reg::Pc, 0), Cause::Endless { unstarted }))
    }

    fn fault(&mut self, shared: &Shared<'_>, wave: usize, (pc, mut cause): Trap) -> Box<Fault> {
        let Shared { plan, kernel, global, .. } = shared;
        (0..self.waves()).for_each(|wave| self.flush(shared, wave));
        if let Cause::Trapped { message } = &mut cause {
            *message = self.complaint.take();
        }
        let sizes = [plan.lds_bytes, plan.scratch_bytes].map(u64::from);
        let nearest = |address| global.nearest(address, &shared.launch.pointers(kernel));
        let fault = Fault::new(cause.placed(sizes, nearest), pc, &kernel.loaded.code, plan.target());
        Box::new(Fault { kernel: kernel.plain_name().into(), workgroup: self.position, wave: wave as u32, ..fault })
    }

    /// Gives each wave that can run a turn.
    fn round(&mut self, worker: &mut Worker<'_, '_, '_>) -> Result<(), (usize, Trap)> {
        let (shared, mut progressed) = (worker.shared, false);
        let is_weighted = shared.plan.budget.is_none();
        self.dice.iter_mut().for_each(|dice| dice.shuffle(&mut self.order));
        for index in 0..self.order.len() {
            let (number, State { statuses, waves, lds }) = (self.order[index], &mut self.state);
            let status = &mut statuses[number];
            if status.ended || status.waiting && !std::mem::take(&mut status.released) {
                continue;
            }
            let has_passed = std::mem::take(&mut status.waiting);
            progressed = true;
            // In a workgroup of one wave, the barrier instructions do nothing and SCC stays clear.
            let first_to_signal = statuses.len() > 1 && !statuses.iter().any(|status| status.signalled);
            let (wave, scratch) = &mut waves[number];
            wave.set(Reg::Hw(HwReg::FirstAtBarrier), first_to_signal.into());
            let turn = self.dice.as_mut().map_or(TURN, |dice| TURN >> dice.u32(..=TURN.ilog2()));
            let mut meter = Meter::new(self.budget, is_weighted, turn, shared.clock + worker.instructions);
            let (services, journal) = (Some(&mut self.services[number]), worker.journal.as_mut());
            let view = View { global: shared.global, lds, scratch, services, journal };
            let control = worker.runner.turn(((self.position, number as u32), has_passed), wave, view, &mut meter);
            let pc = wave.get(Reg::Pc, 0);
            // Getting here takes time too, which matters in an endless loop of barriers.
            self.budget = meter.left - if is_weighted { 100 } else { 0 };
            worker.instructions += meter.instructions;
            self.work = (self.work.0 + meter.instructions, self.work.1 + meter.polls);
            if meter.has_read_clock {
                // What it does next may depend on the time.
                (self.repeats.kept, self.repeats.has_rested) = (None, false);
            }
            match control.map_err(|trap| (number, trap))? {
                Some(Control::Message) => {
                    self.answer(shared, number).map_err(|cause| (number, (pc.wrapping_sub(CONTROL_BYTES), cause)))?
                }
                Some(control) => {
                    self.flush(shared, number);
                    self.obey(worker.runner, number, control)
                }
                None if self.budget <= 0 => return Err((number, (pc, Cause::BudgetExhausted))),
                None => {}
            }
        }
        let first = self.state.statuses.iter().position(|status| !status.ended).filter(|_| !progressed);
        first.map_or(Ok(()), |first| {
            Err((first, (self.state.waves[first].0.get(Reg::Pc, 0).wrapping_sub(CONTROL_BYTES), Cause::Deadlock)))
        })
    }

    /// A wave has sent a message, which may be a call to the host.
    fn answer(&mut self, shared: &Shared<'_>, wave: usize) -> Result<(), Cause> {
        if self.services[wave].answer(&mut |stream, text| print(shared, &mut self.complaint, stream, text))? {
            // The atomics of the call were no wait for another workgroup.
            self.work.1 = 0;
        }
        Ok(())
    }

    fn flush(&mut self, shared: &Shared<'_>, wave: usize) {
        let sink = &mut |stream, text: &str| print(shared, &mut self.complaint, stream, text);
        self.services[wave].flush(&shared.kernel.loaded.formats, sink);
    }

    fn obey(&mut self, runner: &mut Runner<'_, '_>, number: usize, control: Control) {
        let State { statuses, waves, .. } = &mut self.state;
        let alone = statuses.len() == 1;
        let status = &mut statuses[number];
        status.ended = control == Control::End;
        let signals = matches!(control, Control::Barrier | Control::BarrierSignal);
        status.signalled |= signals;
        status.waiting = !alone && matches!(control, Control::Barrier | Control::BarrierWait);
        if let (Some(sanitizer), true, (wave, _)) = (&mut runner.sanitizer, signals, &waves[number]) {
            sanitizer.signal(wave.get(Reg::Pc, 0).wrapping_sub(CONTROL_BYTES), wave.exec());
        }
        // Waves that have ended no longer count.
        if statuses.iter().all(|status| status.ended || status.signalled) {
            let first = |signalled| statuses.iter().position(|status| status.signalled == signalled);
            if let Some((sanitizer, signalled)) = runner.sanitizer.as_mut().zip(first(true)) {
                sanitizer.complete(signalled, first(false));
            }
            statuses.iter_mut().for_each(|status| (status.signalled, status.released) = (false, true));
        }
    }
}

fn print(shared: &Shared<'_>, complaint: &mut Option<String>, stream: Stream, text: &str) {
    if stream == Stream::Error {
        complaint.get_or_insert_with(|| text.trim().to_owned());
    }
    shared.launch.print(stream, text);
}
