//! `waveproof diff`: what differs between two architectures or snapshot folders.

mod edition;
mod matching;
mod unchanged;

use std::time::Duration;

use anyhow::{Result, ensure};

pub(super) use edition::{Edition, pairs};
use matching::match_opcodes;
pub(super) use matching::names;
use serde_json::{Value, json};
use waveproof::{Mode, Target, WaveSize};
use waveproof_encoding::Codec;
use waveproof_proofs::{Advice, Comparison, Counterexample, Program, Prover, Reading, Side, Statement, Verdict};
use waveproof_semantics::Semantics;
use waveproof_semantics::isa::{Field, Format, Isa, Opcode, OpcodeId, Variant};

use super::{Outcome, files, proving, show};

#[derive(clap::Args)]
pub(super) struct Args {
    /// An architecture, or a folder that `extract --out` wrote.
    a: String,
    /// Another.
    b: String,
    /// Only this instruction.
    name: Option<String>,
    /// The time that the prover has for each instruction.
    #[arg(long, value_name = "SECONDS", default_value_t = 2)]
    timeout: u32,
}

/// The sections of a report, in order, each with its heading.
pub(super) const SECTIONS: [(&str, &str); 8] = [
    ("added", "Added"),
    ("removed", "Removed"),
    ("renamed", "Renamed"),
    ("moved", "Encodings moved"),
    ("operands", "Operands or modifiers changed"),
    ("changed", "Meanings changed"),
    ("restated", "Definitions changed, though equal on registers with no modifier but clamp"),
    ("unknown", "Meanings that could not be compared"),
];

/// A section's key, a line for a person, and the same as JSON.
pub(super) type Finding = (&'static str, String, Value);

fn place(opcode: &Opcode) -> String {
    format!("{} {}", opcode.format, opcode.number)
}

/// Where a format's fields lie. A layout also knows which opcode numbers are taken, but a new opcode moves nothing.
fn bits(isa: &Isa, format: Format) -> Option<impl PartialEq> {
    let layout = isa.layout(format, Variant::Plain)?;
    Some((layout.dwords, &layout.pattern, &layout.fields, Vec::from_iter(layout.opcodes.iter().map(|field| &field.at))))
}

/// The architectures' common ground: one wave size, and the settings of MODE that both have.
fn terms(a: &Isa, b: &Isa) -> Result<Comparison> {
    let (a, b) = (a.arch(), b.arch());
    let wave = if a.is_cdna() || b.is_cdna() { WaveSize::W64 } else { WaveSize::W32 };
    let richer = std::cmp::max_by_key(b, a, |&arch| Mode::float_bits(arch));
    let mode = Mode::from_register(Mode::STANDARD.register(richer), Mode::float_bits(a) ^ Mode::float_bits(b));
    let mut comparison = Comparison::new(Target::new(richer, wave)?, mode);
    // Manuals split a wide store in different ways, which shows only when lanes race.
    (comparison.allow_no_effect, comparison.equality.no_races) = (true, true);
    Ok(comparison)
}

fn changed(title: &str, instruction: &str, example: &Counterexample) -> String {
    let shown = |input: &Reading| match input.meaning.as_str() {
        _ if !input.lanes.is_empty() => format!("{} = {}", input.name, input.lanes.join(",")),
        "" => format!("{} = {}", input.name, input.value),
        meaning => format!("{} = {} ({meaning})", input.name, input.value),
    };
    let inputs: Vec<_> = example.inputs.iter().map(shown).collect();
    let inputs = if inputs.is_empty() { "every register 0".into() } else { inputs.join(", ") };
    let Counterexample { place, before, after, mode, .. } = example;
    let caveats: String = example.caveats.iter().map(|caveat| format!("; {caveat}")).collect();
    let results = format!("{}, then {}{caveats}", before.value, after.value);
    format!("{title}\n      {instruction}\n      with {inputs}; mode {mode}\n      {place} is {results}")
}

/// Asks the prover about a typical instruction of each opcode.
fn meaning(
    prover: &Prover,
    terms: &Comparison,
    sides: [(&Semantics<'_>, OpcodeId); 2],
    title: &str,
    mut entry: Value,
) -> Option<Finding> {
    let mut unknown = |why: String| {
        entry["reason"] = why.clone().into();
        Some(("unknown", format!("{title}: {why}"), entry.clone()))
    };
    match sides.map(|(semantics, id)| semantics.definition(id).err()) {
        [None, None] if unchanged::is_unchanged(sides) => return None,
        [None, None] => {}
        // Out of scope on both sides.
        [Some(_), Some(_)] if sides.iter().all(|(semantics, id)| semantics.meaning(*id).is_ok()) => return None,
        [Some(error), _] | [_, Some(error)] => return unknown(error.to_string()),
    }
    // Generations always differ in words. Between editions, words that have changed deserve a closer look.
    let is_edition = sides[0].0.isa().arch() == sides[1].0.isa().arch();
    let has_clamp = is_edition && sides.iter().all(|(semantics, id)| semantics.isa().opcode(*id).takes(Field::Clamp));
    for clamp in [false].into_iter().chain(has_clamp.then_some(true)) {
        let programs = sides.map(|(semantics, id)| {
            let (isa, mut instruction) = (semantics.isa(), show::specimen(semantics.isa(), id, Variant::Plain)?);
            if clamp {
                instruction.set(Field::Clamp, 1);
            }
            let text = Codec::new(isa, terms.target.wave()).print(&instruction);
            Some(Program::new(vec![Statement::new(instruction, text)]))
        });
        let [Some(before), Some(after)] = &programs else { return unknown("it has no plain form".into()) };
        let report = match prover.compare(terms, &Side::new(sides[0].0, before), &Side::new(sides[1].0, after)) {
            Ok(report) => report,
            Err(error) => return unknown(error.to_string()),
        };
        match &report.verdict {
            Verdict::Proved(_) => {}
            Verdict::Refuted(refutation) => {
                let instruction = &before.statements()[0].text;
                (entry["instruction"], entry["counterexample"]) =
                    (json!(instruction), json!(refutation.counterexample));
                return Some(("changed", changed(title, instruction, &refutation.counterexample), entry));
            }
            _ => return unknown(report.headline(Advice::Flags)),
        }
    }
    is_edition.then(|| ("restated", title.to_owned(), entry))
}

/// What differs among the opcodes with a name that is `wanted`, or `None` if neither side has such an opcode.
pub(super) fn findings(
    a: &Edition,
    b: &Edition,
    wanted: &dyn Fn(&str) -> bool,
    seconds: u32,
) -> Result<Option<Vec<Finding>>> {
    let (wanted, mut prover) = (|opcode: &Opcode| names(opcode).any(wanted), Prover::default());
    (prover.timeout, prover.explain) = (Duration::from_secs(seconds.into()), false);
    let (mut matching, terms) = (match_opcodes(&a.isa, &b.isa), terms(&a.isa, &b.isa)?);
    matching.pairs.retain(|&(old, new)| wanted(a.isa.opcode(old)) || wanted(b.isa.opcode(new)));
    let mut found = Vec::new();
    for (key, isa, ids) in [("added", &b.isa, &matching.added), ("removed", &a.isa, &matching.removed)] {
        for opcode in ids.iter().map(|&id| isa.opcode(id)).filter(|opcode| wanted(opcode)) {
            let entry = json!({"name": opcode.name, "format": opcode.format.to_string(), "opcode": opcode.number});
            found.push((key, format!("{} ({})", opcode.name, place(opcode)), entry));
        }
    }
    if found.is_empty() && matching.pairs.is_empty() {
        return Ok(None);
    }
    let semantics = [a, b].map(|edition| Semantics::new(&edition.isa, &edition.library));
    let mut formats = Vec::new();
    let progress = proving::progress("opcodes compared");
    for (index, &(old_id, new_id)) in matching.pairs.iter().enumerate() {
        let (old, new) = (a.isa.opcode(old_id), b.isa.opcode(new_id));
        let names = if old.name == new.name { old.name.clone() } else { format!("{} -> {}", old.name, new.name) };
        let title = format!("{names} ({})", old.format);
        let entry = json!({"name": old.name, "new_name": new.name, "from": place(old), "to": place(new)});
        found.extend((old.name != new.name).then(|| ("renamed", title.clone(), entry.clone())));
        if place(old) != place(new) {
            found.push(("moved", format!("{names}: {} -> {}", place(old), place(new)), entry.clone()));
        }
        if (&old.operands, &old.modifiers, &old.variants) != (&new.operands, &new.modifiers, &new.variants) {
            found.push(("operands", title.clone(), entry.clone()));
        }
        if old.format == new.format && !formats.contains(&old.format) {
            formats.push(old.format);
            if bits(&a.isa, old.format) != bits(&b.isa, old.format) {
                found.push((
                    "moved",
                    format!("the fields of {}", old.format),
                    json!({"format": old.format.to_string()}),
                ));
            }
        }
        found.extend(meaning(&prover, &terms, [(&semantics[0], old_id), (&semantics[1], new_id)], &title, entry));
        progress(index + 1, matching.pairs.len());
    }
    Ok(Some(found))
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let name = args.name.as_deref().map(str::to_ascii_lowercase);
    let wanted = |own: &str| name.as_deref().is_none_or(|name| name == own);
    let (mut documents, mut keys) = (Vec::new(), Vec::new());
    for (a, b) in pairs(&args.a, &args.b)? {
        let Some(found) = findings(&a, &b, &wanted, args.timeout)? else { continue };
        let mut document = json!({"a": a.label, "b": b.label});
        let mut text = format!("{} -> {}{}\n", a.label, b.label, if found.is_empty() { ": no difference" } else { "" });
        for (key, heading) in SECTIONS {
            let section: Vec<&Finding> = found.iter().filter(|(other, ..)| *other == key).collect();
            document[key] = section.iter().map(|(.., entry)| entry.clone()).collect();
            if !section.is_empty() {
                text += &format!("\n{heading} ({}):\n", section.len());
                text.extend(section.iter().map(|(_, line, _)| format!("  {line}\n")));
                keys.push(key);
            }
        }
        documents.push(document);
        if !json {
            files::print(text)?;
        }
    }
    ensure!(!documents.is_empty(), "neither side has an instruction `{}`", name.unwrap_or_default());
    if json {
        files::print_json(&json!({"comparisons": documents}))?;
    }
    Ok(match keys.iter().position(|&key| key != "unknown") {
        Some(_) => Outcome::Differs,
        None if keys.is_empty() => Outcome::Success,
        None => Outcome::Unknown,
    })
}
