//! Measures the check for waits and hazards, from the bytes of a code object to the report.
//!
//! `cargo bench --bench hazards [FILE...]`. Without files it compiles the test kernels with `clang-22`.

use std::error::Error;
use std::process::Command;
use std::time::Instant;

use waveproof::Arch;
use waveproof::hazards::{Options, check};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The inputs are checked again and again until there have been so many instructions.
const INSTRUCTIONS: usize = 1_000_000;
const RUNS: usize = 3;

fn main() -> Result<()> {
    let files = std::env::args().skip(1).filter(|argument| !argument.starts_with("--"));
    let given = files.map(std::fs::read).collect::<std::io::Result<Vec<_>>>()?;
    if !given.is_empty() {
        return measure(&format!("{} files", given.len()), &given);
    }
    Arch::ALL.iter().try_for_each(|&arch| measure(arch.name(), &[compiled(arch, "-O0")?, compiled(arch, "-O2")?]))
}

fn compiled(arch: Arch, level: &str) -> Result<Vec<u8>> {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/program/tests/program/kernels.cl");
    let chip = format!("-mcpu={}", arch.chips()[0]);
    let flags = ["-target", "amdgcn-amd-amdhsa", "-nogpulib", &chip, level, "-c", source, "-o", "-"];
    Ok(Command::new("clang-22").args(flags).output().map_err(|error| format!("clang-22: {error}"))?.stdout)
}

fn measure(name: &str, inputs: &[Vec<u8>]) -> Result<()> {
    let mut best = 0.0_f64;
    for _ in 0..RUNS {
        let (start, mut instructions) = (Instant::now(), 0);
        while instructions < INSTRUCTIONS {
            for input in inputs {
                instructions += check(input, &Options::default())?.instructions;
            }
        }
        best = best.max(instructions as f64 / start.elapsed().as_secs_f64());
    }
    println!("hazards, {name}: {:.2} million instructions a second, best of {RUNS}", best / 1e6);
    Ok(())
}
