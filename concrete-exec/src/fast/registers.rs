//! Gives registers their slots in the arena, and moves a wave's values in and out of those.

use rustc_hash::FxHashMap;
use waveproof_semantics::ir::Reg;

use super::arena::Arena;
use super::program::Slot;
use crate::Wave;
use crate::wave::{UNIFORMS, VGPRS, uniform_index};

/// A register's dword, by its place in a [`Wave`].
#[derive(Clone, Copy)]
enum Home {
    Uniform(usize),
    Vgpr(u16),
}

/// The registers that compiled code has touched. Only those are moved in and out of the arena.
pub(super) struct Registers {
    uniforms: [Option<Slot>; UNIFORMS],
    vgprs: [Option<Slot>; VGPRS],
    touched: Vec<(Home, Slot)>,
    /// For the sanitizer: the slots that say which bits of some of those are unwritten, and each by its register's.
    shadows: Vec<(Home, Slot)>,
    shadow_slots: FxHashMap<Slot, Slot>,
}

impl Registers {
    pub(super) fn new() -> Registers {
        let (touched, shadows, shadow_slots) = Default::default();
        Registers { uniforms: [None; UNIFORMS], vgprs: [None; VGPRS], touched, shadows, shadow_slots }
    }

    /// How many registers and how many shadows have slots.
    pub(super) fn counts(&self) -> [usize; 2] {
        [self.touched.len(), self.shadows.len()]
    }

    /// Moves them from a wave into the arena, but for so many of each that are there already.
    #[inline(always)]
    pub(super) fn load<const W: usize, const N: usize>(
        &self,
        wave: &Wave,
        arena: &mut Arena,
        [registers, shadows]: [usize; 2],
    ) {
        move_in::<W, N, 0>(&self.touched[registers..], wave, arena);
        if let Some(written) = &wave.written {
            move_in::<W, N, { u32::MAX }>(&self.shadows[shadows..], written, arena);
        }
    }

    #[inline(always)]
    pub(super) fn save<const W: usize, const N: usize>(&self, arena: &Arena, wave: &mut Wave) {
        move_out::<W, N, 0>(&self.touched, arena, wave);
        if let Some(written) = &mut wave.written {
            move_out::<W, N, { u32::MAX }>(&self.shadows, arena, written);
        }
    }

    pub(super) fn slots(&mut self, reg: Reg, arena: &mut Arena) -> Vec<Slot> {
        let homes = match (reg, uniform_index(reg)) {
            (Reg::Vgpr(index), _) => vec![Home::Vgpr(index)],
            (_, Some(first)) => (first..first + reg.ty().width().div_ceil(32) as usize).map(Home::Uniform).collect(),
            (_, None) => Vec::new(),
        };
        let slot = |home| {
            let known = match home {
                Home::Uniform(index) => &mut self.uniforms[index],
                Home::Vgpr(index) => &mut self.vgprs[usize::from(index)],
            };
            *known.get_or_insert_with(|| {
                self.touched.push((home, arena.allocate(matches!(home, Home::Vgpr(_)))));
                self.touched[self.touched.len() - 1].1
            })
        };
        homes.into_iter().map(slot).collect()
    }

    /// The slot of a register's shadow, or `None` for a slot that is no register's.
    pub(super) fn shadow(&mut self, slot: Slot, arena: &mut Arena) -> Option<Slot> {
        if !self.shadow_slots.contains_key(&slot) {
            let &(home, _) = self.touched.iter().find(|&&(_, known)| known == slot)?;
            let shadow = arena.allocate(slot.per_lane);
            self.shadows.push((home, shadow));
            self.shadow_slots.insert(slot, shadow);
        }
        Some(self.shadow_slots[&slot])
    }
}

/// Copies registers into their slots, with the bits of `FLIP` flipped.
#[inline(always)]
fn move_in<const W: usize, const N: usize, const FLIP: u32>(
    registers: &[(Home, Slot)],
    wave: &Wave,
    arena: &mut Arena,
) {
    for &(home, slot) in registers {
        match home {
            Home::Uniform(index) => arena.set_uniform(slot, wave.uniforms[index] ^ FLIP),
            Home::Vgpr(index) => match (wave.vgpr(index), &mut arena.dwords_mut(slot)[..W * N]) {
                (Some(lanes), dwords) => copy::<FLIP>(&lanes[..W * N], dwords),
                (None, dwords) => dwords.fill(FLIP),
            },
        }
    }
}

#[inline(always)]
fn move_out<const W: usize, const N: usize, const FLIP: u32>(
    registers: &[(Home, Slot)],
    arena: &Arena,
    wave: &mut Wave,
) {
    for &(home, slot) in registers {
        match home {
            Home::Uniform(index) => wave.uniforms[index] = arena.uniform(slot) ^ FLIP,
            Home::Vgpr(index) => copy::<FLIP>(&arena.dwords(slot)[..W * N], &mut wave.vgpr_mut(index)[..W * N]),
        }
    }
}

#[inline(always)]
fn copy<const FLIP: u32>(from: &[u32], to: &mut [u32]) {
    match FLIP {
        0 => to.copy_from_slice(from),
        _ => to.iter_mut().zip(from).for_each(|(to, from)| *to = from ^ FLIP),
    }
}
