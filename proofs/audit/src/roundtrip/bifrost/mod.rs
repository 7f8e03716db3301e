//! The round trips of Bifrost's entries, for all selectors, modifiers and immediates at once.
//!
//! The table declares two reasons why an instruction need not come back as it was written. A *swap* exchanges two
//! sources first, so the swapped instruction must come back. An *alias* takes the word of another instruction, so that
//! word must decode; that it then encodes to itself is the other instruction's obligation.

use waveproof_bifrost::{Choose, Encoding, Entry, Fields, Table};
use waveproof_semantics::ir::Value;
use waveproof_semantics::isa::bits::{Bits, Concrete};
use waveproof_smt::Limits;

use super::claims::Claims;
use super::{Counterexample, Obligation, Property, Verdict};

/// Starting a query takes longer than deciding one entry, so this many are first tried together.
const BATCH: usize = 12;

/// Adds what a property says of an entry.
type State = fn(&mut Claims, &Table, &Entry);
/// Says what the concrete codec does with a counterexample.
type Explain = fn(&Table, &Entry, &Counterexample) -> String;

const ROUND_TRIPS: [(Property, State, Explain); 2] = [
    (Property::DecodeAfterEncode, decode_after_encode, explain_encoding),
    (Property::EncodeAfterDecode, encode_after_decode, explain_decoding),
];

/// Proves every entry that is no pseudo-instruction. The limits are for each query.
pub fn prove_bifrost(table: &Table, limits: Limits) -> Vec<Obligation> {
    let entries: Vec<&Entry> = table.entries().iter().filter(|entry| !entry.is_pseudo()).collect();
    let obligation = |property, entry: &Entry, verdict| Obligation { property, subject: entry.full_name(), verdict };
    let mut all: Vec<_> =
        entries.iter().map(|entry| obligation(Property::Inhabited, entry, inhabited(table, entry, limits))).collect();
    for (property, state, explain) in ROUND_TRIPS {
        let decide = |entries: &[&Entry]| {
            let mut claims = Claims::new();
            entries.iter().for_each(|entry| state(&mut claims, table, entry));
            claims.decide(limits)
        };
        for batch in entries.chunks(BATCH) {
            let together = decide(batch);
            all.extend(batch.iter().map(|&entry| {
                let verdict = match if together == Verdict::Proved { Verdict::Proved } else { decide(&[entry]) } {
                    Verdict::Refuted(found) => {
                        Verdict::Refuted(Counterexample { failure: explain(table, entry, &found), ..found })
                    }
                    other => other,
                };
                obligation(property, entry, verdict)
            }));
        }
    }
    all
}

fn map<W>(names: &Fields<String>, mut value: impl FnMut(&String) -> W) -> Fields<W> {
    let [sources, modifiers, immediates] =
        [&names.sources, &names.modifiers, &names.immediates].map(|names| names.iter().map(&mut value).collect());
    Fields { sources, modifiers, immediates }
}

fn value(counterexample: &Counterexample, name: &str) -> u32 {
    counterexample.values.iter().find(|(other, _)| other == name).map_or(0, |(_, value)| *value as u32)
}

/// Every encoding is some instruction's.
fn inhabited(table: &Table, entry: &Entry, limits: Limits) -> Verdict {
    for (index, _) in
        entry.encodings.iter().enumerate().filter(|(_, encoding)| table.specimen(entry, encoding).is_none())
    {
        let mut claims = Claims::new();
        let fields = map(&entry.field_names(), |name| claims.unknown(name));
        let encoded = entry.encode(&mut claims, &fields);
        [encoded.exists, encoded.chosen[index]].into_iter().for_each(|condition| claims.assume(condition));
        match claims.example(limits) {
            Ok(Some(_)) => {}
            Ok(None) => {
                let failure = format!("no instruction has encoding {index}");
                return Verdict::Refuted(Counterexample {
                    failure,
                    values: vec![("exact".into(), entry.encodings[index].exact.into())],
                });
            }
            Err(why) => return Verdict::Unknown(why),
        }
    }
    Verdict::Proved
}

/// For a word with an encoding's fixed bits: whether the decoder takes it as that encoding, whether as any, and the
/// instruction in the first case. No candidate that disagrees with those bits can match.
fn decode(
    claims: &mut Claims,
    table: &Table,
    (entry, own): (&Entry, &Encoding),
    word: Value,
) -> (Value, Value, Fields<Value>) {
    let (matches, fields) = entry.read(claims, own, word);
    let (mut first, mut any) = (claims.truth(false), claims.truth(false));
    let agrees = |(_, other): &(&Entry, &Encoding)| (other.exact ^ own.exact) & other.mask & own.mask == 0;
    for (other, encoding) in table.candidates(entry.unit).filter(agrees) {
        let this = if std::ptr::eq(encoding, own) {
            let free = claims.not(any);
            first = claims.both(free, matches);
            matches
        } else {
            other.read(claims, encoding, word).0
        };
        any = claims.either(any, this);
    }
    (first, any, fields)
}

fn claim_if(claims: &mut Claims, condition: Value, claim: Value) {
    let otherwise = claims.not(condition);
    let implied = claims.either(otherwise, claim);
    claims.claim(implied, "");
}

fn decode_after_encode(claims: &mut Claims, table: &Table, entry: &Entry) {
    let written = map(&entry.field_names(), |name| claims.unknown(name));
    let (encoded, swapped) = (entry.encode(claims, &written), entry.swapped(claims, &written));
    let is_alias = entry.is_alias(claims, &swapped);
    for (encoding, &chosen) in entry.encodings.iter().zip(&encoded.chosen) {
        let (first, any, decoded) = decode(claims, table, (entry, encoding), encoded.word);
        let comes_back = decoded.iter().zip(swapped.iter()).fold(first, |all, (got, wanted)| {
            let same = claims.same(got, wanted);
            claims.both(all, same)
        });
        let (used, excused) = (claims.both(encoded.exists, chosen), claims.both(is_alias, any));
        let fine = claims.either(comes_back, excused);
        claim_if(claims, used, fine);
    }
}

fn explain_encoding(table: &Table, entry: &Entry, found: &Counterexample) -> String {
    let written = map(&entry.field_names(), |name| value(found, name));
    let word = entry.encode(&mut Concrete, &written).word;
    let decoded =
        table.decode(entry.unit, word).map(|(other, fields)| format!("decodes as `{}`", other.print(&fields)));
    format!(
        "`{}` encodes to {word:#x}, which {},",
        entry.print(&written),
        decoded.as_deref().unwrap_or("does not decode")
    )
}

fn encode_after_decode(claims: &mut Claims, table: &Table, entry: &Entry) {
    let word = claims.unknown("word");
    for encoding in &entry.encodings {
        let (first, _, decoded) = decode(claims, table, (entry, encoding), word);
        let (encoded, heeded) =
            (entry.encode(claims, &decoded), claims.moved(word, 0, !entry.ignored_bits(encoding), 0));
        let same = claims.same(encoded.word, heeded);
        let comes_back = claims.both(encoded.exists, same);
        claim_if(claims, first, comes_back);
    }
}

fn explain_decoding(table: &Table, entry: &Entry, found: &Counterexample) -> String {
    let Some((other, fields)) = table.decode(entry.unit, value(found, "word")) else {
        return "a word does not decode".into();
    };
    let encoded = other.encode(&mut Concrete, &fields);
    let outcome = if encoded.exists { format!("encodes to {:#x}", encoded.word) } else { "has no encoding".into() };
    format!("a word decodes as `{}`, which {outcome},", other.print(&fields))
}

#[cfg(test)]
mod tests;
