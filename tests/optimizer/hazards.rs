//! The optimizer adds no hazard, and pays for the nops that it needs.

use waveproof::Arch;

use crate::Bench;

#[test]
fn a_filler_that_is_needed_stays() {
    let text = "v_cmpx_gt_u32 7, v0\nv_mov_b32 v1, v1\nv_permlane16_b32 v1, v1, 0, 0\n";
    let result = Bench::new(Arch::Rdna3).optimize("", text);
    assert!(result.reason.is_some_and(|reason| reason.contains("the waits and nops that it needs")));
}

#[test]
fn what_is_fused_before_dpp_is_made_up_for() {
    let (fusible, dpp) = ("v_lshlrev_b32 v6, v3, v4\nv_add_u32 v6, v6, v5\n", "v_mov_b32_dpp v2, v1 row_shr:1\n");
    let text = format!("v_mov_b32 v7, 0\nv_mov_b32 v7, 1\nv_add_u32 v1, v0, v0\n{fusible}{dpp}");
    let result = Bench::new(Arch::Cdna3).optimize("", &text);
    let mut options = waveproof::hazards::Options::default();
    options.arch = Some(Arch::Cdna3);
    assert_eq!(waveproof::hazards::check(result.assembly.as_bytes(), &options).unwrap().findings, []);
    assert!(result.assembly.contains("s_nop 0") && result.after.slots == 5, "{result:?}");
}

#[test]
fn a_nop_goes_with_its_reason() {
    let text = "v_mov_b32 v1, v1\ns_nop 1\nv_mov_b32_dpp v2, v1 row_shr:1\n";
    let result = Bench::new(Arch::Cdna3).optimize("", text);
    assert_eq!((result.before.slots, result.assembly.as_str()), (4, "v_mov_b32_dpp v2, v1 row_shr:1\n"));
}
