"""The checks of lesson 6's exercises. None of them needs a GPU."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import torch

from helpers import NeedsGPU
from helpers.timing.measurement import Measurement
from warplab.checking import exercise, kernel_of, launch, one_place_each, require, unwritten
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
    kernel = kernel_of(lib, "walk")
    shapes = [(1, 1, 1), (5, 3, 4), (29, 7, 16), (1, 50, 7), (50, 1, 132), (37, 41, 132)]
    for down, across, blocks in [*shapes, (48, 48, 132)]:
        visits = torch.zeros(down, across, dtype=torch.int32)
        waves = unwritten(down, across, dtype=torch.int32)
        case = f"With {down} × {across} tiles and {blocks} blocks"
        with one_place_each(f"{case}, two blocks take the same tile", "global"):
            launch(kernel, blocks, 1, visits, waves, down, across, case=case, outputs=(0, 1))
        for row, col in (visits != 1).nonzero()[:1].tolist():
            require(False, f"{case}, tile ({row}, {col}) is taken {int(visits[row, col])} times.")
        require(waves.ge(0).all(), f"{case}, `waves` must hold each tile's wave, counted from 0.")
        counts = waves.flatten().bincount()
        require(
            counts[:-1].eq(blocks).all() and counts[-1] <= blocks,
            f"{case}, the waves have {counts.tolist()[:8]} tiles. Each but the last needs "
            f"{blocks}.",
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
    real, others = [(128, 256), (128, 192), (128, 128)], [(64, 64), (256, 64), (96, 128)]
    cases = [(side, side, 132, real) for side in (4096, 3072, 1280)]
    sides = (1, 127, 128, 129, 257, 768, 769, 1535, 3073)  # at the edges of tiles, and with ties
    cases += product(sides, sides, (1, 5, 114), (real, others))
    for m, n, sms, tiles in cases:
        counts = {(bm, bn): len(range(0, m, bm)) * len(range(0, n, bn)) for bm, bn in tiles}
        rounds = {tile: len(range(0, count, sms)) for tile, count in counts.items()}
        best = min(tiles, key=lambda tile: rounds[tile] * tile[0] * tile[1])
        answer = choose(m, n, sms, list(tiles))
        require(
            np.array_equal(answer, best),
            f"For {m} × {n} on {sms} SMs you choose {answer}. The tiles {tiles} take "
            f"{list(rounds.values())} waves, so {best} is the choice.",
        )
    return (
        "That is how `hgemm_best` chooses. It also allows for smaller tiles being less efficient."
    )
