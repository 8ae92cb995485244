"""torch's own work on "cuda" tensors, where a CPU would be too slow or run out of memory."""

import math
import os
import re
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from helpers.errors import LimitError
from ptxemu.limits import SECONDS

_PLAIN = {"mm", "bmm", "matmul", "__matmul__", "linear"}
_MATRIX = _PLAIN | {"addmm", "baddbmm"}
_ATTENTION = "scaled_dot_product_attention"
NAMES = _MATRIX | {_ATTENTION, "einsum", "conv1d", "conv2d", "conv3d"}
_HALVES = (torch.float16, torch.bfloat16)
_SIZED = {"empty", "zeros", "ones", "full", "rand", "randn", "randint"}
EXACT_TERMS = 1024**3  # of the largest product that is summed in the tensor cores' order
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
        _check_bytes(shape, kwargs.get("dtype") or torch.get_default_dtype())


def _check_bytes(shape: Sequence[int], dtype: Any) -> None:
    if (size := math.prod(shape) * getattr(dtype, "itemsize", 8)) > MEMORY / 2:  # dtype=int
        raise TooMuchMemory(
            f"A tensor of shape {list(shape)} takes {size / 2**30:,.1f} GiB. With no GPU it would "
            f"be in this machine's {MEMORY / 2**30:.0f} GiB, of which one tensor may have half. "
            "Use a smaller size."
        )


def compute(name: str, func: Any, args: Any, kwargs: dict[str, Any], inputs: list[Tensor]) -> Any:
    """A GPU sums halves in float32. So does this, and many CPUs are a hundred times faster so."""
    if name == _ATTENTION:  # the script may have allowed only a kernel that a GPU alone has
        func = sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.MATH])(func)
    wanted = kwargs.pop("out_dtype", None)  # which only CUDA's products take
    if torch._C._len_torch_dispatch_stack() and wanted is None:  # an estimate, which skips it
        return func(*args, **kwargs)
    _check_cost(name, args, inputs)
    kinds = {tensor.dtype for tensor in inputs if tensor.is_floating_point()}
    if len(kinds) != 1 or (half := kinds.pop()) not in _HALVES or torch.is_autocast_enabled("cpu"):
        return func(*args, **kwargs)

    def widened(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(widened, value))
        return value.float() if isinstance(value, Tensor) and value.dtype is half else value

    out = kwargs.pop("out", None)
    result = func(*widened(args), **{key: widened(value) for key, value in kwargs.items()})
    if name in _PLAIN and len(inputs) == 2 + (out is not None) and len(args) > 1:
        _as_tensor_cores(result.data, args[0], args[1].t() if name == "linear" else args[1])
    return result.to(wanted or half) if out is None else out.resize_(result.shape).copy_(result)


def _as_tensor_cores(result: Tensor, left: Tensor, right: Tensor) -> None:
    """Sum again as `mma` does: 16 terms at a time, each sum cut to float32. A GPU's library and a
    kernel often agree to the bit for that reason, and tutorials' tolerances count on it."""
    if min(left.dim(), right.dim()) < 2 or result.numel() * left.shape[-1] > EXACT_TERMS:
        return
    left, right = left.detach().double(), right.detach().double()
    total = torch.zeros_like(result, dtype=torch.float64)
    for k in range(0, left.shape[-1], 16):
        total += left[..., k : k + 16] @ right[..., k : k + 16, :]
        total.view(torch.int64).bitwise_and_(-1 << 29)
    result.copy_(total)


def _check_cost(name: str, args: Any, inputs: list[Tensor]) -> None:
    operands = inputs[1:3] if name.startswith(("add", "badd")) else inputs[:2]
    if len(operands) < 2 or not (sizes := _sizes(name, args, *operands)):
        return
    shape, summed = sizes
    if name != _ATTENTION:  # which never holds all of its scores
        _check_bytes(shape, torch.float32)
    flops = (4 if name == _ATTENTION else 2) * math.prod(shape) * summed
    if (seconds := flops / CPU_FLOPS) > SECONDS.value:
        left, right = (list(operand.shape) for operand in operands)
        raise LimitError(
            f"With no GPU, torch's {name.strip('_')} of {left} and {right} runs on the CPU, and "
            f"would take about {seconds / 60:,.0f} minutes. Use a smaller size, or set "
            f"{SECONDS.variable}={math.ceil(seconds)}."
        )


def _sizes(name: str, args: Any, left: Tensor, right: Tensor) -> tuple[list[int], int] | None:
    """The shape of a product, and the number of terms in each of its sums."""
    if name in (*_MATRIX, _ATTENTION) and min(left.dim(), right.dim()) > 1:
        columns = right.shape[-2 if name in ("linear", _ATTENTION) else -1]
        return [*left.shape[:-1], columns], left.shape[-1]
    formula = name == "einsum" and re.fullmatch(
        r"(\w+),(\w+)->(\w*)", str(args[0]).replace(" ", "")
    )
    if not formula:
        return None
    sizes = dict(zip(formula[1] + formula[2], (*left.shape, *right.shape), strict=False))
    summed = math.prod(size for index, size in sizes.items() if index not in formula[3])
    return [sizes.get(index, 1) for index in formula[3]], summed
