"""Bulk copies as the rest of the model knows accesses: as if lanes had moved 16 bytes each."""

from collections.abc import Hashable

import numpy as np

from ptxemu.datatypes import WARP, Array
from ptxemu.machine.masks import Mask, MaskTable
from ptxemu.machine.outlines import Axes, Outlines
from ptxemu.machine.patterns import Pattern

WIDTH = 16
MOST_BYTES = 1 << 28  # that one block copies in the turns that are run


class Patterns:
    """A loop copies boxes of the same shapes, the same distances apart, so each is made once."""

    def __init__(self) -> None:
        self._made: dict[Hashable, Pattern | None] = {}
        self.bytes = 0

    def find(self, mask: Mask, copies: Outlines) -> tuple[Pattern, int] | None:
        """The pattern of one instruction's copies and its lowest address, unless all are empty."""
        starts = [
            region.base + at for region, at in zip(copies.regions, copies.starts, strict=True)
        ]
        lowest = min(starts)
        shapes = tuple(zip([at - lowest for at in starts], copies.axes, strict=True))
        if (key := (mask.key, shapes)) not in self._made:
            self._made[key] = _pattern(mask, shapes)
        self.bytes += copies.sizes[0]
        pattern = self._made[key]
        return (pattern, lowest) if pattern else None


def _pattern(mask: Mask, shapes: tuple[tuple[int, Axes], ...]) -> Pattern | None:
    blocks, warps, _ = mask.shape
    parts: list[list[Array]] = [[np.empty(0, np.int64)] for _ in range(blocks)]
    for position, (start, ((count, size), *outer)) in zip(mask.positions, shapes, strict=True):
        offsets = start + np.arange(0, count * size, WIDTH)
        for rows, stride in outer:
            offsets = (np.arange(rows)[:, None] * stride + offsets).reshape(-1)
        parts[position // (warps * WARP)].append(offsets)
    each = [np.concatenate(part) for part in parts]
    flat = np.full((blocks, -(-max(map(len, each)) // WARP) * WARP), -1)
    for row, offsets in zip(flat, each, strict=True):
        row[: len(offsets)] = offsets
    distances = flat.reshape(blocks, flat.shape[1] // WARP, WARP)
    lanes = MaskTable((blocks, distances.shape[1], WARP)).find(distances >= 0)
    return Pattern(distances, int(distances.max()), lanes) if lanes else None
