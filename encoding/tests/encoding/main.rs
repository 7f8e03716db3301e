//! Tests of the assembler and the disassembler, in one binary.

mod case;
mod corpus;
mod errors;
mod llvm;
mod operands;
mod properties;
mod sweep;

use waveproof_encoding::Codec;
use waveproof_semantics::{Arch, Target};

fn codec(target: impl Into<Target>) -> Codec<'static> {
    let target = target.into();
    Codec::new(waveproof_snapshots::isa(target.arch()), target.wave())
}

/// A file of the outside data. Says that the test is skipped if there is none.
fn data(path: &str) -> Option<Vec<u8>> {
    let Some(folder) = std::env::var_os("WAVEPROOF_DATA") else {
        eprintln!("skipped: WAVEPROOF_DATA is not set");
        return None;
    };
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder).join(path);
    Some(std::fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display())))
}

/// Whether LLVM's tools can be run. Says that the test is skipped if not.
fn has_llvm() -> bool {
    let found = llvm::run("llvm-mc-22", &["--version"], b"").is_some();
    if !found {
        eprintln!("skipped: llvm-mc-22 is not installed");
    }
    found
}

#[test]
fn a_seeded_sample_of_words_disassembles_as_in_llvm() {
    if !has_llvm() {
        return;
    }
    for target in Target::all() {
        for aim in [sweep::Aim::Uniform, sweep::Aim::AtOpcodes] {
            let tally = sweep::run(&codec(target), aim, 5_000, 1);
            assert!(tally.same > 1_000, "{target}: only {} words were compared", tally.same);
            assert_eq!(tally.different, Vec::<String>::new(), "{target}");
        }
    }
}

#[test]
fn every_name_of_every_opcode_is_a_mnemonic() {
    for &arch in Arch::ALL {
        let codec = codec(arch);
        for (_, opcode) in codec.isa().opcodes() {
            for name in opcode.aliases.iter().chain([&opcode.name]).chain(&opcode.llvm_name) {
                let found = codec.opcode_named(name).map(|id| &codec.isa().opcode(id).name);
                assert_eq!(found, Some(&opcode.name), "{name} on {arch}");
            }
        }
    }
}
