"""What stands in for lesson 6's timings once a kernel is edited: their launches, estimated."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch

from helpers import load
from helpers.estimating.results import Estimate
from warplab.unedited import estimate_edit

GEMM, FITTED, SOFTMAX = "hopper/hgemm.py", "hopper/fitted.py", "hopper/softmax.py"


def _gemms(shape: tuple[int, int, int], functions: Any, launchers: str = GEMM) -> Estimate:
    """`functions` picks some functions of (a, b, c) from the launchers, by name."""
    m, n, k = shape
    tensors = [torch.zeros(sides, dtype=torch.half) for sides in ((m, k), (k, n), (m, n))]
    return estimate_edit(
        lambda: {name: partial(one, *tensors) for name, one in functions(load(launchers)).items()},
        flops=2 * m * n * k,
    )


def ladder(size: int) -> Estimate:
    return _gemms((size, size, size), lambda gemm: gemm.LADDER)


def best(size: int) -> Estimate:
    return _gemms((size, size, size), lambda gemm: {"ours": gemm.LADDER["overlap"]})


def plans(named: Mapping[str, Any], size: int) -> Estimate:
    def functions(gemm: Any) -> dict[str, Any]:
        return {n: partial(gemm.hgemm, plan=gemm.Plan(**vars(plan))) for n, plan in named.items()}

    return _gemms((size, size, size), functions)


def fit(switches: Any, m: int, n: int, k: int) -> Estimate:
    def functions(fitted: Any) -> dict[str, Any]:
        return {"this": partial(fitted.hgemm, fit=fitted.Fit(**vars(switches)))}

    return _gemms((m, n, k), functions, FITTED)


def softmaxes(clusters: Sequence[int], rows: int, width: int) -> Estimate:
    x = torch.zeros(rows, width)
    return estimate_edit(
        lambda: {f"cluster of {n}": partial(load(SOFTMAX).softmax, x, n) for n in clusters},
        nbytes=2 * x.nbytes,
    )
