//! The fast executor against the reference interpreter.

use proptest::prelude::*;
use waveproof::assembly::assemble;
use waveproof::emulator::{Executor, Reg, Snippet};
use waveproof::{Arch, Mode, Target};
use waveproof_semantics::isa::{Format, Instruction, Variant};

use crate::{VECTORISED, mix};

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
    let how = compared(start, VECTORISED[(seed / 2 % 3) as usize])?;
    let text: Vec<_> = instructions.iter().map(|instruction| codec.print(instruction)).collect();
    Some(format!("{target}, seed {seed}, {text:?}: {how}"))
}

/// How an executor's results differ from the reference interpreter's.
fn compared(mut start: Snippet, fast: Executor) -> Option<String> {
    let target = start.wave.target();
    start.budget = Some(100);
    let run = |executor| {
        let mut snippet = start.clone();
        snippet.executor = executor;
        snippet.run().map(|_| snippet).map_err(|fault| fault.cause)
    };
    Some(match (run(Executor::Reference), run(fast)) {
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
    })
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

/// Runs some text with each set of host instructions. `value` gives a VGPR's number its value in a lane.
fn check_text(chip: &str, text: &str, value: impl Fn(u64, u64) -> u64) {
    let target = Target::from(chip.parse::<Arch>().unwrap());
    let mut start = Snippet::new(target, &assemble(target, text).unwrap());
    (0..128).for_each(|v| start.wave.set_lanes(Reg::Vgpr(v), |lane| value(v.into(), lane.into())));
    (0..).zip(&mut start.lds()[..8192]).for_each(|(at, byte)| *byte = mix(at) as u8);
    start.clone().run().unwrap();
    for executor in VECTORISED {
        assert_eq!(compared(start.clone(), executor), None, "{chip}, {executor:?}: {text}");
    }
}

/// Products in one block are gathered. Here the second adds to the first, the third starts from a sum that is still
/// needed, and the fourth has an earlier result as a factor.
#[test]
fn chains_of_matrix_products_give_the_same_state() {
    // The chip, the instruction, and the registers of a result and of a factor.
    for (chip, name, sums, factors) in [
        ("gfx1100", "v_wmma_f32_16x16x16_f16", 8, 8),
        ("gfx1100", "v_wmma_bf16_16x16x16_bf16", 8, 8),
        ("gfx1201", "v_wmma_f32_16x16x16_bf16", 8, 4),
        ("gfx1201", "v_wmma_f16_16x16x16_f16", 4, 4),
        ("gfx1201", "v_wmma_f32_16x16x16_fp8_bf8", 8, 2),
        ("gfx942", "v_mfma_f32_32x32x8_f16", 16, 2),
        ("gfx942", "v_mfma_f32_16x16x16_bf16", 4, 2),
        ("gfx942", "v_mfma_f32_16x16x8_xf32", 4, 2),
        ("gfx942", "v_mfma_f32_16x16x32_bf8_fp8", 4, 2),
        ("gfx950", "v_mfma_f32_16x16x32_f16", 4, 4),
    ] {
        let product = |[d, a, b, c]: [u32; 4]| {
            let run = |first: u32, count: u32| format!("v[{first}:{}]", first + count - 1);
            format!("{name} {}, {}, {}, {}\n", run(d, sums), run(a, factors), run(b, factors), run(c, sums))
        };
        let text = [[64, 0, 8, 64], [64, 16, 24, 64], [80, 0, 24, 64], [96, 32, 80, 96]].map(product).concat();
        // Numbers in every format, with some zeros and denormals; and then one NaN among them.
        let number = |v: u64, lane: u64| {
            let bits = mix(v * 64 + lane);
            bits & [0xbbbb_bbbb, 0xbbbb_bbbb, 0xbbbb_8003, 0][(bits >> 62) as usize] | (0x0100_0100 * (bits >> 61 & 1))
        };
        check_text(chip, &text, number);
        for special in [0, 24, 64] {
            check_text(chip, &text, |v, lane| if (v, lane) == (special, 5) { 0x7fff_ff80 } else { number(v, lane) });
        }
    }
}

/// Each order of addresses has a path of its own: consecutive, spaced, in a small table, colliding, and overlapping.
#[test]
fn each_pattern_of_addresses_gives_the_same_state() {
    let patterns: [fn(u64) -> u64; 8] = [
        |lane| lane * 4,
        |lane| lane * 16,
        |lane| lane * 48,
        |_| 64,
        |lane| 256 + mix(lane) % 32 * 4,
        |lane| 256 + mix(lane) % 65 * 4,
        |lane| mix(lane) % 20 * 16,
        |lane| 65_536 - 16 - lane / 3 * 16,
    ];
    let text = "ds_read_b32 v8, v0 offset:4\nds_read_b128 v[12:15], v0\nds_add_rtn_u32 v9, v0, v1\n\
                ds_add_rtn_f32 v10, v0, v2 offset:8\nds_max_rtn_u32 v11, v0, v3 offset:12\nds_read_b128 v[16:19], v0\n\
                ds_write_b128 v0, v[4:7]\nds_read_b128 v[20:23], v0";
    for (chip, pattern) in ["gfx1100", "gfx942"].into_iter().flat_map(|chip| patterns.map(|it| (chip, it))) {
        check_text(chip, text, |v, lane| if v == 0 { pattern(lane) } else { mix(v * 64 + lane) >> 32 });
    }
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
