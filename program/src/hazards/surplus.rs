//! Finds the waits and nops that are stronger than any rule asks.
//!
//! Each is weakened in turn, and the watches that came past it are run again. A weakening that they do not mind stays
//! for the next, so all of them can be made together.

use std::collections::BTreeMap;

use waveproof_semantics::isa::{Field, Instruction};

use super::checker::Watch;
use super::kinds::{PADDING, S_NOP, WAITS};
use super::ordering;
use super::{Checker, Counter, Edit, Row, Site, Wait};

/// A watch for registers, or for an operation's order against barriers and the like.
#[derive(Clone, Copy)]
enum Interest {
    Registers(Watch),
    Order(usize, &'static Row),
}

struct Search<'c, 'a> {
    checker: &'c mut Checker<'a>,
    /// Each with how much it objects to in the code as it is.
    interests: Vec<(Interest, usize)>,
    /// For each node of padding, the interests that get to it.
    visitors: BTreeMap<usize, Vec<usize>>,
}

impl Checker<'_> {
    /// The edits that weaken or drop the waits and nops that `may_change` allows, as far as no rule needs them. A wait
    /// that completes memory before a barrier, an atomic, a cache operation or a coherent access is needed.
    pub fn surplus(mut self, may_change: impl Fn(Site) -> bool) -> Vec<Edit> {
        let mut watches = Vec::new();
        let stopped = self.run_all(|checker, watch| {
            watches.extend(checker.padding_passed().next().map(|_| Interest::Registers(watch)));
        });
        watches.extend(ordering::operations(&self.code).map(|(at, row)| Interest::Order(at, row)));
        let mut search = Search { checker: &mut self, interests: Vec::new(), visitors: BTreeMap::new() };
        for interest in watches {
            let objections = search.objections(interest);
            search.interests.push((interest, objections));
            search.note_visits(search.interests.len() - 1);
        }
        let code = &search.checker.code;
        let is_candidate = |&at: &usize| code.nodes[at].is(PADDING) && code.reached[at] && may_change(code.site(at));
        let candidates = Vec::from_iter((0..code.nodes.len()).filter(is_candidate));
        candidates.into_iter().filter(|_| stopped.is_none()).filter_map(|at| search.weaken(at)).collect()
    }

    /// The padding that the last walk came to.
    fn padding_passed(&self) -> impl Iterator<Item = usize> + '_ {
        let nodes = self.walker.stretches.iter().flat_map(|(nodes, _)| nodes.clone());
        nodes.filter(|&at| self.code.nodes[at].is(PADDING))
    }
}

impl Search<'_, '_> {
    fn objections(&mut self, interest: Interest) -> usize {
        match interest {
            Interest::Registers(watch) => {
                self.checker.run(watch);
                let hits = self.checker.walker.hits.iter();
                hits.map(|hit| 1 + usize::from(u8::MAX - hit.breach.remedy.weakness())).sum()
            }
            Interest::Order(at, row) => ordering::breaches(&self.checker.code, &mut self.checker.walker, at, row),
        }
    }

    fn note_visits(&mut self, interest: usize) {
        self.checker.padding_passed().for_each(|at| self.visitors.entry(at).or_default().push(interest));
    }

    /// Whether no watch objects to a node more than it did.
    fn is_accepted(&mut self, at: usize) -> bool {
        let mut visitors = self.visitors.remove(&at).unwrap_or_default();
        visitors.sort_unstable();
        visitors.dedup();
        let is_accepted = visitors.iter().all(|&index| {
            let (interest, before) = self.interests[index];
            let now = self.objections(interest);
            self.note_visits(index);
            now <= before && !self.checker.walker.is_spent(&self.checker.code)
        });
        self.visitors.insert(at, visitors);
        is_accepted
    }

    /// Gives a node the greatest of `least..=most` that is accepted, where `least` is known to be.
    fn greatest(&mut self, at: usize, (mut least, mut most): (u8, u8), set: impl Fn(&mut Self, u8)) -> u8 {
        // Most padding is just right, so the smallest step is tried first.
        let mut trial = least.saturating_add(1);
        while least < most {
            set(self, trial);
            (least, most) = if self.is_accepted(at) { (trial, most) } else { (least, trial - 1) };
            trial = least + most.saturating_sub(least).div_ceil(2);
        }
        set(self, least);
        least
    }

    fn weaken(&mut self, at: usize) -> Option<Edit> {
        let (counters, node) = (self.checker.code.counters, &self.checker.code.nodes[at]);
        let (old, kinds, states, waited) = (*node.instruction, node.kinds, node.states, node.wait);
        let mut weaker: Instruction = old;
        for (counter, count) in waited.iter().filter(|&(counter, _)| is_modelled(counter)) {
            let limit = counters.limit(counter);
            let most = self.greatest(at, (count, limit), |search, count| {
                let wait = &mut search.checker.code.nodes[at].wait;
                *wait = wait.with(counter, Some(count).filter(|&count| count < limit));
            });
            counters.forms.set(&mut weaker, counter, most);
        }
        let is_idle = kinds & WAITS == 0 || self.checker.code.nodes[at].wait == Wait::NONE;
        let spare = self.greatest(at, (0, if is_idle { states } else { 0 }), |search, spare| {
            let node = &mut search.checker.code.nodes[at];
            (node.states, node.kinds) = (states - spare, if spare == states { 0 } else { kinds });
        });
        if kinds & S_NOP != 0 && (1..states).contains(&spare) {
            weaker.set(Field::Simm16, (states - spare - 1).into());
        }
        let becomes = Some(weaker).filter(|_| spare < states);
        (becomes != Some(old)).then(|| Edit { site: self.checker.code.site(at), inserted: Vec::new(), becomes })
    }
}

/// Whether any rule asks for waits on a counter. Those on the others have reasons that the tables do not know.
fn is_modelled(counter: Counter) -> bool {
    !matches!(counter, Counter::VaSsrc | Counter::Hold)
}
