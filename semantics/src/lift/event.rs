//! What a wave does that is seen from outside, besides its stores.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::ir::{Graph, Value};

/// A barrier, a message, an export, a call or the like. Two sides must have the same events in the same order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// Tells it from events of other kinds, and from no event at all, which is 0. It is a `b128`.
    pub code: Value,
    /// What goes with it.
    pub operands: Vec<Sent>,
    /// Whether others may read and write memory at this point. Events that do not fence keep their order only among
    /// themselves.
    pub fences: bool,
}

/// An operand of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sent {
    /// Its plain bits. Floats of up to 32 bits are recognised in an operand of 32.
    pub value: Value,
    /// The lanes in which it counts, as a `b1`.
    pub enable: Value,
}

impl Event {
    /// An event without operands. `kind` says all that is constant about it, such as the target of an export.
    pub fn new(g: &mut Graph, kind: impl Hash, fences: bool) -> Event {
        let mut hasher = DefaultHasher::new();
        kind.hash(&mut hasher);
        Event { code: g.int(128, 1 << 64 | u128::from(hasher.finish())), operands: Vec::new(), fences }
    }

    /// Adds an operand that counts in the lanes where `enable` holds.
    pub fn send(&mut self, g: &mut Graph, value: Value, enable: Value) {
        self.operands.push(Sent { value: g.to_bits(value), enable });
    }

    /// Adds an operand that always counts.
    pub fn send_always(&mut self, g: &mut Graph, value: Value) {
        let always = g.truth(true);
        self.send(g, value, always);
    }

    /// An export to a target. `sources` has the dwords that are enabled, and `row` has M0 if that chooses the row.
    pub fn export(
        g: &mut Graph,
        (target, done): (u32, bool),
        row: Option<Value>,
        exec: Value,
        sources: [Option<Value>; 4],
    ) -> Event {
        let kind = ("export", target, done, row.is_some(), sources.map(|source| source.is_some()));
        let (mut event, active) = (Event::new(g, kind, false), g.lane_bit(exec));
        event.send_always(g, exec);
        for source in sources.into_iter().flatten() {
            event.send(g, g.assuming(active, source), active);
        }
        row.into_iter().for_each(|row| event.send_always(g, row));
        event
    }
}
