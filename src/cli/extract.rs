//! `waveproof extract`: a manual, or Bifrost's ISA.xml, to snapshots, written out or compared with the built-in ones.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use waveproof_semantics::{Library, bifrost};
use waveproof_spec_extract::meanings::Sources;
use waveproof_spec_extract::{bifrost as xml, extract, read, tables};

use super::{Outcome, files};

/// The header that insta gives the files in the repository, so that a folder can take their place.
const HEADER: &str = "---\nsource: spec-extract/tests/snapshots.rs\n---\n";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("action").required(true))]
pub(super) struct Args {
    /// One of AMD's manuals, as PDF or Markdown, or Mesa's ISA.xml for Bifrost [default: standard input].
    file: Option<PathBuf>,
    /// Write the snapshots into this folder.
    #[arg(long, value_name = "DIR", group = "action")]
    out: Option<PathBuf>,
    /// Compare with the built-in snapshots. Pages and sections do not count.
    #[arg(long, group = "action")]
    check: bool,
}

/// A folder's name, and the names and texts of its files.
type Folder = (&'static str, Vec<(String, String)>);

/// A snapshot's blocks by their first lines, without the header and the places in the manual.
fn blocks(text: &str) -> BTreeMap<&str, Vec<&str>> {
    let lines =
        text.strip_prefix("---").and_then(|rest| rest.split_once("\n---")).map_or(text, |(_, body)| body).lines();
    let lines: Vec<&str> = lines.filter(|line| !line.trim().is_empty() && !line.starts_with("  source ")).collect();
    lines.chunk_by(|_, next| next.starts_with(' ')).map(|block| (block[0], block[1..].to_vec())).collect()
}

fn differences((folder, extracted): &Folder) -> Vec<String> {
    let builtin = waveproof_snapshots::folder(folder);
    let mut files: BTreeMap<&str, [&str; 2]> = builtin.iter().map(|&(name, text)| (name, [text, ""])).collect();
    extracted.iter().for_each(|(name, text)| files.entry(name).or_default()[1] = text);
    let mut found = Vec::new();
    for (name, texts) in files {
        let [old, new] = texts.map(blocks);
        let gone = old.keys().filter(|head| !new.contains_key(*head)).map(|head| (head, "is only built in"));
        let changed = new.iter().filter(|(head, block)| old.get(*head) != Some(block));
        let changed = changed.map(|(head, _)| (head, if old.contains_key(head) { "differs" } else { "is new" }));
        found.extend(gone.chain(changed).map(|(head, how)| format!("{folder}/{name}: `{head}` {how}")));
    }
    found
}

fn write(root: &Path, folders: &[Folder]) -> Result<()> {
    let (mut outputs, mut texts) = (Vec::new(), Vec::new());
    for (folder, extracted) in folders {
        outputs.extend(files::claim_in(&root.join(folder), extracted.iter().map(|(name, _)| name.clone()))?);
        texts.extend(extracted.iter().map(|(_, text)| format!("{HEADER}{}\n", text.trim_end())));
    }
    files::write_together(&Vec::from_iter(outputs.iter().zip(texts.iter().map(String::as_bytes))))
}

/// The folders, what to say of them, and the same for `--json`.
type Extracted = (Vec<Folder>, String, Value);

fn from_manual(bytes: &[u8]) -> Result<Extracted> {
    let (manual, sources) = (read(bytes)?, Sources::builtin()?);
    let (isa, arch, edition) = (extract(&manual, &sources)?, manual.arch.name(), &manual.edition);
    let (entries, opcodes) = (manual.instructions.len(), isa.opcodes().len());
    Ok((
        vec![(arch, tables::render(&isa)), (Library::FOLDER, sources.render_library()?)],
        format!("{arch} of {edition}: {entries} entries, {opcodes} opcodes"),
        json!({"arch": arch, "edition": edition, "entries": entries, "opcodes": opcodes}),
    ))
}

fn from_xml(bytes: &[u8], label: &str) -> Result<Extracted> {
    let xml::Description { table, skipped } = xml::read(bytes)?;
    skipped.iter().for_each(|note| eprintln!("warning: {label}: {note}"));
    let (entries, opcodes) = (table.entries().len(), table.entries().iter().filter(|entry| !entry.is_pseudo()).count());
    Ok((
        vec![(bifrost::NAME, bifrost::text::render(&table))],
        format!("{}: {entries} entries, {opcodes} with an encoding", bifrost::NAME),
        json!({"arch": bifrost::NAME, "edition": null, "entries": entries, "opcodes": opcodes}),
    ))
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let (label, bytes) = (files::label(args.file.as_deref()), files::read_bytes(args.file.as_deref())?);
    let extracted = if xml::is_xml(&bytes) { from_xml(&bytes, &label) } else { from_manual(&bytes) };
    let (folders, summary, mut document) = extracted.context(label)?;
    let mut found = Vec::new();
    let outcome = match &args.out {
        Some(root) => {
            write(root, &folders)?;
            format!("written to {}", root.display())
        }
        None => {
            found = folders.iter().flat_map(differences).collect();
            if found.is_empty() {
                "the same as the built-in snapshots".into()
            } else {
                format!("{} differences", found.len())
            }
        }
    };
    if json {
        document["differences"] = json!(found);
        files::print_json(&document)?;
    } else {
        let lines: String = found.iter().map(|line| format!("{line}\n")).collect();
        files::print(format!("{lines}{summary}, {outcome}\n"))?;
    }
    Ok(if found.is_empty() { Outcome::Success } else { Outcome::Differs })
}
