//! `waveproof roundtrip`: proves the encoder and the decoder.

use std::fmt::Write;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use waveproof::Arch;
use waveproof_proofs::roundtrip::{self, Obligation, Verdict};
use waveproof_semantics::isa::{Isa, Layout};
use waveproof_smt::Limits;

use super::{Outcome, files};

#[derive(clap::Args)]
pub(super) struct Args {
    /// rdna3, rdna3.5, rdna4, cdna3, cdna4, or an LLVM name such as gfx1100.
    #[arg(long, value_name = "A")]
    arch: Arch,
    /// The time limit of each query.
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let semantics = waveproof_snapshots::semantics(args.arch);
    let all =
        roundtrip::prove(semantics, Limits { time: Duration::from_secs(args.timeout.into()), ..Limits::default() });
    if json {
        files::print_json(&document(semantics.isa(), &all))?;
    } else {
        files::print(summary(semantics.isa(), &all)?)?;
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

/// Each layout that ignores bits, with their ranges.
fn ignored(isa: &Isa) -> impl Iterator<Item = (String, Vec<String>)> {
    let ranges = |layout: &Layout| {
        let masks = layout.ignored_bits();
        let bits: Vec<usize> = (0..32 * masks.len()).filter(|bit| masks[bit / 32] >> (bit % 32) & 1 != 0).collect();
        let range =
            |run: &[usize]| if let [low, .., high] = run { format!("{high}:{low}") } else { run[0].to_string() };
        bits.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>()
    };
    let all = isa.layouts().iter().map(move |layout| (format!("{} {}", layout.format, layout.variant), ranges(layout)));
    all.filter(|(_, ranges)| !ranges.is_empty())
}

fn summary(isa: &Isa, all: &[Obligation]) -> Result<String> {
    let mut text = format!("{}: {} layouts, {} opcodes\n\n", isa.arch(), isa.layouts().len(), isa.opcodes().len());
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
    text += "\nignored bits:\n";
    ignored(isa).try_for_each(|(layout, ranges)| writeln!(text, "    {layout:<18} {}", ranges.join(" ")))?;
    Ok(text)
}

fn document(isa: &Isa, all: &[Obligation]) -> Value {
    let results = all.iter().map(|obligation| {
        let (verdict, detail) = describe(&obligation.verdict);
        json!({"property": obligation.property.name(), "subject": obligation.subject, "verdict": verdict, "detail": detail})
    });
    json!({"arch": isa.arch().name(), "results": Value::from_iter(results), "ignored_bits": Value::from_iter(ignored(isa))})
}
