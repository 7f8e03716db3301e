//! Splits the instructions chapter into entries, and sorts each entry's blocks.

use super::code::{self, Kind};
use super::{Block, Content, is_mnemonic, pattern};
use crate::ReadError;
use crate::manual::{BlockOrigin, CodeLine, Entry, FormatTable, HeadingOrigin, NotesOrigin, OpcodeRow};

/// The chapter's title.
pub(crate) const CHAPTER: &str = "Instructions";

/// The heading within an entry that ends its pseudocode.
pub(crate) const NOTES: &str = "Notes";

/// Every entry, in the chapter's order.
pub(super) fn entries(chapter: &[Block], formats: &[FormatTable], rows: &[OpcodeRow]) -> Result<Vec<Entry>, ReadError> {
    let mut known: Vec<&str> = formats.iter().map(|table| table.name.as_str()).collect();
    known.extend(rows.iter().map(|row| row.format.as_str()));
    known.dedup();

    let has_headings = chapter.iter().any(|block| matches!(block.content, Content::Instruction { .. }));
    let mut entries: Vec<Entry> = Vec::new();
    let mut section = ("", "");
    let blank = |(number, title): (&str, &str), name: &str, opcode, position| {
        let format = format_of(title, &known);
        Ok(Entry {
            format: format.ok_or_else(|| ReadError::Missing(format!("the table for the section \"{title}\"")))?,
            section: number.to_owned(),
            name: name.to_owned(),
            opcode,
            position,
            description: Vec::new(),
            pseudocode: Vec::new(),
            notes: Vec::new(),
            examples: Vec::new(),
            listings: Vec::new(),
            heading_origin: HeadingOrigin::Printed,
            block_origin: if has_headings { BlockOrigin::Printed } else { BlockOrigin::Untyped },
            notes_origin: NotesOrigin::Printed,
        })
    };
    // The older manuals have a row for each instruction, and the later ones a heading.
    for blocks in chapter.chunk_by(|_, next| has_headings && !is_heading(next)) {
        let Block { content, position } = &blocks[0];
        match content {
            Content::Section { number, title } => section = (number, title),
            Content::Instruction { name, opcode } => {
                let mut entry = blank(section, name, *opcode, *position)?;
                fill(&mut entry, &blocks[1..]);
                entries.push(entry);
            }
            Content::Row(cells) if !has_headings => {
                let [number, name, text] = &cells[..] else { continue };
                // A long name wraps within its cell, and a long text onto the next page.
                let name = name.replace(' ', "");
                match (number.parse(), entries.last_mut().and_then(|last| last.description.last_mut())) {
                    (Ok(opcode), _) if is_mnemonic(&name) => {
                        entries.push(Entry {
                            description: vec![text.clone()],
                            ..blank(section, &name, opcode, *position)?
                        });
                    }
                    (_, Some(start)) if number.is_empty() && name.is_empty() => *start = format!("{start} {text}"),
                    _ => {}
                }
            }
            _ => {}
        }
    }
    if entries.is_empty() {
        return Err(ReadError::Missing("every instruction entry".into()));
    }
    Ok(entries)
}

/// Whether the block ends the entry before it.
pub(crate) fn is_heading(block: &Block) -> bool {
    matches!(block.content, Content::Section { .. } | Content::Instruction { .. })
}

/// The format that a section with this title describes.
fn format_of(title: &str, known: &[&str]) -> Option<String> {
    let title = title.to_uppercase();
    let mut words = title.split([' ', '-']);
    let candidates = match (words.next()?, words.next()) {
        ("VOP3" | "VOP3A", _) => return Some("VOP3".into()),
        (dual @ ("VOPD" | "VOPD3"), Some(half @ ("X" | "Y"))) => vec![format!("{dual}{half}")],
        ("VINTERP", _) => vec!["VINTERP".into(), "VINTRP".into()],
        ("LDS" | "VDS", _) => vec!["DS".into(), "VDS".into()],
        ("PARAMETER", _) => vec!["LDSDIR".into(), "VDSDIR".into()],
        (word, _) => vec![word.to_owned()],
    };
    candidates.into_iter().find(|name| known.contains(&name.as_str()))
}

/// Sorts the blocks under an entry's heading into its fields.
fn fill(entry: &mut Entry, body: &[Block]) {
    let mut in_notes = false;
    let mut lead_in = String::new();
    for blocks in body.chunk_by(|a, b| matches!((&a.content, &b.content), (Content::Code(_), Content::Code(_)))) {
        let text = match &blocks[0].content {
            Content::Paragraph(text) if text.contains('⇒') && code::is_example(&text.replace('⇒', "=>")) => {
                let examples = code::run_in_examples(text).into_iter();
                entry.examples.extend(examples.map(|text| CodeLine { text, position: blocks[0].position }));
                continue;
            }
            Content::Paragraph(text) => text.clone(),
            Content::Row(cells) => cells.join(" | "),
            _ => {
                let introduces_sample = pattern!(r"(?i)\b(examples?|usages?)\b[^.]*:$").is_match(&lead_in);
                add_code(entry, blocks, !in_notes && !introduces_sample);
                continue;
            }
        };
        if text == NOTES {
            in_notes = true;
        } else if !pattern!(r"^((\w+ )?[Ee]xamples?:|Expression)$").is_match(&text) {
            add_paragraph(if in_notes { &mut entry.notes } else { &mut entry.description }, &text);
        }
        lead_in = text;
    }
}

/// Adds a paragraph, or the rest of the last one if a page break cut it in mid-sentence.
fn add_paragraph(paragraphs: &mut Vec<String>, text: &str) {
    match paragraphs.last_mut() {
        Some(last) if !last.ends_with(['.', ':']) && pattern!("^[a-z]+[ .,]").is_match(text) => {
            *last = format!("{last} {text}");
        }
        _ => paragraphs.push(text.to_owned()),
    }
}

/// Adds a run of code blocks with no prose between them.
fn add_code(entry: &mut Entry, blocks: &[Block], may_be_pseudocode: bool) {
    let mut continues = false;
    for block in blocks {
        let Content::Code(lines) = &block.content else { continue };
        let (examples, lines): (Vec<_>, Vec<_>) =
            code::unwrap(lines).into_iter().partition(|line| code::is_example(&line.text));
        entry.examples.extend(examples);
        let lines = code::trim(lines);
        continues = match code::kind(&lines) {
            Kind::Statements => may_be_pseudocode,
            Kind::Unclear => continues,
            Kind::Listing => false,
        };
        if continues {
            entry.pseudocode.extend(lines);
        } else if !lines.is_empty() {
            entry.listings.push(lines);
        }
    }
}
