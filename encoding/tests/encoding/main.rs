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

#[needs::executable("llvm-mc-22")]
#[test]
fn a_seeded_sample_of_words_disassembles_as_in_llvm() {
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
