"""Tells an endless loop from a long one, and refuses a launch that would take too long.

A run makes progress when a thread exits, or when the two sides of a comparison that ends a loop
draw together fast enough to meet within the time limit. An inner loop stops counting once it has
started over, until a loop around it has made progress.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ptxemu import limits
from ptxemu.errors import KernelError
from ptxemu.program.flow import Loop
from ptxemu.program.instruction import Instruction

if TYPE_CHECKING:
    from ptxemu.machine.group import Group

TICK_SECONDS = 0.05
JUDGED_BETWEEN = (1.0, 5.0)  # CPU seconds into a launch: early, but with a rate to go by

Depth = tuple[int, int]  # calls, then loops


@dataclass
class _Approach:
    """The distance between the two sides of one comparison."""

    depth: Depth
    since: float
    first: float
    least: float
    started_over: bool = False


class Watchdog:
    def __init__(self, blocks: int, report: Callable[[float], None] | None) -> None:
        self._blocks = blocks
        self._report = report
        self._patience, self._seconds = limits.PATIENCE.value, limits.SECONDS.value
        self._started = time.thread_time()
        self._blocks_done = 0
        self.begin_batch(0)

    def begin_batch(self, blocks: int) -> None:
        self._batch_blocks = blocks
        self._batch_started = time.thread_time()
        self._fraction = 0.0  # of this batch, going by its outermost loop
        self._approaches: dict[tuple[Instruction, int], _Approach] = {}
        self._measured: set[Instruction] | None = None  # in this tick; None before the first
        self._fewest_lanes: dict[Loop, int] = {}
        self._outermost: tuple[Depth, Instruction] | None = None  # since the last progress
        self._too_slow = 0.0
        self._next_tick = time.monotonic() + TICK_SECONDS
        self.note_progress()

    def end_batch(self) -> None:
        self._blocks_done += self._batch_blocks
        self._fraction = 0.0
        self._judge_size()

    def note_progress(self) -> None:
        self._stalled = 0.0
        self._outermost = None

    def check(self, group: Group, instruction: Instruction, loop: Loop | None = None) -> None:
        """Called at each turn of a loop and at each call."""
        depth = (len(group.frames), loop.depth if loop else 1 << 30)
        if self._outermost is None or depth < self._outermost[0]:
            self._outermost = depth, instruction
        if (now := time.monotonic()) < self._next_tick:
            return
        # A process that was suspended for a while has not been looping all that time.
        self._stalled += min(now - self._next_tick + TICK_SECONDS, 1.0)
        self._next_tick = now + TICK_SECONDS
        self._measured = set()
        if self._stalled > self._patience:
            raise self._timeout(group, self._outermost[1])
        if loop and depth == (0, 1):
            fewest = self._fewest_lanes.setdefault(loop, group.mask.lanes)
            if group.mask.lanes < fewest:
                self._fewest_lanes[loop] = group.mask.lanes
                self.note_progress()
        self._judge_size()

    def measure(self, group: Group, comparison: Instruction, loop_depth: int) -> None:
        """Called before each comparison that can end a loop."""
        if self._measured is None or comparison in self._measured or not comparison.compared:
            return
        self._measured.add(comparison)
        a, b = (read(group) for read in comparison.compared)
        distances = np.maximum(a, b).astype(np.float64) - np.minimum(a, b)
        distance, now = float(group.mask.pick(distances).max()), time.thread_time()
        depth = (len(group.frames), loop_depth)
        if (approach := self._approaches.get((comparison, depth[0]))) is None:
            self._forget_inside(depth)  # it takes a second turn to tell whether this loop advances
            self._approaches[comparison, depth[0]] = _Approach(depth, now, distance, distance)
        elif distance > (approach.first + approach.least) / 2:
            approach.started_over = True
        elif distance < approach.least and not approach.started_over:
            approach.least = distance
            self._approached(
                approach, (now - approach.since) * distance / (approach.first - distance)
            )

    def _forget_inside(self, depth: Depth) -> None:
        self._approaches = {key: a for key, a in self._approaches.items() if a.depth <= depth}

    def _approached(self, approach: _Approach, seconds_left: float) -> None:
        if seconds_left > self._seconds:
            self._too_slow = seconds_left
            return
        self.note_progress()
        self._too_slow = 0.0
        self._forget_inside(approach.depth)
        if all(other.depth == approach.depth for other in self._approaches.values()):
            spent = time.thread_time() - self._batch_started
            self._fraction = spent / (spent + seconds_left)

    def _judge_size(self) -> None:
        done = self._blocks_done + self._fraction * self._batch_blocks
        if self._report:
            self._report(done / self._blocks)
        spent = time.thread_time() - self._started
        if not (done and JUDGED_BETWEEN[0] < spent < JUDGED_BETWEEN[1]):
            return
        expected = spent * self._blocks / done
        if expected > self._seconds and self._blocks > self._batch_blocks:
            fitting = max(1, int(0.8 * self._blocks * self._seconds / expected))
            raise KernelError(
                "launch",
                f"This launch is too large for the emulator: going by its first blocks, all "
                f"{self._blocks:,} would take about {expected:,.0f} s, and the limit is "
                f"{self._seconds:,g} s. About {fitting:,} such blocks fit. Use a smaller size, or "
                f"raise the limit: {limits.SECONDS.advice(2 * expected)}.",
            )

    def _timeout(self, group: Group, instruction: Instruction) -> KernelError:
        if self._too_slow:
            message = (
                f"is in a loop that would need about {self._too_slow:,.0f} s more, if it ends at "
                f"all, and the limit is {self._seconds:,g} s. Check the loop's bound and step. If "
                "they are right, use a smaller size, or raise the limit: "
                f"{limits.SECONDS.advice(2 * self._too_slow)}."
            )
        else:
            message = (
                f"is in a loop that has come no nearer its end for {self._patience:g} s. Check "
                "the loop's condition and step, and that it does not wait for another block. If "
                f"it does end, allow more time: {limits.PATIENCE.advice(10 * self._patience)}."
            )
        return group.fault("timeout", instruction, message)
