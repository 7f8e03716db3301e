//! Assembly text in LLVM's syntax, to and from machine code.
//!
//! ```
//! use waveproof::Arch;
//! use waveproof::assembly::{assemble, disassemble};
//!
//! let bytes = assemble(Arch::Rdna3, "v_mov_b32 v1, v2")?;
//! assert_eq!(bytes, [0x02, 0x03, 0x02, 0x7e]);
//! assert_eq!(disassemble(Arch::Rdna3, &bytes).text, "v_mov_b32_e32 v1, v2\n");
//!
//! let error = assemble(Arch::Cdna3, "v_add_nc_u32 v0, v1, v2").unwrap_err();
//! assert_eq!(error.message, "`v_add_nc_u32` is called `v_add_u32` on cdna3");
//! # Ok::<(), waveproof::assembly::AssemblyError>(())
//! ```

#[cfg(feature = "tools")]
mod assembled;
#[cfg(feature = "tools")]
mod listed;

use std::fmt;
use std::ops::Range;

use waveproof_encoding::{AsmError, codec};
use waveproof_semantics::text::{origin, plain};

#[cfg(feature = "tools")]
pub use self::{assembled::Assembled, listed::Listed};
use crate::Target;

/// What is wrong with a line of assembly.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AssemblyError {
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// The bytes of the text that are at fault.
    pub span: Range<usize>,
    /// The cause, as a sentence for a person. Its wording may change between releases.
    pub message: String,
}

impl AssemblyError {
    pub(crate) fn new(error: &AsmError, text: &str) -> Self {
        let (line, column) = error.position(&plain(text));
        let span = origin(text, error.span.start)..origin(text, error.span.end);
        AssemblyError { line, column, span, message: error.to_string() }
    }
}

impl fmt::Display for AssemblyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.line, self.column, self.message)
    }
}

impl std::error::Error for AssemblyError {}

/// The text of some machine code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Disassembly {
    /// One instruction a line. Bytes that are no instruction appear as `.long` or `.byte`.
    pub text: String,
    /// The offset of each of those lines in the code.
    pub undecoded: Vec<usize>,
}

/// Assembles instructions, labels and directives, and checks that the target allows each instruction.
pub fn assemble(target: impl Into<Target>, text: &str) -> Result<Vec<u8>, AssemblyError> {
    waveproof_program::assemble(codec(target), &plain(text)).map_err(|error| AssemblyError::new(&error, text))
}

/// Disassembles machine code.
pub fn disassemble(target: impl Into<Target>, bytes: &[u8]) -> Disassembly {
    let listing = codec(target).disassemble(bytes);
    Disassembly { text: listing.text, undecoded: listing.undecoded.into_iter().map(|(offset, _)| offset).collect() }
}
