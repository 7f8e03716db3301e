"""Finds rewrites that code has missed, and the assumptions that a rule needs."""

from __future__ import annotations

from ._commands import Flag, Result, Word, command


def discover(*paths: Word, text: str | None = None, **flags: Flag) -> Result:
    """Looks for rewrites in files and folders, and in `text`, as `waveproof discover` does.

    `result["rules"]` has the new ones, the best first. The `"rule"` of each is a text that `prove` takes.
    """
    return command("discover", *paths, *([] if text is None else ["-"]), stdin=text or "", **flags)


def suggest(rules: str, **flags: Flag) -> Result:
    """Proves a text of rules as `waveproof prove --suggest` does.

    Each of `result["results"]` has `"unneeded"` if it is proved, and otherwise `"suggestion"`, which may be `None`.
    """
    return command("prove", "-", stdin=rules, suggest=True, **flags)
