//! The bit layout of one format in one variant, and how words are recognised as having it.

use super::bits::{Bits, MAX_DWORDS, NumberSet, Pattern, Piece, Placement, Words};
use super::instruction::Shape;
use super::moves::Moves;
use super::{Field, Format, Instruction, OpcodeId, Variant};

/// The source code that calls for a literal.
pub const LITERAL_CODE: u32 = 255;
/// The one that calls for a literal of two dwords, on the chips that have those.
pub const LONG_LITERAL_CODE: u32 = 254;

/// Room for three sources and two markers, in whole vector registers.
const SIGNALS: usize = 8;

/// Masks and values of which one fits a dword whenever a source calls for a literal or an exclusion applies. They let
/// most words pass without a closer look.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Signals {
    dword: u8,
    masks: [u32; SIGNALS],
    values: [u32; SIGNALS],
}

/// An opcode field and the numbers that it may hold.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OpcodeField {
    /// Where it lies.
    pub at: Placement,
    /// The pieces of `at`. Nearly always the second has no bits.
    pieces: [Piece; 2],
    /// The opcodes that have this layout.
    pub numbers: NumberSet,
    /// The opcodes that are always followed by a literal.
    pub(super) with_literal: NumberSet,
    /// For each source field, the bits that call for a literal, and the opcodes for which they do.
    pub(super) sources: Vec<(Pattern, NumberSet)>,
}

impl OpcodeField {
    /// The opcode's number. Clears `all` if there is no such opcode, and sets `literal` if one follows.
    #[inline(always)]
    fn read<B: Bits>(
        &self,
        bits: &mut B,
        words: &Words<B>,
        signalled: B::Bool,
        (all, literal): (&mut B::Bool, &mut B::Bool),
    ) -> B::Word {
        let [Piece { dword, from, mask, .. }, high] = self.pieces;
        let mut number = bits.rotated(words[usize::from(dword) % MAX_DWORDS], from.wrapping_neg() % 32, mask);
        if high.mask != 0 {
            let rest = bits.moved(words[usize::from(high.dword) % MAX_DWORDS], high.from, high.mask, high.to);
            number = bits.or(number, rest);
        }
        let (known, always) = (bits.member(number, &self.numbers), bits.member(number, &self.with_literal));
        (*all, *literal) = (bits.both(*all, known), bits.either(*literal, always));
        if !bits.is_false(signalled) {
            let wanted = self.wants_literal(bits, words, number);
            let wanted = bits.both(signalled, wanted);
            *literal = bits.either(*literal, wanted);
        }
        number
    }

    #[inline(never)]
    fn wants_literal<B: Bits>(&self, bits: &mut B, words: &Words<B>, number: B::Word) -> B::Bool {
        self.sources.iter().fold(bits.truth(false), |any, (source, numbers)| {
            let (asks, heeded) = (source.matches(bits, words), bits.member(number, numbers));
            let wanted = bits.both(asks, heeded);
            bits.either(any, wanted)
        })
    }
}

/// Words that another layout claims although they fit this one: those with a DPP marker, for one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Exclusion {
    pub(super) pattern: Pattern,
    pub(super) opcode: Placement,
    pub(super) numbers: NumberSet,
}

/// Where the fields of a format lie in one variant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The format.
    pub format: Format,
    /// The variant.
    pub variant: Variant,
    /// The length.
    pub dwords: u8,
    /// The bits that identify the format and the variant.
    pub pattern: Pattern,
    /// The opcode field; VOPD has two.
    pub opcodes: Vec<OpcodeField>,
    /// The other fields, in the order of [`Field`].
    pub fields: Vec<(Field, Placement)>,
    pub(super) shape: &'static Shape,
    pub(super) exclusions: Vec<Exclusion>,
    signals: Signals,
    moves: Moves,
}

impl Layout {
    /// A layout that [`Isa::new`](super::Isa::new) has yet to tie to its opcodes.
    pub fn new(
        format: Format,
        variant: Variant,
        dwords: u8,
        pattern: Pattern,
        opcodes: Vec<Placement>,
        mut fields: Vec<(Field, Placement)>,
    ) -> Self {
        fields.sort_by_key(|(field, _)| *field);
        let shape = Shape::interned(&fields.iter().map(|(field, _)| *field).collect::<Vec<_>>());
        let opcodes = opcodes
            .into_iter()
            .map(|at: Placement| OpcodeField {
                pieces: [0, 1].map(|index| at.pieces.get(index).copied().unwrap_or_default()),
                at,
                ..OpcodeField::default()
            })
            .collect();
        let moves = Moves::new(shape, &fields);
        let (exclusions, signals) = Default::default();
        Layout { format, variant, dwords, pattern, opcodes, fields, shape, exclusions, signals, moves }
    }

    /// Where a field lies.
    pub fn placement(&self, field: Field) -> Option<&Placement> {
        self.fields.iter().find(|(other, _)| *other == field).map(|(_, at)| at)
    }

    /// Whether the words start with an instruction of this layout.
    #[inline]
    pub fn matches<B: Bits>(&self, bits: &mut B, words: &Words<B>) -> B::Bool {
        self.recognise(bits, words).0
    }

    /// Like [`Layout::matches`], with the numbers of the first and the last opcode if they do.
    #[inline(always)]
    pub(super) fn recognise<B: Bits>(&self, bits: &mut B, words: &Words<B>) -> (B::Bool, [B::Word; 2]) {
        let (mut all, mut numbers) = (self.pattern.matches(bits, words), [bits.word(0); 2]);
        if bits.is_false(all) {
            return (all, numbers);
        }
        let mut signalled = bits.truth(false);
        for (&mask, &value) in self.signals.masks.iter().zip(&self.signals.values) {
            let signal = bits.test(words[usize::from(self.signals.dword) % MAX_DWORDS], mask, value);
            signalled = bits.either(signalled, signal);
        }
        let mut literal = bits.truth(false);
        // Two steps rather than a loop, which costs the decoder more than the work in it.
        if let Some(first) = self.opcodes.first() {
            numbers = [first.read(bits, words, signalled, (&mut all, &mut literal)); 2];
        }
        if let Some(second) = self.opcodes.get(1) {
            numbers[1] = second.read(bits, words, signalled, (&mut all, &mut literal));
        }
        if !bits.is_false(signalled) {
            let claimed = self.is_excluded(bits, words);
            let claimed = bits.both(signalled, claimed);
            let free = bits.not(claimed);
            all = bits.both(all, free);
        }
        let has_literal = matches!(self.variant, Variant::Literal | Variant::LongLiteral);
        let right_length = if has_literal { literal } else { bits.not(literal) };
        (bits.both(all, right_length), numbers)
    }

    #[inline(never)]
    fn is_excluded<B: Bits>(&self, bits: &mut B, words: &Words<B>) -> B::Bool {
        self.exclusions.iter().fold(bits.truth(false), |any, exclusion| {
            let number = exclusion.opcode.unpack(bits, words);
            let (marked, known) = (exclusion.pattern.matches(bits, words), bits.member(number, &exclusion.numbers));
            let claimed = bits.both(marked, known);
            bits.either(any, claimed)
        })
    }

    /// Derives the signals, once the sources and the exclusions are known.
    pub(super) fn set_signals(&mut self) {
        let sources = self.opcodes.iter().flat_map(|opcode| &opcode.sources).map(|(pattern, _)| pattern);
        let patterns: Vec<&Pattern> = sources.chain(self.exclusions.iter().map(|other| &other.pattern)).collect();
        // The dword that tells the most patterns from this layout's own. The others then fit every word.
        let telling =
            |&dword: &usize| patterns.iter().filter(|other| other.mask[dword] & !self.pattern.mask[dword] != 0).count();
        let dword = (0..MAX_DWORDS).max_by_key(telling).unwrap_or(0);
        if patterns.len() <= SIGNALS {
            let signal =
                |index: usize| patterns.get(index).map_or((0, 1), |other| (other.mask[dword], other.value[dword]));
            let (masks, values) =
                (std::array::from_fn(|index| signal(index).0), std::array::from_fn(|index| signal(index).1));
            self.signals = Signals { dword: dword as u8, masks, values };
        }
    }

    /// Builds the words from opcode numbers and from field values, which are asked for by position.
    #[inline]
    pub fn pack<B: Bits>(&self, bits: &mut B, numbers: &[B::Word], value: impl Fn(usize) -> B::Word) -> Words<B> {
        let mut words = [bits.word(0); MAX_DWORDS];
        for (opcode, &number) in self.opcodes.iter().zip(numbers) {
            opcode.at.pack(bits, number, &mut words);
        }
        for (index, (_, at)) in self.fields.iter().enumerate() {
            at.pack(bits, value(index), &mut words);
        }
        self.pattern.stamp(bits, &mut words);
        words
    }

    /// Hands over the value of each field with its position.
    #[inline]
    pub fn unpack<B: Bits>(&self, bits: &mut B, words: &Words<B>, mut store: impl FnMut(usize, B::Word)) {
        let slots = self.moves.unpack(bits, words);
        self.fields.iter().enumerate().for_each(|(index, (field, _))| store(index, slots[self.shape.slot(*field)]));
    }

    /// The bits of its dwords that belong to no field, which decoding ignores and encoding clears.
    pub fn ignored_bits(&self) -> [u32; MAX_DWORDS] {
        let mut used = self.pattern.mask;
        let placements = self.opcodes.iter().map(|opcode| &opcode.at).chain(self.fields.iter().map(|(_, at)| at));
        for piece in placements.flat_map(|at| &at.pieces).chain(&self.pattern.opposite) {
            used[usize::from(piece.dword)] |= piece.mask << piece.from;
        }
        std::array::from_fn(|index| if index < self.dwords.into() { !used[index] } else { 0 })
    }

    /// The instruction in words that match this layout: [`Layout::unpack`], straight into an instruction's slots.
    #[inline(always)]
    pub(super) fn read(&self, words: &[u32; MAX_DWORDS], opcode: OpcodeId, second: OpcodeId) -> Instruction {
        let mut instruction = Instruction::zeroed(self, opcode, second);
        (instruction.slots, instruction.wide) = self.moves.read(words);
        instruction
    }

    /// The value of the field at this position, in an instruction of this layout.
    #[inline]
    pub(super) fn value(&self, instruction: &Instruction, index: usize) -> u32 {
        if self.fields[index].0.is_wide() { instruction.wide } else { instruction.slots[index].into() }
    }
}
