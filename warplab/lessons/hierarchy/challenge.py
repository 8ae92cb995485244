"""Lesson 1's challenge: a bias and an activation, over a matrix."""

from typing import Any

import torch

from warplab.checking import EXACTLY, exercise, kernel_of, quarters
from warplab.checking.challenges import Challenge, Run, Tensors, constants


def _launcher(library: Any) -> Run:
    kernel = kernel_of(library, "activate")
    threads, high, wide = constants(library, "THREADS", "ROWS", "COLUMNS")

    def run(out: torch.Tensor, x: torch.Tensor, bias: torch.Tensor) -> None:
        rows, columns = x.shape
        kernel[(-(-columns // wide), -(-rows // high)), threads](out, x, bias, rows, columns)

    return run


def _inputs(rows: int, columns: int) -> Tensors:
    return {"x": quarters(rows, columns, most=64), "bias": quarters(columns, most=16)}


CHALLENGE = Challenge(
    "01_gpu_hierarchy/faster",
    _launcher,
    _inputs,
    expected=lambda x, bias: torch.nn.functional.leaky_relu(x + bias, 0.25),
    shapes=[(45, 76), (1, 4), (259, 12), (3, 4100)],
    full=(8192, 4096),
    pars=(2, 5, 8),
    tolerances=EXACTLY,
)
PARS = CHALLENGE.table()


@exercise(CHALLENGE.name)
def faster(library: Any) -> str:
    return CHALLENGE.judge(library)
