"""When a block last touched each piece of global memory, and how much it touched in between.

A cache still has a piece if all that came in between fits. That amount is worked out from the gaps
alone, as in Xiang and others' "HOTL: a higher order theory of locality" (2013).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ptxemu.costs import SECTOR
from ptxemu.datatypes import Array
from ptxemu.machine.patterns import Pattern
from ptxemu.machine.regions import GLOBAL_WINDOW
from ptxemu.model.requests import lanes_of
from ptxemu.model.sampling import Touch


def missed(footprint: Array | float, capacity: float) -> Array:
    """The chance that a cache lacks a piece that is picked at random from a footprint."""
    return np.maximum(1 - capacity / np.maximum(footprint, 1), 0)


def evicted(between: Array | float, capacity: float) -> Array:
    """The chance that a piece has gone after so many other bytes. A cache that always dropped its
    oldest piece would jump from 0 to 1 at its capacity; blocks that drift apart blur the jump."""
    return np.clip(between / capacity - 1, 0, 1)


@dataclass
class Stream:
    """The pieces that one block touches, in order. Each is listed once for each instruction run."""

    touches: list[Touch]
    size: int  # of a piece, in bytes
    pieces: Array
    events: Array  # places in `touches`

    @classmethod
    def of(cls, touches: list[Touch], block: int) -> "Stream":
        parts = [np.empty(0, np.int64)]
        for touch in touches:
            start, shift = divmod(touch.address, SECTOR)
            place = 0 if touch.pattern.same_in_every_block else block
            parts.append(
                touch.pattern.memo(("sectors", place, shift), _sectors, place, shift) + start
            )
        events = np.repeat(np.arange(len(touches)), [len(part) for part in parts[1:]])
        return cls(touches, SECTOR, np.concatenate(parts), events)

    def coarser(self, size: int) -> "Stream":
        pieces = self.pieces // (size // self.size)
        new = np.ones(len(pieces), bool)
        new[1:] = (pieces[1:] != pieces[:-1]) | (self.events[1:] != self.events[:-1])
        return Stream(self.touches, size, pieces[new], self.events[new])

    def only(self, chosen: Array) -> "Stream":
        return Stream(self.touches, self.size, self.pieces[chosen], self.events[chosen])

    def each(self, field: str) -> Array:
        """One of Touch's fields, for each piece."""
        return np.array([getattr(touch, field) for touch in self.touches])[self.events]

    def is_kind(self, *kinds: str) -> Array:
        return np.array([touch.kind in kinds for touch in self.touches], bool)[self.events]

    @cached_property
    def weights(self) -> Array:
        return self.each("weight")

    @cached_property
    def tensors(self) -> Array:
        return self.pieces // (GLOBAL_WINDOW // self.size)

    @cached_property
    def gaps(self) -> Array:
        """The time since the same piece was last touched; infinite for the first touch."""
        order = np.argsort(self.pieces, kind="stable")
        pieces, clocks = self.pieces[order], self.each("clock")[order]
        gaps = np.full(len(order), np.inf)
        gaps[order[1:]] = np.where(pieces[1:] == pieces[:-1], np.diff(clocks), np.inf)
        return gaps

    def footprint(self, spans: Array) -> Array:
        """The distinct bytes that the block touches in spans of time, on average."""
        duration = self.touches[-1].clock + 1
        gaps, places = np.unique(np.minimum(self.gaps, duration), return_inverse=True)
        weights = np.bincount(places, self.weights)
        below = np.cumsum(weights * gaps) + gaps * (weights.sum() - np.cumsum(weights))
        return np.interp(spans, [0, *gaps], [0, *below]) / duration * self.size


def _sectors(pattern: Pattern, block: int, shift: int) -> Array:
    lanes = lanes_of(pattern, shift, slice(block, block + 1))
    return np.unique(lanes[lanes >= 0] // SECTOR)
