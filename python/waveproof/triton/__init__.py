"""Makes Triton compile for an AMD chip and run on waveproof, with PyTorch's CPU tensors. Use one of:

    python -m pytest -p waveproof.triton [--waveproof-arch gfx1100] ...
    import waveproof.triton

The chip is that of `use`, or else of WAVEPROOF_ARCH, or else gfx942.
"""

from __future__ import annotations

import os
from typing import Any

try:
    import torch  # noqa: F401
    import triton
except ModuleNotFoundError as error:
    raise ImportError(f"waveproof.triton needs Triton and PyTorch ({error}); install waveproof[triton]") from error

from . import _cuda
from ._driver import Driver

__all__ = ["driver", "use"]

# Costs are counts of instructions here, so the autotuner's choices must not reach a real GPU through the cache.
if os.path.basename(triton.knobs.cache.dir) != "waveproof":
    triton.knobs.cache.dir = os.path.join(triton.knobs.cache.dir, "waveproof")
driver = Driver()
triton.runtime.driver.set_active(driver)
if os.environ.get("WAVEPROOF_CUDA_AS_CPU") != "0":
    _cuda.install(lambda: driver.get_current_target().arch)


def use(chip: str) -> None:
    """Compiles for this chip from now on, or for the usual chip of this architecture."""
    driver.use(chip)


def pytest_addoption(parser: Any) -> None:
    """Called by pytest under `-p waveproof.triton`, as the next three are."""
    parser.addoption("--waveproof-arch", metavar="CHIP", help="the AMD chip that Triton compiles for (default: gfx942)")


def pytest_load_initial_conftests(early_config: Any) -> None:
    """This comes before any `conftest.py`, which may ask for the target."""
    _choose(early_config.known_args_namespace.waveproof_arch)


def pytest_configure(config: Any) -> None:
    """The workers of pytest-xdist learn their options only here."""
    _choose(config.option.waveproof_arch)


def pytest_report_header() -> str:
    return f"waveproof: Triton {triton.__version__} compiles for {driver.get_current_target().arch}"


def _choose(chip: str | None) -> None:
    import pytest

    try:
        use(chip or driver.get_current_target().arch)
    except ValueError as error:
        raise pytest.UsageError(f"waveproof: {error}") from error
