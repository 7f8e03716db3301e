"""Stopping in a kernel, finding who wrote an element, types, and variables."""

import numpy as np
import pytest

import waveproof as wp

SOURCE = """global int calls = 40;
kernel void square(global float *out, global const float *in, float term) {
    uint i = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
    float value = in[i] * in[i];
    out[i] = value + (i == 100 ? 0 : term);
    if (i == 0) calls++;
}
"""
ONE = np.float32(1)


@pytest.fixture
def module(clang):
    return wp.Module(clang(SOURCE, flags=["-g", "-cl-std=CL2.0", "-ffp-contract=off"]))


def arrays():
    return np.zeros((8, 16), np.float32), np.arange(128, dtype=np.float32).reshape(8, 16)


def test_a_wrong_element_is_followed_to_its_lane(module):
    out, given = arrays()
    with wp.Watch() as watch:
        module["square"].launch(2, 64, out, given, ONE)
    watch.assert_close(out[:6], given[:6] ** 2 + 1)
    watch.assert_close(out, given**2 + 1, rtol=1e-3)
    words = r"(?s)1 of 128 .*element \[4, 6\] is 10000.0, and 10001.0 .*kernel.cl:5.*\(1, 0, 0\), wave 1, lane 4.*is 1:"
    with pytest.raises(AssertionError, match=words):
        watch.assert_close(out.T, (given**2 + 1).T)
    assert watch.writer(out, -1, -1).lane == 31 and watch.writer(given, 0, 0) is None


def test_a_kernel_is_stopped_inspected_and_stepped(module):
    out, given = arrays()
    with wp.Debugger(lambda: module["square"].launch(2, 64, out, given, ONE)) as debugger:
        stop = debugger.run_to("kernel.cl:4", workgroup=1, wave=1)
        assert (stop.site.workgroup, stop.site.wave, stop.site.source[0][1]) == ((1, 0, 0), 1, 4)
        assert out[5, 15] == 95**2 + 1 and not out[6:].any() and stop["exec"] == 0xFFFFFFFF
        while not stop.site.instruction.startswith("v_mul_f32"):
            stop = debugger.step()
        result = stop.site.instruction.split()[1].rstrip(",")
        assert debugger.step().floats(result) == [i * i for i in range(96, 128)]
        line = debugger.stop.site.source
        assert debugger.step_line().site.source not in ([], line)
        assert debugger.finish().workgroups == 2 and debugger.step() is None
    assert out[7, 15] == 127**2 + 1

    with wp.Debugger(lambda: module["square"].launch(2, 64, out, given, ONE)) as debugger:
        stops = iter(lambda: debugger.run_to(stop.site.address), None)
        assert [(it.site.workgroup[0], it.site.wave) for it in stops] == [(0, 0), (0, 1), (1, 0), (1, 1)]


def test_a_debugger_gives_up_its_launch_and_passes_errors_on(module):
    out, given = arrays()
    with wp.Debugger(lambda: module["square"].launch(2, 64, out, given, ONE)) as debugger:
        assert debugger.step().site.workgroup == (0, 0, 0)
    assert not out[4:].any()
    with pytest.raises(ValueError, match=r"no instruction comes from kernel\.cl:70"):
        wp.Debugger(lambda: module["square"].launch(2, 64, out, given, ONE)).run_to("kernel.cl:70")
    with pytest.raises(wp.Fault, match=r"offset 0 of argument 0 \(0 bytes\)") as caught:
        wp.Debugger(lambda: module["square"].launch(2, 64, out[:0], given, ONE)).finish()
    assert caught.value.source[0][1] == 5


@pytest.mark.filterwarnings("error")
def test_another_type_than_the_kernels_gets_a_warning(module):
    out, given = arrays()
    module["square"].launch(2, 64, bytearray(512), given.tobytes(), wp.Value(bytes(4)))
    with pytest.warns(wp.TypeWarning, match=r"argument 1 of `square` is `float\*`, and was given 64-bit floats"):
        module["square"].launch(2, 64, out, given.astype(float), ONE)
    with pytest.warns(wp.TypeWarning, match="argument 2 of `square` is `float`, and was given 32-bit integers"):
        module["square"].launch(2, 64, out, given, np.int32(1))


def test_variables_are_read_and_written(module):
    module["square"].launch(2, 64, *arrays(), ONE)
    assert module.read("calls") == np.int32(41).tobytes()
    module.write("calls", np.int32(-5))
    module["square"].launch(2, 64, *arrays(), ONE)
    assert module.read("calls") == np.int32(-4).tobytes()
    with pytest.raises(ValueError, match="has 4 bytes, and 8 were given"):
        module.write("calls", np.int64(0))
    with pytest.raises(wp.LoadError, match="no variable `call`; the code object has: calls"):
        module.read("call")
