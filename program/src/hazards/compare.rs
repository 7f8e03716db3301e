//! What a second version of some code lacks that the first has: waits, wait states, and the order of its memory.

use std::collections::{BTreeMap, BTreeSet};

use waveproof_encoding::codec;
use waveproof_semantics::{RegSet, Run, Target};

use super::code::Code;
use super::kinds::{DELAY, S_NOP, V_NOP, WAITS};
use super::node::Node;
use super::ordering::{self, Class, Operation, Overtaker, synchronising};
use super::{Assume, Checker, Counter, Counters, Finding, Remedy, Rigour, Site, Synchronising, Unchecked, Wait};
use crate::{Function, Placed};

/// The most synchronising instructions times operations whose order is compared.
const MAX_WORK: usize = 20_000_000;

/// How the second side is less safe than the first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Regression {
    /// It breaks a rule in a place where the first does not.
    Finding(Box<Finding>),
    /// Likewise, but the rule is disputed, or whether it is broken depends on the code around.
    Doubt(Box<Finding>),
    /// It goes on to a later instruction while an earlier one is outstanding, where the first waits. That is wrong if
    /// the wait stood for a fence.
    Overtaken {
        /// The operation.
        earlier: Site,
        /// What may overtake it, or `None` for whatever comes after the code.
        later: Option<Site>,
    },
    /// It lacks this wait of the first side, or has it too late. The wait can only be for an operation from before.
    Inherited(Site),
    /// It has too many paths to tell.
    TooLong,
}

/// The first way in which the second function is less safe than the first, if there is one.
///
/// Code from before a compiler's wait pass breaks many rules and has no waits. If both sides are such, nothing counts.
pub fn regression(target: Target, sides: [&Function; 2]) -> Option<Regression> {
    // Waits with which the first side starts can only be for what came before it.
    let counters = Counters::of(target.arch());
    let leading = sides[0].instructions.iter().take_while(|placed| counters.only_waits(&placed.instruction));
    let inherited = leading.flat_map(|it| counters.wait(&it.instruction).iter()).filter(|it| it.1 == 0).collect();
    let inherited = if sides[0].setup.descriptor.is_some() { Wait::NONE } else { inherited };
    // A nop between two memory instructions is there for XNACK.
    let sends = |placed: &Placed| counters.traffic(&placed.instruction).is_some();
    let is_nop = |placed: &Placed| codec(target).isa().opcode(placed.instruction.opcode()).name == "s_nop";
    let xnack = sides[0].instructions.windows(3).any(|near| sends(&near[0]) && is_nop(&near[1]) && sends(&near[2]));
    let assume = Assume { xnack, inherited, rigour: Rigour::Cautious };
    let mut checkers = sides.map(|side| Checker::new(target, std::slice::from_ref(side), assume));
    let [(ours, stopped), (theirs, also_stopped)] = checkers.each_mut().map(Checker::all_findings);
    if matches!(stopped.or(also_stopped), Some(Unchecked::Budget(_))) {
        return Some(Regression::TooLong);
    }
    let codes = checkers.each_ref().map(|checker| &checker.code);
    let mut gained = gained(codes, [ours, theirs]);
    if gained.is_empty() {
        let is_kernel = sides[0].setup.descriptor.is_some();
        let lost = || lost_inherited(codes).filter(|_| !is_kernel).map(Regression::Inherited);
        return overtaken(target, sides[0], codes, assume).or_else(lost);
    }
    // What even a lenient check finds is certain.
    let lenient = Assume { rigour: Rigour::Lenient, ..Assume::default() };
    let certain = Checker::new(target, std::slice::from_ref(sides[1]), lenient).all_findings().0;
    let certain = BTreeSet::from_iter(certain.iter().map(|it| (it.rule, it.first, it.second)));
    Some(match gained.iter().position(|it| certain.contains(&(it.rule, it.first, it.second))) {
        Some(position) => Regression::Finding(Box::new(gained.swap_remove(position))),
        None => Regression::Doubt(Box::new(gained.swap_remove(0))),
    })
}

/// A wait that the first side makes before it has any operation of its own, and that the second does not keep. To keep
/// it, the second must wait as strongly before it sends anything, reaches a barrier or touches a further register.
fn lost_inherited([first, second]: [&Code<'_>; 2]) -> Option<Site> {
    let is_quiet = |node: &&Node<'_>| node.traffic.is_none() && node.effects.control.is_none();
    let runs = |node: &Node<'_>| Vec::from_iter(node.effects.touches().iter().map(|touch| touch.run));
    let mut touched = RegSet::default();
    for (at, node) in first.nodes.iter().take_while(is_quiet).enumerate() {
        runs(node).into_iter().for_each(|run| touched.insert(run));
        let is_free = |node: &&Node<'_>| runs(node).into_iter().flat_map(Run::iter).all(|reg| touched.contains(reg));
        let is_kept = |(counter, count): (Counter, u8)| {
            let mut early = second.nodes.iter().take_while(is_quiet).take_while(is_free);
            !counter.is_for_memory() || early.any(|node| node.wait.get(counter).is_some_and(|theirs| theirs <= count))
        };
        if node.is(WAITS) && !node.wait.iter().all(is_kept) {
            return Some(first.site(at));
        }
    }
    None
}

fn gained(codes: [&Code<'_>; 2], [ours, mut theirs]: [Vec<Finding>; 2]) -> Vec<Finding> {
    // A side that has waits for memory has been through that pass, and one with nops or other waits through the next.
    let has = |for_memory: bool| {
        let is_such = |wait: Wait| wait.iter().any(|(counter, _)| counter.is_for_memory() == for_memory);
        let nops = if for_memory { 0 } else { S_NOP | V_NOP | DELAY };
        codes[0].nodes.iter().any(|node| node.is(nops) || node.is(WAITS) && is_such(node.wait))
    };
    let lacks_waits = !has(true) && ours.iter().any(Finding::is_wait);
    let is_finished = has(true) || has(false);
    let lacks_states = !is_finished && ours.iter().any(|it| !it.rule.is_disputed);
    theirs.retain(|it| if it.is_wait() { !lacks_waits } else { !lacks_states });
    // A disputed rule holds only for code that shows that it has been through those passes.
    theirs.retain(|it| is_finished || !it.rule.is_disputed);
    // Otherwise findings are matched by their rule and their first instruction: the same bits, or else the same place
    // among the instructions with that opcode.
    let keys = |side: usize| {
        let (nodes, mut seen) = (&codes[side].nodes, BTreeMap::new());
        let ranks = nodes.iter().map(|it| *seen.entry(it.instruction.opcode()).and_modify(|n| *n += 1).or_insert(0));
        let ranks = Vec::from_iter(ranks);
        move |finding: &Finding| {
            let first = finding.first.map(|site| (nodes[site.index].instruction.opcode(), ranks[site.index]));
            let counter =
                if let Remedy::Wait(wait) = finding.remedy { wait.iter().next().map(|it| it.0) } else { None };
            (finding.rule.name, counter, first)
        }
    };
    let bits = |side: usize, it: &Finding| {
        (it.rule.name, [it.first, Some(it.second)].map(|site| Some(*codes[side].nodes[site?.index].instruction)))
    };
    let (our_key, their_key) = (keys(0), keys(1));
    let known = BTreeSet::from_iter(ours.iter().map(our_key));
    let mut same = rustc_hash::FxHashMap::<_, usize>::default();
    ours.iter().for_each(|finding| *same.entry(bits(0, finding)).or_default() += 1);
    theirs.sort_by_key(|it| (!known.contains(&their_key(it)), it.second, it.remedy.weakness()));
    theirs.retain(|finding| {
        let left = same.entry(bits(1, finding)).or_default();
        let is_new = *left == 0 && !known.contains(&their_key(finding));
        *left = left.saturating_sub(1);
        is_new
    });
    theirs
}

fn overtaken(target: Target, first: &Function, codes: [&Code<'_>; 2], assume: Assume) -> Option<Regression> {
    let [Some(ours), Some(theirs)] = codes.map(ordering::summary) else { return Some(Regression::TooLong) };
    let found = |operation: &Operation, by: &Overtaker| {
        let later = Some(codes[1].site(*operation.overtakers.get(by)?)).filter(|_| *by != Overtaker::Exit);
        Some(Regression::Overtaken { earlier: codes[1].site(operation.at), later })
    };
    // Sides may merge or split accesses. So the second must have both more outstanding and fewer complete.
    let worse = |class: Class, by: [Overtaker; 2]| {
        let [(open, done), (now_open, now_done)] = [(&ours, by[0]), (&theirs, by[1])].map(|(all, by)| {
            let same = all.iter().filter(|it| it.class == class);
            let open = same.clone().filter(|it| it.overtakers.contains_key(&by)).count();
            (open, same.count() - open)
        });
        let latest = || theirs.iter().rev().filter(|it| it.class == class).find_map(|it| found(it, &by[1]));
        (now_open > open && now_done < done).then(latest)?
    };
    let classes = BTreeSet::from_iter(theirs.iter().map(|it| it.class));
    let (our_points, their_points) = (ordering::points(codes[0]), ordering::points(codes[1]));
    if their_points.values().map(BTreeSet::len).sum::<usize>() * (ours.len() + theirs.len()) > MAX_WORK {
        return Some(Regression::TooLong);
    }
    let paired = their_points.iter().flat_map(|(role, points)| {
        our_points.get(role).into_iter().flatten().zip(points).map(move |(&ours, &theirs)| (*role, [ours, theirs]))
    });
    let is_read = |class: &Class| matches!(class, Class::GlobalRead | Class::LdsRead);
    // Before each point, and after each one that is an operation itself.
    for (role, points) in paired {
        let mut before = classes.iter().filter(|class| role != Synchronising::CoherentLoad || !is_read(class));
        let [our_point, their_point] = [(&ours, points[0]), (&theirs, points[1])]
            .map(|(all, at)| all.binary_search_by_key(&at, |it| it.at).ok().map(|index| &all[index]));
        let after = || {
            let is_held = our_point?.overtakers.keys().all(|by| *by == Overtaker::Exit);
            let mut by = their_point?.overtakers.keys().filter(|by| **by != Overtaker::Exit);
            found(their_point?, by.next().filter(|_| is_held)?)
        };
        if let Some(found) = before.find_map(|&class| worse(class, points.map(Overtaker::Point))).or_else(after) {
            return Some(found);
        }
    }
    let mut written =
        classes.iter().filter(|class| !is_read(class) && !is_incidental(**class, codes[0], [&ours, &theirs]));
    let at_exit = written.find_map(|&class| worse(class, [Overtaker::Exit; 2]));
    let into_lds = [Class::LdsRead, Class::LdsWrite].map(|by| [Overtaker::Access(by); 2]);
    at_exit.or_else(|| into_lds.into_iter().find_map(|by| worse(Class::LoadToLds, by))).or_else(|| {
        // Within a workgroup, an atomic load or store has no bits to show it. A wait that no register needs gives it away.
        let pairs = classes.iter().flat_map(|&class| classes.iter().map(move |&by| (class, by)));
        let lost =
            Vec::from_iter(pairs.filter_map(|(class, by)| Some((class, worse(class, [Overtaker::Access(by); 2])?))));
        let fenced = if lost.is_empty() { BTreeSet::new() } else { fenced(target, first, codes[0], &ours, assume) };
        lost.into_iter().find(|(class, _)| fenced.contains(class)).map(|(_, found)| found)
    })
}

/// Whether the first side completes its stores of a class only by waiting for a later load that the second side does
/// not make, as when a stored value is forwarded. Such a wait may go with its load.
fn is_incidental(class: Class, first: &Code<'_>, [ours, theirs]: [&[Operation]; 2]) -> bool {
    let read = if class == Class::LdsWrite { Class::LdsRead } else { Class::GlobalRead };
    let counters = |it: &Operation| {
        let rows = first.nodes[it.at].traffic.map(|traffic| first.counters.rows(traffic)).unwrap_or_default();
        Vec::from_iter(rows.iter().map(|row| row.counter))
    };
    let is_plain = |it: &Operation| synchronising(codec(first.target).isa(), first.nodes[it.at].instruction).is_none();
    let rides_along = |store: &Operation| {
        let load = store.overtakers.get(&Overtaker::Access(read)).and_then(|&at| ours.iter().find(|it| it.at == at));
        load.is_some_and(|load| is_plain(store) && counters(load) == counters(store))
    };
    let [before, after] = [ours, theirs].map(|all| all.iter().filter(|it| it.class == read).count());
    matches!(class, Class::LdsWrite | Class::GlobalWrite)
        && after < before
        && ours.iter().filter(|it| it.class == class).all(rides_along)
}

/// The classes of operation that a side waits for in some place where no rule makes it.
fn fenced(target: Target, side: &Function, code: &Code<'_>, all: &[Operation], assume: Assume) -> BTreeSet<Class> {
    let spare = Checker::new(target, std::slice::from_ref(side), assume).surplus(|it| code.nodes[it.index].is(WAITS));
    let dropped = spare.iter().flat_map(|edit| {
        let left = edit.becomes.map_or(Wait::NONE, |weaker| code.counters.wait(&weaker));
        code.nodes[edit.site.index].wait.iter().filter(move |&(counter, _)| left.get(counter).is_none())
    });
    let counters = BTreeSet::from_iter(dropped.map(|(counter, _)| counter));
    let rows =
        |it: &Operation| code.nodes[it.at].traffic.map(|traffic| code.counters.rows(traffic)).unwrap_or_default();
    all.iter().filter(|it| rows(it).iter().any(|row| counters.contains(&row.counter))).map(|it| it.class).collect()
}
