//! Whole files, held against LLVM's assembler, linker and disassembler.

mod cfg;
mod contents;
mod counters;
mod effects;
mod files;
mod hazards;
mod listings;

use std::process::Command;

use waveproof_encoding::{Problem, codec};
use waveproof_program::{Assembler, Assembly, Contents, Image};
use waveproof_semantics::isa::Instruction;
use waveproof_semantics::{Arch, Target};

/// What a tool writes to `OUT`, or else prints, given a file as `IN`.
fn tool(command: &str, input: impl AsRef<[u8]>) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("IN"), input).unwrap();
    let mut words = command.split(' ');
    let output = Command::new(words.next().unwrap()).args(words).current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    std::fs::read(folder.path().join("OUT")).unwrap_or(output.stdout)
}

/// The object that LLVM makes of a text, with 16-bit operands as halves.
fn mc(arch: Arch, text: &str) -> Vec<u8> {
    let (chip, halves) = (
        arch.chips()[0],
        if !arch.has(waveproof_semantics::Feature::HalfRegisters) { "" } else { " -mattr=+real-true16" },
    );
    tool(&format!("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu={chip}{halves} -filetype=obj IN -o OUT"), text)
}

fn clang(arch: Arch, flags: &str) -> Vec<u8> {
    let command =
        format!("clang-22 -x cl -target amdgcn-amd-amdhsa -nogpulib -mcpu={} {flags} IN -o OUT", arch.chips()[0]);
    tool(&command, include_str!("kernels.cl"))
}

#[track_caller]
fn assembled(target: impl Into<Target>, text: &str) -> Assembly {
    let assembly = Assembler::new(codec(target)).assemble(text);
    assert_eq!(assembly.errors().next().map(|(_, error)| error.render("input", text)), None);
    assembly
}

fn problem(text: &str) -> Problem {
    waveproof_program::assemble(codec(Arch::Rdna3), text).unwrap_err().problem
}

fn of_text(arch: Arch, name: &str, text: &str) -> Contents {
    Contents::of_text(codec(arch), name, text, &assembled(arch, text), &|_| false)
}

fn of_object(object: &[u8]) -> Contents {
    let image = Image::read(object).unwrap();
    Contents::of_object(codec(image.arch), "object", &image, &|_| false)
}

#[track_caller]
fn instruction(target: impl Into<Target>, line: &str) -> Instruction {
    let codec = codec(target);
    codec.decode(&waveproof_program::assemble(codec, line).unwrap(), 0).unwrap()
}
