//! `waveproof show`: one instruction, for a person.

use std::fmt::Write;

use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};
use waveproof::WaveSize;
use waveproof::catalog::{Evidence, evidence};
use waveproof_encoding::Codec;
use waveproof_semantics::definition::{Action, Meaning};
use waveproof_semantics::isa::text::render_operand;
use waveproof_semantics::isa::{Instruction, Isa, Layout, Opcode, OpcodeId, Variant};
use waveproof_semantics::{Mode, Semantics};

use super::bifrost::{self, AnyArch};
use super::options::TargetArgs;
use super::{Outcome, dataflow, files};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A mnemonic, with or without _e32 or _e64. With --dot, a whole instruction will do too.
    name: String,
    /// rdna3, rdna3.5, rdna4, cdna3, cdna4, an LLVM name such as gfx1100, or bifrost.
    #[arg(long, value_name = "A")]
    arch: AnyArch,
    /// Lanes in a wave [default: 32 on RDNA, 64 on CDNA].
    #[arg(long, value_name = "32|64")]
    wave: Option<WaveSize>,
    /// Draw what the instruction computes, in Graphviz's language.
    #[arg(long)]
    dot: bool,
    /// With --dot, the float settings to draw it in. What is not named stays a variable.
    #[arg(long, value_name = "M", default_value = "default", requires = "dot")]
    mode: Mode,
    /// Also print the helpers that it calls.
    #[arg(long)]
    helpers: bool,
}

/// The opcodes that a mnemonic names, the short form first.
pub(super) fn opcodes_named(isa: &Isa, name: &str) -> Vec<OpcodeId> {
    let name = name.trim().to_ascii_lowercase();
    let (base, short) = match name.rsplit_once('_') {
        Some((base, suffix @ ("e32" | "e64"))) => (base, Some(suffix == "e32")),
        _ => (name.as_str(), None),
    };
    isa.named(base).filter(|&id| short.is_none_or(|short| isa.opcode(id).format.is_short_vector() == short)).collect()
}

/// A typical instruction. An opcode that can only be the second half of a dual-issue pair gets a move as the first.
pub(super) fn specimen(isa: &Isa, id: OpcodeId, variant: Variant) -> Option<Instruction> {
    isa.specimen(id, variant).or_else(|| {
        let first = isa.named("v_dual_mov_b32").next()?;
        let mut pair = isa.pair(first, id, variant)?;
        isa.specimen(first, variant)?.fields().for_each(|(field, value)| _ = pair.set(field, value));
        Some(pair)
    })
}

/// The runs of bits of one of an opcode's encodings, from the top: each one's highest bit, lowest bit and contents.
pub(super) fn bit_fields(layout: &Layout, opcode: &Opcode) -> Vec<(u32, u32, String)> {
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

pub(super) fn document(semantics: &Semantics, codec: &Codec, id: OpcodeId, all_helpers: bool) -> Result<Value> {
    let (isa, opcode) = (semantics.isa(), semantics.isa().opcode(id));
    let example = specimen(isa, id, Variant::Plain).ok_or_else(|| anyhow!("{} has no plain encoding", opcode.name))?;
    let run = |(high, low, contents): (u32, u32, String)| {
        if high == low { format!("[{low}] {contents}") } else { format!("[{high}:{low}] {contents}") }
    };
    let mut document = json!({
        "name": opcode.name, "arch": isa.arch().name(), "format": opcode.format.name(), "opcode": opcode.number,
        "source": opcode.source,
        "example": codec.print(&example),
        "aliases": opcode.llvm_name.iter().chain(&opcode.aliases).collect::<Vec<_>>(),
        "encoding": bit_fields(isa.layout_of(&example), opcode).into_iter().map(run).collect::<Vec<_>>(),
        "operands": opcode.operands.iter().map(render_operand).collect::<Vec<_>>(),
        "modifiers": opcode.modifiers.iter().map(|(field, _)| field.name()).collect::<Vec<_>>(),
        "variants": opcode.variants.iter().map(|variant| variant.name()).collect::<Vec<_>>(),
    });
    match semantics.meaning(id)? {
        Meaning::OutOfScope(reason) => document["out_of_scope"] = json!(reason),
        Meaning::Defined(definition) => {
            document["origin"] = json!(definition.origin.name());
            document["evidence"] = json!(evidence(isa.arch(), &opcode.name).name());
            document["errata"] = json!(semantics.reliance(id).errata);
            document["flags"] = definition.flags.iter().map(|flag| flag.name()).collect();
            document["ir"] = json!(definition.body.to_string());
            document["helpers"] = json!(called(semantics, id, all_helpers));
        }
    }
    Ok(document)
}

fn describe(text: &mut String, document: &Value) -> std::fmt::Result {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let [name, arch, format, number] = ["name", "arch", "format", "opcode"].map(|key| plain(&document[key]));
    writeln!(text, "{name} on {arch}, {format} opcode {number}")?;
    for key in [
        "source",
        "example",
        "aliases",
        "encoding",
        "operands",
        "modifiers",
        "variants",
        "origin",
        "evidence",
        "errata",
        "flags",
        "out_of_scope",
    ] {
        let value = match &document[key] {
            Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
            Value::Null => String::new(),
            name if key == "evidence" => {
                Evidence::ALL.iter().filter(|kind| name == kind.name()).map(ToString::to_string).collect()
            }
            other => plain(other),
        };
        if !value.is_empty() {
            writeln!(text, "  {:<13}{value}", key.replace('_', " "))?;
        }
    }
    for code in document.get("ir").into_iter().chain(document["helpers"].as_array().into_iter().flatten()) {
        writeln!(text)?;
        plain(code).lines().try_for_each(|line| writeln!(text, "    {line}"))?;
    }
    writeln!(text)
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let target = match args.arch {
        AnyArch::Amd(arch) => TargetArgs { arch, wave: args.wave }.target()?,
        AnyArch::Bifrost if args.dot || args.helpers || args.wave.is_some() => {
            bail!("--dot, --helpers and --wave are about semantics, and Bifrost's table has none")
        }
        AnyArch::Bifrost => return bifrost::show(&args.name, json),
    };
    let semantics = waveproof_snapshots::semantics(target.arch());
    let codec = waveproof_encoding::codec(target);
    let mut ids = opcodes_named(semantics.isa(), &args.name);
    // The assembler's message for an unknown mnemonic suggests the right one.
    let instruction = match ids.first().and_then(|&id| specimen(semantics.isa(), id, Variant::Plain)) {
        Some(specimen) => specimen,
        None => codec.parse(&args.name)?,
    };
    if args.dot {
        let dot = dataflow::draw(semantics, target, args.mode, &instruction, &codec.print(&instruction))?;
        if json {
            files::print_json(&json!({"dot": dot}))?
        } else {
            files::print(dot)?
        }
        return Ok(Outcome::Success);
    }
    if ids.is_empty() {
        ids.push(instruction.opcode());
    }
    let documents =
        ids.into_iter().map(|id| document(semantics, codec, id, args.helpers)).collect::<Result<Vec<_>>>()?;
    if json {
        files::print_json(&json!({"instructions": documents}))?;
    } else {
        let mut text = String::new();
        documents.iter().try_for_each(|document| describe(&mut text, document))?;
        files::print(text.trim_end().to_owned() + "\n")?;
    }
    Ok(Outcome::Success)
}
