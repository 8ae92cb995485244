"""Who has touched each byte of a tensor during a launch. Only touched pages take memory."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ptxemu.datatypes import WARP, Array
from ptxemu.machine.patterns import Pattern
from ptxemu.machine.regions import Region
from ptxemu.program.instruction import Instruction

PAGE_BITS = 9  # a page covers 512 bytes
WIDEST = 16


class Lanes:
    """The threads of an access, as positions in the batch, and how far each is from the lowest
    address. `distances` has no idle lanes."""

    def __init__(self, positions: Array, distances: Array) -> None:
        self.positions, self.distances = positions, distances

    @cached_property
    def order(self) -> Array | None:
        """Sorts the lanes by address, and then by thread. None if each has its own address."""
        if (self.distances[1:] > self.distances[:-1]).all() or np.diff(
            np.sort(self.distances)
        ).all():
            return None
        return np.argsort(self.distances, kind="stable")

    @cached_property
    def gap(self) -> int:
        """The least distance between two lanes' addresses, or 0 for a lane that is alone."""
        return int(np.diff(np.sort(self.distances)).min()) if len(self.distances) > 1 else 0

    @cached_property
    def ends(self) -> tuple[Array, Array, Array]:
        """Each address, with its lowest and its highest thread."""
        if self.order is None:
            return self.distances, self.positions, self.positions
        distances, positions = self.distances[self.order], self.positions[self.order]
        steps = np.flatnonzero(np.diff(distances))
        first, last = np.r_[0, steps + 1], np.r_[steps, -1]
        return distances[first], positions[first], positions[last]

    @cached_property
    def sharers(self) -> tuple[Array, Array]:
        """Pairs of lanes, by their numbers here, that have one address."""
        assert self.order is not None
        same = np.flatnonzero(np.diff(self.distances[self.order]) == 0)
        return self.order[same], self.order[same + 1]


def _lanes(pattern: Pattern, one_for_each_block: bool) -> Lanes:
    mask = pattern.mask
    lanes = Lanes(mask.positions, mask.pick(pattern.distances))
    if not one_for_each_block or lanes.order is None:
        return lanes
    (first, second), blocks = lanes.sharers, lanes.positions // (mask.shape[1] * WARP)
    copies = second[blocks[first] == blocks[second]]
    return Lanes(np.delete(lanes.positions, copies), np.delete(lanes.distances, copies))


@dataclass(slots=True, eq=False)
class Visit:
    """One instruction's access to one tensor."""

    kind: str  # "load", "peek", "store" or "atomic"
    instruction: Instruction
    pattern: Pattern
    offset: int
    width: int
    first_thread: int  # of the batch, in the grid
    time: int
    replicated: bool  # threads of a block that share an address count as the lowest of them

    @property
    def lanes(self) -> Lanes:
        return self.pattern.memo(("lanes", self.replicated), _lanes, self.replicated)


class Stamps:
    """Packs a thread of the grid, a time and an instruction into one number. 0 is nobody."""

    def __init__(self, threads: int, instructions: int) -> None:
        self._thread, self._time = 63 - threads.bit_length(), instructions.bit_length()

    def of(self, visit: Visit, positions: Array) -> Array:
        rest = visit.time << self._time | visit.instruction.number
        return (positions << self._thread) + ((visit.first_thread + 1) << self._thread | rest)

    def thread(self, stamps: Array) -> Array:
        return (stamps >> self._thread) - 1

    def time(self, stamps: Array) -> Array:
        return (stamps & (1 << self._thread) - 1) >> self._time

    def instruction(self, stamps: Array) -> Array:
        return stamps & (1 << self._time) - 1


class History:
    """For each cell, the stamp of its writer, and four for each other kind of visitor since.

    The four are the lowest and the highest thread, and the latest two. If any other thread, warp or
    block has been here, one of them shows it. A "twin" stored the value that the writer did. Cells
    are as wide as the narrowest access.
    """

    def __init__(self, region: Region, stamps: Stamps) -> None:
        self.grain, self.tables = WIDEST, dict[str, Array]()
        self._stamps, self._shift = stamps, region.base % WIDEST
        self._pages = np.zeros((region.size + WIDEST >> PAGE_BITS) + 1, np.int32)
        self._used = self._room = 1  # pages in each table, of which the first stays empty

    def fit(self, width: int) -> None:
        """Make the cells fine enough for an access of this width."""
        if width < self.grain:
            finer, self.grain = self.grain // width, width
            self.tables = {kind: table.repeat(finer, axis=1) for kind, table in self.tables.items()}

    def offsets(self, visit: Visit, distances: Array) -> Array:
        """Where in the tensor each piece of each lane's item is."""
        if visit.width == self.grain:
            return distances + visit.offset
        return (distances[:, None] + np.arange(0, visit.width, self.grain) + visit.offset).ravel()

    def for_each_piece(self, visit: Visit, row: Array) -> Array:
        return row if visit.width == self.grain else row.repeat(visit.width // self.grain)

    def cells(self, offsets: Array, add: bool = False) -> Array:
        offsets = offsets + self._shift
        numbers = offsets >> PAGE_BITS
        pages = self._pages.take(numbers)
        if add and not pages.all():
            self._add(numbers[pages == 0])
            pages = self._pages.take(numbers)
        places = pages.astype(np.int64) << PAGE_BITS | offsets & (1 << PAGE_BITS) - 1
        return places >> self.grain.bit_length() - 1

    def record(self, visit: Visit, repeats: Array | None = None) -> None:
        """`repeats` are the cells in which a store leaves what was stored before."""
        self.fit(visit.width)
        distances, lowest, highest = visit.lanes.ends
        cells = self.cells(self.offsets(visit, distances), add=True)
        last = self.for_each_piece(visit, self._stamps.of(visit, highest))
        alone = lowest is highest
        if visit.kind == "store":
            new = slice(None) if repeats is None else ~np.isin(cells, repeats)
            for kind in self.tables.keys() - {"store"}:  # whoever came before is ordered before it
                for row in self.tables[kind]:
                    row[cells[new]] = 0
            self._table("store")[0][cells[new]] = last[new]
            if alone and repeats is None:
                return
        first = last if alone else self.for_each_piece(visit, self._stamps.of(visit, lowest))
        self._join(self._table("twin" if visit.kind == "store" else visit.kind), cells, first, last)

    def _join(self, table: Array, cells: Array, first: Array, last: Array) -> None:
        if not (latest := table[2].take(cells)).any():
            table[0][cells], table[1][cells], table[2][cells] = first, last, last
            table[3][cells] = first
            return
        thread = self._stamps.thread
        lowest, highest, before = (table[row].take(cells) for row in (0, 1, 3))
        table[0][cells] = np.where((latest == 0) | (thread(first) <= thread(lowest)), first, lowest)
        table[1][cells], table[2][cells] = np.maximum(highest, last), last
        before = np.where(thread(latest) == thread(last), before, latest)
        table[3][cells] = np.where(first == last, before, first)

    def _table(self, kind: str) -> Array:
        if kind not in self.tables:
            self.tables[kind] = self._empty(1 if kind == "store" else 4)
        return self.tables[kind]

    def _empty(self, rows: int) -> Array:
        return np.zeros((rows, (self._room << PAGE_BITS) // self.grain), np.int64)

    def _add(self, numbers: Array) -> None:
        numbers = np.unique(numbers[np.diff(numbers, prepend=-1) != 0])
        self._pages[numbers] = np.arange(self._used, self._used + numbers.size)
        self._used += numbers.size
        if self._used > self._room:
            self._room = min(max(self._used, 4 * self._room), self._pages.size + 1)
            for kind, old in self.tables.items():
                self.tables[kind] = self._empty(len(old))
                self.tables[kind][:, : old.shape[1]] = old
