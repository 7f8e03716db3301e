//! One instruction, for a person.

use std::fmt;

use serde_json::{Value, json};
use waveproof_encoding::codec;
use waveproof_semantics::Semantics;
use waveproof_semantics::definition::{Action, Meaning};
use waveproof_semantics::isa::text::render_operand;
use waveproof_semantics::isa::{Instruction, Isa, OpcodeId, Variant};

use super::example::{codec_for, example_text, examples};
use super::fields::{bit_fields, modifiers};
use super::{Evidence, evidence};
use crate::{Arch, Error, Target};

/// One opcode: its encoding, its operands and its meaning. It prints as `waveproof show` prints it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Description {
    /// Its name in the manual.
    pub name: String,
    /// The architecture.
    pub arch: Arch,
    /// Its format, such as `vop3`.
    pub format: &'static str,
    /// Its number there.
    pub opcode: u32,
    /// A typical instruction, which assembles.
    pub example: String,
    /// Where the manual has it.
    source: String,
    /// Its aliases, fields, operands, modifiers and variants, each list under its key in JSON.
    lists: [(&'static str, Vec<String>); 5],
    /// The error is why it is out of scope.
    meaning: Result<Defined, String>,
}

#[derive(Clone, Debug)]
struct Defined {
    origin: &'static str,
    evidence: Evidence,
    errata: Vec<String>,
    flags: Vec<String>,
    ir: String,
    helpers: Vec<String>,
}

/// Describes the opcodes of a mnemonic, the short form first. With `all_helpers`, that takes in every function that
/// they call, however indirectly.
///
/// ```
/// let forms = waveproof::catalog::describe("gfx1100".parse::<waveproof::Arch>()?, "v_add_f32", false)?;
/// assert_eq!((forms[0].format, forms[0].opcode, forms[1].format), ("vop2", 3, "vop3"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn describe(target: impl Into<Target>, name: &str, all_helpers: bool) -> Result<Vec<Description>, Error> {
    let target = target.into();
    let mut ids = opcodes_named(codec(target).isa(), name);
    if ids.is_empty() {
        ids.push(instruction_named(target, name)?.opcode());
    }
    ids.into_iter().map(|id| Description::new(target, id, all_helpers)).collect()
}

/// A typical instruction with a mnemonic, or else the text as an instruction.
pub(super) fn instruction_named(target: Target, name: &str) -> Result<Instruction, Error> {
    let isa = codec(target).isa();
    let typical = opcodes_named(isa, name).first().and_then(|&id| examples(target, id).first().copied());
    // The assembler's message for an unknown mnemonic suggests the right one.
    typical.map_or_else(|| codec(target).parse(name).map_err(Error::new), Ok)
}

/// The opcodes that a mnemonic names, the short form first.
fn opcodes_named(isa: &Isa, name: &str) -> Vec<OpcodeId> {
    let name = name.trim().to_ascii_lowercase();
    let (base, short) = match name.rsplit_once('_') {
        Some((base, suffix @ ("e32" | "e64"))) => (base, Some(suffix == "e32")),
        _ => (name.as_str(), None),
    };
    isa.named(base).filter(|&id| short.is_none_or(|short| isa.opcode(id).format.is_short_vector() == short)).collect()
}

/// The library's functions that an opcode's body calls, or with `all` everything that those call too.
fn called(semantics: &Semantics, id: OpcodeId, all: bool) -> Vec<String> {
    let mut names: Vec<&String> = Vec::new();
    match semantics.definition(id) {
        _ if all => names.extend(&semantics.reliance(id).functions),
        // A definition of ours is a single call, which would say nothing by itself.
        Ok(definition) => definition.body.actions(&mut |action| match action {
            Action::Call(name) if !names.contains(&name) => names.push(name),
            _ => {}
        }),
        Err(_) => {}
    }
    names.into_iter().filter_map(|name| semantics.library().function(name)).map(ToString::to_string).collect()
}

fn strings(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

impl Description {
    pub(crate) fn new(target: Target, id: OpcodeId, all_helpers: bool) -> Result<Description, Error> {
        let (arch, semantics) = (target.arch(), waveproof_snapshots::semantics(target.arch()));
        let (isa, opcode) = (semantics.isa(), semantics.isa().opcode(id));
        let examples = examples(target, id);
        let example = examples.first().ok_or_else(|| Error::new(format!("{} has no legal encoding", opcode.name)))?;
        let run = |(high, low, contents): (u32, u32, String)| {
            let contents = if contents == "opcode" { format!("opcode={}", opcode.number) } else { contents };
            if high == low { format!("[{low}] {contents}") } else { format!("[{high}:{low}] {contents}") }
        };
        let lists = [
            ("aliases", strings(opcode.llvm_name.iter().chain(&opcode.aliases))),
            ("encoding", bit_fields(isa.layout_of(example)).into_iter().map(run).collect()),
            ("operands", opcode.operands.iter().map(render_operand).collect()),
            ("modifiers", strings(modifiers(isa, opcode).iter().map(|(field, _)| field))),
            ("variants", strings(examples.iter().map(Instruction::variant).filter(|&one| one > Variant::Literal))),
        ];
        let meaning = match semantics.meaning(id).map_err(Error::new)? {
            Meaning::OutOfScope(reason) => Err(reason.clone()),
            Meaning::Defined(definition) => Ok(Defined {
                origin: definition.origin.name(),
                evidence: evidence(arch, &opcode.name),
                errata: strings(&semantics.reliance(id).errata),
                flags: strings(&definition.flags),
                ir: definition.body.to_string(),
                helpers: called(semantics, id, all_helpers),
            }),
        };
        let (name, source, example) =
            (opcode.name.clone(), opcode.source.clone(), example_text(codec_for(target, id), example));
        let (format, opcode) = (opcode.format.name(), opcode.number.into());
        Ok(Description { name, arch, format, opcode, example, source, lists, meaning })
    }

    /// Its entry in the command's JSON.
    pub fn json(&self) -> Value {
        let Description { name, arch, format, opcode, example, source, .. } = self;
        let mut document = json!({
            "name": name, "arch": arch.name(), "format": format, "opcode": opcode, "source": source, "example": example,
        });
        let meaning = match &self.meaning {
            Err(reason) => vec![("out_of_scope", json!(reason))],
            Ok(Defined { origin, evidence, errata, flags, ir, helpers }) => vec![
                ("origin", json!(origin)),
                ("evidence", json!(evidence.name())),
                ("errata", json!(errata)),
                ("flags", json!(flags)),
                ("ir", json!(ir)),
                ("helpers", json!(helpers)),
            ],
        };
        let lists = self.lists.iter().map(|(key, items)| (*key, json!(items)));
        lists.chain(meaning).for_each(|(key, value)| document[key] = value);
        document
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} on {}, {} opcode {}", self.name, self.arch, self.format, self.opcode)?;
        let mut rows = vec![("source", self.source.clone()), ("example", self.example.clone())];
        rows.extend(self.lists.iter().map(|(key, items)| (*key, items.join(", "))));
        match &self.meaning {
            Err(reason) => rows.push(("out of scope", reason.clone())),
            Ok(defined) => rows.extend([
                ("origin", defined.origin.to_owned()),
                ("evidence", defined.evidence.to_string()),
                ("errata", defined.errata.join(", ")),
                ("flags", defined.flags.join(", ")),
            ]),
        }
        rows.iter()
            .filter(|(_, value)| !value.is_empty())
            .try_for_each(|(key, value)| writeln!(f, "  {key:<13}{value}"))?;
        for code in self.meaning.iter().flat_map(|defined| [&defined.ir].into_iter().chain(&defined.helpers)) {
            writeln!(f)?;
            code.lines().try_for_each(|line| writeln!(f, "    {line}"))?;
        }
        Ok(())
    }
}
