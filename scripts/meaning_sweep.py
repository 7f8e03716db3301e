#!/usr/bin/env python3
"""Holds waveproof's meaning of LLVM IR against `lli`, on random functions with constants for their arguments.

For each function, code that only returns what `lli` computes must not be refuted, and code that returns it with one bit
changed must not be proved, unless the IR allows anything there. The exit code is 1 if either happens.
"""

import argparse
import collections
import json
import random
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from random_functions import IrFunction, Type, Value

PER_FILE = 50


def bits_of(draw: random.Random, function: IrFunction, type: Type) -> int:
    """A small index, or any integer. A float is no NaN, and often a round one."""
    if not type.is_float:
        return draw.choice([draw.randrange(4), function.integer(type.width)]) % (1 << type.width)
    number = draw.choice([draw.randint(-8, 8) / 2, draw.uniform(-300, 300)])
    packed = struct.pack({"half": "<e", "double": "<d"}.get(type.scalar, "<f"), number)
    return int.from_bytes(packed[-type.width // 8 :], "little")


def random_function(draw: random.Random, name: str) -> tuple[str, set[str]]:
    """One that gives a dword of its last value, with the intrinsics that it needs."""
    function, count = IrFunction(draw), draw.choice([0, 0, 0, 2, 3, 4])
    value = function.argument(Type(function.scalar(draw.random() < 0.3, count), count))
    for _ in range(draw.randint(1, 4)):
        value = function.step(value)
    if value.type.count:
        value = function.emit(
            Type(value.type.scalar), f"extractelement {value}, i32 {draw.randrange(value.type.count)}"
        )
    width = value.type.width
    value = function.emit(Type(f"i{width}"), f"bitcast {value} to i{width}")
    value = function.emit(value.type, f"lshr {value}, {draw.randrange(0, width, 32)}")
    function.emit(Type("i32"), f"{'zext' if width < 32 else 'trunc' if width > 32 else 'bitcast'} {value} to i32")

    def constant(it: Value) -> str:
        whole = Type(f"i{it.type.width}", it.type.count)
        elements = [f"{whole.scalar} {bits_of(draw, function, it.type)}" for _ in range(it.type.count or 1)]
        bits = f"{whole} <{', '.join(elements)}>" if whole.count else elements[0]
        return f"  {it.name} = bitcast {bits} to {it.type}"

    lines = [*map(constant, function.arguments), *function.lines, f"  ret {function.values[-1]}"]
    return "\n".join([f"define i32 @{name}() {{", *lines, "}"]), function.declarations


def by_lli(lli: str, module: str, names: list[str]) -> list[int] | None:
    """What each function gives on this machine, or `None` if one cannot be compiled or traps."""
    calls = (f"%{it} = call i32 @{it}()\ncall i32 (ptr, ...) @printf(ptr @format, i32 %{it})" for it in names)
    main = "\n".join(["define i32 @main() {\nentry:", *calls, "ret i32 0\n}"])
    text = f'{module}\n@format = constant [4 x i8] c"%u\\0A\\00"\ndeclare i32 @printf(ptr, ...)\n{main}\n'
    done = subprocess.run([lli, "-O0", "-"], input=text, capture_output=True, text=True, check=False)
    return [int(word) for word in done.stdout.split()] if done.returncode == 0 else None


def verdicts(waveproof: str, folder: Path, results: dict[str, int]) -> dict[str, dict[str, str]]:
    code = (
        f".type {name},@function\n{name}:\nv_mov_b32 v0, {it}\ns_setpc_b64 s[30:31]\n" for name, it in results.items()
    )
    (folder / "f.s").write_text("".join(code))
    flags = ["--arch", "gfx1100", "--wave", "32", "--ignore-hazards", "--json"]
    done = subprocess.run(
        [waveproof, "validate", folder / "f.ll", folder / "f.s", *flags], capture_output=True, check=False
    )
    if not done.stdout:
        sys.exit(f"{waveproof} failed:\n{done.stderr.decode()}")
    return {it["rule"]: it for it in json.loads(done.stdout)["results"]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--waveproof", default="waveproof")
    parser.add_argument("--lli", default="lli-22")
    args = parser.parse_args()
    draw, counts = random.Random(args.seed), collections.Counter[str]()
    for first in range(0, args.functions, PER_FILE):
        made = {f"f{it}": random_function(draw, f"f{it}") for it in range(first, min(first + PER_FILE, args.functions))}

        def module(names: list[str], made: dict[str, tuple[str, set[str]]] = made) -> str:
            return "\n".join([*(made[it][0] for it in names), *sorted({it for name in names for it in made[name][1]})])

        together = by_lli(args.lli, module(list(made)), list(made))
        alone = [[it] for it in together] if together else [by_lli(args.lli, module([it]), [it]) for it in made]
        results = {name: it[0] for name, it in zip(made, alone, strict=True) if it}
        counts["lli fails"] += len(made) - len(results)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "f.ll").write_text(module(list(results)))
            right = verdicts(args.waveproof, Path(folder), results)
            wrong = verdicts(args.waveproof, Path(folder), {name: it ^ 1 for name, it in results.items()})
        for name in results:
            pair = (right[name]["verdict"], wrong[name]["verdict"])
            is_open = "poison is not compared" in str(right[name]["assumptions"])
            kind = "agree" if pair == ("proved", "refuted") else "left open" if "unknown" in pair else "DISAGREE"
            kind = "poison" if pair == ("proved", "proved") and is_open else kind
            counts[kind] += 1
            if kind.isupper():
                print(f"; lli gives {results[name]:#x}: {pair}\n{made[name][0]}")
    print(json.dumps(counts, indent=2, sort_keys=True))
    return 1 if counts["DISAGREE"] or not counts["agree"] else 0


if __name__ == "__main__":
    sys.exit(main())
