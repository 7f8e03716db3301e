//! Holds the mapping of machine opcodes against `llc`: what it prints for MIR with physical registers is what we make.
//!
//! `WAVEPROOF_LLVM_IR=DIR` takes the `.ll` files of a folder instead of our own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use waveproof_encoding::codec;
use waveproof_semantics::{Arch, Target};

use super::parse::MachineFunction;
use super::{File, Places, lower, observe, ordering};

fn llc(file: &Path, arch: Arch, flags: &[&str]) -> Option<String> {
    let mut command = Command::new("llc-22");
    command.args(["-mtriple=amdgcn-amd-amdpal", "-o", "-", "-mcpu", arch.chips()[0]]);
    let output = command.args(flags).arg(file).output().ok().filter(|output| output.status.success())?;
    String::from_utf8(output.stdout).ok()
}

#[needs::executable("llc-22")]
#[test]
fn each_machine_instruction_becomes_the_one_that_llc_prints() {
    let own = PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/llvm/ir"));
    let folder = std::env::var_os("WAVEPROOF_LLVM_IR").map_or(own.clone(), PathBuf::from);
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let (mut mapped, mut unmapped, mut wrong) = (BTreeSet::new(), BTreeMap::new(), BTreeMap::new());
    for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "ll")) {
        for arch in [Arch::Rdna3, Arch::Rdna4, Arch::Cdna4] {
            let (Some(mir), Some(text)) = (llc(&file, arch, &["-stop-after=branch-relaxation"]), llc(&file, arch, &[]))
            else {
                continue;
            };
            let (target, codec) = (Target::from(arch), codec(arch));
            let code = waveproof_program::Assembler::new(codec).assemble(&text).code().bytes;
            let printed: BTreeSet<String> =
                codec.instructions(&code).filter_map(|(_, it)| Some(codec.print(&it.ok()?))).collect();
            // When it stops early, llc does not know which registers a callee keeps, and so allocates others.
            let is_leaf = |function: &MachineFunction| function.instructions.iter().all(|it| it.opcode != "SI_CALL");
            for instruction in
                File::parse(&mir).unwrap().functions.into_iter().filter(is_leaf).flat_map(|it| it.instructions)
            {
                let mut alone = instruction.clone();
                alone.registers_mut().for_each(|register| register.is_undef = false);
                let mut sides =
                    [(); 2].map(|()| MachineFunction { instructions: vec![alone.clone()], ..Default::default() });
                let is_real = observe::observe(&mut sides, target).is_ok()
                    && sides[0]
                        .instructions
                        .first()
                        .is_some_and(|first| first.opcode == instruction.opcode && first.opcode != "KILL");
                match Places::new(&sides, target, &[]).and_then(|places| lower::lower(&sides[0], &places)) {
                    _ if !is_real || ordering::is_fence(&instruction) => {}
                    Ok(lowered) => {
                        let ours = codec.print(&lowered.program.statements().last().unwrap().instruction);
                        // Bits for the caches are dropped, since they have no meaning in the model.
                        if !printed.iter().any(|line| {
                            *line == ours || !ours.starts_with("v_") && line.starts_with(&format!("{ours} "))
                        }) {
                            wrong.insert(
                                instruction.opcode.clone(),
                                format!("{arch}: {} became {ours}", instruction.text),
                            );
                        }
                        mapped.insert(instruction.opcode);
                    }
                    Err(why) => _ = unmapped.insert(instruction.opcode, format!("{arch}: {}: {why}", instruction.text)),
                }
            }
        }
    }
    // Branches and the addresses of symbols are refused by design.
    unmapped.retain(|opcode, why| !opcode.contains("BRANCH") && !why.contains("has the operand `target-flags("));
    eprintln!("{} opcodes are mapped, and these are not: {unmapped:#?}", mapped.len());
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(mapped.len() > 80 && (unmapped.is_empty() || folder != own));
}
