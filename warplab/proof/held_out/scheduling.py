"""Families bound by latency, the rate at which blocks start, barriers and divergence."""

from typing import Any

import torch

from warplab.proof.family import Job, bind, family
from warplab.proof.inputs import Inputs


@family("latency", size=4096, tiny=128)
def column_sums(lib: Any, draw: Inputs, n: int) -> Job:
    out, a = draw.output(n), draw.floats(n, n)
    launches = bind(
        out,
        a,
        n,
        rolled=lib.rolled[n // 128, 128],
        unrolled=lib.unrolled[n // 128, 128],
        four_threads=lib.shared_columns[n // 32, (32, 4)],
        many_threads=lib.shared_columns[n // 32, (32, 32)],
    )
    return Job(out, launches, lambda: a.double().sum(0))


@family("latency", size=2**24, tiny=2**19)
def search(lib: Any, draw: Inputs, n: int) -> Job:
    count = n // 256
    out, queries = draw.output(count, dtype=torch.int32), draw.integers(count, below=3 * n)
    keys = torch.arange(0, 3 * n, 3, dtype=torch.int32, device=out.device)
    launches = bind(
        out,
        keys,
        queries,
        n,
        one_each=lib.one_each[count // 256, 256],
        eight_in_turn=lib.eight_in_turn[count // 2048, 256],
        top_in_shared=lib.top_in_shared[count // 256, 256],
    )
    return Job(out, launches, lambda: torch.searchsorted(keys, queries))


@family("block rate", size=2**18, tiny=32)
def normalize(lib: Any, draw: Inputs, n: int) -> Job:
    out, x = draw.output(n, 32), draw.floats(n, 32)
    versions = {f"rows_{r}": lib.warp_per_row[n // r, 32 * r] for r in (1, 2, 8, 32)}
    launches = bind(out, x, **versions, lone_thread=lib.lone_thread[n, 1])
    return Job(out, launches, lambda: x / x.norm(dim=1, keepdim=True))


@family("barriers", size=2**24, tiny=1024)
def scan(lib: Any, draw: Inputs, n: int) -> Job:
    out, x = draw.output(n), draw.floats(n // 512, 512)
    threads = {"doubling": 512, "two_buffers": 512, "up_and_down": 256, "shuffles": 512}
    versions = {name: lib[name][n // 512, t] for name, t in threads.items()}
    return Job(out, bind(out, x, **versions), lambda: x.double().cumsum(1))


@family("divergence", size=2**22, tiny=256)
def collatz(lib: Any, draw: Inputs, n: int) -> Job:
    # From below 65,536, no number on the way needs more than 30 bits.
    out, x = draw.output(n, dtype=torch.int32), draw.integers(n, below=65535) + 1
    versions = {name: lib[name][n // 256, 256] for name in ("plain", "nested", "skip_zeros")}

    def reference() -> torch.Tensor:
        v, steps = x, torch.zeros_like(x)
        while (going := v != 1).any():
            v = torch.where(v % 2 == 1, 3 * v + 1, v // 2).where(going, 1)
            steps += going
        return steps

    return Job(out, bind(out, x, **versions), reference)
