//! The flags of the commands that use the prover.

use std::path::PathBuf;
use std::time::Duration;

use waveproof::proofs::{ProverSettings, z3_warning};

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
}

pub(super) fn warn_about_z3() {
    z3_warning().into_iter().for_each(|warning| eprintln!("warning: {warning}"));
}

impl ProverArgs {
    pub(super) fn settings(&self) -> ProverSettings {
        if self.solver.is_none() {
            warn_about_z3();
        }
        let (timeout, memory) = (self.timeout, u64::from(self.memory) << 20);
        ProverSettings { timeout, memory, solver: self.solver.clone(), emit_smt: self.emit_smt.clone() }
    }
}
