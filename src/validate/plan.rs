//! Turns folders of tests into a list of compilations. Every shard makes the same list, and takes its share.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use waveproof_llvm::{Outline, run_lines};
use waveproof_prover::parallel;

use super::Suite;
use super::entry::{Entries, Origin};
use super::llc::Llc;
use super::run_line::options_of;
use crate::OnProgress;
use crate::files::{Files, has_extension, is_stdin};
use crate::review::sides::files_in;

/// The command that compiles a test, and the one to compare it with.
pub(super) type Commands = (Llc, Option<Llc>);

/// One file, compiled in one way.
#[derive(Debug)]
pub(super) struct Job {
    pub(super) path: PathBuf,
    /// Of the file's text.
    pub(super) hash: blake3::Hash,
    pub(super) commands: Commands,
    pub(super) functions: Vec<String>,
}

pub(super) struct Plan {
    pub(super) jobs: Vec<Job>,
    /// The files and RUN lines that give no job.
    pub(super) omitted: Entries,
}

/// A file with all its jobs, which have the same functions.
#[derive(Default)]
struct Test {
    /// Its path within its folder, on which the draw of a sample depends.
    name: String,
    jobs: Vec<Job>,
    omitted: Entries,
}

/// Each test once, with its path within its folder.
fn tests_in(paths: &[PathBuf]) -> Result<Vec<(PathBuf, PathBuf)>> {
    let mut found = Vec::new();
    for path in paths {
        ensure!(!is_stdin(path), "a suite cannot come from standard input");
        if path.metadata().with_context(|| format!("cannot read {}", path.display()))?.is_dir() {
            let names = Vec::from_iter(files_in(path)?.into_iter().filter(|name| has_extension(name, &["ll"])));
            ensure!(!names.is_empty(), "{} has no .ll file", path.display());
            found.extend(names.into_iter().map(|name| (path.join(&name), name)));
        } else {
            found.push((path.clone(), path.file_name().unwrap_or_default().into()));
        }
    }
    let mut seen = HashSet::new();
    found.retain(|(path, _)| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    Ok(found)
}

impl Plan {
    pub(super) fn new(suite: &Suite, files: &Files, paths: &[PathBuf], progress: OnProgress<'_>) -> Result<Plan> {
        let llc = suite.request.llc.as_deref().context("a suite needs --llc, with the command that compiles it")?;
        let against = suite.against.as_deref().map(|command| Llc::new(command, "--against")).transpose()?;
        let commands = (Llc::new(llc, "--llc")?, against);
        let read = |_, (path, name): &(PathBuf, PathBuf)| {
            anyhow::Ok(Test { name: name.display().to_string(), ..Test::read(suite, &commands, files, path) })
        };
        let progress = |done, total| progress(done, total, "files read");
        let mut tests = parallel::map(&tests_in(paths)?, suite.threads(), &progress, read)?;
        let names = || tests.iter().flat_map(|test| test.jobs.first()).flat_map(|job| &job.functions);
        if let Some(missing) = suite.request.functions.iter().find(|&wanted| names().all(|name| name != wanted)) {
            bail!("no test that can be compiled defines a function `{missing}`");
        }
        if let Some(count) = suite.sample {
            draw(&mut tests, count.get(), suite.seed);
        }
        let mut plan = Plan { jobs: Vec::new(), omitted: Entries::default() };
        for test in tests {
            plan.jobs.extend(test.jobs);
            plan.omitted.append(test.omitted);
        }
        if plan.jobs.is_empty() {
            let reasons = BTreeSet::from_iter(plan.omitted.skipped.iter().map(|it| format!("\n  {}", it.reason)));
            bail!("no test can be compiled{}", String::from_iter(reasons.into_iter().take(10)));
        }
        Ok(plan)
    }
}

impl Test {
    fn read(suite: &Suite, (llc, against): &Commands, files: &Files, path: &Path) -> Test {
        let origin = |rule: String| Origin { rule, file: path.display().to_string(), ..Origin::default() };
        let (mut test, only) = (Test::default(), &suite.request.functions);
        let text = match files.read_text(path) {
            Ok(text) => text,
            Err(error) => {
                test.omitted.skip(origin("the file".into()), error.to_string());
                return test;
            }
        };
        let (outline, hash) = (Outline::new(&text), blake3::hash(text.as_bytes()));
        let mut seen = HashSet::new();
        let is_wanted = |name: &String| (only.is_empty() || only.contains(name)) && seen.insert(name.clone());
        let functions = Vec::from_iter(outline.functions().map(str::to_owned).filter(is_wanted));
        if functions.is_empty() {
            if only.is_empty() {
                test.omitted.leave_out(origin("the file".into()), "it defines no function");
            }
            return test;
        }
        let lines = if suite.ignore_run_lines { Vec::new() } else { run_lines(&text) };
        let mut lines =
            Vec::from_iter(lines.iter().map(|(number, line)| (format!("RUN line {number}"), options_of(line))));
        if lines.is_empty() {
            lines.push(("the file".into(), Ok(Vec::new())));
        }
        for (name, options) in lines {
            let commands = options.and_then(|options| {
                let aimed = |llc: &Llc| suite.request.aimed(llc.with(&options), &outline).map_err(|it| it.to_string());
                Ok((aimed(llc)?, against.as_ref().map(aimed).transpose()?))
            });
            match commands {
                Ok((llc, Some(other))) if llc.arch() != other.arch() => {
                    test.omitted.leave_out(origin(name), "--llc and --against compile it for different architectures");
                }
                // With a chip forced, many lines come to the same.
                Ok(commands) if test.jobs.iter().any(|job| job.commands == commands) => {}
                Ok(commands) => test.jobs.push(Job { path: path.into(), hash, commands, functions: functions.clone() }),
                Err(why) => test.omitted.leave_out(origin(name), why),
            }
        }
        test
    }
}

/// Keeps so many functions, each in one of its jobs. Every function is as likely as any other. The lots are hashes of
/// names, so a draw is the same on every machine, and a larger one contains a smaller one.
fn draw(tests: &mut [Test], count: usize, seed: u64) {
    let mut lots = Vec::new();
    for (position, test) in tests.iter().enumerate() {
        for (index, function) in test.jobs.iter().take(1).flat_map(|job| &job.functions).enumerate() {
            let hash = blake3::hash(format!("{seed} {:?} {function:?}", test.name).as_bytes());
            let [lot, line] = [0, 1].map(|at| u64::from_le_bytes(hash.as_bytes().as_chunks().0[at]));
            lots.push((lot, (position, (line % test.jobs.len() as u64) as usize), index));
        }
    }
    lots.sort_unstable();
    let mut drawn = BTreeMap::<(usize, usize), BTreeSet<usize>>::new();
    lots.into_iter().take(count).for_each(|(_, job, index)| _ = drawn.entry(job).or_default().insert(index));
    for (position, test) in tests.iter_mut().enumerate() {
        for (line, job) in test.jobs.iter_mut().enumerate() {
            let indices = drawn.get(&(position, line)).into_iter().flatten();
            job.functions = indices.map(|&index| job.functions[index].clone()).collect();
        }
        test.jobs.retain(|job| !job.functions.is_empty());
    }
}
