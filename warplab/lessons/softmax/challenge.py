"""Lesson 4's challenge: the logarithm of a softmax."""

from typing import Any

import torch

from helpers import dsl
from warplab.checking import exercise, require
from warplab.checking.challenges import Challenge, Run, Tensors


def _launcher(kernel: Any) -> Run:
    require(dsl.python_function(kernel), "Pass the kernel, and keep its @tilelang.jit line.")
    return lambda _, scores: kernel(scores)


def _inputs(rows: int, width: int) -> Tensors:
    """Among the ordinary rows are some far below zero, some half masked and some with a spike."""
    scores = 3 * torch.randn(rows, width)
    scores[1::5] -= 1000
    scores[2::5, : width // 2] = -torch.inf
    scores[3::5, -1] += 200
    scores[4::5, 0] += 200
    return {"A": scores}


CHALLENGE = Challenge(
    "04_tilelang_softmax/faster",
    _launcher,
    _inputs,
    expected=lambda scores: torch.log_softmax(scores, 1),
    shapes=[(7, 1101)],
    full=(8192, 4096),
    pars=(2, 3, 4.5),
    tolerances={"rtol": 1e-5, "atol": 1e-3},
    imports="import tilelang\nimport tilelang.language as T",
)
PARS = CHALLENGE.table()


@exercise(CHALLENGE.name)
def faster(kernel: Any) -> str:
    return CHALLENGE.judge(kernel)
