//! What the two readers share. Each turns its file into a list of [`Block`]s, and this module finds the manual in it.

pub(crate) mod code;
pub(crate) mod instructions;
mod microcode;
mod operand_codes;
mod title;

pub(crate) use title::Title;

use std::ops::Range;

use crate::ReadError;
use crate::manual::{CodeLine, Manual, Position, SourceKind};

/// A regular expression that is compiled on first use.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("the pattern is a valid constant"));
        &*PATTERN
    }};
}
pub(crate) use pattern;

/// One piece of a document, and where it starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Block {
    pub(crate) content: Content,
    pub(crate) position: Position,
}

/// The kinds of piece that a manual is made of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    /// A numbered heading. A chapter's number has no dot.
    Section { number: String, title: String },
    /// The heading of an instruction's entry.
    Instruction { name: String, opcode: u32 },
    /// Prose, a list item, a caption or a heading without a number.
    Paragraph(String),
    /// Lines in the code font, as they were wrapped.
    Code(Vec<CodeLine>),
    /// The cells of one row of a table.
    Row(Vec<String>),
}

impl Content {
    /// What a line that is set as a heading is.
    pub(crate) fn heading(text: &str) -> Content {
        if let Some(found) = pattern!(r"^(?:Chapter ([0-9]+)|([0-9]+(?:\.[0-9]+)+))\. (.+)$").captures(text) {
            let number = found.get(1).or(found.get(2)).map_or("", |number| number.as_str());
            return Content::Section { number: number.to_owned(), title: found[3].to_owned() };
        }
        Content::instruction(text).unwrap_or_else(|| Content::Paragraph(text.to_owned()))
    }

    /// The heading of an entry, if the text is a mnemonic and a number.
    pub(crate) fn instruction(text: &str) -> Option<Content> {
        let (name, opcode) = text.split_once(' ')?;
        let opcode = opcode.parse().ok()?;
        is_mnemonic(name).then(|| Content::Instruction { name: name.to_owned(), opcode })
    }
}

/// Whether the text has the shape of an instruction's name.
pub(crate) fn is_mnemonic(text: &str) -> bool {
    pattern!("^[A-Z]+_[A-Z0-9_]+$").is_match(text)
}

/// The words of the text, with one plain space between them.
pub(crate) fn squeeze(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Finds the tables and the instruction entries.
pub(crate) fn assemble(title: Title, blocks: &[Block], source: SourceKind) -> Result<Manual, ReadError> {
    let tables = &blocks[chapter(blocks, "Microcode Formats")?];
    let (formats, opcodes) = microcode::tables(tables)?;
    let operand_codes = operand_codes::find(tables)?;
    let instructions = instructions::entries(&blocks[chapter(blocks, instructions::CHAPTER)?], &formats, &opcodes)?;
    Ok(Manual { arch: title.arch, edition: title.edition, source, formats, operand_codes, opcodes, instructions })
}

/// Where the blocks of the chapter with this title are.
pub(crate) fn chapter(blocks: &[Block], wanted: &str) -> Result<Range<usize>, ReadError> {
    fn title(block: &Block) -> Option<&str> {
        match &block.content {
            Content::Section { number, title } if !number.contains('.') => Some(title),
            _ => None,
        }
    }
    // The last one, because a table of contents may be set in headings too.
    let start = blocks.iter().rposition(|block| title(block) == Some(wanted));
    let start = start.ok_or_else(|| ReadError::Missing(format!("the chapter \"{wanted}\"")))? + 1;
    Ok(start..start + blocks[start..].iter().take_while(|block| title(block).is_none()).count())
}
