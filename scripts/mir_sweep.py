#!/usr/bin/env python3
"""Compares the MIR before and after each machine pass, on random C functions, and then damages the MIR after it.

The judge of a mutant that is proved does not read MIR as the prover does: llc finishes compiling both, and the emulator
runs them. The exit code is 1 if a mutant is wrongly proved or a real pass is refuted. Their files are kept.
"""

import argparse
import collections
import json
import random
import re
import shutil
import struct
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

CHIPS = ["gfx1100", "gfx1201", "gfx942"]
# A number after a comma picks a later run of the same pass.
PASSES = """
    finalize-isel early-tailduplication opt-phis localstackalloc dead-mi-elimination early-machinelicm machine-cse
    machine-sink peephole-opt si-fold-operands si-load-store-opt si-peephole-sdwa si-shrink-instructions
    detect-dead-lanes processimpdefs si-opt-vgpr-liverange phi-node-elimination twoaddressinstruction register-coalescer
    rename-independent-subregs machine-scheduler si-optimize-exec-masking-pre-ra virtregrewriter virtregrewriter,2
    regallocfast si-lower-sgpr-spills regallocfast,1 regallocfast,2 machine-cp si-optimize-exec-masking
    postra-machine-sink prologepilog machine-latecleanup branch-folder tailduplication postrapseudos
    si-shrink-instructions,1 postmisched block-placement si-insert-waitcnts si-late-branch-lowering si-pre-emit-peephole
"""
# MIR does not hold what an allocator has decided until it is written into the code, so both passes are taken together.
FIRST = {"virtregrewriter": "greedy", "virtregrewriter,2": "greedy,2"}
OPPOSITES = [
    *[("_ADD_", "_SUB_"), ("_AND_", "_OR_"), ("_OR_", "_XOR_"), ("_LT_", "_GT_"), ("_EQ_", "_NE_"), ("_EQ_", "_LG_")],
    *[("_ANDN2_", "_AND_"), ("SCC0", "SCC1"), ("EXECZ", "EXECNZ"), ("VCCZ", "VCCNZ"), ("sub0", "sub1")],
]
TOKENS = [r"%bb\.\d+", r"%stack\.\d+", r"%\d+\b", r"\$vgpr\d+\b", r"\$sgpr\d+\b", r"(?<=[ ])\d+(?=,|$)"]
LANES, WORDS = 64, 1024
# Each lane gives `f` its own arguments and its own stretch of memory, except for `u`.
HARNESS = """
#define GLOBAL __attribute__((address_space(1)))
%s
__attribute__((amdgpu_kernel)) void kernel(GLOBAL unsigned *in, GLOBAL unsigned *out, unsigned u) {
    unsigned t = __builtin_amdgcn_workitem_id_x();
    out[t] = f(in[t], in[t + 64], u, in + 128 + 8 * t, out + 64 + 8 * t);
}
"""


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    """Runs a tool. One that hangs counts as one that fails."""
    words = [str(word) for word in command]
    try:
        return subprocess.run(words, capture_output=True, text=True, errors="replace", check=False, timeout=120)
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(words, -1, "", "")


def statements(draw: random.Random, depth: int, kinds: list[str]) -> str:
    def name() -> str:
        return draw.choice("xyabu")

    def one() -> str:
        kind, value = draw.choice(kinds), f"({name()} {draw.choice('+-^&|')} {name()} >> {draw.randrange(4)})"
        if kind == "if" and depth:
            test = draw.choice([f"{name()} < {name()}", f"{name()} & {1 << draw.randrange(4)}", "u & 1"])
            other = f" else {{ {statements(draw, depth - 1, kinds)} }}" * draw.randint(0, 1)
            return f"if ({test}) {{ {statements(draw, depth - 1, kinds)} }}{other}"
        if kind == "for" and depth:
            inner = statements(draw, depth - 1, [it for it in kinds if it != "for"])
            return f"for (unsigned i = 0; i < ({draw.choice('abu')} & 1023); i++) {{ y = 3 * y + i; {inner} }}"
        return {
            "store": f"out[{draw.randrange(8)}] = {value};",
            "load": f"{draw.choice('xy')} += in[{name()} & 7];",
            "stack": f"local[{draw.randrange(2)}] = {value}; y ^= local[{draw.randrange(2)}];",
        }.get(kind, f"{draw.choice('xy')} {draw.choice('+^-')}= {value};")

    return " ".join(one() for _ in range(draw.randint(1, 2)))


def source(draw: random.Random, has_loop: bool, is_inlined: bool) -> str:
    kinds = ["if", "if", "if", "compute", "compute", "store", "load", *["stack"] * draw.randint(0, 1)]
    main = ""
    while ("for" if has_loop else "if") not in main:
        main = statements(draw, 2, kinds + ["for"] * 3 * has_loop)
    local = "volatile unsigned local[2]; local[0] = a; local[1] = b;" * ("local" in main)
    head = "unsigned f(unsigned a, unsigned b, unsigned u, GLOBAL unsigned *in, GLOBAL unsigned *out)"
    linkage = "static __attribute__((always_inline))" if is_inlined else "__attribute__((noinline))"
    return HARNESS % f"{linkage} {head} {{ unsigned x = a, y = b; {local} {main} return x ^ y; }}"


@dataclass
class Subject:
    """A folder with `f.ll`, and how to compile it."""

    folder: Path
    flags: list[str]
    function: str
    waveproof: str

    def body(self, mir: str) -> re.Match[str]:
        found = re.search(rf"^name: +{self.function}\n.*?^body: +\|\n(.*?)^\.\.\.", mir, re.MULTILINE | re.DOTALL)
        assert found
        return found

    def around(self, name: str) -> tuple[Path, Path] | None:
        """The MIR before and after a pass, if that runs and changes more than flags."""
        paths, bodies = (self.folder / f"{name}.before.mir", self.folder / f"{name}.after.mir"), []
        for stop, path in zip([f"-stop-before={FIRST.get(name, name)}", f"-stop-after={name}"], paths, strict=True):
            if run("llc-22", *self.flags, stop, self.folder / "f.ll", "-o", path).returncode != 0:
                break
            bodies.append(re.sub(r"(killed|dead|renamable) |liveins:.*", "", self.body(path.read_text())[1]).split())
        if len(bodies) == 2 and bodies[0] != bodies[1]:
            return paths
        for path in paths:
            path.unlink(missing_ok=True)
        return None

    def compare(self, before: Path, after: Path, timeout: float) -> tuple[str, str]:
        flags = ["--function", self.function, "--json", "--timeout", str(timeout)]
        done = run(self.waveproof, "equiv", before, after, *flags)
        if done.returncode not in (0, 1, 3):
            return "error", " ".join(done.stderr.split())
        result = json.loads(done.stdout)["results"][0]
        return result["verdict"], f"{result['seconds']:.2f} s {result['summary']}"

    def outcome(self, name: str, mir: Path) -> list[bytes | None] | None:
        """The output of each launch, or `None` for a fault. There is none if llc does not finish the compilation."""
        code, linked, out = self.folder / "k.o", self.folder / "k.so", self.folder / "out"
        flags = [*self.flags, f"-start-after={name}", "-verify-machineinstrs", "--disable-symbolication"]
        if run("llc-22", *flags, "-filetype=obj", mir, "-o", code).returncode != 0:
            return None
        if run("ld.lld-22", "-shared", code, "-o", linked).returncode != 0:
            return None
        outputs: list[bytes | None] = []
        for launch in sorted(self.folder.glob("launch*.json")):
            shutil.rmtree(out, ignore_errors=True)
            done = run(self.waveproof, "run", linked, "--launch", launch, "--out", out, "--budget", "2000000")
            outputs.append(b"".join(it.read_bytes() for it in sorted(out.glob("*"))) if done.returncode == 0 else None)
        return outputs

    def mutants(self, draw: random.Random, mir: str) -> Iterator[str]:
        """The MIR with a line dropped or moved, or with another opcode, register, block, slot or number."""
        body = self.body(mir)
        lines = body[1].split("\n")
        code = [at for at, line in enumerate(lines) if re.match(r" {4}(?!successors|liveins)\S", line)]
        for _ in range(40):
            at, changed, lot = draw.choice(code), list(lines), draw.random()
            line, _, rest = lines[at].partition(", implicit")
            pattern = draw.choice(TOKENS)
            if lot < 0.15:
                del changed[at]
            elif lot < 0.35:
                changed.insert(draw.choice([it for it in code if abs(it - at) < 6]), changed.pop(at))
            elif lot < 0.55 and (pairs := [(a, b) for it in OPPOSITES for a, b in (it, it[::-1]) if a in line]):
                changed[at] = lines[at].replace(*draw.choice(pairs), 1)
            elif found := list(re.finditer(pattern, line)):
                old, new = draw.choice(found), draw.choice(re.findall(pattern, body[1], re.MULTILINE))
                changed[at] = line[: old.start()] + new + line[old.end() :] + f", implicit{rest}" * bool(rest)
            if changed != lines:
                # Stale flags would make llc refuse most mutants.
                text = "\n".join(changed).replace("killed ", "")
                yield mir[: body.start(1)] + text + mir[body.end(1) :]


def subject(args: argparse.Namespace, number: int) -> Subject:
    draw, folder = random.Random(f"{args.seed} {number}"), args.out / str(number)
    is_inlined = draw.random() < 0.3
    folder.mkdir(parents=True)
    (folder / "f.c").write_text(source(draw, args.loops, is_inlined))
    clang = ["clang-22", "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-O2", "-w", "-S", "-emit-llvm"]
    if (done := run(*clang, folder / "f.c", "-o", folder / "f.ll")).returncode != 0:
        sys.exit(done.stderr)
    for index in range(3):
        words = [draw.getrandbits(draw.choice([2, 4, 32])) for _ in range(WORDS)]
        (folder / f"{index}.bin").write_bytes(struct.pack(f"<{WORDS}I", *words))
        buffer = {"kind": "buffer", "type": "u32", "input": f"{index}.bin"}
        arguments = [buffer, buffer, {"kind": "scalar", "type": "u32", "value": [0, 5, 14][index]}]
        launch = {"kernel": "kernel", "grid": [1], "workgroup": [LANES - index], "args": arguments}
        (folder / f"launch{index}.json").write_text(json.dumps(launch))
    flags = [f"-mcpu={draw.choice(CHIPS)}", draw.choice(["-O2", "-O2", "-O2", "-O0"]), "-enable-ipra=0"]
    return Subject(folder, flags, "kernel" if is_inlined else "f", args.waveproof)


def judge(it: Subject, name: str, sides: tuple[Path, Path], mutant: Path, timeout: float) -> str | None:
    """What becomes of a mutant that llc compiles."""
    damaged = it.outcome(name, mutant)
    if damaged is None or (original := it.outcome(name, sides[1])) is None:
        return None
    differs = any(old is not None and old != new for old, new in zip(original, damaged, strict=True))
    behaviour = "runs differently" if differs else "runs the same" if any(original) else "does not run"
    return f"{behaviour}, {it.compare(sides[0], mutant, timeout)[0]}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder for each function's files")
    parser.add_argument("--functions", type=int, default=10)
    parser.add_argument("--loops", action="store_true", help="give each function a loop whose count is an input")
    parser.add_argument("--passes", nargs="+", default=PASSES.split())
    parser.add_argument("--mutants", type=int, default=0, help="how many of each pair that is proved")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timeout", type=float, default=10)
    parser.add_argument("--waveproof", default="waveproof")
    args = parser.parse_args()
    if args.out.exists():
        sys.exit(f"{args.out} exists")
    counts: collections.Counter[str] = collections.Counter()
    for number in range(args.functions):
        it = subject(args, number)
        for name in args.passes:
            if not (sides := it.around(name)):
                continue
            verdict, summary = it.compare(*sides, args.timeout)
            counts[verdict] += 1
            print(number, it.function, *it.flags[:2], name, summary, flush=True)
            mutants = it.mutants(random.Random(f"{args.seed} {number} {name}"), sides[1].read_text())
            left = args.mutants * (verdict == "proved")
            while left and (text := next(mutants, None)):
                (mutant := it.folder / f"{name}.mutant{left}.mir").write_text(text)
                if fate := judge(it, name, sides, mutant, args.timeout):
                    counts[f"mutant {fate}"] += 1
                    print(number, name, f"mutant{left}", fate, flush=True)
                    left -= 1
    print(json.dumps(counts, indent=2, sort_keys=True))
    return int(counts["refuted"] + counts["mutant runs differently, proved"] > 0)


if __name__ == "__main__":
    sys.exit(main())
