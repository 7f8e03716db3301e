"""What scripts/try-install runs on the installed package: the main jobs, and where its Z3 comes from."""

import array
import ctypes
from pathlib import Path

import waveproof
import waveproof.tinygrad

code = waveproof.assemble("rdna3", "v_mov_b32 v1, v2")
assert waveproof.disassemble("rdna3", code) == "v_mov_b32_e32 v1, v2\n"
assert waveproof.execute("rdna3", code, {"v2": 7})["v1"] == [7] * 32

numbers = array.array("I", range(32))
add = """s_load_b128 s[4:7], s[0:1], 0
    v_lshlrev_b32 v0, 2, v0
    global_load_b32 v1, v0, s[4:5]
    v_add_nc_u32 v1, s6, v1
    global_store_b32 v0, v1, s[4:5]"""
waveproof.Kernel.from_code("rdna3", add).launch(1, 32, numbers, ctypes.c_uint32(100))
assert list(numbers) == list(range(100, 132))

before = "v_or_b32 v2, v0, v1\nv_and_b32 v3, v0, v1\nv_sub_nc_u32 v2, v2, v3"
report = waveproof.equiv("rdna3", before, "v_xor_b32 v2, v0, v1", live_out="v2")
assert report and report.relies_on["solver"] == f"Z3 {waveproof.Z3_VERSION}", report
assert waveproof.equiv("rdna3", before, "v_or_b32 v2, v0, v1", live_out="v2").verdict == "refuted"

waveproof.tinygrad.Emulator()
assert Path(waveproof.__file__).with_name("py.typed").exists()
mapped = {Path(line.split(maxsplit=5)[-1]) for line in Path("/proc/self/maps").read_text().splitlines()}
(z3,) = (path for path in mapped if path.name.startswith("libz3"))
print(f"waveproof {waveproof.__version__} with Z3 from {z3}")
