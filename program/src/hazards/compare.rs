//! What a second version of some code lacks that the first has: waits, wait states, and the order of its memory.

use std::collections::{BTreeMap, BTreeSet};

use waveproof_encoding::codec;
use waveproof_semantics::{RegSet, Run, Target};

use super::code::Code;
use super::kinds::{DELAY, S_NOP, V_NOP, WAITS};
use super::node::Node;
use super::{Assume, Checker, Counter, Counters, Finding, Remedy, Rigour, Site, Unchecked, Wait, fences};
use crate::{Function, Placed};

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
        return fences::lost(sides[0], codes, assume).or_else(lost);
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
            // What follows the end knows a result by its registers.
            (finding.rule.name, counter, first, finding.registers.filter(|_| finding.rule.name == "exit-before-wait"))
        }
    };
    let bits = |side: usize, it: &Finding| {
        (it.rule.name, [it.first, Some(it.second)].map(|site| Some(*codes[side].nodes[site?.index].instruction)))
    };
    let (our_key, their_key) = (keys(0), keys(1));
    let (mut by_bits, mut by_key) = (rustc_hash::FxHashMap::<_, Vec<usize>>::default(), BTreeMap::<_, Vec<_>>::new());
    for (index, finding) in ours.iter().enumerate() {
        by_bits.entry(bits(0, finding)).or_default().push(index);
        by_key.entry(our_key(finding)).or_default().push(index);
    }
    // Each finding excuses only one, which lacks no more wait states.
    let mut is_spent = vec![false; ours.len()];
    theirs.sort_by_key(|it| (!by_bits.contains_key(&bits(1, it)), it.second, it.remedy.weakness()));
    theirs.retain(|finding| {
        let alike = by_bits.get(&bits(1, finding)).into_iter().chain(by_key.get(&their_key(finding))).flatten();
        let is_as_bad = |it: &Finding| finding.is_wait() || it.remedy.weakness() <= finding.remedy.weakness();
        let excuse = alike.copied().find(|&index| !is_spent[index] && is_as_bad(&ours[index]));
        excuse.map(|index| is_spent[index] = true).is_none()
    });
    theirs
}
