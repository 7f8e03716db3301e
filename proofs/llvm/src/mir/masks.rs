//! `SI_IF` and its kin, as operations on EXEC and branches.
//!
//! ```text
//! %r = SI_IF %c, %bb         %r = EXEC & ~%c;  EXEC &= %c;  to %bb if no lane is left
//! %r = SI_ELSE %m, %bb       at the start of its block: %t = EXEC;  EXEC |= %m
//!                            in its place: %r = EXEC & %t;  EXEC &= ~%t;  to %bb if no lane is left
//! %r = SI_IF_BREAK %c, %m    %r = (EXEC & %c) | %m
//! SI_LOOP %m, %bb            EXEC &= ~%m;  to %bb if a lane is left
//! SI_END_CF %m               at the start of its block, or in its place if the block writes %m: EXEC |= %m
//! ```
//!
//! Lanes come back at the start of a block, and not where the instruction stands, because the copies that PHIs become
//! stand before it and must run in those lanes too.

use waveproof_semantics::Target;

use super::lower::Result;
use super::make::{def, exec, read};
use super::parse::Operand::{Number, Register as Reg};
use super::parse::{Instruction, MachineFunction, Operand, Register};
use super::places::Bank;

pub(super) const PSEUDOS: [&str; 5] = ["SI_IF", "SI_ELSE", "SI_IF_BREAK", "SI_LOOP", "SI_END_CF"];

/// A block whose pseudo-instructions for control flow are gone.
#[derive(Default)]
pub(super) struct Parts {
    /// What brings lanes back, before anything else runs.
    pub(super) opening: Vec<Instruction>,
    pub(super) body: Vec<Instruction>,
    /// From its first terminator on.
    pub(super) closing: Vec<Instruction>,
}

fn is_terminator(instruction: &Instruction) -> bool {
    let opcode = &*instruction.opcode;
    matches!(opcode, "SI_IF" | "SI_ELSE" | "SI_LOOP") || opcode.ends_with("_term") || instruction.is_branch()
}

/// Splits the instructions of a block, which has no PHIs any more.
pub(super) fn lower(function: &mut MachineFunction, block: Vec<Instruction>, target: Target) -> Result<Parts> {
    let (mut parts, exec) = (Parts::default(), exec(target));
    for it in block {
        let logic = |name: &str, result: &Register, a: &Operand, b: &Operand| {
            it.step(&format!("S_{name}_B{}", target.wave().lanes()), [def(result), a.clone(), b.clone()])
        };
        let widen = |mask: &Operand| logic("OR", &exec, &read(&exec), mask);
        let (lanes, kept) = (read(&exec), function.mask("the lanes that go on", target));
        // Each of them clobbers SCC, and nothing may rely on how.
        let junk = it.copy(&Register::named("$scc"), &function.temporary("what SCC becomes", (Bank::Scalar, 32)));
        let is_written = |mask: &Register| {
            let earlier = parts.body.iter().chain(&parts.closing).flat_map(Instruction::registers);
            earlier.filter(|it| it.is_def).any(|it| it.name == mask.name || !it.is_virtual() && !mask.is_virtual())
        };
        let (opening, steps) = match (&*it.opcode, &it.explicit()[..]) {
            ("SI_IF", &[Reg(others), condition @ (Reg(_) | Number(_)), to]) => (
                Vec::new(),
                vec![
                    logic("AND", &kept, &lanes, condition),
                    logic("XOR", others, &read(&kept), &lanes),
                    it.copy(&exec, &kept),
                    junk,
                    it.step("S_CBRANCH_EXECZ", [to.clone()]),
                ],
            ),
            ("SI_ELSE", &[Reg(done), others @ Reg(mask), to]) if !is_written(mask) => {
                let first = function.mask(&format!("the lanes before line {}", it.line), target);
                let steps = vec![
                    logic("AND", done, &lanes, &read(&first)),
                    logic("XOR", &exec, &lanes, &read(done)),
                    junk.clone(),
                    it.step("S_CBRANCH_EXECZ", [to.clone()]),
                ];
                (vec![it.copy(&first, &exec), widen(others), junk], steps)
            }
            ("SI_IF_BREAK", &[Reg(result), condition, earlier]) => (
                Vec::new(),
                vec![logic("AND", &kept, &lanes, condition), logic("OR", result, &read(&kept), earlier), junk],
            ),
            ("SI_LOOP", &[done, to]) => {
                (Vec::new(), vec![logic("ANDN2", &exec, &lanes, done), junk, it.step("S_CBRANCH_EXECNZ", [to.clone()])])
            }
            ("SI_END_CF", &[others @ Reg(mask)]) if is_written(mask) => (Vec::new(), vec![widen(others), junk]),
            ("SI_END_CF", &[others @ Reg(_)]) => (vec![widen(others), junk], Vec::new()),
            (opcode, _) if PSEUDOS.contains(&opcode) => return Err(it.misfit()),
            _ => (Vec::new(), vec![it.clone()]),
        };
        parts.opening.splice(..0, opening);
        let is_closing = is_terminator(&it) || !parts.closing.is_empty();
        if is_closing { &mut parts.closing } else { &mut parts.body }.extend(steps);
    }
    Ok(parts)
}
