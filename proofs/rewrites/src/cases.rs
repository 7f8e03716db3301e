//! Runs part of a graph on 64 unrelated cases at once, one in each lane of the fast executor.
//!
//! A case is what one lane of a real wave would see. So a lane mask is all zeros or all ones there, and whatever looks
//! at other lanes cannot be run. That is good for a filter, and no more.

use rustc_hash::FxHashMap;
use waveproof_concrete_exec::fast::Function;
use waveproof_semantics::WaveSize;
use waveproof_semantics::ir::{Graph, Op, Value};

/// How many cases one run takes.
pub(crate) const LANES: usize = 64;

/// What to compute, and from what. Any other leaf of the graph is 0.
#[derive(Clone, Copy, Default)]
pub(crate) struct Wanted<'a> {
    /// The leaves that differ between the cases, and those that all cases of a run share.
    pub(crate) inputs: &'a [Value],
    pub(crate) shared: &'a [Value],
    /// Values of up to 64 bits.
    pub(crate) values: &'a [Value],
    pub(crate) conditions: &'a [Value],
}

/// Everything is named by its position in [`Wanted`].
pub(crate) struct Cases {
    function: Function,
    inputs: Vec<Value>,
    shared: Vec<Value>,
    values: Vec<Value>,
    conditions: Vec<Value>,
    /// About how long a run takes, in units of the simplest one.
    pub(crate) weight: u64,
}

impl Cases {
    /// `None` if something depends on other lanes, on the lane's number or on memory.
    pub(crate) fn new(graph: &Graph, wanted: Wanted<'_>) -> Option<Cases> {
        let (mut g, mut copies) = (Graph::new(WaveSize::W64), FxHashMap::default());
        let [inputs, shared] = [(wanted.inputs, true), (wanted.shared, false)].map(|(leaves, per_lane)| {
            Vec::from_iter(leaves.iter().map(|&leaf| *copies.entry(leaf).or_insert(g.var(graph.ty(leaf), per_lane))))
        });
        let mut steps = 0;
        for value in graph.reachable(wanted.values.iter().chain(wanted.conditions).copied()) {
            let node = graph.node(value);
            let args = Vec::from_iter(node.args().iter().map(|arg| copies[arg]));
            let copy = match node.op {
                _ if copies.contains_key(&value) => continue,
                _ if node.ty.width() == 0 => return None,
                Op::Const(bits) => g.constant(node.ty, bits),
                Op::Input(_) | Op::Var { .. } | Op::Unspecified { .. } => g.constant(node.ty, 0),
                Op::LaneBit => g.bit(args[0], 0),
                Op::Ballot => g.sext(args[0], node.ty.width()),
                op if op.is_lane_local() => g.add_node(op, node.ty, &args),
                _ => return None,
            };
            // Most float arithmetic is done a lane at a time.
            steps += if node.op.takes_rounding() || matches!(node.op, Op::Dot(_)) {
                60
            } else {
                u64::from(!args.is_empty())
            };
            copies.insert(value, copy);
        }
        let values = Vec::from_iter(wanted.values.iter().map(|value| g.to_bits(copies[value])));
        let conditions = Vec::from_iter(wanted.conditions.iter().map(|value| g.ballot(copies[value])));
        let function = Function::new(&g, &[&values[..], &conditions].concat())?;
        Some(Cases { function, inputs, shared, values, conditions, weight: 1 + steps / 20 })
    }

    /// Gives an input its value in each case. It keeps that until it is set again.
    #[inline]
    pub(crate) fn set(&mut self, input: usize, value: impl Fn(usize) -> u64) {
        self.function.set(self.inputs[input], |lane| value(lane as usize).into());
    }

    pub(crate) fn share(&mut self, leaf: usize, value: u64) {
        self.function.set(self.shared[leaf], |_| value.into());
    }

    pub(crate) fn run(&mut self) {
        self.function.run();
    }

    /// Runs on up to [`LANES`] points, each of which has a value for every input. The last fills the other lanes.
    pub(crate) fn run_on(&mut self, points: &[Vec<u64>]) {
        let point = |lane: usize| &points[lane.min(points.len() - 1)];
        for input in 0..self.inputs.len() {
            self.set(input, |lane| point(lane)[input]);
        }
        self.run();
    }

    #[inline]
    pub(crate) fn value(&self, value: usize, lane: usize) -> u64 {
        self.function.get(self.values[value], lane as u32) as u64
    }

    /// The cases in which a condition holds, as a mask.
    #[inline]
    pub(crate) fn holds(&self, condition: usize) -> u64 {
        self.function.get(self.conditions[condition], 0) as u64
    }
}

/// The mask of the first so many lanes, of which there is at least one.
pub(crate) fn first_lanes(count: usize) -> u64 {
    u64::MAX >> (LANES - count)
}

/// The positions of the bits that are set.
pub(crate) fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}
