"""The special registers, such as %tid.x. Clocks and %smid are absent: only a GPU has them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ptxemu.datatypes import LANES
from ptxemu.errors import Dim3

if TYPE_CHECKING:
    from ptxemu.machine.batch import Batch


def coordinates(linear: Any, shape: Dim3) -> tuple[Any, Any, Any]:
    """The (x, y, z) of a thread in a block, or of a block in a grid. It works on arrays too."""
    return linear % shape[0], linear // shape[0] % shape[1], linear // (shape[0] * shape[1])


def _thread(axis: int, batch: Batch) -> Any:
    return coordinates(np.arange(batch.shape[1] * 32).reshape(1, -1, 32), batch.launch.block)[axis]


def _block(axis: int, batch: Batch) -> Any:
    blocks = np.array(batch.blocks).reshape(-1, 1, 1)
    return coordinates(blocks, batch.launch.grid)[axis]


_BY_AXIS: dict[str, Callable[[int, Batch], Any]] = {
    "tid": _thread,
    "ctaid": _block,
    "ntid": lambda axis, batch: batch.launch.block[axis],
    "nctaid": lambda axis, batch: batch.launch.grid[axis],
}

SPECIAL_REGISTERS: dict[str, Callable[[Batch], Any]] = {
    **{
        f"%{name}.{letter}": partial(function, axis)
        for name, function in _BY_AXIS.items()
        for axis, letter in enumerate("xyz")
    },
    "%laneid": lambda batch: LANES,
    "%lanemask_eq": lambda batch: 1 << LANES,
    "%lanemask_lt": lambda batch: (1 << LANES) - 1,
    "%lanemask_le": lambda batch: (2 << LANES) - 1,
    "%lanemask_gt": lambda batch: -(2 << LANES),
    "%lanemask_ge": lambda batch: -(1 << LANES),
    "%dynamic_smem_size": lambda batch: batch.launch.shared_bytes,
}
