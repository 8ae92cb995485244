"""What stands in for lesson 4's timings once a kernel is edited: their launches, estimated."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from helpers import load
from helpers.estimating.results import Estimate
from warplab.lessons.softmax.accuracy import Softmax
from warplab.unedited import CELLS, estimate_edit, from_cell

SOLUTION, TUNED = "softmax/solution.py", "softmax/tuned.py"


def in_torch(name: str, function: Softmax, shape: Sequence[int]) -> Estimate:
    x = torch.zeros(*shape)
    return estimate_edit(
        lambda: {name: partial(from_cell(function, name) if name in CELLS else function, x)},
        nbytes=2 * x.nbytes,
    )


def of_tiles(shape: Sequence[int], **tiles: int) -> Estimate:
    x = torch.zeros(*shape)
    return estimate_edit(
        lambda: {"tl_softmax": partial(load(SOLUTION).tl_softmax, x, **tiles)}, nbytes=2 * x.nbytes
    )


def at_shapes(shapes: Sequence[tuple[int, int]]) -> Estimate:
    values = torch.zeros(max(rows * width for rows, width in shapes))

    def launches() -> dict[str, Any]:
        kernels = {"tl_softmax": load(SOLUTION).tl_softmax, "tuned": load(TUNED).softmax}
        return {
            label(name, shape): partial(kernel, values[: shape[0] * shape[1]].view(shape))
            for shape in shapes
            for name, kernel in kernels.items()
        }

    return estimate_edit(launches)


def label(kernel: str, shape: tuple[int, int]) -> str:
    return f"{kernel}, {shape[0]:,} × {shape[1]:,}"
