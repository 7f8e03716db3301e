import os
import shutil
import subprocess

import pytest


@pytest.fixture
def clang(tmp_path):
    """Compiles OpenCL C, and gives the object's path."""
    if not shutil.which("clang-22"):
        (pytest.fail if "CI" in os.environ else pytest.skip)("clang-22 is not installed")

    def compile_source(source, chip="gfx1100", name="kernel", flags=()):
        (tmp_path / f"{name}.cl").write_text(source)
        flags = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={chip}", "-nogpulib", "-O2", "-c", *flags]
        subprocess.run(["clang-22", *flags, f"{name}.cl"], cwd=tmp_path, check=True)
        return tmp_path / f"{name}.o"

    return compile_source


@pytest.fixture
def llc():
    """The command that compiles LLVM IR."""
    if not shutil.which("llc-22"):
        (pytest.fail if "CI" in os.environ else pytest.skip)("llc-22 is not installed")
    return "llc-22"
