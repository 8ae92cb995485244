"""Sets of threads. Equal sets are one object, so whatever is worked out about one is kept."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ptxemu.datatypes import Array, across_lanes, ballot, squeezed

Shape = tuple[int, int, int]  # blocks, warps, 32
Thread = tuple[int, int, int]  # a position in such a shape

KEPT_MASKS = 128


class Mask:
    """A set of a batch's threads that is not empty. `bits` broadcasts to `shape`."""

    def __init__(self, table: MaskTable, bits: Array) -> None:
        self.table = table
        self.shape = table.shape
        self.bits = bits
        self.key = _key(bits)
        self.lanes = int(np.count_nonzero(bits)) * (table.size // bits.size)
        self.full = bits.size == 1

    def where(self, condition: Array) -> Mask | None:
        """Those of these threads for which `condition` holds: `self` if all, None if none."""
        if condition.size == 1:
            return self if condition.item() else None
        subset = self.table.find(condition if self.full else self.bits & condition)
        return self if subset and subset.lanes == self.lanes else subset

    def without(self, other: Mask) -> Mask | None:
        return self.where(~other.bits)

    def union(self, other: Mask) -> Mask:
        union = self.table.find(self.bits | other.bits)
        assert union
        return union

    @cached_property
    def ballot(self) -> Array:
        """Each warp's lanes, as the bits of a number."""
        return ballot(across_lanes(self.bits))

    @cached_property
    def in_warp(self) -> Array:
        """For each (block, warp), whether it has a thread here."""
        return np.broadcast_to(self.ballot[..., 0] != 0, self.shape[:2])

    @cached_property
    def warps(self) -> int:
        return int(np.count_nonzero(self.in_warp))

    @cached_property
    def whole_warps(self) -> bool:
        return self.lanes == 32 * self.warps

    @cached_property
    def positions(self) -> Array:
        """The threads, as indices into the flattened shape."""
        return np.flatnonzero(np.broadcast_to(self.bits, self.shape))

    def pick(self, value: Array) -> Array:
        """The value that each of these threads has, in one row."""
        if value.shape != self.shape:
            spread = np.empty(self.shape, value.dtype)
            spread[...] = value
            value = spread
        return value.reshape(-1) if self.full else value.reshape(-1).take(self.positions)

    def spread(self, row: Array) -> Array:
        """The inverse of `pick`, with zeros for other threads."""
        if self.full:
            return row.reshape(self.shape)
        value = np.zeros(self.table.size, row.dtype)
        value[self.positions] = row
        return value.reshape(self.shape)

    def first(self, condition: Array | bool = True) -> Thread:
        """The first of these threads for which `condition` holds."""
        chosen = self.bits & condition
        block, warp, lane = np.unravel_index(chosen.argmax(), chosen.shape)
        return int(block), int(warp), int(lane)

    def value_of(self, value: Array, thread: Thread) -> int:
        return int(np.broadcast_to(value, self.shape)[thread])


class MaskTable:
    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.size = shape[0] * shape[1] * shape[2]
        self._masks: dict[tuple[tuple[int, ...], bytes], Mask] = {}

    def find(self, bits: Array) -> Mask | None:
        if not np.count_nonzero(bits):
            return None
        key = _key(bits)
        if key not in self._masks:
            if len(self._masks) > KEPT_MASKS:
                self._masks.clear()
            mask = Mask(self, squeezed(bits))
            self._masks[key] = self._masks.setdefault(mask.key, mask)
        return self._masks[key]


def _key(bits: Array) -> tuple[tuple[int, ...], bytes]:
    return bits.shape, np.packbits(bits).tobytes()
