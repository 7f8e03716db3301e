//! Measures decoding, and the `asm` and `disasm` commands against `llvm-mc-22` on the same input.
//!
//! `cargo bench --bench assembly`. It needs `clang-22` and `llvm-mc-22`.

use std::error::Error;
use std::fs::{self, File};
use std::hint::black_box;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use waveproof::Arch;
use waveproof_encoding::{Codec, push_hex};
use waveproof_program::Image;
use waveproof_semantics::isa::{Instruction, Variant};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const INSTRUCTIONS: usize = 300_000;
const RUNS: usize = 3;

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for &arch in Arch::ALL {
        let codec = Codec::new(waveproof_snapshots::isa(arch), arch.wave_sizes()[0]);
        let compiled = shuffled(&compiled(&codec)?);
        println!("{arch}, {INSTRUCTIONS} instructions, best of {RUNS}");
        decode(&codec, "compiled code", &compiled)?;
        decode(&codec, "every opcode", &shuffled(&every_opcode(&codec)))?;
        commands(&codec, &compiled, folder.path())?;
    }
    Ok(())
}

/// The instructions of the test kernels, optimised and not.
fn compiled(codec: &Codec<'_>) -> Result<Vec<Instruction>> {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/program/tests/program/kernels.cl");
    let chip = format!("-mcpu={}", codec.isa().arch().chips()[0]);
    let mut all = Vec::new();
    for level in ["-O0", "-O2"] {
        let flags = ["-target", "amdgcn-amd-amdhsa", "-nogpulib", &chip, level, "-c", source, "-o", "-"];
        let object =
            Command::new("clang-22").args(flags).output().map_err(|error| format!("clang-22: {error}"))?.stdout;
        for (_, section) in Image::read(&object)?.code() {
            all.extend(codec.instructions(&section.bytes).filter_map(|(_, decoded)| decoded.ok()));
        }
    }
    // Padding would flatter the figures.
    all.retain(|instruction| {
        !["s_nop", "s_code_end"].contains(&codec.isa().opcode(instruction.opcode()).name.as_str())
    });
    Ok(all)
}

fn every_opcode(codec: &Codec<'_>) -> Vec<Instruction> {
    let isa = codec.isa();
    let all =
        isa.opcodes().flat_map(|(id, _)| Variant::ALL.iter().filter_map(move |&variant| isa.instruction(id, variant)));
    all.filter(|instruction| isa.encode_words(instruction).is_ok()).collect()
}

/// A long random sequence, so that the processor cannot learn its branches.
fn shuffled(instructions: &[Instruction]) -> Vec<Instruction> {
    let mut random = fastrand::Rng::with_seed(0);
    (0..INSTRUCTIONS).map(|_| instructions[random.usize(..instructions.len())]).collect()
}

fn encoded(codec: &Codec<'_>, instructions: &[Instruction]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    instructions.iter().try_for_each(|instruction| codec.encode(instruction, &mut bytes))?;
    Ok(bytes)
}

fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64())
}

/// Each pass times the code in pieces that are shorter than a time slice, and each piece's best time counts.
fn decode(codec: &Codec<'_>, name: &str, instructions: &[Instruction]) -> Result<()> {
    let pieces = instructions.chunks(10_000).map(|piece| encoded(codec, piece)).collect::<Result<Vec<_>>>()?;
    let pass = |bytes: &[u8]| {
        let mut offset = 0;
        while offset < bytes.len() {
            offset += black_box(codec.decode(bytes, offset)?).size();
        }
        Ok(())
    };
    let mut best = vec![f64::MAX; pieces.len()];
    for _ in 0..30 * RUNS {
        for (piece, best) in pieces.iter().zip(&mut best) {
            *best = best.min(seconds(|| pass(piece))?);
        }
    }
    let allocations = allocation_counter::measure(|| _ = pieces.iter().try_for_each(|piece| pass(piece))).count_total;
    let speed = pieces.iter().map(Vec::len).sum::<usize>() as f64 / best.iter().sum::<f64>() / 1e6;
    println!("  decode, {name}: {speed:.0} MB/s, {allocations} allocations");
    Ok(())
}

/// Each program reads a file and writes a file. Their runs alternate, and their outputs are compared.
fn commands(codec: &Codec<'_>, instructions: &[Instruction], folder: &Path) -> Result<()> {
    let (arch, bytes) = (codec.isa().arch(), encoded(codec, instructions)?);
    let (mut hex, mut digits) = (String::new(), String::new());
    for (offset, decoded) in codec.instructions(&bytes) {
        digits.clear();
        push_hex(&mut digits, &bytes[offset..offset + decoded?.size()]);
        (0..digits.len()).step_by(2).for_each(|at| hex.extend(["0x", &digits[at..at + 2], " "]));
        hex.push('\n');
    }
    fs::write(folder.join("input.s"), codec.disassemble(&bytes).text)?;
    fs::write(folder.join("input.hex"), hex)?;
    let run = |program: &str, arguments: &[&str], output: &str| {
        let mut command = Command::new(program);
        command.current_dir(folder).args(arguments).stdin(Stdio::null()).stdout(File::create(folder.join(output))?);
        seconds(|| if command.status()?.success() { Ok(()) } else { Err(format!("{program} failed").into()) })
    };
    let chip = format!("-mcpu={}", arch.chips()[0]);
    let features =
        if !arch.has(waveproof_semantics::Feature::HalfRegisters) { "-mattr=" } else { "-mattr=+real-true16" };
    for (ours, theirs) in [
        (&["asm", "input.s"][..], ["-filetype=obj", "input.s"]),
        (&["disasm", "input.hex", "--hex"], ["--disassemble", "input.hex"]),
    ] {
        let (mut our_best, mut their_best) = (f64::MAX, f64::MAX);
        for _ in 0..RUNS {
            our_best =
                our_best.min(run(env!("CARGO_BIN_EXE_waveproof"), &[ours, &["--arch", arch.name()]].concat(), "ours")?);
            their_best = their_best.min(run(
                "llvm-mc-22",
                &[&theirs[..], &["-triple=amdgcn-amd-amdhsa", &chip, features]].concat(),
                "theirs",
            )?);
        }
        let (our_output, their_output) = (fs::read(folder.join("ours"))?, fs::read(folder.join("theirs"))?);
        let same = match ours[0] {
            "asm" => Image::read(&their_output)?.code().all(|(_, section)| section.bytes == our_output),
            _ => String::from_utf8(their_output)?.lines().map(str::trim).eq(String::from_utf8(our_output)?.lines()),
        };
        let (ratio, outputs) = (their_best / our_best, if same { "same output" } else { "OUTPUTS DIFFER" });
        println!("  {}: {our_best:.3} s, llvm-mc {their_best:.3} s, {ratio:.1} times as fast, {outputs}", ours[0]);
    }
    Ok(())
}
