//! Which line of source an instruction came from, by a code object's DWARF.

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use gimli::{EndianArcSlice, LittleEndian};
use object::read::elf::ElfFile64;
use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget};
use waveproof_encoding::syntax::Fixup;

use crate::Linked;

/// Where the code of a relocatable object is said to start. Readers of DWARF take address 0 for code that was dropped.
const RELOCATABLE_BASE: u64 = 0x1000;

/// Clang compiles an OpenCL kernel as a call of a function that has its body, and whose symbol starts with this.
const OPENCL_BODY: &str = "__clang_ocl_kern_imp_";

type Elf<'a> = ElfFile64<'a, object::LittleEndian>;

/// A place in a source file. It prints as `file:line:column`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceLine {
    /// The path that the compiler saw.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1, if it is known.
    pub column: Option<u32>,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        self.column.iter().try_for_each(|column| write!(f, ":{column}"))
    }
}

/// A code object's table of lines.
pub struct Lines {
    context: addr2line::Context<EndianArcSlice<LittleEndian>>,
    base: u64,
    is_opencl: bool,
}

/// A section of DWARF, with the addresses and offsets that a linker would have filled in.
fn relocated(elf: &Elf<'_>, name: &str, linked: &Linked) -> Option<Vec<u8>> {
    let section = elf.section_by_name(name)?;
    let mut bytes = section.uncompressed_data().ok()?.into_owned();
    for (offset, relocation) in section.relocations() {
        let (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(symbol)) =
            (relocation.flags(), relocation.target())
        else {
            continue;
        };
        let (fixup, symbol) = (Fixup::numbered(r_type.0)?, elf.symbol_by_index(symbol).ok()?);
        let loaded = symbol.section_index().and_then(|section| linked.offset(section.0, symbol.address()));
        let address = loaded.map_or(symbol.address(), |offset| offset.wrapping_add(RELOCATABLE_BASE));
        let value = fixup.apply(address.wrapping_add_signed(relocation.addend()), 0).to_le_bytes();
        bytes.get_mut(offset as usize..)?.get_mut(..fixup.size())?.copy_from_slice(&value[..fixup.size()]);
    }
    Some(bytes)
}

impl Lines {
    /// The table of a code object that was laid out as `linked`, unless it has none that can be read.
    pub fn read(object: &[u8], linked: &Linked) -> Option<Lines> {
        let elf = Elf::parse(object).ok()?;
        elf.section_by_name(".debug_line")?;
        let section = |id: gimli::SectionId| {
            let bytes: Arc<[u8]> = relocated(&elf, id.name(), linked).unwrap_or_default().into();
            Ok::<_, gimli::Error>(EndianArcSlice::new(bytes, LittleEndian))
        };
        let context = addr2line::Context::from_dwarf(gimli::Dwarf::load(section).ok()?).ok()?;
        let base = if elf.kind() == ObjectKind::Relocatable { RELOCATABLE_BASE } else { 0 };
        Some(Lines { context, base, is_opencl: memchr::memmem::find(object, OPENCL_BODY.as_bytes()).is_some() })
    }

    /// The line of the instruction at an offset in the image, then each call that it was inlined at, outward.
    pub fn at(&self, offset: u64) -> Vec<SourceLine> {
        let Ok(mut frames) = self.context.find_frames(offset.wrapping_add(self.base)).skip_all_loads() else {
            return Vec::new();
        };
        let line = |place: addr2line::Location<'_>| {
            let (line, column) = (place.line.filter(|&line| line > 0)?, place.column.filter(|&column| column > 0));
            // Compilers join folders and names without tidying, as in `././kernel.cl`.
            let parts = Path::new(place.file?).components().filter(|part| *part != Component::CurDir);
            Some(SourceLine { file: PathBuf::from_iter(parts).display().to_string(), line, column })
        };
        let mut frames = Vec::from_iter(std::iter::from_fn(|| frames.next().ok()?));
        // The call of a kernel's body is not in the source.
        let name = |frame: &addr2line::Frame<'_, _>| {
            let name = frame.function.as_ref()?.raw_name().ok()?;
            Some(name.trim_start_matches(OPENCL_BODY).to_owned())
        };
        if self.is_opencl
            && matches!(&frames[..], [.., body, kernel] if name(body).is_some() && name(body) == name(kernel))
        {
            frames.pop();
        }
        frames.into_iter().filter_map(|frame| line(frame.location?)).collect()
    }
}
