//! Runs a step of a dot or matrix product on 32 lanes at a time.

use waveproof_semantics::ir::Dot;

use super::arena::Arena;
use super::program::{Slot, Wide};

const LANES: usize = 32;
/// The dwords of `a` and of `b`, the addend, and whether to saturate.
const PLANES: usize = 10;

/// The operation must be per lane.
pub(super) fn run(dot: Dot, wide: &Wide<Slot>, arena: &mut Arena) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2(dot: Dot, wide: &Wide<Slot>, arena: &mut Arena) {
            compute(dot, wide, arena);
        }
        // SAFETY: the host has just been found to have these instructions.
        return unsafe { with_avx2(dot, wide, arena) };
    }
    compute(dot, wide, arena);
}

#[inline(always)]
fn compute(dot: Dot, wide: &Wide<Slot>, arena: &mut Arena) {
    const ZEROS: [u32; LANES] = [0; LANES];
    for half in 0..arena.lanes as usize / LANES {
        let (mut spread, mut planes) = ([None; PLANES], [&ZEROS; PLANES]);
        let slots = wide.args.iter().zip([0, 4, 8, 9]).flat_map(|(slots, first)| slots.iter().zip(first..));
        for (&slot, place) in slots {
            match arena.dwords(slot).as_chunks().0.get(half) {
                Some(lanes) => planes[place] = lanes,
                None if arena.uniform(slot) == 0 => {}
                None => spread[place] = Some([arena.uniform(slot); LANES]),
            }
        }
        for (plane, uniform) in planes.iter_mut().zip(&spread) {
            *plane = uniform.as_ref().unwrap_or(plane);
        }
        let [a0, a1, a2, a3, b0, b1, b2, b3, c, saturate] = planes;
        let results = dot.in_lanes([[a0, a1, a2, a3], [b0, b1, b2, b3]], c, saturate);
        arena.dwords_mut(wide.results[0]).as_chunks_mut().0[half] = results;
    }
}
