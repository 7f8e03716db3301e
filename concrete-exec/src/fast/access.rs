//! Loads and stores for a whole wave.
//!
//! An access that its [`Survey`] shows to be within one region moves the bytes directly. Any other goes through the
//! environment one lane at a time, which also finds the lane at fault.

use waveproof_semantics::ir::mask;

use super::frame::{Frame, all, zip};
use super::host::Host;
use super::program::{Kind, Operation, Program, Transfer};
use super::survey::{ENABLE, HIGH, LOW, Order, Survey, VALUE};
use crate::executor::Trap;
use crate::reference::{BadAccess, Environment};

#[inline(always)]
fn gather<T: Into<u32>, H: Host<W>, const W: usize, const N: usize>(
    frame: Frame<H, W, N>,
    op: &Operation,
    survey: &Survey,
    origin: *const u8,
) {
    // SAFETY: the offset is that of an enabled lane, and `Survey::origin` has checked those against the region.
    let read = |offset: u32| unsafe { origin.wrapping_add(offset as usize).cast::<T>().read_unaligned().into() };
    if survey.order == Order::Spaced(0) {
        frame.spread(op, read(survey.least));
    } else if survey.order == Order::Spaced(size_of::<T>() as u32) {
        let first = origin.wrapping_add(survey.least as usize).cast::<[T; W]>();
        // SAFETY: these are the enabled lanes' addresses again, which are consecutive.
        frame.fill(
            op,
            #[inline(always)]
            |chunk| unsafe { first.add(chunk).read_unaligned() }.map(Into::into),
        );
    } else if survey.order != Order::Masked {
        frame.fill(
            op,
            #[inline(always)]
            |chunk| zip([frame.arg(op, LOW, chunk); 3], |offset, _, _| read(offset)),
        );
    } else {
        let lane = |offset, on, _| read(if on != 0 { offset } else { survey.least }) & all(on != 0);
        frame.fill(
            op,
            #[inline(always)]
            |chunk| zip([frame.arg(op, LOW, chunk), frame.arg(op, ENABLE, chunk), [0; W]], lane),
        );
    }
}

/// Loads clustered dwords: all those bytes, and then each lane's. Tells whether it could.
#[inline(always)]
fn from_window<H: Host<W>, const W: usize, const N: usize>(
    frame: Frame<H, W, N>,
    op: &Operation,
    survey: &Survey,
    distance: i64,
) -> bool {
    let Some(origin) = survey.origin_of_window(distance, 4 * (W * N) as u32) else { return false };
    // SAFETY: the window has just been checked against the region.
    let table = unsafe { origin.wrapping_add(survey.least as usize).cast::<[[u32; W]; N]>().read_unaligned() };
    frame.fill(
        op,
        #[inline(always)]
        |chunk| H::pick(&table, zip([frame.arg(op, LOW, chunk); 3], |low, _, _| low.wrapping_sub(survey.least) / 4)),
    );
    true
}

#[inline(always)]
pub(super) fn load<H: Host<W>, const W: usize, const N: usize>(
    frame: Frame<H, W, N>,
    op: &Operation,
    transfer: &Transfer,
    surveys: &[Survey],
    outside: &mut dyn Environment,
) -> Result<(), Trap> {
    let survey = &surveys[transfer.survey as usize];
    match (survey.origin(transfer.offset, transfer.access.bytes.into()), transfer.access.bytes) {
        (_, 4) if survey.order == Order::Clustered && from_window(frame, op, survey, transfer.offset) => {}
        (Some(origin), 4) => gather::<u32, H, W, N>(frame, op, survey, origin),
        (Some(origin), 2) => gather::<u16, H, W, N>(frame, op, survey, origin),
        (Some(origin), _) => gather::<u8, H, W, N>(frame, op, survey, origin),
        (None, _) => {
            let mut loaded = [[0; W]; N];
            by_lane(frame, op, transfer, &mut |lane, address| {
                let value = outside.load(transfer.access, lane, address);
                let value = value.or_else(|| outside.load_beyond(transfer.access, address, transfer.piece))?;
                loaded.as_flattened_mut()[lane as usize] = value as u32;
                Some(())
            })?;
            frame.fill(op, |chunk| if op.per_lane { loaded[chunk] } else { [loaded[0][0]; W] });
        }
    }
    Ok(())
}

#[inline(always)]
fn scatter<T: Copy, H: Host<W>, const W: usize, const N: usize>(
    frame: Frame<H, W, N>,
    op: &Operation,
    survey: &Survey,
    origin: *mut u8,
    narrow: fn(u32) -> T,
) {
    for chunk in 0..if op.per_lane { N } else { 1 } {
        let values = frame.arg(op, VALUE, chunk).map(narrow);
        if survey.order == Order::Spaced(size_of::<T>() as u32) {
            // SAFETY: `Survey::origin` has checked every lane's address against the region, and they are consecutive.
            unsafe { origin.wrapping_add(survey.least as usize).cast::<[T; W]>().add(chunk).write_unaligned(values) }
            continue;
        }
        for (lane, value) in (chunk * W..).zip(values).filter(|&(lane, _)| frame.lane(op, ENABLE, lane) != 0) {
            // SAFETY: `Survey::origin` has checked the enabled lanes' addresses against the region.
            unsafe { origin.wrapping_add(frame.lane(op, LOW, lane) as usize).cast::<T>().write_unaligned(value) }
        }
    }
}

#[inline(always)]
pub(super) fn store<H: Host<W>, const W: usize, const N: usize>(
    frame: Frame<H, W, N>,
    op: &Operation,
    transfer: &Transfer,
    surveys: &[Survey],
    outside: &mut dyn Environment,
) -> Result<(), Trap> {
    let survey = &surveys[transfer.survey as usize];
    match (survey.origin(transfer.offset, transfer.access.bytes.into()), transfer.access.bytes) {
        (Some(origin), 4) => scatter(frame, op, survey, origin, |value| value),
        (Some(origin), 2) => scatter(frame, op, survey, origin, |value| value as u16),
        (Some(origin), _) => scatter(frame, op, survey, origin, |value| value as u8),
        (None, _) => by_lane(frame, op, transfer, &mut |lane, address| {
            outside.store(transfer.access, lane, address, frame.lane(op, VALUE, lane as usize).into())
        })?,
    }
    Ok(())
}

/// Makes a load or a store of a dword together with the three after it, and tells whether it could.
#[inline(always)]
pub(super) fn four<H: Host<W>, const W: usize, const N: usize>(
    frame: Frame<H, W, N>,
    op: &Operation,
    later: &[Operation],
    program: &Program,
    surveys: &[Survey],
) -> bool {
    let transfer = &program.transfers[op.extra as usize];
    let survey = &surveys[transfer.survey as usize];
    let ([second, third, fourth, ..], Some(origin)) = (later, survey.origin(transfer.offset, 16)) else { return false };
    let ops = [op, second, third, fourth];
    if survey.order == Order::Masked {
        return false;
    } else if op.kind == Kind::LoadFour && survey.order == Order::Spaced(0) {
        // SAFETY: these 16 bytes have just been checked against the region.
        let quad = unsafe { origin.wrapping_add(survey.least as usize).cast::<[u32; 4]>().read_unaligned() };
        (0..4).for_each(|dword| frame.spread(ops[dword], quad[dword]));
        return true;
    } else if !op.per_lane {
        return false;
    } else if op.kind == Kind::StoreFour && !matches!(survey.order, Order::Spaced(16..)) {
        // If the lanes' bytes overlapped in part, the order of the dwords would matter.
        let mut strays = [0; W];
        for chunk in 0..N {
            strays =
                zip([strays, frame.arg(op, LOW, chunk), strays], |strays, low, _| strays | (low ^ survey.least) & 15);
        }
        if H::nonzero(strays) != 0 {
            return false;
        }
    }
    for chunk in 0..N {
        let at = |lane| origin.wrapping_add(frame.lane(op, LOW, chunk * W + lane) as usize).cast::<[u32; 4]>();
        if op.kind == Kind::LoadFour {
            // SAFETY: every lane is enabled, and its 16 bytes have just been checked against the region.
            let vectors = H::from_quads(|lane| unsafe { at(lane).read_unaligned() });
            (0..4).for_each(|dword| frame.write(ops[dword], chunk, vectors[dword]));
        } else {
            let value = |dword: usize| frame.arg(ops[dword], VALUE, chunk);
            // SAFETY: likewise.
            H::to_quads([value(0), value(1), value(2), value(3)], |lane, quad| unsafe {
                at(lane).write_unaligned(quad)
            });
        }
    }
    true
}

#[inline(never)]
fn by_lane<H: Host<W>, const W: usize, const N: usize>(
    frame: Frame<H, W, N>,
    op: &Operation,
    transfer: &Transfer,
    access: &mut dyn FnMut(u32, u64) -> Option<()>,
) -> Result<(), Trap> {
    for lane in (0..if op.per_lane { W * N } else { 1 }).filter(|&lane| frame.lane(op, ENABLE, lane) != 0) {
        let base = u64::from(frame.lane(op, HIGH, lane)) << 32 | u64::from(frame.lane(op, LOW, lane));
        let (lane, address) = (
            lane as u32,
            base.wrapping_add_signed(transfer.offset) & mask(transfer.access.space.address_width()) as u64,
        );
        access(lane, address)
            .ok_or_else(|| (transfer.pc, BadAccess { access: transfer.access, lane, address }.into()))?;
    }
    Ok(())
}
