//! Code as the one kernel of a relocatable ELF code object, in version 5 of AMD's HSA ABI.

use object::write::elf::{FileHeader, Rel, SectionHeader, Sym, Writer};
use object::{Endianness, elf};
use rmpv::Value;
use waveproof_program::{Descriptor, Fixup, Needs};
use waveproof_semantics::Feature;

use super::Code;

/// The numbers of AMD's HSA ABI, of its version for code objects of version 5, and of the note with the metadata.
const HSA: (u8, u8, u32) = (64, 3, 32);
/// The flags for code that runs with XNACK, and with ECC, either on or off.
const ANY_SETTING: [(Feature, u32); 2] = [(Feature::Xnack, 0x100), (Feature::Ecc, 0x400)];

/// The SGPRs that a kernel starts with: the address of its arguments, then its workgroup's x, y and z.
const INITIAL_SGPRS: u32 = 5;

/// What a code object says about a kernel besides its code.
///
/// A wave starts with [`KERNARG`](super::KERNARG), [`WORK_ITEM_IDS`](super::WORK_ITEM_IDS), the default float mode, and
/// its workgroup's x, y and z in `s2` to `s4`. RDNA4 has those in `ttmp9` and in the halves of `ttmp7`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    name: String,
    /// The offset, the size, and whether it is a pointer.
    arguments: Vec<(u32, u32, bool)>,
    lds_bytes: u32,
    scratch_bytes: u32,
}

impl Kernel {
    /// A kernel with this symbol, and no arguments, LDS or scratch. A symbol ends at a NUL.
    pub fn new(name: &str) -> Self {
        let name = name.split('\0').next().unwrap_or_default().to_owned();
        Kernel { name, arguments: Vec::new(), lds_bytes: 0, scratch_bytes: 0 }
    }

    /// Adds a pointer to global memory to the arguments. Each argument is naturally aligned.
    pub fn buffer(self) -> Self {
        self.argument(8, 8, true)
    }

    /// Adds an argument with the size and the alignment of `T`.
    pub fn value<T>(self) -> Self {
        self.argument(size_of::<T>() as u32, align_of::<T>() as u32, false)
    }

    /// Sets the bytes of LDS for each workgroup.
    pub fn lds(self, lds_bytes: u32) -> Self {
        Kernel { lds_bytes, ..self }
    }

    /// Sets the bytes of scratch for each lane.
    pub fn scratch(self, scratch_bytes: u32) -> Self {
        Kernel { scratch_bytes, ..self }
    }

    fn argument(mut self, size: u32, alignment: u32, is_pointer: bool) -> Self {
        self.arguments.push((self.kernarg_bytes().next_multiple_of(alignment), size, is_pointer));
        self
    }

    fn kernarg_bytes(&self) -> u32 {
        self.arguments.last().map_or(0, |(offset, size, _)| offset + size)
    }
}

fn map<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::Map(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
}

impl Code {
    fn needs(&self, kernel: &Kernel) -> Needs {
        let [vgprs, sgprs, agprs] = self.allocation.counts.map(u32::from);
        let Kernel { lds_bytes, scratch_bytes, .. } = *kernel;
        let (vgprs, sgprs, kernarg_bytes) = (vgprs.max(1), sgprs.max(INITIAL_SGPRS), kernel.kernarg_bytes());
        Needs { vgprs, agprs, sgprs, lds_bytes, scratch_bytes, kernarg_bytes }
    }

    fn note(&self, kernel: &Kernel) -> Vec<u8> {
        let argument = |&(offset, size, is_pointer): &(u32, u32, bool)| {
            let (offset, size) = ((".offset", offset.into()), (".size", size.into()));
            match is_pointer {
                true => {
                    map([(".address_space", "global".into()), offset, size, (".value_kind", "global_buffer".into())])
                }
                false => map([offset, size, (".value_kind", "by_value".into())]),
            }
        };
        let [vgprs, sgprs] = self.needs(kernel).counts(self.target().arch());
        let entry = map([
            (".agpr_count", self.allocation.counts[2].into()),
            (".args", Value::Array(kernel.arguments.iter().map(argument).collect())),
            (".group_segment_fixed_size", kernel.lds_bytes.into()),
            (".kernarg_segment_align", 16.into()),
            (".kernarg_segment_size", kernel.kernarg_bytes().into()),
            (".max_flat_workgroup_size", 1024.into()),
            (".name", kernel.name.as_str().into()),
            (".private_segment_fixed_size", kernel.scratch_bytes.into()),
            (".sgpr_count", sgprs.into()),
            (".symbol", format!("{}.kd", kernel.name).into()),
            (".vgpr_count", vgprs.into()),
            (".wavefront_size", self.target().wave().lanes().into()),
        ]);
        let document = map([
            ("amdhsa.kernels", Value::Array(vec![entry])),
            ("amdhsa.target", format!("amdgcn-amd-amdhsa--{}", self.target().arch().chips()[0]).into()),
            ("amdhsa.version", Value::Array(vec![1.into(), 2.into()])),
        ]);
        let mut text = Vec::new();
        rmpv::encode::write_value(&mut text, &document).expect("a vector takes any bytes");
        let header = [7, text.len() as u32, HSA.2].map(u32::to_le_bytes);
        let mut note = [header.as_flattened(), b"AMDGPU\0\0", &text].concat();
        note.resize(note.len().next_multiple_of(4), 0);
        note
    }

    /// A relocatable code object for the architecture's usual chip, with this code as its kernel. `waveproof run` takes
    /// it as it is, and `ld.lld -shared` links it.
    pub fn elf(&self, kernel: &Kernel) -> Vec<u8> {
        self.write_elf(kernel).expect("a vector takes any bytes")
    }

    fn write_elf(&self, kernel: &Kernel) -> object::write::Result<Vec<u8>> {
        let (arch, descriptor_name, mut file) = (self.target().arch(), format!("{}.kd", kernel.name), Vec::new());
        let (descriptor, note) = (Descriptor::for_kernel(self.target(), self.needs(kernel)), self.note(kernel));
        let sections = [
            (".text", self.bytes(), elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR, 256),
            (".rodata", descriptor.bytes(), elf::SHT_PROGBITS, elf::SHF_ALLOC, 64),
            (".note", &note, elf::SHT_NOTE, elf::SHF_ALLOC, 4),
        ];
        let symbols = [(&kernel.name, elf::STT_FUNC), (&descriptor_name, elf::STT_OBJECT)];

        // The writer wants room for everything first, and then the contents in the same order.
        let mut writer = Writer::new(Endianness::Little, true, &mut file);
        writer.reserve_file_header();
        let places = sections.map(|(name, bytes, _, _, align)| {
            let (name, index) = (writer.add_section_name(name.as_bytes()), writer.reserve_section_index());
            (name, index, writer.reserve(bytes.len() as u64, align))
        });
        let relocations_name = writer.add_section_name(b".rela.rodata");
        writer.reserve_section_index();
        let relocations = writer.reserve_relocations(1, true);
        let named = [0, 1]
            .map(|at| (writer.add_string(symbols[at].0.as_bytes()), writer.reserve_symbol_index(Some(places[at].1))));
        let symtab = writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        writer.reserve_strtab_section_index();
        writer.reserve_strtab()?;
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();

        let settings = ANY_SETTING.iter().filter(|it| arch.has(it.0)).map(|it| it.1).sum::<u32>();
        writer.write_file_header(&FileHeader {
            os_abi: elf::OsAbi(HSA.0),
            abi_version: HSA.1,
            e_type: elf::ET_REL,
            e_machine: elf::EM_AMDGPU,
            e_entry: 0,
            e_flags: elf::FileFlags(arch.row().machines[0] | settings),
        })?;
        for (_, bytes, _, _, align) in sections {
            writer.write_align(align);
            writer.write(bytes);
        }
        // The descriptor holds the distance from its start to the code.
        let (r_offset, r_type) = (Descriptor::ENTRY_BYTE, elf::RelocationType(Fixup::Relative64 as u32));
        writer.write_align_relocation();
        writer.write_relocation(true, &Rel { r_offset, r_sym: named[0].1.0, r_type, r_addend: r_offset as i64 });
        writer.write_null_symbol();
        for (at, (_, kind)) in symbols.into_iter().enumerate() {
            writer.write_symbol(&Sym {
                section: Some(places[at].1.0),
                st_name: writer.string_offset(Some(named[at].0)),
                st_info: elf::SymbolInfo::new(elf::STB_GLOBAL, kind),
                st_other: elf::SymbolOther(0).with_visibility(elf::STV_PROTECTED),
                st_shndx: elf::SHN_UNDEF,
                st_value: 0,
                st_size: sections[at].1.len() as u64,
            });
        }
        writer.write_strtab();
        writer.write_shstrtab();
        writer.write_null_section_header();
        for ((_, bytes, sh_type, sh_flags, sh_addralign), (name, _, sh_offset)) in sections.into_iter().zip(places) {
            let (sh_name, sh_size) = (writer.section_name_offset(Some(name)), bytes.len() as u64);
            let header =
                SectionHeader { sh_name, sh_type, sh_flags, sh_offset, sh_size, sh_addralign, ..Default::default() };
            writer.write_section_header(&header);
        }
        writer.write_relocation_section_header(relocations_name, places[1].1, symtab, relocations, 1, true);
        writer.write_symtab_section_header(1);
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        Ok(file)
    }
}
