//! Corrections to the manuals' field and opcode tables.
//!
//! An erratum starts with its `evidence`, which the changes after it rest on. Each change names what it expects to
//! find, so a manual that has been mended makes it fail.
//!
//! | Change | Meaning |
//! |---|---|
//! | `move TABLE FIELD OLD NEW` | A field lies in other bits |
//! | `field TABLE FIELD BITS` | A field is missing |
//! | `nofield TABLE FIELD BITS` | A row is no field |
//! | `encoding TABLE OLD NEW` | The format's fixed bits have another value |
//! | `row TABLE NUMBER NAME` | An instruction has an entry but is missing from the opcode table |
//! | `unlisted TABLE NUMBER NAME...` | Instructions, numbered on from there, have no entry; their rows are added if missing |
//! | `twins TABLE SHORT BASE only PATTERN` | A short format's opcodes are in the table too, from `BASE` on; also with `except` |
//! | `renumber TABLE NAME OLD NEW` | An instruction has another number |
//! | `rebase TABLE SHORT OLD NEW` | The twins of a short format's opcodes start at another number |
//! | `drop NAME` | An instruction does not exist |

use regex::Regex;
use waveproof_semantics::Arch;

use super::TableError;
use super::data::{Line, Table};
use crate::manual::{BitRange, Field, FormatTable, Manual, OpcodeRow};

/// Changes to a manual's tables that rest on one piece of evidence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableErratum {
    /// Why we believe that the manual is wrong.
    pub evidence: String,
    /// The changes, as `errata.txt` has them.
    pub changes: Vec<String>,
}

fn lines(arch: Arch) -> Result<Vec<Line>, TableError> {
    Ok(Table::read("errata.txt", include_str!("../../data/tables/errata.txt"), arch)?.0)
}

/// The corrections to an architecture's tables, for documentation.
pub fn errata(arch: Arch) -> Result<Vec<TableErratum>, TableError> {
    let mut errata: Vec<TableErratum> = Vec::new();
    for line in lines(arch)? {
        match (line.key, errata.last_mut()) {
            ("evidence", _) => errata.push(TableErratum { evidence: line.rest.into(), changes: Vec::new() }),
            (_, Some(erratum)) => erratum.changes.push(format!("{} {}", line.key, line.rest)),
            (_, None) => return Err(line.error("a change needs evidence")),
        }
    }
    Ok(errata)
}

/// A manual's tables with the errata applied.
pub(super) struct Tables {
    pub(super) formats: Vec<FormatTable>,
    pub(super) opcodes: Vec<OpcodeRow>,
    /// Opcodes that are known to have no entry.
    pub(super) unlisted: Vec<String>,
    /// Entries that are known to describe nothing.
    pub(super) dropped: Vec<String>,
    /// Entries whose number may be wrong.
    pub(super) renumbered: Vec<String>,
}

pub(super) fn corrected(manual: &Manual) -> Result<Tables, TableError> {
    let (formats, opcodes) = (manual.formats.clone(), manual.opcodes.clone());
    let mut tables = Tables { formats, opcodes, unlisted: Vec::new(), dropped: Vec::new(), renumbered: Vec::new() };
    for line in lines(manual.arch)?.iter().filter(|line| line.key != "evidence") {
        if !tables.apply(line, manual)? {
            return Err(line.error(format!("`{} {}` matches nothing in this manual", line.key, line.rest)));
        }
    }
    Ok(tables)
}

fn bits(line: &Line, word: &str) -> Result<Vec<BitRange>, TableError> {
    let (high, low) = word.split_once(':').unwrap_or((word, word));
    Ok(vec![BitRange { high: line.number(high)?, low: line.number(low)? }])
}

impl Tables {
    /// False if the table has the row already.
    fn add_row(&mut self, format: &str, opcode: u32, name: &str) -> bool {
        let missing = !self.opcodes.iter().any(|row| row.format == format && row.name == name);
        self.opcodes.extend(missing.then(|| OpcodeRow {
            format: format.into(),
            opcode,
            name: name.into(),
            restored: false,
        }));
        missing
    }

    /// Makes one change. False if the manual is not as the change expects.
    fn apply(&mut self, line: &Line, manual: &Manual) -> Result<bool, TableError> {
        let words: Vec<&str> = line.words().collect();
        let table = self.formats.iter_mut().find(|table| Some(&table.name.as_str()) == words.first());
        let has_entry = |name: &str| manual.instructions.iter().any(|entry| entry.name == name);
        Ok(match (line.key, &words[..], table) {
            ("move", &[_, name, old, new], Some(table)) => {
                let (old, new) = (bits(line, old)?, bits(line, new)?);
                let field = table.fields.iter_mut().find(|field| field.name == name && field.bits == old);
                field.map(|field| field.bits = new).is_some()
            }
            ("field", &[_, name, range], Some(table)) => {
                let missing = table.field(name).is_none();
                let bits = bits(line, range)?;
                table.fields.push(Field { name: name.into(), bits, description: String::new(), restored: false });
                missing
            }
            ("nofield", &[_, name, range], Some(table)) => {
                let range = bits(line, range)?;
                let index = table.fields.iter().position(|field| field.name == name && field.bits == range);
                index.map(|index| table.fields.remove(index)).is_some()
            }
            ("encoding", &[_, old, new], Some(table)) => {
                table.encoding.replace(line.number(new)?) == Some(line.number(old)?)
            }
            ("move" | "field" | "nofield" | "encoding", _, None) => false,
            ("row" | "unlisted", &[format, number, ref names @ ..], _) => {
                let mut as_expected = !names.is_empty();
                for (opcode, &name) in (line.number(number)?..).zip(names) {
                    let missing = self.add_row(format, opcode, name);
                    self.unlisted.extend((line.key == "unlisted").then(|| name.into()));
                    as_expected &= if line.key == "row" { missing && has_entry(name) } else { !has_entry(name) };
                }
                as_expected
            }
            ("twins", &[format, short, base, choice @ ("only" | "except"), pattern], _) => {
                let pattern = Regex::new(&format!("^(?:{pattern})$")).map_err(|error| line.error(error))?;
                let (base, mut rows) = (line.number(base)?, self.opcodes.clone());
                rows.retain(|row| row.format == short && pattern.is_match(&row.name) == (choice == "only"));
                !rows.is_empty() && rows.iter().all(|row| self.add_row(format, row.opcode + base, &row.name))
            }
            ("renumber", &[format, name, old, new], _) => {
                let (old, new) = (line.number(old)?, line.number(new)?);
                self.renumbered.push(name.into());
                let mut rows = self.opcodes.iter_mut().filter(|row| row.format == format && row.name == name);
                let in_entry = manual.instructions.iter().any(|entry| entry.name == name && entry.opcode == old);
                rows.next().is_some_and(|row| std::mem::replace(&mut row.opcode, new) == old || in_entry)
            }
            ("rebase", &[format, short, old, new], _) => {
                let (old, new, before) = (line.number(old)?, line.number(new)?, self.renumbered.len());
                for twin in manual.opcodes.iter().filter(|row| row.format == short) {
                    let moved = |row: &&mut OpcodeRow| row.format == format && row.name == twin.name;
                    for row in self.opcodes.iter_mut().filter(moved).filter(|row| row.opcode == twin.opcode + old) {
                        row.opcode = twin.opcode + new;
                        self.renumbered.push(row.name.clone());
                    }
                }
                self.renumbered.len() > before
            }
            ("drop", &[name], _) => {
                let before = self.opcodes.len();
                self.opcodes.retain(|row| row.name != name);
                self.dropped.push(name.into());
                self.opcodes.len() < before || has_entry(name)
            }
            _ => return Err(line.error("this is no change that an erratum can make")),
        })
    }
}
