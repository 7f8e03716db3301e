//! Follows every path from one instruction for as long as a watcher cares.
//!
//! A watcher counts something that only makes the instruction safer, such as wait states or later loads. Paths are
//! taken in the order of that count, so the first to get to a block is the worst, and the others are dropped there.
//! Calls are followed, and a return goes back to the call that the path came through.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::RangeInclusive;

use rustc_hash::FxHashSet;
use waveproof_semantics::Run;

use super::code::{Code, Leave, Link};
use super::node::Node;
use super::{Remedy, Rule};

/// How many calls deep a path is followed. A deeper callee counts as unknown.
const MAX_DEPTH: u8 = 8;
/// The steps that a check may take: so many for each instruction, and some more. Real code takes under 50.
const STEPS_PER_NODE: u64 = 500;
const SPARE_STEPS: u64 = 50_000_000;
/// What a block costs, in steps.
const STEPS_PER_BLOCK: u64 = 10;

/// What a watcher has seen on a path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct State {
    pub(super) count: u8,
    /// Anything else. Paths that differ in it are all followed.
    pub(super) extra: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Breach {
    pub(super) rule: Rule,
    pub(super) registers: Option<Run>,
    pub(super) remedy: Remedy,
}

pub(super) enum Step {
    On,
    Done,
    /// The path ends here, since the remedy would make the rest of it safe.
    Hit(Breach),
}

pub(super) trait Watcher {
    fn step(&mut self, at: usize, node: &Node<'_>, state: &mut State) -> Step;

    /// Control leaves the input after this node. The path can go on only after a call.
    fn leave(&mut self, _at: usize, _to: Leave, _state: State) -> Step {
        Step::Done
    }
}

pub(super) struct Hit {
    pub(super) at: usize,
    pub(super) breach: Breach,
    pub(super) path: Vec<RangeInclusive<usize>>,
}

/// A path that has yet to go on.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Front {
    state: State,
    at: usize,
    /// The latest call that it has not come back from, and the stretch before this one.
    frame: Option<usize>,
    before: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
struct Frame {
    back: Option<usize>,
    outer: Option<usize>,
    depth: u8,
}

/// What a walk needs, kept from one to the next.
#[derive(Default)]
pub(super) struct Walker {
    /// What the last walk found.
    pub(super) hits: Vec<Hit>,
    /// The straight stretches that the last walk went through, each with the one before it.
    pub(super) stretches: Vec<(RangeInclusive<usize>, Option<usize>)>,
    fronts: BinaryHeap<Reverse<Front>>,
    seen: FxHashSet<(usize, u32, Option<usize>)>,
    frames: Vec<Frame>,
    steps: u64,
}

impl Walker {
    /// Whether the walks have taken too long, so that the last may have stopped early.
    pub(super) fn is_spent(&self, code: &Code<'_>) -> bool {
        self.steps > SPARE_STEPS + STEPS_PER_NODE * code.nodes.len() as u64
    }

    /// Follows the paths from a node on. With `is_first`, the watcher is shown only the nodes after it.
    #[inline]
    pub(super) fn walk(&mut self, code: &Code<'_>, from: usize, is_first: bool, watcher: &mut impl Watcher) {
        self.hits.clear();
        self.stretches.clear();
        self.stretch(code, Front { at: from, ..Front::default() }, is_first, watcher);
        if self.fronts.is_empty() {
            return;
        }
        while let Some(Reverse(front)) = self.fronts.pop() {
            self.steps += STEPS_PER_BLOCK;
            if !self.is_spent(code) && self.seen.insert((front.at, front.state.extra, front.frame)) {
                self.stretch(code, front, false, watcher);
            }
        }
        // Clearing a set takes as long as the most that it has ever held.
        self.seen.clear();
        self.seen.shrink_to(256);
        self.frames.clear();
    }

    #[inline]
    fn stretch(&mut self, code: &Code<'_>, front: Front, skips_one: bool, watcher: &mut impl Watcher) {
        let Front { mut at, mut state, .. } = front;
        let mut step = if skips_one { Step::On } else { watcher.step(at, &code.nodes[at], &mut state) };
        while matches!(step, Step::On) && code.nodes[at].goes_straight {
            at += 1;
            step = watcher.step(at, &code.nodes[at], &mut state);
        }
        self.steps += (at - front.at) as u64;
        self.stretches.push((front.at..=at, front.before));
        if self.goes_on(at, step) {
            self.branch(code, Front { at, state, frame: front.frame, before: Some(self.stretches.len() - 1) }, watcher);
        }
    }

    fn branch(&mut self, code: &Code<'_>, front: Front, watcher: &mut impl Watcher) {
        let (at, latest) = (front.at, front.frame.map(|frame| self.frames[frame]));
        let depth = latest.map_or(0, |frame| frame.depth);
        for &link in code.links(at) {
            match (link, latest) {
                (Link::To(to), _) => self.fronts.push(Reverse(Front { at: to, ..front })),
                (Link::Call { to: Some(to), back }, _) if depth < MAX_DEPTH => {
                    let frame = Frame { back, outer: front.frame, depth: depth + 1 };
                    let known = self.frames.iter().position(|other| *other == frame).unwrap_or(self.frames.len());
                    self.steps += known as u64;
                    self.frames.extend((known == self.frames.len()).then_some(frame));
                    self.fronts.push(Reverse(Front { at: to, frame: Some(known), ..front }));
                }
                (Link::Call { back, .. }, _) => {
                    let goes_on = self.goes_on(at, watcher.leave(at, Leave::Callee, front.state));
                    self.fronts.extend(back.filter(|_| goes_on).map(|at| Reverse(Front { at, ..front })));
                }
                (Link::Back(_), Some(Frame { back, outer, .. })) => {
                    self.fronts.extend(back.map(|at| Reverse(Front { at, frame: outer, ..front })));
                }
                (Link::Back(to), None) => {
                    let callers = &code.callers[code.site(at).function];
                    let found = self.hits.len();
                    if callers.is_empty() || to == Leave::Caller {
                        self.goes_on(at, watcher.leave(at, to, front.state));
                    }
                    if self.hits.len() == found {
                        self.fronts.extend(callers.iter().map(|&at| Reverse(Front { at, ..front })));
                    }
                }
                (Link::Out(to), _) => _ = self.goes_on(at, watcher.leave(at, to, front.state)),
            }
        }
    }

    /// Records a hit at the end of the last stretch.
    #[inline]
    fn goes_on(&mut self, at: usize, step: Step) -> bool {
        if let Step::Hit(breach) = step {
            let backwards = std::iter::successors(self.stretches.last(), |(_, before)| self.stretches.get((*before)?));
            let mut path = Vec::from_iter(backwards.map(|(nodes, _)| nodes.clone()));
            path.reverse();
            self.steps += path.len() as u64;
            self.hits.push(Hit { at, breach, path });
        }
        matches!(step, Step::On)
    }
}
