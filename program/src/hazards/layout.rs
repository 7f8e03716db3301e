//! Applies edits to a function, and keeps right what depends on where its instructions lie.

use waveproof_encoding::codec;
use waveproof_semantics::Target;
use waveproof_semantics::isa::Field;

use super::kinds::PADDING;
use super::node::Maker;
use super::{Assume, Checker, Edit, Remedy};
use crate::cfg::{Cfg, Edge};
use crate::{Fixup, Function, PcUse, Placed, Reference, transfer};

/// Why edits cannot be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MendError {
    /// Instructions would move, and something depends on where they are.
    #[error("`{0}` uses an address or a distance that would be wrong once its instructions had moved")]
    Pinned(String),
    /// An instruction that must change has no text of its own.
    #[error("the instruction on line {0} is not written as one, so nothing can be put before it")]
    NotText(usize),
    /// Changed code is less safe than it was, in a way that no wait mends.
    #[error("`{0}` would order its memory less strictly")]
    Unsafe(String),
    /// The edits keep calling for more.
    #[error("the code still has findings after it has been mended {0} times")]
    Endless(usize),
}

/// How often code is mended. A second round is for what the new instructions themselves need.
pub(super) const MAX_ROUNDS: usize = 4;

/// An instruction of a function that has been edited.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Slot {
    /// Its position before, unless it is new. It may have other fields now: a distance, a count or an addend.
    pub from: Option<usize>,
    /// The instruction at its new offset. Its text is the old one, or empty.
    pub placed: Placed,
}

/// A function's instructions after its edits, which are in order.
pub(super) fn apply(target: Target, function: &Function, edits: &[Edit]) -> Result<Vec<Slot>, MendError> {
    let (old, isa, mut edits) = (&function.instructions, codec(target).isa(), edits.iter().peekable());
    let pinned = || MendError::Pinned(function.name.clone());
    // How far each instruction has moved, counting from what was put before it.
    let (mut slots, mut shifts, mut shift) = (Vec::new(), Vec::new(), 0);
    for (index, placed) in old.iter().enumerate() {
        shifts.push(shift);
        let edit = edits.next_if(|edit| edit.site.index == index);
        for &instruction in edit.iter().flat_map(|edit| &edit.inserted) {
            slots.push(Slot { from: None, placed: Placed::new(placed.offset.wrapping_add_signed(shift), instruction) });
            shift += instruction.size() as i64;
        }
        match edit.map_or(Some(placed.instruction), |edit| edit.becomes) {
            Some(instruction) => {
                let offset = placed.offset.wrapping_add_signed(shift);
                slots.push(Slot { from: Some(index), placed: Placed { offset, instruction, ..placed.clone() } });
            }
            None => shift -= placed.instruction.size() as i64,
        }
    }
    shifts.push(shift);
    if function.pc_use >= PcUse::Unexplained && shifts.iter().any(|&shift| shift != 0) {
        return Err(pinned());
    }
    let mut pc_shift = 0;
    for Slot { from, placed } in &mut slots {
        let Some(before) = from.map(|index| &old[index]) else { continue };
        let own_shift = placed.offset as i64 - before.offset as i64;
        if isa.opcode(placed.instruction.opcode()).usual_name() == "s_getpc_b64" {
            pc_shift = own_shift;
        } else if let Some(reference) = &mut placed.reference {
            reference.addend += if counts_from_pc(reference) { own_shift - pc_shift } else { 0 };
        } else if let Some(to) = transfer(isa, &before.instruction, before.offset).target() {
            let moved = shifts[old.partition_point(|it| (it.offset as i64) < to)] - own_shift;
            let distance = i64::from(before.instruction.get(Field::Simm16) as i16) + moved / 4;
            placed.instruction.set(Field::Simm16, (i16::try_from(distance).map_err(|_| pinned())? as u16).into());
        }
    }
    end_clauses(target, &mut slots);
    Ok(slots)
}

/// Whether a reference's addend has in it the distance from the latest `s_getpc_b64` to the literal.
pub(super) fn counts_from_pc(reference: &Reference) -> bool {
    matches!(reference.fixup, Fixup::RelativeLow | Fixup::RelativeHigh | Fixup::Relative64)
        || reference.fixup.is_through_table()
}

/// A clause holds only instructions of one kind, so it ends before anything that was put into it. One of a single
/// instruction is no clause, and a nop takes the place of its `s_clause`.
fn end_clauses(target: Target, slots: &mut [Slot]) {
    let isa = codec(target).isa();
    for at in 0..slots.len() {
        let (instruction, rest) = (slots[at].placed.instruction, &slots[at + 1..]);
        let length =
            if isa.opcode(instruction.opcode()).name == "s_clause" { instruction.get(Field::Simm16) } else { continue };
        match rest.iter().take((length & 63) as usize + 1).position(|slot| slot.from.is_none()) {
            Some(kept @ 2..) => _ = slots[at].placed.instruction.set(Field::Simm16, length & !63 | (kept as u32 - 1)),
            Some(_) => slots[at].placed.instruction = Remedy::States(1).instructions(target.arch())[0],
            None => {}
        }
    }
}

/// Where each jump leads, counted in the instructions that edits and alignment leave alone.
pub(super) fn shape(target: Target, instructions: &[Placed]) -> impl PartialEq + use<> {
    let (cfg, maker, mut ranks) = (Cfg::new(target, instructions), Maker::new(target), vec![0]);
    for (index, placed) in instructions.iter().enumerate() {
        let is_clause = codec(target).isa().opcode(placed.instruction.opcode()).name == "s_clause";
        ranks.push(ranks[index] + usize::from(!is_clause && !maker.node(&placed.instruction).is(PADDING)));
    }
    let graph = cfg.graph();
    let jumps = graph.raw_edges().iter().filter(|edge| edge.weight != Edge::Next);
    let jumps =
        jumps.map(|it| (ranks[graph[it.source()].instructions.end], ranks[graph[it.target()].instructions.start]));
    let exits =
        graph.node_weights().flat_map(|block| block.exits.iter().map(|it| (ranks[block.instructions.end], it.clone())));
    (Vec::from_iter(jumps), Vec::from_iter(exits))
}

/// Works out the waits and nops of a function again. Those that `may_change` allows are weakened or dropped as far as
/// no rule needs them, and then whatever is missing is put in.
pub fn rework(
    target: Target,
    function: &Function,
    assume: Assume,
    may_change: impl Fn(usize) -> bool,
) -> Result<Vec<Slot>, MendError> {
    let (mut now, mut origins) = ([function.clone()], Vec::from_iter((0..function.instructions.len()).map(Some)));
    for round in 0..=MAX_ROUNDS {
        let checker = Checker::new(target, &now, assume);
        let edits = if round == 0 { checker.surplus(|site| may_change(site.index)) } else { checker.mend(|_, _| true) };
        if edits.is_empty() && round > 0 {
            let [Function { instructions, .. }] = now;
            return Ok(origins.into_iter().zip(instructions).map(|(from, placed)| Slot { from, placed }).collect());
        }
        let slots = apply(target, &now[0], &edits)?;
        let (from, placed): (Vec<_>, Vec<_>) = slots.into_iter().map(|slot| (slot.from, slot.placed)).unzip();
        if shape(target, &now[0].instructions) != shape(target, &placed) {
            return Err(MendError::Pinned(function.name.clone()));
        }
        origins = from.into_iter().map(|from| origins[from?]).collect();
        now[0].instructions = placed;
    }
    Err(MendError::Endless(MAX_ROUNDS))
}
