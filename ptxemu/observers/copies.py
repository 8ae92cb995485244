"""The asynchronous copies that are under way."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ptxemu.datatypes import Array, uniform
from ptxemu.machine.access import Access, Part
from ptxemu.machine.masks import Mask, Shape
from ptxemu.machine.patterns import Pattern
from ptxemu.machine.regions import Region
from ptxemu.observers.ledger import Race, changes
from ptxemu.observers.shadow import Touch


@dataclass
class _Copy:
    touch: Touch
    footprint: int
    group: Array  # how many groups each thread had committed before it
    ties: int  # and how many ties had been made


@dataclass
class _Tie:
    """Threads have tied their earlier copies to the current phase of an mbarrier."""

    number: int
    barrier: Part
    phase: Array
    time: int


class Copies:
    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._committed = uniform(0, np.int64)
        self._copies: dict[object, _Copy] = {}
        self._footprints: dict[Region, int] = {}
        self._ties: list[_Tie] = []
        self._ties_made = 0

    def start(self, touch: Touch, footprint: int) -> None:
        part = touch.part
        self._copies[part.region, part.pattern, part.offset, touch.width] = _Copy(
            touch, footprint, self._committed, self._ties_made
        )
        self._footprints[part.region] = self._footprints.get(part.region, 0) | footprint

    def commit(self, mask: Mask) -> None:
        self._committed = self._committed + mask.bits

    def finish(self, mask: Mask, pending: int) -> list[Touch]:
        """The copies that these threads have now waited for."""
        limit = self._committed - pending
        return self._finish(lambda copy: mask.bits & (copy.group < limit))

    def tie(self, arrival: Access, time: int) -> None:
        for part in arrival.parts:
            self._ties.append(_Tie(self._ties_made, part, _phase(part), time))
            self._ties_made += 1

    def finish_tied(self, wait: Access) -> list[Touch]:
        """The copies that a test of an mbarrier finds complete, each with the time of its tie."""
        finished = []
        for tie, part in product(self._ties, wait.parts):
            if part.region is tie.barrier.region:
                over = np.isin(_words(tie.barrier), part.pattern.mask.pick(_words(part)))
                over = over & (_phase(tie.barrier) != tie.phase) & tie.barrier.pattern.mask.bits
                if over.any():
                    copies = self._finish(lambda copy: over & (copy.ties <= tie.number))  # noqa: B023
                    finished += [replace(touch, time=tie.time) for touch in copies]
        oldest = min((copy.ties for copy in self._copies.values()), default=self._ties_made)
        self._ties = [tie for tie in self._ties if tie.number >= oldest]
        return finished

    def _finish(self, threads_done: Callable[[_Copy], Array]) -> list[Touch]:
        finished = []
        for key, copy in list(self._copies.items()):
            threads = copy.touch.part.pattern.mask
            if done := threads.where(threads_done(copy)):
                finished.append(_narrowed(copy.touch, done))
                if rest := None if done is threads else threads.without(done):
                    copy.touch = _narrowed(copy.touch, rest)
                else:
                    del self._copies[key]
        self._footprints = {}
        for copy in self._copies.values():
            region = copy.touch.part.region
            self._footprints[region] = self._footprints.get(region, 0) | copy.footprint
        return finished

    def check(self, touch: Touch, footprint: int, values: Array | None) -> None:
        """Raise a Race if the access touches a byte that a copy may not have written yet."""
        region = touch.part.region
        if not footprint & self._footprints.get(region, 0):
            return
        for copy in self._copies.values():
            if copy.touch.part.region is not region or not copy.footprint & footprint:
                continue
            grain = min(touch.width, copy.touch.width)
            cells, copied = (each.cells(grain, one_block=False) for each in (touch, copy.touch))
            places, taken = (c.block * region.stride + c.offset for c in (cells, copied))
            cells = cells.select(np.isin(places, taken))
            if values is not None and cells.thread.size:
                cells = cells.select(changes(region, cells, grain, values, self._shape))
            if cells.thread.size:
                copier = copied.thread[taken == cells.block[0] * region.stride + cells.offset[0]]
                raise Race.at(cells, grain, copy.touch.stamps(copier), "copy")


def _words(barrier: Part) -> Array:
    return barrier.pattern.indices(barrier.region, 8) + barrier.offset // 8


def _phase(barrier: Part) -> Array:
    return barrier.read(8) >> 63


def _narrowed(touch: Touch, mask: Mask) -> Touch:
    pattern = touch.part.pattern
    if mask is pattern.mask:
        return touch
    return replace(
        touch, part=replace(touch.part, pattern=Pattern(pattern.distances, pattern.span, mask))
    )
