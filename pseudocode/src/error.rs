//! Errors, with their place in the text.

/// A range of bytes in a text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The first byte.
    pub start: usize,
    /// The byte after the last.
    pub end: usize,
}

impl Span {
    /// The line of the first byte, counted from 0.
    pub fn line(self, text: &str) -> usize {
        text.bytes().take(self.start).filter(|&byte| byte == b'\n').count()
    }

    pub(crate) fn error(self, message: impl Into<String>) -> Error {
        Error { span: self, message: message.into() }
    }
}

/// Text that is not in the language, or that does not type-check.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// Where.
    pub span: Span,
    /// What is wrong.
    pub message: String,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;
