"""Lets code that asks PyTorch for a GPU's tensors have the CPU's, which are the emulator's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch


def _is_cuda(device: object) -> bool:
    return isinstance(device, str | torch.device) and str(device).partition(":")[0] == "cuda"


class _CudaAsCpu(torch.overrides.TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], _: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if function == torch.Tensor.is_cuda.__get__:
            return True
        # A move to a GPU makes a copy, and tests keep the original to compare with.
        if function is torch.Tensor.cuda:
            return args[0].clone()
        is_move = function is torch.Tensor.to
        if (is_move or function is torch._C._nn._parse_to) and any(map(_is_cuda, args[:2])):
            args = ["cpu" if _is_cuda(argument) else argument for argument in args]
        elif _is_cuda(kwargs.get("device")):
            kwargs["device"] = "cpu"
        else:
            is_move = False
        result = function(*args, **kwargs)
        return result.clone() if is_move and result is args[0] else result


def install(chip: Callable[[], str]) -> None:
    """The tensors are changed for this thread only. `chip` gives the current one, such as gfx942 for 9.4."""
    _CudaAsCpu().__enter__()
    torch.cuda.synchronize = lambda device=None: None
    torch.cuda.get_device_capability = lambda device=None: (int(chip()[3:-2]), int(chip()[-2], 16))
