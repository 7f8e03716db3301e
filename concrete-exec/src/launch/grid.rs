//! Shares the workgroups of a grid among threads, and lets them wait for each other.
//!
//! A thread runs one workgroup to its end and then the next, unless one seems to wait. That one is set aside, and gets
//! another go now and then. While none of those ends, ever more new ones are started beside them.
//!
//! A thread that has only idle workgroups leaves them to the others. If the last thread finds that a whole round
//! changes nothing, neither in any workgroup nor in global memory, then the launch would never end.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{MutexGuard, PoisonError};

use super::Shared;
use super::runner::Runner;
use super::workgroup::{Pause, Workgroup};
use crate::Fault;
use crate::memory::Journal;

/// A thread starts no more workgroups while those that wait have so many waves. That is more than a GPU holds.
const MAX_WAITING_WAVES: usize = 1 << 14;
/// A thread tells of its progress after about so many instructions.
const REPORT_INSTRUCTIONS: u64 = 1 << 15;

/// What threads have left to the others.
#[derive(Default)]
pub(super) struct Pool {
    /// How many threads are at work.
    threads: usize,
    waiting: Vec<Workgroup>,
    unstarted: Vec<Range<u64>>,
}

/// What a thread lends to the workgroup that it runs.
pub(super) struct Worker<'a, 'b, 'c> {
    pub(super) shared: &'a Shared<'a>,
    pub(super) runner: &'a mut Runner<'b, 'c>,
    pub(super) journal: Option<Journal>,
    /// How many instructions it has run.
    pub(super) instructions: u64,
    /// How many of those it has told of, and how many workgroups have ended since.
    reported: u64,
    ended: u64,
}

impl Worker<'_, '_, '_> {
    pub(super) fn report(&mut self) {
        if self.instructions - self.reported >= REPORT_INSTRUCTIONS {
            self.report_now();
            self.shared.ticker.iter().for_each(|ticker| ticker.tick(self.shared.progress));
        }
    }

    fn report_now(&mut self) {
        self.shared.progress.instructions.fetch_add(self.instructions - self.reported, Ordering::Relaxed);
        self.shared.progress.done.fetch_add(self.ended, Ordering::Relaxed);
        (self.reported, self.ended) = (self.instructions, 0);
    }
}

/// One thread's share of the grid.
struct Share<'a, 'b, 'c> {
    worker: Worker<'a, 'b, 'c>,
    /// The numbers that it has taken and not started, lowest first.
    unstarted: VecDeque<Range<u64>>,
    waiting: Vec<Workgroup>,
    /// The memory of one that has ended.
    spare: Option<Workgroup>,
}

impl<'a> Share<'a, '_, '_> {
    fn pool(&self) -> MutexGuard<'a, Pool> {
        self.worker.shared.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn next_number(&mut self) -> Option<u64> {
        let Shared { next, batch, plan, .. } = self.worker.shared;
        while let Some(numbers) = self.unstarted.front_mut() {
            if let Some(number) = numbers.next() {
                return Some(number);
            }
            self.unstarted.pop_front();
        }
        let first = Some(next.fetch_add(*batch, Ordering::Relaxed)).filter(|&first| first < plan.count)?;
        self.unstarted.push_back(first + 1..(first + batch).min(plan.count));
        Some(first)
    }

    fn run(&mut self, mut workgroup: Workgroup) -> Result<Pause, Box<Fault>> {
        let pause = workgroup.run(&mut self.worker)?;
        if pause == Pause::Ended {
            (self.worker.ended, self.spare) = (self.worker.ended + 1, Some(workgroup));
        } else {
            self.worker.runner.sanitizer.iter_mut().for_each(|sanitizer| sanitizer.set_aside());
            self.waiting.push(workgroup);
        }
        Ok(pause)
    }

    /// Starts workgroups until twice as many wait as now, or at least one. Tells whether it has started any.
    fn start_more(&mut self) -> Result<bool, Box<Fault>> {
        let most = self.waiting.first().map_or(1, |first| MAX_WAITING_WAVES / first.waves());
        let (goal, mut has_started) = ((2 * self.waiting.len()).clamp(1, most), false);
        while self.waiting.len() < goal && !self.worker.shared.stopped() {
            let Some(number) = self.next_number() else { break };
            let mut workgroup = self.spare.take().unwrap_or_default();
            workgroup.begin(number, self.worker.shared, self.worker.runner);
            has_started = true;
            self.run(workgroup)?;
        }
        Ok(has_started)
    }

    /// Gives each that waits another go. Tells whether any has ended, and whether all are idle.
    fn resume(&mut self) -> Result<(bool, bool), Box<Fault>> {
        let (mut has_ended, mut are_idle) = (false, true);
        for workgroup in std::mem::take(&mut self.waiting) {
            self.worker.runner.sanitizer.iter_mut().for_each(|sanitizer| sanitizer.take_up(workgroup.number));
            let pause = self.run(workgroup)?;
            (has_ended, are_idle) = (has_ended || pause == Pause::Ended, are_idle && pause == Pause::Idle);
        }
        Ok((has_ended, are_idle))
    }

    /// Takes over what other threads have left, and tells whether there was anything.
    fn adopt(&mut self, pool: &mut Pool) -> bool {
        let has_work = !pool.waiting.is_empty() || !pool.unstarted.is_empty();
        self.waiting.append(&mut pool.waiting);
        self.waiting.sort_by_key(|workgroup| workgroup.number);
        self.unstarted.extend(pool.unstarted.drain(..));
        self.unstarted.make_contiguous().sort_by_key(|numbers| numbers.start);
        has_work
    }

    fn work(&mut self) -> Result<(), Box<Fault>> {
        let shared = self.worker.shared;
        self.pool().threads += 1;
        while !shared.stopped() {
            let (has_ended, are_idle) = self.resume()?;
            // With a budget, whoever gave it has said how long to wait.
            let journal = self.worker.journal.take().filter(|_| shared.plan.budget.is_none());
            if has_ended || self.start_more()? {
                continue;
            }
            let mut pool = self.pool();
            if self.adopt(&mut pool) || !are_idle {
                continue;
            } else if pool.threads > 1 || self.waiting.is_empty() {
                pool.threads -= 1;
                pool.waiting.append(&mut self.waiting);
                pool.unstarted.extend(self.unstarted.drain(..).filter(|numbers| !numbers.is_empty()));
                break;
            } else if journal.is_some_and(|journal| !journal.shows_change(shared.global)) {
                let untaken = shared.plan.count.saturating_sub(shared.next.load(Ordering::Relaxed));
                let taken: u64 = self.unstarted.iter().map(|numbers| numbers.end - numbers.start).sum();
                return Err(self.waiting[0].endless(shared, taken + untaken));
            }
            self.worker.journal = Some(Journal::default());
        }
        Ok(())
    }
}

/// Runs workgroups until none is left for this thread.
pub(super) fn work(shared: &Shared<'_>, runner: &mut Runner<'_, '_>) {
    let worker = Worker { shared, runner, journal: None, instructions: 0, reported: 0, ended: 0 };
    let mut share = Share { worker, unstarted: VecDeque::new(), waiting: Vec::new(), spare: None };
    if let Err(fault) = share.work() {
        shared.failed.store(true, Ordering::Relaxed);
        shared.fault.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(fault);
    }
    share.worker.report_now();
}
