"""Launchers for lesson 2. Each rung takes (out, matrix), writes the transpose, and returns out.

Both are contiguous float32, of any shape up to 2,000,000,000 elements, and do not overlap.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from helpers import LimitError, load

MOST_ELEMENTS = 2_000_000_000  # the kernels index with int
_NAMES = ("naive", "tiled", "swizzled", "wide", "skewed")
_FILES = {name: load(f"transpose/{name}.cu") for name in _NAMES}


@cache
def kernel(name: str, pad: int = 1) -> Any:
    """A rung's compiled kernel. "padded" is tiled.cu, with `pad` more floats in each row."""
    if name != "padded":
        return _FILES[name][name]
    if not isinstance(pad, int) or not 0 <= pad <= 64:
        raise LimitError(f"pad is a whole number from 0 to 64, not {pad!r}.")
    return load("transpose/tiled.cu", {"PAD": pad}).tiled


def _check(out: Tensor, matrix: Tensor) -> None:
    for name, tensor in (("out", out), ("matrix", matrix)):
        if not isinstance(tensor, Tensor) or tensor.dtype != torch.float32 or tensor.ndim != 2:
            raise TypeError(f"{name} must be a float32 tensor with two dimensions.")
        if not tensor.is_contiguous():
            raise ValueError(f"{name} must be contiguous, and has strides {tensor.stride()}.")
    rows, cols = matrix.shape
    if out.shape != (cols, rows):
        raise ValueError(f"out must be {cols} x {rows}, not {out.shape[0]} x {out.shape[1]}.")
    if rows * cols > MOST_ELEMENTS:
        raise LimitError(f"{rows} x {cols} is more than the limit of {MOST_ELEMENTS:,} elements.")
    if out.device == matrix.device and abs(out.data_ptr() - matrix.data_ptr()) < out.nbytes:
        raise ValueError("out and matrix overlap, and these kernels cannot work in place.")


def _launch(
    launch: Any, out: Tensor, matrix: Tensor, side: int = 32, block: tuple[int, int] = (32, 8)
) -> Tensor:
    _check(out, matrix)
    rows, cols = matrix.shape
    if tiles := -(-rows // side) * -(-cols // side):
        launch[tiles, block](out, matrix, rows, cols)
    return out


def naive(out: Tensor, matrix: Tensor) -> Tensor:
    return _launch(kernel("naive"), out, matrix)


def tiled(out: Tensor, matrix: Tensor) -> Tensor:
    return _launch(kernel("tiled"), out, matrix)


def padded(out: Tensor, matrix: Tensor, pad: int = 1) -> Tensor:
    return _launch(kernel("padded", pad), out, matrix)


def swizzled(out: Tensor, matrix: Tensor) -> Tensor:
    return _launch(kernel("swizzled"), out, matrix)


def skewed(out: Tensor, matrix: Tensor) -> Tensor:
    """Writes whole sectors, wherever the rows of `out` start."""
    _check(out, matrix)
    rows, cols = matrix.shape
    if rows * cols:
        kernel("skewed")[-(-(rows + 15) // 64) * -(-cols // 64), (32, 8)](out, matrix, rows, cols)
    return out


def wide(out: Tensor, matrix: Tensor) -> Tensor:
    """16 bytes at a time. If some row does not start at a multiple of 16, `skewed` stands in."""
    _check(out, matrix)
    if any(tensor.data_ptr() % 16 or tensor.shape[1] % 4 for tensor in (out, matrix)):
        return skewed(out, matrix)
    return _launch(kernel("wide"), out, matrix, 64, (16, 16))


LADDER: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "naive": naive,
    "tiled": tiled,
    "padded": padded,
    "swizzled": swizzled,
    "wide": wide,
}
