//! Gives each opcode its operands, modifiers, variants, traits and names, from rules on its mnemonic.
//!
//! A rule is a regular expression for the whole mnemonic, then words, in which `$1` stands for its first group. Every
//! rule that matches applies, in order, so general rules come first.
//!
//! | Word | Meaning |
//! |---|---|
//! | `ops OPERAND... [;]` | These operands, in place of earlier ones |
//! | `FIELD`, `FIELD=MASK`, `FIELD=sources` | It heeds the modifier, if the format has the field |
//! | `VARIANT`, `TRAIT` | It has that |
//! | `-WORD` | It does not |
//! | `fixed:FIELD=VALUE` | What an assembler puts in the field |
//! | `llvm:NAME`, `alias:NAME` | What LLVM prints, and what else it accepts |

use regex::Regex;
use waveproof_semantics::isa::{Field, Format, Layout, Opcode, Trait, Variant};
use waveproof_semantics::{Arch, Feature};

use super::data::{Line, Table};
use super::{TableError, operands};

const FILES: [(&str, &str); 3] = [
    ("operands.rules", include_str!("../../data/tables/operands.rules")),
    ("memory.rules", include_str!("../../data/tables/memory.rules")),
    ("names.rules", include_str!("../../data/tables/names.rules")),
];

pub(super) struct Rules {
    arch: Arch,
    rules: Vec<(Regex, Line)>,
    defaults: Table,
}

impl Rules {
    pub(super) fn read(arch: Arch) -> Result<Self, TableError> {
        let mut rules = Vec::new();
        for (file, text) in FILES {
            for line in Table::read(file, text, arch)?.0 {
                // Mnemonics are ASCII, and classes of all Unicode letters are slow to compile.
                let pattern = format!("^(?:{})$", line.key.replace(r"\w", "[0-9a-z_]").replace(r"\d", "[0-9]"));
                rules.push((Regex::new(&pattern).map_err(|error| line.error(error))?, line));
            }
        }
        let defaults = Table::read("defaults.txt", include_str!("../../data/tables/defaults.txt"), arch)?;
        Ok(Rules { arch, rules, defaults })
    }

    /// Fills in an opcode of the format with these layouts. False if no rule gives its operands.
    pub(super) fn apply(&self, opcode: &mut Opcode, layouts: &[Layout]) -> Result<bool, TableError> {
        let (mut signature, mut properties) = (None, Vec::new());
        for (pattern, line) in self.rules.iter().filter(|(_, line)| line.applies_to(opcode.format)) {
            let Some(groups) = pattern.captures(&opcode.name) else { continue };
            let mut text = String::new();
            groups.expand(line.rest, &mut text);
            if let Some(rest) = text.strip_prefix("ops").filter(|rest| rest.is_empty() || rest.starts_with(' ')) {
                let (list, rest) = rest.split_once(';').unwrap_or((rest, ""));
                signature = Some((line, list.to_owned()));
                text = rest.to_owned();
            }
            properties.push((line, text));
        }
        let Some((line, list)) = signature else { return Ok(false) };
        let in_opcode = |problem| line.error(format!("{problem}, for {}", opcode.name));
        opcode.operands = operands::complete(&list, &self.defaults, layouts).map_err(in_opcode)?;
        if opcode.format.is_short_vector() || opcode.format.is_vop3() || opcode.format == Format::Vinterp {
            let halves =
                self.arch.has(Feature::HalfRegisters) && opcode.operands.iter().any(|operand| operand.bits == 16);
            opcode.modifiers = operands::usual_modifiers(&opcode.operands, halves);
            opcode.traits.extend(halves.then_some(Trait::True16));
        }
        for (line, text) in properties {
            text.split_whitespace().try_for_each(|word| set(opcode, word, line))?;
        }
        opcode.variants.retain(|&variant| layouts.iter().any(|layout| layout.variant == variant));
        let exists =
            |&(field, value): &(Field, u32)| value != 0 && layouts.iter().any(|at| at.placement(field).is_some());
        for settings in [&mut opcode.modifiers, &mut opcode.fixed] {
            settings.retain(exists);
            settings.sort();
        }
        opcode.traits.sort();
        Ok(true)
    }
}

fn set(opcode: &mut Opcode, word: &str, line: &Line) -> Result<(), TableError> {
    let (on, word) = word.strip_prefix('-').map_or((true, word), |word| (false, word));
    let (kind, word) = word.split_once(':').unwrap_or(("", word));
    let (name, value) = match word.split_once('=') {
        Some((name, "sources")) => (name, operands::sources(&opcode.operands, |_| true)),
        Some((name, value)) => (name, line.number(value)?),
        None => (word, if on { u32::MAX } else { 0 }),
    };
    match (kind, Field::from_name(name), Variant::from_name(name), Trait::from_name(name)) {
        ("llvm", ..) => opcode.llvm_name = Some(name.into()),
        ("alias", ..) => opcode.aliases.push(name.into()),
        ("" | "fixed", Some(field), ..) => {
            let settings = if kind.is_empty() { &mut opcode.modifiers } else { &mut opcode.fixed };
            settings.retain(|(other, _)| *other != field);
            settings.push((field, value));
        }
        ("", _, Some(variant), _) => toggle(&mut opcode.variants, variant, on),
        ("", _, _, Some(property)) => toggle(&mut opcode.traits, property, on),
        _ => return Err(line.error(format!("`{word}` is no field, variant or trait"))),
    }
    Ok(())
}

fn toggle<T: PartialEq>(list: &mut Vec<T>, item: T, on: bool) {
    list.retain(|other| *other != item);
    list.extend(on.then_some(item));
}
