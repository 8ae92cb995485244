"""Memory that the program and the emulator both map: managed and pinned allocations."""

import mmap
import os
from contextlib import suppress

import numpy as np

from helpers.programs.process import PASSAGE, Order, Process
from ptxemu.datatypes import Array
from ptxemu.machine.regions import GLOBAL_WINDOW, round_up

STRETCH = 1 << 26  # bytes of the shared file that are mapped here at once, at least
WINDOWS = range(5, 80)  # of the emulator's address map: those that a host process can use too


def pages(size: int) -> int:
    return round_up(max(size, 1), mmap.PAGESIZE)


class SharedPages:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._stretch: mmap.mmap | None = None
        self._start = self._next = self._end = PASSAGE  # offsets in the shared file
        self._count = 0
        self._mapped: dict[int, tuple[mmap.mmap, int, bool]] = {}

    def _wanted_address(self) -> int:
        """As far from all earlier ones as can be: each window in turn, halving its gaps."""
        turn, window = divmod(self._count, len(WINDOWS))
        self._count += 1
        fraction = int(f"{(turn + 1) % 2**16:016b}"[::-1], 2)
        return WINDOWS[window] * GLOBAL_WINDOW + fraction * (GLOBAL_WINDOW >> 16)

    def take(self, size: int) -> tuple[int, Array] | None:
        """Its address in the program, and its bytes."""
        length, file = pages(size), self._process.file
        if self._stretch is None or self._next + length > self._end:
            self._start = self._next = self._end
            self._end += max(length, STRETCH)
            os.ftruncate(file, self._end)
            self._stretch = mmap.mmap(file, self._end - self._start, offset=self._start)
        wanted, within = self._wanted_address(), self._next - self._start
        if (address := self._process.order(Order.MAP, wanted, length, self._next)) < 0:
            return None
        self._next += length
        self._mapped[address] = self._stretch, within, address == wanted
        return address, np.frombuffer(self._stretch, np.uint8, size, within)

    def lies_apart(self, address: int) -> bool:
        """False on a host with too few addresses to give the one that was wanted."""
        return self._mapped[address][2]

    def give_back(self, address: int, size: int) -> None:
        stretch, within, out_of_the_way = self._mapped.pop(address)
        # Among the host's own addresses it stays reserved, or malloc's memory would seem freed.
        self._process.order(Order.UNMAP if out_of_the_way else Order.PROTECT, address, pages(size))
        with suppress(OSError):
            stretch.madvise(mmap.MADV_REMOVE, within, pages(size))

    def set_access(self, address: int, size: int, allowed: bool) -> None:
        start, access = address - address % mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_WRITE
        self._process.order(Order.PROTECT, start, pages(address + size - start), access * allowed)
