//! The reader for Markdown conversions of the manuals.

mod blocks;
mod text;

use crate::ReadError;
use crate::document::{self, Title};
use crate::manual::{Manual, SourceKind};

pub(crate) fn read(bytes: &[u8]) -> Result<Manual, ReadError> {
    let blocks = blocks::parse(&text::decode(bytes)?);
    document::assemble(Title::find(&blocks)?, &blocks, SourceKind::Markdown)
}
