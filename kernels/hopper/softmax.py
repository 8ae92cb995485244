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
# Two blocks on an SM take turns, so that one moves data while the other computes or waits. Each has
# half of the threads, and keeps the rest of its part in shared memory.
PAIRED_THREADS = hardware.MAX_THREADS // 2
WIDEST_WHEN_PAIRED = 84 * PAIRED_THREADS  # 104 KiB of it in shared memory
WELL_PLACED = (1, 2, 3, 4, 5, 6, 8, 16)  # clusters of other sizes leave more SMs idle
WIDEST = WIDEST_IN_A_BLOCK * hardware.MAX_CLUSTER


def shape_for(width: int, cluster: int | None = None) -> tuple[int, int]:
    """The blocks in a cluster, by default the fewest, and the threads in each, whose registers
    hold a row.
    """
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
    if blocks > 1 and threads > PAIRED_THREADS:
        threads = PAIRED_THREADS
        blocks = cluster or next(n for n in WELL_PLACED if width <= n * WIDEST_WHEN_PAIRED)
    shared = 16 * threads * max(-(-width // (blocks * threads * 4)) - HELD // 4, 0)
    x = x.contiguous()
    if x.untyped_storage().data_ptr() % 16:  # memory that is not torch's own
        x = x.clone()
    # y starts as far past a multiple of 16 bytes as x does, so that their vectors line up.
    y = x.new_empty(x.numel() + 3)[x.data_ptr() // 4 % 4 :][: x.numel()].view_as(x)
    if x.numel():
        kernel(blocks, threads)[rows * blocks, threads, shared](x, y, width)
    return y
