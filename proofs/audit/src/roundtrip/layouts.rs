//! The properties of each layout.

use waveproof_semantics::ir::Value;
use waveproof_semantics::isa::bits::{Bits, MAX_DWORDS, NumberSet};
use waveproof_semantics::isa::{Isa, Layout};
use waveproof_smt::Limits;

use super::claims::Claims;
use super::{Counterexample, Obligation, Property, Verdict};

type Words = [Value; MAX_DWORDS];

/// Proves the properties of every layout of an instruction set. The limits are for each query.
pub(crate) fn prove_layouts(isa: &Isa, limits: Limits) -> Vec<Obligation> {
    let of_layout = |layout: &Layout| {
        let verdicts = [
            (Property::Inhabited, inhabited(isa, layout, limits)),
            (Property::DecodeAfterEncode, decode_after_encode(layout).decide(limits)),
            (Property::EncodeAfterDecode, encode_after_decode(layout).decide(limits)),
            (Property::Independent, independent(isa, layout, limits)),
            (Property::Unique, unique(isa, layout).decide(limits)),
            (Property::Indexed, indexed(isa, layout).decide(limits)),
        ];
        verdicts.map(|(property, verdict)| Obligation { property, subject: name(layout), verdict })
    };
    isa.layouts().iter().flat_map(of_layout).collect()
}

fn name(layout: &Layout) -> String {
    format!("{} {}", layout.format, layout.variant)
}

/// Claims about any words that have the layout.
fn matching(layout: &Layout) -> (Claims, Words) {
    let mut claims = Claims::new();
    let words = std::array::from_fn(|index| claims.unknown(format!("dword{index}")));
    let matches = layout.matches(&mut claims, &words);
    claims.assume(matches);
    (claims, words)
}

/// The opcode numbers and the fields' values in some words.
fn unpack(claims: &mut Claims, layout: &Layout, words: &Words) -> (Vec<Value>, Vec<Value>) {
    let mut values = Vec::new();
    layout.unpack(claims, words, |_, value| values.push(value));
    (layout.opcodes.iter().map(|opcode| opcode.at.unpack(claims, words)).collect(), values)
}

/// Claims that words hold these opcode numbers and values.
fn claim_decodes(claims: &mut Claims, layout: &Layout, words: &Words, (numbers, values): (Vec<Value>, Vec<Value>)) {
    let (new_numbers, new_values) = unpack(claims, layout, words);
    let names = layout.opcodes.iter().map(|_| "the opcode").chain(layout.fields.iter().map(|(field, _)| field.name()));
    for (name, (old, new)) in names.zip(numbers.into_iter().zip(new_numbers).chain(values.into_iter().zip(new_values)))
    {
        let same = claims.equal(old, new);
        claims.claim(same, format!("{name} changes"));
    }
}

fn inhabited(isa: &Isa, layout: &Layout, limits: Limits) -> Verdict {
    let refuted = |failure: &str, words: &[u32]| {
        let values = words.iter().enumerate().map(|(index, &word)| (format!("dword{index}"), word.into())).collect();
        Verdict::Refuted(Counterexample { failure: failure.into(), values })
    };
    let words: [u32; MAX_DWORDS] = match matching(layout).0.example(limits) {
        Ok(Some(example)) => std::array::from_fn(|index| example[index]),
        Ok(None) => return refuted("no word matches, not even", &[]),
        Err(why) => return Verdict::Unknown(why),
    };
    let decoded = isa.decode_words(&words).filter(|instruction| isa.layout_of(instruction) == layout);
    let again = decoded.and_then(|instruction| isa.decode_words(&isa.encode_words(&instruction).ok()?));
    if decoded.is_some() && again == decoded {
        Verdict::Proved
    } else {
        refuted("the concrete codec disagrees", &words)
    }
}

/// This does not assume that the packed words match, which the encoder checks: a field that spilled into the pattern
/// would then pass for one whose value was refused.
fn decode_after_encode(layout: &Layout) -> Claims {
    let mut claims = Claims::new();
    let (mut numbers, mut values) = (Vec::new(), Vec::new());
    for opcode in &layout.opcodes {
        let number = claims.unknown("opcode");
        let known = claims.member(number, &opcode.numbers);
        claims.assume(known);
        numbers.push(number);
    }
    for (field, at) in &layout.fields {
        let value = claims.unknown(field);
        let fits = at.holds(&mut claims, value);
        claims.assume(fits);
        values.push(value);
    }
    let words = layout.pack(&mut claims, &numbers, |index| values[index]);
    let recognised = layout.pattern.matches(&mut claims, &words);
    claims.claim(recognised, "the format's fixed bits change");
    for &word in &words[layout.dwords.into()..] {
        let empty = claims.test(word, u32::MAX, 0);
        claims.claim(empty, "bits land past the end of the instruction");
    }
    claim_decodes(&mut claims, layout, &words, (numbers, values));
    claims
}

fn encode_after_decode(layout: &Layout) -> Claims {
    let (mut claims, words) = matching(layout);
    let (numbers, values) = unpack(&mut claims, layout, &words);
    for ((field, at), &value) in layout.fields.iter().zip(&values) {
        let fits = at.holds(&mut claims, value);
        claims.claim(fits, format!("the encoder refuses {field}"));
    }
    let packed = layout.pack(&mut claims, &numbers, |index| values[index]);
    let accepted = layout.matches(&mut claims, &packed);
    claims.claim(accepted, "the encoder refuses the instruction");
    for (index, ignored) in layout.ignored_bits().into_iter().enumerate().take(layout.dwords.into()) {
        let kept = claims.moved(words[index], 0, !ignored, 0);
        let same = claims.equal(kept, packed[index]);
        claims.claim(same, format!("dword{index} changes"));
    }
    claims
}

/// A scale load is an instruction of its own, and also the first half of a scaled matrix instruction.
fn independent(isa: &Isa, layout: &Layout, limits: Limits) -> Verdict {
    let attempt = |longer: &[&Layout]| {
        let (mut claims, words) = matching(layout);
        let ignored = layout.ignored_bits();
        let others = std::array::from_fn(|index| {
            let free = if index < layout.dwords.into() { ignored[index] } else { u32::MAX };
            let noise = claims.unknown(format!("other{index}"));
            let (kept, changed) = (claims.moved(words[index], 0, !free, 0), claims.moved(noise, 0, free, 0));
            claims.or(kept, changed)
        });
        for longer in longer {
            let absorbed = longer.matches(&mut claims, &others);
            let apart = claims.not(absorbed);
            claims.assume(apart);
        }
        let still = layout.matches(&mut claims, &others);
        claims.claim(still, "the layout no longer matches");
        let decoded = unpack(&mut claims, layout, &words);
        claim_decodes(&mut claims, layout, &others, decoded);
        claims.decide(limits)
    };
    let longer = Vec::from_iter(isa.layouts().iter().filter(|other| other.format.is_prefixed()));
    match attempt(&[]) {
        refuted @ Verdict::Refuted(_) if !longer.is_empty() => match attempt(&longer) {
            Verdict::Proved => {
                Verdict::ProvedExcept("a scale load becomes part of a matrix instruction that follows it".into())
            }
            _ => refuted,
        },
        verdict => verdict,
    }
}

fn unique(isa: &Isa, layout: &Layout) -> Claims {
    let (mut claims, words) = matching(layout);
    for other in isa.layouts().iter().filter(|&other| !std::ptr::eq(other, layout)) {
        let matches = other.matches(&mut claims, &words);
        let differs = claims.not(matches);
        claims.claim(differs, format!("{} matches too", name(other)));
    }
    claims
}

fn indexed(isa: &Isa, layout: &Layout) -> Claims {
    let (mut claims, words) = matching(layout);
    let (shift, mut leading) = (32 - Isa::INDEX_BITS, NumberSet::default());
    for top in 0..1 << Isa::INDEX_BITS {
        if isa.candidates(top << shift).any(|other| std::ptr::eq(other, layout)) {
            leading.insert(top);
        }
    }
    let top = claims.moved(words[0], shift as u8, u32::MAX, 0);
    let found = claims.member(top, &leading);
    claims.claim(found, "the decoder does not try the layout");
    claims
}
