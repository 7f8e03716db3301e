//! Gives a kernel the memory of Python's buffers.

use std::ops::Range;

use pyo3::buffer::PyUntypedBuffer;
use pyo3::prelude::*;
use waveproof::emulator::{AllocationError, Buffer, Device, Launch};

use crate::errors::bad_value;

/// An argument as `_kernel.py` has sorted it.
#[derive(FromPyObject)]
pub(crate) enum Given<'py> {
    Local(u32),
    Value(Vec<u8>, usize),
    Array(Bound<'py, pyo3::types::PyMemoryView>),
}

enum Argument {
    Local(u32),
    Value(Vec<u8>, usize),
    /// While the buffer is held, Python neither frees nor moves its memory.
    Array(PyUntypedBuffer),
}

pub(crate) struct Arguments(Vec<Argument>);

/// The copy of a read-only array: its position among the arguments, where it is, and what it held.
pub(crate) struct Copied<'a>(usize, Buffer<u8>, &'a [u8]);

/// Where the writable arrays are: each span's addresses in the host, and its first address for the kernel.
pub(crate) type Spans = Vec<(Range<u64>, u64)>;

impl Copied<'_> {
    /// Its position, if the kernel has changed it.
    pub(crate) fn changed(&self, device: &Device<'_>) -> Option<usize> {
        (device.read(self.1) != self.2).then_some(self.0)
    }
}

fn addresses(array: &PyUntypedBuffer) -> Range<usize> {
    let start = array.buf_ptr().expose_provenance();
    start..start + array.len_bytes()
}

impl Arguments {
    pub(crate) fn hold(given: Vec<Given<'_>>) -> PyResult<Arguments> {
        let hold = |argument| match argument {
            Given::Local(bytes) => Ok(Argument::Local(bytes)),
            Given::Value(bytes, align) => Ok(Argument::Value(bytes, align)),
            Given::Array(view) => {
                let array = Some(PyUntypedBuffer::get(&view)?).filter(PyUntypedBuffer::is_c_contiguous);
                array.map(Argument::Array).ok_or_else(|| bad_value("an array is not C-contiguous"))
            }
        };
        given.into_iter().map(hold).collect::<PyResult<_>>().map(Arguments)
    }

    /// The memory of the writable arrays. Those that overlap share one span, so they alias as they would on a GPU.
    fn spans(&self) -> Vec<Range<usize>> {
        let writable = self.0.iter().filter_map(|argument| match argument {
            Argument::Array(array) if !array.readonly() && array.len_bytes() > 0 => Some(addresses(array)),
            _ => None,
        });
        let mut spans: Vec<_> = writable.collect();
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, span| {
            let overlaps = next.start < span.end;
            if overlaps {
                span.end = span.end.max(next.end);
            }
            overlaps
        });
        spans
    }

    /// The first read-only array that lies only partly in writable ones. No buffer could stand for it.
    pub(crate) fn straddling(&self) -> Option<usize> {
        let spans = self.spans();
        self.0.iter().position(|argument| {
            let Argument::Array(array) = argument else { return false };
            let Range { start, end } = addresses(array);
            spans.iter().any(|span| start < span.end && span.start < end && (start < span.start || span.end < end))
        })
    }

    /// Puts the arrays on a device, and every argument in a launch. No array may be [straddling](Self::straddling).
    pub(crate) fn pass<'a>(
        &'a mut self,
        device: &mut Device<'a>,
        mut launch: Launch,
    ) -> Result<(Launch, Vec<Copied<'a>>, Spans), AllocationError> {
        let (mut attached, mut copies) = (Vec::new(), Vec::new());
        for span in self.spans() {
            let start = std::ptr::with_exposed_provenance_mut::<u8>(span.start);
            // SAFETY: the span is writable memory that we hold, and overlaps no other. Any bytes are valid in it. As
            // with all code that releases the GIL, it is for the caller to keep other threads off the arrays.
            attached.push((device.attach(unsafe { std::slice::from_raw_parts_mut(start, span.len()) })?, span));
        }
        for (position, argument) in self.0.iter().enumerate() {
            launch = match argument {
                Argument::Local(bytes) => launch.local(*bytes),
                Argument::Value(bytes, align) => launch.bytes(bytes, *align),
                Argument::Array(array) if array.len_bytes() == 0 => launch.buffer(device.allocate::<u8>(0)?),
                Argument::Array(array) => {
                    let start = addresses(array).start;
                    match attached.iter().find(|(_, span)| span.contains(&start)) {
                        Some((buffer, span)) if span.start == start => launch.buffer(*buffer),
                        Some((buffer, span)) => launch.pointer(buffer.address() + (start - span.start) as u64),
                        None => {
                            // SAFETY: we hold these bytes, and they are outside every writable span.
                            let bytes =
                                unsafe { std::slice::from_raw_parts(array.buf_ptr().cast(), array.len_bytes()) };
                            let buffer = device.upload::<u8>(bytes)?;
                            copies.push(Copied(position, buffer, bytes));
                            launch.buffer(buffer)
                        }
                    }
                }
            };
        }
        let spans = attached.iter().map(|(buffer, span)| (span.start as u64..span.end as u64, buffer.address()));
        Ok((launch, copies, spans.collect()))
    }
}
