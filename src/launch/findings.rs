//! The sanitizer's findings as JSON.

use serde_json::{Value, json};

use crate::emulator::{Finding, Site};

/// A finding as `run --sanitize --json` prints it.
pub fn finding_json(finding: &Finding) -> Value {
    let site = |Site { role, address, disassembly, workgroup, wave, lane, .. }: &Site| {
        json!({
            "role": role, "address": address, "instruction": disassembly,
            "workgroup": workgroup, "wave": wave, "lane": lane,
        })
    };
    let sites: Value = finding.sites.iter().map(site).collect();
    json!({"kind": finding.kind.name(), "message": finding.message, "sites": sites})
}
