//! What a run reports about instructions, as JSON.

use serde_json::{Value, json};

use crate::emulator::{Finding, Site, SourceLine};

pub(super) fn source_json(source: &[SourceLine]) -> Value {
    source.iter().map(|it| json!({"file": it.file, "line": it.line, "column": it.column})).collect()
}

/// An instruction that a wave ran, as `run --json` prints it.
pub fn site_json(Site { role, address, disassembly, source, workgroup, wave, lane, .. }: &Site) -> Value {
    json!({
        "role": role, "address": address, "instruction": disassembly, "source": source_json(source),
        "workgroup": workgroup, "wave": wave, "lane": lane,
    })
}

/// A finding as `run --sanitize --json` prints it.
pub fn finding_json(finding: &Finding) -> Value {
    let sites: Value = finding.sites.iter().map(site_json).collect();
    json!({"kind": finding.kind.name(), "message": finding.message, "sites": sites})
}
