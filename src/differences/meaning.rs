//! Asks the prover whether an opcode means the same in two instruction sets.

use anyhow::Result;
use waveproof_encoding::Codec;
use waveproof_prover::{Advice, Comparison, Counterexample, Program, Prover, Reading, Side, Statement, Verdict};
use waveproof_semantics::Semantics;
use waveproof_semantics::isa::{Field, Isa, OpcodeId, Variant};

use super::unchanged::is_unchanged;
use crate::catalog::example::specimen;
use crate::{Mode, Target};

/// How the meanings of two opcodes are not simply the same.
pub(super) enum Change {
    /// This instruction gives different results on this input.
    Changed(String, Box<Counterexample>),
    /// The definitions differ, and the instructions that were tried are equal.
    Restated,
    Unknown(String),
}

/// The architectures' common ground: one wave size, and the settings of MODE that both have.
pub(super) fn terms(a: &Isa, b: &Isa) -> Result<Comparison> {
    let (a, b) = (a.arch(), b.arch());
    let wave = a.wave_sizes().iter().copied().find(|wave| b.wave_sizes().contains(wave));
    let richer = std::cmp::max_by_key(b, a, |&arch| Mode::float_bits(arch));
    let mode = Mode::from_register(Mode::STANDARD.register(richer), Mode::float_bits(a) ^ Mode::float_bits(b));
    let mut comparison = Comparison::new(Target::with_wave(richer, wave)?, mode);
    // Manuals split a wide store in different ways, which shows only when lanes race.
    comparison.hazards = waveproof_prover::Hazards::Ignored;
    (comparison.allow_no_effect, comparison.equality.no_races) = (true, true);
    Ok(comparison)
}

/// The lines that follow the name of an opcode whose meaning has changed.
pub(super) fn describe(instruction: &str, example: &Counterexample) -> String {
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
    format!("\n      {instruction}\n      with {inputs}; mode {mode}\n      {place} is {results}")
}

/// Asks about a typical instruction of each opcode.
pub(super) fn change(prover: &Prover, terms: &Comparison, sides: [(&Semantics<'_>, OpcodeId); 2]) -> Option<Change> {
    let unknown = |why: String| Some(Change::Unknown(why));
    match sides.map(|(semantics, id)| semantics.definition(id).err()) {
        [None, None] if is_unchanged(sides) => return None,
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
            let (isa, mut instruction) = (semantics.isa(), specimen(semantics.isa(), id, Variant::Plain)?);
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
        match report.verdict {
            Verdict::Proved(_) => {}
            Verdict::Refuted(refutation) => {
                return Some(Change::Changed(before.statements()[0].text.clone(), refutation.counterexample.into()));
            }
            _ => return unknown(report.headline(Advice::Flags)),
        }
    }
    is_edition.then_some(Change::Restated)
}
