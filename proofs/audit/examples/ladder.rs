//! Compares the ladder with Z3 alone, on every variant of every rule of the library on its first target.
//!
//! `cargo run --release -p waveproof-audit --example ladder [SECONDS]`

use std::time::Duration;

use waveproof_audit::mutants::prover_with;
use waveproof_prover::{Rung, Verdict};
use waveproof_rewrites::rules::{Applied, library};
use waveproof_semantics::Target;

const CONTESTANTS: [(&str, &[Rung]); 3] =
    [("the ladder", Rung::ALL), ("Z3, one lane", &[Rung::OneLane]), ("Z3, every lane", &[Rung::Exact])];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let timeout = Duration::try_from_secs_f64(std::env::args().nth(1).map_or(Ok(2.0), |text| text.parse())?)?;
    let mut instances = Vec::new();
    for rule in library()? {
        for variant in rule.variants() {
            let applied = Target::all().map(|target| rule.instantiate(&variant, target));
            instances.extend(
                applied
                    .flatten()
                    .find_map(|applied| if let Applied::Instance(instance) = applied { Some(instance) } else { None }),
            );
        }
    }
    println!("| {} instances, {timeout:?} each | Decided | Median | Total |\n|---|---|---|---|", instances.len());
    for (name, rungs) in CONTESTANTS {
        // A new prover each time, so that none remembers an earlier goal.
        let reports: Vec<_> =
            instances.iter().map(|instance| instance.prove(&prover_with(rungs, timeout))).collect::<Result<_, _>>()?;
        let decided = reports.iter().filter(|report| !matches!(report.verdict, Verdict::Unknown(_))).count();
        let mut times: Vec<Duration> = reports.iter().map(|report| report.time).collect();
        times.sort();
        println!("| {name} | {decided} | {:.1?} | {:.0?} |", times[times.len() / 2], times.iter().sum::<Duration>());
    }
    Ok(())
}
