"""What stands in for lesson 6's timings once a kernel is edited: their launches, estimated."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch

from helpers import load
from helpers.estimating.results import Estimate
from warplab.unedited import estimate_edit

GEMM, FITTED, SOFTMAX = "hopper/hgemm.py", "hopper/fitted.py", "hopper/softmax.py"


def _gemms(size: int, functions: Any) -> Estimate:
    """`functions` picks some functions of (a, b, c) from the launchers, by name."""
    tensors = torch.zeros(3, size, size, dtype=torch.half)
    return estimate_edit(
        lambda: {name: partial(one, *tensors) for name, one in functions(load(GEMM)).items()},
        flops=2 * size**3,
    )


def ladder(size: int) -> Estimate:
    return _gemms(size, lambda gemm: gemm.LADDER)


def best(size: int) -> Estimate:
    return _gemms(size, lambda gemm: {"ours": gemm.LADDER["overlap"]})


def plans(named: Mapping[str, Any], size: int) -> Estimate:
    def functions(gemm: Any) -> dict[str, Any]:
        return {n: partial(gemm.hgemm, plan=gemm.Plan(**vars(plan))) for n, plan in named.items()}

    return _gemms(size, functions)


def fit(switches: Any, m: int, n: int, k: int) -> Estimate:
    tensors = [torch.zeros(shape, dtype=torch.half) for shape in ((m, k), (k, n), (m, n))]

    def launches() -> dict[str, Any]:
        fitted = load(FITTED)
        return {"this": partial(fitted.hgemm, *tensors, fitted.Fit(**vars(switches)))}

    return estimate_edit(launches, flops=2 * m * n * k)


def softmaxes(clusters: Sequence[int], rows: int, width: int) -> Estimate:
    x = torch.zeros(rows, width)
    return estimate_edit(
        lambda: {f"cluster of {n}": partial(load(SOFTMAX).softmax, x, n) for n in clusters},
        nbytes=2 * x.nbytes,
    )
