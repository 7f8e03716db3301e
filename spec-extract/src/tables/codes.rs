//! The source codes, under LLVM's names and checked against the manual's table.

use waveproof_semantics::isa::{CodeKind, Codes};

use super::TableError;
use super::data::Table;
use crate::manual::Manual;

pub(super) fn build(manual: &Manual) -> Result<Vec<Codes>, TableError> {
    let mut codes = Vec::new();
    for line in &Table::read("codes.txt", include_str!("../../data/tables/codes.txt"), manual.arch)?.0 {
        let (first, last) = line.key.split_once("..").unwrap_or((line.key, line.key));
        let (first, last) = (line.number(first)?, line.number(last)?);
        let mut words = line.words();
        let kind = words.next().and_then(CodeKind::from_name).ok_or_else(|| line.error("the kind is missing"))?;
        let name = words.next().unwrap_or_default().to_owned();
        let defined = |code| {
            let mut rows = manual.operand_codes.iter();
            rows.any(|row| row.codes.contains(&code) && !row.name.to_ascii_lowercase().contains("reserved"))
        };
        if words.next() != Some("llvm")
            && !manual.operand_codes.is_empty()
            && let Some(code) = (first..=last).find(|&code| !defined(code))
        {
            return Err(line.error(format!("the manual does not define source code {code}")));
        }
        codes.push(Codes { first: first as u8, last: last as u8, kind, name });
    }
    codes.sort_by_key(|run| run.first);
    Ok(codes)
}
