//! Ordered binary decision diagrams: two formulas over the same atoms are the same function only if they are one id.
//!
//! They are kept small. An operation whose result would be large gives `None`, and its caller makes do with less.

use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_semantics::ir::Value;

/// The most tests in one diagram, and the most steps for one operation.
const MAX_TESTS: usize = 128;
const MAX_STEPS: usize = 1000;
/// After so many steps it looks at the clock.
const CLOCK_STEPS: usize = 4096;

/// A function from the truth of some atoms to a truth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Truth(u32);

impl Truth {
    pub(super) const NEVER: Truth = Truth(0);
    pub(super) const ALWAYS: Truth = Truth(1);
}

/// An atom, after the index of the newest node that it looks at. Lesser ones are tested first.
pub(super) type Atom = (usize, Value);

#[derive(Clone, Copy)]
struct Test {
    atom: Atom,
    /// What is left if the atom is true, and if it is false.
    arms: [Truth; 2],
    /// The greatest index among the atoms from here down.
    newest: usize,
    /// How many tests it would have as a tree.
    size: usize,
}

#[derive(Default)]
pub(super) struct Diagrams {
    tests: Vec<Test>,
    ids: FxHashMap<(Atom, [Truth; 2]), Truth>,
    chosen: FxHashMap<[Truth; 3], Truth>,
    /// The steps of the operation at hand.
    steps: usize,
    /// From then on, only operations that take no step succeed.
    deadline: Option<Instant>,
    is_late: bool,
}

impl Diagrams {
    pub(super) fn until(deadline: Instant) -> Diagrams {
        Diagrams { deadline: Some(deadline), ..Diagrams::default() }
    }

    fn size(&self, truth: Truth) -> usize {
        self.test(truth).map_or(0, |test| test.size)
    }

    pub(super) fn has_at_most(&self, truth: Truth, tests: usize) -> bool {
        self.size(truth) <= tests || self.atoms(truth).len() <= tests
    }

    fn test(&self, truth: Truth) -> Option<Test> {
        self.tests.get((truth.0 as usize).checked_sub(2)?).copied()
    }

    /// The atom that it tests first, and what is left if that is true and if it is false.
    pub(super) fn top(&self, truth: Truth) -> Option<(Value, [Truth; 2])> {
        self.test(truth).map(|test| (test.atom.1, test.arms))
    }

    /// The index of the newest node that its atoms look at.
    pub(super) fn newest(&self, truth: Truth) -> usize {
        self.test(truth).map_or(0, |test| test.newest)
    }

    fn make(&mut self, atom: Atom, arms: [Truth; 2]) -> Truth {
        if arms[0] == arms[1] {
            return arms[0];
        }
        let newest = atom.0.max(self.newest(arms[0])).max(self.newest(arms[1]));
        let size = self.size(arms[0]).saturating_add(self.size(arms[1])).saturating_add(1);
        *self.ids.entry((atom, arms)).or_insert_with(|| {
            self.tests.push(Test { atom, arms, newest, size });
            Truth(self.tests.len() as u32 + 1)
        })
    }

    pub(super) fn atom(&mut self, atom: Atom) -> Truth {
        self.make(atom, [Truth::ALWAYS, Truth::NEVER])
    }

    /// The atom of each of its tests.
    pub(super) fn atoms(&self, truth: Truth) -> Vec<Value> {
        let (mut seen, mut pending, mut atoms) = (FxHashSet::default(), vec![truth], Vec::new());
        while let Some(truth) = pending.pop() {
            if let Some(test) = self.test(truth).filter(|_| seen.insert(truth)) {
                atoms.push(test.atom.1);
                pending.extend(test.arms);
            }
        }
        atoms
    }

    pub(super) fn select(&mut self, condition: Truth, if_true: Truth, if_false: Truth) -> Option<Truth> {
        self.steps = 0;
        let parts = [condition, if_true, if_false];
        self.choose(parts).filter(|result| parts.contains(result) || self.has_at_most(*result, MAX_TESTS))
    }

    fn choose(&mut self, parts @ [condition, if_true, if_false]: [Truth; 3]) -> Option<Truth> {
        match parts {
            [Truth::ALWAYS, ..] => return Some(if_true),
            [Truth::NEVER, ..] => return Some(if_false),
            [_, Truth::ALWAYS, Truth::NEVER] => return Some(condition),
            _ if if_true == if_false => return Some(if_true),
            _ if let Some(&known) = self.chosen.get(&parts) => return Some(known),
            _ if self.is_late => return None,
            _ => self.steps += 1,
        }
        self.is_late =
            self.chosen.len().is_multiple_of(CLOCK_STEPS) && self.deadline.is_some_and(|it| Instant::now() > it);
        let tests = parts.map(|part| self.test(part));
        let atom = tests.iter().flatten().map(|test| test.atom).min().filter(|_| self.steps < MAX_STEPS)?;
        let mut arms = [Truth::NEVER; 2];
        for (index, arm) in arms.iter_mut().enumerate() {
            let rest = |at: usize| tests[at].filter(|test| test.atom == atom).map_or(parts[at], |it| it.arms[index]);
            *arm = self.choose([0, 1, 2].map(rest))?;
        }
        let result = self.make(atom, arms);
        self.chosen.insert(parts, result);
        Some(result)
    }

    pub(super) fn and(&mut self, a: Truth, b: Truth) -> Option<Truth> {
        self.select(a, b, Truth::NEVER)
    }

    pub(super) fn or(&mut self, a: Truth, b: Truth) -> Option<Truth> {
        if a == b { Some(a) } else { self.select(a, Truth::ALWAYS, b) }
    }

    /// `context`, where `condition` is true and where it is false. If that is too large, it is all of `context`.
    pub(super) fn split(&mut self, context: Truth, condition: Truth) -> [Truth; 2] {
        let arms = [[context, Truth::NEVER], [Truth::NEVER, context]];
        arms.map(|[if_true, if_false]| self.select(condition, if_true, if_false).unwrap_or(context))
    }

    /// The truth that a condition is known to have throughout a context.
    pub(super) fn decides(&mut self, context: Truth, condition: Truth) -> Option<bool> {
        match self.split(context, condition) {
            [_, Truth::NEVER] => Some(true),
            [Truth::NEVER, _] => Some(false),
            _ => None,
        }
    }

    /// What a diagram implies about the atoms that look at no node newer than this one.
    pub(super) fn up_to(&mut self, truth: Truth, value: Value) -> Truth {
        self.without_newer(truth, value.index(), &mut FxHashMap::default())
    }

    /// What a diagram implies about as many of the oldest atoms as fit into so many tests.
    pub(super) fn cut_down(&mut self, mut truth: Truth, tests: usize) -> Truth {
        while !self.has_at_most(truth, tests) {
            let Some(index) = self.newest(truth).checked_sub(1) else { return Truth::ALWAYS };
            truth = self.without_newer(truth, index, &mut FxHashMap::default());
        }
        truth
    }

    fn without_newer(&mut self, truth: Truth, index: usize, done: &mut FxHashMap<Truth, Truth>) -> Truth {
        match self.test(truth).filter(|test| test.newest > index) {
            None => truth,
            Some(test) if test.atom.0 > index => Truth::ALWAYS,
            Some(_) if let Some(&known) = done.get(&truth) => known,
            Some(test) => {
                let arms = test.arms.map(|arm| self.without_newer(arm, index, done));
                let result = self.make(test.atom, arms);
                done.insert(truth, result);
                result
            }
        }
    }
}
