"""The checks of lesson 6's exercises. All run on the emulator: a wrong kernel can hang a card."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import torch
from torch.nn.functional import pad

from helpers import TensorMap
from warplab.checking import (
    EXACTLY,
    exercise,
    kernel_of,
    launch,
    launch_for,
    one_place_each,
    quarters,
    require,
    require_close,
    traced,
    unwritten,
)
from warplab.lessons.hopper.moves import Ring
from warplab.lessons.hopper.retired import LESSON
from warplab.lessons.hopper.retired import phases as phases
from warplab.lessons.hopper.retired import swizzle as swizzle

MOST_STRIPS = 26
CLUSTER = 4  # blocks, in the exchange


@exercise(f"{LESSON}/window")
def window(lib: Any) -> str:
    kernel = kernel_of(lib, "cut_out")
    matrix = (1 + torch.randperm(40 * 200)).short().view(40, 200)
    for row, col in [(0, 0), (3, 8), (29, 104)]:  # the last hangs over two edges
        expected = pad(matrix, (0, 128, 0, 16))[row : row + 16, col : col + 128]
        arguments = TensorMap(matrix, (16, 64)), row, col
        case = f"With the corner at row {row}, column {col}"
        t = launch_for(expected, kernel, 1, 128, *arguments, case=case)
        copies = sum(event.kind == "fill" for event in t.events)
        require(copies == 2, f"{case}, it is right, but TMA copies {copies} boxes. Two are enough.")
    return "Two boxes on one barrier, and every element found again. The zeros came free."


@exercise(f"{LESSON}/descriptor")
def descriptor(lib: Any) -> str:
    kernel = kernel_of(lib, "narrow")
    a, b = quarters(64, 32, most=2).half(), quarters(32, 64, most=2).half()
    maps = TensorMap(a, (64, 32), swizzle=64), TensorMap(b, (32, 64))
    case = "With a of 64 × 32"
    t = launch_for((a.float() @ b.float()).half(), kernel, 1, 128, *maps, case=case, **EXACTLY)
    require(
        t.count("wgmma.mma_async") and not len(t.where(space="shared", opcode="st")),
        "The product is right, but wgmma must read the tiles where TMA left them.",
    )
    require(t.count("wgmma.fence"), "Keep `wgmma_begin()`: a card needs it before the first wgmma.")
    return "wgmma reads both tiles just as TMA wrote them."


@exercise(f"{LESSON}/deadlock")
def deadlock(lib: Any) -> str:
    kernel = kernel_of(lib, "tall_matmul")
    for tiles, steps in [(1, 1), (1, 5), (2, 4), (2, 3), (3, 2), (9, 1)]:
        a, b = quarters(64 * tiles, 64 * steps, most=1), quarters(64 * steps, 64, most=1)
        arguments = TensorMap(a.half(), (64, 64)), TensorMap(b.half(), (64, 64)), tiles, steps
        case = f"With tiles = {tiles} and steps = {steps}"
        t = launch_for((a @ b).half(), kernel, 1, 160, *arguments, case=case, **EXACTLY)
        ring = Ring(t.events)
        for gate, ends in ring.completed.items():
            laps = sum(move.verb == "fill" and move.stage == gate.stage for move in ring.moves)
            require(
                len(ends) <= laps,
                f"{case}, it is right by luck: `{gate.name}` completes {len(ends)} phases, where "
                f"{laps} would be one for each lap. More threads arrive there than it counts.",
            )
        require(
            ring.lead >= min(2, tiles * steps),
            f"{case}, it is right, but two stages are never full at once. Let the producer run "
            "ahead, into the next tile too.",
        )
    return "No deadlock and no race, and the producer runs on from tile to tile."


@exercise(f"{LESSON}/store")
def store(lib: Any) -> str:
    kernel = kernel_of(lib, "doubled")
    for boxes in (1, 2, 5):
        x, out = torch.randn(16 * boxes, 64), unwritten(16 * boxes + 16, 64)
        case = f"With boxes = {boxes}"
        with traced(case, {"x": x}, 64) as t:
            kernel[1, 64](TensorMap(out, (16, 64), swizzle=0), x, boxes)
        require_close(out[:-16], 2 * x, case, **EXACTLY)
        require(out[-16:].isnan().all(), f"{case}, the kernel stores a box too many.")
        stores = sum(event.kind == "drain" for event in t.events)
        require(stores == boxes, f"{case}, TMA is given {stores} stores. Order one for each box.")
    return "TMA sees every store, and has left the tray before anyone needs it."


@exercise(f"{LESSON}/exchange")
def exchange(lib: Any) -> str:
    kernel = kernel_of(lib, "add_up")
    for clusters in (1, 3):
        parts, blocks = quarters(clusters, CLUSTER, 128, 2, most=100), clusters * CLUSTER
        case = f"With {blocks} blocks"
        t = launch_for(parts.sum(1), kernel, blocks, 128, parts, case=case, **EXACTLY)
        out, given = (parameter.name for parameter in kernel.parameters)
        read, owners = t.touched(given), np.arange(blocks)[:, None]
        require(
            (read.count == 1).all() and (read.block.reshape(blocks, -1) == owners).all(),
            f"{case}, the sums are right, but a block may read only its own part of `{given}`, "
            "once. Pass the values through shared memory.",
        )
        written = t.touched(out)
        require(
            (written.count == 1).all() and (written.block.reshape(blocks, -1) == owners).all(),
            f"{case}, the sums are right, but each block must write its own quarter of `{out}`, "
            "once, and read none of it.",
        )
    return "Four partial sums became one, and none of them went through global memory."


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
    return "Whole tiles, in whole waves. In the next section, `hgemm_best` chooses by that count."
