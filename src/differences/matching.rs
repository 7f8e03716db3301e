//! Finds which opcode of one instruction set is which of another.

use waveproof_semantics::isa::{Isa, Opcode, OpcodeId};

pub(super) struct Matching {
    pub(super) pairs: Vec<(OpcodeId, OpcodeId)>,
    pub(super) removed: Vec<OpcodeId>,
    pub(super) added: Vec<OpcodeId>,
}

pub(crate) fn names(opcode: &Opcode) -> impl Iterator<Item = &str> {
    std::iter::once(&opcode.name).chain(&opcode.llvm_name).chain(&opcode.aliases).map(String::as_str)
}

fn share_a_name(old: &Opcode, new: &Opcode) -> bool {
    names(old).any(|name| names(new).any(|other| name == other))
}

/// The same operands and the same IR. Waits and hints all have none, so they are never alike.
fn alike(old: &Opcode, new: &Opcode) -> bool {
    let steps = |opcode: &'_ Opcode| -> Vec<String> {
        opcode.body.lines().map(str::trim).filter(|line| !line.starts_with("origin")).map(String::from).collect()
    };
    old.format == new.format
        && !old.operands.is_empty()
        && old.operands == new.operands
        && old.body.contains("set ")
        && steps(old) == steps(new)
}

pub(super) fn match_opcodes(a: &Isa, b: &Isa) -> Matching {
    let ids = |isa: &Isa| isa.opcodes().map(|(id, _)| id).collect::<Vec<_>>();
    let mut matching = Matching { pairs: Vec::new(), removed: ids(a), added: ids(b) };
    // The surest evidence goes first.
    let tests: [fn(&Opcode, &Opcode) -> bool; 6] = [
        |old, new| old.name == new.name && old.format == new.format,
        |old, new| old.format == new.format && share_a_name(old, new),
        |old, new| old.name == new.name,
        share_a_name,
        |old, new| old.number == new.number && alike(old, new),
        alike,
    ];
    for test in tests {
        let Matching { pairs, removed, added } = &mut matching;
        removed.retain(|&old| {
            let partner = added.iter().position(|&new| test(a.opcode(old), b.opcode(new)));
            pairs.extend(partner.map(|position| (old, added.remove(position))));
            partner.is_none()
        });
    }
    matching.pairs.sort();
    matching
}
