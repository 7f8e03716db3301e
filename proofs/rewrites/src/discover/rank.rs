//! Counts where each rewrite applies, proves it on the targets of those places, and puts the best first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::time::Instant;

use waveproof_encoding::codec;
use waveproof_prover::parallel;
use waveproof_semantics::isa::Instruction;
use waveproof_semantics::{Arch, Target};

use super::Input;
use super::cut::{Claims, Corpus};
use super::ledger::{Hit, Ledger};
use super::report::{Found, Place, Saving};
use super::text::Body;
use super::worker::{Standing, Worker};
use crate::cost::Cost;

/// How many of the known rewrites are proved and shown.
const MAX_KNOWN: usize = 40;
/// The most mnemonics of a side that go into a rule's name.
const NAMED: usize = 4;

pub(super) struct Ranker<'a> {
    pub(super) inputs: &'a [Input],
    pub(super) corpus: &'a Corpus,
    pub(super) worker: &'a Worker<'a>,
    pub(super) jobs: usize,
    pub(super) deadline: Instant,
}

/// A rule's name from its mnemonics, without their units and types.
fn name(body: &Body) -> String {
    let stem = |line: &String| {
        let words = line.split(' ').next().unwrap_or_default().split('_').skip(1);
        let is_type = |word: &&str| {
            word.len() <= 4
                && word.starts_with(['b', 'i', 'u', 'f'])
                && word.ends_with(|c: char| c.is_ascii_digit() || c == 'W')
        };
        Vec::from_iter(words.filter(|word| !is_type(word) && *word != "nc")).join("_")
    };
    let [before, after] = &body.sides;
    let new = after.iter().filter(|line| !before.contains(line));
    let [before, after] = [Vec::from_iter(before.iter().take(NAMED).map(stem)), new.take(NAMED).map(stem).collect()];
    format!("{}_to_{}", before.join("_"), if after.is_empty() { "less".into() } else { after.join("_") })
}

/// Sorts by worth, gives each a name of its own, and writes its text.
fn ranked(mut all: Vec<(Found, Body, String)>) -> Vec<Found> {
    all.sort_by_key(|(found, ..)| Reverse(found.worth()));
    let mut counts = BTreeMap::new();
    let finish = |(found, body, targets): (Found, Body, String)| {
        let name = match *counts.entry(name(&body)).and_modify(|count| *count += 1).or_insert(1) {
            1 => name(&body),
            count => format!("{}.{count}", name(&body)),
        };
        Found { rule: body.text(&format!("{name} for {targets}")), name, ..found }
    };
    all.into_iter().map(finish).collect()
}

impl Ranker<'_> {
    fn map<T: Sync, R: Send>(&self, items: &[T], each: impl Fn(&T) -> R + Sync) -> Vec<R> {
        let Ok(all) = parallel::map(items, self.jobs, &|_, _| {}, |_, item| Ok::<_, Infallible>(each(item)));
        all
    }

    /// A rewrite of a slice, without its name and text.
    fn found(&self, slice: usize, after: &[Instruction], occurrences: usize) -> Found {
        let (own, occurrence) = (&self.corpus.slices[slice], &self.corpus.occurrences[slice][0]);
        let input = &self.inputs[occurrence.function.0];
        let function = &input.functions[occurrence.function.1];
        let placed = Vec::from_iter(occurrence.positions.iter().map(|&position| &function.instructions[position]));
        let last = placed[placed.len() - 1];
        let line = Some(last.line).filter(|&line| line > 0);
        Found {
            name: String::new(),
            rule: String::new(),
            occurrences,
            saving: Saving::new(own.cost, Cost::of(own.target.arch(), after)),
            place: Place { file: input.file.clone(), function: function.name.clone(), line, offset: last.offset },
            code: placed.iter().map(|it| it.printed(codec(own.target))).collect(),
            by: Vec::new(),
        }
    }

    /// The targets for the `for` line of a rule that is proved on `home`: those of the architectures where it is proved
    /// in every wave size that it assembles in, or else in the wave size of `home`.
    fn targets(&self, body: &Body, home: Target, archs: BTreeSet<Arch>) -> (Vec<Target>, String) {
        let standing =
            |target| if target == home { Standing::Proved } else { self.worker.standing(body, target, self.deadline) };
        let on = |arch| {
            Vec::from_iter(Target::all().filter(|it| it.arch() == arch).map(|target| (target, standing(target))))
        };
        let mut all = Vec::from_iter(archs.into_iter().map(on));
        let has = |targets: &[(Target, Standing)], wanted| targets.iter().any(|it| it.1 == wanted);
        let is_narrowed =
            all.iter().any(|targets| targets[0].0.arch() == home.arch() && has(targets, Standing::Unproved));
        all.iter_mut().for_each(|targets| targets.retain(|it| !is_narrowed || it.0.wave() == home.wave()));
        all.retain(|targets| has(targets, Standing::Proved) && !has(targets, Standing::Unproved));
        let names = all.iter().map(|targets| targets[0].0.arch().to_string());
        let text = Vec::from_iter(names.chain(is_narrowed.then(|| format!("wave{}", home.wave())))).join(", ");
        (all.concat().into_iter().filter(|it| it.1 == Standing::Proved).map(|it| it.0).collect(), text)
    }

    /// The hits, the shortest first, so that one that only adds an instruction to another is not counted again.
    fn shortest_first<'h>(&self, hits: impl Iterator<Item = &'h Hit>) -> Vec<&'h Hit> {
        let mut all = Vec::from_iter(hits);
        all.sort_by_key(|hit| self.corpus.slices[hit.slice].code.len());
        all
    }

    fn count(&self, hit: &Hit, claims: &mut Claims) -> usize {
        self.corpus.occurrences[hit.slice].iter().filter(|occurrence| claims.take(occurrence)).count()
    }

    pub(super) fn rules(&self, ledger: &Ledger<'_>) -> Vec<Found> {
        let (hits, findings) = (&ledger.hits, ledger.findings.iter().enumerate().filter(|(_, it)| !it.is_implied));
        let findings = Vec::from_iter(findings.map(|(number, it)| (number, &it.body, it.slice, &it.after)));
        let target = |slice: usize| self.corpus.slices[slice].target;
        ranked(self.map(&findings, |&(number, body, slice, after)| {
            let own = self.shortest_first(hits.iter().filter(|hit| hit.findings.contains(&number)));
            let archs = own.iter().map(|hit| hit.slice).chain([slice]).map(|slice| target(slice).arch()).collect();
            let ((targets, text), mut claims) = (self.targets(body, target(slice), archs), Claims::default());
            let count =
                own.iter().filter(|hit| targets.contains(&target(hit.slice))).map(|hit| self.count(hit, &mut claims));
            (self.found(slice, after, count.sum()), body.clone(), text)
        }))
    }

    /// The rewrites that take no new rule, by the mnemonics that they start from, each with one example that is proved.
    pub(super) fn known(&self, ledger: &Ledger<'_>) -> Vec<Found> {
        let (mut claims, mut groups) = (Claims::default(), BTreeMap::<_, (&Hit, usize)>::new());
        let mut hits = self.shortest_first(ledger.hits.iter());
        // A part of what a new rule improves is not worth a mention, nor a part of what a better known rule does.
        let saving_per_rule = |hit: &Hit| {
            let slice = &self.corpus.slices[hit.slice];
            let saving = slice.cost.cycles.saturating_sub(Cost::of(slice.target.arch(), &hit.after).cycles);
            saving.checked_div(hit.known.len()).unwrap_or(0).max(1)
        };
        hits.sort_by_cached_key(|hit| (hit.findings.is_empty(), Reverse(saving_per_rule(hit))));
        for hit in hits {
            let (slice, count) = (&self.corpus.slices[hit.slice], self.count(hit, &mut claims));
            if hit.findings.is_empty() && count > 0 && Cost::of(slice.target.arch(), &hit.after).beats(slice.cost) {
                groups.entry(slice.shape()).or_insert((hit, 0)).1 += count;
            }
        }
        let mut all = Vec::from_iter(groups.into_values().map(|(hit, count)| {
            (hit, Found { by: hit.known.iter().cloned().collect(), ..self.found(hit.slice, &hit.after, count) })
        }));
        all.sort_by_key(|(_, found)| Reverse(found.worth()));
        all.truncate(MAX_KNOWN);
        let proved = self.map(&all, |(hit, found)| {
            let slice = &self.corpus.slices[hit.slice];
            let body =
                (Instant::now() < self.deadline).then(|| self.worker.confirm(slice, &hit.after, self.deadline))??;
            Some((found.clone(), body, format!("{}, wave{}", slice.target.arch(), slice.target.wave())))
        });
        ranked(proved.into_iter().flatten().collect())
    }
}
