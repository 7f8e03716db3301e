//! Watches the first instruction of a pair until its gap has passed, for a second instruction before then.

use waveproof_semantics::definition::Control;
use waveproof_semantics::isa::Field;

use super::code::{Code, Leave};
use super::forwarding::Trail;
use super::kinds::{
    BRANCH, BUFFER, DELAY, DOUBLE, DS, EXPERT, FLAT, Kinds, MEMORY, MFMA, S_NOP, SETS_STATE, TRANS, V_NOP, VALU, WMMA,
    XDL,
};
use super::loads::Pending;
use super::node::Node;
use super::pairs::{Gap, Pair};
use super::walk::{Breach, State, Step, Watcher};
use super::{Counter, Filler, Remedy, Rigour, Traffic, Wait};

/// A compiler puts no `s_delay_alu` for an instruction that has more VALU instructions after it than this.
const MAX_DELAYED: u8 = 3;

/// Instructions that leave a counter of dependencies in the order in which they were issued.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Pipeline(Kinds);

impl Pipeline {
    /// `is_expert` tells doubles and matrix products from other arithmetic, as LLVM does in that mode alone.
    fn of(node: &Node<'_>, is_expert: bool) -> Pipeline {
        let apart = if is_expert && !node.is(TRANS) { DOUBLE | WMMA } else { 0 };
        Pipeline(node.kinds & (VALU | TRANS | apart | BUFFER | FLAT | DS))
    }
}

pub(super) struct Second<'a> {
    pub(super) code: &'a Code<'a>,
    pub(super) pair: &'static Pair,
    pub(super) first: &'a Node<'a>,
    /// Of the first's registers that the rule is about.
    pub(super) signature: u64,
    pub(super) trail: &'a mut Trail,
    pub(super) rigour: Rigour,
}

fn wait(counter: Counter, count: u8) -> Remedy {
    Remedy::Wait(Wait::NONE.with(counter, Some(count)))
}

impl Second<'_> {
    /// How many wait states the gap has, if it is of those.
    #[inline]
    pub(super) fn states(gap: Gap, first: &Node<'_>) -> Option<u8> {
        match gap {
            Gap::States(count) => Some(count),
            Gap::ByPasses(counts) => Some(counts[(first.passes.max(2).ilog2() as usize - 1).min(3)]),
            _ => None,
        }
    }

    /// Whether the gap has passed by the time that a node runs.
    #[inline]
    fn has_passed(&self, node: &Node<'_>, state: State) -> bool {
        let (counters, first) = (self.code.counters, self.first);
        let is_drained = |counter| node.awaits(counters, counter) == 0;
        // A delay's causes 1 to 4 are the latest VALU instructions, and 5 to 7 the latest transcendental ones.
        let is_delayed =
            || node.delays & if first.is(TRANS) { 0b1110_0000 } else { (4 << state.count.min(3)) - 2 } != 0;
        match self.pair.gap {
            gap @ (Gap::States(_) | Gap::ByPasses(_)) => {
                Some(state.count.saturating_add(node.added_states)) >= Second::states(gap, first)
            }
            Gap::AtLowPriority(_) if state.extra == 0 => {
                !node.is(SETS_STATE) || node.instruction.get(Field::Simm16) != 0
            }
            Gap::AtLowPriority(states) => {
                let has_waited =
                    state.extra > 1 || is_drained(Counter::Exp) || node.effects.control == Some(Control::End);
                has_waited && state.count + node.added_states >= states
            }
            Gap::OtherThan(kinds) => !node.is(kinds) || node.added_states > 0,
            Gap::Valu { or_nop } => node.added_filler.is_some_and(|filler| or_nop || matches!(filler, Filler::Move(_))),
            Gap::Valus(count) => {
                let added = node.added_filler.map_or(0, |it| if let Filler::Nops(added) = it { added } else { 1 });
                state.count + added >= count
            }
            Gap::Until(_, counter) => node.wait.get(counter) == Some(0) || self.has_finished(node, state),
            Gap::AcrossBranch => node.wait.get(Counter::Vs) == Some(0),
            Gap::Drained(counter) => is_drained(counter),
            Gap::DrainedOrDelayed(counter) => {
                is_drained(counter) || self.rigour != Rigour::Cautious && (state.count > MAX_DELAYED || is_delayed())
            }
            Gap::Counted(counter) => state.count >= node.awaits(counters, counter) || self.has_finished(node, state),
            Gap::Settled { valus, transcendentals } => {
                state.count >= valus || state.extra >= transcendentals.into() || is_drained(Counter::VaVdst)
            }
            Gap::Delayed(states) => state.extra >= states.into() || is_delayed() || is_drained(Counter::VaVdst),
            Gap::Unforwarded => self.trail.is_too_long(state) || is_drained(Counter::VaVdst),
        }
    }

    /// Whether the first is known to be over, other than by the counter of the gap.
    fn has_finished(&self, node: &Node<'_>, state: State) -> bool {
        let counters = self.code.counters;
        match self.first.traffic {
            Some(traffic) => (counters.rows(traffic).iter().zip([state.extra as u8, 0]))
                .any(|(row, behind)| counters.is_complete(row, behind, &node.wait)),
            None => state.extra >= counters.limit(Counter::VaVdst).into(),
        }
    }

    fn remedy(&self, node: &Node<'_>, state: State) -> Remedy {
        match self.pair.gap {
            gap @ (Gap::States(_) | Gap::ByPasses(_)) => {
                Remedy::States(Second::states(gap, self.first).unwrap_or(0) - state.count - node.added_states)
            }
            Gap::AtLowPriority(states) => match states.saturating_sub(state.count + node.added_states) {
                0 => wait(Counter::Exp, 0),
                left => Remedy::States(left),
            },
            Gap::OtherThan(_) => Remedy::States(1),
            Gap::Valu { or_nop: true } => Remedy::Filler(Filler::Nop),
            Gap::Valu { or_nop: false } => Remedy::Filler(Filler::Move(node.instruction.get(Field::Src0) as u8)),
            Gap::Drained(counter) | Gap::DrainedOrDelayed(counter) => wait(counter, 0),
            Gap::Valus(count) => Remedy::Filler(Filler::Nops(count - state.count)),
            Gap::Until(_, counter) => wait(counter, 0),
            Gap::AcrossBranch => wait(Counter::Vs, 0),
            Gap::Counted(counter) => wait(counter, state.count),
            Gap::Settled { .. } | Gap::Delayed(_) | Gap::Unforwarded => wait(Counter::VaVdst, 0),
        }
    }

    /// Takes a node into account. Says whether there is still anything to watch for.
    #[inline]
    fn pass(&mut self, at: usize, node: &Node<'_>, state: &mut State) -> bool {
        let (first, is_valu) = (self.first, node.is(VALU));
        match self.pair.gap {
            gap @ (Gap::States(_) | Gap::ByPasses(_)) => {
                state.count = state.count.saturating_add(node.added_states);
                if self.rigour == Rigour::Lenient && first.is(XDL) && node.is(XDL) {
                    // The matrix core takes one product at a time. `extra` is when it is free, once it has had another.
                    state.count = state.count.max(first.passes - 1).max(state.extra as u8);
                    state.extra = state.count.saturating_add(node.passes).into();
                }
                state.count = state.count.saturating_add(node.states);
                // In a chain of products on the same registers, the latest has the say.
                let result = |node: &Node<'_>| node.effects.writes().next().filter(|_| node.is(MFMA));
                let takes_over = node.is(MFMA) && self.pair.first.is_result() && result(node) == result(first);
                return Some(state.count) < Second::states(gap, first) && !takes_over;
            }
            Gap::AtLowPriority(states) => {
                // `extra` is 1 once the priority is low, and 2 once the exports have been waited for too.
                state.extra = state.extra.max(1 + u32::from(node.wait.get(Counter::Exp) == Some(0)));
                state.count = states.min(state.count + if node.is(S_NOP) { node.states } else { 0 });
            }
            Gap::OtherThan(_) => {}
            Gap::Valu { or_nop } => return !is_valu || node.is(V_NOP) && !or_nop,
            Gap::Valus(_) => state.count += u8::from(is_valu),
            Gap::Until(kinds, _) => return !node.is(kinds),
            Gap::AcrossBranch => {
                state.extra |= u32::from(node.is(BRANCH));
                return !node.is(MEMORY) || matches!(node.traffic, Some(Traffic::FlatLoad | Traffic::FlatStore));
            }
            // A later write that is exposed too has a watch of its own.
            Gap::Drained(_) | Gap::DrainedOrDelayed(_) => {
                state.count = (state.count + u8::from(is_valu)).min(MAX_DELAYED + 1);
                return first.exposed & !node.exposed != 0;
            }
            Gap::Counted(_) => {
                let is_expert = first.is(EXPERT);
                state.count += u8::from(Pipeline::of(node, is_expert) == Pipeline::of(first, is_expert));
                state.extra += match first.traffic.and_then(|traffic| self.code.counters.rows(traffic).first()) {
                    Some(row) if node.traffic.is_some() => Pending::new(self.code.counters, row).pushed_by(node).into(),
                    Some(_) => 0,
                    None => u32::from(is_valu && first.is(VALU) && !is_expert),
                };
            }
            Gap::Settled { .. } => {
                state.count += u8::from(is_valu);
                state.extra += u32::from(node.is(TRANS));
            }
            Gap::Delayed(_) => {
                state.count += u8::from(is_valu && !node.is(TRANS));
                state.extra += if node.is(DELAY) { 0 } else { node.states.into() };
            }
            Gap::Unforwarded => self.trail.pass(at, node, state),
        }
        true
    }
}

impl Watcher for Second<'_> {
    #[inline]
    fn step(&mut self, at: usize, node: &Node<'_>, state: &mut State) -> Step {
        if self.has_passed(node, *state) {
            return Step::Done;
        } else if let Some(registers) = self.pair.links(self.first, self.signature, node)
            && !(matches!(self.pair.gap, Gap::AtLowPriority(_) | Gap::AcrossBranch) && state.extra == 0)
            && (self.pair.gap != Gap::Unforwarded || self.trail.is_unforwarded(self.code, self.first, node, *state))
        {
            return Step::Hit(Breach { rule: self.pair.rule, registers, remedy: self.remedy(node, *state) });
        }
        if self.pass(at, node, state) { Step::On } else { Step::Done }
    }

    fn leave(&mut self, _: usize, to: Leave, state: State) -> Step {
        match self.pair.gap {
            // The other function may read the register, and cannot know that it must wait.
            Gap::Drained(counter) | Gap::DrainedOrDelayed(counter) if to != Leave::Unknown => {
                Step::Hit(Breach { rule: self.pair.rule, registers: None, remedy: wait(counter, 0) })
            }
            // The caller may not be in expert mode, or may not know that this function was.
            Gap::Counted(counter) if to == Leave::Caller && self.first.is(EXPERT) => {
                Step::Hit(Breach { rule: self.pair.rule, registers: None, remedy: wait(counter, state.count) })
            }
            _ => Step::Done,
        }
    }
}
