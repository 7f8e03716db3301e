//! The report's instructions, as `waveproof show` describes them, with the layouts, helpers and errata that they share.

use anyhow::Result;
use serde_json::{Map, Value, json};
use waveproof_semantics::isa::{Isa, OpcodeId, Variant};
use waveproof_spec_extract::meanings::Sources;
use waveproof_spec_extract::tables;

use crate::Target;
use crate::catalog::Description;
use crate::catalog::description::{bit_fields, specimen};
use crate::differences::matching::names;

/// The names of the layouts that an opcode can have, each of which is in `layouts` afterwards.
fn layouts_of(isa: &Isa, id: OpcodeId, layouts: &mut Map<String, Value>) -> Vec<String> {
    let (opcode, mut names) = (isa.opcode(id), Vec::new());
    let literal = opcode.operands.iter().any(|operand| operand.class.takes_literal()).then_some(Variant::Literal);
    let variants = [Variant::Plain].into_iter().chain(literal).chain(opcode.variants.iter().copied());
    for example in variants.filter_map(|variant| specimen(isa, id, variant)) {
        let layout = isa.layout_of(&example);
        let name = format!("{} {}", layout.format, layout.variant);
        layouts.entry(&name).or_insert_with(|| {
            // The layout is shared, so the page fills in the opcode's number.
            let run = |(high, low, contents): (u32, u32, String)| json!([high, low, contents.split('=').next()]);
            json!({"dwords": layout.dwords, "runs": Value::from_iter(bit_fields(layout, opcode).into_iter().map(run))})
        });
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

fn architecture(target: Target, wanted: &dyn Fn(&str) -> bool, helpers: &mut Map<String, Value>) -> Result<Value> {
    let arch = target.arch();
    let (semantics, mut layouts, mut opcodes) = (waveproof_snapshots::semantics(arch), Map::new(), Vec::new());
    for (id, opcode) in semantics.isa().opcodes().filter(|(_, opcode)| names(opcode).any(wanted)) {
        let (mut document, functions) =
            (Description::new(target, id, false)?.json(), &semantics.reliance(id).functions);
        for function in functions.iter().filter_map(|name| semantics.library().function(name)) {
            helpers.entry(&function.name).or_insert_with(|| function.to_string().into());
        }
        document["helpers"] = json!(functions);
        document["encoding"] = json!(layouts_of(semantics.isa(), id, &mut layouts));
        document["traits"] = opcode.traits.iter().map(|property| property.name()).collect();
        opcodes.push(document);
    }
    let corrections = tables::errata(arch)?.into_iter().filter(|erratum| !erratum.changes.is_empty());
    let corrections: Value = corrections.map(|one| json!({"evidence": one.evidence, "changes": one.changes})).collect();
    Ok(json!({"name": arch.name(), "layouts": layouts, "opcodes": opcodes, "corrections": corrections}))
}

pub(super) fn gather(targets: impl Iterator<Item = Target>, wanted: &dyn Fn(&str) -> bool) -> Result<Value> {
    let mut helpers = Map::new();
    let archs = targets.map(|target| architecture(target, wanted, &mut helpers)).collect::<Result<Value>>()?;
    let errata = Sources::builtin()?.errata().into_iter().map(|erratum| {
        let archs: Value = erratum.archs.iter().map(|arch| arch.name()).collect();
        json!({"name": erratum.name, "archs": archs, "wrong": erratum.wrong, "evidence": erratum.evidence})
    });
    Ok(json!({"archs": archs, "helpers": helpers, "errata": Value::from_iter(errata)}))
}
