//! Small changes to a rule. Most make it wrong, so they test that nothing wrong is proved.

use waveproof_encoding::codec;
use waveproof_semantics::Target;

use super::line::{Parts, Written, words};
use super::parse::keyword;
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
    for (index, text) in written.operands.iter().enumerate().skip(1) {
        add(&|changed| changed.operands.swap(index, if index == 1 { written.operands.len() - 1 } else { index - 1 }));
        if text.contains('%') {
            add(&|changed| changed.operands[index] = text.strip_prefix('-').map_or(format!("-{text}"), str::to_owned));
        } else if !text.contains('.') {
            add(&|changed| changed.operands[index] = format!("({text}) + 1"));
        } else {
            add(&|changed| changed.operands[index] = if text == "2.0" { "4.0" } else { "2.0" }.into());
        }
    }
    add(&|changed| changed.modifiers.push("clamp".into()));
    for (index, text) in written.modifiers.iter().enumerate() {
        add(&|changed| _ = changed.modifiers.remove(index));
        if let Some(word) = words(text).into_iter().rfind(|word| text[word.clone()].parse::<u32>().is_ok()) {
            let number = text[word.clone()].parse::<u32>().unwrap_or(0) ^ 1;
            add(&|changed| changed.modifiers[index].replace_range(word.clone(), &number.to_string()));
        }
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
