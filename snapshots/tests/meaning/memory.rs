//! Addresses, range checks, atomics and formats.

use waveproof_semantics::Arch;
use waveproof_semantics::ir::{HwReg, Reg, Space};

use crate::machine::Machine;

const BASE: u64 = 0x1_0000_1000;

/// A machine whose global memory counts up from `BASE`, with that address in `s[0:1]`.
fn counting(arch: Arch) -> Machine {
    let mut machine = Machine::new(arch);
    machine.poke(Space::Global, BASE, &(0..=255).collect::<Vec<u8>>()).sgprs(0, &[BASE as u32, 1]);
    machine
}

#[test]
fn global_and_scalar_addresses_add_their_parts() {
    for arch in [Arch::Rdna3, Arch::Rdna35, Arch::Rdna4] {
        let mut machine = counting(arch);
        machine.by_lane(1, |lane| lane + 8).by_lane_64(2, |_| BASE + 0x80).vgprs(7, &[0x1111_2222]).sgprs(2, &[6]);
        machine.run("global_load_b64 v[4:5], v1, s[0:1] offset:-4\nglobal_load_i8 v6, v[2:3], off offset:1");
        machine.run("global_load_d16_hi_u8 v7, v[2:3], off\ns_load_b64 s[4:5], s[0:1], s2 offset:0x10");
        machine.run("global_store_b16 v[2:3], v7, off offset:2");
        assert_eq!([machine.v64(4, 1), machine.v64(6, 0)], [0x0c0b_0a09_0807_0605, 0x0080_2222_ffff_ff81], "{arch}");
        assert_eq!([machine.s(4), machine.s(5)], [0x1716_1514, 0x1b1a_1918], "{arch}");
        assert_eq!(machine.peek(Space::Global, BASE + 0x81, 4), [0x81, 0x22, 0x22, 0x84], "{arch}");
    }
}

#[test]
fn flat_addresses_reach_the_space_of_their_aperture() {
    for &arch in Arch::ALL {
        let mut machine = Machine::new(arch);
        machine.wave.set(Reg::Hw(HwReg::SharedAperture), 7);
        // On CDNA5 the aperture of scratch is the six highest bits, and an address in it has the lane's number.
        let scratch = |lane: u32| if arch == Arch::Cdna5 { 1 << 29 | u64::from(lane) << 20 } else { 8 };
        machine.wave.set(Reg::Hw(HwReg::PrivateAperture), scratch(0));
        machine
            .by_lane_64(0, |lane| [7, scratch(lane), 9][lane as usize % 3] << 32 | 16)
            .vgprs(2, &[1])
            .run("flat_atomic_add v[0:1], v2");
        let count = |remainder| (0..machine.lanes()).filter(|lane| lane % 3 == remainder).count() as u8;
        assert_eq!(machine.peek(Space::Lds, 16, 1), [count(0)], "{arch}");
        assert_eq!(machine.peek(Space::Global, 9 << 32 | 16, 1), [count(2)], "{arch}");
        assert_eq!(
            machine.sgprs(0, &[12]).run("scratch_load_dword v3, off, s0 offset:4").all(3)[..3],
            [0, 1, 0],
            "{arch}"
        );
    }
}

#[test]
fn lds_atomics_run_one_lane_after_the_other() {
    for &arch in Arch::ALL {
        let mut machine = Machine::new(arch);
        machine.vgprs(0, &[8, 2, 1f32.to_bits()]).by_lane(3, |lane| (lane as f32).to_bits()).wave.set_exec(0b1101);
        machine.poke(Space::Lds, 20, &f32::NAN.to_le_bytes());
        machine.run("ds_add_rtn_u32 v4, v0, v1 offset:4\nds_add_f32 v0, v2 offset:8\nds_max_f32 v0, v3 offset:12");
        machine.run("ds_read2_b32 v[6:7], v0 offset0:2 offset1:3\nds_append v5 offset:12\nds_read_b32 v8, v0 offset:4");
        assert_eq!(machine.all(4)[..4], [0, 0, 2, 4], "{arch}");
        assert_eq!([5, 6, 7, 8].map(|index| machine.v(index, 3)), [6, 3f32.to_bits(), 3f32.to_bits(), 9], "{arch}");
    }
}

#[test]
fn buffers_check_each_dword_against_their_size() {
    for &arch in Arch::ALL {
        let mut machine = counting(arch);
        let rest = match arch.row().generation {
            "gfx9" => [1, 16, 0x0002_0000],
            _ if arch.has(waveproof_semantics::Feature::WideBufferBase) => [1 | 16 << 25, 0, 0],
            _ => [1, 16, 0x3101_4000],
        };
        machine.sgprs(1, &rest).by_lane(0, |lane| lane * 4);
        machine.run(
            "buffer_load_dwordx2 v[2:3], v0, s[0:3], s4 offen offset:4\nbuffer_store_dword v0, v0, s[0:3], s4 offen",
        );
        assert_eq!([1, 2, 3].map(|lane| machine.v64(2, lane)), [0x0f0e_0d0c_0b0a_0908, 0x0f0e_0d0c, 0], "{arch}");
        assert_eq!(machine.peek(Space::Global, BASE + 12, 5), [12, 0, 0, 0, 16], "{arch}");
        machine.run("s_buffer_load_dwordx2 s[6:7], s[0:3], 0xc");
        assert_eq!([machine.s(6), machine.s(7)], [12, 0], "{arch}");
    }
}

#[test]
fn structured_buffers_index_records_and_may_interleave_them() {
    let mut machine = counting(Arch::Rdna3);
    machine
        .by_lane(0, |lane| lane)
        .sgprs(1, &[8 << 16 | 1, 10, 0x0001_4000])
        .run("buffer_load_u8 v1, v0, s[0:3], 0 idxen offset:4");
    assert_eq!([1, 9, 10].map(|lane| machine.v(1, lane)), [12, 76, 0]);
    // Eight records share each run of dwords.
    machine.sgprs(1, &[1 << 30 | 8 << 16 | 1]).run("buffer_load_u8 v1, v0, s[0:3], 0 idxen offset:4");
    assert_eq!([1, 9].map(|lane| machine.v(1, lane)), [32 + 4, 64 + 32 + 4]);
}

#[test]
fn formats_convert_on_the_way_in_and_out() {
    let mut machine = Machine::new(Arch::Rdna3);
    // The descriptor says 8_8_8_8_SNORM, read as z, y, 1, x.
    machine.sgprs(0, &[0, 0, 64, 3 << 28 | 43 << 12 | 0o4156]).poke(
        Space::Global,
        0,
        &[0x80, 127, 0, 9, 0xff, 0x07, 0, 0xc0],
    );
    machine.run("buffer_load_format_xyzw v[0:3], off, s[0:3], 0");
    assert_eq!([0, 1, 2, 3].map(|index| f32::from_bits(machine.v(index, 0))), [0.0, 1.0, 1.0, -1.0]);
    machine.run("tbuffer_load_format_xyzw v[4:7], off, s[0:3], 0 format:[BUF_FMT_2_10_10_10_SINT] offset:4");
    assert_eq!([4, 5, 6, 7].map(|index| machine.v(index, 0) as i32), [-1, 1, 0, -1]);
    machine.run("tbuffer_load_d16_format_xy v8, off, s[0:3], 0 format:[BUF_FMT_8_8_USCALED] offset:2");
    assert_eq!(machine.v(8, 0), 0x4880_0000);
    machine.run("tbuffer_store_format_xy v[2:3], off, s[0:3], 0 format:[BUF_FMT_16_16_FLOAT] offset:8");
    machine.run("tbuffer_store_format_xy v[2:3], off, s[0:3], 0 format:[BUF_FMT_8_8_UNORM] offset:12");
    assert_eq!(machine.peek(Space::Global, 8, 6), [0, 0x3c, 0, 0xbc, 255, 0]);
}

#[test]
fn cdna_loads_straight_to_lds_and_transposes() {
    let mut machine = counting(Arch::Cdna4);
    machine.by_lane(0, |lane| lane * 4).run("s_mov_b32 m0, 64\nglobal_load_lds_dword v0, s[0:1]");
    assert_eq!(machine.peek(Space::Lds, 64, 256), machine.peek(Space::Global, BASE, 256));
    // Lane `n` of a group gets column `n` of a matrix whose rows are 16 elements long.
    machine.by_lane(0, |lane| 64 + lane % 16 * 8).run("ds_read_b64_tr_b8 v[2:3], v0\nds_read_b64_tr_b16 v[4:5], v0");
    assert_eq!([machine.v64(2, 9), machine.v64(4, 17)], [0x7969_5949_3929_1909, 0x6362_4342_2322_0302]);
}
