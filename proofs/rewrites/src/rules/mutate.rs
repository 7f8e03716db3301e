//! Small changes to a rule. Most make it wrong, so they test that nothing wrong is proved.

use waveproof_encoding::codec;
use waveproof_semantics::Target;

use super::line::{Modifier, Parts, Written};
use super::parse::keyword;
use super::term::{Node, Term};
use super::{Line, Rule, Variant};
use waveproof_prover::Error;

/// The rule with one variant filled in, and then one operand, opcode, modifier or constant changed, or one directive
/// dropped. Each comes with a description. Many will not assemble.
pub fn mutants(rule: &Rule, variant: &Variant, target: Target) -> Result<Vec<(String, Rule)>, Error> {
    let fill = |lines: &[Line]| rule.fill(lines, variant, target.wave());
    let base = Rule {
        families: Vec::new(),
        directives: fill(&rule.directives)?,
        before: fill(&rule.before)?,
        after: fill(&rule.after)?,
        ..rule.clone()
    };
    let mut mutants = Vec::new();
    for (index, line) in base.directives.iter().enumerate() {
        if matches!(
            keyword(&line.text).0,
            "assume" | "mode" | "nan" | "zero" | "lanes" | "races" | "dead" | "live" | "permit"
        ) {
            let mut mutant = base.clone();
            mutant.directives.remove(index);
            mutants.push((format!("without `{}`", line.text), mutant));
        }
    }
    for (index, line) in base.before.iter().chain(&base.after).enumerate() {
        let parts = Parts::parse(&line.text);
        for written in parts.halves.first().into_iter().flat_map(|written| changes(written, target)) {
            let (mut mutant, mut parts) = (base.clone(), parts.clone());
            parts.halves[0] = written;
            let text = format!("{} {}", parts.labels, parts.instruction());
            let description = format!("`{}` for `{}`", text.trim(), line.text);
            mutant
                .before
                .iter_mut()
                .chain(&mut mutant.after)
                .skip(index)
                .take(1)
                .for_each(|line| line.text = text.clone());
            mutants.push((description, mutant));
        }
    }
    Ok(mutants)
}

fn changes(written: &Written, target: Target) -> Vec<Written> {
    let mut all = Vec::new();
    let mut add = |change: &dyn Fn(&mut Written)| {
        let mut changed = written.clone();
        change(&mut changed);
        all.extend((changed != *written && !all.contains(&changed)).then_some(changed));
    };
    for (index, operand) in written.operands.iter().enumerate().skip(1) {
        add(&|changed| changed.operands.swap(index, if index == 1 { written.operands.len() - 1 } else { index - 1 }));
        add(&|changed| changed.operands[index] = other_operand(operand));
    }
    add(&|changed| changed.modifiers.push(Modifier::parse("clamp")));
    for index in 0..written.modifiers.len() {
        add(&|changed| _ = changed.modifiers.remove(index));
        add(&|changed| flip_last_number(&mut changed.modifiers[index]));
    }
    // The opcodes next to it in the table are usually its close relatives.
    let isa = codec(target).isa();
    if let Some(opcode) = codec(target).opcode_named(&written.mnemonic).map(|id| isa.opcode(id)) {
        for other in [-1, 1]
            .into_iter()
            .filter_map(|by| isa.numbered(opcode.format, u32::from(opcode.number).checked_add_signed(by)?))
        {
            add(&|changed| changed.mnemonic = isa.opcode(other).mnemonic().to_owned());
        }
    }
    all
}

/// A placeholder or a remainder with the other sign, another float, or the next integer.
fn other_operand(operand: &Term) -> Term {
    if operand.leaves().any(|node| matches!(node, Node::Placeholder(_) | Node::Symbol('%'))) {
        operand.after_minus().unwrap_or_else(|| Term([&[Node::Symbol('-')], &operand.0[..]].concat()))
    } else if operand.leaves().any(|node| matches!(node, Node::Symbol('.') | Node::LowHalf)) {
        let two = Term::parse("2.0");
        if *operand == two { Term::parse("4.0") } else { two }
    } else {
        Term([vec![Node::Group(operand.clone())], Term::parse(" + 1").0].concat())
    }
}

/// Flips the lowest bit of a modifier's last decimal number, if it has one.
fn flip_last_number(modifier: &mut Modifier) {
    let (Modifier::Flag(value) | Modifier::Setting { value, .. }) = modifier;
    let numbers = value.leaves_mut().filter_map(|node| match node {
        Node::Number(spelling) => Some((spelling.parse::<u32>().ok()?, spelling)),
        _ => None,
    });
    if let Some((number, spelling)) = numbers.last() {
        *spelling = (number ^ 1).to_string();
    }
}
