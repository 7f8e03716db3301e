//! Host memory that guest code can reach. This is the only place where it is touched through a pointer.
//!
//! Workgroups on different threads share buffers, and a guest may race on them as it could on a GPU. No reference to
//! the bytes exists while a launch runs, and any bit pattern is a valid result, so a race gives some mix of the values
//! written and cannot reach outside the region.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use waveproof_semantics::ir::Space;

/// A run of host bytes that outlives every use of this value.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub(crate) start: *mut u8,
    /// Only the offsets from `first` up to `len` are in it. Memory that the host lends starts within its 4 GiB.
    pub(crate) first: usize,
    pub(crate) len: usize,
}

// SAFETY: a region is only read and written by value, as the module's comment explains.
unsafe impl Send for Region {}
// SAFETY: likewise.
unsafe impl Sync for Region {}

impl Region {
    pub(crate) const EMPTY: Region = Region { start: std::ptr::null_mut(), first: 0, len: 0 };

    /// The caller keeps the bytes alive, and away from other code, for as long as it uses the region.
    pub(crate) fn of(bytes: &mut [u8]) -> Region {
        Region { start: bytes.as_mut_ptr(), first: 0, len: bytes.len() }
    }

    fn at(self, offset: u64, bytes: u8) -> Option<*mut u8> {
        let is_inside = offset >= self.first as u64 && offset.checked_add(bytes.into())? <= self.len as u64;
        is_inside.then(|| self.start.wrapping_add(offset as usize))
    }

    pub(crate) fn to_vec(self) -> Vec<u8> {
        (self.first..self.len).filter_map(|offset| self.load(offset as u64, 1)).map(|byte| byte as u8).collect()
    }

    #[inline]
    pub(crate) fn load(self, offset: u64, bytes: u8) -> Option<u64> {
        let from = self.at(offset, bytes)?;
        // SAFETY: `at` has checked that these bytes are in the region.
        Some(unsafe {
            match bytes {
                1 => from.read().into(),
                2 => from.cast::<u16>().read_unaligned().into(),
                4 => from.cast::<u32>().read_unaligned().into(),
                _ => from.cast::<u64>().read_unaligned(),
            }
        })
    }

    #[inline]
    pub(crate) fn store(self, offset: u64, bytes: u8, value: u64) -> Option<()> {
        let to = self.at(offset, bytes)?;
        // SAFETY: `at` has checked that these bytes are in the region.
        unsafe {
            match bytes {
                1 => to.write(value as u8),
                2 => to.cast::<u16>().write_unaligned(value as u16),
                4 => to.cast::<u32>().write_unaligned(value as u32),
                _ => to.cast::<u64>().write_unaligned(value),
            }
        }
        Some(())
    }

    /// Replaces a dword of which only the first bytes are in the region. An atomic on a byte or a half is compiled to
    /// that. The other bytes read as zeros, and must be left so.
    #[cold]
    pub(crate) fn update_last(self, offset: u64, new: &mut dyn FnMut(u64) -> u64) -> Option<u64> {
        /// The host has no atomic of three bytes, and may not touch the fourth.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _lock = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let count =
            (self.len as u64).checked_sub(offset).filter(|count| (1..4).contains(count) && offset.is_multiple_of(4))?;
        let old = (0..count).map(|byte| Some(self.load(offset + byte, 1)? << (8 * byte))).sum::<Option<u64>>()?;
        let new = Some(new(old) & u64::from(u32::MAX)).filter(|new| new >> (8 * count) == 0)?;
        let mut changed = (0..count).filter(|byte| (old ^ new) >> (8 * byte) & 0xff != 0);
        changed.try_for_each(|byte| self.store(offset + byte, 1, new >> (8 * byte))).map(|()| old)
    }

    /// Replaces a dword or two. Only global memory is shared between threads, and needs an atomic for that.
    #[inline(always)]
    pub(crate) fn update_in(self, space: Space, offset: u64, bytes: u8, mut new: impl FnMut(u64) -> u64) -> Option<()> {
        match space {
            Space::Global => self.update(offset, bytes, new).map(drop),
            _ => self.store(offset, bytes, new(self.load(offset, bytes)?)),
        }
    }

    /// Replaces a dword or two atomically. As on the hardware, they must be aligned.
    #[inline(always)]
    pub(crate) fn update(self, offset: u64, bytes: u8, mut new: impl FnMut(u64) -> u64) -> Option<u64> {
        const ORDER: Ordering = Ordering::SeqCst;
        let at = self.at(offset, bytes).filter(|at| bytes >= 4 && at.addr() & usize::from(bytes - 1) == 0)?;
        // SAFETY: the dword is in the region and aligned.
        let (narrow, wide) = (
            || unsafe { AtomicU32::from_ptr(at.cast()) },
            || {
                // SAFETY: this is only for two dwords, which are in the region and aligned.
                unsafe { AtomicU64::from_ptr(at.cast()) }
            },
        );
        let mut old = if bytes == 4 { narrow().load(ORDER).into() } else { wide().load(ORDER) };
        // Not `fetch_update`, which would keep `new` out of line.
        loop {
            let exchanged = match (bytes, new(old)) {
                (4, new) => {
                    narrow().compare_exchange(old as u32, new as u32, ORDER, ORDER).map(drop).map_err(u64::from)
                }
                (_, new) => wide().compare_exchange(old, new, ORDER, ORDER).map(drop),
            };
            let Err(now) = exchanged else { return Some(old) };
            old = now;
        }
    }
}
