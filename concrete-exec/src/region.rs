//! Host memory that guest code can reach. This is the only place where it is touched through a pointer.
//!
//! Workgroups on different threads share buffers, and a guest may race on them as it could on a GPU. No reference to
//! the bytes exists while a launch runs, and any bit pattern is a valid result, so a race gives some mix of the values
//! written and cannot reach outside the region.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

/// A run of host bytes that outlives every use of this value.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub(crate) start: *mut u8,
    pub(crate) len: usize,
}

// SAFETY: a region is only read and written by value, as the module's comment explains.
unsafe impl Send for Region {}
// SAFETY: likewise.
unsafe impl Sync for Region {}

impl Region {
    pub(crate) const EMPTY: Region = Region { start: std::ptr::null_mut(), len: 0 };

    /// The caller keeps the bytes alive, and away from other code, for as long as it uses the region.
    pub(crate) fn of(bytes: &mut [u8]) -> Region {
        Region { start: bytes.as_mut_ptr(), len: bytes.len() }
    }

    fn at(self, offset: u64, bytes: u8) -> Option<*mut u8> {
        (offset.checked_add(bytes.into())? <= self.len as u64).then(|| self.start.wrapping_add(offset as usize))
    }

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

    /// Replaces a dword or two atomically. As on the hardware, they must be aligned.
    pub(crate) fn update(self, offset: u64, bytes: u8, new: &mut dyn FnMut(u64) -> u64) -> Option<u64> {
        const ORDER: Ordering = Ordering::SeqCst;
        let at = self.at(offset, bytes).filter(|at| bytes >= 4 && at.addr() % usize::from(bytes) == 0)?;
        if bytes == 4 {
            // SAFETY: the dword is in the region and aligned.
            let cell = unsafe { AtomicU32::from_ptr(at.cast()) };
            cell.fetch_update(ORDER, ORDER, |old| Some(new(old.into()) as u32)).ok().map(u64::from)
        } else {
            // SAFETY: the two dwords are in the region and aligned.
            let cell = unsafe { AtomicU64::from_ptr(at.cast()) };
            cell.fetch_update(ORDER, ORDER, |old| Some(new(old))).ok()
        }
    }
}
