//! Takes the fields of a layout from an instruction's dwords to its slots.

use super::Field;
use super::bits::{Bits, Concrete, MAX_DWORDS, Piece, Placement, Words};
use super::instruction::{SLOTS, Shape};

/// Most layouts have no more narrow fields than this.
const COMMON: usize = 12;

/// Takes a piece from its dword to its field's slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Move {
    dword: u8,
    rotation: u8,
    slot: u8,
    mask: u32,
}

impl Move {
    #[inline]
    fn take<B: Bits>(&self, bits: &mut B, words: &Words<B>) -> B::Word {
        bits.rotated(words[usize::from(self.dword) % MAX_DWORDS], self.rotation, self.mask)
    }
}

/// The pieces of all fields. Decoding has no loop for most layouts, since one whose length depends on the layout is
/// mispredicted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Moves {
    /// The first piece of each of the first slots, and then of the wide field. An absent one has no bits.
    firsts: [Move; COMMON + 1],
    rest: Vec<Move>,
    /// Each field's [`Placement::flipped`], as an instruction keeps it.
    flipped: ([u16; SLOTS], u32),
}

impl Moves {
    pub(super) fn new(shape: &Shape, fields: &[(Field, Placement)]) -> Moves {
        let mut moves = Moves::default();
        for (field, at) in fields {
            let slot = shape.slot(*field);
            at.pieces.iter().for_each(|&piece| moves.add(slot, piece));
            match moves.flipped.0.get_mut(slot) {
                Some(narrow) => *narrow = at.flipped as u16,
                None => moves.flipped.1 = at.flipped,
            }
        }
        moves
    }

    fn add(&mut self, slot: usize, Piece { dword, from, to, mask }: Piece) {
        let step = Move { dword, rotation: to.wrapping_sub(from) % 32, slot: slot as u8, mask: mask << to };
        if (slot < COMMON || slot == SLOTS) && self.firsts[slot.min(COMMON)].mask == 0 {
            self.firsts[slot.min(COMMON)] = step;
        } else {
            self.rest.push(step);
        }
    }

    /// The narrow fields, and then the wide one.
    #[inline]
    pub(super) fn unpack<B: Bits>(&self, bits: &mut B, words: &Words<B>) -> [B::Word; SLOTS + 1] {
        let flipped = |slot| self.flipped.0.get(slot).map_or(self.flipped.1, |&narrow: &u16| narrow.into());
        let mut slots: [_; SLOTS + 1] = std::array::from_fn(|slot| bits.word(flipped(slot)));
        for step in self.firsts.iter().filter(|step| step.mask != 0).chain(&self.rest) {
            let part = step.take(bits, words);
            slots[usize::from(step.slot)] = bits.xor(slots[usize::from(step.slot)], part);
        }
        slots
    }

    /// The same as [`Moves::unpack`] on concrete bits.
    #[inline(always)]
    pub(super) fn read(&self, words: &[u32; MAX_DWORDS]) -> ([u16; SLOTS], u32) {
        let rest;
        let (slots, wide) = if self.rest.is_empty() {
            &self.flipped
        } else {
            rest = self.read_rest(words);
            &rest
        };
        // Spelled out, the slots go straight to where the caller wants them. Copying them just after they are written
        // one by one would stall the processor.
        macro_rules! slots {
            ($($first:literal)*; $($other:literal)*) => {
                [$(slots[$first] ^ self.firsts[$first].take(&mut Concrete, words) as u16,)* $(slots[$other],)*]
            };
        }
        (slots!(0 1 2 3 4 5 6 7 8 9 10 11; 12 13 14 15 16 17 18), wide ^ self.firsts[COMMON].take(&mut Concrete, words))
    }

    #[inline(never)]
    fn read_rest(&self, words: &[u32; MAX_DWORDS]) -> ([u16; SLOTS], u32) {
        let (mut slots, mut wide) = self.flipped;
        for step in &self.rest {
            match slots.get_mut(usize::from(step.slot)) {
                Some(narrow) => *narrow ^= step.take(&mut Concrete, words) as u16,
                None => wide ^= step.take(&mut Concrete, words),
            }
        }
        (slots, wide)
    }
}
