"""The exceptions, which the extension module raises by name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any


class Error(Exception):
    """The base of waveproof's own exceptions."""


class AssemblyError(Error, ValueError):
    """A line of assembly is wrong. `line` and `column` count from 1."""

    line: int
    column: int


class LoadError(Error, ValueError):
    """A file is no code object that can run, or lacks the kernel that was asked for."""


class LaunchError(Error, ValueError):
    """The grid or the arguments do not fit the kernel. Nothing has run."""


class TypeWarning(UserWarning):
    """An array or a scalar is not of the type that the kernel's metadata names. The launch goes ahead."""


class ProofError(Error, ValueError):
    """The question cannot be asked: its text is wrong, or any answer would be vacuous."""


class CommandError(Error, ValueError):
    """A command has refused its input. The message has the place and the cause."""


class Fault(Error):
    """Guest code faulted. Arrays hold what it had written by then.

    `kind` is `out_of_bounds`, `undefined`, `outside_code`, `deadlock`, `trapped`, `endless`, `budget_exhausted` or
    `unsupported`. `address` and `instruction` are those of the instruction. `source` has its file and line, then those
    of each call that it was inlined at. Under tinygrad there is only the message.
    """

    kind: str | None = None
    address: int | None = None
    instruction: str | None = None
    source: Sequence[tuple[str, int]] = ()
    workgroup: tuple[int, int, int] | None = None
    wave: int | None = None
    lane: int | None = None


class Findings(Error):
    """The sanitizer has found mistakes in a kernel.

    Each of `findings` is as `waveproof run --sanitize --json` prints it. Under tinygrad there is only the message.
    """

    findings: Sequence[dict[str, Any]] = ()
