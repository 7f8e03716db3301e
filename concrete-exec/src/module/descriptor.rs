//! The kernel descriptor: where a kernel starts and what its waves start with.

use waveproof_semantics::{Arch, Mode, WaveSize};

use super::{LoadError, malformed};

/// What a user SGPR, or a run of them, is set to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Preset {
    /// Something that no supported target uses, or that has no counterpart here.
    Zeros(u8),
    DispatchPacket,
    Queue,
    Kernarg,
    ScratchSize,
    /// This dword of the kernel's arguments.
    Preloaded(usize),
    Value(u32),
}

/// In the order of their bits among the code properties.
const USER_SGPRS: [Preset; 7] = [
    Preset::Zeros(4),
    Preset::DispatchPacket,
    Preset::Queue,
    Preset::Kernarg,
    Preset::Zeros(2),
    Preset::Zeros(2),
    Preset::ScratchSize,
];

/// Code that has its arguments preloaded starts this far in, behind a prologue for firmware that cannot do that.
const PRELOAD_PROLOGUE: u64 = 256;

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
        let flags = [(21, Mode::DX10_CLAMP), (23, Mode::IEEE), (26, Mode::FP16_OVERFLOW)];
        let set = flags.iter().filter(|(bit, _)| rsrc1 >> bit & 1 != 0);
        Mode::from_register(set.fold(rsrc1 >> 12 & 0xff, |mode, (_, flag)| mode | flag), !0)
    }
}

impl Descriptor {
    pub(super) fn read(arch: Arch, image: &[u8], offset: usize) -> Result<(Descriptor, WaveSize), LoadError> {
        let bytes = image
            .get(offset..)
            .and_then(|rest| rest.get(..64))
            .ok_or_else(|| malformed("a kernel descriptor lies outside it"))?;
        let dword = |at: usize| u32::from_le_bytes(bytes.as_chunks::<4>().0[at / 4]);
        let (rsrc1, properties, preload) = (dword(48), dword(56) & 0xffff, dword(56) as usize >> 16);
        let enabled =
            USER_SGPRS.into_iter().zip(0..).filter(|(_, bit)| properties >> bit & 1 != 0).map(|(preset, _)| preset);
        let preloaded = (preload >> 7..(preload >> 7) + (preload & 0x7f)).map(Preset::Preloaded);
        let entry = (offset as u64).wrapping_add(u64::from(dword(20)) << 32 | u64::from(dword(16)));
        let descriptor = Descriptor {
            entry: entry.wrapping_add(if preload & 0x7f != 0 { PRELOAD_PROLOGUE } else { 0 }),
            lds_bytes: dword(0),
            scratch_bytes: dword(4),
            kernarg_bytes: dword(8),
            dynamic_stack: properties >> 11 & 1 != 0,
            mode: RawKernel::mode_of_rsrc1(rsrc1).register(arch),
            user_sgprs: enabled.chain(preloaded).collect(),
            rsrc2: dword(52),
        };
        Ok((descriptor, if properties >> 10 & 1 != 0 { WaveSize::W32 } else { WaveSize::W64 }))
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
        }
    }
}
