"""Lesson 3's challenge: the plain tensor-core GEMM."""

from collections.abc import Callable
from typing import Any

import torch

from warplab.checking import EXACTLY, exercise, kernel_of, quarters
from warplab.checking.challenges import Challenge, Run, Tensors, constants


def launcher(library: Any) -> Callable[..., None]:
    """A function of (a, b, c) that launches a cell's `matmul` as its BM, BN and THREADS ask."""
    kernel = kernel_of(library, "matmul")
    bm, bn, threads = constants(library, "BM", "BN", "THREADS")

    def run(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
        (m, k), n = a.shape, b.shape[1]
        kernel[(-(-m // bm), -(-n // bn)), threads](a, b, c, m, n, k)

    return run


def _output_first(library: Any) -> Run:
    run = launcher(library)
    return lambda c, a, b: run(a, b, c)


def _inputs(m: int, n: int, k: int) -> Tensors:
    return {"a": quarters(m, k, most=2).half(), "b": quarters(k, n, most=2).half()}


CHALLENGE = Challenge(
    "03_hgemm_ablation/faster",
    _output_first,
    _inputs,
    expected=lambda a, b: (a.float() @ b.float()).half(),
    shapes=[(45, 72, 104), (1, 8, 8), (257, 264, 200)],
    full=(4096, 4096, 4096),
    pars=(1.5, 2.5, 3.5),
    tolerances=EXACTLY,
)
PARS = CHALLENGE.table()


@exercise(CHALLENGE.name)
def faster(library: Any) -> str:
    return CHALLENGE.judge(library)
