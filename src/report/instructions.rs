//! The report's instructions, as `waveproof show` describes them, with the layouts, helpers and errata that they share.

use anyhow::Result;
use serde_json::{Map, Value, json};
use waveproof_encoding::Codec;
use waveproof_semantics::isa::{Field, Instruction, Layout, Opcode, OpcodeId};
use waveproof_spec_extract::meanings::Sources;
use waveproof_spec_extract::tables;

use crate::Target;
use crate::catalog::Description;
use crate::catalog::example::{SUFFIXES, codec_for, example_text, examples, with_suffix};
use crate::catalog::fields::{bit_fields, modifiers};

fn layout_name(layout: &Layout) -> String {
    format!("{} {}", layout.format, layout.variant)
}

/// What changing a modifier adds to an example's text, if that has another name than the field, as `sc0` has for `glc`.
fn written(codec: &Codec<'_>, examples: &[Instruction], (field, mask): (Field, u32)) -> Option<(&'static str, String)> {
    let after_operands = |instruction: &Instruction| {
        let text = codec.print(instruction);
        let from_last = text.rsplit_once(", ").or_else(|| text.split_once(' ')).map_or("", |(_, rest)| rest);
        let has_operands = !codec.isa().opcode(instruction.opcode()).operands.is_empty();
        Vec::from_iter(from_last.split(' ').skip(has_operands.into()).map(String::from))
    };
    let example = examples.iter().find(|example| example.field(field).is_some())?;
    let (mut changed, before) = (*example, after_operands(example));
    changed.set(field, example.get(field) ^ (1 << mask.trailing_zeros()));
    codec.check(&changed).ok()?;
    let word = after_operands(&changed).into_iter().find(|word| !before.contains(word))?;
    (word.split(':').next() != Some(field.name())).then_some((field.name(), word))
}

fn by_field(values: &[(Field, u32)]) -> Value {
    values.iter().map(|(field, value)| (field.name(), *value)).collect()
}

/// Makes the documents of architectures, and keeps what they share.
pub(super) struct Gatherer {
    sources: Sources,
    helpers: Map<String, Value>,
}

impl Gatherer {
    pub(super) fn new() -> Result<Self> {
        Ok(Gatherer { sources: Sources::builtin()?, helpers: Map::new() })
    }

    fn opcode(&mut self, target: Target, id: OpcodeId) -> Result<Value> {
        let (semantics, codec) = (waveproof_snapshots::semantics(target.arch()), codec_for(target, id));
        let (isa, opcode) = (semantics.isa(), semantics.isa().opcode(id));
        let (mut document, functions) =
            (Description::new(target, id, false)?.json(), &semantics.reliance(id).functions);
        for function in functions.iter().filter_map(|name| semantics.library().function(name)) {
            self.helpers.entry(&function.name).or_insert_with(|| function.to_string().into());
        }
        let examples = examples(target, id);
        let encoding = |example| json!([layout_name(isa.layout_of(example)), example_text(codec, example)]);
        let is_taken = |suffix: &&str| examples.iter().any(|example| with_suffix(codec, example, suffix).is_some());
        let implicit = opcode.operands.iter().filter(|operand| operand.class.is_implicit());
        document["helpers"] = json!(functions);
        document["encoding"] = examples.iter().map(encoding).collect();
        document["wave"] = json!(codec.wave().lanes());
        document["suffixes"] = SUFFIXES.into_iter().filter(is_taken).collect();
        let modifiers = modifiers(isa, opcode);
        document["modifiers"] = by_field(&modifiers);
        document["written"] = modifiers.into_iter().filter_map(|one| written(codec, &examples, one)).collect();
        document["presets"] = by_field(&opcode.fixed);
        document["implicit"] = implicit.map(|operand| operand.field.name()).collect();
        document["traits"] = opcode.traits.iter().map(|property| property.name()).collect();
        if semantics.definition(id).is_ok() {
            document["general"] = json!(self.sources.general_errata(target.arch(), opcode));
        }
        Ok(document)
    }

    /// An architecture with the opcodes that are wanted.
    pub(super) fn architecture(&mut self, target: Target, wanted: &dyn Fn(&Opcode) -> bool) -> Result<Value> {
        let (arch, isa) = (target.arch(), waveproof_snapshots::isa(target.arch()));
        let ids = isa.opcodes().filter(|(_, opcode)| wanted(opcode));
        let opcodes = ids.map(|(id, _)| self.opcode(target, id)).collect::<Result<Value>>()?;
        let layout =
            |layout: &Layout| (layout_name(layout), json!({"dwords": layout.dwords, "runs": bit_fields(layout)}));
        let layouts: Value = isa.layouts().iter().map(layout).collect();
        let corrections = tables::errata(arch)?.into_iter().filter(|erratum| !erratum.changes.is_empty());
        let corrections: Value =
            corrections.map(|one| json!({"evidence": one.evidence, "changes": one.changes})).collect();
        let mut document = json!({"name": arch.name(), "layouts": layouts, "corrections": corrections});
        document["opcodes"] = opcodes;
        Ok(document)
    }

    /// The helpers that the opcodes so far call, and all errata.
    pub(super) fn finish(self) -> Value {
        let errata = self.sources.errata().into_iter().map(|erratum| {
            let archs: Value = erratum.archs.iter().map(|arch| arch.name()).collect();
            json!({"name": erratum.name, "archs": archs, "wrong": erratum.wrong, "evidence": erratum.evidence})
        });
        json!({"helpers": self.helpers, "errata": Value::from_iter(errata)})
    }
}
