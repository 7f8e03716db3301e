//! Tells a PDF from a Markdown file, and says what can go wrong in reading either.

use crate::manual::{Manual, SourceKind};

/// Reads one of AMD's ISA reference guides, as a PDF or as a Markdown conversion.
pub fn read(bytes: &[u8]) -> Result<Manual, ReadError> {
    let is_pdf = bytes.starts_with(b"%PDF-");
    Err(ReadError::NoReader(if is_pdf { SourceKind::Pdf } else { SourceKind::Markdown }))
}

/// Why a file could not be read as a manual.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// There is no reader for this kind of file.
    #[error("there is no reader for {0:?} files")]
    NoReader(SourceKind),
}
