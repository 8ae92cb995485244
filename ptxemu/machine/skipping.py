"""Finds a `__syncthreads()` that some threads of a block go round.

Threads that have left the kernel for good are no fault. So a thread counts only if it passes the
barrier by, joins the path of those who wait there, and finds more of the kernel to run. The PTX
alone cannot show that: a compiler merges the last statements before an early `return` with like
ones at the kernel's end. So the source must also have no `return` that the thread could have taken.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from ptxemu.datatypes import Array
from ptxemu.machine.batch import Batch, line_name
from ptxemu.machine.group import Group
from ptxemu.machine.masks import Mask
from ptxemu.program.flow import Node
from ptxemu.program.instruction import Barrier, Instruction
from ptxemu.program.returns import leaving_lines

if TYPE_CHECKING:
    from ptxemu.program.linker import Routine

_EFFECTS = ("st", "atom", "red", "call", "bar", "barrier", "wmma", "cp")


class Skipped:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._branches: dict[tuple[Node, Node], Instruction | None] = {}
        # For the key of each waiting group: threads that went past it, and the branch they took.
        self._passers: dict[tuple[int, ...], dict[Instruction, Mask]] = {}

    def note(self, group: Group, parked: Iterable[Group]) -> None:
        """`group` is about to run its node, while others wait."""
        depth = len(group.frames)
        routine = group.frames[-1].callee if depth else self._batch.launch.program.entry
        for waiting in parked:
            action = waiting.node.instructions[-1].action
            if not isinstance(action, Barrier) or action.threads:
                continue
            if waiting.key[: 2 * depth] != group.key[:-1] or len(waiting.frames) < depth:
                continue
            barrier = waiting.frames[depth].call if len(waiting.frames) > depth else waiting.node
            if (key := (barrier, group.node)) not in self._branches:
                self._branches[key] = self._branch_round(routine, *key)
            if (branch := self._branches[key]) and (passers := _beside(group.mask, waiting.mask)):
                known = self._passers.setdefault(waiting.key, {})
                known[branch] = passers.union(known.get(branch, passers))

    def check(self, groups: list[Group]) -> None:
        """Nothing else can run. Raise if threads that went past these groups never came back."""
        for group in groups:
            for branch, passers in self._passers.pop(group.key, {}).items():
                gone = passers.without(self._batch.alive)
                if gone and (waiters := _beside(group.mask, gone)):
                    barrier = group.node.instructions[-1]
                    other = gone.first(_blocks(waiters))
                    message = (
                        f"waits at a barrier that thread {self._batch.thread_name(other)} goes "
                        f"round, by the condition at {line_name(branch, group.blame(barrier))}. "
                        "On a GPU that may hang, or let threads through too early. Every thread "
                        "of a block must reach the same __syncthreads(): move it out of the branch "
                        "or loop."
                    )
                    raise group.fault("barrier", barrier, message, waiters.first())

    def _branch_round(self, routine: Routine, barrier: Node, join: Node) -> Instruction | None:
        """The branch by which a thread at `join` has skipped the barrier, if it surely has."""
        if join.order <= barrier.order or not routine.dominance.always_follows(join, barrier):
            return None
        fork = routine.dominance.last_before(join)
        if not fork.condition or not _has_work(join):
            return None
        branch, waits_at = fork.end, barrier.instructions[-1]
        if not (
            branch and branch.line and branch.file and branch.file in self._batch.launch.sources
        ):
            return None
        loops = (node.closes.nodes for node in routine.nodes if node.closes)
        left = [loop for loop in loops if barrier in loop and join not in loop]
        if fork.order > barrier.order and not any(fork in loop for loop in left):
            return None  # some later `if`
        last = waits_at.line if waits_at.file == branch.file else None
        if left or not last or last < branch.line:
            instructions = (i for node in routine.nodes for i in node.instructions)
            last = max(i.line or 0 for i in instructions if i.file == branch.file)
        leaving = leaving_lines(self._batch.launch.sources[branch.file])
        return branch if leaving.isdisjoint(range(branch.line, last + 1)) else None


def _beside(mask: Mask, others: Mask) -> Mask | None:
    """Those of `mask` that share a block with any of `others`."""
    return mask.where(_blocks(others))


def _blocks(mask: Mask) -> Array:
    return np.logical_or.reduce(mask.bits, axis=(1, 2), keepdims=True)


def _has_work(start: Node) -> bool:
    """Whether anything that has an effect can follow."""
    seen, waiting = {start}, [start]
    while waiting:
        node = waiting.pop()
        if any(instruction.name in _EFFECTS for instruction in node.instructions):
            return True
        waiting += set(node.successors) - seen
        seen.update(node.successors)
    return False
