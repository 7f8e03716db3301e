//! The rules found so far, and for each slice that can be improved, which rules do that.
//!
//! One rule implies another here if the optimizer does as well without the other, on all the code that it was found in.

use std::collections::{BTreeMap, BTreeSet};

use waveproof_prover::Error;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::Instruction;
use waveproof_semantics::{RegSet, Target};

use super::Terms;
use super::cut::{Claims, Corpus};
use super::slice::FIRST_SPARE;
use super::text::Body;
use crate::cost::Cost;
use crate::optimize::{Glance, Optimizer};
use crate::rules::Rule;

/// The names of findings, as the optimizer knows them, are this and a number. No rule file can have such a name.
const PREFIX: &str = "#";

pub(super) struct Finding {
    pub(super) body: Body,
    /// Where it was found, and what it makes of that slice.
    pub(super) slice: usize,
    pub(super) after: Vec<Instruction>,
    rule: Rule,
    pub(super) is_implied: bool,
}

/// A slice that can be improved.
pub(super) struct Hit {
    pub(super) slice: usize,
    pub(super) after: Vec<Instruction>,
    /// The findings that that takes, and the rules that were known before.
    pub(super) findings: BTreeSet<usize>,
    pub(super) known: BTreeSet<String>,
}

pub(super) struct Ledger<'a> {
    corpus: &'a Corpus,
    terms: Terms,
    optimizers: BTreeMap<Target, Optimizer>,
    rules: &'a [Rule],
    pub(super) findings: Vec<Finding>,
    pub(super) hits: Vec<Hit>,
    /// For each slice, the least that it is known to cost.
    pub(super) bounds: Vec<Cost>,
    /// The instructions of all hits.
    claims: Claims,
}

impl<'a> Ledger<'a> {
    /// `rules` are those that are known.
    pub(super) fn new(corpus: &'a Corpus, terms: Terms, rules: &'a [Rule]) -> Ledger<'a> {
        let (optimizers, findings, hits, claims) = Default::default();
        Ledger {
            corpus,
            terms,
            optimizers,
            rules,
            findings,
            hits,
            bounds: corpus.slices.iter().map(|it| it.cost).collect(),
            claims,
        }
    }

    /// Whether a slice occurs only inside others that have been improved.
    pub(super) fn is_covered(&self, slice: usize) -> bool {
        self.corpus.occurrences[slice].iter().all(|it| self.claims.count(it) == it.positions.len())
    }

    /// What the optimizer makes of a slice, with the known rules and with all findings but the implied ones.
    fn glance(&mut self, slice: usize) -> Result<Hit, Error> {
        let own = &self.corpus.slices[slice];
        if !self.optimizers.contains_key(&own.target) {
            let mut optimizer = Optimizer::new(own.target, self.rules)?;
            // A finding may make no sense on another target.
            self.findings.iter().for_each(|finding| _ = optimizer.add(&finding.rule));
            self.optimizers.insert(own.target, optimizer);
        }
        let number = |name: &str| name.strip_prefix(PREFIX)?.parse::<usize>().ok();
        let allowed = |name: &str| number(name).is_none_or(|number| !self.findings[number].is_implied);
        let terms = (self.terms.mode, self.terms.equality());
        let free = RegSet::from_iter([Reg::Vgpr(FIRST_SPARE.into()), Reg::Sgpr(FIRST_SPARE), Reg::VCC_LO, Reg::VCC_HI]);
        let Glance { code, mut rules } =
            self.optimizers[&own.target].glance(&own.code, [own.live(), free], terms, &allowed);
        let findings = rules.extract_if(.., |name| number(name).is_some()).filter_map(|name| number(&name)).collect();
        Ok(Hit { slice, after: code, findings, known: rules })
    }

    fn cost(&self, slice: usize, code: &[Instruction]) -> Cost {
        Cost::of(self.corpus.slices[slice].target.arch(), code)
    }

    /// Whether what the optimizer found leaves nothing of a candidate to report. Fewer bytes count only in one
    /// instruction, or else every neighbour of a rewrite would make a rule of its own.
    fn is_as_good(&self, hit: &Hit, candidate: &[Instruction]) -> bool {
        let [known, new] = [&hit.after[..], candidate].map(|code| self.cost(hit.slice, code));
        let is_single = candidate.len() == self.corpus.slices[hit.slice].staying().len() + 1;
        !new.beats(known) || new.cycles == known.cycles && !is_single
    }

    fn record(&mut self, hit: Hit) {
        self.bounds[hit.slice] = self.bounds[hit.slice].min(self.cost(hit.slice, &hit.after));
        self.corpus.occurrences[hit.slice].iter().for_each(|occurrence| self.claims.add(occurrence));
        self.hits.push(hit);
    }

    /// Records a slice as improved, if the rules so far do as well as a candidate.
    pub(super) fn explains(&mut self, slice: usize, candidate: &[Instruction]) -> Result<bool, Error> {
        let hit = self.glance(slice)?;
        let is_explained = self.is_as_good(&hit, candidate);
        if is_explained {
            self.record(hit);
        }
        Ok(is_explained)
    }

    /// Adds a rule that has been proved for a slice.
    pub(super) fn add(&mut self, slice: usize, body: Body, after: Vec<Instruction>) -> Result<(), Error> {
        let same = self.findings.iter().position(|finding| finding.body == body);
        let number = same.unwrap_or(self.findings.len());
        if same.is_none() {
            let mut rule = body.rule("finding")?;
            rule.name = format!("{PREFIX}{number}");
            self.optimizers.values_mut().for_each(|optimizer| _ = optimizer.add(&rule));
            self.findings.push(Finding { body, slice, after: after.clone(), rule, is_implied: false });
        }
        self.record(Hit { slice, after, findings: BTreeSet::from([number]), known: BTreeSet::new() });
        Ok(())
    }

    /// Drops the findings that the others imply, and credits those with their slices. Long rules are looked at first,
    /// and of equally long ones those without symbols. It asks `goes_on` before each.
    pub(super) fn prune(&mut self, goes_on: &dyn Fn() -> bool) -> Result<(), Error> {
        let mut order = Vec::from_iter(0..self.findings.len());
        order.sort_by_key(|&number| {
            let Finding { body, .. } = &self.findings[number];
            (
                std::cmp::Reverse(body.sides[0].len()),
                body.sides[0].concat().matches(super::formulas::SYMBOLS[0]).count(),
            )
        });
        for number in order.into_iter().take_while(|_| goes_on()) {
            self.findings[number].is_implied = true;
            let (users, mut new) = (
                Vec::from_iter((0..self.hits.len()).filter(|&at| self.hits[at].findings.contains(&number))),
                Vec::new(),
            );
            for &at in &users {
                let hit = self.glance(self.hits[at].slice)?;
                if !self.is_as_good(&hit, &self.hits[at].after) {
                    self.findings[number].is_implied = false;
                    break;
                }
                new.push(hit);
            }
            if self.findings[number].is_implied {
                users.into_iter().zip(new).for_each(|(at, hit)| self.hits[at] = hit);
            }
        }
        Ok(())
    }
}
