//! One instruction, for a person.

use std::fmt;

use serde_json::{Value, json};
use waveproof_encoding::codec;
use waveproof_semantics::Semantics;
use waveproof_semantics::definition::{Action, Meaning};
use waveproof_semantics::isa::text::render_operand;
use waveproof_semantics::isa::{Instruction, Isa, Layout, Opcode, OpcodeId, Variant};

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
    /// A typical instruction.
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
    let typical = opcodes_named(isa, name).first().and_then(|&id| specimen(isa, id, Variant::Plain));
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

/// A typical instruction. An opcode that can only be the second half of a dual-issue pair gets a move as the first.
pub(crate) fn specimen(isa: &Isa, id: OpcodeId, variant: Variant) -> Option<Instruction> {
    isa.specimen(id, variant).or_else(|| {
        let first = isa.named("v_dual_mov_b32").next()?;
        let mut pair = isa.pair(first, id, variant)?;
        isa.specimen(first, variant)?.fields().for_each(|(field, value)| _ = pair.set(field, value));
        Some(pair)
    })
}

/// The runs of bits of one of an opcode's encodings, from the top: each one's highest bit, lowest bit and contents.
pub(crate) fn bit_fields(layout: &Layout, opcode: &Opcode) -> Vec<(u32, u32, String)> {
    let mut names = vec![String::new(); usize::from(layout.dwords) * 32];
    let fields = layout.fields.iter().map(|(field, at)| (field.to_string(), at));
    let labels = match layout.opcodes.len() {
        2 => vec!["opcode_x".into(), "opcode_y".into()],
        _ => vec![format!("opcode={}", opcode.number)],
    };
    for (name, at) in fields.chain(labels.into_iter().zip(layout.opcodes.iter().map(|field| &field.at))) {
        at.pieces
            .iter()
            .map(|piece| piece.range())
            .for_each(|(high, low)| names[low as usize..=high as usize].fill(name.clone()));
    }
    let bit_of = |words: &[u32], bit: u32| words[bit as usize / 32] >> (bit % 32) & 1;
    let kind = |bit: &u32| (bit_of(&layout.pattern.mask, *bit), &names[*bit as usize]);
    let bits: Vec<u32> = (0..names.len() as u32).rev().collect();
    let run = |run: &[u32]| {
        let contents = match kind(&run[0]) {
            (1, _) => run.iter().map(|&bit| bit_of(&layout.pattern.value, bit).to_string()).collect(),
            (_, name) => name.clone(),
        };
        (run[0], run[run.len() - 1], contents)
    };
    bits.chunk_by(|a, b| kind(a) == kind(b)).map(run).filter(|(.., contents)| !contents.is_empty()).collect()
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
        let example = specimen(isa, id, Variant::Plain);
        let example = example.ok_or_else(|| Error::new(format!("{} has no plain encoding", opcode.name)))?;
        let run = |(high, low, contents): (u32, u32, String)| {
            if high == low { format!("[{low}] {contents}") } else { format!("[{high}:{low}] {contents}") }
        };
        let lists = [
            ("aliases", strings(opcode.llvm_name.iter().chain(&opcode.aliases))),
            ("encoding", bit_fields(isa.layout_of(&example), opcode).into_iter().map(run).collect()),
            ("operands", opcode.operands.iter().map(render_operand).collect()),
            ("modifiers", strings(opcode.modifiers.iter().map(|(field, _)| field))),
            ("variants", strings(&opcode.variants)),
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
        let (name, source, example) = (opcode.name.clone(), opcode.source.clone(), codec(target).print(&example));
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
