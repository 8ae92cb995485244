"""Families bound by DRAM, coalescing, the caches and the banks."""

from functools import partial
from typing import Any

import torch

from warplab.proof.family import Job, bind, family
from warplab.proof.inputs import Inputs


@family("dram", size=2**24, tiny=2048)
def grayscale(lib: Any, draw: Inputs, n: int) -> Job:
    out, rgb = draw.output(n, dtype=torch.uint8), draw.integers(n, 3, below=256, dtype=torch.uint8)
    launches = bind(
        out,
        rgb,
        n,
        one_each=lib.one_each[n // 256, 256],
        grid_stride=lib.grid_stride[min(n // 512, 2048), 256],
        four_each=lib.four_each[n // 1024, 256],
        staged=lib.staged[n // 256, 256],
    )
    return Job(
        out, launches, lambda: (rgb * torch.tensor([77, 150, 29]).to(rgb.device)).sum(1) >> 8
    )


@family("dram", size=8192, tiny=2)
def triton_softmax(lib: Any, draw: Inputs, n: int) -> Job:
    out, x = draw.output(n, 4096), draw.floats(n, 4096)
    launches = bind(
        out,
        x,
        4096,
        one_warp=partial(lib.whole_row[(n,)], num_warps=1),
        eight_warps=partial(lib.whole_row[(n,)], num_warps=8),
        passes_of_128=partial(lib.three_passes[(n,)], BLOCK=128),
        passes_of_1024=partial(lib.three_passes[(n,)], BLOCK=1024),
    )
    return Job(out, launches, lambda: x.softmax(1))


@family("coalescing", size=2**22, tiny=1024)
def particles(lib: Any, draw: Inputs, n: int) -> Job:
    out, x = draw.output(n, 8), draw.floats(n, 8)
    launches = bind(
        out,
        x,
        0.5,
        field_by_field=lib.field_by_field[n // 256, 256],
        two_float4=lib.two_float4[n // 256, 256],
        thread_per_field=lib.thread_per_field[n // 32, 256],
        four_particles=lib.four_particles[n // 1024, 256],
    )
    return Job(out, launches, lambda: torch.cat([x[:, :3] + 0.5 * x[:, 4:7], x[:, 3:]], 1))


@family("coalescing", size=6144, tiny=64)
def transpose(lib: Any, draw: Inputs, n: int) -> Job:
    out, x = draw.output(n, n), draw.floats(n, n)
    launches = bind(
        out,
        x,
        n,
        strided_writes=lib.strided_writes[(n // 32, n // 8), (32, 8)],
        strided_writes_8x32=lib.strided_writes[(n // 8, n // 32), (8, 32)],
        strided_reads=lib.strided_reads[(n // 32, n // 8), (32, 8)],
        tiled=lib.tiled[(n // 32, n // 32), (32, 8)],
        padded=lib.padded[(n // 32, n // 32), (32, 8)],
    )
    return Job(out, launches, lambda: x.T)


@family("cache", size=2**20, tiny=256)
def lookup(lib: Any, draw: Inputs, n: int) -> Job:
    out, table = draw.output(n, 16), draw.floats(n // 16, 16)
    picks = draw.integers(n, 8, below=n // 16)
    launches = bind(
        out,
        table,
        picks,
        thread_per_row=lib.thread_per_row[n // 256, 256],
        thread_per_float=lib.thread_per_float[n // 16, 256],
        thread_per_float4=lib.thread_per_float4[n // 64, 256],
    )
    return Job(out, launches, lambda: table[picks].sum(1))


@family("cache", size=384, tiny=32)
def stencil(lib: Any, draw: Inputs, n: int) -> Job:
    out, u = draw.output(n, n, n), draw.floats(n + 2, n + 2, n + 2)
    launches = bind(
        out,
        u,
        n,
        direct=lib.direct[(n // 32, n // 8, n), (32, 8, 1)],
        cubes=lib.direct[(n // 8, n // 8, n // 8), (8, 8, 8)],
        z_first=lib.z_first[(n // 8, n // 8, n // 8), (8, 8, 8)],
        marching=lib.marching[(n // 32, n // 8), (32, 8)],
    )

    def reference() -> torch.Tensor:
        around = sum(u.roll(shift, axis) for shift in (-1, 1) for axis in range(3))
        return (around - 6 * u)[1:-1, 1:-1, 1:-1]

    return Job(out, launches, reference)


@family("banks", size=1024, tiny=64)
def similarity(lib: Any, draw: Inputs, n: int) -> Job:
    c, a, b = draw.output(n, n), draw.floats(n, n), draw.floats(n, n)
    sides = {"plain": 32, "small_tile": 16, "turned": 32, "padded": 32}
    versions = {name: lib[name][(n // t, n // t), (t, t)] for name, t in sides.items()}
    return Job(c, bind(c, a, b, n, **versions), lambda: a.double() @ b.double().T)
