"""Families that use the tensor cores."""

from functools import partial
from typing import Any

import torch

from warplab.proof.family import Job, bind, family
from warplab.proof.inputs import Inputs


@family("tensor cores", size=4096, tiny=128)
def hgemm(lib: Any, draw: Inputs, n: int) -> Job:
    c, (a, b) = draw.output(n, n), draw.floats(2, n, n, dtype=torch.float16)
    staged = ("wmma_shared", "wmma_padded", "mma_ldmatrix")
    launches = bind(
        c,
        a,
        b,
        n,
        wmma_16=lib.wmma_16[(n // 32, n // 32), 128],
        wmma_64=lib.wmma_64[(n // 128, n // 128), 128],
        **{name: lib[name][(n // 128, n // 128), 256] for name in staged},
    )
    return Job(c, launches, lambda: a.double() @ b.double(), tolerance=1e-3)


@family("tensor cores", size=2048, tiny=128)
def triton_matmul(lib: Any, draw: Inputs, n: int) -> Job:
    c, (a, b) = draw.output(n, n), draw.floats(2, n, n, dtype=torch.float16)
    versions = {
        f"tile_{side}": partial(lib.matmul[n // side, n // side], SIDE=side, DEPTH=32)
        for side in (16, 32, 64, 128)
    }
    return Job(c, bind(c, a, b, n, **versions), lambda: a.double() @ b.double(), tolerance=1e-3)
