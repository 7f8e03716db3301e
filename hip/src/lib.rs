//! Stands in for the HIP runtime, so that a HIP program runs on the emulator as it is. `docs/hip.md` has its limits.
//!
//! There is one device, and every call does its work before it returns, which is one of the orders that streams allow.
//! Device memory is memory of this process, and a kernel reaches only what has been allocated or registered here.
//!
//! Each function of the C interface trusts its caller as the real one does. Pointers arrive in the types of `ffi`,
//! which nothing else can make, so that trust is spent in one place.

/// Defines functions of the C interface. Each entry has their names, their parameters and a body, which gets
/// the [`Runtime`], and gives an [`Outcome`].
///
/// Several names may share a body. One that ends in `Async` or `_spt`, or otherwise has more parameters at the end,
/// can do so because C lets a callee ignore those.
macro_rules! calls {
    ($([$($name:ident),+] $parameters:tt |$runtime:pat_param| $body:expr;)*) => {$($(
        #[unsafe(no_mangle)]
        #[allow(non_snake_case, clippy::too_many_arguments)]
        extern "C" fn $name $parameters -> crate::Status {
            crate::call(stringify!($name), |$runtime| $body)
        }
    )+)*};
}

mod device;
mod ffi;
mod launch;
mod memory;
mod modules;
mod status;
mod streams;
mod unsupported;

use std::cell::Cell;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{LazyLock, Mutex, PoisonError};

use status::{Outcome, Status};

/// What a program has for a module, a function, a stream or an event. It is a number that is never used again.
type Handle = usize;

/// All the state of the runtime.
#[derive(Default)]
struct Runtime {
    device: waveproof::emulator::Device<'static>,
    /// The chip, once it is settled.
    chip: Option<String>,
    /// Each lane's stack, if the program has set it.
    stack_bytes: Option<u32>,
    memory: memory::Memory,
    modules: modules::Modules,
    streams: streams::Streams,
    handles: Handle,
}

impl Runtime {
    fn new_handle(&mut self) -> Handle {
        // The lowest numbers stand for the default streams.
        self.handles += 16;
        self.handles
    }
}

static RUNTIME: LazyLock<Mutex<Runtime>> = LazyLock::new(Mutex::default);

thread_local! {
    static LAST_ERROR: Cell<Status> = const { Cell::new(Status::SUCCESS) };
}

/// Writes a line on standard error. Nothing can be done if that is closed.
fn tell(message: impl std::fmt::Display) {
    _ = writeln!(std::io::stderr(), "waveproof: {message}");
}

/// Does the work of one call. A failure is also printed, since many programs look at no result.
fn call(name: &str, work: impl FnOnce(&mut Runtime) -> Outcome) -> Status {
    let locked = || work(&mut RUNTIME.lock().unwrap_or_else(PoisonError::into_inner));
    let outcome = waveproof_c::with_default_floats(|| catch_unwind(AssertUnwindSafe(locked)));
    let Err((status, why)) = outcome.unwrap_or_else(|_| Status::UNKNOWN.because("a bug in waveproof")) else {
        return Status::SUCCESS;
    };
    tell(format_args!("{name}: {why}"));
    LAST_ERROR.set(status);
    status
}
