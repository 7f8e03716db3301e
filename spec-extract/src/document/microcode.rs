//! Reads the field tables and the opcode tables of the microcode chapter.
//!
//! A row is known by its shape and not by its table's header, so a table may break across pages anywhere. A table goes
//! by the name in its caption, or by its section's title where a conversion lost the caption.

use super::{Block, Content, is_mnemonic, pattern};
use crate::ReadError;
use crate::manual::{BitRange, Field, FormatTable, OpcodeRow, Position};

/// The table that the rows being read belong to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Fields,
    Opcodes,
    Other,
}

/// Every field table and every row of an opcode table.
pub(super) fn tables(chapter: &[Block]) -> Result<(Vec<FormatTable>, Vec<OpcodeRow>), ReadError> {
    let mut formats: Vec<FormatTable> = Vec::new();
    let mut opcodes = Vec::new();
    let (mut section, mut name, mut kind) = (String::new(), String::new(), Kind::Other);
    for &Block { ref content, position } in chapter {
        match content {
            Content::Section { title, .. } => (section, kind) = (title.to_uppercase(), Kind::Other),
            Content::Paragraph(text) => {
                if let Some(captioned) = caption(text) {
                    (name, kind) = captioned;
                } else if text.strip_prefix(&section).is_some_and(|rest| pattern!("^-[A-Z]+$").is_match(rest)) {
                    // The heading of a related format may have no number.
                    (section, kind) = (text.clone(), Kind::Other);
                }
            }
            Content::Row(cells) => match (header(cells), kind) {
                (Some(headed), _) if headed != kind => (name, kind) = (section.clone(), headed),
                (Some(_), _) | (None, Kind::Other) => {}
                (None, Kind::Opcodes) => opcodes.extend(opcode_rows(&name, cells, position)?),
                (None, Kind::Fields) => {
                    if formats.last().is_none_or(|last| last.name != name) {
                        formats.push(FormatTable { name: name.clone(), position, fields: Vec::new(), encoding: None });
                    }
                    if let Some(table) = formats.last_mut() {
                        add_field(table, cells, position)?;
                    }
                }
            },
            Content::Instruction { .. } | Content::Code(_) => {}
        }
    }
    // The tables are printed in two columns that start afresh on each page.
    for table in opcodes.chunk_by_mut(|a, b| a.format == b.format) {
        table.sort_by_key(|row| row.opcode);
    }
    // A conversion may have read a page twice.
    opcodes.dedup();
    let formats = formats.into_iter().map(|table| with_encodings(table, &opcodes)).collect::<Result<Vec<_>, _>>()?;
    Ok((formats.concat(), opcodes))
}

/// The name and the kind of the table that this caption announces.
fn caption(text: &str) -> Option<(String, Kind)> {
    let title = &pattern!(r"^Table [0-9]+\. (.+)$").captures(text)?[1];
    Some(if let Some(name) = title.strip_suffix(" Fields") {
        (name.to_uppercase(), Kind::Fields)
    } else if let Some(found) = pattern!(r"^(\S+) (?:([XY])-)?Opcodes$").captures(title) {
        (found[1].to_uppercase() + found.get(2).map_or("", |half| half.as_str()), Kind::Opcodes)
    } else {
        (String::new(), Kind::Other)
    })
}

/// The kind of table that this row is the header of.
fn header(cells: &[String]) -> Option<Kind> {
    match cells.first()?.as_str() {
        "Field Name" => Some(Kind::Fields),
        "Opcode #" => Some(Kind::Opcodes),
        first if first.starts_with("DPP_Cntl") => Some(Kind::Other),
        _ => None,
    }
}

fn opcode_rows(format: &str, cells: &[String], position: Position) -> Result<Vec<OpcodeRow>, ReadError> {
    let mut rows = Vec::new();
    // An empty column parts the two halves of the table, and the right half may be a row shorter.
    let cells: Vec<&str> = cells.iter().map(String::as_str).filter(|cell| !cell.is_empty()).collect();
    for pair in cells.chunks(2) {
        // A long name wraps within its cell.
        let name = pair.get(1).map(|name| name.replace(' ', "")).unwrap_or_default();
        match pair[0].parse() {
            Ok(_) if name.eq_ignore_ascii_case("reserved") => {}
            Ok(opcode) if is_mnemonic(&name) => {
                rows.push(OpcodeRow { format: format.to_owned(), opcode, name, restored: false });
            }
            _ => {
                let problem = format!("`{}` in the {format} opcode table is no number and name", pair.join(" "));
                return Err(ReadError::Malformed { position, problem });
            }
        }
    }
    Ok(rows)
}

fn add_field(table: &mut FormatTable, cells: &[String], position: Position) -> Result<(), ReadError> {
    match (cells, table.fields.last_mut()) {
        // The rest of a row that a page break cut.
        ([name, _, description], Some(last)) if name.is_empty() => {
            last.description = format!("{} {description}", last.description);
        }
        ([name, bits, description], _) if !split_bits(bits).0.is_empty() => {
            let (name, bits) = (name.replace(' ', ""), split_bits(bits).0);
            table.fields.push(Field { name, bits, description: description.clone(), restored: false });
        }
        _ => {
            let start = cells.first().map_or("", String::as_str);
            let problem = format!("the row `{start}` of the {} field table has no name, bits and text", table.name);
            return Err(ReadError::Malformed { position, problem });
        }
    }
    Ok(())
}

/// Splits a cell of the "Bits" column into the bit ranges and the list of values that may follow them.
pub(super) fn split_bits(cell: &str) -> (Vec<BitRange>, &str) {
    let range = pattern!(r"^[ ,]*(?:\[([0-9]{1,3})(?: ?: ?([0-9]{1,3}))? ?\]|([0-9]{1,3}):([0-9]{1,3}))");
    let (mut ranges, mut rest) = (Vec::new(), cell);
    while let Some(found) = range.captures(rest) {
        let mut numbers = found.iter().skip(1).flatten().filter_map(|number| number.as_str().parse().ok());
        let Some(high) = numbers.next() else { break };
        ranges.push(BitRange { high, low: numbers.next().unwrap_or(high) });
        rest = &rest[found[0].len()..];
    }
    (ranges, rest)
}

/// Fills in the fixed value. A table that gives one for each of several formats becomes a table for each.
fn with_encodings(table: FormatTable, opcodes: &[OpcodeRow]) -> Result<Vec<FormatTable>, ReadError> {
    let Some(field) = table.field("ENCODING") else { return Ok(vec![table]) };
    let mut tables = Vec::new();
    for found in pattern!(r"(?:(\w+) ?= ?)?(?:['’]b|: |^)([01][01_]*)\b").captures_iter(&field.description) {
        let name = found.get(1).map_or(table.name.clone(), |label| {
            let label = label.as_str().to_uppercase();
            opcodes.iter().find(|row| row.format.ends_with(&label)).map_or(label, |row| row.format.clone())
        });
        let encoding = u32::from_str_radix(&found[2].replace('_', ""), 2).ok();
        tables.push(FormatTable { name, encoding, ..table.clone() });
    }
    if tables.is_empty() || tables.iter().any(|table| table.encoding.is_none()) {
        let problem = format!("the ENCODING field of {} has no binary value", table.name);
        return Err(ReadError::Malformed { position: table.position, problem });
    }
    Ok(tables)
}
