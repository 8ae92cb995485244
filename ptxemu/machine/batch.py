"""Consecutive blocks of a launch that run together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ptxemu.datatypes import WARP, Array, squeezed
from ptxemu.errors import Dim3, KernelError
from ptxemu.machine.masks import Mask, MaskTable, Thread
from ptxemu.machine.special import SPECIAL_REGISTERS, block_coordinates, coordinates
from ptxemu.program.instruction import Barrier, Instruction
from ptxemu.syntax.names import is_cell

if TYPE_CHECKING:
    from ptxemu.launching import Launch
    from ptxemu.machine.clusters import ClusterBarrier
    from ptxemu.machine.console import Console
    from ptxemu.machine.mbarriers import Mbarriers
    from ptxemu.machine.memory import Memory
    from ptxemu.machine.watchdog import Watchdog
    from ptxemu.observers.observer import Observer
    from ptxemu.undefined.tracker import Tracker


@dataclass
class Shortcuts:
    """What a sample of a Hopper kernel leaves out. It never makes a bulk store."""

    dry: bool  # no wgmma multiplies, and no bulk copy moves data
    unwaited: bool = False  # no warp waits at an mbarrier, or at a barrier of its block

    def omits(self, instruction: Instruction) -> bool:
        """For one that needs the scheduler."""
        if isinstance(instruction.action, Barrier):
            return self.unwaited and not instruction.action.vote
        return self.dry and instruction.name == "wgmma"


class Batch:
    shortcuts: Shortcuts | None = None

    # While a scheduler runs it:
    undefined: Tracker
    mbarriers: Mbarriers
    cluster_barrier: ClusterBarrier

    def __init__(
        self,
        launch: Launch,
        blocks: range,
        masks: MaskTable,
        memory: Memory,
        observers: Sequence[Observer],
        watchdog: Watchdog,
        console: Console,
    ) -> None:
        self.launch: Launch = launch
        self.blocks = blocks
        self.shape = masks.shape
        self.memory = memory
        self.observers = observers
        self.watchdog = watchdog
        self.console = console
        threads = np.arange(self.shape[1] * WARP).reshape(1, -1, WARP)
        everyone = masks.find(threads < launch.threads_per_block)
        assert everyone
        self.alive: Mask = everyone  # the threads that have not exited
        self.fragments: dict[tuple[int, ...], tuple[Sequence[Array], Array]] = {}  # see matrix.py
        self._special: dict[str, Array] = {}

    def special(self, name: str) -> Array:
        if name not in self._special:
            value = np.array(SPECIAL_REGISTERS[name](self), ndmin=3)
            self._special[name] = squeezed(value.astype(np.uint32))
        return self._special[name]

    def block_index(self, thread: Thread) -> Dim3:
        return block_coordinates(self.blocks[thread[0]], self.launch)

    def thread_at(self, position: int) -> Thread:
        """From its index in the flattened shape."""
        return *divmod(position // WARP, self.shape[1]), position % WARP

    def thread_index(self, thread: Thread) -> Dim3:
        return coordinates(thread[1] * WARP + thread[2], self.launch.block)

    def thread_name(self, thread: Thread) -> str:
        return _index_name(self.thread_index(thread), self.launch.block)

    def who(self, thread: Thread) -> str:
        block = _index_name(self.block_index(thread), self.launch.grid)
        return f"Thread {self.thread_name(thread)} of block {block}"

    def block_name(self, number: int) -> str:
        """`number` counts through the grid, not the batch."""
        return _index_name(block_coordinates(number, self.launch), self.launch.grid)

    def fault(
        self,
        kind: str,
        instruction: Instruction,
        thread: Thread,
        message: str,
        array: str | None = None,
    ) -> KernelError:
        """`message` continues the sentence "Thread t of block b"."""
        return KernelError(
            kind,
            f"{self.who(thread)} {message}",
            line=instruction.line,
            file=instruction.file,
            block=self.block_index(thread),
            thread=self.thread_index(thread),
            array=array,
        )


def _index_name(index: Dim3, shape: Dim3) -> str:
    """An index without the dimensions that the launch does not use."""
    if shape[2] > 1:
        return str(index)
    return str(index[:2]) if shape[1] > 1 else str(index[0])


def line_name(instruction: Instruction, seen_from: Instruction) -> str:
    """How a message about one instruction refers to another."""
    if instruction.line is None:
        return f"`{instruction.opcode}`"
    if instruction.file == seen_from.file:
        return f"line {instruction.line}"
    if is_cell(instruction.file or ""):
        return f"line {instruction.line} of the cell"
    return f"line {instruction.line} of {(instruction.file or '').rpartition('/')[2]}"
