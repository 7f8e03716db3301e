//! Which solver is asked, within which limits, and where its queries are kept.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use waveproof_prover::{Prover, Report, Solver};
use waveproof_smt::Limits;
pub use waveproof_smt::z3_version;

use crate::files::{Files, write_together};

/// How the prover works. The default is Z3, with 30 seconds and 2 GiB.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProverSettings {
    /// The time for one function, or for one variant of a rule on one target. After it the verdict is unknown.
    pub timeout: Duration,
    /// The bytes of memory for one run of the solver.
    pub memory: u64,
    /// A command line that reads SMT-LIB on standard input, to ask instead of Z3.
    pub solver: Option<String>,
    /// A folder for each question, and each query that the solver is given, as SMT-LIB files.
    pub emit_smt: Option<PathBuf>,
}

impl Default for ProverSettings {
    fn default() -> Self {
        let Limits { time, memory } = Limits::default();
        ProverSettings { timeout: time, memory, solver: None, emit_smt: None }
    }
}

/// What to tell the user if the Z3 at hand is too old.
pub fn z3_warning() -> Option<String> {
    let advice = "will time out more often; scripts/setup installs a current one";
    (!waveproof_smt::z3_is_supported()).then(|| format!("Z3 {} is older than 4.13.3 and {advice}", z3_version()))
}

impl ProverSettings {
    /// A prover whose solver has been seen to work.
    pub(crate) fn prover(&self, files: &Files) -> Result<Prover> {
        let mut prover = Prover::default();
        (prover.timeout, prover.memory, prover.keep_scripts) = (self.timeout, self.memory, self.emit_smt.is_some());
        if let Some(folder) = &self.emit_smt {
            files.claim_in(folder, [])?;
        }
        let Some(command) = &self.solver else { return Ok(prover) };
        prover.solver = Solver::Command(shlex::split(command).context("--solver has an unclosed quote")?);
        // A solver that cannot tell these apart would make every verdict worthless.
        for (claim, answer) in [("true", "sat"), ("false", "unsat")] {
            match prover.solver.run(&format!("(set-logic QF_BV)\n(assert {claim})\n(check-sat)\n"), Limits::default()) {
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

    /// Writes the scripts of some reports, each of which has a title, if they were asked for.
    pub(crate) fn emit<'r>(
        &self,
        files: &Files,
        reports: impl IntoIterator<Item = (String, &'r Report)>,
    ) -> Result<()> {
        let Some(folder) = &self.emit_smt else { return Ok(()) };
        // How often each name has been given, in lower case for the file systems that ignore case.
        let mut counts = HashMap::new();
        for (title, report) in reports {
            let plain = |c: char| if c.is_ascii_alphanumeric() || "-=".contains(c) { c } else { '_' };
            let stem: String = title.chars().map(plain).take(180).collect();
            // Titles may differ only in what a name cannot hold. No stem has a `~`, so a numbered name is new.
            let names = report.scripts.iter().map(|(name, _)| {
                match counts.entry(format!("{stem}.{name}").to_lowercase()).and_modify(|count| *count += 1).or_insert(1)
                {
                    1 => format!("{stem}.{name}.smt2"),
                    count => format!("{stem}~{count}.{name}.smt2"),
                }
            });
            let (outputs, texts) =
                (files.claim_in(folder, names)?, report.scripts.iter().map(|(_, text)| text.as_bytes()));
            write_together(&Vec::from_iter(outputs.iter().zip(texts)))?;
        }
        Ok(())
    }
}
