"""Times `waveproof run` on kernels that Triton compiles, beside NumPy doing the same in f32 on one thread.

    OPENBLAS_NUM_THREADS=1 python benches/triton_kernels.py target/release/waveproof

It needs NumPy and Triton, and no GPU. Each run also checks the kernel's results against NumPy's.
"""

import argparse
import json
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import triton
import triton.language as tl
from numpy.typing import NDArray
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

CHIPS = {"gfx1100": 32, "gfx1201": 32, "gfx942": 64, "gfx950": 64}
RUNS = 3
Array = NDArray[Any]


@triton.jit
def matmul(a: tl.tensor, b: tl.tensor, c: tl.tensor, SIZE: tl.constexpr, TILE: tl.constexpr) -> None:
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    depths = tl.arange(0, 32)
    total = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, SIZE, 32):
        left = tl.load(a + rows[:, None] * SIZE + (k + depths)[None, :])
        right = tl.load(b + (k + depths)[:, None] * SIZE + columns[None, :])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * SIZE + columns[None, :], total)


@triton.jit
def attention(q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, KEYS: tl.constexpr, D: tl.constexpr) -> None:
    rows = (tl.program_id(0) * 64 + tl.arange(0, 64))[:, None] * D + tl.arange(0, D)[None, :]
    queries = tl.load(q + rows)
    most = tl.full((64,), float("-inf"), tl.float32)
    mass = tl.zeros((64,), tl.float32)
    total = tl.zeros((64, D), tl.float32)
    for first in range(0, KEYS, 64):
        keys = (first + tl.arange(0, 64))[:, None] * D + tl.arange(0, D)[None, :]
        scores = tl.dot(queries, tl.trans(tl.load(k + keys))) * 0.125
        new_most = tl.maximum(most, tl.max(scores, 1))
        weights, kept = tl.exp(scores - new_most[:, None]), tl.exp(most - new_most)
        mass = mass * kept + tl.sum(weights, 1)
        total = tl.dot(weights.to(tl.float16), tl.load(v + keys), total * kept[:, None])
        most = new_most
    tl.store(out + rows, total / mass[:, None])


@triton.jit
def softmax(x: tl.tensor, out: tl.tensor, WIDTH: tl.constexpr) -> None:
    places = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    row = tl.load(x + places)
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + places, weights / tl.sum(weights, 0))


@triton.jit
def reduction(x: tl.tensor, out: tl.tensor, WIDTH: tl.constexpr) -> None:
    tl.atomic_add(out, tl.sum(tl.load(x + tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)), 0))


def normalised(scores: Array) -> Array:
    weights = np.exp(scores - scores.max(1, keepdims=True))
    return np.asarray(weights / weights.sum(1, keepdims=True))


@dataclass
class Case:
    """A kernel that takes its inputs and then its f32 output."""

    kernel: Any
    constants: dict[str, int]
    grid: list[int]
    inputs: list[Array]
    on_host: Callable[..., Array]
    tolerance: float

    def write(self, chip: str, folder: Path) -> None:
        """Compiles the kernel, and writes a launch file that expects NumPy's result."""
        types = [f"*fp{8 * array.itemsize}" for array in self.inputs] + ["*fp32"]
        signature = dict(zip(self.kernel.arg_names, types + ["constexpr"] * len(self.constants), strict=True))
        # What Triton's own launcher says of a tensor that is aligned and smaller than 2 GiB.
        hints = {(n,): [["tt.divisibility", 16], ["tt.pointer_range", 32]] for n in range(len(types))}
        source = ASTSource(self.kernel, signature, self.constants, hints)
        compiled = triton.compile(source, target=GPUTarget("hip", chip, CHIPS[chip]))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "kernel.elf").write_bytes(compiled.asm["hsaco"])
        arguments: list[dict[str, object]] = []
        for n, array in enumerate(self.inputs):
            array.tofile(folder / f"{n}.bin")
            arguments.append({"kind": "buffer", "type": f"f{8 * array.itemsize}", "input": f"{n}.bin"})
        expected = self.on_host(*(array.astype(np.float64) for array in self.inputs)).astype(np.float32)
        expected.tofile(folder / "expected.bin")
        result = {"bytes": expected.nbytes, "expected": "expected.bin", "rtol": 1e-4, "atol": self.tolerance}
        arguments += [{"kind": "buffer", "type": "f32", **result}, *[{"kind": "scalar", "type": "u64", "value": 0}] * 2]
        launch = {
            "kernel": compiled.metadata.name,
            "grid": self.grid,
            "workgroup": [compiled.metadata.num_warps * CHIPS[chip]],
            "dynamic_lds": compiled.metadata.shared,
            "args": arguments,
        }
        (folder / "launch.json").write_text(json.dumps(launch))

    def host_seconds(self) -> float:
        inputs, best = [array.astype(np.float32) for array in self.inputs], float("inf")
        for _ in range(3 * RUNS):
            start = time.process_time()
            self.on_host(*inputs)
            best = min(best, time.process_time() - start)
        return best


def cases() -> dict[str, Case]:
    def normal(rows: int, columns: int, kind: type[np.floating[Any]]) -> Array:
        return np.asarray(random.standard_normal((rows, columns)).astype(kind))

    random = np.random.default_rng(0)
    factors, heads = ([normal(1024, width, np.float16) for _ in range(n)] for width, n in [(1024, 2), (64, 3)])
    table = [normal(4096, 1024, np.float32)]
    return {
        "matmul": Case(matmul, {"SIZE": 1024, "TILE": 128}, [8, 8], factors, np.matmul, 1e-3),
        "attention": Case(
            attention, {"KEYS": 1024, "D": 64}, [16], heads, lambda q, k, v: normalised(q @ k.T * 0.125) @ v, 1e-3
        ),
        "softmax": Case(softmax, {"WIDTH": 1024}, [4096], table, normalised, 1e-7),
        "reduction": Case(reduction, {"WIDTH": 1024}, [4096], table, lambda x: x.sum(keepdims=True), 0.5),
    }


def emulated_seconds(waveproof: Path, folder: Path) -> float:
    """The least CPU time of the whole command on one thread."""

    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    command, best = [str(waveproof), "run", "kernel.elf", "--launch", "launch.json", "--threads", "1"], float("inf")
    for _ in range(RUNS):
        start = spent()
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        best = min(best, spent() - start)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("waveproof", type=Path, help="the command, from a release build")
    waveproof = parser.parse_args().waveproof.resolve()
    print(f"| Kernel | NumPy | {' | '.join(CHIPS)} |")
    for name, case in cases().items():
        host, cells = case.host_seconds(), []
        for chip in CHIPS:
            with tempfile.TemporaryDirectory() as folder:
                case.write(chip, Path(folder))
                seconds = emulated_seconds(waveproof, Path(folder))
            cells.append(f"{seconds * 1e3:.0f} ms, {seconds / host:.0f} times")
        print(f"| {name} | {host * 1e3:.1f} ms | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
