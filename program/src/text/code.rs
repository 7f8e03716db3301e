//! The code of a text as one run of bytes, which is what `asm` writes and `exec` runs.

use super::data::NOP;
use super::{Assembly, Statement};
use crate::{Fixup, Place, Relocation, Symbol, SymbolKind};

/// The code sections of a text, one after the other.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Code {
    /// The code. A reference from one place in it to another is filled in.
    pub bytes: Vec<u8>,
    /// The references to anything else, which hold 0. Offsets are in `bytes`.
    pub unresolved: Vec<Relocation>,
    /// Where each section of the image starts, if it is code.
    starts: Vec<Option<usize>>,
}

impl Code {
    /// Where a statement's bytes are, if they are code.
    pub fn offset(&self, statement: &Statement) -> Option<usize> {
        Some(self.starts[statement.section]? + statement.offset)
    }

    fn address(&self, symbol: &Symbol) -> Option<usize> {
        let Place::In(section, offset) = symbol.place else { return None };
        Some(self.starts[section]?.wrapping_add(offset as usize))
    }

    /// The labels in the code, each with its offset, in the order of the text.
    pub fn labels<'a>(&self, assembly: &'a Assembly) -> Vec<(&'a Symbol, usize)> {
        let labels = assembly.image.symbols.iter().filter(|symbol| symbol.kind != SymbolKind::Section);
        let mut labels: Vec<_> = labels.filter_map(|symbol| Some((symbol, self.address(symbol)?))).collect();
        labels.sort_by_key(|&(symbol, offset)| (symbol.line, offset));
        labels
    }
}

impl Assembly {
    /// Its code sections, in the order in which the text first puts bytes into them.
    pub fn code(&self) -> Code {
        let image = &self.image;
        let mut code = Code { starts: vec![None; image.sections.len()], ..Code::default() };
        let used = self.statements.iter().filter(|statement| statement.size > 0).map(|statement| statement.section);
        for index in used.chain(0..image.sections.len()) {
            let section = &image.sections[index];
            if section.kind == crate::SectionKind::Code && code.starts[index].is_none() {
                let align = if section.bytes.is_empty() { 1 } else { section.align as usize };
                let gap = code.bytes.len().next_multiple_of(align) - code.bytes.len();
                code.bytes.extend(std::iter::repeat_n(0, gap % 4).chain(NOP.to_le_bytes().repeat(gap / 4)));
                code.starts[index] = Some(code.bytes.len());
                code.bytes.extend_from_slice(&section.bytes);
            }
        }
        for (index, section) in image.code() {
            for relocation in &section.relocations {
                let (fixup, offset) = (relocation.fixup, code.starts[index].unwrap_or(0) + relocation.offset as usize);
                let to = code.address(&image.symbols[relocation.symbol]);
                let value = to.map(|to| fixup.apply((to as u64).wrapping_add_signed(relocation.addend), offset as u64));
                let fits = |&value: &u64| fixup != Fixup::Branch || i16::try_from(value as i64).is_ok();
                match value.filter(|_| fixup.is_relative() && !fixup.is_through_table()).filter(fits) {
                    Some(value) => {
                        code.bytes[offset..][..fixup.size()].copy_from_slice(&value.to_le_bytes()[..fixup.size()])
                    }
                    None => code.unresolved.push(Relocation { offset: offset as u64, ..*relocation }),
                }
            }
        }
        code
    }
}
