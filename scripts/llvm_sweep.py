#!/usr/bin/env python3
"""Compares SelectionDAG's and GlobalISel's code for functions drawn from a folder of LLVM IR files.

With --mutants, one side of each proved pair is also damaged. A mutant that is proved all the same is run on the
emulator, and is listed if any result differs, so that it can be checked against the IR's poison.
"""

import argparse
import collections
import json
import random
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

CHIPS = ["gfx1100", "gfx1201", "gfx942"]
DEFINITION = re.compile(r"^define [^@\n]*@([\w.$]+)\(.*?^}", re.MULTILINE | re.DOTALL)
# What the product says that it leaves out: calls, inline assembly, graphics, and IR that is undefined on every input.
OUT_OF_SCOPE = re.compile(
    r"call [^@\n]*(@(?!llvm\.)|\basm\b|%\S+\()|llvm\.amdgcn\.(image|exp\.|interp|kill|\w*\.?t?buffer)"
    r"|(load|store|atomicrmw|cmpxchg|getelementptr) .*ptr( addrspace\(\d\))? (undef|poison)"
)
OPPOSITES = [
    ("add", "sub"),
    ("and", "or"),
    ("min", "max"),
    ("lshl", "lshr"),
    ("_lt_", "_gt_"),
    ("_eq_", "_lt_"),
    ("_i32", "_u32"),
    ("_lo_", "_hi_"),
    ("mul", "add"),
    ("ashr", "lshr"),
    ("xor", "and"),
]

Result = dict[str, Any]


@dataclass
class Pair:
    """One function on one chip. Its folder has `f.ll`, `dag.s` and `gisel.s`."""

    folder: Path
    chip: str


def run(*command: str | Path, text: str | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(word) for word in command], input=text, capture_output=True, text=True, check=False)


def instructions(assembly: str) -> list[str]:
    lines = (line.split(";")[0].strip() for line in assembly.split(".Lfunc_end")[0].splitlines())
    return [line for line in lines if line and (not line.startswith(".") or line.startswith(".LBB"))][1:]


def compile_pair(module: str, name: str, body: str, pair: Pair) -> bool:
    """Whether both selectors compile the function, and to different code."""
    pair.folder.mkdir(parents=True, exist_ok=True)
    ir = pair.folder / "f.ll"
    ir.write_text(run("llvm-extract-22", "-S", f"-func={name}", text=module).stdout)
    system = "amdpal" if re.match(r"define [^@]*amdgpu_.s ", body) else "amdhsa"
    sides = []
    for side, flags in [("dag", []), ("gisel", ["-global-isel"])]:
        out = pair.folder / f"{side}.s"
        command = ["llc-22", f"-mtriple=amdgcn-amd-{system}", f"-mcpu={pair.chip}", "--disable-symbolication", *flags]
        if run(*command, ir, "-o", out).returncode != 0:
            return False
        sides.append(instructions(out.read_text()))
    return sides[0] != sides[1]


def pairs(args: argparse.Namespace) -> Iterator[Pair]:
    draw = random.Random(args.seed)
    files = sorted(args.folder.glob("*.ll"))
    for file in draw.sample(files, len(files)):
        module = run("opt-22", "-S", file).stdout
        if "r600" in module or "target-cpu" in module:
            continue
        functions = [it for it in DEFINITION.finditer(module) if args.everything or not OUT_OF_SCOPE.search(it[0])]
        for function in draw.sample(functions, min(args.per_file, len(functions))):
            chip = draw.choice(CHIPS)
            pair = Pair(args.out / f"{file.stem}.{function[1]}.{chip}", chip)
            if (pair.folder / "differs").exists() or compile_pair(module, function[1], function[0], pair):
                (pair.folder / "differs").touch()
                yield pair


def compare(args: argparse.Namespace, pair: Pair, second: str) -> Result:
    sides = [pair.folder / "dag.s", pair.folder / second]
    flags = ["--arch", pair.chip, "--json", "--timeout", str(args.timeout)]
    done = run(args.waveproof, "equiv", *sides, "--ir", pair.folder / "f.ll", *flags)
    if done.returncode not in (0, 1, 3):
        return {"verdict": "error", "summary": " ".join(done.stderr.split())}
    result: Result = json.loads(done.stdout)["results"][0]
    return result


def mutants(args: argparse.Namespace, pair: Pair) -> list[str]:
    """GlobalISel's output with two operands of an instruction exchanged, or with another opcode."""
    text, found = (pair.folder / "gisel.s").read_text(), []
    for line in re.finditer(r"^\t([vs]_\w+) ([^;\n]+)", text, re.MULTILINE):
        opcode, operands = line[1], line[2].split(", ")
        changed = [
            f"{opcode.replace(a, b)} {line[2]}" for both in OPPOSITES for a, b in (both, both[::-1]) if a in opcode
        ]
        if len(operands) >= 3 and "::" not in line[2] and operands[-1] != operands[-2]:
            changed.append(f"{opcode.removesuffix('_e32')} {', '.join([*operands[:-2], operands[-1], operands[-2]])}")
        found += [f"{text[: line.start()]}\t{new}{text[line.end() :]}" for new in changed]
    random.Random(f"{args.seed} {pair.folder.name}").shuffle(found)
    legal = (
        mutant
        for mutant in found
        if run(args.waveproof, "asm", "--arch", pair.chip, "--hex", text=mutant).returncode == 0
    )
    return list(islice(legal, args.mutants))


def interesting(draw: random.Random) -> int:
    floats = [0x3F800000, 0xBF800000, 0x40490FDB, 0x3C004000, 0xC2003555]
    return draw.choice([draw.getrandbits(32), draw.getrandbits(4), draw.getrandbits(16), draw.choice(floats)])


def registers_after(args: argparse.Namespace, pair: Pair, side: str, result: Result, seed: int) -> object:
    """The registers that a function returns on random arguments, or `None` if the emulator cannot run it alone."""
    draw, terms = random.Random(seed), "; ".join(result["assumptions"])
    ranges = re.findall(r"\b([vs])\[?0(?::(\d+)\])?", "".join(re.findall(r"comes back in ([^(]*)", terms)))
    names = [f"{file}{index}" for file, last in ranges for index in range(int(last or 0) + 1)]
    code = [line.replace("s_setpc_b64 s[30:31]", "s_endpgm") for line in instructions((pair.folder / side).read_text())]
    values = [f"v{n}=" + ",".join(str(interesting(draw)) for _ in range(result["wave"])) for n in range(32)]
    values += [f"s{n}={interesting(draw)}" for n in range(30)]
    flags = [word for value in values for word in ("--set", value)] + [
        "--mode",
        re.findall(r"mode (\S+?)(?:;|$)", terms)[0],
    ]
    done = run(args.waveproof, "exec", "--arch", pair.chip, "--json", *flags, text="\n".join(code))
    return (
        [json.loads(done.stdout)["registers"].get(name) for name in names] if done.returncode == 0 and names else None
    )


def buffers_after(args: argparse.Namespace, pair: Pair, side: str, seed: int) -> object:
    """The buffers that a kernel leaves on random arguments, or `None` if it does not run."""
    draw, folder, arguments = random.Random(seed), pair.folder / "launch", []
    folder.mkdir(exist_ok=True)
    listed = re.findall(r"\.size: +(\d+)\n(?:.*\n)*? +\.value_kind: +(\w+)", (pair.folder / side).read_text())
    for index, (size, kind) in enumerate(it for it in listed if not it[1].startswith("hidden")):
        data = b"".join(interesting(draw).to_bytes(4, "little") for _ in range(4096))
        (folder / f"{index}.bin").write_bytes(data)
        by_kind: dict[str, Result] = {
            "global_buffer": {"kind": "buffer", "type": "u8", "input": f"{index}.bin"},
            "dynamic_shared_pointer": {"kind": "local", "bytes": 4096},
        }
        arguments.append(by_kind.get(kind, {"kind": "scalar", "type": "u8", "value": list(data[: int(size)])}))
    (folder / "launch.json").write_text(json.dumps({"grid": [1], "workgroup": [1], "args": arguments}))
    run(
        "llvm-mc-22",
        "-triple=amdgcn-amd-amdhsa",
        f"-mcpu={pair.chip}",
        "-filetype=obj",
        pair.folder / side,
        "-o",
        folder / "k.o",
    )
    if (
        run(
            args.waveproof, "run", folder / "k.o", "--launch", folder / "launch.json", "--out", folder / "out"
        ).returncode
        != 0
    ):
        return None
    return [file.read_bytes() for file in sorted((folder / "out").iterdir())]


def emulate(args: argparse.Namespace, pair: Pair, mutant: str, result: Result) -> str:
    """Whether the emulator tells a proved mutant from the code that it was made from."""
    is_kernel, ran = ".amdhsa_kernel" in (pair.folder / mutant).read_text(), False
    for seed in range(8 if is_kernel else 2):
        old, new = (
            buffers_after(args, pair, side, seed) if is_kernel else registers_after(args, pair, side, result, seed)
            for side in ("gisel.s", mutant)
        )
        if old is not None and new is not None and old != new:
            return "proved, and the emulator differs"
        ran |= old is not None and new is not None
    return "proved, and the emulator agrees" if ran else "proved, and not run"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the .ll files are")
    parser.add_argument("out", type=Path, help="where to keep each pair's files")
    parser.add_argument("--pairs", type=int, default=200)
    parser.add_argument("--per-file", type=int, default=2)
    parser.add_argument("--mutants", type=int, default=0, help="how many of each proved pair")
    parser.add_argument("--everything", action="store_true", help="also draw functions that are out of scope")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timeout", type=float, default=10)
    parser.add_argument("--waveproof", default="waveproof")
    args = parser.parse_args()
    counts: collections.Counter[str] = collections.Counter()
    for pair in islice(pairs(args), args.pairs):
        result = compare(args, pair, "gisel.s")
        counts[result["verdict"]] += 1
        print(f"{pair.folder.name} {result.get('seconds', 0):.2f} s {result['summary']}", flush=True)
        for index, text in enumerate(mutants(args, pair) if args.mutants and result["verdict"] == "proved" else []):
            (pair.folder / f"mutant{index}.s").write_text(text)
            mutated = compare(args, pair, f"mutant{index}.s")
            verdict = mutated["verdict"]
            verdict = emulate(args, pair, f"mutant{index}.s", result) if verdict == "proved" else verdict
            counts[f"mutants {verdict}"] += 1
            print(f"{pair.folder.name} mutant{index} {verdict}", flush=True)
    print(json.dumps(counts, indent=2, sort_keys=True))


if __name__ == "__main__":
    main()
