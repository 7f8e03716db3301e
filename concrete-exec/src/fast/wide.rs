//! Runs the operations on whole values rather than planes. What has no vector code is done in software, lane by lane.

use waveproof_semantics::ir::Op;

use super::arena::Arena;
use super::frame::Frame;
use super::host::Host;
use super::program::{Slot, Step, Wide, WideKind};
use super::{dots, doubles};
use crate::executor::Trap;
use crate::reference::Environment;

#[inline(always)]
pub(super) fn run<H: Host<W>, const W: usize, const N: usize>(
    wide: &Wide<Slot>,
    per_lane: bool,
    arena: &mut Arena,
    outside: &mut dyn Environment,
) -> Result<(), Trap> {
    let lanes = if per_lane { u64::MAX >> (64 - W * N) } else { 1 };
    match &wide.kind {
        WideKind::Atomic(atomic) => H::apart(
            #[inline(always)]
            || atomic.run::<H, W, N>(wide, lanes, arena, outside),
        )?,
        WideKind::Tiles(tiles) => H::apart(
            #[inline(always)]
            || tiles.run(wide, arena),
        ),
        &WideKind::Primitive(Step { op: Op::Dot(dot), .. }) if per_lane => H::apart(
            #[inline(always)]
            || dots::run(dot, wide, arena),
        ),
        WideKind::Primitive(step) => {
            let Some(style) = style(wide, step, arena).filter(|_| doubles::covers(step)) else {
                in_software(wide, step, [[0; 64]; 4], lanes, arena);
                return Ok(());
            };
            if !Frame::<H, W, N>::of(arena).plain_doubles(wide, step, style) {
                H::apart(
                    #[inline(always)]
                    || in_doubles::<H, W, N>(wide, step, style, lanes, arena),
                );
            }
        }
    }
    Ok(())
}

/// How a primitive rounds, unless that differs between lanes.
#[inline(always)]
fn style(wide: &Wide<Slot>, step: &Step, arena: &Arena) -> Option<u32> {
    match wide.args.last().filter(|_| step.op.takes_rounding() && !matches!(step.op, Op::Approx(_))) {
        Some(planes) => (!planes[0].per_lane).then(|| arena.uniform(planes[0])),
        None => Some(0),
    }
}

#[inline(always)]
fn in_doubles<H: Host<W>, const W: usize, const N: usize>(
    wide: &Wide<Slot>,
    step: &Step,
    style: u32,
    lanes: u64,
    arena: &mut Arena,
) {
    let frame = Frame::<H, W, N>::of(arena);
    let (planes, suspects) = frame.in_doubles(wide, step, style);
    if suspects == 0 {
        return wide.results.iter().zip(&planes).for_each(|(&slot, plane)| frame.put(slot, plane));
    }
    let mut results = [[0; 64]; 4];
    results.iter_mut().zip(&planes).for_each(|(all, plane)| all[..W * N].copy_from_slice(plane.as_flattened()));
    in_software(wide, step, results, suspects & lanes, arena);
}

/// Computes some lanes of the results' planes, and then writes them all.
#[inline(never)]
fn in_software(wide: &Wide<Slot>, step: &Step, mut results: [[u32; 64]; 4], lanes: u64, arena: &mut Arena) {
    for lane in (0..64).filter(|lane| lanes >> lane & 1 != 0) {
        let args: [u128; 5] = std::array::from_fn(|arg| wide.args.get(arg).map_or(0, |it| arena.value(it, lane)));
        let value = step.op.evaluate(step.ty, step.first, &args[..wide.args.len()]);
        results.iter_mut().zip([0, 32, 64, 96]).for_each(|(plane, low)| plane[lane] = (value >> low) as u32);
    }
    wide.results.iter().zip(&results).for_each(|(&slot, plane)| arena.set(slot, plane));
}
