//! The errata as documentation.

use waveproof_semantics::isa::Opcode;
use waveproof_semantics::{Arch, Doubt, Forbidden};

use super::Sources;
use super::rule::Kind;
use crate::tables::{self, TableError};

const INTRODUCTION: &str = "\
# Errata

Where waveproof departs from AMD's manuals, and why; the [forms that the chips forbid](#forbidden-forms); and the
[doubts](#doubts) that remain. A proof names the errata that it relied on. The recordings that some errata cite were made
on GPUs by the authors of AMD's simulator rocjitsu. This page is generated from `spec-extract/data/` and
`semantics/src/gaps.rs` by the snapshot tests.

## Meanings
";

const FORBIDDEN: &str = "
## Forbidden forms

These are illegal, undefined or hit by a bug, so their results are unspecified. A verdict that depends on one is unknown
and names the row. The emulator stops with a fault, and neither the optimizer nor the builder emits one. A scratch
access that meets a row goes to an unknown place, the same on both sides of a proof. What compilers really emit is no
forbidden form, even if a manual says so: [disagreements.md](disagreements.md) has those.

| Name | The form | Source |
|---|---|---|
";

const DOUBTS: &str = "
## Doubts

Where the sources disagree or are silent, the chip still does one thing. A proof must hold for every answer, and both
of its sides get the same one. A verdict that depends on the answer is unknown and names the doubt.

| Name | What is not known | In the emulator |
|---|---|---|
";

/// A place where we depart from the manuals' pseudocode or chapters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Erratum {
    /// The name that snapshots and proofs give.
    pub name: String,
    /// The patterns of the mnemonics that it is about.
    pub instructions: Vec<String>,
    /// The architectures that it is about.
    pub archs: Vec<Arch>,
    /// What the manual gets wrong.
    pub wrong: String,
    /// Why we believe so.
    pub evidence: String,
}

impl Sources {
    /// Every erratum, in the order of our files.
    pub fn errata(&self) -> Vec<Erratum> {
        let errata = self.rules.iter().filter(|rule| matches!(rule.kind, Kind::Erratum | Kind::General));
        errata
            .map(|rule| Erratum {
                name: rule.declaration.label.clone(),
                instructions: rule
                    .words(if rule.texts("only").is_empty() { "for" } else { "only" })
                    .map(str::to_owned)
                    .collect(),
                archs: rule.archs.clone(),
                wrong: rule.texts("wrong").join(" "),
                evidence: rule.texts("evidence").join(" "),
            })
            .collect()
    }

    /// The names of the errata on general rules whose patterns take in an opcode. No definition lists these, since
    /// `lift` applies them.
    pub fn general_errata(&self, arch: Arch, opcode: &Opcode) -> Vec<&str> {
        let general = self.rules.iter().filter(|rule| matches!(rule.kind, Kind::General));
        general.filter(|rule| rule.matches(arch, opcode).is_some()).map(|rule| &*rule.declaration.label).collect()
    }

    /// The text of `docs/errata.md`.
    pub fn errata_page(&self) -> Result<String, TableError> {
        let quoted = |items: &[String]| items.iter().map(|item| format!("`{item}`")).collect::<Vec<_>>().join(", ");
        let names = |archs: &[Arch]| archs.iter().map(|arch| arch.name()).collect::<Vec<_>>().join(", ");
        let mut page = String::from(INTRODUCTION);
        for Erratum { name, instructions, archs, wrong, evidence } in self.errata() {
            page += &format!(
                "\n### {name}\n\n{} on {}\n\n{wrong}\n\nEvidence: {evidence}\n",
                quoted(&instructions),
                names(&archs)
            );
        }
        let mut corrections: Vec<(tables::TableErratum, Vec<Arch>)> = Vec::new();
        for &arch in Arch::ALL {
            for erratum in tables::errata(arch)? {
                match corrections.iter_mut().find(|(known, _)| *known == erratum) {
                    Some((_, archs)) => archs.push(arch),
                    None => corrections.push((erratum, vec![arch])),
                }
            }
        }
        page += "\n## Tables\n\n| Manuals | Evidence | Changes |\n|---|---|---|\n";
        for (erratum, archs) in corrections.iter().filter(|(erratum, _)| !erratum.changes.is_empty()) {
            page += &format!("| {} | {} | {} |\n", names(archs), erratum.evidence, quoted(&erratum.changes));
        }
        page += FORBIDDEN;
        for &row in Forbidden::ALL {
            let mut archs = Arch::ALL.to_vec();
            archs.retain(|arch| row.feature().is_some_and(|feature| arch.has(feature)));
            let only = if archs.is_empty() { String::new() } else { format!(", on {}", names(&archs)) };
            page += &format!("| `{row}` | {}{only} | {} |\n", row.form(), row.source());
        }
        page += DOUBTS;
        for doubt in Doubt::ALL {
            page += &format!("| `{doubt}` | {} | {} |\n", doubt.question(), doubt.emulated());
        }
        Ok(page)
    }
}
