"""A cover of the bytes that have been touched, which is quick to test."""

from bisect import bisect_left, bisect_right

MOST_SPANS = 4096


class Spans:
    def __init__(self) -> None:
        self._starts: list[int] = []
        self._ends: list[int] = []

    def add(self, start: int, end: int) -> None:
        first, after = bisect_left(self._ends, start), bisect_right(self._starts, end)
        if len(self._starts) >= MOST_SPANS:
            first, after = 0, len(self._starts)
        if first < after:
            start, end = min(start, self._starts[first]), max(end, self._ends[after - 1])
        self._starts[first:after], self._ends[first:after] = [start], [end]

    def overlap(self, start: int, end: int) -> bool:
        return bisect_right(self._ends, start) < bisect_left(self._starts, end)
