"""The special registers, such as %tid.x. Clocks and %smid are absent: only a GPU has them."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ptxemu.datatypes import LANES
from ptxemu.errors import Dim3

if TYPE_CHECKING:
    from ptxemu.launching import Launch
    from ptxemu.machine.batch import Batch


def coordinates(linear: Any, shape: Dim3) -> tuple[Any, Any, Any]:
    """The (x, y, z) of a thread in a block, or of a block in a grid. It works on arrays too."""
    return linear % shape[0], linear // shape[0] % shape[1], linear // (shape[0] * shape[1])


def _thread(axis: int, batch: Batch) -> Any:
    return coordinates(np.arange(batch.shape[1] * 32).reshape(1, -1, 32), batch.launch.block)[axis]


def _clusters(launch: Launch) -> Dim3:
    x, y, z = (blocks // each for blocks, each in zip(launch.grid, launch.cluster, strict=True))
    return x, y, z


def block_coordinates(number: Any, launch: Launch) -> tuple[Any, Any, Any]:
    """Blocks are numbered cluster by cluster."""
    cluster, rank = divmod(number, launch.cluster_size)
    places = (
        coordinates(cluster, _clusters(launch)),
        launch.cluster,
        coordinates(rank, launch.cluster),
    )
    x, y, z = (outer * size + inner for outer, size, inner in zip(*places, strict=True))
    return x, y, z


def block_number(index: Dim3, grid: Dim3, cluster: Dim3) -> int:
    """The inverse of `block_coordinates`."""
    outer = inner = 0
    for at, blocks, size in reversed(list(zip(index, grid, cluster, strict=True))):
        outer, inner = outer * (blocks // size) + at // size, inner * size + at % size
    return outer * math.prod(cluster) + inner


def _numbers(batch: Batch) -> Any:
    return np.array(batch.blocks).reshape(-1, 1, 1)


def _block(axis: int, batch: Batch) -> Any:
    return block_coordinates(_numbers(batch), batch.launch)[axis]


_BY_AXIS: dict[str, Callable[[int, Batch], Any]] = {
    "tid": _thread,
    "ctaid": _block,
    "ntid": lambda axis, batch: batch.launch.block[axis],
    "nctaid": lambda axis, batch: batch.launch.grid[axis],
    "clusterid": lambda axis, batch: _block(axis, batch) // batch.launch.cluster[axis],
    "nclusterid": lambda axis, batch: _clusters(batch.launch)[axis],
    "cluster_ctaid": lambda axis, batch: _block(axis, batch) % batch.launch.cluster[axis],
    "cluster_nctaid": lambda axis, batch: batch.launch.cluster[axis],
}

SPECIAL_REGISTERS: dict[str, Callable[[Batch], Any]] = {
    **{
        f"%{name}.{letter}": partial(function, axis)
        for name, function in _BY_AXIS.items()
        for axis, letter in enumerate("xyz")
    },
    "%cluster_ctarank": lambda batch: _numbers(batch) % batch.launch.cluster_size,
    "%cluster_nctarank": lambda batch: batch.launch.cluster_size,
    "%is_explicit_cluster": lambda batch: "cluster" in batch.launch.program.kernel.directives,
    "%laneid": lambda batch: LANES,
    "%lanemask_eq": lambda batch: 1 << LANES,
    "%lanemask_lt": lambda batch: (1 << LANES) - 1,
    "%lanemask_le": lambda batch: (2 << LANES) - 1,
    "%lanemask_gt": lambda batch: -(2 << LANES),
    "%lanemask_ge": lambda batch: -(1 << LANES),
    "%dynamic_smem_size": lambda batch: batch.launch.shared_bytes,
}
