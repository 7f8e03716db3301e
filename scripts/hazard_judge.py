#!/usr/bin/env python3
"""Holds `waveproof hazards` against llc.

Random MIR goes through llc's wait and hazard passes. What they make must have no finding. Then each wait, nop and
filler that they inserted is taken out, one at a time, and each such function should have one.

    scripts/hazard_judge.py --functions 100 --seed 1 --keep missed/
"""

from __future__ import annotations

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from random_mir import CHIPS, Chip, module

INSERTED = re.compile(r"s_wait|s_nop|v_nop|v_mov_b32_e32 (v\d+), \1$")
# With `--weaken`, an item is made one step weaker and not taken out.
COUNT = re.compile(r"(?<=cnt\()\d+|(?<=va_vdst\()\d+|(?<=vm_vsrc\()\d+|(?<=cnt 0x)[0-9a-f]+$")


@dataclass(frozen=True)
class Mutant:
    """A function with one item taken out."""

    item: str
    lines: list[str]
    place: int


def compiled(llc: str, chip: Chip, mir: str) -> list[list[str]]:
    """The labels and instructions of each function, after the wait pass and those that follow it."""
    features = f"+wavefrontsize{chip.wave}" + (",-xnack" if chip.is_cdna else "")
    command = [llc, "-x", "mir", "-mtriple=amdgcn--amdpal", f"-mcpu={chip.name}", f"-mattr={features}"]
    command += ["-start-before=si-insert-waitcnts", "-o", "-"]
    result = subprocess.run(command, input=mir, capture_output=True, text=True, timeout=600, check=False)
    if result.returncode != 0:
        sys.exit(f"llc failed on {chip}:\n{result.stderr[:2000]}")
    bodies = re.findall(r"^f\d+:.*?\n(.*?)^\.Lfunc_end", result.stdout, re.MULTILINE | re.DOTALL)
    stripped = ([line.split(";")[0].strip() for line in body.splitlines()] for body in bodies)
    return [[line for line in lines if re.match(r"[a-z]|\.LBB", line)] for lines in stripped]


def weakened(line: str) -> list[str] | None:
    """What is one step weaker than an item, if it has a single count."""
    if line.startswith("s_nop"):
        count = int(line.split()[1])
        return [f"s_nop {count - 1}"] if count else []
    counts = list(COUNT.finditer(line))
    if len(counts) != 1 or "_dscnt" in line.replace("s_wait_dscnt", ""):
        return None
    is_hex = line[: counts[0].start()].endswith("0x")
    count = int(counts[0].group(), 16 if is_hex else 10) + 1
    return [line[: counts[0].start()] + format(count, "x" if is_hex else "d") + line[counts[0].end() :]]


def mutants(lines: list[str], weaken: bool) -> list[Mutant]:
    made = []
    for place, line in enumerate(lines):
        left = (weakened(line) if weaken else []) if INSERTED.match(line) else None
        if left is not None:
            item = re.sub(r"\(\d+\)| (0x)?[0-9a-f]+$| v\d+.*", "", line)
            made.append(Mutant(item, lines[:place] + left + lines[place + 1 :], place))
    return made


def findings(waveproof: str, chip: Chip, functions: list[list[str]]) -> list[dict[str, Any]]:
    """What `hazards` says of functions, which it knows as f0, f1 and so on."""
    text = []
    for index, lines in enumerate(functions):
        text += [f".type f{index},@function", f"f{index}:"]
        text += [re.sub(r"\.LBB\d+_", f".LBB{index}_", line) for line in lines]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "functions.s")
        path.write_text("\n".join(text) + "\n")
        command = [waveproof, "hazards", str(path), "--arch", chip.name, "--wave", str(chip.wave), "--strict", "--json"]
        result = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    if result.returncode not in (0, 1):
        sys.exit(f"waveproof failed on {chip}:\n{result.stderr[:2000]}")
    found: list[dict[str, Any]] = json.loads(result.stdout)["findings"]
    return found


def judge(args: argparse.Namespace, chip: Chip) -> tuple[int, int]:
    """Prints a chip's row, and gives how many items were found and how many there were."""
    functions = compiled(args.llc, chip, module(random.Random(f"{args.seed} {chip}"), chip, args.functions))
    alarms = findings(args.waveproof, chip, functions)
    # A function that has a finding as it is would count every mutant as found.
    flagged = {finding["function"] for finding in alarms}
    clean = [lines for index, lines in enumerate(functions) if f"f{index}" not in flagged]
    made = [mutant for lines in clean for mutant in mutants(lines, args.weaken)]
    caught = {finding["function"] for finding in findings(args.waveproof, chip, [mutant.lines for mutant in made])}
    missed = [mutant for index, mutant in enumerate(made) if f"f{index}" not in caught]
    found = len(made) - len(missed)
    print(f"{chip}: {found} of {len(made)} found ({100 * found / max(len(made), 1):.1f}%)")
    print(f"  missed: {dict(Counter(mutant.item for mutant in missed).most_common())}")
    print(f"  findings in llc's own output: {dict(Counter(finding['rule'] for finding in alarms))}")
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)
        marked = ([*it.lines[: it.place], f"; here was {it.item}", *it.lines[it.place :], ""] for it in missed)
        stem = str(chip).replace(" ", "-")
        (args.keep / f"{stem}.missed.s").write_text("\n".join(line for lines in marked for line in lines))
        (args.keep / f"{stem}.alarms.json").write_text(json.dumps(alarms, indent=1))
    return found, len(made)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--waveproof", default="target/release/waveproof")
    parser.add_argument("--llc", default="llc-22")
    parser.add_argument("--chip", action="append", help="only this chip, such as gfx942")
    parser.add_argument("--functions", type=int, default=100, help="how many for each chip")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--weaken", action="store_true", help="weaken each item by one step, and do not take it out")
    parser.add_argument("--keep", type=Path, help="a folder for the functions with a miss, and for the alarms")
    args = parser.parse_args()
    rows = [judge(args, chip) for chip in CHIPS if not args.chip or chip.name in args.chip]
    found, total = sum(row[0] for row in rows), sum(row[1] for row in rows)
    print(f"in all: {found} of {total} found ({100 * found / max(total, 1):.1f}%)")
    return 0 if total > 0 and found >= 0.95 * total else 1


if __name__ == "__main__":
    sys.exit(main())
