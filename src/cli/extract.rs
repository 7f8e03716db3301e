//! `waveproof extract`: a manual to snapshots, written out or compared with the built-in ones.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;
use waveproof_semantics::Library;
use waveproof_spec_extract::meanings::Sources;
use waveproof_spec_extract::{extract, read, tables};

use super::{Outcome, files};

/// The header that insta gives the files in the repository, so that a folder can take their place.
const HEADER: &str = "---\nsource: spec-extract/tests/snapshots.rs\n---\n";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("action").required(true))]
pub(super) struct Args {
    /// One of AMD's manuals, as PDF or Markdown [default: standard input].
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

fn write(root: &Path, (folder, extracted): &Folder) -> Result<()> {
    let folder = root.join(folder);
    std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let file = |(name, text): &(String, String)| {
        files::write_whole(&folder.join(name), format!("{HEADER}{}\n", text.trim_end()).as_bytes())
    };
    extracted.iter().try_for_each(file)
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let label = files::label(args.file.as_deref());
    let manual = read(&files::read_bytes(args.file.as_deref())?).with_context(|| label.clone())?;
    let sources = Sources::builtin()?;
    let isa = extract(&manual, &sources).with_context(|| label.clone())?;
    let folders = [(manual.arch.name(), tables::render(&isa)), (Library::FOLDER, sources.render_library()?)];
    let (entries, opcodes) = (manual.instructions.len(), isa.opcodes().len());
    let mut found = Vec::new();
    let outcome = match &args.out {
        Some(root) => {
            folders.iter().try_for_each(|folder| write(root, folder))?;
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
        let (arch, edition) = (manual.arch.name(), &manual.edition);
        files::print_json(
            &json!({"arch": arch, "edition": edition, "entries": entries, "opcodes": opcodes, "differences": found}),
        )?;
    } else {
        let lines: String = found.iter().map(|line| format!("{line}\n")).collect();
        files::print(format!(
            "{lines}{} of {}: {entries} entries, {opcodes} opcodes, {outcome}\n",
            manual.arch, manual.edition
        ))?;
    }
    Ok(if found.is_empty() { Outcome::Success } else { Outcome::Differs })
}
