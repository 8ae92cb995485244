"""`softmax(x)` along the rows of a float32 matrix, with each row held by one cluster.

Every element is read once. As in torch, a row that holds NaN or +inf, or only -inf, gives NaN.
A CUDA tensor needs a Hopper card (H100, H200), and a CPU tensor runs on the emulator.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from helpers import LimitError, hardware, load

LIBRARY = load("hopper/softmax.cuh", arch="sm_90a")
HELD = 32  # floats in each thread: half of the 64 registers that 1,024 threads can have
WIDEST_IN_A_BLOCK = HELD * hardware.MAX_THREADS
WIDEST = WIDEST_IN_A_BLOCK * hardware.MAX_CLUSTER


def shape_for(width: int, cluster: int | None = None) -> tuple[int, int]:
    """The blocks in a cluster, by default the fewest that hold a row, and the threads in each."""
    if width > WIDEST:
        raise LimitError(f"The largest cluster holds {WIDEST:,} floats, and a row has {width:,}.")
    fewest = -(-width // WIDEST_IN_A_BLOCK)
    if cluster is not None and cluster not in range(fewest, hardware.MAX_CLUSTER + 1):
        raise LimitError(
            f"A block holds {WIDEST_IN_A_BLOCK:,} floats, so a row of {width:,} takes a cluster "
            f"of {fewest} to {hardware.MAX_CLUSTER} blocks, not {cluster}."
        )
    blocks = cluster or fewest
    return blocks, -(-width // (blocks * HELD * 128)) * 128


@cache
def kernel(cluster: int, threads: int, vector: int = 4) -> Any:
    return LIBRARY[f"cluster_softmax<{cluster}, {threads}, {HELD // vector}, {vector}>"]


def softmax(x: Tensor, cluster: int | None = None) -> Tensor:
    if not isinstance(x, Tensor):
        raise TypeError(f"x must be a tensor, not {type(x).__name__}.")
    if x.dim() != 2 or x.dtype != torch.float32:
        raise ValueError(f"x must be a float32 matrix, not {x.dtype} of shape {list(x.shape)}.")
    rows, width = x.shape
    blocks, threads = shape_for(max(width, 1), cluster)
    x = x.contiguous()
    y = torch.empty_like(x)
    if x.numel():
        vector = 4 if width % 4 == 0 and x.data_ptr() % 16 == 0 else 1
        kernel(blocks, threads, vector)[rows * blocks, threads](x, y, width)
    return y
