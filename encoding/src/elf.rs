//! The code and the symbols of an ELF code object.

use object::elf::{EM_AMDGPU, FileHeader64};
use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};
use waveproof_semantics::{Arch, WaveSize};

/// The processor numbers in the low byte of an ELF header's flags, that of the usual chip first.
const MACHINES: [(Arch, &[u32]); 5] = [
    (Arch::Rdna3, &[0x41, 0x44, 0x46, 0x47, 0x54]),
    (Arch::Rdna35, &[0x43, 0x4a, 0x55, 0x58]),
    (Arch::Rdna4, &[0x4e, 0x48, 0x59]),
    (Arch::Cdna3, &[0x4c, 0x40, 0x4b, 0x5f]),
    (Arch::Cdna4, &[0x4f]),
];

/// The byte of a kernel descriptor, and the bit in it, that asks for wave32.
const WAVE32_FLAG: (u64, u8) = (57, 4);

/// Why a file is no code object that can be disassembled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ElfError {
    /// The file's structure is broken.
    #[error("the ELF file is damaged or cut short: {0}")]
    Damaged(String),
    /// The file is for a processor that is no AMD GPU.
    #[error("the ELF file holds no AMD GPU code")]
    NotAmdgpu,
    /// The file is for a GPU that is not modelled.
    #[error("the code object is for an unsupported GPU (processor number {0:#x})")]
    UnsupportedGpu(u32),
}

/// A section that holds code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeSection<'a> {
    /// Its name.
    pub name: &'a str,
    /// The address of its first byte.
    pub address: u64,
    /// Its contents.
    pub bytes: &'a [u8],
    /// Its symbols, by offset.
    pub symbols: Vec<(usize, String)>,
}

/// What a disassembler needs of an ELF file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CodeObject<'a> {
    /// The architecture that its header names.
    pub arch: Arch,
    /// The wave size of its first kernel, if it has one.
    pub wave: Option<WaveSize>,
    /// Its code.
    pub sections: Vec<CodeSection<'a>>,
}

impl<'a> CodeObject<'a> {
    /// Whether the bytes start as an ELF file does.
    pub fn is_elf(bytes: &[u8]) -> bool {
        bytes.starts_with(b"\x7fELF")
    }

    /// The processor number of an architecture's usual chip.
    pub fn machine(arch: Arch) -> u32 {
        MACHINES.iter().find(|(other, _)| *other == arch).map_or(0, |(_, all)| all[0])
    }

    /// Reads a relocatable or a linked code object.
    pub fn read(bytes: &'a [u8]) -> Result<Self, ElfError> {
        let damaged = |error: object::Error| ElfError::Damaged(error.to_string());
        let file = ElfFile64::<LittleEndian>::parse(bytes).map_err(damaged)?;
        let header: &FileHeader64<LittleEndian> = file.elf_header();
        if header.e_machine(LittleEndian) != EM_AMDGPU {
            return Err(ElfError::NotAmdgpu);
        }
        let machine = u32::from(bytes[48]);
        let (arch, _) =
            MACHINES.iter().find(|(_, all)| all.contains(&machine)).ok_or(ElfError::UnsupportedGpu(machine))?;
        let symbols = || file.symbols().chain(file.dynamic_symbols());
        let mut sections = Vec::new();
        for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
            let inside = symbols().filter(|symbol| symbol.section_index() == Some(section.index()));
            let mut symbols: Vec<(usize, String)> = inside
                .filter(|symbol| symbol.kind() != SymbolKind::Section)
                .filter_map(|symbol| {
                    let name = symbol.name().ok().filter(|name| !name.is_empty())?;
                    Some((symbol.address().checked_sub(section.address())? as usize, name.to_owned()))
                })
                .collect();
            symbols.sort();
            symbols.dedup();
            let (name, bytes) = (section.name().map_err(damaged)?, section.data().map_err(damaged)?);
            sections.push(CodeSection { name, address: section.address(), bytes, symbols });
        }
        let wave =
            symbols().filter(|symbol| symbol.name().is_ok_and(|name| name.ends_with(".kd"))).find_map(|symbol| {
                let section = file.section_by_index(symbol.section_index()?).ok()?;
                let byte = section.data_range(symbol.address().checked_add(WAVE32_FLAG.0)?, 1).ok()??;
                Some(if byte.first()? & WAVE32_FLAG.1 != 0 { WaveSize::W32 } else { WaveSize::W64 })
            });
        Ok(CodeObject { arch: *arch, wave: wave.filter(|wave| arch.wave_sizes().contains(wave)), sections })
    }
}
