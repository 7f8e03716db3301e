//! Sections, symbols and relocations: what an assembler makes of a text, and what a code object holds.

use std::borrow::Cow;

use waveproof_encoding::syntax::Fixup;
use waveproof_semantics::{Arch, WaveSize};

/// Sections that no GPU and no loader reads, by the start of their names.
const IRRELEVANT: [&str; 9] = [
    // For debuggers and profilers.
    ".debug",
    ".eh_frame",
    ".stack_sizes",
    // For people.
    ".comment",
    ".AMDGPU.csdata",
    ".AMDGPU.disasm",
    // For linkers. These hold no bytes of the program.
    ".AMDGPU.gpr_maximums",
    ".note.GNU-stack",
    ".llvm",
];

/// What a section is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SectionKind {
    /// Instructions.
    Code,
    /// Data that cannot be written.
    Constants,
    /// Data that can.
    Variables,
    /// `.AMDGPU.config`: the values of hardware registers, for drivers that read no descriptors.
    Registers,
    /// A linker's own tables, and notes. They are loaded, and what they mean is in the rest of the image.
    Tables,
    /// Nothing that bears on what the code does.
    Irrelevant,
}

impl SectionKind {
    /// The kind that a section has by its name alone, if there is one.
    pub(crate) fn of_name(name: &str) -> Option<SectionKind> {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        match name {
            ".AMDGPU.config" => Some(SectionKind::Registers),
            _ if starts(&IRRELEVANT) => Some(SectionKind::Irrelevant),
            _ if starts(&[".text"]) => Some(SectionKind::Code),
            _ if starts(&[".data", ".bss"]) => Some(SectionKind::Variables),
            _ => None,
        }
    }
}

/// A place in a section that a linker fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where, in the section.
    pub offset: u64,
    /// How.
    pub fixup: Fixup,
    /// With which of [`Image::symbols`].
    pub symbol: usize,
    /// What is added to the symbol's address.
    pub addend: i64,
}

/// A run of code or data that stays together.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Section<'a> {
    /// Its name.
    pub name: String,
    /// What it is for.
    pub kind: SectionKind,
    /// Its address in a linked file, and otherwise 0.
    pub address: u64,
    /// What its address is a multiple of.
    pub align: u64,
    /// Its length. Whatever lies beyond `bytes` is 0.
    pub size: u64,
    /// Its contents.
    pub bytes: Cow<'a, [u8]>,
    /// In the order of their offsets.
    pub relocations: Vec<Relocation>,
}

impl Section<'_> {
    pub(crate) fn new(name: &str, kind: SectionKind) -> Self {
        let (name, bytes) = (name.to_owned(), Cow::Borrowed(&[][..]));
        Section { name, kind, address: 0, align: 1, size: 0, bytes, relocations: Vec::new() }
    }

    pub(crate) fn relocations_in(&self, range: std::ops::Range<u64>) -> &[Relocation] {
        let [first, end] = [range.start, range.end].map(|at| self.relocations.partition_point(|it| it.offset < at));
        &self.relocations[first..end.max(first)]
    }

    /// The bytes of a range, without those at the end that are left out because they are 0.
    pub(crate) fn bytes_in(&self, range: std::ops::Range<u64>) -> &[u8] {
        let [start, end] = [range.start, range.end].map(|at| at.min(self.bytes.len() as u64) as usize);
        &self.bytes[start..end.max(start)]
    }
}

/// What a symbol stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// A section, by its position, and an offset in it.
    In(usize, u64),
    /// A number.
    Absolute(u64),
    /// Zeros with this alignment, which the linker finds room for.
    Common(u64),
    /// LDS with this alignment, which the linker finds room for.
    Lds(u64),
    /// Something in another file.
    Undefined,
    /// Something that a listing does not show.
    Lost,
}

/// What a file says that a symbol is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    /// Just a label.
    Plain,
    /// A label that a listing or a comment presents as a function.
    Heading,
    /// A function.
    Function,
    /// Data.
    Object,
    /// The start of its section.
    Section,
}

/// Who can refer to a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// Only its own file.
    Local,
    /// Any file.
    Global,
    /// Any file, and another may define it in its place.
    Weak,
}

/// A name for an address or a number.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symbol {
    /// The name.
    pub name: String,
    /// What it stands for.
    pub place: Place,
    /// What it is said to be.
    pub kind: SymbolKind,
    /// How many bytes it is said to have.
    pub size: Option<u64>,
    /// Who can refer to it.
    pub binding: Binding,
    /// Whether it is out of a loader's sight once the code is linked.
    pub hidden: bool,
    /// The line of text that defines it, from 1, or else 0.
    pub line: usize,
}

impl Symbol {
    pub(crate) fn new(name: &str, place: Place, kind: SymbolKind) -> Symbol {
        Symbol { name: name.to_owned(), place, kind, size: None, binding: Binding::Local, hidden: false, line: 0 }
    }

    /// Whether it is a label that a compiler or a disassembler made up, such as `.LBB0_1`, `BB3` or `L0`.
    pub(crate) fn is_temporary(&self) -> bool {
        let number = self.name.strip_prefix("BB").or(self.name.strip_prefix('L')).unwrap_or(&self.name);
        let is_numbered = !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
        let is_label = matches!(self.kind, SymbolKind::Plain | SymbolKind::Heading) && self.binding == Binding::Local;
        self.kind == SymbolKind::Section || is_label && (self.name.starts_with(".L") || is_numbered)
    }

    /// The kernel that it is the descriptor of.
    pub(crate) fn kernel(&self) -> Option<&str> {
        self.name.strip_suffix(".kd").filter(|_| matches!(self.place, Place::In(..)))
    }
}

/// What an image was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Assembly.
    Text,
    /// What a disassembler printed. It shows only code.
    Listing,
    /// A code object that is yet to be linked.
    Relocatable,
    /// A code object that is ready to load.
    Linked,
}

/// Something that a text says and that no section holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Remark {
    pub(crate) subject: Subject,
    pub(crate) key: String,
    pub(crate) value: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Subject {
    File,
    Kernel(String),
    /// Whichever function has this offset of this section.
    Code(usize, u64),
}

/// A whole file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Image<'a> {
    /// The architecture.
    pub arch: Arch,
    /// What it was read from.
    pub origin: Origin,
    /// Its sections.
    pub sections: Vec<Section<'a>>,
    /// Its symbols.
    pub symbols: Vec<Symbol>,
    /// The wave size in its `.amd_kernel_code_t` blocks or in a compiler's comments.
    pub(crate) wave: Option<WaveSize>,
    /// The documents that tell a runtime how to launch its kernels.
    pub(crate) metadata: Vec<rmpv::Value>,
    pub(crate) remarks: Vec<Remark>,
}

impl<'a> Image<'a> {
    pub(crate) fn new(arch: Arch, origin: Origin) -> Self {
        let (sections, symbols, metadata, remarks) = Default::default();
        Image { arch, origin, sections, symbols, wave: None, metadata, remarks }
    }

    /// The sections that hold instructions, each with its position.
    pub fn code(&self) -> impl Iterator<Item = (usize, &Section<'a>)> {
        self.sections.iter().enumerate().filter(|(_, section)| section.kind == SectionKind::Code)
    }

    /// In a linked image, the section that has an address, and the offset in it.
    pub(crate) fn locate(&self, address: u64) -> Option<(usize, u64)> {
        let loaded = |section: &Section<'_>| !matches!(section.kind, SectionKind::Irrelevant | SectionKind::Registers);
        let within = |(index, section): (usize, &Section<'_>)| {
            Some((index, address.checked_sub(section.address).filter(|&at| at < section.size && loaded(section))?))
        };
        self.sections.iter().enumerate().find_map(within)
    }
}
