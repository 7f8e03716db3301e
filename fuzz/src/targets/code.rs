//! Assembly text, machine code and code objects.

use std::process::Command;

use waveproof_concrete_exec::{Device, Executor, Launch, Module, Snippet};
use waveproof_encoding::{AsmError, Problem, codec};
use waveproof_program::{Assembler, Contents, Image};
use waveproof_prover::Program;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::{Instruction, Variant};
use waveproof_semantics::{Arch, Target as Gpu};

use super::{for_gpu, on_a_gpu, taken, text};
use crate::Target;

pub(super) const ASSEMBLY: Target = Target { name: "assembly", seeds: texts, run: assemble };
pub(super) const DECODER: Target = Target { name: "decoder", seeds: words, run: decode };
pub(super) const ELF: Target = Target { name: "elf", seeds: objects, run: load };

const PROGRAMS: [&str; 5] = [
    ".set n, 4 * (1 + 2) // a\nb = 8\nf: s_mov_b32 s[b], n | 1 << 5 /* c\n */\ns_mov_b32 s1, e - f\ns_branch e\ne: s_endpgm",
    "v_mov_b32 v1, 0x1.8p1\nv_add_f32 v0, -|1.5e0|, v1 clamp mul:2\ns_mov_b64 [s4, s5], exec\ns_getreg_b32 s0, {id: 1}",
    ".p2align 4\n.long 1, -1\n.fill 2, 4, 0xbf800001\n.section .rodata\n.byte 1\n.text\ns_add_u32 s0, s0, g@rel32@lo+4",
    ".type k,@function\nk: s_endpgm\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr max(1, 2)\n.end_amdhsa_kernel\n.size k, 4",
    "a.o:\tfile format elf64-amdgpu\n0000000000001000 <f>:\n\ts_endpgm // 000000001000: BFB00000\n\t\t...\n",
];

/// Some instructions of every format and variant.
fn specimens(gpu: Gpu) -> Vec<Instruction> {
    let isa = codec(gpu).isa();
    let all = isa.opcodes().flat_map(|(id, opcode)| {
        opcode.variants.iter().copied().chain([Variant::Plain]).filter_map(move |variant| isa.specimen(id, variant))
    });
    all.filter(|instruction| codec(gpu).check(instruction).is_ok()).step_by(29).collect()
}

fn seeds(seed: impl Fn(Gpu, &Instruction) -> Vec<u8>) -> Vec<Vec<u8>> {
    let of_gpu = |(place, gpu)| Vec::from_iter(specimens(gpu).iter().map(|it| for_gpu(place, seed(gpu, it))));
    Gpu::all().enumerate().flat_map(of_gpu).collect()
}

fn texts() -> Vec<Vec<u8>> {
    let mut seeds = seeds(|gpu, instruction| codec(gpu).print(instruction).into());
    seeds.extend(PROGRAMS.iter().enumerate().map(|(place, text)| for_gpu(place, text)));
    seeds.extend(compiled(&["-S"]).into_iter().flatten().map(|text| for_gpu(0, text)));
    seeds
}

fn words() -> Vec<Vec<u8>> {
    seeds(|gpu, instruction| {
        let mut bytes = Vec::new();
        codec(gpu).encode(instruction, &mut bytes).expect("a legal instruction");
        bytes
    })
}

fn assemble(input: &[u8]) -> bool {
    let (gpu, input) = on_a_gpu(input);
    let (codec, text) = (codec(gpu), text(input));
    let program = Assembler::new(codec).assemble(&text);
    let code = program.code();
    // The search for a suggestion takes as long as a hundred inputs, so only a few get one.
    let is_slow = |error: &AsmError| matches!(error.problem, Problem::UnknownMnemonic(..)) && input.len() % 32 != 7;
    let errors = || program.errors().map(|(_, error)| error);
    errors()
        .filter(|error| !is_slow(error))
        .take(4)
        .for_each(|error| assert!(error.render("file", &text).contains('^')));
    taken(waveproof_encoding::parse_hex(&text, &mut Vec::new()));
    if code.bytes.len() < 1 << 16 && !errors().any(is_slow) {
        codec.disassemble(&code.bytes);
        Contents::of_text(codec, "file", &text, &program, &|_| false);
        taken(Program::parse(gpu, "file", &text));
    }
    program.errors().next().is_none()
}

/// Lists the bytes. If they start with an instruction, both executors must make the same of it.
fn decode(input: &[u8]) -> bool {
    let (gpu, bytes) = on_a_gpu(input);
    let codec = codec(gpu);
    codec.disassemble(bytes);
    let bifrost = waveproof_bifrost::table();
    for word in bytes.as_chunks().0.iter().take(1).map(|word| u32::from_le_bytes(*word)) {
        for unit in [waveproof_bifrost::Unit::Fma, waveproof_bifrost::Unit::Add] {
            bifrost.decode(unit, word).map(|(entry, fields)| entry.print(&fields));
        }
    }
    let Some(instruction) = taken(codec.decode(bytes, 0)) else { return false };
    let mut again = Vec::new();
    if taken(codec.encode(&instruction, &mut again)).is_some() {
        assert_eq!(codec.decode(&again, 0), Ok(instruction));
    }
    // A matrix product would take as long as a thousand other inputs.
    if ["wmma", "mfma", "mfmac"].iter().any(|word| codec.isa().opcode(instruction.opcode()).name.contains(word)) {
        return true;
    }
    let (code, data) = bytes.split_at(instruction.size());
    let ends = [Executor::Fast, Executor::Reference].map(|executor| {
        let mut snippet = Snippet::new(gpu, code);
        (snippet.executor, snippet.budget) = (executor, Some(4));
        for (number, word) in (0..16).zip(data.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word))) {
            snippet.wave.set(Reg::Sgpr(16 * (number / 4) + number % 4), word.into());
            let vector = Reg::Vgpr((32 * (number / 4) + number % 4).into());
            snippet.wave.set_lanes(vector, |lane| word.wrapping_add(4 * lane).into());
        }
        let end = taken(snippet.run()).map(|_| &snippet.wave);
        end.map(|wave| Vec::from_iter(wave.nonzero().map(|reg| (reg, wave.describe(reg)))))
    });
    assert_eq!(ends[0], ends[1], "{}", codec.print(&instruction));
    true
}

/// What clang makes of a small kernel with each of these flags, if it is installed.
fn compiled(flags: &[&str]) -> Vec<Option<Vec<u8>>> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/emulator/kernels/saxpy.hip");
    let compile = |flags: &&str| {
        let (mut clang, out) = (Command::new("clang-22"), folder.path().join("out"));
        clang.args("-O2 -nogpulib -nogpuinc --cuda-device-only --offload-arch=gfx1100".split(' '));
        clang.args(flags.split_whitespace()).arg(source).arg("-o").arg(&out);
        clang.status().ok().filter(|status| status.success()).and_then(|_| std::fs::read(out).ok())
    };
    flags.iter().map(compile).collect()
}

fn objects() -> Vec<Vec<u8>> {
    let flags = [
        "--no-gpu-bundle-output",
        "--no-gpu-bundle-output -O0",
        "--no-gpu-bundle-output -mcode-object-version=4",
        "--offload-arch=gfx942 -mllvm -amdgpu-kernarg-preload-count=8",
        "--offload-compress",
    ];
    let mut seeds: Vec<_> = compiled(&flags).into_iter().flatten().collect();
    // A relocatable one, with a call and a table for the loader to fill in.
    let source =
        "const int t[4] = {1, 2, 3, 4}; const int *p = t; __attribute__((noinline)) int f(int i) { return p[i]; }
        __attribute__((amdgpu_kernel)) void saxpy(float a, int *x, int *y) { y[0] = f(x[0] & 3); }";
    let folder = tempfile::tempdir().expect("a temporary folder");
    std::fs::write(folder.path().join("k.c"), source).expect("a temporary file");
    for chip in ["-mcpu=gfx1201", "-mcpu=gfx950"] {
        let mut clang = Command::new("clang-22");
        clang.args(["-target", "amdgcn-amd-amdhsa", chip, "-nogpulib", "-O2", "-c", "k.c"]).current_dir(&folder);
        seeds.extend(clang.status().and_then(|_| std::fs::read(folder.path().join("k.o"))));
    }
    seeds
}

fn load(input: &[u8]) -> bool {
    if let Some(image) = taken(Image::read(input)) {
        image.print(codec(image.arch));
        Contents::of_object(codec(image.arch), "file", &image, &|_| false);
    }
    let module =
        taken(Module::load(input)).or_else(|| Arch::ALL.iter().find_map(|&arch| taken(Module::load_for(input, arch))));
    for kernel in module.iter().flat_map(Module::kernels).take(2) {
        let mut device = Device::new();
        let buffer = device.allocate::<f32>(64).expect("a small buffer");
        let launch = Launch::new([1; 3], [4, 1, 1]).value(2f32).buffer(buffer).buffer(buffer);
        taken(device.launch(kernel, &launch.threads(1).budget(100)));
    }
    module.is_some()
}
