//! Lays an ELF code object out in memory and applies its relocations.

use std::collections::BTreeMap;
use std::ops::Range;

use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol, ObjectSymbolTable, Relocation};
use object::{RelocationFlags, RelocationTarget, SectionIndex, SectionKind, SymbolSection};
use waveproof_encoding::CodeObject;
use waveproof_semantics::Arch;

use super::{LoadError, malformed};

/// The most memory that a code object's sections may take.
const MAX_IMAGE_BYTES: u64 = 1 << 30;
const ALLOCATED: u64 = 2;
/// The owner and the type of the note that holds the metadata.
const METADATA_NOTE: (&[u8], u32) = (b"AMDGPU", 32);

type Elf<'a> = ElfFile64<'a, LittleEndian>;

pub(super) struct Image<'a> {
    pub(super) arch: Arch,
    pub(super) bytes: Vec<u8>,
    pub(super) text: Vec<Range<usize>>,
    /// The offset of each kernel's descriptor, by the kernel's name.
    pub(super) descriptors: BTreeMap<String, usize>,
    pub(super) metadata: Vec<&'a [u8]>,
}

struct Linker<'a, 'b> {
    elf: &'b Elf<'a>,
    base: u64,
    bytes: Vec<u8>,
    /// How far each loaded section is from the address that the file gives it.
    shifts: BTreeMap<usize, u64>,
}

pub(super) fn load(bytes: &[u8], base: u64) -> Result<Image<'_>, LoadError> {
    let arch = CodeObject::read(bytes).map_err(|error| LoadError::Malformed(error.to_string()))?.arch;
    let elf = Elf::parse(bytes).map_err(malformed)?;
    let mut linker = Linker { elf: &elf, base, bytes: Vec::new(), shifts: BTreeMap::new() };
    let (mut text, mut metadata) = (Vec::new(), Vec::new());
    for section in elf.sections() {
        let header = section.elf_section_header();
        if let Some(mut notes) = header.notes(LittleEndian, bytes).map_err(malformed)? {
            while let Some(note) = notes.next().map_err(malformed)? {
                metadata.extend(((note.name(), note.n_type(LittleEndian).0) == METADATA_NOTE).then(|| note.desc()));
            }
        }
        if header.sh_flags(LittleEndian).0 & ALLOCATED != 0 {
            let place = linker.place(section.index(), section.address(), section.size(), section.align())?;
            let data = section.data().map_err(malformed)?;
            linker.bytes[place.clone()].iter_mut().zip(data).for_each(|(byte, given)| *byte = *given);
            text.extend((section.kind() == SectionKind::Text).then_some(place));
        }
    }
    linker.relocate()?;
    let mut descriptors = BTreeMap::new();
    for symbol in elf.symbols().chain(elf.dynamic_symbols()) {
        if let Some(name) = symbol.name().ok().and_then(|name| name.strip_suffix(".kd")) {
            descriptors.insert(name.to_owned(), linker.address(&symbol)?.wrapping_sub(base) as usize);
        }
    }
    Ok(Image { arch, bytes: linker.bytes, text, descriptors, metadata })
}

impl<'a> Linker<'a, '_> {
    fn is_linked(&self) -> bool {
        self.elf.kind() != ObjectKind::Relocatable
    }

    fn place(&mut self, index: SectionIndex, address: u64, size: u64, align: u64) -> Result<Range<usize>, LoadError> {
        let start = if self.is_linked() {
            address
        } else {
            (self.bytes.len() as u64).next_multiple_of(align.clamp(1, 1 << 16))
        };
        let end = start.checked_add(size).filter(|&end| end <= MAX_IMAGE_BYTES);
        let end = end.ok_or_else(|| {
            LoadError::Malformed("the code object's sections take more than the limit of 1 GiB".into())
        })?;
        self.bytes.resize(self.bytes.len().max(end as usize), 0);
        self.shifts.insert(index.0, start.wrapping_sub(address));
        Ok(start as usize..end as usize)
    }

    fn address(&self, symbol: &impl ObjectSymbol<'a>) -> Result<u64, LoadError> {
        match symbol.section() {
            SymbolSection::Absolute => Ok(symbol.address()),
            SymbolSection::Section(index) if let Some(shift) = self.shifts.get(&index.0) => {
                Ok(self.base.wrapping_add(symbol.address()).wrapping_add(*shift))
            }
            SymbolSection::Undefined if symbol.is_weak() => Ok(0),
            _ => Err(LoadError::Unresolved(symbol.name().unwrap_or("?").to_owned())),
        }
    }

    fn relocate(&mut self) -> Result<(), LoadError> {
        let elf = self.elf;
        let mut all: Vec<(u64, Relocation)> = elf.dynamic_relocations().into_iter().flatten().collect();
        for section in elf.sections().filter(|_| !self.is_linked()) {
            let Some(&shift) = self.shifts.get(&section.index().0) else { continue };
            all.extend(section.relocations().map(|(offset, relocation)| (offset.wrapping_add(shift), relocation)));
        }
        for (offset, relocation) in all {
            let table = if self.is_linked() { elf.dynamic_symbol_table() } else { elf.symbol_table() };
            let symbol = match (relocation.target(), table) {
                (RelocationTarget::Symbol(index), Some(table)) => {
                    self.address(&table.symbol_by_index(index).map_err(malformed)?)?
                }
                _ => 0,
            };
            let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
            self.apply(r_type.0, offset, symbol, relocation.addend() as u64)?;
        }
        Ok(())
    }

    /// The kinds are numbered as in LLVM's description of the AMDGPU target.
    fn apply(&mut self, kind: u32, offset: u64, mut symbol: u64, addend: u64) -> Result<(), LoadError> {
        if (7..=9).contains(&kind) {
            // These go through a table of addresses, which a linker would have made.
            let entry = self.bytes.len().next_multiple_of(8);
            self.bytes.resize(entry, 0);
            self.bytes.extend(symbol.to_le_bytes());
            symbol = self.base + entry as u64;
        }
        let absolute = symbol.wrapping_add(addend);
        let relative = absolute.wrapping_sub(self.base.wrapping_add(offset));
        let (value, size) = match kind {
            0 => return Ok(()),
            1 | 6 => (absolute, 4),
            2 => (absolute >> 32, 4),
            3 => (absolute, 8),
            4 | 7 | 8 | 10 => (relative, 4),
            5 => (relative, 8),
            9 | 11 => (relative >> 32, 4),
            13 => (self.base.wrapping_add(addend), 8),
            14 => ((relative.wrapping_sub(4) as i64 / 4) as u64, 2),
            _ => return Err(malformed(format_args!("relocations of kind {kind} are not known"))),
        };
        let place = usize::try_from(offset).ok().and_then(|offset| self.bytes.get_mut(offset..)?.get_mut(..size));
        place.ok_or_else(|| malformed("a relocation lies outside it"))?.copy_from_slice(&value.to_le_bytes()[..size]);
        Ok(())
    }
}
