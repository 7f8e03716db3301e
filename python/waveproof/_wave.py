"""One wave on a few instructions."""

from __future__ import annotations

import operator
import struct
from collections.abc import Iterable, Mapping
from typing import SupportsFloat, SupportsIndex, TypeAlias

from . import _native
from ._assembly import Bytes, as_bytes, machine_code

Number: TypeAlias = SupportsIndex | SupportsFloat
Values: TypeAlias = Number | Iterable[Number]

_FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}


def _float_format(name: str, width: int) -> str:
    if width not in _FLOAT_FORMATS:
        raise ValueError(f"no float has the {width} bits of {name}")
    return _FLOAT_FORMATS[width]


def _bits(name: str, value: Number, width: int) -> int:
    if isinstance(value, SupportsIndex):
        number = operator.index(value)
        if not -(1 << width - 1) <= number < 1 << width:
            raise OverflowError(f"{number} does not fit in the {width} bits of {name}")
        return number & (1 << width) - 1
    if not isinstance(value, SupportsFloat):
        raise TypeError(f"{name} takes integers or floats, not {type(value).__name__}")
    dtype = str(getattr(value, "dtype", ""))
    if dtype in (f"float{width}", "float16") and width > 1:
        # Its own bits: a trip through Python's float would quiet a signalling NaN.
        return int.from_bytes(memoryview(value).tobytes(), "little")  # type: ignore[arg-type]
    if dtype == "bool":
        return int(float(value))
    return int.from_bytes(struct.pack(_float_format(name, width), float(value)), "little")


class Wave:
    """A wave that runs code, as text or bytes, until it ends or runs off the last instruction.

    It starts with `lanes` lanes active (by default all), the standard float mode except as `mode` says, and zeros
    elsewhere. It has 64 KiB of LDS, as much scratch for each lane, and no global memory.

    Index it by a register's name, such as `v0`, `s[2:3]`, `vcc`, `exec` or `scc`. A vector register reads as a list
    with an unsigned integer for each lane, and a scalar one as an integer. Assign an integer or a float for every
    lane, or a sequence of them for the first lanes.
    """

    def __init__(
        self, arch: str, code: str | Bytes, *, wave: int | None = None, lanes: int | None = None, mode: str = ""
    ) -> None:
        self._wave = _native.Wave(arch, wave, machine_code(arch, code, wave), mode)
        if lanes is not None:
            if not 0 <= lanes <= self._wave.lanes():
                raise ValueError(f"{lanes} lanes cannot be active in a wave of {self._wave.lanes()}")
            self["exec"] = (1 << lanes) - 1

    def __getitem__(self, name: str) -> int | list[int]:
        values = self._wave.get(name)
        return values if self._wave.shape(name)[1] else values[0]

    def __setitem__(self, name: str, values: Values) -> None:
        (width, per_lane), lanes = self._wave.shape(name), self._wave.lanes()
        if isinstance(values, str | bytes):
            raise TypeError(f"{name} takes integers or floats, not {type(values).__name__}")
        if getattr(values, "ndim", None) == 0:
            values = values[()]  # type: ignore[index]
        if not isinstance(values, Iterable):
            self._wave.set(name, [_bits(name, values, width)] * lanes)
            return
        bits = [_bits(name, value, width) for value in values]
        if not per_lane:
            raise ValueError(f"{name} has one value for the whole wave")
        if len(bits) > lanes:
            raise ValueError(f"there are {len(bits)} values for the {lanes} lanes of {name}")
        self._wave.set(name, bits)

    def floats(self, name: str) -> list[float]:
        """Each lane of a register as an f32, or of a pair as an f64."""
        width = self._wave.shape(name)[0]
        layout = _float_format(name, width)
        return [struct.unpack(layout, bits.to_bytes(width // 8, "little"))[0] for bits in self._wave.get(name)]

    @property
    def lds(self) -> bytes:
        """A copy of the LDS. Assigning to it replaces its first bytes."""
        return self._wave.read_lds()

    @lds.setter
    def lds(self, data: Bytes) -> None:
        self._wave.write_lds(as_bytes(data))

    @property
    def ended(self) -> bool:
        """Whether there is nothing left to run."""
        return self._wave.has_ended()

    def step(self) -> None:
        """Executes one instruction, unless the wave has ended."""
        self._wave.step()

    def run(self, *, budget: int | None = None) -> int:
        """Runs to the end, and tells how many instructions that took.

        After about `budget` instructions, or by default a few seconds, it raises `Fault`.
        """
        return self._wave.run(budget)


def execute(
    arch: str,
    code: str | Bytes,
    registers: Mapping[str, Values] | None = None,
    *,
    wave: int | None = None,
    lanes: int | None = None,
    mode: str = "",
    budget: int | None = None,
) -> Wave:
    """Makes a `Wave`, sets these registers, runs it to its end and returns it."""
    result = Wave(arch, code, wave=wave, lanes=lanes, mode=mode)
    for name, values in (registers or {}).items():
        result[name] = values
    result.run(budget=budget)
    return result
