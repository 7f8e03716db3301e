//! The prover through its public interface: text in, verdict out.

mod arithmetic;
mod control;
mod equality;
mod language;
mod library;
mod miscompiles;

use std::time::Duration;

use waveproof_prover::{Advice, Error, Prover, Report};
use waveproof_rewrites::batch::Batch;
use waveproof_rewrites::rules;
use waveproof_semantics::Target;

/// Long enough that a busy machine does not change a verdict.
const PATIENCE: Duration = Duration::from_secs(300);

fn prover() -> Prover {
    let mut prover = Prover::default();
    prover.timeout = PATIENCE;
    prover
}

/// An older Z3 would keep a test busy until its time is up.
fn needs_current_z3() {
    assert!(waveproof_smt::z3_is_supported(), "Z3 {} is too old; run scripts/setup", waveproof_smt::z3_version());
}

/// The reports for a rule file on a target.
fn prove_file(target: Target, text: &str) -> Result<Vec<Report>, Error> {
    let (rules, mut batch) = (rules::parse("test", text)?, Batch::new(prover()));
    (batch.targets, batch.jobs) = (vec![target], std::num::NonZeroUsize::MIN);
    Ok(batch.run(&rules, &|_, _| {})?.into_iter().map(|entry| entry.report).collect())
}

/// The reports for the body of a rule, with ` ; ` between its lines.
fn prove(arch: &str, body: &str) -> Result<Vec<Report>, Error> {
    let text = format!("rule test {{\n{}\n}}", body.replace(" ; ", "\n").replace(" => ", "\n=>\n"));
    prove_file(arch.parse::<waveproof_semantics::Arch>().unwrap().into(), &text)
}

/// Checks how the first line of every verdict starts.
#[track_caller]
fn expect(start: &str, arch: &str, body: &str) {
    let reports = prove(arch, body).unwrap_or_else(|error| panic!("{error}"));
    assert!(!reports.is_empty(), "{body} does not apply to {arch}");
    for report in reports {
        let headline = report.headline(Advice::Directives);
        assert!(headline.starts_with(start), "{body}\nexpected {start}\ngot {headline}\n{}", report.details());
    }
}
