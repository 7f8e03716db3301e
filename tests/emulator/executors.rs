//! The fast executor against the reference interpreter.

use proptest::prelude::*;
use waveproof::emulator::{Executor, Reg, Snippet};
use waveproof::{Mode, Target};
use waveproof_semantics::isa::{Format, Instruction, Variant};

use crate::mix;

const EDGES: [u32; 12] = [
    0,
    1,
    31,
    32,
    0xffff_ffff,
    0x8000_0000,
    0x7f80_0000,
    0x7fa0_0001,
    0x3f80_0000,
    0x0040_0000,
    0x7c01_8001,
    0x3c00_fc00,
];

/// A typical instruction of every defined opcode and variant that neither branches nor needs global memory.
fn instructions(target: Target) -> Vec<Instruction> {
    let semantics = waveproof_snapshots::semantics(target.arch());
    let wanted = |format: Format| {
        (format.is_scalar_alu() || format.is_vector_alu() || format == Format::Ds) && format != Format::Sopp
    };
    let opcodes =
        semantics.isa().opcodes().filter(|&(id, opcode)| wanted(opcode.format) && semantics.definition(id).is_ok());
    let forms = opcodes
        .flat_map(|(id, opcode)| [Variant::Plain].iter().chain(&opcode.variants).map(move |&variant| (id, variant)));
    forms.filter_map(|(id, variant)| semantics.isa().specimen(id, variant)).collect()
}

/// Runs some instructions from a random state, and tells how the executors differ.
fn difference(target: Target, instructions: &[Instruction], seed: u64) -> Option<String> {
    let codec = waveproof_encoding::Codec::new(waveproof_snapshots::isa(target.arch()), target.wave());
    let words = |instruction: &Instruction| {
        codec.isa().encode_words(instruction).unwrap().into_iter().take(instruction.size() / 4)
    };
    let code: Vec<u8> = instructions.iter().flat_map(words).flat_map(u32::to_le_bytes).collect();
    let (mut start, mut state) = (Snippet::new(target, &code), seed);
    let mut random = || {
        state = mix(state);
        if state.is_multiple_of(3) { EDGES[(state >> 8) as usize % EDGES.len()].into() } else { state >> 32 }
    };
    for reg in (0..108).map(Reg::Sgpr).chain((0..160).map(Reg::Vgpr)).chain([Reg::Scc]) {
        start.wave.set_lanes(reg, |_| random());
    }
    if instructions.iter().any(|instruction| codec.print(instruction).starts_with("ds_")) {
        start.wave.set_lanes(Reg::Vgpr(32), |_| random() % 64 * 16);
        start.lds()[..2048].fill_with(|| random() as u8);
    }
    if seed % 2 == 1 {
        start.wave.set_exec((random() << 32 | random()) & target.wave().full_mask());
        start.wave.set(Reg::Mode, mix(seed) & u64::from(Mode::float_bits(target.arch())));
    }
    start.budget = Some(100);
    let run = |executor| {
        let mut snippet = start.clone();
        snippet.executor = executor;
        snippet.run().map(|_| snippet).map_err(|fault| fault.cause)
    };
    let fast = if seed % 4 == 3 { Executor::Portable } else { Executor::Fast };
    let how = match (run(Executor::Reference), run(fast)) {
        (Ok(mut want), Ok(mut got)) => {
            let same = |reg| (0..target.wave().lanes()).all(|lane| want.wave.get(reg, lane) == got.wave.get(reg, lane));
            let differing = want.wave.nonzero().chain(got.wave.nonzero()).find(|&reg| !same(reg));
            match differing {
                Some(reg) => format!("{reg:?} is {}, not {}", got.wave.describe(reg), want.wave.describe(reg)),
                None => (want.lds() != got.lds()).then_some("LDS differs")?.into(),
            }
        }
        (Err(_), Err(_)) => return None,
        (want, got) => format!("it ends with {:?}, not {:?}", got.err(), want.err()),
    };
    let text: Vec<_> = instructions.iter().map(|instruction| codec.print(instruction)).collect();
    Some(format!("{target}, seed {seed}, {text:?}: {how}"))
}

/// Each target takes every eighth instruction, or in a sweep all of them.
#[test]
fn each_instruction_gives_the_same_state() {
    let step = if std::env::var_os("WAVEPROOF_SWEEP").is_some() { 1 } else { 8 };
    let mut failures = Vec::new();
    for (first, target) in Target::all().enumerate() {
        for (number, instruction) in instructions(target).into_iter().enumerate().skip(first % step).step_by(step) {
            let seeds = 2 * number as u64..2 * number as u64 + 2;
            failures.extend(seeds.into_iter().find_map(|seed| difference(target, &[instruction], seed)));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_block_gives_the_same_state(
        target in prop::sample::select(Vec::from_iter(Target::all())),
        picks in prop::collection::vec(any::<prop::sample::Index>(), 2..8),
        seed: u64,
    ) {
        let all = instructions(target);
        let chained = |pick: &prop::sample::Index| {
            // Results go where the next instruction's first source is.
            let mut instruction = *pick.get(&all);
            let format = waveproof_snapshots::isa(target.arch()).opcode(instruction.opcode()).format;
            if matches!(format, Format::Vop1 | Format::Vop2) {
                instruction.set(waveproof_semantics::isa::Field::Dst, 32);
            }
            instruction
        };
        prop_assert_eq!(difference(target, &Vec::from_iter(picks.iter().map(chained)), seed), None);
    }
}
