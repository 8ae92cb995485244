"""Who has touched each byte of a shared array since the last barrier."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ptxemu.datatypes import Array
from ptxemu.machine.access import Part
from ptxemu.machine.patterns import Pattern
from ptxemu.machine.regions import Region
from ptxemu.machine.transfers import footprint_of
from ptxemu.program.instruction import Instruction

NOBODY = -1
_THREAD, _TIME = 52, 20  # where a stamp keeps them, above the instruction's number


def stamp_thread(stamps: Array) -> Array:
    return stamps >> _THREAD


def stamp_time(stamps: Array) -> Array:
    return (stamps >> _TIME) & 0xFFFFFFFF


def stamp_instruction(stamp: int) -> int:
    return stamp & ((1 << _TIME) - 1)


@dataclass(slots=True)
class Cells:
    """An access, as one entry for each thread and each piece of its item."""

    block: Array
    thread: Array
    offset: Array  # of the piece, in the array
    within: Array  # of the piece, in the item

    def select(self, chosen: Array) -> Cells:
        return Cells(
            self.block[chosen], self.thread[chosen], self.offset[chosen], self.within[chosen]
        )

    def in_every_block(self, blocks: int) -> Cells:
        parts = (np.tile(part, blocks) for part in (self.thread, self.offset, self.within))
        return Cells(np.arange(blocks).repeat(len(self.thread)), *parts)


@dataclass(slots=True, eq=False)
class Touch:
    """One instruction's access to one shared array."""

    kind: str  # "load", "store" or "atomic"
    instruction: Instruction
    part: Part
    width: int
    time: int

    @property
    def footprint(self) -> int:
        """The bytes that it touches in any block, as the bits of a number."""
        return (
            self.part.pattern.memo(("footprint", self.width), _footprint, self.width)
            << self.part.offset
        )

    @property
    def sharers(self) -> tuple[Array, Array]:
        """Pairs of threads, as positions in the batch, that have one address."""
        return self.part.pattern.memo("sharers", _sharers)

    def cells(self, grain: int, one_block: bool) -> Cells:
        pattern, how = self.part.pattern, (self.width, grain, one_block)
        small = one_block or grain == self.width
        cells = pattern.memo(("cells", *how), _cells, *how) if small else _cells(pattern, *how)
        return Cells(cells.block, cells.thread, cells.offset + self.part.offset, cells.within)

    def stamps(self, threads: Array) -> Array:
        return threads << _THREAD | (self.time << _TIME | self.instruction.number)


def _footprint(pattern: Pattern, width: int) -> int:
    return footprint_of(pattern.distances, width)


def _cells(pattern: Pattern, width: int, grain: int, one_block: bool) -> Cells:
    mask = pattern.mask
    count = mask.lanes // mask.shape[0] if one_block else mask.lanes
    within = np.tile(np.arange(0, width, grain), count)
    positions = mask.positions[:count].repeat(width // grain)
    distances = mask.pick(pattern.distances)[:count].repeat(width // grain)
    return Cells(*np.divmod(positions, mask.shape[1] * 32), distances + within, within)


def _sharers(pattern: Pattern) -> tuple[Array, Array]:
    cells = _cells(pattern, 1, 1, pattern.same_in_every_block)
    places = cells.block * (pattern.span + 1) + cells.offset
    order = np.argsort(places, kind="stable")
    same = np.flatnonzero(np.diff(places[order]) == 0)
    threads = pattern.mask.shape[1] * 32
    positions = (cells.block * threads + cells.thread)[order]
    blocks = (
        np.arange(pattern.mask.shape[0] if pattern.same_in_every_block else 1)[:, None] * threads
    )
    return (positions[same] + blocks).reshape(-1), (positions[same + 1] + blocks).reshape(-1)


class Shadow:
    """Stamps for each cell: its writer, and four each of its readers and its atomic updaters.

    The four are the highest and lowest thread of all, and of the latest access. If any other
    thread or any other warp has been here, one of them shows it. Cells are as wide as the
    narrowest access, and there is one row of them until blocks behave differently.
    """

    def __init__(self, region: Region, blocks: int) -> None:
        self.grain, self.rows = 16, 1
        self._stride, self._blocks = region.stride, blocks
        self._stamps: dict[str, Array] = {}

    def fit(self, touch: Touch) -> Cells:
        """Make the cells fine enough for this access, and give those that it touches."""
        finer = max(self.grain // touch.width, 1)
        more = 1 if touch.part.pattern.same_in_every_block else self._blocks // self.rows
        if finer > 1 or more > 1:
            self.grain, self.rows = self.grain // finer, self.rows * more
            self._stamps = {
                kind: np.tile(stamps.repeat(finer, axis=1), more)
                for kind, stamps in self._stamps.items()
            }
        return touch.cells(self.grain, self.rows < self._blocks)

    def places(self, cells: Cells) -> Array:
        if self.rows == 1:
            return cells.offset // self.grain
        return (cells.block * self._stride + cells.offset) // self.grain

    def stamps(self, kind: str) -> Array:
        if kind not in self._stamps:
            shape = 1 if kind == "store" else 4, self.rows * self._stride // self.grain
            self._stamps[kind] = np.full(shape, NOBODY)
        return self._stamps[kind]

    def record(self, kind: str, touch: Touch, cells: Cells) -> None:
        table, places, stamps = self.stamps(kind), self.places(cells), touch.stamps(cells.thread)
        table[0][places] = stamps
        if kind != "store":
            table[1][places[::-1]] = stamps[::-1]
            np.maximum.at(table[2], places, stamps)
            np.minimum.at(table[3].view(np.uint64), places, stamps.view(np.uint64))
