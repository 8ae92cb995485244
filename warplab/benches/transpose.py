"""Lesson 2's transpose ladder, against a plain copy of the same bytes and torch's transpose."""

from collections.abc import Iterator
from functools import partial

import torch

from helpers import benchmark, device, load
from helpers.tables import Table
from helpers.timing.results import Benchmark

NEEDS_GPU = True
SHAPES = [(8192, 8192), (2048, 2048), (16384, 16384), (8200, 8200), (1_000_000, 64)]
SHAPES += [(8191, 8193), (5001, 12345), (1_000_001, 63), (63, 1_000_001)]


def race(rows: int, cols: int) -> Benchmark:
    """Check every rung on a random matrix, then time it."""
    matrix = torch.randn(rows, cols, device=device)
    out = torch.empty(cols, rows, device=device)
    rungs = load("transpose/transpose.py").LADDER
    for name, rung in rungs.items():
        if not torch.equal(rung(out.fill_(torch.nan), matrix), matrix.T):
            raise AssertionError(f"{name} is wrong at {rows} x {cols}.")
    contenders = {
        "copy": partial(out.view(rows, cols).copy_, matrix),
        "torch": partial(out.copy_, matrix.T),
        **{name: partial(rung, out, matrix) for name, rung in rungs.items()},
    }
    return benchmark(contenders, nbytes=2 * matrix.nbytes)


def run() -> Iterator[Table]:
    results = {shape: race(*shape) for shape in SHAPES}
    yield results[SHAPES[0]].table()
    names = list(results[SHAPES[0]].samples)[1:]
    yield Table(
        ["float32 matrix", "copy, GB/s", *names],
        [
            [f"{rows:,} x {cols:,}", result.gbps("copy")]
            + [f"{result.speedup(name):.2f}×" for name in names]
            for (rows, cols), result in results.items()
        ],
        note="Speed as a share of the copy's, counting each byte once read and once written. "
        "The first table is the first row in full. Where a side is not a multiple of 4, "
        "wide runs skewed.cu.",
    )
