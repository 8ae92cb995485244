"""Which bits of a shared or local array are undefined."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ptxemu.datatypes import UNITS, Array, split
from ptxemu.machine.regions import Region
from ptxemu.undefined.origin_pages import OriginPages

if TYPE_CHECKING:
    from ptxemu.machine.access import Part

KEPT_ACCESSES = 1 << 14
QUICK_SCAN_BYTES = 1 << 18


class Storage:
    """Three things keep this cheap. One row stands for all blocks while they write alike. An
    access that was found defined is remembered, since a loop repeats it. And once the whole array
    is defined, nothing is looked up."""

    def __init__(self, region: Region) -> None:
        self._region = region
        self._rows = len(region.rows)
        self._bits = np.zeros((1 if region.space == "shared" else self._rows, region.stride), "u1")
        self._bits[:, : region.size] = 0xFF
        self._origins: OriginPages | None = (
            None  # of undefined values that were stored; 0: unwritten
        )
        self._defined: set[tuple[object, int, int]] = set()
        self._complete = False
        self._grew = False  # since `_complete` was worked out

    def read(self, part: Part, width: int) -> Array | None:
        """The marks of each lane's bytes, or None if all are defined."""
        if self._complete or (key := _key(part, width)) in self._defined:
            return None
        if self._grew and self._bits.size <= QUICK_SCAN_BYTES:
            self._grew, self._complete = False, not np.count_nonzero(self._bits)
        indices = self._indices(part, width)
        bits = split(self._items(part, width).take(indices), np.uint8)
        if np.count_nonzero(bits):
            bits = bits * part.pattern.mask.bits[..., None]
        if not np.count_nonzero(bits):
            self._remember(key)
            return None
        if self._origins is None:
            return bits.astype(np.int64)
        return (self._origins.take(_bytes(part, indices, width)) << 8 | bits) * (bits != 0)

    def define(self, part: Part, width: int) -> None:
        if self._complete or (key := _key(part, width)) in self._defined:
            return
        if len(self._bits) < self._rows and part.pattern.same_in_every_block:
            indices = self._indices(part, width)
        else:
            self._spell_out()
            indices = part.pattern.active_indices(self._region, width)
        self._items(part, width)[indices] = 0
        self._grew = True
        self._remember(key)

    def write(self, part: Part, marked: Array, lanes: Array) -> None:
        """Store these marks of bytes, for those of the part's threads that are in `lanes`."""
        if not (mask := part.pattern.mask.where(lanes)):
            return
        origins, width = self._spoil(), marked.shape[3]
        places = _bytes(part, mask.pick(part.pattern.indices(self._region, width)), width)
        marked = np.broadcast_to(marked, (*mask.shape, width))
        marked = marked[np.broadcast_to(mask.bits, mask.shape)]
        self._bits.put(places, marked.astype(np.uint8))
        origins.put(places, marked >> 8)

    def define_bits(self, part: Part, bits: Array) -> None:
        self._spell_out()
        indices = part.pattern.active_indices(self._region, bits.itemsize)
        np.bitwise_and.at(self._items(part, bits.itemsize), indices, part.pattern.mask.pick(~bits))
        self._grew = True

    def marks_at(self, places: Array) -> Array | None:
        """The marks of these bytes of the region's data, or None if all are defined."""
        if self._complete or not np.count_nonzero(bits := self._bits.take(places, mode="wrap")):
            return None
        origins = 0 if self._origins is None else self._origins.take(places)
        return (origins << 8 | bits.astype(np.int64)) * (bits != 0)

    def define_bytes(self, places: Array, width: int) -> None:
        if not self._complete:
            self._spell_out()
            self._bits.reshape(-1).view(UNITS[width])[places // width] = 0
            self._grew = True

    def set_rows(self, threads: Array, size: int, bits: int) -> None:
        """Make the start of some threads' local memory defined (0) or unwritten (0xFF)."""
        self._bits[threads, :size] = bits
        if bits:
            self._forget()
            if self._origins is not None:
                self._origins.clear(threads, size)

    def copy_rows(self, source: Storage, threads: Array, size: int) -> None:
        bits = source._bits[threads, :size]
        self._bits[threads, :size] = bits
        if np.count_nonzero(bits):
            origins = self._spoil()
            origins.clear(threads, size)
            if source._origins is not None:
                rows, columns = np.nonzero(bits)
                old, new = (threads[rows] * s._region.stride + columns for s in (source, self))
                origins.put(new, source._origins.take(old))

    def _indices(self, part: Part, width: int) -> Array:
        if len(self._bits) == self._rows:
            return part.pattern.indices(self._region, width)
        return part.pattern.memo(("in a row", width), lambda pattern: pattern.distances // width)

    def _items(self, part: Part, width: int) -> Array:
        return self._bits.reshape(-1)[part.offset :].view(UNITS[width])

    def _remember(self, key: tuple[object, int, int]) -> None:
        if len(self._defined) >= KEPT_ACCESSES:
            self._defined.clear()
        self._defined.add(key)

    def _forget(self) -> None:
        self._complete = False
        self._defined.clear()

    def _spell_out(self) -> None:
        if len(self._bits) < self._rows:
            self._bits = self._bits.repeat(self._rows, axis=0)

    def _spoil(self) -> OriginPages:
        """Get ready to hold undefined values. Returns the place for their origins."""
        self._forget()
        self._spell_out()
        if self._origins is None:
            self._origins = OriginPages(self._rows, self._region.stride)
        return self._origins


def _key(part: Part, width: int) -> tuple[object, int, int]:
    """A token stands for the pattern, whose arrays must not be kept alive."""
    return part.pattern.memo("token", lambda _: object()), part.offset, width


def _bytes(part: Part, indices: Array, width: int) -> Array:
    return (part.offset + indices * width)[..., None] + np.arange(width)
