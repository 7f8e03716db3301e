//! What a driver does for a running kernel: it prints, takes traps, and keeps the clocks.
//!
//! A kernel prints through memory that a hidden argument points at. A GPU's waves share that memory. Here each wave
//! has its own at the same address, as with scratch, so no wave ever waits for another's message.

mod buffered;
mod format;
mod hostcall;
mod request;

use std::io::Write;

pub(crate) use buffered::Formats;
use hostcall::Hostcall;
pub(crate) use request::{Request, polls};

use crate::Region;
use crate::memory::{HOSTCALL, PRINTF_BUFFER, Storage};

/// Where a kernel's text goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// That of `printf`.
    Output,
    /// That of a failed assertion.
    Error,
}

impl Stream {
    /// The lowest bit of a message's first word chooses.
    fn of(control: u64) -> Stream {
        if control & 1 == 0 { Stream::Output } else { Stream::Error }
    }

    /// Writes to this process's stream. Nothing can be done about one that is closed.
    pub(crate) fn write(self, text: &str) {
        _ = match self {
            Stream::Output => std::io::stdout().write_all(text.as_bytes()).and_then(|()| std::io::stdout().flush()),
            Stream::Error => std::io::stderr().write_all(text.as_bytes()),
        };
    }
}

/// Takes the text of one call of `printf` by one lane.
type Sink<'a> = &'a mut dyn FnMut(Stream, &str);

/// One wave's memory for printing. Each part is made when the wave first touches it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Services {
    hostcall: Option<Box<Hostcall>>,
    buffer: Option<Storage>,
}

impl Services {
    /// The memory behind the addresses with this high half.
    pub(crate) fn region(&mut self, high: u32) -> Option<Region> {
        match high {
            HOSTCALL => Some(Region::of(self.hostcall.get_or_insert_with(Hostcall::new).bytes_mut())),
            PRINTF_BUFFER => {
                self.buffer = self.buffer.take().or_else(buffered::empty);
                self.buffer.as_mut().map(|buffer| Region::of(buffer.bytes_mut()))
            }
            _ => None,
        }
    }

    /// Answers the wave's call to the host, and tells whether it had made one.
    pub(crate) fn answer(&mut self, sink: Sink<'_>) -> Result<bool, crate::Cause> {
        self.hostcall.as_mut().map_or(Ok(false), |hostcall| hostcall.answer(sink))
    }

    /// Prints what is in the buffer. The wave must not be in the middle of a call.
    pub(crate) fn flush(&mut self, formats: &Formats, sink: Sink<'_>) {
        if let Some(buffer) = &mut self.buffer {
            buffered::drain(buffer.bytes_mut(), formats, sink);
        }
    }
}
