//! The waits that order memory for other waves, which no register shows the need of.
//!
//! A fence in the source becomes waits: before a barrier, a cache operation or a store that publishes, and after a load
//! that acquires. The code alone does not say which waits are such. But a comparison can ask that whatever one side has
//! complete at those points, the other has too.

use std::collections::{BTreeMap, BTreeSet};

use waveproof_encoding::codec;
use waveproof_semantics::Feature;
use waveproof_semantics::definition::Control;
use waveproof_semantics::isa::{Field, Format, Instruction, Isa, Trait};

use super::code::{Code, Leave};
use super::loads::Pending;
use super::node::Node;
use super::walk::{State, Step, Walker, Watcher};
use super::{Counter, Guard, Row, Traffic};

/// The message that only frees a wave's VGPRs, and so tells nobody anything.
const DEALLOC_VGPRS: u32 = 3;

/// The part that an instruction plays among waves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Synchronising {
    /// It signals a barrier, or sends a message.
    Barrier,
    /// It invalidates a cache, or writes one back.
    Cache,
    /// It is an atomic.
    Atomic,
    /// It is a load with bits that make it see the stores of others.
    CoherentLoad,
    /// It is a store with bits that make others see it.
    CoherentStore,
}

/// The bits of an access that say who must see it, or whose stores it must see. Hints on reuse are not among them.
pub fn coherence(isa: &Isa, instruction: &Instruction) -> u32 {
    let get = |field| instruction.get(field);
    // An atomic has `glc` to say that it returns a value.
    let glc = if isa.opcode(instruction.opcode()).has(Trait::Atomic) { 0 } else { get(Field::Glc) };
    let dlc = if isa.arch().has(Feature::CoherentDlc) { get(Field::Dlc) } else { 0 };
    glc | (get(Field::Sc1) | dlc) << 1 | get(Field::Scope) << 2
}

/// The part that an instruction plays among waves, if it has one.
pub fn synchronising(isa: &Isa, instruction: &Instruction) -> Option<Synchronising> {
    let opcode = isa.opcode(instruction.opcode());
    let name = opcode.name.as_str();
    let is_memory = !opcode.format.is_scalar_alu() && !opcode.format.is_vector_alu();
    let is_transfer =
        || ["load", "read", "store", "write", "permute", "swizzle", "nop"].iter().any(|it| name.contains(it));
    Some(match () {
        _ if matches!(name, "s_barrier" | "s_barrier_signal" | "s_barrier_signal_isfirst") => Synchronising::Barrier,
        _ if name == "s_sendmsg" && instruction.get(Field::Simm16) != DEALLOC_VGPRS => Synchronising::Barrier,
        _ if name == "s_icache_inv" || name.starts_with("s_dcache_") => Synchronising::Cache,
        _ if !is_memory => return None,
        _ if opcode.operands.is_empty() && opcode.format != Format::Ds => Synchronising::Cache,
        _ if opcode.has(Trait::Atomic) || name.contains("xchg") => Synchronising::Atomic,
        _ if opcode.format == Format::Ds && !is_transfer() => Synchronising::Atomic,
        _ if coherence(isa, instruction) == 0 => return None,
        _ if opcode.has(Trait::Store) => Synchronising::CoherentStore,
        _ => Synchronising::CoherentLoad,
    })
}

/// What an operation does to memory that other waves can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    GlobalRead,
    GlobalWrite,
    LdsRead,
    LdsWrite,
    /// It writes LDS with what it loads, or stores what it reads there.
    LoadToLds,
    Cache,
}

fn class(isa: &Isa, node: &Node<'_>) -> Option<Class> {
    let opcode = isa.opcode(node.instruction.opcode());
    let writes = opcode.has(Trait::Store) || opcode.has(Trait::Atomic);
    Some(match node.traffic? {
        Traffic::LoadToLds | Traffic::StoreFromLds | Traffic::Tile => Class::LoadToLds,
        _ if opcode.format == Format::Scratch || opcode.name.contains("permute") || opcode.name.contains("swizzle") => {
            return None;
        }
        Traffic::Invalidate | Traffic::WriteBack => Class::Cache,
        Traffic::Lds | Traffic::Gds if opcode.name.contains("load") || opcode.name.contains("read") => Class::LdsRead,
        Traffic::Lds | Traffic::Gds => Class::LdsWrite,
        _ if writes => Class::GlobalWrite,
        Traffic::VectorLoad | Traffic::FlatLoad | Traffic::Sample | Traffic::Ray => Class::GlobalRead,
        // Compilers use plain scalar loads only for what nothing writes.
        Traffic::Scalar if opcode.name.starts_with("s_dcache_") => Class::Cache,
        Traffic::Scalar if coherence(isa, node.instruction) != 0 => Class::GlobalRead,
        _ => return None,
    })
}

/// What happens while an operation is still outstanding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Overtaker {
    /// The node at this position, which synchronises.
    Point(usize),
    /// Some plain access of this class.
    Access(Class),
    /// Control leaves for a caller, or for whatever follows a snippet.
    Exit,
}

struct Overtaken<'a> {
    isa: &'a Isa,
    pending: Pending,
    /// Each with the first node at which it happens.
    by: &'a mut BTreeMap<Overtaker, usize>,
    /// Every access to LDS among those nodes.
    in_lds: BTreeSet<usize>,
}

impl Watcher for Overtaken<'_> {
    fn step(&mut self, at: usize, node: &Node<'_>, state: &mut State) -> Step {
        if self.pending.is_complete(node, state.count) {
            return Step::Done;
        } else if node.traffic.is_some()
            || matches!(node.effects.control, Some(Control::Barrier | Control::BarrierSignal))
        {
            let point = synchronising(self.isa, node.instruction).map(|_| Overtaker::Point(at));
            let class = class(self.isa, node);
            for overtaker in point.into_iter().chain(class.map(Overtaker::Access)) {
                self.by.entry(overtaker).or_insert(at);
            }
            let is_filling =
                matches!(self.pending.row.traffic, Traffic::LoadToLds | Traffic::StoreFromLds | Traffic::Tile);
            self.in_lds.extend((is_filling && matches!(class, Some(Class::LdsRead | Class::LdsWrite))).then_some(at));
        }
        state.count += self.pending.pushed_by(node);
        Step::On
    }

    fn leave(&mut self, at: usize, to: Leave, _: State) -> Step {
        if to != Leave::Callee {
            self.by.entry(Overtaker::Exit).or_insert(at);
        }
        Step::On
    }
}

/// The operations on memory that other waves can reach, on each of their counters.
pub(super) fn operations<'c>(code: &'c Code<'_>) -> impl Iterator<Item = (usize, &'static Row)> + 'c {
    let isa = codec(code.target).isa();
    let shared =
        code.nodes.iter().enumerate().filter(move |&(at, node)| code.reached[at] && class(isa, node).is_some());
    shared.flat_map(|(at, node)| {
        let rows = node.traffic.map(|traffic| code.counters.rows(traffic)).unwrap_or_default();
        rows.iter().filter(|row| row.guard == Guard::Results).map(move |row| (at, row))
    })
}

/// Follows the operation at a node, or with `None` one from before the code. Gives how many accesses to LDS overtake it,
/// if it is a load into LDS.
fn overtake(
    code: &Code<'_>,
    walker: &mut Walker,
    (at, row): (Option<usize>, &'static Row),
    by: &mut BTreeMap<Overtaker, usize>,
) -> usize {
    let (isa, pending) = (codec(code.target).isa(), Pending::new(code.counters, row));
    let mut watcher = Overtaken { isa, pending, by, in_lds: BTreeSet::new() };
    walker.walk(code, at.unwrap_or(0), at.is_some(), &mut watcher);
    watcher.in_lds.len()
}

/// How many things overtake an operation that a fence may have been meant to hold back.
pub(super) fn breaches(code: &Code<'_>, walker: &mut Walker, at: usize, row: &'static Row) -> usize {
    let (isa, node, mut by) = (codec(code.target).isa(), &code.nodes[at], BTreeMap::new());
    overtake(code, walker, (Some(at), row), &mut by);
    let is_marked = synchronising(isa, node.instruction).is_some() || class(isa, node) == Some(Class::LoadToLds);
    by.keys().filter(|it| is_marked || !matches!(it, Overtaker::Access(_))).count()
}

/// An operation on one of its counters, and all that overtakes it there.
pub(super) struct Operation {
    /// Its node, unless it is from before the code.
    pub(super) at: Option<usize>,
    pub(super) class: Class,
    pub(super) counter: Counter,
    pub(super) overtakers: BTreeMap<Overtaker, usize>,
    /// For a load into LDS, how many accesses to LDS overtake it.
    pub(super) in_lds: usize,
}

/// Where stores have a counter of their own, no convention completes them on entry.
pub(super) fn inherited(code: &Code<'_>) -> impl Iterator<Item = &'static Row> {
    let rows = code.counters.rows(Traffic::VectorStore).iter().filter(|_| !code.nodes.is_empty());
    rows.filter(|row| matches!(row.counter, Counter::Vs | Counter::Store))
}

/// Whether a node only invalidates a cache. A write-back must be waited for like a store.
pub(super) fn only_invalidates(code: &Code<'_>, at: usize) -> bool {
    code.nodes[at].traffic == Some(Traffic::Invalidate)
}

/// Every operation of some code, in order. It is `None` if there are too many paths.
/// Unless the code is a kernel, a store from before it is among them.
pub(super) fn summary(code: &Code<'_>, is_kernel: bool) -> Option<Vec<Operation>> {
    let (isa, mut walker, mut all) = (codec(code.target).isa(), Walker::default(), Vec::new());
    let earlier = inherited(code).filter(|_| !is_kernel);
    let own = operations(code).map(|(at, row)| (Some(at), row));
    for (at, row) in earlier.map(|row| (None, row)).chain(own) {
        let (class, mut overtakers) =
            (at.map_or(Some(Class::GlobalWrite), |at| class(isa, &code.nodes[at]))?, BTreeMap::new());
        let in_lds = overtake(code, &mut walker, (at, row), &mut overtakers);
        all.push(Operation { at, class, counter: row.counter, overtakers, in_lds });
        if walker.is_spent(code) {
            return None;
        }
    }
    Some(all)
}

/// The nodes that synchronise, in order, by the part that they play.
pub(super) fn points(code: &Code<'_>) -> BTreeMap<Synchronising, BTreeSet<usize>> {
    let (isa, mut points) = (codec(code.target).isa(), BTreeMap::<_, BTreeSet<_>>::new());
    for (at, node) in code.nodes.iter().enumerate().filter(|&(at, _)| code.reached[at]) {
        synchronising(isa, node.instruction)
            .into_iter()
            .for_each(|role| _ = points.entry(role).or_default().insert(at));
    }
    points
}
