"""What stands in for lesson 6's timings once a kernel is edited: their launches, estimated."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch

from helpers import load
from helpers.estimating.results import Estimate
from warplab.unedited import estimate_edit

GEMM, FITTED, SOFTMAX = "hopper/hgemm.py", "hopper/fitted.py", "hopper/softmax.py"
SMS = 132  # of the H200, which the estimates are for

Shape = tuple[int, int, int]


def _matrices(shape: Shape) -> list[torch.Tensor]:
    m, n, k = shape
    return [torch.zeros(sides, dtype=torch.half) for sides in ((m, k), (k, n), (m, n))]


def _gemms(shape: Shape, functions: Any, launchers: str = GEMM) -> Estimate:
    """`functions` picks some functions of (a, b, c) from the launchers, by name."""
    tensors = _matrices(shape)
    return estimate_edit(
        lambda: {name: partial(one, *tensors) for name, one in functions(load(launchers)).items()},
        flops=2 * math.prod(shape),
    )


def _with_plan(gemm: Any, plan: Any) -> Any:
    """The unedited launchers need a Plan of their own."""
    return partial(gemm.hgemm, plan=gemm.Plan(**vars(plan)))


def ladder(size: int) -> Estimate:
    return _gemms((size, size, size), lambda gemm: gemm.LADDER)


def best(size: int) -> Estimate:
    return _gemms((size, size, size), lambda gemm: {"ours": gemm.LADDER["overlap"]})


def plans(named: Mapping[str, Any], size: int) -> Estimate:
    return _gemms((size, size, size), lambda gemm: {n: _with_plan(gemm, named[n]) for n in named})


def cliffs(named: Mapping[str, Any], sizes: Sequence[int]) -> Estimate:
    """Each plan on both sides of its first cliff, and `hgemm_best` at that of the first plan."""

    def launches() -> dict[str, Any]:
        gemm = load(GEMM)
        rivals = {name: (_with_plan(gemm, plan), plan) for name, plan in named.items()}
        rivals["hgemm_best"] = gemm.hgemm_best, next(iter(named.values()))
        return {
            f"{name} at {size:,}": partial(function, *_matrices((size, size, size)))
            for name, (function, plan) in rivals.items()
            for size in _first_cliff(plan, sizes)
        }

    return estimate_edit(launches)


def _first_cliff(plan: Any, sizes: Sequence[int]) -> Sequence[int]:
    """The last size that takes one wave, and the next."""
    beyond = bisect_right(sizes, SMS, key=lambda size: plan.tiles(size, size))
    return sizes[max(beyond - 1, 0) : beyond + 1]


def layers(shapes: Sequence[Shape]) -> Estimate:
    return estimate_edit(
        lambda: {written(s): partial(load(GEMM).hgemm_best, *_matrices(s)) for s in shapes}
    )


def written(shape: Shape) -> str:
    return " × ".join(f"{side:,}" for side in shape)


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
