//! Two texts in, a verdict out.

mod graphics;
mod scale;
mod stores;

use std::time::Duration;

use waveproof_prover::{Preset, Program, Prover, Report, Side, Terms};
use waveproof_semantics::{Arch, Target};

fn vulkan() -> Terms {
    let mut terms = Terms::default();
    terms.preset = Some(Preset::Vulkan);
    terms
}

/// Compares two texts with ` ; ` between their lines.
fn compare_with(mut prover: Prover, arch: Arch, terms: &Terms, texts: [&str; 2]) -> Report {
    // Long enough that a busy machine does not change a verdict.
    (prover.timeout, prover.explain) = (Duration::from_secs(300), false);
    let (target, semantics) = (Target::from(arch), waveproof_snapshots::semantics(arch));
    let [before, after] = texts.map(|text| Program::parse(target, "test", &text.replace(" ; ", "\n")).unwrap());
    terms.compare(&prover, target, [&Side::new(semantics, &before), &Side::new(semantics, &after)]).unwrap()
}

/// Checks how the verdict on RDNA3 starts, and gives all of it.
#[track_caller]
fn expect(start: &str, terms: &Terms, before: &str, after: &str) -> String {
    let text = compare_with(Prover::default(), Arch::Rdna3, terms, [before, after]).to_string();
    assert!(text.starts_with(start), "{before}\n=>\n{after}\nexpected {start}\ngot {text}");
    text
}
