//! A solver's model, in terms of the wave's graph.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::{Approx, FloatFormat, Graph, Op, Space, Value};

/// What a variable of the bit-vector graph stands for. Lanes, addresses and arguments are terms of that graph.
#[derive(Clone, Debug)]
pub(crate) enum Source {
    Leaf(Value, Option<Value>),
    Byte(Space, Value, Option<Value>),
    Approx { node: Value, lane: Value, function: Approx, format: FloatFormat, args: Vec<Value> },
}

/// A result that the solver chose for an approximate function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Approximation {
    /// The function.
    pub function: Approx,
    /// The format of its argument and result.
    pub format: FloatFormat,
    /// All its arguments, with the rounding direction last.
    pub args: Vec<u128>,
    /// The result.
    pub result: u128,
}

/// Values for a graph's inputs, variables and unspecified values, and for the memory that it reads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Model {
    lane: u32,
    leaves: BTreeMap<Value, BTreeMap<u32, u128>>,
    bytes: BTreeMap<(Space, u32, u64), u8>,
    approximations: Vec<Approximation>,
}

impl Model {
    pub(crate) fn new(
        terms: &Graph,
        sources: &[(Value, Source)],
        lane: Value,
        mut values: FxHashMap<Value, u128>,
    ) -> Model {
        let given: Vec<&(Value, Source)> = sources.iter().filter(|(var, _)| values.contains_key(var)).collect();
        let needed = given.iter().flat_map(|(_, source)| match source {
            Source::Leaf(_, lane) => Vec::from_iter(*lane),
            Source::Byte(_, address, lane) => lane.iter().chain([address]).copied().collect(),
            Source::Approx { args, .. } => args.clone(),
        });
        for value in terms.reachable(needed.chain([lane])) {
            let node = terms.node(value);
            if matches!(node.op, Op::Var { .. }) {
                values.entry(value).or_insert(0);
            } else {
                let args: Vec<u128> = node.args().iter().map(|arg| values[arg]).collect();
                values.insert(value, terms.apply(value, &args));
            }
        }
        let lane_of = |lane: &Option<Value>| lane.map_or(0, |lane| values[&lane] as u32);
        let mut model = Model { lane: values[&lane] as u32, ..Model::default() };
        for (var, source) in given {
            let result = values[var];
            match source {
                Source::Leaf(leaf, lane) => drop(model.leaves.entry(*leaf).or_default().insert(lane_of(lane), result)),
                Source::Byte(space, address, lane) => {
                    model.bytes.insert((*space, lane_of(lane), values[address] as u64), result as u8);
                }
                &Source::Approx { function, format, ref args, .. } => {
                    let args = args.iter().map(|arg| values[arg]).collect();
                    model.approximations.push(Approximation { function, format, args, result });
                }
            }
        }
        model
    }

    /// The lane where the query's `somewhere` holds.
    pub fn lane(&self) -> u32 {
        self.lane
    }

    /// What an input, a variable or an unspecified value holds in a lane.
    ///
    /// A lane that the solver did not look at copies [`Model::lane`], and a value that it did not look at is 0.
    pub fn value(&self, leaf: Value, lane: u32) -> u128 {
        let lanes = self.leaves.get(&leaf);
        lanes
            .and_then(|lanes| lanes.get(&lane).or(lanes.get(&self.lane)).or(lanes.values().next()))
            .map_or(0, |&bits| bits)
    }

    /// The values that the solver looked at.
    pub fn leaves(&self) -> impl Iterator<Item = Value> + '_ {
        self.leaves.keys().copied()
    }

    /// The bytes of memory on entry that it looked at: space, lane (0 except in scratch), address and contents.
    pub fn bytes(&self) -> impl Iterator<Item = (Space, u32, u64, u8)> + '_ {
        self.bytes.iter().map(|(&(space, lane, address), &byte)| (space, lane, address, byte))
    }

    /// The results that it chose for approximate functions.
    pub fn approximations(&self) -> &[Approximation] {
        &self.approximations
    }
}
