import numpy as np
import pytest

import waveproof as wp


def test_assembly_both_ways():
    assert wp.assemble("gfx1100", "v_mov_b32 v1, v2") == bytes.fromhex("0203027e")
    assert wp.disassemble("rdna3", bytearray.fromhex("0203027e")) == "v_mov_b32_e32 v1, v2\n"
    assert "vcc," in wp.disassemble("rdna3", wp.assemble("rdna3", "v_cmp_eq_u32 vcc, v0, v1", wave=64), wave=64)


def test_assembly_errors():
    with pytest.raises(wp.AssemblyError, match="is called `v_add_u32`") as caught:
        wp.assemble("cdna3", "s_nop 0\n  v_add_nc_u32 v0, v1, v2")
    assert (caught.value.line, caught.value.column) == (2, 3)
    with pytest.raises(ValueError, match="`gfx803` is not supported"):
        wp.assemble("gfx803", "s_nop 0")
    with pytest.raises(ValueError, match="cdna3 has no wave32"):
        wp.assemble("cdna3", "s_nop 0", wave=32)
    with pytest.raises(TypeError, match="bytes-like"):
        wp.disassemble("rdna3", 4)


def test_registers_take_python_and_numpy_numbers():
    wave = wp.Wave("cdna4", "s_nop 0")
    signalling = np.array([0x7F800001], np.uint32).view(np.float32)
    for name, given, bits in [
        ("s0", -1, 0xFFFFFFFF),
        ("s0", 1.0, 0x3F800000),
        ("s0", np.float64(1), 0x3F800000),
        ("s0", np.float16(1), 0x3C00),
        ("s0", np.array(1, np.float32), 0x3F800000),
        ("s0", signalling[0], 0x7F800001),
        ("s[2:3]", 1.0, 0x3FF << 52),
        ("s[4:7]", 1 << 127, 1 << 127),
        ("scc", np.True_, 1),
        ("v0", np.arange(3), [0, 1, 2] + [0] * 61),
        ("a[0:1]", 1 << 40, [1 << 40] * 64),
    ]:
        wave[name] = given
        assert wave[name] == bits


@pytest.mark.parametrize(
    ("name", "given", "error", "words"),
    [
        ("q0", 0, KeyError, "no register"),
        ("s0", 1 << 32, OverflowError, "does not fit"),
        ("s0", -(1 << 31) - 1, OverflowError, "does not fit"),
        ("s0", [1, 2], ValueError, "one value for the whole wave"),
        ("v0", range(33), ValueError, "33 values"),
        ("v0", "1", TypeError, "not str"),
        ("scc", 1.0, ValueError, "no float"),
    ],
)
def test_bad_values_are_refused(name, given, error, words):
    with pytest.raises(error, match=words):
        wp.execute("rdna3", "s_nop 0", {name: given})


def test_lanes_mode_steps_and_lds():
    double = "v_add_f32 v0, v1, v1"
    assert wp.execute("rdna4", double, {"v1": 1}, lanes=2)["v0"][:3] == [2, 2, 0]
    assert wp.execute("rdna4", double, {"v1": 1}, mode="denorm32=flush")["v0"][0] == 0
    wave = wp.Wave("rdna3", "ds_load_b32 v1, v0\nds_store_b32 v0, v1 offset:4")
    wave.lds = b"wave"
    wave.step()
    assert wave["v1"][0] == int.from_bytes(b"wave", "little") and not wave.ended
    assert wave.run() == 1 and wave.ended and wave.lds[:8] == b"wavewave"


def test_a_long_loop_counts_every_instruction():
    wave = wp.Wave("rdna3", "again: s_add_u32 s0, s0, 1\ns_cmp_lt_u32 s0, 300000\ns_cbranch_scc1 again")
    assert (wave.run(), wave["s0"]) == (900000, 300000)


def test_an_endless_loop_is_a_fault():
    with pytest.raises(wp.Fault, match="endless loop") as caught:
        wp.execute("rdna3", "again: s_branch again", budget=500_000)
    assert caught.value.kind == "budget_exhausted"
