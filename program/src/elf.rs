//! Reads an ELF code object.

use std::borrow::Cow;

use object::read::elf::{ElfFile64, ElfSection64, ElfSymbol64, FileHeader, SectionHeader, Sym};
use object::{LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol, ObjectSymbolTable};
use object::{RelocationFlags, RelocationTarget, SymbolSection};
use rustc_hash::FxHashMap;
use waveproof_encoding::syntax::Fixup;
use waveproof_semantics::Arch;

use crate::image::{Remark, Subject};
use crate::{Binding, Image, Origin, Place, Relocation, Section, SectionKind, Symbol, SymbolKind};

/// The owner and the type of the note that holds the metadata, and of the one that only repeats the chip's name.
const METADATA_NOTE: (&[u8], u32) = (b"AMDGPU", 32);
const CHIP_NOTE: (&[u8], u32) = (b"AMD", 11);
const MAX_METADATA_DEPTH: usize = 32;
/// The section number of a symbol in LDS.
const LDS_SECTION: u16 = 0xff00;
/// Where the header has the operating system, and the low byte of its flags.
const SYSTEM_BYTE: usize = 7;
const MACHINE_BYTE: usize = 48;

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// Why a file is no code object that can be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The file's structure is broken.
    #[error("the code object is damaged or cut short: {0}")]
    Damaged(String),
    /// The file is for a processor that is no AMD GPU.
    #[error("the ELF file holds no AMD GPU code")]
    NotAmdgpu,
    /// The file is for a GPU that is not modelled.
    #[error("the code object is for an unsupported GPU (processor number {0:#x})")]
    UnsupportedGpu(u32),
    /// It is larger than `docs/limits.md` allows.
    #[error("{0} more than the limit of 1 GiB")]
    TooLarge(&'static str),
    /// It needs a symbol that it does not define.
    #[error("the symbol `{0}` is not defined in the code object")]
    Unresolved(String),
}

pub(crate) fn damaged(cause: impl std::fmt::Display) -> ReadError {
    ReadError::Damaged(cause.to_string())
}

/// Whether the bytes start as an ELF file does.
pub fn is_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x7fELF")
}

fn kind_of(section: &ElfSection64<'_, '_, LittleEndian>, name: &str) -> SectionKind {
    const HOLDS_BYTES: [u32; 5] = [1, 8, 14, 15, 16];
    let header = section.elf_section_header();
    let [writable, loaded, executable] = [1, 2, 4].map(|flag| header.sh_flags(LittleEndian).0 & flag != 0);
    let is_table = !HOLDS_BYTES.contains(&header.sh_type(LittleEndian).0) || [".got", ".relro_padding"].contains(&name);
    match SectionKind::of_name(name) {
        _ if executable && loaded && !is_table => SectionKind::Code,
        Some(SectionKind::Registers) => SectionKind::Registers,
        Some(SectionKind::Irrelevant) if loaded => SectionKind::Tables,
        _ if !loaded => SectionKind::Irrelevant,
        _ if is_table => SectionKind::Tables,
        _ if writable => SectionKind::Variables,
        _ => SectionKind::Constants,
    }
}

struct Reader<'a> {
    image: Image<'a>,
    /// The position of each symbol, by whether it is dynamic and its number in the file.
    numbers: FxHashMap<(bool, usize), usize>,
}

impl<'a> Image<'a> {
    /// Reads a relocatable or a linked code object. Its sections borrow the bytes.
    pub fn read(bytes: &'a [u8]) -> Result<Image<'a>, ReadError> {
        let elf = Elf::parse(bytes).map_err(damaged)?;
        if elf.elf_header().e_machine(LittleEndian) != object::elf::EM_AMDGPU {
            return Err(ReadError::NotAmdgpu);
        }
        let machine = u32::from(bytes[MACHINE_BYTE]);
        let found = Arch::ALL.iter().find(|arch| arch.row().machines.contains(&machine));
        let &arch = found.ok_or(ReadError::UnsupportedGpu(machine))?;
        let origin = if elf.kind() == ObjectKind::Relocatable { Origin::Relocatable } else { Origin::Linked };
        let mut reader = Reader { image: Image::new(arch, origin), numbers: FxHashMap::default() };
        reader.sections(&elf, bytes)?;
        reader.symbols(&elf)?;
        reader.relocations(&elf)?;
        Ok(reader.image)
    }

    /// The operating system that the code object in these bytes is for, as in a target triple. It is empty for none.
    pub fn system(bytes: &[u8]) -> &'static str {
        match bytes.get(SYSTEM_BYTE) {
            Some(64) => "amdhsa",
            Some(65) => "amdpal",
            Some(66) => "mesa3d",
            _ => "",
        }
    }
}

impl<'a> Reader<'a> {
    /// Each section gets the position that it has in the file.
    fn sections(&mut self, elf: &Elf<'a>, bytes: &'a [u8]) -> Result<(), ReadError> {
        self.image.sections.push(Section::new("", SectionKind::Irrelevant));
        for section in elf.sections().filter(|section| section.index().0 > 0) {
            let name = section.name().map_err(damaged)?;
            if let Some(mut notes) = section.elf_section_header().notes(LittleEndian, bytes).map_err(damaged)? {
                while let Some(note) = notes.next().map_err(damaged)? {
                    self.note((note.name(), note.n_type(LittleEndian).0), note.desc())?;
                }
            }
            let address = if self.image.origin == Origin::Linked { section.address() } else { 0 };
            let (kind, bytes) = (kind_of(&section, name), Cow::Borrowed(section.data().map_err(damaged)?));
            let size = if kind == SectionKind::Code { bytes.len() as u64 } else { section.size() };
            let align = section.align().max(1);
            self.image.sections.push(Section { address, align, size, bytes, ..Section::new(name, kind) });
        }
        Ok(())
    }

    fn note(&mut self, kind: (&[u8], u32), mut contents: &[u8]) -> Result<(), ReadError> {
        if kind == METADATA_NOTE {
            let document = rmpv::decode::read_value_with_max_depth(&mut contents, MAX_METADATA_DEPTH);
            self.image.metadata.push(document.map_err(damaged)?);
        } else if kind != CHIP_NOTE && kind.0 != b"GNU" {
            let key = format!("the note {} {}", String::from_utf8_lossy(kind.0), kind.1);
            self.image.remarks.push(Remark { subject: Subject::File, key, value: blake3::hash(contents).to_string() });
        }
        Ok(())
    }

    fn symbol(&self, symbol: &ElfSymbol64<'a, '_, LittleEndian>) -> Result<Symbol, ReadError> {
        let (mut name, raw) = (String::from_utf8_lossy(symbol.name_bytes().map_err(damaged)?), symbol.elf_symbol());
        let value = raw.st_value(LittleEndian);
        let place = match symbol.section() {
            _ if raw.st_shndx(LittleEndian).0 == LDS_SECTION => Place::Lds(value),
            SymbolSection::Absolute => Place::Absolute(value),
            SymbolSection::Common => Place::Common(value),
            SymbolSection::Section(index) => {
                let section = self.image.sections.get(index.0).ok_or_else(|| damaged("a symbol has no section"))?;
                if name.is_empty() {
                    name = section.name.clone().into();
                }
                Place::In(index.0, value.wrapping_sub(section.address))
            }
            _ => Place::Undefined,
        };
        let kind = match (raw.st_type().0, &place) {
            (1, _) => SymbolKind::Object,
            // The second number is that of a kernel in the older format.
            (2 | 10, _) => SymbolKind::Function,
            (3, Place::In(..)) => SymbolKind::Section,
            _ => SymbolKind::Plain,
        };
        let (size, hidden) = (Some(symbol.size()).filter(|&size| size > 0), matches!(raw.st_visibility().0, 1 | 2));
        let binding = match (symbol.is_weak(), symbol.is_local()) {
            (true, _) => Binding::Weak,
            // A linker makes a hidden symbol local.
            (_, true) if !(hidden && self.image.origin == Origin::Linked) => Binding::Local,
            _ => Binding::Global,
        };
        Ok(Symbol { size, binding, hidden, ..Symbol::new(&name, place, kind) })
    }

    /// A linked file lists what it exports twice. The loader reads the dynamic list, so that decides.
    fn symbols(&mut self, elf: &Elf<'a>) -> Result<(), ReadError> {
        let mut exported: FxHashMap<String, usize> = FxHashMap::default();
        for (is_dynamic, symbols) in [(true, elf.dynamic_symbols()), (false, elf.symbols())] {
            for symbol in symbols.filter(|symbol| symbol.kind() != object::SymbolKind::File) {
                let (mut read, next) = (self.symbol(&symbol)?, self.image.symbols.len());
                let known = exported.get(&read.name).filter(|&&at| self.image.symbols[at].place == read.place);
                self.numbers.insert((is_dynamic, symbol.index().0), known.copied().unwrap_or(next));
                if known.is_none() {
                    exported.extend(is_dynamic.then(|| (read.name.clone(), next)));
                    read.hidden |= !is_dynamic && self.image.origin == Origin::Linked;
                    self.image.symbols.push(read);
                }
            }
        }
        for (index, section) in self.image.sections.iter().enumerate() {
            self.image.symbols.push(Symbol::new(&section.name, Place::In(index, 0), SymbolKind::Section));
        }
        Ok(())
    }

    fn relocations(&mut self, elf: &Elf<'a>) -> Result<(), ReadError> {
        let is_linked = self.image.origin == Origin::Linked;
        let mut all = Vec::new();
        for (address, relocation) in elf.dynamic_relocations().into_iter().flatten().filter(|_| is_linked) {
            all.push((self.image.locate(address).ok_or_else(|| damaged("a relocation lies outside it"))?, relocation));
        }
        let matters =
            |index: usize| self.image.sections.get(index).is_some_and(|it| it.kind != SectionKind::Irrelevant);
        for section in elf.sections().filter(|section| !is_linked && matters(section.index().0)) {
            all.extend(section.relocations().map(|(offset, relocation)| ((section.index().0, offset), relocation)));
        }
        let first_section_symbol = self.image.symbols.len() - self.image.sections.len();
        for ((section, offset), relocation) in all {
            let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
            let fixup = match Fixup::numbered(r_type.0) {
                None if r_type.0 == 0 => continue,
                None => return Err(damaged(format_args!("relocations of kind {} are not known", r_type.0))),
                Some(fixup) => fixup,
            };
            let table = if is_linked { elf.dynamic_symbol_table() } else { elf.symbol_table() };
            let (fixup, symbol, addend) = match (relocation.target(), table) {
                _ if fixup == Fixup::Rebased64 => {
                    let to = self.image.locate(relocation.addend() as u64).or_else(|| {
                        self.image.locate((relocation.addend() as u64).wrapping_sub(1)).map(|(to, at)| (to, at + 1))
                    });
                    let (to, at) = to.ok_or_else(|| damaged("an address lies outside it"))?;
                    (Fixup::Absolute64, first_section_symbol + to, at as i64)
                }
                (RelocationTarget::Symbol(index), Some(table)) if table.symbol_by_index(index).is_ok() => {
                    let symbol = self.numbers.get(&(is_linked, index.0));
                    (fixup, *symbol.ok_or_else(|| damaged("a relocation has no symbol"))?, relocation.addend())
                }
                (RelocationTarget::Symbol(_), _) => return Err(damaged("a relocation has no symbol")),
                _ => {
                    self.image.symbols.push(Symbol::new("0", Place::Absolute(0), SymbolKind::Plain));
                    (fixup, self.image.symbols.len() - 1, relocation.addend())
                }
            };
            let section = &mut self.image.sections[section];
            if offset.checked_add(fixup.size() as u64).is_none_or(|end| end > section.size) {
                return Err(damaged("a relocation lies outside it"));
            }
            section.relocations.push(Relocation { offset, fixup, symbol, addend });
        }
        self.image.sections.iter_mut().for_each(|section| section.relocations.sort_by_key(|it| it.offset));
        Ok(())
    }
}
