"""Families bound by atomics."""

from typing import Any

import torch

from warplab.proof.family import Job, bind, family
from warplab.proof.inputs import Inputs


@family("atomics", size=2**21, tiny=1024)
def dot(lib: Any, draw: Inputs, n: int) -> Job:
    # Small whole numbers, whose sum is exact in any order.
    x, y = (draw.integers(n, below=3).float() for _ in range(2))
    total = draw.output(1)
    versions = {
        name: lib[name][n // 256, 256] for name in ("each_thread", "each_warp", "each_block")
    }
    launches = bind(total, x, y, n, **versions, grid_stride=lib.each_block[min(n // 512, 512), 256])
    return Job(total, launches, lambda: x.double() @ y.double(), tolerance=0, adds=True)


@family("atomics", size=2**19, tiny=256)
def scatter(lib: Any, draw: Inputs, n: int) -> Job:
    out, x, index = draw.output(n // 32, 32), draw.floats(n, 32), draw.integers(n, below=n // 32)
    launches = bind(
        out,
        x,
        index,
        n,
        thread_per_row=lib.thread_per_row[n // 256, 256],
        thread_per_float=lib.thread_per_float[n // 8, 256],
        four_in_a_row=lib.four_in_a_row[n // 32, 256],
    )
    return Job(out, launches, lambda: torch.zeros_like(out).index_add(0, index, x), adds=True)
