//! Compares the sides' stores with each other, which is far easier than comparing the memories that they leave.
//!
//! Memories are equal if the stores can be cut into pieces that correspond: at the same address, under the same
//! condition, with the same value, and in the same order wherever they overlap. That is enough but not needed, so it
//! can only prove.

use std::collections::{BTreeMap, VecDeque};

use waveproof_semantics::ir::{Access, FloatFormat, Graph, Op, Reg, Space, Type, Value};
use waveproof_smt::Collisions;

use super::{Builder, JOIN_BUDGET, Place};
use crate::Comparison;
use crate::goal::Goal;
use crate::ladder::likely_places;
use crate::run::Run;
use crate::typing::{alike, join};

/// The most pairs of pieces that may have changed places.
const MAX_EXCHANGES: usize = 2000;

#[derive(Clone, Copy)]
struct Store {
    access: Access,
    address: Value,
    enable: Value,
    value: Value,
}

/// So many bytes that both sides store: for each, the number of the store and the first byte within it.
#[derive(Clone, Copy)]
struct Piece {
    starts: [(usize, u8); 2],
    bytes: u8,
}

/// The goal with the stores compared in pairs, if they can be paired in some space whose memories are compared.
pub(crate) fn paired_stores(goal: &Goal, comparison: &Comparison, runs: &[Run; 2]) -> Option<Goal> {
    let has_memory = goal.outputs.iter().any(|output| matches!(output.place, Place::Memory(..)));
    let (mut goal, mut has_paired) = (has_memory.then(|| goal.clone())?, false);
    for space in Space::ALL {
        let is_here = |place| matches!(place, Place::Memory(access, _) if access.space == space);
        let [(first_start, first), (second_start, second)] =
            runs.each_ref().map(|run| history(&mut goal.graph, run, space));
        // Behind a loop each side has a variable for the memory, until the induction makes them one.
        let starts = [first_start, second_start];
        let are_variables = starts.iter().all(|&start| matches!(goal.graph.node(start).op, Op::Var { .. }));
        if !goal.outputs.iter().any(|output| is_here(output.place)) || first_start != second_start && !are_variables {
            continue;
        }
        // Where lanes can meet, which of them wins depends on how the stores are cut and ordered.
        let is_private = (space == Space::Scratch || goal.collisions == Collisions::Absent)
            && first.iter().chain(&second).all(|store| store.access.per_lane);
        let sides = [&first[..], &second];
        let pieces = is_private.then(|| by_address(&goal, sides)).flatten().or_else(|| in_order(sides));
        let Some((exchanged, pieces)) = pieces.and_then(|pieces| Some((exchanges(&pieces)?, pieces))) else { continue };

        let mut builder = Builder::new(&mut goal.graph, comparison, runs);
        builder.same_memory(space, starts);
        let parts = Vec::from_iter(pieces.iter().map(|piece| builder.parts(sides, piece)));
        (0..parts.len()).for_each(|index| builder.pair(&parts, index, is_private));
        exchanged.into_iter().for_each(|pair| builder.apart(pair.map(|index| parts[index][0])));
        let outputs = builder.outputs;
        goal.outputs.retain(|output| !is_here(output.place));
        goal.outputs.extend(outputs);
        has_paired = true;
    }
    has_paired.then_some(goal)
}

/// The memory that a side leaves in a space, as an earlier one and the plain stores to that.
fn history(g: &mut Graph, run: &Run, space: Space) -> (Value, Vec<Store>) {
    let (mut memory, mut stores) = (run.result(g, Reg::Memory(space)), Vec::new());
    while let (Op::Store(access), &[before, address, enable, value]) = (g.node(memory).op, g.node(memory).args()) {
        stores.push(Store { access, address, enable, value });
        memory = before;
    }
    stores.reverse();
    (memory, stores)
}

fn in_order([first, second]: [&[Store]; 2]) -> Option<Vec<Piece>> {
    let whole = |(index, store): (usize, &Store)| Piece { starts: [(index, 0); 2], bytes: store.access.bytes };
    let have_same_shapes = first.iter().map(|it| it.access).eq(second.iter().map(|it| it.access));
    have_same_shapes.then(|| first.iter().enumerate().map(whole).collect())
}

/// Pairs each byte with one that the other side seems to store at the same address under the same condition.
fn by_address(goal: &Goal, sides: [&[Store]; 2]) -> Option<Vec<Piece>> {
    let shapes = sides.map(|stores| stores.iter().map(|store| (store.access, store.address, store.enable)));
    if shapes[0].clone().eq(shapes[1].clone()) {
        return None;
    }
    let places = likely_places(goal, &Vec::from_iter(shapes.into_iter().flatten().map(|it| (it.1, it.2))));
    let bytes = |side: usize| {
        let places = places[side * sides[0].len()..].iter();
        sides[side].iter().zip(places).enumerate().flat_map(|(index, (store, &(region, start)))| {
            (0..store.access.bytes).map(move |byte| ((region, start.wrapping_add(byte.into())), (index, byte)))
        })
    };
    let mut theirs = BTreeMap::<_, VecDeque<_>>::new();
    bytes(1).for_each(|(place, byte)| theirs.entry(place).or_default().push_back(byte));
    let mut pieces: Vec<Piece> = Vec::new();
    for (place, ours) in bytes(0) {
        let starts = [ours, theirs.get_mut(&place)?.pop_front()?];
        match pieces.last_mut().filter(|last| last.starts.map(|(store, byte)| (store, byte + last.bytes)) == starts) {
            Some(last) => last.bytes += 1,
            None => pieces.push(Piece { starts, bytes: 1 }),
        }
    }
    theirs.values().all(VecDeque::is_empty).then_some(pieces)
}

/// The pairs of pieces that the sides store in opposite orders, unless there are too many.
fn exchanges(pieces: &[Piece]) -> Option<Vec<[usize; 2]>> {
    let pairs = (0..pieces.len()).flat_map(|later| (0..later).map(move |earlier| [earlier, later]));
    let is_exchanged = |&[earlier, later]: &[usize; 2]| pieces[earlier].starts[1].0 > pieces[later].starts[1].0;
    Some(Vec::from_iter(pairs.filter(is_exchanged).take(MAX_EXCHANGES + 1))).filter(|all| all.len() <= MAX_EXCHANGES)
}

impl Builder<'_> {
    /// A piece as a store of its own on each side.
    fn parts(&mut self, sides: [&[Store]; 2], piece: &Piece) -> [Store; 2] {
        [0, 1].map(|side| {
            let (index, byte) = piece.starts[side];
            let store = sides[side][index];
            Store {
                access: Access { bytes: piece.bytes, ..store.access },
                address: self.g.with(Op::Add, store.address, byte.into()),
                value: self.g.extract(store.value, 8 * u32::from(byte), 8 * u32::from(piece.bytes)),
                ..store
            }
        })
    }

    /// Claims that two memories have the same byte at every address.
    fn same_memory(&mut self, space: Space, memories: [Value; 2]) {
        let (address, always) = (self.g.var(Type::bits(space.address_width()), true), self.g.truth(true));
        let load = Op::Load(Access { space, bytes: 1, per_lane: true });
        let bytes = memories.map(|memory| self.g.add_node(load, Type::Bits(8), &[memory, address, always]));
        self.push(Place::Claim, bytes, bytes, always);
    }

    /// Claims that two stores do not both write one byte.
    fn apart(&mut self, [a, b]: [Store; 2]) {
        let [first, second] = [(a, b), (b, a)].map(|(own, other)| {
            let distance = self.g.sub(other.address, own.address);
            self.g.with(Op::Ult, distance, own.access.bytes.into())
        });
        let (overlap, both) = ([self.g.or(first, second), self.g.truth(false)], self.g.and(a.enable, b.enable));
        self.push(Place::Claim, overlap, overlap, both);
    }

    /// Claims that the sides agree on one piece.
    fn pair(&mut self, parts: &[[Store; 2]], index: usize, is_private: bool) {
        let (pair @ [first, _], always) = (parts[index], self.g.truth(true));
        let (enables, addresses) = (pair.map(|it| it.enable), pair.map(|it| it.address));
        self.push(Place::Claim, enables, enables, always);
        self.push(Place::Claim, addresses, addresses, first.enable);

        // What is dead may differ from lane to lane, and so counts only if no other lane can see it.
        let dead = if is_private { &self.comparison.dead_memory[..] } else { &[] };
        let (live, width) = (self.live_bytes(first.access, first.address, dead), self.g.width(first.value));
        let mut fields = Vec::from_iter((0..width).step_by(16).map(|low| (low, 16.min(width - low), always)));
        if self.relaxed() {
            fields.iter_mut().for_each(|(low, _, counts)| *counts = self.is_unexcused(parts, index, *low));
        }
        for run in fields.chunk_by(|a, b| a.2 == b.2) {
            let (low, width) = (run[0].0, run.iter().map(|field| field.1).sum());
            let (bits, live) = (pair.map(|it| self.g.extract(it.value, low, width)), self.g.extract(live, low, width));
            let mut enable = self.g.and(first.enable, run[0].2);
            let is_dead = self.g.with(Op::Eq, live, 0);
            let is_live = self.g.not(is_dead);
            enable = self.g.and(enable, is_live);
            // A value that is dead in part is compared whole, unless its live bytes are known.
            let bits = if self.g.as_const(live).is_some() { bits.map(|bits| self.g.and(bits, live)) } else { bits };
            self.push(Place::Claim, bits, bits, enable);
        }
    }

    /// Whether 16 bits of a piece count, or are part of floats that count as the same.
    fn is_unexcused(&mut self, parts: &[[Store; 2]], index: usize, low: u32) -> Value {
        let (first, values, mut excuses) = (parts[index][0], parts[index].map(|it| it.value), Vec::new());
        for format in FloatFormat::ALL {
            excuses.push(self.excuse(None, format, low - low % format.width(), values));
        }
        // An f64 may be stored as two dwords.
        let is_dword = |at: usize| parts.get(at).is_some_and(|it| it[0].access.bytes == 4);
        for at in [index.wrapping_sub(1), index].into_iter().filter(|&at| is_dword(at) && is_dword(at + 1)) {
            let pairs =
                [0, 1].map(|side| join(self.g, parts[at + 1][side].value, parts[at][side].value, &mut { JOIN_BUDGET }));
            excuses.push(self.excuse(None, FloatFormat::F64, 0, pairs));
        }
        for float in &self.comparison.stored_floats {
            if (float.space, float.address, float.format.width())
                == (first.access.space, first.address, self.g.width(first.value))
            {
                let are_alike = alike(self.g, self.equality, float.format, 0, values);
                excuses.push(self.g.and(float.when, are_alike));
            }
        }
        let never = self.g.truth(false);
        let excused = excuses.into_iter().fold(never, |any, excuse| self.g.or(any, excuse));
        self.g.not(excused)
    }
}
