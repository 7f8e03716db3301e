#!/usr/bin/env python3
"""Compare RADV's listings of the same shaders with `equiv --preset vulkan`, and count the verdicts.

FOLDER holds CHIP/SHADER/{opt.s,noopt.s,nosched.s,wave}, where CHIP starts with LLVM's name for the chip. Each other
listing is compared with opt.s. With --damage, opt.s is instead changed in one place at a time, and the changes that are
proved harmless are printed, to be checked by eye.
"""

import argparse
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ORIGINALS = ("noopt.s", "nosched.s")
# These change when things happen and not what, so damage to them is a matter for the check of hazards.
TIMING = re.compile(r"s_(delay_alu|nop|clause|wait|set_inst_prefetch|sendmsg)")
NUMBER = re.compile(r"(?<![\w.\[:])([vs]?)(\d+)\b(?![.:\]])")
SWAPS = (("add", "sub"), ("min", "max"), ("_lt_", "_le_"), ("_gt_", "_ge_"), ("and", "or"), ("lshl", "lshr"))


@dataclass(frozen=True)
class Shader:
    folder: Path
    chip: str
    wave: str


@dataclass(frozen=True)
class Result:
    verdict: str
    summary: str
    seconds: float


def shaders(options: argparse.Namespace) -> Iterator[Shader]:
    for path in sorted(options.folder.glob("*/*/opt.s")):
        chip = path.parent.parent.name.split("-")[0]
        if chip not in options.skip_chip and re.search(options.only, str(path.parent.relative_to(options.folder))):
            yield Shader(path.parent, chip, (path.parent / "wave").read_text().strip())


def compare(options: argparse.Namespace, shader: Shader, before: Path, after: Path) -> Result:
    flags = ["--arch", shader.chip, "--wave", shader.wave, "--preset", "vulkan", "--timeout", options.timeout, "--json"]
    done = subprocess.run(
        [options.waveproof, "equiv", before, after, *flags], capture_output=True, text=True, check=False
    )
    if done.returncode not in (0, 1, 3):
        return Result("error", done.stderr.strip() or done.stdout.strip(), 0.0)
    result = json.loads(done.stdout)["results"][0]
    return Result(result["verdict"], result["summary"], result["seconds"])


def damages(line: str) -> list[str]:
    """The lines that may stand in for an instruction: none, another operation, or another register or number."""
    text = line.split(";")[0].rstrip()
    if not text.startswith("\t") or TIMING.search(text) or "(" in text.split()[0]:
        return []
    swapped = [text.replace(a, b, 1) for pair in SWAPS for a, b in (pair, pair[::-1]) if a in text.split()[0]]
    bumped = [f"{text[: it.start(2)]}{int(it[2]) + 1}{text[it.end(2) :]}" for it in NUMBER.finditer(text)]
    return ["", *swapped, *bumped]


def pairs(options: argparse.Namespace, shader: Shader, scratch: Path) -> Iterator[tuple[str, Path, Path]]:
    """What to call each comparison, and its two sides."""
    optimized = shader.folder / "opt.s"
    if not options.damage:
        yield from ((name, shader.folder / name, optimized) for name in ORIGINALS if (shader.folder / name).exists())
        return
    lines = optimized.read_text().split("\n")
    choices = [(index, new) for index, line in enumerate(lines) for new in damages(line)]
    generator = random.Random(f"{options.seed} {shader.chip} {shader.wave} {shader.folder.name}")
    for index, new in generator.sample(choices, min(options.damage, len(choices))):
        damaged = scratch / "damaged.s"
        damaged.write_text("\n".join([*lines[:index], new, *lines[index + 1 :]]))
        name = f"line {index + 1}, `{lines[index].split(';')[0].strip()}` to `{new.strip()}`"
        yield name, shader.folder / ORIGINALS[0], damaged


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--waveproof", default="target/release/waveproof", help="the command")
    parser.add_argument("--timeout", default="10", help="seconds for each pair")
    parser.add_argument("--skip-chip", action="append", default=[], metavar="CHIP")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the CHIP/SHADER that it matches")
    parser.add_argument("--damage", type=int, default=0, metavar="N", help="try N changes to each shader")
    parser.add_argument("--seed", default="1")
    options = parser.parse_args()

    results = []
    with tempfile.TemporaryDirectory() as scratch:
        for shader in shaders(options):
            for name, before, after in pairs(options, shader, Path(scratch)):
                result = compare(options, shader, before, after)
                results.append(result)
                if result.verdict not in (("refuted", "error") if options.damage else ("proved",)):
                    print(f"{shader.folder.relative_to(options.folder)}, {name}: {result.summary}", flush=True)
    if not results:
        sys.exit(f"{options.folder} has no such shader")
    counts = Counter(result.verdict for result in results)
    times = [result.seconds for result in results]
    print(f"{len(results)} pairs:", ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))
    print(f"median {statistics.median(times):.2f} s, longest {max(times):.2f} s, in all {sum(times):.0f} s")
    return 0


if __name__ == "__main__":
    sys.exit(main())
