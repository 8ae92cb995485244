"""The memory that a whole program allocates. It outlasts each launch, at addresses that stay put,
so a pointer may be kept in a struct or in another allocation."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ptxemu.datatypes import Array
from ptxemu.machine.regions import GLOBAL_WINDOW

FIRST_WINDOW = 1 << 14  # above those that a launch gives to its variables and parameters
REACH = GLOBAL_WINDOW // 2  # a stray address is laid at the door of an allocation this near


@dataclass(eq=False)
class Allocation:
    address: int
    size: int
    data: Array | None  # None once it is freed
    name: Callable[[], str]  # asked only when a message or a trace needs it
    space: str = "global"
    reach: int = REACH  # 0 if it lies among the host's own memory


class Heap:
    """`explain` ends the sentence "Thread 0 reads ..." for an address that is in no allocation."""

    def __init__(self, explain: Callable[[int], str | None] = lambda _: None) -> None:
        self.explain = explain
        self._starts: list[int] = []
        self._allocations: list[Allocation] = []
        self._windows = FIRST_WINDOW
        self._bounds: Array | None = None

    def fresh_address(self) -> int:
        """The middle of a window that was never used. No host can reach it."""
        self._windows += 1
        return self._windows * GLOBAL_WINDOW + GLOBAL_WINDOW // 2

    def add(self, allocation: Allocation) -> None:
        place = bisect_right(self._starts, allocation.address)
        self._starts.insert(place, allocation.address)
        self._allocations.insert(place, allocation)
        self._bounds = None

    def live(self) -> Iterator[Allocation]:
        return (one for one in self._allocations if one.data is not None)

    @property
    def size(self) -> int:
        return sum(one.size for one in self.live())

    def holding(self, address: int) -> Allocation | None:
        """The allocation, live or freed, that this address is in or just behind."""
        place = bisect_right(self._starts, address)
        one = self._allocations[place - 1] if place else None
        return one if one and address <= one.address + one.size else None

    def near(self, address: int) -> Allocation | None:
        """The allocation, live or freed, from which this address most likely came."""
        place = bisect_right(self._starts, address)

        def distance(one: Allocation) -> int:
            return max(one.address - address, address - one.address - one.size + 1)

        one = min(self._allocations[max(place - 1, 0) : place + 1], key=distance, default=None)
        return one if one and distance(one) <= one.reach else None

    def starts_near(self, addresses: Array, otherwise: Array) -> Array:
        """The address of `near` for each."""
        if not self._starts:
            return otherwise
        if self._bounds is None:
            rows = [(one.address, one.address + one.size, one.reach) for one in self._allocations]
            self._bounds = np.array(rows, np.int64).T
        starts, ends, reaches = self._bounds
        place = np.searchsorted((ends[:-1] + starts[1:] - 1) // 2, addresses)
        reach = reaches[place]
        is_near = (addresses >= starts[place] - reach) & (addresses < ends[place] + reach)
        return np.where(is_near, starts[place], otherwise)

    def copy(self) -> Self:
        """The live allocations, in fresh memory."""
        twin = type(self)()
        for one in self.live():
            twin.add(replace(one, data=np.array(one.data)))
        return twin
