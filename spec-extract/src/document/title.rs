//! Recognises the architecture and the edition from the title page.

use waveproof_semantics::Arch;

use super::{Block, Content, pattern};
use crate::ReadError;

/// How many blocks the title page may have, with a converter's notice before it.
const TITLE_BLOCKS: usize = 8;

/// What the title page says.
pub(crate) struct Title {
    pub(crate) arch: Arch,
    pub(crate) edition: String,
}

impl Title {
    /// Reads the title from the first blocks of a document.
    pub(crate) fn find(blocks: &[Block]) -> Result<Title, ReadError> {
        let paragraphs: Vec<&str> = (blocks.iter().take(TITLE_BLOCKS))
            .filter_map(|block| match &block.content {
                Content::Paragraph(text) => Some(text.as_str()),
                _ => None,
            })
            .collect();
        // A long title wraps, so it may start in any paragraph and run on into the next ones.
        let title = pattern!(r#"^["“]?([\w ."”-]{1,30}?)["”]? Instruction Set Architecture"#);
        let product = (0..paragraphs.len())
            .find_map(|start| Some(title.captures(&paragraphs[start..].join(" "))?[1].to_owned()))
            .ok_or(ReadError::NotAManual)?;
        let name = product.replace([' ', '"', '”'], "");
        let name = name.trim_start_matches("AMD").trim_start_matches("Instinct");
        let &arch = Arch::ALL
            .iter()
            .find(|arch| arch.row().titles.contains(&name))
            .ok_or(ReadError::UnsupportedArch(product))?;
        let date = pattern!(r"\b[0-9]{1,2}-[A-Z][a-z]+-[0-9]{4}$|^[0-9]{1,2}-[A-Z][a-z]+-[0-9]{4}\b");
        let edition = paragraphs.iter().find_map(|text| date.find(text));
        let edition = edition.ok_or_else(|| ReadError::Missing("the date on the title page".into()))?;
        Ok(Title { arch, edition: edition.as_str().to_owned() })
    }
}
