"""Whether a kernel reads shared memory while its next asynchronous copy is under way."""

import numpy as np

from helpers.hardware import WARP
from helpers.tracing import Trace
from ptxemu.machine.access import Access
from ptxemu.machine.masks import Mask
from ptxemu.observers.observer import Observer

LANDED = -1


class _Overlap(Observer):
    """Copies land in order, so a thread has one under way for as long as its newest is."""

    def __init__(self, threads: int) -> None:
        self.commits = np.full(threads, LANDED)  # since each thread's newest copy
        self.read = self.overlapped = 0  # bytes

    def on_access(self, access: Access) -> None:
        threads = access.pattern.mask.positions
        if (access.space, access.port.kind) == ("shared", "async"):
            self.commits[threads] = 0
        elif (access.space, access.port.kind) == ("shared", "load"):
            size = len(threads) * access.port.width
            self.read += size
            self.overlapped += size * bool((self.commits != LANDED).any())

    def on_commit(self, mask: Mask) -> None:
        self.commits[mask.positions] += self.commits[mask.positions] != LANDED

    def on_wait(self, mask: Mask, pending: int) -> None:
        self.commits[mask.positions[self.commits[mask.positions] > pending]] = LANDED


def overlapped_share(t: Trace) -> float:
    """The share of the first block's shared loads that come between a copy and the wait for it."""
    replay = t.launches[-1].replay
    observer = _Overlap(replay.warps * WARP)
    replay.run(observer, 0)
    return observer.overlapped / max(observer.read, 1)
