//! From a manual's tables to an instruction set.
//!
//! ```text
//! Manual ── errata ──► field tables ── layouts.txt ──► layouts ─┐
//!                 └──► opcode rows ─── *.rules ──────► opcodes ─┴─► Isa
//! ```
//!
//! The manuals give fields, names and numbers. They do not list each opcode's operands, so those come from rules on
//! mnemonics. All of that is data, in `data/tables`.

mod codes;
mod data;
mod errata;
mod layouts;
mod operands;
mod rules;

use regex::Regex;
use waveproof_semantics::isa::{Format, Isa, IsaError, Opcode, Trait};

use crate::manual::{Entry, Manual, Position};
use data::Table;

pub use errata::{TableErratum, errata};
pub use waveproof_semantics::isa::text::render;

/// Why a manual's tables give no instruction set.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TableError {
    /// A line of our data is malformed, or does not fit this manual.
    #[error("{file}:{line}: {problem}")]
    Data {
        /// The file in `data/tables`.
        file: &'static str,
        /// The line in it.
        line: usize,
        /// What is wrong.
        problem: String,
    },
    /// The manual has things that our data does not account for.
    #[error("the manual's tables need an erratum or a rule:\n  {}", .0.join("\n  "))]
    Unaccounted(Vec<String>),
    /// The tables contradict each other.
    #[error(transparent)]
    Inconsistent(#[from] IsaError),
}

/// The instruction set that a manual describes. Opcodes have no bodies yet; see [`Isa::set_body`].
pub fn build(manual: &Manual) -> Result<Isa, TableError> {
    let tables = errata::corrected(manual)?;
    let recipes = Table::read("layouts.txt", include_str!("../../data/tables/layouts.txt"), manual.arch)?;
    let rules = rules::Rules::read(manual.arch)?;
    let (mut all_layouts, mut opcodes, mut problems) = (Vec::new(), Vec::<Opcode>::new(), Vec::new());
    let mut claimed = vec![false; tables.opcodes.len()];
    for &format in Format::ALL {
        let Some(table) = recipes.get(format, "table").filter(|line| !line.rest.is_empty()) else { continue };
        let layouts = layouts::build(format, table, &recipes, &tables.formats)?;
        let rows = recipes.get(format, "rows").unwrap_or(table);
        let (names, pattern) = rows.rest.split_once('/').unwrap_or((rows.rest, ".*"));
        let (wanted, pattern) = pattern.trim().strip_prefix('!').map_or((true, pattern), |rest| (false, rest));
        let pattern = Regex::new(&format!("^(?:{})$", pattern.trim())).map_err(|error| rows.error(error))?;
        for (row, claimed) in tables.opcodes.iter().zip(&mut claimed) {
            let name = row.name.to_ascii_lowercase();
            if !names.split_whitespace().any(|name| name == row.format) || pattern.is_match(&name) != wanted {
                continue;
            }
            *claimed = true;
            // Both halves of a dual issue list most of its opcodes.
            if opcodes.iter().rev().take_while(|other| other.format == format).any(|other| other.name == name) {
                continue;
            }
            let mut opcode = Opcode::new(name, format, row.opcode as u16);
            if !rules.apply(&mut opcode, &layouts)? {
                problems.push(format!("no rule gives the operands of {} in {format}", opcode.name));
            }
            match entry(manual, &opcode) {
                Some(Entry { position: Position::Page(page), .. }) => opcode.source = format!("page {page}"),
                Some(entry) => opcode.source = format!("section {}", entry.section),
                None if tables.unlisted.contains(&row.name) => opcode.traits.insert(0, Trait::Undocumented),
                None => problems.push(format!("{} {} {} has no entry", row.format, row.opcode, row.name)),
            }
            opcodes.push(opcode);
        }
        all_layouts.extend(layouts);
    }
    let strays = tables.opcodes.iter().zip(claimed).filter(|(_, claimed)| !claimed);
    problems.extend(strays.map(|(row, _)| format!("{} {} is in no format", row.format, row.name)));
    for entry in manual.instructions.iter().filter(|entry| !tables.dropped.contains(&entry.name)) {
        let listed = |opcode: &Opcode| describes(entry, opcode) && u32::from(opcode.number) == entry.opcode;
        if !opcodes.iter().any(listed) && !tables.renumbered.contains(&entry.name) {
            problems.push(format!("{} {} {} is in no opcode table", entry.format, entry.opcode, entry.name));
        }
    }
    if !problems.is_empty() {
        return Err(TableError::Unaccounted(problems));
    }
    Ok(Isa::new(manual.arch, codes::build(manual)?, all_layouts, opcodes)?)
}

/// The manual's entry for an opcode. Where only its twin in another format has one, that is the one.
pub fn entry<'a>(manual: &'a Manual, opcode: &Opcode) -> Option<&'a Entry> {
    let mut named = manual.instructions.iter().filter(|entry| entry.name.eq_ignore_ascii_case(&opcode.name));
    named.clone().find(|entry| describes(entry, opcode)).or_else(|| named.next())
}

fn describes(entry: &Entry, opcode: &Opcode) -> bool {
    // Only the vector ALU has one name in two formats.
    let short = matches!(entry.format.as_str(), "VOP1" | "VOP2" | "VOPC" | "VINTRP");
    short == opcode.format.is_short_vector() && entry.name.eq_ignore_ascii_case(&opcode.name)
}
