#!/usr/bin/env python3
"""Damages whole real inputs anywhere, and checks that no mutant that `waveproof equiv` proves runs differently.

The judge does not read the text as the prover does. LLVM assembles and links both, and the emulator runs them.
With --validate, a mutant of compiled IR is held against that IR, and not against the original code.
A mutant that LLVM refuses is not counted. The exit code is 1 if a mutant is wrongly proved; its files are kept.
"""

import argparse
import collections
import json
import random
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

DEFINITION = re.compile(r"^define ([^@\n]*)@([\w.$]+)\((.*)\)[^)\n]*\{$", re.MULTILINE)
INSTRUCTION = re.compile(r"\s*(?:[vs]|ds|global|flat|scratch|buffer)_\w+")
FUNCTION = re.compile(r"^[^\n]*-- Begin function.*?-- End function\n", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"(?<![\w.\[:])(?:0x[0-9a-f]+|\d+)(?![\w.\]])")
OPPOSITES = [
    *[("add", "sub"), ("and", "or"), ("min", "max"), ("lshl", "lshr"), ("_lt_", "_gt_"), ("_eq_", "_lt_")],
    *[("_i32", "_u32"), ("_lo_", "_hi_"), ("mul", "add"), ("scc0", "scc1"), ("execz", "execnz"), ("_b16", "_b8")],
    *[("_b32", "_b16"), ("_u8", "_i8"), ("dword", "short"), ("@lo", "@hi"), ("rel32", "abs32"), (".globl", ".local")],
    *[(".long", ".short"), (".rodata", ".data"), ("function", "object"), ("true", "false")],
]
LOOP = re.compile(r"^\.LBB\w+:.*(?:\n\s*;.*)*Loop Header.*", re.MULTILINE)
# No loop is unrolled this far.
LATE_ROUNDS = range(80, 200)
BUFFER_BYTES = 1 << 14
INPUTS = 3

Launch = dict[str, Any]
Outcome = list[bytes] | None


def run(*command: str | Path, text: str | None = None) -> subprocess.CompletedProcess[str]:
    """Runs a tool. One that hangs, as a compiler does on a few tests, counts as one that fails."""
    words = [str(word) for word in command]
    try:
        return subprocess.run(words, input=text, capture_output=True, text=True, check=False, timeout=20)
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(words, -1, "", "")


@dataclass
class Subject:
    """A text to damage, and how to compare and to run it."""

    folder: Path
    chip: str
    text: str
    flags: list[str | Path] = field(default_factory=list)
    wave: int = 0
    launches: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)
    wrap: Callable[[str], str] = str
    # What no dword of an input exceeds, if loops could go on for too long otherwise.
    limit: int = 0

    def link(self, name: str, text: str) -> Path | None:
        source, linked = self.folder / f"{name}.o", self.folder / f"{name}.so"
        target = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={self.chip}", *["-mattr=+wavefrontsize64"] * (self.wave == 64)]
        halves = ["-mattr=+real-true16"] * bool(re.search(r"v\d+\.[lh]\b", text))
        if run("llvm-mc-22", *target, *halves, "-filetype=obj", "-o", source, text=self.wrap(text)).returncode != 0:
            return None
        return linked if run("ld.lld-22", "-shared", source, *self.others, "-o", linked).returncode == 0 else None

    def outcome(self, command: str, code: Path, launch: Path) -> Outcome:
        """The buffers after a launch, or `None` if it faults."""
        out = self.folder / "out"
        shutil.rmtree(out, ignore_errors=True)
        done = run(command, "run", code, "--launch", launch, "--out", out, "--threads", "1", "--budget", "2000000")
        return [file.read_bytes() for file in sorted(out.glob("*"))] if done.returncode in (0, 1) else None

    def add_launch(self, draw: random.Random, kernel: str, arguments: list[tuple[str, int]], lanes: int) -> None:
        """Adds a launch on random data, which has no NaN in any format, and many small numbers."""
        index, listed = len(self.launches), list[Launch]()
        for number, (kind, size) in enumerate(arguments):
            kinds = [draw.getrandbits(32) & 0xBFFFBFFF, draw.getrandbits(3), draw.getrandbits(12), 0x3F800000]
            words = (draw.choice([*kinds, draw.getrandbits(32) & 0xBFFFBFFF]) for _ in range(BUFFER_BYTES // 4))
            words = (draw.randrange(self.limit) for _ in words) if self.limit else words
            data = b"".join(word.to_bytes(4, "little") for word in words)
            if kind == "global_buffer":
                (self.folder / f"{index}.{number}.bin").write_bytes(data)
                listed.append({"kind": "buffer", "type": "u8", "input": f"{index}.{number}.bin"})
            elif kind == "dynamic_shared_pointer":
                listed.append({"kind": "local", "bytes": 4096})
            else:
                listed.append({"kind": "scalar", "type": "u8", "value": list(data[:size])})
        self.launches.append(self.folder / f"launch{index}.json")
        self.launches[-1].write_text(json.dumps({"kernel": kernel, "grid": [1], "workgroup": [lanes], "args": listed}))


def split_parameters(text: str) -> list[str]:
    parts, depth = [""], 0
    for character in text:
        depth += (character in "([{<") - (character in ")]}>")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip().rsplit(" ", 1)[0] for part in parts if part.strip()]


def driver(head: str, name: str, parameters: list[str]) -> str | None:
    """A kernel that calls a function on arguments from one buffer, and stores its result in another."""
    plain = r"\b(?:zeroext|signext|noundef|nocapture|readonly|writeonly|noalias|captures\(none\)|dso_local|hidden) ?"
    result, lines, arguments = re.sub(plain, "", head).strip(), [], []
    if re.search(r"amdgpu_|cc\b|internal|private|ptr|\bi1\b", result):
        return None
    for index, parameter in enumerate(parameters):
        kind = re.sub(plain, "", parameter).strip()
        lines.append(f"%p{index} = getelementptr i8, ptr addrspace(1) %mine, i32 {index % 4 * 64}")
        if kind == "ptr addrspace(1)":
            arguments.append(f"{parameter} %p{index}")
        elif "ptr" in kind or "inreg" in kind or "%" in kind:
            return None
        else:
            lines.append(f"%a{index} = load {kind}, ptr addrspace(1) %p{index}, align 4")
            arguments.append(f"{parameter} %a{index}")
    call = f"call {head} @{name}({', '.join(arguments)})".replace("dso_local ", "").replace("hidden ", "")
    lines += [call] if result == "void" else [f"%r = {call}", f"store {result} %r, ptr addrspace(1) %out, align 4"]
    return f"""declare {head} @{name}({", ".join(parameters)})
define amdgpu_kernel void @drive.{name}(ptr addrspace(1) %inputs, ptr addrspace(1) %outputs) {{
%lane = call i32 @llvm.amdgcn.workitem.id.x()
%mine = getelementptr [256 x i8], ptr addrspace(1) %inputs, i32 %lane
%out = getelementptr [256 x i8], ptr addrspace(1) %outputs, i32 %lane
{chr(10).join(lines)}
ret void
}}"""


def compiled(args: argparse.Namespace, draw: random.Random, file: Path, folder: Path) -> Subject | None:
    """What `llc` makes of a few functions of a test, with what they call and every global."""
    module, chip = run("opt-22", "-S", file).stdout, draw.choice(args.chips)
    names = [found[2] for found in DEFINITION.finditer(module)]
    if not names or "r600" in module or "target-cpu" in module or "wavefrontsize" in module:
        return None
    chosen = [f"-func={name}" for name in draw.sample(names, min(len(names), args.functions))]
    variables = ["-rglob=.*"] * bool(re.search("^@.* (global|constant) ", module, re.MULTILINE))
    ir = run("llvm-extract-22", "-S", "--recursive", *chosen, *variables, text=module).stdout
    (folder / "f.ll").write_text(ir)
    llc = ["llc-22", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={chip}", "--disable-symbolication"]
    subject = Subject(folder, chip, run(*llc, text=ir).stdout, ["--ir", folder / "f.ll"])
    subject.limit = LATE_ROUNDS.stop + 50 if LOOP.search(subject.text) else 0
    if not 0 < len(subject.text) < 100_000:
        return None
    for head, name, parameters in DEFINITION.findall(ir):
        listed = next((it for it in subject.text.split("\n  - .")[1:] if f" {name}.kd\n" in it), None)
        sizes = re.findall(r"\.size: +(\d+)\n(?:.*\n)*? +\.value_kind: +(\w+)", listed or "")
        arguments = [(kind, int(size)) for size, kind in sizes if not kind.startswith("hidden")]
        if listed is None:
            text, code = driver(head, name, split_parameters(parameters)), folder / f"{name}.driver.o"
            if text is None or run(*llc, "-filetype=obj", "-o", code, text=text).returncode != 0:
                continue
            subject.others.append(code)
            name, arguments = f"drive.{name}", [("global_buffer", 8)] * 2
        for lanes in [1, 64, 64][:INPUTS]:
            subject.add_launch(draw, name, arguments, lanes)
    # An input on which other compilations give other results is one that the IR does not define.
    variants = [subject.text, run(*llc, "-O0", text=ir).stdout, run(*llc, "-global-isel", text=ir).stdout]
    codes = [built for index, text in enumerate(variants) if text and (built := subject.link(f"v{index}", text))]

    def is_defined(launch: Path) -> bool:
        first, *others = (subject.outcome(args.waveproof, code, launch) for code in codes)
        return first is not None and all(other == first for other in others)

    subject.launches = [launch for launch in subject.launches if len(codes) > 1 and is_defined(launch)]
    return subject


def recorded(args: argparse.Namespace, _: random.Random, launch: Path, folder: Path) -> Subject | None:
    """A code object with a launch file beside it, as its disassembly."""
    chip, code = launch.parent.parent.name, launch.with_name("kernel.elf")
    if not code.exists() or code.stat().st_size > 20_000:
        return None
    text = run(args.waveproof, "disasm", code).stdout
    return Subject(folder, chip, text, wave=64 if re.search(r"wavefront_size: 64", text) else 0, launches=[launch])


# Gives a shader a table of buffer resources at s2, as a driver would. s100 has the high half of the table's address.
SHADER = """.globl k
.p2align 8
k: s_load_b128 s[92:95], s[0:1], 0
s_waitcnt lgkmcnt(0)
v_and_b32 v204, 63, v0
v_lshlrev_b32 v204, 4, v204
v_and_b32 v200, 0x30, v204
v_lshlrev_b32 v200, 8, v200
v_add_nc_u32 v200, s94, v200
v_mov_b32 v201, s95
v_mov_b32 v202, 4096
v_mov_b32 v203, 0x31016fac
global_store_b128 v204, v[200:203], s[92:93]
s_mov_b32 s2, s92
s_mov_b32 s100, s93
{}
.rodata
.p2align 6
.amdhsa_kernel k
.amdhsa_user_sgpr_kernarg_segment_ptr 1
.amdhsa_kernarg_size 16
.amdhsa_group_segment_fixed_size 16384
.amdhsa_next_free_vgpr 256
.amdhsa_next_free_sgpr 102
.end_amdhsa_kernel
"""


def shader(args: argparse.Namespace, draw: random.Random, listing: Path, folder: Path) -> Subject | None:
    """A compute shader as RADV lists it, without the bytes, which a mutant's text would contradict."""
    chip, text = listing.parent.parent.name.split("-")[0], listing.read_text()
    if chip not in args.chips or not any(listing.parent.glob("*.comp")) or len(text) > 20_000:
        return None
    subject = Subject(folder, chip, re.sub(r" +;.*", "", text), wave=int(listing.with_name("wave").read_text()))
    subject.flags = ["--wave", str(subject.wave)]
    subject.wrap = lambda text: SHADER.format(
        re.sub(r"s_movk_i32 (s\d+), 0x8000$", r"s_mov_b32 \1, s100", text, flags=re.M)
    )
    for _input in range(INPUTS):
        subject.add_launch(draw, "k", [("global_buffer", 8)] * 2, 64)
    return subject


def replace(draw: random.Random, line: str, pattern: str | re.Pattern[str], new: Callable[[str], str]) -> str:
    found = list(re.finditer(pattern, line))
    if not found:
        return line
    chosen = draw.choice(found)
    return line[: chosen.start()] + new(chosen[0]) + line[chosen.end() :]


def other_number(draw: random.Random, old: str) -> str:
    value = int(old, 16 if old.startswith("0x") else 10)
    return str(draw.choice([value ^ 1, value + 4, value * 2, value // 2, 0, value ^ 1 << draw.randrange(16)]))


def late_bug(draw: random.Random, text: str) -> str:
    """Counts the rounds of a loop in M0, and flips a bit of one of its registers in a late one."""
    head = draw.choice(list(LOOP.finditer(text)))
    start = [it.end() for it in re.finditer(r"^\w+:.*", text[: head.start()], re.MULTILINE)][-1]
    register = draw.choice(re.findall(r"\b[vs]\d+\b", text[head.end() :])[:20] or ["v0"])
    flip = f"{register[0]}_xor_b32 {register}, {1 << draw.randrange(3)}, {register}"
    test = f"s_add_u32 m0, m0, 1\ns_cmp_eq_u32 m0, {draw.choice(LATE_ROUNDS)}\ns_cbranch_scc0 .Learly"
    before, after = text[start : head.end()], text[head.end() :]
    return f"{text[:start]}\ns_mov_b32 m0, 0{before}\n{test}\ns_nop 7\n{flip}\ns_nop 7\n.Learly:{after}"


def mutate(draw: random.Random, text: str) -> tuple[str, str]:
    """A kind of damage, and the text with it."""
    if LOOP.search(text) and draw.random() < 0.25:
        return "late round", late_bug(draw, text)
    lines, functions = text.split("\n"), FUNCTION.findall(text)
    metadata = next((at for at, line in enumerate(lines) if ".amdgpu_metadata" in line), len(lines))
    code = [line.split(";")[0].rstrip() for line in lines]
    symbols = re.findall(r"^([\w.$]+):", "\n".join(code[:metadata]), re.MULTILINE)
    places = {
        "instruction": [at for at in range(metadata) if INSTRUCTION.match(code[at])],
        "data": [at for at in range(metadata) if re.match(r"\s*\.(long|short|byte|quad|zero|asci.|comm)\s", code[at])],
        "descriptor": [at for at in range(metadata) if ".amdhsa_" in code[at]],
        "metadata": [at for at in range(metadata, len(lines)) if ":" in code[at]],
        "directive": [at for at in range(metadata) if re.match(r"\s*\.(?!amdhsa_|set|long|byte|L)", code[at])],
        "symbol": [at for at in range(metadata) if re.search(r"@rel|@got|@abs|branch|\.quad [\w.]+|^\S+:$", code[at])],
        "function": list(range(len(functions))) if len(functions) > 1 else [],
    }
    weights = {"instruction": 8, "descriptor": 3, "data": 3, "symbol": 2}
    kinds = [kind for kind, found in places.items() if found]
    kind = draw.choices(kinds, [weights.get(kind, 1) for kind in kinds])[0]
    at = draw.choice(places[kind])
    if kind == "function":
        first, second = draw.sample(functions, 2)
        renamed = re.sub(r"^(\w+):", r"\1_2:", second, flags=re.MULTILINE).replace(".L", ".Lx")
        new = draw.choice([("", second), (second, first), (first, renamed + second)])
        return kind, text.replace(first, "\0").replace(second, new[1]).replace("\0", new[0])
    line, (old, opposite) = (
        code[at],
        draw.sample(draw.choice([it for it in OPPOSITES if any(word in code[at] for word in it)] or OPPOSITES), 2),
    )
    operands = line.split(", ")
    changes = [
        [],
        [line, line],
        [line.replace(old, opposite, 1)],
        [replace(draw, line, NUMBER, lambda old: other_number(draw, old))],
        [replace(draw, line, NUMBER, lambda old: other_number(draw, old))],
        [replace(draw, line, r"(?<=\b[vs])\d+\b", lambda old: str(draw.choice([int(old) ^ 1, int(old) + 2, 0, 90])))],
        [replace(draw, line, r"[\w.$]+", lambda old: draw.choice(symbols) if old in symbols else old)],
        [", ".join([*operands[:-2], *operands[:-3:-1]]) if len(operands) > 2 else line],
        ["moved"],
    ]
    change = draw.choice([it for it in changes if it != [line]])
    if change == ["moved"]:
        lines.insert(max(0, at + draw.choice([-3, -2, -1, 1, 2, 3])), lines.pop(at))
    else:
        lines[at : at + 1] = change
    return kind, "\n".join(lines)


def try_mutants(args: argparse.Namespace, draw: random.Random, subject: Subject, count: int) -> Iterator[str]:
    """What became of each of so many mutants."""
    original = subject.link("original", subject.text)
    if original is None:
        return
    expected = {launch: subject.outcome(args.waveproof, original, launch) for launch in subject.launches}
    expected = {launch: buffers for launch, buffers in expected.items() if buffers}
    (subject.folder / "a.s").write_text(subject.text)
    seen = {subject.text}
    for _ in range(4 * count if expected else 0):
        kind, text = mutate(draw, subject.text)
        code = None if text in seen else subject.link("mutant", text)
        seen.add(text)
        if code is None:
            continue
        (subject.folder / "b.s").write_text(text)
        flags = ["--arch", subject.chip, "--timeout", str(args.timeout), "--jobs", "1"]
        command: list[str | Path] = ["equiv", *flags, *subject.flags, subject.folder / "a.s"]
        if args.validate and "--ir" in subject.flags:
            command = ["validate", *flags, subject.folder / "f.ll"]
        exit_code = run(args.waveproof, *command, subject.folder / "b.s").returncode
        verdict = {0: "proved", 1: "refuted", 2: "refused", 3: "unknown"}.get(exit_code, "CRASHED")
        if exit_code == 0 and code.read_bytes() != original.read_bytes():
            differs = any(subject.outcome(args.waveproof, code, it) != buffers for it, buffers in expected.items())
            verdict = "WRONGLY PROVED" if differs else verdict
        if verdict.isupper():
            kept = shutil.copy(subject.folder / "b.s", subject.folder / f"wrong{len(seen)}.s")
            print(f"{verdict}: waveproof {' '.join(map(str, command))} {kept}", flush=True)
        yield f"{kind}: {verdict}"
        if (count := count - 1) == 0:
            return


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="where to work")
    parser.add_argument("--ir", type=Path, help="a folder of .ll files")
    parser.add_argument(
        "--kernels", type=Path, help="a folder with CHIP/NAME/kernel.elf and launch.json somewhere in it"
    )
    parser.add_argument("--shaders", type=Path, help="a folder with RADV's listings as CHIP/NAME/*.s, beside `wave`")
    parser.add_argument("--validate", action="store_true", help="ask `validate` about what comes from --ir")
    parser.add_argument("--mutants", type=int, default=100, help="how many to try for each of those folders")
    parser.add_argument("--each", type=int, default=25, help="how many to make of one input")
    parser.add_argument("--functions", type=int, default=2, help="how many to take from one .ll file")
    parser.add_argument("--chips", nargs="+", default=["gfx1100", "gfx1201", "gfx942"], help="for --ir and --shaders")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timeout", type=float, default=1)
    parser.add_argument("--waveproof", default="waveproof")
    args = parser.parse_args()
    draw, counts = random.Random(args.seed), collections.Counter[str]()
    sources = [
        (args.ir, "*.ll", compiled),
        (args.kernels, "**/launch.json", recorded),
        (args.shaders, "*/*/*.s", shader),
    ]
    for root, pattern, read in (source for source in sources if source[0]):
        files, goal = sorted(root.glob(pattern)), counts.total() + args.mutants
        # A small folder is gone through several times, each time for another chip and other functions.
        for number, file in enumerate(draw.sample(files, len(files)) * args.mutants):
            if counts.total() >= goal or (number >= len(files) and counts.total() == goal - args.mutants):
                break
            folder = args.out / f"{read.__name__}{number}"
            folder.mkdir(parents=True)
            subject = read(args, draw, file, folder)
            counts.update(try_mutants(args, draw, subject, min(args.each, goal - counts.total())) if subject else [])
            if not any(folder.glob("wrong*")):
                shutil.rmtree(folder)
            print(f"{counts.total()} mutants, after {file}", file=sys.stderr, flush=True)
    verdicts = collections.Counter[str]()
    for key, count in counts.items():
        verdicts[key.split(": ")[1]] += count
    print(json.dumps({"mutants": counts.total(), "verdicts": verdicts, "kinds": counts}, indent=2, sort_keys=True))
    return 1 if counts.total() == 0 or any(verdict.isupper() for verdict in verdicts) else 0


if __name__ == "__main__":
    sys.exit(main())
