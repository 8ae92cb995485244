"""Which variant of the fitted kernel suits a problem: count what each would do, and take the best.

The choice depends only on the shape and the number of SMs, so the result is the same in every run.
The constants are in microseconds, fitted to some 4,000 timings of 190 shapes on an H200. They serve
to rank variants; `estimate` is what predicts a kernel's time.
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
        if persistent and rows_of_tiles > 6 and (across > 1) != (bm > bn):
            continue  # and a pair saves most by sharing the larger of its two operands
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
    down, across, split, slices = kind.cluster, 1, 1, 1  # a Plan's cluster shares B
    if fitted := isinstance(kind, Fit):
        down, across, split, slices = kind.down, kind.across, kind.split, kind.slices
    parts = split * slices
    blocks = kind.tiles(m, n) * parts
    waves = -(-blocks // card.reach(kind.cluster, sms))
    busy = blocks / waves / sms
    steps = waves * -(-k // (BK * parts))
    area, kib = kind.bm * kind.bn / 512, kind.stage_bytes / 1024

    # A step takes as long as the slowest of these, and somewhat longer where two are close.
    # The clock is higher when the card has power to spare: with large tiles, or fewer SMs busy.
    tensor_cores = 0.00902 * area * (1 + 12.5 * (1 / kind.bm + 1 / kind.bn)) * busy**0.2
    delivery = 0.0687 + 0.00457 * kib
    latency = 0.962 / (kind.stages - 1)
    a_cost, b_cost = (0.00125, 0.00229) if parts > 1 else (0.00073, 0.00205)
    l2 = busy * (a_cost * kind.bm / across + b_cost * kind.bn / down)
    dram = 4.36e-7 * (m + n) * k / steps
    step = sum(limit**6 for limit in (tensor_cores, delivery, latency, l2, dram)) ** (1 / 6)

    start = 2.5 + 0.5 * fitted + kind.stages * (0.0665 + 0.00326 * kib * busy)
    teaming = 0.48 * (down * across > 1) + 0.09 * (kind.cluster > 2)
    writing = area * (0.0358 + 0.0143 * (waves - 1))
    in_cluster = (split > 1) * (0.106 + 0.107 * area * (1 - 1 / split))
    second_kernel = (slices > 1) * (3.04 + 0.0856 * area)
    return start + teaming + steps * step + writing + in_cluster + second_kernel


def best(m: int, n: int, k: int, sms: int, plans: Iterable[Any] = ()) -> Any:
    """The quickest Fit, or one of `plans` of the ladder's kernel if that is quicker still."""
    # That kernel does not move its last tiles in, and TMA is slow over rows outside the matrix.
    whole = [plan for plan in plans if m % (plan.bm * plan.cluster) == 0]
    return min([*whole, *candidates(m, n, k, sms)], key=lambda one: microseconds(one, m, n, k, sms))
