import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import waveproof as wp

SOURCE = """
#define ID (__builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x())
kernel void saxpy(float a, global const float *x, global float *y) { y[ID] += a * x[ID]; }
kernel void where(global ulong *out, global char *a, global char *b) { out[0] = b - a; out[1] = b == 0; }
typedef struct { char small; double large; } Pair;
kernel void reverse(global double *out, Pair pair, local double *shared) {
    shared[ID] = pair.small + pair.large * ID;
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
    __builtin_amdgcn_s_barrier();
    out[ID] = shared[63 - ID];
}
"""
TWO = np.float32(2)


@pytest.fixture
def module(clang):
    return wp.Module(clang(SOURCE))


def ramp(count=256):
    return np.arange(count, dtype=np.float32)


@pytest.mark.parametrize("chip", ["gfx1100", "gfx1151", "gfx1201", "gfx942", "gfx950"])
def test_a_kernel_writes_into_the_array(clang, chip):
    y = np.ones((4, 64), np.float32)
    statistics = wp.Module(clang(SOURCE, chip).read_bytes())["saxpy"].launch(4, (64, 1), TWO, ramp(), y)
    assert (y.ravel() == 1 + 2 * ramp()).all() and statistics.workgroups == 4


def test_a_grid_of_work_items_stops_at_its_edge(module):
    y = np.zeros(100, np.float32)
    module["saxpy"].launch(100, 64, ctypes.c_float(2), ramp(100), y, in_work_items=True)
    assert (y == 2 * ramp(100)).all()


def test_arrays_that_overlap_alias(module):
    y, out = ramp(), np.zeros(2, np.uint64)
    module["saxpy"].launch(4, 64, TWO, y, y)
    assert (y == 3 * ramp()).all()
    module["where"].launch(1, 1, out, y[:100], y[10:])
    assert list(out) == [40, 0]
    module["where"].launch(1, 1, out, y[:0], None)
    assert out[1] == 1


def test_an_array_without_dimensions_is_a_pointer(module):
    y = np.array(1, np.float32)
    module["saxpy"].launch(1, 1, TWO, np.array(3, np.float32), y)
    assert y == 7


def test_structs_and_local_memory(module):
    class Pair(ctypes.Structure):
        _fields_ = (("small", ctypes.c_int8), ("large", ctypes.c_double))

    for pair in [Pair(3, 0.5), wp.Value(bytes(Pair(3, 0.5)))]:
        out = np.zeros(64)
        module["reverse"].launch(1, 64, out, pair, wp.Local(512))
        assert (out == 3 + 0.5 * np.arange(64)[::-1]).all()


def test_read_only_arrays_are_never_written(module):
    x, y = np.frombuffer(ramp().tobytes(), np.float32), np.zeros(256, np.float32)
    module["saxpy"].launch(4, 64, TWO, x, y)
    assert (y == 2 * x).all()
    with pytest.raises(wp.Fault, match="wrote to argument 2, which is read-only"):
        module["saxpy"].launch(4, 64, TWO, y, x)
    assert (x == ramp()).all()
    with pytest.raises(wp.LaunchError, match="partly overlaps"):
        module["saxpy"].launch(1, 64, TWO, memoryview(y).toreadonly(), y[:64])


def test_a_stray_store_is_a_fault_and_spares_the_neighbours(module):
    whole = np.zeros(256, np.float32)
    with pytest.raises(wp.Fault, match="offset 400 of argument 2") as caught:
        module["saxpy"].launch(2, 64, TWO, ramp(), whole[:100], threads=1)
    fault = caught.value
    assert (fault.kind, fault.workgroup, fault.wave, fault.lane) == ("out_of_bounds", (1, 0, 0), 1, 4)
    assert fault.instruction.startswith("global_") and whole[1] == 2 and not whole[100:].any()


@pytest.mark.parametrize(
    ("grid", "arguments", "error", "words"),
    [
        (1, (2.0, ramp(), ramp()), TypeError, "argument 0 is of type float"),
        (1, (np.float64(2), ramp(), ramp()), wp.LaunchError, "has 4 bytes"),
        (1, (TWO, ramp()), wp.LaunchError, "takes 3 arguments"),
        (1, (TWO, ramp()[::2], ramp()), wp.LaunchError, "argument 1 is not C-contiguous"),
        (1, (TWO, ramp().reshape(16, 16).T, ramp()), wp.LaunchError, "not C-contiguous"),
        (1, (TWO, ramp().astype(">f4"), ramp()), wp.LaunchError, "big-endian"),
        (1, (TWO, ramp(), ramp().astype(object)), TypeError, "holds Python objects"),
        (-1, (), wp.LaunchError, "the grid must be from 0"),
        ((1, 1, 1, 1), (), wp.LaunchError, "one to three sizes"),
    ],
)
def test_bad_launches_are_refused(module, grid, arguments, error, words):
    with pytest.raises(error, match=words):
        module["saxpy"].launch(grid, 64, *arguments)


def test_a_module_lists_its_kernels(module):
    assert list(module) == ["reverse", "saxpy", "where"] and "daxpy" not in module
    assert (module.arch, module["saxpy"].wave) == ("rdna3", 32)


def test_bad_modules_are_refused(clang):
    path = clang(SOURCE)
    with pytest.raises(wp.LoadError, match="it has code for: rdna3"):
        wp.Module(path, arch="cdna3")
    with pytest.raises(wp.LoadError, match="the code object has: reverse, saxpy, where"):
        wp.Module(str(path))["daxpy"]
    with pytest.raises(wp.LoadError, match="ELF"):
        wp.Module(path.read_bytes()[:100])


def test_threads_share_a_kernel(module):
    outputs = [np.zeros(256, np.float32) for _ in range(8)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda a: module["saxpy"].launch(4, 64, np.float32(a), ramp(), outputs[a]), range(8)))
    assert all((y == a * ramp()).all() for a, y in enumerate(outputs))


def test_the_sanitizer_raises_what_it_finds():
    load = "s_load_b64 s[4:5], s[0:1], 0\nv_lshlrev_b32 v1, 2, v0\n"
    store = "global_store_b32 v1, v0, s[4:5]\ns_endpgm"
    out = np.zeros(64, np.uint32)
    wp.Kernel.from_code("rdna3", f"{load}s_waitcnt lgkmcnt(0)\n{store}").launch(1, 64, out, sanitize=True, seed=3)
    assert list(out) == list(range(64))
    with pytest.raises(wp.Findings, match="lgkmcnt") as caught:
        wp.Kernel.from_code("rdna3", load + store).launch(1, 64, out, sanitize=True)
    [finding] = caught.value.findings
    assert (finding["kind"], [site["address"] for site in finding["sites"]]) == ("wait", [0, 12])
