//! Code as the one kernel of a relocatable ELF code object, in version 5 of AMD's HSA ABI.
//!
//! The file always has the same seven sections, so it is written here: a general writer would be most of the time that
//! this crate adds to a build.

use rmpv::Value;
use waveproof_semantics::{Arch, Mode, WaveSize};

use super::Code;

/// The SGPRs that a kernel starts with: the address of its arguments, then its workgroup's x, y and z.
const INITIAL_SGPRS: u32 = 5;
/// VCC, the XNACK mask and the scratch base, which CDNA counts among the SGPRs.
const EXTRA_SGPRS: u32 = 6;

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

/// Little-endian numbers, each with its size in bytes.
fn record(fields: &[(usize, u64)]) -> Vec<u8> {
    fields.iter().flat_map(|&(size, value)| value.to_le_bytes().into_iter().take(size)).collect()
}

fn map<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::Map(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
}

impl Code {
    /// The VGPRs, those with the AGPRs that follow them, and the SGPRs.
    fn counts(&self) -> [u32; 3] {
        let [vgprs, sgprs, agprs] = self.allocation.counts.map(u32::from);
        let all = if agprs > 0 { vgprs.max(1).next_multiple_of(4) + agprs } else { vgprs.max(1) };
        [vgprs.max(1), all, sgprs.max(INITIAL_SGPRS) + if self.target().arch().is_cdna() { EXTRA_SGPRS } else { 2 }]
    }

    fn descriptor(&self, kernel: &Kernel) -> Vec<u8> {
        let (arch, wave32) = (self.target().arch(), self.target().wave() == WaveSize::W32);
        let ([vgprs, all, sgprs], mode) = (self.counts(), Mode::STANDARD.register(arch));
        let flag = |bit: u32, on: bool| u32::from(on) << bit;
        let mut rsrc1 = all.div_ceil(if wave32 || arch.is_cdna() { 8 } else { 4 }) - 1;
        rsrc1 |= (mode & 0xff) << 12 | flag(21, mode & Mode::DX10_CLAMP != 0) | flag(23, mode & Mode::IEEE != 0);
        // RDNA has a fixed number of SGPRs, and bits for workgroup processors, ordered memory and forward progress.
        rsrc1 |= if arch.is_cdna() { (sgprs.div_ceil(8) - 1) << 6 } else { 7 << 29 };
        // Scratch, two user SGPRs, three workgroup ids and three work-item ids.
        let rsrc2 = flag(0, kernel.scratch_bytes > 0) | 2 << 1 | 7 << 7 | 2 << 11;
        let rsrc3 = if arch.is_cdna() { vgprs.div_ceil(4) - 1 } else { 0 };
        let mut dwords = [0; 16];
        dwords[..3].copy_from_slice(&[kernel.lds_bytes, kernel.scratch_bytes, kernel.kernarg_bytes()]);
        dwords[11..15].copy_from_slice(&[rsrc3, rsrc1, rsrc2, flag(3, true) | flag(10, wave32)]);
        dwords.map(u32::to_le_bytes).concat()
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
        let [_, vgprs, sgprs] = self.counts();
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
        let mut note = [record(&[(4, 7), (4, text.len() as u64), (4, 32)]), b"AMDGPU\0\0".to_vec(), text].concat();
        note.resize(note.len().next_multiple_of(4), 0);
        note
    }

    /// A relocatable code object for the architecture's usual chip, with this code as its kernel. `waveproof run` takes
    /// it as it is, and `ld.lld -shared` links it.
    pub fn elf(&self, kernel: &Kernel) -> Vec<u8> {
        const SECTION_NAMES: [&str; 7] = ["", ".text", ".rodata", ".rela.rodata", ".note", ".symtab", ".strtab"];
        let descriptor_name = format!("{}.kd", kernel.name);
        let names = [&SECTION_NAMES[..], &[&kernel.name, &descriptor_name]].concat();
        let name = |index: usize| names[..index].iter().map(|name| name.len() as u64 + 1).sum::<u64>();
        // Global and protected: a function in section 1, and an object in section 2.
        let symbol = |index, info, section, size| {
            record(&[(4, name(index)), (1, info), (1, 3), (2, section), (8, 0), (8, size)])
        };
        let symbols = [vec![0; 24], symbol(7, 0x12, 1, self.bytes().len() as u64), symbol(8, 0x11, 2, 64)].concat();
        // The descriptor holds the distance from its start to the code, 16 bytes in, as an R_AMDGPU_REL64.
        let relocation = record(&[(8, 16), (8, 1 << 32 | 5), (8, 16)]);
        // The contents, then the type, flags, link, info, alignment and entry size.
        let sections = [
            (self.bytes().to_vec(), [1, 6, 0, 0, 256, 0]),
            (self.descriptor(kernel), [1, 2, 0, 0, 64, 0]),
            (relocation, [4, 0x40, 5, 2, 8, 24]),
            (self.note(kernel), [7, 2, 0, 0, 4, 0]),
            (symbols, [2, 0, 6, 1, 8, 24]),
            ((names.join("\0") + "\0").into_bytes(), [3, 0, 0, 0, 1, 0]),
        ];
        let (mut file, mut table) = (vec![0; 64], vec![0; 64]);
        for (index, (bytes, [kind, flags, link, info, alignment, entry])) in sections.into_iter().enumerate() {
            file.resize(file.len().next_multiple_of(alignment as usize), 0);
            table.extend(record(&[(4, name(index + 1)), (4, kind), (8, flags), (8, 0), (8, file.len() as u64)]));
            table.extend(record(&[(8, bytes.len() as u64), (4, link), (4, info), (8, alignment), (8, entry)]));
            file.extend(bytes);
        }
        file.resize(file.len().next_multiple_of(8), 0);
        let header = header(self.target().arch(), file.len() as u64, SECTION_NAMES.len() as u64);
        file[..64].copy_from_slice(&header);
        file.extend(table);
        file
    }
}

/// The header of a file whose last section has the names.
fn header(arch: Arch, table: u64, sections: u64) -> Vec<u8> {
    // CDNA code runs with XNACK and SRAM ECC either on or off.
    let flags = u64::from(waveproof_program::machine(arch)) | if arch.is_cdna() { 0x500 } else { 0 };
    let identity = b"\x7fELF\x02\x01\x01\x40\x03\0\0\0\0\0\0\0".to_vec();
    let kind = record(&[(2, 1), (2, 224), (4, 1), (8, 0), (8, 0), (8, table), (4, flags)]);
    [identity, kind, record(&[(2, 64), (2, 0), (2, 0), (2, 64), (2, sections), (2, sections - 1)])].concat()
}
