"""What the first block of a Hopper kernel does with mbarriers, TMA and wgmma, in order."""

from dataclasses import dataclass

import numpy as np

from ptxemu.datatypes import WARP, Array
from ptxemu.machine.access import Access, Part
from ptxemu.machine.masks import Mask, Thread
from ptxemu.machine.mbarriers import Place, places_of
from ptxemu.machine.transfers import WGMMA, Transfer
from ptxemu.observers.observer import Observer
from ptxemu.program.instruction import Instruction

KEPT_EVENTS = 20_000


@dataclass(frozen=True, slots=True)
class Event:
    """One warp's act on block 0's shared memory. The order is a possible one, and is not time.

    init, arrive   It initialises an mbarrier; it arrives there, or announces bytes.
    stall, pass    It starts to wait for a phase that is not complete; it finds one complete.
    complete       A phase is complete. This has no warp.
    fill, drain    It starts a bulk copy to shared memory, or from it.
    multiply       It starts a wgmma. There is an event for each operand in shared memory.
    finish         It waits for its wgmmas.
    """

    kind: str
    block: int = 0  # of the warp: in a cluster, it may be another block
    warp: int = -1
    barrier: tuple[str, int] | None = None  # its array, and its first byte there
    phase: int | None = None  # of that barrier, from 0. A new one has completed phase -1.
    array: str | None = None  # that a copy or a wgmma touches
    span: range = range(0)  # from its first byte there to its last; there may be gaps


class EventLog(Observer):
    """Keeps the first KEPT_EVENTS, also of a launch that ends in a fault."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self._stalled: set[tuple[int, Place]] = set()

    def on_end(self) -> None:
        super().on_end()
        self._stalled.clear()

    @property
    def _listening(self) -> bool:
        return self.batch.blocks.start == 0 and len(self.events) < KEPT_EVENTS

    def _at_barrier(self, kind: str, block: int, warp: int, place: Place) -> None:
        if self._listening and place.block == 0:
            phase = self.batch.mbarriers.phases.get(place, 0) - (kind in ("pass", "complete"))
            self.events.append(Event(kind, block, warp, _name(place), phase))

    def on_access(self, access: Access) -> None:
        if self._listening and access.port.instruction.opcode.startswith("mbarrier.init"):
            for part in access.parts:
                for warp, place in _first_block(part, part.pattern.mask.bits):
                    self.events.append(Event("init", 0, warp, _name(place), 0))

    def on_arrival(self, instruction: Instruction, thread: Thread, barrier: Place) -> None:
        self._at_barrier("arrive", *thread[:2], barrier)

    def on_phase(self, barrier: Place) -> None:
        self._at_barrier("complete", 0, -1, barrier)

    def on_phase_missed(self, barriers: Part, failed: Mask) -> None:
        for waiter in _first_block(barriers, failed.bits) if self._listening else ():
            if waiter not in self._stalled:
                self._stalled.add(waiter)
                self._at_barrier("stall", 0, *waiter)

    def on_phase_seen(self, barriers: Part, passed: Mask) -> None:
        for waiter in _first_block(barriers, passed.bits) if self._listening else ():
            self._stalled.discard(waiter)
            self._at_barrier("pass", 0, *waiter)

    def on_transfer(self, transfer: Transfer) -> None:
        if not self._listening or transfer.block != 0:
            return
        bits, end = transfer.footprint, transfer.completion
        span = range((bits & -bits).bit_length() - 1, bits.bit_length()) if bits else range(0)
        kind = "multiply" if end == WGMMA else "drain" if transfer.kind == "load" else "fill"
        barrier, phase = None, None
        if isinstance(end, Place) and end.block == 0:
            barrier, phase = _name(end), self.batch.mbarriers.phases[end]
        where = transfer.region.name, span
        self.events.append(Event(kind, *transfer.thread[:2], barrier, phase, *where))

    def on_group(self, mask: Mask, kind: str, pending: int | None) -> None:
        if self._listening and kind == WGMMA and pending is not None:
            self.events += [Event("finish", 0, w) for w in np.flatnonzero(mask.in_warp[0]).tolist()]


def _name(place: Place) -> tuple[str, int]:
    return place.region.name, place.offset


def _first_block(barriers: Part, threads: Array) -> list[tuple[int, Place]]:
    """Each warp of block 0 that has some of `threads`, with the mbarriers that they name."""
    mask = barriers.pattern.mask
    named = zip((mask.positions // WARP).tolist(), places_of(barriers), strict=True)
    chosen = (pair for pair, wanted in zip(named, mask.pick(threads), strict=True) if wanted)
    return [(warp, place) for warp, place in dict.fromkeys(chosen) if warp < mask.shape[1]]
