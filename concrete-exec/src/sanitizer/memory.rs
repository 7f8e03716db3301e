//! The memory that a watched wave sees: its own, and the shadows of its LDS and its scratch.

use waveproof_semantics::ir::{Access, Space};

use super::Sanitizer;
use crate::Region;
use crate::memory::View;
use crate::observer::{Event, SHADOW_LDS, SHADOW_SCRATCH};
use crate::reference::{Environment, Piece};

pub(crate) struct Watched<'a, 'b> {
    pub(crate) view: View<'a>,
    pub(crate) sanitizer: &'a mut Sanitizer<'b>,
}

/// The access that one to shadow memory stands for, and what to flip in its bits. Scratch grows with zeros as it is
/// used, so its shadow is kept inverted.
fn shadowed(access: Access, address: u64) -> Option<(Access, u64, u64)> {
    // An offset may carry into the high half of the address, or borrow from it.
    let is_near = |high: u32| ((address >> 32) as u32).abs_diff(high) <= 1;
    let (space, flipped) = match () {
        _ if is_near(SHADOW_LDS) => (Space::Lds, 0),
        _ if is_near(SHADOW_SCRATCH) => (Space::Scratch, u64::MAX >> (64 - 8 * access.bytes)),
        _ => return None,
    };
    Some((Access { space, ..access }, address & u64::from(u32::MAX), flipped))
}

impl Watched<'_, '_> {
    fn shadows(&mut self) -> View<'_> {
        let Sanitizer { shadow_lds, waves, running, .. } = self.sanitizer;
        View::new(self.view.global, shadow_lds, &mut waves[*running].shadow_scratch)
    }
}

impl Environment for Watched<'_, '_> {
    fn refuses_forbidden_forms(&self) -> bool {
        self.view.refuses_forbidden_forms()
    }

    fn load(&mut self, access: Access, lane: u32, address: u64) -> Option<u64> {
        match shadowed(access, address) {
            Some((access, address, flipped)) => Some(self.shadows().load(access, lane, address)? ^ flipped),
            None => self.view.load(access, lane, address),
        }
    }

    fn load_beyond(&mut self, access: Access, address: u64, piece: Piece) -> Option<u64> {
        self.view.load_beyond(access, address, piece)
    }

    fn store(&mut self, access: Access, lane: u32, address: u64, value: u64) -> Option<()> {
        match shadowed(access, address) {
            Some((access, address, flipped)) => self.shadows().store(access, lane, address, value ^ flipped),
            None => self.view.store(access, lane, address, value),
        }
    }

    fn update(&mut self, access: Access, lane: u32, address: u64, new: &mut dyn FnMut(u64) -> u64) -> Option<u64> {
        self.view.update(access, lane, address, new)
    }

    fn region(&mut self, space: Space, address: u64) -> Option<Region> {
        match (address >> 32) as u32 {
            SHADOW_LDS => Some(Region::of(self.sanitizer.shadow_lds.bytes_mut())),
            SHADOW_SCRATCH => None,
            _ => self.view.region(space, address),
        }
    }

    fn observe(&mut self, event: &Event<'_>) {
        self.sanitizer.observe(event, &mut self.view);
    }
}
