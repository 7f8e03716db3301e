//! Reads the list of source operands from the first nine-bit `SRC0` field of the microcode chapter.
//!
//! The manuals print the codes in one cell and their meanings in the next, a line each. A conversion keeps no line
//! breaks within a cell, so the meanings are told apart by their shapes, and the two counts must agree.

use super::microcode::split_bits;
use super::{Block, Content, pattern};
use crate::ReadError;
use crate::manual::{BitRange, OperandCode};

pub(super) fn find(chapter: &[Block]) -> Result<Vec<OperandCode>, ReadError> {
    let mut rows = chapter.iter().filter_map(|block| match &block.content {
        Content::Row(cells) => <&[String; 3]>::try_from(cells.as_slice()).ok().map(|cells| (cells, block.position)),
        _ => None,
    });
    let ([_, bits, text], position) = rows
        .find(|([name, bits, _], _)| name == "SRC0" && split_bits(bits).0 == [BitRange { high: 8, low: 0 }])
        .ok_or_else(|| ReadError::Missing("the list of source operands".into()))?;
    let (mut codes, mut text) = (split_bits(bits).1.to_owned(), text.clone());
    if codes.is_empty() {
        return Ok(Vec::new());
    }
    // After a page break, the header comes again and the row goes on without a name.
    let rest = rows.map(|(cells, _)| cells).filter(|[name, ..]| name != "Field Name");
    for [_, more_codes, more_text] in rest.take_while(|[name, ..]| name.is_empty()) {
        (codes, text) = (format!("{codes} {more_codes}"), format!("{text} {more_text}"));
    }

    let codes: Vec<_> = (pattern!(r"([0-9]+)(?: ?- ?([0-9]+))?").captures_iter(&codes))
        .filter_map(|found| Some(found[1].parse().ok()?..=found.get(2).or(found.get(1))?.as_str().parse().ok()?))
        .collect();
    let names = names(&text);
    if codes.is_empty() || codes.len() != names.len() {
        let problem = format!("SRC0 lists {} operand codes and {} meanings", codes.len(), names.len());
        return Err(ReadError::Malformed { position, problem });
    }
    Ok(codes.into_iter().zip(names).map(|(codes, name)| OperandCode { codes, name }).collect())
}

/// The names in a run of meanings, without the sentences before them and the glosses after each.
fn names(text: &str) -> Vec<String> {
    let list = text.find("SGPR").map_or("", |start| &text[start..]);
    let list = pattern!(r": [^.]*\.| \([^)]*\)|[A-Z][a-z]+ register [0-9]\.").replace_all(list, " ");
    let name = pattern!(concat!(
        r"[A-Z]+ ?[0-9]+ (?:-|to) [A-Z]*[0-9]+",     // a run of registers
        r"|[A-Z][a-z]+ [a-z]+ -?[0-9]+ to -?[0-9]+", // a run of integers
        r"|(?:[0-9]+-bit )?[A-Z][a-z]+(?: [a-z]+)*", // a phrase
        r"|[A-Z][A-Z0-9_]+",                         // one register
        r"|1/\(\S+\)|-?[0-9]+(?:\.[0-9]+)?",         // one constant
    ));
    name.find_iter(&list).map(|found| found.as_str().to_owned()).collect()
}
