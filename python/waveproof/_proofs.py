"""Proves two sequences equal, or a text of rules."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeVar

from . import _native, _prover


@dataclass(frozen=True, kw_only=True)
class Report:
    """A verdict. It is true only if that is `proved`, and prints as the command would print it.

    `relies_on`, `counterexample`, `holds_with` and `modes` are as in the command's JSON.
    """

    verdict: Literal["proved", "permitted", "refuted", "unknown"]
    summary: str
    rung: str | None
    seconds: float
    details: str = field(repr=False)
    relies_on: dict[str, Any] | None = field(default=None, repr=False)
    permissions: list[str] = field(default_factory=list, repr=False)
    counterexample: dict[str, Any] | None = field(default=None, repr=False)
    holds_with: list[dict[str, str]] = field(default_factory=list, repr=False)
    modes: list[dict[str, str]] = field(default_factory=list, repr=False)
    reason: str | None = field(default=None, repr=False)

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def __str__(self) -> str:
        return f"{self.summary}\n{self.details}".rstrip()


@dataclass(frozen=True, kw_only=True)
class RuleReport(Report):
    """The verdict on one variant of a rule, on one target."""

    rule: str
    variant: str
    arch: str
    wave: int
    expects_refutation: bool

    @property
    def as_expected(self) -> bool:
        """Whether it is proved or permitted, or else refuted if the rule says `expect refuted`."""
        return self.verdict in (("refuted",) if self.expects_refutation else ("proved", "permitted"))

    def __str__(self) -> str:
        variant = f" [{self.variant}]" if self.variant else ""
        return f"{self.rule}{variant} on {self.arch} wave{self.wave}: {super().__str__()}"


_R = TypeVar("_R", bound=Report)


def _report(kind: type[_R], keys: dict[str, Any]) -> _R:
    return kind(**{known.name: keys[known.name] for known in fields(kind) if known.name in keys})


def _strings(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def equiv(
    arch: str,
    before: str,
    after: str,
    *,
    wave: int | None = None,
    live_out: str | Iterable[str] = (),
    assume: str | Iterable[str] = (),
    mode: str = "",
    any_nan: bool = False,
    any_zero: bool = False,
    active_lanes: bool = False,
    no_races: bool = False,
    ignore_hazards: bool = False,
    preset: Literal["vulkan"] | None = None,
    timeout: float = 30,
) -> Report:
    """Proves two texts in LLVM's syntax equal, or finds an input on which they differ.

    The terms start as: any state, any float mode, and every bit of every register. `live_out` names the only
    registers that count, `assume` has conditions such as `v1.u32 < 32`, and `mode` fixes float settings. `any_nan`
    and `any_zero` make all NaNs, or both zeros, equal. `active_lanes` ignores the lanes that end inactive, and
    `ignore_hazards` lets the second side lack waits, wait states and coherence bits that the first has.
    `no_races` takes for granted that no lane touches memory that another writes. After `timeout` seconds the
    verdict is `unknown`. Without `wave`, a proof holds for both sizes unless the code shows which it is for.
    `preset="vulkan"` adds what Vulkan lets a driver assume of a whole shader.
    """
    question = {
        "arch": arch,
        "wave": wave,
        "before": before,
        "after": after,
        "live_out": _strings(live_out),
        "assume": _strings(assume),
        "mode": mode,
        "any_nan": any_nan,
        "any_zero": any_zero,
        "active_lanes": active_lanes,
        "no_races": no_races,
        "ignore_hazards": ignore_hazards,
        "preset": preset,
        "timeout": float(timeout),
    }
    return _report(Report, _prover.ask("equiv", question))


def prove(
    rules: str, *, arch: str | Iterable[str] = (), wave: int | None = None, timeout: float = 30
) -> list[RuleReport]:
    """Proves a text of rules on every target where they apply, or on those that `arch` and `wave` allow.

    `timeout` is for each variant on each target. The list is never empty, so `all` of it means something.
    """
    named = [target for name in _strings(arch) for target in _native.targets(name)] or _native.targets(None)
    targets = [target for target in dict.fromkeys(named) if wave in (None, target[1])]
    question = {
        "text": rules,
        "archs": [name for name, _ in targets],
        "waves": [lanes for _, lanes in targets],
        "timeout": float(timeout),
    }
    return [_report(RuleReport, keys) for keys in _prover.ask("prove", question)]
