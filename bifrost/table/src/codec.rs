//! Encoding and decoding an entry's words, written once for concrete and symbolic bits.
//!
//! ```text
//! fields ── swaps ──► fields ── first encoding that applies, first case of each derived run ──► word
//!                     fields ◄── the values of the unstored modifiers that give the word's derived bits ──
//! ```

use crate::{Encoding, Entry, Swap};
use waveproof_semantics::isa::bits::{Bits, Concrete};

/// What Bifrost needs of its bits besides what AMD's formats do.
pub trait Choose: Bits {
    /// `a` if the condition holds, and otherwise `b`.
    fn select(&mut self, condition: Self::Bool, a: Self::Word, b: Self::Word) -> Self::Word;
    /// `a < b`
    fn less(&mut self, a: Self::Word, b: Self::Word) -> Self::Bool;

    /// `a == b`
    fn same(&mut self, a: Self::Word, b: Self::Word) -> Self::Bool {
        let difference = self.xor(a, b);
        self.test(difference, !0, 0)
    }

    /// Whether the word is one of the numbers.
    fn among(&mut self, word: Self::Word, numbers: impl IntoIterator<Item = u32>) -> Self::Bool {
        numbers.into_iter().fold(self.truth(false), |any, number| {
            let this = self.test(word, !0, number);
            self.either(any, this)
        })
    }
}

impl Choose for Concrete {
    fn select(&mut self, condition: bool, a: u32, b: u32) -> u32 {
        if condition { a } else { b }
    }

    fn less(&mut self, a: u32, b: u32) -> bool {
        a < b
    }
}

/// An instruction of some entry: a number for each source, modifier and immediate, which is 0 for a pseudo one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fields<W> {
    /// The selectors.
    pub sources: Vec<W>,
    /// The numbers of the modifiers' values.
    pub modifiers: Vec<W>,
    /// The immediates.
    pub immediates: Vec<W>,
}

impl<W: Copy> Fields<W> {
    /// The sources, then the modifiers, then the immediates.
    pub fn iter(&self) -> impl Iterator<Item = W> {
        self.sources.iter().chain(&self.modifiers).chain(&self.immediates).copied()
    }

    pub(super) fn has<B: Choose<Word = W>>(&self, b: &mut B, entry: &Entry, modifier: &str, choice: &str) -> B::Bool {
        match entry.modifier(modifier).and_then(|at| Some((at, entry.modifiers[at].number(choice)?))) {
            Some((at, number)) => b.test(self.modifiers[at], !0, number),
            None => b.truth(false),
        }
    }
}

/// The outcome of encoding.
pub struct Encoded<B: Bits> {
    /// Whether the instruction has a word.
    pub exists: B::Bool,
    /// The word, if so.
    pub word: B::Word,
    /// For each encoding, whether it is the first that applies.
    pub chosen: Vec<B::Bool>,
}

fn ones(size: u8) -> u32 {
    (1 << size) - 1
}

fn put<B: Bits>(b: &mut B, word: B::Word, value: B::Word, start: u8, size: u8) -> B::Word {
    let moved = b.moved(value, 0, ones(size), start);
    b.or(word, moved)
}

impl Entry {
    /// The names of the fields, in the order of [`Fields::iter`].
    pub fn field_names(&self) -> Fields<String> {
        Fields {
            sources: (0..self.sources.len()).map(|index| format!("src{index}")).collect(),
            modifiers: self.modifiers.iter().map(|modifier| modifier.name.clone()).collect(),
            immediates: self.immediates.iter().map(|immediate| immediate.name.clone()).collect(),
        }
    }

    /// Whether each field by itself has a value that it may have.
    fn allows<B: Choose>(&self, b: &mut B, fields: &Fields<B::Word>) -> B::Bool {
        let mut each = Vec::new();
        for (source, &value) in self.sources.iter().zip(&fields.sources) {
            let allowed = if source.pseudo { 1 } else { source.allowed };
            each.push(b.among(value, (0..8).filter(|selector| allowed >> selector & 1 != 0)));
        }
        each.extend(self.modifiers.iter().zip(&fields.modifiers).map(|(one, &value)| b.among(value, one.numbers())));
        for (immediate, &value) in self.immediates.iter().zip(&fields.immediates) {
            each.push(b.test(value, if immediate.pseudo { !0 } else { !ones(immediate.size) }, 0));
        }
        each.into_iter().fold(b.truth(true), |all, one| b.both(all, one))
    }

    /// The instruction after the swaps that it calls for. This is what a word holds.
    pub fn swapped<B: Choose>(&self, b: &mut B, fields: &Fields<B::Word>) -> Fields<B::Word> {
        self.swaps.iter().fold(fields.clone(), |fields, swap| self.swap(b, swap, fields))
    }

    fn swap<B: Choose>(&self, b: &mut B, swap: &Swap, mut fields: Fields<B::Word>) -> Fields<B::Word> {
        let made = swap.when.holds(b, self, &fields, true);
        let mut exchange = |values: &mut [B::Word], [left, right]: [usize; 2]| {
            (values[left], values[right]) =
                (b.select(made, values[right], values[left]), b.select(made, values[left], values[right]));
        };
        exchange(&mut fields.sources, swap.sources);
        for (left, right) in self.swapped_modifiers(swap) {
            exchange(&mut fields.modifiers, [left, right.unwrap_or(left)]);
        }
        for (rewrite, at) in swap.rewrites.iter().filter_map(|one| Some((one, self.modifier(&one.modifier)?))) {
            let new = rewrite.map.iter().rev().fold(fields.modifiers[at], |otherwise, (from, to)| {
                let (was, to) = (fields.has(b, self, &rewrite.modifier, from), self.modifiers[at].number(to));
                let to = b.word(to.unwrap_or(0));
                b.select(was, to, otherwise)
            });
            fields.modifiers[at] = b.select(made, new, fields.modifiers[at]);
        }
        fields
    }

    /// Whether each run of derived bits has a case that applies, and the numbers of the first that do.
    fn derive<B: Choose>(
        &self,
        b: &mut B,
        encoding: &Encoding,
        fields: &Fields<B::Word>,
        aliases: bool,
    ) -> (B::Bool, Vec<B::Word>) {
        let (mut all, mut numbers) = (b.truth(true), Vec::new());
        for bits in self.derived.iter().chain(&encoding.derived) {
            let (mut any, mut number) = (b.truth(false), b.word(0));
            for (index, case) in bits.cases.iter().enumerate().rev().filter_map(|(at, case)| Some((at, case.as_ref()?)))
            {
                let (holds, index) = (case.holds(b, self, fields, aliases), b.word(index as u32));
                (any, number) = (b.either(any, holds), b.select(holds, index, number));
            }
            all = b.both(all, any);
            numbers.push(number);
        }
        (all, numbers)
    }

    fn applies<B: Choose>(&self, b: &mut B, encoding: &Encoding, fields: &Fields<B::Word>, aliases: bool) -> B::Bool {
        match &encoding.when {
            Some(condition) => condition.holds(b, self, fields, aliases),
            None => b.truth(true),
        }
    }

    /// Encodes an instruction whose swaps have been made. Without `aliases`, the cases that are aliases do not apply.
    fn pack<B: Choose>(&self, b: &mut B, fields: &Fields<B::Word>, aliases: bool) -> Encoded<B> {
        let mut encoded = Encoded { exists: b.truth(false), word: b.word(0), chosen: Vec::new() };
        let mut open = if self.is_pseudo() { b.truth(false) } else { self.allows(b, fields) };
        for encoding in self.encodings.iter().filter(|_| !self.is_pseudo()) {
            let (derivable, numbers) = self.derive(b, encoding, fields, aliases);
            let mut word = b.word(encoding.exact);
            for (start, size, value) in self.stored(encoding, fields) {
                word = put(b, word, value, start, size);
            }
            for (bits, number) in self.derived.iter().chain(&encoding.derived).zip(numbers) {
                word = put(b, word, number, bits.start, bits.size);
            }
            let applies = self.applies(b, encoding, fields, aliases);
            let (chosen, passed) = (b.both(open, applies), b.not(applies));
            let exists = b.both(chosen, derivable);
            (encoded.exists, encoded.word) = (b.either(encoded.exists, exists), b.select(chosen, word, encoded.word));
            encoded.chosen.push(chosen);
            open = b.both(open, passed);
        }
        encoded
    }

    /// Encodes an instruction.
    pub fn encode<B: Choose>(&self, b: &mut B, fields: &Fields<B::Word>) -> Encoded<B> {
        let swapped = self.swapped(b, fields);
        self.pack(b, &swapped, true)
    }

    /// Whether an instruction that has a word, and whose swaps have been made, has that word only through an alias.
    pub fn is_alias<B: Choose>(&self, b: &mut B, swapped: &Fields<B::Word>) -> B::Bool {
        let (with, without) = (self.pack(b, swapped, true), self.pack(b, swapped, false));
        let same = b.same(with.word, without.word);
        let own = b.both(without.exists, same);
        b.not(own)
    }

    /// The lowest bit, the width and the value of each field that an encoding stores as it is.
    fn stored<W: Copy>(&self, encoding: &Encoding, fields: &Fields<W>) -> Vec<(u8, u8, W)> {
        let places = self.places(encoding);
        places
            .iter()
            .zip(fields.iter())
            .filter_map(|(place, value)| place.map(|(start, size)| (start, size, value)))
            .collect()
    }

    fn places(&self, encoding: &Encoding) -> Fields<Option<(u8, u8)>> {
        Fields {
            sources: self.sources.iter().map(|one| (!one.pseudo).then_some((one.start, 3))).collect(),
            modifiers: self.modifiers.iter().map(|one| Some((self.start_of(encoding, one)?, one.size))).collect(),
            immediates: self
                .immediates
                .iter()
                .map(|one| Some((one.start.filter(|_| !one.pseudo)?, one.size)))
                .collect(),
        }
    }

    /// Whether a word has one of this entry's encodings, and the instruction if so. Where several instructions give the
    /// word, it is the first in the order of their modifiers' values.
    pub fn read<B: Choose>(&self, b: &mut B, encoding: &Encoding, word: B::Word) -> (B::Bool, Fields<B::Word>) {
        let places = self.places(encoding);
        let mut take = |places: &[Option<(u8, u8)>]| -> Vec<B::Word> {
            places
                .iter()
                .map(|place| place.unwrap_or((0, 0)))
                .map(|(start, size)| b.moved(word, start, ones(size), 0))
                .collect()
        };
        let (sources, modifiers, immediates) =
            (take(&places.sources), take(&places.modifiers), take(&places.immediates));
        let mut fields = Fields { sources, modifiers, immediates };
        let marked = b.test(word, encoding.mask | !ones(self.unit.bits()), encoding.exact);
        if b.is_false(marked) {
            return (marked, fields);
        }
        let unstored = self.modifiers.iter().enumerate().filter(|(at, _)| places.modifiers[*at].is_none());
        let unstored: Vec<(usize, Vec<u32>)> = unstored.map(|(at, modifier)| (at, modifier.numbers())).collect();
        let (mut found, mut guess) = (b.truth(false), fields.clone());
        for mut combination in (0..unstored.iter().map(|(_, numbers)| numbers.len()).product()).rev() {
            for (at, numbers) in unstored.iter().rev() {
                guess.modifiers[*at] = b.word(numbers[combination % numbers.len()]);
                combination /= numbers.len();
            }
            let applies = self.applies(b, encoding, &guess, false);
            if b.is_false(applies) {
                continue;
            }
            let (derivable, numbers) = self.derive(b, encoding, &guess, false);
            let mut fits = b.both(applies, derivable);
            for (bits, number) in self.derived.iter().chain(&encoding.derived).zip(numbers) {
                let held = b.moved(word, bits.start, ones(bits.size), 0);
                let same = b.same(held, number);
                fits = b.both(fits, same);
            }
            for &(at, _) in &unstored {
                fields.modifiers[at] = b.select(fits, guess.modifiers[at], fields.modifiers[at]);
            }
            found = b.either(found, fits);
        }
        let (allowed, matched) = (self.allows(b, &fields), b.both(marked, found));
        (b.both(matched, allowed), fields)
    }

    /// An instruction as text: its name, each field that does not have its default, and no pseudo one.
    pub fn print(&self, fields: &Fields<u32>) -> String {
        let sources = self.sources.iter().zip(&fields.sources).enumerate().filter(|(_, (source, _))| !source.pseudo);
        let mut words: Vec<String> = sources.map(|(index, (_, selector))| format!("src{index}={selector}")).collect();
        for (modifier, &number) in self.modifiers.iter().zip(&fields.modifiers).filter(|(modifier, _)| !modifier.pseudo)
        {
            let choice = modifier.choice(number).unwrap_or("reserved");
            words.extend((modifier.default.as_deref() != Some(choice)).then(|| format!("{}={choice}", modifier.name)));
        }
        let immediates = self.immediates.iter().zip(&fields.immediates).filter(|(immediate, _)| !immediate.pseudo);
        words.extend(immediates.map(|(immediate, value)| format!("{}={value}", immediate.name)));
        words.insert(0, self.full_name());
        words.join(" ")
    }
}
