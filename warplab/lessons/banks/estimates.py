"""What stands in for lesson 2's timings once a transpose is edited: their launches, estimated."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from helpers import load
from helpers.estimating.results import Estimate
from warplab.unedited import estimate_edit


def transposes(names: Sequence[str], side: int, **options: Any) -> Estimate:
    out, matrix = torch.zeros(2, side, side)

    def launches() -> dict[str, Any]:
        rungs = load("transpose/transpose.py").LADDER
        known = (name for name in names if name in rungs)  # a learner's new rung has no original
        return {name: partial(rungs[name], out, matrix, **options) for name in known}

    return estimate_edit(launches, nbytes=2 * matrix.nbytes)
