//! Lays an image out in memory and applies its relocations.

use std::ops::Range;

use crate::elf::damaged;
use crate::{Binding, Image, Origin, Place, ReadError, SectionKind};

/// The most memory that a code object's sections may take.
const MAX_BYTES: u64 = 1 << 30;

/// An image as a GPU sees it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Linked {
    /// Everything that is loaded.
    pub bytes: Vec<u8>,
    /// The parts that are code.
    pub code: Vec<Range<usize>>,
    /// The offset of each section that is loaded.
    starts: Vec<Option<u64>>,
}

impl Linked {
    /// The offset of a place in a section, if that is loaded.
    pub fn offset(&self, section: usize, offset: u64) -> Option<u64> {
        Some(self.starts.get(section).copied()??.wrapping_add(offset))
    }

    /// Finds room at the end, unless the start is given.
    fn reserve(&mut self, start: Option<u64>, size: u64, align: u64) -> Result<Range<usize>, ReadError> {
        let start = start.unwrap_or_else(|| (self.bytes.len() as u64).next_multiple_of(align.clamp(1, 1 << 16)));
        let end = start.checked_add(size).filter(|&end| end <= MAX_BYTES);
        let end = end.ok_or(ReadError::TooLarge("the code object's sections take"))? as usize;
        self.bytes.resize(self.bytes.len().max(end), 0);
        Ok(start as usize..end)
    }
}

impl Image<'_> {
    /// Loads the image at an address.
    pub fn link(&self, base: u64) -> Result<Linked, ReadError> {
        let mut linked = Linked::default();
        for section in &self.sections {
            if matches!(section.kind, SectionKind::Irrelevant | SectionKind::Registers) {
                linked.starts.push(None);
                continue;
            }
            let fixed = (self.origin == Origin::Linked).then_some(section.address);
            let place = linked.reserve(fixed, section.size, section.align)?;
            linked.bytes[place.clone()].iter_mut().zip(&*section.bytes).for_each(|(byte, given)| *byte = *given);
            linked.starts.push(Some(place.start as u64));
            linked.code.extend((section.kind == SectionKind::Code).then_some(place));
        }
        let mut addresses = Vec::new();
        for symbol in &self.symbols {
            addresses.push(match symbol.place {
                Place::In(section, offset) => linked.offset(section, offset).map(|at| base.wrapping_add(at)),
                Place::Common(align) => {
                    Some(base + linked.reserve(None, symbol.size.unwrap_or(0), align)?.start as u64)
                }
                Place::Absolute(value) => Some(value),
                Place::Undefined if symbol.binding == Binding::Weak => Some(0),
                Place::Undefined | Place::Lds(_) | Place::Lost => None,
            });
        }
        for (index, section) in self.sections.iter().enumerate() {
            for relocation in &section.relocations {
                let Some(offset) = linked.offset(index, relocation.offset) else { continue };
                let unresolved = || ReadError::Unresolved(self.symbols[relocation.symbol].name.clone());
                let (fixup, mut address) = (relocation.fixup, addresses[relocation.symbol].ok_or_else(unresolved)?);
                if fixup.is_through_table() {
                    // A linker would have made a table of addresses.
                    let entry = linked.reserve(None, 8, 8)?;
                    linked.bytes[entry.clone()].copy_from_slice(&address.to_le_bytes());
                    address = base + entry.start as u64;
                }
                let value = fixup.apply(address.wrapping_add_signed(relocation.addend), base.wrapping_add(offset));
                let place = linked.bytes.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..fixup.size()));
                let place = place.ok_or_else(|| damaged("a relocation lies outside it"))?;
                place.copy_from_slice(&value.to_le_bytes()[..fixup.size()]);
            }
        }
        Ok(linked)
    }
}
