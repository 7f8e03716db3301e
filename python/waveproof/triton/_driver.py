"""Triton's driver interface. Compiling is left to Triton's own back end for AMD, which the target chooses."""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import triton
from triton.backends.amd.driver import ty_to_cpp
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase
from triton.runtime import _allocation

from .. import _native
from .._errors import LaunchError
from .._kernel import Kernel, Module, Settings
from ._arguments import Arguments

_DEFAULT_CHIP = "gfx942"


class _Event:
    """What `triton.testing.do_bench` needs of an event. The time is the emulator's, and says nothing of a GPU."""

    def __init__(self, enable_timing: bool = True) -> None:
        self._time = 0.0

    def record(self, stream: object = None) -> None:
        self._time = time.perf_counter()

    def synchronize(self) -> None:
        pass

    def elapsed_time(self, end: _Event) -> float:
        return 1000 * (end._time - self._time)


class _Launcher:
    """Launches one compiled kernel."""

    def __init__(self, driver: Driver, source: Any, metadata: Any) -> None:
        if any(getattr(metadata, "tensordesc_meta", None) or ()):
            raise LaunchError("descriptors for the tensor data mover are not supported")
        self._driver, self._signature, self._metadata = driver, source.signature, metadata
        # Such a kernel follows addresses that are no arguments, as in a table of matrices.
        files = triton.runtime.cache.get_cache_manager(metadata.hash).get_group(f"{source.name[:150]}.json") or {}
        texts = (Path(path).read_text() for name, path in files.items() if name.endswith(".ttgir"))
        self._makes_pointers = any("tt.int_to_ptr" in text or "ptr<!tt.ptr" in text for text in texts)

    def _scratch(self, kind: str, allocator: Any, programs: int) -> Any:
        size = programs * (getattr(self._metadata, f"{kind}_scratch_size", None) or 0)
        return allocator.get()(size, getattr(self._metadata, f"{kind}_scratch_align"), 0) if size else None

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: object,
        kernel: Kernel,
        packed_metadata: object,
        launch_metadata: object,
        on_enter: Callable[[object], None] | None,
        on_exit: Callable[[object], None] | None,
        *values: Any,
    ) -> None:
        __tracebackhide__ = True
        arguments, metadata = Arguments(), self._metadata
        for (name, kind), value in zip(self._signature.items(), values, strict=True):
            arguments.add(str(name), kind, value)
        for kind, allocator in (("global", _allocation._allocator), ("profile", _allocation._profile_allocator)):
            arguments.add(f"{kind} scratch", "*", self._scratch(kind, allocator, x * y * z))
        if self._makes_pointers:
            arguments.add_every_tensor()
        settings = Settings.of(
            (x, y, z),
            metadata.num_warps * metadata.warp_size,
            dynamic_lds=metadata.shared,
            from_environment=True,
            names=arguments.names,
            lent=arguments.memory(),
        )
        if on_enter is not None:
            on_enter(launch_metadata)
        self._driver.instructions += kernel._run(settings, arguments.values, arguments.storages).instructions
        if on_exit is not None:
            on_exit(launch_metadata)


class Driver(DriverBase):
    """Each chip that has been used is a device of its own, so Triton keeps their compiled kernels apart.

    `instructions` counts those that all launches have run.
    """

    def __init__(self) -> None:
        self.instructions = 0
        self.launcher_cls = functools.partial(_Launcher, self)
        self.utils = self
        self._chips: list[str] = []
        self._device: int | None = None

    def use(self, chip: str) -> None:
        """Makes a chip the current device."""
        usual, name = _native.chip(chip)[0], chip.strip().lower().partition(":")[0]
        name = name if name.startswith("gfx") and not name.endswith("generic") else usual
        if name not in self._chips:
            self._chips.append(name)
        self._device = self._chips.index(name)

    # The rest is what Triton asks of a driver, and of its `utils`.

    @staticmethod
    def is_active() -> bool:
        return True

    def map_python_to_cpp_type(self, ty: str) -> str:
        return str(ty_to_cpp(ty))

    def get_current_device(self) -> int:
        if self._device is None:
            self.use(os.environ.get("WAVEPROOF_ARCH") or _DEFAULT_CHIP)
        return self._device or 0

    def set_current_device(self, device: int) -> None:
        self.use(self._chips[device])

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_current_target(self) -> Any:
        properties = self.get_device_properties(None)
        return GPUTarget("hip", properties["arch"], properties["warpSize"])

    def get_active_torch_device(self) -> Any:
        return torch.device("cpu")

    def get_device_interface(self) -> Any:
        return SimpleNamespace(Event=_Event, synchronize=lambda: None, current_device=self.get_current_device)

    def get_empty_cache_for_benchmark(self) -> None:
        pass

    def clear_cache(self, cache: object) -> None:
        pass

    def get_benchmarker(self) -> Callable[..., float | list[float]]:
        def cost(call: Callable[[], object], *, quantiles: Sequence[float] | None = None, **_: object) -> Any:
            """Runs a configuration once. A million instructions count as a millisecond, so the choice never varies."""
            before = self.instructions
            call()
            milliseconds = (self.instructions - before) / 1e6
            return milliseconds if quantiles is None else [milliseconds] * len(quantiles)

        return cost

    def get_device_properties(self, device: int | None) -> dict[str, Any]:
        current = self.get_current_device()
        chip = self._chips[current if device is None else device]
        _, lanes, lds_bytes = _native.chip(chip)
        # There are few compute units, so that kernels which size their grid by them stay quick.
        return {
            "arch": chip,
            "warpSize": lanes,
            "max_shared_mem": lds_bytes,
            "max_num_regs": 1 << 16,
            "multiprocessor_count": 8,
            "max_threads_per_sm": 2048,
            "sm_clock_rate": 100_000,
            "mem_clock_rate": 100_000,
            "mem_bus_width": 256,
            "cooperativeLaunch": 1,
        }

    def load_binary(self, name: str, code: bytes, shared: int, device: int) -> tuple[Module, Kernel, int, int, int]:
        module = Module(code)
        vgprs, scratch_bytes, max_workgroup = module[name]._kernel.resources()
        return module, module[name], vgprs, scratch_bytes // 4, max_workgroup

    def unload_module(self, module: Module) -> None:
        pass
