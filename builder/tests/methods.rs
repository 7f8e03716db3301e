//! Calls every generated method, and compares its bytes with what our assembler and LLVM's make of the same line.
#![cfg(feature = "amd")]
#![allow(unused_imports, dead_code, reason = "which are used depends on the features")]

use std::collections::BTreeSet;
use std::io::Write;
use std::ops::Deref;
use std::process::{Command, Stdio};

use waveproof_builder::amd::*;
use waveproof_encoding::{Codec, parse_hex};
use waveproof_semantics::{Arch, Feature, Target};

/// A mnemonic, a line of assembly, and the call that should give the same bytes.
type Call<B> = (&'static str, &'static str, fn(&B));

/// What `llvm-mc` makes of each line: nothing if it refuses it.
fn llvm(arch: Arch, lines: &[&str]) -> Vec<Option<Vec<u8>>> {
    let mut command = Command::new("llvm-mc-22");
    command.args(["-triple=amdgcn", "-show-encoding", &format!("-mcpu={}", arch.chips()[0])]);
    command.args(arch.has(Feature::HalfRegisters).then_some("-mattr=+real-true16"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let source: String = lines.iter().enumerate().map(|(index, line)| format!("line_{index}:\n{line}\n")).collect();
    child.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let listing = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    let bytes = |part: &str| {
        let mut bytes = Vec::new();
        parse_hex(part.split_once("encoding:")?.1.lines().next()?, &mut bytes).unwrap();
        Some(bytes)
    };
    listing.split("line_").skip(1).map(bytes).collect()
}

fn check<B: Default + Deref<Target = Builder>>(arch: Arch, calls: &[Call<B>]) {
    let isa = waveproof_snapshots::isa(arch);
    let called: BTreeSet<&str> = calls.iter().map(|(name, ..)| *name).collect();
    assert_eq!(called, isa.opcodes().map(|(_, opcode)| opcode.mnemonic()).collect());

    let codec = Codec::new(isa, Target::from(arch).wave());
    let from_llvm = llvm(arch, &calls.iter().map(|(_, line, _)| *line).collect::<Vec<_>>());
    let mut wrong = Vec::new();
    for (index, (_, line, call)) in calls.iter().enumerate() {
        let builder = B::default();
        call(&builder);
        let built = builder.finish().map(|code| code.bytes().to_vec()).map_err(|error| error.message);
        let assembled = waveproof_program::assemble(&codec, line).map_err(|error| error.to_string());
        // LLVM lacks two of Vega's opcodes, and RDNA1's usual chip some that its others have.
        let lacking: &[&str] = if arch == Arch::Rdna1 { &["v_dot", "_bvh", "_msaa"] } else { &["h_pck"] };
        let is_lacking = lacking.iter().any(|part| line.contains(part));
        let reference = from_llvm[index].as_ref().or(assembled.as_ref().ok().filter(|_| is_lacking));
        if built.is_err() || built != assembled || reference != built.as_ref().ok() {
            wrong.push(format!("{line}: built {built:x?}, assembled {assembled:x?}, LLVM {reference:x?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

include!(concat!(env!("OUT_DIR"), "/amd_calls.rs"));
