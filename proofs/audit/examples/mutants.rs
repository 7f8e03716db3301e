//! Mutates every rule of the library, and checks that no rung proves a mutant that the emulator can tell apart.
//!
//! `cargo run --release -p waveproof-audit --example mutants [SEED [MUTANTS_PER_RULE]]`

use std::process::ExitCode;
use std::time::Duration;

use waveproof_audit::mutants::Audit;
use waveproof_rewrites::rules::library;

const TIMEOUT: Duration = Duration::from_millis(400);

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let seed: u64 = args.next().map_or(Ok(0), |text| text.parse())?;
    let limit: usize = args.next().map_or(Ok(usize::MAX), |text| text.parse())?;
    let (rules, mut audit) = (library()?, Audit::default());
    for (index, rule) in rules.iter().enumerate() {
        audit.rule(rule, seed.wrapping_mul(1 << 20).wrapping_add(index as u64), limit, TIMEOUT)?;
        eprintln!(
            "{} of {} rules, {} mutants, {} wrongly proved",
            index + 1,
            rules.len(),
            audit.mutants,
            audit.wrongly_proved.len()
        );
    }
    println!("{audit:#?}");
    Ok(if audit.wrongly_proved.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
