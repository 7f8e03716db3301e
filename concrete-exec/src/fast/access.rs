//! Loads and stores for a whole wave.
//!
//! A survey finds the one region that the lanes' addresses lie in, their least and greatest offsets, and whether they
//! are evenly spaced. Each access at a constant distance from them is then checked with two comparisons. Whatever
//! does not fit that pattern goes through the environment one lane at a time, which also finds the lane at fault.

use std::ops::Range;

use waveproof_semantics::ir::{Space, mask};

use super::kernels::{Frame, Lanes, all, zip};
use super::program::{Operation, Transfer};
use crate::Region;
use crate::executor::Trap;
use crate::reference::{BadAccess, Environment};

const LOW: usize = 0;
const HIGH: usize = 1;
const ENABLE: usize = 2;
const VALUE: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Survey {
    region: Region,
    least: u32,
    greatest: u32,
    /// The distance from each lane's address to the next one's, if there is one and every lane is enabled.
    stride: Option<u32>,
    every_lane: bool,
}

impl Survey {
    /// No access fits it.
    pub(super) const UNKNOWN: Survey =
        Survey { region: Region::EMPTY, least: 0, greatest: 0, stride: None, every_lane: false };

    /// The offsets that the enabled lanes reach with so many bytes at a distance, if all are within the region.
    #[inline(always)]
    pub(super) fn offsets(&self, distance: i64, bytes: u32) -> Option<Range<u64>> {
        let [first, last] = [self.least, self.greatest].map(|offset| i64::from(offset).wrapping_add(distance));
        let fits =
            first >= self.region.first as i64 && last >= 0 && last as u64 + u64::from(bytes) <= self.region.len as u64;
        fits.then(|| first as u64..last as u64 + u64::from(bytes))
    }

    /// What to add an enabled lane's offset to, if all their accesses are within the region.
    #[inline(always)]
    fn origin(&self, transfer: &Transfer) -> Option<*mut u8> {
        let offsets = self.offsets(transfer.offset, transfer.access.bytes.into());
        offsets.map(|_| self.region.start.wrapping_offset(transfer.offset as isize))
    }
}

/// The lanes of a wave that eight indices name.
#[inline(always)]
pub(super) fn select_lanes<const N: usize>(source: &[Lanes; N], indices: Lanes) -> Lanes {
    zip([indices; 3], |index, _, _| source.as_flattened()[index as usize % (8 * N)])
}

#[inline(always)]
pub(super) fn survey<const N: usize>(
    frame: Frame<N>,
    op: &Operation,
    space: Space,
    outside: &mut dyn Environment,
) -> Survey {
    let (mut high, first) = (frame.lane(op, HIGH, 0), frame.lane(op, LOW, 0));
    let stride = frame.lane(op, LOW, 1).wrapping_sub(first);
    let every_lane = op.strides[ENABLE] == 0 && frame.lane(op, ENABLE, 0) != 0;
    if every_lane {
        // Evenly spaced addresses are so common that they get a quicker test first.
        let mut expected = zip([std::array::from_fn(|lane| lane as u32); 3], |lane, _, _| {
            first.wrapping_add(lane.wrapping_mul(stride))
        });
        let mut strays = [0; 8];
        for chunk in 0..N {
            strays =
                zip([strays, frame.arg(op, LOW, chunk), expected], |strays, low, expected| strays | low ^ expected);
            strays = zip([strays, frame.arg(op, HIGH, chunk), strays], |strays, other, _| strays | other ^ high);
            expected = zip([expected; 3], |offset, _, _| offset.wrapping_add(stride.wrapping_mul(8)));
        }
        if let (true, Ok(greatest)) =
            (strays == [0; 8], u32::try_from(u64::from(first) + (8 * N as u64 - 1) * u64::from(stride)))
        {
            let region = outside.region(space, u64::from(high) << 32 | u64::from(first)).unwrap_or(Region::EMPTY);
            return Survey { region, least: first, greatest, stride: Some(stride), every_lane };
        }
    } else {
        let Some(lane) = (0..8 * N).find(|&lane| frame.lane(op, ENABLE, lane) != 0) else { return Survey::UNKNOWN };
        high = frame.lane(op, HIGH, lane);
    }
    let (mut least, mut greatest, mut strays) = ([u32::MAX; 8], [0; 8], [0; 8]);
    for chunk in 0..N {
        let (low, on) = (frame.arg(op, LOW, chunk), frame.arg(op, ENABLE, chunk));
        least = zip([least, low, on], |least, low, on| least.min(low | all(on == 0)));
        greatest = zip([greatest, low, on], |greatest, low, on| greatest.max(low & all(on != 0)));
        strays =
            zip([strays, frame.arg(op, HIGH, chunk), on], |strays, other, on| strays | (other ^ high) & all(on != 0));
    }
    let least = least.into_iter().fold(u32::MAX, u32::min);
    let region = outside.region(space, u64::from(high) << 32 | u64::from(least));
    Survey {
        region: region.filter(|_| strays == [0; 8]).unwrap_or(Region::EMPTY),
        least,
        greatest: greatest.into_iter().fold(0, u32::max),
        stride: None,
        every_lane,
    }
}

#[inline(always)]
fn gather<T: Into<u32>, const N: usize>(frame: Frame<N>, op: &Operation, survey: &Survey, origin: *const u8) {
    // SAFETY: the offset is that of an enabled lane, and `Survey::origin` has checked those against the region.
    let read = |offset: u32| unsafe { origin.wrapping_add(offset as usize).cast::<T>().read_unaligned().into() };
    if survey.least == survey.greatest && survey.every_lane {
        let value = read(survey.least);
        frame.fill(
            op,
            #[inline(always)]
            |_| [value; 8],
        );
    } else if survey.stride == Some(size_of::<T>() as u32) {
        let first = origin.wrapping_add(survey.least as usize).cast::<[T; 8]>();
        // SAFETY: these are the enabled lanes' addresses again, which are consecutive.
        frame.fill(
            op,
            #[inline(always)]
            |chunk| unsafe { first.add(chunk).read_unaligned() }.map(Into::into),
        );
    } else if survey.every_lane {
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
            |chunk| zip([frame.arg(op, LOW, chunk), frame.arg(op, ENABLE, chunk), [0; 8]], lane),
        );
    }
}

#[inline(always)]
pub(super) fn load<const N: usize>(
    frame: Frame<N>,
    op: &Operation,
    transfer: &Transfer,
    surveys: &[Survey],
    outside: &mut dyn Environment,
) -> Result<(), Trap> {
    let survey = &surveys[transfer.survey as usize];
    match (survey.origin(transfer), transfer.access.bytes) {
        (Some(origin), 4) => gather::<u32, N>(frame, op, survey, origin),
        (Some(origin), 2) => gather::<u16, N>(frame, op, survey, origin),
        (Some(origin), _) => gather::<u8, N>(frame, op, survey, origin),
        (None, _) => {
            let mut loaded = [[0; 8]; N];
            by_lane(frame, op, transfer, &mut |lane, address| {
                let value = outside.load(transfer.access, lane, address);
                let value = value.or_else(|| outside.load_beyond(transfer.access, address, transfer.piece))?;
                loaded.as_flattened_mut()[lane as usize] = value as u32;
                Some(())
            })?;
            frame.fill(op, |chunk| if op.per_lane { loaded[chunk] } else { [loaded[0][0]; 8] });
        }
    }
    Ok(())
}

#[inline(always)]
fn scatter<T: Copy, const N: usize>(
    frame: Frame<N>,
    op: &Operation,
    survey: &Survey,
    origin: *mut u8,
    narrow: fn(u32) -> T,
) {
    for chunk in 0..if op.per_lane { N } else { 1 } {
        let values = frame.arg(op, VALUE, chunk).map(narrow);
        if survey.stride == Some(size_of::<T>() as u32) {
            // SAFETY: `Survey::origin` has checked every lane's address against the region, and they are consecutive.
            unsafe { origin.wrapping_add(survey.least as usize).cast::<[T; 8]>().add(chunk).write_unaligned(values) }
            continue;
        }
        for (lane, value) in (chunk * 8..).zip(values).filter(|&(lane, _)| frame.lane(op, ENABLE, lane) != 0) {
            // SAFETY: `Survey::origin` has checked the enabled lanes' addresses against the region.
            unsafe { origin.wrapping_add(frame.lane(op, LOW, lane) as usize).cast::<T>().write_unaligned(value) }
        }
    }
}

#[inline(always)]
pub(super) fn store<const N: usize>(
    frame: Frame<N>,
    op: &Operation,
    transfer: &Transfer,
    surveys: &[Survey],
    outside: &mut dyn Environment,
) -> Result<(), Trap> {
    let survey = &surveys[transfer.survey as usize];
    match (survey.origin(transfer), transfer.access.bytes) {
        (Some(origin), 4) => scatter(frame, op, survey, origin, |value| value),
        (Some(origin), 2) => scatter(frame, op, survey, origin, |value| value as u16),
        (Some(origin), _) => scatter(frame, op, survey, origin, |value| value as u8),
        (None, _) => by_lane(frame, op, transfer, &mut |lane, address| {
            outside.store(transfer.access, lane, address, frame.lane(op, VALUE, lane as usize).into())
        })?,
    }
    Ok(())
}

#[inline(never)]
fn by_lane<const N: usize>(
    frame: Frame<N>,
    op: &Operation,
    transfer: &Transfer,
    access: &mut dyn FnMut(u32, u64) -> Option<()>,
) -> Result<(), Trap> {
    for lane in (0..if op.per_lane { 8 * N } else { 1 }).filter(|&lane| frame.lane(op, ENABLE, lane) != 0) {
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
