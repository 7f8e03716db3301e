//! Whether a second side leaves an operation outstanding where the first has waited for it, as a fence would.
//!
//! The sides need not have the same accesses, so these are counted, for each class and each counter. Wherever it is not
//! clear which of them correspond, the second side is taken to have lost a wait.

use std::collections::BTreeSet;

use waveproof_encoding::codec;

use super::code::Code;
use super::kinds::WAITS;
use super::ordering::{self, Class, Operation, Overtaker, synchronising};
use super::{Assume, Checker, Counter, Regression, Synchronising, Wait};
use crate::{Function, Transfer, transfer};

/// The most pairs of synchronising instructions times operations whose order is compared.
const MAX_WORK: usize = 20_000_000;

/// Operations are compared with those of their kind.
type Kind = (Class, Counter);

fn kind(operation: &Operation) -> Kind {
    (operation.class, operation.counter)
}

fn is_read((class, _): &Kind) -> bool {
    matches!(class, Class::GlobalRead | Class::LdsRead)
}

struct Sides<'a, 'b> {
    codes: [&'a Code<'b>; 2],
    operations: [Vec<Operation>; 2],
    /// The kinds that the second side has.
    kinds: BTreeSet<Kind>,
}

/// The first wait of a fence that the second side may have lost.
pub(super) fn lost(first: &Function, codes: [&Code<'_>; 2], assume: Assume) -> Option<Regression> {
    let is_kernel = first.setup.descriptor.is_some();
    let [Some(ours), Some(theirs)] = codes.map(|code| ordering::summary(code, is_kernel)) else {
        return Some(Regression::TooLong);
    };
    let (most, kinds) = (MAX_WORK / (1 + ours.len() + theirs.len()), theirs.iter().map(kind).collect());
    let (sides, points) = (Sides { codes, operations: [ours, theirs], kinds }, paired_points(codes, most));
    if points.len() > most {
        return Some(Regression::TooLong);
    }
    let at_point = points.into_iter().find_map(|(role, points)| sides.at_point(role, points));
    at_point.or_else(|| sides.at_exit()).or_else(|| sides.in_lds()).or_else(|| sides.among_plain(first, assume))
}

/// Each synchronising instruction of the second side, with those of the first that it may stand for. That is the one of
/// the same rank only if both sides have as many, between the same branches. Gives at most one pair more than `most`.
fn paired_points(codes: [&Code<'_>; 2], most: usize) -> Vec<(Synchronising, [usize; 2])> {
    let [ours, theirs] = codes.map(ordering::points);
    let mut pairs = Vec::new();
    for (role, our_points, their_points) in theirs.iter().filter_map(|(role, it)| Some((*role, ours.get(role)?, it))) {
        let outline = |code: &Code<'_>, points: &BTreeSet<usize>| {
            let marks = (0..code.nodes.len()).filter(|at| points.contains(at) || branches(code, *at));
            Vec::from_iter(marks.map(|at| branches(code, at).then(|| code.nodes[at].instruction.opcode())))
        };
        if outline(codes[0], our_points) == outline(codes[1], their_points) {
            pairs.extend(our_points.iter().zip(their_points).map(|(&ours, &theirs)| (role, [ours, theirs])));
        } else {
            let all =
                their_points.iter().flat_map(|&theirs| our_points.iter().map(move |&ours| (role, [ours, theirs])));
            pairs.extend(all.take(most + 1));
        }
    }
    pairs
}

fn branches(code: &Code<'_>, at: usize) -> bool {
    matches!(transfer(codec(code.target).isa(), code.nodes[at].instruction, 0), Transfer::Branch(_) | Transfer::Jump(_))
}

impl Sides<'_, '_> {
    /// The operations of a kind on one side that something overtakes, and those that it does not.
    fn split(&self, side: usize, of: Kind, by: Overtaker) -> (Vec<&Operation>, Vec<&Operation>) {
        self.operations[side].iter().filter(|it| kind(it) == of).partition(|it| it.overtakers.contains_key(&by))
    }

    fn waits(&self, side: usize, counter: Counter) -> impl Iterator<Item = usize> {
        let nodes = self.codes[side].nodes.iter().enumerate();
        nodes.filter(move |(_, node)| node.wait.get(counter).is_some()).map(|(at, _)| at)
    }

    /// Says that something overtakes an operation of the second side. No wait is lost on a counter that has none.
    fn found(&self, operation: &Operation, by: Overtaker) -> Option<Regression> {
        let wait = self.waits(0, operation.counter).next()?;
        let later = Some(self.codes[1].site(*operation.overtakers.get(&by)?)).filter(|_| by != Overtaker::Exit);
        Some(match operation.at {
            Some(at) => Regression::Overtaken { earlier: self.codes[1].site(at), later },
            None => Regression::Inherited(self.codes[0].site(wait)),
        })
    }

    /// Sides may merge or split accesses, and the parts of one overtake each other. So more must be outstanding on the
    /// second side, and either fewer complete, or none outstanding on the first.
    fn worse(&self, of: Kind, by: [Overtaker; 2]) -> Option<Regression> {
        let [(open, done), (now_open, now_done)] = [0, 1].map(|side| self.split(side, of, by[side]));
        let was_drained = open.is_empty() && !done.is_empty() && !matches!(by[0], Overtaker::Access(_));
        let is_worse = now_open.len() > open.len() && (now_done.len() < done.len() || was_drained);
        self.found(now_open.last().filter(|_| is_worse)?, by[1])
    }

    /// A pipeline leaves some accesses to LDS outstanding at a barrier on purpose. They must be the same ones, on the
    /// same paths.
    fn unlike(&self, of @ (class, counter): Kind, points: [usize; 2]) -> Option<Regression> {
        let [(open, done), (now_open, _)] = [0, 1].map(|side| self.split(side, of, Overtaker::Point(points[side])));
        let bits = |side: usize, it: &Operation| it.at.map(|at| *self.codes[side].nodes[at].instruction);
        let is_among = |all: &[&Operation], theirs| all.iter().any(|ours| bits(0, ours) == bits(1, theirs));
        let has_lost_a_wait = || {
            class != Class::LdsRead
                && self.waits(1, counter).count() < self.waits(0, counter).count()
                && (0..points[0]).any(|at| branches(self.codes[0], at))
        };
        let exchanged = now_open.iter().find(|it| is_among(&done, it) && !is_among(&open, it));
        let suspect = exchanged.or(now_open.last().filter(|_| has_lost_a_wait()))?;
        self.found(suspect, Overtaker::Point(points[1]))
    }

    /// What is outstanding before a synchronising instruction, and after it if it is an operation itself.
    fn at_point(&self, role: Synchronising, points: [usize; 2]) -> Option<Regression> {
        let before = self.kinds.iter().filter(|of| role != Synchronising::CoherentLoad || !is_read(of));
        let is_lds = |(class, _): &&Kind| matches!(class, Class::LdsRead | Class::LdsWrite | Class::LoadToLds);
        let mut pipelined = self.kinds.iter().filter(|of| role == Synchronising::Barrier && is_lds(of));
        let own = |side: usize| self.operations[side].iter().filter(move |it| it.at == Some(points[side]));
        let next = |it: &Operation| it.overtakers.keys().copied().find(|by| *by != Overtaker::Exit);
        let after = |theirs: &Operation| {
            own(0).find(|ours| ours.counter == theirs.counter && next(ours).is_none())?;
            self.found(theirs, next(theirs)?)
        };
        (before.copied().find_map(|of| self.worse(of, points.map(Overtaker::Point))))
            .or_else(|| pipelined.find_map(|&of| self.unlike(of, points)))
            .or_else(|| own(1).find_map(after))
    }

    fn at_exit(&self) -> Option<Regression> {
        let mut written = self.kinds.iter().filter(|of| !is_read(of) && !self.is_incidental(**of));
        written.find_map(|&of| self.worse(of, [Overtaker::Exit; 2]))
    }

    /// Whether the first side completes its stores of a kind only by waiting for a later load that the second side does
    /// not make, as when a stored value is forwarded. Such a wait may go with its load.
    fn is_incidental(&self, of @ (class, counter): Kind) -> bool {
        let (first, ours) = (self.codes[0], &self.operations[0]);
        let read = if class == Class::LdsWrite { Class::LdsRead } else { Class::GlobalRead };
        let is_plain = |at: usize| synchronising(codec(first.target).isa(), first.nodes[at].instruction).is_none();
        let rides_along = |store: &Operation| {
            store.at.is_some_and(is_plain) && store.overtakers.contains_key(&Overtaker::Access(read))
        };
        let [before, after] =
            self.operations.each_ref().map(|all| all.iter().filter(|it| kind(it) == (read, counter)).count());
        matches!(class, Class::LdsWrite | Class::GlobalWrite)
            && after < before
            && ours.iter().filter(|it| kind(it) == of).all(rides_along)
    }

    /// No register shows which accesses need a load into LDS, so no more of them may overtake one.
    fn in_lds(&self) -> Option<Regression> {
        let [before, after] = self.operations.each_ref().map(|all| all.iter().map(|it| it.in_lds).sum::<usize>());
        let worst = self.operations[1].iter().max_by_key(|it| it.in_lds).filter(|_| after > before)?;
        [Class::LdsRead, Class::LdsWrite].into_iter().find_map(|by| self.found(worst, Overtaker::Access(by)))
    }

    /// Within a workgroup, an atomic load or store has no bits to show it. A wait that no register needs gives it away.
    fn among_plain(&self, first: &Function, assume: Assume) -> Option<Regression> {
        let classes = BTreeSet::from_iter(self.kinds.iter().map(|(class, _)| *class));
        let pairs = self.kinds.iter().flat_map(|&of| classes.iter().map(move |&by| (of, Overtaker::Access(by))));
        let lost = Vec::from_iter(pairs.filter_map(|(of, by)| Some((of.1, self.worse(of, [by; 2])?))));
        let fenced = if lost.is_empty() { BTreeSet::new() } else { fenced(first, self.codes[0], assume) };
        lost.into_iter().find(|(counter, _)| fenced.contains(counter)).map(|(_, found)| found)
    }
}

/// The counters that a side waits for in some place where no rule makes it.
fn fenced(side: &Function, code: &Code<'_>, assume: Assume) -> BTreeSet<Counter> {
    let checker = Checker::new(code.target, std::slice::from_ref(side), assume);
    let spare = checker.surplus(|it| code.nodes[it.index].is(WAITS));
    let dropped = spare.iter().flat_map(|edit| {
        let left = edit.becomes.map_or(Wait::NONE, |weaker| code.counters.wait(&weaker));
        code.nodes[edit.site.index].wait.iter().filter(move |&(counter, _)| left.get(counter).is_none())
    });
    // No register ever needs a wait for stores alone.
    dropped.map(|(counter, _)| counter).chain([Counter::Vs, Counter::Store]).collect()
}
