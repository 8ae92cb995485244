"""Which accesses are ordered by flags, locks and tickets in global memory.

A warp releases a word by an atomic or volatile write, and acquires it by a read whose result it
uses. An access is ordered before another if a fence and a release follow it, and the other comes
after a later acquire of that word, or of one that passed the news on. These events are only logged
until two accesses call for a search, which most launches never do.
"""

import heapq
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ptxemu.datatypes import WARP, Array
from ptxemu.machine.access import Access
from ptxemu.machine.batch import Batch
from ptxemu.machine.masks import Mask
from ptxemu.machine.patterns import Pattern
from ptxemu.observers.clocks import Clocks

WORD = 4
Turn = tuple[int, int]  # a time, and a warp of the grid: one instruction's atomics go in that order


class Deed(NamedTuple):
    """An earlier access."""

    warp: int  # of the grid
    time: int
    needs_fence: bool  # a read is over once the thread has its value; a write may linger
    word: int  # that it wrote, if it is itself an atomic; or else -1


@dataclass(slots=True)
class _Event:
    pattern: Pattern
    address: int
    width: int
    first_warp: int
    time: int
    acquires: bool
    known: Array | None  # of a release, by (block, warp): until when it is ordered after that warp
    fenced: Array  # and until when a fence has followed that warp's writes

    def covers(self, releaser: int, warp: int, fenced: bool) -> int:
        """Until when this release by one warp of a block comes after what another did."""
        assert self.known is not None
        at = warp - self.first_warp
        time = self.time + 1 if warp == releaser else self.known.item(at)
        return min(time, self.fenced.item(at)) if fenced else time


class Signals:
    def __init__(self, warps_per_block: int) -> None:
        self._warps = warps_per_block
        self._log: list[_Event] = []
        # By block, then by warp and word, in order of time.
        self._acquires: dict[int, dict[tuple[int, int], list[int]]] = defaultdict(dict)
        self._releases: dict[int, dict[tuple[int, int], list[_Event]]] = defaultdict(dict)
        self._releasers: dict[int, set[int]] = defaultdict(set)  # by word

    def begin_batch(self, batch: Batch, clocks: Clocks) -> None:
        self._first_warp, self._clocks = batch.blocks.start * self._warps, clocks
        self._fenced = np.zeros(batch.shape[:2], np.int32)

    def fence(self, mask: Mask) -> None:
        self._clocks.now += 1
        known = np.where(mask.in_warp, self._clocks.now, self._clocks.known(mask.in_warp))
        self._fenced = np.maximum(self._fenced, known)

    def note(self, access: Access, releases: bool, acquires: bool) -> None:
        known = self._clocks.known(access.pattern.mask.in_warp) if releases else None
        where = access.pattern, access.address, access.port.width, self._first_warp
        self._log.append(_Event(*where, self._clocks.now, acquires, known, self._fenced))
        self._clocks.now += 1

    def note_cluster(self, mask: Mask, size: int, releases: bool) -> None:
        """A cluster's barrier is like a flag that all of it sets and then reads. No tensor has the
        address that stands for it."""
        blocks = self._first_warp // self._warps + np.arange(mask.shape[0]).reshape(-1, 1, 1)
        known = self._clocks.known(mask.in_warp) if releases else None
        where = Pattern(blocks // size * WORD, 0, mask), 0, WORD, self._first_warp
        self._log.append(_Event(*where, self._clocks.now, not releases, known, self._fenced))
        self._clocks.now += 1

    def first_unordered(self, deeds: Sequence[Deed], warps: Sequence[int]) -> int | None:
        """The first of the deeds that is not ordered before what its warp in `warps` does now."""
        self._index()
        released: dict[Deed, dict[int, Turn]] = {}
        acquired: dict[int, dict[int, Turn]] = {}
        for number, (deed, warp) in enumerate(zip(deeds, warps, strict=True)):
            if deed not in released:
                released[deed] = self._released(deed)
            if warp not in acquired:
                known = self._clocks.known_to(*divmod(warp - self._first_warp, self._warps))
                acquired[warp] = {word: turn for turn, word in sorted(self._acquired(warp, known))}
            if not self._reaches(released[deed], acquired[warp]):
                return number
        return None

    def lacks(self, deed: Deed, warp: int) -> str | None:
        """What would make a signal order this deed: a "fence", a "barrier", or neither."""
        fenced = deed._replace(needs_fence=False)
        for mend, mended in (("fence", fenced), ("barrier", fenced._replace(time=-1, word=-1))):
            if self.first_unordered([mended], [warp]) is None:
                return mend
        return None

    def _index(self) -> None:
        for event in self._log:
            mask = event.pattern.mask
            words = mask.pick(event.pattern.distances) + event.address
            warps = (mask.positions // WARP + event.first_warp).tolist()
            for start in range(0, event.width, WORD):
                for key in set(zip(warps, ((words + start) // WORD).tolist(), strict=True)):
                    block = key[0] // self._warps
                    if event.acquires:
                        self._acquires[block].setdefault(key, []).append(event.time)
                    if event.known is not None:
                        self._releases[block].setdefault(key, []).append(event)
                        self._releasers[key[1]].add(key[0])
        self._log.clear()

    def _released(self, deed: Deed) -> dict[int, Turn]:
        """For each word, the first release that tells of the deed."""
        first = {deed.word: (deed.time, deed.warp)} if deed.word >= 0 else {}
        for (warp, word), events in self._releases[deed.warp // self._warps].items():
            how = warp, deed.warp, deed.needs_fence
            at = bisect_right(events, deed.time, key=lambda event: event.covers(*how))
            if at < len(events):
                turn = events[at].time, warp
                first[word] = min(turn, first.get(word, turn))
        return first

    def _acquired(self, warp: int, known: Sequence[int]) -> Iterator[tuple[Turn, int]]:
        """The latest acquires in a warp's block, by each warp before its time in `known`."""
        for (other, word), times in self._acquires[warp // self._warps].items():
            if count := bisect_left(times, known[other % self._warps]):
                yield (times[count - 1], other), word

    def _reaches(self, released: dict[int, Turn], acquired: dict[int, Turn]) -> bool:
        """Search back from the acquires, latest first, through the warps that they heard from."""
        if any(word in acquired and turn <= acquired[word] for word, turn in released.items()):
            return True
        if not released:
            return False
        earliest, seen = min(released.values()), set()
        waiting = [(-time, -warp, word) for word, (time, warp) in acquired.items()]
        heapq.heapify(waiting)
        while waiting:
            time, warp, word = heapq.heappop(waiting)
            if (turn := (-time, -warp)) < earliest:
                break
            if word not in seen:
                seen.add(word)
                for before, other in self._passed_on(word, turn):
                    if other in released and released[other] <= before:
                        return True
                    heapq.heappush(waiting, (-before[0], -before[1], other))
        return False

    def _passed_on(self, word: int, turn: Turn) -> Iterator[tuple[Turn, int]]:
        """The acquires that came before the releases of a word, up to a turn."""
        for warp in self._releasers[word]:
            events = self._releases[warp // self._warps][warp, word]
            last = turn[0] - (warp > turn[1])
            if count := bisect_right(events, last, key=lambda event: event.time):
                first = warp - warp % self._warps
                block = range(first, first + self._warps)
                known = [events[count - 1].covers(warp, other, fenced=False) for other in block]
                yield from self._acquired(warp, known)
