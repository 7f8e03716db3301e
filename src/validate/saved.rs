//! Writes refutations as tests that need no prover.

use std::path::Path;

use anyhow::Result;
use waveproof_llvm::{Outline, Review};

use crate::files::{Files, write_together};
use crate::proofs::Verdict;

/// Writes `NAME.ll`, `NAME.json` and `NAME.bin` for each refuted function, and says in its verdict what became of it.
pub(super) fn save(files: &Files, folder: &Path, ir: &Outline<'_>, review: &mut Review) -> Result<()> {
    let mut stems = Vec::new();
    for finding in &mut review.findings {
        let Verdict::Refuted(refutation) = &mut finding.report.verdict else { continue };
        let Some(test) = &finding.test else {
            refutation.counterexample.caveats.push("no kernel can call it on this input, so no test is saved".into());
            continue;
        };
        let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' };
        let stem = String::from_iter(finding.name.chars().map(plain).take(180));
        // Names may differ only in what a file's name cannot hold. No stem has a `~`.
        let earlier = stems.iter().filter(|other| **other == stem).count();
        stems.push(stem.clone());
        let stem = if earlier == 0 { stem } else { format!("{stem}~{}", earlier + 1) };
        let names = ["ll", "json", "bin"].map(|extension| format!("{stem}.{extension}"));
        let module = format!("{}\n\n{}", ir.only(&[finding.name.trim_start_matches(".L")]).trim(), test.kernel);
        let (launch, outputs) = (test.launch(&names[2]), files.claim_in(folder, names.clone())?);
        write_together(&Vec::from_iter(outputs.iter().zip([module.as_bytes(), launch.as_bytes(), &test.expected])))?;
        refutation.counterexample.caveats.push(format!("saved as {}", folder.join(&names[0]).display()));
    }
    Ok(())
}
