//! All the round trips of one instruction set, as `waveproof roundtrip` prints them.

use std::fmt;
use std::time::Duration;

use serde_json::{Value, json};
use waveproof_bifrost::{Entry, Table};
use waveproof_semantics::Arch;
use waveproof_smt::Limits;

use super::{Obligation, Verdict, prove, prove_bifrost};

/// The verdicts on an encoder and its decoder. It prints as `waveproof roundtrip` prints it.
#[derive(Clone, Debug)]
pub struct RoundTrips {
    name: &'static str,
    heading: String,
    /// Each property of each layout or opcode.
    pub obligations: Vec<Obligation>,
    ignored: Ignored,
}

impl RoundTrips {
    /// Proves one of AMD's architectures. The time is for each query.
    pub fn of(arch: Arch, time: Duration) -> RoundTrips {
        let (semantics, isa) = (waveproof_snapshots::semantics(arch), waveproof_snapshots::isa(arch));
        let masks =
            isa.layouts().iter().map(|one| (format!("{} {}", one.format, one.variant), one.ignored_bits().into()));
        RoundTrips {
            name: arch.name(),
            heading: format!("{arch}: {} layouts, {} opcodes", isa.layouts().len(), isa.opcodes().len()),
            obligations: prove(semantics, Limits { time, ..Limits::default() }),
            ignored: ignored(masks.collect()),
        }
    }

    /// Proves Bifrost. The time is for each query.
    pub fn of_bifrost(time: Duration) -> RoundTrips {
        let table = waveproof_bifrost::table();
        RoundTrips {
            name: waveproof_bifrost::NAME,
            heading: heading(table),
            obligations: prove_bifrost(table, Limits { time, ..Limits::default() }),
            ignored: ignored(ignored_bits(table)),
        }
    }

    /// The command's JSON.
    pub fn json(&self) -> Value {
        let results = self.obligations.iter().map(|obligation| {
            let (verdict, detail) = describe(&obligation.verdict);
            json!({"property": obligation.property.name(), "subject": obligation.subject, "verdict": verdict, "detail": detail})
        });
        let ignored = Value::from_iter(self.ignored.clone());
        json!({"arch": self.name, "results": Value::from_iter(results), "ignored_bits": ignored})
    }
}

impl fmt::Display for RoundTrips {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", self.heading)?;
        let mut sorted = Vec::from_iter(&self.obligations);
        sorted.sort_by_key(|obligation| obligation.property);
        for group in sorted.chunk_by(|a, b| a.property == b.property) {
            let proved = group.iter().filter(|obligation| describe(&obligation.verdict).0 == "proved").count();
            writeln!(f, "proved {proved:>3} of {:>3}: {}", group.len(), group[0].property)?;
            for obligation in group {
                if let (word, Some(detail)) = describe(&obligation.verdict) {
                    writeln!(f, "    {}: {word}, {detail}", obligation.subject)?;
                }
            }
        }
        writeln!(f, "\nignored bits:{}", if self.ignored.is_empty() { " none" } else { "" })?;
        self.ignored.iter().try_for_each(|(layout, ranges)| writeln!(f, "    {layout:<18} {}", ranges.join(" ")))
    }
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

/// The first line of Bifrost's summary.
fn heading(table: &Table) -> String {
    let real = || table.entries().iter().filter(|entry| !entry.is_pseudo());
    let has_alias = |entry: &&Entry| {
        let derived = entry.derived.iter().chain(entry.encodings.iter().flat_map(|encoding| &encoding.derived));
        let conditions = derived.flat_map(|bits| bits.cases.iter().flatten());
        conditions.chain(entry.encodings.iter().flat_map(|encoding| &encoding.when)).any(|case| case.has_alias())
    };
    let (all, swapping) = (table.entries().len(), real().filter(|entry| !entry.swaps.is_empty()).count());
    format!(
        "bifrost: {all} entries, {} of them pseudo-instructions; {swapping} come back up to their swaps, and {} up to their aliases",
        all - real().count(),
        real().filter(has_alias).count()
    )
}

/// Each encoding's name, and the bits that it ignores.
fn ignored_bits(table: &Table) -> Vec<(String, Vec<u32>)> {
    let real = table.entries().iter().filter(|entry| !entry.is_pseudo());
    let each = real.flat_map(|entry| entry.encodings.iter().map(move |encoding| (entry, encoding)));
    each.map(|(entry, one)| (format!("{} {:#x}", entry.full_name(), one.exact), vec![entry.ignored_bits(one)]))
        .collect()
}
