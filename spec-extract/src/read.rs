//! Tells a PDF from a Markdown file, and says what can go wrong in reading either.

use crate::manual::{Manual, Position};
use crate::{markdown, pdf};

/// Reads one of AMD's ISA reference guides, as a PDF or as a Markdown conversion.
pub fn read(bytes: &[u8]) -> Result<Manual, ReadError> {
    if bytes.starts_with(b"%PDF-") { pdf::read(bytes) } else { markdown::read(bytes) }
}

/// Why a file could not be read as a manual.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The file starts as a PDF does, but its structure is broken.
    #[error("the PDF is damaged or cut short: {0}")]
    DamagedPdf(String),
    /// The file is no PDF, and no text either.
    #[error("the file is neither a PDF nor text in UTF-8 or UTF-16")]
    NotText,
    /// The file has no title of an ISA reference guide.
    #[error("this is not one of AMD's ISA reference guides: its first page has no such title")]
    NotAManual,
    /// The guide is for an architecture that waveproof does not model.
    #[error("this is the guide to {0}; waveproof reads those to Vega, RDNA1 to RDNA4, and CDNA1 to CDNA5")]
    UnsupportedArch(String),
    /// A part that every guide has is not there.
    #[error("{0} is missing; the file may be cut short")]
    Missing(String),
    /// A table or an entry does not have the expected shape.
    #[error("{position}: {problem}")]
    Malformed {
        /// Where it is.
        position: Position,
        /// What is wrong with it.
        problem: String,
    },
    /// A Markdown file stops early.
    #[error("the file is cut short: {0}")]
    CutShort(String),
    /// The conversion is not the one that the restorations for its edition were written for.
    #[error("the restoration `{restoration}` does not fit this file: {problem}")]
    Restoration {
        /// The line of `restorations.txt`.
        restoration: String,
        /// What was found instead.
        problem: String,
    },
}
