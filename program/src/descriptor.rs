//! The kernel descriptor: 64 bytes that say where a kernel starts and what its waves start with.

use waveproof_encoding::syntax::Fixup;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::{Arch, Feature, Mode, Target, WaveSize};

use crate::{Image, Origin, Place, Symbol};

/// What a comparison of two kernels does about a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It must be the same on both sides.
    Same,
    /// It says which registers hold what on entry.
    Input,
    /// It is part of the float mode.
    Mode,
    /// It says how many registers or how much scratch the code has, which must be enough.
    Room,
    /// It is where the code starts, or how much of it to fetch ahead.
    Layout,
}

const RSRC3: u32 = 8 * 44;
const RSRC1: u32 = 8 * 48;
const RSRC2: u32 = 8 * 52;
const PROPERTIES: u32 = 8 * 56;
const PRELOAD: u32 = 8 * 58;

/// A field's name, which follows `.amdhsa_` if it has a directive, its first bit, its width and its role.
type Field = (&'static str, u32, u32, Role);

const FIELDS: [Field; 41] = [
    ("group_segment_fixed_size", 0, 32, Role::Same),
    ("private_segment_fixed_size", 32, 32, Role::Room),
    ("kernarg_size", 64, 32, Role::Same),
    ("entry", 8 * Descriptor::ENTRY_BYTE as u32, 64, Role::Layout),
    ("vgpr_blocks", RSRC1, 6, Role::Room),
    ("sgpr_blocks", RSRC1 + 6, 4, Role::Room),
    ("float_round_mode_32", RSRC1 + 12, 2, Role::Mode),
    ("float_round_mode_16_64", RSRC1 + 14, 2, Role::Mode),
    ("float_denorm_mode_32", RSRC1 + 16, 2, Role::Mode),
    ("float_denorm_mode_16_64", RSRC1 + 18, 2, Role::Mode),
    ("fp16_overflow", RSRC1 + 26, 1, Role::Mode),
    ("workgroup_processor_mode", RSRC1 + 29, 1, Role::Same),
    ("memory_ordered", RSRC1 + 30, 1, Role::Same),
    ("forward_progress", RSRC1 + 31, 1, Role::Same),
    ("enable_private_segment", RSRC2, 1, Role::Room),
    ("user_sgpr_count", RSRC2 + 1, 5, Role::Input),
    ("system_sgpr_workgroup_id_x", RSRC2 + 7, 1, Role::Input),
    ("system_sgpr_workgroup_id_y", RSRC2 + 8, 1, Role::Input),
    ("system_sgpr_workgroup_id_z", RSRC2 + 9, 1, Role::Input),
    ("system_sgpr_workgroup_info", RSRC2 + 10, 1, Role::Input),
    ("system_vgpr_workitem_id", RSRC2 + 11, 2, Role::Input),
    ("exception_fp_ieee_invalid_op", RSRC2 + 24, 1, Role::Same),
    ("exception_fp_denorm_src", RSRC2 + 25, 1, Role::Same),
    ("exception_fp_ieee_div_zero", RSRC2 + 26, 1, Role::Same),
    ("exception_fp_ieee_overflow", RSRC2 + 27, 1, Role::Same),
    ("exception_fp_ieee_underflow", RSRC2 + 28, 1, Role::Same),
    ("exception_fp_ieee_inexact", RSRC2 + 29, 1, Role::Same),
    ("exception_int_div_zero", RSRC2 + 30, 1, Role::Same),
    ("user_sgpr_private_segment_buffer", PROPERTIES, 1, Role::Input),
    ("user_sgpr_dispatch_ptr", PROPERTIES + 1, 1, Role::Input),
    ("user_sgpr_queue_ptr", PROPERTIES + 2, 1, Role::Input),
    ("user_sgpr_kernarg_segment_ptr", PROPERTIES + 3, 1, Role::Input),
    ("user_sgpr_dispatch_id", PROPERTIES + 4, 1, Role::Input),
    ("user_sgpr_flat_scratch_init", PROPERTIES + 5, 1, Role::Input),
    ("user_sgpr_private_segment_size", PROPERTIES + 6, 1, Role::Input),
    ("wavefront_size32", PROPERTIES + 10, 1, Role::Same),
    ("uses_dynamic_stack", PROPERTIES + 11, 1, Role::Same),
    ("user_sgpr_kernarg_preload_length", PRELOAD, 7, Role::Input),
    ("user_sgpr_kernarg_preload_offset", PRELOAD + 7, 9, Role::Input),
    ("priority", RSRC1 + 10, 2, Role::Same),
    ("trap_handler", RSRC2 + 6, 1, Role::Same),
];
/// The fields that only the chips with a feature have.
const FEATURE_FIELDS: [(Feature, Field); 10] = [
    (Feature::UnifiedAgprs, ("accum_blocks", RSRC3, 6, Role::Room)),
    (Feature::UnifiedAgprs, ("tg_split", RSRC3 + 16, 1, Role::Same)),
    (Feature::SharedVgprs, ("shared_vgpr_count", RSRC3, 4, Role::Same)),
    (Feature::SharedVgprs, ("inst_pref_size", RSRC3 + 4, 6, Role::Layout)),
    (Feature::RoundRobinScheduling, ("round_robin_scheduling", RSRC1 + 21, 1, Role::Same)),
    (Feature::RoundRobinScheduling, ("inst_pref_size", RSRC3 + 4, 8, Role::Layout)),
    (Feature::ScratchBuffer, ("system_sgpr_private_segment_wavefront_offset", RSRC2, 1, Role::Room)),
    (Feature::Clusters, ("named_barrier_count", RSRC3 + 14, 3, Role::Same)),
    (Feature::IeeeMode, ("dx10_clamp", RSRC1 + 21, 1, Role::Mode)),
    (Feature::IeeeMode, ("ieee_mode", RSRC1 + 23, 1, Role::Mode)),
];

/// What an assembler sets to something other than 0 unless a directive says otherwise.
const DEFAULTS: [(&str, u64); 4] =
    [("system_sgpr_workgroup_id_x", 1), ("float_denorm_mode_16_64", 3), ("dx10_clamp", 1), ("ieee_mode", 1)];
/// More of those, each for the chips with a feature.
const FEATURE_DEFAULTS: [(Feature, &str); 3] = [
    (Feature::WorkgroupProcessors, "workgroup_processor_mode"),
    (Feature::NullRegister, "memory_ordered"),
    (Feature::NullRegister, "forward_progress"),
];

/// Code that has its arguments preloaded starts this far in, behind a prologue for firmware that cannot do that.
const PRELOAD_PROLOGUE: u64 = 256;

/// How many SGPRs a chip that counts them keeps at the top of a wave's, if the wave uses VCC, the XNACK mask and the
/// base of scratch. They lie in that order from the top, and the base is always there unless a kernel sets it up.
pub fn reserved_sgprs(arch: Arch, [vcc, xnack, scratch]: [bool; 3]) -> u32 {
    2 * [vcc, xnack, scratch || !arch.has(Feature::ScratchBuffer)]
        .iter()
        .rposition(|&it| it)
        .map_or(0, |at| at as u32 + 1)
}

/// The numbered SGPRs in so many blocks, for code that needs no more reserved ones than any.
pub(crate) fn numbered_sgprs(arch: Arch, blocks: u32) -> u32 {
    8 * blocks - reserved_sgprs(arch, [false; 3])
}

/// What a run of the first SGPRs holds on entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum UserSgpr {
    /// A buffer resource for the scratch of all waves, on the chips whose kernels set it up.
    ScratchBuffer,
    /// The address of the dispatch packet.
    DispatchPacket,
    /// The address of the queue.
    Queue,
    /// The address of the arguments.
    Kernarg,
    /// The number of the dispatch.
    DispatchId,
    /// The base of the same.
    ScratchBase,
    /// The size of a lane's scratch.
    ScratchSize,
    /// This dword of the arguments.
    Preloaded(usize),
}

impl UserSgpr {
    /// How many registers it takes.
    pub fn dwords(self) -> u8 {
        match self {
            UserSgpr::ScratchBuffer => 4,
            UserSgpr::ScratchSize | UserSgpr::Preloaded(_) => 1,
            _ => 2,
        }
    }
}

/// The float settings in a value of `COMPUTE_PGM_RSRC1`.
pub fn mode_of_rsrc1(rsrc1: u32) -> Mode {
    let flags = [(21, Mode::DX10_CLAMP), (23, Mode::IEEE), (26, Mode::FP16_OVERFLOW)];
    let set = flags.iter().filter(|(bit, _)| rsrc1 >> bit & 1 != 0);
    Mode::from_register(set.fold(rsrc1 >> 12 & 0xff, |mode, (_, flag)| mode | flag), !0)
}

/// How many VGPRs one step of a register count stands for.
pub(crate) fn vgpr_granule(arch: Arch, wave: WaveSize) -> u32 {
    if wave == WaveSize::W32 && arch.wave_sizes().len() > 1 { 8 } else { arch.row().vgpr_granule }
}

/// What the hardware puts in a wave's SGPRs after the user's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SystemSgpr {
    /// The workgroup's position along this axis.
    WorkgroupId(usize),
    /// The number of waves in the workgroup, and which of them this is.
    WorkgroupInfo,
}

/// The system SGPRs that a value of `COMPUTE_PGM_RSRC2` asks for, each with its number.
pub fn system_sgprs(rsrc2: u32) -> impl Iterator<Item = (u8, SystemSgpr)> {
    let all = (0..3).map(SystemSgpr::WorkgroupId).chain([SystemSgpr::WorkgroupInfo]);
    let enabled = all.zip(7..).filter(move |(_, bit)| rsrc2 >> bit & 1 != 0);
    ((rsrc2 >> 1 & 31) as u8..).zip(enabled.map(|(input, _)| input))
}

/// The SGPR after those, which has the distance to the wave's own scratch on the chips whose kernels set that up.
pub fn scratch_offset_sgpr(arch: Arch, rsrc2: u32) -> Option<u8> {
    let number = (rsrc2 >> 1 & 31) as u8 + system_sgprs(rsrc2).count() as u8;
    (arch.has(Feature::ScratchBuffer) && rsrc2 & 1 != 0).then_some(number)
}

/// The registers that each wave of a kernel gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocated {
    pub(crate) vgprs: u32,
    /// There are none on a chip without such a file, where the VGPRs take their numbers.
    pub(crate) agprs: Option<u32>,
    /// On some chips a wave has all of them.
    sgprs: Option<u32>,
}

impl Allocated {
    /// If a register is beyond those of its file: how many the wave has, and what they are called.
    pub fn limit_passed_by(self, reg: Reg) -> Option<(u32, &'static str)> {
        /// Registers with higher codes, such as VCC, have names and are always there.
        const NUMBERED_SGPRS: u8 = 102;
        let (number, count, file) = match reg {
            Reg::Sgpr(code @ ..NUMBERED_SGPRS) => (code.into(), self.sgprs?, "SGPRs"),
            Reg::Vgpr(index @ Reg::FIRST_ACC..) if let Some(agprs) = self.agprs => {
                (index - Reg::FIRST_ACC, agprs, "AGPRs")
            }
            Reg::Vgpr(index) => (index, self.vgprs, "VGPRs"),
            _ => return None,
        };
        (u32::from(number) >= count).then_some((count, file))
    }
}

/// What a kernel uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Needs {
    /// VGPRs; at least one.
    pub vgprs: u32,
    /// AGPRs.
    pub agprs: u32,
    /// Numbered SGPRs.
    pub sgprs: u32,
    /// Bytes of LDS in each workgroup.
    pub lds_bytes: u32,
    /// Bytes of scratch in each lane.
    pub scratch_bytes: u32,
    /// Bytes of arguments.
    pub kernarg_bytes: u32,
}

impl Needs {
    /// The vector and the scalar registers as the hardware counts them: with the AGPRs, and with those that it keeps.
    pub fn counts(self, arch: Arch) -> [u32; 2] {
        let vectors = match self.agprs > 0 && arch.has(Feature::UnifiedAgprs) {
            true => self.vgprs.next_multiple_of(4) + self.agprs,
            false => self.vgprs.max(self.agprs),
        };
        [vectors, self.sgprs + if arch.has(Feature::CountedSgprs) { reserved_sgprs(arch, [true; 3]) } else { 2 }]
    }
}

/// A kernel descriptor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Descriptor {
    arch: Arch,
    pub(crate) bytes: [u8; Descriptor::SIZE],
}

impl Descriptor {
    /// Its length in bytes.
    pub const SIZE: usize = 64;
    /// The byte that has the distance from the descriptor to the code.
    pub const ENTRY_BYTE: u64 = 16;

    /// The descriptor at the start of these bytes, if there are enough.
    pub fn read(arch: Arch, bytes: &[u8]) -> Option<Descriptor> {
        Some(Descriptor { arch, bytes: *bytes.first_chunk()? })
    }

    /// What an `.amdhsa_kernel` block without directives stands for.
    pub(crate) fn usual(target: Target) -> Descriptor {
        let mut descriptor = Descriptor { arch: target.arch(), bytes: [0; Descriptor::SIZE] };
        let more = FEATURE_DEFAULTS.into_iter().filter(|it| target.arch().has(it.0)).map(|it| (it.1, 1));
        DEFAULTS.into_iter().chain(more).for_each(|(name, value)| _ = descriptor.set(name, value));
        descriptor.set("wavefront_size32", (target.wave() == WaveSize::W32).into());
        descriptor
    }

    /// The descriptor of a kernel that starts in the default float mode, with the address of its arguments, its
    /// workgroup's three ids and its work-items' three ids.
    pub fn for_kernel(target: Target, needs: Needs) -> Descriptor {
        let (arch, mut descriptor) = (target.arch(), Descriptor::usual(target));
        let [vectors, scalars] = needs.counts(arch);
        let settings = [
            ("group_segment_fixed_size", needs.lds_bytes),
            ("private_segment_fixed_size", needs.scratch_bytes),
            ("enable_private_segment", (needs.scratch_bytes > 0).into()),
            ("kernarg_size", needs.kernarg_bytes),
            ("vgpr_blocks", vectors.div_ceil(vgpr_granule(arch, target.wave())) - 1),
            ("sgpr_blocks", if arch.has(Feature::CountedSgprs) { scalars.div_ceil(8) - 1 } else { 0 }),
            ("accum_blocks", needs.vgprs.div_ceil(4) - 1),
            ("float_denorm_mode_32", 3),
            ("user_sgpr_kernarg_segment_ptr", 1),
            ("user_sgpr_count", 2),
            ("system_sgpr_workgroup_id_y", 1),
            ("system_sgpr_workgroup_id_z", 1),
            ("system_vgpr_workitem_id", 2),
        ];
        settings.into_iter().for_each(|(name, value)| _ = descriptor.set(name, value.into()));
        descriptor
    }

    /// As it lies in a code object.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    fn fields(&self) -> impl Iterator<Item = Field> + use<> {
        let arch = self.arch;
        let own = FEATURE_FIELDS.into_iter().filter(move |&(feature, _)| arch.has(feature));
        FIELDS.into_iter().chain(own.map(|(_, field)| field))
    }

    fn bits(&self, first: u32, width: u32) -> u64 {
        let bit = |at: u32| u64::from(self.bytes[at as usize / 8] >> (at % 8) & 1);
        (0..width).fold(0, |value, at| value | bit(first + at) << at)
    }

    /// The registers that it allocates.
    pub fn allocated(&self) -> Allocated {
        let blocks = |name| self.get(name) as u32 + 1;
        let vectors = blocks("vgpr_blocks") * vgpr_granule(self.arch, self.wave());
        let is_unified = self.arch.has(Feature::UnifiedAgprs);
        let vgprs = if is_unified { vectors.min(4 * blocks("accum_blocks")) } else { vectors };
        let agprs = self.arch.has(Feature::Agprs).then_some(if is_unified { vectors - vgprs } else { vectors });
        let sgprs = self.arch.has(Feature::CountedSgprs).then(|| 8 * blocks("sgpr_blocks"));
        Allocated { vgprs, agprs, sgprs }
    }

    /// A field by the name of its directive, without `.amdhsa_`. It is 0 if the chip lacks it.
    pub fn get(&self, name: &str) -> u64 {
        self.fields().find(|field| field.0 == name).map_or(0, |(_, first, width, _)| self.bits(first, width))
    }

    /// False if the chip has no such field, or the value does not fit.
    pub(crate) fn set(&mut self, name: &str, value: u64) -> bool {
        let fits = |field: &Field| field.0 == name && value.checked_shr(field.2).unwrap_or(0) == 0;
        let Some((_, first, width, _)) = self.fields().find(fits) else { return false };
        for (from, to) in (0..width).zip(first..) {
            let byte = &mut self.bytes[to as usize / 8];
            *byte = *byte & !(1 << (to % 8)) | ((value >> from & 1) as u8) << (to % 8);
        }
        true
    }

    /// The fields with a role, each with its value. Bits that belong to no field count as [`Role::Same`].
    pub(crate) fn with_role(&self, role: Role) -> Vec<(String, u64)> {
        let named = self.fields().filter(|field| field.3 == role);
        let mut all: Vec<_> =
            named.map(|(name, first, width, _)| (format!("`.amdhsa_{name}`"), self.bits(first, width))).collect();
        if role == Role::Same {
            let mut rest = self.clone();
            self.fields().for_each(|field| _ = rest.set(field.0, 0));
            let set = rest.bytes.into_iter().enumerate().filter(|&(_, byte)| byte != 0);
            all.extend(set.map(|(at, byte)| (format!("byte {at} of the kernel descriptor"), byte.into())));
        }
        all
    }

    /// The wave size.
    pub fn wave(&self) -> WaveSize {
        if self.get("wavefront_size32") == 1 { WaveSize::W32 } else { WaveSize::W64 }
    }

    /// The float settings.
    pub fn mode(&self) -> Mode {
        mode_of_rsrc1(self.bits(RSRC1, 32) as u32)
    }

    /// `COMPUTE_PGM_RSRC2`, which has the number of user SGPRs and says which system SGPRs follow them.
    pub fn rsrc2(&self) -> u32 {
        self.bits(RSRC2, 32) as u32
    }

    /// What the first SGPRs hold, in order.
    pub fn user_sgprs(&self) -> Vec<UserSgpr> {
        use UserSgpr::*;
        let all = [ScratchBuffer, DispatchPacket, Queue, Kernarg, DispatchId, ScratchBase, ScratchSize];
        let enabled =
            all.into_iter().zip(PROPERTIES..).filter(|&(_, bit)| self.bits(bit, 1) == 1).map(|(input, _)| input);
        let [first, count] =
            ["offset", "length"].map(|it| self.get(&format!("user_sgpr_kernarg_preload_{it}")) as usize);
        enabled.chain((first..first + count).map(Preloaded)).collect()
    }

    /// How far into the kernel's code a wave starts, on firmware that preloads arguments.
    pub fn prologue(&self) -> u64 {
        if self.get("user_sgpr_kernarg_preload_length") == 0 { 0 } else { PRELOAD_PROLOGUE }
    }
}

impl Image<'_> {
    /// Each kernel's name, with the symbol of its descriptor.
    pub fn kernels(&self) -> impl Iterator<Item = (&str, &Symbol)> {
        self.symbols.iter().filter_map(|symbol| Some((symbol.kernel()?, symbol)))
    }

    pub(crate) fn descriptor(&self, symbol: &Symbol) -> Option<Descriptor> {
        let Place::In(section, offset) = symbol.place else { return None };
        Descriptor::read(self.arch, self.sections[section].bytes_in(offset..u64::MAX))
    }

    /// The section and the offset of the code that a descriptor leads to.
    pub(crate) fn entry(&self, symbol: &Symbol) -> Option<(usize, u64)> {
        let Place::In(index, offset) = symbol.place else { return None };
        let (section, field) = (&self.sections[index], offset.checked_add(Descriptor::ENTRY_BYTE)?);
        match section.relocations_in(field..field.checked_add(8)?) {
            [] => {
                let to = offset.wrapping_add(self.descriptor(symbol)?.get("entry"));
                if self.origin == Origin::Linked {
                    self.locate(section.address.wrapping_add(to))
                } else {
                    Some((index, to))
                }
            }
            [relocation] if (relocation.offset, relocation.fixup) == (field, Fixup::Relative64) => {
                let Place::In(to, start) = self.symbols[relocation.symbol].place else { return None };
                Some((to, start.wrapping_add_signed(relocation.addend).wrapping_sub(Descriptor::ENTRY_BYTE)))
            }
            _ => None,
        }
    }
}
