//! Evaluates a goal's graph on one input, where the executors cannot: such a graph has two histories of memory, and
//! an input may choose the results of approximate functions.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use waveproof_semantics::ir::{Access, Approx, FloatFormat, Graph, Op, Space, Value, mask};
use waveproof_smt::within_bound;

/// A space, a lane (0 except in scratch) and an address.
pub(crate) type Byte = (Space, u32, u64);
/// An approximate function and its arguments.
pub(crate) type Call = (Approx, FloatFormat, Vec<u64>);

/// One input.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    /// One value for all lanes, or one for each. What is absent is 0.
    pub(crate) leaves: BTreeMap<Value, Vec<u128>>,
    pub(crate) bytes: BTreeMap<Byte, u8>,
    pub(crate) results: BTreeMap<Call, u64>,
    /// Unless 0, these fill the other bytes with noise, and move the other approximate results within their bounds.
    pub(crate) memory_seed: u64,
    pub(crate) result_seed: u64,
    /// Whether a memory that is a variable, as at the head of a loop, holds other bytes than the first one.
    pub(crate) forgets: bool,
}

fn noise(key: impl Hash) -> u64 {
    FxBuildHasher.hash_one(key).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24
}

impl Sample {
    /// What a leaf holds in a lane.
    pub fn get(&self, leaf: Value, lane: u32) -> u128 {
        self.leaves.get(&leaf).map_or(0, |values| values[lane as usize % values.len()])
    }

    pub(crate) fn byte(&self, byte: Byte) -> u8 {
        self.bytes
            .get(&byte)
            .copied()
            .unwrap_or_else(|| if self.memory_seed == 0 { 0 } else { noise((self.memory_seed, byte)) as u8 })
    }

    pub(crate) fn result(&self, function: Approx, format: FloatFormat, args: &[u64]) -> u64 {
        let emulated = function.emulate(format, args);
        let chosen = match self.result_seed {
            0 if self.results.is_empty() => return emulated,
            0 => self.results.get(&(function, format, args.to_vec())).copied().unwrap_or(emulated),
            seed => {
                emulated.wrapping_add(noise((seed, function, args)) % 3).wrapping_sub(1) & mask(format.width()) as u64
            }
        };
        if within_bound(function, format, args, chosen) { chosen } else { emulated }
    }
}

/// The bytes of an access, lowest first.
pub(crate) fn bytes_of(access: Access, lane: u32, address: u64) -> impl DoubleEndedIterator<Item = Byte> {
    let (owner, wrap) =
        (if access.space == Space::Scratch { lane } else { 0 }, mask(access.space.address_width()) as u64);
    (0..u64::from(access.bytes)).map(move |index| (access.space, owner, address.wrapping_add(index) & wrap))
}

/// Some roots and what they need.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The nodes, each after its arguments.
    pub order: Vec<Value>,
    /// Those that an input gives a value.
    pub leaves: Vec<Value>,
    /// For each state of memory, the last node that needs it. That one can change it in place.
    last_users: FxHashMap<Value, Value>,
}

/// The values of a plan's nodes.
pub(crate) struct Values {
    /// Where a node's values start, and 1 if lanes have their own.
    places: Vec<(u32, u32)>,
    bits: Vec<u128>,
    /// The bytes that each state of memory has had written.
    memories: FxHashMap<Value, Rc<FxHashMap<Byte, u8>>>,
    /// For each byte, the lanes that touched it, and whether one wrote it.
    touched: FxHashMap<Byte, (u64, bool)>,
    /// What was used of the sample's memory, and the approximate results that are not the emulator's.
    pub(crate) read: BTreeMap<Byte, u8>,
    pub(crate) results: BTreeMap<Call, u64>,
}

impl Values {
    pub(crate) fn get(&self, value: Value, lane: u32) -> u128 {
        let (start, stride) = self.places[value.index()];
        self.bits[(start + stride * lane) as usize]
    }

    /// How many values were computed, as a measure of work that does not depend on the clock.
    pub(crate) fn work(&self) -> usize {
        self.bits.len() + self.places.len() / 8 + 8 * self.touched.len()
    }

    /// Whether some lane touched a byte that another wrote.
    pub(crate) fn has_race(&self) -> bool {
        self.touched.values().any(|&(lanes, written)| written && lanes.count_ones() > 1)
    }

    fn args(&self, graph: &Graph, value: Value, lane: u32) -> [u128; 5] {
        let mut args = [0; 5];
        args.iter_mut().zip(graph.node(value).args()).for_each(|(bits, &arg)| *bits = self.get(arg, lane));
        args
    }

    fn local(&mut self, graph: &Graph, value: Value, lane: u32, sample: &Sample) -> u128 {
        let (node, args) = (graph.node(value), self.args(graph, value, lane));
        let (Op::Approx(function), Some(format)) = (node.op, node.ty.float()) else {
            return graph.apply(value, &args[..node.args().len()]);
        };
        let args = &args.map(|arg| arg as u64)[..node.args().len()];
        let result = sample.result(function, format, args);
        if (sample.result_seed != 0 || !sample.results.is_empty()) && result != function.emulate(format, args) {
            self.results.insert((function, format, args.to_vec()), result);
        }
        result.into()
    }

    /// The bytes written in a state of memory, which is forgotten if this is its last use.
    fn memory(&mut self, state: Value, is_last_use: bool) -> Rc<FxHashMap<Byte, u8>> {
        if is_last_use { self.memories.remove(&state) } else { self.memories.get(&state).cloned() }.unwrap_or_default()
    }

    fn access(&mut self, graph: &Graph, value: Value, access: Access, sample: &Sample, is_last_use: bool) {
        let node = graph.node(value);
        let mut memory = self.memory(node.args()[0], is_last_use);
        let origin = || std::iter::successors(Some(value), |&it| graph.node(it).args().first().copied()).last();
        let variable = sample.forgets.then(origin).flatten().filter(|&it| matches!(graph.node(it).op, Op::Var { .. }));
        for lane in 0..if access.per_lane { graph.wave().lanes() } else { 1 } {
            let [_, address, enabled, stored, _] = self.args(graph, value, lane);
            let bytes = || bytes_of(access, lane, address as u64).filter(|_| enabled != 0);
            let mut old = 0;
            for byte in bytes().rev() {
                let (lanes, written) = self.touched.entry(byte).or_default();
                (*lanes, *written) = (
                    *lanes | if access.per_lane { 1 << lane } else { u64::MAX },
                    *written || node.op != Op::Load(access),
                );
                if node.op != Op::Store(access) {
                    let initial = || match variable {
                        // Zeros are what a test is likeliest to have in a register too.
                        Some(variable) if noise((variable, byte.2 / 8)) % 2 == 0 => 0,
                        Some(variable) => noise((variable, byte)) as u8,
                        None => *self.read.entry(byte).or_insert_with(|| sample.byte(byte)),
                    };
                    old = old << 8 | u128::from(memory.get(&byte).copied().unwrap_or_else(initial));
                }
            }
            let new = match node.op {
                Op::Store(_) => Some(stored),
                Op::Atomic(_) => Some(self.updated(graph, value, lane, old, sample)),
                _ => None,
            };
            if let Some(new) = new {
                Rc::make_mut(&mut memory).extend(bytes().zip(new.to_le_bytes()));
            }
            self.bits.push(old);
        }
        if node.op != Op::Load(access) {
            self.memories.insert(value, memory);
        }
    }

    /// An atomic's update, computed again for what this lane read.
    fn updated(&mut self, graph: &Graph, atomic: Value, lane: u32, old: u128, sample: &Sample) -> u128 {
        let [bound, update] = [3, 4].map(|index| graph.node(atomic).args()[index]);
        for value in [bound].into_iter().chain(graph.cone(bound, update)) {
            let bits = if value == bound { old } else { self.local(graph, value, lane, sample) };
            let (start, stride) = self.places[value.index()];
            self.bits[(start + stride * lane) as usize] = bits;
        }
        self.get(update, lane)
    }
}

impl Plan {
    /// The plan for these roots.
    pub fn new(graph: &Graph, roots: impl IntoIterator<Item = Value>) -> Plan {
        let order = graph.reachable(roots);
        let is_leaf = |&value: &Value| {
            matches!(graph.node(value).op, Op::Input(_) | Op::Var { .. } | Op::Unspecified { .. })
                && graph.width(value) > 0
        };
        let uses_memory =
            |value: &&Value| matches!(graph.node(**value).op, Op::Load(_) | Op::Store(_) | Op::Atomic(_) | Op::After);
        let last_users = order.iter().filter(uses_memory).map(|&value| (graph.node(value).args()[0], value)).collect();
        Plan { leaves: order.iter().copied().filter(is_leaf).collect(), order, last_users }
    }

    /// A value that is the same in all lanes is computed once.
    pub(crate) fn evaluate(&self, graph: &Graph, sample: &Sample) -> Values {
        let lanes = graph.wave().lanes();
        let places = vec![(0, 0); self.order.last().map_or(0, |last| last.index() + 1)];
        let mut v = Values {
            places,
            bits: Vec::new(),
            memories: FxHashMap::default(),
            touched: FxHashMap::default(),
            read: BTreeMap::new(),
            results: BTreeMap::new(),
        };
        for &value in &self.order {
            let node = graph.node(value);
            let (args, start) = (node.args(), v.bits.len());
            let count = if args.iter().any(|arg| v.places[arg.index()].1 == 1) { lanes } else { 1 };
            match node.op {
                Op::Input(_) | Op::Var { .. } | Op::Unspecified { .. } => {
                    v.bits.extend(sample.leaves.get(&value).map_or(&[0][..], Vec::as_slice))
                }
                Op::Bound { per_lane, .. } => v.bits.resize(start + if per_lane { lanes as usize } else { 1 }, 0),
                Op::LaneId => v.bits.extend(0..u128::from(lanes)),
                Op::LaneBit if count == 1 && [0, mask(lanes)].contains(&v.get(args[0], 0)) => {
                    v.bits.push(v.get(args[0], 0) & 1)
                }
                Op::LaneBit => (0..lanes).for_each(|lane| v.bits.push(v.get(args[0], lane) >> lane & 1)),
                Op::Ballot => v.bits.push((0..lanes).map(|lane| v.get(args[0], lane) << lane).sum()),
                Op::Shuffle => {
                    let count = if node.per_lane { count } else { 1 };
                    (0..count).for_each(|lane| v.bits.push(v.get(args[0], v.get(args[1], lane) as u32 % lanes)));
                }
                Op::Load(access) | Op::Store(access) | Op::Atomic(access) => {
                    v.access(graph, value, access, sample, self.last_users[&args[0]] == value)
                }
                Op::After => {
                    let memory = v.memory(args[0], self.last_users[&args[0]] == value);
                    v.memories.insert(value, memory);
                    v.bits.push(0);
                }
                _ => (0..count).for_each(|lane| {
                    let bits = v.local(graph, value, lane, sample);
                    v.bits.push(bits);
                }),
            }
            v.places[value.index()] = (start as u32, (v.bits.len() - start > 1).into());
        }
        v
    }
}
