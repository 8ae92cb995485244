"""Which variant of the fitted kernel suits a problem: count what each would do, and take the best.

The choice depends only on the shape and the number of SMs, so the result is the same in every run.
The constants are in microseconds, from a least-squares fit to timings on an H200.
"""

import contextlib
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

from helpers import LimitError, load

card = load("hopper/card.py")
_fits = load("hopper/fit.py")
Fit, BK, CHOICES = _fits.Fit, _fits.BK, _fits.CHOICES

STAGES = (3, 4, 5, 6, 8, 11)


def candidates(m: int, n: int, k: int, sms: int) -> Iterator[Any]:
    """Every variant that makes sense for the problem."""
    steps = -(-k // BK)
    for bm, bn, down, across in product(CHOICES["bm"], CHOICES["bn"], (1, 2), (1, 2)):
        rows_of_tiles = -(-m // bm)
        if bm < min(m, 32) or (bm - 8) * rows_of_tiles >= m or bn >= n + 64:
            continue  # the tile is too small to pay, or a smaller one would do
        if down > rows_of_tiles or (across > 1 and (n <= bn or m < max(bm, 64))):
            continue  # there is nobody to share with, or little to share
        team = down * across
        tiles = -(-rows_of_tiles // down) * -(-n // (bn * across)) * team
        persistent = tiles > card.reach(team, sms)
        if persistent and team != 2 and rows_of_tiles > 1:
            continue  # over many waves, pairs save power, and larger teams leave SMs idle
        ways: list[dict[str, Any]] = [{"persistent": persistent}]
        for split in (2, 3, 4, 8):
            if steps >= 3 * split and tiles * split <= card.reach(team * split, sms):
                ways.append({"split": split})
        if (slices := min(card.reach(team, sms) // tiles, steps // 6, CHOICES["slices"][-1])) > 2:
            ways.append({"slices": slices})
        for way, stages in product(ways, STAGES):
            with contextlib.suppress(LimitError):
                yield Fit(bm, bn, down, across, stages=stages, **way)


def microseconds(kind: Any, m: int, n: int, k: int, sms: int) -> float:
    """About how long a Fit or a Plan takes, with nothing in the L2 cache."""
    down, split, slices = kind.cluster, 1, 1  # a Plan's cluster shares B
    if fitted := isinstance(kind, Fit):
        down, split, slices = kind.down, kind.split, kind.slices
    blocks = kind.tiles(m, n) * split * slices
    waves = -(-blocks // card.reach(kind.cluster, sms))
    busy = blocks / waves / sms
    steps = waves * -(-k // (BK * split * slices))
    area, kib = kind.bm * kind.bn / 512, kind.stage_bytes / 1024

    # A step takes as long as the slowest of these, and somewhat longer where two are close.
    # With fewer SMs busy the card has power to spare, and its clock is higher.
    edges = 1 + 2.55 * (1 / kind.bm + 1 / kind.bn) + 0.06 * ((kind.bn if fitted else kind.bm) == 64)
    tensor_cores = 0.0105 * area * edges * busy**0.338
    delivery = 0.0345 + 0.00671 * kib
    latency = 0.876 / (kind.stages - 1)
    l2 = 0.0021 * busy * kind.bn / down
    dram = 4.3e-7 * (m + n) * k / steps
    step = sum(limit**6 for limit in (tensor_cores, delivery, latency, l2, dram)) ** (1 / 6)

    start = (
        3.42
        + 0.44 * fitted
        + kind.stages * (0.0345 + 0.00339 * kib * busy)
        + 0.18 * (kind.cluster > 2)
    )
    writing = area * (0.0202 + 0.00951 * (waves - 1))
    in_cluster = (split > 1) * (0.147 + 0.0703 * area * (1 - 1 / split))
    second_kernel = (slices > 1) * (2.1 + 0.0867 * area)
    return start + steps * step + writing + in_cluster + second_kernel


def best(m: int, n: int, k: int, sms: int, plans: Iterable[Any] = ()) -> Any:
    """The quickest Fit, or one of `plans` of the ladder's kernel if that is quicker still."""
    # That kernel does not move its last tiles in, and TMA is slow over rows outside the matrix.
    whole = [plan for plan in plans if m % (plan.bm * plan.cluster) == 0]
    return min([*whole, *candidates(m, n, k, sms)], key=lambda one: microseconds(one, m, n, k, sms))
