//! Compiles one test in one way, and decides its functions through the cache.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::Result;
use waveproof_llvm::{Options, Outline, Review, Source, compare_output, validate};
use waveproof_rewrites::batch::Cache;

use super::Request;
use super::causes::feeds;
use super::entry::{Entries, Entry, Origin, Verdict};
use super::plan::Job;
use crate::files::Files;
use crate::proofs;
use crate::review::sides::Input;

/// How many functions are decided between two writes to the cache. The file is read again for each such batch.
const BATCH: usize = 12;

/// What all jobs share.
pub(super) struct Worker<'a> {
    pub(super) request: &'a Request,
    pub(super) files: &'a Files,
    pub(super) cache: Option<Cache>,
    /// Whether whole files are validated, with the data that no function refers to, or only some functions.
    pub(super) wants_data: bool,
    /// How many functions of one job to decide at once.
    pub(super) threads: usize,
    /// Hears that so many more functions are done.
    pub(super) advance: &'a (dyn Fn(usize) + Sync),
}

/// Why some IR gave no verdicts.
enum Failure {
    Compiling(String),
    /// It was compiled, but the IR or the code could not be read.
    Reading(String),
}

/// Some IR with what the job's commands made of it.
struct Compilation<'a> {
    job: &'a Job,
    ir: Source<'a>,
    code: Vec<Input>,
    /// Of the IR and the code.
    hashes: Vec<blake3::Hash>,
}

fn named(rule: &str) -> Origin {
    Origin { rule: rule.into(), ..Origin::default() }
}

impl Worker<'_> {
    /// An error ends the whole run: `llc` or the solver cannot be started.
    pub(super) fn run(&self, position: usize, job: &Job) -> Result<Entries> {
        let (file, (llc, against)) = (job.path.display().to_string(), &job.commands);
        let text = self.files.read_text(&job.path).map_err(|error| error.to_string());
        let unchanged = |text: String| (blake3::hash(text.as_bytes()) == job.hash).then_some(text);
        let mut entries = match text.and_then(|text| unchanged(text).ok_or("the file changed during the run".into())) {
            Ok(text) => self.decide_file(job, Source { name: &file, text: &text })?,
            Err(why) => {
                let mut entries = Entries::default();
                job.functions.iter().for_each(|name| entries.skip(named(name), &why));
                (self.advance)(job.functions.len());
                entries
            }
        };
        for origin in entries.origins() {
            (origin.file, origin.job) = (file.clone(), Some(position));
            (origin.llc, origin.against) = (Some(llc.to_string()), against.as_ref().map(ToString::to_string));
        }
        Ok(entries)
    }

    fn decide_file(&self, job: &Job, ir: Source<'_>) -> Result<Entries> {
        let (outline, mut entries) = (Outline::new(ir.text), Entries::default());
        let (chips, arch) = (HashMap::<&str, &str>::from_iter(outline.chips()), job.commands.0.arch());
        let mut pending = Vec::new();
        for name in &job.functions {
            match chips.get(name.as_str()).filter(|chip| chip.parse().ok() != arch) {
                Some(chip) => entries.leave_out(named(name), format!("its attributes ask for the chip `{chip}`")),
                None => pending.push(name.as_str()),
            }
        }
        (self.advance)(entries.skipped.len());
        if let Err(failure) = self.attempt(job, ir, &mut pending, &mut entries)? {
            // One function should not hide the others. That is pointless if even a file without any fails.
            let is_hopeless = outline.functions().nth(1).is_none()
                || self.compile(job, Source { text: &outline.only(&[]), ..ir })?.is_err();
            if is_hopeless {
                pending.iter().for_each(|name| self.give_up(name, &failure, &mut entries));
            } else {
                let (Failure::Compiling(why) | Failure::Reading(why)) = failure;
                entries
                    .leave_out(named("the file"), format!("its functions were compiled one by one; as a whole, {why}"));
                self.one_by_one(job, ir, &outline, &pending, &mut entries)?;
            }
        }
        let positions = HashMap::<&str, usize>::from_iter(job.functions.iter().map(String::as_str).zip(0..));
        if !self.wants_data {
            entries.skipped.retain(|it| !it.paired || positions.contains_key(it.origin.rule.as_str()));
        }
        entries.results.sort_by_key(|entry| positions.get(entry.origin.rule.as_str()).copied());
        for entry in &mut entries.results {
            entry.operations = Vec::from_iter(outline.operations(&entry.origin.rule));
        }
        Ok(entries)
    }

    fn one_by_one(
        &self,
        job: &Job,
        ir: Source<'_>,
        outline: &Outline<'_>,
        names: &[&str],
        entries: &mut Entries,
    ) -> Result<()> {
        let first = entries.results.len();
        for &name in names {
            let alone = Source { text: &outline.only(&[name]), ..ir };
            if let Err(failure) = self.attempt(job, alone, &mut vec![name], entries)? {
                self.give_up(name, &failure, entries);
            }
        }
        entries.results[first..].iter_mut().for_each(|entry| entry.alone = true);
        Ok(())
    }

    fn give_up(&self, name: &str, failure: &Failure, entries: &mut Entries) {
        match failure {
            Failure::Compiling(why) => entries.skip(named(name), why),
            Failure::Reading(why) => entries.results.push(Entry::unknown(named(name), why)),
        }
        (self.advance)(1);
    }

    fn compile<'c>(&self, job: &'c Job, ir: Source<'c>) -> Result<Result<Compilation<'c>, Failure>> {
        let mut compilation = Compilation { job, ir, code: Vec::new(), hashes: vec![blake3::hash(ir.text.as_bytes())] };
        for (llc, name) in [(Some(&job.commands.0), "llc"), (job.commands.1.as_ref(), "the llc of --against")] {
            match llc.map(|llc| llc.compile(ir.text, self.request.llc_timeout)).transpose()? {
                Some(Ok(code)) => {
                    compilation.hashes.push(blake3::hash(&code));
                    compilation.code.push(Input::new(format!("<{name}>"), code));
                }
                Some(Err(why)) => return Ok(Err(Failure::Compiling(format!("{name} failed: {why}")))),
                None => {}
            }
        }
        Ok(Ok(compilation))
    }

    /// Compiles some IR, and moves functions from `pending` into `entries` until none is left or something fails.
    fn attempt(
        &self,
        job: &Job,
        ir: Source<'_>,
        pending: &mut Vec<&str>,
        entries: &mut Entries,
    ) -> Result<Result<(), Failure>> {
        if pending.is_empty() {
            return Ok(Ok(()));
        }
        let compilation = match self.compile(job, ir)? {
            Ok(compilation) => compilation,
            Err(failure) => return Ok(Err(failure)),
        };
        let Request { arch, wave, terms, prover: settings, .. } = self.request;
        let mut prover = settings.prover(self.files)?;
        prover.explain = false;
        let mut options = Options::new(&prover);
        (options.arch, options.wave) = (arch.or(job.commands.0.arch()), *wave);
        (options.terms, options.jobs, options.is_batch) = (terms.clone(), self.threads, true);
        // The code stands in the key for the compiler, so a new compiler costs only what it compiles differently.
        let arguments = (&job.commands.0.arguments, job.commands.1.as_ref().map(|llc| &llc.arguments));
        let is_shared = |word: &&String| arguments.1.is_some_and(|others| others.contains(word));
        options.llc = arguments.0.iter().filter(is_shared).cloned().collect();
        let question = (ir.name, &compilation.hashes, arguments, options.arch, wave, terms);
        // An unknown holds only for the limits that it was reached within.
        let key = |cache: &Cache, name: &str, is_limited: bool| {
            cache.key_of(&prover, (question, name, is_limited.then_some((settings.timeout, settings.memory))))
        };
        let mut keep = |part: Entries| {
            entries.results.extend(part.results);
            let others = Vec::from_iter(part.skipped.into_iter().filter(|it| !entries.skipped.contains(it)));
            entries.skipped.extend(others);
            (self.advance)(1);
        };
        pending.retain(|name| {
            let load = |cache: &Cache| [false, true].into_iter().find_map(|it| cache.load(&key(cache, name, it)));
            let Some(mut part): Option<Entries> = self.cache.as_ref().and_then(load) else { return true };
            part.results.iter_mut().for_each(|entry| entry.cached = true);
            keep(part);
            false
        });
        while !pending.is_empty() {
            let count = pending.len().min(BATCH * self.threads);
            options.only = pending[..count].iter().map(|&name| name.to_owned()).collect();
            let parts = match compilation.decide(&options) {
                Ok(review) => split(&review, &options.only)?,
                Err(why) => return Ok(Err(Failure::Reading(why))),
            };
            for (name, part) in pending.drain(..count).zip(parts) {
                let is_limited = part.results.iter().any(|entry| entry.verdict == Verdict::Unknown);
                self.cache.iter().for_each(|cache| cache.store(&key(cache, name, is_limited), &part));
                keep(part);
            }
        }
        Ok(Ok(()))
    }
}

impl Compilation<'_> {
    fn decide(&self, options: &Options<'_>) -> Result<Review, String> {
        let decide = || match &self.code[..] {
            [first, second] => compare_output([first.compiled(), second.compiled()], Some(self.ir), options),
            code => validate(self.ir, code[0].compiled(), &self.job.commands.0.arguments, options),
        };
        // A fault of ours in one function should not cost a night's run. The panic has said where it is.
        let review = catch_unwind(AssertUnwindSafe(decide)).map_err(|_| "waveproof failed, which is a bug in it")?;
        review.map_err(|error| error.to_string())
    }
}

/// What a review says of each of these functions. What it says of anything else, such as data, goes with each of them.
fn split(review: &Review, names: &[String]) -> Result<Vec<Entries>> {
    let mut json = review.json();
    let mut decided: Vec<Entry> = serde_json::from_value(json["results"].take())?;
    for (entry, finding) in decided.iter_mut().zip(&review.findings).filter(|it| it.0.verdict != Verdict::Proved) {
        entry.details = finding.details();
        if let proofs::Verdict::Refuted(refutation) = &finding.report.verdict {
            entry.feeds = feeds(&refutation.counterexample);
        }
    }
    let own = |name: &String| {
        let mut part = Entries::default();
        part.results.extend(decided.iter().filter(|entry| entry.origin.rule == *name).cloned());
        for skipped in review.skipped.iter().filter(|it| it.name == *name || !names.contains(&it.name)) {
            match (skipped.is_paired, skipped.name == *name) {
                (true, true) => part.results.push(Entry::unknown(named(name), &skipped.reason)),
                (true, false) => part.skip(named(&skipped.name), &skipped.reason),
                (false, _) => part.leave_out(named(&skipped.name), &skipped.reason),
            }
        }
        if part.results.is_empty() && part.skipped.iter().all(|it| it.origin.rule != *name) {
            part.results.push(Entry::unknown(named(name), "the code does not have it"));
        }
        part
    };
    Ok(names.iter().map(own).collect())
}
