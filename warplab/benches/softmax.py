"""Lesson 4's softmax kernels, against a copy of the same bytes and torch.softmax."""

from collections.abc import Iterator

from helpers.tables import Table
from warplab.lessons.softmax import timings

NEEDS_GPU = True
WIDTHS = [
    *[32, 256, 1024, 2048, 4096, 8192, 16384, 32768, 131072, 524288],
    *[127, 1023, 4097, 10001, 16385, 32767, 50257, 131071],
]


def run() -> Iterator[Table]:
    shapes = [timings.large(width) for width in WIDTHS]
    results = dict(zip(shapes, timings.race_shapes(shapes, rounds=20), strict=True))
    names = ["torch.softmax", "tl_softmax", "tuned"]
    yield Table(
        ["float32 matrix", "copy, GB/s", *names],
        [
            [f"{N:,} x {M:,}", result.gbps("copy")]
            + [f"{result.speedup(name):.2f}×" for name in names]
            for (N, M), result in results.items()
        ],
        note=f"{results[shapes[0]].card}. Speed as a share of the copy's, on 512 MiB of input; "
        "median of 20 interleaved rounds. tl_softmax has its default tile, 16 x 256.",
    )
    small = timings.race_shapes(timings.FIVE_SHAPES, rounds=100)
    yield timings.shapes_table(
        small, "Times are medians of 100 interleaved rounds, from a cold L2."
    )
