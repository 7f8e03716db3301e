//! Rules that no pseudocode has, from the manuals' chapters and from recordings, on values worked out from the rules.

use waveproof_semantics::Arch;
use waveproof_semantics::ir::{Reg, Space};

use crate::machine::{Machine, check};

const ONE: u32 = 0x3f80_0000;
const INFINITY: u32 = 0x7f80_0000;
const LEAST_NORMAL: u32 = 0x0080_0000;
const SIGN: u32 = 0x8000_0000;

#[test]
fn a_result_is_flushed_if_it_is_tiny_at_full_precision() {
    // 1 - 2^-24 has 24 digits, and 1 - 2^-46 rounds to 1.
    let (exact, inexact) = ([ONE - 1, LEAST_NORMAL, 0], [ONE - 2, LEAST_NORMAL + 1, 0]);
    for &arch in Arch::ALL {
        for line in ["v_mul_f32 v0, v1, v2", "v_fma_f32 v0, v1, v2, v3"] {
            let flush = "default,denorm32=flush";
            check(
                arch,
                &[
                    ("default", line, &exact, LEAST_NORMAL),
                    (flush, line, &exact, 0),
                    (flush, line, &inexact, LEAST_NORMAL),
                ],
            );
        }
    }
}

#[test]
fn omod_clears_zeros_and_denormals_before_it_scales() {
    check(
        Arch::Rdna4,
        &[
            ("default", "v_add_f32 v0, v1, v1 mul:4", &[SIGN | 0x0030_0000], 0),
            ("default", "v_mul_f32 v0, v1, 1.0 div:2", &[SIGN | 0x00ff_ffff], SIGN),
            ("default,round32=zero", "v_mul_f32 v0, v1, 1.0 mul:4", &[0x7e80_0000], INFINITY - 1),
            ("default,round32=zero", "v_rcp_f32 v0, v1 mul:4", &[LEAST_NORMAL], INFINITY),
        ],
    );
    let (always_flushes, obeys_mode) = ("v_sqrt_f32 v0, v1 div:2", "v_mul_f32 v0, v1, v1 div:2");
    check(
        Arch::Rdna3,
        &[
            ("default,ieee=0", always_flushes, &[ONE], 0x3f00_0000),
            ("default,ieee=0", obeys_mode, &[ONE], ONE),
            ("default", always_flushes, &[ONE], ONE),
        ],
    );
}

#[test]
fn which_nan_comes_out() {
    let (signalling, quiet) = (INFINITY | 0x50_0000 >> 4, 0x7fc0_0009);
    for arch in [Arch::Rdna3, Arch::Cdna3] {
        check(
            arch,
            &[
                ("default", "v_mul_f32 v0, v1, v2", &[ONE, signalling], signalling | 0x40_0000),
                ("default,ieee=0", "v_mul_f32 v0, v1, v2", &[ONE, signalling], signalling),
                ("default,ieee=0", "v_mul_f32 v0, v1, v2", &[quiet, signalling], quiet),
                ("default,ieee=0", "v_floor_f32 v0, v1", &[signalling], signalling),
                ("default,ieee=0", "v_fma_f32 v0, v1, v2, v3", &[0, INFINITY, signalling], 0xffc0_0000),
            ],
        );
    }
    check(Arch::Rdna4, &[("default", "v_minimum_f32 v0, v1, v2", &[quiet, signalling], quiet)]);
}

#[test]
fn instructions_that_recordings_correct() {
    for arch in [Arch::Rdna3, Arch::Rdna4] {
        check(
            arch,
            &[
                ("default", "v_med3_f32 v0, v1, v2, v3", &[SIGN, SIGN, 0], SIGN),
                ("default,fp16-overflow=1", "v_rcp_f16 v0, v1", &[0x8000], 0xdead_fbff),
                // 1 - 2^-30 is 1 as an f32.
                ("default,round16=zero", "v_fma_mixlo_f16 v0, v1, v1, v2", &[ONE, 0xb080_0000], 0xdead_3bff),
                ("default,denorm32=flush", "v_div_fixup_f32 v0, v1, v2, v3", &[7, SIGN | ONE, ONE], SIGN | 7),
                ("default", "v_cubetc_f32 v0, v1, v2, v3", &[0, 5, ONE], SIGN | 5),
                ("default", "v_cvt_nearest_i32_f32 v0, v1", &[0x3eff_ffff], 0),
            ],
        );
    }
}

#[test]
fn two_halves_of_one_register_are_swapped() {
    for arch in [Arch::Rdna3, Arch::Rdna4] {
        check(arch, &[("default", "v_swap_b16 v0.l, v0.h", &[], 0xbeef_dead)]);
    }
}

#[test]
fn a_kernel_cannot_write_a_trap_temporary() {
    for &arch in Arch::ALL {
        check(arch, &[("default", "s_mov_b32 ttmp3, 5\nv_mov_b32 v0, ttmp3", &[], 0)]);
    }
}

#[test]
fn a_relative_move_reaches_vcc() {
    let mut machine = Machine::new(Arch::Rdna3);
    machine.run("s_mov_b32 m0, 6\ns_movreld_b32 s100, 41");
    assert_eq!(machine.wave.get(Reg::VCC_LO, 0), 41);
}

#[test]
fn equal_offsets_store_the_first_data_on_cdna() {
    let mut machine = Machine::new(Arch::Cdna3);
    machine.vgprs(0, &[0, 11, 22]).run("ds_write2_b32 v0, v1, v2 offset0:3 offset1:3");
    assert_eq!(machine.peek(Space::Lds, 12, 1), [11]);
}
