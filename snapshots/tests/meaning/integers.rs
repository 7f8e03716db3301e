//! Integer instructions against the host.

use proptest::prelude::*;
use waveproof_semantics::Arch;

use crate::machine::{Machine, check};

fn dword() -> impl Strategy<Value = u32> {
    prop_oneof![
        any::<u32>(),
        0..40u32,
        Just(1 << 31),
        (0..32).prop_map(|n| !0u32 << n),
        (0..32).prop_map(|n| !0u32 >> n)
    ]
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn arithmetic_agrees_with_the_host(a in dword(), b in dword(), c in dword()) {
        let (x, y, z) = (a as i32, b as i32, c as i32);
        let signed_24 = |value: i32| i64::from(value << 8 >> 8);
        let to_i32 = |value: i64| value.clamp(i32::MIN.into(), i32::MAX.into()) as u32;
        let bytes = || a.to_le_bytes().into_iter().zip(b.to_le_bytes());
        let halves = |f: fn(i16, i16) -> i16| u32::from(f((x >> 16) as i16, (y >> 16) as i16) as u16) << 16 | u32::from(f(x as i16, y as i16) as u16);
        let first_set = |count: u32| if a == 0 { !0 } else { count };
        let cases = [
            ("v_add_nc_u32 v0, v1, v2 clamp", a.saturating_add(b)),
            ("v_subrev_nc_u32 v0, v1, v2 clamp", b.saturating_sub(a)),
            ("v_sub_nc_i32 v0, v1, v2 clamp", x.saturating_sub(y) as u32),
            ("v_mad_i32_i24 v0, v1, v2, v3 clamp", to_i32(signed_24(x) * signed_24(y) + i64::from(z))),
            ("v_mad_u16 v0.h, v1.l, v2.h, v3.l clamp", ((a & 0xffff) * (b >> 16) + (c & 0xffff)).min(0xffff) << 16 | 0xbeef),
            ("v_pk_sub_i16 v0, v1, v2 clamp", halves(i16::saturating_sub)),
            ("v_pk_max_i16 v0, v1, v2", halves(i16::max)),
            ("v_mul_hi_i32 v0, v1, v2", ((i64::from(x) * i64::from(y)) >> 32) as u32),
            ("v_bfe_i32 v0, v1, v2, v3", if c & 31 == 0 { 0 } else { (x >> (b & 31) << (32 - (c & 31)) >> (32 - (c & 31))) as u32 }),
            ("v_alignbit_b32 v0, v1, v2, v3.l", ((u64::from(a) << 32 | u64::from(b)) >> (c & 31)) as u32),
            ("v_med3_i32 v0, v1, v2, v3", x.clamp(y.min(z), y.max(z)) as u32),
            ("v_sad_u8 v0, v1, v2, v3 clamp", c.saturating_add(bytes().map(|(p, q)| u32::from(p.abs_diff(q))).sum())),
            ("v_dot4_i32_iu8 v0, v1, v2, v3 neg_lo:[1,0,0] clamp", to_i32(bytes().map(|(p, q)| i64::from(p as i8) * i64::from(q)).sum::<i64>() + i64::from(z))),
            ("v_bcnt_u32_b32 v0, v1, v2", b.wrapping_add(a.count_ones())),
            ("v_clz_i32_u32 v0, v1", first_set(a.leading_zeros())),
            ("v_ctz_i32_b32 v0, v1", first_set(a.trailing_zeros())),
            ("v_bfrev_b32 v0, v1", a.reverse_bits()),
            ("v_add_co_u32 v4, s0, v1, v2\nv_add_co_ci_u32 v0, s0, 0, v3, s0", c.wrapping_add(a.overflowing_add(b).1.into())),
            ("v_mad_u64_u32 v[4:5], s0, v1, v2, v[2:3]\nv_mov_b32 v0, v5", ((u64::from(a) * u64::from(b)).wrapping_add(u64::from(c) << 32 | u64::from(b)) >> 32) as u32),
            ("v_readfirstlane_b32 s0, v1\ns_addk_i32 s0, 0xfffe\nv_mov_b32 v0, s0", a.wrapping_sub(2)),
            ("v_readfirstlane_b32 s0, v1\nv_readfirstlane_b32 s1, v2\ns_bitset1_b32 s0, s1\nv_mov_b32 v0, s0", a | 1 << (b & 31)),
        ];
        let inputs = [a, b, c];
        for arch in [Arch::Rdna3, Arch::Rdna35, Arch::Rdna4] {
            check(arch, &cases.map(|(text, expected)| ("default", text, &inputs[..], expected)));
        }
    }
}

#[test]
fn a_literal_in_64_bits_extends_by_the_operand_type() {
    let mut machine = Machine::new(Arch::Rdna3);
    machine.run(
        "s_mov_b64 s[0:1], 0x80000000\ns_ashr_i64 s[2:3], 0x80000000, 0\ns_mov_b64 s[4:5], -2\ns_mov_b64 s[6:7], 1.0",
    );
    assert_eq!([1, 3, 5, 7].map(|index| machine.s(index)), [0, !0, !0, 0x3ff0_0000]);
}

#[test]
fn relative_moves_add_m0() {
    check(
        Arch::Rdna3,
        &[
            ("default", "s_mov_b32 m0, 2\nv_movrels_b32 v0, v1", &[1, 2, 3], 3),
            ("default", "s_mov_b32 m0, 3\nv_movreld_b32 v4, v1\nv_mov_b32 v0, v7", &[9], 9),
            ("default", "s_mov_b32 m0, 5\ns_movreld_b32 s1, 7\ns_movrels_b32 s0, s1\nv_mov_b32 v0, s0", &[], 7),
        ],
    );
    check(
        Arch::Cdna3,
        &[
            ("default", "s_set_gpr_idx_on 2, gpr_idx(SRC0)\nv_add_u32 v0, v1, v1\ns_set_gpr_idx_off", &[1, 2, 30], 31),
            ("default", "s_setvskip 1, 0\nv_mov_b32 v0, 1\ns_setvskip 0, 0", &[], 0xdead_beef),
            ("default", "v_accvgpr_write_b32 a3, v1\nv_accvgpr_mov_b32 a1, a3\nv_accvgpr_read_b32 v0, a1", &[6], 6),
        ],
    );
}

#[test]
fn a_truth_table_is_indexed_by_the_three_sources() {
    // With these sources, bit i of each byte has the index i, so each byte of the result is the table itself.
    let sources = [0xf0f0_f0f0, 0xcccc_cccc, 0xaaaa_aaaa];
    check(
        Arch::Cdna4,
        &[
            ("default", "v_bitop3_b32 v0, v1, v2, v3 bitop3:0x96", &sources, 0x9696_9696),
            ("default", "v_bitop3_b16 v0, v1, v2, v3 bitop3:0xec\nv_and_b32 v0, 0xffff, v0", &sources, 0xecec),
        ],
    );
}
