"""Lesson 8's finished kernels: `total(x)` and `scan(x)`, for float32 of any length.

Both add in an order that the length alone decides, so the same input always gives the same bits.
Neither keeps anything between calls: they can run on several streams, and in a CUDA graph.
A tensor that is not contiguous is copied first. No gradient is recorded.
"""

import torch
from torch import Tensor

from helpers import load

# The threads of a block, and the groups of four floats that each takes. SPACING gives each
# note of the scan a cache line of its own, since the readers of one line share a queue.
TOTAL = {"THREADS": 512, "VECTORS": 8}
SCAN = {"THREADS": 256, "VECTORS": 12, "SPACING": 16}

total_kernel = load("reduce/total.cu", TOTAL).tile_sums
scan_kernel = load("reduce/scan.cu", SCAN).scan_in_one_pass


def total(x: Tensor) -> Tensor:
    """As `x.sum()`: the sum of each tile, then of tiles of those sums, until one is left."""
    x = _floats(x).view(-1)
    if not len(x):
        return x.new_zeros(())
    while True:
        sums = x.new_empty(_tiles(len(x), TOTAL))
        total_kernel[len(sums), TOTAL["THREADS"]](sums, x, len(x))
        if len(sums) == 1:
            return sums[0]
        x = sums


def scan(x: Tensor) -> Tensor:
    """The running totals of a vector, as `x.cumsum(0)`. Each includes its own element.

    The tiles' sums are added one after another. On 2^28 equal values that has cost 2 parts in 10^4.
    """
    x = _floats(x)
    if x.ndim != 1:
        raise ValueError(f"scan takes a tensor with one dimension, and x has {x.ndim}.")
    out = x.new_empty(len(x))
    if tiles := _tiles(len(x), SCAN):
        state = x.new_zeros((1 + tiles) * SCAN["SPACING"], dtype=torch.int64)
        scan_kernel[tiles, SCAN["THREADS"]](out, x, state, len(x))
    return out


def _floats(x: Tensor) -> Tensor:
    if not isinstance(x, Tensor) or x.dtype != torch.float32:
        found = x.dtype if isinstance(x, Tensor) else type(x).__name__
        raise TypeError(f"x must be a float32 tensor, not {found}.")
    return x.detach().contiguous()


def _tiles(n: int, block: dict[str, int]) -> int:
    return -(-n // (block["THREADS"] * block["VECTORS"] * 4))
