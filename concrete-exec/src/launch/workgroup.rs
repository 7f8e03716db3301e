//! Runs the waves of one workgroup in turn, and keeps its barrier.

use std::sync::atomic::Ordering;

use fastrand::Rng;
use waveproof_semantics::definition::Control;
use waveproof_semantics::ir::{HwReg, Reg};

use super::{DEFAULT_BUDGET, Shared};
use crate::executor::{Engine, Meter, Trap};
use crate::memory::{Scratch, Storage, View};
use crate::sanitizer::{Sanitizer, Watched};
use crate::{Cause, Fault, Wave};

/// A wave gives way after about so many instructions, so that one which spins on another's store does not hold it up.
const TURN: u64 = 1 << 15;
/// Code that is compiled for the sanitizer weighs up to so many times as much.
const SANITIZER_WORK: i64 = 4;
/// The size of every barrier instruction.
const BARRIER_BYTES: u64 = 4;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Status {
    ended: bool,
    /// It has signalled the barrier, which has not completed yet.
    signalled: bool,
    /// The barrier has completed since it last waited.
    released: bool,
    waiting: bool,
}

/// The memory for one workgroup after the other.
pub(super) struct Workgroup<'a, 'b> {
    shared: &'a Shared<'a>,
    sanitizer: Option<&'a mut Sanitizer<'b>>,
    waves: Vec<(Wave, Scratch)>,
    statuses: Vec<Status>,
    /// The waves' numbers, in the order in which they take turns.
    order: Vec<usize>,
    lds: Storage,
    /// The size that the work-item ids were worked out for.
    ids: ([u32; 3], Vec<u32>),
    pub(super) instructions: u64,
}

impl<'a, 'b> Workgroup<'a, 'b> {
    pub(super) fn new(shared: &'a Shared<'a>, sanitizer: Option<&'a mut Sanitizer<'b>>) -> Self {
        let lds = Storage::copy_of(&vec![0; shared.plan.lds_bytes as usize]);
        let (waves, statuses, order, ids) = Default::default();
        Workgroup { shared, sanitizer, waves, statuses, order, lds, ids, instructions: 0 }
    }

    pub(super) fn run(&mut self, number: u64, engine: &mut dyn Engine) -> Result<(), Box<Fault>> {
        let Shared { plan, kernel, global, .. } = self.shared;
        let (position, size) = plan.workgroup(number);
        if self.ids.0 != size {
            self.ids = (size, plan.work_item_ids(size));
        }
        let lanes = plan.target().wave().lanes();
        let count = self.ids.1.len().div_ceil(lanes as usize);
        let blank = || (Wave::new(plan.target()), Scratch { bytes: Vec::new(), limit: plan.scratch_bytes, lanes });
        self.waves.resize_with(self.waves.len().max(count), blank);
        for (((wave, scratch), ids), number) in self.waves.iter_mut().zip(self.ids.1.chunks(lanes as usize)).zip(0..) {
            plan.start(wave, position, (number, count as u32), ids);
            scratch.bytes.clear();
        }
        self.statuses.clear();
        self.statuses.resize(count, Status::default());
        self.lds.bytes_mut().fill(0);
        self.order.clear();
        self.order.extend(0..count);
        if let Some(sanitizer) = &mut self.sanitizer {
            sanitizer.begin_workgroup(position, self.waves[..count].iter_mut().map(|(wave, _)| wave));
            self.shared.failed.fetch_or(sanitizer.is_full(), Ordering::Relaxed);
        }
        let dice = plan.seed.map(|seed| Rng::with_seed(Rng::with_seed(seed).u64(..) ^ number));
        self.schedule(position, dice, engine).map_err(|(wave, (pc, cause))| {
            let fault = Fault::new(
                cause,
                pc,
                &kernel.loaded.code,
                plan.target(),
                global,
                [plan.lds_bytes, plan.scratch_bytes].map(u64::from),
            );
            Box::new(Fault { kernel: kernel.name.clone(), workgroup: position, wave: wave as u32, ..fault })
        })
    }

    /// Waves take turns by their numbers. With `dice`, each round has another order and each turn another length.
    fn schedule(
        &mut self,
        position: [u32; 3],
        mut dice: Option<Rng>,
        engine: &mut dyn Engine,
    ) -> Result<(), (usize, Trap)> {
        let given = self.shared.plan.budget.map(|instructions| instructions.min(i64::MAX as u64) as i64);
        let mut budget = given.unwrap_or(DEFAULT_BUDGET * if self.sanitizer.is_some() { SANITIZER_WORK } else { 1 });
        while let Some(first) = self.statuses.iter().position(|status| !status.ended).filter(|_| !self.shared.stopped())
        {
            let mut progressed = false;
            dice.iter_mut().for_each(|dice| dice.shuffle(&mut self.order));
            for index in 0..self.order.len() {
                let number = self.order[index];
                let status = &mut self.statuses[number];
                if status.ended || status.waiting && !std::mem::take(&mut status.released) {
                    continue;
                }
                let has_passed = std::mem::take(&mut status.waiting);
                progressed = true;
                // In a workgroup of one wave, the barrier instructions do nothing and SCC stays clear.
                let first_to_signal = self.statuses.len() > 1 && !self.statuses.iter().any(|status| status.signalled);
                let (wave, scratch) = &mut self.waves[number];
                wave.set(Reg::Hw(HwReg::FirstAtBarrier), first_to_signal.into());
                let turn = dice.as_mut().map_or(TURN, |dice| TURN >> dice.u32(..=TURN.ilog2()));
                let mut meter = Meter { left: budget, weighted: given.is_none(), instructions: 0, turn };
                engine.announce(position, number as u32);
                let mut view = View { global: self.shared.global, lds: &mut self.lds, scratch };
                let control = match self.sanitizer.as_deref_mut() {
                    None => engine.run(wave, &mut view, &mut meter, false),
                    Some(sanitizer) => {
                        sanitizer.resume(number, has_passed);
                        engine.run(wave, &mut Watched { view, sanitizer }, &mut meter, false)
                    }
                };
                (budget, self.instructions) = (meter.left, self.instructions + meter.instructions);
                match control.map_err(|trap| (number, trap))? {
                    Some(control) => self.obey(number, control),
                    None if budget <= 0 => return Err((number, (wave.get(Reg::Pc, 0), Cause::BudgetExhausted))),
                    None => {}
                }
                // Getting here takes time too, which matters in an endless loop of barriers.
                budget -= if given.is_none() { 100 } else { 0 };
            }
            if !progressed {
                return Err((
                    first,
                    (self.waves[first].0.get(Reg::Pc, 0).wrapping_sub(BARRIER_BYTES), Cause::Deadlock),
                ));
            }
        }
        Ok(())
    }

    fn obey(&mut self, number: usize, control: Control) {
        let alone = self.statuses.len() == 1;
        let status = &mut self.statuses[number];
        status.ended = control == Control::End;
        let signals = matches!(control, Control::Barrier | Control::BarrierSignal);
        status.signalled |= signals;
        status.waiting = !alone && matches!(control, Control::Barrier | Control::BarrierWait);
        if let (Some(sanitizer), true, (wave, _)) = (&mut self.sanitizer, signals, &self.waves[number]) {
            sanitizer.signal(wave.get(Reg::Pc, 0).wrapping_sub(BARRIER_BYTES), wave.exec());
        }
        // Waves that have ended no longer count.
        if self.statuses.iter().all(|status| status.ended || status.signalled) {
            let first = |signalled| self.statuses.iter().position(|status| status.signalled == signalled);
            if let Some((sanitizer, signalled)) = self.sanitizer.as_mut().zip(first(true)) {
                sanitizer.complete(signalled, first(false));
            }
            self.statuses.iter_mut().for_each(|status| (status.signalled, status.released) = (false, true));
        }
    }
}
