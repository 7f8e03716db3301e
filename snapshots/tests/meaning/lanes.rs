//! EXEC, masks, and the instructions that move values between lanes.

use waveproof_semantics::Arch;

use crate::machine::Machine;

const OLD: u32 = 999;

/// Runs a line in wave64 with each lane's number in `v1`, and compares `v0` in every lane. Lane 5 is inactive.
fn moves(arch: Arch, text: &str, expected: impl Fn(u32) -> u32) {
    let mut machine = Machine::wave64(arch);
    machine.vgprs(0, &[OLD]).by_lane(1, |lane| lane).by_lane(2, |lane| (lane * 7 + 3) * 4).wave.set_exec(!(1 << 5));
    let expected: Vec<u32> = (0..64).map(|lane| if lane == 5 { OLD } else { expected(lane) }).collect();
    assert_eq!(machine.run(text).all(0), expected, "{arch}: {text}");
}

/// What reading a lane gives, if lane 5 reads as `instead`.
fn or(lane: u32, instead: u32) -> u32 {
    if lane == 5 { instead } else { lane }
}

#[test]
fn dpp_moves_values_within_rows() {
    for arch in [Arch::Rdna3, Arch::Rdna4, Arch::Cdna3] {
        moves(arch, "v_mov_b32 v0, v1 row_shr:3", |lane| if lane % 16 < 3 { OLD } else { or(lane - 3, OLD) });
        moves(
            arch,
            "v_mov_b32 v0, v1 row_shl:1 bound_ctrl:1",
            |lane| if lane % 16 == 15 { 0 } else { or(lane + 1, 0) },
        );
        moves(arch, "v_mov_b32 v0, v1 row_ror:4 row_mask:0xd", |lane| {
            if lane / 16 == 1 { OLD } else { or(lane & 48 | ((lane + 12) % 16), OLD) }
        });
        moves(arch, "v_mov_b32 v0, v1 quad_perm:[3,2,2,0] bank_mask:0x9", |lane| {
            if matches!(lane / 4 % 4, 1 | 2) { OLD } else { lane & !3 | [3, 2, 2, 0][lane as usize % 4] }
        });
        moves(arch, "v_mov_b32 v0, v1 row_half_mirror", |lane| or(lane & !7 | (7 - lane % 8), OLD));
    }
    moves(Arch::Rdna3, "v_mov_b32 v0, v1 row_xmask:1 fi:1", |lane| lane ^ 1);
    moves(Arch::Rdna3, "v_mov_b32 v0, v1 dpp8:[5,5,5,5,0,0,0,0]", |lane| {
        or(lane & !7 | if lane % 8 < 4 { 5 } else { 0 }, 0)
    });
    moves(Arch::Cdna3, "v_mov_b32 v0, v1 wave_ror:1", |lane| or((lane + 63) % 64, OLD));
    moves(Arch::Cdna3, "v_mov_b32 v0, v1 row_bcast:15", |lane| if lane < 16 { OLD } else { (lane & 48) - 1 });
    moves(Arch::Cdna3, "v_subrev_u32 v0, v1, v1 row_newbcast:15", |lane| 15 - lane % 16);
}

#[test]
fn permutes_gather_and_scatter() {
    let wanted = |lane: u32| lane * 7 + 3;
    moves(Arch::Rdna3, "ds_bpermute_b32 v0, v2, v1", |lane| or(lane & 32 | (wanted(lane) % 32), 0));
    for arch in [Arch::Rdna4, Arch::Cdna3] {
        moves(arch, "ds_bpermute_b32 v0, v2, v1 offset:4", |lane| or((wanted(lane) + 1) % 64, 0));
        moves(arch, "ds_permute_b32 v0, v2, v1", |lane| {
            or((0..64).find(|&sender| wanted(sender) % 64 == lane).unwrap(), 0)
        });
        moves(arch, "ds_swizzle_b32 v0, v1 offset:swizzle(SWAP,4)", |lane| or(lane ^ 4, 0));
        moves(arch, "ds_swizzle_b32 v0, v1 offset:swizzle(QUAD_PERM,3,3,0,0)", |lane| {
            lane & !3 | if lane % 4 < 2 { 3 } else { 0 }
        });
    }
    moves(Arch::Rdna3, "s_mov_b32 s0, 0x55555555\nv_permlanex16_b32 v0, v1, s0, 2", |lane| match lane % 16 {
        0..8 => or((lane ^ 16) & 48 | 5, OLD),
        column => (lane ^ 16) & 48 | if column == 8 { 2 } else { 0 },
    });
    moves(Arch::Rdna3, "v_permlane64_b32 v0, v1", |lane| lane ^ 32);
}

#[test]
fn single_lanes_are_reached_whatever_exec_holds() {
    let mut machine = Machine::wave64(Arch::Rdna3);
    machine.by_lane(1, |lane| lane * 2).wave.set_exec(3 << 40);
    machine.run(
        "v_readfirstlane_b32 s0, v1\nv_readlane_b32 s1, v1, 7\nv_writelane_b32 v2, s1, 9\nv_mbcnt_hi_u32_b32 v3, -1, 0",
    );
    assert_eq!([machine.s(0), machine.s(1), machine.v(2, 9), machine.v(2, 40), machine.v(3, 41)], [80, 14, 14, 0, 9]);
}

#[test]
fn masks_have_zeros_for_inactive_lanes() {
    let mut machine = Machine::new(Arch::Rdna3);
    machine.by_lane(1, |lane| lane).sgprs(0, &[!0, !0, !0]).wave.set_exec(0x0ff0);
    machine.run("v_cmp_gt_u32 s0, 8, v1\nv_sub_co_u32 v2, s2, v1, 6\nv_cmpx_lt_u32 9, v1");
    assert_eq!([machine.s(0), machine.s(1), machine.s(2), machine.wave.exec() as u32], [0xf0, !0, 0x30, 0xc00]);
}
