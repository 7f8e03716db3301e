//! The report's comparisons, which are those of `waveproof diff`.

use anyhow::Result;
use serde_json::{Value, json};
use waveproof::Arch;

use crate::cli::diff::{self, Edition};

/// Each architecture with the one before it in its family. If there are only two, they are compared in any case.
pub(super) fn generations(archs: &[Arch]) -> Vec<(String, String)> {
    let neighbours = archs.windows(2).filter(|pair| archs.len() == 2 || pair[0].is_cdna() == pair[1].is_cdna());
    neighbours.map(|pair| (pair[0].to_string(), pair[1].to_string())).collect()
}

pub(super) struct Comparisons(Vec<(Edition, Edition)>);

impl Comparisons {
    pub(super) fn open(pairs: &[(String, String)]) -> Result<Comparisons> {
        let opened = pairs.iter().map(|(a, b)| diff::pairs(a, b)).collect::<Result<Vec<_>>>()?;
        Ok(Comparisons(opened.into_iter().flatten().collect()))
    }

    pub(super) fn gather(&self, wanted: &dyn Fn(&str) -> bool, seconds: u32) -> Result<Value> {
        let compare = |(a, b): &(Edition, Edition)| {
            let (found, mut findings) = (diff::findings(a, b, wanted, seconds)?.unwrap_or_default(), Vec::new());
            for (section, heading) in diff::SECTIONS {
                for (_, text, entry) in found.iter().filter(|(key, ..)| *key == section) {
                    let mut finding = entry.clone();
                    (finding["kind"], finding["heading"], finding["text"]) =
                        (json!(section), json!(heading), json!(text));
                    findings.push(finding);
                }
            }
            Ok(json!({"a": a.label, "b": b.label, "findings": findings}))
        };
        self.0.iter().map(compare).collect()
    }
}
