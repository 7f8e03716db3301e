//! AMD's manuals and an independent extraction of them, from the folder that `WAVEPROOF_DATA` names.

use std::collections::HashMap;
use std::sync::OnceLock;

use waveproof_semantics::Arch;
use waveproof_spec_extract::{Manual, read};

pub(crate) struct Data {
    pub(crate) rdna3: Manual,
    pub(crate) rdna35: Manual,
    pub(crate) rdna35_markdown: Manual,
    pub(crate) rdna4: Manual,
    pub(crate) cdna3: Manual,
    pub(crate) cdna4: Manual,
}

/// An opcode of the independent extraction.
pub(crate) struct Checked {
    pub(crate) opcode: u32,
    pub(crate) pseudocode: String,
}

/// The manuals, each read once.
pub(crate) fn data() -> &'static Data {
    static DATA: OnceLock<Data> = OnceLock::new();
    let manual =
        |name| read(&needs::bytes(&format!("manuals/{name}"))).unwrap_or_else(|error| panic!("{name}: {error}"));
    DATA.get_or_init(|| Data {
        rdna3: manual("rdna3.pdf"),
        rdna35: manual("rdna3.5.pdf"),
        rdna35_markdown: manual("rdna3.5.md"),
        rdna4: manual("rdna4.md"),
        cdna3: manual("cdna3.md"),
        cdna4: manual("cdna4.md"),
    })
}

impl Data {
    pub(crate) fn all(&self) -> [&Manual; 6] {
        [&self.rdna3, &self.rdna35, &self.rdna35_markdown, &self.rdna4, &self.cdna3, &self.cdna4]
    }

    /// The manual that an architecture's snapshot is made from.
    pub(crate) fn source_of(&self, arch: Arch) -> &Manual {
        self.all().into_iter().find(|manual| manual.arch == arch).unwrap()
    }

    /// The independent extraction, by [`key`].
    pub(crate) fn cross_check(&self, arch: Arch) -> HashMap<String, Checked> {
        let text = String::from_utf8(needs::bytes(&format!("cross-check/{arch}.jsonl"))).unwrap();
        let row = |line| {
            let row: serde_json::Value = serde_json::from_str(line).unwrap();
            let opcode = u32::try_from(row["opcode"].as_u64().unwrap()).unwrap();
            let pseudocode = row["pseudocode"].as_str().unwrap_or_default().to_owned();
            (key(row["format"].as_str().unwrap(), row["name"].as_str().unwrap()), Checked { opcode, pseudocode })
        };
        text.lines().map(row).collect()
    }
}

/// Names an instruction alike in every source: `VOP3 V_ADD_F32`.
pub(crate) fn key(format: &str, name: &str) -> String {
    let format = match format {
        "VOP3A" | "VOP3B" | "VOP3SD" => "VOP3",
        "VOPDX" | "VOPDY" => "VOPD",
        "VOP3PX2" => "VOP3P",
        other => other,
    };
    format!("{format} {name}")
}

/// Pseudocode without comments and white space.
pub(crate) fn bare(code: &str) -> String {
    code.lines().flat_map(|line| line.split("//").next().unwrap().split_whitespace()).collect()
}
