//! Holds machine code to what a stated behaviour says of its volatile and atomic accesses, and of its fences.
//!
//! Each must have accesses of its own in the code, in the same order, with enough coherence bits, and with the waits and
//! the cache operations around them. A few inputs suggest which accesses those are, and a goal then confirms it.

use std::collections::BTreeSet;

use waveproof_program::hazards::{Overtaking, Synchronising, overtakings};
use waveproof_semantics::ir::{Op, Space};

use crate::behaviour::{CacheOperation, Ordered};
use crate::coherence::{TOO_MANY, keeps_order, keeps_update};
use crate::footprint::Claims;
use crate::goal::Goal;
use crate::outputs::{Output, Place};
use crate::program::Exit;
use crate::question::Question;
use crate::run::{Contact, Run, Touch};
use crate::witness::Search;

const INPUTS: usize = 8;

/// A touch's address in each lane of each input, where it is made.
type Trace = Vec<Option<u64>>;

struct Matcher<'a> {
    question: &'a Question<'a>,
    code: &'a Run,
    traces: [Vec<Trace>; 2],
    same: Claims<'a>,
    order: Claims<'a>,
    /// The first of the code's touches, and the first of its contacts, that may still be taken.
    next_touch: usize,
    next_contact: usize,
    /// The spaces that a fence has released, and that no access has been matched since.
    released: Vec<Space>,
    /// The statements of the last access that was matched.
    last: BTreeSet<usize>,
    overtakings: Vec<Overtaking>,
}

/// Goals that the code keeps all that is ordered, each with what is wrong if it fails. `Err` says what is plainly missing.
pub(crate) fn goals(question: &Question<'_>, all: &[Ordered]) -> Result<Vec<(Goal, &'static str)>, String> {
    if all.is_empty() {
        return Ok(Vec::new());
    }
    let (program, mut pending) = (question.sides[1].program, Vec::new());
    if all.iter().any(|it| !it.ordering.releases.is_empty() || !it.ordering.acquires.is_empty()) {
        let found = (!program.has_callees()).then(|| overtakings(question.comparison.target, &program.as_function()));
        pending = found.flatten().ok_or("the waits for its fences cannot be followed through this code")?;
    }
    let mut matcher = Matcher {
        question,
        code: &question.runs[1],
        traces: traces(question),
        same: Claims::new(question),
        order: Claims::new(question),
        next_touch: 0,
        next_contact: 0,
        released: Vec::new(),
        last: BTreeSet::new(),
        overtakings: pending,
    };
    all.iter().try_for_each(|it| matcher.keep(it))?;
    let returns = !matcher.code.exits.contains_key(&Exit::Ends);
    if returns && matcher.overtakings.iter().any(|it| it.outlasts && matcher.released.contains(&it.space)) {
        return Err("the code returns before the accesses that a fence releases are complete".into());
    }
    let goals = [
        (
            matcher.same.finish(),
            "a volatile or atomic access, or a cache operation, may have another address, condition or effect",
        ),
        (matcher.order.finish(), "a plain access may have moved past an atomic one or a fence"),
    ];
    Ok(goals.into_iter().filter_map(|(goal, what)| Some((goal?, what))).collect())
}

fn traces(question: &Question<'_>) -> [Vec<Trace>; 2] {
    let output =
        |it: &Touch| Output { place: Place::Exit, whole: [it.address; 2], bits: [it.address; 2], enable: it.enable };
    let touches = question.runs.iter().flat_map(|run| &run.touches);
    let mut goal = Goal { outputs: Vec::new(), ..question.goal.clone() };
    let roots = Vec::from_iter(touches.clone().flat_map(|it| [it.address, it.address, it.enable]));
    goal.outputs = touches.map(output).collect();
    let roots = goal.graph.substitute(&roots, &question.invariants.definitions);
    goal.set_roots(&roots);
    let (mut search, mut all) = (Search::new(&goal), vec![Trace::new(); goal.outputs.len()]);
    for _ in 0..INPUTS {
        let Some(values) = search.next().map(|sample| search.plan.evaluate(&goal.graph, &sample)) else { continue };
        for (trace, it) in all.iter_mut().zip(&goal.outputs) {
            let address = |lane| (values.get(it.enable, lane) == 1).then(|| values.get(it.bits[0], lane) as u64);
            trace.extend((0..goal.graph.wave().lanes()).map(address));
        }
    }
    let second = all.split_off(question.runs[0].touches.len());
    [all, second]
}

impl Matcher<'_> {
    fn keep(&mut self, it: &Ordered) -> Result<(), String> {
        let (text, start) = (&it.ordering.text, self.next_touch);
        let before = self.caches(it, &it.ordering.before)?;
        let mut taken = BTreeSet::new();
        let own = &self.question.runs[0].touches;
        for position in it.touches.clone().filter(|&at| own[at].access.space != Space::Scratch) {
            self.cover(it, position, &mut taken)
                .ok_or_else(|| format!("the code drops, weakens, merges or moves {text}"))?;
        }
        let statements = BTreeSet::from_iter(taken.iter().map(|&at| self.code.origins[at].0));
        let is_split = Space::ALL.iter().any(|&space| {
            let there = taken.iter().filter(|&&at| self.code.touches[at].access.space == space);
            BTreeSet::from_iter(there.map(|&at| self.code.origins[at].0)).len() > 1
        });
        if it.ordering.is_atomic && is_split {
            return Err(format!("the code splits {text}"));
        }
        self.next_touch = taken.last().map_or(self.next_touch, |last| last + 1);
        let after = self.caches(it, &it.ordering.after)?;
        self.wait_for_release(it, &statements)?;
        self.last = if statements.is_empty() { std::mem::take(&mut self.last) } else { statements };
        self.wait_for_acquire(it, &after)?;

        let is_fence = taken.is_empty();
        let places = before.iter().chain(&after).map(|it| it.touches.start).filter(|_| is_fence);
        let places = BTreeSet::from_iter(places.chain(taken).filter(|&at| at >= start));
        let (Some(&first), Some(&last)) = (places.first(), places.last()) else { return Ok(()) };
        let role = if it.ordering.acquires.is_empty() { Synchronising::CoherentStore } else { Synchronising::Atomic };
        let contact = |touches| Contact {
            role,
            reach: 0,
            index: 0,
            condition: it.enable,
            events: it.fenced,
            touches,
            phase: it.phase,
        };
        let pair = [contact(it.touches.clone()), contact(first..last + usize::from(!is_fence))];
        for space in BTreeSet::from_iter(it.ordering.releases.iter().chain(&it.ordering.acquires)) {
            keeps_order(self.question, &mut self.order, pair.each_ref(), *space).ok_or(TOO_MANY)?;
        }
        Ok(())
    }

    /// Takes touches of the code until they have every byte of one of the behaviour's.
    fn cover(&mut self, it: &Ordered, position: usize, taken: &mut BTreeSet<usize>) -> Option<()> {
        let (ours, graph) = (self.question.runs[0].touches[position], &self.question.goal.graph);
        let kind = |touch: &Touch| touch.write.map(|write| matches!(graph.node(write).op, Op::Atomic(_)));
        let mut done = 0;
        while done < u64::from(ours.access.bytes) {
            let fits = |at: usize| {
                let theirs = &self.code.touches[at];
                let contact = self.code.contacts.iter().find(|contact| contact.touches.contains(&at));
                let is_seen = ours.access.space != Space::Global
                    || !theirs.access.per_lane && !it.ordering.is_atomic
                    || contact.map_or(0, |contact| contact.reach) >= it.ordering.reach;
                let is_alike = theirs.access.space == ours.access.space && kind(theirs) == kind(&ours);
                (is_alike && is_seen && self.code.origins[at].1 == it.phase).then_some(())?;
                let mask = waveproof_semantics::ir::mask(ours.access.space.address_width()) as u64;
                let both = self.traces[0][position].iter().zip(&self.traces[1][at]);
                let mut distances = both.filter_map(|(ours, theirs)| {
                    Some(theirs.map(|theirs| (*ours).unwrap_or(0).wrapping_add(done).wrapping_sub(theirs) & mask))
                        .filter(|_| ours.is_some())
                });
                // If no input made the access, the next one of its kind is a fair guess.
                let distance = distances.next().unwrap_or((!taken.contains(&at)).then_some(0))?;
                (distance < theirs.access.bytes.into() && distances.all(|other| other == Some(distance)))
                    .then_some((at, distance))
            };
            let (at, distance) = (self.next_touch..self.code.touches.len()).find_map(fits)?;
            let (theirs, g) = (self.code.touches[at], self.same.graph());
            let places =
                [(ours.address, done), (theirs.address, distance)].map(|(start, by)| g.with(Op::Add, start, by.into()));
            let is_there = g.eq(places[0], places[1]);
            let is_made = g.and(theirs.enable, is_there);
            self.same.claim(ours.enable, is_made);
            keeps_update(self.question, &mut self.same, [&ours, &theirs], self.code.origins[at].0);
            taken.insert(at);
            done += u64::from(theirs.access.bytes) - distance;
        }
        Some(())
    }

    /// Takes some operations on caches, in any order among themselves.
    fn caches(&mut self, it: &Ordered, needed: &[CacheOperation]) -> Result<Vec<Contact>, String> {
        let (side, mut found) = (self.question.sides[1], Vec::new());
        for &(name, reach) in needed {
            let fits = |contact: &Contact| {
                let opcode = side.semantics.isa().opcode(side.program.statements()[contact.index].instruction.opcode());
                opcode.name == name
                    && contact.reach >= reach
                    && contact.touches.start >= self.next_touch
                    && contact.phase == it.phase
            };
            let missing = || format!("the code lacks a `{name}` that {} needs", it.ordering.text);
            let at = (self.next_contact..self.code.contacts.len())
                .find(|&at| fits(&self.code.contacts[at]))
                .ok_or_else(missing)?;
            let (contact, g) = (&self.code.contacts[at], self.same.graph());
            let is_in_step = g.eq(it.fenced, contact.events);
            let is_made = g.and(contact.condition, is_in_step);
            self.same.claim(it.enable, is_made);
            found.push((at, contact.clone()));
        }
        // Fences with nothing between them may share their operations.
        self.next_contact = found.iter().map(|it| it.0).min().unwrap_or(self.next_contact);
        self.next_touch = found.iter().map(|it| it.1.touches.start).fold(self.next_touch, usize::max);
        Ok(found.into_iter().map(|it| it.1).collect())
    }

    /// No access that is released may be outstanding at an atomic access after it, or at a barrier.
    fn wait_for_release(&mut self, it: &Ordered, statements: &BTreeSet<usize>) -> Result<(), String> {
        let mut points = statements.clone();
        self.released.extend(&it.ordering.releases);
        if it.touches.is_empty() {
            let is_next = |events| {
                events == it.fenced
                    || [events, it.fenced].iter().any(|&count| self.question.goal.graph.as_const(count).is_none())
            };
            let barriers =
                self.code.barriers.iter().filter(|(_, events)| is_next(*events) && !it.ordering.releases.is_empty());
            points.extend(barriers.map(|(index, _)| index));
        } else if !it.ordering.is_atomic {
            return Ok(());
        }
        let is_late = |op: &Overtaking| {
            self.released.contains(&op.space)
                && op.at.is_none_or(|at| !points.contains(&at))
                && !op.by.is_disjoint(&points)
        };
        if self.overtakings.iter().any(is_late) {
            return Err(format!("the code does not wait for the accesses that {} releases", it.ordering.text));
        }
        if !points.is_empty() {
            self.released.clear();
        }
        Ok(())
    }

    /// The access that acquires must be complete before the caches are invalidated, and before any access that follows.
    fn wait_for_acquire(&self, it: &Ordered, invalidations: &[Contact]) -> Result<(), String> {
        let later = self.code.touches.iter().zip(&self.code.origins).skip(self.next_touch);
        let later =
            later.filter(|(touch, _)| it.ordering.acquires.contains(&touch.access.space) && !it.touches.is_empty());
        let later = Vec::from_iter(later.map(|(touch, origin)| (origin.0, Some(touch.access.space))));
        let points = Vec::from_iter(invalidations.iter().map(|contact| (contact.index, None)).chain(later));
        let is_late = |op: &Overtaking| {
            // Accesses to LDS keep their order by themselves.
            let passes = |&(index, space): &(usize, Option<Space>)| {
                op.by.contains(&index) && (op.space, space) != (Space::Lds, Some(Space::Lds))
            };
            op.at.is_some_and(|at| self.last.contains(&at))
                && (op.space == Space::Global || it.ordering.acquires.contains(&Space::Lds))
                && points.iter().any(passes)
        };
        match self.overtakings.iter().any(is_late) {
            true => Err(format!("the code does not wait for the access by which {} acquires", it.ordering.text)),
            false => Ok(()),
        }
    }
}
