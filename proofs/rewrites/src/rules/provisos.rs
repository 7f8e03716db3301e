//! What a proof of a rule owes to the registers that its placeholders were given.

use std::collections::{BTreeMap, BTreeSet};

use waveproof_encoding::codec;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::Access;

use super::{Instance, Variant};

/// The register file, and how many of its registers.
fn shape(registers: &[Reg]) -> (u8, usize) {
    let file = match registers[0] {
        Reg::Vgpr(Reg::FIRST_ACC..) => 2,
        Reg::Vgpr(_) => 1,
        _ => 0,
    };
    (file, registers.len())
}

/// Each result that a side writes while it still needs another placeholder, with those placeholders. A user of the
/// rule must keep them in different registers. Temporaries are new registers anyway, and what `alias` lists is proved.
pub(super) fn kept_apart(instance: &Instance, variant: &Variant, aliased: &[(&str, &str)]) -> Vec<String> {
    let (target, all) = (instance.comparison.target, &instance.placeholders);
    let mut lasting: Vec<(&str, &[Reg])> =
        all.iter().map(|(name, registers)| (name.as_str(), &registers[..])).collect();
    lasting.retain(|(_, registers)| !registers.iter().all(|reg| instance.comparison.dead.contains(reg)));
    // A placeholder that shares the registers of another goes by that one's name.
    lasting.retain(|(name, _)| variant.values.get(&format!("{name}.alias")).is_none_or(|other| other == "distinct"));
    let mut apart = BTreeMap::<&str, BTreeSet<&str>>::new();
    for side in [&instance.before, &instance.after] {
        let mut written = Vec::<(&str, &[Reg])>::new();
        for statement in side.statements() {
            let uses = statement.registers(codec(target).isa(), target.wave());
            let has = |registers: &[Reg], only_written: bool| {
                uses.iter().any(|(reg, access)| registers.contains(reg) && (!only_written || *access != Access::Read))
            };
            for &(other, registers) in lasting.iter().filter(|(_, registers)| has(registers, false)) {
                let may_meet =
                    written.iter().filter(|(name, own)| *name != other && shape(own).0 == shape(registers).0);
                for &(name, _) in
                    may_meet.filter(|(name, _)| !aliased.contains(&(name, other)) && !aliased.contains(&(other, name)))
                {
                    if apart.get(other).is_none_or(|names| !names.contains(name)) {
                        apart.entry(name).or_default().insert(other);
                    }
                }
            }
            let new: Vec<_> = lasting.iter().filter(|it| has(it.1, true) && !written.contains(it)).collect();
            written.extend(new);
        }
    }
    let words = |(name, others): (&str, BTreeSet<&str>)| {
        format!("{name} shares no register with {}", Vec::from_iter(others).join(" or "))
    };
    apart.into_iter().map(words).collect()
}

/// An instruction that counts registers from an operand, in a file where placeholders lie. What it finds there depends
/// on where they were put, which the rule does not say.
pub(super) fn relative_access(instance: &Instance) -> Option<&str> {
    let isa = codec(instance.comparison.target).isa();
    let reaches = |name: &str| {
        let file = u8::from(!name.starts_with("s_movrel"));
        ["movrel", "swaprel", "gpr_idx", "vgpr_msb"].iter().any(|word| name.contains(word))
            && instance.placeholders.values().any(|registers| shape(registers).0.min(1) == file)
    };
    let mut statements = instance.before.statements().iter().chain(instance.after.statements());
    statements.find(|it| reaches(&isa.opcode(it.instruction.opcode()).name)).map(|it| it.text.as_str())
}
