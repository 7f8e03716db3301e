//! The functions of `include/waveproof.h`, which documents them.

mod dispatch;
mod environment;
mod floats;

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub use dispatch::{Dispatch, Memory};
use dispatch::{Failure, invalid};
pub use environment::with_environment;
pub use floats::with_default_floats;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Turns a failure or a panic into a code, and keeps its message.
fn boundary(work: impl FnOnce() -> Result<(), Failure>) -> i32 {
    let (code, message) = match with_default_floats(|| catch_unwind(AssertUnwindSafe(work))) {
        Ok(Ok(())) => (0, String::new()),
        Ok(Err(Failure::Invalid(message))) => (1, message),
        Ok(Err(Failure::Fault(message))) => (2, message),
        Ok(Err(Failure::Findings(message))) => (4, message),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            (3, format!("a bug in waveproof: {}", text.unwrap_or("it panicked")))
        }
    };
    // A thread that is ending has nowhere to keep it.
    _ = LAST_ERROR.try_with(|last| last.replace(CString::new(message).unwrap_or_default()));
    code
}

/// Runs a kernel to its end. It reaches `count` parts of the process's memory, and nothing else.
///
/// # Safety
/// `dispatch`, `memory` and the pointers in them are null or valid as the header describes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn waveproof_run(dispatch: *const Dispatch, memory: *const Memory, count: usize) -> i32 {
    boundary(|| {
        let memory = match count {
            0 => &[],
            _ if memory.is_null() => return Err(invalid("the memory is null")),
            // SAFETY: it is not null, so it points at that many.
            _ => unsafe { std::slice::from_raw_parts(memory, count) },
        };
        // SAFETY: the caller's promises are those that these two ask for.
        unsafe { Dispatch::read(dispatch)?.run(Some(memory)) }
    })
}

/// Runs a kernel to its end, on any memory of the process.
///
/// # Safety
/// `dispatch` and the pointers in it are null or valid as the header describes, and the kernel accesses only memory
/// of this process that is valid for that access.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn waveproof_run_unchecked(dispatch: *const Dispatch) -> i32 {
    // SAFETY: the caller's promises are those that these two ask for.
    boundary(|| unsafe { Dispatch::read(dispatch)?.run(None) })
}

/// remu's one function.
///
/// # Safety
/// `code` is null or points at `code_bytes` bytes, and the kernel accesses only memory of this process that is valid
/// for that access.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn run_asm(
    code: *const c_char,
    code_bytes: u32,
    gx: u32,
    gy: u32,
    gz: u32,
    lx: u32,
    ly: u32,
    lz: u32,
    args: *const u64,
) -> i32 {
    let args = args.expose_provenance() as u64;
    let user_sgprs = [args as u32, (args >> 32) as u32];
    let dispatch = Dispatch::like_remu(code.cast(), code_bytes, [gx, gy, gz], [lx, ly, lz], &user_sgprs);
    // SAFETY: the caller vouches for the code and for what it does, and the other pointers are to live values.
    let status = boundary(|| unsafe { dispatch.run(None) });
    if status != 0 {
        _ = LAST_ERROR.try_with(|last| writeln!(std::io::stderr(), "waveproof: {}", last.borrow().to_string_lossy()));
    }
    status
}

/// Why this thread's last run failed.
#[unsafe(no_mangle)]
pub extern "C" fn waveproof_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// The library's version.
#[unsafe(no_mangle)]
pub extern "C" fn waveproof_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
