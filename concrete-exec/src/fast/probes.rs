//! Runs the operations that report to the sanitizer.

use super::arena::Arena;
use super::program::{Operation, Probe};
use crate::observer::{Dwords, Event, Seen};
use crate::reference::Environment;

fn argument<'a>(arena: &'a Arena, op: &Operation, index: usize) -> Dwords<'a> {
    Dwords(arena.dwords(op.slot(index)))
}

/// A bit for each lane in which a plane is not 0.
fn nonzero(plane: Dwords<'_>, lanes: u32) -> u64 {
    match plane.0 {
        [shared, _, _, _, _, _, _, _] => u64::from(*shared != 0).wrapping_neg() >> (64 - lanes),
        dwords => dwords.iter().rev().fold(0, |mask, &dword| mask << 1 | u64::from(dword != 0)),
    }
}

#[inline(never)]
pub(super) fn run(probe: &Probe, op: &Operation, arena: &Arena, outside: &mut dyn Environment) {
    let argument = |index| argument(arena, op, index);
    let event = match *probe {
        Probe::Block { pc, instructions } => Event::Block { pc, instructions },
        Probe::Unwritten { pc, usage, per_lane } => {
            let lanes = nonzero(argument(0), arena.lanes) & nonzero(argument(1), arena.lanes);
            if lanes == 0 {
                return;
            }
            Event::Unwritten { pc, lane: per_lane.then(|| lanes.trailing_zeros()), usage }
        }
        Probe::Access { ref shape, survey } => {
            let (low, high, enabled) = (argument(0), argument(1), nonzero(argument(2), arena.lanes));
            if enabled == 0 {
                return;
            }
            let offsets = survey.and_then(|survey| arena.surveys[survey as usize].offsets(shape.offset, shape.bytes));
            let base = u64::from(high.at(enabled.trailing_zeros())) << 32;
            let span = offsets.map(|offsets| base + offsets.start..base + offsets.end);
            let one_place = span.as_ref().is_some_and(|span| span.end - span.start == shape.bytes.into());
            let lanes = if !shape.per_lane || one_place && op.strides[3] == 0 {
                enabled & enabled.wrapping_neg()
            } else {
                enabled
            };
            Event::Access(Seen { shape, lanes, low, high, value: argument(3), span })
        }
    };
    outside.observe(&event);
}
