//! The reader for Markdown conversions of the manuals.
//!
//! The conversions are lossy. [`mend`] and [`twins`] recover what the file still holds somewhere, and [`restorations`]
//! lists the rest for each edition.

mod blocks;
mod mend;
mod restorations;
mod twins;

use std::collections::HashMap;

use crate::ReadError;
use crate::document::{self, Title, instructions};
use crate::manual::{Manual, SourceKind};
use restorations::Restorations;

pub(crate) fn read(bytes: &[u8]) -> Result<Manual, ReadError> {
    let source = waveproof_semantics::text::decode(bytes);
    // A file that was cut within a character is still text.
    if source.strip_suffix(char::REPLACEMENT_CHARACTER).unwrap_or(&source).contains(['\0', char::REPLACEMENT_CHARACTER])
    {
        return Err(ReadError::NotText);
    }
    read_with(&source, include_str!("restorations.txt"))
}

fn read_with(source: &str, restorations: &str) -> Result<Manual, ReadError> {
    let mut blocks = blocks::parse(source);
    let title = Title::find(&blocks)?;
    let restorations = Restorations::parse(restorations, &title)?;
    restorations.check_length(source)?;
    if source.lines().filter(|line| line.trim_start().starts_with("```")).count() % 2 == 1 {
        return Err(ReadError::CutShort("a code block is not closed".into()));
    }

    let chapter = document::chapter(&blocks, instructions::CHAPTER)?;
    let mut entries = blocks[chapter.clone()].to_vec();
    let mut findings = mend::Findings::default();
    findings.restored_headings.extend(restorations.insert_headings(&mut entries)?);
    blocks.splice(chapter, mend::chapter(&entries, &mut findings));

    let mut manual = document::assemble(title, &blocks, SourceKind::Markdown)?;
    findings.mark(&mut manual.instructions);
    twins::restore(&mut manual.instructions);
    restorations.apply(&mut manual)?;
    check_entries(&manual)?;
    Ok(manual)
}

/// An opcode without an entry means that a heading is gone, and that its block stands under another's.
fn check_entries(manual: &Manual) -> Result<(), ReadError> {
    // Two formats may share a name and a number, so each entry serves one row only.
    let mut unused: HashMap<(&str, u32), usize> = HashMap::new();
    for entry in &manual.instructions {
        *unused.entry((&entry.name, entry.opcode)).or_default() += 1;
    }
    for row in &manual.opcodes {
        match unused.get_mut(&(row.name.as_str(), row.opcode)) {
            Some(count @ 1..) => *count -= 1,
            _ => return Err(ReadError::Missing(format!("an entry of {} with opcode {}", row.name, row.opcode))),
        }
    }
    Ok(())
}
