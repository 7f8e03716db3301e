//! Proves many rules: in parallel, in shards, and through a cache.

mod cache;
mod junit;
mod summary;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::time::Instant;

use waveproof_semantics::{Arch, Target};

pub use cache::Cache;
pub use junit::{Case, Ending, junit, junit_of, junit_unfinished};
pub use summary::Summary;

use crate::rules::{Applied, Rule, Variant};
use crate::suggest::Suggestion;
use waveproof_prover::{Error, Prover, Report, Verdict, parallel};

const LATE: &str = "the deadline had passed";

/// One of several equal parts of the work, written `2/5`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Shard, String> {
        let numbers = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        match numbers {
            Some((index, count)) if (1..=count).contains(&index) => Ok(Shard { index: index - 1, count }),
            _ => Err("write i/n, with i from 1 to n".into()),
        }
    }
}

impl Shard {
    /// All of the work.
    #[doc(hidden)]
    pub const WHOLE: Shard = Shard { index: 0, count: 1 };

    /// Its share of some items: every n-th, so that neighbours, which are often alike in cost, are spread out.
    #[doc(hidden)]
    pub fn of<T>(self, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        items.into_iter().skip(self.index).step_by(self.count)
    }

    /// The `i` and the `n` of `i/n`.
    #[doc(hidden)]
    pub fn numbers(self) -> [usize; 2] {
        [self.index + 1, self.count]
    }
}

/// For each target where a variant applies, its report and its provisos.
type Answers = Vec<Option<(Report, Vec<String>)>>;

/// How a result counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Status {
    /// Proved, as hoped.
    Proved,
    /// Within the rule's permissions.
    Permitted,
    /// Refuted, as the rule expects.
    FailedAsExpected,
    /// Not decided.
    Unknown,
    /// Refuted, or not refuted although the rule expects that.
    Failed,
}

/// The result for one variant of a rule on one target.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry<'a> {
    /// The rule.
    pub rule: &'a Rule,
    /// The variant's label.
    pub variant: String,
    /// The target.
    pub target: Target,
    /// The answer.
    pub report: Report,
    /// What a proof takes for granted although the rule does not state it.
    pub provisos: Vec<String>,
    /// Whether that came from the cache.
    pub cached: bool,
    /// What can be said of its assumptions, once [`Batch::suggest`] has been asked.
    pub suggestion: Option<Suggestion>,
    /// The variant's position among the rule's.
    pub(crate) index: usize,
}

impl Entry<'_> {
    /// How it counts.
    pub fn status(&self) -> Status {
        match (&self.report.verdict, self.rule.expects_refutation) {
            (Verdict::Unknown(_), _) => Status::Unknown,
            (Verdict::Refuted(_), true) => Status::FailedAsExpected,
            (Verdict::Proved(_), false) => Status::Proved,
            (Verdict::Permitted(..), false) => Status::Permitted,
            _ => Status::Failed,
        }
    }

    /// The rule's name with the variant and the target.
    pub fn title(&self) -> String {
        let variant = if self.variant.is_empty() { String::new() } else { format!(" [{}]", self.variant) };
        format!("{}{variant} on {}", self.rule.name, self.target)
    }
}

/// How to go through some rules.
#[derive(Debug)]
#[non_exhaustive]
pub struct Batch {
    /// Decides each instance.
    pub prover: Prover,
    /// The targets to consider. A rule is proved on those of them where it applies.
    pub targets: Vec<Target>,
    /// How many threads.
    pub jobs: NonZeroUsize,
    /// The part of the variants to prove, if not all.
    pub shard: Option<Shard>,
    /// Where verdicts are kept between runs.
    pub cache: Option<Cache>,
}

impl Batch {
    /// Every target, a thread for each core, and no cache.
    pub fn new(prover: Prover) -> Batch {
        let jobs = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        Batch { prover, targets: Target::all().collect(), jobs, shard: None, cache: None }
    }

    /// The results in the order of the rules. `progress` hears how many variants are done, and of how many.
    pub fn run<'a>(
        &self,
        rules: &'a [Rule],
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<Vec<Entry<'a>>, Error> {
        // A variant's targets stay together, since most of them have the same goal, which the prover remembers.
        let all = rules.iter().flat_map(|rule| (0..rule.count_variants()).map(move |index| (rule, index)));
        let units: Vec<_> = self.shard.unwrap_or(Shard::WHOLE).of(all).collect();
        let each =
            |_, &(rule, index): &(&'a Rule, usize)| (!self.is_late()).then(|| self.variant(rule, index)).transpose();
        let mut results = parallel::map(&units, self.jobs.get(), progress, each)?.into_iter();
        let mut entries = Vec::new();
        for own in units.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
            let done: Vec<Vec<Entry<'a>>> = results.by_ref().take(own.len()).flatten().collect();
            let untried = self.untried(own[0].0, own.len() - done.len());
            entries.extend(done.into_iter().flatten().chain(untried));
        }
        Ok(entries)
    }

    /// Whether any variant of these rules applies on any of the targets, in whichever shard.
    pub fn applies(&self, rules: &[Rule]) -> Result<bool, Error> {
        for rule in rules {
            for variant in (0..rule.count_variants()).map(|index| rule.variant(index)) {
                for &target in &self.targets {
                    if matches!(rule.instantiate(&variant, target)?, Applied::Instance(_)) {
                        return Ok(true);
                    } else if self.is_late() {
                        return Ok(false);
                    }
                }
            }
        }
        Ok(false)
    }

    fn is_late(&self) -> bool {
        self.prover.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// One result for all the variants of a rule that the deadline left untried. Even listing them could take minutes.
    fn untried<'a>(&self, rule: &'a Rule, count: usize) -> Option<Entry<'a>> {
        let is_named = |target: &&Target| rule.targets.as_ref().is_none_or(|named| named.contains(target));
        let &target = self.targets.iter().find(is_named).filter(|_| count > 0)?;
        let variant = if rule.families.is_empty() { String::new() } else { format!("{count} untried variants") };
        let (report, provisos) = (Report::unknown(LATE), Vec::new());
        Some(Entry { rule, variant, target, report, provisos, cached: false, suggestion: None, index: 0 })
    }

    fn variant<'a>(&self, rule: &'a Rule, index: usize) -> Result<Vec<Entry<'a>>, Error> {
        let variant = &rule.variant(index);
        let cache = self.cache.as_ref().map(|cache| (cache, cache.key(&self.prover, rule, variant, &self.targets)));
        let known = cache
            .as_ref()
            .filter(|_| !self.prover.keep_scripts)
            .and_then(|(cache, key)| cache.load::<Answers>(key))
            .filter(|known| known.len() == self.targets.len());
        let cached = known.is_some();
        let reports = match known {
            Some(reports) => reports,
            None => self.prove(rule, variant, index == 0)?,
        };
        if let Some((cache, key)) = cache.filter(|_| {
            !cached && reports.iter().flatten().all(|(report, _)| !matches!(report.verdict, Verdict::Unknown(_)))
        }) {
            cache.store(&key, &reports);
        }
        let entry = |(&target, answer): (&Target, Option<(Report, Vec<String>)>)| {
            answer.map(|(report, provisos)| Entry {
                rule,
                variant: variant.label.clone(),
                target,
                report,
                provisos,
                cached,
                suggestion: None,
                index,
            })
        };
        Ok(self.targets.iter().zip(reports).filter_map(entry).collect())
    }

    /// A report for each target where the variant applies.
    fn prove(&self, rule: &Rule, variant: &Variant, is_first: bool) -> Result<Answers, Error> {
        let (mut reports, mut explain) = (Vec::new(), self.prover.explain && !rule.expects_refutation);
        for &target in &self.targets {
            let Applied::Instance(instance) = rule.instantiate(variant, target)? else {
                reports.push(None);
                continue;
            };
            let report = match self.is_late() {
                true => Report::unknown(LATE),
                false => instance
                    .prove_explaining(&self.prover, explain)
                    .map_err(|error| rule.error(rule.line, format!("on {target}: {error}")))?,
            };
            // Explaining takes several more proofs, and is seldom different on the next target.
            explain &= !matches!(report.verdict, Verdict::Refuted(_));
            reports.push(Some((report, instance.provisos)));
        }
        if reports.iter().all(Option::is_none) && !variant.is_optional() {
            assembles_somewhere(rule, Target::all().map(|target| (variant.clone(), target)))?;
        }
        // A mistake must not pass for a target's lack of an instruction, if the rule names that target.
        for group in named_groups(rule).into_iter().filter(|_| is_first) {
            let is_in_group = |target: &Target| group.contains(&target.arch());
            if self.targets.iter().zip(&reports).any(|(target, report)| is_in_group(target) && report.is_some()) {
                continue;
            }
            let on_arch =
                |variant: Variant| Target::all().filter(is_in_group).map(move |target| (variant.clone(), target));
            let variants = (0..rule.count_variants()).take_while(|_| !self.is_late()).map(|index| rule.variant(index));
            match assembles_somewhere(rule, variants.flat_map(on_arch)) {
                Err(_) if self.is_late() => return Ok(vec![Some((Report::unknown(LATE), Vec::new()))]),
                checked => checked?,
            }
        }
        Ok(reports)
    }
}

fn assembles_somewhere(rule: &Rule, cases: impl Iterator<Item = (Variant, Target)>) -> Result<(), Error> {
    let mut errors = Vec::new();
    for (variant, target) in cases {
        match rule.instantiate(&variant, target)? {
            Applied::Instance(_) => return Ok(()),
            Applied::Unassembled(error) => errors.push(error),
            Applied::Excluded => {}
        }
    }
    // The target that got furthest is most likely the one that was meant.
    let line = |error: &Error| if let Error::Syntax { line, .. } = error { *line } else { 0 };
    Err(errors
        .into_iter()
        .rev()
        .max_by_key(line)
        .unwrap_or_else(|| rule.error(rule.line, "`for` and `only` leave a variant no target")))
}

/// The architectures that a rule names, each by itself. A whole line, or gfx9, counts as one, as its members differ so much.
fn named_groups(rule: &Rule) -> BTreeSet<Vec<Arch>> {
    let named = BTreeSet::from_iter(rule.targets.iter().flatten().map(|target| target.arch()));
    let group = |arch: &Arch| {
        let wholes = [arch.row().family, arch.row().generation].map(Arch::of_family);
        let is_named = |whole: &Vec<Arch>| whole.iter().all(|it| named.contains(it));
        // Every architecture of gfx11 is named in `rdna3, rdna3.5` too, where each is meant.
        let widest = wholes.into_iter().filter(|whole| whole.len() > 2 && is_named(whole)).max_by_key(Vec::len);
        widest.unwrap_or_else(|| vec![*arch])
    };
    named.iter().map(group).collect()
}
