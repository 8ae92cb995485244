"""Families bound by DRAM, coalescing, the caches and the banks."""

from functools import partial
from typing import Any

from warplab.proof.family import Job, bind, family
from warplab.proof.inputs import Inputs


@family("dram", size=2**26, tiny=2048)
def axpy(lib: Any, draw: Inputs, n: int) -> Job:
    out, x, y = draw.output(n), draw.floats(n), draw.floats(n)
    launches = bind(
        out,
        x,
        y,
        3.0,
        n,
        one_each=lib.one_each[n // 256, 256],
        grid_stride=lib.grid_stride[min(n // 512, 1024), 256],
        by_float4=lib.by_float4[n // 1024, 256],
        eight_in_a_row=lib.eight_in_a_row[n // 2048, 256],
    )
    return Job(out, launches, lambda: 3 * x + y)


@family("dram", size=2**25, tiny=4096)
def triton_add(lib: Any, draw: Inputs, n: int) -> Job:
    out, x, y = draw.output(n), draw.floats(n), draw.floats(n)
    versions = {
        f"block_{block}": partial(lib.add[(n // block,)], BLOCK=block)
        for block in (64, 256, 1024, 4096)
    }
    return Job(out, bind(out, x, y, n, **versions), lambda: x + y)


@family("coalescing", size=2048, tiny=64)
def matrix_add(lib: Any, draw: Inputs, n: int) -> Job:
    c, a, b = draw.output(n, n), draw.floats(n, n), draw.floats(n, n)
    launches = bind(
        c,
        a,
        b,
        n,
        along_rows=lib.along_rows[(n // 32, n // 8), (32, 8)],
        narrow_blocks=lib.along_rows[(n // 4, n // 64), (4, 64)],
        down_columns=lib.down_columns[(n // 32, n // 8), (32, 8)],
        down_columns_16=lib.down_columns[(n // 16, n // 16), (16, 16)],
        thread_per_row=lib.thread_per_row[n // 64, 64],
    )
    return Job(c, launches, lambda: a + b)


@family("coalescing", size=8192, tiny=128)
def row_sums(lib: Any, draw: Inputs, n: int) -> Job:
    out, a = draw.output(n), draw.floats(n, n)
    launches = bind(
        out,
        a,
        n,
        thread_per_row=lib.thread_per_row[n // 128, 128],
        thread_per_row_float4=lib.thread_per_row_float4[n // 128, 128],
        warp_per_row=lib.warp_per_row[n // 8, 256],
        lane_per_piece=lib.lane_per_piece[n // 8, 256],
    )
    return Job(out, launches, lambda: a.double().sum(1))


@family("cache", size=4096, tiny=64)
def blur(lib: Any, draw: Inputs, n: int) -> Job:
    out, image, w = draw.output(n, n), draw.floats(n + 4, n + 4), draw.floats(5, 5)
    launches = bind(
        out,
        image,
        w,
        n,
        direct=lib.direct[(n // 32, n // 8), (32, 8)],
        direct_8x8=lib.direct[(n // 8, n // 8), (8, 8)],
        tiled=lib.tiled[(n // 16, n // 16), (16, 16)],
        four_rows=lib.four_rows[(n // 32, n // 32), (32, 8)],
    )
    return Job(out, launches, lambda: (image.unfold(0, 5, 1).unfold(1, 5, 1) * w).sum((2, 3)))


@family("cache", size=2048, tiny=128)
def sgemm(lib: Any, draw: Inputs, n: int) -> Job:
    c, a, b = draw.output(n, n), draw.floats(n, n), draw.floats(n, n)
    launches = bind(
        c,
        a,
        b,
        n,
        naive=lib.naive[(n // 32, n // 8), (32, 8)],
        swapped=lib.swapped[(n // 16, n // 16), (16, 16)],
        tiled=lib.tiled[(n // 32, n // 32), (32, 32)],
        four_by_four=lib.four_by_four[(n // 64, n // 64), 256],
        eight_by_eight=lib.eight_by_eight[(n // 128, n // 128), 256],
    )
    return Job(c, launches, lambda: a.double() @ b.double())


@family("banks", size=2**24, tiny=8192)
def row_scan(lib: Any, draw: Inputs, n: int) -> Job:
    out, x = draw.output(n), draw.floats(n // 32, 32)
    versions = {
        name: lib[name][n // 4096, 128] for name in ("plain", "pad_16", "pad_1", "swizzled")
    }
    return Job(out, bind(out, x, **versions), lambda: x.cumsum(1))
