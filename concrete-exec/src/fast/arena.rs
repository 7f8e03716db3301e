//! One run of memory for all that programs read and write: registers, constants and temporaries.

use rustc_hash::FxHashMap;

use super::program::{CHUNK, Pattern, Slot};
use super::survey::Survey;
use super::tiles::Workspace;

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub(super) struct Chunk(pub(super) [u32; 16]);

// SAFETY: sixteen dwords with no padding; every bit pattern is one.
unsafe impl bytemuck::Zeroable for Chunk {}
// SAFETY: likewise.
unsafe impl bytemuck::Pod for Chunk {}

pub(super) struct Arena {
    pub(super) chunks: Vec<Chunk>,
    pub(super) lanes: u32,
    pub(super) surveys: Vec<Survey>,
    /// Counts the turns that waves have had, or stays 0 if a region may move during one.
    pub(super) turn: u64,
    constants: FxHashMap<u32, Slot>,
    patterns: FxHashMap<Pattern, Slot>,
    /// Room for a batch of products to work in.
    pub(super) workspace: Workspace,
    /// The uniform and the per-lane temporaries. No value stays in one from one program to the next.
    pub(super) temporaries: [Vec<Slot>; 2],
}

impl Arena {
    pub(super) fn new(lanes: u32) -> Arena {
        let (chunks, surveys, constants, patterns, workspace, temporaries) = Default::default();
        Arena { chunks, lanes, surveys, turn: 0, constants, patterns, workspace, temporaries }
    }

    /// A new slot, holding 0.
    pub(super) fn allocate(&mut self, per_lane: bool) -> Slot {
        let slot = Slot { offset: self.chunks.len() as u32 * CHUNK, per_lane };
        self.chunks.resize(self.chunks.len() + if per_lane { self.lanes as usize / 16 } else { 1 }, Chunk::default());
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

    pub(super) fn pattern(&mut self, pattern: &Pattern) -> Slot {
        if let Some(&slot) = self.patterns.get(pattern) {
            return slot;
        }
        let slot = self.allocate(true);
        self.dwords_mut(slot).copy_from_slice(pattern);
        self.patterns.insert(pattern.clone(), slot);
        slot
    }

    #[inline(always)]
    pub(super) fn uniform(&self, slot: Slot) -> u32 {
        self.chunks[(slot.offset / CHUNK) as usize].0[0]
    }

    #[inline(always)]
    pub(super) fn set_uniform(&mut self, slot: Slot, value: u32) {
        self.chunks[(slot.offset / CHUNK) as usize] = Chunk([value; 16]);
    }

    #[inline(always)]
    fn range(&self, slot: Slot) -> std::ops::Range<usize> {
        let start = (slot.offset / CHUNK) as usize;
        start..start + if slot.per_lane { self.lanes as usize / 16 } else { 1 }
    }

    /// A dword for each lane, or eight copies of a uniform one.
    #[inline(always)]
    pub(super) fn dwords(&self, slot: Slot) -> &[u32] {
        let dwords = bytemuck::cast_slice(&self.chunks[self.range(slot)]);
        // A host with narrow vectors writes no more.
        if slot.per_lane { dwords } else { &dwords[..8] }
    }

    /// The sixteen lanes with this number.
    #[inline(always)]
    pub(super) fn row(&self, slot: Slot, row: usize) -> [u32; 16] {
        if slot.per_lane { self.chunks[(slot.offset / CHUNK) as usize + row].0 } else { [self.uniform(slot); 16] }
    }

    /// A lane's value, from its planes.
    #[inline(always)]
    pub(super) fn value(&self, planes: &[Slot], lane: usize) -> u128 {
        let all: &[u32] = bytemuck::cast_slice(&self.chunks);
        let dword = |slot: Slot| u128::from(all[slot.offset as usize / 4 + lane * usize::from(slot.per_lane)]);
        match *planes {
            [only] => dword(only),
            [low, high] => dword(high) << 32 | dword(low),
            _ => planes.iter().rev().fold(0, |value, &slot| value << 32 | dword(slot)),
        }
    }

    /// A uniform slot takes the value of lane 0.
    #[inline(always)]
    pub(super) fn set(&mut self, slot: Slot, lanes: &[u32; 64]) {
        if slot.per_lane {
            let dwords = self.dwords_mut(slot);
            dwords.copy_from_slice(&lanes[..dwords.len()]);
        } else {
            self.set_uniform(slot, lanes[0]);
        }
    }

    #[inline(always)]
    pub(super) fn dwords_mut(&mut self, slot: Slot) -> &mut [u32] {
        let range = self.range(slot);
        bytemuck::cast_slice_mut(&mut self.chunks[range])
    }
}
