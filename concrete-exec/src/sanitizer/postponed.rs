//! Loads from LDS that have not been entered in their cells yet.
//!
//! Most kernels fill a part of LDS, pass a barrier, and then only read it until the next. Such loads cannot race, so
//! they are merely listed. The list is gone through if a store to that part does come, and dropped otherwise.

use std::ops::Range;

use super::order::{Clock, Stamp};
use crate::observer::{Seen, each_lane};

/// With split barriers, the waves of a workgroup can be in three phases at once.
const PHASES: usize = 4;
/// Further loads of a phase are entered at once.
const MAX_LOADS: usize = 1 << 14;

struct Load {
    stamp: Stamp,
    lanes: u64,
    offset: u32,
    bytes: u32,
    /// Where its lanes' addresses are in the phase's list.
    addresses: Range<usize>,
}

#[derive(Default)]
struct Phase {
    number: u64,
    /// A bit for each of 64 parts of LDS.
    written: u64,
    loaded: u64,
    loads: Vec<Load>,
    addresses: Vec<u32>,
}

pub(super) struct Postponed {
    phases: [Phase; PHASES],
    /// The logarithm of a part's size.
    shift: u32,
}

impl Postponed {
    pub(super) fn new(lds_bytes: u32) -> Postponed {
        Postponed { phases: Default::default(), shift: lds_bytes.div_ceil(64).next_power_of_two().ilog2() }
    }

    fn parts(&self, bytes: Option<&Range<u64>>) -> u64 {
        let part = |address: u64| (address >> self.shift).min(63);
        bytes.map_or(u64::MAX, |bytes| u64::MAX << part(bytes.start) & u64::MAX >> (63 - part(bytes.end - 1)))
    }

    fn phase(&mut self, number: u64) -> &mut Phase {
        let phase = &mut self.phases[number as usize % PHASES];
        if phase.number != number {
            (phase.number, phase.written, phase.loaded) = (number, 0, 0);
            phase.loads.clear();
            phase.addresses.clear();
        }
        phase
    }

    /// Lists a load, unless something may have been written there since the wave's last barrier.
    #[inline]
    pub(super) fn takes(&mut self, seen: &Seen<'_>, stamp: Stamp, clock: &Clock) -> bool {
        let parts = self.parts(seen.span.as_ref());
        if self.phases.iter().any(|phase| phase.number >= clock.horizon && phase.written & parts != 0) {
            return false;
        }
        let phase = self.phase(clock.phase);
        let (has_room, start) = (phase.loads.len() < MAX_LOADS, phase.addresses.len());
        if has_room {
            phase.addresses.extend_from_slice(seen.low.0);
            let (lanes, offset, bytes) = (seen.lanes, seen.shape.offset as u32, seen.shape.bytes);
            phase.loads.push(Load { stamp, lanes, offset, bytes, addresses: start..phase.addresses.len() });
            phase.loaded |= parts;
        }
        has_room
    }

    pub(super) fn note_write(&mut self, bytes: &Range<u64>, phase: u64) {
        self.phase(phase).written |= self.parts(Some(bytes));
    }

    /// Notes a write, and gives `enter` each lane's part of the loads that it may race with.
    pub(super) fn before_write(&mut self, seen: &Seen<'_>, clock: &Clock, mut enter: impl FnMut(Stamp, Range<u64>)) {
        let parts = self.parts(seen.span.as_ref());
        self.phase(clock.phase).written |= parts;
        for phase in self.phases.iter_mut().filter(|phase| phase.number >= clock.horizon && phase.loaded & parts != 0) {
            for Load { stamp, lanes, offset, bytes, addresses } in phase.loads.drain(..) {
                for lane in each_lane(lanes) {
                    let base = phase.addresses[addresses.start + lane as usize % addresses.len()];
                    let start = u64::from(base.wrapping_add(offset));
                    enter(stamp.in_lane(lane), start..start + u64::from(bytes));
                }
            }
            phase.addresses.clear();
            phase.loaded = 0;
        }
    }
}
