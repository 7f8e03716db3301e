//! `waveproof extract`: a manual, or Bifrost's ISA.xml, to snapshots, written out or compared with the built-in ones.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;
use waveproof::Outcome;
use waveproof::extraction::Extraction;
use waveproof::files::label;

use super::streams::{FILES, print_either};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("action").required(true))]
pub(super) struct Args {
    /// One of AMD's manuals, as PDF or Markdown, or Mesa's ISA.xml for Bifrost.
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Write the snapshots into this folder.
    #[arg(long, value_name = "DIR", group = "action")]
    out: Option<PathBuf>,
    /// Compare with the built-in snapshots. Pages and sections do not count.
    #[arg(long, group = "action")]
    check: bool,
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let extraction = Extraction::new(&FILES.read(&args.file)?).with_context(|| label(&args.file))?;
    extraction.warnings.iter().for_each(|note| eprintln!("warning: {}: {note}", label(&args.file)));
    let found = if args.check { extraction.differences() } else { Vec::new() };
    let outcome = match &args.out {
        Some(root) => extraction.write(&FILES, root).map(|()| format!("written to {}", root.display()))?,
        None if found.is_empty() => "the same as the built-in snapshots".into(),
        None => format!("{} differences", found.len()),
    };
    let Extraction { arch, edition, entries, opcodes, .. } = &extraction;
    let document =
        || json!({"arch": arch, "edition": edition, "entries": entries, "opcodes": opcodes, "differences": found});
    let lines: String = found.iter().map(|line| format!("{line}\n")).collect();
    print_either(json, document, format_args!("{lines}{extraction}, {outcome}\n"))?;
    Ok(if found.is_empty() { Outcome::Success } else { Outcome::Differs })
}
