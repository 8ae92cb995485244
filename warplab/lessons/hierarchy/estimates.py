"""What stands in for lesson 1's timings once a kernel is edited: their launches, estimated."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from helpers import load
from helpers.estimating import cards
from helpers.estimating.results import Estimate
from helpers.hardware import WARP
from warplab.unedited import estimate_edit, from_cell

CARD = "H200"  # the one that `estimate` takes by default


def scale(kernel: Any, n: int) -> Estimate:
    y, x = torch.zeros(2, n)
    return estimate_edit(
        lambda: {"scale": partial(from_cell(kernel, "first.scale")[n // 256, 256], y, x, 2.0, n)},
        nbytes=x.nbytes + y.nbytes,
    )


def divergence(kernel: Any, runs: Sequence[int], shape: tuple[int, int], steps: int) -> Estimate:
    tensors = torch.rand(3, shape[0] * shape[1])

    def launches() -> dict[str, Any]:
        launch = from_cell(kernel, "fork.two_ways")[shape]
        return {f"run = {run}": partial(launch, *tensors, run, steps) for run in runs}

    return estimate_edit(launches)


def _add_up(x: torch.Tensor, warps: int, loads: int, block_warps: int) -> Any:
    kernel = load("hierarchy/add_up.cu")[f"add_up<{loads}>"]
    resident = cards.find(CARD).sms * warps
    launch = kernel[resident // block_warps, block_warps * WARP]
    return partial(launch, torch.zeros(resident * WARP), x, len(x))


def latency_hiding(nbytes: int) -> Estimate:
    x = torch.zeros(nbytes // 4)
    return estimate_edit(
        lambda: {
            f"{warps} warps, loads = {loads}": _add_up(x, warps, loads, min(warps, 16))
            for warps in (8, 64)
            for loads in (1, 8)
        },
        nbytes=nbytes,
    )


def block_sizes(nbytes: int) -> Estimate:
    y, x = torch.zeros(2, nbytes // 4)

    def launches() -> dict[str, Any]:
        copy, sizes = load("hierarchy/copy.cu").copy_one, (WARP, 8 * WARP)
        long = {f"add_up, blocks of {n}": _add_up(x, 32, 8, n // WARP) for n in sizes}
        short = {f"copy, blocks of {n}": partial(copy[len(x) // n, n], y, x) for n in sizes}
        return long | short

    return estimate_edit(launches)


def bandwidth(lib: Any, vector: str, strides: Sequence[int], offset: int) -> Estimate:
    """Each launch picks the same 32 MiB, so that the times can be compared."""
    picked, threads = 2**23, 256
    out, x = torch.zeros(picked), torch.empty(picked * max(strides) + 4 * offset)
    blocks = picked // (int(vector.removeprefix("float") or 1) * threads)

    def launches() -> dict[str, Any]:
        launch = from_cell(lib, "strided")[f"pick<{vector}>"][blocks, threads]
        return {f"stride {stride}": partial(launch, out, x, stride, offset) for stride in strides}

    return estimate_edit(launches, nbytes=2 * out.nbytes)
