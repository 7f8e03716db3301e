//! Works out the waits and wait states that code lacks.
//!
//! The findings are taken in the order of the code. A remedy is made part of its node at once, and each later finding
//! is looked for again before it gets one, since an earlier remedy has often dealt with it.

use std::collections::BTreeMap;

use waveproof_semantics::isa::Instruction;

use super::checker::Watch;
use super::kinds::WAITS;
use super::{Checker, Filler, Remedy, Site, Wait};

/// A change to one instruction of a function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edit {
    /// The instruction.
    pub site: Site,
    /// What is put before it, and so runs on every path to it.
    pub inserted: Vec<Instruction>,
    /// What stands in its place. With nothing, it is dropped.
    pub becomes: Option<Instruction>,
}

#[derive(Clone, Copy, Default)]
struct Patch {
    wait: Wait,
    filler: Option<Filler>,
    states: u8,
    /// For a wait instruction, a stronger one.
    stronger: Option<Instruction>,
}

impl Checker<'_> {
    /// The least edits that leave no finding, in the order of the code. A wait goes into a wait instruction just
    /// before it, if that has room. Only the pairs of a first and a second instruction that `is_wanted` takes count.
    pub fn mend(mut self, is_wanted: impl Fn(Option<Site>, Site) -> bool) -> Vec<Edit> {
        let (mut patches, mut open) = (BTreeMap::new(), Vec::new());
        self.run_all(|checker, watch| {
            // A new wait or filler is a wait state too, so nops come last.
            let rank = |remedy: Remedy| (matches!(remedy, Remedy::States(_)), remedy.weakness());
            let first = watch.first().map(|at| checker.code.site(at));
            let hits = checker.walker.hits.iter().filter(|hit| is_wanted(first, checker.code.site(hit.at)));
            open.extend(hits.map(|hit| (hit.at, rank(hit.breach.remedy), watch)));
        });
        open.sort_by_key(|&(at, rank, _)| (at, rank));
        open.into_iter().for_each(|(at, _, watch)| self.patch(at, watch, &mut patches));
        let arch = self.code.target.arch();
        let edit = |(at, patch): (usize, Patch)| {
            let remedies = [Some(Remedy::Wait(patch.wait)), patch.filler.map(Remedy::Filler)];
            let remedies = remedies.into_iter().flatten().chain([Remedy::States(patch.states)]);
            let inserted = remedies.flat_map(|remedy| remedy.instructions(arch)).collect();
            let becomes = patch.stronger.or(Some(*self.code.nodes[at].instruction));
            Edit { site: self.code.site(at), inserted, becomes }
        };
        patches.into_iter().map(edit).collect()
    }

    fn patch(&mut self, at: usize, watch: Watch, patches: &mut BTreeMap<usize, Patch>) {
        self.run(watch);
        let remedies = self.walker.hits.iter().filter(|hit| hit.at == at).map(|hit| hit.breach.remedy);
        let Some(mut remedy) = remedies.min_by_key(|remedy| remedy.weakness()) else { return };
        let (counters, nodes) = (self.code.counters, &mut self.code.nodes);
        if let Remedy::Wait(wait) = &mut remedy {
            for before in (0..at).rev() {
                if !nodes[before].is(WAITS) || !nodes[before].goes_straight {
                    break;
                }
                let old = patches.get(&before).and_then(|it| it.stronger).unwrap_or(*nodes[before].instruction);
                let mut stronger = old;
                let rest = counters.forms.strengthen(&mut stronger, *wait);
                if stronger != old && counters.wait(&stronger) != Wait::NONE {
                    patches.entry(before).or_default().stronger = Some(stronger);
                    nodes[before].wait = nodes[before].wait.and(*wait);
                    *wait = rest;
                }
            }
        }
        if remedy == Remedy::Wait(Wait::NONE) {
            return;
        }
        let (patch, node) = (patches.entry(at).or_default(), &mut nodes[at]);
        match remedy {
            Remedy::Wait(wait) => (patch.wait, node.wait) = (patch.wait.and(wait), node.wait.and(wait)),
            Remedy::States(count) => patch.states += count,
            Remedy::Filler(filler) => patch.filler = patch.filler.max(Some(filler)),
        }
        node.added_filler = patch.filler;
        node.added_states = patch.states + u8::from(patch.wait != Wait::NONE) + u8::from(patch.filler.is_some());
    }
}
