#!/usr/bin/env python3
"""Holds the kernels of Triton's tutorials against PyTorch in f32, at small sizes.

    scripts/triton_tutorials.py path/to/python/tutorials --arch gfx942

Each tutorial is run only as far as the definition of its operation, since the rest is a benchmark.
"""

from __future__ import annotations

import argparse
import ast
import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def operation(path: Path, name: str) -> Any:
    """What a tutorial defines under a name."""
    scope: dict[str, Any] = {"__name__": path.stem}
    for statement in ast.parse(path.read_text()).body:
        exec(compile(ast.Module([statement], []), path, "exec"), scope)
        if name in scope:
            return scope[name]
    raise SystemExit(f"{path} does not define {name}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--arch", required=True, help="the chip")
    options = parser.parse_args()
    importlib.import_module("waveproof.triton").use(options.arch)
    torch, failures = importlib.import_module("torch"), []
    torch.manual_seed(0)
    # The tutorial on attention then tunes one configuration, and not dozens.
    os.environ["PYTEST_VERSION"] = "any"

    def check(title: str, ours: Callable[..., Any], theirs: Callable[..., Any], limit: float, *inputs: Any) -> None:
        """Compares the results, and the gradients of inputs that ask for them."""
        wide = [it.detach().float().requires_grad_(it.requires_grad) for it in inputs]
        got, want = [ours(*inputs)], [theirs(*wide)]
        if inputs[0].requires_grad:
            slope = 0.1 * torch.randn_like(got[0])
            got += torch.autograd.grad(got[0], inputs, slope)
            want += torch.autograd.grad(want[0], wide, slope.float())
        error = torch.stack([(a - b).abs().max() for a, b in zip(got, want, strict=True)]).max().item()
        print(f"{title}: the largest error is {error:.1e}, and {limit:.0e} is allowed")
        failures.extend([] if error <= limit else [title])

    def half(*shape: int, gradient: bool = False) -> Any:
        return (torch.rand(shape) - 0.5).half().requires_grad_(gradient)

    softmax = operation(options.folder / "02-fused-softmax.py", "softmax")
    check("softmax", softmax, lambda x: x.softmax(1), 1e-6, torch.randn(93, 781))
    matmul = operation(options.folder / "03-matrix-multiplication.py", "matmul")
    check("matmul", matmul, torch.matmul, 1e-2, half(136, 96), half(96, 72))
    norm = operation(options.folder / "05-layer-norm.py", "layer_norm")
    check(
        "layer norm",
        lambda x, weight, bias: norm(x, (384,), weight, bias, 1e-5),
        lambda x, weight, bias: torch.nn.functional.layer_norm(x, (384,), weight, bias, 1e-5),
        1e-2,
        *(half(*shape, gradient=True) for shape in [(300, 384), (384,), (384,)]),
    )
    attention = operation(options.folder / "06-fused-attention.py", "attention")
    check(
        "causal attention",
        lambda q, k, v: attention(q, k, v, True, 0.5, False),
        lambda q, k, v: torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True, scale=0.5),
        1e-3,
        *(half(1, 2, 256, 64, gradient=True) for _ in range(3)),
    )
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
