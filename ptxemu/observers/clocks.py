"""Which accesses are ordered by something less than a whole block's barrier.

Time advances at each synchronisation. Each table says: accesses before this time, by that thread
or warp, are ordered before whatever this one does from now on.
"""

from functools import cached_property

import numpy as np

from ptxemu.datatypes import WARP, Array
from ptxemu.machine.masks import Mask, Shape
from ptxemu.machine.regions import window_of

KEPT_SIGNALS = 32
WRITES, READS = 0, 1  # a shuffle finishes a lane's earlier reads, but does not publish its writes


def somewhere_near(address: int) -> int:
    """The place that stands for any in the same array."""
    return ~window_of(address)


def _may_be_one(place: int, other: int) -> bool:
    low, high = sorted((place, other))
    return low == high or (low < 0 <= high and low == somewhere_near(high))


class Clocks:
    def __init__(self, shape: Shape, now: int = 0) -> None:
        self.now = now
        self.all_met = 0  # when every block last passed a barrier together
        self._blocks, self._warps = shape[:2]
        self._within_warp = np.zeros((2, *shape[:2]), np.int32)
        self._between_lanes: Array | None = None  # [kind, block, warp, lane, other lane]
        self._arrivals: dict[int | None, Array] = {}  # for each barrier, by its number, and signal
        self._signals: set[int | None] = {None}

    @cached_property
    def _between_warps(self) -> Array:
        """[block, warp, other warp]"""
        return np.zeros((self._blocks, self._warps, self._warps), np.int32)

    def meet_all(self) -> None:
        self.all_met = self.now = self.now + 1

    def known(self, warps: Array) -> Array:
        """For each (block, warp), until when it is ordered before one of `warps` in its block."""
        if not self._arrivals:
            return np.full(warps.shape, self.all_met, np.int32)
        return np.maximum((self._between_warps * warps[..., None]).max(axis=1), self.all_met)

    def known_to(self, block: int, warp: int) -> list[int]:
        """For each warp of the block, until when it is ordered before this one."""
        known = np.maximum(self._between_warps[block, warp], self.all_met)
        known[warp] = self.now + 1
        return known.tolist()

    def meet(self, mask: Mask, members: Array, orders_memory: bool) -> None:
        self.now += 1
        kinds = slice(None) if orders_memory else slice(READS, None)
        if members.size == 1 and members.item() == 0xFFFFFFFF:
            np.copyto(self._within_warp[kinds], self.now, where=mask.in_warp)
            return
        if self._between_lanes is None:
            self._between_lanes = np.zeros((2, *mask.shape, WARP), np.int32)
        lanes = self._between_lanes[kinds]
        for chosen in np.unique(mask.pick(members)).tolist() if orders_memory else ():
            # Each member learns what the others knew.
            together = (mask.bits & (members == chosen))[..., None]
            np.copyto(lanes, (lanes * together).max(axis=3, keepdims=True), where=together)
        named = (members[..., None] >> np.arange(WARP, dtype=np.uint32)) & 1 == 1
        np.copyto(lanes, self.now, where=mask.bits[..., None] & named)

    def arrive(self, barrier: int | None, warps: Array) -> None:
        self.now += 1
        known = np.where(warps, self.now, (self._between_warps * warps[..., None]).max(axis=1))
        self._arrivals[barrier] = np.maximum(self._arrivals.get(barrier, 0), known)

    def leave(self, barrier: int | None, warps: Array) -> None:
        if barrier in self._arrivals:
            learnt = self._arrivals[barrier][:, None, :] * warps[..., None]
            np.maximum(self._between_warps, learnt, out=self._between_warps)

    def signal(self, place: int | None, warps: Array) -> None:
        """`place` is the address that was written, or `somewhere_near` it. None stands for any."""
        if place not in self._signals and len(self._signals) > KEPT_SIGNALS:
            place = None
        self._signals.add(place)
        self.arrive(place, warps)

    def observe(self, place: int | None, warps: Array) -> None:
        for signal in self._signals:
            if signal is None or place is None or _may_be_one(signal, place):
                self.leave(signal, warps)

    def queue(self, warps: Array) -> None:
        """These warps run one atomic in the order of their indices, so each follows the lower."""
        own = np.eye(self._warps, dtype=np.int32) * self.now
        told = np.maximum(self._between_warps, own) * warps[..., None]
        learnt = np.maximum.accumulate(told, axis=1) * warps[..., None]
        np.maximum(self._between_warps, learnt, out=self._between_warps)

    def reset(self, barrier: int, blocks: Array) -> None:
        self._arrivals[barrier][blocks] = 0

    def ordered(self, kind: int, block: Array, other: Array, time: Array, thread: Array) -> Array:
        """Whether what `other` did at `time` is ordered before what `thread` does now."""
        warp, other_warp = thread // WARP, other // WARP
        within = self._within_warp[kind, block, warp]
        if self._between_lanes is not None:
            lanes = self._between_lanes[kind, block, warp, thread % WARP, other % WARP]
            within = np.maximum(within, lanes)
        ordered = (other == thread) | ((warp == other_warp) & (time < within))
        if self._arrivals:
            ordered |= time < self._between_warps[block, warp, other_warp]
        return ordered
