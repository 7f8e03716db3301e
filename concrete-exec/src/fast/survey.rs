//! Looks at the addresses of a wave's access once, for all the accesses at constant distances from them.
//!
//! A survey finds the one region that they lie in, the least and the greatest of them, and their order. Each access is
//! then checked with two comparisons.

use std::ops::Range;

use waveproof_semantics::ir::Space;

use super::frame::{Frame, all, zip};
use super::host::Host;
use super::program::Operation;
use crate::Region;
use crate::reference::Environment;

/// The positions of an access's arguments.
pub(super) const LOW: usize = 0;
pub(super) const HIGH: usize = 1;
pub(super) const ENABLE: usize = 2;
pub(super) const VALUE: usize = 3;

/// How the addresses lie. Every lane is enabled unless it is `Masked`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    /// Each is so far from the one before.
    Spaced(u32),
    /// They are those of some of a wave's worth of consecutive dwords, as when lanes share a small table.
    Clustered,
    Scattered,
    Masked,
}

/// Which region a survey has found, and during which turn of a wave. Regions stay where they are for that long.
type Lookup = (u64, Space, u32);

#[derive(Clone, Copy)]
pub(super) struct Survey {
    region: Region,
    lookup: Lookup,
    pub(super) least: u32,
    greatest: u32,
    /// How far down and up all the addresses can be moved without leaving the region.
    room: [i64; 2],
    pub(super) order: Order,
}

/// No access fits it.
const NO_ROOM: [i64; 2] = [1, 0];

impl Survey {
    pub(super) const UNKNOWN: Survey = Survey {
        region: Region::EMPTY,
        lookup: (0, Space::Global, 0),
        least: 0,
        greatest: 0,
        room: NO_ROOM,
        order: Order::Masked,
    };

    /// What to add an enabled lane's address to, if so many bytes at a distance from each are within the region.
    #[inline(always)]
    pub(super) fn origin(&self, distance: i64, bytes: u32) -> Option<*mut u8> {
        let fits = distance >= self.room[0] && distance <= self.room[1] - i64::from(bytes);
        fits.then(|| self.region.start.wrapping_offset(distance as isize))
    }

    /// Likewise for so many bytes from the least address on.
    #[inline(always)]
    pub(super) fn origin_of_window(&self, distance: i64, bytes: u32) -> Option<*mut u8> {
        self.origin(distance, bytes.saturating_sub(self.greatest - self.least))
    }

    /// The offsets that the enabled lanes reach with so many bytes at a distance, if all are within the region.
    pub(super) fn offsets(&self, distance: i64, bytes: u32) -> Option<Range<u64>> {
        let [first, last] = [self.least, self.greatest].map(|offset| i64::from(offset).wrapping_add(distance) as u64);
        self.origin(distance, bytes).map(|_| first..last + u64::from(bytes))
    }

    /// `turn` is 0 if regions may move at any time.
    #[inline(always)]
    pub(super) fn take<H: Host<W>, const W: usize, const N: usize>(
        &mut self,
        frame: Frame<H, W, N>,
        op: &Operation,
        (turn, space): (u64, Space),
        outside: &mut dyn Environment,
    ) {
        let Some((high, [least, greatest], order)) = extent(frame, op) else {
            return (self.room, self.order) = (NO_ROOM, Order::Masked);
        };
        let is_inside = (self.region.first..self.region.len).contains(&(least as usize));
        if turn == 0 || self.lookup != (turn, space, high) || !is_inside {
            self.region = outside.region(space, u64::from(high) << 32 | u64::from(least)).unwrap_or(Region::EMPTY);
            self.lookup = (turn, space, high);
        }
        self.room = [self.region.first as i64 - i64::from(least), self.region.len as i64 - i64::from(greatest)];
        (self.least, self.greatest, self.order) = (least, greatest, order);
    }
}

/// The high half of the enabled lanes' addresses, the least and the greatest low half, and their order. There is none
/// if no lane is enabled or the high halves differ.
#[inline(always)]
fn extent<H: Host<W>, const W: usize, const N: usize>(
    frame: Frame<H, W, N>,
    op: &Operation,
) -> Option<(u32, [u32; 2], Order)> {
    let (mut high, first) = (frame.lane(op, HIGH, 0), frame.lane(op, LOW, 0));
    if !op.per_lane {
        return (frame.lane(op, ENABLE, 0) != 0).then_some((high, [first; 2], Order::Spaced(0)));
    }
    let (enabled, stride) = (frame.nonzero(op, ENABLE), frame.lane(op, LOW, 1).wrapping_sub(first));
    let every_lane = enabled == u64::MAX >> (64 - W * N);
    if every_lane {
        // Evenly spaced addresses are so common that they get a quicker test first.
        let mut strays = [0; W];
        for chunk in 0..N {
            let lanes = std::array::from_fn(|lane| (chunk * W + lane) as u32);
            let wrong = zip([frame.arg(op, LOW, chunk), frame.arg(op, HIGH, chunk), lanes], |low, other, lane| {
                low ^ first.wrapping_add(lane.wrapping_mul(stride)) | other ^ high
            });
            strays = zip([strays, wrong, wrong], |strays, wrong, _| strays | wrong);
        }
        let greatest = u32::try_from(u64::from(first) + ((W * N) as u64 - 1) * u64::from(stride));
        if let (0, Ok(greatest)) = (H::nonzero(strays), greatest) {
            return Some((high, [first, greatest], Order::Spaced(stride)));
        }
    } else if enabled == 0 {
        return None;
    } else {
        high = frame.lane(op, HIGH, enabled.trailing_zeros() as usize);
    }
    let (mut least, [mut greatest, mut strays, mut odd]) = ([u32::MAX; W], [[0; W]; 3]);
    for chunk in 0..N {
        let (low, on) = (frame.arg(op, LOW, chunk), frame.arg(op, ENABLE, chunk));
        odd = zip([odd, low, low], |odd, low, _| odd | (low ^ first) & 3);
        least = zip([least, low, on], |least, low, on| least.min(low | all(on == 0)));
        greatest = zip([greatest, low, on], |greatest, low, on| greatest.max(low & all(on != 0)));
        strays =
            zip([strays, frame.arg(op, HIGH, chunk), on], |strays, other, on| strays | (other ^ high) & all(on != 0));
    }
    let (least, greatest) = (least.into_iter().fold(u32::MAX, u32::min), greatest.into_iter().fold(0, u32::max));
    let order = match every_lane {
        true if H::nonzero(odd) == 0 && greatest - least < 4 * (W * N) as u32 => Order::Clustered,
        true => Order::Scattered,
        false => Order::Masked,
    };
    (H::nonzero(strays) == 0).then_some((high, [least, greatest], order))
}
