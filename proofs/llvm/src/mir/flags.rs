//! The flags of machine instructions. One that is not listed here makes the verdict unknown.

use super::parse::{Instruction, MachineFunction};

/// These let a pass change what an instruction computes, so a difference may rest on them.
const FOR_FLOATS: [&str; 6] = ["nnan", "ninf", "arcp", "contract", "afn", "reassoc"];
const FOR_INTEGERS: [&str; 8] = ["nuw", "nsw", "nusw", "exact", "disjoint", "nneg", "samesign", "inbounds"];
/// These are for unwinders, schedulers and branch folding, or concern exceptions, which the mode leaves off.
const HARMLESS: [&str; 6] = ["frame-setup", "frame-destroy", "nofpexcept", "nomerge", "unpredictable", "noconvergent"];

/// The instructions of one side whose text the other does not have.
pub(super) fn changed<'a>(side: &'a MachineFunction, other: &MachineFunction) -> Vec<&'a Instruction> {
    let texts: std::collections::HashSet<&str> = other.instructions.iter().map(|it| &*it.text).collect();
    side.instructions.iter().filter(|it| !texts.contains(&*it.text)).collect()
}

/// A permission that the pass may have used. An integer instruction that is still there, whatever its registers and
/// its encoding are now, has not been folded away.
pub(super) fn permission([first, second]: &[MachineFunction; 2]) -> Option<&'static str> {
    let has = |it: &Instruction, flag: &str| it.flags.iter().any(|own| own == flag);
    let opcodes = |side: &MachineFunction, flag: &str| {
        let flagged = side.instructions.iter().filter(|it| has(it, flag));
        let mut stems = Vec::from_iter(flagged.map(|it| it.opcode.replace("_e32", "").replace("_e64", "")));
        stems.sort();
        stems
    };
    let old = changed(first, second);
    let is_changed = |flag: &&str| old.iter().any(|it| has(it, flag));
    let is_gone = |flag: &&str| is_changed(flag) && opcodes(first, flag) != opcodes(second, flag);
    FOR_FLOATS.into_iter().find(is_changed).or_else(|| FOR_INTEGERS.into_iter().find(is_gone))
}

/// Refuses a flag that is not known, and a permission that the second side has gained: later passes would use it.
/// The error is the reason for "unknown".
pub(super) fn check([first, second]: &[MachineFunction; 2]) -> Result<(), String> {
    let permits = |flag: &&String| FOR_FLOATS.iter().chain(&FOR_INTEGERS).any(|it| it == flag) || *flag == "nsz";
    let flags = [first, second].into_iter().flat_map(|side| &side.instructions).flat_map(|it| &it.flags);
    let mut unknown = flags.filter(|flag| !permits(flag) && !HARMLESS.contains(&flag.as_str()));
    if let Some(flag) = unknown.next().or(first.unknown_flag.as_ref()).or(second.unknown_flag.as_ref()) {
        return Err(format!("the flag `{flag}` is not modelled"));
    }
    let result = |it: &Instruction| it.registers().find(|it| it.is_def).map(|it| it.name.clone());
    let (old, all_new) = (changed(first, second), changed(second, first));
    let is_allocated = !first.has_virtual();
    let count = |side: &[&Instruction], flag: &String| side.iter().filter(|it| it.flags.contains(flag)).count();
    for new in all_new.iter().filter(|it| it.flags.iter().any(|flag| permits(&flag))) {
        // It stands for the instruction with the same result. A physical register, or the result of a copy that has
        // been coalesced, may have been another's.
        let is_same = |it: &&Instruction| match result(new) {
            own if own != result(it) => false,
            Some(name) if name.starts_with('%') => !matches!(&*it.opcode, "COPY" | "REG_SEQUENCE"),
            _ => is_allocated && it.opcode == new.opcode,
        };
        let same = Vec::from_iter(old.iter().copied().filter(is_same));
        // Failing that, it stands for any that is gone, as long as there are enough of those.
        let is_gained = |flag: &&String| match same[..] {
            [] => count(&all_new, flag) > count(&old, flag),
            _ => count(&same, flag) == 0,
        };
        if let Some(flag) = new.flags.iter().filter(permits).find(is_gained) {
            return Err(format!("`{}` on line {} has gained `{flag}`, which is not checked", new.opcode, new.line));
        }
    }
    Ok(())
}
