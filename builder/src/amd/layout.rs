//! Gives instructions their offsets and branches their distances, and puts in waits and wait states.

use std::collections::BTreeMap;

use waveproof_program::Function;
use waveproof_program::hazards::{Assume, Checker, Site};
use waveproof_semantics::Target;
use waveproof_semantics::isa::{Field, Instruction};

use crate::error::Caller;
use crate::{Error, ErrorKind};

/// A second round is for what the new instructions themselves need.
const ROUNDS: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Line {
    pub(super) instruction: Instruction,
    /// The number of the label that it branches to.
    pub(super) label: Option<u32>,
    /// See [`Step::plan`](super::builder::Step).
    pub(super) plan: Option<usize>,
    pub(super) caller: Caller,
}

/// The position of the line that each label stands before, by the label's number.
type Labels = BTreeMap<u32, usize>;

/// Sets the distance of each branch. Gives the offset of each line, and then of the end.
pub(super) fn place(lines: &mut [Line], labels: &Labels) -> Result<Vec<usize>, Error> {
    let mut offsets = vec![0];
    lines.iter().enumerate().for_each(|(index, line)| offsets.push(offsets[index] + line.instruction.size()));
    for (line, &next) in lines.iter_mut().zip(&offsets[1..]) {
        let Some(label) = line.label else { continue };
        let &to = labels.get(&label).ok_or_else(|| ErrorKind::Label.at(line.caller, "the label is never bound"))?;
        let distance = i16::try_from((offsets[to] as i64 - next as i64) / 4)
            .map_err(|_| ErrorKind::Label.at(line.caller, "the label is more than 128 KiB from the branch"))?;
        line.instruction.set(Field::Simm16, (distance as u16).into());
    }
    Ok(offsets)
}

/// Puts in what placed lines lack: all of it, or only what lies within one helper. Gives their new offsets.
pub(super) fn mend(target: Target, lines: &mut Vec<Line>, labels: &mut Labels, all: bool) -> Result<Vec<usize>, Error> {
    for _ in 0..ROUNDS {
        let function = [Function::of(lines.iter().map(|line| line.instruction))];
        let plan = |site: Site| lines[site.index].plan;
        let is_wanted = |first: Option<Site>, second: Site| {
            all || first.is_some_and(|first| first < second && plan(first).is_some() && plan(first) == plan(second))
        };
        let edits = Checker::new(target, &function, Assume::default()).mend(is_wanted);
        if edits.is_empty() {
            break;
        }
        let (mut edits, mut positions) = (edits.into_iter().peekable(), Vec::new());
        for (index, line) in std::mem::take(lines).into_iter().enumerate() {
            positions.push(lines.len());
            let Some(edit) = edits.next_if(|edit| edit.site.index == index) else {
                lines.push(line);
                continue;
            };
            lines.extend(edit.inserted.into_iter().map(|instruction| Line { instruction, label: None, ..line }));
            lines.extend(edit.becomes.map(|instruction| Line { instruction, ..line }));
        }
        positions.push(lines.len());
        labels.values_mut().for_each(|position| *position = positions[*position]);
        place(lines, labels)?;
    }
    place(lines, labels)
}
