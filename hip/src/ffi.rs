//! The pointers that a program hands over. Only C can make one, and it promises that the pointer is null or valid for
//! what the HIP function does with it.

use std::ffi::{CStr, c_char};

use crate::{Outcome, Status};

fn not_null<T>(pointer: *const T) -> Outcome {
    Status::INVALID_VALUE.unless(!pointer.is_null(), "a pointer is null")
}

/// Where a result goes.
#[repr(transparent)]
pub(crate) struct Out<T>(*mut T);

impl<T> Out<T> {
    pub(crate) fn set(&self, value: T) -> Outcome {
        // SAFETY: it is not null, so it points at a `T`.
        not_null(self.0).map(|()| unsafe { self.0.write_unaligned(value) })
    }

    /// For a result that the caller need not ask for.
    pub(crate) fn offer(&self, value: T) {
        _ = self.set(value);
    }
}

/// An array whose length the caller knows.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Array<T>(*const T);

impl<T> Array<T> {
    pub(crate) const NULL: Array<T> = Array(std::ptr::null());

    pub(crate) fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub(crate) fn get(&self, index: usize) -> Outcome<T> {
        // SAFETY: it is not null, so it has as many elements as the function's contract lets us read.
        not_null(self.0).map(|()| unsafe { self.0.add(index).read_unaligned() })
    }
}

/// A string that ends with a NUL.
#[repr(transparent)]
pub(crate) struct Text(*const c_char);

impl Text {
    pub(crate) fn bytes(&self) -> Outcome<&[u8]> {
        // SAFETY: it is not null, so it is a string.
        not_null(self.0).map(|()| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub(crate) fn get(&self) -> Outcome<String> {
        self.bytes().map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }
}

/// Memory of the host or of the device, which is all the same here.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Bytes(*mut u8);

impl Bytes {
    /// # Safety
    /// It must be used only for bytes that this library holds.
    pub(crate) unsafe fn of_ours(address: u64) -> Bytes {
        Bytes(std::ptr::with_exposed_provenance_mut(address as usize))
    }

    pub(crate) fn address(self) -> u64 {
        self.0.expose_provenance() as u64
    }

    pub(crate) fn add(self, offset: usize) -> Bytes {
        Bytes(self.0.wrapping_add(offset))
    }

    /// A copy of the first bytes.
    pub(crate) fn read(self, count: usize) -> Outcome<Vec<u8>> {
        // SAFETY: it is not null, so it has as many bytes as the function's contract lets us read.
        not_null(self.0).map(|()| unsafe { std::slice::from_raw_parts(self.0, count) }.to_vec())
    }

    pub(crate) fn copy_from(self, from: Bytes, count: usize) -> Outcome {
        // SAFETY: neither is null, so both have that many bytes. They may overlap.
        not_null(self.0).and(not_null(from.0)).map(|()| unsafe { self.0.copy_from(from.0, count) })
    }

    /// Writes a pattern so many times in a row.
    pub(crate) fn fill(self, pattern: &[u8], count: usize) -> Outcome {
        not_null(self.0)?;
        // SAFETY: it is not null, so it has that many bytes, and no kernel is running.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.0, count * pattern.len()) };
        match pattern {
            &[byte] => bytes.fill(byte),
            _ => bytes.chunks_exact_mut(pattern.len()).for_each(|chunk| chunk.copy_from_slice(pattern)),
        }
        Ok(())
    }
}
