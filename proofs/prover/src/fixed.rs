//! Global memory that nothing writes and whose contents are values of the graph, such as a kernel's arguments.

use std::collections::{BTreeSet, VecDeque};

use waveproof_semantics::ir::{Graph, Op, Type, Value};

/// Where the region lies when its variable is 0, so that a shrunk counterexample's null pointers miss it.
const USUAL_ADDRESS: u64 = 0x7000_0000_0000;
const ALIGNMENT: u64 = 16;
/// How many nodes are searched for the region's address, and how many choices on the way are followed.
const MAX_NODES: usize = 256;
const MAX_CHOICES: u32 = 4;

/// Constant bytes at any address that is a multiple of 16.
#[derive(Clone, Debug)]
pub struct FixedMemory {
    /// The high bits of `anchor`.
    variable: Value,
    anchor: Value,
    start: Value,
    bytes: Vec<Value>,
}

impl FixedMemory {
    /// A region with these uniform `b8` values.
    pub fn new(g: &mut Graph, bytes: Vec<Value>) -> FixedMemory {
        let (high, low) = (g.var(Type::bits(64 - ALIGNMENT.ilog2()), false), g.int(ALIGNMENT.ilog2(), 0));
        let anchor = g.concat(high, low);
        FixedMemory { variable: high, anchor, start: g.with(Op::Add, anchor, USUAL_ADDRESS.into()), bytes }
    }

    /// Its address.
    pub fn start(&self) -> Value {
        self.start
    }

    pub(crate) fn bytes(&self) -> &[Value] {
        &self.bytes
    }

    /// What a load gives, if its address is a constant distance into the region, or a choice among a few such.
    pub fn read(&self, g: &mut Graph, address: Value, count: usize) -> Option<Value> {
        if let Some(distance) = self.beyond_anchor(g, address) {
            return self.at(g, distance, count);
        }
        // The distances are guessed from one place of the region. Where the guess is wrong, nothing is known.
        let zero = g.like(self.variable, 0);
        let usual = self.is_base_of(g, address).then(|| g.substitute(&[address], &[(self.variable, zero)])[0])?;
        let distances = choices(g, usual, MAX_CHOICES)?;
        let mut value = g.unspecified(Type::bits(8 * count as u32), g.node(address).per_lane);
        for distance in distances {
            let (place, known) = (g.with(Op::Add, self.anchor, distance.into()), self.at(g, distance, count)?);
            let is_there = g.eq(address, place);
            value = g.select(is_there, known, value);
        }
        Some(value)
    }

    fn at(&self, g: &mut Graph, beyond_anchor: u64, count: usize) -> Option<Value> {
        let offset = usize::try_from(beyond_anchor.checked_sub(USUAL_ADDRESS)?).ok()?;
        self.bytes.get(offset..)?.get(..count)?.iter().copied().reduce(|low, high| g.concat(high, low))
    }

    /// Whether an address is computed from the region's, in a few steps.
    fn is_base_of(&self, g: &Graph, address: Value) -> bool {
        let mut pending = VecDeque::from([address]);
        let mut nodes = std::iter::from_fn(|| {
            let value = pending.pop_front()?;
            let node = g.node(value);
            pending.extend(node.args().iter().filter(|_| !matches!(node.op, Op::Load(_))));
            Some(value)
        })
        .take(MAX_NODES);
        nodes.any(|value| value == self.variable)
    }

    fn beyond_anchor(&self, g: &Graph, address: Value) -> Option<u64> {
        let mut steps = Vec::new();
        let mut rest = address;
        while rest != self.anchor {
            let &[inner, constant] = g.node(rest).args() else { return None };
            steps.push((g.node(rest).op, g.as_const(constant)? as u64));
            rest = inner;
        }
        steps.into_iter().rev().try_fold(0u64, |distance, step| match step {
            (Op::Add, constant) => Some(distance.wrapping_add(constant)),
            (Op::And, kept) if !kept < ALIGNMENT => Some(distance & kept),
            _ => None,
        })
    }
}

/// The constants that a value can be, if a few selections decide it.
fn choices(g: &mut Graph, value: Value, depth: u32) -> Option<BTreeSet<u64>> {
    if let Some(constant) = g.as_const(value) {
        return Some(BTreeSet::from([constant as u64]));
    }
    let last = g.reachable([value]).into_iter().rfind(|&inner| g.node(inner).op == Op::Select)?;
    let (condition, depth, mut all) = (g.node(last).args()[0], depth.checked_sub(1)?, BTreeSet::new());
    for truth in [false, true].map(|truth| g.truth(truth)) {
        let chosen = g.substitute(&[value], &[(condition, truth)])[0];
        all.extend(choices(g, chosen, depth)?);
    }
    Some(all)
}
