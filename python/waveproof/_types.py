"""Tells when an argument is not of the type that a kernel's metadata names."""

from __future__ import annotations

import re

_INTEGERS = {"char": 1, "short": 2, "int": 4, "long": 8, "long long": 8}
_FLOATS = {"half": 2, "_Float16": 2, "__half": 2, "float": 4, "double": 8}


def _element(type_name: str) -> tuple[str, int] | None:
    """The kind and the size of the numbers in a type of C or OpenCL, if it is made of plain ones."""
    words = [word for word in type_name.removesuffix("*").split() if word not in ("const", "volatile", "signed")]
    # OpenCL's `uint4` is made of the same integers as `unsigned int`. Their sign makes no difference to the bits.
    name = re.sub(r"^(?:unsigned |u)?([a-z ]+?)(?:2|3|4|8|16)?$", r"\1", " ".join(words))
    return ("integer", _INTEGERS[name]) if name in _INTEGERS else ("float", _FLOATS[name]) if name in _FLOATS else None


def mismatch(type_name: str | None, given: object) -> str | None:
    """What is wrong with an array or a scalar for an argument of this type, if anything is."""
    # Bytes, structures and the like say nothing of their type.
    if type_name is None or isinstance(given, bytes | bytearray):
        return None
    try:
        view = memoryview(given)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None
    letter, wanted = view.format.lstrip("@=<"), _element(type_name)
    kind = "float" if letter in ("e", "f", "d") else "integer" if letter.lower() in tuple("bhilqn?") else None
    is_raw = (letter == "B" and not hasattr(given, "dtype")) or (type_name.endswith("*") and wanted == ("integer", 1))
    if kind is None or wanted is None or is_raw or wanted == (kind, view.itemsize):
        return None
    return f"is `{type_name}`, and was given {8 * view.itemsize}-bit {kind}s"
