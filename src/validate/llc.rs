//! A command line of `llc`, and running it.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use waveproof_llvm::Outline;

use crate::Arch;

/// The most that `llc` may print on either stream.
const MAX_OUTPUT_BYTES: u64 = 1 << 30;
/// How much of its messages is searched for the cause of a failure.
const MAX_MESSAGE_BYTES: u64 = 1 << 16;
const POLL: Duration = Duration::from_millis(3);

/// A program and its arguments. No shell ever sees them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Llc {
    program: String,
    pub(super) arguments: Vec<String>,
}

/// The name of an option and its value, if a word is one. All of `-O0` to `-O3` have the name `O`.
pub(super) fn option(word: &str) -> Option<(&str, Option<&str>)> {
    let bare = word.strip_prefix("--").or(word.strip_prefix('-')).filter(|bare| !bare.is_empty())?;
    Some(match bare.split_once('=') {
        Some((name, value)) => (name, Some(value)),
        None if bare.len() == 2 && bare.starts_with('O') => ("O", Some(&bare[1..])),
        None => (bare, None),
    })
}

impl Llc {
    /// Splits a command into words, with quotes as in a shell. `flag` is what to call it in an error.
    pub(super) fn new(command: &str, flag: &str) -> Result<Llc> {
        let words = shlex::split(command).with_context(|| format!("{flag} has an unclosed quote"))?;
        let (program, arguments) = words.split_first().with_context(|| format!("{flag} is empty"))?;
        Ok(Llc { program: program.clone(), arguments: arguments.to_vec() })
    }

    /// This command with the options of a RUN line, as far as it does not set them itself.
    pub(super) fn with(&self, options: &[String]) -> Llc {
        let line = Llc { program: String::new(), arguments: options.to_vec() };
        // Features that were written for one chip may give another one instructions that it does not have.
        let is_moved = self.has("mcpu") && self.value("mcpu") != line.value("mcpu");
        let is_kept = |word: &&String| match option(word) {
            Some(("mattr", _)) => !is_moved,
            Some((name, _)) => !self.has(name),
            None => false,
        };
        // Later features override earlier ones, but the words of a wrapper such as `nice llc` must stay in front.
        let first = self.arguments.iter().position(|word| option(word).is_some_and(|(name, _)| name == "mattr"));
        let (front, back) = self.arguments.split_at(first.unwrap_or(self.arguments.len()));
        let arguments = front.iter().chain(options.iter().filter(is_kept)).chain(back).cloned().collect();
        Llc { program: self.program.clone(), arguments }
    }

    /// Whether an option is given at all.
    pub(super) fn has(&self, name: &str) -> bool {
        self.arguments.iter().filter_map(|word| option(word)).any(|(own, _)| own == name)
    }

    /// The last value of an option that needs one, as `-name=value` or as `-name value`.
    pub(super) fn value(&self, name: &str) -> Option<&str> {
        self.arguments.iter().enumerate().rev().find_map(|(at, word)| {
            let (_, value) = option(word).filter(|&(own, _)| own == name)?;
            value.or(self.arguments.get(at + 1).map(String::as_str))
        })
    }

    /// Adds the triple and the chip where they are missing, since `llc` would compile for the host or for the oldest
    /// chip. It is an error if the code would not be for `arch`, or for a chip of ours.
    pub(super) fn aimed_at(mut self, ir: &Outline<'_>, arch: Option<Arch>) -> Result<Llc> {
        let triple = self.value("march").or(self.value("mtriple")).or_else(|| ir.triple());
        match triple.map(|triple| triple.split('-').next().unwrap_or_default()) {
            Some("amdgcn") => {}
            Some(other) => bail!("it is for `{other}`, not for amdgcn"),
            None => self.arguments.push("-mtriple=amdgcn".into()),
        }
        if !self.has("mcpu") {
            let chip = ir.chips().first().map(|&(_, chip)| chip).or(arch.map(|arch| arch.chips()[0]));
            self.arguments.push(format!("-mcpu={}", chip.context("it names no chip; put -mcpu into --llc")?));
        }
        let (chip, own) = (self.value("mcpu").unwrap_or_default(), self.arch());
        let own = own.with_context(|| format!("it is for the chip `{chip}`, which is not modelled"))?;
        ensure!(arch.is_none_or(|arch| arch == own), "it is for `{chip}`, which is not what --arch says");
        Ok(self)
    }

    /// The architecture of its `-mcpu`, if that is a chip of ours.
    pub(super) fn arch(&self) -> Option<Arch> {
        let chip = self.value("mcpu")?;
        Arch::ALL.iter().copied().find(|arch| arch.chips().contains(&chip))
    }

    /// Compiles some IR. The outer error is that the program cannot be started, and the inner one why it failed.
    pub(super) fn compile(&self, ir: &str, limit: Duration) -> Result<Result<Vec<u8>, String>> {
        self.run(ir, limit).with_context(|| format!("cannot run `{}`", self.program))
    }

    fn run(&self, ir: &str, limit: Duration) -> io::Result<Result<Vec<u8>, String>> {
        // Files without names, unlike pipes, never fill up, and are not held open by the solver's forked processes.
        let (mut input, output, messages) = (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
        input.write_all(ir.as_bytes())?;
        input.rewind()?;
        let mut command = Command::new(&self.program);
        // A stack trace with names takes seconds.
        command.args(&self.arguments).args(["-o", "-"]).env("LLVM_DISABLE_SYMBOLIZATION", "1");
        command.stdin(input).stdout(output.try_clone()?).stderr(messages.try_clone()?);
        restrict(&mut command, limit);
        Ok(match wait(command.spawn()?, limit)? {
            Some(status) if status.success() => Ok(contents(output, MAX_OUTPUT_BYTES)?),
            Some(status) => Err(failure(status, &String::from_utf8_lossy(&contents(messages, MAX_MESSAGE_BYTES)?))),
            None => Err(format!("it did not end within {} s", limit.as_secs_f64())),
        })
    }
}

/// Keeps a crash from leaving a core file, and a program that hangs from running on after this one is killed.
fn restrict(command: &mut Command, limit: Duration) {
    let seconds = limit.as_secs().saturating_add(2);
    let limits =
        [(Resource::RLIMIT_CORE, 0), (Resource::RLIMIT_CPU, seconds), (Resource::RLIMIT_FSIZE, MAX_OUTPUT_BYTES)];
    let lower = move || {
        for (resource, most) in limits {
            let most = most.min(getrlimit(resource)?.0);
            setrlimit(resource, most, most)?;
        }
        Ok(())
    };
    // SAFETY: between fork and exec the closure makes only system calls, and does not allocate.
    unsafe { command.pre_exec(lower) };
}

/// How a program ended, or `None` if it had to be killed.
fn wait(mut child: Child, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    while start.elapsed() < limit {
        match child.try_wait()? {
            Some(status) => return Ok(Some(status)),
            None => std::thread::sleep(POLL),
        }
    }
    child.kill()?;
    child.wait().map(|_| None)
}

fn contents(mut file: File, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The line of the messages that says most about a failure.
fn failure(status: ExitStatus, messages: &str) -> String {
    let marks = ["LLVM ERROR", "error: ", "Assertion", "UNREACHABLE", "Unknown command line", "Running pass '"];
    let marked = marks.iter().find_map(|mark| {
        let mut lines = messages.lines().filter_map(|line| Some(&line[line.find(mark)?..]));
        // A crash lists the passes from the outside in.
        if mark.starts_with("Running") { lines.next_back() } else { lines.next() }
    });
    let line = marked.or(messages.lines().find(|line| !line.trim().is_empty())).unwrap_or_default();
    let line = line.rsplit("error: ").next().unwrap_or_default().trim();
    // Without the function's name and type, the same failure reads the same everywhere.
    let located = line.strip_prefix("<unknown>:0:0: in function ").and_then(|rest| rest.split_once("): "));
    let line = located.map_or(line, |(_, cause)| cause).split(" (in function: ").next().unwrap_or_default();
    let line = &line[..line.floor_char_boundary(300)];
    match status.code() {
        _ if line.is_empty() => format!("it ended with {status}"),
        None if !line.starts_with("LLVM ERROR") => format!("it crashed: {line}"),
        _ => line.to_owned(),
    }
}

impl fmt::Display for Llc {
    /// As a shell would need it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "-+=,./_".contains(c));
        let words = [&self.program].into_iter().chain(&self.arguments).map(|word| match shlex::try_quote(word) {
            Ok(quoted) if word.is_empty() || !is_plain(word) => quoted.into_owned(),
            _ => word.clone(),
        });
        f.write_str(&Vec::from_iter(words).join(" "))
    }
}
