//! Puts right the blocks of the instructions chapter that a conversion took for another kind.

use std::collections::HashSet;

use crate::document::code::{self, Kind};
use crate::document::instructions::{NOTES, is_heading};
use crate::document::{Block, Content, pattern, squeeze};
use crate::manual::{BlockOrigin, CodeLine, Entry, HeadingOrigin, NotesOrigin, Position};

/// What mending found, by the position of each entry's heading.
#[derive(Default)]
pub(super) struct Findings {
    pub(super) restored_headings: HashSet<Position>,
    mended_blocks: HashSet<Position>,
    damaged_blocks: HashSet<Position>,
    empty_notes: HashSet<Position>,
}

impl Findings {
    /// Marks the entries, and takes a damaged block away so that it cannot pass as whole.
    pub(super) fn mark(&self, entries: &mut [Entry]) {
        for entry in entries {
            if self.restored_headings.contains(&entry.position) {
                entry.heading_origin = HeadingOrigin::Restored;
            }
            if self.empty_notes.contains(&entry.position) {
                entry.notes_origin = NotesOrigin::Lost;
            }
            if self.damaged_blocks.contains(&entry.position) {
                entry.pseudocode.clear();
                entry.block_origin = BlockOrigin::Lost;
            } else if self.mended_blocks.contains(&entry.position) {
                entry.block_origin = BlockOrigin::Mended;
            }
        }
    }
}

/// Mends the chapter's blocks.
pub(super) fn chapter(blocks: &[Block], findings: &mut Findings) -> Vec<Block> {
    let sections = blocks.chunk_by(|_, next| !matches!(next.content, Content::Section { .. }));
    sections.flat_map(|blocks| section(blocks.to_vec(), findings)).collect()
}

fn section(mut blocks: Vec<Block>, findings: &mut Findings) -> Vec<Block> {
    let printed: HashSet<(String, u32)> = blocks.iter().filter_map(|block| heading_of(&block.content)).collect();
    let mut repeats = HashSet::new();
    for block in &mut blocks {
        let Some(heading) = disguised_heading(&block.content) else { continue };
        // The converter sometimes reads a page twice, once without its markup.
        let is_repeat = heading_of(&heading).is_some_and(|heading| printed.contains(&heading));
        if is_repeat { &mut repeats } else { &mut findings.restored_headings }.insert(block.position);
        block.content = heading;
    }

    let mut mended = Vec::with_capacity(blocks.len());
    for part in blocks.chunk_by(|_, next| !is_heading(next)) {
        match part[0].content {
            Content::Instruction { .. } if repeats.contains(&part[0].position) => {}
            Content::Instruction { .. } => mended.extend(entry(part.to_vec(), findings)),
            _ => mended.extend_from_slice(part),
        }
    }
    mended
}

fn heading_of(content: &Content) -> Option<(String, u32)> {
    match content {
        Content::Instruction { name, opcode } => Some((name.clone(), *opcode)),
        _ => None,
    }
}

/// An entry's heading that became prose or code.
fn disguised_heading(content: &Content) -> Option<Content> {
    match content {
        Content::Paragraph(text) => Content::instruction(text),
        Content::Code(lines) if lines.len() == 1 => Content::instruction(&squeeze(&lines[0].text)),
        _ => None,
    }
}

/// Mends one entry, whose heading is the first block.
fn entry(mut blocks: Vec<Block>, findings: &mut Findings) -> Vec<Block> {
    let heading = blocks[0].position;
    let sentence = pattern!(r"^ *([A-Z][a-z]+|[0-9]+) [a-z0-9]+ ");
    // Statements that became a paragraph have lost their line ends, and the converter drops some words of them too.
    let statements = pattern!(r"^(if|elsif|for) .* (then|do)\b.* = |^//|^end(if|for)\b|^[^ ]+ [-+]?= .*;$");
    let mut in_notes = false;
    for Block { content, position } in &mut blocks[1..] {
        let as_code = |text: &str| Content::Code(vec![CodeLine { text: text.to_owned(), position: *position }]);
        match content {
            Content::Code(lines) if lines.first().is_some_and(|line| sentence.is_match(&line.text)) => {
                let lines: Vec<&str> = lines.iter().map(|line| line.text.as_str()).collect();
                *content = Content::Paragraph(squeeze(&lines.join(" ")));
            }
            Content::Paragraph(text) if text == NOTES => in_notes = true,
            Content::Paragraph(text) if code::is_assembly(text) && !text.ends_with('.') => *content = as_code(text),
            Content::Paragraph(text) if !in_notes && text == ";" => {
                *content = as_code(text);
                findings.mended_blocks.insert(heading);
            }
            Content::Paragraph(text) if !in_notes && statements.is_match(text) => {
                findings.damaged_blocks.insert(heading);
            }
            _ => {}
        }
    }
    if blocks.last().is_some_and(|block| matches!(&block.content, Content::Paragraph(text) if text == NOTES)) {
        findings.empty_notes.insert(heading);
    }
    if let Some(start) = start_of_notes(&blocks).filter(|_| !in_notes) {
        blocks.insert(start, Block { content: Content::Paragraph(NOTES.into()), position: blocks[start].position });
    }
    blocks
}

/// Where the notes start in an entry without their heading. Prose after the pseudocode is notes, unless the block is
/// itself a part of the description, which then leads up to it with a colon.
fn start_of_notes(blocks: &[Block]) -> Option<usize> {
    let is_prose = |block: &Block| matches!(block.content, Content::Paragraph(_));
    let last =
        blocks.iter().rposition(|block| matches!(&block.content, Content::Code(lines) if is_pseudocode(lines)))?;
    let lead_in = blocks[..last].iter().rfind(|block| is_prose(block));
    if lead_in.is_some_and(|block| matches!(&block.content, Content::Paragraph(text) if text.ends_with(':'))) {
        return None;
    }
    Some(last + blocks[last..].iter().position(is_prose)?)
}

fn is_pseudocode(lines: &[CodeLine]) -> bool {
    code::kind(lines) == Kind::Statements && !lines.iter().any(|line| code::is_example(&line.text))
}
