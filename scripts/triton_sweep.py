#!/usr/bin/env python3
"""Runs a seeded sample of a file of Triton's own tests under the plug-in, and groups the failures by their message.

    scripts/triton_sweep.py path/to/test_core.py --arch gfx942 --tests 1000

Tests that skip themselves, or that are expected to fail, do not count toward the sample. Neither do those that call
PyTorch's GPU functions. Triton's `conftest.py`, which has the fixtures, must be in the file's folder or above it.
"""

from __future__ import annotations

import argparse
import importlib
import json
import random
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

NEEDS_GPU = re.compile("Torch not compiled with CUDA|no NVIDIA driver|No (CUDA|HIP) GPUs|pin_memory|pinned memory")


class Sample:
    """A plug-in for pytest that shuffles the tests, and stops once enough of them have counted."""

    def __init__(self, size: int, seed: int) -> None:
        self.size, self.seed = size, seed
        self.outcomes: dict[str, tuple[str, str]] = {}
        self.counts: Counter[str] = Counter()

    def pytest_collection_modifyitems(self, session: Any, items: list[Any]) -> None:
        self.session = session
        items.sort(key=lambda item: item.nodeid)
        random.Random(self.seed).shuffle(items)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when != "call" and report.passed:
            return
        crash = getattr(report.longrepr, "reprcrash", None)
        message = (crash.message if crash else str(report.longrepr or "")).strip()
        outcome = "needs a GPU's PyTorch" if report.failed and NEEDS_GPU.search(message) else report.outcome
        self.outcomes[report.nodeid.partition("::")[2]] = (outcome, message)
        self.counts[outcome] += 1
        if self.counts["passed"] + self.counts["failed"] >= self.size:
            self.session.shouldstop = "the sample is complete"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--arch", required=True, help="the chip")
    parser.add_argument("--tests", type=int, default=1000, help="how many must count")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="an expression for pytest's -k")
    parser.add_argument("--out", type=Path, help="a file for each test's outcome and message, as JSON")
    options = parser.parse_args()
    sample = Sample(options.tests, options.seed)
    flags = ["-p", "waveproof.triton", "--waveproof-arch", options.arch, "-qq", "--tb=line", "--no-summary"]
    flags += ["-p", "no:cacheprovider", "-k", options.only]
    importlib.import_module("pytest").main([*flags, str(options.file)], plugins=[sample])
    if options.out:
        options.out.write_text(json.dumps(sample.outcomes, indent=1))
    failures = (
        (name.partition("[")[0], re.sub(r"\d+", "N", message.partition("\n")[0]))
        for name, (outcome, message) in sample.outcomes.items()
        if outcome == "failed"
    )
    for (test, message), count in Counter(failures).most_common():
        print(f"{count:5} {test}: {message[:160]}")
    print(", ".join(f"{count} {outcome}" for outcome, count in sample.counts.most_common()))
    return 1 if sample.counts["failed"] or not sample.counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
