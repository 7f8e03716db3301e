//! Upper case means what lower case does, except in symbols.

use waveproof_encoding::Codec;
use waveproof_semantics::{Arch, WaveSize};

fn bytes(arch: Arch, text: &str) -> Vec<u8> {
    waveproof_program::assemble(&Codec::new(waveproof_snapshots::isa(arch), WaveSize::W64), text).unwrap()
}

#[test]
fn a_line_in_upper_case_gives_the_same_bytes() {
    for (arch, line) in [
        (Arch::Rdna3, "v_fma_f16 v1.h, -|v2.l|, abs(s3), 1.0 clamp"),
        (Arch::Rdna3, "global_load_b64 v[0:1], v[2:3], off offset:0x1c glc"),
        (Arch::Rdna3, "s_getreg_b32 vcc_lo, hwreg(HW_REG_MODE, 0, 4)"),
        (Arch::Rdna3, "s_waitcnt vmcnt(0) lgkmcnt(1)"),
        (Arch::Rdna4, "ds_swizzle_b32 v1, v2 offset:swizzle(SWAP,16)"),
        (Arch::Rdna4, "v_add_f32_dpp v1, v2, v3 quad_perm:[3,2,1,0] row_mask:0xa"),
        (Arch::Cdna3, "v_add_u32_sdwa v1, sext(v2), v3 dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:BYTE_2"),
    ] {
        assert_eq!(bytes(arch, &line.to_uppercase()), bytes(arch, line), "{line}");
    }
}

#[test]
fn a_symbol_keeps_its_case() {
    assert_eq!(bytes(Arch::Rdna3, "V2 = 5\nV_MOV_B32 V1, V2"), bytes(Arch::Rdna3, "v_mov_b32 v1, 5"));
}
