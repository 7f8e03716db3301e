//! Compares the disassembler with `llvm-mc-22` on random words, for every architecture.
//!
//! `cargo run --release -p waveproof-encoding --example sweep -- [WORDS [SEED]]`

#[path = "../tests/encoding/llvm.rs"]
mod llvm;
#[path = "../tests/encoding/sweep.rs"]
mod sweep;

use std::error::Error;

use waveproof_encoding::Codec;
use waveproof_semantics::Arch;

fn main() -> Result<(), Box<dyn Error>> {
    let argument = |index, default| std::env::args().nth(index).map_or(Ok(default), |text| text.parse::<usize>());
    let (count, seed) = (argument(1, 1_000_000)?, argument(2, 0)? as u64);
    llvm::run("llvm-mc-22", &["--version"], b"").ok_or("llvm-mc-22 is not installed")?;
    let mut differences = 0;
    for &arch in Arch::ALL {
        let codec = Codec::new(waveproof_snapshots::isa(arch), arch.wave_sizes()[0]);
        for aim in [sweep::Aim::Uniform, sweep::Aim::AtOpcodes] {
            let sweep::Tally { same, misprinted, different, only_here } = sweep::run(&codec, aim, count, seed);
            println!(
                "{arch} {aim:?}: of {count} words, {same} have the same text, LLVM misprints {}, {} differ otherwise, and {only_here} decode only here",
                misprinted.len(),
                different.len()
            );
            misprinted.iter().take(10).for_each(|line| println!("    misprinted {line}"));
            different.iter().take(10).for_each(|line| println!("    different {line}"));
            differences += different.len();
        }
    }
    if differences == 0 { Ok(()) } else { Err(format!("{differences} words differ").into()) }
}
