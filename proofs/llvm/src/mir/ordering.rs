//! Fences and volatile or atomic accesses, which matter to other lanes and waves whatever their results.

use super::parse::{Instruction, MachineFunction};

/// The opcode that stands for a fence that both sides have.
pub(super) const FENCE: &str = "(fence)";
/// Beginnings of the opcodes of fences, and of the operations on caches that they become.
const FENCES: [&str; 6] = ["ATOMIC_FENCE", "BUFFER_GL", "BUFFER_INV", "BUFFER_WB", "GLOBAL_INV", "GLOBAL_WB"];

pub(super) fn is_fence(instruction: &Instruction) -> bool {
    FENCES.iter().any(|start| instruction.opcode.starts_with(start))
}

/// Whether the function shows that one lane may rightly touch memory that another writes.
pub(super) fn synchronises(function: &MachineFunction) -> bool {
    let tells = |it: &Instruction| it.is_ordered || ["BARRIER", "ATOMIC"].iter().any(|word| it.opcode.contains(word));
    function.instructions.iter().any(|instruction| is_fence(instruction) || tells(instruction))
}

/// Makes sure that the second side keeps the first side's fences and ordered accesses, and marks those fences.
/// The error is the reason for "unknown".
pub(super) fn match_up(sides: &mut [MachineFunction; 2]) -> Result<(), String> {
    let [first, second] = sides.each_ref().map(|side| {
        let ordered = side.instructions.iter().filter(|it| it.is_ordered && !is_fence(it));
        ordered.map(|it| it.registers().any(|register| register.is_def && !register.is_implicit)).collect::<Vec<_>>()
    });
    if first != second {
        return Err("the sides do not have the same volatile and atomic loads and stores in the same order".into());
    }
    let [first, second] = sides;
    let mut others = second.instructions.iter_mut().filter(|it| is_fence(it));
    for fence in first.instructions.iter_mut().filter(|it| is_fence(it)) {
        let other = others.find(|it| it.opcode == fence.opcode && it.operands == fence.operands);
        let other = other.ok_or(format!("the second side lacks the `{}` of line {}", fence.opcode, fence.line))?;
        (fence.opcode, other.opcode) = (FENCE.into(), FENCE.into());
    }
    // More fences only take behaviours away.
    second.instructions.retain(|it| !is_fence(it));
    Ok(())
}
