"""Code objects, and launching their kernels on arrays."""

from __future__ import annotations

import ctypes
import operator
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, SupportsIndex, TypeAlias

from . import _inspect, _native, _types
from ._assembly import Bytes, as_bytes, machine_code
from ._errors import LaunchError, TypeWarning

Size: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
# The size of some LDS, bytes with their alignment, or an array.
Passed: TypeAlias = int | tuple[bytes, int] | memoryview


@dataclass(frozen=True)
class Local:
    """An argument that points at so many bytes of LDS, as OpenCL's `__local` does."""

    bytes: int


@dataclass(frozen=True)
class Value:
    """An argument of these bytes, passed by value. The alignment counts only if the code has no metadata."""

    data: Bytes
    align: int = 4


@dataclass(frozen=True)
class Statistics:
    """What a launch did. Instructions are summed over all waves."""

    workgroups: int
    instructions: int


@dataclass(frozen=True)
class Settings:
    """What the extension module is told about a launch."""

    grid: list[int]
    workgroup: list[int]
    in_work_items: bool = False
    dynamic_lds: int = 0
    stack_bytes: int | None = None
    threads: int = 0
    budget: int | None = None
    seed: int | None = None
    sanitize: bool = False
    # Whether WAVEPROOF_BUDGET and its like have the last word.
    from_environment: bool = False
    names: Sequence[str] = ()
    # Memory of this process that the kernel may reach by its own addresses. Whoever lends it keeps it alive.
    lent: Sequence[tuple[int, int]] = ()

    @staticmethod
    def of(grid: Size, workgroup: Size, **others: Any) -> Settings:
        return Settings(_sides("the grid", grid), _sides("the workgroup", workgroup), **others)


def _count(name: str, value: SupportsIndex, bits: int = 32) -> int:
    number = operator.index(value)
    if not 0 <= number < 1 << bits:
        raise LaunchError(f"{name} must be from 0 to 2^{bits} - 1, not {number}")
    return number


def _sides(name: str, size: Size) -> list[int]:
    sides = [_count(name, side) for side in (size if isinstance(size, Iterable) else [size])]
    if not 1 <= len(sides) <= 3:
        raise LaunchError(f"{name} has one to three sizes, not {len(sides)}")
    return [*sides, 1, 1][:3]


def _argument(position: int, given: Any) -> Passed:
    name = f"argument {position}"
    if isinstance(given, Local):
        return _count(name, given.bytes)
    if isinstance(given, Value):
        return as_bytes(given.data), _count(name, given.align)
    if given is None:
        return bytes(8), 8
    try:
        view = memoryview(given)
    except TypeError:
        hint = "give an array, or a number of the kernel's own type, such as numpy.float32(3) or ctypes.c_int32(3)"
        raise TypeError(f"{name} is of type {type(given).__name__}; {hint}") from None
    except ValueError as error:
        raise TypeError(f"{name}: {error}; pass a view of it as unsigned integers") from None
    types = re.sub(":[^:]*:", "", view.format)  # without the names of fields
    if "O" in types:
        raise TypeError(f"{name} holds Python objects")
    if ">" in types or "!" in types:
        raise LaunchError(f"{name} is big-endian")
    if isinstance(given, ctypes.Structure | ctypes.Union):
        return view.tobytes(), ctypes.alignment(given)
    # A scalar of NumPy's or of ctypes'. A writable array without dimensions is still an array.
    if view.ndim == 0 and (view.readonly or not hasattr(given, "__array_interface__")):
        return view.tobytes(), getattr(getattr(given, "dtype", None), "alignment", view.nbytes)
    if not view.c_contiguous:
        raise LaunchError(f"{name} is not C-contiguous; numpy.ascontiguousarray makes a copy that is")
    return view if view.ndim else memoryview(given.reshape(1))


class Kernel:
    """A kernel of a `Module`, or from `Kernel.from_code`, with its `name`, `arch` and `wave` size."""

    def __init__(self, kernel: _native.Kernel) -> None:
        self._kernel = kernel
        self.name, self.arch, self.wave = kernel.describe()

    def __repr__(self) -> str:
        return f"<waveproof.Kernel {self.name} for {self.arch} wave{self.wave}>"

    @staticmethod
    def from_code(arch: str, code: str | Bytes, *, wave: int | None = None, mode: str = "") -> Kernel:
        """A kernel that is only assembly text or machine code.

        `s[0:1]` points at the arguments, `s2` to `s4` are the workgroup's ids, and `v0` has the packed work-item
        ids. It has 64 KiB of LDS, and as much scratch for each lane.
        """
        return Kernel(_native.Kernel(arch, wave, machine_code(arch, code, wave), mode))

    def launch(
        self,
        grid: Size,
        workgroup: Size,
        *arguments: object,
        in_work_items: bool = False,
        dynamic_lds: int = 0,
        stack_bytes: int | None = None,
        threads: int = 0,
        budget: int | None = None,
        seed: int | None = None,
        sanitize: bool = False,
    ) -> Statistics:
        """Runs `grid` workgroups, or work-items if `in_work_items` is set, in workgroups of the size `workgroup`.

        An array is passed as a pointer to its own memory, and None as a null pointer. Scalars of NumPy or ctypes,
        ctypes structures and `Value` are passed by value. `threads` is 0 for one on each core. A workgroup may
        execute about `budget` instructions, or by default work until it repeats itself or for ten minutes. A `seed`
        lets waves take turns in another order. With `sanitize`, races, missing waits and uses of unwritten values raise
        `Findings`. An array or a scalar of another type than the kernel's gives a `TypeWarning`.
        """
        settings = Settings(
            _sides("the grid", grid),
            _sides("the workgroup", workgroup),
            bool(in_work_items),
            _count("dynamic_lds", dynamic_lds),
            None if stack_bytes is None else _count("stack_bytes", stack_bytes),
            _count("threads", threads),
            None if budget is None else _count("budget", budget, 64),
            None if seed is None else _count("seed", seed, 64),
            bool(sanitize),
        )
        passed = [_argument(*pair) for pair in enumerate(arguments)]
        types = self._kernel.types()
        for position, pair in enumerate(zip(types, arguments, strict=True) if len(types) == len(arguments) else ()):
            if wrong := _types.mismatch(*pair):
                warnings.warn(f"argument {position} of `{self.name}` {wrong}", TypeWarning, stacklevel=2)
        return self._run(settings, passed, arguments)

    def _run(self, settings: Settings, arguments: Sequence[Passed], owners: object) -> Statistics:
        """Launches under the eyes of this thread's watch or debugger. `owners` keep the arrays' memory alive."""
        __tracebackhide__ = True
        watch, debugger = _inspect.watch.get(), _inspect.debugger.get()
        stops = None if debugger is None else debugger.attach(self._kernel)
        workgroups, instructions, writers = self._kernel.launch(settings, arguments, watch is not None, stops)
        if watch is not None and writers is not None:
            watch.add(writers, owners)
        return Statistics(workgroups, instructions)


class Module:
    """A code object, an offload bundle or a library with HIP code, from a path or from bytes.

    Index it by a kernel's symbol, or by its name in C++. `arch` picks the code for a chip or an architecture.
    """

    def __init__(self, source: str | os.PathLike[str] | Bytes, *, arch: str | None = None) -> None:
        data = Path(source).read_bytes() if isinstance(source, str | os.PathLike) else as_bytes(source)
        self._module = _native.Module(data, arch)
        self.arch, kernels = self._module.describe()
        self.kernels: Mapping[str, Kernel] = MappingProxyType({kernel.name: kernel for kernel in map(Kernel, kernels)})

    def __repr__(self) -> str:
        return f"<waveproof.Module for {self.arch} with {', '.join(self.kernels)}>"

    def __iter__(self) -> Iterator[str]:
        return iter(self.kernels)

    def __getitem__(self, name: str) -> Kernel:
        return self.kernels[self._module.symbol(name)]

    def read(self, variable: str) -> bytes:
        """The bytes of a variable, such as one that HIP marks `__device__`."""
        return self._module.read(variable)

    def write(self, variable: str, data: Any) -> None:
        """Gives a variable the bytes of an array, of a scalar of NumPy or ctypes, or of any other buffer."""
        self._module.write(variable, memoryview(data).tobytes())
