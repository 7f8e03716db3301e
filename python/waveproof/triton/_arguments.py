"""Turns the arguments of a Triton kernel into bytes, and finds the memory that they reach."""

from __future__ import annotations

import ctypes
import gc
import operator
import struct
from typing import Any

import torch

from .._errors import LaunchError


def _float(value: float, kind: str) -> bytes:
    """A float as Triton's own launcher narrows it: too large a value becomes infinite, and bf16 is cut, not rounded."""
    single = bytes(ctypes.c_float(value))
    if kind in ("fp16", "f16"):
        return struct.pack("<e", value if abs(value) < 65520 else value * float("inf"))
    return {"bf16": single[2:], "fp32": single, "f32": single}.get(kind) or struct.pack("<d", value)


class Arguments:
    """The arguments of one launch, flattened as the kernel has them."""

    def __init__(self) -> None:
        self.values: list[tuple[bytes, int]] = []
        self.names: list[str] = []
        # Held until the launch is over.
        self.storages: list[Any] = []

    def add(self, name: str, kind: str | tuple[Any, ...], value: Any) -> None:
        """Adds an argument with its type in Triton's signature, such as `*fp32` or `i64`."""
        if isinstance(kind, tuple):
            for index, pair in enumerate(zip(kind, value, strict=True)):
                self.add(f"{name}[{index}]", *pair)
        elif kind.startswith("tensordesc"):
            self._add_descriptor(name, value)
        elif kind.startswith("*"):
            self._put(name, self._address(name, value).to_bytes(8, "little"))
        elif kind[0] in "iu":
            size = max(int(kind[1:]) // 8, 1)
            self._put(name, (operator.index(value) % (1 << 8 * size)).to_bytes(size, "little"))
        elif kind in ("fp16", "f16", "bf16", "fp32", "f32", "fp64", "f64"):
            self._put(name, _float(float(value), kind))
        elif kind != "constexpr":
            raise LaunchError(f"`{name}` is of type {kind}, which cannot be passed")

    def add_every_tensor(self) -> None:
        """Lets the kernel reach the memory of all tensors there are."""
        tensors = (it for it in gc.get_objects() if type(it) in (torch.Tensor, torch.nn.Parameter))
        self.storages += [it.untyped_storage() for it in tensors if it.is_cpu and torch._C._has_storage(it)]

    def memory(self) -> list[tuple[int, int]]:
        """The first and the end address of each storage."""
        return [(it.data_ptr(), it.data_ptr() + it.nbytes()) for it in self.storages if it.data_ptr()]

    def _put(self, name: str, data: bytes) -> None:
        self.values.append((data, len(data)))
        self.names.append(name)

    def _add_descriptor(self, name: str, descriptor: Any) -> None:
        """Triton takes one apart for chips that have no such thing, and then passes its shape and strides twice."""
        shape, strides = tuple(descriptor.shape), tuple(descriptor.strides)
        wide, narrow = ("i64",) * len(shape), ("i32",) * len(shape)
        self.add(name, "*", descriptor.base)
        rest = (shape, strides, descriptor.padding == "nan", descriptor.round_f32_to_tf32, shape, strides)
        self.add(name, (wide, wide, "i1", "i1", narrow, wide), rest)

    def _address(self, name: str, pointer: Any) -> int:
        if pointer is None or isinstance(pointer, int):
            return (pointer or 0) % (1 << 64)
        # `triton.reinterpret` wraps a tensor. A view may reach all of the tensor that it was taken from, as on a GPU.
        tensor = pointer if isinstance(pointer, torch.Tensor) else getattr(pointer, "base", None)
        if not isinstance(tensor, torch.Tensor):
            raise LaunchError(f"`{name}` is a {type(pointer).__name__}, and must be a tensor of PyTorch")
        if not tensor.is_cpu:
            raise LaunchError(f"`{name}` is on the device {tensor.device}, and must be on the CPU")
        self.storages.append(tensor.untyped_storage())
        return operator.index(pointer.data_ptr())
