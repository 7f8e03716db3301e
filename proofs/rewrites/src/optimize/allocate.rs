//! Finds an order and registers for a block in which a rewrite has made some values live longer.

use std::collections::BTreeMap;
use std::rc::Rc;

use waveproof_semantics::ir::Reg;

use super::block::{Block, Operation, ValueId};
use super::form::Forms;

/// SGPRs from this one up have special uses on some target.
const FIRST_SPECIAL: u8 = 102;
/// How far a new instruction is moved up to get ahead of whatever overwrites its sources.
const MAX_HOIST: usize = 16;

/// The block with no value overwritten before its last use, and every instruction encoded. `changed` is the position
/// of the operation that most likely is in the way.
pub(super) fn realise(forms: &Forms, block: &Block, changed: Option<usize>) -> Option<Block> {
    let hoisted = || {
        let (mut block, start) = (block.clone(), changed?);
        (1..=start).rev().take(MAX_HOIST).find_map(|at| {
            let (earlier, later) = (&block.operations[at - 1], &block.operations[at]);
            let depends = earlier.writes().any(|value| later.reads().any(|read| read == value));
            if depends || earlier.segment != later.segment {
                return Some(None);
            }
            block.operations.swap(at - 1, at);
            allocate(forms, block.clone()).map(Some)
        })?
    };
    allocate(forms, block.clone()).or_else(|| allocate(forms, reorder(block)?)).or_else(hoisted)
}

/// The nearest order in which each register holds its values one after the other, as far as there is one.
fn reorder(block: &Block) -> Option<Block> {
    let count = block.operations.len();
    let mut touching: Vec<Vec<usize>> = vec![Vec::new(); block.values.len()];
    let mut writer = vec![None; block.values.len()];
    for (at, operation) in block.operations.iter().enumerate() {
        operation.reads().chain(operation.writes()).for_each(|value| touching[value].push(at));
        operation.writes().for_each(|value| writer[value] = Some(at));
    }
    let mut holds: BTreeMap<Reg, ValueId> = block.entries.iter().map(|&id| (block.values[id].home, id)).collect();
    let (mut needs, mut last_pinned) = (vec![Vec::new(); count], None);
    for (at, operation) in block.operations.iter().enumerate() {
        needs[at].extend(operation.reads().filter_map(|value| writer[value]));
        for value in operation.writes() {
            let earlier = holds.insert(block.values[value].home, value);
            needs[at].extend(earlier.iter().flat_map(|&earlier| &touching[earlier]).filter(|&&other| other != at));
        }
        if operation.form.is_none() {
            needs[at].extend(last_pinned.replace(at));
        }
    }
    let (mut done, mut operations) = (vec![false; count], Vec::new());
    while let Some(first) = done.iter().position(|&done| !done) {
        let mut segment =
            (first..count).take_while(|&at| block.operations[at].segment == block.operations[first].segment);
        let next = segment.find(|&at| !done[at] && needs[at].iter().all(|&other| done[other]))?;
        done[next] = true;
        operations.push(Rc::clone(&block.operations[next]));
    }
    Some(Block { operations, ..block.clone() })
}

/// A value's time in its register: from the operation that writes it to the last that reads it, counted from 1.
#[derive(Clone, Copy, Default)]
struct Span {
    from: usize,
    to: usize,
    /// The segment of its writer, if that is movable.
    segment: Option<usize>,
    is_fixed: bool,
}

fn spans(forms: &Forms, block: &Block) -> BTreeMap<ValueId, Span> {
    let mut spans: BTreeMap<ValueId, Span> =
        block.entries.iter().map(|&value| (value, Span { is_fixed: true, ..Span::default() })).collect();
    for (at, operation) in (1..).zip(&block.operations) {
        // Only a value that is always a whole operand of one dword can change its register alone.
        let is_rigid = operation.form.map(|form| forms.signature(form)).is_none_or(|signature| {
            signature.kept > 0 || signature.sources.iter().chain(&signature.results).any(|slot| slot.dwords > 1)
        });
        for value in operation.reads() {
            let span = spans.entry(value).or_default();
            (span.to, span.is_fixed) = (at, span.is_fixed || is_rigid);
        }
        for value in operation.writes() {
            let is_special = matches!(block.values[value].home, Reg::Scc | Reg::Sgpr(FIRST_SPECIAL..));
            let segment = operation.form.map(|_| operation.segment);
            spans.insert(value, Span { from: at, to: at, segment, is_fixed: is_rigid || is_special });
        }
    }
    for &value in &block.exits {
        let span = spans.entry(value).or_default();
        (span.to, span.is_fixed) = (usize::MAX, true);
    }
    spans
}

/// Keeps the order. Values keep their registers where they can, and otherwise take one that is free.
fn allocate(forms: &Forms, mut block: Block) -> Option<Block> {
    let (spans, writable) = (spans(forms, &block), Rc::clone(&block.writable));
    let mut taken: BTreeMap<Reg, Vec<Span>> = BTreeMap::new();
    let mut take = |reg: Reg, span: Span| {
        let others = taken.entry(reg).or_default();
        let is_apart = |other: &Span| other.from != span.from && (other.to <= span.from || span.to <= other.from);
        let is_writable = reg == Reg::Scc || span.segment.is_none_or(|segment| writable.contains(&(segment, reg)));
        let is_free = is_writable && others.iter().all(is_apart);
        others.extend(is_free.then_some(span));
        is_free
    };
    let (fixed, mut loose): (Vec<_>, Vec<_>) = spans.into_iter().partition(|(_, span)| span.is_fixed);
    fixed.into_iter().all(|(value, span)| take(block.values[value].home, span)).then_some(())?;
    loose.retain(|&(value, span)| !take(block.values[value].home, span));
    for &(value, span) in &loose {
        let is_like = |reg: &Reg| {
            matches!(
                (*reg, block.values[value].home),
                (Reg::Vgpr(_), Reg::Vgpr(_)) | (Reg::Sgpr(..FIRST_SPECIAL), Reg::Sgpr(_))
            )
        };
        let mut choices =
            writable.iter().filter(|entry| Some(entry.0) == span.segment).map(|entry| entry.1).filter(is_like);
        block.values[value].home = choices.find(|&reg| take(reg, span))?;
    }
    for at in 0..block.operations.len() {
        let operation = &block.operations[at];
        if operation.reads().chain(operation.writes()).any(|value| loose.iter().any(|moved| moved.0 == value)) {
            let instruction = forms.join(&block.split(operation.form?, &operation.args, &operation.results))?;
            block.operations[at] = Rc::new(Operation { instruction, ..Operation::clone(operation) });
        }
    }
    Some(block)
}
