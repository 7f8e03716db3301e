"""Makes tinygrad's mock AMD GPU run its kernels on waveproof.

From a checkout of tinygrad, with DEV set to a mock AMD device such as MOCKKFD+AMD:LLVM:gfx1100, use one of:

    python -m waveproof.tinygrad SCRIPT [ARGUMENT...]
    python -m waveproof.tinygrad -m MODULE [ARGUMENT...]
    python -m pytest -p waveproof.tinygrad ...
    import waveproof.tinygrad; waveproof.tinygrad.install()

With WAVEPROOF_SANITIZE=1 in the environment, a kernel with a race or a missing wait raises `waveproof.Findings`.

A kernel reaches the memory that the mock driver has mapped, and anything else is a `waveproof.Fault`.
"""

from __future__ import annotations

import array
import ctypes
import importlib
import itertools
import os
import runpy
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from . import _native
from ._errors import Error, Fault, Findings, LaunchError

__all__ = ["Emulator", "install"]

_RSRC1_STANDARD = 0x00AF0000
_LDS_GRANULE = 512
_WAVE32_BIT = 1 << 15  # of COMPUTE_DISPATCH_INITIATOR


class _Dispatch(ctypes.Structure):
    """`waveproof_dispatch` in waveproof.h."""

    _fields_ = (
        ("struct_bytes", ctypes.c_uint32),
        ("wave_size", ctypes.c_uint32),
        ("arch", ctypes.c_char_p),
        ("code", ctypes.c_void_p),
        ("user_sgprs", ctypes.POINTER(ctypes.c_uint32)),
        ("code_bytes", ctypes.c_uint32),
        ("user_sgpr_count", ctypes.c_uint32),
        ("workgroups", ctypes.c_uint32 * 3),
        ("workgroup_size", ctypes.c_uint32 * 3),
        ("rsrc1", ctypes.c_uint32),
        ("rsrc2", ctypes.c_uint32),
        ("lds_bytes", ctypes.c_uint32),
        ("scratch_bytes", ctypes.c_uint32),
        ("budget", ctypes.c_uint64),
        ("threads", ctypes.c_uint32),
        ("reserved", ctypes.c_uint32),
    )


class Emulator:
    """Takes the place of the mock GPU's `remu` object. The mock sets the attributes before each launch."""

    arch = "rdna3"
    wave_size = 0
    rsrc1 = _RSRC1_STANDARD
    rsrc2 = 0x19C
    scratch_size = 0
    user_data: Sequence[int] = ()
    # The start and the size of each mapping.
    valid_mem_ranges: Collection[tuple[int, int]] = ()

    def __init__(self) -> None:
        self.launches = 0
        # The extension module is the C library too.
        self._library = ctypes.CDLL(os.environ.get("WAVEPROOF_LIBRARY") or _native.__file__)
        self._library.waveproof_last_error.restype = ctypes.c_char_p

    def run_asm(
        self, code: int, code_bytes: int, gx: int, gy: int, gz: int, lx: int, ly: int, lz: int, arguments: int
    ) -> int:
        """Runs the kernel at the address `code`. A failure is raised, since the mock would not say what it was."""
        sgprs = self.user_data or (arguments & 0xFFFFFFFF, arguments >> 32)
        dispatch = _Dispatch(
            struct_bytes=ctypes.sizeof(_Dispatch),
            wave_size=self.wave_size,
            arch=("cdna4" if self.arch == "cdna" else self.arch).encode(),
            code=code,
            user_sgprs=(ctypes.c_uint32 * len(sgprs))(*sgprs),
            code_bytes=code_bytes,
            user_sgpr_count=len(sgprs),
            workgroups=(gx, gy, gz),
            workgroup_size=(lx, ly, lz),
            rsrc1=self.rsrc1,
            rsrc2=self.rsrc2,
            lds_bytes=(self.rsrc2 >> 15 & 0x1FF) * _LDS_GRANULE,
            scratch_bytes=self.scratch_size,
        )
        self.launches += 1
        memory = array.array("Q", itertools.chain.from_iterable(self.valid_mem_ranges))
        start, count = ctypes.c_void_p(memory.buffer_info()[0]), ctypes.c_size_t(len(memory) // 2)
        if status := self._library.waveproof_run(ctypes.byref(dispatch), start, count):
            raise {1: LaunchError, 2: Fault, 4: Findings}.get(status, Error)(
                self._library.waveproof_last_error().decode()
            )
        return 0


def _import_mock() -> Any:
    try:
        tinygrad = importlib.import_module("tinygrad")
    except ImportError as error:
        raise Error(f"cannot import tinygrad ({error}); work in a checkout of it, or put one on PYTHONPATH") from error
    targets = importlib.import_module("tinygrad.helpers").DEV.value
    if not any(target.interface.startswith("MOCK") and target.device == "AMD" for target in targets):
        raise Error("DEV must name tinygrad's mock AMD device, as in DEV=MOCKKFD+AMD:LLVM:gfx1100")
    checkout = Path(tinygrad.__path__[0]).parent
    if not (checkout / "test" / "mockgpu").is_dir():
        raise Error(f"there is no test/mockgpu in {checkout}; only a checkout of tinygrad has the mock GPU")
    # It must come before the standard library, which has a package called `test` too.
    sys.path.insert(0, str(checkout))
    return importlib.import_module("test.mockgpu.amd.amdgpu")


def install() -> Emulator:
    """Makes this process's mock AMD GPUs use waveproof from now on, and returns their emulator."""
    mock = _import_mock()
    if isinstance(mock.remu, Emulator):
        return mock.remu
    emulator = mock.remu = Emulator()
    dispatch = mock.PM4Executor._exec_dispatch_direct

    def dispatch_in_full(queue: Any, *arguments: Any) -> Any:
        """Also hands over the float mode and the wave size, which the mock keeps to itself."""
        initiator = queue.queue[(queue.rptr[0] + 3) % len(queue.queue)]
        emulator.wave_size = 32 if initiator & _WAVE32_BIT else 64
        emulator.rsrc1 = queue.gpu.regs[mock.regCOMPUTE_PGM_RSRC2 - 1]
        return dispatch(queue, *arguments)

    mock.PM4Executor._exec_dispatch_direct = dispatch_in_full
    return emulator


def pytest_configure() -> None:
    """Called by pytest under `-p waveproof.tinygrad`, in each of its workers too."""
    try:
        install()
    except Error as error:
        raise importlib.import_module("pytest").UsageError(f"waveproof: {error}") from error


def _main(arguments: list[str]) -> int:
    is_module = arguments[:1] == ["-m"]
    command = arguments[1:] if is_module else arguments
    if arguments[:1] in (["-h"], ["--help"]):
        print(__doc__)
        return 0
    if not command or command[0].startswith("-"):
        print(__doc__, file=sys.stderr)
        return 2
    try:
        if not is_module and not Path(command[0]).exists():
            raise Error(f"there is no file {command[0]}")
        # Not this file's own `install`: a later import would see another copy of the module, and another emulator.
        importlib.import_module("waveproof.tinygrad").install()
    except Error as error:
        print(f"waveproof: {error}", file=sys.stderr)
        return 2
    sys.argv = command
    if is_module:
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
    else:
        sys.path.insert(0, str(Path(command[0]).resolve().parent))
        runpy.run_path(command[0], run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(_main(sys.argv[1:]))
