"""What stands in for lesson 5's timings once a kernel is edited: their launches, estimated."""

from functools import partial
from typing import Any

import torch

from helpers import load
from helpers.estimating.results import Estimate
from warplab.lessons.nt_gemm import counts, languages
from warplab.lessons.nt_gemm.timings import SIDE
from warplab.unedited import estimate_edit

GEMM, TUNED = "nt_gemm/ninetoothed_gemm.py", "nt_gemm/tuned.py"


def _matrices(count: int, side: int = SIDE) -> torch.Tensor:
    return torch.zeros(count, side, side, dtype=torch.half)


def of_setting(*setting: int) -> Estimate:
    """`setting` is the arguments of `make_kernel`."""
    tensors = _matrices(3)
    return estimate_edit(
        lambda: {"this setting": partial(load(GEMM).make_kernel(*setting), *tensors)},
        flops=2 * SIDE**3,
    )


def untuned(side: int) -> Estimate:
    """Only a GPU can autotune, so this is the default setting."""
    counts.check_edges("nt_gemm", counts.into_output(load(GEMM).nt_gemm))
    tensors = _matrices(2, side)
    return estimate_edit(
        lambda: {"default tiles": partial(load(GEMM).nt_gemm, *tensors)}, flops=2 * side**3
    )


def _gemms() -> dict[str, Any]:
    return {"nt_gemm": load(GEMM).nt_gemm, "nt_gemm_tuned": load(TUNED).nt_gemm_tuned}


def both_gemms() -> Estimate:
    for name, gemm in _gemms().items():
        counts.check_edges(name, counts.into_output(gemm))
    # On a card with two SMs, a small product gets the bands and the persistent programs too.
    tuned = load(TUNED)
    for sizes in (counts.RAGGED, (256, 512, 128)):
        kernel = tuned.choose_kernel(*sizes, tuned.H200._replace(sms=2))
        counts.check_edges("nt_gemm_tuned", kernel, sizes)
    return estimate_edit(
        lambda: {
            f"{name}, {side}³": partial(gemm, *_matrices(2, side))
            for side in (1024, SIDE)
            for name, gemm in _gemms().items()
        }
    )


def four_languages() -> Estimate:
    tensors = _matrices(2)
    return estimate_edit(
        lambda: {name: partial(one.gemm, *tensors) for name, one in languages.contenders().items()},
        flops=2 * SIDE**3,
    )
