//! AVX2 and AVX-512 as [`Host`]s.
//!
//! The two types are private, and only [`dispatch`] names them, once it has found their instructions. That is what
//! makes every `unsafe` block here sound: none touches memory.

use std::arch::x86_64::*;
use std::sync::LazyLock;

use bytemuck::cast;

use super::host::{Host, Job};
use crate::Executor;

/// Defines a host's type, whether this machine has it, and the function that its work is compiled into.
macro_rules! host {
    ($name:ident: $($feature:tt)*) => {
        #[derive(Clone, Copy)]
        struct $name;

        impl $name {
            fn is_present() -> bool {
                static FOUND: LazyLock<bool> = LazyLock::new(|| $(is_x86_feature_detected!($feature))&&*);
                *FOUND
            }

            #[inline(never)]
            $(#[target_feature(enable = $feature)])*
            fn compiled<R>(work: impl FnOnce() -> R) -> R {
                work()
            }
        }
    };
}

host!(Avx2: "avx2" "fma" "bmi2");
host!(Avx512: "avx512f" "avx512vl" "avx512bw" "avx512dq" "avx512cd" "bmi2");

/// Gives the job back if neither may do it.
pub(super) fn dispatch<J: Job>(job: J, lanes: u32, executor: Executor) -> Result<J::Output, J> {
    fn on<H: Host<W>, const W: usize, const N: usize, J: Job>(job: J) -> J::Output {
        H::apart(
            #[inline(always)]
            || job.run::<H, W, N>(),
        )
    }
    if executor == Executor::Fast && Avx512::is_present() {
        Ok(if lanes == 32 { on::<Avx512, 16, 2, J>(job) } else { on::<Avx512, 16, 4, J>(job) })
    } else if matches!(executor, Executor::Fast | Executor::Avx2) && Avx2::is_present() {
        Ok(if lanes == 32 { on::<Avx2, 8, 4, J>(job) } else { on::<Avx2, 8, 8, J>(job) })
    } else {
        Err(job)
    }
}

/// Transposes the 4 by 4 dwords that four vectors have in each 128 bits.
macro_rules! transposed {
    ($vectors:expr, $low32:ident, $high32:ident, $low64:ident, $high64:ident) => {{
        let [a, b, c, d] = $vectors;
        let [p, q, r, s] = [$low32(a, b), $high32(a, b), $low32(c, d), $high32(c, d)];
        [$low64(p, r), $high64(p, r), $low64(q, s), $high64(q, s)]
    }};
}

impl Avx2 {
    #[inline(always)]
    fn transposed(vectors: [__m256i; 4]) -> [__m256i; 4] {
        // SAFETY: see the module's comment.
        unsafe {
            transposed!(
                vectors,
                _mm256_unpacklo_epi32,
                _mm256_unpackhi_epi32,
                _mm256_unpacklo_epi64,
                _mm256_unpackhi_epi64
            )
        }
    }
}

impl Host<8> for Avx2 {
    #[inline(always)]
    fn apart<R>(work: impl FnOnce() -> R) -> R {
        // SAFETY: see the module's comment.
        unsafe { Avx2::compiled(work) }
    }

    #[inline(always)]
    fn nonzero(dwords: [u32; 8]) -> u32 {
        // SAFETY: see the module's comment.
        unsafe { _mm256_movemask_ps(cast(_mm256_cmpeq_epi32(cast(dwords), _mm256_setzero_si256()))) as u32 ^ 0xff }
    }

    #[inline(always)]
    fn from_quads(quad: impl Fn(usize) -> [u32; 4]) -> [[u32; 8]; 4] {
        let mut vectors = [cast([0u32; 8]); 4];
        for (first, vector) in vectors.iter_mut().enumerate() {
            // SAFETY: see the module's comment.
            *vector = unsafe { _mm256_set_m128i(cast(quad(first + 4)), cast(quad(first))) };
        }
        cast(Avx2::transposed(vectors))
    }

    #[inline(always)]
    fn to_quads(vectors: [[u32; 8]; 4], mut quad: impl FnMut(usize, [u32; 4])) {
        let quads: [[[u32; 4]; 2]; 4] = cast(Avx2::transposed(cast(vectors)));
        for lane in 0..8 {
            quad(lane, quads[lane % 4][lane / 4]);
        }
    }
}

impl Avx512 {
    #[inline(always)]
    fn transposed(vectors: [__m512i; 4]) -> [__m512i; 4] {
        // SAFETY: see the module's comment.
        unsafe {
            transposed!(
                vectors,
                _mm512_unpacklo_epi32,
                _mm512_unpackhi_epi32,
                _mm512_unpacklo_epi64,
                _mm512_unpackhi_epi64
            )
        }
    }
}

impl Host<16> for Avx512 {
    #[inline(always)]
    fn apart<R>(work: impl FnOnce() -> R) -> R {
        // SAFETY: see the module's comment.
        unsafe { Avx512::compiled(work) }
    }

    #[inline(always)]
    fn pick<const N: usize>(table: &[[u32; 16]; N], indices: [u32; 16]) -> [u32; 16] {
        let indices = cast(indices);
        // SAFETY: see the module's comment.
        cast(unsafe {
            let low = _mm512_permutex2var_epi32(cast(table[0]), indices, cast(table[1]));
            let high = _mm512_permutex2var_epi32(cast(table[N - 2]), indices, cast(table[N - 1]));
            _mm512_mask_blend_epi32(_mm512_test_epi32_mask(indices, _mm512_set1_epi32(32)), low, high)
        })
    }

    #[inline(always)]
    fn nonzero(dwords: [u32; 16]) -> u32 {
        // SAFETY: see the module's comment.
        unsafe { _mm512_test_epi32_mask(cast(dwords), cast(dwords)).into() }
    }

    #[inline(always)]
    fn from_quads(quad: impl Fn(usize) -> [u32; 4]) -> [[u32; 16]; 4] {
        let mut vectors = [cast([0u32; 16]); 4];
        for (first, vector) in vectors.iter_mut().enumerate() {
            // SAFETY: see the module's comment.
            *vector = unsafe {
                let low = _mm512_inserti32x4::<1>(_mm512_castsi128_si512(cast(quad(first))), cast(quad(first + 4)));
                _mm512_inserti32x4::<3>(_mm512_inserti32x4::<2>(low, cast(quad(first + 8))), cast(quad(first + 12)))
            };
        }
        cast(Avx512::transposed(vectors))
    }

    #[inline(always)]
    fn to_quads(vectors: [[u32; 16]; 4], mut quad: impl FnMut(usize, [u32; 4])) {
        let quads: [[[u32; 4]; 4]; 4] = cast(Avx512::transposed(cast(vectors)));
        for lane in 0..16 {
            quad(lane, quads[lane % 4][lane / 4]);
        }
    }
}
