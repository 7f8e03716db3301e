//! All entries, and the order in which the decoder tries their encodings.

use crate::{Encoding, Entry, Fields, Unit};
use waveproof_semantics::isa::bits::Concrete;

/// The instruction set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    entries: Vec<Entry>,
    /// Each encoding, as an entry's position and its own. The greatest mask comes first, as in Mesa's disassembler.
    order: Vec<(usize, usize)>,
}

impl Table {
    /// Sorts entries by unit and name. The error is the position of one that is wrong, and the cause.
    pub fn new(mut entries: Vec<Entry>) -> Result<Table, (usize, String)> {
        let mut seen = std::collections::BTreeSet::new();
        for (index, entry) in entries.iter().enumerate() {
            let checked =
                if seen.insert(entry.full_name()) { entry.check() } else { Err("it is defined twice".into()) };
            checked.map_err(|cause| (index, format!("{}: {cause}", entry.full_name())))?;
        }
        entries.sort_by(|a, b| (a.unit, &a.name).cmp(&(b.unit, &b.name)));
        let real = entries.iter().enumerate().filter(|(_, entry)| !entry.is_pseudo());
        let mut order: Vec<_> =
            real.flat_map(|(at, entry)| (0..entry.encodings.len()).map(move |one| (at, one))).collect();
        order.sort_by_key(|&(at, one)| std::cmp::Reverse(entries[at].encodings[one].mask));
        Ok(Table { entries, order })
    }

    /// Every entry, by unit and name.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The entry of a unit with this name.
    pub fn entry(&self, unit: Unit, name: &str) -> Option<&Entry> {
        let found = self.entries.binary_search_by(|entry| (entry.unit, entry.name.as_str()).cmp(&(unit, name)));
        found.ok().map(|at| &self.entries[at])
    }

    /// The encodings that decoding tries for a unit's words, in order.
    pub fn candidates(&self, unit: Unit) -> impl Iterator<Item = (&Entry, &Encoding)> {
        let all = self.order.iter().map(|&(at, one)| (&self.entries[at], &self.entries[at].encodings[one]));
        all.filter(move |(entry, _)| entry.unit == unit)
    }

    /// An instruction's word, unless it has none or that word is another instruction's without being a declared alias.
    pub fn encode(&self, entry: &Entry, fields: &Fields<u32>) -> Option<u32> {
        let word = Some(entry.encode(&mut Concrete, fields)).filter(|encoded| encoded.exists)?.word;
        let (swapped, (other, decoded)) = (entry.swapped(&mut Concrete, fields), self.decode(entry.unit, word)?);
        ((other.name == entry.name && decoded == swapped) || entry.is_alias(&mut Concrete, &swapped)).then_some(word)
    }

    /// Some word of an encoding with its instruction, each of which gives the other, if a short search finds one.
    pub fn specimen(&self, entry: &Entry, encoding: &Encoding) -> Option<(u32, Fields<u32>)> {
        let free = !(encoding.mask | entry.ignored_bits(encoding)) & ((1 << entry.unit.bits()) - 1);
        (1..=1u32 << 12).map(|step| step.wrapping_mul(0x9e37_79b9) >> 9 & free | encoding.exact).find_map(|word| {
            let (matches, fields) = entry.read(&mut Concrete, encoding, word);
            (matches && self.encode(entry, &fields) == Some(word)).then_some((word, fields))
        })
    }

    /// The instruction in a word.
    pub fn decode(&self, unit: Unit, word: u32) -> Option<(&Entry, Fields<u32>)> {
        self.candidates(unit).filter(|(_, encoding)| word & encoding.mask == encoding.exact).find_map(
            |(entry, encoding)| {
                let (matches, fields) = entry.read(&mut Concrete, encoding, word);
                matches.then_some((entry, fields))
            },
        )
    }
}
