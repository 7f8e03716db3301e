//! The sets of host instructions that the fast executor is compiled for, and the choice among them at run time.

use crate::Executor;

/// A set of instructions whose vectors hold `W` dwords.
///
/// The compiler vectorises nearly everything from plain loops. The few steps that it does not are here, each with a
/// plain version that says what it means.
pub(super) trait Host<const W: usize>: Copy {
    /// Whether it has a fused multiply-add.
    const FUSES: bool = true;

    /// Does some work in a function of its own, which is compiled for this set. The closure and all that it calls must
    /// be `#[inline(always)]` to end up in that function.
    fn apart<R>(work: impl FnOnce() -> R) -> R;

    /// The dwords of a table at these indices, which count modulo its size. That is 32 or 64.
    #[inline(always)]
    fn pick<const N: usize>(table: &[[u32; W]; N], indices: [u32; W]) -> [u32; W] {
        let mut picked = [0; W];
        for lane in 0..W {
            picked[lane] = table.as_flattened()[indices[lane] as usize % (W * N)];
        }
        picked
    }

    /// A bit for each dword that is not 0.
    #[inline(always)]
    fn nonzero(dwords: [u32; W]) -> u32 {
        (0..W).fold(0, |mask, lane| mask | u32::from(dwords[lane] != 0) << lane)
    }

    /// Turns four dwords for each lane into four vectors.
    #[inline(always)]
    fn from_quads(quad: impl Fn(usize) -> [u32; 4]) -> [[u32; W]; 4] {
        let [mut a, mut b, mut c, mut d] = [[0; W]; 4];
        for lane in 0..W {
            [a[lane], b[lane], c[lane], d[lane]] = quad(lane);
        }
        [a, b, c, d]
    }

    /// The reverse, for one lane after the other.
    #[inline(always)]
    fn to_quads([a, b, c, d]: [[u32; W]; 4], mut quad: impl FnMut(usize, [u32; 4])) {
        (0..W).for_each(|lane| quad(lane, [a[lane], b[lane], c[lane], d[lane]]));
    }
}

/// Work that is compiled once for each wave size and each set of host instructions.
pub(super) trait Job {
    type Output;

    /// A wave has `N` vectors of `W` lanes. Must be `#[inline(always)]`.
    fn run<H: Host<W>, const W: usize, const N: usize>(self) -> Self::Output;
}

#[derive(Clone, Copy)]
struct Portable;

impl Host<8> for Portable {
    const FUSES: bool = cfg!(any(target_arch = "aarch64", target_feature = "fma"));

    #[inline(never)]
    fn apart<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
}

/// Does a job with the best instructions that the host has and the executor allows.
pub(super) fn dispatch<J: Job>(job: J, lanes: u32, executor: Executor) -> J::Output {
    #[cfg(target_arch = "x86_64")]
    let job = match super::x86::dispatch(job, lanes, executor) {
        Ok(output) => return output,
        Err(job) => job,
    };
    let _ = executor;
    if lanes == 32 { job.run::<Portable, 8, 4>() } else { job.run::<Portable, 8, 8>() }
}
