//! Finds rewrites that would make real code cheaper, proves them, and writes them as rules.
//!
//! ```text
//!  functions ── flow, cut, rename ──► distinct slices ── problem ──► search: rows, sieve ──► a candidate that passes tests
//!                                                                      ▲                            │
//!                                     the chip's tables ── operation ──┘       ledger: does a rule do as well already?
//!                                                                                                   │ no
//!  a rule file ◄── report ◄── rank ◄── ledger ◄── generalise: formulas, an assumption ◄── text ── proof
//! ```
//!
//! Everything before the proof is a filter, and may be wrong. What is proved is the rule's text, read back as any other.

mod cut;
mod flow;
mod formulas;
mod generalise;
mod ledger;
mod modifiers;
mod operation;
mod problem;
mod rank;
mod rename;
mod report;
mod rows;
mod search;
mod sieve;
mod slice;
mod text;
mod worker;

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use waveproof_program::Function;
use waveproof_prover::{Equality, Error, Prover, names, parallel};
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::Instruction;
use waveproof_semantics::{Mode, RegSet, Target};

use self::cut::Corpus;
use self::flow::{Flow, stretches};
use self::ledger::Ledger;
use self::rank::Ranker;
pub use self::report::{Discovered, Found, Place, Saving};
use self::search::{LEVELS, Level};
use self::worker::Worker;
use crate::batch::{Cache, Shard};
use crate::cost::Cost;
use crate::optimize::form::Forms;
use crate::rules::Rule;

/// The parts of the time after which cutting ends, and searching.
const CUTTING: f64 = 0.3;
const SEARCHING: f64 = 0.85;
/// For each level, the part of the time left that it gets before the next has a turn, and how many slices are searched
/// before their candidates are looked at. Neither depends on the number of threads, so the results do not.
const TURNS: [(f64, usize); LEVELS.len()] = [(0.7, 256), (0.4, 128), (0.4, 64), (0.6, 16), (1.0, 16)];
/// How many candidates are proved together.
const PROVED_TOGETHER: usize = 16;

/// The functions of a file that are for one target.
#[derive(Clone, Debug)]
pub struct Input {
    /// What to call the file.
    pub file: String,
    /// The target.
    pub target: Target,
    /// The functions.
    pub functions: Vec<Function>,
}

/// What a rule may take for granted about floats. It says so only if it needs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Terms {
    /// The float settings that are known.
    pub mode: Mode,
    /// Whether any NaN equals any other.
    pub any_nan: bool,
    /// Whether the two zeros are equal.
    pub any_zero: bool,
}

impl Terms {
    fn equality(self) -> Equality {
        let mut equality = Equality::default();
        (equality.any_nan, equality.any_zero) = (self.any_nan, self.any_zero);
        equality
    }
}

/// How to search.
#[derive(Debug)]
pub struct Discoverer {
    /// Its timeout is for one proof, and again for making one rule general.
    pub prover: Prover,
    /// What rules may take for granted.
    pub terms: Terms,
    /// The registers that matter where code ends, if they are known.
    pub live_out: Vec<String>,
    /// The time for the whole search.
    pub budget: Duration,
    /// How many threads.
    pub jobs: NonZeroUsize,
    /// The part of the code to look at.
    pub shard: Shard,
    /// Where searches and proofs are kept between runs.
    pub cache: Option<Cache>,
}

/// Hears how many things are done, of how many, and what they are.
type Progress<'a> = &'a (dyn Fn(usize, usize, &str) + Sync);

/// A search under way.
struct Hunt<'a> {
    corpus: &'a Corpus,
    worker: &'a Worker<'a>,
    ledger: Ledger<'a>,
    jobs: usize,
    deadline: Instant,
}

impl Discoverer {
    /// Looks for rules that the `known` ones do not imply.
    pub fn run(&self, inputs: &[Input], known: &[Rule], progress: Progress<'_>) -> Result<Discovered, Error> {
        let start = Instant::now();
        let after = |part: f64| start + self.budget.min(Duration::from_secs(1 << 28)).mul_f64(part);
        let (mut result, worker, jobs) = (Discovered::default(), Worker::new(self), self.jobs.get());
        let corpus = self.cut(inputs, after(CUTTING), &mut result, progress)?;
        let ledger = Ledger::new(&corpus, self.terms, known);
        let mut hunt = Hunt { corpus: &corpus, worker: &worker, ledger, jobs, deadline: after(SEARCHING) };
        (result.slices, result.searched) = (corpus.slices.len(), hunt.run(progress)?);
        if result.searched.iter().any(|&count| count < result.slices) {
            let counts = Vec::from_iter(result.searched.iter().map(usize::to_string)).join(", ");
            result
                .notes
                .push(format!("the time ran out; the {} levels of the search reached {counts} slices", LEVELS.len()));
        }
        hunt.ledger.prune(&|| Instant::now() < after((1.0 + SEARCHING) / 2.0))?;
        let ranker = Ranker { inputs, corpus: &corpus, worker: &worker, jobs, deadline: after(1.0) };
        (result.rules, result.known) = (ranker.rules(&hunt.ledger), ranker.known(&hunt.ledger));
        if result.notes.is_empty() && Instant::now() >= after((1.0 + SEARCHING) / 2.0) {
            result.notes.push("the time ran out, so some rules may imply others, or lack targets".into());
        }
        result.complete = result.notes.is_empty();
        Ok(result)
    }

    fn live_out(&self, target: Target) -> Result<Option<RegSet>, Error> {
        let mut live = Vec::new();
        for text in &self.live_out {
            live.extend(names::live_bits(text, &|name| Reg::named(name, target))?.iter().map(|bits| bits.reg));
        }
        Ok((!live.is_empty()).then(|| live.into_iter().collect()))
    }

    fn cut(
        &self,
        inputs: &[Input],
        deadline: Instant,
        result: &mut Discovered,
        progress: Progress<'_>,
    ) -> Result<Corpus, Error> {
        let (mut corpus, mut forms, mut all) = (Corpus::default(), BTreeMap::new(), Vec::new());
        let goes_on = || Instant::now() < deadline;
        for (number, input) in inputs.iter().enumerate() {
            let live_out = self.live_out(input.target)?;
            for (index, function) in input.functions.iter().enumerate().take_while(|_| goes_on()) {
                all.extend(
                    stretches(input.target, &function.instructions, live_out)
                        .into_iter()
                        .map(|it| ((number, index), it)),
                );
            }
        }
        let all = Vec::from_iter(self.shard.of(all));
        for (done, (function, (range, live))) in all.iter().enumerate().take_while(|_| goes_on()) {
            let Input { target, functions, .. } = &inputs[function.0];
            let forms = forms.entry(*target).or_insert_with(|| Forms::new(*target));
            let flow = Flow::new(forms, &functions[function.1].instructions[range.clone()], live);
            corpus.add(forms, &flow, *function, range.start, &goes_on);
            result.instructions += range.len();
            progress(done + 1, all.len(), "blocks");
        }
        result.notes.extend((!goes_on()).then(|| "the time ran out before all the code was read".into()));
        Ok(corpus)
    }
}

impl Hunt<'_> {
    /// Gives the levels turns until all is done or the time is up. It says how many slices each has been through.
    fn run(&mut self, progress: Progress<'_>) -> Result<Vec<usize>, Error> {
        let Corpus { slices, occurrences, .. } = self.corpus;
        let (mut order, mut done) = (Vec::from_iter(0..slices.len()), vec![0; LEVELS.len()]);
        // A part of a slice occurs at least as often as the whole, so it comes first and may explain it.
        order.sort_by_key(|&slice| (Reverse(occurrences[slice].len()), slices[slice].code.len()));
        while done[LEVELS.len() - 1] < order.len() && Instant::now() < self.deadline {
            for (index, (level, (part, count))) in LEVELS.into_iter().zip(TURNS).enumerate() {
                let end = Instant::now() + self.deadline.saturating_duration_since(Instant::now()).mul_f64(part);
                let limit = index.checked_sub(1).map_or(order.len(), |earlier| done[earlier]);
                while done[index] < limit && Instant::now() < end {
                    let wanted = (done[index]..limit).filter(|&at| self.wants(order[at], level)).take(count);
                    let chunk = Vec::from_iter(wanted);
                    let searched = self.search(&Vec::from_iter(chunk.iter().map(|&at| order[at])), level, end)?;
                    let after_all = chunk.get(count - 1).map_or(limit, |last| last + 1);
                    done[index] = chunk.get(searched).copied().unwrap_or(after_all);
                    progress(done.iter().sum(), LEVELS.len() * order.len(), "searches");
                }
            }
        }
        progress(1, 1, "searches");
        Ok(done)
    }

    /// Whether a level could improve on what is known of a slice.
    fn wants(&self, slice: usize, level: Level) -> bool {
        let (own, bound) = (&self.corpus.slices[slice], self.ledger.bounds[slice]);
        let least =
            Cost::of(own.target.arch(), own.staying()) + Cost { cycles: level.instructions, slots: 1, bytes: 4 };
        let may_shrink = level.instructions == 1 && bound == own.cost && bound.bytes > least.bytes;
        // The deeper levels are too slow to spend on the parts of what has been improved as a whole.
        (bound.cycles > least.cycles || may_shrink)
            && (level.instructions == 1 || bound < own.cost || !self.ledger.is_covered(slice))
    }

    /// Searches the first slices of a chunk, as many as it can begin with before `end`, and says how many.
    fn search(&mut self, chunk: &[usize], level: Level, end: Instant) -> Result<usize, Error> {
        let (slices, worker, deadline) = (&self.corpus.slices, self.worker, self.deadline);
        let goals = Vec::from_iter(chunk.iter().map(|&slice| (slice, (level, self.ledger.bounds[slice]))));
        let all = parallel::map(&goals, self.jobs, &|_, _| {}, |_, &(slice, goal)| {
            let candidate = (Instant::now() < end).then(|| worker.search(&slices[slice], goal, deadline));
            let candidate = candidate.filter(|_| Instant::now() < deadline);
            Ok::<_, Error>(candidate.map(|candidate| Some((slice, goal, candidate?))))
        })?;
        let searched = Vec::from_iter(all.into_iter().map_while(|found| found));
        let (count, mut found) = (searched.len(), Vec::from_iter(searched.into_iter().flatten()));
        found.sort_by_key(|it| slices[it.0].code.len());
        let mut pending = VecDeque::from(found);
        while !pending.is_empty() && Instant::now() < deadline {
            let batch = self.unexplained(&mut pending)?;
            let settled = parallel::map(&batch, self.jobs, &|_, _| {}, |_, (slice, goal, candidate)| {
                Ok::<_, Error>(worker.settle(&slices[*slice], *goal, candidate, deadline).map(|it| (*slice, it)))
            })?;
            settled.into_iter().flatten().try_for_each(|(slice, (body, after))| self.ledger.add(slice, body, after))?;
        }
        Ok(if Instant::now() < deadline { count } else { 0 })
    }

    /// Takes the next candidates that no rule explains. They are of one length and have different mnemonics, since a
    /// rule for one would likely explain a longer or a similar one.
    fn unexplained<G>(
        &mut self,
        pending: &mut VecDeque<(usize, G, Vec<Instruction>)>,
    ) -> Result<Vec<(usize, G, Vec<Instruction>)>, Error> {
        let (slices, mut batch, mut similar) =
            (&self.corpus.slices, Vec::<(usize, G, Vec<Instruction>)>::new(), Vec::new());
        let is_next = |batch: &[(usize, G, _)], slice: usize| {
            batch.len() < PROVED_TOGETHER
                && batch.first().is_none_or(|first| slices[first.0].code.len() == slices[slice].code.len())
        };
        while let Some(next) = pending.pop_front_if(|next| is_next(&batch, next.0)) {
            if batch.iter().any(|other| slices[other.0].shape() == slices[next.0].shape()) {
                similar.push(next);
            } else if !self.ledger.explains(next.0, &next.2)? {
                batch.push(next);
            }
        }
        similar.into_iter().rev().for_each(|it| pending.push_front(it));
        Ok(batch)
    }
}
