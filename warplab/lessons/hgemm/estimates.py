"""What stands in for lesson 3's timings once a kernel is edited: their launches, estimated."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch

from helpers import load
from helpers.estimating import cards
from helpers.estimating.results import Estimate
from warplab.lessons.hgemm.challenge import launcher
from warplab.unedited import estimate_edit, from_cell

LAUNCHERS = "ablation/hgemm.py"


def _zeros(*shape: int) -> torch.Tensor:
    return torch.zeros(shape, dtype=torch.half)


def rungs(names: Sequence[str], size: int) -> Estimate:
    tensors = _zeros(3, size, size)

    def launches() -> dict[str, Any]:
        ladder = load(LAUNCHERS).LADDER  # a learner's new rung has no original
        return {name: partial(ladder[name], *tensors) for name in names if name in ladder}

    return estimate_edit(launches, flops=2 * size**3)


def variants(configs: Mapping[str, Any], size: int) -> Estimate:
    """If `configs` are the launcher's own ABLATION, an edit of that table counts as an edit."""
    tensors, table = _zeros(3, size, size), load(LAUNCHERS).ABLATION
    tabled = [*configs] == [*table] and all(vars(configs[n]) == vars(table[n]) for n in table)

    def launches() -> dict[str, Any]:
        gemm = load(LAUNCHERS)
        return {
            name: partial(gemm.hgemm, *tensors, gemm.Config(**vars(config)))
            for name, config in (gemm.ABLATION if tabled else configs).items()
        }

    return estimate_edit(launches, flops=2 * size**3)


def plain(library: Any, size: int) -> Estimate:
    tensors = _zeros(3, size, size)
    return estimate_edit(
        lambda: {"plain": partial(launcher(from_cell(library, "plain")), *tensors)}
    )


def reads(steps: int, mma: bool) -> Estimate:
    blocks = 2 * cards.find("H200").sms

    def launches() -> dict[str, Any]:
        gemm, calls = load(LAUNCHERS), {}
        for name, config in gemm.ABLATION.items():
            k = config.stages * config.bk
            b = _zeros(k, config.bn) if config.b == "kn" else _zeros(config.bn, k)
            out = torch.zeros(blocks, config.threads, dtype=torch.int32)
            calls[name] = partial(gemm.read_path, _zeros(config.bm, k), b, out, config, steps, mma)
        return calls

    return estimate_edit(launches)
