//! Takes a meaning from the same instruction of another architecture, where a manual has no usable block.

use waveproof_pseudocode::parse_block;
use waveproof_semantics::Arch;
use waveproof_semantics::definition::{Body, Meaning, Origin};
use waveproof_semantics::isa::{Class, Isa, Opcode};

use super::Sources;
use super::rule::{Kind, Rule};

/// Whether a body that was lowered for one opcode finds the same operands in the other.
fn has_operands_of(opcode: &Opcode, other: &Opcode) -> bool {
    let shape = |opcode: &Opcode| {
        let operands = opcode.operands.iter().map(|it| (it.field, it.bits, it.ty, it.class == Class::Exec));
        let mut shape = Vec::from_iter(operands);
        shape.sort();
        shape
    };
    shape(opcode) == shape(other)
}

/// Whether a rule leaves statements or accesses in the bodies that it applies to.
fn shapes_bodies(rule: &Rule) -> bool {
    rule.kind == Kind::Attributes && (rule.declaration.body.is_some() || rule.memory().is_some())
}

impl Sources {
    /// The first lender that fits, and its body. An instruction of the very name comes before one that has it as an
    /// alias. A lender fits if its body is its manual's, and everything that our attributes put there holds here too.
    pub(super) fn borrow<'a>(
        &self,
        isa: &Isa,
        opcode: &Opcode,
        rules: &[(&Rule, Vec<String>)],
        sibling: &dyn Fn(Arch) -> &'a Isa,
    ) -> Result<Option<(String, Body)>, String> {
        let named = rules.iter().filter(|(rule, _)| rule.kind == Kind::Borrow).flat_map(|(rule, _)| rule.words("from"));
        let lenders: Vec<&Isa> = named.filter_map(|name| name.parse().ok()).map(sibling).collect();
        let all = || lenders.iter().flat_map(|lender| lender.opcodes().map(|(_, other)| (lender.arch(), other)));
        let namesakes = all().filter(|(_, other)| other.name == opcode.name);
        let renamed =
            all().filter(|(_, other)| other.aliases.contains(&opcode.name) || opcode.aliases.contains(&other.name));
        for (arch, other) in namesakes.chain(renamed).filter(|(_, other)| has_operands_of(opcode, other)) {
            let Ok(Meaning::Defined(mut definition)) = other.body.parse() else { continue };
            let is_there = |rule: &Rule| shapes_bodies(rule) && rule.matches(arch, other).is_some();
            let is_here = |rule: &Rule| rules.iter().any(|(own, _)| std::ptr::eq(*own, rule));
            let holds_here = self.rules.iter().all(|rule| !is_there(rule) || is_here(rule));
            let more = Vec::from_iter(rules.iter().filter(|(rule, _)| shapes_bodies(rule) && !is_there(rule)).cloned());
            let is_printed = matches!(definition.origin, Origin::Manual | Origin::Restored);
            if is_printed && holds_here && more.iter().all(|(rule, _)| rule.memory().is_none()) {
                let nothing = parse_block(";").map_err(|error| error.to_string())?;
                let prologue = self.lower(isa, opcode, &more, &nothing, &|error| error.to_string())?;
                if !prologue.slots.is_empty() {
                    return Err(format!("{} is borrowed, so its attributes cannot have variables", opcode.name));
                }
                definition.body.prepend(prologue.statements);
                return Ok(Some((format!("{arch} {}", other.name), definition.body)));
            }
        }
        Ok(None)
    }
}
