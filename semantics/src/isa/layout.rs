//! The bit layout of one format in one variant, and how words are recognised as having it.

use super::bits::{Bits, Concrete, MAX_DWORDS, NumberSet, Pattern, Placement, Words};
use super::instruction::FieldSet;
use super::{Field, Format, Instruction, OpcodeId, Variant};

/// The source code that calls for a literal.
pub const LITERAL_CODE: u32 = 255;

/// An opcode field and the numbers that it may hold.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OpcodeField {
    /// Where it lies.
    pub at: Placement,
    /// The opcodes that have this layout.
    pub numbers: NumberSet,
    /// The opcodes that are always followed by a literal.
    pub(super) with_literal: NumberSet,
    /// Each source field that can call for a literal, with the opcodes for which it does.
    pub(super) sources: Vec<(Placement, NumberSet)>,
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
    pub(super) present: FieldSet,
    pub(super) exclusions: Vec<Exclusion>,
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
        let mut present = FieldSet::default();
        fields.iter().for_each(|(field, _)| present.insert(*field));
        let opcodes = opcodes.into_iter().map(|at| OpcodeField { at, ..OpcodeField::default() }).collect();
        Layout { format, variant, dwords, pattern, opcodes, fields, present, exclusions: Vec::new() }
    }

    /// Where a field lies.
    pub fn placement(&self, field: Field) -> Option<&Placement> {
        self.fields.iter().find(|(other, _)| *other == field).map(|(_, at)| at)
    }

    /// Whether the words start with an instruction of this layout.
    #[inline]
    pub fn matches<B: Bits>(&self, bits: &mut B, words: &Words<B>) -> B::Bool {
        let mut all = self.pattern.matches(bits, words);
        let mut literal = bits.truth(false);
        for opcode in &self.opcodes {
            let number = opcode.at.unpack(bits, words);
            let known = bits.member(number, &opcode.numbers);
            all = bits.both(all, known);
            let always = bits.member(number, &opcode.with_literal);
            literal = bits.either(literal, always);
            for (source, numbers) in &opcode.sources {
                let code = source.unpack(bits, words);
                let (asks, heeded) = (bits.test(code, u32::MAX, LITERAL_CODE), bits.member(number, numbers));
                let wanted = bits.both(asks, heeded);
                literal = bits.either(literal, wanted);
            }
        }
        let right_length = if self.variant == Variant::Literal { literal } else { bits.not(literal) };
        all = bits.both(all, right_length);
        for exclusion in &self.exclusions {
            let number = exclusion.opcode.unpack(bits, words);
            let (marked, known) = (exclusion.pattern.matches(bits, words), bits.member(number, &exclusion.numbers));
            let claimed = bits.both(marked, known);
            let free = bits.not(claimed);
            all = bits.both(all, free);
        }
        all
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
        for (index, (_, at)) in self.fields.iter().enumerate() {
            store(index, at.unpack(bits, words));
        }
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

    /// The instruction in words that match this layout.
    #[inline]
    pub(super) fn read(&self, words: &[u32; MAX_DWORDS], opcode: OpcodeId, second: OpcodeId) -> Instruction {
        let mut instruction = Instruction::zeroed(self, opcode, second);
        self.unpack(&mut Concrete, words, |index, value| {
            if self.fields[index].0.is_wide() {
                instruction.wide = value;
            } else {
                instruction.slots[index] = value as u16;
            }
        });
        instruction
    }

    /// The value of the field at this position, in an instruction of this layout.
    #[inline]
    pub(super) fn value(&self, instruction: &Instruction, index: usize) -> u32 {
        if self.fields[index].0.is_wide() { instruction.wide } else { instruction.slots[index].into() }
    }
}
