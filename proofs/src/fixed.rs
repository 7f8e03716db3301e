//! Global memory that nothing writes and whose contents are values of the graph, such as a kernel's arguments.

use waveproof_semantics::ir::{Graph, Op, Type, Value};

/// Where the region lies when its variable is 0, so that a shrunk counterexample's null pointers miss it.
const USUAL_ADDRESS: u64 = 0x7000_0000_0000;
const ALIGNMENT: u64 = 16;

/// Constant bytes at any address that is a multiple of 16.
#[derive(Clone, Debug)]
pub struct FixedMemory {
    anchor: Value,
    start: Value,
    bytes: Vec<Value>,
}

impl FixedMemory {
    /// A region with these uniform `b8` values.
    pub fn new(g: &mut Graph, bytes: Vec<Value>) -> FixedMemory {
        let (high, low) = (g.var(Type::bits(64 - ALIGNMENT.ilog2()), false), g.int(ALIGNMENT.ilog2(), 0));
        let anchor = g.concat(high, low);
        FixedMemory { anchor, start: g.with(Op::Add, anchor, USUAL_ADDRESS.into()), bytes }
    }

    /// Its address.
    pub fn start(&self) -> Value {
        self.start
    }

    pub(crate) fn bytes(&self) -> &[Value] {
        &self.bytes
    }

    /// What a load gives, if its address is plainly a constant distance into the region.
    pub fn read(&self, g: &mut Graph, address: Value, count: usize) -> Option<Value> {
        let offset = usize::try_from(self.beyond_anchor(g, address)?.checked_sub(USUAL_ADDRESS)?).ok()?;
        self.bytes.get(offset..)?.get(..count)?.iter().copied().reduce(|low, high| g.concat(high, low))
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
