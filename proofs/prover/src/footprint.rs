//! Which memory the sides touch. Two sides can leave the same results and still differ in this:
//!
//! - a load from a page that the first side never touches may fault;
//! - a store that puts back what it has just loaded undoes another lane's store;
//! - an access beyond a kernel's scratch reaches another wave's.
//!
//! Each is a goal of its own, which is tried once the results are proved equal. None of them ever refutes.

use waveproof_semantics::ir::{Graph, Op, Space, Value};

use crate::goal::Goal;
use crate::outputs::Output;
use crate::question::Question;
use crate::run::Touch;

/// The smallest page has 2^12 bytes.
const PAGE_BITS: u32 = 12;
/// The most nodes that claims about single bytes may add to a question.
const MAX_CLAIM_NODES: usize = 500_000;

/// Neighbouring bytes that are touched together: so many from `base + offset` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stretch {
    base: Value,
    enable: Value,
    offset: i128,
    bytes: i128,
    exec: Option<Value>,
}

impl Stretch {
    fn new(g: &Graph, start: Value, bytes: u64, enable: Value) -> Stretch {
        let (base, offset) = match (g.node(start).op, g.node(start).args()) {
            (Op::Add, &[base, offset]) if let Some(offset) = g.as_const(offset) => {
                (base, waveproof_semantics::ir::sign_extend(offset, g.width(start)))
            }
            _ => (start, 0),
        };
        Stretch { base, enable, offset, bytes: bytes.into(), exec: None }
    }

    fn byte(&self, g: &mut Graph, index: i128) -> Value {
        g.with(Op::Add, self.base, (self.offset + index) as u128)
    }

    /// Whether it has all of another, by the very form of their addresses.
    fn plainly_has(&self, g: &Graph, other: &Stretch) -> bool {
        (self.enable == other.enable || g.as_const(self.enable) == Some(1))
            && self.base == other.base
            && self.offset <= other.offset
            && other.offset + other.bytes <= self.offset + self.bytes
    }

    /// Whether it is touched and has a byte.
    fn has(&self, g: &mut Graph, byte: Value) -> Value {
        let start = self.byte(g, 0);
        let distance = g.sub(byte, start);
        let inside = g.with(Op::Ult, distance, self.bytes as u128);
        g.and(self.enable, inside)
    }

    /// Whether it is touched and has a byte of the same page.
    fn has_page_of(&self, g: &mut Graph, byte: Value) -> Value {
        let (mut found, page) = (self.has(g, byte), g.extract(byte, PAGE_BITS, 64 - PAGE_BITS));
        for end in [0, self.bytes - 1] {
            let own = self.byte(g, end);
            let own = g.extract(own, PAGE_BITS, 64 - PAGE_BITS);
            let same = g.eq(own, page);
            let same = g.and(self.enable, same);
            found = g.or(found, same);
        }
        found
    }
}

/// Joins stretches that meet, up to the size of a page.
fn joined(mut all: Vec<Stretch>) -> Vec<Stretch> {
    all.sort();
    all.dedup_by(|next, last| {
        let end = (next.offset + next.bytes).max(last.offset + last.bytes);
        let meets = (next.base, next.enable, next.exec) == (last.base, last.enable, last.exec)
            && next.offset <= last.offset + last.bytes;
        let joins = meets && end - last.offset <= 1 << PAGE_BITS;
        last.bytes = if joins { end - last.offset } else { last.bytes };
        joins
    });
    all
}

/// Conditions that must not hold in any lane.
pub(crate) struct Claims<'a> {
    question: &'a Question<'a>,
    goal: Goal,
}

impl<'a> Claims<'a> {
    pub(crate) fn new(question: &'a Question<'a>) -> Self {
        Claims { question, goal: Goal { outputs: Vec::new(), ..question.goal.clone() } }
    }

    pub(crate) fn stretches(&self, side: usize, space: Space, keep: impl Fn(usize, &Touch) -> bool) -> Vec<Stretch> {
        let touches = self.question.runs[side].touches.iter().enumerate();
        let stretch = |(_, touch): (usize, &Touch)| Stretch {
            exec: (!touch.access.per_lane).then_some(touch.exec),
            ..Stretch::new(&self.goal.graph, touch.address, touch.access.bytes.into(), touch.enable)
        };
        joined(
            touches.filter(|&(index, touch)| touch.access.space == space && keep(index, touch)).map(stretch).collect(),
        )
    }

    /// Claims that `covered` holds wherever `enable` does.
    pub(crate) fn claim(&mut self, enable: Value, covered: Value) {
        let g = &mut self.goal.graph;
        let bits = [covered, g.truth(true)];
        if bits[0] != bits[1] && g.as_const(enable) != Some(0) {
            self.goal.outputs.push(Output::claim(bits, enable));
        }
    }

    pub(crate) fn graph(&mut self) -> &mut Graph {
        &mut self.goal.graph
    }

    /// Claims that each byte of some stretches is in one of `right`, or else in none of `wrong`. Gives up if the
    /// goal grows too large.
    pub(crate) fn either_within_or_apart(
        &mut self,
        stretches: Vec<Stretch>,
        right: &[Stretch],
        wrong: &[Stretch],
    ) -> Option<()> {
        for stretch in self.not_plainly_within(stretches, right).into_iter().filter(|_| !wrong.is_empty()) {
            for index in 0..stretch.bytes {
                let byte = stretch.byte(&mut self.goal.graph, index);
                let [is_right, is_wrong] = [right, wrong].map(|all| self.any(all, |other, g| other.has(g, byte)));
                let counts = self.goal.graph.and(stretch.enable, is_wrong);
                self.claim(counts, is_right);
                (self.goal.graph.len() < self.question.goal.graph.len() + MAX_CLAIM_NODES).then_some(())?;
            }
        }
        Some(())
    }

    fn any(&mut self, stretches: &[Stretch], test: impl Fn(&Stretch, &mut Graph) -> Value) -> Value {
        let g = &mut self.goal.graph;
        stretches.iter().fold(g.truth(false), |any, stretch| {
            let here = test(stretch, g);
            g.or(any, here)
        })
    }

    fn not_plainly_within(&self, mut inner: Vec<Stretch>, outer: &[Stretch]) -> Vec<Stretch> {
        inner.retain(|stretch| !outer.iter().any(|outer| outer.plainly_has(&self.goal.graph, stretch)));
        inner
    }

    pub(crate) fn finish(self) -> Option<Goal> {
        Some(self.goal).filter(|goal| !goal.outputs.is_empty())
    }
}

/// The goal that the second side touches only pages that the first does, or that may be read.
pub(crate) fn pages(question: &Question<'_>) -> Option<Goal> {
    if question.runs[1].touches.is_empty() {
        return None;
    }
    let mut claims = Claims::new(question);
    let mut known = claims.stretches(0, Space::Global, |_, _| true);
    let readable = question.comparison.readable.iter().filter(|it| it.bytes > 0);
    known.extend(readable.map(|it| Stretch::new(&claims.goal.graph, it.start, it.bytes, it.when)));
    for stretch in claims.not_plainly_within(claims.stretches(1, Space::Global, |_, _| true), &known) {
        for end in [0, stretch.bytes - 1] {
            let byte = stretch.byte(&mut claims.goal.graph, end);
            let (covered, mut enable) = (claims.any(&known, |known, g| known.has_page_of(g, byte)), stretch.enable);
            let g = &mut claims.goal.graph;
            // For a scalar access, any one lane will do. If none does, then an active one does not.
            if let Some(exec) = stretch.exec.filter(|_| g.node(covered).per_lane) {
                let lanes = g.ballot(covered);
                let [none, is_empty] = [lanes, exec].map(|mask| g.with(Op::Eq, mask, 0));
                let active = g.lane_bit(exec);
                let counts = g.or(active, is_empty);
                enable = [none, counts].into_iter().fold(enable, |all, condition| g.and(all, condition));
            }
            claims.claim(enable, covered);
        }
    }
    claims.finish()
}

/// The goal that the second side stays within its scratch, in each lane where the first does.
pub(crate) fn scratch(question: &Question<'_>) -> Option<Goal> {
    let sizes = question.sides.map(|side| side.program.function.setup.room.scratch);
    sizes[1].filter(|_| question.runs[1].touches.iter().any(|touch| touch.access.space == Space::Scratch))?;
    let mut claims = Claims::new(question);
    let [first, second] = [0, 1].map(|side| {
        let (stretches, size) = (claims.stretches(side, Space::Scratch, |_, _| true), sizes[side].unwrap_or(u32::MAX));
        claims.any(&stretches, |stretch, g| {
            let start = stretch.byte(g, 0);
            let inside = g.with(Op::Ult, start, (i128::from(size) + 1 - stretch.bytes).max(0) as u128);
            let outside = g.not(inside);
            g.and(stretch.enable, outside)
        })
    });
    if first != second {
        claims.claim(second, first);
    }
    claims.finish()
}

/// Whether a side loads from LDS after storing to it. That is how the lanes of a wave talk, often without a word to
/// the compiler.
pub(crate) fn talks_through_lds(question: &Question<'_>) -> bool {
    question.runs.iter().any(|run| {
        let in_lds = run.touches.iter().filter(|touch| touch.access.space == Space::Lds);
        in_lds.skip_while(|touch| touch.write.is_none()).any(|touch| touch.write.is_none())
    })
}

/// The goal that neither side has a race that the other lacks: in each lane, each writes only bytes that the other
/// writes, and once it has written, reads only bytes that the other touches.
pub(crate) fn races(question: &Question<'_>) -> Option<Goal> {
    let (mut claims, graph) = (Claims::new(question), &question.goal.graph);
    // The sides leave the same memory. So a store that only one has puts back what is there, and needs a load for that.
    let mut loaded = vec![false; graph.len()];
    for value in graph.reachable(question.runs.iter().flat_map(|run| &run.stores).copied()) {
        let node = graph.node(value);
        let args = if matches!(node.op, Op::Store(_)) { &node.args()[1..] } else { node.args() };
        loaded[value.index()] =
            matches!(node.op, Op::Load(_) | Op::Atomic(_)) || args.iter().any(|arg| loaded[arg.index()]);
    }
    for (side, space) in [0, 1].into_iter().flat_map(|side| [(side, Space::Global), (side, Space::Lds)]) {
        let touches = &question.runs[side].touches;
        let first_write =
            touches.iter().position(|it| it.access.space == space && it.write.is_some()).unwrap_or(usize::MAX);
        let writes = claims.stretches(side, space, |_, touch| touch.write.is_some_and(|store| loaded[store.index()]));
        let reads =
            claims.stretches(side, space, |index, it| index > first_write && it.write.is_none() && it.access.per_lane);
        let [written, touched] =
            [true, false].map(|only| claims.stretches(1 - side, space, |_, it| !only || it.write.is_some()));
        for (own, other) in [(writes, written), (reads, touched)] {
            for stretch in claims.not_plainly_within(own, &other) {
                let mut all = claims.goal.graph.truth(true);
                for index in 0..stretch.bytes {
                    let byte = stretch.byte(&mut claims.goal.graph, index);
                    let (mut covered, g) = (claims.any(&other, |other, g| other.has(g, byte)), &mut claims.goal.graph);
                    // The source stores there too, though it may store anything.
                    for dead in question.comparison.dead_memory.iter().filter(|dead| dead.space == space) {
                        let distance = g.sub(byte, dead.start);
                        let inside = g.ult(distance, dead.length);
                        covered = g.or(covered, inside);
                    }
                    all = g.and(all, covered);
                }
                claims.claim(stretch.enable, all);
            }
        }
    }
    claims.finish()
}
