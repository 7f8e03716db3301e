//! Waits and nops in MIR. They are not lowered, so nothing can show that a changed function still has enough of them.

use super::parse::{Instruction, MachineFunction};

/// A soft wait is only a request, which the wait pass may drop. An `S_NOP` with registers is there to use them.
fn is_timing(instruction: &Instruction) -> bool {
    let opcode = &*instruction.opcode;
    let is_bare_nop = opcode == "S_NOP" && instruction.registers().next().is_none();
    opcode.starts_with("S_WAIT") && !opcode.ends_with("_soft") || opcode.starts_with("V_NOP") || is_bare_nop
}

/// If the first side has been through the passes that put in waits and nops, the second may only have more of those.
/// The error is the reason for "unknown".
pub(super) fn check([first, second]: &[MachineFunction; 2]) -> Result<(), String> {
    let Some(wait) = first.instructions.iter().find(|it| is_timing(it)).filter(|_| !first.has_virtual()) else {
        return Ok(());
    };
    let mut wanted = first.instructions.iter().peekable();
    let is_explained = |it: &Instruction| {
        wanted.next_if(|own| own.opcode == it.opcode && own.operands == it.operands).is_some() || is_timing(it)
    };
    if second.instructions.iter().all(is_explained) && wanted.next().is_none() {
        return Ok(());
    }
    Err(format!(
        "the first side has `{}` on line {}, and waits and hazards are not checked in MIR; compare the assembly, or \
         give --ignore-hazards",
        wait.opcode, wait.line
    ))
}
