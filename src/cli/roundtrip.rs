//! `waveproof roundtrip`: proves the encoder and the decoder.

use std::fmt::Write;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use waveproof_proofs::roundtrip::{self, Obligation, Verdict};
use waveproof_smt::Limits;

use super::bifrost::{self, AnyArch};
use super::{Outcome, files};

#[derive(clap::Args)]
pub(super) struct Args {
    /// rdna3, rdna3.5, rdna4, cdna3, cdna4, an LLVM name such as gfx1100, or bifrost.
    #[arg(long, value_name = "A")]
    arch: AnyArch,
    /// The time limit of each query.
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let limits = Limits { time: Duration::from_secs(args.timeout.into()), ..Limits::default() };
    let (name, heading, all, masks) = match args.arch {
        AnyArch::Amd(arch) => {
            let (semantics, isa) = (waveproof_snapshots::semantics(arch), waveproof_snapshots::isa(arch));
            let heading = format!("{arch}: {} layouts, {} opcodes", isa.layouts().len(), isa.opcodes().len());
            let masks =
                isa.layouts().iter().map(|one| (format!("{} {}", one.format, one.variant), one.ignored_bits().into()));
            (arch.name(), heading, roundtrip::prove(semantics, limits), masks.collect())
        }
        AnyArch::Bifrost => {
            let table = waveproof_snapshots::bifrost();
            ("bifrost", bifrost::heading(table), roundtrip::prove_bifrost(table, limits), bifrost::ignored_bits(table))
        }
    };
    if json {
        files::print_json(&document(name, &all, ignored(masks)))?;
    } else {
        files::print(summary(&heading, &all, ignored(masks))?)?;
    }
    let any = |word| all.iter().any(|obligation| describe(&obligation.verdict).0 == word);
    Ok(if any("refuted") {
        Outcome::Differs
    } else if any("unknown") {
        Outcome::Unknown
    } else {
        Outcome::Success
    })
}

/// The verdict in a word, and what there is to add.
fn describe(verdict: &Verdict) -> (&'static str, Option<String>) {
    match verdict {
        Verdict::Proved => ("proved", None),
        Verdict::ProvedExcept(case) => ("proved", Some(format!("except that {case}"))),
        Verdict::Exempt(reason) => ("exempt", Some(reason.clone())),
        Verdict::Refuted(counterexample) => ("refuted", Some(counterexample.to_string())),
        Verdict::Unknown(why) => ("unknown", Some(why.clone())),
    }
}

/// Layouts or encodings, each with the ranges of bits that it ignores.
type Ignored = Vec<(String, Vec<String>)>;

fn ignored(masks: Vec<(String, Vec<u32>)>) -> Ignored {
    let ranges = |masks: Vec<u32>| {
        let bits: Vec<usize> = (0..32 * masks.len()).filter(|bit| masks[bit / 32] >> (bit % 32) & 1 != 0).collect();
        let range =
            |run: &[usize]| if let [low, .., high] = run { format!("{high}:{low}") } else { run[0].to_string() };
        bits.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>()
    };
    masks.into_iter().map(|(name, masks)| (name, ranges(masks))).filter(|(_, ranges)| !ranges.is_empty()).collect()
}

fn summary(heading: &str, all: &[Obligation], ignored: Ignored) -> Result<String> {
    let mut text = format!("{heading}\n\n");
    let mut sorted: Vec<&Obligation> = all.iter().collect();
    sorted.sort_by_key(|obligation| obligation.property);
    for group in sorted.chunk_by(|a, b| a.property == b.property) {
        let proved = group.iter().filter(|obligation| describe(&obligation.verdict).0 == "proved").count();
        writeln!(text, "proved {proved:>3} of {:>3}: {}", group.len(), group[0].property)?;
        for obligation in group {
            if let (word, Some(detail)) = describe(&obligation.verdict) {
                writeln!(text, "    {}: {word}, {detail}", obligation.subject)?;
            }
        }
    }
    text += if ignored.is_empty() { "\nignored bits: none\n" } else { "\nignored bits:\n" };
    ignored.iter().try_for_each(|(layout, ranges)| writeln!(text, "    {layout:<18} {}", ranges.join(" ")))?;
    Ok(text)
}

fn document(arch: &str, all: &[Obligation], ignored: Ignored) -> Value {
    let results = all.iter().map(|obligation| {
        let (verdict, detail) = describe(&obligation.verdict);
        json!({"property": obligation.property.name(), "subject": obligation.subject, "verdict": verdict, "detail": detail})
    });
    json!({"arch": arch, "results": Value::from_iter(results), "ignored_bits": Value::from_iter(ignored)})
}
