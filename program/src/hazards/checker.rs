//! Starts a watch at every instruction that a row of either table is about, and collects what the watches find.

use std::ops::RangeInclusive;

use waveproof_semantics::{Target, WaveSize};

use super::code::Code;
use super::forwarding::Trail;
use super::kinds::{Kinds, PADDING};
use super::loads::{Inherited, Load};
use super::node::Node;
use super::pairs::Pair;
use super::walk::{Hit, Walker};
use super::watches::Second;
use super::{Counter, Finding, Remedy, Row, Site, Unchecked, Wait};
use crate::Function;

/// What is known of the surroundings of the code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Assume {
    /// It may run with XNACK on, so that memory instructions are replayed after a page fault.
    pub xnack: bool,
    /// The counters on which loads may be outstanding when the first function is entered. A function that keeps
    /// LLVM's calling convention has all of them without this.
    pub inherited: Wait,
    /// How much benefit of the doubt it gets.
    pub rigour: Rigour,
}

/// How much is reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rigour {
    /// Not the [disputed](super::Rule::is_disputed) rules. And a matrix product counts for as many wait states as it
    /// must wait for the one before. That suits code that was scheduled by hand.
    Lenient,
    /// What LLVM would mend.
    #[default]
    Usual,
    /// Also what is wrong only in some surroundings: a load that is outstanding at the end of a snippet or when M0 picks
    /// a register, a store that is when a function returns, and a rule that only `s_delay_alu` keeps.
    /// That suits a comparison of two sides.
    Cautious,
}

/// The result of a check.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Checked {
    /// In the order of their second instructions. Of several with the same rule and counter there, this has the one
    /// that needs most.
    pub findings: Vec<Finding>,
    /// Where paths could not be followed.
    pub unchecked: Vec<Unchecked>,
}

/// One row of a table at one node.
#[derive(Clone, Copy)]
pub(super) enum Watch {
    Load(usize, &'static Row),
    Pair(usize, &'static Pair),
    /// From the start of a function.
    Inherited(usize, Counter),
}

impl Watch {
    pub(super) fn first(self) -> Option<usize> {
        match self {
            Watch::Load(at, _) | Watch::Pair(at, _) => Some(at),
            Watch::Inherited(..) => None,
        }
    }
}

/// The check of some functions.
pub struct Checker<'a> {
    pub(super) code: Code<'a>,
    pub(super) walker: Walker,
    assume: Assume,
    /// The rows that the code has instructions for on both sides.
    pairs: Vec<&'static Pair>,
    trail: Trail,
}

impl<'a> Checker<'a> {
    /// Prepares to check functions that may call each other by their names.
    pub fn new(target: Target, functions: &'a [Function], assume: Assume) -> Checker<'a> {
        let code = Code::new(target, functions);
        let (chip, present) = (code.counters.chip, code.nodes.iter().fold(0, |all, node| all | node.kinds));
        let optional = [(target.wave() == WaveSize::W64, chip.wave64_pairs), (assume.xnack, chip.xnack_pairs)];
        let rows = chip.pairs.iter().copied().chain(optional.into_iter().filter_map(|(on, rows)| on.then_some(rows)));
        let has = |kinds: Kinds, also: Kinds| present & kinds != 0 && present & also == also;
        let pairs =
            rows.flatten().filter(|it| has(it.first.kinds, it.first.also) && has(it.second.kinds, it.second.also));
        let pairs = pairs.filter(|it| !it.rule.is_disputed || assume.rigour != Rigour::Lenient).collect();
        Checker { code, walker: Walker::default(), assume, pairs, trail: Trail::default() }
    }

    /// Checks every path.
    pub fn check(&mut self) -> Checked {
        let (mut findings, stopped) = self.all_findings();
        let counter = |finding: &Finding| match finding.remedy {
            Remedy::Wait(wait) => wait.iter().next().map(|(counter, _)| counter),
            _ => None,
        };
        findings.sort_by_key(|it| (it.second, it.rule.name, counter(it), it.remedy.weakness()));
        findings.dedup_by_key(|it| (it.second, it.rule.name, counter(it)));
        Checked { findings, unchecked: self.code.unchecked.iter().copied().chain(stopped).collect() }
    }

    /// A finding for each pair of instructions, and where the check stopped if it did.
    pub(super) fn all_findings(&mut self) -> (Vec<Finding>, Option<Unchecked>) {
        let mut findings = Vec::new();
        let stopped = self.run_all(|checker, watch| {
            findings.extend(checker.walker.hits.iter().map(|hit| checker.finding(watch, hit)));
        });
        (findings, stopped)
    }

    /// Runs every watch, and calls `after` while the walker still has what it saw.
    pub(super) fn run_all(&mut self, mut after: impl FnMut(&Self, Watch)) -> Option<Unchecked> {
        self.walker = Walker::default();
        let mut run = |checker: &mut Self, watch| {
            if checker.run(watch) {
                after(checker, watch);
            }
        };
        for function in 0..self.code.is_callable.len() {
            let nodes = self.code.starts[function]..self.code.starts[function + 1];
            for &counter in Counter::ALL.iter().filter(|_| !nodes.is_empty()) {
                if self.code.is_callable[function] || function == 0 && self.assume.inherited.get(counter).is_some() {
                    run(self, Watch::Inherited(nodes.start, counter));
                }
            }
            for at in nodes {
                let kinds = if self.code.reached[at] { self.code.nodes[at].kinds } else { continue };
                let rows = self.code.nodes[at].traffic.map(|traffic| self.code.counters.rows(traffic));
                rows.unwrap_or_default().iter().for_each(|row| run(self, Watch::Load(at, row)));
                for index in 0..self.pairs.len() {
                    let pair = self.pairs[index];
                    if kinds & pair.first.kinds != 0 && self.may_be_followed(at, pair) {
                        run(self, Watch::Pair(at, pair));
                    }
                }
                if self.walker.is_spent(&self.code) {
                    return Some(Unchecked::Budget(self.code.site(at)));
                }
            }
        }
        None
    }

    /// A quick look at the next few instructions, which spares most rows of wait states their walk.
    #[inline]
    fn may_be_followed(&self, at: usize, pair: &Pair) -> bool {
        let nodes = &self.code.nodes[at..];
        let Some(states) = Second::states(pair.gap, &nodes[0]) else { return true };
        // Padding may be all that keeps a second instruction away, and only a walk tells `surplus` so.
        let is_of_interest = |near: &[Node<'_>]| !near[0].goes_straight || near[1].is(pair.second.kinds | PADDING);
        nodes.len() <= states.into() || nodes.windows(2).take(states.into()).any(is_of_interest)
    }

    /// Runs one watch, unless it has nothing to watch.
    #[inline]
    pub(super) fn run(&mut self, watch: Watch) -> bool {
        let (code, walker, rigour) = (&self.code, &mut self.walker, self.assume.rigour);
        let is_cautious = rigour == Rigour::Cautious;
        let may_return = |at| is_cautious && code.is_callable[code.site(at).function];
        match watch {
            Watch::Load(at, row) => Load::new(code.counters, &code.nodes[at], row, is_cautious, may_return(at))
                .map(|mut watcher| walker.walk(code, at, true, &mut watcher)),
            Watch::Inherited(at, counter) => Inherited::new(code.counters, counter, is_cautious)
                .map(|mut watcher| walker.walk(code, at, false, &mut watcher)),
            Watch::Pair(at, pair) => {
                let (first, trail) = (&code.nodes[at], &mut self.trail);
                let signature = pair.first.signature(first);
                trail.clear();
                (signature != 0)
                    .then(|| walker.walk(code, at, true, &mut Second { code, pair, first, signature, trail, rigour }))
            }
        }
        .is_some()
    }

    fn finding(&self, watch: Watch, hit: &Hit) -> Finding {
        let site = |at: usize| self.code.site(at);
        let first = watch.first().map(site);
        let mut path: Vec<RangeInclusive<Site>> = Vec::new();
        for nodes in &hit.path {
            let (start, end) = (site(*nodes.start()), site(*nodes.end()));
            let joined =
                path.pop_if(|last| (last.end().function, last.end().index + 1) == (start.function, start.index));
            path.push(joined.map_or(start, |last| *last.start())..=end);
        }
        let breach = hit.breach;
        Finding {
            rule: breach.rule,
            first,
            second: site(hit.at),
            registers: breach.registers,
            path,
            remedy: breach.remedy,
        }
    }
}
