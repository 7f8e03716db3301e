//! Operands, modifiers and constructors give what the assembler gives for their notation, or a clear error.

use waveproof::assembly::assemble;
use waveproof::builder::amd::*;
use waveproof::builder::{ErrorKind, cdna3, cdna4, rdna3, rdna4};

use crate::mistake;

/// Each call, on a new builder, and the line that it must equal.
macro_rules! same {
    ($new:expr, $b:ident: $($call:expr => $line:literal,)*) => {$({
        let $b = $new;
        $call;
        let code = $b.finish().unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(Ok(code.bytes()), assemble(code.target(), $line).as_deref(), "{} is not {}", code.text(), $line);
    })*};
}

macro_rules! refused {
    ($new:expr, $b:ident: $($call:expr => $message:literal,)*) => {$({
        let $b = $new;
        $call;
        let (kind, message) = mistake(&$b);
        assert!(kind == ErrorKind::Illegal && message.contains($message), "{kind:?}, {message}; expected {}", $message);
    })*};
}

#[test]
fn rdna3_modifiers() {
    same! { rdna3::Builder::new(), b:
        b.v_add_f32(v(0), v(1), s(2)) => "v_add_f32_e64 v0, v1, s2",
        b.v_add_f32(v(0), v(1), v(2)).e64() => "v_add_f32_e64 v0, v1, v2",
        b.v_fma_f32(v(0), -v(1), (-s(2)).abs(), -v(3).abs()).div2().clamp() => "v_fma_f32 v0, -v1, |s2|, -|v3| clamp div:2",
        b.v_mul_f32(v(0), 0.1, -(-v(1))) => "v_mul_f32 v0, 0x3dcccccd, v1",
        b.v_add_f64(vgprs::<2>(0), 1.5, vgprs::<2>(2)).mul4() => "v_add_f64 v[0:1], 1.5, v[2:3] mul:4",
        b.v_sqrt_f64(vgprs::<2>(0), 1.5f64.to_bits()) => "v_sqrt_f64 v[0:1], 1.5",
        b.v_add_f16(v(0).h(), v(1), v(200).h()) => "v_add_f16 v0.h, v1.l, v200.h",
        b.v_cmp_lt_i32(VCC, -3, v(1)) => "v_cmp_lt_i32_e32 vcc_lo, -3, v1",
        b.v_add_co_ci_u32(v(0), NULL, SCC, v(1), mask(4)) => "v_add_co_ci_u32 v0, null, src_scc, v1, s4",
        b.v_pk_add_f16(v(0), v(1), 1.0).op_sel(1).op_sel_hi(2).neg_hi(1) => "v_pk_add_f16 v0, v1, 1.0 op_sel:[1,0] op_sel_hi:[0,1] neg_hi:[1,0]",
        b.v_mov_b32(v(0), v(1)).dpp(Dpp::quad_perm([1, 0, 3, 2])).row_mask(3) => "v_mov_b32 v0, v1 quad_perm:[1,0,3,2] row_mask:3",
        b.v_mov_b32(v(0), v(1)).fi().dpp(Dpp::dpp8([7, 6, 5, 4, 3, 2, 0, 1])) => "v_mov_b32 v0, v1 dpp8:[7,6,5,4,3,2,0,1] fi:1",
        b.v_add_f32(v(0), v(1), v(2)).clamp().dpp(Dpp::row_xmask(5)).bound_ctrl() => "v_add_f32 v0, v1, v2 clamp row_xmask:5 bound_ctrl:1",
        b.v_not_b32(v(0), v(1)).dpp(Dpp::row_shl(15)) => "v_not_b32 v0, v1 row_shl:15",
        b.v_not_b32(v(0), v(1)).dpp(Dpp::row_ror(1)) => "v_not_b32 v0, v1 row_ror:1",
        b.v_not_b32(v(0), v(1)).dpp(Dpp::row_share(0)) => "v_not_b32 v0, v1 row_share:0",
        b.v_not_b32(v(0), v(1)).dpp(Dpp::ROW_MIRROR) => "v_not_b32 v0, v1 row_mirror",
        b.v_not_b32(v(0), v(1)).dpp(Dpp::ROW_HALF_MIRROR) => "v_not_b32 v0, v1 row_half_mirror",
        b.ds_swizzle_b32(v(0), v(1)).swizzle(Swizzle::swap(16)) => "ds_swizzle_b32 v0, v1 offset:swizzle(SWAP,16)",
        b.ds_swizzle_b32(v(0), v(1)).swizzle(Swizzle::reverse(8)) => "ds_swizzle_b32 v0, v1 offset:swizzle(REVERSE,8)",
        b.ds_swizzle_b32(v(0), v(1)).swizzle(Swizzle::broadcast(4, 3)) => "ds_swizzle_b32 v0, v1 offset:swizzle(BROADCAST,4,3)",
        b.ds_swizzle_b32(v(0), v(1)).swizzle(Swizzle::quad_perm([3, 1, 0, 0])) => "ds_swizzle_b32 v0, v1 offset:swizzle(QUAD_PERM,3,1,0,0)",
        b.ds_swizzle_b32(v(0), v(1)).swizzle(Swizzle::rotate_right(9)) => "ds_swizzle_b32 v0, v1 offset:swizzle(ROTATE,1,9)",
        b.ds_swizzle_b32(v(0), v(1)).swizzle(Swizzle::fft(5)) => "ds_swizzle_b32 v0, v1 offset:swizzle(FFT,5)",
        b.ds_load_2addr_b32(vgprs::<2>(0), v(2)).offset1(9).offset0(4) => "ds_load_2addr_b32 v[0:1], v2 offset0:4 offset1:9",
        b.global_load_b64(vgprs::<2>(0), vgprs::<2>(2), OFF).offset(-8).glc().dlc() => "global_load_b64 v[0:1], v[2:3], off offset:-8 glc dlc",
        b.scratch_store_b32(OFF, v(1), s(3)).offset(4) => "scratch_store_b32 off, v1, s3 offset:4",
        b.buffer_load_b32(vgprs::<2>(0).any_width(), vgprs::<2>(2), sgprs::<4>(4), 0).idxen().offen().tfe() => "buffer_load_b32 v[0:1], v[2:3], s[4:7], 0 idxen offen tfe",
        b.buffer_atomic_add_u32(v(0), OFF, sgprs::<4>(4), M0).returning() => "buffer_atomic_add_u32 v0, off, s[4:7], m0 glc",
        b.image_load(vgprs::<2>(0), [v(4), v(9)], sgprs::<8>(8)).dmask(5).dim(Dim::D2) => "image_load v[0:1], [v4, v9], s[8:15] dmask:5 dim:SQ_RSRC_IMG_2D",
        b.exp("mrt0", v(0), OFF, v(2), OFF).done() => "exp mrt0 v0, off, v2, off done",
        b.s_load_b32(s(0), VCC.pair(), ttmp(3)).offset(16) => "s_load_b32 s0, vcc, ttmp3 offset:16",
        b.s_mov_b64(EXEC.pair(), 0xffff_ffffu32) => "s_mov_b64 exec, 0xffffffff",
        b.s_movk_i32(VCC.hi(), -2) => "s_movk_i32 vcc_hi, 0xfffe",
        b.s_waitcnt(Waitcnt::NONE.vmcnt(3).lgkmcnt(0)) => "s_waitcnt vmcnt(3) lgkmcnt(0)",
        b.s_sendmsg(Message::DEALLOC_VGPRS) => "s_sendmsg 3",
        b.s_getreg_b32(s(0), "hwreg(HW_REG_MODE, 4, 2)") => "s_getreg_b32 s0, 0x901",
        (b.v_dual_fmaak_f32(v(0), v(1), v(2), 3.0), b.v_dual_mov_b32(v(3), 3.0)) => "v_dual_fmaak_f32 v0, v1, v2, 3.0 :: v_dual_mov_b32 v3, 3.0",
    }
    same! { rdna3::Builder::wave64(), b:
        b.v_cmp_lt_i32(mask(4), v(0), v(1)) => "v_cmp_lt_i32 s[4:5], v0, v1",
        b.v_wmma_f32_16x16x16_f16(vgprs::<4>(0), vgprs::<8>(8), vgprs::<8>(16), 0) => "v_wmma_f32_16x16x16_f16 v[0:3], v[8:15], v[16:23], 0",
    }
}

#[test]
fn rdna4_and_cdna_modifiers() {
    same! { rdna4::Builder::new(), b:
        b.global_atomic_add_u32(v(0), v(1), v(2), KERNARG).th(2).scope(Scope::System) => "global_atomic_add_u32 v0, v1, v2, s[0:1] th:TH_ATOMIC_NT_RETURN scope:SCOPE_SYS",
        b.v_cvt_f32_fp8(v(0), v(1)).byte_sel(1) => "v_cvt_f32_fp8 v0, v1 byte_sel:1",
        b.v_permlane16_b32(v(0), v(1), s(2), s(3)).op_sel(2) => "v_permlane16_b32 v0, v1, s2, s3 op_sel:[0,1]",
        b.s_sendmsg_rtn_b64(sgprs::<2>(0), Message::RTN_GET_REALTIME) => "s_sendmsg_rtn_b64 s[0:1], 131",
    }
    same! { cdna3::Builder::new(), b:
        b.v_add_u32(v(0), v(1).sext(), s(2)).src0_sel(Select::Byte1).dst_sel(Select::Word1).dst_unused(Unused::Pad) => "v_add_u32 v0, sext(v1), s2 dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:BYTE_1",
        b.v_not_b32(v(0), v(1)).dpp(Dpp::ROW_BCAST31).bank_mask(1) => "v_not_b32 v0, v1 row_bcast:31 bank_mask:1",
        b.v_not_b32(v(0), v(1)).dpp(Dpp::WAVE_ROR) => "v_not_b32 v0, v1 wave_ror:1",
        b.v_mfma_f32_4x4x1_16b_f32(agprs::<4>(0), v(0), a(9), agprs::<4>(4)).cbsz(1).blgp(2) => "v_mfma_f32_4x4x1_16b_f32 a[0:3], v0, a9, a[4:7] cbsz:1 blgp:2",
        b.global_store_dword(vgprs::<2>(0), a(1), OFF).sc0().nt().sc1() => "global_store_dword v[0:1], a1, off sc0 nt sc1",
        b.buffer_load_dword(OFF, v(1), sgprs::<4>(4), 0).offen().lds() => "buffer_load_dword v1, s[4:7], 0 offen lds",
        b.s_load_dword(s(0), KERNARG, s(3)) => "s_load_dword s0, s[0:1], s3",
        b.s_load_dword(s(0), KERNARG, M0).offset(4) => "s_load_dword s0, s[0:1], m0 offset:4",
        b.s_waitcnt(Waitcnt::NONE.vmcnt(40)) => "s_waitcnt vmcnt(40)",
        b.s_sendmsg(Message::geometry(false, true, false, 1)) => "s_sendmsg sendmsg(MSG_GS, GS_OP_EMIT, 1)",
    }
    same! { cdna4::Builder::new(), b:
        b.v_permlane16_swap_b32(v(0), v(1)).bound_ctrl() => "v_permlane16_swap_b32 v0, v1 bound_ctrl:1",
        b.v_bitop3_b32(v(0), v(1), v(2), v(3)).bitop3(0xe8) => "v_bitop3_b32 v0, v1, v2, v3 bitop3:0xe8",
    }
}

#[test]
fn what_types_cannot_catch_is_an_error() {
    refused! { rdna3::Builder::new(), b:
        b.v_fma_f32(v(0), s(1), s(2), s(3)) => "v_fma_f32: src2: constant bus limit",
        b.v_fma_f32(v(0), 1.25, 1.75, v(0)) => "src1: an instruction can have only one literal",
        b.s_mov_b64(sgprs::<2>(1), 0) => "dst: register alignment",
        b.s_mov_b64(EXEC, 0) => "dst: expected 2 consecutive registers",
        b.s_mov_b64(sgprs::<2>(0), -100) => "src0: the constant cannot be written as a 32-bit literal",
        b.v_sqrt_f64(vgprs::<2>(0), 0.1) => "src0: the constant cannot be written as a 32-bit literal",
        b.v_mqsad_pk_u16_u8(vgprs::<2>(0), vgprs::<2>(2), v(1), vgprs::<2>(4)) => "the forbidden form `sad_overlap`",
        b.s_mov_b32(s(106), 0) => "rdna3 has no SGPR 106",
        b.v_mov_b32(vgprs::<2>(0).part(2), 0) => "the tuple has no such part",
        b.v_and_b32(v(0), -v(1), v(2)) => "src0: the instruction does not take this `neg`",
        b.v_and_b32(v(0), v(1), v(2)).mul2() => "mul: the instruction takes no such operand or modifier",
        b.v_mov_b32(v(0), s(1)).dpp(Dpp::row_shl(1)) => "src0: this operand must be a VGPR",
        b.v_mov_b32(v(0), v(1)).dpp(Dpp::row_shl(16)) => "DPP shifts a row by 1 to 15 lanes",
        b.v_mov_b32(v(0), v(1)).dpp(Dpp::ROW_BCAST15) => "does not take this `dpp_ctrl`",
        b.v_mov_b32(v(0), v(1)).row_mask(1) => "expected a DPP control",
        b.ds_swizzle_b32(v(0), v(1)).swizzle(Swizzle::swap(3)) => "a power of two",
        b.ds_load_b32(v(0), v(1)).swizzle(Swizzle::swap(1)) => "it takes no swizzle pattern",
        b.global_load_b32(v(0), v(1), OFF) => "addr: expected 2 consecutive registers",
        b.global_load_b32(v(0), v(1), KERNARG).offset(4096) => "offset: the value must be from -4096 to 4095",
        b.global_load_b32(v(0), v(1), KERNARG).returning() => "returning: the instruction takes no such",
        b.s_sendmsg(Message::GET_DOORBELL) => "expected a message that this target has",
        b.s_waitcnt(Waitcnt::NONE.expcnt(8)) => "the value must be from 0 to 7",
        b.v_dual_mov_b32(v(0), v(1)) => "the second half of the dual issue must come next",
        (b.v_dual_mov_b32(v(0), v(1)), b.v_dual_mov_b32(v(2), v(3))) => "one must be even and one odd",
        b.read_lane(s(0), v(0), 32) => "the wave's lanes are 0 to 31",
        b.load_constant(v(0), 1u64 << 32) => "a constant must fit its destination",
        b.copy(a(0), v(0)) => "rdna3 lacks this instruction",
    }
    refused! { cdna3::Builder::new(), b:
        b.v_mul_lo_u32(v(0), v(1), 1000) => "src1: a literal is not allowed here",
        b.v_mov_b64(vgprs::<2>(1), 0) => "dst: register alignment",
        b.s_mov_b32(NULL, 0) => "cdna3 has no NULL",
    }
}
