"""Assembly text in LLVM's syntax, to and from machine code."""

from __future__ import annotations

from typing import TypeAlias

from . import _native

Bytes: TypeAlias = bytes | bytearray | memoryview


def as_bytes(data: Bytes) -> bytes:
    # Through a view, because `bytes(4)` would be four zeros.
    return data if isinstance(data, bytes) else memoryview(data).tobytes()


def assemble(arch: str, text: str, *, wave: int | None = None) -> bytes:
    """Assembles instructions, labels and directives, or raises `AssemblyError`."""
    return _native.assemble(arch, wave, text)


def disassemble(arch: str, code: Bytes, *, wave: int | None = None) -> str:
    """Gives one instruction a line. Bytes that are no instruction appear as `.long` or `.byte`."""
    return _native.disassemble(arch, wave, as_bytes(code))


def machine_code(arch: str, code: str | Bytes, wave: int | None) -> bytes:
    """Code to run, from text or from bytes."""
    result = assemble(arch, code, wave=wave) if isinstance(code, str) else as_bytes(code)
    if not result:
        raise ValueError("there is no instruction; write `s_nop 0` to mean nothing")
    return result
