//! A wave's latest writes to LDS, for when one turns out to be still under way.

use std::ops::Range;

use crate::observer::{Seen, each_lane};

/// This many are kept, which is more than a wave's counters let it have under way.
const MAX_WRITES: usize = 1024;

/// At most a dword of each lane's write.
pub(super) struct Write {
    pub(super) pc: u64,
    pub(super) site: u32,
    /// The number of the block that made it, among those that the wave has run.
    block: u64,
    bytes: u32,
    addresses: Vec<u32>,
}

impl Write {
    pub(super) fn reached(&self) -> impl Iterator<Item = Range<u64>> {
        self.addresses.iter().map(|&start| u64::from(start)..u64::from(start) + u64::from(self.bytes))
    }

    /// The first lane of an access that reaches some of the same bytes.
    pub(super) fn met_by(&self, seen: &Seen<'_>) -> Option<u32> {
        let meets = |bytes: &Range<u64>| self.reached().any(|own| own.start < bytes.end && bytes.start < own.end);
        let lane_meets = |&lane: &u32| meets(&(seen.address(lane)..seen.address(lane) + u64::from(seen.shape.bytes)));
        seen.span.as_ref().is_none_or(meets).then(|| each_lane(seen.lanes).find(lane_meets))?
    }
}

#[derive(Default)]
pub(super) struct Writes(Vec<Write>);

impl Writes {
    pub(super) fn push(&mut self, seen: &Seen<'_>, site: u32, block: u64) {
        if self.0.len() == 2 * MAX_WRITES {
            self.0.drain(..MAX_WRITES);
        }
        let mut addresses = Vec::with_capacity(seen.lanes.count_ones() as usize);
        addresses.extend(each_lane(seen.lanes).map(|lane| seen.address(lane) as u32));
        self.0.push(Write { pc: seen.shape.pc, site, block, bytes: seen.shape.bytes, addresses });
    }

    /// The latest writes of some instructions. An instruction's address is given once for each of its runs.
    pub(super) fn latest(&self, mut instructions: Vec<u64>) -> impl Iterator<Item = &Write> {
        let mut run = None;
        let verdicts = self.0.iter().rev().map_while(move |write| {
            if run != Some((write.pc, write.block)) {
                instructions.first()?;
                run = instructions.extract_if(.., |pc| *pc == write.pc).next().map(|pc| (pc, write.block));
            }
            Some(run.map(|_| write))
        });
        verdicts.flatten()
    }
}
