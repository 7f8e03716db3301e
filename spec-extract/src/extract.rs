//! The whole pipeline, from a manual to the text of its snapshots.

use waveproof_semantics::isa::Isa;

use crate::meanings::{MeaningError, Sources};
use crate::tables::{self, TableError};
use crate::{Manual, ReadError};

/// Why a manual gives no snapshots.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExtractError {
    /// The file is not a manual that we can read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// Its tables do not add up.
    #[error(transparent)]
    Tables(#[from] TableError),
    /// Some of its opcodes have no meaning.
    #[error(transparent)]
    Meanings(#[from] MeaningError),
}

/// The instruction set that a manual describes, with every opcode's meaning.
pub fn extract(manual: &Manual, sources: &Sources) -> Result<Isa, ExtractError> {
    let mut isa = tables::build(manual)?;
    sources.define(manual, &mut isa, &waveproof_snapshots::isa)?;
    Ok(isa)
}
