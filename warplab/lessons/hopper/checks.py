"""The checks of lesson 6's exercises. None of them needs a GPU."""

import random
from collections.abc import Callable
from typing import Any

import torch

from helpers import NeedsGPU, trace
from helpers.timing.measurement import Measurement
from warplab.checking import exercise, require
from warplab.lessons.hopper.barriers import Rule, run_ring
from warplab.lessons.hopper.layouts import MATRIX_COLUMNS

LESSON = "06_hopper_pipeline"
MOST_STRIPS = 26


@exercise(f"{LESSON}/swizzle")
def swizzle(byte_of: Callable[[int, int, int], int], copy: Callable[[int], Measurement]) -> str:
    for width in (128, 64, 32):
        byte_of(0, 0, width)  # an untouched answer says so, whether or not there is a recording
        landed = copy(width)
        if landed.value is None:
            raise NeedsGPU(landed.label)
        for index, value in enumerate(landed.value):
            row, col = divmod(value, MATRIX_COLUMNS)
            answer = byte_of(row, col, width)
            require(
                answer == 2 * index,
                f"With the {width}-byte swizzle, TMA put row {row}, column {col} at byte "
                f"{2 * index}, and you say {answer}.",
            )
    return "That is where the hardware put every element, with all three swizzles."


@exercise(f"{LESSON}/phases")
def phases(producer: Rule, consumer: Rule) -> str:
    for stages in (2, 3, 4, 1):
        leads = [run_ring(producer, consumer, stages, 7 * stages, p) for p in (1, 0.5, 0)]
        require(
            leads[0] == stages,
            f"It is safe, but with {stages} stages the producer gets only {leads[0]} ahead.",
        )
    return "No deadlock and no lost step, whichever side is faster."


@exercise(f"{LESSON}/order")
def order(lib: Any) -> str:
    for down, across, blocks in [(1, 1, 1), (5, 3, 4), (29, 7, 16), (37, 41, 132), (48, 48, 132)]:
        visits, waves = torch.zeros(2, down, across, dtype=torch.int32)
        with trace():
            lib.walk[blocks, 1](visits, waves, down, across)
        case = f"With {down} × {across} tiles and {blocks} blocks,"
        for row, col in (visits != 1).nonzero()[:1].tolist():
            require(False, f"{case} tile ({row}, {col}) is taken {int(visits[row, col])} times.")
        counts = waves.flatten().bincount()
        require(
            counts[:-1].eq(blocks).all() and counts[-1] <= blocks,
            f"{case} the waves have {counts.tolist()[:8]} tiles. Each but the last needs {blocks}.",
        )
    strips = int((waves == 0).any(0).sum() + (waves == 0).any(1).sum())
    require(
        strips <= MOST_STRIPS,
        f"Every tile is taken once, but the first wave reads {strips} strips. "
        f"The goal is {MOST_STRIPS}.",
    )
    return f"Every tile once, full waves, and only {strips} strips in the first."


@exercise(f"{LESSON}/waves")
def waves(choose: Callable[..., tuple[int, int]]) -> str:
    tiles = [(128, 256), (128, 192), (128, 128)]
    cases = [(4096, 4096, 132), (3072, 3072, 132), (1280, 1280, 132)]
    cases += [(random.randint(1, 9000), random.randint(1, 9000), 114) for _ in range(40)]
    for m, n, sms in cases:
        counts = {(bm, bn): len(range(0, m, bm)) * len(range(0, n, bn)) for bm, bn in tiles}
        rounds = {tile: len(range(0, count, sms)) for tile, count in counts.items()}
        best = min(tiles, key=lambda tile: rounds[tile] * tile[0] * tile[1])
        answer = choose(m, n, sms, tiles)
        require(
            answer in (best, list(best)),
            f"For {m} × {n} on {sms} SMs you choose {answer}. The tiles {tiles} take "
            f"{list(rounds.values())} waves, so {best} is the choice.",
        )
    return (
        "That is how `hgemm_best` chooses. It also allows for smaller tiles being less efficient."
    )
