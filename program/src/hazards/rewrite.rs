//! Mends a text of assembly. Only the lines that must change do, so comments, labels and layout stay.

use std::collections::BTreeMap;
use std::ops::Range;

use waveproof_encoding::codec;
use waveproof_semantics::Target;

use super::layout::{self, MAX_ROUNDS, MendError};
use super::{Assume, Checker, Edit};
use crate::{Assembler, Assembly, Contents, Function, Placed, transfer};

/// The text with whatever waits and wait states it lacks. It must assemble.
pub fn mend_text(target: Target, text: &str, assume: Assume) -> Result<String, MendError> {
    let (mut text, mut now) = (text.to_owned(), read(target, text));
    for _ in 0..MAX_ROUNDS {
        let edits = Checker::new(target, &now.1, assume).mend(|_, _| true);
        if edits.is_empty() {
            return Ok(text);
        }
        text = edit_text(target, &text, &now, &edits)?;
        now = read(target, &text);
    }
    Err(MendError::Endless(MAX_ROUNDS))
}

/// A text's statements and its functions.
pub(super) type Read = (Assembly, Vec<Function>);

pub(super) fn read(target: Target, text: &str) -> Read {
    let assembly = Assembler::new(codec(target)).with_exits().assemble(text);
    let functions = Contents::of_text(codec(target), "", text, &assembly, &|_| false).functions;
    (assembly, functions)
}

/// Makes edits in a text, and checks that its jumps and addresses still lead where they did.
pub(super) fn edit_text(target: Target, text: &str, now: &Read, edits: &[Edit]) -> Result<String, MendError> {
    let mut changes = Vec::new();
    for edits in edits.chunk_by(|a, b| a.site.function == b.site.function) {
        changes.extend(changes_to(target, text, &now.0, &now.1[edits[0].site.function], edits)?);
    }
    changes.sort_by_key(|(bytes, _)| bytes.start);
    let (mut edited, mut done) = (String::with_capacity(text.len()), 0);
    for (bytes, new) in changes {
        edited.extend([&text[done..bytes.start], &new]);
        done = bytes.end;
    }
    edited += &text[done..];
    broken(target, now, &read(target, &edited)).map_or(Ok(edited), |name| Err(MendError::Pinned(name)))
}

/// The name of a function whose jumps or addresses no longer lead where they did.
fn broken(target: Target, before: &Read, after: &Read) -> Option<String> {
    let leads = |function: &Function| {
        let (isa, mut pc, mut places) = (codec(target).isa(), 0, Vec::new());
        for placed in &function.instructions {
            pc = if isa.opcode(placed.instruction.opcode()).usual_name() == "s_getpc_b64" { placed.offset } else { pc };
            if let Some(reference) = &placed.reference {
                let bias = if layout::counts_from_pc(reference) { (placed.offset - pc) as i64 } else { 0 };
                places.push((reference.symbol.clone(), reference.addend - bias));
            }
        }
        (layout::shape(target, &function.instructions), places)
    };
    let is_whole = before.1.len() == after.1.len() && after.0.errors().next().is_none();
    before.1.iter().zip(&after.1).find(|(old, new)| !is_whole || leads(old) != leads(new)).map(|it| it.0.name.clone())
}

/// The pieces of the text that a function's edits replace, each with its replacement.
fn changes_to(
    target: Target,
    text: &str,
    assembly: &Assembly,
    function: &Function,
    edits: &[Edit],
) -> Result<Vec<(Range<usize>, String)>, MendError> {
    // A line that gave one instruction and nothing else.
    let span = |placed: &Placed| {
        let rest = &assembly.statements[assembly.statements.partition_point(|it| it.line < placed.line)..];
        let own = rest.iter().take_while(|it| it.line == placed.line).filter(|it| it.size > 0);
        match Vec::from_iter(own)[..] {
            [it] if it.size == placed.instruction.size() && it.span.start < it.span.end => {
                Ok(it.span.start..it.span.end)
            }
            _ => Err(MendError::NotText(placed.line)),
        }
    };
    let (mut changes, mut inserted) = (BTreeMap::new(), Vec::new());
    for slot in layout::apply(target, function, edits)? {
        let Some(old) = slot.from.map(|index| &function.instructions[index]) else {
            inserted.push(slot.placed.printed(codec(target)));
            continue;
        };
        let new = &slot.placed;
        let growth = new.reference.as_ref().zip(old.reference.as_ref()).map_or(0, |(new, old)| new.addend - old.addend);
        let is_branch = transfer(codec(target).isa(), &old.instruction, 0).target().is_some();
        let last_word = old.text.rsplit([' ', '\t', ',']).next().unwrap_or_default();
        let has_label = is_branch && !last_word.starts_with(|first: char| first.is_ascii_digit() || first == '-');
        let line = match () {
            _ if growth != 0 => Some(with_addend(&old.text, growth)),
            _ => (new.instruction != old.instruction && !has_label).then(|| new.printed(codec(target))),
        };
        if line.is_some() || !inserted.is_empty() {
            let bytes = span(old)?;
            let start = &text[text[..bytes.start].rfind('\n').map_or(0, |at| at + 1)..bytes.start];
            let indent = if start.trim().is_empty() { start } else { "\t" };
            let ending =
                if text[bytes.end..].split('\n').next().is_some_and(|it| it.ends_with('\r')) { "\r\n" } else { "\n" };
            inserted.push(line.unwrap_or_else(|| text[bytes.clone()].to_owned()));
            changes.insert(bytes.start, (bytes, std::mem::take(&mut inserted).join(&format!("{ending}{indent}"))));
        }
    }
    for edit in edits.iter().filter(|edit| edit.becomes.is_none()) {
        // The line goes too, unless it has a label or a comment.
        let bytes = span(&function.instructions[edit.site.index])?;
        let start = text[..bytes.start].rfind('\n').map_or(0, |at| at + 1);
        let end = text[bytes.end..].find('\n').map_or(text.len(), |at| bytes.end + at + 1);
        let is_alone = text[start..end].trim() == text[bytes.clone()].trim();
        changes.insert(bytes.start, (if is_alone { start..end } else { bytes }, String::new()));
    }
    Ok(changes.into_values().collect())
}

/// An instruction that ends in `symbol+4`, with more added to that.
fn with_addend(text: &str, growth: i64) -> String {
    match text.rsplit_once('+').and_then(|(start, addend)| Some((start, addend.trim().parse::<i64>().ok()?))) {
        Some((start, addend)) => format!("{start}+{}", addend.wrapping_add(growth)),
        None => format!("{text}{growth:+}"),
    }
}
