"""Where the undefined values in a shared or local array came from."""

import numpy as np

from ptxemu.datatypes import Array

PAGE = 16  # bytes of the array; a region's stride is a multiple of it


class OriginPages:
    """A number for each byte, which is 0 at first. Only pages that get another take memory."""

    def __init__(self, rows: int, stride: int) -> None:
        self._pages = np.zeros((rows, stride // PAGE), np.int32)
        self._table = np.zeros((1, PAGE), np.int64)  # its first page stays empty
        self._used = 1

    def take(self, places: Array) -> Array:
        return self._table[self._pages.take(places // PAGE), places % PAGE]

    def put(self, places: Array, origins: Array) -> None:
        numbers = places // PAGE
        self._add(np.unique(numbers[(origins != 0) & (self._pages.take(numbers) == 0)]))
        self._table[self._pages.take(numbers), places % PAGE] = origins

    def clear(self, rows: Array, size: int) -> None:
        """Zero the first bytes of some rows."""
        whole, rest = divmod(size, PAGE)
        pages = self._pages[rows, :whole]
        self._table[pages[pages != 0]] = 0
        if rest:
            self._table[self._pages[rows, whole], :rest] = 0

    def _add(self, numbers: Array) -> None:
        self._pages.put(numbers, np.arange(self._used, self._used + numbers.size))
        self._used += numbers.size
        if self._used > len(old := self._table):
            room = min(max(self._used, 2 * len(old)), self._pages.size + 1)
            self._table = np.zeros((room, PAGE), np.int64)
            self._table[: len(old)] = old
