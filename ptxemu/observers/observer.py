"""The events of a run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ptxemu.datatypes import Array

if TYPE_CHECKING:
    from ptxemu.machine.access import Access, Part
    from ptxemu.machine.batch import Batch
    from ptxemu.machine.masks import Mask, Thread
    from ptxemu.machine.mbarriers import Place
    from ptxemu.machine.outlines import Outlines, Receivers
    from ptxemu.machine.transfers import Transfer
    from ptxemu.program.flow import Node
    from ptxemu.program.instruction import Instruction


class Observer:
    """Override the events of interest. Each covers all threads of a batch that take part."""

    batch: Batch

    def on_batch(self, batch: Batch) -> None:
        """Blocks are about to start."""
        self.batch = batch

    def on_node(self, node: Node, mask: Mask) -> None:
        """Threads have run the instructions of `node`."""

    def on_access(self, access: Access) -> None:
        """Threads are about to touch memory, at addresses that have been checked."""

    def on_full_barrier(self) -> None:
        """Every thread that is still alive has met the rest of its block."""

    def on_barrier(self, number: int, arrived: Array, waited: Array, done: Array) -> None:
        """Some warps, marked by (block, warp), have reached a barrier. It is complete in the
        blocks marked in `done`, and lets go those that `waited`."""

    def on_meeting(self, mask: Mask, members: Array, orders_memory: bool) -> None:
        """Each lane in `mask` has waited for the lanes of its warp that are bits of `members`."""

    def on_fence(self, mask: Mask, scope: str) -> None:
        """Threads have run a fence. Its scope is "cta" if it holds only within their block."""

    def on_commit(self, mask: Mask) -> None:
        """Threads have closed a group of asynchronous copies."""

    def on_wait(self, mask: Mask, pending: int) -> None:
        """Threads have waited for all but their `pending` newest groups of copies."""

    def on_group(self, mask: Mask, kind: str, pending: int | None) -> None:
        """`on_commit` (if `pending` is None) or `on_wait`, for bulk copies or wgmmas."""

    def on_transfer(self, transfer: Transfer) -> None:
        """A thread has started an asynchronous operation on shared memory."""

    def on_bulk(
        self, instruction: Instruction, mask: Mask, copies: Outlines, to: Receivers | None
    ) -> None:
        """In a sample, each of these threads is about to start a bulk copy; a store has no `to`."""

    def on_proxy_fence(self, mask: Mask) -> None:
        """Threads have let transfers see the stores that they know of."""

    def on_arrival(self, instruction: Instruction, thread: Thread, barrier: Place) -> None:
        """In a Hopper kernel, a warp is about to arrive at an mbarrier, or announce bytes to it."""

    def on_phase(self, barrier: Place) -> None:
        """An mbarrier has completed a phase."""

    def on_phase_seen(self, barriers: Part, passed: Mask) -> None:
        """Of the threads that tested mbarriers, these found their phase complete."""

    def on_cluster_arrival(self, mask: Mask, releases: bool) -> None:
        """Threads have arrived at their cluster's barrier, and perhaps published their stores."""

    def on_cluster_wait(self, mask: Mask) -> None:
        """Threads have passed their cluster's barrier."""

    def on_exit(self, mask: Mask) -> None:
        """Threads are leaving the kernel."""

    def on_end(self) -> None:
        """The launch is over, with or without a fault. Its memory must not be kept alive."""
        self.__dict__.pop("batch", None)
