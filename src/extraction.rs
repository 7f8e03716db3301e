//! Turns one of AMD's manuals, or Bifrost's `ISA.xml`, into snapshots.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::Result;
use waveproof_bifrost::xml;
use waveproof_semantics::Library;
use waveproof_spec_extract::meanings::Sources;
use waveproof_spec_extract::{extract, read, tables};

use crate::Error;
use crate::files::{Files, write_together};

/// The header that insta gives the files in the repository, so that a folder can take their place.
const HEADER: &str = "---\nsource: spec-extract/tests/snapshots.rs\n---\n";

/// A folder's name, and the names and texts of its files.
type Folder = (&'static str, Vec<(String, String)>);

/// The snapshots that come from one file. It prints as a line that says what was read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Extraction {
    /// The architecture's name, or `bifrost`.
    pub arch: &'static str,
    /// The date of a manual.
    pub edition: Option<String>,
    /// How many instructions the file describes.
    pub entries: usize,
    /// How many opcodes have an encoding.
    pub opcodes: usize,
    /// What the reader passed over.
    pub warnings: Vec<String>,
    folders: Vec<Folder>,
}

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

impl Extraction {
    /// Reads a manual as PDF or Markdown, or Mesa's description of Bifrost.
    pub fn new(bytes: &[u8]) -> Result<Extraction, Error> {
        Ok(if xml::is_xml(bytes) { Extraction::of_xml(bytes) } else { Extraction::of_manual(bytes) }?)
    }

    fn of_manual(bytes: &[u8]) -> Result<Extraction> {
        let (manual, sources) = (read(bytes)?, Sources::builtin()?);
        let (isa, arch) = (extract(&manual, &sources)?, manual.arch.name());
        Ok(Extraction {
            arch,
            entries: manual.instructions.len(),
            edition: Some(manual.edition),
            opcodes: isa.opcodes().len(),
            warnings: Vec::new(),
            folders: vec![(arch, tables::render(&isa)), (Library::FOLDER, sources.render_library()?)],
        })
    }

    fn of_xml(bytes: &[u8]) -> Result<Extraction> {
        let xml::Description { table, skipped } = xml::read(bytes)?;
        Ok(Extraction {
            arch: waveproof_bifrost::NAME,
            edition: None,
            entries: table.entries().len(),
            opcodes: table.entries().iter().filter(|entry| !entry.is_pseudo()).count(),
            warnings: skipped.iter().map(ToString::to_string).collect(),
            folders: vec![(waveproof_bifrost::NAME, waveproof_bifrost::text::render(&table))],
        })
    }

    /// A line for each block that is not as in the built-in snapshots. Pages and sections do not count.
    pub fn differences(&self) -> Vec<String> {
        self.folders.iter().flat_map(differences).collect()
    }

    /// Writes the snapshots into a folder, which is made if need be.
    pub fn write(&self, files: &Files, root: &Path) -> Result<(), Error> {
        let (mut outputs, mut texts) = (Vec::new(), Vec::new());
        for (folder, extracted) in &self.folders {
            outputs.extend(files.claim_in(&root.join(folder), extracted.iter().map(|(name, _)| name.clone()))?);
            texts.extend(extracted.iter().map(|(_, text)| format!("{HEADER}{}\n", text.trim_end())));
        }
        write_together(&Vec::from_iter(outputs.iter().zip(texts.iter().map(String::as_bytes))))
    }
}

impl fmt::Display for Extraction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Extraction { arch, entries, opcodes, .. } = self;
        match &self.edition {
            Some(edition) => write!(f, "{arch} of {edition}: {entries} entries, {opcodes} opcodes"),
            None => write!(f, "{arch}: {entries} entries, {opcodes} with an encoding"),
        }
    }
}
