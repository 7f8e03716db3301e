//! Buffers that kernels can read and write.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use crate::memory::{FIRST_BUFFER, Storage, address_of};

/// A buffer cannot be had.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "cannot allocate a buffer of {bytes} bytes; one may have up to {} bytes, as far as the host has memory",
    Device::MAX_BUFFER_BYTES
)]
#[non_exhaustive]
pub struct AllocationError {
    /// The size that was asked for.
    pub bytes: u64,
}

/// A handle to elements of type `T` in a [`Device`].
#[derive(Debug)]
pub struct Buffer<T> {
    index: usize,
    element: PhantomData<fn() -> T>,
}

impl<T> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Buffer<T> {}

impl<T> Buffer<T> {
    /// Its address for guest code, for a pointer inside another buffer or a struct.
    pub fn address(self) -> u64 {
        address_of(FIRST_BUFFER + self.index as u32)
    }
}

#[derive(Debug)]
pub(crate) enum Memory<'a> {
    Owned(Storage),
    Borrowed(&'a mut [u8]),
}

impl Memory<'_> {
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        match self {
            Memory::Owned(storage) => storage.bytes_mut(),
            Memory::Borrowed(bytes) => bytes,
        }
    }
}

/// The global memory of an emulated GPU. Guest code reaches its buffers and nothing else of the host's.
///
/// The lifetime is that of any slices that have been [attached](Device::attach).
#[derive(Debug, Default)]
pub struct Device<'a> {
    pub(crate) buffers: Vec<Memory<'a>>,
    /// In order, and without overlaps.
    pub(crate) lent: Arc<Vec<Range<u64>>>,
    pub(crate) host: bool,
    /// How many instructions have run on it, which is what its clocks show.
    pub(crate) clock: u64,
}

impl<'a> Device<'a> {
    /// The largest buffer: 4 GiB less one page.
    pub const MAX_BUFFER_BYTES: u64 = (1 << 32) - 4096;
    /// The most buffers that a device can have.
    const MAX_BUFFERS: usize = 60_000;

    /// A device without buffers.
    pub fn new() -> Self {
        Device::default()
    }

    /// A device on which every address that is not a buffer's is the host's own, as emulators with a C interface
    /// have it.
    ///
    /// # Safety
    /// Nothing checks those addresses. Every kernel that is launched must access only memory of this process that is
    /// valid for that access, and that no Rust reference points to meanwhile.
    pub unsafe fn with_host_addresses() -> Self {
        Device { host: true, ..Device::default() }
    }

    /// Lets kernels reach these parts of this process's memory, by their own addresses, in the place of any that were
    /// lent before. An access outside them is a fault as ever.
    ///
    /// # Safety
    /// During every later launch, all those bytes must be valid to read and to write, and no Rust reference may point
    /// to them.
    pub unsafe fn lend(&mut self, addresses: impl IntoIterator<Item = Range<u64>>) {
        let mut ranges: Vec<_> = addresses.into_iter().filter(|range| !range.is_empty()).collect();
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, range| {
            let overlaps = next.start < range.end;
            range.end = if overlaps { range.end.max(next.end) } else { range.end };
            overlaps
        });
        self.lent = ranges.into();
    }

    fn add<T>(
        &mut self,
        bytes: u64,
        memory: impl FnOnce() -> Option<Memory<'a>>,
    ) -> Result<Buffer<T>, AllocationError> {
        let allowed = bytes <= Self::MAX_BUFFER_BYTES && self.buffers.len() < Self::MAX_BUFFERS;
        self.buffers.push(allowed.then(memory).flatten().ok_or(AllocationError { bytes })?);
        Ok(Buffer { index: self.buffers.len() - 1, element: PhantomData })
    }

    /// A buffer of zeros. Elements may be aligned to at most 8 bytes.
    pub fn allocate<T: Pod>(&mut self, elements: usize) -> Result<Buffer<T>, AllocationError> {
        const { assert!(align_of::<T>() <= 8) };
        let bytes = elements.saturating_mul(size_of::<T>());
        self.add(bytes as u64, || Storage::zeroed(bytes).map(Memory::Owned))
    }

    /// A buffer with a copy of these elements.
    pub fn upload<T: Pod>(&mut self, elements: &[T]) -> Result<Buffer<T>, AllocationError> {
        let buffer = self.allocate(elements.len())?;
        self.write(buffer).copy_from_slice(elements);
        Ok(buffer)
    }

    /// A buffer that is this very slice, without a copy.
    pub fn attach<T: Pod>(&mut self, elements: &'a mut [T]) -> Result<Buffer<T>, AllocationError> {
        self.add(size_of_val(elements) as u64, || Some(Memory::Borrowed(bytemuck::cast_slice_mut(elements))))
    }

    /// A buffer's elements.
    ///
    /// # Panics
    /// It may, if the buffer is another device's.
    pub fn read<T: Pod>(&self, buffer: Buffer<T>) -> &[T] {
        bytemuck::cast_slice(match &self.buffers[buffer.index] {
            Memory::Owned(storage) => storage.bytes(),
            Memory::Borrowed(bytes) => bytes,
        })
    }

    /// A buffer's elements, to change them.
    ///
    /// # Panics
    /// It may, if the buffer is another device's.
    pub fn write<T: Pod>(&mut self, buffer: Buffer<T>) -> &mut [T] {
        bytemuck::cast_slice_mut(self.buffers[buffer.index].bytes_mut())
    }
}
