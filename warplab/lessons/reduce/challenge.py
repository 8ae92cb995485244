"""Lesson 8's challenge: the sum, and the sum of squares, of each of many short rows."""

from typing import Any

import torch

from warplab.checking import EXACTLY, exercise, kernel_of, quarters
from warplab.checking.challenges import Challenge, Run, constants


def _launcher(library: Any) -> Run:
    kernel = kernel_of(library, "moments")
    threads, rows = constants(library, "THREADS", "ROWS")
    return lambda out, x: kernel[-(-len(x) // rows), threads](out, x, len(x))


CHALLENGE = Challenge(
    "08_reduce/faster",
    _launcher,
    inputs=lambda *shape: {"x": quarters(*shape, most=16)},
    expected=lambda x: torch.stack([x.sum(1), (x * x).sum(1)], 1),
    shapes=[(67, 256), (1, 256), (257, 256)],
    full=(2**17, 256),
    pars=(1.4, 2.4, 5),
    tolerances=EXACTLY,
)
PARS = CHALLENGE.table()


@exercise(CHALLENGE.name)
def faster(library: Any) -> str:
    return CHALLENGE.judge(library)
