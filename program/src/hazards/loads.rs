//! Watches memory traffic until a wait has seen it complete, for a use of its registers before then.

use waveproof_semantics::Run;
use waveproof_semantics::definition::Control;
use waveproof_semantics::ir::Reg;

use super::code::Leave;
use super::kinds::{DEALLOC, SALU, SCRATCH_STORE, SELF_MOVE, STARTS_INDEXING};
use super::node::Node;
use super::pairs::Registers;
use super::walk::{Breach, State, Step, Watcher};
use super::{Counter, Counters, Guard, Remedy, Row, Rule, Traffic, Wait};

const CONVENTION: &str = "LLVM's calling convention, as `SIInsertWaitcnts` keeps it";

const RETURN: Rule = Rule::new("return-before-wait", "a function returns while a load is outstanding", CONVENTION);
/// llc 22 keeps this one, and some later versions do not.
const RETURN_STORING: Rule = Rule {
    is_disputed: true,
    ..Rule::new(
        "return-before-store",
        "a function returns while a store is outstanding on a counter for loads",
        CONVENTION,
    )
};
const EXIT: Rule = Rule::new(
    "exit-before-wait",
    "the code ends while a load is outstanding, so what follows may use it too early",
    "the table of counters",
);
const ENTRY: Rule = Rule::new(
    "entry-before-wait",
    "a function goes on before it has waited for the loads that its caller may have left outstanding",
    CONVENTION,
);
const FREED: Rule = Rule::new(
    "dealloc-before-wait",
    "the wave's registers and scratch are freed while a store to scratch is outstanding",
    "LLVM's `SIInsertWaitcnts`",
);

fn breach(rule: Rule, registers: Option<Run>, counter: Counter, count: u8) -> Step {
    Step::Hit(Breach { rule, registers, remedy: Remedy::Wait(Wait::NONE.with(counter, Some(count))) })
}

/// An operation on one of its counters. The count of a path is how many later ones complete after it.
#[derive(Clone, Copy)]
pub(super) struct Pending {
    pub(super) row: &'static Row,
    limit: u8,
    /// A bit for each kind of traffic that completes after it.
    followers: u32,
}

impl Pending {
    pub(super) fn new(counters: &Counters, row: &'static Row) -> Pending {
        let same = counters.table().iter().filter(|it| row.queue.is_some() && it.queue == row.queue);
        let followers = same.filter(|it| it.counter == row.counter).fold(0, |all, it| all | 1 << it.traffic as u32);
        Pending { row, limit: counters.limit(row.counter), followers }
    }

    #[inline]
    pub(super) fn is_complete(&self, node: &Node<'_>, behind: u8) -> bool {
        behind >= node.wait.get(self.row.counter).unwrap_or(self.limit)
    }

    /// 1 if a node's traffic completes after it.
    #[inline]
    pub(super) fn pushed_by(&self, node: &Node<'_>) -> u8 {
        node.traffic.map_or(0, |traffic| (self.followers >> traffic as u32 & 1) as u8)
    }
}

pub(super) struct Load<'a> {
    counters: &'static Counters,
    first: &'a Node<'a>,
    pending: Pending,
    signature: u64,
    /// The registers that it keeps busy, if they are one run.
    only: Option<Run>,
    /// Whether a caller takes it to be complete, even if it has no result.
    is_owed: bool,
    /// See [`Rigour::Cautious`](super::Rigour).
    is_cautious: bool,
}

impl<'a> Load<'a> {
    /// There is nothing to watch if the operation keeps nothing busy.
    pub(super) fn new(
        counters: &'static Counters,
        first: &'a Node<'a>,
        row: &'static Row,
        is_cautious: bool,
        may_return: bool,
    ) -> Option<Self> {
        let is_owed =
            may_return && row.traffic != Traffic::Invalidate && Inherited::new(counters, row.counter, false).is_some();
        let signature = counters.guarded(row, &first.effects).fold(0, |all, touch| all | touch.run.signature());
        let is_needed = signature != 0 || is_owed || first.is(SCRATCH_STORE) && counters.chip.frees_registers;
        let mut busy = counters.guarded(row, &first.effects).map(|touch| touch.run);
        let only = busy.next().filter(|_| busy.next().is_none());
        is_needed.then(|| Load {
            counters,
            first,
            pending: Pending::new(counters, row),
            signature,
            only,
            is_owed,
            is_cautious,
        })
    }

    /// A quick test that most instructions fail.
    #[inline]
    fn is_near(&self, node: &Node<'_>) -> bool {
        let is_touched = |only: Run| node.effects.touches().iter().any(|touch| touch.run.shared(only).is_some());
        self.signature & node.signature != 0 && self.only.is_none_or(is_touched)
    }

    fn clash(&self, node: &Node<'_>) -> Option<(Option<Run>, bool)> {
        let row = self.pending.row;
        // A move of a register to itself leaves a source as it is.
        if self.is_near(node)
            && !(row.guard == Guard::Sources && node.is(SELF_MOVE))
            && let Some(clash) = self.counters.clash(row, &self.first.effects, (node.instruction, &node.effects))
        {
            return Some((Some(clash.registers), clash.reads));
        }
        let indexes = self.is_cautious && (node.effects.is_indexed || node.is(STARTS_INDEXING));
        let indexes_vectors = !node.is(SALU) || node.is(STARTS_INDEXING);
        let mut busy = self.counters.guarded(row, &self.first.effects);
        (indexes && busy.any(|touch| touch.run.is_vector() == indexes_vectors)).then_some((None, true))
    }
}

impl Watcher for Load<'_> {
    #[inline]
    fn step(&mut self, _: usize, node: &Node<'_>, state: &mut State) -> Step {
        let row = self.pending.row;
        let is_answered = node.effects.control == Some(Control::BarrierWait)
            && self.first.effects.control == Some(Control::BarrierSignal);
        if self.pending.is_complete(node, state.count) || is_answered {
            return Step::Done;
        } else if node.is(DEALLOC) && self.first.is(SCRATCH_STORE) {
            return breach(FREED, None, row.counter, state.count);
        } else if (self.is_near(node) || self.is_cautious)
            && let Some((registers, reads)) = self.clash(node)
        {
            let (name, about) = match (reads, row.guard) {
                (true, _) => ("use-before-wait", "a result is read that may not have arrived"),
                (_, Guard::Results) => {
                    ("overwrite-before-wait", "a register is written that a late result may overwrite")
                }
                (_, Guard::Sources) => {
                    ("source-before-wait", "a register is overwritten that may not have been sent yet")
                }
            };
            return breach(Rule::new(name, about, row.source), registers, row.counter, state.count);
        }
        state.count += self.pending.pushed_by(node);
        Step::On
    }

    fn leave(&mut self, _: usize, to: Leave, state: State) -> Step {
        let busy = self.counters.guarded(self.pending.row, &self.first.effects).next().map(|touch| touch.run);
        match to {
            Leave::Caller if busy.is_some() => breach(RETURN, busy, self.pending.row.counter, state.count),
            Leave::Caller if self.is_owed => breach(RETURN_STORING, None, self.pending.row.counter, state.count),
            Leave::Unknown if busy.is_some() && self.is_cautious => {
                breach(EXIT, busy, self.pending.row.counter, state.count)
            }
            _ => Step::Done,
        }
    }
}

/// Loads on one counter that were issued before the code was entered, into any registers.
pub(super) struct Inherited {
    counter: Counter,
    into_vectors: bool,
    into_scalars: bool,
    is_cautious: bool,
}

impl Inherited {
    /// There is nothing to watch if nothing that the counter counts has a result.
    pub(super) fn new(counters: &Counters, counter: Counter, is_cautious: bool) -> Option<Inherited> {
        use Traffic::*;
        let has =
            |kinds: &[Traffic]| counters.table().iter().any(|it| it.counter == counter && kinds.contains(&it.traffic));
        let (into_vectors, into_scalars) = (has(&[VectorLoad, Sample, Ray, Lds, Parameter]), has(&[Scalar]));
        (into_vectors || into_scalars).then_some(Inherited { counter, into_vectors, into_scalars, is_cautious })
    }
}

impl Watcher for Inherited {
    fn step(&mut self, _: usize, node: &Node<'_>, _: &mut State) -> Step {
        // The call itself wrote the address to return to.
        let address = Run::new(Reg::Sgpr(30), 2);
        let is_busy = |run: &Run| match run.is_vector() {
            true => self.into_vectors,
            false => self.into_scalars && Registers::Data.has(*run) && run.shared(address) != Some(*run),
        };
        match node.effects.touches().iter().map(|touch| touch.run).find(is_busy) {
            _ if node.wait.get(self.counter) == Some(0) => Step::Done,
            None => Step::On,
            registers => breach(ENTRY, registers, self.counter, 0),
        }
    }

    fn leave(&mut self, _: usize, to: Leave, _: State) -> Step {
        let is_relied_on = to == Leave::Caller || to == Leave::Unknown && self.is_cautious;
        if is_relied_on { breach(ENTRY, None, self.counter, 0) } else { Step::Done }
    }
}
