//! What a manual says, in the form that both readers yield.
//!
//! Nothing here is corrected: a table with a misprint keeps it. Only what a Markdown conversion lost is put back, and
//! that is marked. The text in a [`Manual`] is AMD's, so it serves at extraction time and is never written out.

use std::fmt;
use std::ops::RangeInclusive;

use waveproof_semantics::Arch;

/// The tables and instruction entries of one ISA reference guide.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manual {
    /// The architecture that the title page names.
    pub arch: Arch,
    /// The date on the title page, as printed: `23-July-2024`.
    pub edition: String,
    /// The kind of file that was read.
    pub source: SourceKind,
    /// The field tables of the microcode chapter, in its order.
    pub formats: Vec<FormatTable>,
    /// What each value of a source operand field selects, in ascending order. Empty if the field table does not say.
    pub operand_codes: Vec<OperandCode>,
    /// The rows of the microcode chapter's opcode tables, without those marked as reserved.
    pub opcodes: Vec<OpcodeRow>,
    /// The entries of the instructions chapter, in its order.
    pub instructions: Vec<Entry>,
}

impl Manual {
    /// The field table with this name.
    pub fn format(&self, name: &str) -> Option<&FormatTable> {
        self.formats.iter().find(|format| format.name == name)
    }

    /// The entry with this [`Entry::format`] and name.
    pub fn entry(&self, format: &str, name: &str) -> Option<&Entry> {
        self.instructions.iter().find(|entry| entry.format == format && entry.name == name)
    }
}

/// The kinds of file that a manual comes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceKind {
    /// AMD's own PDF.
    Pdf,
    /// An automated conversion of the PDF.
    Markdown,
}

/// A place in the file that was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Position {
    /// A page of a PDF, counted from 1 as a viewer does (not the number printed in the footer).
    Page(u32),
    /// A line of a Markdown file, counted from 1.
    Line(u32),
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Position::Page(page) => write!(f, "page {page}"),
            Position::Line(line) => write!(f, "line {line}"),
        }
    }
}

/// The fields of one microcode format, or of an extension word such as DPP16 or SDWA.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FormatTable {
    /// The name in the table's caption, in capitals: `SOP2`, `VOP3SD`, `VOP3P-MAI`, `DPP8`.
    pub name: String,
    /// Where the table starts.
    pub position: Position,
    /// The rows, in the manual's order, with `ENCODING` and any reserved fields.
    pub fields: Vec<Field>,
    /// The fixed value of the `ENCODING` field. Extension words have none.
    pub encoding: Option<u32>,
}

impl FormatTable {
    /// The first field with this name.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }
}

/// One row of a field table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// The name, as printed.
    pub name: String,
    /// The field's bits. Nearly all have one range; a split field has several, in the printed order.
    pub bits: Vec<BitRange>,
    /// The row's prose.
    pub description: String,
    /// Whether the conversion lost the row, so that it comes from the list of restorations.
    pub restored: bool,
}

/// The bits `high` down to `low` of an instruction, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BitRange {
    /// The number before the colon.
    pub high: u32,
    /// The number after the colon.
    pub low: u32,
}

/// One row of the table of source operands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OperandCode {
    /// The values of the operand field.
    pub codes: RangeInclusive<u32>,
    /// What the manual calls them.
    pub name: String,
}

/// One row of an opcode table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpcodeRow {
    /// The name in the table's caption, in capitals. The two halves of a dual issue are `VOPDX` and `VOPDY`.
    pub format: String,
    /// The value of the opcode field.
    pub opcode: u32,
    /// The mnemonic, in capitals.
    pub name: String,
    /// Whether the conversion lost the row, so that it comes from the list of restorations.
    pub restored: bool,
}

/// One instruction's entry in the instructions chapter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The format that the entry's section describes, named as its opcode table is. Sections that cover two formats
    /// (VOP3 with VOP3SD, VOP3A with VOP3B) go by `VOP3`; the opcode tables tell the two apart.
    pub format: String,
    /// The number of that section: `16.12`.
    pub section: String,
    /// The mnemonic, in capitals.
    pub name: String,
    /// The number in the entry's heading.
    pub opcode: u32,
    /// Where the heading is.
    pub position: Position,
    /// The paragraphs of prose before the Notes.
    pub description: Vec<String>,
    /// The pseudocode with its indentation and comments, wrapped lines joined. Empty if the entry has only prose, or
    /// if `block_origin` says that it is elsewhere or lost.
    pub pseudocode: Vec<CodeLine>,
    /// The paragraphs under the heading "Notes".
    pub notes: Vec<String>,
    /// The worked examples, one a line: `NAME(x) => y`, perhaps with a comment.
    pub examples: Vec<CodeLine>,
    /// Other text in the code font, one block each: assembly samples, tables of values, code within the Notes.
    pub listings: Vec<Vec<CodeLine>>,
    /// Where the name and number come from.
    pub heading_origin: HeadingOrigin,
    /// Where the pseudocode comes from.
    pub block_origin: BlockOrigin,
    /// Where the notes come from.
    pub notes_origin: NotesOrigin,
}

impl Entry {
    /// The lines of the pseudocode, joined by newlines.
    pub fn pseudocode_text(&self) -> String {
        self.pseudocode.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n")
    }
}

/// One line in the code font.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeLine {
    /// The text, with plain spaces and none at the end.
    pub text: String,
    /// Where it is printed.
    pub position: Position,
}

/// Where an entry's name and number come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeadingOrigin {
    /// The file has the heading.
    Printed,
    /// The conversion lost the heading, and the reader put it back.
    Restored,
}

/// Where an entry's notes come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotesOrigin {
    /// They stand under the entry's heading, or there is no trace of any.
    Printed,
    /// The conversion lost some or all of them. The rest are those of the same operation in another format.
    Twin,
    /// The conversion has the heading "Notes" with nothing under it. (So do a few entries of the PDFs.)
    Lost,
}

/// Where an entry's pseudocode comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BlockOrigin {
    /// It stands under the entry's heading, or the entry has none in the manual either.
    Printed,
    /// The entry is a row of a table, whose text has untyped statements among its prose. That text is its description.
    Untyped,
    /// The conversion misplaced or garbled it, and the reader mended it from the same file.
    Mended,
    /// The conversion lost it. The lines are those of the same operation in another format of this manual.
    Twin {
        /// The twin's [`Entry::format`].
        format: String,
        /// The twin's name.
        name: String,
    },
    /// The conversion lost it, and an instruction of another manual means the same. The entry has no lines: the caller
    /// takes the meaning from that architecture's snapshot.
    Sibling {
        /// The other manual's architecture. It is this manual's own if that architecture's snapshot is made from the PDF.
        arch: Arch,
        /// The [`Entry::format`] there.
        format: String,
        /// The name there.
        name: String,
    },
    /// The conversion lost it and nothing replaces it. The entry has no lines, and needs a definition of our own.
    Lost,
}
