//! Validates folders of tests: in parallel, in shards, and through a cache.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};
use waveproof_llvm::Review;
use waveproof_prover::parallel;

use super::entry::{Entries, Verdict};
use super::job::Worker;
use super::plan::Plan;
use super::{Request, SuiteResults};
use crate::files::Files;
use crate::proofs::{Shard, open_cache};
use crate::review::sides::Input;
use crate::{Error, OnProgress};

/// How to go through folders of `.ll` files, as `docs/suites.md` describes. Each is compiled once for each of its RUN
/// lines, which are read for their options and never run.
///
/// ```no_run
/// use waveproof::files::Files;
/// use waveproof::validate::Suite;
///
/// let mut suite = Suite::default();
/// suite.request.llc = Some("llc -mcpu=gfx1100".into());
/// let results = suite.run(&Files::new(), &["llvm/test/CodeGen/AMDGPU".into()], &|_, _, _| {})?;
/// print!("{}{results}", results.text(false));
/// # Ok::<(), waveproof::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Suite {
    /// The terms, and the compiler, whose options override those of a RUN line.
    pub request: Request,
    /// A second compiler. The two compilations are then compared with each other, as [`review`](crate::review) does.
    pub against: Option<String>,
    /// Whether to compile each file once, with only the compiler's own options.
    pub ignore_run_lines: bool,
    /// How many functions to draw at random, if not to take all.
    pub sample: Option<NonZeroUsize>,
    /// What the draw depends on.
    pub seed: u64,
    /// Only this part of the work.
    pub shard: Option<Shard>,
    /// A folder where verdicts are kept between runs, such as [`default_cache`](crate::proofs::default_cache). A run
    /// that was killed goes on from there.
    pub cache: Option<PathBuf>,
}

impl Suite {
    /// Validates these files, and the `.ll` files under these folders. It is an error if none can be compiled for a
    /// chip of ours.
    pub fn run(&self, files: &Files, paths: &[PathBuf], progress: OnProgress<'_>) -> Result<SuiteResults, Error> {
        Ok(self.results(files, paths, progress)?)
    }

    pub(super) fn threads(&self) -> usize {
        self.request.jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }

    fn results(&self, files: &Files, paths: &[PathBuf], progress: OnProgress<'_>) -> Result<SuiteResults> {
        let request @ Request { terms, prover, .. } = &self.request;
        request.check_terms()?;
        ensure!(terms.assumptions.is_empty(), "--assume is for one file, not for a suite");
        ensure!(prover.emit_smt.is_none(), "--emit-smt is for one file, not for a suite");
        let known = request.known.as_deref().map(|path| Input::read(files, path)).transpose()?;
        // A mistake in this file should not have to wait for the proofs.
        known.as_ref().map(|known| excuse(&mut Entries::default(), known)).transpose()?;

        let (Plan { jobs, omitted }, shard) = (Plan::new(self, files, paths, progress)?, self.shard);
        let shard = shard.unwrap_or(Shard::WHOLE);
        let run = format!("{:?}", (env!("CARGO_PKG_VERSION"), &jobs, request.arch, request.wave, terms));
        let own = Vec::from_iter(shard.of(jobs.iter().enumerate()));
        let (done, total) = (AtomicUsize::new(0), own.iter().map(|(_, job)| job.functions.len()).sum());
        let worker = Worker {
            request,
            files,
            cache: self.cache.as_deref().and_then(open_cache),
            wants_data: self.sample.is_none() && request.functions.is_empty(),
            threads: (self.threads() / own.len().max(1)).max(1),
            advance: &|count| progress(done.fetch_add(count, Ordering::Relaxed) + count, total, "functions"),
        };
        // Only the first shard lists what belongs to no job.
        let mut entries = shard.of([omitted]).next().unwrap_or_default();
        let parts = parallel::map(&own, self.threads(), &|_, _| {}, |_, &(position, job)| worker.run(position, job))?;
        parts.into_iter().for_each(|part| entries.append(part));
        let stale = known.map(|known| excuse(&mut entries, &known)).transpose()?.unwrap_or_default();
        let run = blake3::hash(run.as_bytes()).to_hex().to_string();
        Ok(SuiteResults { entries, stale, run, shard: shard.numbers() })
    }
}

/// Marks the functions that a file of known differences lists, and gives its entries that excuse nothing.
fn excuse(entries: &mut Entries, known: &Input) -> Result<Vec<String>> {
    let open = entries.results.iter_mut().filter(|entry| entry.verdict != Verdict::Proved).map(|it| &mut it.origin);
    let open = Vec::from_iter(open.chain(entries.skipped.iter_mut().filter(|it| it.paired).map(|it| &mut it.origin)));
    let mut review = Review::default();
    open.iter().for_each(|origin| review.skip(&origin.rule, ""));
    review.excuse(known.source())?;
    open.into_iter().zip(review.skipped).for_each(|(origin, skipped)| origin.known = skipped.known);
    Ok(review.stale)
}
