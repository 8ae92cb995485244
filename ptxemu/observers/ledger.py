"""Finds the races on one shared array between two barriers.

Most accesses overlap none of the opposite kind, which a test on two big integers shows, and are
only logged. The log is played into the shadow when an overlap calls for a look at each thread.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ptxemu.datatypes import Array, split
from ptxemu.machine.masks import Shape
from ptxemu.machine.regions import Region
from ptxemu.observers.clocks import READS, WRITES, Clocks
from ptxemu.observers.shadow import (
    NOBODY,
    Cells,
    Shadow,
    Touch,
    stamp_instruction,
    stamp_thread,
    stamp_time,
)

LONGEST_LOG = 256
CONFLICTS = {
    "load": ("store", "atomic"),
    "atomic": ("store", "load"),
    "store": ("store", "atomic", "load"),
}


@dataclass
class Race(Exception):
    block: int
    thread: int
    offset: int
    size: int
    other_thread: int
    other_instruction: int
    other_kind: str  # a kind of Touch, or "copy" for one that is under way

    @classmethod
    def at(cls, cells: Cells, size: int, stamps: Array, other_kind: str) -> Race:
        """The race of the first of these cells."""
        other = int(stamp_thread(stamps)[0]), stamp_instruction(int(stamps[0]))
        return cls(
            int(cells.block[0]),
            int(cells.thread[0]),
            int(cells.offset[0]),
            size,
            *other,
            other_kind,
        )


def changes(region: Region, cells: Cells, grain: int, values: Array, shape: Shape) -> Array:
    """For each cell, whether storing `values` would change what it holds."""
    unit = f"u{min(grain, 8)}"
    pieces = split(
        np.broadcast_to(values, shape)[cells.block, cells.thread // 32, cells.thread % 32], unit
    )
    steps, rows = np.arange(grain // pieces.itemsize), np.arange(len(pieces))[:, None]
    new = pieces[rows, cells.within[:, None] // pieces.itemsize + steps]
    places = (cells.block * region.stride + cells.offset) // pieces.itemsize
    return (region.data.view(unit)[places[:, None] + steps] != new).any(axis=1)


class Ledger:
    def __init__(self, region: Region, shape: Shape, clocks: Clocks) -> None:
        self.region, self.shape, self.clocks = region, shape, clocks
        self.footprints = {"load": 0, "store": 0, "atomic": 0}
        self.log: dict[object, Touch] = {}
        self.shadow = Shadow(region, shape[0])
        self.equal_stores: dict[object, Touch] = {}  # those that wrote what another thread wrote

    def check(self, touch: Touch, footprint: int, values: Array | None) -> Array | None:
        """Raise the first Race. If a store repeats other threads' stores, give those places."""
        kinds = [kind for kind in CONFLICTS[touch.kind] if footprint & self.footprints[kind]]
        if not kinds:
            return None
        self._play_log()
        cells, repeats = self.shadow.fit(touch), None
        for kind in kinds:
            suspects, stamps = self._unordered(cells, kind)
            if stamps.size and values is not None and kind != "atomic":
                # Storing again what was stored since the barrier can surprise nobody.
                places = self.shadow.places(suspects)
                harmful = changes(self.region, suspects, self.shadow.grain, values, self.shape)
                harmful |= self.shadow.stamps("store")[0][places] == NOBODY
                repeats = places if kind == "store" else repeats
                suspects, stamps = suspects.select(harmful), stamps[harmful]
            elif stamps.size and kind == "store":
                harmful = ~self._knows_the_value(suspects, stamps)
                suspects, stamps = suspects.select(harmful), stamps[harmful]
            if stamps.size:
                raise Race.at(suspects, self.shadow.grain, stamps, kind)
        return repeats

    def add(self, touch: Touch, footprint: int, repeats: Array | None = None) -> None:
        self.footprints[touch.kind] |= footprint
        key = touch.kind, touch.part.pattern, touch.part.offset, touch.width
        if touch.kind == "store" and (repeats is not None or touch.sharers[0].size):
            # A later store of another value races with each of these writers, as with readers.
            self.footprints["load"] |= footprint
            self.equal_stores[key] = touch
            if len(self.equal_stores) > LONGEST_LOG:
                del self.equal_stores[next(iter(self.equal_stores))]
        if repeats is not None:
            cells = self.shadow.fit(touch)
            self.shadow.record("load", touch, cells)
            self.shadow.record(
                "store", touch, cells.select(~np.isin(self.shadow.places(cells), repeats))
            )
            return
        self.log.pop(key, None)
        self.log[key] = touch
        if len(self.log) > LONGEST_LOG // (1 if touch.part.pattern.same_in_every_block else 8):
            self._play_log()

    def _play_log(self) -> None:
        for touch in self.log.values():
            cells = self.shadow.fit(touch)
            self.shadow.record(touch.kind, touch, cells)
            if touch.kind == "store" and touch.sharers[0].size:
                self.shadow.record("load", touch, cells)
        self.log.clear()

    def _unordered(self, cells: Cells, kind: str) -> tuple[Cells, Array]:
        """The cells that have a stamp of this kind which nothing orders before them."""
        stamps = self.shadow.stamps(kind).take(self.shadow.places(cells), axis=1)
        which, row = np.nonzero(((stamps != NOBODY) & (stamp_thread(stamps) != cells.thread)).T)
        cells, stamps = cells.select(which), stamps[row, which]
        if not stamps.size:
            return cells, stamps
        if self.shadow.rows < self.shape[0]:
            cells, stamps = cells.in_every_block(self.shape[0]), np.tile(stamps, self.shape[0])
        earlier = stamp_thread(stamps), stamp_time(stamps)
        ordered = self.clocks.ordered(
            READS if kind == "load" else WRITES, cells.block, *earlier, cells.thread
        )
        return cells.select(~ordered), stamps[~ordered]

    def _knows_the_value(self, cells: Cells, stamps: Array) -> Array:
        """Whether each reader is ordered after some other store of the value that it reads."""
        known = np.zeros(len(stamps), bool)
        size, threads = self.region.stride, self.shape[1] * 32
        wanted = (cells.block * size + cells.offset) * threads
        for store in reversed(self.equal_stores.values()):
            written = store.cells(self.shadow.grain, one_block=False)
            writers = np.sort((written.block * size + written.offset) * threads + written.thread)
            # The writers whose indices are next to the reader's are the likeliest to be ordered.
            above = np.searchsorted(writers, wanted + cells.thread)
            for nearest in (above, above - 1):
                writer = writers[np.clip(nearest, 0, len(writers) - 1)] - wanted
                same = (writer >= 0) & (writer < threads) & (store.time >= stamp_time(stamps))
                time = np.array(store.time)
                known |= same & self.clocks.ordered(
                    WRITES, cells.block, writer * same, time, cells.thread
                )
            if known.all():
                break
        return known
