//! What each value is on some inputs, as a hint of which values are equal. Nothing is proved from it.
//!
//! Each trial is one lane on its own. Whatever looks beyond a lane, such as a load, is an input.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use waveproof_semantics::ir::{Graph, Op, Value};

use crate::goal::Goal;
use crate::witness::{Generator, Plan};

const TRIALS: usize = 48;
/// How many of the latest inputs a new one may be made to resemble.
const RELATED: usize = 4;

/// Whether a primitive is followed. The others are inputs.
pub(crate) fn is_computed(op: Op) -> bool {
    op.is_lane_local() && !matches!(op, Op::Opaque | Op::Dot(_))
}

pub(crate) struct Signatures {
    generator: Generator,
    values: FxHashMap<Value, Box<[u128; TRIALS]>>,
    inputs: Vec<Value>,
}

impl Signatures {
    /// The inputs are made to suit a goal.
    pub(crate) fn new(goal: &Goal) -> Signatures {
        let generator = Generator::new(&goal.graph, &Plan::new(&goal.graph, goal.roots()), 1);
        Signatures { generator, values: FxHashMap::default(), inputs: Vec::new() }
    }

    /// A value in each trial.
    pub(crate) fn of(&mut self, g: &Graph, root: Value) -> &[u128] {
        let mut pending = vec![root];
        while let Some(&value) = pending.last() {
            let node = g.node(value);
            let args = if is_computed(node.op) { node.args() } else { &[] };
            if let Some(&missing) = args.iter().find(|arg| !self.values.contains_key(arg)) {
                pending.push(missing);
                continue;
            } else if !self.values.contains_key(&value) {
                let trials = if is_computed(node.op) { self.computed(g, value) } else { self.input(g, value) };
                self.values.insert(value, Box::new(trials));
            }
            pending.pop();
        }
        &self.values[&root][..]
    }

    /// Takes a value for an input from now on.
    pub(crate) fn renew(&mut self, g: &Graph, value: Value) {
        let trials = self.input(g, value);
        self.values.insert(value, Box::new(trials));
    }

    pub(crate) fn hash(&mut self, g: &Graph, value: Value) -> u64 {
        FxBuildHasher.hash_one(self.of(g, value))
    }

    fn computed(&self, g: &Graph, value: Value) -> [u128; TRIALS] {
        let args = Vec::from_iter(g.node(value).args().iter().map(|arg| &self.values[arg]));
        let mut bits = vec![0; args.len()];
        std::array::from_fn(|trial| {
            bits.iter_mut().zip(&args).for_each(|(bits, arg)| *bits = arg[trial]);
            g.apply(value, &bits)
        })
    }

    fn input(&mut self, g: &Graph, value: Value) -> [u128; TRIALS] {
        let trials = std::array::from_fn(|trial| match g.node(value).op {
            Op::LaneId => self.generator.random.u128(..u128::from(g.wave().lanes())),
            Op::LaneBit => (self.generator.random.u8(..4) != 0).into(),
            _ if g.width(value) == 1 => self.generator.random.bool().into(),
            _ => {
                let related = Vec::from_iter(self.inputs.iter().rev().take(RELATED).map(|it| self.values[it][trial]));
                self.generator.value(g.width(value), &related)
            }
        });
        self.inputs.push(value);
        trials
    }
}
