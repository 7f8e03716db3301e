//! The table of pairs. The numbers are those of the manuals' tables, or of the LLVM function that a row cites.

use waveproof_encoding::codec;
use waveproof_program::hazards::{Assume, Remedy, Rigour};
use waveproof_semantics::Arch::{self, Cdna3, Cdna4, Rdna3, Rdna4, Rdna35};

use super::{check, findings, found, wide, with};

/// Checks that a pair needs exactly so many wait states, under a rule.
#[track_caller]
fn needs(arch: Arch, rule: &str, states: u8, first: &str, second: &str) {
    let lacking = |between: u8| {
        let nops = Remedy::States(between).instructions(arch).into_iter().map(|nop| codec(arch).print(&nop) + " | ");
        let all = findings(arch, &format!("{first} | {}{second}", String::from_iter(nops)), with(Rigour::Lenient));
        Vec::from_iter(all.into_iter().map(|finding| (finding.rule.name, finding.remedy)))
    };
    assert!(lacking(0).contains(&(rule, Remedy::States(states))), "{first} | {second}: {:?}", lacking(0));
    assert_eq!(lacking(states - 1), [(rule, Remedy::States(1))], "{first} | {second}");
    assert_eq!(lacking(states), [], "{first} | {second}");
}

#[test]
fn the_wait_states_of_cdna() {
    let (dpp, cmpx) = ("v_mov_b32_dpp v2, v1 row_shr:1 row_mask:0xf bank_mask:0xf", "v_cmpx_eq_u32 vcc, v3, v4");
    for (rule, states, first, second) in [
        ("setreg", 2, "s_setreg_b32 hwreg(1), s0", "s_getreg_b32 s1, hwreg(1)"),
        ("valu-zero-flag", 5, "v_cmp_eq_u32 vcc, v3, v4", "v_mov_b32 v0, src_vccz"),
        ("valu-lane-select", 4, "v_readfirstlane_b32 s0, v0", "v_readlane_b32 s1, v1, s0"),
        ("valu-div-fmas", 4, "v_cmp_eq_u32 vcc, v3, v4", "v_div_fmas_f32 v0, v1, v2, v3"),
        ("store-data", 2, "global_store_dwordx4 v[0:1], v[4:7], off", "v_mov_b32 v6, 0"),
        ("valu-sgpr-vmem", 5, "v_readfirstlane_b32 s0, v0", "global_load_dword v1, v2, s[0:1]"),
        ("salu-m0", 1, "s_mov_b32 m0, 0", "s_movrels_b32 s0, s1"),
        ("valu-dpp", 2, "v_mov_b32 v1, 0", dpp),
        ("exec-dpp", 5, cmpx, dpp),
        ("valu-sgpr-valu", 2, "v_readfirstlane_b32 s0, v0", "v_mov_b32 v1, s0"),
        ("exec-lane", 4, cmpx, "v_readfirstlane_b32 s0, v0"),
        ("valu-readlane", 1, "v_mov_b32 v0, 0", "v_readfirstlane_b32 s0, v0"),
        ("shifted-result", 1, "v_mov_b32_sdwa v0, v1 dst_sel:WORD_1", "v_mov_b32 v2, v0"),
        ("trans-result", 1, "v_rcp_f32 v0, v1", "v_mov_b32 v2, v0"),
        ("dot-result", 3, "v_dot2_f32_f16 v0, v1, v2, v3", "v_mov_b32 v2, v0"),
    ] {
        [Cdna3, Cdna4].into_iter().for_each(|arch| needs(arch, rule, states, first, second));
    }
    check(Cdna3, "global_store_dwordx2 v[0:1], v[4:5], off | v_mov_b32 v5, 0", "");
    check(Cdna3, "v_rcp_f32 v0, v1 | v_sqrt_f32 v2, v0", "");
}

#[test]
fn a_matrix_result_takes_as_long_as_its_passes() {
    let read = "v_accvgpr_read_b32 v9, a0";
    for (on_cdna3, on_cdna4, product) in [
        (5, 5, "v_mfma_f32_4x4x4_16b_f16 a[0:3], v[0:1], v[2:3], 0"),
        (7, 8, "v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], 0"),
        (11, 12, "v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], 0"),
        (19, 20, "v_mfma_f32_32x32x4_2b_f16 a[0:31], v[0:1], v[2:3], 0"),
        (10, 10, "v_mfma_f32_16x16x4_f32 a[0:3], v0, v1, 0"),
        (18, 18, "v_mfma_f32_32x32x2_f32 a[0:15], v0, v1, 0"),
        (11, 19, "v_mfma_f64_16x16x4_f64 a[0:7], v[0:1], v[2:3], 0"),
    ] {
        needs(Cdna3, "matrix-result", on_cdna3, product, read);
        needs(Cdna4, "matrix-result", on_cdna4, product, read);
    }
}

#[test]
fn an_accumulator_is_forwarded_only_whole_and_to_a_like_product() {
    let product = "v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], a[0:3]";
    check(Cdna3, &format!("{product} | {product}"), "");
    needs(Cdna3, "matrix-accumulator", 5, product, "v_mfma_f32_16x16x16_f16 a[8:11], v[0:1], v[2:3], a[2:5]");
    needs(Cdna3, "matrix-factor", 7, product, "v_mfma_f32_16x16x16_f16 a[8:11], a[0:1], v[2:3], 0");
    needs(Cdna4, "matrix-mixed-chain", 5, "v_mfma_f32_16x16x32_f16 a[0:3], v[0:3], v[4:7], a[0:3]", product);
    let reads = "v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], a[16:31]";
    needs(Cdna3, "matrix-overwrite", 7, reads, "v_accvgpr_write_b32 a20, 0");
}

#[test]
fn a_disputed_rule_or_one_for_xnack_counts_only_if_asked() {
    let mask = "v_cmp_eq_u32 vcc, v0, v1 | v_cndmask_b32 v2, v0, v1, vcc";
    check(Cdna3, mask, "valu-mask-valu: s_nop 1");
    assert_eq!(found(Cdna3, mask, with(Rigour::Lenient)), "");
    let (run, mut assume) = ("s_load_dword s4, s[0:1], 0 | s_load_dword s0, s[2:3], 0", Assume::default());
    check(Cdna3, run, "");
    assume.xnack = true;
    assert_eq!(found(Cdna3, run, assume), "replay-scalar: s_nop 0");
}

#[test]
fn fillers_on_rdna() {
    let (cmpx, permlane) = ("v_cmpx_eq_u32 v0, v2", "v_permlane16_b32 v3, v1, 0, 0");
    check(Rdna3, &format!("{cmpx} | v_nop | s_nop 7 | {permlane}"), "cmpx-permlane: v_mov_b32_e32 v1, v1");
    check(Rdna3, &format!("{cmpx} | v_mov_b32 v5, 0 | {permlane}"), "");
    let product = |result, factor| format!("v_wmma_f32_16x16x16_f16 v[{result}], v[{factor}], v[40:47], v[0:7]");
    check(Rdna3, &format!("{} | {}", product("0:7", "8:15"), product("0:7", "8:15")), "");
    check(Rdna3, &format!("{} | {}", product("16:23", "8:15"), product("0:7", "16:23")), "wmma-factor: v_nop");
}

const DRAIN: &str = "s_waitcnt_depctr depctr_va_vdst(0)";

#[test]
fn dependency_waits_on_rdna3() {
    let trans = |between: usize| format!("v_rcp_f32 v0, v1 | {}v_mov_b32 v2, v0", "v_mov_b32 v5, 0 | ".repeat(between));
    check(Rdna3, &trans(5), &format!("trans-use: {DRAIN}"));
    check(Rdna3, &trans(6), "");
    check(Rdna35, &trans(0), "");
    let halves = "v_mov_b32 v0, 0 | s_mov_b64 exec, -1 | v_mov_b32 v1, 0 | v_add_f32 v2, v0, v1";
    check(wide(Rdna3), halves, &format!("partial-forwarding: {DRAIN}"));
    check(wide(Rdna3), &halves.replace("s_mov_b64 exec", "s_mov_b64 s[0:1]"), "");
    let mask = "v_cndmask_b32 v0, v1, v2, s[2:3] | s_mov_b32 s2, 0 | s_mov_b32 s4, s2";
    check(wide(Rdna3), mask, "mask-write: s_waitcnt_depctr depctr_sa_sdst(0)");
    let parameter = "v_mov_b32 v1, v0 | v_mov_b32 v2, 0 | lds_param_load v0, attr0.x wait_vdst:2";
    check(Rdna3, parameter, "valu-parameter: s_waitcnt_depctr depctr_va_vdst(1)");
    check(Rdna3, &parameter.replace(":2", ":1"), "");
    let dual = "v_mov_b32 v6, 0 | v_dual_add_f32 v0, v4, v9 :: v_dual_mul_f32 v1, v6, v10";
    check(Rdna3, dual, &format!("dual-parity: {DRAIN}"));
    check(Rdna3, &dual.replace("v4", "v5"), "");
    check(Rdna4, dual, "");
}

#[test]
fn dependency_waits_on_rdna4() {
    let rewrite = "v_mov_b32 v0, s1 | s_mov_b32 s0, 0x42 | s_mov_b32 s2, s0";
    check(Rdna4, rewrite, "sgpr-rewrite: s_wait_alu depctr_sa_sdst(0)");
    check(Rdna4, &rewrite.replace("s1", "s3").replace("s2,", "s4,"), "");
    let expert = "s_setreg_imm32_b32 hwreg(26, 0, 2), 2";
    let store = "v_mov_b32 v1, 0 | v_mov_b32 v2, 0 | ds_store_b32 v0, v1";
    check(Rdna4, store, "");
    check(Rdna4, &format!("{expert} | {store}"), "expert-result: s_wait_alu depctr_va_vdst(1)");
    let source = format!("{expert} | ds_store_b32 v0, v1 | v_mov_b32 v1, 0");
    check(Rdna4, &source, "expert-memory-source: s_wait_alu depctr_vm_vsrc(0)");
    check(Rdna4, &source.replace("v_mov", "s_wait_dscnt 0 | v_mov"), "");
}
