"""Emulates single blocks of a launch that is too large to emulate whole."""

import random
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from helpers import dispatch
from helpers.course.exercises import require, require_close
from helpers.emulation import HostMemory
from helpers.estimating.launches import Call


def spot_check(
    launch: Callable[[], torch.Tensor],
    expected: Callable[[torch.Tensor], torch.Tensor],
    case: str,
    **tolerances: Any,
) -> None:
    """The first block, the last and one at random must each write a part of the result, rightly.

    `launch` returns a matrix that was NaN before it, and `expected` gives the rows asked for.
    """
    shares = []
    for place in (0, random.random(), 1):
        ran: list[int] = []
        token = dispatch.estimator.set(partial(_run_one_block, place, ran))
        try:
            output = launch()
        finally:
            dispatch.estimator.reset(token)
        require(len(ran) == 2, f"{case}, it does not do the whole job in one launch.")
        block, blocks = ran
        rows = (~output.isnan().all(1)).nonzero()[:, 0]
        require(len(rows), f"{case}, block {block:,} of {blocks:,} writes no number to the result.")
        written = ~output[rows].isnan()
        whose = f"{case}, among the elements that block {block:,} writes"
        require_close(output[rows][written], expected(rows)[written], whose, **tolerances)
        shares.append(int(written.sum()) * blocks / output.numel())
    require(
        max(shares) >= 1,
        f"{case}, the blocks that were tried write too little: all {blocks:,} would fill only "
        f"{max(shares):.0%} of the result.",
    )


def _run_one_block(
    place: float,
    ran: list[int],
    ptx: str,
    entry: str,
    shape: Any,
    arguments: Sequence[Any],
    *rest: Any,
) -> None:
    """Takes a launch in place of the emulator. `ran` gets the block, and the size of the grid."""
    memory = HostMemory()
    values = [(n, v if isinstance(v, bytes) else memory.buffer(n, v)) for n, v in arguments]
    launch = Call(ptx, entry, shape, values, *rest).prepare(ptx, entry)
    block = round(place * (launch.blocks - 1))
    launch.run(batches=[range(block, block + 1)], replay=True)
    ran += [block, launch.blocks]
