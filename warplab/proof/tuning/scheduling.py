"""Families bound by latency, the rate at which blocks start, barriers and divergence."""

from typing import Any

import torch

from warplab.proof.family import Job, bind, family
from warplab.proof.inputs import Inputs


@family("latency", size=4096, tiny=1024)
def chase(lib: Any, draw: Inputs, n: int) -> Job:
    out, links = draw.output(n, dtype=torch.int32), draw.integers(n * n, below=n * n)
    launches = bind(
        out,
        links,
        128,
        small_blocks=lib.one_each[n // 32, 32],
        large_blocks=lib.one_each[n // 1024, 1024],
        four_in_turn=lib.four_in_turn[n // 128, 32],
        four_at_once=lib.four_at_once[n // 128, 32],
    )

    def reference() -> torch.Tensor:
        at = links[:n]
        for _ in range(127):
            at = links[at]
        return at

    return Job(out, launches, reference)


@family("latency", size=2**24, tiny=2048)
def few_warps(lib: Any, draw: Inputs, n: int) -> Job:
    out, x = draw.output(n), draw.floats(n)
    launches = bind(
        out,
        x,
        n,
        full=lib.one_each[n // 256, 256],
        crowded=lib.one_each[n // 128, 128, 48 * 1024],
        crowded_eight_in_flight=lib.eight_in_flight[n // 1024, 128, 48 * 1024],
        eight_blocks=lib.grid_stride[8, 256],
        many_blocks=lib.grid_stride[128, 256],
    )
    return Job(out, launches, lambda: 2 * x)


@family("block rate", size=2**22, tiny=1024)
def fill(lib: Any, draw: Inputs, n: int) -> Job:
    out = draw.output(n, dtype=torch.int32)
    versions = {f"blocks_of_{t}": lib.one_each[n // t, t] for t in (1, 32, 128, 1024)}
    launches = bind(out, n, **versions, four_each=lib.four_each[n // 1024, 256])
    return Job(out, launches, lambda: torch.arange(n, device=out.device))


@family("barriers", size=2**24, tiny=2048)
def block_sum(lib: Any, draw: Inputs, n: int) -> Job:
    out, x = draw.output(n // 1024), draw.floats(n // 1024, 1024)
    names = ("interleaved", "packed", "halving", "shuffles")
    versions = {name: lib[name][n // 1024, 1024] for name in names}
    launches = bind(out, x, **versions, eight_each=lib.halving[n // 1024, 128])
    return Job(out, launches, lambda: x.double().sum(1))


@family("divergence", size=2**22, tiny=1024)
def branches(lib: Any, draw: Inputs, n: int) -> Job:
    out, x = draw.output(n), draw.floats(n // 4, 4, low=0)
    names = ("in_order", "two_kinds_a_warp", "one_kind_a_warp")
    versions = {name: lib[name][n // 256, 256] for name in names}
    launches = bind(out, x, 128, **versions, all_four=lib.all_four[n // 1024, 256])

    def reference() -> torch.Tensor:
        a, b, c, d = x.double().T
        for _ in range(128):
            a, b, c, d = 0.99 * a + 0.01, b - 0.01 * b * b, c * (1.01 - 0.01 * c), 0.1 - 0.99 * d
        return torch.stack([a, b, c, d], 1)

    return Job(out, launches, reference)
