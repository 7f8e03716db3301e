//! The emulator from outside: compiled kernels against the host, both executors against each other, and the commands.

mod commands;
mod compiled;
mod executors;
mod faults;
mod generated;
mod inspect;
mod matrices;
mod memory;
mod primitives;
mod races;
mod recorded;
mod runtime;
mod sanitizer;
#[cfg(feature = "cli")]
mod silicon;

use std::io::Write;
use std::process::{Command, Output, Stdio};

use waveproof::emulator::Executor;

/// The fast executor with each set of host instructions. A host that lacks one runs the next.
const VECTORISED: [Executor; 3] = [Executor::Fast, Executor::Avx2, Executor::Portable];

fn piped(command: &mut Command, input: &str) -> Output {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A command may refuse its flags before it reads.
    _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    child.wait_with_output().unwrap()
}

/// The exit code, standard output and standard error of the command.
fn waveproof<'a>(args: impl IntoIterator<Item = &'a str>, input: &str) -> (i32, String, String) {
    let output = piped(Command::new(env!("CARGO_BIN_EXE_waveproof")).args(args), input);
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

/// What clang writes for a source, with flags that are separated by spaces.
fn clang(flags: &str, source: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let (input, out) = (folder.path().join("source"), folder.path().join("out"));
    std::fs::write(&input, source).unwrap();
    let output =
        Command::new("clang-22").args(flags.split_whitespace()).arg(input).arg("-o").arg(&out).output().unwrap();
    assert!(output.status.success(), "clang-22 {flags}: {}", String::from_utf8_lossy(&output.stderr));
    std::fs::read(out).unwrap()
}

/// The flags of the recipe in `docs/running.md`, with those that make float arithmetic the host's.
const OPENCL: &str = "-x cl -cl-std=CL2.0 -target amdgcn-amd-amdhsa -nogpulib -ffp-contract=off \
    -cl-fp32-correctly-rounded-divide-sqrt";

/// Each architecture, and from RDNA2 on both wave sizes.
const CHIPS: [&str; 16] = [
    "-mcpu=gfx1100",
    "-mcpu=gfx1100 -mwavefrontsize64",
    "-mcpu=gfx1150",
    "-mcpu=gfx1150 -mwavefrontsize64",
    "-mcpu=gfx1201",
    "-mcpu=gfx1201 -mwavefrontsize64",
    "-mcpu=gfx942",
    "-mcpu=gfx950",
    "-mcpu=gfx900",
    "-mcpu=gfx906",
    "-mcpu=gfx908",
    "-mcpu=gfx90a",
    "-mcpu=gfx1010",
    "-mcpu=gfx1030",
    "-mcpu=gfx1030 -mwavefrontsize64",
    "-mcpu=gfx1250",
];

/// Well-mixed bits, the same for the same number.
fn mix(number: u64) -> u64 {
    let mixed = (number ^ 0x5851_f42d_4c95_7f2d).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 31).wrapping_mul(0xd6e8_feb8_6659_fd93);
    mixed ^ mixed >> 32
}
