//! Waits and nops in MIR. They are not lowered, so nothing can show that a changed function still has enough of them.

use super::parse::{Instruction, MachineFunction};

/// A soft wait is only a request, which the wait pass may drop.
fn is_wait(instruction: &Instruction) -> bool {
    instruction.opcode.starts_with("S_WAIT") && !instruction.opcode.ends_with("_soft")
}

/// An `S_NOP` with registers is only there to use them.
fn is_timing(instruction: &Instruction) -> bool {
    let is_bare_nop = instruction.opcode == "S_NOP" && instruction.registers().next().is_none();
    is_wait(instruction) || instruction.opcode.starts_with("V_NOP") || is_bare_nop
}

/// If the first side has been through the passes that put in waits and nops, the second may only have more of those.
/// The error is the reason for "unknown".
pub(super) fn check([first, second]: &[MachineFunction; 2]) -> Result<(), String> {
    let Some(wait) = first.instructions.iter().find(|it| is_timing(it)) else { return Ok(()) };
    // Before registers are allocated, those passes are still to come. Only the waits that the source asks for are there.
    let is_early = first.has_virtual();
    let mut wanted = first.instructions.iter().filter(|it| !is_early || is_wait(it)).peekable();
    // Where paths meet, it matters on which side of a label a wait stands.
    let has_labels = first.branches() || second.branches();
    let block =
        |side: &MachineFunction, it: &Instruction| side.blocks.get(it.block).filter(|_| has_labels).map(|it| it.number);
    let is_explained = |it: &Instruction| {
        let is_same = |own: &&Instruction| {
            own.opcode == it.opcode && own.operands == it.operands && block(first, own) == block(second, it)
        };
        wanted.next_if(is_same).is_some() || is_early || is_timing(it)
    };
    let numbers = |side: &MachineFunction| Vec::from_iter(side.blocks.iter().map(|it| it.number));
    let keeps_order = is_early || !has_labels || numbers(first) == numbers(second);
    if keeps_order && second.instructions.iter().all(is_explained) && wanted.next().is_none() {
        return Ok(());
    }
    Err(format!(
        "the first side has `{}` on line {}, and waits and hazards are not checked in MIR; compare the assembly, or \
         give --ignore-hazards",
        wait.opcode, wait.line
    ))
}
