"""The switch. The tests on tinygrad itself need WAVEPROOF_TINYGRAD to name a checkout of it."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import waveproof as wp
from waveproof.tinygrad import Emulator

SUM = """
import sys, waveproof.tinygrad
from tinygrad import Tensor
print((Tensor([1.0, 2, 3]) * 2).sum().item(), waveproof.tinygrad.install().launches > 0, sys.argv[1:])
"""


def run(emulator, arch, text, arguments, *mapped):
    emulator.valid_mem_ranges = {(array.ctypes.data, array.nbytes) for array in mapped}
    code = wp.assemble(arch, text)
    memory = ctypes.create_string_buffer(code)
    return emulator.run_asm(ctypes.addressof(memory), len(code), 1, 1, 1, 64, 1, 1, arguments)


@pytest.mark.parametrize(
    ("name", "arch", "store"), [("rdna3", "rdna3", "b32"), ("rdna4", "rdna4", "b32"), ("cdna", "cdna4", "dword")]
)
def test_the_emulator_takes_the_mocks_settings(name, arch, store):
    emulator, out = Emulator(), np.zeros(64, np.uint32)
    emulator.arch, emulator.user_data = name, [7, 0, out.ctypes.data & 0xFFFFFFFF, out.ctypes.data >> 32]
    text = f"v_lshlrev_b32 v0, 2, v0\nv_or_b32 v1, s0, v0\nglobal_store_{store} v0, v1, s[2:3]"
    with pytest.raises(wp.Fault, match=r"offset 252 of the memory at .* \(252 bytes\)"):
        run(emulator, arch, text, 0, out[:63])
    assert out[63] == 0 and run(emulator, arch, text, 0, out) == 0
    assert (out == np.arange(64) * 4 | 7).all()


def test_a_fault_is_raised_with_its_cause():
    with pytest.raises(wp.Fault, match=r"the workgroup's LDS \(0 bytes\)"):
        run(Emulator(), "rdna3", "ds_store_b32 v0, v0", 0)


def test_the_environment_turns_the_sanitizer_on(monkeypatch):
    out = np.zeros(64, np.uint32)
    unwritten = "v_lshlrev_b32 v0, 2, v0\nglobal_store_b32 v0, v7, s[0:1]"
    monkeypatch.setenv("WAVEPROOF_SANITIZE", "0")
    assert run(Emulator(), "rdna3", unwritten, out.ctypes.data, out) == 0
    monkeypatch.setenv("WAVEPROOF_SANITIZE", "1")
    with pytest.raises(wp.Findings, match=r"uninitialised: .* from v7"):
        run(Emulator(), "rdna3", unwritten, out.ctypes.data, out)


def switch(folder, device, *arguments):
    environment = {**os.environ, "DEV": device, "PARALLEL": "0", "PYTHONPATH": str(Path(wp.__file__).parents[1])}
    command = [sys.executable, "-m", "waveproof.tinygrad", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_mistakes_are_named(tmp_path):
    (tmp_path / "tinygrad.py").write_text("raise ImportError('absent')")
    for arguments, words in [([], "SCRIPT"), (["lost.py"], "no file lost.py"), (["-m", "x"], "cannot import tinygrad")]:
        result = switch(tmp_path, "", *arguments)
        assert result.returncode == 2 and words in result.stderr


@pytest.mark.skipif("WAVEPROOF_TINYGRAD" not in os.environ, reason="WAVEPROOF_TINYGRAD is not set")
@pytest.mark.parametrize("chip", ["gfx1100", "gfx1201", "gfx950"])
def test_tinygrad_runs_on_it(tmp_path, chip):
    checkout, script = os.environ["WAVEPROOF_TINYGRAD"], tmp_path / "total.py"
    script.write_text(SUM)
    result = switch(checkout, f"MOCKKFD+AMD:LLVM:{chip}", script, "--flag")
    assert result.stdout == "12.0 True ['--flag']\n", result.stderr
    assert "DEV must name tinygrad's mock AMD device" in switch(checkout, "CPU", script).stderr
