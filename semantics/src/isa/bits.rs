//! Packing, unpacking and recognising instruction words, written once for concrete and symbolic bits.
//!
//! Nothing here knows about AMD. The codec runs this code on [`Concrete`], and the round-trip proofs run the same
//! code on a solver's terms.

/// Operations on 32-bit words and on truth values.
pub trait Bits {
    /// A 32-bit word.
    type Word: Copy;
    /// A truth value.
    type Bool: Copy;

    /// A known word.
    fn word(&mut self, value: u32) -> Self::Word;
    /// A known truth value.
    fn truth(&mut self, value: bool) -> Self::Bool;
    /// `word.rotate_left(amount) & mask`, for an amount below 32.
    fn rotated(&mut self, word: Self::Word, amount: u8, mask: u32) -> Self::Word;
    /// Bitwise or.
    fn or(&mut self, a: Self::Word, b: Self::Word) -> Self::Word;
    /// Bitwise exclusive or.
    fn xor(&mut self, a: Self::Word, b: Self::Word) -> Self::Word;
    /// `word & mask == value`.
    fn test(&mut self, word: Self::Word, mask: u32, value: u32) -> Self::Bool;
    /// Whether the word is in the set.
    fn member(&mut self, word: Self::Word, set: &NumberSet) -> Self::Bool;
    /// Conjunction.
    fn both(&mut self, a: Self::Bool, b: Self::Bool) -> Self::Bool;
    /// Disjunction.
    fn either(&mut self, a: Self::Bool, b: Self::Bool) -> Self::Bool;
    /// Negation.
    fn not(&mut self, a: Self::Bool) -> Self::Bool;
    /// Whether the value is known to be false, so that what it would be conjoined with need not be worked out.
    fn is_false(&self, a: Self::Bool) -> bool;

    /// Exclusive or with a constant.
    #[inline]
    fn flip(&mut self, word: Self::Word, mask: u32) -> Self::Word {
        let mask = self.word(mask);
        self.xor(word, mask)
    }

    /// `(word >> from & mask) << to`, for shifts below 32.
    #[inline]
    fn moved(&mut self, word: Self::Word, from: u8, mask: u32, to: u8) -> Self::Word {
        self.rotated(word, to.wrapping_sub(from) % 32, (mask & u32::MAX >> from) << to)
    }
}

/// Ordinary integers.
#[derive(Clone, Copy, Debug)]
pub struct Concrete;

impl Bits for Concrete {
    type Word = u32;
    type Bool = bool;

    #[inline]
    fn word(&mut self, value: u32) -> u32 {
        value
    }
    #[inline]
    fn truth(&mut self, value: bool) -> bool {
        value
    }
    #[inline]
    fn rotated(&mut self, word: u32, amount: u8, mask: u32) -> u32 {
        word.rotate_left(amount.into()) & mask
    }
    #[inline]
    fn or(&mut self, a: u32, b: u32) -> u32 {
        a | b
    }
    #[inline]
    fn xor(&mut self, a: u32, b: u32) -> u32 {
        a ^ b
    }
    #[inline]
    fn test(&mut self, word: u32, mask: u32, value: u32) -> bool {
        word & mask == value
    }
    #[inline]
    fn member(&mut self, word: u32, set: &NumberSet) -> bool {
        set.contains(word)
    }
    #[inline]
    fn both(&mut self, a: bool, b: bool) -> bool {
        a & b
    }
    #[inline]
    fn either(&mut self, a: bool, b: bool) -> bool {
        a | b
    }
    #[inline]
    fn not(&mut self, a: bool) -> bool {
        !a
    }
    #[inline]
    fn is_false(&self, a: bool) -> bool {
        !a
    }
}

/// The longest instruction, in dwords.
pub const MAX_DWORDS: usize = 4;

/// An instruction's dwords, and whatever follows it.
pub type Words<B> = [<B as Bits>::Word; MAX_DWORDS];

/// A set of opcode numbers, which are below 1024.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NumberSet([u64; 16]);

impl NumberSet {
    /// One more than the largest possible member.
    pub const LIMIT: u32 = 1024;

    /// Adds a number, which must be below [`NumberSet::LIMIT`].
    pub fn insert(&mut self, number: u32) {
        self.0[number as usize / 64] |= 1 << (number % 64);
    }

    /// Whether the number is a member.
    #[inline]
    pub fn contains(&self, number: u32) -> bool {
        self.0.get(number as usize / 64).is_some_and(|word| word >> (number % 64) & 1 != 0)
    }

    /// The members, in order.
    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        (0..Self::LIMIT).filter(|&number| self.contains(number))
    }
}

/// A run of bits within one dword that holds part of a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Piece {
    /// Which dword.
    pub dword: u8,
    /// The lowest bit in the dword.
    pub from: u8,
    /// The lowest bit in the value.
    pub to: u8,
    /// As many ones as the run has bits.
    pub mask: u32,
}

impl Piece {
    /// Bits `high` down to `low` of the instruction, as bits `to` and up of the value. `None` if they are not in one
    /// dword or do not fit one.
    pub fn new(high: u32, low: u32, to: u32) -> Option<Piece> {
        let fits = low <= high && high / 32 == low / 32 && high < 32 * MAX_DWORDS as u32 && to < 32 - (high - low);
        fits.then(|| Piece {
            dword: (low / 32) as u8,
            from: (low % 32) as u8,
            to: to as u8,
            mask: u32::MAX >> (31 - (high - low)),
        })
    }

    /// Its highest and lowest bit in the instruction.
    pub fn range(self) -> (u32, u32) {
        let low = u32::from(self.dword) * 32 + u32::from(self.from);
        (low + self.mask.count_ones() - 1, low)
    }
}

/// Where a value lies in an instruction.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// Its runs of bits.
    pub pieces: Vec<Piece>,
    /// Bits of the value that are stored inverted or, if no piece holds them, are always 1.
    pub flipped: u32,
}

impl Placement {
    /// Reads the value.
    #[inline]
    pub fn unpack<B: Bits>(&self, bits: &mut B, words: &Words<B>) -> B::Word {
        let mut value = bits.word(0);
        for piece in &self.pieces {
            let part = bits.moved(words[usize::from(piece.dword) % MAX_DWORDS], piece.from, piece.mask, piece.to);
            value = bits.or(value, part);
        }
        bits.flip(value, self.flipped)
    }

    /// Writes the value into bits that are still 0.
    #[inline]
    pub fn pack<B: Bits>(&self, bits: &mut B, value: B::Word, words: &mut Words<B>) {
        let value = bits.flip(value, self.flipped);
        for piece in &self.pieces {
            let part = bits.moved(value, piece.to, piece.mask, piece.from);
            let word = &mut words[usize::from(piece.dword) % MAX_DWORDS];
            *word = bits.or(*word, part);
        }
    }

    /// The bits of the value that the instruction stores.
    #[inline]
    pub fn mask(&self) -> u32 {
        self.pieces.iter().fold(0, |mask, piece| mask | piece.mask << piece.to)
    }

    /// The bits that say that the value is this one, if it can be stored.
    pub(crate) fn pattern_for(&self, value: u32) -> Option<Pattern> {
        let mut pattern = Pattern::default();
        self.pieces.iter().for_each(|&piece| pattern.fix(piece, (value ^ self.flipped) >> piece.to));
        self.holds(&mut Concrete, value).then_some(pattern)
    }

    /// Whether the value can be stored.
    #[inline]
    pub fn holds<B: Bits>(&self, bits: &mut B, value: B::Word) -> B::Bool {
        let outside = !self.mask();
        bits.test(value, outside, self.flipped & outside)
    }
}

/// Bits with fixed values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pattern {
    /// Which bits are fixed.
    pub mask: [u32; MAX_DWORDS],
    /// Their values.
    pub value: [u32; MAX_DWORDS],
    /// A single bit that is always the opposite of the bit above it, as in DPP8's two markers.
    pub opposite: Option<Piece>,
}

impl Pattern {
    /// Fixes a run of bits.
    pub fn fix(&mut self, piece: Piece, value: u32) {
        self.mask[usize::from(piece.dword)] |= piece.mask << piece.from;
        self.value[usize::from(piece.dword)] |= (value & piece.mask) << piece.from;
    }

    /// Whether the words have these bits.
    #[inline]
    pub fn matches<B: Bits>(&self, bits: &mut B, words: &Words<B>) -> B::Bool {
        let mut wrong = bits.word(0);
        for (index, &word) in words.iter().enumerate() {
            let fixed = bits.rotated(word, 0, self.mask[index]);
            let differences = bits.flip(fixed, self.value[index]);
            wrong = bits.or(wrong, differences);
        }
        let mut all = bits.test(wrong, u32::MAX, 0);
        if let Some(Piece { dword, from, .. }) = self.opposite {
            let pair = bits.moved(words[usize::from(dword) % MAX_DWORDS], from, 3, 0);
            let (low, high) = (bits.test(pair, 3, 1), bits.test(pair, 3, 2));
            let differ = bits.either(low, high);
            all = bits.both(all, differ);
        }
        all
    }

    /// Adds the fixed bits to words that hold the fields.
    #[inline]
    pub(crate) fn stamp<B: Bits>(&self, bits: &mut B, words: &mut Words<B>) {
        for (word, &value) in words.iter_mut().zip(&self.value) {
            let value = bits.word(value);
            *word = bits.or(*word, value);
        }
        if let Some(Piece { dword, from, .. }) = self.opposite {
            let word = &mut words[usize::from(dword) % MAX_DWORDS];
            let inverse = bits.flip(*word, u32::MAX);
            let bit = bits.moved(inverse, from + 1, 1, from);
            *word = bits.or(*word, bit);
        }
    }
}
