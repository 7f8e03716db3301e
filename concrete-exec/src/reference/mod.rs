//! The reference interpreter. It walks the IR one node and one lane at a time, and is meant to be plainly right.

mod evaluate;
mod interpreter;

use std::collections::BTreeMap;

pub use evaluate::{Values, evaluate};
pub use interpreter::{Interpreter, StepError};
use waveproof_semantics::ir::{Access, Approx, FloatFormat, Graph, Op, Space, Value};

use crate::Region;
use crate::observer::Event;

/// An access that the memory does not allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("lane {lane} cannot reach {} bytes of {} memory at {address:#x}", access.bytes, access.space.name())]
pub struct BadAccess {
    /// Its shape.
    pub access: Access,
    /// The lane that made it; 0 for a scalar access.
    pub lane: u32,
    /// Its first byte.
    pub address: u64,
}

/// Where an access lies within all that its instruction loads for a lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Piece {
    /// How many bytes come before it.
    pub(crate) before: u16,
    pub(crate) total: u16,
}

impl Piece {
    /// The loads from global memory among the accesses of one instruction.
    pub(crate) fn of(graph: &Graph, accesses: &[Value]) -> Vec<(Value, Piece)> {
        let loads = accesses.iter().filter_map(|&value| match graph.node(value).op {
            Op::Load(access) if access.space == Space::Global => Some((value, u16::from(access.bytes))),
            _ => None,
        });
        let (total, mut next) = (loads.clone().map(|(_, bytes)| bytes).sum(), 0);
        let piece = |(value, bytes)| {
            next += bytes;
            (value, Piece { before: next - bytes, total })
        };
        loads.map(piece).collect()
    }
}

/// Everything that an evaluation takes from outside the wave's registers.
pub trait Environment {
    /// The bytes at an address, or `None` if it is out of bounds.
    fn load(&mut self, access: Access, lane: u32, address: u64) -> Option<u64>;

    /// The bytes for a load that is out of bounds, if it may pass as part of a wider one that starts within them.
    fn load_beyond(&mut self, _access: Access, _address: u64, _piece: Piece) -> Option<u64> {
        None
    }

    /// Writes the low bytes of a value, or gives `None` if the address is out of bounds.
    fn store(&mut self, access: Access, lane: u32, address: u64, value: u64) -> Option<()>;

    /// Replaces the bytes at an address and gives the old ones. Memory that threads share must override this.
    fn update(&mut self, access: Access, lane: u32, address: u64, new: &mut dyn FnMut(u64) -> u64) -> Option<u64> {
        let old = self.load(access, lane, address)?;
        self.store(access, lane, address, new(old)).map(|()| old)
    }

    /// The host memory around an address, by the low halves of addresses, if the fast executor may use it directly.
    fn region(&mut self, _space: Space, _address: u64) -> Option<Region> {
        None
    }

    /// The value of an [`Op::Var`] or an [`Op::Unspecified`] in a lane. A uniform one is asked for in lane 0.
    fn free(&mut self, _op: Op, _lane: u32) -> u128 {
        0
    }

    /// Whether a forbidden form stops the wave. If not, its results are whatever [`Environment::free`] gives.
    fn refuses_forbidden_forms(&self) -> bool {
        false
    }

    /// Takes a report from code that is being watched.
    #[doc(hidden)]
    fn observe(&mut self, _event: &Event<'_>) {}

    /// The result of an approximate function. A replay overrides this to use the results of a counterexample.
    fn approximate(&mut self, function: Approx, format: FloatFormat, args: &[u64]) -> u64 {
        function.emulate(format, args)
    }
}

/// Memory in which every address exists and starts as 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SparseMemory {
    /// The bytes that have been written, by space, lane (for scratch, otherwise 0) and address.
    pub bytes: BTreeMap<(Space, u32, u64), u8>,
}

fn keys(access: Access, lane: u32, address: u64) -> impl DoubleEndedIterator<Item = (Space, u32, u64)> {
    let (owner, wrap) =
        (if access.space == Space::Scratch { lane } else { 0 }, u64::MAX >> (64 - access.space.address_width()));
    (0..u64::from(access.bytes)).map(move |byte| (access.space, owner, address.wrapping_add(byte) & wrap))
}

impl Environment for SparseMemory {
    fn load(&mut self, access: Access, lane: u32, address: u64) -> Option<u64> {
        let bytes = keys(access, lane, address).rev().map(|key| self.bytes.get(&key).copied().unwrap_or(0));
        Some(bytes.fold(0, |value, byte| value << 8 | u64::from(byte)))
    }

    fn store(&mut self, access: Access, lane: u32, address: u64, value: u64) -> Option<()> {
        self.bytes.extend(keys(access, lane, address).zip(value.to_le_bytes()));
        Some(())
    }
}
