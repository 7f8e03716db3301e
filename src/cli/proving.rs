//! What the commands that use the prover share.

use std::collections::HashMap;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use waveproof_proofs::{Prover, Report, Solver, Verdict};

use super::{Outcome, files};

pub(super) fn seconds(text: &str) -> Result<Duration, String> {
    let number = text.parse::<f64>().ok().filter(|&number| number > 0.0);
    number
        .map(|number| Duration::from_secs_f64(number.min(1e8)))
        .ok_or_else(|| "expected a number of seconds above 0".into())
}

#[derive(clap::Args)]
pub(super) struct ProverArgs {
    /// Give up on a question after this long; the verdict is then unknown.
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    timeout: Duration,
    /// The most memory for one run of the solver.
    #[arg(long, value_name = "MiB", default_value_t = 2048, value_parser = clap::value_parser!(u32).range(16..))]
    memory: u32,
    /// Ask this command, which reads SMT-LIB on standard input, instead of Z3.
    #[arg(long, value_name = "CMD")]
    solver: Option<String>,
    /// Write each question, and each query that the solver was given, as SMT-LIB files in this folder.
    #[arg(long, value_name = "DIR")]
    emit_smt: Option<PathBuf>,
    /// How often each name has been given to a script, in lower case for the file systems that ignore case.
    #[arg(skip)]
    emitted: Mutex<HashMap<String, usize>>,
}

pub(super) fn warn_about_z3() {
    if !waveproof_smt::z3_is_supported() {
        let version = waveproof_smt::z3_version();
        eprintln!(
            "warning: Z3 {version} is older than 4.13.3 and will time out more often; scripts/setup installs a current one"
        );
    }
}

impl ProverArgs {
    pub(super) fn prover(&self) -> Result<Prover> {
        let mut prover = Prover::default();
        (prover.timeout, prover.memory, prover.keep_scripts) =
            (self.timeout, u64::from(self.memory) << 20, self.emit_smt.is_some());
        if let Some(folder) = &self.emit_smt {
            files::claim_in(folder, [])?;
        }
        let Some(command) = &self.solver else {
            warn_about_z3();
            return Ok(prover);
        };
        prover.solver = Solver::Command(shlex::split(command).context("--solver has an unclosed quote")?);
        // A solver that cannot tell these apart would make every verdict worthless.
        for (claim, answer) in [("true", "sat"), ("false", "unsat")] {
            match prover
                .solver
                .run(&format!("(set-logic QF_BV)\n(assert {claim})\n(check-sat)\n"), waveproof_smt::Limits::default())
            {
                Ok(reply) if reply.trim() == answer => {}
                Ok(reply) => bail!(
                    "`{command}` answers `{}` where `{answer}` is right; it must read SMT-LIB on standard input",
                    reply.lines().next().unwrap_or_default()
                ),
                Err(why) => bail!("{why}"),
            }
        }
        Ok(prover)
    }

    /// Writes a report's scripts, if they were asked for.
    pub(super) fn emit(&self, title: &str, report: &Report) -> Result<()> {
        let Some(folder) = &self.emit_smt else { return Ok(()) };
        let stem: String = title
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() || "-=".contains(c) { c } else { '_' })
            .take(180)
            .collect();
        // Titles may differ only in what a name cannot hold. No stem has a `~`, so a numbered name is new.
        let mut emitted = self.emitted.lock().unwrap_or_else(PoisonError::into_inner);
        let names = report.scripts.iter().map(|(name, _)| {
            let count =
                emitted.entry(format!("{stem}.{name}").to_lowercase()).and_modify(|count| *count += 1).or_insert(1);
            if *count == 1 { format!("{stem}.{name}.smt2") } else { format!("{stem}~{count}.{name}.smt2") }
        });
        let (outputs, texts) =
            (files::claim_in(folder, names)?, report.scripts.iter().map(|(_, text)| text.as_bytes()));
        files::write_together(&Vec::from_iter(outputs.iter().zip(texts)))
    }
}

pub(super) fn outcome(verdict: &Verdict) -> Outcome {
    match verdict {
        Verdict::Proved(_) => Outcome::Success,
        Verdict::Refuted(_) => Outcome::Differs,
        _ => Outcome::Unknown,
    }
}

/// Tells standard error how far a long job is: in place on a terminal, and otherwise a line every ten seconds.
pub(super) fn progress(what: &'static str) -> impl Fn(usize, usize) + Sync {
    let (last, is_terminal) = (Mutex::new(Instant::now()), std::io::stderr().is_terminal());
    move |done, total| {
        let Ok(mut last) = last.lock() else { return };
        let due = last.elapsed() >= Duration::from_millis(if is_terminal { 100 } else { 10_000 });
        let line = match (is_terminal, done == total) {
            (true, true) => "\r\x1b[K".to_owned(),
            (true, false) if due => format!("\r{done} of {total} {what}"),
            (false, false) if due => format!("{done} of {total} {what}\n"),
            _ => return,
        };
        *last = Instant::now();
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}
