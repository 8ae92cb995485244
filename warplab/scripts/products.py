"""torch's own work on "cuda" tensors, where a CPU would be too slow or run out of memory."""

import math
import os
from typing import Any

import torch
from torch import Tensor

from helpers.errors import LimitError
from ptxemu.limits import SECONDS

_MATRIX = {"mm", "bmm", "matmul", "__matmul__", "linear", "addmm", "baddbmm"}
_ATTENTION = "scaled_dot_product_attention"
NAMES = _MATRIX | {_ATTENTION, "einsum", "conv1d", "conv2d", "conv3d"}
_HALVES = (torch.float16, torch.bfloat16)
_SIZED = {"empty", "zeros", "ones", "full", "rand", "randn", "randint"}
CPU_FLOPS = 50e9  # roughly what one core does in float32
MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


class TooMuchMemory(LimitError, torch.OutOfMemoryError):
    """A script that catches a GPU's error catches this one."""


def check_room(name: str, args: Any, kwargs: dict[str, Any]) -> None:
    """Linux would grant the memory, and kill the process when it is filled."""
    if name not in _SIZED:
        return
    shape = kwargs.get("size") or next((a for a in args if isinstance(a, tuple | list)), args)
    if all(type(size) is int for size in shape):
        size = math.prod(shape) * (kwargs.get("dtype") or torch.get_default_dtype()).itemsize
        if size > MEMORY / 2:
            raise TooMuchMemory(
                f"A tensor of shape {list(shape)} takes {size / 2**30:,.1f} GiB. With no GPU it "
                f"would be in this machine's {MEMORY / 2**30:.0f} GiB, of which one tensor may "
                "have half. Use a smaller size."
            )


def compute(name: str, func: Any, args: Any, kwargs: dict[str, Any], inputs: list[Tensor]) -> Any:
    """A GPU sums halves in float32. So does this, and many CPUs are a hundred times faster so."""
    wanted = kwargs.pop("out_dtype", None)  # which only CUDA's products take
    if torch._C._len_torch_dispatch_stack() and wanted is None:  # an estimate, which skips it
        return func(*args, **kwargs)
    _check_time(name, inputs)
    kinds = {tensor.dtype for tensor in inputs if tensor.is_floating_point()}
    if len(kinds) != 1 or (half := kinds.pop()) not in _HALVES or torch.is_autocast_enabled("cpu"):
        return func(*args, **kwargs)

    def widened(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(widened, value))
        return value.float() if isinstance(value, Tensor) and value.dtype is half else value

    out = kwargs.pop("out", None)
    result = func(*widened(args), **{key: widened(value) for key, value in kwargs.items()})
    return result.to(wanted or half) if out is None else out.resize_(result.shape).copy_(result)


def _check_time(name: str, inputs: list[Tensor]) -> None:
    operands = inputs[1:3] if name.startswith(("add", "badd")) else inputs[:2]
    if name not in (*_MATRIX, _ATTENTION) or len(operands) < 2 or operands[1].dim() < 2:
        return
    left, right = operands
    flops = 2 * left.numel() * right.shape[-2 if name in ("linear", _ATTENTION) else -1]
    if (seconds := flops * (2 if name == _ATTENTION else 1) / CPU_FLOPS) > SECONDS.value:
        raise LimitError(
            f"With no GPU, torch's {name.strip('_')} of {list(left.shape)} and {list(right.shape)} "
            f"runs on the CPU, and would take about {seconds / 60:,.0f} minutes. Use a smaller "
            f"size, or set {SECONDS.variable}={math.ceil(seconds)}."
        )
