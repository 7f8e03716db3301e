//! What a side does that is seen from outside, besides its stores: barriers, messages, exports and the like.
//!
//! Which event is the k-th can depend on the path. So there is a slot for each position, and an event goes into every
//! slot under the condition that it is at that position.

use std::collections::BTreeMap;

use waveproof_semantics::Semantics;
use waveproof_semantics::definition::Control;
use waveproof_semantics::ir::{Graph, Op, Reg, Type, Value};
use waveproof_semantics::isa::{Field, Instruction};
use waveproof_semantics::lift::{Event, Sent, State};

use super::{Path, Run, Runner};

/// The event at one position.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    /// 0 if there are fewer events.
    pub(crate) code: Value,
    /// By their positions and widths.
    pub(crate) operands: BTreeMap<(usize, u32), Sent>,
}

/// A side's events.
#[derive(Clone, Debug, Default)]
pub(crate) struct Events {
    /// Those that fence memory, in order.
    pub(crate) fences: Vec<Slot>,
    /// The others, in order.
    pub(crate) exports: Vec<Slot>,
    /// How many of the others there have been on the path that is taken, as a `b32`.
    exported: Option<Value>,
    /// Likewise for the fences that are no unknown functions. An export must come after as many on both sides.
    signalled: Option<Value>,
}

impl Events {
    pub(crate) fn is_empty(&self) -> bool {
        self.fences.is_empty() && self.exports.is_empty()
    }

    /// Every code and operand.
    pub(crate) fn values(&self) -> impl Iterator<Item = Value> + '_ {
        let slots = self.fences.iter().chain(&self.exports);
        slots.flat_map(|slot| slot.operands.values().map(|sent| sent.value).chain([slot.code]))
    }

    /// How many events that do not fence there have been, as a `b32`.
    pub(crate) fn exported(&self, g: &mut Graph) -> Value {
        self.exported.unwrap_or_else(|| g.int(32, 0))
    }

    /// Adds an event that happens if the uniform `condition` holds, after all that were added before.
    ///
    /// `fenced` counts the fences on its path, as a `b32`. `epochs` has an unknown for each fence, by which later
    /// addresses are moved, and is shared by both sides.
    pub(crate) fn record(
        &mut self,
        g: &mut Graph,
        event: &Event,
        condition: Value,
        fenced: &mut Value,
        epochs: &mut Vec<Value>,
    ) {
        let (exported, signalled) = (self.exported(g), self.signalled.unwrap_or_else(|| g.int(32, 0)));
        let (one, is_known) = (g.zext(condition, 32), g.as_const(event.code).is_some());
        if !event.fences {
            self.exported = Some(g.add(exported, one));
            let event = Event { code: g.insert(event.code, 96, signalled), ..event.clone() };
            return place(g, &mut self.exports, &event, condition, exported);
        } else if is_known {
            self.signalled = Some(g.add(signalled, one));
        }
        place(g, &mut self.fences, event, condition, *fenced);
        *fenced = g.with(Op::Add, *fenced, 1);
        if epochs.len() < self.fences.len() {
            // What an unknown function does to memory is no ground for a counterexample.
            epochs.push(if is_known { g.var(Type::B64, false) } else { g.opaque_key(&epochs.len().to_string()) });
        }
    }
}

fn place(g: &mut Graph, slots: &mut Vec<Slot>, event: &Event, condition: Value, position: Value) {
    slots.push(Slot { code: g.like(event.code, 0), operands: BTreeMap::new() });
    for (index, slot) in slots.iter_mut().enumerate() {
        let here = g.with(Op::Eq, position, index as u128);
        let here = g.and(condition, here);
        if g.as_const(here) == Some(0) {
            continue;
        }
        slot.code = g.select(here, event.code, slot.code);
        for (number, &Sent { value, enable }) in event.operands.iter().enumerate() {
            let absent = Sent { value, enable: g.truth(false) };
            let old = slot.operands.entry((number, g.width(value))).or_insert(absent);
            *old = Sent { value: g.select(here, value, old.value), enable: g.select(here, enable, old.enable) };
        }
    }
}

/// The event of a barrier or a message, in the state after it.
pub(crate) fn control_event(
    g: &mut Graph,
    semantics: &Semantics<'_>,
    state: &State,
    instruction: &Instruction,
    control: Control,
) -> Event {
    let (name, m0) = (&semantics.isa().opcode(instruction.opcode()).name, Reg::m0(semantics.isa().arch()));
    let kind = if control == Control::Message { name } else { control.name() };
    let mut event = Event::new(g, (kind, instruction.get(Field::Simm16), instruction.get(Field::Src0)), true);
    if control == Control::Message || instruction.field(Field::Src0).is_some_and(|code| Reg::Sgpr(code as u8) == m0) {
        let m0 = state.get(g, m0);
        event.send_always(g, m0);
    }
    event
}

impl Runner<'_> {
    pub(super) fn record_event(&mut self, run: &mut Run, path: &mut Path, instruction: &Instruction, control: Control) {
        let event = control_event(self.g, self.side.semantics, &path.state, instruction, control);
        run.events.record(self.g, &event, path.condition, &mut path.events, self.epochs);
    }
}
