"""Lesson 2's challenge: running totals along short rows."""

from typing import Any

import torch

from warplab.checking import EXACTLY, exercise, kernel_of, quarters
from warplab.checking.challenges import Challenge, Run, constants


def _launcher(library: Any) -> Run:
    kernel = kernel_of(library, "running_totals")
    threads, rows = constants(library, "THREADS", "ROWS")
    return lambda out, x: kernel[-(-len(x) // rows), threads](out, x, len(x))


CHALLENGE = Challenge(
    "02_smem_banks_swizzle/faster",
    _launcher,
    inputs=lambda *shape: {"x": quarters(*shape, most=64)},
    expected=lambda x: torch.cumsum(x, 1),
    shapes=[(301, 32), (1, 32), (255, 32), (1025, 32)],
    full=(2**20, 32),
    pars=(2, 5, 8),
    tolerances=EXACTLY,
)
PARS = CHALLENGE.table()


@exercise(CHALLENGE.name)
def faster(library: Any) -> str:
    return CHALLENGE.judge(library)
