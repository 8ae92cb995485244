"""Lesson 8's `total` and `scan`, against torch's and a plain copy."""

from collections.abc import Iterator
from functools import partial

import torch

from helpers import benchmark, device, load
from helpers.tables import Table
from helpers.timing.results import Benchmark
from helpers.timing.runner import Contender

NEEDS_GPU = True
# For each case: its elements, and how many floats past an aligned address they start.
CASES = {
    "2^28": (2**28, 0),
    "2^28 - 1, misaligned": (2**28 - 1, 1),
    "2^26": (2**26, 0),
    "2^24": (2**24, 0),
    "2^20": (2**20, 0),
    "1,000": (1000, 0),
}
PAIRS = [("total", "torch.sum"), ("scan", "torch.cumsum"), ("scan", "copy")]


def race(n: int, skipped: int) -> Benchmark:
    """Check both on random whole numbers, whose sums are exact, and then time them."""
    reduce = load("reduce/reduce.py")
    x = torch.randint(-3, 4, [skipped + n], device=device, dtype=torch.float32)[skipped:]
    out = x.cumsum(0)
    if not torch.equal(reduce.scan(x), out) or reduce.total(x) != out[-1]:
        raise AssertionError(f"total or scan is wrong at {n:,} elements.")
    x.normal_()
    reading: dict[str, Contender] = {"torch.sum": x.sum, "total": partial(reduce.total, x)}
    writing: dict[str, Contender] = {
        "copy": partial(out.copy_, x),
        "torch.cumsum": partial(torch.cumsum, x, 0),
        "scan": partial(reduce.scan, x),
    }
    nbytes = dict.fromkeys(reading, x.nbytes) | dict.fromkeys(writing, 2 * x.nbytes)
    return benchmark(reading | writing, nbytes=nbytes)


def errors(x: torch.Tensor) -> list[str]:
    """The largest relative errors of total, scan and torch.cumsum."""
    reduce, exact = load("reduce/reduce.py"), x.double().cumsum(0)
    pairs = [(reduce.total(x), exact[-1]), (reduce.scan(x), exact), (x.cumsum(0), exact)]
    return [f"{((found - right).abs() / right).nan_to_num().max():.1e}" for found, right in pairs]


def run() -> Iterator[Table]:
    results = {name: race(*case) for name, case in CASES.items()}
    first = next(iter(results.values()))
    yield Table(
        ["2^28 floats", "ms", "GB/s", "spread"],
        [[n, first.ms(n), first.gbps(n), f"±{first.spread(n):.1%}"] for n in first.samples],
        note=f"On the {first.card}. A sum reads each byte; a scan or a copy also writes it.",
    )
    yield Table(
        ["float32 elements", *(f"{ours} × {peer}" for ours, peer in PAIRS)],
        [
            [name, *(f"{result.speedup(*pair):.3f}" for pair in PAIRS)]
            for name, result in results.items()
        ],
        note="Speed as a share of the peer's. The time of scan includes clearing its board.",
    )
    yield Table(
        ["2^28 values", "total", "scan", "torch.cumsum"],
        [
            ["uniform in [0, 1)", *errors(torch.rand(2**28, device=device))],
            ["all 0.1", *errors(torch.full([2**28], 0.1, device=device))],
        ],
        note="The largest relative error, against float64.",
    )
