//! Checks a dispatch from C and runs it, on a kernel that is kept for the next one.

use std::collections::VecDeque;
use std::ffi::{CStr, c_char};
use std::fmt::Display;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use waveproof::emulator::{Device, Kernel, Launch, LaunchError, RawKernel};
use waveproof::{Arch, Target};

use crate::with_environment;

const MAX_USER_SGPRS: u32 = 32;
const RSRC1_STANDARD: u32 = 0x00af_0000;
/// How many kernels keep their compiled blocks between launches.
const KEPT_KERNELS: usize = 256;

pub(crate) enum Failure {
    Invalid(String),
    Fault(String),
    Findings(String),
}

pub(crate) fn invalid(why: impl Display) -> Failure {
    Failure::Invalid(why.to_string())
}

/// The header's `waveproof_memory`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Memory {
    start: *mut u8,
    bytes: usize,
}

impl Memory {
    fn addresses(&self) -> Range<u64> {
        let start = self.start.expose_provenance() as u64;
        start..start.saturating_add(self.bytes as u64)
    }
}

/// The header's `waveproof_dispatch`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Dispatch {
    struct_bytes: u32,
    wave_size: u32,
    arch: *const c_char,
    code: *const u8,
    user_sgprs: *const u32,
    code_bytes: u32,
    user_sgpr_count: u32,
    workgroups: [u32; 3],
    workgroup_size: [u32; 3],
    rsrc1: u32,
    rsrc2: u32,
    lds_bytes: u32,
    scratch_bytes: u32,
    budget: u64,
    threads: u32,
    reserved: u32,
}

impl Dispatch {
    pub(crate) fn like_remu(
        code: *const u8,
        code_bytes: u32,
        workgroups: [u32; 3],
        workgroup_size: [u32; 3],
        user_sgprs: &[u32],
    ) -> Dispatch {
        let axes = workgroups.iter().rposition(|&side| side > 1).unwrap_or(0) as u32 + 1;
        let RawKernel { lds_bytes, scratch_bytes, .. } = RawKernel::default();
        Dispatch {
            struct_bytes: size_of::<Dispatch>() as u32,
            wave_size: 32,
            arch: c"rdna3".as_ptr(),
            code,
            user_sgprs: user_sgprs.as_ptr(),
            code_bytes,
            user_sgpr_count: user_sgprs.len() as u32,
            workgroups,
            workgroup_size,
            rsrc1: RSRC1_STANDARD,
            // So many user SGPRs that the workgroup's last id is in s15, and all three work-item ids.
            rsrc2: (16 - axes) << 1 | ((1 << axes) - 1) << 7 | 2 << 11,
            lds_bytes,
            scratch_bytes,
            budget: 0,
            threads: 0,
            reserved: 0,
        }
    }

    /// # Safety
    /// `pointer` is null, or points at as many bytes as its first dword says.
    pub(crate) unsafe fn read(pointer: *const Dispatch) -> Result<Dispatch, Failure> {
        // SAFETY: the first dword is there.
        match unsafe { pointer.cast::<u32>().as_ref() } {
            None => Err(invalid("the dispatch is null")),
            // SAFETY: so is the rest.
            Some(&bytes) if bytes as usize == size_of::<Dispatch>() => Ok(unsafe { pointer.read() }),
            Some(bytes) => Err(invalid(format!("struct_bytes is {bytes}, and must be {}", size_of::<Dispatch>()))),
        }
    }

    /// Runs it on this memory, or on all there is.
    ///
    /// # Safety
    /// As for [`waveproof_run`](crate::waveproof_run), or without `memory` as for its unchecked form.
    pub(crate) unsafe fn run(&self, memory: Option<&[Memory]>) -> Result<(), Failure> {
        let mistakes = [
            (self.arch.is_null(), "arch is null"),
            (self.code.is_null() || self.code_bytes == 0, "there is no code"),
            (self.user_sgprs.is_null() && self.user_sgpr_count > 0, "user_sgprs is null"),
            (self.user_sgpr_count > MAX_USER_SGPRS, "there are more than 32 user SGPRs"),
            (self.reserved != 0, "reserved is not 0"),
        ];
        if let Some((_, why)) = mistakes.into_iter().find(|&(made, _)| made) {
            return Err(invalid(why));
        }
        // SAFETY: it is not null, so it is a string.
        let arch: Arch = unsafe { CStr::from_ptr(self.arch) }.to_string_lossy().parse().map_err(invalid)?;
        let target = match self.wave_size {
            0 => arch.into(),
            lanes => lanes.to_string().parse().and_then(|wave| Target::new(arch, wave)).map_err(invalid)?,
        };
        let mut raw = RawKernel::default();
        raw.user_sgprs = match self.user_sgpr_count {
            // An empty list would ask for a pointer to arguments.
            0 => vec![0],
            // SAFETY: it is not null, so it points at that many.
            count => unsafe { std::slice::from_raw_parts(self.user_sgprs, count as usize) }.to_vec(),
        };
        (raw.mode, raw.rsrc2) = (RawKernel::mode_of_rsrc1(self.rsrc1), self.rsrc2);
        (raw.lds_bytes, raw.scratch_bytes) = (self.lds_bytes, self.scratch_bytes);
        // SAFETY: it is not null, so it points at that many bytes. The reference ends before the kernel starts.
        let kernel = kernel(target, unsafe { std::slice::from_raw_parts(self.code, self.code_bytes as usize) }, &raw);

        let mut launch =
            with_environment(Launch::new(self.workgroups, self.workgroup_size).threads(1)).map_err(invalid)?;
        launch = if self.threads > 0 { launch.threads(self.threads as usize) } else { launch };
        launch = if self.budget > 0 { launch.budget(self.budget) } else { launch };
        // SAFETY: without a list of memory, the caller vouches for the kernel's accesses.
        let mut device = if memory.is_some() { Device::new() } else { unsafe { Device::with_host_addresses() } };
        // SAFETY: with one, the caller vouches for that.
        unsafe { device.lend(memory.into_iter().flatten().map(Memory::addresses)) };
        match device.launch(&kernel, &launch) {
            Ok(_) => Ok(()),
            Err(LaunchError::Fault(fault)) => Err(Failure::Fault(fault.to_string())),
            Err(LaunchError::Findings(findings)) => Err(Failure::Findings(findings.to_string())),
            Err(error) => Err(invalid(error)),
        }
    }
}

/// The kernel for this code. Clients put new code at old addresses, so the bytes are compared too.
fn kernel(target: Target, code: &[u8], raw: &RawKernel) -> Kernel {
    /// The most recently used comes first.
    static KEPT: Mutex<VecDeque<(u64, Vec<u8>, Kernel)>> = Mutex::new(VecDeque::new());
    let address = code.as_ptr().expose_provenance() as u64;
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    let known =
        kept.iter().position(|(at, bytes, kernel)| (*at, kernel.target()) == (address, target) && bytes == code);
    let entry = known.and_then(|index| kept.remove(index));
    let entry = entry.unwrap_or_else(|| (address, code.to_vec(), Kernel::from_code_at(target, address, code, raw)));
    let kernel = entry.2.with_settings(raw);
    kept.push_front(entry);
    kept.truncate(KEPT_KERNELS);
    kernel
}
