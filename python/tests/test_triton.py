"""The Triton plug-in. These need Triton and PyTorch, and each runs pytest in a process of its own."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import waveproof as wp

ROOT = Path(__file__).parents[2]
HAS_TRITON = all(importlib.util.find_spec(name) for name in ("triton", "torch"))
pytestmark = pytest.mark.skipif(not HAS_TRITON and "CI" not in os.environ, reason="Triton or PyTorch is not installed")


def run_pytest(folder, *arguments):
    environment = {**os.environ, "TRITON_HOME": str(folder), "PYTHONPATH": str(Path(wp.__file__).parents[1])}
    command = [sys.executable, "-m", "pytest", "-p", "waveproof.triton", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_kernels_and_the_manuals_examples(tmp_path):
    for page, name in [("README.md", "test_add.py"), ("docs/triton.md", "test_rows.py")]:
        block = re.search(rf"In\s`{name}`:\s+```python\n(.*?)```", (ROOT / page).read_text(), re.S)
        (tmp_path / name).write_text(block[1])
    kernels = Path(__file__).with_name("triton_kernels.py")
    result = run_pytest(tmp_path, "--waveproof-arch", "gfx1100", "--rootdir=.", "test_add.py", "test_rows.py", kernels)
    assert "compiles for gfx1100" in result.stdout, result.stdout + result.stderr
    # The example of a bug fails, with the lines that the page shows.
    assert "FAILED test_rows.py" in result.stdout and " 1 failed, 10 passed" in result.stdout, result.stdout
    shown = re.findall(r"^E +(.*?)(?: \.\.\.)?$", (ROOT / "docs/triton.md").read_text(), re.M)
    assert shown and all(line in result.stdout.replace(f"{tmp_path}/", "") for line in shown), result.stdout


def test_an_unknown_chip_is_a_usage_error(tmp_path):
    result = run_pytest(tmp_path, "--waveproof-arch", "gfx2")
    assert result.returncode == 4 and "waveproof: " in result.stderr and "gfx2" in result.stderr
