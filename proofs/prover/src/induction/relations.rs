//! The guesses about two paired loops that are still standing: what they say, and what comes when one fails.

use std::collections::BTreeSet;

use waveproof_semantics::ir::{FloatFormat, Graph, Op, Value};

use crate::question::Question;
use crate::run::Carried;

/// Something that is guessed.
#[derive(Clone, Copy, Debug)]
pub(super) enum Cell {
    /// A variable and one of its zones, by their positions.
    Zone(usize, usize),
    Fact(usize),
}

/// The lanes in which a condition holds, and what a variable may be there, the best guess first.
pub(super) struct Zone {
    pub(super) lanes: Value,
    pub(super) guesses: Vec<Value>,
    /// Those that have failed, each with how many guesses had been replaced by then.
    benched: Vec<(Value, usize)>,
    /// Stands for the variable where no guess is left.
    pub(super) spare: Value,
}

impl Zone {
    pub(super) fn new(lanes: Value, guesses: Vec<Value>, spare: Value) -> Zone {
        Zone { lanes, guesses, benched: Vec::new(), spare }
    }
}

pub(super) struct Variable {
    /// One, or for a lane mask, as many as it takes registers.
    pub(super) parts: Vec<Carried>,
    /// What is guessed: the only part, or this lane's bit of the mask.
    pub(super) subject: Value,
    pub(super) zones: Vec<Zone>,
    /// For a register, the same as a lane mask. That is tried once the guesses above have run out.
    pub(super) mask: Option<usize>,
    pub(super) is_mask: bool,
    /// Stands for it where it is the same in all lanes that go round.
    pub(super) shared: Value,
}

pub(super) struct Guesses {
    pub(super) variables: Vec<Variable>,
    /// Conditions that may hold in every lane. Those that are not inductive become `None`.
    pub(super) facts: Vec<Option<Value>>,
    /// What each variable is on entry, and after a round.
    pub(super) stages: [Vec<(Value, Value)>; 2],
    /// How often a guess has taken the place of another.
    pub(super) replaced: usize,
    /// Where the variables of the first side start.
    pub(super) first_side: usize,
}

impl Guesses {
    /// The positions of the variables whose guesses are in use. A mask is, once a register of it has no guess left.
    fn current(&self) -> Vec<usize> {
        let is_open = |it: &&Variable| it.zones.iter().all(|zone| zone.guesses.is_empty());
        let masks = BTreeSet::from_iter(self.variables.iter().filter(is_open).filter_map(|it| it.mask));
        let masks = BTreeSet::from_iter(masks.into_iter().filter(|&at| !is_open(&&self.variables[at])));
        let is_used = |&at: &usize| match &self.variables[at] {
            Variable { is_mask: true, .. } => masks.contains(&at),
            it => it.mask.is_none_or(|mask| !masks.contains(&mask)),
        };
        (0..self.variables.len()).filter(is_used).collect()
    }

    pub(super) fn cells(&self) -> Vec<Cell> {
        let zones = |at: usize| {
            let guessed = self.variables[at].zones.iter().enumerate().filter(|(_, zone)| !zone.guesses.is_empty());
            guessed.map(move |(zone, _)| Cell::Zone(at, zone))
        };
        let facts = (0..self.facts.len()).filter(|&at| self.facts[at].is_some()).map(Cell::Fact);
        self.current().into_iter().flat_map(zones).chain(facts).collect()
    }

    /// Whether a proof can hardly do without a cell. What a register holds in lanes that have left seldom matters.
    pub(super) fn is_essential(&self, cell: Cell) -> bool {
        let Cell::Zone(at, zone) = cell else { return false };
        let it = &self.variables[at];
        zone != 1 || it.is_mask || at >= self.first_side
    }

    pub(super) fn facts(&self) -> impl Iterator<Item = Value> {
        self.facts.iter().flatten().copied()
    }

    /// Each variable with what it is, in terms of those before it.
    pub(super) fn definitions(&self, g: &mut Graph) -> Vec<(Value, Value)> {
        let mut all = Vec::new();
        for it in self.current().into_iter().map(|at| &self.variables[at]) {
            let mut guess = |zone: &Zone| match zone.guesses.first() {
                // One that it is the same in all these lanes leaves one value free.
                Some(&guess) if g.node(guess).op == Op::Shuffle && g.node(guess).args()[0] == it.subject => it.shared,
                // A guess about its own low bits leaves those free.
                Some(&guess) => g.substitute(&[guess], &[(it.subject, zone.spare)])[0],
                None => zone.spare,
            };
            let arms = Vec::from_iter(it.zones.iter().map(|zone| (zone.lanes, guess(zone))));
            let Some((&(_, last), others)) = arms.split_last() else { continue };
            let mut value = others.iter().rev().fold(last, |rest, &(lanes, guess)| g.select(lanes, guess, rest));
            if it.is_mask {
                value = g.ballot(value);
            }
            for (part, low) in it.parts.iter().zip([0, 32]) {
                all.push((part.head, g.extract(value, low, g.width(part.head))));
            }
        }
        all
    }

    /// Two values that must be the same at a stage, the lanes in which they must, and where NaNs are all alike.
    pub(super) fn claim(
        &self,
        g: &mut Graph,
        cell: Cell,
        stage: usize,
    ) -> ([Value; 2], Value, Option<(FloatFormat, Value)>) {
        let always = g.truth(true);
        let (roots, part) = match cell {
            Cell::Fact(at) => ([self.facts[at].unwrap_or(always), always, always], None),
            Cell::Zone(at, zone) => {
                let it = &self.variables[at];
                ([it.subject, it.zones[zone].guesses[0], it.zones[zone].lanes], Some(&it.parts[0]))
            }
        };
        let there = g.substitute(&roots, &self.stages[stage]);
        let enable = part.map_or(there[2], |part| g.and(there[2], part.counts[stage]));
        ([there[0], there[1]], enable, part.and_then(|part| part.free_nan).map(|(format, free)| (format, free[stage])))
    }

    /// Notes that some cells have been dropped together.
    pub(super) fn after_drops(&mut self, cells: &[Cell]) {
        let has_next = |cell: &Cell| match *cell {
            Cell::Zone(at, zone) => {
                !self.variables[at].zones[zone].guesses.is_empty() || self.variables[at].mask.is_some()
            }
            Cell::Fact(_) => false,
        };
        self.replaced += usize::from(cells.iter().any(has_next));
    }

    /// A right guess can fail because of a wrong one about another variable. So where none is left, those come back
    /// that failed before something was replaced. Says whether any has.
    pub(super) fn revive(&mut self) -> bool {
        let mut any = false;
        for zone in self.variables.iter_mut().flat_map(|it| &mut it.zones).filter(|zone| zone.guesses.is_empty()) {
            zone.guesses.extend(zone.benched.drain(..).filter(|it| it.1 < self.replaced).map(|it| it.0));
            any |= !zone.guesses.is_empty();
        }
        any
    }

    /// Goes on to the next guess. If there is none for the running lanes of a first side's variable, gives its name.
    pub(super) fn drop(&mut self, cell: Cell, question: &Question<'_>) -> Option<String> {
        let (at, zone) = match cell {
            Cell::Fact(at) => return self.facts[at].take().and(None),
            Cell::Zone(at, zone) => (at, zone),
        };
        let it = &mut self.variables[at];
        let failed = it.zones[zone].guesses.remove(0);
        it.zones[zone].benched.push((failed, self.replaced));
        let name = it.parts[0].reg.map_or(it.parts[0].name.clone(), |reg| question.comparison.name(reg));
        (zone == 0 && it.zones[0].guesses.is_empty() && !it.is_mask).then_some(name)
    }
}
