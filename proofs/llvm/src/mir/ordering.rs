//! Fences and volatile or atomic accesses, which matter to other lanes and waves whatever their results.

use super::lower::number;
use super::parse::{Instruction, MachineFunction};

/// The opcode that stands for a fence that both sides have.
pub(super) const FENCE: &str = "(fence)";
/// Beginnings of the opcodes of fences, and of the operations on caches that they become.
const FENCES: [&str; 6] = ["ATOMIC_FENCE", "BUFFER_GL", "BUFFER_INV", "BUFFER_WB", "GLOBAL_INV", "GLOBAL_WB"];

pub(super) fn is_fence(instruction: &Instruction) -> bool {
    FENCES.iter().any(|start| instruction.opcode.starts_with(start))
}

/// The last number of an access, which says how far through the caches it goes.
fn cache_bits(access: &Instruction) -> i64 {
    let mut numbers = access.operands.iter().filter_map(|operand| number(operand).ok());
    // A buffer access has its bit for swizzling after that.
    numbers.nth_back(usize::from(access.opcode.starts_with("BUFFER_"))).unwrap_or(0)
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
    let ordered = |side: usize| sides[side].instructions.iter().filter(|it| it.is_ordered && !is_fence(it));
    // Until a late pass sets these bits, there is at most the one by which an atomic returns its old value.
    let keeps = |old: i64, new: i64| old == new || old == 0 || old == 1 && new & 1 == 1;
    if let Some((_, new)) = ordered(0).zip(ordered(1)).find(|(old, new)| !keeps(cache_bits(old), cache_bits(new))) {
        return Err(format!("`{}` on line {} has other bits for the caches", new.opcode, new.line));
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

/// What a difference may rest on if accesses have changed places. The IR may say that they cannot meet, or that one is
/// to memory that never changes, and none of that is modelled.
pub(super) fn aliasing(sides: &[MachineFunction; 2]) -> Option<String> {
    let [first, second] = sides.each_ref().map(|side| {
        let (all, loops) = (side.instructions.iter().zip(0..), side.loops());
        let repeats = |at: usize| loops.iter().any(|range| range.contains(&at));
        Vec::from_iter(all.filter(|(it, _)| !it.accesses.is_empty()).map(|(it, at)| (&*it.accesses, repeats(at))))
    });
    let stores = |access: &(&str, bool)| access.0.contains("store ");
    let is_informed =
        first.iter().any(|(text, _)| ["%ir", "%stack", "invariant", "!"].iter().any(|it| text.contains(it)));
    let is_within = |part: &[(&str, bool)], whole: &[(&str, bool)]| {
        let mut rest = whole.iter();
        part.iter().all(|access| rest.any(|other| other == access))
    };
    // Loads that come before every store and every loop may be in any order.
    let [old, new] = [&first, &second].map(|all| all.iter().skip_while(|access| !stores(access) && !access.1));
    let is_harmless = old.eq(new) || is_within(&first, &second) || is_within(&second, &first);
    (is_informed && first.iter().any(stores) && !is_harmless).then(|| "accesses that the IR says cannot meet".into())
}
