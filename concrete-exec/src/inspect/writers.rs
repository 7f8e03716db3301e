//! Notes which lane last wrote each byte of global memory.

use std::ops::Range;

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::Space;

use super::{Listener, Touch};
use crate::launch::Monitor;
use crate::site::Who;
use crate::{Device, Kernel, Launch, LaunchError, Site, Statistics};

const PAGE_BYTES: u64 = 1024;
const LANE_BITS: u32 = 6;

/// One run of an instruction that wrote. It is the last of so many from `pc` on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Write {
    who: Who,
    pc: u64,
    instructions: u32,
}

/// Who last wrote each byte in a launch. It takes eight times as much memory as was written.
#[derive(Debug)]
pub struct Writers {
    kernel: Kernel,
    watched: Vec<Range<u64>>,
    running: Write,
    writes: Vec<Write>,
    /// For each byte: how many writes there had been with its last, and then the lane.
    pages: FxHashMap<u64, Vec<u64>>,
}

impl Writers {
    /// The instruction, wave and lane that last wrote any of these bytes.
    pub fn last(&self, addresses: Range<u64>) -> Option<Site> {
        let mark = |address: u64| Some(self.pages.get(&(address / PAGE_BYTES))?[(address % PAGE_BYTES) as usize]);
        let latest = addresses.filter_map(mark).max()?;
        let Write { who, mut pc, instructions } = self.writes[((latest >> LANE_BITS) as usize).checked_sub(1)?];
        let (code, target) = (&self.kernel.loaded.code, self.kernel.target);
        for _ in 1..instructions {
            pc += code.fetch(waveproof_snapshots::isa(target.arch()), pc).ok()?.size() as u64;
        }
        Some(Site { lane: Some(latest as u32 % (1 << LANE_BITS)), ..Site::new("written", code, target, pc, who) })
    }
}

impl Listener for Writers {
    fn turn(&mut self, who: Who) {
        self.running.who = who;
    }

    fn run(&mut self, pc: u64, instructions: u32, _: u64) {
        (self.running.pc, self.running.instructions) = (pc, instructions);
    }

    fn cares_for(&self, space: Space) -> bool {
        space == Space::Global
    }

    fn touch(&mut self, touch: Touch) {
        if !touch.writes || touch.access.space != Space::Global {
            return;
        }
        for address in touch.bytes().filter(|address| self.watched.iter().any(|range| range.contains(address))) {
            if self.writes.last() != Some(&self.running) {
                self.writes.push(self.running);
            }
            let page = self.pages.entry(address / PAGE_BYTES).or_insert_with(|| vec![0; PAGE_BYTES as usize]);
            page[(address % PAGE_BYTES) as usize] = (self.writes.len() as u64) << LANE_BITS | u64::from(touch.lane);
        }
    }
}

impl Device<'_> {
    /// Runs a kernel on one thread, and notes who writes to these addresses of global memory.
    pub fn watch(
        &mut self,
        kernel: &Kernel,
        launch: &Launch,
        addresses: Vec<Range<u64>>,
    ) -> Result<(Statistics, Writers), LaunchError> {
        let (running, writes, pages) = Default::default();
        let mut writers = Writers { kernel: kernel.clone(), watched: addresses, running, writes, pages };
        Ok((self.run(kernel, launch, Monitor::Listener(&mut writers))?, writers))
    }
}
