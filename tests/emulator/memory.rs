//! The fast executor against the reference interpreter, on the instructions that need a launch for their memory.

use waveproof::Target;
use waveproof::assembly::assemble;
use waveproof::emulator::{Device, Executor, Kernel, Launch, RawKernel};
use waveproof_semantics::isa::{Field, Format, Instruction, Variant};

use crate::mix;

/// Accesses go to the buffer's first KiB. From this byte on, each lane has 128 bytes for its registers.
const REGISTERS: u32 = 2048;
const WORDS: u64 = 4096;

fn instructions(target: Target) -> Vec<Instruction> {
    use Format::{Flat, Global, Mtbuf, Mubuf, Scratch, Smem};
    let semantics = waveproof_snapshots::semantics(target.arch());
    let opcodes = semantics.isa().opcodes().filter(|&(id, opcode)| {
        matches!(opcode.format, Smem | Mubuf | Mtbuf | Flat | Global | Scratch) && semantics.definition(id).is_ok()
    });
    opcodes.filter_map(|(id, _)| semantics.isa().specimen(id, Variant::Plain)).collect()
}

/// The instruction between code that fills the registers of a specimen from the buffer, and code that writes them back.
fn program(target: Target, mut instruction: Instruction, exec: u64) -> Vec<u8> {
    let (isa, is_gfx9) = (waveproof_snapshots::isa(target.arch()), target.arch().row().generation == "gfx9");
    let format = isa.opcode(instruction.opcode()).format;
    // Atomics return their old value.
    if isa.opcode(instruction.opcode()).takes(Field::Th) || isa.opcode(instruction.opcode()).takes(Field::Glc) {
        _ = instruction.set(Field::Glc, 1) | instruction.set(Field::Th, 1);
    }
    // An offset would be a forbidden form there.
    if format == Format::Flat && target.arch().has(waveproof_semantics::Feature::FlatOffsetBug) {
        instruction.set(Field::Offset, 0);
    }
    let groups = || [0, 4, 64, 68, 96, 32].into_iter().zip((0..).step_by(16));
    let mut before = format!("s_movk_i32 s2, {REGISTERS}\nv_lshl_add_u32 v200, v0, 7, s2\n");
    before.extend(groups().map(|(v, at)| format!("global_load_dwordx4 v[{v}:{}], v200, s[0:1] offset:{at}\n", v + 3)));
    // Lanes collide, and some fall outside the range of the buffer's descriptor.
    before += "v_and_b32 v32, 0x3f0, v32\ns_mov_b32 s64, 16\n";
    for first in [16, 48] {
        let flags = if is_gfx9 { 0x2_7fac } else { 0x3101_6fac };
        // The newest descriptor has its size from bit 57 on, so this is 896.
        let is_wide = target.arch().has(waveproof_semantics::Feature::WideBufferBase);
        let [size, flags] = if is_wide { [7, 0] } else { [900, flags] };
        let words = ["s0".into(), "s1".into(), size.to_string(), flags.to_string()].into_iter().zip(first..);
        before.extend(words.map(|(word, sgpr)| format!("s_mov_b32 s{sgpr}, {word}\n")));
    }
    before += match format {
        // The older chips take one register, and not both.
        Format::Scratch if instruction.field(Field::Sve).is_none() => {
            "s_mov_b32 s48, 32\nscratch_store_dwordx4 off, v[96:99], s48 offset:4\n"
        }
        Format::Scratch => "s_mov_b32 s48, 32\nscratch_store_dwordx4 v32, v[96:99], s48 offset:4\n",
        // The buffer has 4 GiB of addresses to itself.
        Format::Flat => "v_or_b32 v32, s0, v32\nv_mov_b32 v33, s1\n",
        _ => "",
    };
    // These have an address in LDS where others have data.
    let is_copy = isa.opcode(instruction.opcode()).name.contains("_async_");
    if is_copy {
        before += "v_and_b32 v0, 0x3f0, v0\nv_mov_b32 v64, v0\nds_store_b128 v0, v[96:99] offset:8\n";
    }
    before += &format!("s_mov_b32 exec_lo, {:#x}\ns_mov_b32 exec_hi, {:#x}\n", exec as u32, exec >> 32);
    let mut after = format!("s_mov_b32 exec_lo, -1\ns_mov_b32 exec_hi, {:#x}\n", target.wave().full_mask() >> 32);
    match format {
        Format::Scratch if instruction.field(Field::Sve).is_none() => {
            after += "scratch_load_dwordx4 v[96:99], off, s48 offset:8\n"
        }
        Format::Scratch => after += "scratch_load_dwordx4 v[96:99], v32, s48 offset:8\n",
        Format::Smem => after.extend((0..16).map(|lane| format!("v_writelane_b32 v96, s{}, {lane}\n", 32 + lane))),
        _ if is_copy => after += "ds_load_b128 v[96:99], v0 offset:8\n",
        _ => {}
    }
    after.extend(groups().map(|(v, at)| format!("global_store_dwordx4 v200, v[{v}:{}], s[0:1] offset:{at}\n", v + 3)));
    let words = isa.encode_words(&instruction).unwrap().into_iter().take(instruction.size() / 4);
    let [before, after] = [before, after + "s_endpgm"].map(|text| assemble(target, &text).unwrap());
    [before, words.flat_map(u32::to_le_bytes).collect(), after].concat()
}

/// Each target takes every fourth instruction, or in a sweep all of them.
#[test]
fn each_instruction_gives_the_same_memory_and_registers() {
    let step = if std::env::var_os("WAVEPROOF_SWEEP").is_some() { 1 } else { 4 };
    let mut failures = Vec::new();
    for (first, target) in Target::all().enumerate() {
        for (instruction, seed) in instructions(target).into_iter().zip(0u64..).skip(first % step).step_by(step) {
            let needs_every_lane =
                waveproof_snapshots::isa(target.arch()).opcode(instruction.opcode()).name.contains("_tr");
            let exec = if seed % 3 == 0 || needs_every_lane { u64::MAX } else { mix(seed) } & target.wave().full_mask();
            let (code, words) =
                (program(target, instruction, exec), (0..WORDS).map(|at| mix(seed * WORDS + at) as u32));
            let [want, got] = [Executor::Reference, crate::VECTORISED[(seed / 12 % 3) as usize]].map(|executor| {
                let (mut device, mut raw) = (Device::new(), RawKernel::default());
                let buffer = device.upload(&Vec::from_iter(words.clone())).unwrap();
                raw.user_sgprs = vec![buffer.address() as u32, (buffer.address() >> 32) as u32];
                let launch = Launch::new([1; 3], [target.wave().lanes(), 1, 1]).executor(executor);
                device
                    .launch(&Kernel::from_code(target, &code, &raw), &launch)
                    .map_err(|error| error.to_string())
                    .map(|_| device.read(buffer).to_vec())
            });
            if want.is_err() || want != got {
                let text = waveproof_encoding::codec(target).print(&instruction);
                failures.push(format!("{target}: {text}: {:?} and {:?}", want.err(), got.err()));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
