//! The accesses by which waves talk: atomics, loads and stores with coherence bits, and cache operations.
//!
//! One wave's results are the same without those bits, with two such loads merged, or with a plain access moved past
//! one. Other waves can tell. So once the results are proved equal, the second side must also have each of the first's,
//! in order, at the same address and with at least the same reach, and must keep plain accesses on their side of each.

use waveproof_program::hazards::Synchronising;
use waveproof_semantics::ir::Space;
use waveproof_semantics::isa::Format;

use crate::footprint::Claims;
use crate::goal::Goal;
use crate::question::Question;
use crate::run::{Contact, Touch};

/// The most contacts times accesses whose order is looked into.
const MAX_WORK: usize = 1_000_000;
pub(crate) const TOO_MANY: &str = "there are too many accesses around the atomics and the coherent ones to compare";

/// Goals that the second side keeps the first's contacts, each with what is wrong if it fails. `Err` says what is
/// plainly missing.
pub(crate) fn goals(question: &Question<'_>) -> Result<Vec<(Goal, &'static str)>, String> {
    if let Some(behaviour) = &question.comparison.stated {
        return crate::ordered::goals(question, &behaviour.ordered);
    }
    let pairs = paired(question)?;
    if pairs.is_empty() {
        return Ok(Vec::new());
    } else if pairs.len() * question.runs[0].touches.len() > MAX_WORK {
        return Err(TOO_MANY.into());
    }
    let (mut same, mut order) = (Claims::new(question), Claims::new(question));
    for pair in pairs {
        keeps_place(question, &mut same, pair);
        for space in [Space::Global, Space::Lds] {
            keeps_order(question, &mut order, pair, space).ok_or(TOO_MANY)?;
        }
    }
    let goals = [
        (
            same.finish(),
            "an atomic, a coherent access or a cache operation may have another address, condition or effect",
        ),
        (order.finish(), "a plain access may have moved past an atomic, a coherent access or a cache operation"),
    ];
    Ok(goals.into_iter().filter_map(|(goal, what)| Some((goal?, what))).collect())
}

/// Each contact of the first side, with the next of the second's that does as much.
fn paired<'q>(question: &'q Question<'_>) -> Result<Vec<[&'q Contact; 2]>, String> {
    let statement = |side: usize, contact: &Contact| &question.sides[side].program.statements()[contact.index];
    let bytes = |side: usize, contact: &Contact| {
        let touches = question.runs[side].touches[contact.touches.clone()].iter();
        let shared = touches.filter(|touch| touch.access.space != Space::Scratch);
        shared.fold([0, 0], |[global, lds], touch| match (touch.access.space, u32::from(touch.access.bytes)) {
            (Space::Global, count) => [global + count, lds],
            (_, count) => [global, lds + count],
        })
    };
    // No other wave can reach a lane's scratch.
    let is_shared = |contact: &&Contact| contact.role == Synchronising::Cache || bytes(0, contact) != [0, 0];
    let mut theirs = question.runs[1].contacts.iter();
    let pair = |ours: &'q Contact| {
        let does_as_much = |theirs: &&Contact| {
            let opcodes = [statement(0, ours), statement(1, theirs)].map(|it| it.instruction.opcode());
            let [ours_bytes, their_bytes] = [bytes(0, ours), bytes(1, theirs)];
            let is_alike = match ours.role {
                Synchronising::Cache => opcodes[0] == opcodes[1],
                // A flat access may have become one to the space that it is known to be in.
                _ => (0..2).any(|space| ours_bytes[space] == their_bytes[space] && ours_bytes[space] > 0),
            };
            (theirs.role, theirs.phase) == (ours.role, ours.phase) && theirs.reach >= ours.reach && is_alike
        };
        let text = &statement(0, ours).text;
        let missing =
            || format!("the second side drops, weakens, merges or moves `{text}`, which other waves may rely on");
        theirs.find(does_as_much).map(|theirs| [ours, theirs]).ok_or_else(missing)
    };
    question.runs[0].contacts.iter().filter(is_shared).map(pair).collect()
}

/// Claims that the second's contact is made wherever the first's is, and at the same address.
fn keeps_place(question: &Question<'_>, claims: &mut Claims<'_>, [ours, theirs]: [&Contact; 2]) {
    if ours.role == Synchronising::Cache {
        let g = claims.graph();
        let is_in_step = g.eq(ours.events, theirs.events);
        let is_made = g.and(theirs.condition, is_in_step);
        return claims.claim(ours.condition, is_made);
    }
    for space in [Space::Global, Space::Lds] {
        let [first, second] = [(0, ours), (1, theirs)].map(|(side, contact)| {
            question.runs[side].touches[contact.touches.clone()].iter().find(|touch| touch.access.space == space)
        });
        let Some(first) = first else { continue };
        let g = claims.graph();
        let is_made = second.map(|second| {
            let is_there = g.eq(first.address, second.address);
            g.and(second.enable, is_there)
        });
        let is_made = is_made.unwrap_or_else(|| g.truth(false));
        claims.claim(first.enable, is_made);
        second.into_iter().for_each(|second| keeps_update(question, claims, [first, second], theirs.index));
    }
}

/// Claims that two atomics make the same of any old value, since another wave may just have written it. Otherwise a
/// load and one exchange would pass for an update. `index` is the second's statement.
pub(crate) fn keeps_update(question: &Question<'_>, claims: &mut Claims<'_>, touches: [&Touch; 2], index: usize) {
    let (side, g) = (question.sides[1], claims.graph());
    let name = &side.semantics.isa().opcode(side.program.statements()[index].instruction.opcode()).name;
    let updates = touches.map(|touch| match *g.node(touch.write?).args() {
        [_, _, _, old, new] => Some((old, new)),
        _ => None,
    });
    // Float arithmetic may differ in its NaNs, and no instruction for it can stand for an exchange.
    let is_arithmetic = ["_f16", "_bf16", "_f32", "_f64"].iter().any(|ty| name.ends_with(ty)) && !name.contains("cmp");
    let ([Some(first), Some(second)], false) = (updates, is_arithmetic) else { return };
    let any = g.var(g.ty(first.0), true);
    let is_same = if g.ty(second.0) == g.ty(any) {
        let [ours, theirs] = [first, second].map(|(old, new)| g.substitute(&[new], &[(old, any)])[0]);
        g.eq(ours, theirs)
    } else {
        g.truth(false)
    };
    claims.claim(touches[0].enable, is_same);
}

/// Claims that plain accesses stay on their side of a contact. A load may not rise above one, nor a store sink below one.
/// The other two moves take an access out of a critical section, if the contact can begin or end one.
pub(crate) fn keeps_order(
    question: &Question<'_>,
    claims: &mut Claims<'_>,
    pair: [&Contact; 2],
    space: Space,
) -> Option<()> {
    let (role, first) = (pair[0].role, &question.sides[0]);
    let opcode = first.semantics.isa().opcode(first.program.statements()[pair[0].index].instruction.opcode());
    // A scalar load without coherence bits is of memory that nothing writes, unless its cache is invalidated.
    let has_scalars = role == Synchronising::Cache && opcode.format == Format::Smem;
    let acquires = matches!(role, Synchronising::Cache | Synchronising::Atomic);
    let releases = acquires || role == Synchronising::CoherentStore;
    for (is_store, is_after, applies) in
        [(false, true, true), (true, false, true), (true, true, acquires), (false, false, releases)]
    {
        let is_there = |side: usize, index: usize| match is_after {
            true => index >= pair[side].touches.end,
            false => index < pair[side].touches.start,
        };
        let is_such = |touch: &Touch| match is_store {
            true => touch.write.is_some(),
            false => touch.write.is_none() && (touch.access.per_lane || has_scalars),
        };
        let ours = claims.stretches(0, space, |index, touch| applies && is_there(0, index) && is_such(touch));
        // The contact's own accesses are on both of its sides, and a load can take its value from a store.
        let has_stayed = |index: usize| is_there(1, index) || pair[1].touches.contains(&index);
        let can_serve = |touch: &Touch| touch.write.is_some() == is_store || !is_store && is_after;
        let [stayed, moved] = [true, false]
            .map(|stays| claims.stretches(1, space, |index, touch| can_serve(touch) && has_stayed(index) == stays));
        claims.either_within_or_apart(ours, &stayed, &moved)?;
    }
    Some(())
}
