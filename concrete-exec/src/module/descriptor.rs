//! The kernel descriptor: where a kernel starts and what its waves start with.

use waveproof_program::{Allocated, UserSgpr};
use waveproof_semantics::{Arch, Mode, WaveSize};

use super::{LoadError, malformed};

/// What a user SGPR, or a run of them, is set to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Preset {
    /// Something that has no counterpart here.
    Zeros(u8),
    DispatchPacket,
    Queue,
    Kernarg,
    ScratchSize,
    /// A buffer resource for the scratch of all waves, and the address of the same.
    ScratchBuffer,
    ScratchBase,
    /// This dword of the kernel's arguments.
    Preloaded(usize),
    Value(u32),
}

#[derive(Clone, Debug)]
pub(crate) struct Descriptor {
    /// The first instruction's offset in the image.
    pub(crate) entry: u64,
    pub(crate) lds_bytes: u32,
    pub(crate) scratch_bytes: u32,
    pub(crate) kernarg_bytes: u32,
    pub(crate) dynamic_stack: bool,
    pub(crate) mode: u32,
    pub(crate) user_sgprs: Vec<Preset>,
    /// `COMPUTE_PGM_RSRC2`, which has the number of user SGPRs and says which system SGPRs follow them.
    pub(crate) rsrc2: u32,
    /// How many registers a wave gets, if that is known.
    pub(crate) allocated: Option<Allocated>,
}

/// What a descriptor would say, for [`Kernel::from_code`](super::Kernel::from_code).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RawKernel {
    /// The first SGPRs. If there are none, `s[0:1]` points at the launch's arguments.
    pub user_sgprs: Vec<u32>,
    /// `COMPUTE_PGM_RSRC2`. The default has two user SGPRs, then the workgroup's three ids, and work-item ids in `v0`.
    pub rsrc2: u32,
    /// The float settings.
    pub mode: Mode,
    /// The size of LDS; 64 KiB by default.
    pub lds_bytes: u32,
    /// The size of each lane's scratch; 64 KiB by default.
    pub scratch_bytes: u32,
}

impl Default for RawKernel {
    fn default() -> Self {
        let rsrc2 = 2 << 1 | 0b111 << 7 | 2 << 11;
        RawKernel { user_sgprs: Vec::new(), rsrc2, mode: Mode::STANDARD, lds_bytes: 1 << 16, scratch_bytes: 1 << 16 }
    }
}

impl RawKernel {
    /// The float settings in a value of `COMPUTE_PGM_RSRC1`.
    pub fn mode_of_rsrc1(rsrc1: u32) -> Mode {
        waveproof_program::mode_of_rsrc1(rsrc1)
    }
}

impl Descriptor {
    pub(super) fn read(arch: Arch, image: &[u8], offset: u64) -> Result<(Descriptor, WaveSize), LoadError> {
        let read = image.get(offset as usize..).and_then(|bytes| waveproof_program::Descriptor::read(arch, bytes));
        let read = read.ok_or_else(|| malformed("a kernel descriptor lies outside it"))?;
        let preset = |input: UserSgpr| match input {
            UserSgpr::DispatchPacket => Preset::DispatchPacket,
            UserSgpr::Queue => Preset::Queue,
            UserSgpr::Kernarg => Preset::Kernarg,
            UserSgpr::ScratchSize => Preset::ScratchSize,
            UserSgpr::Preloaded(index) => Preset::Preloaded(index),
            UserSgpr::ScratchBuffer => Preset::ScratchBuffer,
            UserSgpr::ScratchBase => Preset::ScratchBase,
            UserSgpr::DispatchId => Preset::Zeros(input.dwords()),
        };
        let descriptor = Descriptor {
            entry: offset.wrapping_add(read.get("entry")).wrapping_add(read.prologue()),
            lds_bytes: read.get("group_segment_fixed_size") as u32,
            scratch_bytes: read.get("private_segment_fixed_size") as u32,
            kernarg_bytes: read.get("kernarg_size") as u32,
            dynamic_stack: read.get("uses_dynamic_stack") == 1,
            mode: read.mode().register(arch),
            user_sgprs: read.user_sgprs().into_iter().map(preset).collect(),
            rsrc2: read.rsrc2(),
            allocated: Some(read.allocated()),
        };
        Ok((descriptor, read.wave()))
    }

    pub(super) fn raw(arch: Arch, raw: &RawKernel) -> Descriptor {
        let given = raw.user_sgprs.iter().map(|&value| Preset::Value(value));
        Descriptor {
            entry: 0,
            lds_bytes: raw.lds_bytes,
            scratch_bytes: raw.scratch_bytes,
            kernarg_bytes: 0,
            dynamic_stack: false,
            mode: raw.mode.register(arch),
            user_sgprs: if raw.user_sgprs.is_empty() { vec![Preset::Kernarg] } else { given.collect() },
            rsrc2: raw.rsrc2,
            allocated: None,
        }
    }
}
