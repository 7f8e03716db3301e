//! HIP's error codes, with their names.

use std::ffi::{CStr, c_char};
use std::fmt::Display;

use crate::LAST_ERROR;
use crate::ffi::Out;

/// `hipError_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Status(i32);

/// A failure has its code, and its cause in words.
pub(crate) type Outcome<T = ()> = Result<T, (Status, String)>;

macro_rules! statuses {
    ($($constant:ident $number:literal $name:literal $meaning:literal,)*) => {
        impl Status {
            $(pub(crate) const $constant: Status = Status($number);)*

            fn words(self) -> [&'static CStr; 2] {
                match self {
                    $(Status::$constant => [$name, $meaning],)*
                    _ => Status::UNKNOWN.words(),
                }
            }
        }
    };
}

statuses! {
    SUCCESS 0 c"hipSuccess" c"no error",
    INVALID_VALUE 1 c"hipErrorInvalidValue" c"invalid argument",
    OUT_OF_MEMORY 2 c"hipErrorOutOfMemory" c"out of memory",
    INVALID_CONFIGURATION 9 c"hipErrorInvalidConfiguration" c"invalid launch configuration",
    INVALID_PITCH 12 c"hipErrorInvalidPitchValue" c"invalid pitch",
    INVALID_SYMBOL 13 c"hipErrorInvalidSymbol" c"invalid device symbol",
    INVALID_DIRECTION 21 c"hipErrorInvalidMemcpyDirection" c"invalid direction of a copy",
    INVALID_FUNCTION 98 c"hipErrorInvalidDeviceFunction" c"invalid device function",
    NO_DEVICE 100 c"hipErrorNoDevice" c"no device",
    INVALID_DEVICE 101 c"hipErrorInvalidDevice" c"invalid device ordinal",
    INVALID_IMAGE 200 c"hipErrorInvalidImage" c"invalid code object",
    NO_BINARY 209 c"hipErrorNoBinaryForGpu" c"no code for the device",
    UNSUPPORTED_LIMIT 215 c"hipErrorUnsupportedLimit" c"limit not supported",
    FILE_NOT_FOUND 301 c"hipErrorFileNotFound" c"file not found",
    INVALID_HANDLE 400 c"hipErrorInvalidHandle" c"invalid handle",
    NOT_FOUND 500 c"hipErrorNotFound" c"symbol not found",
    ALREADY_REGISTERED 712 c"hipErrorHostMemoryAlreadyRegistered" c"memory already registered",
    NOT_REGISTERED 713 c"hipErrorHostMemoryNotRegistered" c"memory not registered",
    NOT_SUPPORTED 801 c"hipErrorNotSupported" c"not supported",
    UNKNOWN 999 c"hipErrorUnknown" c"unknown error",
}

impl Status {
    pub(crate) fn because<T>(self, why: impl Display) -> Outcome<T> {
        Err((self, why.to_string()))
    }

    /// Fails with this code unless something holds.
    pub(crate) fn unless(self, holds: bool, why: impl Display) -> Outcome {
        if holds { Ok(()) } else { self.because(why) }
    }

    /// Fails with this code for want of a value.
    pub(crate) fn without<T>(self, value: Option<T>, why: impl Display) -> Outcome<T> {
        value.map_or_else(|| self.because(why), Ok)
    }
}

#[unsafe(export_name = "hipGetErrorName")]
extern "C" fn name(status: Status) -> *const c_char {
    status.words()[0].as_ptr()
}

#[unsafe(export_name = "hipGetErrorString")]
extern "C" fn meaning(status: Status) -> *const c_char {
    status.words()[1].as_ptr()
}

#[unsafe(export_name = "hipGetLastError")]
extern "C" fn take_last() -> Status {
    LAST_ERROR.replace(Status::SUCCESS)
}

#[unsafe(export_name = "hipExtGetLastError")]
extern "C" fn take_last_too() -> Status {
    take_last()
}

#[unsafe(export_name = "hipPeekAtLastError")]
extern "C" fn peek_at_last() -> Status {
    LAST_ERROR.get()
}

calls! {
    [hipDrvGetErrorName](status: Status, out: Out<*const c_char>) |_| out.set(name(status));
    [hipDrvGetErrorString](status: Status, out: Out<*const c_char>) |_| out.set(meaning(status));
}
