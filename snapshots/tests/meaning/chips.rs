//! What the oldest and the newest chips do otherwise than those between them.

use waveproof_semantics::Arch;
use waveproof_semantics::ir::{Reg, Space};

use crate::machine::Machine;

const BASE: u64 = 0x1_0000_1000;

#[test]
fn a_multiply_add_rounds_twice_and_flushes_where_the_fused_one_does_neither() {
    let x = 1.0f32 + f32::EPSILON * 2048.0;
    let (tiny, c) = (f32::from_bits(1), -(x * x));
    assert_ne!(x.mul_add(x, c), 0.0);
    for arch in [Arch::Gcn5, Arch::Gfx906, Arch::Cdna1, Arch::Cdna2, Arch::Rdna1] {
        let mut machine = Machine::new(arch);
        machine.vgprs(0, &[x, c, tiny, f32::INFINITY].map(f32::to_bits));
        machine.run(
            "v_mad_f32 v4, v0, v0, v1\nv_fma_f32 v5, v0, v0, v1\nv_mad_f32 v6, v2, 1.0, 0\nv_fma_f32 v7, v2, 1.0, 0",
        );
        machine.run("v_mad_legacy_f32 v8, 0, v3, 2.0");
        let wanted = [0.0, x.mul_add(x, c), 0.0, tiny, 2.0].map(f32::to_bits);
        assert_eq!([4, 5, 6, 7, 8].map(|index| machine.v(index, 0)), wanted, "{arch}");
    }
}

#[test]
fn a_result_of_16_bits_clears_the_rest_on_gfx9_and_keeps_it_on_gfx10() {
    for (arch, add, wanted) in [(Arch::Gcn5, "v_add_u16", 3), (Arch::Rdna2, "v_add_nc_u16", 0x7777_0003)] {
        let mut machine = Machine::new(arch);
        machine.vgprs(0, &[0x7777_7777, 1, 2]).run(&format!("{add} v0, v1, v2"));
        assert_eq!(machine.v(0, 0), wanted, "{arch}");
    }
}

#[test]
fn a_compare_into_exec_also_writes_vcc_only_on_gfx9() {
    for (arch, line, vcc) in [(Arch::Gcn5, "v_cmpx_gt_u32 vcc, 3, v0", 7), (Arch::Rdna2, "v_cmpx_gt_u32 3, v0", 0)] {
        let mut machine = Machine::new(arch);
        machine.by_lane(0, |lane| lane).run(line);
        assert_eq!([Reg::EXEC_LO, Reg::VCC_LO].map(|reg| machine.wave.get(reg, 0)), [7, vcc], "{arch}");
    }
}

#[test]
fn an_lds_operation_can_take_its_second_operand_from_lds() {
    let mut machine = Machine::new(Arch::Gcn5);
    machine.wave.set_exec(1);
    machine.poke(Space::Lds, 16, &[5, 0, 0, 0, 0, 0, 0, 0, 30]).vgprs(0, &[16]).run("ds_add_src2_u32 v0 offset:2");
    assert_eq!(machine.peek(Space::Lds, 16, 4), [35, 0, 0, 0]);
}

#[test]
fn cdna5_scales_and_signs_an_offset_and_copies_to_lds() {
    let mut machine = Machine::new(Arch::Cdna5);
    machine.wave.set_exec(1);
    machine
        .poke(Space::Global, BASE, &Vec::from_iter(0..=255))
        .sgprs(0, &[BASE as u32 + 64, 1, 3])
        .vgprs(0, &[-2i32 as u32, 40]);
    machine.run("global_load_b64 v[2:3], v0, s[0:1] scale_offset\ns_load_b32 s4, s[0:1], s2 offset:0x0 scale_offset");
    machine.run("global_load_async_to_lds_b32 v1, v0, s[0:1] offset:4 scale_offset");
    assert_eq!((machine.v64(2, 0), machine.s(4)), (0x3736_3534_3332_3130, 0x4f4e_4d4c));
    assert_eq!(machine.peek(Space::Lds, 44, 4), [60, 61, 62, 63]);
}

#[test]
fn cdna5_reaches_further_vgprs_through_mode() {
    let mut machine = Machine::new(Arch::Cdna5);
    // The result goes to the last bank, and then the first source comes from there.
    machine.vgprs(1, &[9]).run("s_set_vgpr_msb 0xc0\nv_mov_b32 v2, v1\ns_set_vgpr_msb 3\nv_add_nc_u32 v3, v2, v1");
    assert_eq!([2, 3, 770].map(|index| machine.wave.get(Reg::Vgpr(index), 0)), [0, 18, 9]);
}

#[test]
fn cdna5_saturates_a_sum_before_it_takes_the_larger() {
    let mut machine = Machine::new(Arch::Cdna5);
    machine
        .vgprs(0, &[i32::MAX as u32, -9i32 as u32])
        .run("v_add_max_i32 v2, v0, 1, 0\nv_add_min_i32 v3, v1, 1, 5 clamp");
    assert_eq!([machine.v(2, 0), machine.v(3, 0)], [i32::MAX as u32, 0]);
}

#[test]
fn cdna5_shuffles_within_groups_of_lanes() {
    let mut machine = Machine::new(Arch::Cdna5);
    machine.by_lane(0, |lane| lane).run("v_permlane_up_b32 v1, v0, 3, 8\nv_permlane_xor_b32 v2, v0, 5, 8");
    machine.run("v_permlane_down_b32 v3, v0, 3, 8\nv_permlane_bcast_b32 v4, v0, 2, 8");
    assert_eq!(
        [9, 14].map(|lane| [1, 2, 3, 4].map(|index| machine.v(index, lane))),
        [[9, 12, 12, 10], [11, 11, 14, 10]]
    );
}
