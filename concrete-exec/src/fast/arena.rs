//! One run of memory for all that programs read and write: registers, constants and temporaries.

use rustc_hash::FxHashMap;

use super::access::Survey;
use super::program::{CHUNK, Slot};

#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub(super) struct Chunk(pub(super) [u32; 8]);

// SAFETY: eight dwords with no padding; every bit pattern is one.
unsafe impl bytemuck::Zeroable for Chunk {}
// SAFETY: likewise.
unsafe impl bytemuck::Pod for Chunk {}

pub(super) struct Arena {
    pub(super) chunks: Vec<Chunk>,
    pub(super) lanes: u32,
    /// Each lane's number.
    pub(super) lane_id: Slot,
    pub(super) surveys: Vec<Survey>,
    constants: FxHashMap<u32, Slot>,
    /// The uniform and the per-lane temporaries. No value stays in one from one program to the next.
    pub(super) temporaries: [Vec<Slot>; 2],
}

impl Arena {
    pub(super) fn new(lanes: u32) -> Arena {
        let (chunks, surveys, constants, temporaries) = Default::default();
        let mut arena = Arena { chunks, lanes, lane_id: Slot::default(), surveys, constants, temporaries };
        arena.lane_id = arena.allocate(true);
        arena.dwords_mut(arena.lane_id).iter_mut().zip(0..).for_each(|(dword, lane)| *dword = lane);
        arena
    }

    /// A new slot, holding 0.
    pub(super) fn allocate(&mut self, per_lane: bool) -> Slot {
        let slot = Slot { offset: self.chunks.len() as u32 * CHUNK, per_lane };
        self.chunks.resize(self.chunks.len() + if per_lane { self.lanes as usize / 8 } else { 1 }, Chunk::default());
        slot
    }

    pub(super) fn constant(&mut self, value: u32) -> Slot {
        if let Some(&slot) = self.constants.get(&value) {
            return slot;
        }
        let slot = self.allocate(false);
        self.set_uniform(slot, value);
        self.constants.insert(value, slot);
        slot
    }

    #[inline(always)]
    pub(super) fn uniform(&self, slot: Slot) -> u32 {
        self.chunks[(slot.offset / CHUNK) as usize].0[0]
    }

    #[inline(always)]
    pub(super) fn set_uniform(&mut self, slot: Slot, value: u32) {
        self.chunks[(slot.offset / CHUNK) as usize] = Chunk([value; 8]);
    }

    #[inline(always)]
    fn range(&self, slot: Slot) -> std::ops::Range<usize> {
        let start = (slot.offset / CHUNK) as usize;
        start..start + if slot.per_lane { self.lanes as usize / 8 } else { 1 }
    }

    /// A dword for each lane, or eight copies of a uniform one.
    #[inline(always)]
    pub(super) fn dwords(&self, slot: Slot) -> &[u32] {
        bytemuck::cast_slice(&self.chunks[self.range(slot)])
    }

    #[inline(always)]
    pub(super) fn dwords_mut(&mut self, slot: Slot) -> &mut [u32] {
        let range = self.range(slot);
        bytemuck::cast_slice_mut(&mut self.chunks[range])
    }
}
