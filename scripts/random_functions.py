#!/usr/bin/env python3
"""Writes a folder of random tests for `waveproof validate FOLDER --llc CMD`. The same seed gives the same functions.

`ir` makes short functions of LLVM IR with odd widths, vectors and uniform arguments. `c` makes C functions with a
branch and a loop whose count is an argument, and has clang compile them to IR. Each file has a RUN line for each of
the two instruction selectors, on one chip.
"""

import argparse
import random
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

CHIPS = ["gfx1100", "gfx1151", "gfx1201", "gfx942", "gfx950"]
WIDTHS = [1, 2, 3, 7, 8, 8, 12, 13, 16, 16, 16, 17, 23, 24, 25, 31, 32, 32, 32, 33, 48, 63, 64, 64, 65, 128]
# Each float type with its width, and its name within that of an intrinsic.
FLOATS = {"half": (16, "f16"), "bfloat": (16, "bf16"), "float": (32, "f32"), "double": (64, "f64")}
MOST_BITS = 256


@dataclass(frozen=True)
class Type:
    """A scalar such as `i7` or `half`, or with a `count`, a vector of those."""

    scalar: str
    count: int = 0

    @property
    def is_float(self) -> bool:
        return self.scalar in FLOATS

    @property
    def width(self) -> int:
        return FLOATS[self.scalar][0] if self.is_float else int(self.scalar[1:])

    @property
    def suffix(self) -> str:
        return (f"v{self.count}" if self.count else "") + (FLOATS[self.scalar][1] if self.is_float else self.scalar)

    def __str__(self) -> str:
        return f"<{self.count} x {self.scalar}>" if self.count else self.scalar


@dataclass(frozen=True)
class Value:
    type: Type
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


class IrFunction:
    """A chain of operations, each on the result of the one before. Other operands become arguments as needed."""

    def __init__(self, draw: random.Random) -> None:
        self.draw = draw
        self.arguments: list[Value] = []
        self.values: list[Value] = []
        self.lines: list[str] = []
        self.declarations: set[str] = set()

    def scalar(self, is_float: bool, count: int) -> str:
        """One of which so many fit in a few registers."""
        names = ["half", "float", *FLOATS] if is_float else [f"i{width}" for width in WIDTHS]
        return self.draw.choice([name for name in names if Type(name).width * max(count, 1) <= MOST_BITS])

    def argument(self, type: Type) -> Value:
        self.arguments.append(Value(type, f"%a{len(self.arguments)}"))
        self.values.append(self.arguments[-1])
        return self.arguments[-1]

    def constant(self, type: Type, number: Callable[[], int | float]) -> Value:
        is_splat, first = self.draw.random() < 0.5, number()
        elements = [f"{type.scalar} {first if is_splat else number()}" for _ in range(type.count)]
        return Value(type, f"<{', '.join(elements)}>" if type.count else str(first))

    def integer(self, width: int) -> int:
        bit = 1 << self.draw.randrange(width)
        bits = self.draw.choice([bit, bit - 1, -bit, self.draw.randint(-17, 65), self.draw.getrandbits(width)])
        return (bits + (1 << width - 1)) % (1 << width) - (1 << width - 1)

    def operand(self, type: Type) -> Value:
        earlier, lot = [value for value in self.values[:-1] if value.type == type], self.draw.random()
        if lot < 0.3:
            floats = [0.0, -0.0, 0.5, 1.0, -1.0, 2.0, 3.0, -4.0, 0.375, 255.0]
            return self.constant(type, lambda: self.draw.choice(floats) if type.is_float else self.integer(type.width))
        return self.draw.choice(earlier) if earlier and lot < 0.55 else self.argument(type)

    def emit(self, type: Type, text: str) -> Value:
        self.values.append(Value(type, f"%v{len(self.lines)}"))
        self.lines.append(f"  {self.values[-1].name} = {text}")
        return self.values[-1]

    def call(self, type: Type, name: str, operands: Sequence[Value]) -> Value:
        self.declarations.add(f"declare {type} @llvm.{name}({', '.join(str(it.type) for it in operands)})")
        return self.emit(type, f"call {type} @llvm.{name}({', '.join(map(str, operands))})")

    def binary(self, a: Value) -> Value:
        names = "fadd fsub fmul" if a.type.is_float else "add,add nsw,sub,sub nuw,mul,and,or,or disjoint,xor"
        name = self.draw.choice(names.split(" " if a.type.is_float else ","))
        first, second = self.draw.sample([a, self.operand(a.type)], 2)
        return self.emit(a.type, f"{name} {first}, {second.name}")

    def shift(self, a: Value) -> Value:
        is_constant = self.draw.random() < 0.6
        by = self.constant(a.type, lambda: self.draw.randrange(a.type.width)) if is_constant else self.argument(a.type)
        return self.emit(a.type, f"{self.draw.choice(['shl', 'lshr', 'ashr'])} {a}, {by.name}")

    def divide(self, a: Value) -> Value:
        is_constant = a.type.width > 16 or self.draw.random() < 0.7
        by = self.constant(a.type, lambda: self.integer(a.type.width) or -1) if is_constant else self.argument(a.type)
        return self.emit(a.type, f"{self.draw.choice(['udiv', 'sdiv', 'urem', 'srem'])} {a}, {by.name}")

    def intrinsic(self, a: Value) -> Value:
        if a.type.is_float:
            counts = dict.fromkeys(["fabs", "floor", "ceil", "trunc", "roundeven", "canonicalize"], 0)
            counts |= dict.fromkeys(["minnum", "maxnum", "minimum", "maximum", "copysign"], 1) | {"fma": 2}
        else:
            counts = dict.fromkeys(["abs", "ctlz", "cttz", "ctpop", "bitreverse"], 0) | {"fshl": 2, "fshr": 2}
            counts |= {sign + name: 1 for sign in "su" for name in ["min", "max", "add.sat", "sub.sat"]}
            counts |= {"bswap": 0} if a.type.width % 16 == 0 else {}
        name = self.draw.choice(list(counts))
        flag = [Value(Type("i1"), self.draw.choice(["false", "true"]))] if name in ("abs", "ctlz", "cttz") else []
        others = [self.operand(a.type) for _ in range(counts[name])]
        return self.call(a.type, f"{name}.{a.type.suffix}", [a, *others, *flag])

    def compare(self, a: Value) -> Value:
        tests = "oeq one olt ole ogt ueq une ult uge ord uno" if a.type.is_float else "eq ne ult ule ugt slt sle sgt"
        opcode = f"{'fcmp' if a.type.is_float else 'icmp'} {self.draw.choice(tests.split())}"
        return self.emit(replace(a.type, scalar="i1"), f"{opcode} {a}, {self.operand(a.type).name}")

    def select(self, a: Value) -> Value:
        test = self.compare(a) if self.draw.random() < 0.8 else self.argument(Type("i1"))
        first, second = self.draw.sample([a, self.operand(a.type)], 2)
        return self.emit(a.type, f"select {test}, {first}, {second}")

    def convert(self, a: Value) -> Value:
        old = a.type
        new = replace(old, scalar=self.scalar(old.is_float != (self.draw.random() < 0.2), old.count))
        if old.is_float != new.is_float:
            names = ["fptosi", "fptoui"] if old.is_float else ["sitofp", "uitofp"]
        elif old.width == new.width:
            return self.bitcast(a)
        elif old.is_float:
            names = ["fpext" if new.width > old.width else "fptrunc"]
        else:
            names = ["zext", "sext"] if new.width > old.width else ["trunc"]
        return self.emit(new, f"{self.draw.choice(names)} {a} to {new}")

    def bitcast(self, a: Value) -> Value:
        bits = a.type.width * max(a.type.count, 1)
        scalars = [Type(f"i{bits}"), *(Type(f"i{width}") for width in WIDTHS), *map(Type, FLOATS)]
        scalar = self.draw.choice([it for it in scalars if bits % it.width == 0 and bits // it.width <= 8])
        new = replace(scalar, count=0 if scalar.width == bits else bits // scalar.width)
        return self.emit(new, f"bitcast {a} to {new}")

    def rearrange(self, a: Value) -> Value:
        count, element, lot = a.type.count, Type(a.type.scalar), self.draw.random()
        index = self.draw.randrange(count) if self.draw.random() < 0.7 else None
        if lot < 0.5:
            at = f"i32 {index}" if index is not None else self.argument(Type("i32"))
            if lot < 0.25:
                return self.emit(element, f"extractelement {a}, {at}")
            return self.emit(a.type, f"insertelement {a}, {self.operand(element)}, {at}")
        if lot < 0.7 and not a.type.is_float:
            name = self.draw.choice(["add", "and", "or", "xor", "smax", "umin"])
            return self.call(element, f"vector.reduce.{name}.{a.type.suffix}", [a])
        length = self.draw.randint(2, max(2, min(4, MOST_BITS // a.type.width)))
        mask = ", ".join(f"i32 {self.draw.randrange(2 * count)}" for _ in range(length))
        text = f"shufflevector {a}, {self.operand(a.type)}, <{length} x i32> <{mask}>"
        return self.emit(replace(a.type, count=length), text)

    def step(self, a: Value) -> Value:
        weights = {self.binary: 5, self.intrinsic: 5, self.compare: 1, self.select: 2, self.convert: 4, self.bitcast: 1}
        weights |= {} if a.type.is_float or a.type.width == 1 else {self.shift: 4}
        weights |= {self.divide: 1} if not a.type.is_float and 1 < a.type.width <= 64 else {}
        weights |= {self.rearrange: 4} if a.type.count else {}
        return self.draw.choices(list(weights), list(weights.values()))[0](a)

    def definition(self, name: str, system: str) -> str:
        count = self.draw.choice([0, 0, 0, 0, 0, 2, 2, 3, 4, 5, 8])
        value = self.argument(Type(self.scalar(self.draw.random() < 0.2, count), count))
        for _ in range(self.draw.randint(1, 4)):
            value = self.step(value)
        convention = self.draw.choice(["", "", "amdgpu_kernel " if system == "amdhsa" else "amdgpu_gfx "])
        if convention == "amdgpu_kernel ":
            # All of a kernel's arguments are uniform.
            result, parameters = "void", ["ptr addrspace(1) %out", *map(str, self.arguments)]
            ending = [f"  store {value}, ptr addrspace(1) %out", "  ret void"]
        else:
            uniform = self.draw.choice([0, 0.5, 1])
            parameters = [
                f"{it.type}{' inreg' * (self.draw.random() < uniform)}{self.extension(it.type)} {it.name}"
                for it in self.arguments
            ]
            result, ending = f"{self.extension(value.type)} {value.type}".strip(), [f"  ret {value}"]
        head = f"define {convention}{result} @{name}({', '.join(parameters)}) {{"
        return "\n".join([head, *self.lines, *ending, "}\n"])

    def extension(self, type: Type) -> str:
        is_narrow = not type.is_float and not type.count and type.width < 32
        return self.draw.choice(["", "", " zeroext", " signext"]) if is_narrow else ""


def ir_file(draw: random.Random, names: list[str], system: str) -> str:
    functions = [IrFunction(draw) for _ in names]
    definitions = [function.definition(name, system) for function, name in zip(functions, names, strict=True)]
    return "\n".join([*definitions, *sorted({it for function in functions for it in function.declarations}), ""])


class CFunction:
    """Unsigned arithmetic only, and no division by a variable, so that it is defined on every input."""

    def __init__(self, draw: random.Random) -> None:
        self.draw = draw
        self.type = draw.choice(["unsigned"] * 5 + ["unsigned long", "unsigned short", "unsigned char"])

    def expression(self, names: list[str], depth: int) -> str:
        if depth == 0:
            return f"(word){self.draw.choice(names)}"
        a = self.expression(names, depth - 1)
        b = self.expression(names, self.draw.randrange(depth))
        number = f"{self.draw.choice([self.draw.randint(1, 64), self.draw.getrandbits(32)])}u"
        forms = [f"({a} {operator} {b})" for operator in "++--^^&|*"]
        forms += [f"({a} {operator} {number})" for operator in "+^&*"]
        forms += [f"({a} {operator} {self.draw.randint(1, 15)})" for operator in ["<<", ">>"]]
        return self.draw.choice([*forms, f"({a} >> ({b} & 7))", f"({a} < {b} ? {a} : {b})"])

    def condition(self, names: list[str]) -> str:
        a, b = self.expression(names, self.draw.randint(0, 1)), self.expression(names, 0)
        bit = 1 << self.draw.randrange(6)
        return self.draw.choice([f"{a} < {b}", f"(int){a} > (int){b}", f"{a} & {bit}", f"({a} & 7) == {bit % 7}"])

    def assignment(self, names: list[str]) -> str:
        operator = self.draw.choice(["+", "^", "-", "*"])
        name = self.draw.choice("xy")
        return f"{name} = (word){name} {operator} {self.expression(names, self.draw.randint(1, 2))};"

    def branch(self, names: list[str], in_loop: bool, has_memory: bool) -> str:
        exits = ["break;", "continue;"] if in_loop else ["x = y;"]
        stores = [f"out[i] = {self.expression(names, 1)};"] if in_loop and has_memory else []
        taken = f"{self.assignment(names)} {self.draw.choice(['', '', '', *exits, *stores * 3])}"
        other = f" else {{ {self.assignment(names)} }}" if self.draw.random() < 0.5 else ""
        return f"if ({self.condition(names)}) {{ {taken.strip()} }}{other}"

    def definition(self, name: str) -> str:
        is_kernel = self.draw.random() < 0.3
        has_memory = self.draw.random() < 0.4
        outer = ["x", "y", "a", "b"]
        inner = [*outer, "i", *["in[i]"] * has_memory]
        body = [self.assignment(inner) for _ in range(self.draw.randint(1, 2))]
        lines = [f"{self.type} x = a, y = b;"]
        place = self.draw.choice(["in", "in", "in", "before", "after"])
        if place == "in":
            body.insert(self.draw.randint(0, len(body)), self.branch(inner, True, has_memory))
        lines += [self.branch(outer, False, False)] if place == "before" else []
        head = self.draw.choice(["unsigned i = 0; i < n; i++"] * 3 + ["unsigned i = n; i != 0; i--"])
        lines += [f"for ({head}) {{", *(f"    {line}" for line in body), "}"]
        lines += [self.branch(outer, False, False)] if place == "after" else []
        parameters = [f"{self.type} a", f"{self.type} b", "unsigned n"]
        parameters += [f"GLOBAL const {self.type} *in", f"GLOBAL {self.type} *out"] if has_memory else []
        if is_kernel:
            parameters.append(f"GLOBAL {self.type} *result")
        lines.append("*result = x ^ y;" if is_kernel else "return x ^ y;")
        # Narrower operands would be promoted to `int`, which may overflow.
        word = "unsigned long" if self.type == "unsigned long" else "unsigned"
        head = f"{'KERNEL void' if is_kernel else self.type} {name}({', '.join(parameters)}) {{"
        return "\n".join([head, f"    typedef {word} word;", *(f"    {line}" for line in lines), "}\n"])


def c_file(draw: random.Random, names: list[str]) -> str:
    macros = "#define GLOBAL __attribute__((address_space(1)))\n#define KERNEL __attribute__((amdgpu_kernel))\n"
    return "\n".join([macros, *(CFunction(draw).definition(name) for name in names)])


def compiled(clang: str, source: str) -> str:
    """IR that names no chip, so that any can be chosen later."""
    command = [clang, "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-O2", "-w", "-S", "-emit-llvm", "-x", "c", "-"]
    try:
        done = subprocess.run([*command, "-o", "-"], input=source, capture_output=True, text=True, check=False)
    except OSError as error:
        sys.exit(f"cannot run {clang}: {error.strerror}")
    if done.returncode != 0:
        sys.exit(f"{clang} failed:\n{done.stderr}")
    return done.stdout


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError("expected a number above 0")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["ir", "c"])
    parser.add_argument("out", type=Path, help="a new or empty folder")
    parser.add_argument("--functions", type=positive, default=100)
    parser.add_argument("--per-file", type=positive, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--clang", default="clang-22")
    args = parser.parse_args()
    if args.out.exists() and (not args.out.is_dir() or any(args.out.iterdir())):
        sys.exit(f"{args.out} is not an empty folder")
    files = {}
    for first in range(0, args.functions, args.per_file):
        draw, stem = random.Random(f"{args.kind} {args.seed} {first}"), f"{args.kind}{args.seed}_{first:05}"
        names = [f"f{number}" for number in range(first, min(first + args.per_file, args.functions))]
        system = "amdhsa" if args.kind == "c" else draw.choice(["amdhsa", "amdhsa", "amdpal"])
        llc = f"; RUN: llc -mtriple=amdgcn-amd-{system} -mcpu={draw.choice(CHIPS)}"
        if args.kind == "c":
            files[f"{stem}.c"] = c_file(draw, names)
        text = compiled(args.clang, files[f"{stem}.c"]) if args.kind == "c" else ir_file(draw, names, system)
        files[f"{stem}.ll"] = f"{llc} < %s\n{llc} -global-isel < %s\n\n{text}"
    try:
        args.out.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (args.out / name).write_text(text)
    except OSError as error:
        sys.exit(f"cannot write {error.filename}: {error.strerror}")


if __name__ == "__main__":
    main()
