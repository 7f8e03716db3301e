//! What the bits of an opcode's encodings hold.

use waveproof_semantics::isa::bits::Placement;
use waveproof_semantics::isa::{Field, Isa, Layout, Opcode, Variant};

/// What one bit of an instruction holds.
#[derive(Clone, Copy)]
enum Bit<'a> {
    Unused,
    Fixed(bool),
    /// The bit with this index of a field's value.
    Part {
        name: &'a str,
        at: &'a Placement,
        index: u32,
        inverted: bool,
    },
}

impl Bit<'_> {
    /// Whether the bit below belongs to the same run.
    fn is_continued_by(&self, below: &Self) -> bool {
        match (*self, *below) {
            (Bit::Unused, Bit::Unused) | (Bit::Fixed(_), Bit::Fixed(_)) => true,
            (Bit::Part { name, index, inverted, .. }, Bit::Part { name: other, index: next, inverted: also, .. }) => {
                (name, index, inverted) == (other, next + 1, also)
            }
            _ => false,
        }
    }
}

/// The digits of fixed bits, or a field's name. If the run is not the whole value, the name says which bits of it, as
/// in `sbase[6:1]`, and `!` before it says that they are stored inverted.
fn label(run: &[Bit<'_>]) -> Option<String> {
    match run[0] {
        Bit::Unused => None,
        Bit::Fixed(_) => Some(run.iter().map(|bit| if matches!(bit, Bit::Fixed(true)) { '1' } else { '0' }).collect()),
        Bit::Part { name, at, index: high, inverted } => {
            let (low, not) = (high + 1 - run.len() as u32, if inverted { "!" } else { "" });
            Some(if low == 0 && at.mask().count_ones() == high + 1 {
                format!("{not}{name}")
            } else if low == high {
                format!("{not}{name}[{low}]")
            } else {
                format!("{not}{name}[{high}:{low}]")
            })
        }
    }
}

/// The runs of bits of a layout, from the top: each one's highest bit, lowest bit and contents.
pub(crate) fn bit_fields(layout: &Layout) -> Vec<(u32, u32, String)> {
    let mut bits = vec![Bit::Unused; usize::from(layout.dwords) * 32];
    let names: &[&str] = if layout.opcodes.len() == 2 { &["opcode_x", "opcode_y"] } else { &["opcode"] };
    let opcodes = names.iter().copied().zip(layout.opcodes.iter().map(|field| &field.at));
    for (name, at) in layout.fields.iter().map(|(field, at)| (field.name(), at)).chain(opcodes) {
        for piece in &at.pieces {
            let (high, low) = piece.range();
            for (place, index) in (low..=high).zip(u32::from(piece.to)..) {
                bits[place as usize] = Bit::Part { name, at, index, inverted: at.flipped >> index & 1 != 0 };
            }
        }
    }
    for (place, bit) in bits.iter_mut().enumerate() {
        let is_set = |words: &[u32]| words[place / 32] >> (place % 32) & 1 != 0;
        if is_set(&layout.pattern.mask) {
            *bit = Bit::Fixed(is_set(&layout.pattern.value));
        }
    }
    if let Some(place) = layout.pattern.opposite.map(|piece| piece.range().1 as usize)
        && let Some(&Bit::Part { name, at, index, inverted }) = bits.get(place + 1)
    {
        bits[place] = Bit::Part { name, at, index, inverted: !inverted };
    }
    bits.reverse();
    let mut low = bits.len() as u32;
    let run = |run: &[Bit<'_>]| {
        low -= run.len() as u32;
        Some((low + run.len() as u32 - 1, low, label(run)?))
    };
    bits.chunk_by(Bit::is_continued_by).filter_map(run).collect()
}

/// The modifiers that an opcode can be given, each with the bits that may be set. Its table also has those that it
/// would heed if one of its encodings had room for them, and the limits of some operands.
pub(crate) fn modifiers(isa: &Isa, opcode: &Opcode) -> Vec<(Field, u32)> {
    let variants = || [Variant::Plain].into_iter().chain(opcode.variants.iter().copied());
    let has_room = |field| {
        variants()
            .any(|variant| isa.layout(opcode.format, variant).is_some_and(|layout| layout.placement(field).is_some()))
    };
    opcode.modifiers.iter().copied().filter(|&(field, _)| has_room(field) && opcode.operand(field).is_none()).collect()
}
