//! Streams and events. Work is done when it is queued, so there is never anything to wait for.

use std::collections::HashMap;
use std::ffi::c_void;
use std::time::Instant;

use crate::ffi::Out;
use crate::{Handle, Outcome, Runtime, Status, call};

/// The null stream, the legacy one and each thread's own have the handles up to this one.
const LAST_DEFAULT_STREAM: Handle = 2;
const NO_TIMING: u32 = 2;

struct Event {
    flags: u32,
    recorded: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Streams {
    /// Each one's flags.
    streams: HashMap<Handle, u32>,
    events: HashMap<Handle, Event>,
}

impl Streams {
    /// Gives a stream's flags, if it exists.
    pub(crate) fn check(&self, stream: Handle) -> Outcome<u32> {
        let flags = self.streams.get(&stream).copied().or((stream <= LAST_DEFAULT_STREAM).then_some(0));
        Status::INVALID_HANDLE.without(flags, "there is no such stream")
    }

    fn event(&mut self, event: Handle) -> Outcome<&mut Event> {
        Status::INVALID_HANDLE.without(self.events.get_mut(&event), "there is no such event")
    }

    pub(crate) fn record(&mut self, event: Handle) -> Outcome {
        self.event(event).map(|event| event.recorded = Some(Instant::now()))
    }

    fn time(&mut self, event: Handle) -> Outcome<Instant> {
        let Event { flags, recorded } = *self.event(event)?;
        let time = recorded.filter(|_| flags & NO_TIMING == 0);
        Status::INVALID_HANDLE.without(time, "an event has not been recorded, or was made without timing")
    }
}

impl Runtime {
    fn create_stream(&mut self, out: Out<Handle>, flags: u32) -> Outcome {
        let handle = self.new_handle();
        out.set(handle).map(|()| _ = self.streams.streams.insert(handle, flags))
    }

    fn create_event(&mut self, out: Out<Handle>, flags: u32) -> Outcome {
        let handle = self.new_handle();
        out.set(handle).map(|()| _ = self.streams.events.insert(handle, Event { flags, recorded: None }))
    }
}

/// Calls a function of the program's in a stream's order, which is now. The runtime is not locked meanwhile.
fn call_back<F>(name: &str, stream: Handle, function: Option<F>, with: impl FnOnce(F)) -> Status {
    let status = call(name, |runtime| {
        runtime.streams.check(stream)?;
        Status::INVALID_VALUE.unless(function.is_some(), "the function is null")
    });
    if let (Some(function), Status::SUCCESS) = (function, status) {
        with(function);
    }
    status
}

type HostFunction = extern "C" fn(*mut c_void);
type Callback = extern "C" fn(Handle, Status, *mut c_void);

#[unsafe(export_name = "hipLaunchHostFunc")]
extern "C" fn launch_on_host(stream: Handle, function: Option<HostFunction>, data: *mut c_void) -> Status {
    call_back("hipLaunchHostFunc", stream, function, |function| function(data))
}

#[unsafe(export_name = "hipStreamAddCallback")]
extern "C" fn add_callback(stream: Handle, function: Option<Callback>, data: *mut c_void) -> Status {
    call_back("hipStreamAddCallback", stream, function, |function| function(stream, Status::SUCCESS, data))
}

calls! {
    [hipStreamCreate](out: Out<Handle>) |runtime| runtime.create_stream(out, 0);
    [hipStreamCreateWithFlags, hipStreamCreateWithPriority](out: Out<Handle>, flags: u32) |runtime| {
        runtime.create_stream(out, flags)
    };
    [hipStreamDestroy](stream: Handle) |runtime| {
        Status::INVALID_HANDLE.without(runtime.streams.streams.remove(&stream), "there is no such stream").map(drop)
    };
    [hipStreamSynchronize, hipStreamSynchronize_spt, hipStreamQuery, hipStreamQuery_spt, hipStreamAttachMemAsync](
        stream: Handle
    ) |runtime| runtime.streams.check(stream).map(drop);
    [hipStreamWaitEvent, hipStreamWaitEvent_spt](stream: Handle, event: Handle) |runtime| {
        runtime.streams.check(stream).and(runtime.streams.event(event)).map(drop)
    };
    [hipStreamGetFlags, hipStreamGetFlags_spt](stream: Handle, out: Out<u32>) |runtime| {
        out.set(runtime.streams.check(stream)?)
    };
    // There is one priority and one device, and nothing is ever captured.
    [hipStreamGetPriority, hipStreamGetPriority_spt, hipStreamGetDevice, hipStreamIsCapturing,
        hipStreamIsCapturing_spt](stream: Handle, out: Out<i32>) |runtime| runtime.streams.check(stream).and(out.set(0));
    [hipDeviceGetStreamPriorityRange](least: Out<i32>, greatest: Out<i32>) |_| {
        [least, greatest].iter().for_each(|out| out.offer(0));
        Ok(())
    };

    [hipEventCreate](out: Out<Handle>) |runtime| runtime.create_event(out, 0);
    [hipEventCreateWithFlags](out: Out<Handle>, flags: u32) |runtime| runtime.create_event(out, flags);
    [hipEventDestroy](event: Handle) |runtime| {
        Status::INVALID_HANDLE.without(runtime.streams.events.remove(&event), "there is no such event").map(drop)
    };
    [hipEventRecord, hipEventRecord_spt, hipEventRecordWithFlags](event: Handle, stream: Handle) |runtime| {
        runtime.streams.check(stream)?;
        runtime.streams.record(event)
    };
    [hipEventSynchronize, hipEventQuery](event: Handle) |runtime| runtime.streams.event(event).map(drop);
    [hipEventElapsedTime](out: Out<f32>, start: Handle, stop: Handle) |runtime| {
        let (start, stop) = (runtime.streams.time(start)?, runtime.streams.time(stop)?);
        out.set(1000.0 * ((stop - start).as_secs_f32() - (start - stop).as_secs_f32()))
    };
}
