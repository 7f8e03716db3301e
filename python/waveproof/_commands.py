"""Whatever the `waveproof` command does, as calls that give its JSON."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from . import _prover
from ._errors import CommandError, Error

Word: TypeAlias = str | int | float | os.PathLike[str]
Flag: TypeAlias = bool | Word | Sequence[Word | tuple[Word, ...]] | None

_BAD_INPUT = 2


@dataclass(frozen=True)
class Result:
    """What a command has found. It is true only for a success, and `result[key]` looks into `data`.

    `status` is 0 for a success, 1 for a difference or a finding, and 3 if something is unknown. `data` is the
    command's JSON, and `messages` has its warnings.
    """

    status: int
    data: dict[str, Any] = field(repr=False)
    messages: str = field(repr=False)

    def __bool__(self) -> bool:
        return self.status == 0

    def __getitem__(self, key: str) -> Any:
        return self.data[key]


def _text(word: Word) -> str:
    return os.fspath(word) if isinstance(word, os.PathLike) else str(word)


def _words(name: str, value: Flag) -> Iterator[str]:
    flag = "--" + name.replace("_", "-")
    if isinstance(value, bool) or value is None:
        yield from [flag] if value else []
        return
    for item in [value] if isinstance(value, str | int | float | os.PathLike) else value:
        # Joined to its flag, a value cannot be taken for another flag.
        yield from [flag, *map(_text, item)] if isinstance(item, tuple) else [f"{flag}={_text(item)}"]


def command(name: str, /, *operands: Word, stdin: str | bytes = b"", **flags: Flag) -> Result:
    """Runs `waveproof NAME OPERANDS...`, and raises `CommandError` for bad input.

    `live_out="v1"` stands for `--live-out v1`, `True` for a flag without a value, and a list for a flag that is
    repeated. The operand `-` reads `stdin`.
    """
    words = [word for key, value in flags.items() for word in _words(key, value)]
    given = stdin.encode() if isinstance(stdin, str) else stdin
    status, output, errors = _prover.run([name, "--json", *words, "--", *map(_text, operands)], given)
    messages = errors.decode(errors="replace")
    if status == _BAD_INPUT:
        raise CommandError(messages.removeprefix("error: ").rstrip())
    if status not in (0, 1, 3):
        raise Error(f"`waveproof {name}` ended with status {status}: {messages}")
    return Result(status, json.loads(output), messages)


def review(before: Word, after: Word, **flags: Flag) -> Result:
    """Compares two files or folders as `waveproof equiv` does, such as two compilations with `ir="kernel.ll"`."""
    return command("equiv", before, after, stdin=b"", **flags)


def validate(*paths: Word, **flags: Flag) -> Result:
    """Holds compiled code against its LLVM IR as `waveproof validate` does. The result is true if all is proved.

    The paths are a file of IR and its code, or with `llc="llc -mcpu=gfx1100"`, a file of IR or folders of tests.
    """
    return command("validate", *paths, stdin=b"", **flags)


def optimize(arch: str, text: str, **flags: Flag) -> Result:
    """Makes assembly cheaper. `result["assembly"]` is proved equal to `text`, or is `text` itself."""
    return command("optimize", stdin=text, arch=arch, **flags)


def run(code_object: Word, launch: Word, **flags: Flag) -> Result:
    """Launches a kernel as a launch file says. The result is true if buffers match and nothing is found."""
    return command("run", code_object, stdin=b"", launch=launch, **flags)


def hazards(file: Word, **flags: Flag) -> Result:
    """Looks for missing waits and wait states on every path. The result is true if `result["findings"]` is empty."""
    return command("hazards", file, stdin=b"", **flags)


def show(arch: str, name: str, **flags: Flag) -> Result:
    """Describes the opcodes of a mnemonic, in `result["instructions"]`."""
    return command("show", name, stdin=b"", arch=arch, **flags)


def diff(a: Word, b: Word, name: str | None = None, **flags: Flag) -> Result:
    """Compares two architectures or snapshot folders, or one instruction in them."""
    return command("diff", a, b, *([name] if name else []), stdin=b"", **flags)
