//! Runs a step of a dot or matrix product on 32 lanes at a time.

use waveproof_semantics::ir::Dot;

use super::arena::Arena;
use super::program::{Slot, Wide};

const LANES: usize = 32;
/// The dwords of `a` and of `b`, the addend, and whether to saturate.
const PLANES: usize = 10;

/// The operation must be per lane.
#[inline(always)]
pub(super) fn run(dot: Dot, wide: &Wide<Slot>, arena: &mut Arena) {
    const ZEROS: [[u32; LANES]; 2] = [[0; LANES]; 2];
    let (mut planes, mut spread): ([&[[u32; LANES]]; PLANES], Vec<_>) = ([&ZEROS; PLANES], Vec::new());
    for (slots, first) in wide.args.iter().zip([0, 4, 8, 9]) {
        for (place, &slot) in (first..).zip(slots) {
            if slot.per_lane {
                planes[place] = arena.dwords(slot).as_chunks().0;
            } else if arena.uniform(slot) != 0 {
                spread.push((place, [[arena.uniform(slot); LANES]; 2]));
            }
        }
    }
    spread.iter().for_each(|(place, lanes)| planes[*place] = lanes);
    let mut results = ZEROS;
    for (half, results) in results.iter_mut().enumerate().take(arena.lanes as usize / LANES) {
        let mut halves = [&ZEROS[0]; PLANES];
        halves.iter_mut().zip(&planes).for_each(|(lanes, plane)| *lanes = &plane[half]);
        dot.in_lanes(&halves, results);
    }
    let halves = arena.dwords_mut(wide.results[0]).as_chunks_mut().0;
    halves.iter_mut().zip(&results).for_each(|(lanes, results)| *lanes = *results);
}
