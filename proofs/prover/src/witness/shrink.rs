//! Makes a counterexample as ordinary as it can be: the usual mode, every lane active and alike, few bits set.

use std::time::Instant;

use waveproof_semantics::Mode;
use waveproof_semantics::ir::{Op, Reg, Value, mask};

use super::{Difference, Sample, Search};

/// How many values may be computed in all. A tenth of that is done however late it is.
const WORK: usize = 6_000_000;

struct Shrinker<'s, 'a> {
    search: &'s mut Search<'a>,
    best: Difference,
    racy: bool,
    spent: usize,
    deadline: Instant,
}

impl Search<'_> {
    pub(crate) fn shrink(&mut self, found: Difference, deadline: Instant) -> Difference {
        let racy = self.plan.evaluate(&self.goal.graph, &found.sample).has_race();
        let mut shrinker = Shrinker { search: self, best: found, racy, spent: 0, deadline };
        shrinker.run();
        shrinker.best
    }
}

impl Shrinker<'_, '_> {
    /// Keeps a change if the sides still differ, no later than they did, and it brings no race.
    fn attempt(&mut self, change: impl FnOnce(&mut Sample)) -> bool {
        let mut sample = self.best.sample.clone();
        change(&mut sample);
        if sample == self.best.sample || self.spent > WORK || self.spent > WORK / 10 && Instant::now() > self.deadline {
            return sample == self.best.sample;
        }
        let values = self.search.plan.evaluate(&self.search.goal.graph, &sample);
        self.spent += values.work();
        let racy = values.has_race();
        let found =
            self.search.judge(sample, &values).filter(|found| (self.racy || !racy) && found.output <= self.best.output);
        found.map(|found| (self.best, self.racy) = (found, racy)).is_some()
    }

    fn set(&mut self, leaf: Value, change: impl Fn(u128) -> u128) -> bool {
        self.attempt(|sample| {
            sample.leaves.entry(leaf).or_insert(vec![0]).iter_mut().for_each(|bits| *bits = change(*bits))
        })
    }

    fn try_exec(&mut self, exec: u64) -> bool {
        let changed = self.search.with_exec(&self.best.sample, exec);
        self.attempt(|sample| *sample = changed)
    }

    fn run(&mut self) {
        let goal = self.search.goal;
        let op = |leaf: &Value| goal.graph.node(*leaf).op;
        let is_data = |leaf: &Value| {
            !matches!(op(leaf), Op::Input(Reg::EXEC_LO | Reg::EXEC_HI | Reg::Mode) | Op::Unspecified { .. })
        };
        let data: Vec<Value> = self.search.plan.leaves.iter().copied().filter(is_data).collect();
        let mode = self.search.plan.leaves.iter().copied().find(|leaf| op(leaf) == Op::Input(Reg::Mode));
        let has_memory = goal.has(|op| matches!(op, Op::Load(_) | Op::Store(_) | Op::Atomic(_)));
        for round in 0..2 {
            self.attempt(|sample| sample.results.clear());
            if has_memory {
                self.try_exec(1 << self.best.lane);
            }
            self.align_lanes(&data);
            let masks = if has_memory { [1, u64::MAX, 3] } else { [u64::MAX, 1, u64::MAX - 1] };
            let _ = masks.into_iter().any(|exec| self.try_exec(exec));
            if let Some(mode) = mode {
                let usual = u128::from(Mode::STANDARD.full_register());
                for bits in [!0, !0x3ff, 0x300, 0x100, 0x200, 0xf0, 0x10, 0x20, 0x40, 0x80, 0x3, 0xc] {
                    self.set(mode, |old| old & !bits | usual & bits);
                }
            }
            if !self.attempt(|sample| sample.bytes.clear()) && round == 1 {
                for byte in self.best.sample.bytes.clone().into_keys() {
                    self.attempt(|sample| _ = sample.bytes.remove(&byte));
                }
            }
            data.iter().for_each(|&leaf| self.simplify(leaf, goal.graph.width(leaf), round));
        }
    }

    /// Gives every lane the values of the one that differs, or failing that as many lanes as possible the value 0.
    fn align_lanes(&mut self, data: &[Value]) {
        let spread =
            |sample: &mut Sample, leaf: Value, lane: u32| _ = sample.leaves.insert(leaf, vec![sample.get(leaf, lane)]);
        let lanes = self.search.goal.graph.wave().lanes();
        // A mask or a flag has no lane of its own, so any lane may be the one that matters.
        if [self.best.lane]
            .into_iter()
            .chain(0..lanes)
            .any(|lane| self.attempt(|sample| data.iter().for_each(|&leaf| spread(sample, leaf, lane))))
        {
            return;
        }
        for &leaf in data {
            let lane = self.best.lane;
            if self.attempt(|sample| spread(sample, leaf, lane)) {
                continue;
            }
            for size in [16, 4, 1] {
                for first in (0..lanes as usize).step_by(size) {
                    self.attempt(|sample| {
                        sample
                            .leaves
                            .get_mut(&leaf)
                            .into_iter()
                            .flatten()
                            .skip(first)
                            .take(size)
                            .for_each(|bits| *bits = 0)
                    });
                }
            }
        }
    }

    fn simplify(&mut self, leaf: Value, width: u32, round: usize) {
        if self.set(leaf, |_| 0) || round == 0 {
            return;
        }
        let is_float = self.search.plan.order.iter().any(|&value| self.search.goal.graph.ty(value).float().is_some());
        let plain: &[u128] = if is_float && width == 32 { &[0x3f80_0000, 0x3c00, 1] } else { &[1] };
        if plain.iter().any(|&plain| self.set(leaf, |bits| if bits == 0 { 0 } else { plain })) {
            return;
        }
        for size in [16, 4, 1] {
            for low in (0..width).step_by(size as usize) {
                self.set(leaf, |bits| bits & !(mask(size) << low));
            }
        }
    }
}
