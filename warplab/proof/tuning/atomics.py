"""Families bound by atomics."""

from typing import Any

import torch

from warplab.proof.family import Job, bind, family
from warplab.proof.inputs import Inputs


@family("atomics", size=2**24, tiny=1024)
def count(lib: Any, draw: Inputs, n: int) -> Job:
    total, x = draw.output(1, dtype=torch.int32), draw.floats(n)
    versions = {
        name: lib[name][n // 256, 256] for name in ("each_thread", "as_float", "each_block")
    }
    launches = bind(total, x, n, **versions, grid_stride=lib.grid_stride[min(n // 512, 1024), 256])
    return Job(total, launches, lambda: (x > 0).sum(), adds=True)


@family("atomics", size=2**24, tiny=2048)
def histogram(lib: Any, draw: Inputs, n: int) -> Job:
    bins, x = draw.output(256, dtype=torch.int32), draw.integers(n, below=256, dtype=torch.uint8)
    few = min(n // 1024, 1024)
    launches = bind(
        bins,
        x,
        n,
        in_global=lib.in_global[n // 256, 256],
        one_each=lib.in_shared[n // 256, 256],
        grid_stride=lib.in_shared[few, 256],
        four_bytes=lib.four_bytes[few, 256],
    )
    return Job(bins, launches, lambda: x.bincount(minlength=256), adds=True)
