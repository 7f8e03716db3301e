//! Applies `restorations.txt`, the list of what each conversion lost beyond recovery. That file explains its lines.

use waveproof_semantics::Arch;

use super::twins;
use crate::ReadError;
use crate::document::{Block, Content, Title};
use crate::manual::{BitRange, BlockOrigin, Field, Manual, OpcodeRow, Position};

/// The restorations for one edition of one manual, each with its line in the list.
pub(super) struct Restorations<'a>(Vec<(&'a str, Restoration<'a>)>);

#[derive(Clone, Copy)]
enum Restoration<'a> {
    Length(usize),
    Heading { name: &'a str, opcode: u32, line: u32 },
    Row { format: &'a str, opcode: u32, name: &'a str },
    Field { format: &'a str, name: &'a str, bits: BitRange },
    Encoding { format: &'a str, bits: BitRange, value: u32 },
    Stray { name: &'a str },
    Damaged { name: &'a str },
    Block { format: &'a str, name: &'a str, source: Source<'a> },
}

/// What stands in for a lost block.
#[derive(Clone, Copy)]
enum Source<'a> {
    Twin { format: &'a str, name: &'a str },
    Sibling { arch: Arch, format: &'a str, name: &'a str },
    Nothing,
}

impl<'a> Restoration<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let range = |bits: &str| {
            let (high, low) = bits.split_once(':')?;
            Some(BitRange { high: high.parse().ok()?, low: low.parse().ok()? })
        };
        Some(match *line.split_whitespace().collect::<Vec<_>>() {
            ["lines", count] => Restoration::Length(count.parse().ok()?),
            ["heading", name, opcode, "at", line] => {
                Restoration::Heading { name, opcode: opcode.parse().ok()?, line: line.parse().ok()? }
            }
            ["row", format, opcode, name] => Restoration::Row { format, opcode: opcode.parse().ok()?, name },
            ["field", format, name, bits] => Restoration::Field { format, name, bits: range(bits)? },
            ["encoding", format, bits, value] => {
                Restoration::Encoding { format, bits: range(bits)?, value: u32::from_str_radix(value, 2).ok()? }
            }
            ["damaged", name] => Restoration::Damaged { name },
            ["stray", name] => Restoration::Stray { name },
            ["block", format, name, ref source @ ..] => {
                let source = match *source {
                    ["twin", format, name] => Source::Twin { format, name },
                    ["sibling", arch, format, name] => Source::Sibling { arch: arch.parse().ok()?, format, name },
                    ["lost"] => Source::Nothing,
                    _ => return None,
                };
                Restoration::Block { format, name, source }
            }
            _ => return None,
        })
    }
}

fn misfit(line: &str, problem: &str) -> ReadError {
    ReadError::Restoration { restoration: crate::document::squeeze(line), problem: problem.to_owned() }
}

impl<'a> Restorations<'a> {
    /// Takes this edition's part of the list. An edition that is not listed has none.
    pub(super) fn parse(list: &'a str, title: &Title) -> Result<Self, ReadError> {
        let header = format!("[{} {}]", title.arch, title.edition);
        (list.lines().map(str::trim).skip_while(|line| *line != header).skip(1))
            .take_while(|line| !line.starts_with('['))
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .map(|line| Ok((line, Restoration::parse(line).ok_or_else(|| misfit(line, "it is of no known form"))?)))
            .collect::<Result<_, _>>()
            .map(Restorations)
    }

    /// Checks that the file is as long as the one that the list was written for.
    pub(super) fn check_length(&self, source: &str) -> Result<(), ReadError> {
        let found = source.lines().count();
        for (_, restoration) in &self.0 {
            match *restoration {
                Restoration::Length(count) if found < count => {
                    return Err(ReadError::CutShort(format!("it has {found} lines, and this edition has {count}")));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Puts the lost headings among the blocks of the instructions chapter, and returns their positions.
    pub(super) fn insert_headings(&self, blocks: &mut Vec<Block>) -> Result<Vec<Position>, ReadError> {
        let mut positions = Vec::new();
        for &(text, restoration) in &self.0 {
            let Restoration::Heading { name, opcode, line } = restoration else { continue };
            let content = Content::Instruction { name: name.to_owned(), opcode };
            let next = blocks.iter().position(|block| block.position == Position::Line(line.saturating_add(1)));
            let next = next.ok_or_else(|| misfit(text, "no block starts after that line"))?;
            // Another section may have the same name and number: a comparison has them in VOPC and in VOP3.
            let in_section = |block: &&Block| !matches!(block.content, Content::Section { .. });
            let (before, after) =
                (blocks[..next].iter().rev().take_while(in_section), blocks[next..].iter().take_while(in_section));
            if before.chain(after).any(|block| block.content == content) {
                return Err(misfit(text, "the file has that heading"));
            }
            blocks.insert(next, Block { content, position: Position::Line(line) });
            positions.push(Position::Line(line));
        }
        Ok(positions)
    }

    /// Restores table rows and blocks.
    pub(super) fn apply(&self, manual: &mut Manual) -> Result<(), ReadError> {
        for &(text, restoration) in &self.0 {
            match restoration {
                Restoration::Length(_) | Restoration::Heading { .. } => Ok(()),
                Restoration::Row { format, opcode, name } => restore_row(manual, format, opcode, name),
                Restoration::Field { format, name, bits } => restore_field(manual, format, name, bits),
                Restoration::Encoding { format, bits, value } => {
                    restore_field(manual, format, "ENCODING", bits).map(|()| {
                        manual
                            .formats
                            .iter_mut()
                            .filter(|it| it.name == format)
                            .for_each(|it| it.encoding = Some(value));
                    })
                }
                Restoration::Stray { name } => {
                    let index = manual.opcodes.iter().position(|row| row.name == name);
                    index.map(|index| _ = manual.opcodes.remove(index)).ok_or("no table has that row")
                }
                Restoration::Damaged { name } => drop_blocks(manual, name),
                Restoration::Block { format, name, source } => restore_block(manual, format, name, source),
            }
            .map_err(|problem| misfit(text, problem))?;
        }
        Ok(())
    }
}

fn restore_row(manual: &mut Manual, format: &str, opcode: u32, name: &str) -> Result<(), &'static str> {
    if manual.opcodes.iter().any(|row| row.format == format && row.opcode == opcode) {
        return Err("the table has that opcode");
    }
    if manual.entry(format, name).is_none_or(|entry| entry.opcode != opcode) {
        return Err("no entry has that name and number");
    }
    manual.opcodes.push(OpcodeRow { format: format.to_owned(), opcode, name: name.to_owned(), restored: true });
    Ok(())
}

fn restore_field(manual: &mut Manual, format: &str, name: &str, bits: BitRange) -> Result<(), &'static str> {
    let table = manual.formats.iter_mut().find(|table| table.name == format).ok_or("there is no such table")?;
    let overlaps = |other: &BitRange| other.low <= bits.high && bits.low <= other.high;
    if table.fields.iter().any(|field| field.name == name || field.bits.iter().any(overlaps)) {
        return Err("the table has a field with that name or those bits");
    }
    table.fields.push(Field { name: name.to_owned(), bits: vec![bits], description: String::new(), restored: true });
    Ok(())
}

fn drop_blocks(manual: &mut Manual, name: &str) -> Result<(), &'static str> {
    let entries = manual.instructions.iter_mut().filter(|entry| entry.name == name && !entry.pseudocode.is_empty());
    let dropped = entries.map(|entry| (entry.pseudocode, entry.block_origin) = (Vec::new(), BlockOrigin::Lost));
    (dropped.count() > 0).then_some(()).ok_or("no entry of that name has a block")
}

fn restore_block(manual: &mut Manual, format: &str, name: &str, source: Source<'_>) -> Result<(), &'static str> {
    let index = manual.instructions.iter().position(|entry| entry.format == format && entry.name == name);
    let index = index.ok_or("there is no such entry")?;
    if !manual.instructions[index].pseudocode.is_empty() {
        return Err("the entry has its block");
    }
    match source {
        Source::Twin { format, name } => {
            let twin = manual.entry(format, name).filter(|twin| !twin.pseudocode.is_empty());
            let twin = twin.ok_or("the twin has no block")?.clone();
            twins::take_block(&mut manual.instructions[index], &twin);
        }
        Source::Sibling { arch, format, name } => {
            let origin = BlockOrigin::Sibling { arch, format: format.to_owned(), name: name.to_owned() };
            manual.instructions[index].block_origin = origin;
        }
        Source::Nothing => manual.instructions[index].block_origin = BlockOrigin::Lost,
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::read_with;
    use super::*;
    use crate::manual::HeadingOrigin;

    const MANUAL: &str = include_str!("../../tests/readers/fixtures/made-up.md");

    fn restore(source: &str, lines: &str) -> Result<Manual, ReadError> {
        read_with(
            source,
            &format!("[cdna3 1-May-2031]\nnonsense\n[rdna4 1-May-2031]\n# Why.\n{lines}\n[cdna4 x]\nmore"),
        )
    }

    #[test]
    fn a_lost_heading_takes_back_its_block() {
        let line = 1 + MANUAL.lines().position(|line| line.contains(r"**S\_KNIT\_B32 1")).unwrap();
        let source = MANUAL.replace(r"#### **S\_KNIT\_B32 1**", "");
        let manual = restore(&source, &format!("heading S_KNIT_B32 1 at {}", line + 1)).unwrap();
        let entry = manual.entry("SOP2", "S_KNIT_B32").unwrap();
        assert_eq!(entry.heading_origin, HeadingOrigin::Restored);
        assert_eq!(entry.pseudocode_text(), "D0.u32 = knit(S0.u32, S1.u32)");
    }

    #[test]
    fn rows_and_fields_come_back_marked() {
        let source = MANUAL.replace("| 1 | S_KNIT_B32 | | |\n", "");
        let manual = restore(&source, "row SOP2 1 S_KNIT_B32\nfield SOP2 YARN 15:8").unwrap();
        let row = OpcodeRow { format: "SOP2".into(), opcode: 1, name: "S_KNIT_B32".into(), restored: true };
        assert!(manual.opcodes.contains(&row));
        let field = manual.format("SOP2").unwrap().field("YARN").unwrap();
        assert_eq!((field.restored, &field.bits[..]), (true, &[BitRange { high: 15, low: 8 }][..]));
    }

    #[test]
    fn a_lost_block_has_one_of_three_sources() {
        let restored = |source: &str| {
            let manual = restore(MANUAL, &format!("block SOP2 S_REST {source}")).unwrap();
            let entry = manual.entry("SOP2", "S_REST").unwrap();
            (entry.block_origin.clone(), entry.pseudocode_text())
        };
        let (format, name) = ("SOP2".to_owned(), "S_KNIT_B32".to_owned());
        let twin = BlockOrigin::Twin { format: format.clone(), name: name.clone() };
        assert_eq!(restored("twin SOP2 S_KNIT_B32"), (twin, "D0.u32 = knit(S0.u32, S1.u32)".into()));
        let sibling = BlockOrigin::Sibling { arch: "rdna3".parse().unwrap(), format, name };
        assert_eq!(restored("sibling rdna3 SOP2 S_KNIT_B32"), (sibling, String::new()));
        assert_eq!(restored("lost"), (BlockOrigin::Lost, String::new()));
    }

    #[test]
    fn a_restoration_that_matches_nothing_is_an_error() {
        let blank = MANUAL.lines().position(|line| line.contains(r"**S\_REST")).unwrap();
        for (line, problem) in [
            (format!("heading S_KNIT_B32 1 at {blank}").as_str(), "the file has that heading"),
            ("heading S_PURL_B32 9 at 3", "no block starts after that line"),
            ("row SOP2 1 S_KNIT_B32", "the table has that opcode"),
            ("row SOP2 9 S_KNIT_B32", "no entry has that name and number"),
            ("field SOP9 YARN 15:8", "there is no such table"),
            ("field SOP2 YARN 8:7", "the table has a field with that name or those bits"),
            ("block SOP2 S_PURL_B32 lost", "there is no such entry"),
            ("block SOP2 S_KNIT_B32 lost", "the entry has its block"),
            ("block SOP2 S_REST twin SOP2 S_REST", "the twin has no block"),
            ("block SOP2 S_REST sibling rdna9 SOP2 S_REST", "it is of no known form"),
        ] {
            assert_eq!(restore(MANUAL, line), Err(misfit(line, problem)));
        }
        let found = MANUAL.lines().count();
        let short = ReadError::CutShort(format!("it has {found} lines, and this edition has 9000"));
        assert_eq!(restore(MANUAL, "lines 9000"), Err(short));
    }
}
