"""Families that use the tensor cores."""

from functools import partial
from typing import Any

import torch

from warplab.proof.family import Job, bind, family
from warplab.proof.inputs import Inputs


@family("tensor cores", size=3072, tiny=128)
def linear(lib: Any, draw: Inputs, n: int) -> Job:
    y, (x, w) = draw.output(n, n), draw.floats(2, n, n, dtype=torch.float16)
    sides = {
        "wmma_direct": 32,
        "mma_direct": 64,
        "mma_shared": 64,
        "mma_padded": 64,
        "mma_large": 128,
    }
    versions = {name: lib[name][(n // side, n // side), 128] for name, side in sides.items()}
    return Job(y, bind(y, x, w, n, **versions), lambda: x.double() @ w.double().T, tolerance=1e-3)


@family("tensor cores", size=8192, tiny=128)
def triton_scores(lib: Any, draw: Inputs, n: int) -> Job:
    out, (q, k) = (
        draw.output(n, n, dtype=torch.float16),
        draw.floats(2, n, 128, dtype=torch.float16),
    )
    versions = {
        f"tile_{side}": partial(lib.scores[n // side, n // side], SIDE=side)
        for side in (16, 32, 64, 128)
    }
    return Job(
        out, bind(out, q, k, n, **versions), lambda: q.double() @ k.double().T, tolerance=2e-3
    )
