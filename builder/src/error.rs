//! What can be wrong with a call of a builder, and where the call is.

use std::fmt;
use std::panic::Location;

/// The place of a call in the user's source.
pub type Caller = &'static Location<'static>;

/// A call that the types allow and the target does not.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// The sort of mistake.
    pub kind: ErrorKind,
    /// The call in the Rust source.
    pub location: &'static Location<'static>,
    /// The instruction, the operand and the cause, for a person. Its wording may change between releases.
    pub message: String,
}

/// The sorts of mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The target has no encoding for these operands and modifiers, or forbids them.
    Illegal,
    /// The temporaries do not fit beside the named registers.
    OutOfRegisters,
    /// A label is not bound, is bound twice, or is too far away.
    Label,
    /// A temporary, a label or a position comes from another builder.
    Foreign,
    /// No instruction of this name has the type and the size.
    NoVariant,
}

impl ErrorKind {
    #[doc(hidden)]
    pub fn at(self, location: Caller, message: impl ToString) -> Error {
        Error { kind: self, location, message: message.to_string() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.location, self.message)
    }
}

impl std::error::Error for Error {}
