"""Executable, provable semantics for AMD GPU assembly.

An `arch` is `rdna3`, `rdna3.5`, `rdna4`, `cdna3` or `cdna4`, or a chip such as `gfx1100`. A `wave` is 32 or 64; by
default it is 32 on RDNA and CDNA5, and 64 on the others.
"""

from . import _native
from ._assembly import assemble, disassemble
from ._commands import Result, command, diff, hazards, optimize, review, run, show, validate
from ._discovery import discover, suggest
from ._errors import (
    AssemblyError,
    CommandError,
    Error,
    Fault,
    Findings,
    LaunchError,
    LoadError,
    ProofError,
    TypeWarning,
)
from ._inspect import Debugger, Site, Stop, Watch
from ._kernel import Kernel, Local, Module, Statistics, Value
from ._proofs import Report, RuleReport, equiv, prove
from ._wave import Wave, execute

__version__: str = _native.VERSION
Z3_VERSION: str = _native.Z3_VERSION

__all__ = [
    "Z3_VERSION",
    "AssemblyError",
    "CommandError",
    "Debugger",
    "Error",
    "Fault",
    "Findings",
    "Kernel",
    "LaunchError",
    "LoadError",
    "Local",
    "Module",
    "ProofError",
    "Report",
    "Result",
    "RuleReport",
    "Site",
    "Statistics",
    "Stop",
    "TypeWarning",
    "Value",
    "Watch",
    "Wave",
    "assemble",
    "command",
    "diff",
    "disassemble",
    "discover",
    "equiv",
    "execute",
    "hazards",
    "optimize",
    "prove",
    "review",
    "run",
    "show",
    "suggest",
    "validate",
]
